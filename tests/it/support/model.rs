//! The fake model: an OpenAI-compatible server with one model, `local`.

use serde_json::{Value, json};

use super::{Response, Server};

pub struct Model {
    /// The base address, ending in `/v1`.
    pub url: String,
    pub server: Server,
}

impl Model {
    /// Gives these replies in order, then refuses.
    pub fn script(replies: impl IntoIterator<Item = Response>) -> Self {
        let mut replies = replies.into_iter().collect::<Vec<_>>().into_iter();
        let refusal = || Response::json(400, json!({"error": {"message": "the script has ended"}}));
        Self::answering(move |_| replies.next().unwrap_or_else(refusal))
    }

    /// Answers each chat request from its body.
    pub fn answering(mut answer: impl FnMut(&Value) -> Response + Send + 'static) -> Self {
        let server = Server::start(move |request| match request.target.as_str() {
            "/v1/chat/completions" => answer(&request.json()),
            "/v1/models" => Response::json(200, json!({"data": [{"id": "local"}]})),
            _ => Response::new(404, &[], ""),
        });
        Self { url: format!("{}/v1", server.url), server }
    }

    /// The bodies of the chat requests so far.
    pub fn requests(&self) -> Vec<Value> {
        let requests = self.server.requests().into_iter();
        requests
            .filter(|request| request.target.ends_with("/chat/completions"))
            .map(|chat| chat.json())
            .collect()
    }

    /// The text of the newest message of the request with this index.
    pub fn heard(&self, index: usize) -> String {
        let request = &self.requests()[index];
        let content = &request["messages"].as_array().unwrap().last().unwrap()["content"];
        content.as_str().map_or_else(|| content.to_string(), String::from)
    }
}

/// A stream of these deltas, then the finish reason.
pub fn chunks(deltas: &[Value], finish_reason: &str) -> Response {
    let choices = deltas.iter().map(|delta| json!({"delta": delta}));
    let choices = choices.chain([json!({"delta": {}, "finish_reason": finish_reason})]);
    let events: String =
        choices.map(|choice| format!("data: {}\n\n", json!({"choices": [choice]}))).collect();
    Response::sse(events + "data: [DONE]\n\n")
}

/// A text reply, streamed word by word.
pub fn say(text: &str) -> Response {
    chunks(&text.split_inclusive(' ').map(|word| json!({"content": word})).collect::<Vec<_>>(), "stop")
}

pub fn call(name: &str, arguments: Value) -> Response {
    calls(&[(name, arguments)])
}

pub fn calls(calls: &[(&str, Value)]) -> Response {
    static COUNT: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);
    let deltas = calls.iter().enumerate().map(|(index, (name, arguments))| {
        let id = format!("call{:05}", COUNT.fetch_add(1, std::sync::atomic::Ordering::Relaxed));
        let function = json!({"name": name, "arguments": arguments.to_string()});
        json!({"tool_calls": [{"index": index, "id": id, "type": "function", "function": function}]})
    });
    chunks(&deltas.collect::<Vec<_>>(), "tool_calls")
}
