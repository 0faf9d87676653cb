//! Undo, each time from a new process and outside git.

use super::write;
use crate::support::*;

fn edit(path: &str, old: &str, new: &str) -> (&'static str, Value) {
    ("edit_file", json!({"path": path, "old_string": old, "new_string": new}))
}

fn task(project: &Project, steps: &[(&str, Value)]) {
    project.ask(&Model::script([calls(steps), say("Done.")]), &["--yes", "--no-memory"], "work").success();
}

#[test]
fn a_whole_task_is_shown_and_restored_with_bytes_and_modes() {
    let project = Project::with(&[("gone", "gone\n"), ("moved", "moved\n"), ("replaced", "replaced\n")]);
    project.write("script", b"caf\xE9\r\none\r\n");
    project.sh("chmod 751 script; chmod 400 gone; chmod 640 replaced; ln -s script link");
    let before = project.snapshot();
    task(
        &project,
        &[
            edit("script", "one", "two"),
            edit("script", "two", "three"),
            ("write_file", json!({"path": "new/deep/file", "content": "fresh\n"})),
            ("delete_file", json!({"path": "gone"})),
            ("delete_file", json!({"path": "link"})),
            edit("moved", "moved", "shifted"),
            ("read_file", json!({"path": "replaced"})),
            ("move_file", json!({"source": "moved", "destination": "replaced"})),
        ],
    );
    assert!(project.read("replaced") == "shifted\n" && !project.exists("link"));
    // A task that changes nothing leaves the last one that did.
    task(&project, &[("sh", json!({"cmd": "ls"}))]);
    let shown = run_with_input(project.agent(&Model::script([])).args(["--no-memory"]), b"/diff\n");
    let shown =
        shown.says("-one").says("+three").never_says("two").says("+fresh").says("-gone").says("+shifted");
    shown.says("renamed moved to replaced").never_says("changed since");
    project
        .run(&["--undo"])
        .success()
        .says("Restored script")
        .says("Removed new/deep/file")
        .says("shell commands");
    assert_eq!(project.snapshot(), before);
    assert!(project.path("link").is_symlink());
    project.run(&["--undo"]).success().says("Nothing to undo");
}

#[test]
fn only_the_last_task_is_undone_and_nothing_else_is_touched() {
    let project = Project::new();
    write(&project, "first").success();
    write(&project, "folder/second").success();
    project.write("folder/mine", "the user's");
    project.run(&["--undo", "--dry-run"]).exits(1);
    assert!(project.exists("folder/second"));
    project.run(&["--undo"]).success();
    assert_eq!(project.sh("find . -type f | sort"), "./first\n./folder/mine\n");
}

#[test]
fn a_file_changed_since_is_refused_until_it_is_as_the_task_left_it() {
    let project = Project::with(&[("a", "old\n"), ("b", "old\n"), ("c", "old\n")]);
    task(
        &project,
        &[edit("a", "old", "new"), edit("b", "old", "new"), ("delete_file", json!({"path": "c"}))],
    );
    project.write("a", "now\n");
    project.write("c", "again\n");
    project
        .run(&["--undo"])
        .exits(1)
        .says("Refused a: it has changed since")
        .says("Refused c")
        .says("Restored b");
    assert_eq!(project.sh("cat a b c"), "now\nold\nagain\n");
    project.sh("echo new > a; rm c");
    project.run(&["--undo"]).success();
    assert_eq!(project.sh("cat a b c"), "old\nold\nold\n");
}

#[test]
fn a_folder_that_became_a_link_is_not_followed() {
    let project = Project::with(&[("folder/a", "old\n")]);
    write(&project, "folder/a").success();
    project.sh("mv folder ../elsewhere; ln -s ../elsewhere folder");
    project.run(&["--undo"]).exits(1);
    assert_eq!(project.read("../elsewhere/a"), "new\n");
}

#[test]
fn a_file_over_the_cap_can_be_moved_back_but_not_kept() {
    let project = Project::new();
    std::fs::File::create(project.path("large")).unwrap().set_len(65 << 20).unwrap();
    project.tool("move_file", json!({"source": "large", "destination": "moved"})).success();
    project.run(&["--undo"]).success();
    project.tool("delete_file", json!({"path": "large"})).success().says("64 MiB");
    project.run(&["--undo"]).exits(1).says("too large");
}

#[test]
fn with_no_home_a_change_still_works_and_says_so() {
    let project = Project::new();
    let mut command = project.command(&["--yes", "--tool", "write_file", r#"{"path":"a","content":"a"}"#]);
    run(command.env_remove("HOME")).success().says("cannot be undone");
    assert!(project.exists("a"));
}
