//! search_files, list_dir and tree.

use crate::support::*;

fn search(project: &Project, pattern: &str) -> Run {
    project.tool_with(&[], "search_files", json!({"pattern": pattern})).success()
}

/// The `path:line` of each hit.
fn places(run: Run) -> Vec<String> {
    let hits = run.stdout.lines().filter(|line| !line.starts_with(['[', 'N']));
    hits.filter_map(|line| Some(line.split_once(": ")?.0.into())).collect()
}

#[test]
fn a_pattern_is_a_text_or_an_expression_as_users_expect() {
    let text = "  Foo(1)\na.b[0]\naxb0\nbar\nuse foo|baz\nx || y\ncolor\n$HOME\n| cell |\n";
    let project = Project::with(&[("a", text)]);
    assert_eq!(search(&project, "foo(").stdout.trim_end(), "a:1: Foo(1)");
    for (pattern, lines) in [
        ("a.b[0]", &[2][..]),
        ("[0]", &[2]),
        ("foo|bar", &[1, 4, 5]),
        ("foo|baz", &[1, 5]),
        ("x || y", &[6]),
        ("y || x", &[]),
        ("| cell |", &[9]),
        ("bar()", &[]),
        ("colou?r", &[7]),
        ("$HOME", &[8]),
        (r"^\w{3}$", &[4]),
        (r"foo\(\d\)", &[1]),
        (r"bar\|color", &[4, 7]),
        (r"\<bar\>", &[4]),
        (r"foo\|baz", &[5]),
    ] {
        let expected: Vec<String> = lines.iter().map(|line| format!("a:{line}")).collect();
        assert_eq!(places(search(&project, pattern)), expected, "{pattern}");
    }
    project.tool("search_files", json!({"regex": true, "query": "bar"})).says("a:4: bar");
    search(&project, r"\w+(?=x)").says("look-around is not supported");
    project.tool("search_files", json!({"pattern": ""})).exits(1).says("one line");
}

#[test]
fn the_exact_text_beats_any_number_of_loose_matches() {
    let project = Project::with(&[("a", &"abcxd\n".repeat(11_000)), ("b", "abcxd\nabc.d\nabcxd\n")]);
    for pattern in ["abc.d", "c.d"] {
        assert_eq!(search(&project, pattern).stdout.trim_end(), "b:2: abc.d");
    }
}

#[test]
fn every_encoding_is_searched_without_case() {
    let project = Project::with(&[("bom", "\u{FEFF}ÉTÉ\r\n"), ("mac", "x\rÉté\r"), ("russian", "Привет\n")]);
    project.write("latin", b"x\n\xE9t\xC9\n");
    project.write("wide", b"\xFF\xFEx\0\n\0\xE9\0t\0\xE9\0");
    for pattern in ["été", "^[é]t.$"] {
        assert_eq!(places(search(&project, pattern)), ["bom:1", "latin:2", "mac:2", "wide:2"]);
    }
    search(&project, "пРИВЕТ").says("russian:1: Привет");
}

#[test]
fn ignored_private_and_binary_files_are_skipped() {
    let skipped =
        ["a.log", "out/x", "src/made.rs", "src/deep/b.log", "local", ".env", ".git/x", "agent_memory/x"];
    let project = Project::with(&[
        (".gitignore", "*.log\r\n/out/\r\n"),
        ("src/.gitignore", "made.*\n!keep.log\n"),
        (".git/info/exclude", "local\n"),
    ]);
    let found = [".env.example", ".github/ci.yml", "src/keep.log", "src/out/x"];
    skipped.iter().chain(&found).for_each(|name| project.write(name, "needle\n"));
    project.write("binary", b"needle\0\x01\x02");
    project.write("../home/outside", "needle\n");
    project.sh("mkfifo pipe && ln -s ../home/outside file && ln -s ../home folder && ln -s . loop");
    assert_eq!(places(search(&project, "needle")), found.map(|name| format!("{name}:1")));
    let within = |path: &str| project.tool("search_files", json!({"pattern": "needle", "path": path}));
    assert_eq!(places(within("src")), ["src/keep.log:1", "src/out/x:1"]);
    assert_eq!(places(within("out")), ["out/x:1"]);
    assert_eq!(places(within("a.log")), ["a.log:1"]);
    within(".env").exits(1).never_says("needle");
    within("folder").exits(1).says("outside");
}

#[test]
fn a_glob_chooses_the_files() {
    let project = Project::with(&[("a.py", "x\n"), ("src/b.py", "x\n"), ("src/lib/c.rs", "x\n")]);
    let search = |path: &str, glob: &str| {
        project.tool("search_files", json!({"pattern": "x", "path": path, "glob": glob}))
    };
    assert_eq!(places(search("", "*.py")), ["a.py:1", "src/b.py:1"]);
    assert_eq!(places(search("src", "lib/*.{c,rs}")), ["src/lib/c.rs:1"]);
    assert_eq!(places(search("src/*.py", "")), ["src/b.py:1"]);
    search("src/*", "*.py").exits(1).says("both globs");
    search(".", "*.go").success().says("No text file matches the glob");
    search("scr/lib", "").exits(1).says("src/lib");
}

#[test]
fn no_match_names_the_next_move() {
    let project = Project::with(&[("src/billing.py", "x\n")]);
    search(&project, "two long words").says("No matches").says("shorter word");
    search(&project, "billing").says("matching name:\nsrc/billing.py");
    search(&project, "*.py").says("src/billing.py");
}

#[test]
fn long_lines_and_many_hits_are_cut_and_say_so() {
    // The first needle lies across the point where a long line is split.
    let bundle = format!("{}needle{}needle\nneedle\n", "a".repeat((1 << 20) - 3), "é".repeat(1 << 20));
    let project = Project::with(&[("bundle.js", &bundle), ("many.txt", &"filler line\nhay\n".repeat(9000))]);
    let run = search(&project, "needle").says("aaneedleéé").says("[line cut]");
    assert!(run.stdout.len() < 400);
    assert_eq!(places(run), ["bundle.js:1", "bundle.js:2"]);
    assert_eq!(places(search(&project, "hay").says("200 shown of 9000 matching lines in 1 file")).len(), 200);
    project.write("many.txt", "filler line\n".repeat(50_000) + "last");
    assert_eq!(places(search(&project, "last")), ["many.txt:50001"]);
}

#[test]
fn listings_hide_dot_entries_and_build_output() {
    let names = [".hidden", "b.txt", "bin/x", "out/x", "src/a.rs", "src/bin/m.rs"];
    let project = Project::with(&names.map(|name| (name, "")));
    project.write(".gitignore", "out\n");
    let lines =
        |tool, arguments| project.tool_with(&[], tool, arguments).success().stdout.trim_end().to_owned();
    assert_eq!(lines("list_dir", json!({})), "b.txt\nbin/\nout/\nsrc/");
    assert_eq!(
        lines("list_dir", json!({"path": "src", "recursive": true})),
        "src/a.rs\nsrc/bin/\nsrc/bin/m.rs"
    );
    assert_eq!(lines("tree", json!({"depth": -1})), "b.txt\nsrc/\n  a.rs\n  bin/\n    m.rs");
    assert_eq!(lines("tree", json!({"depth": 1})), "b.txt\nsrc/");
    project.tool("list_dir", json!({"path": "srcs"})).exits(1).says("Did you mean src?");
    (0..600).for_each(|number| project.write(&format!("many/{number}"), ""));
    assert!(lines("tree", json!({"path": "many"})).contains("500 entries shown"));
}

#[test]
fn ignore_rules_agree_with_git() {
    let rules = "*.o\n!keep.o\n/a\nb/\n**/c/d\ne/**\n!e/keep\nf/*/g\n[h-i]?\n\\!j\nk \n!b/x\n";
    let project = Project::with(&[(".gitignore", rules), ("s/.gitignore", "/x\n!*.o\nc/\n")]);
    let names = "a x.o keep.o b/x c/d c/x e/x e/keep e/y/keep f/g f/x/g f/x/y/g h1 h11 !j k x";
    for folder in ["", "s/", "t/u/"] {
        names.split(' ').for_each(|name| project.write(&format!("{folder}{name}"), "needle\n"));
    }
    let listed = project.sh("git init -q && git ls-files --others --exclude-standard | grep -v gitignore");
    let mut found = places(search(&project, "needle"));
    found.sort();
    assert_eq!(found, listed.lines().map(|name| format!("{name}:1")).collect::<Vec<_>>());
}

#[test]
fn a_search_can_mind_case_and_show_context() {
    let project = Project::with(&[("a", "1\nFoo\n3\nfoo\n5\n6\n7\n8\n  foo\n")]);
    let run = |arguments| project.tool("search_files", arguments).success().stdout;
    for pattern in ["Foo", "^F[a-z]+"] {
        assert_eq!(run(json!({"pattern": pattern, "case_sensitive": true})).trim_end(), "a:2: Foo");
    }
    let expected = "a-1- 1\na:2: Foo\na-3- 3\na:4: foo\na-5- 5\n--\na-8- 8\na:9:   foo";
    assert_eq!(run(json!({"pattern": "foo", "context": 1})).trim_end(), expected);
}

#[test]
fn the_rules_above_the_working_folder_hold() {
    let project = Project::with(&[
        (".gitignore", "*.log\n/sub/out/\n"),
        ("sub/a.log", "x\n"),
        ("sub/out/b", "x\n"),
        ("sub/c", "x\n"),
    ]);
    project.write(".git/HEAD", "ref: refs/heads/main\n");
    let mut command = project.command(&["--tool", "search_files", r#"{"pattern": "x"}"#]);
    assert_eq!(places(run(command.current_dir(project.path("sub"))).success()), ["c:1"]);
}
