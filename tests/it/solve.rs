//! The solver for small models: who gets it, how it reads a request, and how each kind of task ends.

mod answers;
mod changes;
mod features;
mod fixes;
mod new_tests;
mod recorded;
mod refactorings;
mod removals;
mod runners;

use crate::support::*;

const SOLVER: &[&str] = &["--yes", "--assist", "on"];

/// The model's choice from the menu, for an order.
fn order(choice: &str) -> Response {
    json_reply(json!({"is": "order", "do": choice}))
}

fn json_reply(reply: Value) -> Response {
    say(&reply.to_string())
}

fn must_give(value: &str) -> Response {
    json_reply(json!({"must give": value}))
}

/// What the model says before a second attempt.
fn plan() -> Response {
    say("The result must change.")
}

fn block(path: &str, code: &str) -> Response {
    say(&format!("{path}\n```{}\n{code}```", path.rsplit('.').next().unwrap()))
}

/// Gives these replies in order. Asked after them what else the request says, it finds nothing.
fn script(replies: impl IntoIterator<Item = Response>) -> Model {
    let mut replies = replies.into_iter().collect::<Vec<_>>().into_iter();
    Model::answering(move |request| {
        let is_last_look = request["response_format"].to_string().contains("it says");
        let nothing_more = || is_last_look.then(|| json_reply(json!({"it says": "nothing"})));
        replies
            .next()
            .or_else(nothing_more)
            .unwrap_or_else(|| Response::new(400, &[], "the script has ended"))
    })
}

/// Gives these replies, and the last one for ever after.
fn insisting(replies: impl IntoIterator<Item = Response>, path: &'static str, code: &'static str) -> Model {
    let mut replies = replies.into_iter().collect::<Vec<_>>().into_iter();
    Model::answering(move |_| replies.next().unwrap_or_else(|| block(path, code)))
}

/// The first request to a llama.cpp server whose model has this size and template.
fn first_request(parameters: u64, keeps_calls: bool, flags: &[&str]) -> Value {
    let server = Server::start(move |request| match request.target.as_str() {
        "/v1/models" => Response::json(
            200,
            json!({"data": [{"id": "m", "owned_by": "llamacpp", "meta": {"n_params": parameters}}]}),
        ),
        "/props" => Response::json(
            200,
            json!({
                "default_generation_settings": {"n_ctx": 8192},
                "chat_template_caps": {"supports_tools": true, "supports_tool_calls": keeps_calls},
            }),
        ),
        _ => say("Three."),
    });
    let model = Model { url: format!("{}/v1", server.url), server };
    Project::new().ask(&model, flags, "What is the limit?");
    model.requests().remove(0)
}

#[test]
fn the_solver_goes_by_the_models_size_and_template() {
    const BILLION: u64 = 1_000_000_000;
    for (parameters, keeps_calls, flags, has_menu, has_tools) in [
        (2 * BILLION, true, &[][..], true, false),
        (8 * BILLION, false, &[], true, false),
        (8 * BILLION, true, &[], false, true),
        (70 * BILLION, false, &[], false, false),
        (70 * BILLION, true, &["--assist", "on"], true, false),
        (2 * BILLION, true, &["--assist", "off"], false, true),
        (2 * BILLION, true, &["--tool-mode", "native"], false, true),
    ] {
        let request = first_request(parameters, keeps_calls, flags);
        let case = format!("{parameters} {keeps_calls} {flags:?}");
        assert_eq!(request["response_format"].to_string().contains("write_test"), has_menu, "{case}");
        assert_eq!(request.get("tools").is_some(), has_tools, "{case}");
    }
}

#[test]
fn each_request_extends_the_one_before_from_an_opening_that_all_tasks_share() {
    let model = script([order("edit"), block("a.ini", "port = 2\n"), order("chat"), say("Hello.")]);
    Project::with(&[("a.ini", "port = 1\n")]).ask(&model, SOLVER, "Set port to 2 in a.ini").success();
    Project::with(&[("AGENTS.md", "Be brief.")]).ask(&model, SOLVER, "Hi").success();
    let sent: Vec<Vec<Value>> =
        model.requests().iter().map(|sent| sent["messages"].as_array().unwrap().clone()).collect();
    assert!(sent[1].starts_with(&sent[0]) && sent[2].starts_with(&sent[0][..sent[0].len() - 1]));
    assert!(model.heard(2).contains("Be brief."));
}

#[test]
fn a_reply_that_is_not_on_the_menu_changes_nothing() {
    let project = Project::with(&[("a.py", "x = 1\n")]);
    let model = script([block("a.py", "x = 2\n")]);
    project.ask(&model, SOLVER, "Set x to 2").exits(1).says("chose nothing from the menu");
    assert_eq!(project.read("a.py"), "x = 1\n");
}

#[test]
fn a_strong_models_ending_says_what_ran_after_its_last_edit() {
    let write = || call("write_file", json!({"path": "a.txt", "content": "new"}));
    let run = |line: &str| call("sh", json!({"cmd": line}));
    for (steps, ending, line) in [
        (vec![run("make test"), write()], "unchecked", "Not checked: nothing ran after the last edit."),
        (
            vec![write(), run("true")],
            "unchecked",
            "Not checked: no test ran after the last edit, only `true`, which exited 0.",
        ),
        (vec![write(), run("make test"), run("true")], "checked", "`make test` exited 2 (2 failed)."),
    ] {
        let project = Project::new();
        project.install("make", "#!/bin/sh\necho 2 failed; exit 2");
        let model = script(steps.into_iter().chain([say("All is well.")]));
        let run = project.ask(&model, &["--yes", "--json"], "Go").success();
        let last: Value = serde_json::from_str(run.stdout.lines().last().unwrap()).unwrap();
        assert_eq!(last["evidence"]["ending"], ending);
        assert!(last["evidence"]["line"].as_str().unwrap().ends_with(line), "{last}");
    }
}

#[test]
fn a_verify_command_that_runs_no_test_does_not_pass() {
    let model = Model::answering(|_| say("Done."));
    Project::new().ask(&model, &["--verify", "echo Ran 0 tests in 0.0s"], "Go").exits(1).says("no test ran");
    Project::new().ask(&model, &["--verify", "test -n \"$CI\""], "Go").success();
}

#[test]
fn json_agrees_with_the_exit_code_when_consent_was_lacking() {
    let model = script([call("write_file", json!({"path": "a", "content": "b"})), say("I could not.")]);
    let run = Project::new().ask(&model, &["--json"], "Go").exits(1).never_says("Task complete");
    let last: Value = serde_json::from_str(run.stdout.lines().last().unwrap()).unwrap();
    assert_eq!((&last["type"], &last["answer"]), (&json!("error"), &json!("I could not.")));
}
