//! A change that spans files: one step for each other file.

use std::ops::Range;

use super::excerpt::{self, Excerpt};
use super::goal::{Goal, Search, Step};
use super::judge::combined;

use super::talk::{Shape, code_of, literal};
use super::view::{Aim, SMALL_FILE_BYTES};
use super::{Solver, exports, judge, line, request};
use crate::code::{self, Edit, Kind, Language};
use crate::gate::Failure;
use crate::text;

const MAX_OTHER_FILES: usize = 2;
const MAX_OFFERED_FILES: usize = 5;

const OTHER_FILE_LINES: usize = 9;
const COPY_THE_LINE: &str = "Copy the line after which the new one goes.";
pub const LINE_TOKENS: usize = 60;

impl Solver<'_> {
    /// Adds to an attempt what the request asks for in other files. The model writes each of those once.
    pub fn complete(
        &mut self,
        search: &mut Search,
        at: usize,
        mut edits: Vec<Edit>,
    ) -> Result<Vec<Edit>, Failure> {
        if self.novelty.is_function && matches!(search.goal, Goal::Refactoring) {
            edits = self.call_the_helper(&search.steps[at], edits)?;
        } else if self.novelty.is_function {
            let is_public = self.novelty.is_exported || self.cannot_reach(search, &edits)?;
            edits = self.with_exports(&edits, &self.novelty.name, is_public);
        }
        if search.aim == Aim::Lines {
            edits = self.with_documents(self.without_the_like(edits));
        }
        if search.other_files.is_none() {
            let mut written = Vec::new();
            for path in self.other_files(search, at, &edits)? {
                match self.aside(|solver| solver.write_other(search, &path))? {
                    Some(step) => written.push(step),
                    None => search.unwritten.push(path),
                }
            }
            search.other_files = Some(written);
        }
        for (step, reply) in search.other_files.iter().flatten() {
            if !edits.iter().any(|edit| edit.path == step.view[0].path) {
                edits = self.place(step, reply, &edits).unwrap_or(edits);
            }
        }
        Ok(self.with_imports(&search.steps[at].view, edits))
    }

    /// Where the request names no file, the documents that give a setting's name and old value get the new one.
    fn with_documents(&self, edits: Vec<Edit>) -> Vec<Edit> {
        let ([edit], []) = (&edits[..], &self.leading_files()[..]) else { return edits };
        let Some([name, old, new]) = judge::changed_value(edit) else { return edits };
        let renewed = |line: &str| {
            let places: Vec<&str> = request::paths(line).filter(|word| *word == old).collect();
            match places[..] {
                [place] if code::has_word(line, name) => {
                    let at = code::offset_in(line, place);
                    [&line[..at], new, &line[at + old.len()..]].concat()
                }
                _ => line.to_owned(),
            }
        };
        let renew = |path: &String| {
            let source = self.read(path)?;
            Some(Edit::new(path, &source, source.split_inclusive('\n').map(renewed).collect::<String>()))
        };
        combined(&edits, self.documents().filter(|path| **path != edit.path).filter_map(renew).collect())
    }

    /// Whether the user's example still fails before it gets to the project's code.
    fn cannot_reach(&mut self, search: &Search, edits: &[Edit]) -> Result<bool, Failure> {
        let Goal::Examples { cases, is_users: true } = &search.goal else { return Ok(false) };
        let seen = self.observe(&cases[0].example, edits)?;
        Ok(seen.is_some_and(|seen| !seen.error.is_empty() && !seen.is_projects_error))
    }

    /// The step for one more file, with a reply that can be placed there.
    fn write_other(&mut self, search: &Search, path: &str) -> Result<Option<(Step, String)>, Failure> {
        let source = self.current(path).unwrap_or_default();
        if self.novelty.is_function
            && let Some(like) = declared_function(path, &source)
        {
            return self.declare(path, &source, like);
        }
        let has_logic = Language::of(path).is_code() && !self.only_declares(path);
        let is_feature = search.aim == Aim::Addition;
        let functions = self.places(Aim::Functions, &self.request, &[]);
        let function = functions.into_iter().find(|place| is_feature && has_logic && place.path == path);
        let size = if source.len() < SMALL_FILE_BYTES { usize::MAX / 2 } else { OTHER_FILE_LINES };
        let main = search.steps[0].view.first();
        let sibling = if is_feature && is_header(path) {
            main.and_then(|main| sibling_option(&source, main))
        } else {
            None
        };
        let window = match sibling {
            Some(at) => at..at + 1,
            None => excerpt::best_window(path, &source, 0..usize::MAX, &self.request, size),
        };
        let step = Step::new(vec![function.unwrap_or(Excerpt::of_lines(path, &source, window))], "");
        let (place, shown) = (&step.view[0], excerpt::show(&step.view));
        // Types and documents get one more line, like one that they have.
        let like = match is_feature && !has_logic {
            true if sibling.is_some() => Some(place.text.trim().to_owned()),
            true => {
                self.point(&format!("{shown}\n\n{COPY_THE_LINE}"), &step.view, &unlike_others(&place.text))?
            }
            false => None,
        };
        let start =
            sibling.map(|_| format!(r"[ \t]{{0,12}} {}", literal(&self.novelty.name))).unwrap_or_default();
        let (question, shape) = match &like {
            Some(like) => (
                format!("Write only one new line for {}, like: {like}", self.novelty.name),
                Shape::block(&excerpt::opening(path, ""), &format!("{start} line"), LINE_TOKENS),
            ),
            None => (format!("{shown}\n\nNow write this again, with what must change here."), step.shape("")),
        };
        for is_varied in [false, true] {
            for reply in self.write(&question, &shape, is_varied)? {
                let reply = like
                    .as_ref()
                    .map_or(reply.clone(), |like| line::as_patch(&reply, &step.view, like, true));
                let edits = self.place(&step, &reply, &[]).unwrap_or_default();
                let says_nothing = like.is_some()
                    && !edits.iter().any(|edit| judge::added_text(edit).contains(&self.novelty.name));
                if !edits.is_empty() && !says_nothing && self.syntax_fault(&edits)?.is_none() {
                    return Ok(Some((step, reply)));
                }
            }
        }
        Ok(None)
    }

    /// The new function's declaration in a header, or its section in a document, beside the lines `like`.
    fn declare(
        &mut self,
        path: &str,
        source: &str,
        like: Range<usize>,
    ) -> Result<Option<(Step, String)>, Failure> {
        let (like, name) = (Excerpt::of_lines(path, source, like), self.novelty.name.clone());
        let keywords =
            like.text.split('(').next().unwrap_or_default().trim_end().trim_end_matches(code::is_word_letter);
        let start = format!("{keywords}{name}(");
        let is_section = !is_header(path);
        let (what, rest) = match is_section {
            true => ("a heading and one sentence", r#"line "\n" [A-Z] line"#),
            false => ("one line", "line"),
        };
        let body = format!("{} {rest}", literal(&start));
        let shape = Shape::block(&excerpt::opening(path, ""), &body, LINE_TOKENS * 2);
        let question = format!("Write only {what} for {name}, like:\n{}", like.text);
        let new = code_of(&self.write(&question, &shape, false)?.concat());
        let Some(new) = new.filter(|new| code::has_word(new, &name)) else { return Ok(None) };
        // After a heading comes its own text, and before a declaration its own comment.
        let [first, second] = if is_section { [&new, &like.text] } else { [&like.text, &new] };
        let patch = line::patch(path, &like.text, &format!("{first}\n{second}"));
        Ok(Some((Step::new(vec![like], ""), patch)))
    }

    /// The files that the request names, and the headers that know the same names, as far as the model
    /// picks them. Asked about any other file, a small model says yes to all.
    fn other_files(&mut self, search: &Search, at: usize, edits: &[Edit]) -> Result<Vec<String>, Failure> {
        let is_feature = search.aim == Aim::Addition && search.steps[at].target.is_none();
        let is_open = |path: &String| edits.iter().all(|edit| edit.path != *path);
        let mut offered: Vec<String> = self.named_files().into_iter().filter(is_open).collect();
        if is_feature {
            let is_new = |path: &String| is_open(path) && !self.named_files().contains(path);
            offered.extend(self.headers_of(&search.steps[at].view[0]).filter(is_new).take(MAX_OFFERED_FILES));
        } else if search.aim != Aim::Lines || matches!(search.goal, Goal::SpelledOut { gone: Some(_) }) {
            offered.clear();
        }
        offered.truncate(MAX_OFFERED_FILES);
        // A request for a feature names a document or a header only to have it changed.
        let is_certain = |path: &String| {
            (is_feature || self.documents_follow)
                && (is_header(path) || Language::of(path) == Language::Markdown)
                && self.named_files().contains(path)
        };
        let (mut chosen, mut offered): (Vec<String>, Vec<String>) = offered.into_iter().partition(is_certain);
        offered.retain(|path| chosen.is_empty() || self.request.contains(text::glob::file_name(path)));
        while !offered.is_empty() && chosen.len() < MAX_OTHER_FILES {
            let listed = offered.join(", ");
            let question =
                format!("Does the request ask for a change in another file too: {listed}? If not, say none.");
            let file = self.pick(&question, "file", &[&offered[..], &["none".into()]].concat())?;
            let Some(index) = offered.iter().position(|path| *path == file) else { break };
            chosen.push(offered.remove(index));
            offered.retain(|path| self.request.contains(text::glob::file_name(path)));
        }
        Ok(chosen)
    }

    /// Those of the same name as its file, and those that name it.
    fn headers_of(&self, main: &Excerpt) -> impl Iterator<Item = String> {
        let stem = |path: &str| text::glob::file_name(path).split('.').next().map(String::from);
        let declares_it = |source: String| main.name.split('.').any(|name| code::has_word(&source, name));
        let is_its =
            move |path: &&String| stem(path) == stem(&main.path) || self.read(path).is_some_and(declares_it);
        self.files.iter().filter(|path| is_header(path)).filter(is_its).cloned()
    }

    /// Whether a file holds only exports or types.
    fn only_declares(&self, path: &str) -> bool {
        let definitions = code::outline(Language::of(path), &self.read(path).unwrap_or_default());
        is_header(path)
            || exports::is_index(path) && definitions.iter().all(|found| found.kind != Kind::Function)
    }
}

/// The lines of a TypeScript header that declare its first exported function, or a document's last heading that
/// shows a call.
fn declared_function(path: &str, header: &str) -> Option<Range<usize>> {
    if !is_header(path) {
        let shows_a_call =
            |line: &str| line.split_once('(').is_some_and(|(start, _)| start.ends_with(code::is_word_letter));
        let is_one = |line: &str| path.ends_with(".md") && line.starts_with("##") && shows_a_call(line);
        return header.lines().enumerate().filter(|(_, line)| is_one(line)).last().map(|(at, _)| at..at + 1);
    }
    let starts = ["export function ", "export declare function "];
    let is_one = |line: &str| starts.iter().any(|start| line.trim_start().starts_with(start));
    let start = header.lines().position(is_one)?;
    let length = header.lines().skip(start).position(|line| line.contains("):"))?;
    Some(start..start + length + 1)
}

/// The last line of a header that declares an option, such as `width?: number`, which `main` reads.
fn sibling_option(header: &str, main: &Excerpt) -> Option<usize> {
    let declares_one = |line: &&str| {
        let name = line.trim().split_once(':').map(|(name, _)| name.trim_end_matches('?'));
        name.is_some_and(|name| main.text.contains(&format!(".{name}")))
            && header.matches(line.trim()).count() == 1
    };
    let is_whole = |line: &&str| !line.trim_end().ends_with(['{', '(', '|']);
    header.lines().collect::<Vec<_>>().iter().rposition(|line| declares_one(line) && is_whole(line))
}

/// The lines that are no item of a list, going by their first signs. None, if there is no list.
fn unlike_others(text: &str) -> Vec<String> {
    let signs = |line: &str| {
        let mut signs = line.chars().filter(char::is_ascii_punctuation).filter(|sign| *sign != '_');
        (code::indentation(line).len(), signs.next(), signs.next())
    };
    let is_alone = |line: &&str| text.lines().filter(|other| signs(other) == signs(line)).count() == 1;
    let has_list = text.lines().any(|line| code::identifiers(line).next().is_some() && !is_alone(&line));
    text.lines().filter(|line| has_list && is_alone(line)).map(|line| line.trim().into()).collect()
}

fn is_header(path: &str) -> bool {
    !code::is_test(path) && [".d.ts", ".pyi", ".h", ".hpp"].iter().any(|ending| path.ends_with(ending))
}
