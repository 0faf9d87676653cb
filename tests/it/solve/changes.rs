//! Changes: exit 0 needs evidence, and only the chosen attempt reaches the user's files.

use super::*;

pub const SHOP: &str =
    "def price(cups):\n    return cups * 2\n\n\ndef tax(amount):\n    return amount // 10\n";
pub const TESTS: &str = "import unittest\nfrom shop import *\n\n\nclass Shop(unittest.TestCase):\n    \
                     def test_tax(self):\n        self.assertEqual(tax(50), 5)\n";
pub const REPORT: &str = "price(2) gives 4, but it should be 6.";
pub const RIGHT: &str = "def price(cups):\n    return cups * 3\n";

pub fn shop() -> Project {
    Project::with(&[("shop.py", SHOP), ("test_shop.py", TESTS)])
}

pub fn last_frame(run: &Run) -> Value {
    serde_json::from_str(run.stdout.lines().last().unwrap()).unwrap()
}

#[test]
fn a_change_that_no_check_shows_stays_but_is_unproven() {
    let project = shop();
    let beside_the_point = || say("```py\nprint(price(0))\n```");
    let model = insisting(
        [order("fix"), beside_the_point(), beside_the_point(), beside_the_point()],
        "shop.py",
        RIGHT,
    );
    let run = project
        .ask(&model, &[SOLVER, &["--json"]].concat(), "Cups are too cheap in price.")
        .exits(1)
        .says("--undo");
    assert_eq!(
        (&last_frame(&run)["type"], &last_frame(&run)["evidence"]["ending"]),
        (&json!("error"), &json!("unproven"))
    );
    assert!(project.read("shop.py").contains("* 3"));
}

#[test]
fn logic_that_was_taken_for_a_spelled_out_edit_still_needs_a_check() {
    let project = shop();
    let check = say("```py\nfrom your_module import price\nprint(price(1))\n```");
    let model = script([order("edit"), block("shop.py", RIGHT), check, must_give("3")]);
    project
        .ask(&model, SOLVER, "Make price a third dearer per cup")
        .success()
        .says("Verified: the model's check");
    assert_eq!(
        model.requests()[2]["messages"].as_array().unwrap().len(),
        model.requests()[1]["messages"].as_array().unwrap().len()
    );
}

#[test]
fn a_placed_reply_keeps_the_files_mark_and_line_endings() {
    let project = Project::with(&[("app.ini", "\u{FEFF}debug = no\r\ntimeout = 30\r\n")]);
    let model = insisting([order("edit")], "app.ini", "debug = no\ntimeout = 60\n");
    project.ask(&model, SOLVER, "Set the timeout to 60 in app.ini").success();
    assert_eq!(project.read("app.ini"), "\u{FEFF}debug = no\r\ntimeout = 60\r\n");
}

#[test]
fn a_spelled_out_edit_takes_two_replies_and_drops_no_other_line() {
    let settings = "debug = no\ntimeout = 30\nretries = 3\n";
    let project = Project::with(&[("app.ini", settings)]);
    let model = insisting(
        [order("edit")],
        "app.ini",
        "<<<<<<< SEARCH\ndebug = no\ntimeout = 30\n=======\ntimeout = 90\n>>>>>>> REPLACE\n",
    );
    project.ask(&model, SOLVER, "Set timeout to 90 in app.ini").exits(1).says("must stay: debug = no");
    let model = script([order("edit"), block("app.ini", "timeout = 90\n")]);
    project.ask(&model, SOLVER, "Set timeout to 90 in app.ini").success().says("Done as spelled out");
    assert_eq!(project.read("app.ini"), settings.replace("30", "90"));
}

#[test]
fn a_reply_for_two_files_lands_whole() {
    let project = Project::with(&[("a.ini", "port = 1\n"), ("b.ini", "port = 1\n")]);
    let aside = "That is the first of the two. ".repeat(4);
    let reply = say(&format!("a.ini\n```ini\nport = 2\n```\n{aside}\nb.ini\n```ini\nport = 2\n```"));
    project.ask(&script([order("edit"), reply]), SOLVER, "Set port to 2 in a.ini and b.ini").success();
    assert_eq!(project.read("a.ini") + &project.read("b.ini"), "port = 2\nport = 2\n");
}

pub fn novelty(kind: &str, name: &str) -> Response {
    json_reply(json!({"new": kind, "name": name, "export": false}))
}

#[test]
fn a_value_is_changed_where_it_is_defined() {
    let files = [
        ("setup.py", "import about\n\nprint(about.NUMBER, 'package version')\n"),
        ("about.py", "NUMBER = '1.0'\n"),
    ];
    let project = Project::with(&files);
    let model = insisting([order("edit")], "setup.py", "import about\n\nprint('2.0', 'package version')\n");
    project.ask(&model, SOLVER, "Bump the package version to 2.0").exits(1).says("NUMBER is lost");
    assert_eq!(project.read("setup.py"), files[0].1);
}

#[test]
fn a_commit_needs_two_looks_and_takes_only_the_tasks_files() {
    for (confirms, log) in [("do not commit", "start\n"), ("commit", "Set it\nstart\n")] {
        let project = Project::with(&[("a.ini", "port = 1\n")]);
        project.sh("git init -q && git add . && git commit -qm start && echo mine > b && git add b");
        let model = script([
            json_reply(json!({"is": "order", "do": "edit", "commit": true})),
            block("a.ini", "port = 2\n"),
            json_reply(json!({"it says": confirms})),
            json_reply(json!({"message": "Set it"})),
        ]);
        project.ask(&model, SOLVER, "Set port to 2 in a.ini").success();
        assert!(!model.requests()[2]["messages"].to_string().contains("Request: Set port"));
        assert_eq!(project.sh("git log --format=%s; git diff --cached --name-only"), format!("{log}b\n"));
    }
}

#[test]
fn a_moved_or_deleted_file_is_committed_like_an_edited_one() {
    let rename = json!({"is": "order", "do": "rename", "old": "a.txt", "new": "b.txt", "commit": true});
    let delete = json!({"is": "order", "do": "delete", "name": "a.txt", "commit": true});
    let deletion = vec![delete, json!({"for": "action"}), json!({"delete": "all of it"})];
    for (request, replies, files) in [
        ("Rename a.txt to b.txt and commit", vec![rename], "b.txt\n"),
        ("Delete a.txt and commit", deletion, ""),
    ] {
        let project = Project::with(&[("a.txt", "Notes\n")]);
        project.sh("git init -q && git add . && git commit -qm start");
        let commit = [json!({"it says": "commit"}), json!({"message": "Tidy"})];
        let model = script(replies.into_iter().chain(commit).map(json_reply));
        project.ask(&model, SOLVER, request).success().says("committed");
        assert_eq!(project.sh("git status --short; git ls-tree --name-only HEAD"), files);
    }
}

#[test]
fn a_check_needs_consent_and_without_it_nothing_is_proven() {
    let project = shop();
    let model = script([order("fix"), block("shop.py", RIGHT)]);
    project
        .ask(&model, &["--assist", "on", "--allow-tool", "edit_file"], REPORT)
        .exits(1)
        .says("Unproven: a check needs consent");
}

#[test]
fn a_save_by_the_user_during_the_attempts_is_kept() {
    let project = shop();
    let (path, mut step) = (project.path("shop.py"), 0);
    let model = Model::answering(move |_| {
        step += 1;
        match step {
            1 => order("fix"),
            2 => must_give("6"),
            3 => {
                std::fs::write(&path, format!("{SHOP}# mine\n")).unwrap();
                block("shop.py", RIGHT)
            }
            _ => json_reply(json!({"it says": "nothing"})),
        }
    });
    project.ask(&model, SOLVER, REPORT).success();
    assert_eq!(project.read("shop.py"), SHOP.replace("* 2", "* 3") + "# mine\n");
}

#[test]
fn an_edit_leaves_by_the_output_schema() {
    let project =
        Project::with(&[("a.ini", "port = 1\n"), ("s.json", r#"{"type": "object", "required": ["ok"]}"#)]);
    for (document, code) in [(json!({"no": true}), 1), (json!({"ok": true}), 0)] {
        project.write("a.ini", "port = 1\n");
        let model = script([order("edit"), block("a.ini", "port = 2\n"), json_reply(document)]);
        let run = project
            .ask(&model, &[SOLVER, &["--output-schema", "s.json"]].concat(), "Set port to 2 in a.ini")
            .exits(code);
        assert_eq!(run.stdout.contains("\"ok\""), code == 0);
    }
}

#[test]
fn a_new_version_is_an_edit_even_when_the_model_would_push() {
    let project = Project::with(&[("lib/VERSION", "1.0.0\n"), ("notes.txt", "Sube la mesa.\n")]);
    project.sh("git init -q && git add . && git commit -qm start");
    let model = script([
        json_reply(json!({"is": "order", "do": "run", "command": "git push", "commit": true})),
        json_reply(json!({"for": "action"})),
        block("lib/VERSION", "1.1.0\n"),
        json_reply(json!({"it says": "commit"})),
        json_reply(json!({"message": "Release"})),
    ]);
    project.ask(&model, SOLVER, "Sube a 1.1.0 y haz commit").success().says("committed");
    assert_eq!(project.sh("git show HEAD:lib/VERSION"), "1.1.0\n");
}

#[test]
fn a_way_to_a_json_key_is_not_written_as_a_key() {
    let settings = "{\n  \"server\": {\n    \"port\": 1\n  }\n}\n";
    let project = Project::with(&[("a.json", settings)]);
    let model = insisting([order("edit")], "a.json", "\"server.port\": 2\n");
    project.ask(&model, SOLVER, "Set server.port to 2 in a.json").exits(1).says("is a new key");
    assert_eq!(project.read("a.json"), settings);
}

#[test]
fn a_phrase_is_replaced_throughout_its_file_and_nothing_else_changes() {
    let source =
        "def price(cups):\n    \"\"\"Says too few.\"\"\"\n    if cups <= 0:\n        return 'too few'\n";
    let project = Project::with(&[("shop.py", source)]);
    let reply = json_reply(json!({"it says": "replace"}));
    project.ask(&script([order("edit"), reply]), SOLVER, "Reword 'too few' to 'no cups'").success();
    assert_eq!(project.read("shop.py"), source.replace("too few", "no cups"));
}

#[cfg(feature = "office")]
#[test]
fn a_table_is_not_renamed_to_a_workbook() {
    let project = Project::with(&[("a.csv", "x\n1\n")]);
    let rename = json_reply(json!({"is": "order", "do": "rename", "old": "a.csv", "new": "a.xlsx"}));
    project
        .ask(&script([rename, say("{}"), say("{}")]), SOLVER, "Save a.csv as a.xlsx")
        .exits(1)
        .says("was not made");
    assert_eq!(project.read("a.csv"), "x\n1\n");
}

#[test]
fn a_new_value_reaches_the_documents_that_quote_the_old_one() {
    let project = Project::with(&[("a.ini", "width = 80\n"), ("CHANGES.md", "width: 80\n")]);
    project.write("README.md", "Use port 80.\n\nThe default is `width=80`.\n");
    let model = script([order("edit"), block("a.ini", "width = 120\n")]);
    project.ask(&model, SOLVER, "Make the width 120").success();
    assert_eq!(project.read("README.md"), "Use port 80.\n\nThe default is `width=120`.\n");
    assert_eq!(project.read("CHANGES.md"), "width: 80\n");
}

#[test]
fn one_of_two_values_is_not_the_whole_edit() {
    let project = Project::with(&[("a.ini", "port = 1\nretries = 2\n")]);
    let model = insisting([order("edit")], "a.ini", "port = 81\nretries = 2\n");
    let run = project.ask(&model, SOLVER, "In a.ini set port to 81 and retries to 5");
    run.exits(1).says("Unproven: the change does not hold your 5");
}

#[test]
fn a_request_that_ends_with_the_readme_starts_with_the_code() {
    let project = Project::with(&[("net.py", "TIMEOUT = 10\n"), ("README.rst", "It waits 10 s.\n")]);
    let model = script([
        order("edit"),
        json_reply(json!({"it changes": "the program"})),
        block("net.py", "TIMEOUT = 30\n"),
        block("README.rst", "It waits 30 s.\n"),
    ]);
    project.ask(&model, SOLVER, "Raise the timeout to 30 and update the README").success();
    assert_eq!(project.read("net.py") + &project.read("README.rst"), "TIMEOUT = 30\nIt waits 30 s.\n");
}

#[test]
fn logic_in_a_program_without_an_ending_is_not_spelled_out() {
    let project = Project::with(&[("show", "#!/bin/sh\necho hi\n")]);
    let model = insisting([order("add")], "show", "#!/bin/sh\nif [ -n \"$1\" ]; then exit; fi\necho hi\n");
    project.ask(&model, SOLVER, "Give ./show a quiet option").exits(1).says("Unproven");
}
