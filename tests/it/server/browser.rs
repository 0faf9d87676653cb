//! Both pages in Chromium. `tests/browser/pages.cjs` is the user, and this is the model.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::{Served, start_and_hang, write_note};
use crate::audio::heard;
use crate::support::{Model, Project, Response, Server, Value, call, calls, json, say, wait_until};

const CART: &str = "from decimal import Decimal\n\n\ndef total(prices):\n    \
    return sum(float(price) for price in prices)\n";

const STREAM_HEAD: &str = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n";

fn piece(text: &str, finish_reason: Option<&str>) -> String {
    format!(
        "data: {}\n\n",
        json!({"choices": [{"delta": {"content": text}, "finish_reason": finish_reason}]})
    )
}

/// Streams half a sentence, and the rest once the page has made `signal`.
fn pause_until(signal: PathBuf) -> Response {
    Response::raw(move |stream| {
        let _ = write!(stream, "{STREAM_HEAD}{}", piece("Once upon a time, there was ", None));
        wait_until("the page's signal", || std::fs::remove_file(&signal).is_ok());
        let _ = write!(stream, "{}data: [DONE]\n\n", piece("an end.", Some("stop")));
    })
}

/// What follows "please" in the newest prompt picks the reply.
fn reply(request: &Value, root: &Path) -> Response {
    let messages = request["messages"].as_array().unwrap();
    let text = |message: &Value| {
        let content = &message["content"];
        let parts = content.as_array().into_iter().flatten().filter_map(|part| part["text"].as_str());
        content.as_str().into_iter().chain(parts).collect::<Vec<_>>().join("\n")
    };
    let prompts: Vec<String> =
        messages.iter().filter(|message| message["role"] == "user").map(text).collect();
    let (prompt, last) = (prompts.last().unwrap(), messages.last().unwrap());
    let words = [
        "refuse", "hang", "explain", "markup", "fix the", "write a", "describe", "echo", "quote", "stumble",
        "pause", "syntax", "create",
    ];
    let word = words.into_iter().find(|word| prompt.contains(&format!("please {word}")));
    match (word.unwrap_or_default(), last["role"] == "tool") {
        ("explain", false) => {
            calls(&[("search_files", json!({"pattern": "total"})), ("read_file", json!({"path": "cart.py"}))])
        }
        ("explain", true) => say(include_str!("../../browser/answer.md")),
        ("markup", false) => call("read_file", json!({"path": "page.html"})),
        ("markup", true) => {
            let address = prompt.split_whitespace().find(|word| word.starts_with("http")).unwrap();
            say(&format!("<script>alert(1)</script> [run](javascript:alert(1)) ![image]({address})"))
        }
        ("fix the", false) => {
            let edits = json!([{"old_string": "float(price)", "new_string": "Decimal(price)"}]);
            calls(&[
                ("read_file", json!({"path": "cart.py"})),
                ("edit_file", json!({"path": "cart.py", "edits": edits})),
            ])
        }
        ("create", false) => {
            call("write_file", json!({"path": prompt.rsplit(' ').next(), "content": "hello\n"}))
        }
        ("write a", false) => write_note(),
        (_, true) => say(&format!("The tool said: {}", text(last))),
        ("hang", _) => start_and_hang(),
        ("describe", _) => {
            say(&format!("I see {} image.", last.to_string().matches("data:image/png").count()))
        }
        ("echo", _) => {
            let lines = prompts.iter().flat_map(|prompt| prompt.lines());
            let said: Vec<&str> = lines.filter_map(|line| Some(line.split_once("please echo ")?.1)).collect();
            say(&format!("You have said: {}.", said.join(", ")))
        }
        ("quote", _) => say(prompt),
        ("syntax", _) => say(include_str!("../../browser/syntax.md")),
        ("stumble", _) if std::fs::create_dir(root.join("../stumbled")).is_ok() => {
            Response::raw(|stream| drop(write!(stream, "{STREAM_HEAD}{}", piece("Once upon a time, ", None))))
        }
        ("stumble" | "pause", _) => pause_until(root.join("../go on")),
        _ => Response::json(400, json!({"error": {"message": "this model is out of credit"}})),
    }
}

pub fn user(served: &Served, project: &Project) -> Command {
    let mut node = Command::new("node");
    node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/browser/pages.cjs"));
    node.env("PAGE_URL", &served.url).env("PROJECT", &project.root);
    node
}

fn drive(flag: &str, key: &str) {
    let project = Project::with(&[("cart.py", CART), ("page.html", "<img src=\"/from-a-file\">")]);
    project.write("my notes.txt", "a pecan");
    let root = project.root.clone();
    let model = Model::answering(move |request| reply(request, &root));
    let whisper = Server::start(|request| {
        let is_french = String::from_utf8_lossy(&request.body).contains("\"language\"\r\n\r\nfr");
        heard(if is_french { "Bonjour tout le monde." } else { "Hello everyone." })
    });
    let flags = [flag, "--api-key", key, "--transcribe-endpoint", &whisper.url];
    let mut served = Served::start(project.agent(&model).args(flags));
    let mut node = user(&served, &project);
    let mut node = node.env("PAGE_KEY", key).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    for line in BufReader::new(node.stdout.take().unwrap()).lines().map_while(Result::ok) {
        println!("{line}");
        if line == "restart" {
            served.signal(rustix::process::Signal::TERM);
            served = Served::start_on(project.agent(&model).args(flags), served.port);
            writeln!(node.stdin.as_ref().unwrap()).unwrap();
        }
    }
    assert!(node.wait().unwrap().success());
}

#[test]
#[ignore = "needs chromium, playwright-core and ffmpeg"]
fn the_full_page_works() {
    drive("--ui", "");
}

#[test]
#[ignore = "needs chromium, playwright-core and ffmpeg"]
fn the_lean_page_works_behind_a_key() {
    drive("--leanui", "sésame");
}

#[test]
#[ignore = "needs chromium and playwright-core"]
fn under_yes_the_page_does_not_promise_to_ask() {
    let (project, model) = (Project::new(), Model::script([]));
    let served = Served::start(project.agent(&model).args(["--ui", "--yes"]));
    let mut node = user(&served, &project);
    assert!(node.env("ONLY", "the mode's menu").env("NEVER_ASKS", "1").status().unwrap().success());
}
