//! A new function is made known wherever its siblings are: in imports, lists of exports and aliases.

use super::Solver;
use super::judge::combined;
use crate::code::{self, Definition, Edit, Kind, Language};
use crate::text::{self, diff, line_ending};

const INDEX_FILES: [&str; 6] = ["__init__.py", "index.js", "index.mjs", "index.ts", "lib.rs", "mod.rs"];
const MAX_INDEX_FILES: usize = 20;

pub fn is_index(path: &str) -> bool {
    INDEX_FILES.contains(&text::glob::file_name(path))
}

impl Solver<'_> {
    /// The edits, with `name` exported from its own file and, with `is_public`, from its package.
    pub fn with_exports(&self, edits: &[Edit], name: &str, is_public: bool) -> Vec<Edit> {
        let defining = edits.iter().find_map(|edit| {
            let definitions = code::outline(Language::of(&edit.path), edit.after.as_deref()?);
            let new = definitions.iter().find(|found| found.name == name && found.kind == Kind::Function)?;
            let is_sibling = |other: &&Definition| {
                (other.kind == Kind::Function || new.owner.is_empty() && other.name != "__all__")
                    && other.owner == new.owner
                    && other.name != name
            };
            let siblings: Vec<String> =
                definitions.iter().filter(is_sibling).map(|sibling| sibling.name.clone()).collect();
            (is_public || new.owner.is_empty()).then_some((&edit.path, siblings))
        });
        let (Some((home, siblings)), false) = (defining, name.starts_with('_')) else { return edits.into() };
        let is_above = |path: &&String| {
            let folder = path.strip_suffix(text::glob::file_name(path)).unwrap_or_default();
            is_public && is_index(path) && *path != home && home.starts_with(folder)
        };
        let indexes = self.files.iter().filter(is_above).take(MAX_INDEX_FILES);
        let mirror = |path: &String| {
            let source = self.text_with(edits, path)?;
            let versions = siblings.iter().map(|sibling| mirrored(path, &source, &siblings, sibling, name));
            let most = versions.max_by_key(|version| code::word_places(version, name).count())?;
            Some(Edit::new(path, source, most))
        };
        combined(edits, [home].into_iter().chain(indexes).filter_map(mirror).collect())
    }
}

/// `source` with `name` beside `sibling` on each line that only makes that known.
fn mirrored(path: &str, source: &str, siblings: &[String], sibling: &str, name: &str) -> String {
    let language = Language::of(path);
    let definitions = code::outline(language, source);
    let is_prose = code::continues_prose(language, source);
    let may_export = |found: &Definition| {
        found.kind == Kind::Value
            && (found.lines.len() == 1 || ["__all__", "exports", "default"].contains(&&*found.name))
    };
    let is_outside = |at: usize| {
        !is_prose[at] && definitions.iter().all(|found| may_export(found) || !found.lines.contains(&at))
    };
    let lines = diff::lines(source);
    if lines.iter().enumerate().any(|(at, line)| is_outside(at) && code::has_word(line, name)) {
        return source.into();
    }
    let mut result = String::new();
    for (at, line) in lines.into_iter().enumerate() {
        let is_remark = line.trim_start().starts_with(['#', '/', '*']);
        let is_call = line.replace("require(", "").replace("import (", "").contains('(');
        // In `from old import old`, the first is the module, which keeps its name.
        let module_end = line.find(" import ").unwrap_or(0);
        let places: Vec<_> = code::word_places(line, sibling).filter(|at| at.start >= module_end).collect();
        let may_export_it = is_outside(at) && !is_remark && !is_call;
        let (Some(first), true) = (places.first(), may_export_it) else {
            result += line;
            continue;
        };
        // In `LIMIT = 5` a constant is defined, and not made known.
        let is_assigned = line[first.end..].trim_start().starts_with(['=', ':']) && places.len() == 1;
        let is_declared = ["const ", "let ", "var "].contains(&&line[..first.start]);
        let target = line[..first.start].split_once(" = ").map(|(target, _)| target);
        let only_uses_it =
            target.is_some_and(|target| !target.contains("__all__") && !target.contains("exports"));
        if is_declared || only_uses_it || is_assigned && !line.contains("::") {
            result += line;
            continue;
        }
        let is_list = line.contains(',')
            && siblings.iter().any(|other| other != sibling && code::has_word(line, other));
        // In `old_name = sibling`, a copy would take the old name away.
        let is_given_another_name =
            line[..first.start].contains(['=', ':']) && !line.contains("::") || code::has_word(line, "as");
        if is_list || line.contains('{') && line.contains('}') {
            let quote = line[..first.start].chars().last().filter(|mark| "\"'".contains(*mark));
            let quote = quote.map(String::from).unwrap_or_default();
            let (before, after) = line.split_at(first.start);
            result += &format!("{before}{name}{quote}, {quote}{after}");
        } else if is_given_another_name {
            result += line;
        } else {
            let mut copy = line.trim_end().to_owned();
            places.iter().rev().for_each(|place| copy.replace_range(place.clone(), name));
            let lacks_comma =
                result.trim_end().ends_with([',', '[', '{', '(']) && !copy.ends_with([',', ';']);
            let end = line_ending(source);
            result += &format!("{copy}{}{end}{line}", if lacks_comma { "," } else { "" });
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_joins_each_kind_of_export() {
        for (path, before, after) in [
            ("a.py", "from m import old\n", "from m import new\nfrom m import old\n"),
            ("a.py", "from m.old import old\n", "from m.old import new\nfrom m.old import old\n"),
            ("a.py", "from m import old, other\n", "from m import new, old, other\n"),
            ("a.py", "__all__ = [\n    'old'\n]\n", "__all__ = [\n    'new',\n    'old'\n]\n"),
            ("a.py", "__all__ = ['other', 'old']\n", "__all__ = ['other', 'new', 'old']\n"),
            ("a.py", "old = shared.old\r\n", "new = shared.new\r\nold = shared.old\r\n"),
            ("a.js", "module.exports = { old };\n", "module.exports = { new, old };\n"),
            ("a.js", "exports.old = old;", "exports.new = new;\nexports.old = old;"),
            ("a.js", "const old = require('old')\n", "const old = require('old')\n"),
            ("a.py", "'''\nOf old.\n'''\n", "'''\nOf old.\n'''\n"),
            ("a.py", "X = f(\n    old=old)\n", "X = f(\n    old=old)\n"),
            ("a.js", "module.exports = {\n  old,\n};\n", "module.exports = {\n  new,\n  old,\n};\n"),
            ("a.py", "other = old.pack\nx = [old, other]\n", "other = old.pack\nx = [old, other]\n"),
            ("a.rs", "pub use m::old;\n", "pub use m::new;\npub use m::old;\n"),
            ("a.py", "old: set = {\n    1,\n}\nold = 5\n", "old: set = {\n    1,\n}\nold = 5\n"),
            ("a.py", "alias = old\nold()\n# old\n", "alias = old\nold()\n# old\n"),
        ] {
            assert_eq!(mirrored(path, before, &["old".into(), "other".into()], "old", "new"), after);
        }
    }
}
