//! Moving a module, or a definition into a module of its own. The program does it, and mends the imports.

use serde_json::json;

use super::imports::{add_import, is_import, module_of};
use super::{Solution, Solver, removal, request};
use crate::checks::Evidence;
use crate::code::{self, Edit, Kind, Language};
use crate::gate::Failure;
use crate::text::{diff, glob::file_name};

impl Solver<'_> {
    /// A file or a folder. Code moves only if the tests pass without it at its old place.
    pub fn move_entry(&mut self, old: &str, new: &str) -> Result<Solution, Failure> {
        let (arguments, done) = (json!({"source": old, "destination": new}), format!("{old} is now {new}"));
        let is_module = Language::of(old).is_code() && Language::of(new).is_code() && !code::is_test(old);
        let (Some(source), true, None) = (self.read(old), is_module, self.file_named(new)) else {
            return self.order("move_file", arguments, &done);
        };
        let mended = |path: &String| {
            let before = self.read(path)?;
            let after = with_module_renamed(&before, old, new);
            (after != before).then(|| Edit::new(path, before, after))
        };
        let may_import_it = |path: &&String| *path != old && Language::of(path).is_akin(Language::of(old));
        let importers: Vec<Edit> = self.files.iter().filter(may_import_it).filter_map(mended).collect();
        let mut edits = importers.clone();
        edits.push(Edit { path: old.into(), before: Some(source.clone()), after: None });
        edits.push(Edit { path: new.into(), before: None, after: Some(source) });
        let evidence = match self.try_own(&edits)? {
            Ok(evidence) => Evidence { reason: format!("{done}; {}", evidence.reason), ..evidence },
            Err(failed) => return Ok(failed),
        };
        // As a move, the file keeps its mode and its bytes.
        let moved = self.order("move_file", arguments, &done)?;
        if importers.is_empty() || !moved.evidence.is_success() {
            return Ok(moved);
        }

        self.apply(&importers, evidence)
    }

    /// The edits, if the request names a new Python file, and functions or classes that can stand alone there.
    pub fn move_to_a_new_module(&self) -> Option<Vec<Edit>> {
        let is_new = |name: &&str| name.ends_with(".py") && self.file_named(name).is_none();
        let new = request::file_names(&self.request).find(is_new)?;
        let is_named = |found: &code::Definition| {
            let is_a_file = request::file_names(&self.request).any(|name| code::has_word(name, &found.name));
            found.parent.is_none() && found.kind != Kind::Value && !is_a_file && self.names(&found.name)
        };
        let is_home = |path: &String| path.ends_with(".py") && self.definitions(path).iter().any(is_named);
        let home = &self.files_in_question().into_iter().find(is_home)?;
        let (source, folder) = (self.read(home)?, home.strip_suffix(file_name(home))?);
        let new = if new.contains('/') { new.into() } else { format!("{folder}{new}") };
        let outermost = self.definitions(home).into_iter().filter(|found| found.parent.is_none());
        let (moved, left): (Vec<_>, Vec<_>) = outermost.partition(is_named);
        let lines = diff::lines(&source);
        let texts = moved.iter().map(|found| lines[found.lines.clone()].concat().trim_end().to_owned());
        let code = texts.collect::<Vec<_>>().join("\n\n\n");
        // The two modules would import each other.
        if left.iter().any(|found| code::has_word(&code, &found.name)) {
            return None;
        }
        let is_needed = |line: &&str| {
            let (_, brought) = line.split_once("import ").unwrap_or_default();
            is_import(line)
                && code::identifiers(brought).any(|name| name != "as" && code::has_word(&code, name))
        };
        let imports: String = lines.iter().copied().filter(is_needed).collect();
        let module = format!("{}\n\n\n{code}", imports.trim_end()).trim_start().to_owned() + "\n";
        let rest =
            removal::without(&source, &moved.iter().map(|found| found.lines.clone()).collect::<Vec<_>>());
        let mut old = Edit::new(home, &source, rest);
        let names: Vec<&str> = moved.iter().map(|found| found.name.as_str()).collect();
        add_import(&mut old, &format!("from {} import {}", module_of(&new), names.join(", ")));
        Some(vec![old, Edit { path: new, before: None, after: Some(module) }])
    }
}

/// Only a new name in the same folder is followed. After any other move, the tests decide.
fn with_module_renamed(source: &str, old: &str, new: &str) -> String {
    let stem = |path: &'_ str| file_name(path).split('.').next().unwrap_or_default().to_owned();
    if old.strip_suffix(file_name(old)) != new.strip_suffix(file_name(new)) {
        return source.into();
    }
    let (is_python, old, new) = (old.ends_with(".py"), stem(old), stem(new));
    let is_import = |line: &str| is_import(line.trim_start());
    let binds_it = |line: &str| {
        let brought =
            line.split_once("import ").filter(|(from, _)| is_import(line) && !code::has_word(from, &old));
        brought
            .is_some_and(|(_, names)| code::has_word(names, &old) && !names.contains(&format!("{old} as ")))
    };
    let is_bound = is_python && source.lines().any(binds_it);
    let renamed = |line: &str| {
        let is_the_module = |at: &std::ops::Range<usize>| {
            let (before, after) = (&line[..at.start], &line[at.end..]);
            match is_python {
                true if is_import(line) => {
                    !before.split_once(" import ").is_some_and(|(from, _)| code::has_word(from, &old))
                }
                true => is_bound && after.starts_with('.') && !before.ends_with(['.', '"', '\'', '/']),
                false => {
                    before.ends_with('/') && before.contains("./") && after.starts_with(['.', '"', '\''])
                }
            }
        };
        let places: Vec<_> = code::word_places(line, &old).filter(is_the_module).collect();
        let mut line = line.to_owned();
        places.into_iter().rev().for_each(|place| line.replace_range(place, &new));
        line
    };
    diff::lines(source).into_iter().map(renamed).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_module_is_renamed() {
        for (ending, before, after) in [
            ("py", "from old import old\nold.x\n", "from new import old\nold.x\n"),
            (
                "py",
                "import old\nold.x(a.old.y, 'old.txt', old)\n",
                "import new\nnew.x(a.old.y, 'old.txt', old)\n",
            ),
            ("py", "from . import a, old\nold.x\n", "from . import a, new\nnew.x\n"),
            ("py", "import old as o\nold.x\n", "import new as o\nold.x\n"),
            ("js", "const old = require('./old');\n", "const old = require('./new');\n"),
            (
                "js",
                "import a from '../lib/old.js';\nget('/old')\n",
                "import a from '../lib/new.js';\nget('/old')\n",
            ),
        ] {
            assert_eq!(
                with_module_renamed(before, &format!("old.{ending}"), &format!("new.{ending}")),
                after
            );
        }
    }
}
