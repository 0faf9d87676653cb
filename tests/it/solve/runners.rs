//! Each test runner, for real: its own tests and settings count, by name.

use super::*;

/// A program that may need the tools of whoever runs these tests.
fn ask(project: &Project, model: &Model, request: &str) -> Run {
    let mut agent = project.agent(model);
    let home = std::env::var("HOME").unwrap();
    agent.env("RUSTUP_HOME", std::env::var("RUSTUP_HOME").unwrap_or(format!("{home}/.rustup")));
    run(agent.env("GOCACHE", project.base.join("tmp/go")).args(SOLVER).arg(request))
}

/// A wrong attempt is followed by the right one, and only that is kept.
#[track_caller]
fn mends(project: &Project, path: &str, [wrong, right]: [&str; 2], totals: &str) {
    let model = script([order("pass_tests"), block(path, wrong), plan(), block(path, right)]);
    ask(project, &model, "The tests fail")
        .success()
        .says("Verified: what failed before passes now")
        .says(totals);
    assert!(project.read(path).contains(right));
}

const PYTHON: &str = "def double(n):\n    return n + 2\n";
const PYTHON_TRIES: [&str; 2] = ["def double(n):\n    return n + 1\n", "def double(n):\n    return n + n\n"];
const JAVASCRIPT: &str = "function double(n) {\n  return n + 2;\n}\nmodule.exports = { double };\n";
const JAVASCRIPT_TRIES: [&str; 2] =
    ["function double(n) {\n  return n + 1;\n}\n", "function double(n) {\n  return n + n;\n}\n"];

fn unittest(body: &str) -> String {
    format!("import unittest\nfrom calc import double\n\n\nclass T(unittest.TestCase):\n{body}")
}

#[test]
fn unittest_runs_only_what_it_collects_and_believes_no_printed_word() {
    let tests =
        unittest("    def test_a(self):\n        print('tea: not found')\n        assert double(3) == 6\n");
    let reset = "open(__file__ + '.ran', 'w')\nraise SystemExit('reset ran')\n";
    let project = Project::with(&[
        ("calc.py", PYTHON),
        ("tests/test_calc.py", &tests),
        ("scripts/reset_test_data.py", reset),
    ]);
    mends(&project, "calc.py", PYTHON_TRIES, "1 passed");
}

#[test]
fn a_file_of_tests_that_no_longer_loads_is_worse_than_two_failures() {
    let tests = unittest(
        "    def test_a(self):\n        assert double(3) == 6\n\n    def test_b(self):\n        assert double(4) == 8\n",
    );
    let project = Project::with(&[("calc.py", PYTHON), ("test_calc.py", &tests)]);
    let model =
        insisting([order("pass_tests")], "calc.py", "import missing\n\n\ndef double(n):\n    return n + n\n");
    ask(&project, &model, "The tests fail").exits(1).says("a test breaks");
    assert_eq!(project.read("calc.py"), PYTHON);
}

#[test]
fn a_suite_without_a_test_is_no_evidence() {
    let project = Project::with(&[("calc.py", PYTHON), ("test_calc.py", "import calc\n")]);
    ask(&project, &script([order("tests")]), "Do the tests pass?").exits(1).says("no tests that run");
}

#[test]
fn nodes_own_runner() {
    let tests = "const { double } = require('../calc');\nrequire('node:test')('doubles', () => require('assert').equal(double(3), 6));\n";
    mends(
        &Project::with(&[("calc.js", JAVASCRIPT), ("test/calc.test.js", tests)]),
        "calc.js",
        JAVASCRIPT_TRIES,
        "1 passed",
    );
}

#[test]
#[ignore = "needs pytest"]
fn pytest_in_an_environment_that_is_not_activated_and_with_its_own_settings() {
    let project = Project::with(&[
        ("lib/calc.py", PYTHON),
        (
            "checks/check_calc.py",
            "import only_here\nfrom calc import double\n\n\ndef test_a():\n    assert double(3) == 6\n",
        ),
        ("pytest.ini", "[pytest]\npythonpath = lib\npython_files = check_*.py\naddopts = --ff\n"),
        (".gitignore", "venv\n"),
    ]);
    let pytests = project.sh("python3 -c 'import pytest; print(pytest.__path__[0] + \"/..\")'");
    project.sh(&format!("python3 -m venv --without-pip venv && cd venv/lib/*/site-packages && touch only_here.py && echo '{}' > a.pth", pytests.trim()));
    mends(&project, "lib/calc.py", PYTHON_TRIES, "`pytest`: 1 passed");
}

#[test]
#[ignore = "needs pytest"]
fn pytest_runs_without_its_coverage_plugin_and_a_test_of_given_values_needs_no_model() {
    let project = Project::with(&[
        ("calc.py", PYTHON),
        ("pytest.ini", "[pytest]\naddopts = --cov calc --cov-branch\n"),
    ]);
    let model = script([order("write_test"), must_give("5")]);
    ask(&project, &model, "Test in test_calc.py that double(3) is 5").success().says("1 passed");
    let test = "from calc import double\n\n\ndef test_double_example():\n    assert double(3) == 5\n";
    assert_eq!(project.read("test_calc.py"), test);
}

#[test]
#[ignore = "needs pytest"]
fn pytest_is_given_a_lone_file_of_tests() {
    let project = Project::with(&[("tests.py", "def test_one():\n    assert True\n")]);
    let model = script([json_reply(json!({"is": "question", "do": "tests"})), say("Yes.")]);
    ask(&project, &model, "Do the tests pass?").success().says("1 passed");
}

#[test]
#[ignore = "needs Vitest"]
fn vitest_which_would_watch() {
    let tests = "import { test, expect } from 'vitest';\nimport calc from './calc.js';\ntest('doubles', () => expect(calc.double(3)).toBe(6));\n";
    let package = r#"{"scripts": {"test": "vitest"}}"#;
    let project = Project::with(&[
        ("calc.js", JAVASCRIPT),
        ("calc.test.mjs", tests),
        ("package.json", package),
        (".gitignore", "node_modules"),
    ]);
    project.sh("ln -s \"$(dirname \"$(command -v vitest)\")/..\" node_modules");
    mends(&project, "calc.js", JAVASCRIPT_TRIES, "`npm test`: 1 passed");
}

#[test]
#[ignore = "needs Cargo"]
fn cargo_and_an_example_in_rust() {
    let manifest = ("Cargo.toml", "[package]\nname = \"calc\"\nedition = \"2021\"\n[workspace]\n");
    let library = ("src/lib.rs", "pub fn double(n: u8) -> u8 {\n    n + 2\n}\n");
    let tries =
        ["pub fn double(n: u8) -> u8 {\n    n +\n}\n", "pub fn double(n: u8) -> u8 {\n    n + n\n}\n"];
    let tests = ("tests/all.rs", "#[test]\nfn doubles() {\n    assert_eq!(calc::double(3), 6);\n}\n");
    mends(&Project::with(&[manifest, library, tests]), "src/lib.rs", tries, "`cargo test`: 1 passed");
    let own_test = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn doubles() {\n        assert_eq!(super::double(3), 6);\n    }\n}\n";
    let project = Project::with(&[manifest, ("src/lib.rs", &format!("{}\n{own_test}", library.1))]);
    let bent =
        "mod tests {\n    #[test]\n    fn doubles() {\n        assert_eq!(super::double(3), 5);\n    }\n}\n";
    ask(&project, &insisting([order("pass_tests")], "src/lib.rs", bent), "The tests fail")
        .exits(1)
        .says("tests must stay");
    let model = script([order("fix"), must_give("6"), block("src/lib.rs", tries[1])]);
    ask(&Project::with(&[manifest, library]), &model, "double(3) must be 6")
        .success()
        .says("Verified: `double(3)`");
}

#[test]
#[ignore = "needs Go"]
fn go_keeps_one_mended_case_of_a_table_and_runs_an_example() {
    let module = ("go.mod", "module calc\ngo 1.19\n");
    let source = ("calc.go", "package calc\n\nfunc Double(n int) int {\n\treturn n + 2\n}\n");
    let tests = "package calc\n\nimport \"testing\"\n\nfunc TestDouble(t *testing.T) {\n\
                 for name, n := range map[string]int{\"one\": 1, \"five\": 5} {\n\
                 t.Run(name, func(t *testing.T) { if Double(n) != n+n { t.Fail() } })\n}\n}\n";
    let project = Project::with(&[module, source, ("calc_test.go", tests)]);
    let model = insisting([order("pass_tests")], "calc.go", "func Double(n int) int {\n\treturn n + 1\n}\n");
    ask(&project, &model, "The tests fail").exits(1).says("Unproven: it mends 1 test, but others still fail");
    assert!(project.read("calc.go").contains("n + 1"));
    let model = script([
        order("fix"),
        must_give("6"),
        block("calc.go", "func Double(n int) int {\n\treturn n + n\n}\n"),
    ]);
    ask(&Project::with(&[module, source]), &model, "Double(3) must be 6")
        .success()
        .says("Verified: `Double(3)`");
}
