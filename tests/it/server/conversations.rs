//! What the pages stand on: the list of conversations, their marks, changes, the mode and mid-task messages.

use super::{Served, start_and_hang, write_note};
use crate::support::{Model, Project, Value, json, say};

fn column(rows: &Value, name: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[name].clone()).collect()
}

#[test]
fn titles_tabs_and_marks_outlive_a_restart() {
    let project = Project::new();
    let other = crate::support::call("write_file", json!({"path": "other.txt", "content": "x"}));
    let model = Model::script([write_note(), other, start_and_hang()]);
    let served = Served::api(&project, &model, &["--no-distill"]);
    let mut task = served.get("/api/chat?prompt=Write%20two%20notes&session=a");
    for answer in ["true", "false"] {
        task.until("confirm");
        served.post("/api/confirm", answer.as_bytes()).is(200);
    }
    task.until("delta");
    served.post("/api/cancel", b"").is(200);
    task.until("error");
    served.post("/api/conversations?session=b&open=true&title=Caf%C3%A9", b"").is(200);
    served.post("/api/conversations?session=../b&open=true", b"").is(400);
    drop(served);

    let served = Served::api(&project, &model, &[]);
    assert_eq!(
        column(&served.get("/api/conversations").json()["conversations"], "title"),
        json!(["", "Café", "Write two notes"])
    );
    assert_eq!(
        column(&served.get("/api/conversations?open=true").json()["conversations"], "session"),
        json!(["", "b"])
    );
    let mut past = served.get("/api/events?session=a");
    assert_eq!(past.until("decided")["data"]["approved"], true);
    assert_eq!(past.until("result")["ending"], "succeeded");
    assert_eq!(past.until("result")["ending"], "declined");
    assert_eq!(past.until("error")["cancelled"], true);
}

#[test]
fn a_tasks_changes_are_listed_undone_and_redone_and_the_model_is_told() {
    let (project, model) = (Project::new(), Model::script([write_note(), say("Done."), say("I see.")]));
    let served = Served::api(&project, &model, &["--no-distill"]);
    assert_eq!(served.post("/api/undo", b"").json()["report"], "Nothing to undo.");
    served.post("/api/mode?name=reckless", b"").is(400);
    served.post("/api/mode?name=auto", b"").is(200);
    served.ask("prompt=Write%20a%20note");
    let tasks = served.get("/api/tasks").json();
    assert_eq!(tasks[0]["files"], json!([{"path": "note.txt", "action": "created", "from": null}]));
    let diff = served.get(&format!("/api/diff?task={}", tasks[0]["id"].as_str().unwrap())).json();
    assert!(diff["diff"].as_str().unwrap().contains("+hello"));
    served.post("/api/undo", b"").is(200);
    assert!(!project.exists("note.txt") && served.get("/api/tasks").json()[0]["undone"] == true);
    served.ask("prompt=And%20now%3F");
    assert!(model.heard(2).contains("result of /undo"));
    served.post("/api/redo", b"").is(200);
    assert_eq!(project.read("note.txt"), "hello\n");
}

#[test]
fn a_title_given_by_the_command_is_listed_at_once() {
    let (project, model) = (Project::new(), Model::script([]));
    let served = Served::api(&project, &model, &[]);
    let titles = || column(&served.get("/api/conversations").json()["conversations"], "title");
    served.post("/api/command?session=a", b"/rename Walnuts").is(200);
    assert_eq!(titles(), json!(["", "Walnuts"]));
    served.post("/api/conversations?session=a&title=Almonds", b"").is(200);
    served.post("/api/mode?name=plan&session=a", b"").is(200);
    assert_eq!(titles(), json!(["", "Almonds"]));
}

#[test]
fn a_message_joins_the_running_task_or_comes_back() {
    let (project, model) = (Project::new(), Model::script([write_note(), start_and_hang()]));
    let served = Served::api(&project, &model, &[]);
    served.post("/api/message", b"too early").is(409);
    let mut task = served.get("/api/chat?prompt=Write&details=true");
    task.until("confirm");
    served.post("/api/message?session=other", b"elsewhere").is(409);
    served.post("/api/mode?name=plan", b"").is(409);
    served.post("/api/message", b"in French, please").is(200);
    served.post("/api/confirm", b"true").is(200);
    task.until("delta");
    assert!(model.heard(1).contains("in French, please"));
    served.post("/api/message", b"too late").is(200);
    served.post("/api/cancel", b"").is(200);
    assert_eq!(task.until("unsent")["data"], "too late");
}

#[test]
fn a_picture_sent_in_mid_task_goes_to_the_vision_model() {
    let (project, model) = (Project::new(), Model::script([write_note(), say("Seen.")]));
    project.write("shot.png", b"\x89PNG\r\n\x1a\n");
    let served = Served::api(&project, &model, &["--vision-model", "eyes"]);
    let mut task = served.get("/api/chat?prompt=Write");
    task.until("confirm");
    served.post("/api/message", b"as in @shot.png").is(200);
    served.post("/api/confirm", b"true").is(200);
    task.until("done");
    assert!(model.heard(1).contains("data:image/png"));
    assert_eq!(model.requests()[1]["model"], "eyes");
}

#[test]
fn a_new_task_replaces_one_that_waits_with_no_client() {
    let (project, model) = (Project::new(), Model::script([write_note(), say("Second.")]));
    let served = Served::api(&project, &model, &[]);
    let mut first = served.get("/api/chat?prompt=Write");
    first.until("confirm");
    served.get("/api/chat?prompt=Again").is(409);
    drop(first);
    assert_eq!(served.ask("prompt=Again"), "Second.");
    assert!(!project.exists("note.txt"));
}

#[test]
fn one_of_the_terminals_conversations_can_be_resumed() {
    let (project, model) = (Project::new(), Model::script([say("One."), say("Two."), say("Three.")]));
    for prompt in ["About walnuts?", "About almonds?"] {
        project.ask(&model, &["--fresh"], prompt).success();
    }
    let served = Served::api(&project, &model, &[]);
    let stored = served.get("/api/stored").json();
    assert_eq!(column(&stored, "title"), json!(["About almonds?", "About walnuts?"]));
    served.post("/api/resume?id=nothing", b"").is(422);
    served.post(&format!("/api/resume?id={}", stored[1]["id"].as_str().unwrap()), b"").is(200);
    served.ask("prompt=More%3F");
    let sent = model.requests()[2].to_string();
    assert!(sent.contains("walnuts") && !sent.contains("almonds"));
    drop(served);
    let history = Served::api(&project, &model, &[]).get("/api/history").json();
    assert_eq!(column(&history["messages"], "content"), json!(["About walnuts?", "One.", "More?", "Three."]));
}

/// The frames so far, without what differs from run to run.
fn view(served: &Served, session: &str) -> String {
    let mut past = served.get(&format!("/api/events?session={session}"));
    past.until("replayed");
    let shown = |frame: &Value| match frame["type"].as_str().unwrap() {
        "changed" => "changed\n".into(),
        _ if frame["data"].as_str().is_some_and(|text| text.starts_with("This conversation goes on")) => {
            String::new()
        }
        kind => format!("{kind} {} {} {}\n", frame["data"], frame["ending"], frame["answer"]),
    };
    past.frames.iter().map(shown).collect()
}

#[test]
fn restarts_change_nothing_in_a_long_day() {
    crate::day::restarts_change_nothing(&|project, model, lines| {
        let served = Served::api(project, model, &crate::day::FLAGS);
        for line in lines {
            match line.starts_with('/') {
                true => drop(served.post("/api/command", line.as_bytes()).is(200)),
                false => drop(served.post_form(&[("prompt", line.as_bytes())]).until("done")),
            }
        }
        let live = view(&served, "");
        drop(served);
        assert_eq!(view(&Served::api(project, model, &crate::day::FLAGS), ""), live);
        live
    });
}

#[test]
fn each_session_has_its_own_mode_and_undoes_its_own_task_once() {
    let write = |name: &str| crate::support::call("write_file", json!({"path": name, "content": "x"}));
    let model = Model::script([write("a.txt"), say("Done."), write("b.txt"), say("Done."), say("I see.")]);
    let project = Project::new();
    let served = Served::api(&project, &model, &[]);
    let mut tasks = Vec::new();
    for session in ["a", "b"] {
        served.post(&format!("/api/mode?name=auto&session={session}"), b"").is(200);
        let mut task = served.get(&format!("/api/chat?prompt=Write&session={session}&details=true"));
        tasks.push(task.until("changed")["data"].as_str().unwrap().to_owned());
        task.until("done");
    }
    served.post("/api/undo?session=a", b"").is(200);
    assert!(!project.exists("a.txt") && project.exists("b.txt"));
    served.post("/api/redo?session=a", b"").is(200);
    for _ in 0..2 {
        served.post(&format!("/api/undo?session=b&task={}", tasks[0]), b"").is(200);
    }
    assert!(!project.exists("a.txt") && project.exists("b.txt"));
    served.post("/api/mode?name=plan&session=b", b"").is(200);
    drop(served);

    let served = Served::api(&project, &model, &[]);
    assert_eq!(
        column(&served.get("/api/conversations").json()["conversations"], "mode"),
        json!(["ask", "plan", "ask"])
    );
    assert_eq!([view(&served, "a"), view(&served, "b")].map(|view| view.matches("Undone").count()), [2, 0]);
    served.ask("prompt=Well%3F&session=a");
    assert!(model.heard(4).contains("undid the task \"Write\", so its files are as before it: a.txt"));
}
