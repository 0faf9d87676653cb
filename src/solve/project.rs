//! What the solver knows of the project: its files, its names, and which of them the request means.

use super::{Solver, request};
use crate::code::{self, Definition, Edit, Language};
use crate::text;
use crate::tools::{self, search};

const MAX_NAMES: usize = 1000;

impl Solver<'_> {
    /// A file's text as the user has it.
    pub fn read(&self, path: &str) -> Option<String> {
        tools::files::text_of(self.gate, path)
    }

    /// A file's text with the kept edits.
    pub fn current(&self, path: &str) -> Option<String> {
        self.text_with(&self.trials.kept, path)
    }

    pub fn text_with(&self, edits: &[Edit], path: &str) -> Option<String> {
        edits.iter().find(|edit| edit.path == path).map_or_else(|| self.read(path), |edit| edit.after.clone())
    }

    pub fn definitions(&self, path: &str) -> Vec<Definition> {
        code::outline(Language::of(path), &self.current(path).unwrap_or_default())
    }

    pub fn uses(&self, name: &str) -> Vec<search::Use> {
        search::uses(self.gate, name)
    }

    /// Whether the project's code has a definition of this name.
    pub fn defines(&self, name: &str) -> bool {
        self.uses(name).iter().any(|found| found.is_definition)
    }

    /// Whether the project has never heard of this name.
    pub fn lacks(&self, name: &str) -> bool {
        self.uses(name).is_empty()
    }

    /// Whether the request has this word.
    pub fn names(&self, word: &str) -> bool {
        code::has_word(&self.request, word)
    }

    /// Whether the request writes the name as a call, such as `total(`.
    pub fn calls(&self, name: &str) -> bool {
        self.request.contains(&format!("{name}("))
    }

    /// The file that `name` means: itself, or the only one of the project whose path ends so.
    pub fn file_named(&self, name: &str) -> Option<String> {
        // A document at the root goes by its name in capitals, and the README by any spelling.
        let is_it = |path: &&String| {
            let stem = [".md", ".rst", ".txt"].into_iter().find_map(|ending| path.strip_suffix(ending));
            stem.is_some_and(|stem| stem.eq_ignore_ascii_case(name))
        };
        let is_a_title =
            name.eq_ignore_ascii_case("readme") || name.len() > 3 && !name.contains(char::is_lowercase);
        if is_a_title && let Some(document) = self.files.iter().find(is_it) {
            return Some(document.clone());
        }
        if self.gate.locate(name).is_ok_and(|path| path.absolute().is_file()) {
            return Some(name.trim_start_matches("./").replace('\\', "/"));
        }
        let ending = format!("/{name}");
        match self.files.iter().filter(|path| path.ends_with(&ending)).collect::<Vec<_>>()[..] {
            [only] if name.contains('.') => Some(only.clone()),
            _ => None,
        }
    }

    /// The existing files that the request names or has attached.
    pub fn named_files(&self) -> Vec<String> {
        let attached = self.task.attachments.iter().map(|(name, _)| *name);
        let names = attached.chain(request::phrases(&self.request));
        let mut named = Vec::new();
        for path in names.take(MAX_NAMES).filter_map(|name| self.file_named(name)) {
            if !named.contains(&path) {
                named.push(path);
            }
        }
        named
    }

    /// Those of them in which the work starts.
    pub fn leading_files(&self) -> Vec<String> {
        if self.documents_follow { Vec::new() } else { self.named_files() }
    }

    /// The first file that the request names, if it is yet to be made.
    pub fn new_file(&self) -> Option<String> {
        let quoted = request::quotations(&self.request);
        let first = request::file_names(&self.request).next()?;
        let is_known = self.files.iter().any(|path| text::glob::file_name(path) == first);
        // `Node.js` is no file, nor is a text that is to be written.
        let is_a_word = first.starts_with(char::is_uppercase) && first.ends_with(".js")
            || quoted.iter().any(|text| text.contains(first) && *text != first);
        // `process.env` is code.
        let is_code = || self.uses(first).iter().any(|found| found.text.contains(first));
        (!is_known && !is_a_word && !is_code() && self.file_named(first).is_none()).then(|| first.into())
    }

    /// A file, or a folder below the working one.
    pub fn entry_named(&self, name: &str) -> Option<String> {
        let folder =
            self.gate.locate(name).ok().filter(|place| place.absolute().is_dir() && place.relative() != ".");
        self.file_named(name).or(folder.map(|folder| folder.relative().into()))
    }

    /// Those that describe the project as it is. A changelog tells of the past.
    pub fn documents(&self) -> impl Iterator<Item = &String> {
        let tells_of_the_past =
            |path: &str| ["change", "history"].iter().any(|word| path.to_lowercase().contains(word));
        self.files
            .iter()
            .filter(move |path| Language::of(path) == Language::Markdown && !tells_of_the_past(path))
    }

    /// The files that the request names, or else all.
    pub fn files_in_question(&self) -> Vec<String> {
        let named = self.named_files();
        if named.is_empty() { self.files.clone() } else { named }
    }
}

/// A use from inside some function, and not a test's.
pub fn is_inner_use(found: &search::Use) -> bool {
    !found.is_definition && !found.within.is_empty() && !code::is_test(&found.path)
}
