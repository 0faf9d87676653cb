//! copy_file, move_file and delete_file.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::Path;

use super::overwrite::demand_read;
use super::{existing_file, inspect, load};
use crate::gate::{Change, Failure, Gate, ProjectPath};
use crate::os::{self, cancel};
use crate::text::glob;
use crate::tools::{Arguments, Context, Outcome};

/// A copy up to this size is shown as a diff; a larger one is streamed in pieces of this size.
const PIECE_BYTES: usize = 1 << 20;

/// A file whose reads fail once the task is cancelled, which ends any long copy.
pub struct Cancellable(File);

impl Cancellable {
    pub fn open(path: &Path, name: &str) -> Result<Self, String> {
        File::open(path).map(Self).map_err(|error| format!("cannot read {name}: {error}"))
    }
}

impl Read for Cancellable {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if cancel::tick() { Err(io::Error::other("cancelled")) } else { self.0.read(buffer) }
    }
}

impl Seek for Cancellable {
    fn seek(&mut self, position: io::SeekFrom) -> io::Result<u64> {
        self.0.seek(position)
    }
}

pub fn copy_file(arguments: &Arguments, context: &mut Context) -> Outcome {
    let from = context.readable(arguments.text("source"))?;
    demand_entry(context.gate, &from, "cp -r")?;
    let source = existing_file(context.gate, &from)?;
    let to = destination(context, &from, arguments.text("destination"), Gate::locate)?;
    // As with cp, a file that is replaced keeps its own mode.
    let mode = inspect(&to)?.is_none().then(|| os::fs::mode(&source));
    // A plain write would lose the mode of a program or a private file.
    let change = if source.len() <= PIECE_BYTES as u64 && mode.is_none_or(|mode| mode & 0o155 == 0o044) {
        Change::Write { path: to.clone(), bytes: load(context.gate, &from, PIECE_BYTES)? }
    } else {
        Change::Stream { path: to.clone(), mode, produce: Box::new(|copy: &mut File| stream(&from, copy)) }
    };
    transfer(context, ["copy", "copied"], &from, &to, change)
}

fn stream(from: &ProjectPath, copy: &mut File) -> Result<(), String> {
    let mut source =
        BufReader::with_capacity(PIECE_BYTES, Cancellable::open(from.absolute(), from.relative())?);
    io::copy(&mut source, copy).map(drop).map_err(|error| format!("cannot copy {from}: {error}"))
}

pub fn move_file(arguments: &Arguments, context: &mut Context) -> Outcome {
    let from = context.gate.locate_entry(arguments.text("source"))?;
    demand_entry(context.gate, &from, "mv")?;
    let to = destination(context, &from, arguments.text("destination"), Gate::locate_entry)?;
    transfer(context, ["move", "moved"], &from, &to, Change::Move { from: from.clone(), to: to.clone() })
}

pub fn delete_file(arguments: &Arguments, context: &mut Context) -> Outcome {
    let path = context.gate.locate_entry(arguments.text("path"))?;
    demand_entry(context.gate, &path, "rm -r")?;
    context.apply(&format!("delete {path}"), vec![Change::Delete { path: path.clone() }])?;
    Ok(format!("OK: deleted {path}."))
}

/// Something that exists and is not a folder, for which `command` would do.
fn demand_entry(gate: &Gate, path: &ProjectPath, command: &str) -> Result<(), Failure> {
    if inspect(path)?.ok_or_else(|| super::list::missing(gate, path))?.is_dir() {
        let cause = format!("{path} is a folder, and this tool takes files only. Use sh with `{command}`.");
        return Err(cause.into());
    }
    Ok(())
}

/// Where `from` goes: into `name` if that is a folder. What is there already must have been read.
fn destination(
    context: &mut Context,
    from: &ProjectPath,
    name: &str,
    locate: fn(&Gate, &str) -> Result<ProjectPath, Failure>,
) -> Result<ProjectPath, Failure> {
    let mut to = locate(context.gate, name)?;
    if name.ends_with('/') || to.absolute().is_dir() {
        to = locate(context.gate, &format!("{to}/{}", glob::file_name(from.relative())))?;
    }
    // Only the real path tells a link to the source, or its name in another case, from another file.
    let is_same =
        to.absolute().canonicalize().is_ok_and(|real| from.absolute().canonicalize().ok() == Some(real));
    match inspect(&to)? {
        Some(_) if is_same => return Err(format!("{from} and {to} are the same file.").into()),
        Some(found) if found.is_symlink() => {}
        Some(_) => {
            let size = existing_file(context.gate, &to)?.len();
            demand_read(context, &to, size, "To keep it, choose another destination.")?;
        }
        None => {}
    }
    Ok(to)
}

/// `verbs` name the action in the question and in the result.
fn transfer(
    context: &mut Context,
    verbs: [&str; 2],
    from: &ProjectPath,
    to: &ProjectPath,
    change: Change,
) -> Outcome {
    let was_known = context.state.seen_files.knows(from);
    let replacing = if inspect(to)?.is_some() { ", replacing the file that was there" } else { "" };
    context.apply(&format!("{} {from} to {to}{replacing}", verbs[0]), vec![change])?;
    if was_known {
        context.state.seen_files.note_whole(to);
    }
    Ok(format!("OK: {} {from} to {to}{replacing}.", verbs[1]))
}
