//! One example of a behaviour, run against the copy: some code and its right value, or a command.

use std::fs;
use std::time::Duration;

use serde_json::json;

use super::runner::PYTHON;
use super::{Run, Scratch, Spot};
use crate::code::Language;
use crate::event::Frontend;
use crate::gate::{Failure, Gate};
use crate::os::process::End;
use crate::text;

const SCRIPT_LIMIT: Duration = Duration::from_secs(20);
const COMMAND_LIMIT: Duration = Duration::from_secs(120);
/// A copy's first build starts from nothing.
const BUILD_LIMIT: Duration = Duration::from_secs(600);
const MAX_VALUE_BYTES: usize = 300;
/// Comes before the value that a compiled example prints.
const VALUE_MARK: &str = "rsagent-value ";

#[derive(Clone, Default, PartialEq)]
pub struct Example {
    /// `None` for a shell command, which is `call`.
    pub language: Option<Language>,
    /// Statements that come first.
    pub setup: String,
    pub call: String,
    /// The value, the printed text or the exception's name. Empty where it must merely not fail.
    pub expected: String,
    /// The files in which names are looked up, the likeliest first.
    pub sources: Vec<String>,
}

/// What one run of an example gave.
#[derive(Clone, Default)]
pub struct Observed {
    pub passes: bool,
    pub value: String,
    /// The exception, or what a failed command printed.
    pub error: String,
    /// The error arose in the project's code, and not in the example's own lines.
    pub is_projects_error: bool,
    /// The imports that the example needed.
    pub imports: String,
    pub executed: Vec<Spot>,
}

impl Observed {
    /// Such as `gives 4`.
    pub fn told(&self) -> String {
        match (self.error.as_str(), self.value.as_str()) {
            ("", "") => "passes".into(),
            ("", value) => format!("gives {}", text::shorten(value, MAX_VALUE_BYTES)),
            (error, _) => format!("fails with {}", text::clip_middle(error, MAX_VALUE_BYTES * 2)),
        }
    }
}

impl Example {
    pub fn command(line: &str) -> Self {
        Self { call: line.into(), ..Self::default() }
    }

    /// The same call, which must give `value`.
    pub fn expecting(&self, value: &str) -> Self {
        Self { expected: value.into(), ..self.clone() }
    }

    pub fn can_run(language: Language) -> bool {
        use Language::{Go, JavaScript, Python, Rust, TypeScript};
        matches!(language, Python | JavaScript | TypeScript | Rust | Go)
    }

    /// As the user and the model see it.
    pub fn text(&self) -> String {
        let comment = if matches!(self.language, None | Some(Language::Python)) { "#" } else { "//" };
        let code = format!("{}\n{}", self.setup, self.call).trim().to_owned();
        if self.expected.is_empty() { code } else { format!("{code}  {comment} must give {}", self.expected) }
    }

    pub fn label(&self) -> String {
        text::shorten(&self.call, 120).into()
    }

    /// Runs it against what is laid in the copy.
    pub fn run(
        &self,
        scratch: &mut Scratch,
        gate: &mut Gate,
        frontend: &mut dyn Frontend,
    ) -> Result<Observed, Failure> {
        let (line, limit) =
            self.prepare(scratch).map_err(|error| format!("cannot write the check: {error}"))?;
        let about = if self.language.is_some() { self.text() } else { String::new() };
        let permit = scratch.allow(gate, frontend, &line, &about)?;
        let run = scratch.run(permit, (&line, "the example"), limit, &[], frontend)?;
        if run.probed["passes"].is_boolean() {
            let field = |name: &str| run.probed[name].as_str().unwrap_or_default().to_owned();
            return Ok(Observed {
                passes: run.probed["passes"] == true,
                value: field("value"),
                error: field("error"),
                is_projects_error: run.probed["in_project"] == true,
                imports: field("imports").trim_end().into(),
                executed: run.executed(),
            });
        }
        Ok(self.read_output(&run))
    }

    /// Writes what the example needs, and gives the command that runs it.
    fn prepare(&self, scratch: &mut Scratch) -> std::io::Result<(String, Duration)> {
        let Self { setup, call, expected, sources, .. } = self;
        let home = sources.first().map_or("", String::as_str);
        let source = fs::read_to_string(scratch.root.join(home)).unwrap_or_default();
        let spec = json!({"setup": setup, "call": call, "expected": expected, "sources": sources});
        fs::write(scratch.kit.probes().join("example.json"), spec.to_string())?;
        Ok(match self.language {
            None => (call.clone(), COMMAND_LIMIT),
            Some(Language::Python) => (format!("{PYTHON} -m rsagent_probe example"), SCRIPT_LIMIT),
            Some(Language::Rust) => {
                let print = format!("println!(\"\\n{VALUE_MARK}{{:?}}\", {call});");
                let test = format!(
                    "{source}\n#[cfg(test)]\n#[allow(warnings)]\nmod rsagent_example {{\nuse {{super::*, crate::*}};\n\
                     #[test]\nfn example() {{\n{setup};\n{print}\n}}\n}}\n"
                );
                scratch.write(home, Some(test.as_bytes()))?;
                ("cargo test --quiet rsagent_example -- --nocapture".into(), BUILD_LIMIT)
            }
            Some(Language::Go) => {
                let package = source.lines().find(|line| line.starts_with("package ")).unwrap_or_default();
                let folder = home.rsplit_once('/').map_or(String::new(), |(folder, _)| format!("{folder}/"));
                let print = format!("fmt.Print(\"{VALUE_MARK}\"); fmt.Println({call})");
                let test = format!(
                    "{package}\nimport (\"fmt\"; \"testing\")\nvar _ = fmt.Print\n\
                     func TestRsagentExample(t *testing.T) {{\n{setup}\n{print}\n}}\n"
                );
                scratch.write(&format!("{folder}rsagent_example_test.go"), Some(test.as_bytes()))?;
                let package = text::quote(&format!("./{folder}"));
                (format!("go test -v -run TestRsagentExample {package}"), BUILD_LIMIT)
            }
            Some(_) => ("node ../.rsagent/probe.cjs".into(), SCRIPT_LIMIT),
        })
    }

    /// For a command or a compiled example, which only print.
    fn read_output(&self, run: &Run) -> Observed {
        let marked = run.output.lines().find_map(|line| line.strip_prefix(VALUE_MARK));
        let value = if self.language.is_some() { marked.unwrap_or_default() } else { &run.output };
        let error = match run.end {
            End::Exited(0) if self.language.is_none() && run.is_empty() => "no test ran".into(),
            End::Exited(0) => String::new(),
            End::Exited(code) => format!("exit status {code}:\n{}", run.output),
            End::TimedOut | End::Cancelled => "no end: it runs for ever".into(),
        };
        let bare = |text: &str| {
            let text = text.trim().trim_end_matches(" <nil>");
            let inner =
                ["Ok(", "Some("].iter().find_map(|wrapper| text.strip_prefix(wrapper)?.strip_suffix(')'));
            inner.unwrap_or(text).trim_matches(['"', '\'']).to_owned()
        };
        let has_run = self.language.is_none() || marked.is_some();
        let is_right = self.expected.is_empty() || bare(value) == bare(&self.expected);
        Observed {
            passes: error.is_empty() && has_run && is_right,
            is_projects_error: self.language.is_none() || run.end == End::TimedOut || error.contains("panic"),
            value: value.into(),
            error,
            ..Observed::default()
        }
    }
}
