//! The imports that new Python code needs, and that a model forgets.

use super::excerpt::{self, Excerpt};
use super::{Solver, judge};
use crate::code::{self, Edit, Kind, Language, Source, TokenKind};
use crate::text::{self, line_ending};

/// Those of Python's that a model uses and forgets to import.
const USUAL_MODULES: &str =
    "re os sys json csv math itertools functools collections datetime copy random pytest";

impl Solver<'_> {
    /// Python code gets the imports for the usual modules, and for what it was shown of other files.
    pub fn with_imports(&self, view: &[Excerpt], mut edits: Vec<Edit>) -> Vec<Edit> {
        for edit in edits.iter_mut().filter(|edit| edit.path.ends_with(".py")) {
            let is_another =
                |path: &&str| *path != edit.path && path.ends_with(".py") && !code::is_test(path);
            for path in excerpt::paths(view).into_iter().filter(is_another).collect::<Vec<_>>() {
                let mut definitions = self.definitions(path);
                definitions.retain(|found| found.parent.is_none() && found.kind != Kind::Value);
                for definition in definitions {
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
    let before = edit.sides().0;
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

/// After the imports that open the file, or else after what must stay first: a `#!` line, comments and a docstring.
pub fn add_import(edit: &mut Edit, statement: &str) {
    let Some(source) = &mut edit.after else { return };
    let parsed = Source::new(Language::Python, source);
    let mut at = source.lines().take_while(|line| line.starts_with('#')).count();
    for (nth, lines) in parsed.statements(0..parsed.lines.len()).into_iter().enumerate() {
        let first = parsed.tokens_in(&lines).start;
        let is_docstring = nth == 0 && parsed.is(first, TokenKind::String);
        if !is_docstring && !["import", "from"].contains(&parsed.word(first)) {
            break;
        }
        at = lines.end;
    }
    let (lines, end) = (text::diff::lines(source), line_ending(source));
    let (above, below) = (lines[..at].concat(), lines[at..].concat());
    let gap = if above.is_empty() || above.ends_with('\n') { "" } else { end };
    *source = format!("{above}{gap}{statement}{end}{below}");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_import_goes_where_python_wants_it() {
        for (above, below) in [
            ("", "x = 1\n"),
            ("#!/usr/bin/env python3\n", "x = 1\n"),
            ("# Licence\n\n\"\"\"Taken\nfrom a book.\n\"\"\"\n", "\nx = 1\n"),
            ("from a import (\n    b,\n)\n", "x = re.I\nimport late\n"),
        ] {
            let mut edit = Edit::new("a.py", "", format!("{above}{below}"));
            add_import(&mut edit, "import re");
            assert_eq!(edit.sides().1, format!("{above}import re\n{below}"));
        }
    }
}
