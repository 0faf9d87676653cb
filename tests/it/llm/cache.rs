//! A local server never has to read the same tokens twice.

use super::*;
use crate::repl::pty::Terminal;

/// A llama.cpp with a large model.
fn llama(mut answer: impl FnMut(&Value) -> Response + Send + 'static) -> Model {
    let server = Server::start(move |request| match request.target.as_str() {
        "/v1/chat/completions" => answer(&request.json()),
        "/v1/models" => Response::json(200, json!({"data": [{"id": "m", "owned_by": "llamacpp"}]})),
        _ => refuse(404, ""),
    });
    Model { url: format!("{}/v1", server.url), server }
}

fn messages(request: &Value) -> &[Value] {
    request["messages"].as_array().unwrap()
}

#[test]
fn a_new_group_extends_the_request_and_is_called_through_a_listed_tool() {
    let mut replies = [
        call("enable_tools", json!({"group": "data"})),
        call("use_tool", json!({"name": "read_json", "arguments": {"path": "a.json"}})),
        call("use_tool", json!({"name": "read_json", "arguments": [1]})),
        say("Walnut."),
    ]
    .into_iter();
    let model = llama(move |_| replies.next().unwrap());
    Project::with(&[("a.json", "[\"walnut\"]")]).ask(&model, &[], "Well?").success();
    let requests = model.requests();
    for pair in requests.windows(2) {
        assert_eq!(pair[0]["tools"], pair[1]["tools"]);
        assert!(messages(&pair[1]).starts_with(messages(&pair[0])));
    }
    assert!(model.heard(1).contains("use_tool:\n{\"name\":\"read_json\""), "{}", model.heard(1));
    assert!(model.heard(2).contains("walnut") && model.heard(3).contains("must be a JSON object"));
    let replayed = &messages(&requests[2]).iter().nth_back(1).unwrap()["tool_calls"][0]["function"];
    let arguments = json!({"name": "read_json", "arguments": {"path": "a.json"}}).to_string();
    assert_eq!(*replayed, json!({"name": "use_tool", "arguments": arguments}));
}

#[test]
fn the_opening_is_the_same_in_every_project_and_for_every_task() {
    for mode in [["--tool-mode", "native"], ["--tool-mode", "text"]] {
        let model = llama(|_| say("Fine."));
        Project::new().ask(&model, &mode, "Well?");
        Project::with(&[("AGENTS.md", "Be brief.")]).ask(&model, &mode, "Unzip a.zip and show the git log");
        let [first, second] = &[model.requests().remove(0), model.requests().pop().unwrap()];
        let opening = &messages(first)[..messages(first).len() - 1];
        assert!(first["tools"] == second["tools"] && messages(second).starts_with(opening), "{mode:?}");
    }
}

#[test]
fn side_requests_keep_the_opening() {
    let project = Project::with(&[("a.txt", "walnut")]);
    let mut step = 0;
    let model = llama(move |request| {
        step += 1;
        let asked = messages(request).last().unwrap()["content"].as_str().unwrap();
        let function = json!({"name": "read_file", "arguments": format!("{{\"path\": \"f{step}\"}}")});
        let calls = json!([{"index": 0, "id": format!("call{step:05}"), "function": function}]);
        match step {
            _ if asked.contains("Summarise this log") => say("The gist so far."),
            28.. => say("Read."),
            _ => chunks(&[json!({"content": "Some words. ".repeat(200), "tool_calls": calls})], "tool_calls"),
        }
    });
    project.run(&["--endpoint", &model.url, "--context", "12000", "Read them"]).success();
    let requests = model.requests();
    for request in &requests {
        assert_eq!(
            (&request["tools"], &messages(request)[0]),
            (&requests[0]["tools"], &messages(&requests[0])[0])
        );
    }
    let [.., answer, summary] = &requests[..] else { panic!() };
    assert!(
        answer.to_string().contains("The gist so far.") && messages(summary).starts_with(messages(answer))
    );
}

#[test]
fn the_repl_has_only_a_local_server_read_ahead_and_does_not_wait_for_it() {
    let answer = |request: &Value| if request["max_tokens"] == 1 { Response::hang() } else { say("Fine.") };
    for (model, count) in [(llama(answer), 2), (Model::answering(answer), 1)] {
        let project = Project::new();
        Terminal::start(project.agent(&model).args(["--assist", "on"]), 80)
            .prompts(">")
            .enter("Well?", "chose nothing from the menu");
        let requests = model.requests();
        assert_eq!(requests.len(), count);
        let opening = &messages(&requests[0])[..messages(&requests[0]).len() - 1];
        assert!(opening.len() > 2 && messages(&requests[count - 1]).starts_with(opening));
    }
}
