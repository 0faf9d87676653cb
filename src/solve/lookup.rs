//! The look-ups that the program makes for a question: uses, a search, a count, the tests, a command.

use serde_json::json;

use super::answer::{MAX_LINE_BYTES, SHOWN_BYTES, is_compound, not_found};
use super::talk::{member, object, one_of};
use super::{Solution, Solver, request};
use crate::checks::{Outcome, Standing, is_test_command};
use crate::code::{self, Kind, Language};
use crate::gate::Failure;
use crate::message::Ending;
use crate::text;
use crate::tools::search;

const MAX_MATCHES: usize = 2000;
const MAX_ANSWERING_LINES: usize = 40;
const MAX_REASONS: usize = 5;

/// A line of the project: its file, its number from 1, and its text.
pub type Match = (String, usize, String);

impl Solver<'_> {
    pub(super) fn list_uses(&mut self, name: &str) -> Result<Solution, Failure> {
        let name = name.trim_end_matches("()");
        let mut uses = search::uses(self.gate, name);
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
            format!(
                "{}:{}{role}: {}",
                found.path,
                found.line + 1,
                text::shorten(found.text.trim(), MAX_LINE_BYTES)
            )
        };
        let (own, in_tests) = uses.split_at(uses.partition_point(|found| !code::is_test(&found.path)));
        let tally = |file: &[search::Use]| {
            let mut users: Vec<&str> = file
                .iter()
                .map(|found| code::own_name(&found.within))
                .filter(|user| !user.is_empty())
                .collect();
            users.dedup();
            format!(
                "{}, {}: {}",
                file[0].path,
                text::counted(file.len(), "line"),
                text::shorten(&users.join(", "), MAX_LINE_BYTES)
            )
        };
        let lines =
            own.iter().map(line).chain(in_tests.chunk_by(|left, right| left.path == right.path).map(tally));
        let (source, list) = (format!("the uses of {name}"), lines.collect::<Vec<_>>().join("\n"));
        let count = own.iter().filter(|found| !found.is_definition).count();
        // Of several users, the model's sentence would name one.
        if count > 1 {
            let answer = format!("{source}, {count} outside tests:\n{}", text::shorten(&list, SHOWN_BYTES));
            return Ok(Solution::new(answer, Standing::Answered, format!("from {source}")));
        }
        self.word_result(&source, &list)
    }

    /// The lines that hold `wanted` in the named files, or else in the project. Case counts only if it has to.
    pub(super) fn matches(&self, wanted: &str, except: &str) -> Vec<Match> {
        let mut named = self.named_files();
        named.retain(|path| path != except);
        let (folded, mut found) = (wanted.to_lowercase(), Vec::new());
        for path in if named.is_empty() { &self.files } else { &named }.iter().filter(|path| *path != except)
        {
            let content = self.read(path).unwrap_or_default();
            let lines = content.lines().enumerate().filter(|(_, line)| line.to_lowercase().contains(&folded));
            found.extend(lines.map(|(index, line)| {
                (path.clone(), index + 1, text::shorten(line.trim(), MAX_LINE_BYTES).into_owned())
            }));
            if found.len() > MAX_MATCHES || self.frontend.cancelled() {
                return Vec::new();
            }
        }
        if wanted != folded && found.iter().any(|(.., line)| line.contains(wanted)) {
            found.retain(|(.., line)| line.contains(wanted));
        }
        found
    }

    pub(super) fn search(&mut self, wanted: &str) -> Result<Solution, Failure> {
        // Only the uses tell in which function a name stands.
        if request::has_question_mark(&self.request)
            && self.named_files().is_empty()
            && self.is_called_by_name(wanted)
        {
            let has_a_value = request::values(&self.request).iter().any(|value| !value.contains(wanted));
            return if has_a_value { self.try_a_value() } else { self.list_uses(wanted) };
        }
        let found = self.matches(wanted, "");
        // So common a word is not what a question is about.
        if found.is_empty() || found.len() > MAX_ANSWERING_LINES && request::has_question_mark(&self.request)
        {
            return self.explain();
        }
        let lines: Vec<String> =
            found.iter().map(|(path, number, line)| format!("{path}:{number}: {line}")).collect();
        self.word_result(
            &format!("a search for {wanted:?}, {}", text::counted(found.len(), "line")),
            &lines.join("\n"),
        )
    }

    /// Whether the request writes it as code, and the project defines it.
    fn is_called_by_name(&self, name: &str) -> bool {
        (is_compound(name) || name.contains('_') || self.request.contains(&format!("{name}(")))
            && self.defines(name)
    }

    /// Files, lines and definitions: of each file that the request names, or else of each kind of file.
    pub(super) fn count(&mut self) -> Result<Solution, Failure> {
        let things = ["files", "lines", "functions", "classes", "tests", "other"];
        let question = format!("What is to be counted: {}?", things.join(", "));
        let counted = member(&self.choose_aside(&question, &object(&[("count", one_of(&things))]))?, "count");
        match counted.as_str() {
            "tests" => return self.report_tests(),
            "other" => return self.explain(),
            _ => {}
        }
        let named = self.named_files();
        let folders: Vec<String> =
            request::paths(&self.request).map(|word| format!("{}/", word.trim_end_matches('/'))).collect();
        let folder = folders.iter().find(|folder| self.files.iter().any(|path| path.starts_with(*folder)));
        let mut tallies: Vec<(&str, [usize; 4])> = Vec::new();
        let mut longest = (0, "");
        for path in if named.is_empty() { &self.files } else { &named } {
            if named.is_empty() && folder.is_some_and(|folder| !path.starts_with(folder)) {
                continue;
            }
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
            let told: Vec<String> = named
                .filter(|(figure, _)| **figure > 0)
                .map(|(figure, noun)| format!("{noun} {figure}"))
                .collect();
            format!("{group}: {}\n", told.join(", "))
        };
        let files: usize = tallies.iter().map(|(_, figures)| figures[0]).sum();
        let rows: String = tallies.iter().map(row).collect();
        let result = format!(
            "{} in all; the longest is {}, with {} lines\n{rows}",
            text::counted(files, "file"),
            longest.1,
            longest.0
        );
        let place =
            folder.filter(|_| named.is_empty()).map(|folder| format!(" in {folder}")).unwrap_or_default();
        self.word_result(&format!("a count of the files{place}"), result.trim_end())
    }

    pub(super) fn report_tests(&mut self) -> Result<Solution, Failure> {
        let Some(run) = self.baseline()? else { return Ok(not_found(&self.trials.why_none())) };
        let mut result = run.totals();
        for test in run.failing() {
            result += &format!(
                "\n{} fails: {}",
                test.name,
                text::shorten(test.detail.lines().last().unwrap_or_default(), MAX_LINE_BYTES)
            );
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
    pub(super) fn look(&mut self, command: &str) -> Result<Solution, Failure> {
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
        self.word_result(
            &format!("the output of `{command}`"),
            result.text.trim_end_matches("(exit status 0)").trim(),
        )
    }
}
