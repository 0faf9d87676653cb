//! Deleting a file, or a name with all that exists only for it. Asked to leave something out, a small model
//! copies it, so the program cuts and the model only tidies what still has the name.

use std::ops::Range;

use serde_json::json;

use super::excerpt::Excerpt;
use super::goal::{Goal, Search, Step};
use super::intent::Choice;
use super::judge::combined;
use super::view::Aim;

use super::{Solution, Solver, judge};
use crate::checks::Test;
use crate::code::{self, Edit, Kind, Language};
use crate::gate::Failure;
use crate::text::{self, diff};

const MAX_USES: usize = 6;

impl Solver<'_> {
    pub fn delete(&mut self, name: &str) -> Result<Solution, Failure> {
        let name = name.trim_end_matches("()");
        if name.is_empty() || !self.request.contains(name) {
            return self.change(Choice::Edit);
        }
        let own_name = code::own_name(name);
        let mut uses = self.uses(own_name);
        uses.retain(|found| Language::of(&found.path).is_code());
        let definitions = uses.iter().filter(|found| found.is_definition).count();
        // A folder may have the name of a function.
        if let Some(path) = if definitions == 0 { self.entry_named(name) } else { self.file_named(name) } {
            return self.delete_entry(&path);
        }
        let mut paths: Vec<String> = uses.into_iter().map(|found| found.path).collect();
        paths.dedup();
        let cut_from = |path: &String| {
            let source = self.read(path)?;
            let after = without(&source, &parts_for(Language::of(path), &source, name));
            let after = without(&after, &self.orphans(path, &source, &after));
            (after != source).then(|| Edit::new(path, source, after))
        };
        let mut edits: Vec<Edit> = paths.iter().filter_map(cut_from).collect();
        if edits.is_empty() || definitions > 1 {
            self.trials.unwanted = Some(own_name.into());
            return self.change(Choice::Edit);
        }
        edits.extend(self.documents().filter_map(cut_from));
        self.trials.subject = Some(Language::of(&edits[0].path));
        self.baseline()?;
        if let Some(Some(before)) = &mut self.trials.baseline {
            let is_its_own =
                |test: &Test| code::identifiers(&test.name).any(|word| is_test_of(word, own_name));
            before.tests.retain(|test| !is_its_own(test));
        }
        self.trials.kept = edits.clone();
        paths.extend(self.named_files().into_iter().filter(|path| is_readme(path)));
        let view = self.lines_with(own_name, &paths);
        if view.is_empty() {
            return self.apply_if_harmless(&edits);
        }
        if view.len() > MAX_USES {
            let reason =
                format!("{name} is still used in {} places, so your files are untouched", view.len());
            return Ok(Solution::failed(reason));
        }
        let step = Step::new(view, format!("{name} itself is deleted. These lines still name it."));
        self.attempt(Search::new(Goal::SpelledOut { gone: Some(own_name.into()) }, Aim::Lines, vec![step]))
    }

    /// The private constants that only the cut lines used.
    fn orphans(&self, path: &str, before: &str, after: &str) -> Vec<Range<usize>> {
        let is_orphan = |found: &code::Definition| {
            let is_private = found.name.starts_with('_')
                || ["var ", "const ", "let "].iter().any(|word| found.signature.starts_with(word));
            found.kind == Kind::Value
                && found.parent.is_none()
                && is_private
                && code::word_places(after, &found.name).count() == 1
                && code::word_places(before, &found.name).count() > 1
                && self.uses(&found.name).iter().all(|user| user.path == path)
        };
        let definitions = code::outline(Language::of(path), after);
        definitions.into_iter().filter(is_orphan).map(|found| found.lines).collect()
    }

    /// Each with the line before and after it.
    fn lines_with(&self, name: &str, paths: &[String]) -> Vec<Excerpt> {
        let mut view = Vec::new();
        for path in paths {
            let source = self.current(path).unwrap_or_default();
            let count = source.lines().count();
            for (at, _) in source.lines().enumerate().filter(|(_, line)| code::has_word(line, name)) {
                let excerpt = Excerpt::of_lines(path, &source, at.saturating_sub(1)..count.min(at + 2));
                if !view.iter().any(|known| excerpt.overlaps(known)) {
                    view.push(excerpt);
                }
            }
        }
        view
    }

    /// Once the model has dropped one call that starts with the unwanted word, such as a debugging message, all
    /// that start alike go too.
    pub fn without_the_like(&self, edits: Vec<Edit>) -> Vec<Edit> {
        let (Some(word), [edit]) = (&self.trials.unwanted, &edits[..]) else { return edits };
        let (before, after) = edit.sides();
        let dropped =
            before.lines().map(str::trim).find(|line| code::has_word(line, word) && !after.contains(line));
        let start = dropped.and_then(|line| Some(&line[..code::word_places(line, word).next()?.end]));
        let Some(start) = start.filter(|start| start.contains('(') && judge::added_text(edit).is_empty())
        else {
            return edits;
        };
        let is_alike = |line: &&str| {
            line.trim_start().starts_with(start) && line.matches('(').count() == line.matches(')').count()
        };
        let cut_from = |path: &String| {
            let source = self.text_with(&edits, path)?;
            let after: String = diff::lines(&source).into_iter().filter(|line| !is_alike(line)).collect();
            Some(Edit::new(path, source, after))
        };
        // A request that names a function means only that one.
        if judge::changed_names(edit).iter().any(|name| self.names(name)) {
            return edits;
        }
        let paths = self.files_in_question();
        let cuts = paths.iter().filter(|path| Language::of(path).is_code()).filter_map(cut_from);
        combined(&edits, cuts.filter(|cut| cut.before != cut.after).collect())
    }

    fn delete_entry(&mut self, path: &str) -> Result<Solution, Failure> {
        // "Remove the title from a.md" names a file, too.
        let question = format!("Is that to delete all of {path}, or only to take something out of it?");
        if self.pick(&question, "delete", &["all of it", "something in it"])? != "all of it" {
            self.trials.unwanted = Some(String::new());
            return self.change(Choice::Edit);
        }
        let done = format!("{path} is deleted");
        if self.file_named(path).is_some() {
            return self.order("delete_file", json!({"path": path}), &done);
        }
        let remover = if cfg!(windows) { "rmdir /s /q" } else { "rm -r --" };
        self.order("sh", json!({"cmd": format!("{remover} {}", text::quote(path))}), &done)
    }
}

/// The lines that define `name`, make it known, or are its test or section. An option has no definition, but has
/// the branches that it switches on.
fn parts_for(language: Language, source: &str, name: &str) -> Vec<Range<usize>> {
    let is_its = |found: &code::Definition| match found.kind {
        Kind::Section => code::identifiers(&found.name).take(2).any(|word| word.eq_ignore_ascii_case(name)),
        _ => found.is_named(name),
    };
    let definitions = code::outline(language, source);
    let definition = definitions.iter().find(|found| is_its(found)).map(|found| found.lines.clone());
    let is_its_test = |found: &&code::Definition| {
        found.kind == Kind::Function && is_test_of(&found.name, code::own_name(name))
    };
    let mut parts: Vec<_> = definitions.iter().filter(is_its_test).map(|test| test.lines.clone()).collect();
    let (lines, is_an_option) = (source.lines().collect::<Vec<_>>(), definition.is_none());
    parts.extend(definition);
    for (at, line) in lines.iter().enumerate() {
        if only_makes_known(line, name) || is_an_option && only_describes(language, line, name) {
            parts.push(at..at + 1);
        }
        if language == Language::Markdown {
            parts.extend(example_of(&lines, at, name));
        } else if is_an_option && language.is_code() {
            parts.extend(branch_for(&lines, at, name));
        }
    }
    parts
}

/// Any other test that uses the name may also test what stays.
fn is_test_of(test: &str, name: &str) -> bool {
    test.strip_prefix("test_") == Some(name.trim_start_matches('_'))
}

/// An import, an export or a Sphinx entry of this name alone.
fn only_makes_known(line: &str, name: &str) -> bool {
    let is_outside = code::indentation(line).is_empty();
    let line = line.trim().trim_end_matches(';');
    let is_last = [" as ", " import "].iter().any(|word| line.ends_with(&format!("{word}{name}")));
    is_outside && line.starts_with("from ") && is_last && !line.contains(',')
        || line.starts_with(".. auto") && line.ends_with(&format!(":: {name}"))
        || line.ends_with(&format!("exports.{name} = {name}"))
}

/// An option's row in a table or a comment, or the variable that it is read into.
fn only_describes(language: Language, line: &str, name: &str) -> bool {
    let line = line.trim();
    let is_first = code::identifiers(line).next() == Some(name);
    let is_declared =
        ["var", "const", "let"].iter().any(|word| line.starts_with(&format!("{word} {name} = ")));
    match language {
        Language::Markdown => line.starts_with('|') && is_first,
        _ if line.starts_with("* ") => {
            is_first || line.contains("@param") && line.contains(&format!(".{name}"))
        }
        _ => is_declared && line.ends_with(';'),
    }
}

/// In a document, a call with the name, and the comments that give its result. A model would keep that result.
fn example_of(lines: &[&str], start: usize, name: &str) -> Option<Range<usize>> {
    let is_a_call =
        lines[start].trim_end_matches(';').ends_with(')') && lines[start].starts_with(code::is_word_letter);
    let results = lines[start + 1..].iter().take_while(|line| line.starts_with("// ")).count();
    (is_a_call && results > 0 && code::has_word(lines[start], name)).then_some(start..start + 1 + results)
}

pub fn is_readme(path: &str) -> bool {
    path.to_lowercase().starts_with("readme.")
}

/// An `if` that starts at this line, tests nothing but `name`, and has no `else`.
fn branch_for(lines: &[&str], start: usize, name: &str) -> Option<Range<usize>> {
    let condition =
        lines[start].trim().strip_prefix("if ")?.strip_suffix([':', '{'])?.trim_matches(['(', ')', ' ']);
    let is_plain = condition.chars().all(|letter| code::is_word_letter(letter) || letter == '.');
    if !is_plain || condition.rsplit('.').next() != Some(name) {
        return None;
    }
    let margin = code::indentation(lines[start]).len();
    let is_inside = |line: &&&str| line.trim().is_empty() || code::indentation(line).len() > margin;
    let body = lines[start + 1..].iter().take_while(is_inside).count();
    let mut end = start + 1 + body;
    end += usize::from(lines[start].trim_end().ends_with('{') && lines.get(end)?.trim() == "}");
    let goes_on = lines.get(end).is_some_and(|next| {
        ["else", "elif", "} else"].iter().any(|word| next.trim_start().starts_with(word))
    });
    (!goes_on).then_some(start..end)
}

/// A part of several lines takes the blank lines before it along, and leaves those after it.
pub fn without(source: &str, parts: &[Range<usize>]) -> String {
    let lines = diff::lines(source);
    let blanks = |lines: &[&str]| lines.iter().rev().take_while(|line| line.trim().is_empty()).count();
    let widened = |part: &Range<usize>| {
        let before = if part.len() > 1 { blanks(&lines[..part.start]) } else { 0 };
        part.start - before..part.end - blanks(&lines[..part.end])
    };
    let parts: Vec<Range<usize>> = parts.iter().map(widened).collect();
    let kept = lines.iter().enumerate().filter(|(at, _)| !parts.iter().any(|part| part.contains(at)));
    kept.map(|(_, line)| *line).collect()
}
