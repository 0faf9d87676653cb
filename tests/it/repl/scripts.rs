//! The one-shot run: what goes to which stream, piped input, and exit codes.

use std::io::Write;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use super::pty::Terminal;
use super::{CTRL_C, write_note};
use crate::support::*;

fn listing() -> Model {
    Model::script([call("list_dir", json!({"path": "."})), say("Just **one** file.")])
}

#[test]
fn only_the_answer_is_on_stdout_at_every_verbosity() {
    let project = Project::with(&[("only.txt", "")]);
    for (flags, is_talkative) in [(&[][..], false), (&["--quiet"], false), (&["--verbose"], true)] {
        let run = project.ask(&listing(), flags, "what is here?").success().never_says("\x1b");
        assert_eq!(run.stdout, "Just **one** file.\n");
        assert_eq!(run.stderr.is_empty(), !is_talkative, "{run:?}");
        assert_eq!(
            ["step 2/30", "list_dir {", "only.txt"].map(|part| run.stderr.contains(part)),
            [is_talkative; 3]
        );
    }
}

#[test]
fn json_gives_one_numbered_event_a_line() {
    let model = Model::script([write_note(), say("Refused.")]);
    let run = Project::new().ask(&model, &["--json"], "go").exits(1);
    let frames: Vec<Value> = run.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(frames.iter().zip(1..).all(|(frame, id)| frame["id"] == id));
    let kinds: Vec<&str> = frames.iter().map(|frame| frame["type"].as_str().unwrap()).collect();
    assert!(kinds.windows(3).any(|run| run == ["call", "confirm", "result"]), "{kinds:?}");
    assert_eq!(frames.last().unwrap()["answer"], "Refused.");
    assert!(run.stderr.contains("--yes"));
}

#[test]
fn json_ends_with_the_cached_tokens_and_the_cost() {
    let usage = json!({
        "prompt_tokens": 900, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 800}, "cost": 0.25,
    });
    let reply =
        json!({"choices": [{"message": {"content": "Hi."}, "finish_reason": "stop"}], "usage": usage});
    let model = Model::script([Response::json(200, reply), say("Hi.")]);
    let spent = || {
        let run = Project::new().ask(&model, &["--json"], "go").success();
        serde_json::from_str::<Value>(run.stdout.lines().last().unwrap()).unwrap()["usage"].take()
    };
    assert_eq!(spent(), json!({"input_tokens": 900, "output_tokens": 7, "cached_tokens": 800, "cost": 0.25}));
    assert_eq!(spent().get("cost"), Some(&Value::Null));
}

#[test]
fn consent_is_asked_on_a_terminal_and_declined_without_one() {
    let project = Project::new();
    let run = project.ask(&Model::script([write_note(), say("No.")]), &["--quiet"], "go").exits(1);
    assert!(run.stderr.contains("--yes") && !project.exists("note.txt"));
    let model = Model::script([write_note(), say("Written.")]);
    let mut terminal = Terminal::start(project.agent(&model).arg("go"), 80);
    terminal.shows("→ write_file note.txt").prompts("Allow?").press("y\r").shows("Written.");
    terminal.exits(0);
    assert_eq!(project.read("note.txt"), "hello\n");
}

#[test]
fn piped_input_is_attached_in_any_encoding() {
    let (project, model) = (Project::new(), Model::answering(|_| say("Seen.")));
    let inputs: [&[u8]; 3] = ["café".as_bytes(), b"caf\xE9", b"\xFF\xFEc\0a\0f\0\xE9\0"];
    for (index, input) in inputs.into_iter().enumerate() {
        run_with_input(project.agent(&model).args(["--no-memory", "--stdin", "explain"]), input).success();
        assert!(model.heard(index).contains("café") && model.heard(index).contains("explain"));
    }
    run_with_input(project.agent(&model).args(["--stdin", "explain"]), &[0; 100]).success().says("not text");
}

#[test]
fn a_silent_pipe_is_skipped_unless_stdin_is_asked_for() {
    let (project, model) = (Project::new(), Model::answering(|_| say("Seen.")));
    let start = |flags: &[&str]| {
        let mut command = project.agent(&model);
        command
            .args(flags)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let (mut patient, mut hasty) = (start(&["--no-memory", "--stdin", "go"]), start(&["--no-memory", "go"]));
    let _never_written = hasty.stdin.take();
    Run::from(hasty.wait_with_output().unwrap()).success().says("--stdin");
    patient.stdin.take().unwrap().write_all(b"late news").unwrap();
    Run::from(patient.wait_with_output().unwrap()).success().never_says("skipped");
    assert!(model.heard(1).contains("late news"));
}

#[test]
fn an_interruption_exits_130() {
    let (project, model) = (Project::new(), Model::answering(|_| Response::hang()));
    let child =
        project.agent(&model).arg("go").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until("the request", || model.requests().len() == 1);
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert_eq!(Run::from(child.wait_with_output().unwrap()).exits(130).stdout, "");
    let mut terminal = Terminal::start(project.agent(&model).arg("go"), 80);
    terminal.shows("thinking").press(CTRL_C).prompts("rsagent: Interrupted.");
    terminal.exits(130);
}

#[test]
fn a_closed_stdout_is_a_quiet_success_and_a_full_one_is_not() {
    let (project, model) = (Project::new(), Model::answering(|_| say("Lost.")));
    for flags in [&["go"][..], &["--json", "go"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(run(project.agent(&model).args(flags).stdout(writer)).success().stderr, "");
    }
    assert!(project.logs().contains("Lost."));
    if let Ok(full) = std::fs::File::options().write(true).open("/dev/full") {
        run(project.agent(&model).arg("go").stdout(full)).exits(1).says("cannot write to stdout");
    }
}
