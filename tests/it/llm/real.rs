//! Real Ollama and llama.cpp with a real model. `REAL_MODELS` is the folder of all three.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use super::*;

const WINDOW: &str = "2048";
const QUESTION: &str = "What is the capital of France?";

fn installed(name: &str) -> PathBuf {
    PathBuf::from(std::env::var("REAL_MODELS").unwrap()).join(name)
}

/// A server in a process group of its own, and a project to ask it from.
struct Engine {
    child: Child,
    address: String,
    project: Project,
}

impl Engine {
    fn start(program: &str, configure: impl Fn(&mut Command, &Project, u16)) -> Self {
        let project = Project::with(&[("greeting.py", "def greeting():\n    return \"Hello\"\n")]);
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let mut command = project.program(installed(program).to_str().unwrap());
        configure(
            command.process_group(0).stdout(Stdio::null()).stderr(Stdio::null()),
            &project,
            address.port(),
        );
        let engine = Self { child: command.spawn().unwrap(), address: address.to_string(), project };
        wait_until(program, || run(engine.agent().args(["--tool", "list_models"])).code == 0);
        engine
    }

    fn llama_cpp(flag: &str, model: impl Fn(&Project) -> PathBuf) -> Self {
        Self::start("llama-server", |command, project, port| {
            command.arg(flag).arg(model(project)).args(["-c", WINDOW, "--host", "127.0.0.1"]);
            command.args(["--port", &port.to_string()]);
        })
    }

    fn agent(&self) -> Command {
        let mut command =
            self.project.command(&["--endpoint", &self.address, "--no-memory", "--context", WINDOW]);
        command.args(["--max-retries", "1"]);
        command
    }

    /// The agent's own loop, with the same reply every time.
    fn plain_agent(&self) -> Command {
        let mut command = self.agent();
        command.args(["--assist", "off"]).env("OPENAI_TEMPERATURE", "0");
        command
    }

    /// Starts a long reply, runs `line` on its first words, and gives the exit code and the last event.
    fn interrupt(&self, line: impl Fn(u32) -> String) -> (Option<i32>, String) {
        let mut command = self.plain_agent();
        command.args(["--json", "Tell me a very long story about a dragon"]).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut events = BufReader::new(child.stdout.take().unwrap());
        assert!(events.by_ref().lines().any(|event| event.unwrap().contains("\"delta\"")));
        self.project.sh(&line(child.id()));
        let last = events.lines().last().unwrap().unwrap();
        (child.wait().unwrap().code(), last)
    }

    fn goes_through_a_day(&self) {
        let report = run(self.agent().arg("--doctor")).success();
        report.says("134 million parameters (from /").says("it cannot call them (from /").says("2048 tokens");

        run(self.plain_agent().arg(QUESTION)).success().says("Paris");

        // This model is too small to choose an edit, so the server is given a schema that allows no other reply.
        let arguments = json!({"path": "greeting.py", "old_string": "Hello", "new_string": "Goodbye"});
        let schema = json!({"const": {"name": "edit_file", "arguments": arguments}});
        let format = json!({"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}});
        let forced = format!("response_format={format}");
        run(self.plain_agent().args([
            "--yes",
            "--max-steps",
            "1",
            "--request-field",
            &forced,
            "Say Goodbye instead.",
        ]));
        assert_eq!(self.project.read("greeting.py"), "def greeting():\n    return \"Goodbye\"\n");

        // The server's refusal is understood, and a conversation that outgrows the window goes on.
        // Single letters are a token each, which is more than rsagent reckons.
        let letters = "z q x j ".repeat(550);
        run(self.plain_agent().args(["--system", &letters, QUESTION])).exits(1).says("does not fit");
        let turns = format!("{}{QUESTION}\n", "The river runs past the old mill. ".repeat(45)).repeat(4);
        let mut long = self.plain_agent();
        let talk = run_with_input(long.arg("--verbose").env("OPENAI_MAX_TOKENS", "40"), turns.as_bytes());
        talk.success().says("ompacted").never_says("does not fit").never_says("truncated");

        assert_eq!(self.interrupt(|agent| format!("kill -INT {agent}")).0, Some(130));
        run(self.plain_agent().arg(QUESTION)).success().says("Paris");

        // Ollama and the router run the model in a child, and outlive it.
        let server = self.child.id();
        let (code, last) = self.interrupt(|_| format!("kill -KILL $(pgrep -P {server} || echo {server})"));
        assert!(code == Some(1) && last.contains("\"error\""), "{last}");
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        let group = rustix::process::Pid::from_child(&self.child);
        let _ =
            (rustix::process::kill_process_group(group, rustix::process::Signal::KILL), self.child.wait());
    }
}

#[test]
#[ignore = "needs ollama and a model"]
fn ollama() {
    let engine = Engine::start("ollama", |command, _, port| {
        command.arg("serve").env("OLLAMA_HOST", format!("127.0.0.1:{port}")).env("OLLAMA_NO_CLOUD", "1");
    });
    engine.project.write("../Modelfile", format!("FROM {}", installed("chat.gguf").display()));
    let program = installed("ollama");
    engine.project.sh(&format!(
        "OLLAMA_HOST={} '{}' create chat -f ../Modelfile",
        engine.address,
        program.display()
    ));
    engine.goes_through_a_day();
    // Ollama by itself would load 4,096 tokens, and the model was trained with 8,192.
    engine.project.run(&["--doctor", "--endpoint", &engine.address]).says("8192 tokens (from /api/ps)");
}

#[test]
#[ignore = "needs llama-server and a model"]
fn llama_cpp() {
    Engine::llama_cpp("-m", |_| installed("chat.gguf")).goes_through_a_day();
}

#[test]
#[ignore = "needs llama-server and a model"]
fn llama_cpp_as_a_router() {
    let folder = |project: &Project| {
        project.sh(&format!("mkdir ../models && ln -s '{}' ../models", installed("chat.gguf").display()));
        project.base.join("models")
    };
    Engine::llama_cpp("--models-dir", folder).goes_through_a_day();
}

#[test]
#[ignore = "needs llama-server and a model"]
fn our_own_llama_server_has_slots_and_starts_from_what_it_saved() {
    let project = Project::new();
    project.install(
        "llama-server",
        &format!("#!/bin/sh\nexec '{}' \"$@\"", installed("llama-server").display()),
    );
    let model = installed("chat.gguf");
    let agent = || project.command(&["--model", model.to_str().unwrap(), "--assist", "off"]);
    run(agent().arg("--doctor")).success().says("4 at once").says("8192 tokens");
    for _ in 0..2 {
        run(agent().arg(QUESTION).env("OPENAI_TEMPERATURE", "0")).success().says("Paris");
        // An empty slot is saved in a few bytes.
        assert_eq!(project.sh("find ~/.cache/rsagent/prompts -size +1000k | wc -l").trim(), "1");
    }
}
