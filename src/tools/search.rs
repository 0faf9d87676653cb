//! Finding one's way in the project: listings, and the search of its text.

mod content;
mod find;
mod pattern;

pub use super::files::{list::shape, walk::project_files};
pub use find::{Use, find, uses};

use super::Kind::{Boolean, Integer, Text};
use super::files::{FILE_TOOL, list};
use super::{Group, Parameter, Tool, optional, required};
use crate::gate::Effect;

const PATH: Parameter = optional("path", Text, "");

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "search_files",
        group: Group::Core,
        about: "Find lines by text or regex",
        parameters: &[
            required("pattern", Text, ""),
            PATH,
            optional("glob", Text, ""),
            optional("context", Integer, "Lines around each match").advanced(),
            optional("case_sensitive", Boolean, "").advanced(),
            super::files::source::ENCODING,
        ],
        effect: Effect::Reads,
        aliases: "grep search find search_file grep_search",
        short_form: "search_files(pattern): find text in all files",
        run: content::search_files,
        ..FILE_TOOL
    },
    Tool {
        name: "find_code",
        group: Group::Core,
        about: "Find the code that a name, sentence or traceback is about",
        parameters: &[required("query", Text, ""), optional("limit", Integer, "").advanced()],
        effect: Effect::Reads,
        aliases: "search_code codebase_search find_symbol find_references",
        short_form: "find_code(query): find a function and its callers",
        run: find::find_code,
        ..FILE_TOOL
    },
    Tool {
        name: "list_dir",
        group: Group::Core,
        about: "List a folder",
        parameters: &[PATH, optional("recursive", Boolean, "")],
        effect: Effect::Reads,
        aliases: "ls list list_files list_directory",
        short_form: "list_dir(path)",
        run: list::list_dir,
        ..FILE_TOOL
    },
    Tool {
        name: "tree",
        group: Group::Files,
        about: "Show a folder as a tree",
        parameters: &[PATH, optional("depth", Integer, "")],
        effect: Effect::Reads,
        run: list::tree,
        ..FILE_TOOL
    },
];
