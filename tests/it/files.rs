//! read_file, write_file, edit_file, copy_file, move_file and delete_file.

use crate::support::*;

fn read(project: &Project, path: &str) -> Run {
    project.tool("read_file", json!({"path": path}))
}

fn edit(project: &Project, path: &str, old: &str, new: &str) -> Run {
    project.tool("edit_file", json!({"path": path, "old_string": old, "new_string": new}))
}

fn utf16(text: &str) -> Vec<u8> {
    "\u{FEFF}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect()
}

fn numbered(count: usize) -> String {
    (1..=count).map(|number| format!("line {number}\n")).collect()
}

/// What a model that makes these calls, one a step, is told after each.
pub fn converse(project: &Project, flags: &[&str], steps: &[(&str, Value)]) -> Vec<String> {
    converse_about(project, flags, "go", steps)
}

pub fn converse_about(
    project: &Project,
    flags: &[&str],
    prompt: &str,
    steps: &[(&str, Value)],
) -> Vec<String> {
    let calls = steps.iter().map(|(name, arguments)| call(name, arguments.clone()));
    let model = Model::script(calls.chain([say("Stopped."), say("Stopped.")]));
    let run = project.ask(&model, &[flags, &["--json"]].concat(), prompt);
    let frames = run.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let results = frames.filter(|frame| frame["type"] == "result");
    let results: Vec<String> = results.map(|frame| frame["data"]["r"].as_str().unwrap().into()).collect();
    assert_eq!(results.len(), steps.len(), "{run:#?}");
    results
}

#[test]
fn every_encoding_reads_as_the_same_plain_text() {
    let project = Project::new();
    for bytes in [
        "café\n€5\n".as_bytes(),
        "\u{FEFF}café\r\n€5\r\n".as_bytes(),
        "café\r€5\r".as_bytes(),
        b"caf\xE9\n\x805\n",
        b"caf\xE9\n\xE2\x82\xAC5\n",
        &utf16("café\r\n€5\r\n"),
    ] {
        project.write("a.txt", bytes);
        assert_eq!(read(&project, "a.txt").success().stdout.trim_end(), "café\n€5");
    }
    let long = "😀😀😀\n".repeat(20_000);
    project.write("a.txt", utf16(&long));
    assert!(read(&project, "a.txt").success().stdout.trim_end() == long.trim_end());
}

#[test]
fn a_range_says_where_it_stands() {
    let project = Project::with(&[("a.txt", &numbered(30_000)), ("open.txt", "a\nb\nc")]);
    let range = |path, start, end| {
        project.tool("read_file", json!({"path": path, "start_line": start, "end_line": end}))
    };
    let expected =
        "line 20000\nline 20001\n[Lines 20000-20001 of 30000. The rest begins at start_line 20002.]";
    assert_eq!(range("a.txt", 20_000, 20_001).success().stdout.trim_end(), expected);
    range("a.txt", 5, 9000).success().says("[Lines 5-2004 of 30000.").says("start_line 2005");
    range("a.txt", -1, 0).success().says("line 30000\n[Lines 30000-30000 of 30000.]");
    range("open.txt", 2, i64::MAX).success().says("b\nc\n[Lines 2-3 of 3.]");
    range("open.txt", i64::MIN, 1).success().says("a\n[Lines 1-1 of 3.");
    range("open.txt", i64::MAX, 0).success().says("only 3 lines");
    range("open.txt", 3, 2).exits(1).says("comes before");
}

#[test]
fn a_large_file_gives_its_start_and_its_unusual_lines() {
    let line = |number| match number {
        17_000 => "12:00:07 ERROR the fan has stopped\n".into(),
        _ => format!("12:00:{} INFO request {number:x}0 served in {} ms\n", number % 60, number % 97),
    };
    let project = Project::with(&[("a.log", &(1..=20_000).map(line).collect::<String>())]);
    let run = read(&project, "a.log").success().says("of 20000.").says("search_files");
    assert!(run.says("line 17000: 12:00:07 ERROR the fan has stopped").stdout.len() < 1000);

    project.write("b.txt", numbered(3000));
    let told = converse(&project, &["--context", "4096"], &[("read_file", json!({"path": "b.txt"}))]);
    assert!(
        told[0].starts_with("line 1\n") && told[0].contains("of 3000.") && told[0].len() < 8000,
        "{told:?}"
    );
}

#[test]
fn one_huge_line_is_cut_and_does_not_hide_the_next() {
    let project = Project::with(&[("a.js", &format!("{}\nlast\n", "é".repeat(2_000_000)))]);
    let run = read(&project, "a.js").success().says("[Line 1 of 2 is too long");
    assert!(run.stdout.len() <= 512_000);
    project.tool("read_file", json!({"path": "a.js", "start_line": 2})).says("last\n[Lines 2-2 of 2.]");
}

#[test]
fn what_is_not_a_text_file_is_named_and_never_waited_for() {
    let project = Project::with(&[("src/config.py", "x\n"), ("empty", "")]);
    project.write("a.bin", b"\x7FELF\0\0\0\x01");
    project.sh("mkfifo pipe");
    read(&project, "confg.py").exits(1).says("Did you mean src/config.py?");
    read(&project, "src").success().says("src/config.py");
    read(&project, "empty").success().says("is empty");
    read(&project, "a.bin").exits(1).says("binary");
    edit(&project, "a.bin", "ELF", "x").exits(1).says("binary");
    project.tool_with(&[], "read_file", json!({"path": "../home"})).exits(1).says("outside");
    for (tool, arguments) in [
        ("read_file", json!({"path": "pipe"})),
        ("read_json", json!({"path": "pipe"})),
        ("write_file", json!({"path": "pipe", "content": "x"})),
        ("edit_file", json!({"path": "pipe", "old_string": "a", "new_string": "b"})),
        ("copy_file", json!({"source": "pipe", "destination": "copy"})),
        ("copy_file", json!({"source": "empty", "destination": "pipe"})),
        ("search_files", json!({"path": "pipe", "pattern": "a"})),
    ] {
        project.tool(tool, arguments).exits(1).says("not a regular file");
    }
}

#[test]
fn edits_and_overwrites_change_no_other_byte() {
    let project = Project::new();
    for (before, after) in [
        (&b"\xEF\xBB\xBFone\r\ntwo\r\n\xC3\xA9\n"[..], &b"\xEF\xBB\xBFone\r\n2\r\n\xC3\xA9\n"[..]),
        (b"one\ntwo\n\xE9\n", b"one\n2\n\xE9\n"),
        (b"one\rtwo\r\xC3\xA9\r", b"one\r2\r\xC3\xA9\r"),
        (&utf16("one\r\ntwo\r\né\r\n"), &utf16("one\r\n2\r\né\r\n")),
    ] {
        project.write("a.txt", before);
        edit(&project, "a.txt", "one\ntwo", "one\n2").success().says("1\tone\n2\t2\n3\té");
        assert_eq!(project.bytes("a.txt"), after);
        project.write("a.txt", before);
        project.tool("write_file", json!({"path": "a.txt", "content": "one\n2\né\n"})).success();
        assert_eq!(project.bytes("a.txt"), after);
    }
    project.write("a.txt", b"caf\xE9\n");
    edit(&project, "a.txt", "café", "漢").exits(1).says("Windows-1252");
    assert_eq!(project.bytes("a.txt"), b"caf\xE9\n");
}

#[test]
fn an_edit_keeps_the_mode_and_the_link() {
    let project = Project::with(&[("run.sh", "echo a\n")]);
    project.sh("chmod 755 run.sh && ln -s run.sh link");
    edit(&project, "link", "echo a", "echo b").success();
    assert_eq!(project.sh("test -L link && test -x run.sh && cat run.sh"), "echo b\n");
}

#[test]
#[cfg(target_os = "linux")]
fn an_edit_keeps_extended_attributes() {
    let project = Project::with(&[("a", "one\n")]);
    let attribute = || {
        let mut value = [0; 3];
        rustix::fs::getxattr(project.path("a"), "user.tag", &mut value).map(|_| value)
    };
    // Not every file system has them.
    let _ = rustix::fs::setxattr(project.path("a"), "user.tag", b"red", rustix::fs::XattrFlags::empty());
    let before = attribute();
    edit(&project, "a", "one", "two").success();
    assert_eq!(attribute(), before);
}

#[test]
fn a_failed_edit_changes_nothing_and_names_the_next_move() {
    let text = format!("{}def total(items):\n    return 0\n    return 0\n", numbered(40));
    let project = Project::with(&[("a.py", &text)]);
    edit(&project, "a.py", "def totals(item):", "x").exits(1).says("def total(items):").never_says("line 7");
    edit(&project, "a.py", "return 0", "return 1")
        .exits(1)
        .says("2 times")
        .says("line 43")
        .says("replace_all");
    edit(&project, "a.py", "def sum(", "def total(").exits(1).says("already applied");
    edit(&project, "a.py", "def totals(item):", "line 17").exits(1).says("def total(items):");
    edit(&project, "a.py", "total", "total").exits(1).says("changes nothing");
    edit(&project, "a.py", "", "more").exits(1).says("append");
    project
        .tool("edit_file", json!({"path": "a.py", "old_string": "total"}))
        .exits(1)
        .says("new_string is missing");
    let edits =
        json!([{"old_string": "total", "new_string": "sum"}, {"old_string": "zz", "new_string": "yy"}]);
    project.tool("edit_file", json!({"path": "a.py", "edits": edits})).exits(1).says("Edit 2 of 2");
    assert_eq!(project.read("a.py"), text);
}

#[test]
fn edits_apply_in_order_and_show_the_lines_as_they_are() {
    let project = Project::with(&[("a.txt", &numbered(40))]);
    let edits =
        json!([{"old_string": "line 20", "new_string": "x"}, {"old_string": "x", "new_string": "y y"}]);
    let run = project.tool("edit_file", json!({"path": "a.txt", "edits": edits})).success();
    assert_eq!(
        run.stdout.trim_end(),
        "OK: edited a.txt. Now lines 19-21 are:\n19\tline 19\n20\ty y\n21\tline 21"
    );
    let all = json!({"path": "a.txt", "old_string": "y", "new_string": "z", "replace_all": true});
    project.tool("edit_file", all).success().says("z z");
    edit(&project, "new/b.txt", "", "fresh\n").success();
    assert_eq!(project.read("new/b.txt"), "fresh\n");
}

#[test]
fn appending_needs_no_read_and_follows_the_file() {
    let project = Project::with(&[("open.txt", "a"), ("dos.txt", "a\r\nb\r\n")]);
    let append =
        |path: &str, content: &str| ("write_file", json!({"path": path, "content": content, "append": true}));
    let steps = [
        append("open.txt", "b"),
        append("dos.txt", "a\nb\nc"),
        append("dos.txt", "c\nd"),
        append("new", "x"),
        ("write_file", json!({"path": "new", "content": "y", "mode": "a"})),
    ];
    let told = converse(&project, &["--yes"], &steps);
    assert!(told[1].contains("only the new lines") && told[2].contains("b\n3\tc\n4\td"), "{told:?}");
    assert_eq!(
        ["open.txt", "dos.txt", "new"].map(|name| project.read(name)),
        ["a\nb", "a\r\nb\r\nc\r\nd\r\n", "x\ny"]
    );
}

#[test]
fn a_model_replaces_only_what_it_has_read() {
    let project =
        Project::with(&[("a", "one\ntwo\n"), ("b", "bee\n"), ("c", "sea\n"), (".env", "KEY=hush\n")]);
    let write = |path: &str, content: &str| ("write_file", json!({"path": path, "content": content}));
    let told = converse(
        &project,
        &["--yes"],
        &[
            ("read_file", json!({"path": "a", "end_line": 1})),
            write("a", "1\n"),
            write("a", "one\n// ... rest unchanged\n"),
            write("a", "one\n[Lines 1-1 of 2. The rest begins at start_line 2.]"),
            ("sh", json!({"cmd": "echo three >> a"})),
            write("a", "2\n"),
            write("a", "3\n"),
            write("a", "4\n"),
            ("move_file", json!({"source": "a", "destination": "b"})),
            ("copy_file", json!({"source": "a", "destination": "c"})),
            write(".env", "x"),
        ],
    );
    let expected =
        ["one", "only a part", "placeholder", "placeholder", "", "changed since", "OK", "OK", "bee", "sea"];
    for (result, expected) in told.iter().zip(expected) {
        assert!(result.contains(expected), "{expected} in {result}");
    }
    assert!(told[10].contains("have not read") && !told[10].contains("hush"));
    assert_eq!(["a", "b", "c"].map(|name| project.read(name)), ["4\n", "bee\n", "sea\n"]);
}

#[test]
fn ranges_that_cover_a_file_count_as_reading_it() {
    let project = Project::with(&[("a", &numbered(2000))]);
    let range = |start, end| ("read_file", json!({"path": "a", "start_line": start, "end_line": end}));
    let write = |content: &str| ("write_file", json!({"path": "a", "content": content}));
    let steps =
        [range(1, 700), range(1401, 2000), write("1"), range(701, 1400), range(1400, 2000), write("2")];
    let told = converse(&project, &["--yes", "--context", "128000"], &steps);
    assert!(told[2].contains("only a part") && told[5].starts_with("OK"), "{} {}", told[2], told[5]);
}

#[test]
fn files_are_copied_moved_and_deleted() {
    let project = Project::with(&[("run.sh", "echo\n"), ("docs/a.md", "a\n")]);
    let transfer =
        |tool, from: &str, to: &str| project.tool(tool, json!({"source": from, "destination": to}));
    project.write("big", vec![7; 3 << 20]);
    project.sh("chmod 750 run.sh && ln -s docs/a.md link");
    transfer("copy_file", "run.sh", "bin/go.sh").success();
    assert_eq!(project.snapshot()[&project.path("bin/go.sh")], (0o100750, b"echo\n".into()));
    transfer("copy_file", "big", "docs").success().says("docs/big");
    assert!(project.bytes("docs/big") == project.bytes("big"));
    transfer("move_file", "run.sh", "old/").success().says("old/run.sh");
    transfer("copy_file", "link", "docs/a.md").exits(1).says("same file");
    transfer("move_file", "link", "docs/a.md").exits(1).says("same file");
    project.sh("ln -s big BIG");
    transfer("move_file", "BIG", "big").exits(1).says("same file");
    transfer("move_file", "docs", "manual").exits(1).says("mv");
    transfer("move_file", "run.sh", "x").exits(1).says("old/run.sh");
    project.tool("delete_file", json!({"path": "docs"})).exits(1).says("folder");
    project.tool("delete_file", json!({"path": "link"})).success();
    assert!(!project.exists("link") && project.read("docs/a.md") == "a\n");
}

#[test]
fn no_change_happens_without_consent() {
    let project = Project::with(&[("a", "one\n")]);
    let before = project.snapshot();
    for (tool, arguments) in [
        ("write_file", json!({"path": "new/b", "content": "x"})),
        ("write_file", json!({"path": "new/", "content": ""})),
        ("write_file", json!({"path": "a", "content": "x", "append": true})),
        ("edit_file", json!({"path": "a", "old_string": "one", "new_string": "1"})),
        ("copy_file", json!({"source": "a", "destination": "b"})),
        ("move_file", json!({"source": "a", "destination": "b"})),
        ("delete_file", json!({"path": "a"})),
    ] {
        project.tool_with(&[], tool, arguments.clone()).exits(1).says("--yes");
        project.tool_with(&["--yes", "--dry-run"], tool, arguments).success().says("simulated");
    }
    assert_eq!(project.snapshot(), before);
}

#[test]
fn a_model_with_room_sees_line_numbers_and_may_copy_them() {
    let project = Project::with(&[("a.txt", &numbered(20))]);
    project
        .tool("read_file", json!({"path": "a.txt", "limit": 2}))
        .success()
        .says("line 1\nline 2\n[Lines 1-2 of 20.");
    let steps = [
        ("read_file", json!({"path": "a.txt", "offset": 5, "limit": 2})),
        (
            "edit_file",
            json!({"path": "a.txt", "old_string": "5\tline 5\n6\tline 6", "new_string": "line 5\nsix"}),
        ),
    ];
    let results = converse(&project, &["--yes", "--context", "200000"], &steps);
    assert!(results[0].starts_with("5\tline 5\n6\tline 6\n[Lines 5-6 of 20."), "{results:?}");
    assert!(results[1].ends_with("5\tline 5\n6\tsix\n7\tline 7"), "{results:?}");
}
