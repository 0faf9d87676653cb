//! Replies in every framing, and what is tried again.

use std::io::{Read, Write};

use super::*;

const STREAM_HEAD: &str = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n";

fn write_piece(arguments: &str) -> Value {
    delta(
        json!({"tool_calls": [{"index": 0, "id": "a", "function": {"name": "write_file", "arguments": arguments}}]}),
    )
}

#[test]
fn every_framing_gives_the_answer() {
    let stream = events(&[delta(json!({"content": "那 "})), delta(json!({"content": "été"})), stop()]);
    let whole = json!({"choices": [{"message": {"content": "那 été"}}]});
    let trickled = format!("{STREAM_HEAD}{}", stream.replace('\n', "\r\n"));
    let held_open = format!("{STREAM_HEAD}{stream}");
    for reply in [
        Response::sse(format!(": PROCESSING\n\ndata: ping\n\n{}", stream.replace("data: ", "data:"))),
        Response::sse(stream.replace("\n\n", "\n")),
        Response::new(200, &[], stream.replace('\n', "\r")),
        Response::sse(format!("\n \n{whole:#}")),
        Response::raw(move |socket| {
            socket.set_nodelay(true).unwrap();
            trickled.bytes().for_each(|byte| socket.write_all(&[byte]).unwrap());
        }),
        Response::raw(move |socket| drop((socket.write_all(held_open.as_bytes()), socket.read(&mut [0])))),
    ] {
        assert_eq!(project().ask(&Model::script([reply]), &[], "Well?").success().stdout, "那 été\n");
    }
}

#[test]
fn a_plain_reply_may_hold_calls_with_objects_for_arguments() {
    let read = json!({"function": {"name": "read_file", "arguments": {"path": "a.txt"}}});
    let calls = json!([{"function": {"name": "list_dir", "arguments": ""}}, read]);
    let reply =
        json!({"choices": [{"message": {"content": null, "tool_calls": calls}, "finish_reason": "stop"}]});
    let model = Model::script([Response::json(200, reply), say("Fine.")]);
    project().ask(&model, &[], "Well?").success();
    assert!(model.heard(1).contains("MARK"));
    let replayed = &model.requests()[1]["messages"][2];
    assert_eq!(replayed["tool_calls"][0]["function"]["arguments"], "{}");
    assert_eq!(replayed["tool_calls"][1]["function"]["arguments"], r#"{"path":"a.txt"}"#);
    assert_eq!(replayed["content"], "");
}

#[test]
fn a_reply_that_breaks_off_is_asked_again_and_runs_nothing() {
    let call = events(&[write_piece(r#"{"path":"b.txt","content":"x"}"#)]);
    let in_chunk = format!("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nFFF\r\n{call}");
    for broken in [
        Response::sse(&call),
        Response::sse(format!("{call}data: {{\"choices\":[{{\"del")),
        Response::sse(
            call.clone() + &events(&[json!({"choices": [], "error": {"message": "upstream died"}})]),
        ),
        Response::sse(format!("{call}event: error\ndata: overloaded\n\ndata: [DONE]\n\n")),
        Response::raw(move |socket| drop(socket.write_all(in_chunk.as_bytes()))),
        Response::raw(|socket| drop(socket.write_all(b"\x00\xFFnot http\r\n\r\n"))),
        Response::raw(|_| {}),
        Response::new(200, &[], "<html>"),
        Response::new(200, &[], "{\"choices\":[{\"message\":{\"content\":\"a"),
        Response::new(502, &[], "Bad Gateway"),
        Response::json(500, json!({"error": "error parsing tool call: raw='{}]'"})),
        refuse(429, "slow down"),
    ] {
        let (project, model) = (project(), Model::script([broken, say("Fine.")]));
        assert_eq!(project.ask(&model, &["--yes"], "Well?").success().stdout, "Fine.\n");
        assert_eq!(model.requests()[0], model.requests()[1]);
        assert!(!project.exists("b.txt"));
    }
}

#[test]
fn a_call_cut_by_the_output_limit_is_not_completed() {
    let cut = Response::sse(events(&[write_piece(r#"{"path":"b.txt","content":"half"#), stop()]));
    let (project, model) = (project(), Model::script([cut, say("I cannot.")]));
    project.ask(&model, &["--yes"], "Well?");
    assert!(
        !project.exists("b.txt")
            && model.heard(1).contains("smaller pieces")
            && model.heard(1).contains("half")
    );
    assert_eq!(model.requests()[1]["messages"][2]["tool_calls"][0]["function"]["arguments"], "{}");
}

#[test]
fn retries_are_counted_and_the_last_error_says_what_to_do() {
    let model = Model::answering(|_| refuse(503, "all\nbusy"));
    let failed = project().ask(&model, &["--max-retries", "3"], "Well?").exits(1);
    failed.says("503: all busy").says("attempt 3 of 3").says("What to do");
    assert_eq!(model.requests().len(), 3);
}

#[test]
fn what_cannot_get_better_is_not_tried_again() {
    let later = Response::new(429, &[("Retry-After", "7200")], "");
    let moved = Response::new(308, &[("Location", "https://new.test/v1")], "");
    for (reply, words) in [
        (refuse(500, "Jinja Exception: roles must alternate"), "template"),
        (refuse(404, "no model x"), "--model"),
        (Response::json(429, json!({"error": {"code": "insufficient_quota", "message": "pay"}})), "credit"),
        (Response::json(400, json!([{"error": {"message": "in an array"}}])), "400: in an array"),
        (later, "120 minutes"),
        (moved, "https://new.test/v1"),
        (Response::hang(), "--timeout"),
    ] {
        let model = Model::script([reply]);
        let timeout = if words == "--timeout" { "1" } else { "60" };
        project().ask(&model, &["--model", "local", "--timeout", timeout], "Well?").exits(1).says(words);
        assert!(model.requests().len() <= 1);
    }
}

#[test]
fn retry_after_replaces_the_back_off() {
    let model = Model::script([Response::new(429, &[("Retry-After", "0.2")], ""), say("Fine.")]);
    project().ask(&model, &[], "Well?").success().says("retrying in 0.2 s");
}

#[test]
fn an_interrupt_ends_a_silent_request_and_a_back_off() {
    for reply in [Response::hang(), Response::new(503, &[("Retry-After", "290")], "")] {
        let (project, model) = (project(), Model::script([reply]));
        let mut command = project.agent(&model);
        let mut child =
            command.args(["--prompt", "Well?"]).stderr(std::process::Stdio::null()).spawn().unwrap();
        wait_until("the request", || !model.requests().is_empty());
        project.sh(&format!("kill -INT {}", child.id()));
        wait_until("the exit", || child.try_wait().unwrap().is_some());
        assert_eq!(child.wait().unwrap().code(), Some(130));
    }
}

#[test]
fn each_request_extends_the_last_byte_for_byte() {
    let thinking = Response::sse(events(&[delta(json!({"reasoning": "hm"})), write_piece("{}"), stop()]));
    let model = Model::script([read_call(), thinking, call("list_dir", json!({})), say("Fine.")]);
    project().ask(&model, &[], "Well?");
    let bodies: Vec<_> =
        model.server.requests().into_iter().filter(|request| request.method == "POST").collect();
    assert!(bodies.len() >= 4);
    for pair in bodies.windows(2) {
        assert!(pair[1].body.starts_with(pair[0].body.strip_suffix(b"]}").unwrap()));
    }
}

#[test]
fn a_kept_connection_that_the_server_closes_is_replaced_without_a_word() {
    let body = json!({"choices": [{"message": {"content": ""}, "finish_reason": "stop"}]}).to_string();
    let closes_on_reuse = Response::raw(move |socket| {
        write!(socket, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
        let _next_request = socket.read(&mut [0; 16]);
    });
    let model = Model::script([closes_on_reuse, say("Fine.")]);
    let run = project().ask(&model, &["--max-retries", "1"], "Well?").success();
    assert_eq!((&*run.stdout, &*run.stderr), ("Fine.\n", ""));
}
