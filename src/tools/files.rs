//! Reading, writing, editing, copying, moving and deleting one file.

pub mod blocks;
pub mod edit;
pub mod list;
mod names;
mod overwrite;
pub mod patch;
mod read;
mod rename;
pub mod source;
mod symbols;
mod transfer;
pub mod walk;
mod write;

use std::fs::Metadata;
use std::io::{self, ErrorKind};

pub use names::as_saved;
pub use overwrite::{SeenFiles, replace};
pub use rename::renamed;
use source::ENCODING;
pub use transfer::Cancellable;
pub use write::write_edits;

use super::Kind::{Boolean, Integer, Objects, Text};
use super::{Group, Parameter, Tool, optional, required};
use crate::gate::{Effect, Failure, Gate, ProjectPath};
use crate::message::Work;

/// Larger files are data or generated, and are not ranked, outlined or renamed in.
pub const MAX_SOURCE_BYTES: usize = 4 << 20;

pub const FILE_TOOL: Tool = Tool { work: Work::Files, ..Tool::USUAL };
const PATH: Parameter = required("path", Text, "");
const EDIT: &[Parameter] = &[required("old_string", Text, ""), required("new_string", Text, "")];
const ENDS: &[Parameter] = &[required("source", Text, ""), required("destination", Text, "")];

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "read_file",
        group: Group::Core,
        about: "Read a file",
        parameters: &[
            PATH,
            optional("start_line", Integer, ""),
            optional("end_line", Integer, ""),
            optional("limit", Integer, "A number of lines").advanced(),
            optional("line_numbers", Boolean, "").advanced(),
            optional("symbol", Text, "A function or class"),
            ENCODING,
        ],
        effect: Effect::Reads,
        aliases: "read cat view open_file view_file",
        short_form: "read_file(path)",
        run: read::read_file,
        ..FILE_TOOL
    },
    Tool {
        name: "write_file",
        group: Group::Core,
        about: "Create or replace a file, or append to it",
        parameters: &[PATH, required("content", Text, ""), optional("append", Boolean, ""), ENCODING],
        effect: Effect::ChangesFiles,
        aliases: "write create_file save_file write_to_file",
        short_form: "write_file(path, content): create a file\nappend_file(path, content): add to the end of a file",
        run: write::write_file,
        ..FILE_TOOL
    },
    Tool {
        name: "edit_file",
        group: Group::Core,
        about: "Replace text in a file",
        parameters: &[
            PATH,
            optional("old_string", Text, ""),
            optional("new_string", Text, ""),
            optional("replace_all", Boolean, ""),
            optional("edits", Objects(EDIT), ""),
            ENCODING,
        ],
        effect: Effect::ChangesFiles,
        aliases: "edit str_replace replace replace_in_file",
        short_form: "edit_file(path, old_string, new_string): replace text",
        run: write::edit_file,
        ..FILE_TOOL
    },
    Tool {
        name: "move_file",
        group: Group::Core,
        about: "Move or rename a file",
        parameters: ENDS,
        effect: Effect::ChangesFiles,
        aliases: "mv move rename rename_file",
        short_form: "move_file(source, destination): rename a file",
        run: transfer::move_file,
        ..FILE_TOOL
    },
    Tool {
        name: "delete_file",
        group: Group::Core,
        about: "Delete a file",
        parameters: &[PATH],
        effect: Effect::ChangesFiles,
        aliases: "rm delete remove remove_file",
        short_form: "delete_file(path)",
        run: transfer::delete_file,
        ..FILE_TOOL
    },
    Tool {
        name: "rename_symbol",
        group: Group::Files,
        about: "Rename an identifier in every file",
        parameters: &[
            required("old_name", Text, ""),
            required("new_name", Text, ""),
            optional("path", Text, "").advanced(),
        ],
        effect: Effect::ChangesFiles,
        run: rename::rename_symbol,
        ..FILE_TOOL
    },
    Tool {
        name: "apply_patch",
        group: Group::Files,
        about: "Apply a patch from `*** Begin Patch` to `*** End Patch`",
        parameters: &[required("input", Text, "")],
        effect: Effect::ChangesFiles,
        run: patch::apply_patch,
        ..FILE_TOOL
    },
    Tool {
        name: "copy_file",
        group: Group::Files,
        about: "Copy a file",
        parameters: ENDS,
        effect: Effect::ChangesFiles,
        aliases: "cp copy",
        run: transfer::copy_file,
        ..FILE_TOOL
    },
];

pub fn cannot_read(path: &ProjectPath, error: io::Error) -> Failure {
    match error.kind() {
        ErrorKind::Interrupted => Failure::Cancelled,
        _ => format!("cannot read {path}: {error}").into(),
    }
}

/// What is at `path`, without following a link. `None` when nothing is.
pub fn inspect(path: &ProjectPath) -> Result<Option<Metadata>, Failure> {
    match path.absolute().symlink_metadata() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        found => found.map(Some).map_err(|error| cannot_read(path, error)),
    }
}

/// Refuses folders, and pipes and devices, which could block for ever. `None` when nothing is there.
fn file_if_any(path: &ProjectPath) -> Result<Option<Metadata>, Failure> {
    match inspect(path)? {
        Some(found) if found.is_dir() => Err(format!("{path} is a folder. Name a file in it.").into()),
        Some(found) if !found.is_file() => Err(format!("{path} is not a regular file.").into()),
        found => Ok(found),
    }
}

/// A regular file that must exist. The error names the paths most like a missing one.
pub fn existing_file(gate: &Gate, path: &ProjectPath) -> Result<Metadata, Failure> {
    file_if_any(path)?.ok_or_else(|| list::missing(gate, path))
}

/// The whole of a regular file of at most `limit` bytes.
pub fn load(gate: &Gate, path: &ProjectPath, limit: usize) -> Result<Vec<u8>, Failure> {
    if existing_file(gate, path)?.len() > limit as u64 {
        return Err(format!("{path} is over this tool's limit of {} MiB. Use sh.", limit >> 20).into());
    }
    std::fs::read(path.absolute()).map_err(|error| cannot_read(path, error))
}

/// A project file's text as a model is shown it. `None` for what is missing, secret, binary or too large.
pub fn text_of(gate: &Gate, path: &str) -> Option<String> {
    let path = gate.locate(path).ok()?;
    if !path.absolute().is_file() || gate.is_secret(path.absolute()) {
        return None;
    }
    let bytes = load(gate, &path, MAX_SOURCE_BYTES).ok().filter(|bytes| !crate::text::is_binary(bytes))?;
    Some(edit::as_shown(&edit::Document::decode(&bytes).text))
}
