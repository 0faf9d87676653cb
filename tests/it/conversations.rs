//! Conversations: what each holds, what the next one is told, and going back to one.

use crate::repl::pty::Terminal;
use crate::support::*;

/// Gives what the model was sent, and the conversation's id.
fn chat(project: &Project, flags: &[&str], prompt: &str) -> (String, String) {
    let model = Model::script([say("Noted.")]);
    let run = project.ask(&model, &[&["--json"], flags].concat(), prompt).success();
    let last: Value = serde_json::from_str(run.stdout.lines().last().unwrap()).unwrap();
    (model.requests()[0]["messages"].to_string(), last["conversation"].as_str().unwrap().into())
}

#[test]
fn each_has_an_id_and_a_title_and_can_be_resumed() {
    let project = Project::new();
    let (_, first) = chat(&project, &[], "About apples");
    chat(&project, &["--fresh"], "About pears");
    let (heard, _) = chat(&project, &["--continue"], "More");
    assert!(heard.contains("pears") && !heard.contains("apples"));
    let (heard, id) = chat(&project, &["--resume", &first[..4]], "More");
    assert!(heard.contains("apples") && !heard.contains("pears") && id == first);
    let model = Model::script([]);
    project.ask(&model, &["--resume", "nope"], "hi").exits(2).says("no conversation nope");
    project.ask(&model, &["--resume"], "hi").exits(2).says(&first).says("About pears");
    let terminal = Terminal::start(project.agent(&model).arg("--resume"), 80);
    terminal.shows("Which one?").prompts("?").press("2\r").shows("> About pears\n── step 1\nNoted.");
    terminal.enter("/conversations", " 2* ").enter(&format!("/resume {first}"), "> About apples");
}

#[test]
fn scripts_are_independent_and_leave_the_users_conversation_to_continue() {
    let project = Project::with(&[("a.txt", "alpha")]);
    run_with_input(&mut project.agent(&Model::script([say("Fine.")])), b"about plums\n").success();
    for input in ["CUSTOMER-A", "CUSTOMER-B"] {
        let model = Model::script([call("read_file", json!({"path": "a.txt"})), say("Summed.")]);
        run_with_input(&mut project.command(&["--endpoint", &model.url, "Sum it up"]), input.as_bytes())
            .success();
        let first = model.requests()[0].to_string();
        assert_eq!((model.requests().len(), first.matches("CUSTOMER").count()), (2, 1));
        assert!(!first.contains("Summed") && !first.contains("plums"));
    }
    let (heard, _) = chat(&project, &["--continue"], "More");
    assert!(heard.contains("plums") && !heard.contains("CUSTOMER"));
}

#[test]
fn a_resumed_conversation_keeps_its_model_and_never_loosens_its_mode() {
    let (project, model) = (Project::new(), Model::answering(|_| say("Fine.")));
    let sit =
        |flags: &[&str], lines: &str| run_with_input(project.agent(&model).args(flags), lines.as_bytes());
    let last_model = || model.requests().pop().unwrap()["model"].clone();
    sit(&["--model", "first"], "hi\n/model second\n/mode plan\n");
    sit(&["--continue", "--model", "first"], "/mode\nhi\n").says("* plan").says("· second");
    assert_eq!(last_model(), "second");
    sit(&["--continue", "--mode", "auto", "--model", "third"], "/mode\nhi\n")
        .says("* auto")
        .says("left with second");
    assert_eq!(last_model(), "third");
    sit(&["--continue"], "/mode\nhi\n").says("* ask").says("left in auto mode");
    assert_eq!(last_model(), "third");
}

#[test]
fn undo_takes_this_conversations_task_and_its_model_hears_of_any_undo() {
    let project = Project::new();
    let write = |name: &str| [call("write_file", json!({"path": name, "content": "x\n"})), say("Done.")];
    let model = Model::script([write("a.txt"), write("b.txt"), write("c.txt")].into_iter().flatten());
    run_with_input(project.agent(&model).arg("--yes"), b"write a\nwrite b\n/diff all\n")
        .says("b/a.txt")
        .says("b/b.txt");
    project.ask(&model, &["--yes"], "write c").success();
    run_with_input(project.agent(&model).arg("--continue"), b"/undo\n").success();
    assert_eq!(["a.txt", "b.txt", "c.txt"].map(|name| project.exists(name)), [true, false, true]);
    project.run(&["--undo"]).success();
    project.run(&["--undo"]).success();
    let (heard, _) = chat(&project, &["--continue"], "Well?");
    assert!(
        heard.contains("before it: a.txt")
            && heard.contains("before it: b.txt")
            && !heard.contains("it: c.txt")
    );
    assert_eq!(chat(&project, &["--continue"], "Well?").0.matches("before it: a.txt").count(), 1);
}

#[test]
fn a_prompt_that_is_no_command_of_a_script_is_wrong_usage() {
    let (project, model) = (Project::new(), Model::script([]));
    project.ask(&model, &[], "/nosuch").exits(2).says("there is no command /nosuch");
    project.ask(&model, &[], "/undo").exits(2).says("without a prompt");
    assert!(model.requests().is_empty());
}

#[test]
fn an_unasked_edit_shows_its_diff_and_the_users_check_is_heard() {
    let project = Project::new();
    let write = |name: &str| ("write_file", json!({"path": name, "content": "TODO later\n"}));
    let model = Model::script([
        calls(&[write("a b.txt"), write("-c.txt")]),
        call("list_dir", json!({})),
        say("Done."),
    ]);
    let flags = ["--mode", "auto", "--after-edit", "! grep TODO {files}"];
    run_with_input(project.agent(&model).args(flags), b"write\n")
        .success()
        .says("+++ b/a b.txt\n")
        .says("+TODO later");
    assert!(model.heard(1).contains("a b.txt:TODO later\n./-c.txt:TODO later"), "{}", model.heard(1));
    assert!(!model.heard(2).contains("TODO"));
}

#[test]
fn what_the_users_check_does_is_not_taken_for_the_next_calls_doing() {
    let write = || call("write_file", json!({"path": "a.txt", "content": "one\n"}));
    let read = || call("read_file", json!({"path": "a.txt"}));
    let formatted = Model::script([write(), read(), read(), say("Done.")]);
    Project::new().ask(&formatted, &["--yes", "--after-edit", "echo two >> {files}"], "go").success();
    assert!(!formatted.heard(3).contains("already made"), "{}", formatted.heard(3));

    for replies in [vec![write(), say("Done.")], vec![write(), read(), say("Done.")]] {
        let project = Project::new();
        project.install("pytest", "#!/bin/sh\necho 3 passed");
        project
            .ask(&Model::script(replies), &["--yes", "--after-edit", "pytest"], "go")
            .success()
            .says("`pytest` exited 0 (3 passed)");
    }
}

#[test]
fn usage_is_as_true_after_a_clear_or_a_rewind_as_before() {
    for command in ["/clear", "/rewind 1"] {
        let (project, model) = (Project::new(), Model::script([say("Fine.")]));
        let lines = format!("hello\n{command}\n/usage\n");
        run_with_input(project.agent(&model).args(["--tool-mode", "text"]), lines.as_bytes())
            .success()
            .says("tool calls: as text");
    }
}

#[test]
fn a_model_that_is_no_longer_forced_is_not_shown_as_the_current_one() {
    let (project, model) = (Project::new(), Model::script([]));
    run_with_input(&mut project.agent(&model), b"/model other\n/usage\n/model auto\n/model\n")
        .success()
        .says("model: other")
        .says("* local");
}

#[test]
fn a_conversation_is_not_ended_at_thirty_steps() {
    let project = Project::with(&[("a.txt", &"line\n".repeat(50))]);
    let steps = (1..=40).map(|line| call("read_file", json!({"path": "a.txt", "start_line": line})));
    run_with_input(&mut project.agent(&Model::script(steps.chain([say("Seen.")]))), b"look\n")
        .success()
        .says("Seen.");
}

#[test]
fn what_is_cleared_stays_cleared() {
    let (project, model) = (Project::new(), Model::script([say("Fine.")]));
    run_with_input(&mut project.agent(&model), b"about plums\n/clear\n").success();
    for flags in [&["--continue"][..], &[]] {
        assert!(!chat(&project, flags, "hi").0.contains("plums"), "{flags:?}");
    }
}

#[test]
fn a_continued_conversation_has_its_messages_and_instructions_at_once() {
    let (project, model) = (Project::new(), Model::script([say("Fine.")]));
    run_with_input(&mut project.agent(&model), b"about plums\n/system Answer in French.\n").success();
    run_with_input(project.agent(&model).arg("--continue"), b"/history\n/save out.json\n")
        .says("1 user, 1 assistant");
    for text in [project.read("out.json"), chat(&project, &["--continue"], "hi").0] {
        assert!(text.contains("plums") && text.contains("Answer in French."));
    }
}

#[test]
fn a_stopped_request_is_not_merged_into_the_next() {
    let (reply, _release) = crate::repl::paused(json!({"choices": []}), json!({}));
    let (project, model) = (Project::new(), Model::script([reply, say("Noon.")]));
    let terminal = Terminal::start(&mut project.agent(&model), 80);
    terminal.enter("delete victim.txt", "step 1");
    wait_until("the request", || model.requests().len() == 1);
    terminal.press("\x03").shows("Interrupted.").enter("what time is it?", "Noon.");
    assert_eq!(model.heard(1), "what time is it?");
    assert!(model.requests()[1].to_string().contains("was stopped"));
    assert!(!chat(&project, &[], "hi").0.contains("victim"));
}

#[test]
fn a_refused_request_does_not_spoil_the_next() {
    let project = Project::with(&[("bad.txt", &"POISON\n".repeat(2000))]);
    let model = Model::answering(|request| match request.to_string() {
        text if text.contains("POISON") => Response::json(400, json!({"error": {"message": "filtered"}})),
        text if text.ends_with(r#"look"}]}"#) => call("read_file", json!({"path": "bad.txt"})),
        _ => say("Fine."),
    });
    let session =
        run_with_input(&mut project.agent(&model), b"POISON\nlook\nhello\n").success().says("Fine.");
    assert_eq!(session.stderr.matches("filtered").count(), 2);
    project.ask(&model, &["--continue"], "again").success();
}

#[test]
fn two_terminals_on_one_conversation_each_keep_their_own() {
    let project = Project::new();
    let (_, id) = chat(&project, &[], "The start");
    let model = Model::script([say("Left.")]);
    let terminal = Terminal::start(project.agent(&model).arg("--continue"), 80);
    terminal.prompts(">");
    chat(&project, &["--continue"], "go right");
    terminal.enter("go left", "Left.").prompts(">");
    let (left, right) = (chat(&project, &["--continue"], "hi").0, chat(&project, &["--resume", &id], "hi").0);
    assert!(left.contains("The start") && left.contains("go left") && !left.contains("go right"));
    assert!(right.contains("go right") && !right.contains("go left"));
}

#[test]
fn the_last_event_reports_and_a_token_limit_ends_the_run() {
    let project = Project::new();
    let model = Model::script([call("write_file", json!({"path": "n.txt", "content": "x"})), say("Done.")]);
    let run = project.ask(&model, &["--json", "--yes"], "go").success();
    let last: Value = serde_json::from_str(run.stdout.lines().last().unwrap()).unwrap();
    assert_eq!((&last["data"], &last["changed_files"]), (&json!("Task complete."), &json!(["n.txt"])));
    let limit = last["usage"]["input_tokens"].as_u64().unwrap() * 3 / 4;
    let model = Model::answering(|_| call("list_dir", json!({})));
    let flags = ["--json", "--no-memory", "--max-tokens", &limit.to_string()];
    project.ask(&model, &flags, "go").exits(1).says("token limit").says("\"usage\"");
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn an_answer_fits_the_schema_or_the_run_fails() {
    let project = Project::with(&[
        ("s.json", r#"{"type": "object", "required": ["safe"]}"#),
        ("odd.json", r#"{"if": {}}"#),
    ]);
    let model = Model::script([say("Yes."), say("```json\n{\"safe\": true}\n```")]);
    assert_eq!(
        project.ask(&model, &["--output-schema", "s.json"], "Safe?").success().stdout,
        "{\"safe\":true}\n"
    );
    let stubborn = Model::answering(|_| say("{}"));
    assert_eq!(
        project.ask(&stubborn, &["--output-schema", "s.json"], "Safe?").exits(1).says("required").stdout,
        ""
    );
    project.ask(&stubborn, &["--output-schema", "odd.json"], "Safe?").exits(2).says("cannot be checked");
}
