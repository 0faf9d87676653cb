//! Typing during a task, long commands, and consent that lasts.

use super::*;

#[test]
fn what_is_typed_during_a_task_shows_and_reaches_the_next_step() {
    let (reply, release) = paused(words("Working"), json!({"content": " on it."}));
    let (project, model) = (Project::new(), Model::script([reply, say("Tabs, then.")]));
    let terminal = open(&project, &model, &[]);
    terminal
        .enter("go", "Working")
        .press("use tabs")
        .prompts("> use tabs")
        .press("\r")
        .prompts("next step: use tabs");
    terminal.press("/jobs\r").prompts("afterwards: /jobs");
    drop(release);
    terminal.shows("Working on it.\n> use tabs\n── step 2\nTabs, then.").shows("no background job");
    assert_eq!(model.heard(1), "use tabs");
}

#[test]
fn an_unfinished_message_survives_a_question_and_its_end_does_not_answer() {
    let function = json!({"name": "sh", "arguments": json!({"cmd": "touch made"}).to_string()});
    let ask = || paused(words("Soon"), json!({"tool_calls": [{"id": "a", "function": function}]}));
    let ((first, release), (second, release_again)) = (ask(), ask());
    let (project, model) = (Project::new(), Model::script([first, say("Made."), second, say("Heard.")]));
    let terminal = open(&project, &model, &[]);
    terminal.enter("go", "Soon").press("also the").prompts("> also the");
    drop(release);
    terminal.prompts("Allow?").press("y\r").shows("Made.").prompts("> also the");
    terminal
        .press(" docs\r")
        .shows("> also the docs\n── step 1\nSoon")
        .press("not that")
        .prompts("> not that");
    drop(release_again);
    terminal
        .prompts("Allow?")
        .press("\r")
        .shows("Allow?\ny = yes")
        .prompts("Allow?")
        .press("y\r")
        .shows("Heard.");
    assert!(model.heard(3).starts_with("not that") && !model.requests()[3].to_string().contains("declined"));
}

#[test]
fn a_command_shows_its_last_lines_and_escape_stops_it_keeping_its_output_and_the_typing() {
    let model = Model::script([call("sh", json!({"cmd": "seq 101 120; sleep 600"})), say("Seen.")]);
    let project = Project::new();
    let terminal = open(&project, &model, &["--yes"]);
    terminal
        .press("go\r")
        .prompts("  118\n  119\n  120")
        .press("later\r")
        .prompts("next step: later")
        .press("\x1b");
    terminal
        .shows("earlier lines (/last)\n  118\n  119\n  120\n  Interrupted by the user.")
        .prompts("> later");
    terminal.press("\r").shows("Seen.");
    assert!(model.requests()[1].to_string().contains(r"119\n120\nInterrupted"));
}

#[test]
fn ctrl_g_edits_the_line_in_the_users_editor() {
    let (project, model) = (Project::new(), Model::script([say("Fine.")]));
    project.install("ed2", "#!/bin/sh\necho \" and $1\" >> \"$2\"");
    let mut terminal = Terminal::start(project.agent(&model).env("EDITOR", "ed2 more"), 80);
    terminal
        .prompts(">")
        .press("this\x07")
        .prompts("> this and more")
        .press("\r")
        .shows("Fine.")
        .prompts(">")
        .press(CTRL_D);
    terminal.exits(0);
}

#[test]
fn at_the_step_limit_the_repl_offers_to_go_on() {
    let (project, model) = (Project::new(), Model::script([call("list_dir", json!({})), say("Finished.")]));
    let terminal = open(&project, &model, &["--max-steps", "1"]);
    terminal.enter("go", "Go on?").prompts("?").press("y\r").shows("step 2\nFinished.");
}

#[test]
fn a_job_is_not_held_up_at_the_prompt_and_ends_with_rsagent() {
    let line = "echo $$ > pid; until [ -e go ]; do sleep 0.1; done; seq 200000; touch flushed; sleep 600";
    let (project, model) = (
        Project::new(),
        Model::script([call("sh", json!({"cmd": line, "background": true})), say("Started.")]),
    );
    let mut terminal = open(&project, &model, &["--yes"]);
    terminal.enter("serve", "Started.").enter("/jobs", "1 running").prompts(">");
    project.write("go", "");
    wait_until("the job's output is taken", || project.exists("flushed"));
    terminal.press(CTRL_D);
    terminal.exits(0);
    run(project.program("sh").args(["-c", "kill -0 $(cat pid)"])).exits(1);
}

#[test]
fn always_can_be_kept_for_the_project_and_taken_back() {
    let (project, model) = (Project::new(), Model::script([write_note(), say("Written.")]));
    let terminal = open(&project, &model, &[]);
    terminal.enter("go", "Allow?").press("p\r").shows("Written.").prompts(">");
    let write = |name: &str| project.tool_with(&[], "write_file", json!({"path": name, "content": "x"}));
    write("second.txt").success();
    terminal
        .enter("/permissions", "1  always `creating and editing files`, kept for this project")
        .enter("/permissions remove 1", "asks again");
    write("third.txt").exits(1);
}
