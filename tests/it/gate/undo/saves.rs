//! The user's own saves stay theirs, and whatever undo replaces can be had back.

use std::fs;

use super::{edit, kept_folder, sh, task, write};
use crate::repl::pty::Terminal;
use crate::support::*;

/// A model that makes these calls, while the user writes `text` into `name` before the last.
fn saving_meanwhile(
    project: &Project,
    steps: &[(&'static str, Value)],
    name: &str,
    text: &'static str,
) -> Model {
    let (mut steps, path) = (steps.to_vec(), project.path(name));
    Model::answering(move |_| {
        if steps.len() == 1 {
            fs::write(&path, text).unwrap();
        }
        if steps.is_empty() { say("Done.") } else { calls(&[steps.remove(0)]) }
    })
}

#[test]
fn a_save_to_another_part_of_a_file_is_merged() {
    let project = Project::with(&[("a", "one\ntwo\nthree\nfour\n")]);
    let steps = [edit("a", "one", "ONE"), edit("a", "three", "THREE")];
    let model = saving_meanwhile(&project, &steps, "a", "ONE\nmine\nthree\nfour\n");
    let shown = run_with_input(project.agent(&model).args(["--yes", "--no-memory"]), b"go\n/diff\n");
    shown.says("+THREE").never_says("+mine");
    project.sh("echo later >> a");
    project.run(&["--undo"]).success().says("Your own changes stay in a");
    assert_eq!(project.read("a"), "one\nmine\nthree\nfour\nlater\n");
    project.run(&["--redo"]).success();
    assert_eq!(project.read("a"), "ONE\nmine\nTHREE\nfour\nlater\n");
}

#[test]
fn a_save_between_two_edits_of_the_same_line_is_a_conflict_and_is_kept() {
    let project = Project::with(&[("a", "one\n")]);
    let model =
        saving_meanwhile(&project, &[edit("a", "one", "two"), edit("a", "mine", "three")], "a", "mine\n");
    project.ask(&model, &["--yes", "--no-memory"], "work").success();
    project.run(&["--undo"]).exits(1).says("a has changed since");
    let report = project.run(&["--undo", "--force"]).success().stdout;
    assert_eq!(
        project.sh(&format!("cat a; cd {}; cat a earlier-1/a", kept_folder(&report))),
        "one\nthree\nmine\n"
    );
}

#[test]
fn a_save_beside_a_live_job_is_named_before_anything_is_undone() {
    let project = Project::with(&[("a", "old\n"), ("notes", "old\n")]);
    let steps = [("sh", json!({"cmd": "sleep 600", "background": true})), edit("a", "old", "new")];
    let model = saving_meanwhile(&project, &steps, "notes", "mine\n");
    let terminal = Terminal::start(project.agent(&model).args(["--no-memory", "--mode", "auto"]), 200);
    terminal.prompts("auto>").press("work\r").shows("Done.").prompts("auto>");
    project.run(&["--undo"]).exits(1).says("Uncertain").says("notes").says("--force");
    terminal.press("/diff\r").shows("+new").prompts("auto>");
    terminal.press("/undo\r").shows("Undo them too?").prompts("Allow?").press("n\r").shows("Restored a");
    assert_eq!(project.sh("cat a notes"), "old\nmine\n");
}

#[test]
fn beside_an_earlier_tasks_job_a_save_is_no_tasks_and_what_the_job_deletes_is_kept() {
    let project = Project::with(&[("a", "old\n"), ("notes", "old\n"), ("only", "only copy\n")]);
    let line = "until [ -e ../go ]; do sleep 0.01; done; rm only; sleep 600";
    let start = call("sh", json!({"cmd": line, "background": true}));
    let model = Model::script([start, say("Started."), calls(&[edit("a", "old", "new")]), say("Edited.")]);
    let terminal = Terminal::start(project.agent(&model).args(["--no-memory", "--mode", "auto"]), 300);
    terminal.prompts("auto>").press("serve\r").shows("Started.").prompts("auto>");
    project.sh("echo mine > notes; touch ../go");
    wait_until("the job", || !project.exists("only"));
    terminal
        .press("edit\r")
        .shows("Deleted while a job ran: only")
        .shows("Changed 1 file: a.")
        .prompts("auto>");
    terminal.press("/undo\r").shows("Restored a");
    assert_eq!(
        project.sh("cat a notes ~/.local/state/rsagent/undo/*/kept/*/earlier-1/only"),
        "old\nmine\nonly copy\n"
    );
}

#[test]
fn what_a_command_changed_is_named_as_uncertain_and_outlives_a_newer_task() {
    let project = Project::new();
    sh(&project, &["--yes"], "echo only > made; truncate -s 65M large").success();
    let report = project.run(&["--undo"]).success();
    assert!(
        report.stderr.contains("Uncertain") && report.stderr.contains("made") && !project.exists("large")
    );
    write(&project, "other").success();
    assert_eq!(
        project.sh(&format!("cd {}; ls; cat made", kept_folder(&report.stdout))),
        "large\nmade\nonly\n"
    );
}

#[test]
fn a_log_that_has_grown_since_does_not_stop_an_undo() {
    let project = Project::with(&[(".gitignore", "*.log\n"), ("a", "old\n")]);
    task(&project, &[edit("a", "old", "new"), ("sh", json!({"cmd": "echo started > run.log"}))]);
    project.sh("echo more >> run.log");
    project.run(&["--undo"]).success().says("other hands: run.log");
    assert_eq!(project.sh("cat a run.log"), "old\nstarted\nmore\n");
}
