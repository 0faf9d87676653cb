//! The model's wire, from the real binary to scripted servers.

mod cache;
mod endpoints;
mod gguf;
mod hosted;
mod network;
mod ollama;
mod probes;
mod quickstart;
mod quirks;
mod real;
mod streams;

use std::net::{TcpListener, TcpStream};

use crate::support::*;

fn refuse(status: u16, message: &str) -> Response {
    Response::json(status, json!({"error": {"message": message}}))
}

/// Each value as an event, and nothing after them.
fn events(chunks: &[Value]) -> String {
    chunks.iter().map(|chunk| format!("data: {chunk}\n\n")).collect()
}

fn delta(delta: Value) -> Value {
    json!({"choices": [{"delta": delta}]})
}

fn stop() -> Value {
    json!({"choices": [{"delta": {}, "finish_reason": "stop"}]})
}

/// A project with one file that the prompt does not name.
fn project() -> Project {
    Project::with(&[("a.txt", "MARK\n")])
}

fn read_call() -> Response {
    call("read_file", json!({"path": "a.txt"}))
}

fn messages(request: &Value) -> &[Value] {
    request["messages"].as_array().unwrap()
}

/// A port that refuses connections, and that no other test can take while the sockets live.
fn closed_port() -> (u16, (TcpListener, TcpStream)) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let stream = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    (stream.local_addr().unwrap().port(), (listener, stream))
}

/// One question to whichever endpoint the flags and variables lead to.
fn ask_with(flags: &[&str], variables: &[(&str, &str)]) -> Run {
    let project = project();
    let mut command = project.command(&["--no-memory", "--retry-delay", "1", "--prompt", "Well?"]);
    run(command.args(flags).envs(variables.iter().copied()))
}
