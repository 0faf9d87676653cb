//! The server with a real model on llama.cpp, and a real Whisper. `REAL_MODELS` is the folder of both.

use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use super::{PNG, Served, browser};
use crate::support::{Model, Project, Value, wait_until};

/// A server from that folder, on a model from it.
struct Engine {
    child: Child,
    url: String,
}

impl Engine {
    fn start(program: &str, model: &str, flags: &[&str]) -> Self {
        let folder = PathBuf::from(std::env::var("REAL_MODELS").unwrap());
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let mut command = Command::new(folder.join(program));
        command.arg("-m").arg(folder.join(model)).args(["-t", "1", "--host", "127.0.0.1"]).args(flags);
        command.args(["--port", &address.port().to_string()]).stdout(Stdio::null()).stderr(Stdio::null());
        let engine = Self { child: command.spawn().unwrap(), url: format!("http://{address}") };
        wait_until(program, || {
            TcpStream::connect(address).is_ok()
                && super::Reply::read(super::client::request(address.port(), "GET", "/health", &[], b""))
                    .status
                    == 200
        });
        engine
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

fn assert_about_paris(answer: &Value) {
    let answer = answer.as_str().unwrap();
    assert!(answer.contains("Paris") && !answer.contains("dragon"), "{answer}");
}

#[test]
#[ignore = "needs llama-server and a model"]
fn a_real_model_answers_the_next_request_after_a_stop_and_after_a_refusal() {
    let engine =
        Engine::start("llama-server", "chat.gguf", &["-c", "2048", "-np", "1", "--jinja", "--temp", "0"]);
    let project = Project::new();
    let flags = ["--api", "--offline", "--no-distill", "--max-retries", "1", "--endpoint", &engine.url];
    let served = Served::start(project.command(&flags).args(["--assist", "off"]));
    let story = "Tell me a very long story about a dragon";
    let question = "prompt=What+is+the+capital+of+France%3F";

    // A story may be over before the stop arrives, so each try has a conversation of its own.
    let is_stopped = |session: &String| {
        let mut told = served.post_form(&[("session", session.as_bytes()), ("prompt", story.as_bytes())]);
        told.until("delta");
        let was_running = served.post(&format!("/api/cancel?session={session}"), b"").status == 200;
        !told.text().contains("Task complete.") && was_running
    };
    let session = (0..10).map(|number| format!("story{number}")).find(is_stopped).unwrap();
    assert_about_paris(&served.ask(&format!("session={session}&{question}")));

    // The model has no eyes, so its server refuses the picture.
    let mut refused =
        served.post_form(&[("session", b"other"), ("prompt", story.as_bytes()), ("image", PNG)]);
    assert!(refused.until("error")["data"].as_str().unwrap().contains("image"));
    refused.text();
    assert_about_paris(&served.ask(&format!("session=other&{question}")));
}

#[test]
#[ignore = "needs whisper-server, a model, espeak-ng, chromium, playwright-core and ffmpeg"]
fn a_real_whisper_hears_the_browsers_own_recording() {
    let engine = Engine::start("whisper-server", "whisper.bin", &["--no-fallback", "--audio-ctx", "512"]);
    let (project, model) = (Project::new(), Model::script([]));
    project.sh("espeak-ng -s 130 -w ../speech.wav 'Please open the window and close the door.'");
    let endpoint = format!("{}/inference", engine.url);
    let served = Served::start(project.agent(&model).args(["--ui", "--transcribe-endpoint", &endpoint]));
    let mut user = browser::user(&served, &project);
    assert!(
        user.env("SPEECH", project.base.join("speech.wav"))
            .env("ONLY", "^speech")
            .status()
            .unwrap()
            .success()
    );
}
