//! The imports that new Python code needs, and that a model forgets.

use super::excerpt::{self, Excerpt};
use super::{Solver, judge};
use crate::code::{self, Edit, Kind, Language};
use crate::text::{self, line_ending};

/// Those of Python's that a model uses and forgets to import.
const USUAL_MODULES: &str =
    "re os sys json csv math itertools functools collections datetime copy random pytest";

impl Solver<'_> {
    /// Python code gets the imports for the usual modules, and for what it was shown of other files.
    pub(super) fn with_imports(&self, view: &[Excerpt], mut edits: Vec<Edit>) -> Vec<Edit> {
        for edit in edits.iter_mut().filter(|edit| edit.path.ends_with(".py")) {
            let is_another =
                |path: &&str| *path != edit.path && path.ends_with(".py") && !code::is_test(path);
            for path in excerpt::paths(view).into_iter().filter(is_another).collect::<Vec<_>>() {
                let definitions = self.definitions(path);
                for definition in
                    definitions.iter().filter(|found| found.parent.is_none() && found.kind != Kind::Value)
                {
                    import(edit, &format!("from {} import ", module_of(path)), &definition.name);
                }
            }
            let added = judge::added_text(edit);
            for module in USUAL_MODULES.split(' ') {
                if code::word_places(&added, module).any(|at| added[at.end..].starts_with('.'))
                    && !added.contains(&format!("{module} ="))
                {
                    import(edit, "import ", module);
                }
            }
        }
        edits
    }
}

pub fn module_of(path: &str) -> String {
    path.trim_start_matches("src/").trim_end_matches(".py").trim_end_matches("/__init__").replace('/', ".")
}

/// Imports `name`, if the edit is the first to use it.
fn import(edit: &mut Edit, statement: &str, name: &str) {
    let Some(source) = &edit.after else { return };
    let brings_it = |line: &str| (is_import(line) || line.starts_with("def ")) && code::has_word(line, name);
    let before = edit.before.as_deref().unwrap_or_default();
    let is_known =
        code::tokens(Language::Python, before).into_iter().any(|token| before[token.span] == *name)
            || source.lines().any(|line| brings_it(line.trim_start()));
    if !is_known && code::word_places(source, name).any(|at| !source[..at.start].ends_with('.')) {
        add_import(edit, &format!("{statement}{name}"));
    }
}

pub fn is_import(line: &str) -> bool {
    line.starts_with("import ") || line.starts_with("from ")
}

/// After the file's other imports.
pub fn add_import(edit: &mut Edit, statement: &str) {
    let Some(source) = &mut edit.after else { return };
    let lines = text::diff::lines(source);
    let last = lines.iter().rposition(|line| is_import(line) && !line.trim_end().ends_with(['(', '\\']));
    let (above, below) = lines.split_at(last.map_or(0, |last| last + 1));
    let end = line_ending(source);
    *source = format!("{}{statement}{end}{}", above.concat(), below.concat());
}
