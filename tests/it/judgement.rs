//! What the loop and the file tools make of a model's slips, whatever its size.

use crate::support::*;

fn edit(project: &Project, path: &str, old: &str, new: &str) -> Run {
    project.tool("edit_file", json!({"path": path, "old_string": old, "new_string": new}))
}

#[test]
fn a_reply_that_tried_to_call_a_tool_is_never_the_answer() {
    let arguments = r#"{"path": "o.txt", "content": "hi"}"#;
    for plain in [
        format!(r#"tool{{"name": "write_file", "arguments": {arguments}}}"#),
        format!(r#"{{"key": "write_file", "arguments": {arguments}}}"#),
        format!(r#"{{"function": "write_file", "parameters": {arguments}}}"#),
        "tool: write_file\narguments:\n  path: o.txt\n  content: \"hi\"".into(),
        r#"<|channel>thought
Easy.<channel|><|tool_call>call:write_file{path:<|"|>o.txt<|"|>,content:<|"|>hi<|"|>}<tool_call|>"#
            .into(),
    ] {
        let (project, model) = (Project::new(), Model::script([say(&plain), say("Done.")]));
        assert_eq!(project.ask(&model, &["--yes"], "Go").success().stdout, "Done.\n", "{plain}");
        assert_eq!(project.read("o.txt"), "hi");
    }
    for unreadable in [
        format!(r#"[{{"arguments": {arguments}}}]"#),
        "tool: write_file\ncontent: |\n  hi".into(),
        "I will write it.\n<acme:function_calls>write o.txt</acme:function_calls>".into(),
    ] {
        let (project, model) = (Project::new(), Model::script([say(&unreadable), say("Done.")]));
        assert_eq!(project.ask(&model, &["--yes"], "Go").success().stdout, "Done.\n", "{unreadable}");
        assert!(model.requests()[1].get("response_format").is_some() && !project.exists("o.txt"));
    }
    for answer in
        ["<tool_call> starts a call.", "[tool.ruff]\nfix = true", "<toolbar>\n</toolbar>", "name: my app"]
    {
        assert_eq!(
            Project::new().ask(&Model::script([say(answer)]), &[], "Go").success().stdout.trim(),
            answer
        );
    }
}

#[test]
fn calls_whose_results_change_are_no_loop() {
    let steps =
        (0..7).flat_map(|_| ["echo N >> n.txt", "wc -l n.txt"]).map(|line| call("sh", json!({"cmd": line})));
    let project = Project::new();
    project.ask(&Model::script(steps.chain([say("Seven.")])), &["--yes"], "Count").success();
    assert_eq!(project.read("n.txt").lines().count(), 7);
}

#[test]
fn an_edit_fits_the_lines_around_it() {
    let nested = "def f():\n    if a:\n        x = 1\n";
    for (text, old, new, expected) in [
        (nested, "    x = 1", "    x = 1\n    y = 2", "def f():\n    if a:\n        x = 1\n        y = 2\n"),
        (nested, "x = 1", "if b:\n    x = 1", "def f():\n    if a:\n        if b:\n            x = 1\n"),
        (nested, "x = 1", "x = 1\n        y = 2", "def f():\n    if a:\n        x = 1\n        y = 2\n"),
        (nested, "x = 1", "x = 1\n\nf()", "def f():\n    if a:\n        x = 1\n\nf()\n"),
        (
            nested,
            "x = 1",
            "x = '''a\nb'''\ny = 2",
            "def f():\n    if a:\n        x = '''a\nb'''\n        y = 2\n",
        ),
        ("A=1\r\nDEBUG=1\r\nB=1\r\n", "DEBUG=1", "", "A=1\r\nB=1\r\n"),
        ("A=1; DEBUG=1\nB=1\n", "; DEBUG=1", "", "A=1\nB=1\n"),
    ] {
        let project = Project::with(&[("a.py", text)]);
        edit(&project, "a.py", old, new).success();
        assert_eq!(project.read("a.py"), expected);
    }
}

#[test]
fn an_edit_that_breaks_a_file_says_where() {
    let project = Project::with(&[("a.py", "x = 1\ny = f(2)\n"), ("n.ipynb", "{\"cells\": [\"a\"]}\n")]);
    edit(&project, "a.py", "f(2)", "f(3").says("broke its syntax").says("line 2: `(` is never closed");
    edit(&project, "a.py", "x = 1", "x = 2").never_says("broke");
    edit(&project, "n.ipynb", "\"a\"", "\"a\n\"b\"\"").says("not valid JSON").says("line 2");
}

#[test]
fn a_patch_is_applied_as_a_tool_or_through_sh_and_all_or_nothing() {
    let patch = "*** Begin Patch\n*** Update File: a.py\n*** Move to: b.py\n@@ def g():\n-    return 1\n+    return 2\n\
                 *** Add File: new.txt\n+hi\n*** Delete File: old.txt\n*** End Patch";
    let source = "def f():\n    return 1\ndef g():\n    return 1\ndef h():\n    return 1\n";
    for (tool, arguments) in [
        ("apply_patch", json!({"patch": patch})),
        ("sh", json!({"cmd": format!("apply_patch <<'EOF'\n{patch}\nEOF")})),
    ] {
        let project = Project::with(&[("a.py", source)]);
        project.tool(tool, arguments.clone()).exits(1).says("old.txt does not exist");
        project.write("old.txt", "x");
        project.tool_with(&[], tool, arguments.clone()).exits(1).says("--yes");
        assert_eq!(project.read("a.py"), source);
        project.tool(tool, arguments).success();
        assert_eq!(project.read("b.py"), source.replace("1\ndef h", "2\ndef h"));
        assert!(project.read("new.txt") == "hi\n" && !project.exists("a.py") && !project.exists("old.txt"));
    }
}

#[test]
fn many_edits_give_what_they_would_one_by_one() {
    let text: String = (0..30).map(|n| format!("v{n} = 0;\n")).collect();
    let pair = |old: String, new: String| json!({"old_string": old, "new_string": new});
    let mut edits: Vec<Value> = (0..30).map(|n| pair(format!("v{n} = 0"), format!("v{n} = 1"))).collect();
    let project = Project::with(&[("a.c", &text), ("b.c", &text)]);
    project.tool("edit_file", json!({"path": "a.c", "edits": edits})).success();
    assert_eq!(project.read("a.c"), text.replace("0;", "1;"));
    edits.push(pair("v7 = 1".into(), "v7 = 2".into()));
    project.tool("edit_file", json!({"path": "b.c", "edits": edits})).success();
    assert_eq!(project.read("b.c"), text.replace("0;", "1;").replace("v7 = 1", "v7 = 2"));
}

#[test]
fn a_read_with_one_meaning_is_done_and_the_assumption_is_said() {
    let project = Project::with(&[(".editorconfig", "root = true\n"), ("src/pkg/util.py", "x = 1\n")]);
    project
        .tool("read_file", json!({"path": "editorconfig"}))
        .success()
        .says("this is .editorconfig")
        .says("root");
    project.tool("read_file", json!({"path": "util.py"})).success().says("src/pkg/util.py").says("x = 1");
    project
        .tool("read_file", json!({"path": ".editorconfig", "start_line": 9}))
        .success()
        .says("only 1 line")
        .says("root");
    project
        .tool("write_file", json!({"path": "util.py", "content": "y"}))
        .says("already has src/pkg/util.py");
}

#[test]
fn a_search_names_the_function_of_a_hit_and_what_it_skipped() {
    let code = "class Cart:\n    def total(self):\n        return needle\n";
    let project = Project::with(&[
        ("a.py", code),
        (".gitignore", "scripts/*\n"),
        ("scripts/w.py", "pin\n"),
        ("b.dat", "pin\0"),
    ]);
    project.tool("search_files", json!({"pattern": "needle"})).says("a.py:3: return needle [in Cart.total]");
    project.tool("search_files", json!({"pattern": "pin", "path": "scripts"})).says("scripts/w.py (ignored)");
    project.tool("search_files", json!({"pattern": "pin"})).says("b.dat (binary)");
}

#[test]
fn a_large_file_reads_as_an_outline_and_a_symbol_as_its_lines() {
    let function = |n| format!("    def step_{n}(self):\n{}\n", "        self.value += 1\n".repeat(30));
    let project =
        Project::with(&[("a.py", &format!("class Walk:\n{}", (0..20).map(function).collect::<String>()))]);
    let read = |arguments| project.tool_with(&["--context", "4096"], "read_file", arguments);
    read(json!({"path": "a.py"})).success().says("34-64   def step_1(self)").never_says("self.value");
    read(json!({"path": "a.py", "symbol": "Walk.step_1"}))
        .success()
        .says("[Lines 34-64 of")
        .never_says("step_2");
    read(json!({"path": "a.py", "symbol": "stop_19"})).exits(1).says("Did you mean step_19?");
}

#[test]
fn the_first_list_of_files_shows_the_projects_shape() {
    let project = Project::with(&[
        ("README.md", ""),
        ("src/shop/cart.py", ""),
        ("src/shop/pay.py", ""),
        ("tests/test_cart.py", ""),
    ]);
    (0..30).for_each(|n| project.write(&format!("docs/chapter_{n}.md"), ""));
    let model = Model::script([say("Hello.")]);
    project.ask(&model, &[], "Hello").success();
    assert!(
        model.heard(0).contains("Files: docs/ src/shop/ tests/ README.md and more"),
        "{}",
        model.heard(0)
    );
}
