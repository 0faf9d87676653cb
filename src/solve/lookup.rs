//! The look-ups that the program makes for a question: uses, a search, a count, the tests, a command.

use serde_json::json;

use super::answer::{MAX_LINE_BYTES, SHOWN_BYTES, is_compound, not_found};

use super::talk::any_text;
use super::{Solution, Solver, request};
use crate::checks::{Outcome, is_test_command};
use crate::code::{self, Kind, Language};
use crate::gate::Failure;
use crate::message::Ending;
use crate::os::process::End;
use crate::text::{self, words::is_among};
use crate::tools::search;

const MAX_MATCHES: usize = 2000;
const MAX_ANSWERING_LINES: usize = 40;
const MAX_REASONS: usize = 5;
const WHAT_IS_COUNTED: &str = "What is to be counted? Name it in one English word.";
/// A shell's status for a program that it cannot find.
const NOT_INSTALLED: End = End::Exited(127);

impl Solver<'_> {
    pub fn list_uses(&mut self, name: &str) -> Result<Solution, Failure> {
        let name = name.trim_end_matches("()");
        let mut uses = self.uses(name);
        uses.sort_by_cached_key(|found| (code::is_test(&found.path), !found.is_definition));
        if uses.is_empty() || !self.request.contains(name) {
            return self.explain();
        }
        let line = |found: &search::Use| {
            let role = match found.within.as_str() {
                _ if found.is_definition => " defines it".into(),
                "" => String::new(),
                within => format!(" in {within}"),
            };
            let text = text::shorten(found.text.trim(), MAX_LINE_BYTES);
            format!("{}:{}{role}: {text}", found.path, found.line + 1)
        };
        let (own, in_tests) = uses.split_at(uses.partition_point(|found| !code::is_test(&found.path)));
        let tally = |file: &[search::Use]| {
            let mut users: Vec<&str> = file.iter().map(|found| code::own_name(&found.within)).collect();
            users.retain(|user| !user.is_empty());
            users.dedup();
            let (count, users) = (text::counted(file.len(), "line"), users.join(", "));
            format!("{}, {count}: {}", file[0].path, text::shorten(&users, MAX_LINE_BYTES))
        };
        let lines =
            own.iter().map(line).chain(in_tests.chunk_by(|left, right| left.path == right.path).map(tally));
        let (source, list) = (format!("the uses of {name}"), lines.collect::<Vec<_>>().join("\n"));
        let count = own.iter().filter(|found| !found.is_definition).count();
        // Of several users, the model's sentence would name one.
        if count > 1 {
            let answer = format!("{source}, {count} outside tests:\n{}", text::shorten(&list, SHOWN_BYTES));
            return Ok(Solution::answered(&answer, &source));
        }
        self.word_result(&source, &list)
    }

    /// The lines that hold `wanted` in the named files, or else in the project, each as `path:number: text`.
    /// Case counts only if it has to.
    pub fn matches(&self, wanted: &str, except: &str) -> Vec<String> {
        let mut named = self.named_files();
        named.retain(|path| path != except);
        let (folded, mut exact, mut all) = (wanted.to_lowercase(), Vec::new(), Vec::new());
        for path in if named.is_empty() { &self.files } else { &named }.iter().filter(|path| *path != except)
        {
            let content = self.read(path).unwrap_or_default();
            for (line, number) in
                content.lines().zip(1..).filter(|(line, _)| line.to_lowercase().contains(&folded))
            {
                let found = format!("{path}:{number}: {}", text::shorten(line.trim(), MAX_LINE_BYTES));
                exact.extend(line.contains(wanted).then(|| found.clone()));
                all.push(found);
            }
            if all.len() > MAX_MATCHES || self.frontend.cancelled() {
                return Vec::new();
            }
        }
        if wanted == folded || exact.is_empty() { all } else { exact }
    }

    pub fn search(&mut self, wanted: &str) -> Result<Solution, Failure> {
        let is_a_question = request::has_question_mark(&self.request);
        // Only the uses tell in which function a name stands.
        if is_a_question && self.named_files().is_empty() && self.is_called_by_name(wanted) {
            let has_a_value = request::values(&self.request).iter().any(|value| !value.contains(wanted));
            return if has_a_value { self.try_a_value() } else { self.list_uses(wanted) };
        }
        let found = self.matches(wanted, "");
        // A plain word of the question, such as "how", or so common a one, is not what it is about.
        let is_pointed_at =
            request::quotations(&self.request).contains(&wanted) || !self.named_files().is_empty();
        let is_plain = wanted.chars().all(char::is_lowercase) && !is_pointed_at;
        if found.is_empty() || is_a_question && (is_plain || found.len() > MAX_ANSWERING_LINES) {
            return self.explain();
        }
        let source = format!("a search for {wanted:?}, {}", text::counted(found.len(), "line"));
        self.word_result(&source, &found.join("\n"))
    }

    /// Whether the request writes it as code, and the project defines it.
    pub fn is_called_by_name(&self, name: &str) -> bool {
        (is_compound(name) || name.contains('_') || self.calls(name)) && self.defines(name)
    }

    /// Files, lines and definitions: of each file that the request names, or else of each kind of file.
    pub fn count(&mut self) -> Result<Solution, Failure> {
        // Offered a list, the model takes status codes for tests, and colours for functions.
        let counted = self.look_at(&self.request.clone(), WHAT_IS_COUNTED, ("count", any_text()))?;
        let counts = |nouns: &str| code::words(&counted).iter().any(|word| is_among(word, nouns));
        if !counts("file files line lines function functions method methods class classes") {
            return if counts("test tests") { self.report_tests() } else { self.explain() };
        }
        let named = self.named_files();
        let folders: Vec<String> =
            request::paths(&self.request).map(|word| format!("{}/", word.trim_end_matches('/'))).collect();
        let is_meant =
            |folder: &&String| named.is_empty() && self.files.iter().any(|path| path.starts_with(*folder));
        let folder = folders.iter().find(is_meant);
        let mut paths = self.files_in_question();
        paths.retain(|path| folder.is_none_or(|folder| path.starts_with(folder)));
        let mut tallies: Vec<(&str, [usize; 4])> = Vec::new();
        let mut longest = (0, "");
        for path in &paths {
            let (source, language) = (self.read(path).unwrap_or_default(), Language::of(path));
            let definitions = if language.is_code() { code::outline(language, &source) } else { Vec::new() };
            let of_kind = |kind: Kind| definitions.iter().filter(|found| found.kind == kind).count();
            let figures = [1, source.lines().count(), of_kind(Kind::Type), of_kind(Kind::Function)];
            let name = text::glob::file_name(path);
            let group =
                if named.is_empty() { name.rfind('.').map_or("other", |dot| &name[dot..]) } else { path };
            match tallies.iter_mut().find(|(known, _)| *known == group) {
                Some((_, sums)) => sums.iter_mut().zip(figures).for_each(|(sum, figure)| *sum += figure),
                None => tallies.push((group, figures)),
            }
            longest = longest.max((figures[1], path));
        }
        tallies.sort_by_key(|(_, [_, lines, _, functions])| (*functions == 0, usize::MAX - lines));
        let row = |(group, figures): &(&str, [usize; 4])| {
            let named = figures.iter().zip(["files", "lines", "classes and types", "functions and methods"]);
            let told =
                named.filter(|(figure, _)| **figure > 0).map(|(figure, noun)| format!("{noun} {figure}"));
            format!("{group}: {}\n", told.collect::<Vec<_>>().join(", "))
        };
        let (files, (most, longest)) = (text::counted(paths.len(), "file"), longest);
        let rows: String = tallies.iter().map(row).collect();
        let result = format!("{files} in all; the longest is {longest}, with {most} lines\n{rows}");
        let place = folder.map(|folder| format!(" in {folder}")).unwrap_or_default();
        self.word_result(&format!("a count of the files{place}"), result.trim_end())
    }

    pub fn report_tests(&mut self) -> Result<Solution, Failure> {
        let Some(run) = self.baseline()? else { return Ok(not_found(&self.trials.why_none())) };
        if run.end == NOT_INSTALLED {
            let cause = text::shorten(run.output.lines().last().unwrap_or_default(), MAX_LINE_BYTES);
            return Ok(not_found(&format!("`{}` does not start: {cause}", run.label)));
        }
        let mut result = run.totals();
        for test in run.failing() {
            let cause = test.detail.lines().last().unwrap_or_default();
            result += &format!("\n{} fails: {}", test.name, text::shorten(cause, MAX_LINE_BYTES));
        }
        let skipped =
            run.tests.iter().filter(|test| test.outcome == Outcome::Skipped && !test.detail.is_empty());
        let mut reasons: Vec<&str> = skipped.map(|test| test.detail.trim()).collect();
        reasons.sort_unstable();
        for alike in reasons.chunk_by(|left, right| left == right).take(MAX_REASONS) {
            result += &format!("\n{} skipped: {}", alike.len(), text::shorten(alike[0], MAX_LINE_BYTES));
        }
        let solution = self.word_result(&format!("a run of `{}`", run.label), &result)?;
        Ok(Solution { evidence: solution.evidence.of_check(&run.label, "", &run.totals()), ..solution })
    }

    /// A command that may change nothing. One that fails says nothing, unless it is the user's own.
    pub fn look(&mut self, command: &str) -> Result<Solution, Failure> {
        if is_test_command(command) {
            return self.report_tests();
        }
        let result = self.call("sh", json!({"cmd": command}))?;
        // A function's name that the request holds is not thereby a command.
        let program = command.split(' ').next().unwrap_or_default();
        let is_users = self.request.contains(command) && !self.defines(program);
        if result.ending == Ending::Failed && !is_users {
            return self.explain();
        }
        let output = result.text.trim_end_matches("(exit status 0)").trim();
        self.word_result(&format!("the output of `{command}`"), output)
    }
}
