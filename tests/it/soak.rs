//! One long task against a server that fails in every way, in a seeded order.

use std::io::Write;
use std::process::Stdio;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use crate::support::*;

const STEPS: usize = 2000;
/// By this step the conversation has filled the window many times, so memory has found its level.
const WARM_STEP: usize = 400;
const WINDOW: usize = 6000;
const ALLOWED_GROWTH_KIB: usize = 1024;

#[derive(Debug)]
struct Sample {
    memory_kib: usize,
    descriptors: usize,
    children: String,
}

impl Sample {
    /// `None` on a system without Linux's `/proc`.
    fn of(process: u32) -> Option<Self> {
        let read = |name: &str| std::fs::read_to_string(format!("/proc/{process}/{name}"));
        let status = read("status").ok()?;
        let memory = status.lines().find_map(|line| line.strip_prefix("RssAnon:"))?;
        Some(Self {
            memory_kib: memory.trim().trim_end_matches(" kB").parse().ok()?,
            descriptors: std::fs::read_dir(format!("/proc/{process}/fd")).ok()?.count(),
            children: read(&format!("task/{process}/children")).unwrap_or_default(),
        })
    }
}

#[derive(Default)]
struct Script {
    seed: u64,
    steps: usize,
    faults: usize,
    faults_in_a_row: usize,
    overflows: usize,
    invalid: Vec<String>,
    samples: Vec<Sample>,
}

/// What a strict server would refuse in this request.
fn flaw(request: &Value) -> Option<&'static str> {
    let messages = request["messages"].as_array()?;
    let (mut unanswered, mut users_turn) = (Vec::<&Value>::new(), true);
    for (position, message) in messages.iter().enumerate() {
        let (role, calls) = (message["role"].as_str(), message["tool_calls"].as_array());
        if role == Some("tool") {
            if unanswered.is_empty() || *unanswered.remove(0) != message["tool_call_id"] {
                return Some("a result without its call");
            }
            continue;
        }
        if !unanswered.is_empty() {
            return Some("a call without its result");
        }
        for call in calls.into_iter().flatten() {
            let arguments = call["function"]["arguments"].as_str().unwrap_or_default();
            if !serde_json::from_str::<Value>(arguments).is_ok_and(|parsed| parsed.is_object()) {
                return Some("arguments that are not an object");
            }
            unanswered.push(&call["id"]);
        }
        match role {
            Some("system") if position == 0 => {}
            Some("assistant") if calls.is_some() => {}
            _ if message["content"].as_str().is_none_or(str::is_empty) => return Some("an empty message"),
            _ if role == Some(if users_turn { "user" } else { "assistant" }) => users_turn = !users_turn,
            _ => return Some("roles out of turn"),
        }
    }
    (!unanswered.is_empty()).then_some("a last call without its result")
}

fn raw_call(name: &str, arguments: &str) -> Value {
    json!({"tool_calls": [{"index": 0, "id": "same", "function": {"name": name, "arguments": arguments}}]})
}

impl Script {
    fn below(&mut self, bound: usize) -> usize {
        self.seed = self.seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.seed >> 33) as usize % bound
    }

    fn answer(&mut self, request: &Value, process: u32) -> Response {
        self.invalid.extend(flaw(request).map(|flaw| format!("{flaw}: {request}")));
        let tokens = request.to_string().len() / 4;
        if tokens > WINDOW {
            return self.overflow(tokens);
        }
        if request["tools"].is_null() {
            return if self.below(3) == 0 { self.fault() } else { say("Some files were read and written.") };
        }
        if self.faults_in_a_row < 3 && self.below(4) == 0 {
            self.faults_in_a_row += 1;
            return self.fault();
        }
        (self.faults_in_a_row, self.steps) = (0, self.steps + 1);
        if self.steps == WARM_STEP || self.steps == STEPS {
            self.samples.extend(Sample::of(process));
        }
        if self.steps >= STEPS { say("All done.") } else { self.step() }
    }

    fn overflow(&mut self, tokens: usize) -> Response {
        self.overflows += 1;
        let message = match self.below(3) {
            0 => format!("request ({tokens} tokens) exceeds the available context size ({WINDOW} tokens)"),
            1 => format!("This model's maximum context length is {WINDOW} tokens."),
            _ => {
                return Response::sse(
                    "event: error\ndata: {\"error\": \"Context size has been exceeded\"}\n\n",
                );
            }
        };
        Response::json(400, json!({"error": {"message": message}}))
    }

    /// A failure that the same request can get past.
    fn fault(&mut self) -> Response {
        self.faults += 1;
        let piece = raw_call("write_file", r#"{"path": "never.txt", "content": "x"}"#);
        let event = format!("data: {}\n\n", json!({"choices": [{"delta": piece}]}));
        let garbage: Vec<u8> = (0..self.below(300)).map(|_| self.below(256) as u8).collect();
        match self.below(9) {
            0 => Response::sse(&event[..self.below(event.len())]),
            1 => Response::sse(event + "data: {\"error\": {\"message\": \"upstream died\"}}\n\n"),
            2 => Response::raw(move |socket| {
                let _ = write!(socket, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nFFF\r\n{event}");
            }),
            3 => Response::new(429, &[("Retry-After", "0")], "slow down"),
            4 => Response::new(500, &[], garbage),
            5 => Response::sse(garbage),
            6 => Response::raw(move |socket| drop(socket.write_all(&garbage))),
            7 => Response::json(500, json!({"error": "error parsing tool call: raw='{]'"})),
            _ => Response::json(
                400,
                json!({"error": {"message": format!("maximum context length is {WINDOW} tokens")}}),
            ),
        }
    }

    /// No two steps are alike, or the agent would rightly stop the loop.
    fn step(&mut self) -> Response {
        let step = self.steps;
        let read = json!({"path": "big.txt", "start_line": step, "end_line": step + self.below(60)});
        let as_text = format!("<tool_call>{}</tool_call>", json!({"name": "read_file", "arguments": read}));
        let piece = match self.below(16) {
            0 => raw_call("write_file", &format!(r#"{{"path": "never.txt", "content": "{step}"#)),
            1 => raw_call("read_file", &format!("[{step}, oops")),
            2 => raw_call(&format!("no_such_tool_{step}"), ""),
            3 => raw_call("read_file", &read.to_string().replace('}', ",}")),
            4 => json!({"reasoning_content": "Let me see. ".repeat(9), "content": as_text}),
            5 => {
                raw_call("write_file", &json!({"path": "count.txt", "content": step.to_string()}).to_string())
            }
            6 if step.is_multiple_of(4) => {
                raw_call("sh", &json!({"cmd": format!("echo {step}; exit 3")}).to_string())
            }
            7 => {
                return calls(&[
                    ("read_file", read),
                    ("read_file", json!({"path": format!("absent{step}")})),
                ]);
            }
            _ => raw_call("read_file", &read.to_string()),
        };
        chunks(&[piece], "stop")
    }
}

#[test]
fn two_thousand_steps_of_every_fault_leave_nothing_behind() {
    let lines: String =
        (0..STEPS + 100).map(|line| format!("line {line} of the quick brown fox\n")).collect();
    let project = Project::with(&[("big.txt", &lines)]);
    let (script, process) = (Arc::new(Mutex::new(Script::default())), Arc::new(AtomicU32::new(0)));
    let model = Model::answering({
        let (script, process) = (script.clone(), process.clone());
        move |request| script.lock().unwrap().answer(request, process.load(Relaxed))
    });
    let mut command = project.agent(&model);
    command.args(["--yes", "--max-steps", &STEPS.to_string(), "--prompt", "Look through it all."]);
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    process.store(child.id(), Relaxed);
    let ended = Run::from(child.wait_with_output().unwrap());

    let script = script.lock().unwrap();
    let last_words: Vec<_> = ended.stderr.lines().rev().take(5).collect();
    assert_eq!(
        (ended.code, ended.stdout.as_str()),
        (0, "All done.\n"),
        "step {}: {last_words:#?}",
        script.steps
    );
    assert_eq!(script.invalid.first(), None);
    assert!(script.steps == STEPS && script.faults > STEPS / 5 && script.overflows > 0);
    assert!(project.exists("count.txt") && !project.exists("never.txt"));
    if cfg!(target_os = "linux") {
        let [warm, last] = &script.samples[..] else { panic!("{:?}", script.samples) };
        assert!(last.memory_kib <= warm.memory_kib + ALLOWED_GROWTH_KIB, "{warm:?} {last:?}");
        assert!(last.descriptors <= warm.descriptors && last.children.is_empty(), "{warm:?} {last:?}");
    }
}
