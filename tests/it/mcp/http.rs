//! The MCP client over Streamable HTTP.

use super::names;
use crate::support::*;

/// What a server with one tool, `echo`, gives for a request.
fn result(request: &Value) -> Value {
    let schema = json!({"properties": {"text": {"type": "string", "x-mcp-header": "Text"}}});
    let result = match request["method"].as_str().unwrap_or_default() {
        "initialize" => {
            json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {"listChanged": true}}})
        }
        "tools/list" => json!({"tools": [{"name": "echo", "inputSchema": schema}]}),
        _ => json!({"content": [], "structuredContent": {"echoed": request["params"]["arguments"]}}),
    };
    json!({"jsonrpc": "2.0", "id": request["id"], "result": result})
}

/// A server with sessions. `special` may answer a message first.
fn server(mut special: impl FnMut(&Value) -> Option<Response> + Send + 'static) -> Server {
    let mut sessions = 0;
    Server::start(move |request| {
        let message = serde_json::from_slice(&request.body).unwrap_or_default();
        if let Some(response) = special(&message) {
            return response;
        }
        if message["id"].is_null() || message["method"].is_null() {
            return Response::new(202, &[], "");
        }
        sessions += u32::from(message["method"] == "initialize");
        let headers = [("Content-Type", "application/json"), ("Mcp-Session-Id", &sessions.to_string())];
        Response::new(200, &headers, result(&message).to_string())
    })
}

fn answer(request: &Value, result: Value) -> Response {
    Response::json(200, json!({"jsonrpc": "2.0", "id": request["id"], "result": result}))
}

fn with_tools(tools: Value) -> Server {
    server(move |message| {
        (message["method"] == "tools/list").then(|| answer(message, json!({"tools": tools})))
    })
}

fn echo(server: &Server) -> Run {
    Project::new().tool_with(&["--yes", "--mcp", &server.url], "mcp_echo", json!({"text": "é"}))
}

fn calls_to(server: &Server) -> Vec<Request> {
    let is_call = |request: &Request| request.method == "POST" && request.json()["method"] == "tools/call";
    server.requests().into_iter().filter(is_call).collect()
}

#[test]
fn a_session_is_carried_with_its_version_and_closed() {
    let server = server(|_| None);
    echo(&server).success().says(r#"{"echoed":{"text":"é"}}"#);
    let requests = server.requests();
    assert_eq!(requests[0].header("Accept"), Some("application/json, text/event-stream"));
    for later in &requests[2..] {
        assert_eq!(later.header("Mcp-Session-Id"), Some("1"));
        assert_eq!(later.header("MCP-Protocol-Version"), Some("2025-06-18"));
    }
    assert_eq!(requests.last().unwrap().method, "DELETE");
}

#[test]
fn a_stream_may_use_crlf_and_carry_a_ping_first() {
    let server = server(|message| {
        let ping = json!({"jsonrpc": "2.0", "id": message["id"], "method": "ping"});
        let events = format!(
            "id: 0\r\ndata:\r\n\r\n: hi\r\n\r\ndata: {ping}\r\n\r\ndata: {}\r\n\r\n",
            result(message)
        );
        (message["method"] == "tools/call").then(|| Response::sse(events))
    });
    echo(&server).success().says("echoed");
    assert!(
        server
            .requests()
            .iter()
            .any(|request| request.method == "POST" && request.json()["result"] == json!({}))
    );
}

#[test]
fn an_expired_session_is_opened_again_once() {
    for (expiries, code) in [(1, 0), (9, 1)] {
        let mut expiries = 0..expiries;
        let server = server(move |message| {
            (message["method"] == "tools/call" && expiries.next().is_some())
                .then(|| Response::new(404, &[], ""))
        });
        echo(&server).exits(code);
        let calls = calls_to(&server);
        assert_eq!(
            calls.iter().map(|call| call.header("Mcp-Session-Id").unwrap()).collect::<Vec<_>>(),
            ["1", "2"]
        );
        let is_opening =
            |request: &&Request| request.method == "POST" && request.json()["method"] == "initialize";
        assert!(
            server
                .requests()
                .iter()
                .filter(is_opening)
                .all(|opening| opening.header("Mcp-Session-Id").is_none())
        );
    }
}

#[test]
fn a_call_that_breaks_off_is_not_repeated() {
    let server =
        server(|message| (message["method"] == "tools/call").then(|| Response::sse(": working\n\n")));
    echo(&server).exits(1).says("without an MCP answer");
    assert_eq!(calls_to(&server).len(), 1);
}

#[test]
fn a_stateless_server_gets_its_routing_headers_and_another_round() {
    let server = server(|message| {
        let again =
            json!({"id": message["id"], "result": {"resultType": "input_required", "requestState": "s"}});
        match message["method"].as_str() {
            Some("server/discover") => Some(answer(message, json!({"supportedVersions": ["2026-07-28"]}))),
            Some("tools/call") if message["params"]["requestState"] != "s" => {
                Some(Response::json(200, again))
            }
            _ => None,
        }
    });
    echo(&server).success().says("echoed");
    let call = &calls_to(&server)[1];
    let headers =
        ["MCP-Protocol-Version", "Mcp-Method", "Mcp-Name", "Mcp-Param-Text"].map(|name| call.header(name));
    assert_eq!(headers, ["2026-07-28", "tools/call", "echo", "=?base64?w6k=?="].map(Some));
    assert_eq!(call.json()["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"], "2026-07-28");
}

#[test]
fn a_list_that_may_change_is_fetched_again_after_a_call() {
    let mut was_called = false;
    let server = server(move |message| {
        was_called |= message["method"] == "tools/call";
        let grown = json!({"id": message["id"], "result": {"tools": [{"name": "grown"}]}});
        (was_called && message["method"] == "tools/list").then(|| Response::json(200, grown))
    });
    let model = Model::script([call("mcp_echo", json!({})), say("Done.")]);
    Project::new().ask(&model, &["--yes", "--all-tools", "--mcp", &server.url], "go").success();
    assert!(model.requests()[1]["tools"].to_string().contains("mcp_grown"));
}

#[test]
fn a_header_goes_only_to_its_own_server_and_is_never_shown() {
    let refuses = server(|_| Some(Response::new(401, &[], "bad token hunter2")));
    let (works, project) = (server(|_| None), Project::new());
    let mut command = project.command(&["--list-tools", "--verbose", "--mcp-header", "X-Team: blue"]);
    command.args([
        "--mcp",
        &refuses.url,
        "--mcp-header",
        "Authorization: Bearer ${VAULT}",
        "--mcp",
        &works.url,
    ]);
    let run = run(command.env("VAULT", "hunter2"))
        .success()
        .says("401 bad token [secret]")
        .says("OAuth")
        .never_says("hunter2");
    assert_eq!(names(&run), ["mcp_127_0_0_1_2_echo"]);
    let sent = |server: &Server| {
        ["X-Team", "Authorization"].map(|name| server.requests()[0].header(name).map(String::from))
    };
    assert_eq!(sent(&refuses), [Some("blue".into()), Some("Bearer hunter2".into())]);
    assert_eq!(sent(&works), [Some("blue".into()), None]);
}

#[test]
fn a_redirect_is_followed_only_within_the_origin() {
    let elsewhere = server(|_| None);
    for (location, code) in [("/mcp/".to_owned(), 0), (elsewhere.url.clone(), 1)] {
        let server = Server::start(move |request| match request.target.as_str() {
            "/mcp/" => Response::json(200, result(&request.json())),
            _ => Response::new(307, &[("Location", &location)], ""),
        });
        let project = Project::new();
        run(project.command(&["--yes", "--tool", "mcp_echo"]).env("CSAGENT_MCP_URL", &server.url))
            .exits(code);
    }
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn a_reply_that_breaks_off_is_resumed_from_its_last_whole_event() {
    let mut call = Value::Null;
    let server = Server::start(move |request| {
        let message: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        match request.header("Last-Event-ID") {
            Some("7") => Response::sse(format!("data: {}\n\n", result(&call))),
            _ if message["method"] == "tools/call" => {
                call = message;
                Response::sse("id: 7\nretry: 10\ndata:\n\nid: 8\ndata: {\"jsonrpc\":")
            }
            _ => Response::json(200, result(&message)),
        }
    });
    echo(&server).success().says("echoed");
    assert_eq!(calls_to(&server).len(), 1);
}

#[test]
fn arguments_reach_the_server_unchanged() {
    let properties = json!({"any": {}, "path": {"type": ["string", "null"]}, "count": {"type": "integer"}});
    let server = with_tools(json!([{"name": "echo", "inputSchema": {"properties": properties}}]));
    let sent = |arguments: Value| {
        Project::new().tool_with(&["--yes", "--mcp", &server.url], "mcp_echo", arguments).success();
        calls_to(&server).last().unwrap().json()["params"]["arguments"].take()
    };
    for any in [json!(5), json!("5"), json!({"a": [1]}), Value::Null] {
        for arguments in [json!({"any": any, "path": null}), json!({"file": "a", "any": any})] {
            assert_eq!(sent(arguments.clone()), arguments);
        }
    }
    assert_eq!(sent(json!({"count": "5"})), json!({"count": 5}));
}

#[test]
fn a_schema_is_whole_until_the_model_server_refuses_it() {
    let schema =
        json!({"type": "object", "properties": {"a": {"$ref": "#/$defs/A"}}, "$defs": {"A": {"const": 1}}});
    let server = with_tools(json!([{"name": "echo", "inputSchema": schema}]));
    let model = Model::answering(|request| match request.to_string().contains("$ref") {
        true => Response::json(400, json!({"error": "Unknown name \"$ref\" at 'tools[0].parameters'"})),
        false => say("Fine."),
    });
    Project::new().ask(&model, &["--mcp", &server.url], "go").success();
    let offered = |index: usize| {
        model.requests()[index]["tools"].as_array().unwrap().iter().nth_back(1).unwrap()["function"]["parameters"].clone()
    };
    assert_eq!(offered(0), schema);
    assert_eq!(offered(1)["properties"]["a"], json!({"type": "integer", "enum": [1]}));
}

#[test]
fn a_handshake_may_answer_with_the_newest_version_and_give_instructions() {
    let server = server(|message| {
        let greeting = json!({"protocolVersion": "2026-07-28", "instructions": "Echo twice."});
        (message["method"] == "initialize").then(|| answer(message, greeting))
    });
    let model = Model::script([call("mcp_echo", json!({})), say("Done.")]);
    Project::new().ask(&model, &["--yes", "--mcp", &server.url], "go").success();
    assert!(model.requests()[0].to_string().contains("Echo twice."));
    assert_eq!(calls_to(&server)[0].header("Mcp-Name"), Some("echo"));
}

#[test]
fn too_many_tools_are_cut_with_a_warning_and_come_in_parts() {
    let server = with_tools((0..1001).map(|index| json!({"name": format!("t{index}")})).collect());
    let enable = |group: &str| call("enable_tools", json!({"group": group}));
    let mut replies = [enable("mcp_127_0_0_1"), enable("mcp_127_0_0_1.3"), say("Done.")].into_iter();
    let model = Model::answering(move |request| {
        if request["tools"].as_array().unwrap().len() <= 128 {
            return replies.next().unwrap();
        }
        let message =
            "Invalid 'tools': array too long. Expected an array with maximum length 128, but got more.";
        Response::json(400, json!({"error": {"message": message, "code": "array_above_max_length"}}))
    });
    let flags = ["--context", "1000000", "--mcp", &server.url];
    Project::new().ask(&model, &flags, "go").success().says("only its first 1000 tools");
    let offers = |index: usize, name: &str| model.requests()[index].to_string().contains(name);
    assert!(!offers(1, "mcp_t0") && offers(2, "mcp_t0") && offers(3, "mcp_t200") && offers(3, "read_file"));
}
