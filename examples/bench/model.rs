//! A model that answers at once from a script, and times the agent between its replies.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

pub type Call = (&'static str, Value);

#[derive(Default)]
pub struct Script {
    /// Each is a reply of its own, and a text follows the last.
    calls: Vec<Call>,
    replied_at: Option<Instant>,
    /// From each call's sending to the arrival of the request with its result.
    pub gaps: Vec<Duration>,
    pub last_request: Vec<u8>,
}

pub struct Model {
    pub url: String,
    script: Arc<Mutex<Script>>,
}

impl Model {
    pub fn start() -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let model = Self { url: format!("http://{}/v1", listener.local_addr()?), script: Arc::default() };
        let script = model.script.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().map_while(Result::ok) {
                let script = script.clone();
                std::thread::spawn(move || serve(stream, &script));
            }
        });
        Ok(model)
    }

    /// Sets the calls of the next run, and gives what the last run left.
    pub fn replace_script(&self, calls: &[Call]) -> Script {
        let next = Script { calls: calls.iter().rev().cloned().collect(), ..Script::default() };
        std::mem::replace(&mut self.script.lock().unwrap(), next)
    }
}

fn serve(mut stream: TcpStream, script: &Mutex<Script>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream.try_clone()?);
    loop {
        let lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let head: Vec<String> = lines.map(|line| line.to_lowercase()).collect();
        let Some(target) = head.first().and_then(|line| line.split(' ').nth(1)) else { return Ok(()) };
        let length = head.iter().find_map(|line| line.strip_prefix("content-length:")?.trim().parse().ok());
        let mut request = vec![0; length.unwrap_or(0)];
        reader.read_exact(&mut request)?;
        let (status, kind, body) = match target {
            "/v1/chat/completions" => (200, "text/event-stream", reply(&mut script.lock().unwrap(), request)),
            "/v1/models" => (200, "application/json", json!({"data": [{"id": "local"}]}).to_string()),
            _ => (404, "text/plain", String::new()),
        };
        let head = format!("HTTP/1.1 {status} X\r\nContent-Type: {kind}\r\nContent-Length: {}", body.len());
        stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;
    }
}

fn reply(script: &mut Script, request: Vec<u8>) -> String {
    script.gaps.extend(script.replied_at.take().map(|sent| sent.elapsed()));
    script.last_request = request;
    let call = script.calls.pop();
    let delta = call.as_ref().map_or(json!({"content": "Hello."}), |(name, arguments)| {
        let function = json!({"name": name, "arguments": arguments.to_string()});
        let id = format!("call{:05}", script.calls.len());
        json!({"tool_calls": [{"index": 0, "id": id, "function": function}]})
    });
    let chunk = json!({"choices": [{"delta": delta, "finish_reason": "stop"}]});
    script.replied_at = call.map(|_| Instant::now());
    format!("data: {chunk}\n\ndata: [DONE]\n\n")
}
