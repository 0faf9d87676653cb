//! The loop, the prompt and the text protocol.

use crate::support::*;

const TEXT_MODE: &[&str] = &["--yes", "--tool-mode", "text"];

fn written(name: &str, arguments: Value) -> Response {
    say(&json!({"name": name, "arguments": arguments}).to_string())
}

fn tool_names(request: &Value) -> Vec<&str> {
    request["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| tool["function"]["name"].as_str().unwrap())
        .collect()
}

fn assert_each_extends_the_last(requests: &[Value]) {
    for pair in requests.windows(2) {
        let (before, after) =
            (pair[0]["messages"].as_array().unwrap(), pair[1]["messages"].as_array().unwrap());
        assert_eq!(before[..], after[..before.len()]);
        assert_eq!(pair[0]["tools"], pair[1]["tools"]);
    }
}

#[test]
fn a_task_runs_step_by_step_and_prints_only_the_answer() {
    let project = Project::with(&[("a.txt", "one\n"), ("AGENTS.md", "Use tabs.")]);
    let model = Model::script([
        calls(&[("read_file", json!({"path": "a.txt"})), ("read_file", json!({"path": "missing.txt"}))]),
        call("edit_file", json!({"path": "a.txt", "old_string": "one", "new_string": "two"})),
        say("It says two now."),
    ]);
    let run = project.ask(&model, &["--yes"], "Change the number").success();
    assert_eq!(
        (&*run.stdout, &*run.stderr),
        ("It says two now.\n", "Changed 1 file: a.txt. Not checked: nothing ran after the last edit.\n")
    );
    assert_eq!(project.read("a.txt"), "two\n");
    let requests = model.requests();
    assert!(model.heard(0).contains("Use tabs."));
    assert!(model.heard(0).contains("Files: ") && model.heard(1).starts_with("Error: "));
    assert_each_extends_the_last(&requests);
}

#[test]
fn the_text_protocol_sends_no_tools_and_unwraps_the_answer() {
    let project = Project::new();
    let model = Model::script([
        written("write_file", json!({"path": "a.txt", "content": "hi\n"})),
        written("answer", json!({"text": "Wrote it."})),
    ]);
    assert_eq!(project.ask(&model, TEXT_MODE, "Greet me in a.txt").success().stdout, "Wrote it.\n");
    assert_eq!(project.read("a.txt"), "hi\n");
    let requests = model.requests();
    assert!(requests[1].get("tools").is_none());
    assert!(requests[1]["messages"].as_array().unwrap().iter().all(|message| message["role"] != "tool"));
    assert_each_extends_the_last(&requests);
}

#[test]
fn a_server_that_refuses_tools_gets_the_text_protocol() {
    let model = Model::answering(|request| match request.get("tools") {
        Some(_) => Response::json(400, json!({"error": {"message": "local does not support tools"}})),
        None => written("answer", json!({"text": "Hello."})),
    });
    assert_eq!(Project::new().ask(&model, &[], "Hello").success().stdout, "Hello.\n");
    Project::new().ask(&model, &["--tool-mode", "native"], "Hello").exits(1).says("--tool-mode text");
}

#[test]
fn a_text_call_that_does_not_parse_is_asked_again_under_a_grammar() {
    let model = Model::script([
        say(r#"{"name": "read_file", "arguments": {"path" "a" "b"}}"#),
        written("answer", json!({"text": "Fine."})),
    ]);
    Project::new().ask(&model, TEXT_MODE, "Look").success();
    let requests = model.requests();
    assert!(requests[0].get("response_format").is_none() && requests[1].get("response_format").is_some());
}

#[test]
fn wrong_names_and_types_are_understood() {
    let project = Project::with(&[("a.txt", "one\ntwo\n")]);
    let model = Model::script([
        call("functions.ReadFile", json!({"file_path": "a.txt", "startLine": "2"})),
        call("run_command", json!({"command": "echo ran"})),
        call("read_fiel", json!({})),
        call("write_file", json!({"path": "b.txt"})),
        say("Done."),
    ]);
    project.ask(&model, &["--yes"], "Look").success();
    assert!(model.heard(1).contains("two") && !model.heard(1).contains("one"));
    assert!(model.heard(2).contains("ran"));
    assert!(model.heard(3).contains("Did you mean read_file?"));
    assert!(model.heard(4).contains("content is missing. Call it as write_file(path, content"));
}

#[test]
fn the_step_limit_and_empty_replies_are_not_success() {
    let mut step = 0;
    let busy = Model::answering(move |_| {
        step += 1;
        call("read_file", json!({"path": format!("{step}.txt")}))
    });
    let run = Project::new().ask(&busy, &["--max-steps", "3"], "Go").exits(1).says("--max-steps");
    assert_eq!((&*run.stdout, busy.requests().len()), ("", 3));
    Project::new().ask(&Model::answering(|_| say("")), &[], "Go").exits(1).says("empty replies");
    let recovers = Model::script([say(""), say("Here.")]);
    assert_eq!(Project::new().ask(&recovers, &[], "Go").success().stdout, "Here.\n");
}

#[test]
fn a_call_left_at_the_end_of_the_reasoning_runs() {
    let project = Project::with(&[("a.txt", "needle")]);
    let thought =
        r#"Let me look. <tool_call>{"name": "read_file", "arguments": {"path": "a.txt"}}</tool_call>"#;
    let model = Model::script([chunks(&[json!({"reasoning_content": thought})], "stop"), say("Seen.")]);
    project.ask(&model, &[], "Look").success();
    assert!(model.heard(1).contains("needle"));
}

#[test]
fn a_loop_is_warned_about_then_stopped_and_appends_once() {
    let project = Project::with(&[("a.txt", "one\n")]);
    let model = Model::answering(|_| {
        call("write_file", json!({"path": "a.txt", "content": "two\n", "append": true}))
    });
    project.ask(&model, &["--yes"], "Go").exits(1).says("loop");
    assert_eq!((project.read("a.txt"), model.requests().len()), ("one\ntwo\n".into(), 5));
    assert!(model.heard(2).contains("Do not repeat"));
}

#[test]
fn the_same_test_after_each_new_change_is_no_loop() {
    let rounds = (0..6).flat_map(|round| {
        [
            call("write_file", json!({"path": format!("{round}.txt"), "content": "x"})),
            call("sh", json!({"cmd": "true"})),
        ]
    });
    let model = Model::script(rounds.chain([say("Done.")]));
    Project::new().ask(&model, &["--yes"], "Go").success();
    assert!(!model.requests()[12].to_string().contains("Do not repeat"));
}

#[test]
fn a_false_claim_is_questioned_once_and_a_true_answer_never() {
    let model = Model::script([say("I have created notes.md."), say("I have created notes.md.")]);
    Project::new().ask(&model, &["--yes"], "Take notes").success().says("no file was changed");
    assert!(model.heard(1).contains("No file has been changed"));
    for answer in ["notes.md was created in 2019.", "There is nothing to fix."] {
        Project::new().ask(&Model::script([say(answer)]), &[], "What should I fix?").success();
    }
}

#[test]
fn verify_feeds_a_failure_back_and_decides_the_exit_code() {
    let check = ["--allow-tool", "write_file", "--verify", "cat flag.txt"];
    let model = Model::script([
        say("Done."),
        call("write_file", json!({"path": "flag.txt", "content": "x"})),
        say("Now."),
    ]);
    assert_eq!(Project::new().ask(&model, &check, "Go").success().stdout, "Now.\n");
    assert!(model.heard(1).contains("No such file"));
    Project::new()
        .ask(&Model::answering(|_| say("Done.")), &["--verify", "exit 3"], "Go")
        .exits(1)
        .says("still fails");
}

#[test]
fn named_files_are_attached_unless_large_or_secret() {
    let big = "filler\n".repeat(5000);
    let project = Project::with(&[("small.txt", "tiny"), ("big.txt", &big), (".env", "TOKEN=hush")]);
    let model =
        Model::script([call("write_file", json!({"path": "small.txt", "content": "new"})), say("Done.")]);
    project.ask(&model, &["--yes"], "Compare `small.txt`, big.txt and .env.").success();
    let first = model.requests()[0].to_string();
    assert!(first.contains("tiny") && !first.contains("filler") && !first.contains("hush"));
    assert_eq!(project.read("small.txt").trim(), "new");
}

#[test]
fn an_attached_secret_needs_consent() {
    let project = Project::with(&[(".env", "TOKEN=hush"), ("my notes.txt", "plain words")]);
    let model = Model::script([say("Seen.")]);
    project.ask(&model, &[], "See @.env and @\"my notes.txt\", @Override").exits(1).says("--yes");
    assert!(model.heard(0).contains("plain words") && !model.heard(0).contains("hush"));
}

#[test]
fn images_go_to_the_vision_model_and_are_kept() {
    let project = Project::with(&[("a.gif", "GIF89a...."), ("b.png", "not a picture")]);
    for (flags, prompt) in [(&["--image", "a.gif"][..], "What is it?"), (&[], "What is @a.gif?")] {
        let model = Model::script([say("A dot.")]);
        project.ask(&model, &[flags, &["--vision-model", "eyes"]].concat(), prompt).success();
        assert_eq!(model.requests()[0]["model"], "eyes");
        assert!(model.heard(0).contains("data:image/gif;base64,R0lGODlh"));
    }
    assert!(project.logs().contains("base64"));
    project.ask(&Model::script([]), &["--image", "b.png"], "Look").exits(2).says("PNG, JPEG, GIF or WebP");
}

#[test]
fn groups_appear_on_demand_and_any_tool_works_unoffered() {
    let project = Project::with(&[("a.txt", "x")]);
    let model =
        Model::script([call("tree", json!({})), call("enable_tools", json!({"group": "git"})), say("Done.")]);
    project.ask(&model, &[], "Look around").success();
    let requests = model.requests();
    assert_eq!(tool_names(&requests[1]).len(), 11);
    assert!(model.heard(1).contains("a.txt") && model.heard(2).contains("git_log"));

    let offered = |flags: &[&str], prompt: &str, name: &str| {
        let model = Model::script([say("Done.")]);
        Project::new().ask(&model, flags, prompt).success();
        tool_names(&model.requests()[0]).contains(&name) || model.heard(0).contains(name)
    };
    assert!(offered(&[], "Look in photos.zip", "unzip") && offered(&["--all-tools"], "Hello", "fetch_url"));
    assert!(
        !offered(&["--all-tools", "--offline"], "Hello", "fetch_url")
            && !offered(&["--read-only"], "Hello", "write_file")
    );
}

#[test]
fn switch_model_checks_the_catalogue_and_lasts_for_the_task() {
    let model = Model::script([
        call("switch_model", json!({"model": "lokal"})),
        call("switch_model", json!({"model": "local"})),
        say("Done."),
    ]);
    Project::new().ask(&model, &["--model", "first"], "Go").success();
    assert!(model.heard(1).contains("Did you mean local?"));
    assert_eq!(
        model.requests().iter().map(|request| &request["model"]).collect::<Vec<_>>(),
        ["first", "first", "local"]
    );
    Project::new().tool_with(&["--endpoint", &model.url], "list_models", json!({})).success().says("local");
}
