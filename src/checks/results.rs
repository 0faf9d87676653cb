//! A run as named results, from each runner's own report, and how two runs compare.

use std::time::Duration;

use serde_json::Value;

use crate::formats::json::{items, text_of};
use crate::os::process::End;
use crate::text;

/// Starts each line that a probe writes.
const MARK: &str = "rsagent-probe ";
const MAX_DETAIL_BYTES: usize = 1500;
/// pytest's status when it has collected nothing.
const NO_TESTS: i32 = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Passed,
    Failed,
    Skipped,
    /// A file of tests did not load, or the command failed without naming a test. That may hide any number.
    Broken,
}

/// A function of the project that a run executed.
#[derive(Clone, Debug, Default)]
pub struct Spot {
    pub path: String,
    /// From 0.
    pub line: usize,
    /// Its variables and its result when it last ended.
    pub values: String,
    /// Higher for a function that few passing tests execute.
    pub suspicion: f32,
}

#[derive(Clone, Debug)]
pub struct Test {
    pub name: String,
    pub outcome: Outcome,
    /// What the runner says of a failure.
    pub detail: String,
}

#[derive(Clone, Debug)]
pub struct Run {
    pub label: String,
    pub end: End,
    /// Without the lines that were written for a program.
    pub output: String,
    pub tests: Vec<Test>,
    pub time: Duration,
    /// A runner's report was found, even if it names no test.
    has_report: bool,
    /// The probe's last word on an example or a traced run.
    pub(super) probed: Value,
}

impl Test {
    pub fn fails(&self) -> bool {
        matches!(self.outcome, Outcome::Failed | Outcome::Broken)
    }
}

fn outcome_named(word: &str) -> Option<Outcome> {
    match word {
        "passed" | "pass" | "ok" | "PASS" => Some(Outcome::Passed),
        "failed" | "fail" | "FAILED" | "FAIL" | "ERROR" => Some(Outcome::Failed),
        "skipped" | "skip" | "ignored" | "pending" | "todo" | "SKIP" => Some(Outcome::Skipped),
        "broken" => Some(Outcome::Broken),
        _ => None,
    }
}

impl Run {
    pub fn read(label: &str, end: End, output: &str, time: Duration) -> Self {
        let (label, tests, probed) = (label.into(), Vec::new(), Value::Null);
        let mut run = Self { label, end, output: String::new(), tests, time, has_report: false, probed };
        let mut rest = output;
        while !rest.is_empty() {
            let (line, after) = rest.split_once('\n').unwrap_or((rest, ""));
            let document = line.strip_prefix(MARK).or(line.starts_with('{').then_some(rest));
            let mut values = serde_json::Deserializer::from_str(document.unwrap_or_default()).into_iter();
            match values.next() {
                Some(Ok(value)) if line.starts_with(MARK) => run.read_probe(value),
                Some(Ok(value)) if run.read_json(&value) => {
                    rest = rest[values.byte_offset()..].trim_start_matches(['\r', '\n']);
                    continue;
                }
                _ => run.output += &format!("{}\n", line.trim_end()),
            }
            rest = after;
        }
        run.output = run.output.trim().into();
        // A test may print anything, so text counts only where no report was made for a program.
        if !run.has_report {
            run.read_text(&run.output.clone());
        }
        let found_none = run.has_report && run.tests.is_empty() && end == End::Exited(NO_TESTS);
        let lacks_runner = !run.has_report && run.output.ends_with("No module named pytest");
        run.has_report |= lacks_runner;
        if end != End::Exited(0) && !found_none && !lacks_runner && run.failing().next().is_none() {
            let detail = if end == End::TimedOut { "It never ends.".into() } else { run.output.clone() };
            run.add(&run.label.clone(), Outcome::Broken, &detail);
        }
        run
    }

    fn add(&mut self, name: &str, outcome: Outcome, detail: &str) {
        let detail = text::clip_middle(detail.trim(), MAX_DETAIL_BYTES).into_owned();
        self.tests.push(Test { name: name.into(), outcome, detail });
    }

    fn add_reported(&mut self, name: &str, outcome: &str, detail: &str) {
        self.has_report = true;
        if let Some(outcome) = outcome_named(outcome) {
            self.add(name, outcome, detail);
        }
    }

    fn read_probe(&mut self, report: Value) {
        self.has_report |= report["tests"].is_array();
        for test in items(&report["tests"]) {
            self.add_reported(text_of(&test[0]), text_of(&test[1]), text_of(&test[2]));
        }
        self.probed = report;
    }

    /// Go's events, and the reports of Jest, Vitest and Mocha. False for any other JSON.
    fn read_json(&mut self, report: &Value) -> bool {
        if let Some(action) = report["Action"].as_str() {
            self.output += text_of(&report["Output"]);
            self.has_report = true;
            if let Some(test) = report["Test"].as_str() {
                let start =
                    (action == "fail").then(|| self.output.rfind(&format!("=== RUN   {test}\n"))).flatten();
                let detail = start.map(|start| self.output[start..].to_owned()).unwrap_or_default();
                self.add_reported(&format!("{} {test}", text_of(&report["Package"])), action, &detail);
            } else if text_of(&report["Output"]).contains("[build failed]") {
                self.add(text_of(&report["Package"]), Outcome::Broken, &self.output.clone());
            }
        } else if report["testResults"].is_array() {
            self.has_report = true;
            for file in items(&report["testResults"]) {
                let (path, tests) = (text_of(&file["name"]), items(&file["assertionResults"]));
                if tests.is_empty() && file["status"] == "failed" {
                    self.add(path, Outcome::Broken, text_of(&file["message"]));
                }
                for test in tests {
                    let name = format!("{path} {}", text_of(&test["fullName"]).trim());
                    self.add_reported(&name, text_of(&test["status"]), text_of(&test["failureMessages"][0]));
                }
            }
        } else if report["stats"].is_object() && report["passes"].is_array() {
            self.has_report = true;
            for (list, outcome) in [("passes", "passed"), ("failures", "failed"), ("pending", "skipped")] {
                for test in items(&report[list]) {
                    self.add_reported(text_of(&test["fullTitle"]), outcome, text_of(&test["err"]["stack"]));
                }
            }
        } else {
            return false;
        }
        true
    }

    /// TAP, Cargo, and the plain output of unittest and Go.
    fn read_text(&mut self, output: &str) {
        let is_tap = output.lines().any(|line| line.starts_with("TAP version"));
        let following = |line: &str| &output[line.as_ptr().addr() - output.as_ptr().addr() + line.len()..];
        for line in output.lines() {
            let trimmed = line.trim_start();
            if let Some(point) =
                trimmed.strip_prefix("not ok ").or(trimmed.strip_prefix("ok ")).filter(|_| is_tap)
            {
                let name =
                    point.trim_start_matches(|letter: char| letter.is_ascii_digit() || " -".contains(letter));
                let (name, directive) = name.split_once(" # ").unwrap_or((name, ""));
                let detail = following(line).split("...\n").next().unwrap_or_default();
                let is_skipped = directive.starts_with("SKIP") || directive.starts_with("TODO");
                // Node reports a file that does not load as a failed test with an exit code.
                match trimmed.starts_with("ok") {
                    _ if is_skipped => self.add(name, Outcome::Skipped, ""),
                    true if detail.contains("type: 'suite'") => {}
                    true => self.add(name, Outcome::Passed, ""),
                    false if detail.contains("exitCode:") => self.add(name, Outcome::Broken, output),
                    false => self.add(name, Outcome::Failed, detail),
                }
            } else if let Some((name, verdict)) = line.rsplit_once(" ... ") {
                let name = name.strip_prefix("test ").unwrap_or(name);
                let printed =
                    output.split_once(&format!("---- {name} stdout ----")).map_or("", |(_, rest)| rest);
                let detail = printed.split("\n---- ").next().unwrap_or_default().split("\nfailures:").next();
                if let Some(outcome) = verdict.split([' ', ',']).next().and_then(outcome_named) {
                    // A documentation test is named by its line, which moves.
                    self.add(
                        name.split(" (line ").next().unwrap_or(name),
                        outcome,
                        detail.unwrap_or_default(),
                    );
                }
            }
            let says_none =
                ["Ran 0 tests", "running 0 tests", "1..0"].iter().any(|sign| line.starts_with(sign));
            self.has_report |= says_none || line.ends_with("[no test files]") && !output.contains("ok  \t");
        }
    }

    pub fn failing(&self) -> impl Iterator<Item = &Test> {
        self.tests.iter().filter(|test| test.fails())
    }

    pub fn count(&self, outcome: Outcome) -> usize {
        self.tests.iter().filter(|test| test.outcome == outcome).count()
    }

    /// The runner found nothing to run, so the run shows nothing, whatever its status.
    pub fn is_empty(&self) -> bool {
        (self.has_report || !self.tests.is_empty()) && self.count(Outcome::Skipped) == self.tests.len()
    }

    pub fn passes(&self) -> bool {
        self.end == End::Exited(0) && !self.is_empty() && self.failing().next().is_none()
    }

    pub fn has_passed(&self, name: &str) -> bool {
        let mut namesakes = self.tests.iter().filter(|test| test.name == name).peekable();
        namesakes.peek().is_some() && namesakes.all(|test| test.outcome == Outcome::Passed)
    }

    /// A test that this run fails or has lost, though `before` did not.
    pub fn worse_than(&self, before: &Self) -> Option<Test> {
        let has_failed = |name: &str| before.failing().any(|test| test.name == name);
        let is_new_failure = |test: &&Test| match test.outcome {
            Outcome::Broken => !has_failed(&test.name),
            _ => before.has_passed(&test.name),
        };
        if let Some(test) = self.failing().find(is_new_failure) {
            return Some(test.clone());
        }
        // A renamed test is not lost.
        let has_fewer = self.count(Outcome::Passed) < before.count(Outcome::Passed);
        let is_lost =
            |test: &&Test| has_fewer && test.outcome == Outcome::Passed && !self.has_passed(&test.name);
        let lost = before.tests.iter().find(is_lost)?;
        Some(Test { name: lost.name.clone(), outcome: Outcome::Failed, detail: "It no longer runs.".into() })
    }

    /// The tests that failed in `before` and do not now.
    pub fn mended<'a>(&self, before: &'a Self) -> Vec<&'a Test> {
        let is_mended = |test: &&Test| match test.outcome {
            Outcome::Broken => !self.is_empty() && self.failing().all(|now| now.name != test.name),
            _ => self.has_passed(&test.name),
        };
        before.failing().filter(is_mended).collect()
    }

    /// Such as `38 passed, 1 failed`.
    pub fn totals(&self) -> String {
        let names = [(Outcome::Passed, "passed"), (Outcome::Failed, "failed"), (Outcome::Skipped, "skipped")];
        let counts = names.map(|(outcome, name)| (self.count(outcome), name));
        let mut parts: Vec<String> = counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, name)| format!("{count} {name}"))
            .collect();
        match self.end {
            End::Exited(_) if self.is_empty() => parts.push("no test ran".into()),
            End::Exited(code) if parts.is_empty() || self.count(Outcome::Broken) > 0 => {
                parts.push(format!("exit status {code}"));
            }
            End::Exited(_) => {}
            End::TimedOut | End::Cancelled => {
                parts.push(format!("stopped after {}", text::seconds(self.time)))
            }
        }
        parts.join(", ")
    }

    pub fn summary(&self) -> String {
        format!("`{}`: {}", self.label, self.totals())
    }

    /// The functions that a probe saw run, the latest to start first.
    pub fn executed(&self) -> Vec<Spot> {
        let spot = |spot: &Value| Spot {
            path: text_of(&spot[0]).into(),
            line: (spot[1].as_u64().unwrap_or(0) as usize).saturating_sub(1),
            values: text_of(&spot[2]).into(),
            suspicion: spot[3].as_f64().unwrap_or(1.0) as f32,
        };
        items(&self.probed["executed"]).iter().rev().map(spot).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damaged_reports_never_turn_a_failed_command_into_a_pass() {
        let samples: [&[u8]; 4] = [
            b"rsagent-probe {\"tests\": [[\"a\", \"passed\", \"\"]], \"executed\": [[\"a.py\", 1, \"\"]]}\n",
            b"{\"Action\":\"output\",\"Output\":\"=== RUN   T\\n\"}\n{\"Action\":\"fail\",\"Test\":\"T\"}\n",
            "TAP version 13\nok 1 - é # SKIP\nnot ok 2 - b\n  ---\n  ...\n".as_bytes(),
            b"test a ... ok\ntest b ... FAILED\n---- b stdout ----\nx\nfailures:\n",
        ];
        crate::formats::mutation::each(&samples, 1000, |bytes| {
            let run = Run::read("t", End::Exited(1), &text::decode(bytes), Duration::ZERO);
            assert!(!run.passes() && run.failing().next().is_some());
        });
    }
}
