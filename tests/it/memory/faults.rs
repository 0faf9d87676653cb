//! Memory through kills, damage, full disks and rival processes.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Stdio};
use std::sync::mpsc;
use std::time::Instant;

use super::{FILES, chat, stored};
use crate::support::*;

fn start(project: &Project, model: &Model, prompt: &str) -> Child {
    let mut command = project.agent(model);
    command
        .args(["--continue", "--prompt", prompt])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap()
}

/// A run that takes one step, and then waits for the test before it answers.
fn paused_run(project: &Project) -> (Child, mpsc::Sender<()>) {
    let (resume, resumed) = mpsc::channel();
    let mut first = Some(call("list_dir", json!({})));
    let model = Model::answering(move |_| {
        first.take().unwrap_or_else(|| {
            let _ = resumed.recv();
            say("Resumed.")
        })
    });
    let child = start(project, &model, "Paused");
    wait_until("the second request", || model.requests().len() == 2);
    (child, resume)
}

#[test]
fn a_hundred_kills_lose_and_double_nothing() {
    const STEPS: usize = 3;
    let project = Project::with(&[("a.txt", "one\ntwo\nthree\n")]);
    let scripted = |round: usize| {
        let step = |number: usize| {
            let arguments = json!({"path": "a.txt", "start_line": number + 1}).to_string();
            let function = json!({"name": "read_file", "arguments": arguments});
            let call = json!({"index": 0, "id": format!("r{round:03}s{number:04}"), "function": function});
            chunks(&[json!({"tool_calls": [call]})], "tool_calls")
        };
        Model::script((0..STEPS).map(step).chain([say("Seen.")]))
    };
    let started = Instant::now();
    assert!(start(&project, &scripted(999), "Timing").wait().unwrap().success());
    let run_time = started.elapsed();

    let (mut seed, mut requests_seen) = (0x5EED_u64, Vec::new());
    for round in 0..100 {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        let model = scripted(round);
        let mut child = start(&project, &model, &format!("Round {round}."));
        std::thread::sleep(run_time * ((seed >> 33) % 1000) as u32 / 1000);
        child.kill().unwrap();
        child.wait().unwrap();
        requests_seen.push(model.requests().len());
    }
    chat(&project, &["--continue", "--context", "1000000"], "Still there?").0.never_says("Cannot");

    let logs = project.logs();
    let conversation: String = logs.lines().filter(|line| line.starts_with("{\"message\"")).collect();
    let mut previous = 0;
    for (round, requests) in requests_seen.into_iter().enumerate() {
        let results = (0..STEPS).map(|number| format!("\"tool_call_id\":\"r{round:03}s{number:04}\""));
        // Each request proves that what it carried was no longer in flight.
        for (index, mark) in [format!("Round {round}.")].into_iter().chain(results).enumerate() {
            let places: Vec<usize> = conversation.match_indices(&mark).map(|(place, _)| place).collect();
            assert!((usize::from(index < requests)..=1).contains(&places.len()), "{mark} at {places:?}");
            assert!(places.iter().all(|&place| std::mem::replace(&mut previous, place) < place), "{mark}");
        }
    }
}

#[test]
fn a_damaged_line_costs_only_itself() {
    let project = Project::new();
    chat(&project, &[], "un café");
    let (file, log) = (project.log_files().remove(0), project.logs());
    fs::write(file, log.replacen("{\"message\"", "{\"cut\n\0\0\0{\"message\"", 1) + "{\"message\":{\"ro")
        .unwrap();
    let (run, heard) = chat(&project, &["--continue"], "two");
    assert!(run.says("2 damaged lines").stdout == "Noted.\n" && heard.contains("un café"));
    assert!(chat(&project, &["--continue"], "three").1.contains("two"));
}

#[test]
fn a_damaged_file_is_set_aside_and_never_overwritten() {
    for name in FILES.into_iter().filter(|name| *name != "exact.json").chain(["format.json"]) {
        let project = Project::new();
        let chat = || chat(&project, &["--mem", "notes"], "Hello").0;
        for (damage, aside, cause) in [("[\n{\"a\": 1 2}]", "bad", "line 2"), ("42", "bad2", "should hold")] {
            project.write(&format!("notes/{name}"), damage);
            let run = chat().says(&format!("set aside as {name}.{aside}")).says(cause);
            assert_eq!(run.stderr.matches("damaged").count(), 1);
            assert_eq!(project.read(&format!("notes/{name}.{aside}")), damage);
        }
        assert_eq!(chat().stderr, "");
    }
}

#[test]
fn a_newer_format_is_read_but_left_alone() {
    let project = Project::new();
    chat(&project, &["--mem", "notes"], "Remember the heron");
    assert_eq!(stored(&project, "format.json")["version"], 2);
    project.write("notes/format.json", r#"{"version": 3}"#);
    let before = project.snapshot();
    let (run, heard) = chat(&project, &["--mem", "notes", "--continue"], "Hello");
    run.says("version 3").says("saves nothing");
    assert!(heard.contains("heron"));
    assert_eq!(project.snapshot(), before);
}

#[test]
fn a_full_disk_is_reported_and_harms_nothing() {
    let project = Project::new();
    chat(&project, &[], &"word ".repeat(4000));
    let before = project.logs();
    let model = Model::script([say("Fine.")]);
    let mut limited = project.program("sh");
    limited.args(["-c", "ulimit -f 16 && exec \"$@\"", "sh", &binary(), "--endpoint", &model.url]);
    let run = run(limited.args(["--continue", "No room"])).success().says("Fine.").says("File too large");
    assert_eq!(run.stderr.matches("Cannot save memory").count(), 1, "{run:?}");
    assert_eq!(project.logs(), before);
    assert_eq!(chat(&project, &["--continue"], "Room again").0.stderr, "");
}

#[test]
fn a_folder_that_cannot_be_made_gives_one_warning() {
    let project = Project::with(&[("a.txt", "")]);
    // Modes do not stop root, but a file in the folder's place stops everyone.
    fs::write(project.home.join(".local"), "").unwrap();
    let run = project.ask(&Model::script([call("list_dir", json!({})), say("One file.")]), &[], "Look");
    assert_eq!(run.success().says("One file.").says("Cannot save memory").stderr.lines().count(), 1);
}

#[test]
fn a_link_in_the_folder_is_not_written_through() {
    for name in ["conversations", "conversation.json", "format.json", ".gitignore"] {
        let project = Project::new();
        fs::create_dir(project.path("notes")).unwrap();
        let outside = project.home.join("outside");
        std::os::unix::fs::symlink(&outside, project.path("notes").join(name)).unwrap();
        chat(&project, &["--mem", "notes"], "Hello");
        assert!(!outside.exists(), "{name}");
    }
}

#[test]
fn a_folder_deleted_during_a_run_starts_afresh() {
    let project = Project::new();
    let (mut child, resume) = paused_run(&project);
    fs::remove_dir_all(project.memory()).unwrap();
    resume.send(()).unwrap();
    assert!(child.wait().unwrap().success());
    assert!(project.logs().contains("Resumed.") && !project.logs().contains("Paused"));
    assert_eq!(project.memory().metadata().unwrap().permissions().mode() & 0o077, 0);
}
