//! Tasks, confirmations, sessions and the server's life.

use rustix::process::Signal;

use super::{PNG, Served, start_and_hang, write_note};
use crate::support::{Model, Project, Response, call, json, run, say, wait_until};

#[test]
fn a_task_streams_csagents_frames_and_the_answer() {
    let project = Project::with(&[("a.txt", "walnut")]);
    let model = Model::script([call("read_file", json!({"path": "a.txt"})), say("It says walnut.")]);
    let served = Served::api(&project, &model, &[]);
    let mut reply = served.get("/api/chat?prompt=Read+a.txt+%C3%A0+fond&task=ignored");
    assert!(reply.head.contains("Content-Type: text/event-stream"));
    let call = reply.until("call");
    assert_eq!(call["data"], json!({"n": "read_file", "a": r#"{"path":"a.txt"}"#}));
    let result = reply.until("result");
    assert!(result["data"]["r"].as_str().unwrap().contains("walnut") && result["data"]["e"] == false);
    let done = reply.until("done");
    assert_eq!((&done["data"], &done["answer"]), (&json!("Task complete."), &json!("It says walnut.")));
    assert!(reply.kinds().ends_with(&["call", "result", "step", "delta", "thought", "model", "done"]));
    assert_eq!(reply.frames[0]["data"], json!({"n": 1, "m": 30}));
    assert!(reply.frames.is_sorted_by(|first, second| first["id"].as_u64() < second["id"].as_u64()));
    assert!(reply.text().ends_with("0\r\n\r\n"));
    assert!(model.heard(0).contains("Read a.txt à fond"));
}

#[test]
fn forms_carry_a_prompt_and_an_image() {
    let (project, model) = (Project::new(), Model::answering(|_| say("Seen.")));
    let served = Served::api(&project, &model, &[]);
    served.post_form(&[("prompt", b"caf\xE9\r\ntwo"), ("image", PNG)]).until("done");
    assert!(model.heard(0).contains("data:image/png;base64,") && model.heard(0).contains(r"café\ntwo"));
    served.post_form(&[("prompt", b"no file chosen"), ("image", b"")]).until("done");
    let encoded = "Content-Type: application/x-www-form-urlencoded";
    served.send("POST", "/api/chat", &[encoded], b"prompt=a%26b").until("done");
    assert!(model.heard(2).contains("a&b"));

    served.get("/api/chat").is(400);
    served.get("/api/chat?prompt=+").is(400);
    served.get("/api/chat?prompt=x&session=../x").is(400);
    served.post_form(&[("image", PNG)]).is(400);
    served.post_form(&[("prompt", b"x"), ("image", b"%PDF-1.7")]).is(415);
    served.send("POST", "/api/chat", &["Content-Type: application/json"], b"{}").is(415);
    for size in [10 << 20, 13 << 20] {
        served.post_form(&[("prompt", b"x"), ("image", &[PNG, &vec![0; size]].concat())]).is(413);
    }
    assert_eq!(model.requests().len(), 3);
}

#[test]
fn a_confirmation_shows_the_diff_and_takes_one_answer() {
    let (project, model) = (Project::new(), Model::script([write_note(), say("Written.")]));
    let served = Served::api(&project, &model, &[]);
    served.post("/api/confirm", b"true").is(409);
    let mut reply = served.get("/api/chat?prompt=go");
    let question = reply.until("confirm")["data"].clone();
    assert!(reply.kinds().ends_with(&["call", "confirm"]));
    assert!(question["tool"] == "write_file" && question["diff"].as_str().unwrap().contains("+hello"));
    served.post("/api/confirm?id=another", b"true").is(409);
    assert!(!project.exists("note.txt"));
    let target = format!("/api/confirm?id={}", question["id"].as_str().unwrap());
    assert_eq!(served.post(&target, b"true\n").is(200), "ok");
    served.post(&target, b"true").is(409);
    reply.until("done");
    assert_eq!(project.read("note.txt"), "hello\n");
}

#[test]
fn anything_but_true_declines_and_so_does_silence() {
    let project = Project::new();
    let model = Model::script([write_note(), say("Fine."), write_note(), say("Fine.")]);
    let served = Served::api(&project, &model, &["--no-memory"]);
    let mut reply = served.get("/api/chat?prompt=go");
    reply.until("confirm");
    served.post("/api/confirm?reason=too+soon&always=true", b"yes").is(200);
    assert_eq!(reply.until("result")["data"]["e"], false);
    reply.until("done");
    assert!(model.heard(1).contains("too soon"));

    let impatient = Served::api(&project, &model, &["--no-memory", "--confirm-timeout", "1"]);
    let mut reply = impatient.get("/api/chat?prompt=go");
    assert!(reply.until("warning")["data"].as_str().unwrap().contains("within 1 s"));
    reply.until("done");
    assert!(!project.exists("note.txt"));
}

#[test]
fn always_covers_later_calls() {
    let other = call("write_file", json!({"path": "other.txt", "content": "x"}));
    let (project, model) = (Project::new(), Model::script([write_note(), other, say("Both.")]));
    let served = Served::api(&project, &model, &[]);
    let mut reply = served.get("/api/chat?prompt=go");
    reply.until("confirm");
    served.post("/api/confirm?always=true", b"true").is(200);
    reply.until("done");
    assert!(project.exists("other.txt"));
}

#[test]
fn a_task_outlives_its_client_and_can_be_followed_again() {
    let (project, model) = (Project::new(), Model::script([write_note(), say("Written.")]));
    let served = Served::api(&project, &model, &[]);
    let question = served.get("/api/chat?prompt=go").until("confirm");
    let mut again = served.get("/api/events");
    assert_eq!(again.until("prompt")["data"]["text"], "go");
    assert_eq!(again.until("confirm"), question);
    assert_eq!(again.until("replayed")["data"]["running"], true);
    served.post("/api/confirm", b"true").is(200);
    assert_eq!(again.until("decided")["data"]["approved"], true);
    assert_eq!(again.until("done")["answer"], "Written.");
}

#[test]
fn modes_and_the_filter_apply_as_in_the_terminal() {
    let project = Project::new();
    let model = Model::script([write_note(), say("Simulated.")]);
    let before = project.snapshot();
    assert_eq!(Served::api(&project, &model, &["--dry-run"]).ask("prompt=go"), "Simulated.");
    assert_eq!(project.snapshot(), before);

    let outside = call("write_file", json!({"path": "../outside.txt", "content": "x"}));
    let model = Model::script([write_note(), outside, say("Done.")]);
    let served = Served::api(&project, &model, &["--allow-tool", "write_file"]);
    let mut reply = served.get("/api/chat?prompt=go");
    reply.until("danger");
    reply.until("done");
    assert!(project.exists("note.txt") && !project.exists("../outside.txt"));
}

#[test]
fn the_server_answers_and_cancels_while_the_model_thinks() {
    let project = Project::new();
    let model = Model::script([say("First."), Response::hang(), write_note(), say("Next.")]);
    crate::support::run_with_input(&mut project.agent(&model), b"from the terminal\n").success();
    let served = Served::api(&project, &model, &[]);
    served.post("/api/cancel", b"").is(409);
    let mut reply = served.get("/api/chat?prompt=think&session=busy");
    wait_until("the model's request", || model.requests().len() == 2);
    assert_eq!(served.get("/api/health").json()["busy"], true);
    let skill = served.get("/api/skills").json()[0].clone();
    assert!(["name", "version", "description", "file"].iter().all(|field| skill[field].is_string()));
    assert_eq!(served.get("/api/history").json()["messages"][1]["content"], "First.");
    assert_eq!(served.get("/api/history?session=busy").json()["running"], true);
    served.get("/api/chat?prompt=another").is(409);
    served.post("/api/cancel?session=idle", b"").is(409);
    served.post("/api/cancel", b"").is(200);
    assert_eq!(reply.until("error")["cancelled"], true);

    let mut reply = served.get("/api/chat?prompt=go");
    reply.until("confirm");
    served.post("/api/cancel", b"").is(200);
    served.post("/api/confirm", b"true").is(409);
    reply.until("error");
    assert!(!project.exists("note.txt"));
    assert_eq!(served.ask("prompt=again"), "Next.");
}

#[test]
fn a_request_right_after_done_is_taken_even_during_the_summary() {
    let project = Project::with(&[("a.txt", "a")]);
    let model = Model::answering(|request| {
        let last = request["messages"].as_array().unwrap().last().unwrap();
        match last["role"].as_str() {
            _ if last.to_string().contains("failed_approaches") => Response::hang(),
            Some("tool") => say("Read."),
            _ => call("read_file", json!({"path": "a.txt"})),
        }
    });
    let served = Served::start(&mut project.command(&["--endpoint", &model.url, "--api"]));
    assert_eq!(served.ask("prompt=please+look"), "Read.");
    wait_until("the summary's request", || model.requests().len() == 3);
    for _ in 0..20 {
        assert_eq!(served.ask("prompt=please+look"), "Read.");
    }
}

#[test]
fn sessions_keep_their_own_memory_across_a_restart() {
    let (project, model) = (Project::new(), Model::answering(|_| say("Noted.")));
    let mut served = Served::api(&project, &model, &[]);
    served.ask("prompt=walnut&session=one");
    served.ask("prompt=hazel&session=two");
    let messages = json!([
        {"role": "user", "content": "walnut"},
        {"role": "assistant", "content": "Noted.", "model": "local"},
    ]);
    assert_eq!(served.get("/api/history?session=one").json()["messages"], messages);
    assert_eq!(served.signal(Signal::TERM), Some(0));

    let served = Served::api(&project, &model, &[]);
    assert_eq!(served.get("/api/history?session=two").json()["messages"][0]["content"], "hazel");
    assert_eq!(served.get("/api/history").json()["messages"], json!([]));
    served.ask("prompt=almond&session=one");
    let heard = |index: usize, word| model.requests()[index].to_string().contains(word);
    assert!(!heard(1, "walnut") && heard(2, "walnut") && !heard(2, "hazel"));
    assert_eq!(served.get("/api/history?session=one").json()["messages"].as_array().unwrap().len(), 4);
}

#[test]
fn every_signal_ends_it_idle_or_busy_with_memory_saved() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let (project, model) = (Project::new(), Model::script([start_and_hang()]));
        assert_eq!(Served::api(&project, &model, &[]).signal(signal), Some(0));
        let mut served = Served::api(&project, &model, &[]);
        let mut reply = served.get("/api/chat?prompt=walnut");
        reply.until("delta");
        assert_eq!(served.signal(signal), Some(0));
        reply.until("error");
        assert!(project.logs().contains("walnut"));
    }
}

#[test]
fn a_missing_model_fails_the_task_and_a_taken_port_the_start() {
    let project = Project::new();
    let served = Served::start(&mut project.command(&["--api"]));
    assert!(
        served.get("/api/chat?prompt=go").until("error")["data"].as_str().unwrap().contains("--endpoint")
    );
    assert_eq!(served.get("/api/health").json()["status"], "ok");
    run(&mut project.command(&["--api", "--port", &served.port.to_string()])).exits(1).says("--port");
}

#[test]
fn the_pages_are_small_and_whole_and_open_on_a_desktop() {
    let (project, model) = (Project::new(), Model::script([]));
    Served::api(&project, &model, &[]).get("/").is(404);
    project.install("xdg-open", "#!/bin/sh\necho \"$1\" > \"$HOME/opened\"\n");
    let sources = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/server/web")).unwrap();
    let sources: Vec<_> = sources.map(Result::unwrap).collect();
    assert!(sources.iter().map(|source| source.metadata().unwrap().len()).sum::<u64>() < 120_000);
    for (flag, skin) in [("--ui", "full"), ("--leanui", "lean")] {
        let served = Served::start(project.agent(&model).arg(flag).env("DISPLAY", ":stand-in"));
        let page = served.get("/");
        assert!(
            page.head.contains("Content-Security-Policy: default-src 'none'")
                && !page.head.contains("unsafe")
        );
        assert!(page.is(200).contains(&format!("data-skin=\"{skin}\"")));
        assert!(served.get("/styles.css").is(200).contains(&format!("/* {flag}:")));
        let names = sources.iter().map(|source| source.file_name().into_string().unwrap());
        for name in names.filter(|name| name.ends_with(".js")) {
            served.get(&format!("/{name}")).is(200);
        }
        let opened = || std::fs::read_to_string(project.home.join("opened")).unwrap_or_default();
        wait_until("the browser", || opened().trim() == served.url);
    }
}
