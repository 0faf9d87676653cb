//! copy_file, move_file and delete_file.

use std::fs::{File, Metadata};
use std::io::{self, Read};

use super::overwrite::demand_read;
use super::{blocks, existing_file, inspect, load};
use crate::gate::{Change, Failure, Gate, ProjectPath};
use crate::os;
use crate::text::glob;
use crate::tools::{Arguments, Context, Outcome};

/// A copy up to this size is shown as a diff; a larger one is streamed in pieces of this size.
const PIECE_BYTES: usize = 1 << 20;

pub fn copy_file(arguments: &Arguments, context: &mut Context) -> Outcome {
    let from = context.readable(arguments.text("source"))?;
    entry(context.gate, &from, "cp -r")?;
    let source = existing_file(context.gate, &from)?;
    let to = destination(context, &from, arguments.text("destination"), Gate::locate)?;
    // As with cp, a file that is replaced keeps its own mode.
    let mode = inspect(&to)?.is_none().then(|| os::fs::mode(&source));
    // A plain write would lose the mode of a program or a private file.
    let change = if source.len() <= PIECE_BYTES as u64 && mode.is_none_or(|mode| mode & 0o155 == 0o044) {
        Change::Write { path: to.clone(), bytes: load(context.gate, &from, PIECE_BYTES)? }
    } else {
        let produce =
            |copy: &mut File| stream(&from, copy).map_err(|error| format!("cannot copy {from}: {error}"));
        Change::Stream { path: to.clone(), mode, produce: Box::new(produce) }
    };
    transfer(context, ["copy", "copied"], &from, &to, change)
}

fn stream(from: &ProjectPath, copy: &mut File) -> io::Result<()> {
    let (mut source, mut piece) = (File::open(from.absolute())?, vec![0; PIECE_BYTES]);
    while !blocks::is_cancelled() {
        match source.read(&mut piece)? {
            0 => return Ok(()),
            length => io::Write::write_all(copy, &piece[..length])?,
        }
    }
    Err(io::ErrorKind::Interrupted.into())
}

pub fn move_file(arguments: &Arguments, context: &mut Context) -> Outcome {
    let from = context.gate.locate_entry(arguments.text("source"))?;
    entry(context.gate, &from, "mv")?;
    let to = destination(context, &from, arguments.text("destination"), Gate::locate_entry)?;
    transfer(context, ["move", "moved"], &from, &to, Change::Move { from: from.clone(), to: to.clone() })
}

pub fn delete_file(arguments: &Arguments, context: &mut Context) -> Outcome {
    let path = context.gate.locate_entry(arguments.text("path"))?;
    entry(context.gate, &path, "rm -r")?;
    context.apply(&format!("delete {path}"), vec![Change::Delete { path: path.clone() }])?;
    Ok(format!("OK: deleted {path}."))
}

/// Something that exists and is not a folder, for which `command` would do.
fn entry(gate: &Gate, path: &ProjectPath, command: &str) -> Result<Metadata, Failure> {
    match inspect(path)? {
        Some(found) if found.is_dir() => {
            Err(format!("{path} is a folder, and this tool takes files only. Use sh with `{command}`.")
                .into())
        }
        found => found.ok_or_else(|| super::list::missing(gate, path)),
    }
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
