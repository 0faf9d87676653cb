//! Which command runs a project's tests, in the form whose results a program can read.

use serde_json::Value;

use crate::code::{self, Language};
use crate::text::{self, glob::file_name};

pub const PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };

/// A file at the root, a text that it must hold, the language that it tests, and the command.
const DECLARED: [(&str, &str, &str, &str); 8] = [
    ("Cargo.toml", "", "rs", "cargo test --no-fail-fast"),
    ("go.mod", "", "go", "go test -json ./..."),
    ("pom.xml", "", "java", "mvn --quiet test"),
    ("gradlew", "", "java", "./gradlew --quiet test"),
    ("mix.exs", "", "ex", "mix test"),
    ("Rakefile", "test", "rb", "rake test"),
    ("Makefile", "\ntest:", "", "make test"),
    ("Makefile", "\ncheck:", "", "make check"),
];
/// What makes each of npm's usual runners report in JSON.
const JSON_FLAGS: [(&str, &str); 3] =
    [("jest", "--json"), ("vitest", "--reporter=json"), ("mocha", "--reporter json")];
const PYTEST_SETTINGS: [&str; 5] = ["pytest.ini", "pytest.toml", "pyproject.toml", "setup.cfg", "tox.ini"];

#[derive(Clone)]
pub struct Runner {
    pub line: String,
    /// Its name for the user.
    pub label: String,
    language: Language,
    /// Test files may follow the line, to run only those.
    takes_files: bool,
}

impl Runner {
    pub fn given(line: &str) -> Self {
        Self::new(line, line, "", false)
    }

    fn new(line: &str, label: &str, tag: &str, takes_files: bool) -> Self {
        Self { line: line.into(), label: label.into(), language: Language::of(tag), takes_files }
    }

    /// The runners for code in `subject`, the likeliest first. The next is for when one finds no test.
    pub fn find(
        files: &[String],
        read: &dyn Fn(&str) -> Option<String>,
        subject: Option<Language>,
    ) -> Vec<Self> {
        let holds =
            |path: &str, mark: &str| read(path).is_some_and(|text| format!("\n{text}").contains(mark));
        let (mut runners, mut by_make) = (Vec::new(), Vec::new());
        for (file, _, tag, line) in DECLARED.into_iter().filter(|(file, mark, ..)| holds(file, mark)) {
            let label = line.split(' ').filter(|word| !word.starts_with('-') && *word != "./...");
            let runner = Self::new(line, &label.collect::<Vec<_>>().join(" "), tag, false);
            if file == "Makefile" { by_make.push(runner) } else { runners.push(runner) }
        }
        runners.extend(node_runner(files, read));
        let is_collected =
            |name: &str| name.starts_with("test") && name.ends_with(".py") || name.ends_with("_test.py");
        let has_own_pattern =
            PYTEST_SETTINGS.iter().any(|file| holds(file, "python_files") || holds(file, "doctest"));
        if has_own_pattern || files.iter().any(|path| is_collected(file_name(path))) {
            let pytest = format!("{PYTHON} -m pytest -q --tb=short --continue-on-collection-errors");
            runners.push(Self::new(&pytest, "pytest", "py", true));
            runners.push(Self::new(&format!("{PYTHON} -m rsagent_probe unittest"), "unittest", "py", false));
            // pytest collects a file of this name only when it is given.
            let lone = files.iter().find(|path| ["tests.py", "test.py"].contains(&path.as_str()));
            runners.extend(lone.map(|file| Self::new(&format!("{pytest} {file}"), "pytest", "py", false)));
        }
        let fits = |runner: &Self| subject.is_some_and(|subject| subject.is_akin(runner.language));
        if runners.iter().any(fits) {
            runners.retain(fits);
        }
        runners.extend(by_make);
        runners
    }

    /// The line for just these test files, where the runner takes that.
    pub fn only(&self, tests: &[&str]) -> Option<String> {
        let quoted: Vec<String> = tests.iter().map(|test| text::quote(test)).collect();
        let is_safe = tests
            .iter()
            .zip(&quoted)
            .all(|(test, quoted)| !test.starts_with('-') && (cfg!(unix) || test == quoted));
        (self.takes_files && is_safe && !tests.is_empty())
            .then(|| format!("{} {}", self.line, quoted.join(" ")))
    }
}

fn node_runner(files: &[String], read: &dyn Fn(&str) -> Option<String>) -> Option<Runner> {
    let package: Value =
        read("package.json").and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
    let declared = package["scripts"]["test"].as_str().filter(|script| !script.contains("no test specified"));
    let has_tests =
        files.iter().any(|path| code::is_test(path) && Language::of(path) == Language::JavaScript);
    let script = declared.or(has_tests.then_some("node --test"))?;
    let plain_node = script.strip_prefix("node --test").filter(|rest| !rest.contains(['&', '|', ';', '-']));
    if let Some(rest) = plain_node {
        let line = format!("node --test --test-reporter=tap{rest}");
        return Some(Runner::new(&line, "node --test", "js", rest.is_empty()));
    }
    // Arguments go to the script's last command.
    let last = script.rsplit(['&', '|', ';']).next().unwrap_or_default();
    Some(match JSON_FLAGS.iter().find(|(program, _)| last.split(' ').any(|word| word == *program)) {
        Some((program, flag)) => {
            Runner::new(&format!("npm test --silent -- {flag}"), "npm test", "js", *program != "mocha")
        }
        None => Runner::new("npm test --silent", "npm test", "js", false),
    })
}

/// Whether a command that a model chose starts a test runner.
pub fn is_test_command(line: &str) -> bool {
    const RUNNERS: [&str; 9] =
        ["pytest", "unittest", "tox", "jest", "vitest", "mocha", "rspec", "ctest", "phpunit"];
    const WITH_SUBCOMMAND: &str =
        "cargo go npm pnpm yarn bun deno node make mvn gradle gradlew mix rake dotnet swift";
    line.split(['&', '|', ';', '\n']).any(|command| {
        let words: Vec<&str> =
            command.split_whitespace().map(file_name).filter(|word| !word.contains('=')).collect();
        let names_tests = words.iter().any(|word| ["test", "--test", "nextest"].contains(word));
        let is_runner = |at: usize| at == 0 || ["-m", "run", "npx", "exec"].contains(&words[at - 1]);
        (0..words.len()).any(|at| RUNNERS.contains(&words[at]) && is_runner(at))
            || names_tests && text::words::is_among(words[0], WITH_SUBCOMMAND)
    })
}
