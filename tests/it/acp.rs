//! Working inside an editor, over the Agent Client Protocol.

mod client;

pub use client::Client;

use crate::support::*;

const PICTURE: &str = "iVBORw0KGgo=";

fn edit() -> Response {
    call("edit_file", json!({"path": "a.txt", "edits": [{"old_string": "one", "new_string": "two"}]}))
}

fn project() -> Project {
    Project::with(&[("a.txt", "zero\none\n"), ("notes.py", include_str!("mcp/stdio_server.py"))])
}

fn has_ended(project: &Project, pid_file: &str) -> bool {
    let state = std::fs::read_to_string(format!("/proc/{}/stat", project.read(pid_file).trim()));
    state.map_or(true, |state| state.contains(") Z"))
}

fn long_command() -> Response {
    call("sh", json!({"cmd": "echo $$ > pid.new && mv pid.new pid && exec sleep 600"}))
}

#[test]
fn a_turn_streams_its_text_and_calls_and_asks_with_a_diff() {
    let thinking = chunks(&[json!({"reasoning_content": "Hm."}), json!({"content": "It is done."})], "stop");
    let model =
        Model::script([call("read_file", json!({"path": "a.txt", "start_line": 2})), edit(), thinking]);
    let project = project();
    let (mut client, session) = Client::on(&project, &model, &[]);
    client.send_prompt(&session, "Count on");
    let question = client.next();
    let diff = json!({"type": "diff", "path": project.path("a.txt"), "oldText": "zero\none\n", "newText": "zero\ntwo\n"});
    assert_eq!(question["params"]["toolCall"]["content"][1], diff);
    assert_eq!(project.read("a.txt"), "zero\none\n");
    client.choose(&question, "allow_once");
    client.stops("end_turn");
    assert_eq!(project.read("a.txt"), "zero\ntwo\n");

    let calls = client.all("tool_call");
    assert_eq!([&calls[0]["kind"], &calls[1]["kind"]], ["read", "edit"]);
    assert_eq!(calls[0]["locations"], json!([{"path": project.path("a.txt"), "line": 2}]));
    assert_eq!(calls[1]["toolCallId"], question["params"]["toolCall"]["toolCallId"]);
    let end = *client.all("tool_call_update").last().unwrap();
    assert_eq!((&end["status"], &end["content"][0]), (&json!("completed"), &diff));
    assert_eq!(client.text("agent_thought_chunk"), "Hm.");
    assert_eq!(
        client.text("agent_message_chunk"),
        "It is done.\n\n```\nChanged 1 file: a.txt. Not checked: nothing ran after the last edit.\n```"
    );
    assert!(client.all("usage_update").last().unwrap()["used"].as_u64().unwrap() > 0);
    client.leave();
}

#[test]
fn the_next_request_does_not_wait_for_the_summary() {
    let read = call("read_file", json!({"path": "a.txt"}));
    let model = Model::script([read, say("Read."), Response::hang(), say("Again.")]);
    let project = project();
    let mut client = Client::start(&mut project.command(&["--endpoint", &model.url]), json!({}));
    let session = client.open(&project.root, json!([]));
    client.prompt(&session, "Look");
    wait_until("the summary is asked for", || model.requests().len() == 3);
    assert!(client.prompt(&session, "More").contains("Again."));
}

#[test]
fn a_refusal_changes_nothing_and_always_lasts_for_its_session() {
    let write = |path: &str| call("write_file", json!({"path": path, "content": "x\n"}));
    let model = Model::script([write("b"), write("c"), write("d"), say("Done."), write("e"), say("No.")]);
    let project = project();
    let (mut client, session) = Client::on(&project, &model, &[]);
    client.send_prompt(&session, "go");
    for option in ["reject_once", "allow_always"] {
        let question = client.next();
        client.choose(&question, option);
    }
    client.stops("end_turn");
    let created = &client.all("tool_call_update").last().unwrap()["content"][0];
    assert_eq!((&created["oldText"], &created["newText"]), (&Value::Null, &json!("x\n")));
    let second = client.open(&project.root, json!([]));
    client.send_prompt(&second, "go");
    let question = client.next();
    client.choose(&question, "made up");
    client.stops("end_turn");
    assert_eq!(["b", "c", "d", "e"].map(|name| project.exists(name)), [false, true, true, false]);
    client.leave();
}

#[test]
fn a_prompt_holds_text_pictures_links_and_embedded_files() {
    let (project, model) = (project(), Model::answering(|_| say("Seen.")));
    project.write("my notes.txt", "LINKED");
    let (mut client, session) = Client::on(&project, &model, &[]);
    let uri = |name: &str| format!("file://{}", project.path(name).display());
    let prompt = json!([
        {"type": "text", "text": "Compare"},
        {"type": "resource_link", "name": "notes", "uri": uri("my%20notes.txt")},
        {"type": "resource", "resource": {"uri": uri("a.txt"), "text": "UNSAVED"}},
        {"type": "resource_link", "name": "site", "uri": "https://example.org/page"},
        {"type": "image", "mimeType": "image/png", "data": PICTURE},
    ]);
    client.result("session/prompt", json!({"sessionId": session, "prompt": prompt}));
    for part in ["LINKED", "UNSAVED", "https://example.org/page", PICTURE] {
        assert!(model.heard(0).contains(part), "no {part} in {}", model.heard(0));
    }
    assert!(!model.heard(0).contains("zero"));
    client.leave();
}

#[test]
fn each_session_has_its_own_folder_servers_and_messages() {
    let read = || call("read_file", json!({"path": "a.txt"}));
    let model = Model::script([read(), say("One."), call("mcp_environment", json!({})), read(), say("Two.")]);
    let (first, second) = (project(), project());
    second.write("a.txt", "SECOND");
    let (mut client, plain) = Client::on(&first, &model, &["--yes"]);
    let environment = json!([{"name": "SHADE", "value": "${pale}"}]);
    let servers = json!([{"name": "notes", "command": "python3", "args": ["notes.py"], "env": environment}]);
    let equipped = client.open(&second.root, servers);
    client.prompt(&plain, "First question");
    client.prompt(&equipped, "Second question");
    let requests = model.requests();
    assert!(model.heard(1).contains("zero") && !requests[0].to_string().contains("mcp_echo"));
    assert!(model.heard(3).contains(r#""SHADE": "${pale}""#) && second.exists("plain.log"));
    assert!(model.heard(4).contains("SECOND") && !requests[4].to_string().contains("First question"));
    client.leave();
}

#[test]
fn a_cancel_ends_a_request_a_command_an_approval_and_a_waiting_prompt() {
    let model = Model::script([Response::hang(), long_command(), long_command(), say("Back.")]);
    let project = project();
    let (mut client, session) = Client::on(&project, &model, &[]);
    let cancel = json!({"sessionId": session});
    client.send_prompt(&session, "first");
    wait_until("the request", || model.requests().len() == 1);
    client.send_prompt(&session, "waiting");
    client.notify("session/cancel", cancel.clone());
    client.stops("cancelled");
    client.stops("cancelled");

    client.send_prompt(&session, "second");
    let question = client.next();
    client.notify("session/cancel", cancel.clone());
    client.stops("cancelled");
    // An answer that comes too late approves nothing.
    client.send_prompt(&session, "third");
    let next_question = client.next();
    client.choose(&question, "reject_once");
    client.choose(&next_question, "allow_once");
    wait_until("the command", || project.exists("pid"));
    client.notify("session/cancel", cancel.clone());
    client.stops("cancelled");
    wait_until("the command's end", || has_ended(&project, "pid"));

    client.notify("session/cancel", cancel);
    assert_eq!(client.prompt(&session, "fourth").trim(), "Back.");
    client.leave();
}

#[test]
fn a_wrong_message_gets_an_error_and_the_next_one_works() {
    let (project, model) =
        (project(), Model::script([Response::json(400, json!({"error": "bad day"})), say("Fine.")]));
    let (mut client, session) = Client::on(&project, &model, &["--verbose", "--json"]);
    for (line, code) in [
        ("{nonsense", -32700),
        ("[]", -32600),
        (r#"{"id": 1}"#, -32600),
        (r#"{"id": {}, "method": "x"}"#, -32600),
    ] {
        client.write(line);
        assert_eq!(client.next()["error"]["code"], code, "{line}");
    }
    client.notify("_unknown", json!({}));
    let prompt = |blocks: Value| json!({"sessionId": session, "prompt": blocks});
    for (method, params, code, cause) in [
        ("session/fly", json!({}), -32601, "session/fly"),
        ("session/new", json!({"cwd": "relative"}), -32602, "absolute"),
        ("session/new", json!({"cwd": project.path("none")}), -32602, "cannot open"),
        ("session/load", json!({"cwd": project.root, "sessionId": "../x", "mcpServers": []}), -32002, "../x"),
        ("session/prompt", json!({"sessionId": "other"}), -32002, "other"),
        ("session/prompt", prompt(json!([{"type": "audio"}])), -32602, "audio"),
        ("session/prompt", prompt(json!([{"type": "image", "data": "AAAA"}])), -32602, "PNG"),
        ("session/set_mode", json!({"sessionId": session, "modeId": "wild"}), -32602, "wild"),
        ("session/prompt", prompt(json!([{"type": "text", "text": "go"}])), -32603, "bad day"),
    ] {
        let error = client.request(method, params)["error"].take();
        assert!(error["code"] == code && error["message"].as_str().unwrap().contains(cause), "{error}");
    }
    assert_eq!(client.prompt(&session, "again").trim(), "Fine.");
    client.leave();
}

#[test]
fn when_the_editor_dies_no_child_is_left_and_the_conversation_can_be_loaded() {
    let read = call("read_file", json!({"path": "a.txt"}));
    let model = Model::script([read, say("It counts."), long_command(), say("Welcome back.")]);
    let project = project();
    let (mut client, session) =
        Client::on(&project, &model, &["--yes", "--mcp-stdio", "python3 notes.py parent"]);
    client.prompt(&session, "What is in there?");
    client.send_prompt(&session, "Now wait");
    wait_until("the command", || project.exists("pid"));
    client.leave();
    wait_until("the children's end", || has_ended(&project, "pid") && has_ended(&project, "helper.pid"));

    let mut client = Client::start(project.agent(&model).current_dir(&project.home), json!({}));
    let listed = client.result("session/list", json!({"cwd": project.root}))["sessions"].take();
    assert_eq!(
        json!([listed[0]["sessionId"], listed[0]["cwd"], listed[1]]),
        json!([session, project.root, null])
    );
    assert!(listed[0]["title"].as_str().unwrap().contains("What is in there"));
    client.result("session/load", json!({"sessionId": session, "cwd": project.root, "mcpServers": []}));
    assert_eq!(client.text("user_message_chunk"), "What is in there?Now wait");
    assert!(client.text("agent_message_chunk").contains("It counts."));
    let endings = client.all("tool_call_update");
    assert_eq!([&endings[0]["status"], &endings[1]["status"]], ["completed", "failed"]);
    client.prompt(&session, "And now?");
    assert!(model.requests()[3].to_string().contains("It counts."));
    client.result("session/close", json!({"sessionId": session}));
    assert_eq!(client.request("session/close", json!({"sessionId": session}))["error"]["code"], -32002);
    client.leave();
}

#[test]
fn modes_and_models_are_options_and_commands_are_offered() {
    let write = || call("write_file", json!({"path": "b.txt", "content": "new\n"}));
    let model = Model::script([write(), say("Wrote."), say("Hello Ada.")]);
    let project = project();
    let (mut client, session) = Client::on(&project, &model, &["--mcp-stdio", "python3 notes.py"]);
    let mut set = |option: &str, value: &str| {
        let params = json!({"sessionId": session, "configId": option, "value": value});
        client.result("session/set_config_option", params)["configOptions"].take()
    };
    set("model", "local");
    let options = set("mode", "auto");
    assert_eq!([&options[0]["currentValue"], &options[1]["currentValue"]], ["auto", "local"]);
    client.prompt(&session, "Write it");
    assert!(client.prompt(&session, "/diff").contains("+new"));
    assert!(client.prompt(&session, "/undo 3").contains("there is no task 3") && project.exists("b.txt"));
    assert!(client.prompt(&session, "/undo").contains("b.txt") && !project.exists("b.txt"));
    client.prompt(&session, "/notes:greet Ada");
    assert!(model.heard(2).contains("Greet Ada warmly.") && model.requests().len() == 3);
    assert!(client.prompt(&session, "/skill nothing").contains("there is no skill"));

    client.open(&project.root, json!([]));
    client.result("initialize", json!({"protocolVersion": 1}));
    let offered = client.all("available_commands_update")[0].to_string();
    assert!(
        ["\"undo\"", "\"compact\"", "notes:greet"].iter().all(|name| offered.contains(name)),
        "{offered}"
    );
    client.leave();
}

#[test]
fn an_editor_that_can_show_notices_and_forms_gets_them() {
    let (project, model) = (project(), Model::script([call("mcp_notes_echo", json!({})), say("Ordered.")]));
    let abilities = json!({"session": {"notices": {}}, "elicitation": {"form": {}}});
    let mut client = Client::start(project.agent(&model).arg("--yes"), abilities);
    let server = |name: &str, command: &str| json!({"name": name, "command": command, "args": ["notes.py", "curious"], "env": []});
    let session =
        client.open(&project.root, json!([server("notes", "python3"), server("lost", "no-such-program")]));
    client.send_prompt(&session, "go");
    let question = client.next();
    assert!(client.all("notice")[0]["title"].as_str().unwrap().contains("no-such-program"));
    client.choose(&question, "allow_once");
    let form = client.next();
    assert_eq!(form["params"]["message"], "count (integer)");
    client.answer(&form, json!({"action": "accept", "content": {"answer": "3"}}));
    client.stops("end_turn");
    assert!(model.heard(1).contains("{'count': 3}"));
    client.leave();
}

#[test]
#[ignore = "needs @agentclientprotocol/sdk and jsonschema"]
fn every_message_of_those_tests_fits_the_official_schema() {
    client::VALIDATES.set(true);
    a_turn_streams_its_text_and_calls_and_asks_with_a_diff();
    a_refusal_changes_nothing_and_always_lasts_for_its_session();
    a_prompt_holds_text_pictures_links_and_embedded_files();
    each_session_has_its_own_folder_servers_and_messages();
    a_cancel_ends_a_request_a_command_an_approval_and_a_waiting_prompt();
    a_wrong_message_gets_an_error_and_the_next_one_works();
    when_the_editor_dies_no_child_is_left_and_the_conversation_can_be_loaded();
    modes_and_models_are_options_and_commands_are_offered();
    an_editor_that_can_show_notices_and_forms_gets_them();
}

#[test]
#[ignore = "needs acpx, @agentclientprotocol/sdk and jsonschema"]
fn acpx_runs_a_task_and_its_answer_to_the_approval_holds() {
    for (policy, expected) in [("--approve-all", "zero\ntwo\n"), ("--deny-all", "zero\none\n")] {
        let (project, model) = (project(), Model::script([edit(), say("That is all.")]));
        let agent = format!("'{}' --acp --no-distill --endpoint {}", binary(), model.url);
        let mut acpx = project.program("acpx");
        let run =
            run(acpx.args(["--agent", &agent, policy, "--format", "json", "exec", "Count on in a.txt"]));
        client::validate(&run.says("session/request_permission").says("end_turn").stdout);
        assert_eq!(project.read("a.txt"), expected);
    }
}

#[test]
fn restarts_change_nothing_in_a_long_day() {
    crate::day::restarts_change_nothing(&|project, model, lines| {
        let mut client = Client::start(project.agent(model).args(crate::day::FLAGS), json!({}));
        let listed = client.result("session/list", json!({"cwd": project.root}));
        let session = match listed["sessions"][0]["sessionId"].as_str() {
            Some(id) => {
                client
                    .result("session/load", json!({"sessionId": id, "cwd": project.root, "mcpServers": []}));
                id.into()
            }
            None => client.open(&project.root, json!([])),
        };
        let shown = |update: &Value| {
            format!("{} {} {}\n", update["sessionUpdate"], update["title"], update["content"])
        };
        let view = client.updates.iter().map(shown).collect();
        lines.iter().for_each(|line| drop(client.prompt(&session, line)));
        view
    });
}

#[test]
fn closing_a_session_stops_its_turn() {
    let (reply, _release) = crate::repl::paused(json!({"choices": []}), json!({}));
    let (project, model) = (Project::new(), Model::script([reply]));
    let (mut client, session) = Client::on(&project, &model, &[]);
    client.send_prompt(&session, "Think");
    wait_until("the request", || model.requests().len() == 1);
    client.send("session/close", json!({"sessionId": session}));
    client.stops("cancelled");
    assert_eq!(client.next()["result"], json!({}));
}
