//! Working under an orchestrator.

mod delegate;

use std::process::Command;

use crate::support::*;

/// Writes a task, with its folder outside the workspace.
fn task(project: &Project, changes: Value) -> Value {
    let folder = project.base.join("task");
    std::fs::create_dir_all(&folder).unwrap();
    let mut task = json!({
        "protocol": "caesar.task/v1", "id": "t1", "created_at": "2026-01-01T00:00:00Z", "agent": "rsagent",
        "objective": "Tidy the café", "context": "It is old.", "constraints": ["Be brief"],
        "acceptance_criteria": ["It shines"], "mode": "write", "isolation": "inplace", "workspace": project.root,
        "report_path": folder.join("report.json"), "events_path": folder.join("events.jsonl"), "deadline_ms": 600_000,
    });
    task.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    project.write("../task/task.json", format!("{task:#}"));
    task
}

fn agent(project: &Project, model: &Model) -> Command {
    let mut command = project.agent(model);
    command
        .arg("--oacp")
        .current_dir(&project.home)
        .env("CAESAR_TASK_FILE", project.path("../task/task.json"));
    command.env("CAESAR_REPORT_PATH", project.path("../task/report.json"));
    command
}

fn report(project: &Project) -> Value {
    let text = project.read("../task/report.json");
    let report: Value = serde_json::from_str(&text).unwrap();
    assert!(
        report["protocol"] == "caesar.report/v1" && report["summary"] != "" && !text.contains("null"),
        "{text}"
    );
    report
}

#[test]
fn a_write_task_reports_what_happened_and_leaves_only_the_work() {
    let project = Project::with(&[("old.txt", "x"), ("dirty.txt", "x")]);
    project.sh("git init -q && git add . && git commit -qm start && echo before >> dirty.txt");
    task(&project, json!({}));
    project.write("../task/events.jsonl", "{\"seq\":0}\n");
    let model = Model::script([
        call("write_file", json!({"path": "new.txt", "content": "hi"})),
        call("sh", json!({"cmd": "rm old.txt; exit 4"})),
        say("I also rewrote imaginary.txt."),
    ]);
    run(&mut agent(&project, &model)).success();
    assert!(
        ["Tidy the café", "It is old.", "Be brief", "It shines"]
            .iter()
            .all(|part| model.heard(0).contains(part))
    );
    let report = report(&project);
    assert_eq!((&report["status"], &report["task_id"]), (&json!("success"), &json!("t1")));
    assert_eq!(
        report["changes"],
        json!([{"path": "new.txt", "action": "created"}, {"path": "old.txt", "action": "deleted"}])
    );
    assert_eq!(report["commands_run"], json!([{"command": "rm old.txt; exit 4", "exit_code": 4}]));
    assert!(report["usage"]["input_tokens"].as_u64().unwrap() > 0);
    assert_eq!(project.sh("git status --porcelain --ignored"), " M dirty.txt\n D old.txt\n?? new.txt\n");
    assert!(
        project.exists("../task/.rsagent/memory/conversation.json")
            && project.exists("../task/.rsagent/undo")
    );

    let events: Vec<Value> = project
        .read("../task/events.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert!(events.iter().enumerate().all(|(index, event)| event["seq"] == index));
    let kinds: Vec<&str> = events[1..]
        .iter()
        .filter_map(|event| event["type"].as_str())
        .filter(|kind| *kind != "progress")
        .collect();
    assert_eq!(
        kinds.join(" "),
        "started tool_use file_changed tool_use tool_use file_changed tool_use message finished"
    );
}

#[test]
fn the_mode_and_the_network_of_the_task_hold() {
    let project = Project::new();
    task(&project, json!({"mode": "read-only", "network": false}));
    let model = Model::script([
        call("write_file", json!({"path": "a.txt", "content": "x"})),
        call("fetch_url", json!({"url": Server::start(|_| Response::new(200, &[], "page")).url})),
        say("Nothing to do."),
    ]);
    run(agent(&project, &model).args(["--yes", "--offline", "--online"])).success();
    assert!(
        project.snapshot().is_empty()
            && model.heard(1).contains("--read-only")
            && model.heard(2).contains("--offline")
    );
}

#[test]
fn a_task_file_among_the_users_files_harms_none() {
    let project = Project::with(&[("rsagent/.gitignore", "target\n")]);
    project.write("task.json", task(&project, json!({})).to_string());
    run(project.agent(&Model::script([say("Done.")])).args(["--task-file", "task.json"])).success();
    assert_eq!(project.sh("ls -A rsagent; cat rsagent/.gitignore"), ".gitignore\ntarget\n");
}

#[test]
fn write_mode_is_no_consent_to_push() {
    let project = Project::new();
    project.sh("git init -q --bare ../tmp/remote && git init -q && git commit -q --allow-empty -m start");
    project.sh("git remote add origin ../tmp/remote && git push -qu origin HEAD && git commit -q --allow-empty -m more");
    task(&project, json!({}));
    let model = Model::script([
        call("git_push", json!({})),
        call("sh", json!({"cmd": "git push"})),
        say("Could not."),
    ]);
    run(&mut agent(&project, &model)).exits(1);
    assert_eq!(report(&project)["status"], "blocked");
    assert!(report(&project)["questions"][0]["question"].as_str().unwrap().contains("--yes"));
    assert_eq!(project.sh("git -C ../tmp/remote log --all --format=%s"), "start\n");
}

#[test]
fn the_model_can_report_a_block_and_findings() {
    let project = Project::new();
    task(&project, json!({}));
    let findings = json!([{"title": "Leak", "severity": "awful", "file": "a.c", "line": 0}]);
    let stated = json!({"status": "blocked", "questions": ["Which licence?"], "findings": findings});
    run(&mut agent(&project, &Model::script([call("report", stated), say("I need a decision.")]))).exits(1);
    let report = report(&project);
    assert_eq!(report["status"], "blocked");
    assert_eq!(report["questions"], json!([{"id": "q1", "question": "Which licence?"}]));
    assert_eq!(report["findings"], json!([{"severity": "info", "title": "Leak", "file": "a.c"}]));
}

#[test]
fn a_report_may_hold_all_that_the_protocol_does() {
    let project = Project::new();
    task(&project, json!({}));
    let stated = json!({
        "status": "blocked", "summary": "Stuck.", "details": "At length.",
        "questions": [{"id": "licence", "question": "Which?", "options": ["MIT", "GPL"]}],
        "artifacts": [{"path": "notes.md", "description": "Notes"}],
    });
    run(&mut agent(&project, &Model::script([call("report", stated.clone()), say("Over.")]))).exits(1);
    let report = report(&project);
    for key in ["status", "summary", "questions", "artifacts"] {
        assert_eq!(report[key], stated[key]);
    }
    assert_eq!(report["details"], "At length.\n\nOver.");
}

#[test]
fn a_review_runs_commands_unasked_and_succeeds_despite_a_refusal_that_it_gets_past() {
    let project = Project::with(&[("a.txt", "MARK"), (".env", "KEY=1")]);
    task(&project, json!({"mode": "read-only"}));
    let model = Model::script([
        call("read_file", json!({"path": ".env"})),
        call("sh", json!({"cmd": "python3 -c 'print(6 * 7)'"})),
        say("All is well."),
    ]);
    run(&mut agent(&project, &model)).success();
    assert!(model.heard(2).contains("42"), "{}", model.heard(2));
    let report = report(&project);
    assert!(report["questions"].is_null() && report["findings"].to_string().contains(".env"), "{report}");
}

#[test]
fn the_changes_are_the_ledgers_and_the_orchestrator_keeps_its_own_events() {
    let project =
        Project::with(&[("a.txt", "one\ntwo\n"), ("c d.txt", "x\ny\nz\n"), (".gitignore", "*.log")]);
    project.sh("git init -q && git add . && git commit -qm start");
    task(&project, json!({}));
    let model = Model::script([
        call("move_file", json!({"source": "a.txt", "destination": "b.txt"})),
        call("sh", json!({"cmd": "mv 'c d.txt' e.txt && echo more >> run.log"})),
        say("Moved."),
    ]);
    run(agent(&project, &model).arg("--prompt=-Tidy").env("CAESAR_AGENT", "rsagent")).success();
    assert_eq!(
        report(&project)["changes"],
        json!([{"path": "b.txt", "action": "renamed"}, {"path": "e.txt", "action": "renamed"}])
    );
    let events = project.read("../task/events.jsonl");
    assert!(!events.contains(r#""type":"started""#) && !events.contains(r#""type":"finished""#));
}

#[test]
fn every_way_to_fail_leaves_a_report() {
    let write = || call("write_file", json!({"path": "a.txt", "content": "x"}));
    for (changes, replies, flags, status, cause) in [
        (json!({"protocol": "caesar.task/v2"}), vec![], &[][..], "failed", "caesar.task/v2"),
        (json!({"mode": "anything"}), vec![], &[], "failed", "mode must be"),
        (json!({"workspace": "/no/such/place"}), vec![], &[], "failed", "workspace"),
        (json!({}), vec![], &[], "failed", "the script has ended"),
        (json!({}), vec![write()], &["--max-steps", "1"], "partial", "--max-steps"),
        (json!({"deadline_ms": 400}), vec![Response::hang()], &[], "failed", "deadline"),
    ] {
        let project = Project::new();
        task(&project, changes);
        run(agent(&project, &Model::script(replies)).args(flags)).exits(1);
        let report = report(&project);
        assert!(
            report["status"] == status && report["summary"].as_str().unwrap().contains(cause),
            "{report}"
        );
    }
    Project::new().run(&["--oacp"]).exits(2).says("CAESAR_TASK_FILE");
}

#[test]
fn sigterm_leaves_a_partial_report() {
    let project = Project::new();
    task(&project, json!({}));
    let model =
        Model::script([call("write_file", json!({"path": "a.txt", "content": "x"})), Response::hang()]);
    let mut child = agent(&project, &model).stderr(std::process::Stdio::null()).spawn().unwrap();
    wait_until("the second request", || model.requests().len() == 2);
    project.sh(&format!("kill {}", child.id()));
    child.wait().unwrap();
    assert_eq!(
        (&report(&project)["status"], &report(&project)["changes"][0]["path"]),
        (&json!("partial"), &json!("a.txt"))
    );
}

/// The same text as different editors save it.
fn as_editors_save(text: &str) -> [Vec<u8>; 4] {
    let windows = text.replace('\n', "\r\n");
    let wide =
        |unit: fn(u16) -> [u8; 2]| format!("\u{FEFF}{windows}").encode_utf16().flat_map(unit).collect();
    let latin = windows.chars().map(|letter| letter as u8).collect();
    [format!("\u{FEFF}{windows}").into_bytes(), wide(u16::to_le_bytes), wide(u16::to_be_bytes), latin]
}

#[test]
fn flags_imply_oacp_and_a_task_reads_the_same_however_it_was_saved() {
    let project = Project::new();
    let text = format!("{:#}", task(&project, json!({"workspace": "/no/such/place"}))).replace("\n}", ",\n}");
    for bytes in as_editors_save(&text) {
        project.write("../task/task.json", bytes);
        let model = Model::script([say("Fine.")]);
        run(project.agent(&model).args([
            "--task-file",
            "../task/task.json",
            "--out",
            "../out.json",
            "--cwd",
            ".",
        ]))
        .success();
        assert!(model.heard(0).contains("Tidy the café") && project.read("../out.json").contains("Fine."));
    }
}

#[test]
fn events_are_numbered_after_those_that_the_orchestrator_adds_meanwhile() {
    let project = Project::new();
    task(&project, json!({}));
    let path = project.path("../task/events.jsonl");
    let model = Model::answering(move |_| {
        let earlier = std::fs::read_to_string(&path).unwrap();
        std::fs::write(&path, format!("{earlier}{}\n", json!({"seq": earlier.lines().count()}))).unwrap();
        say("Done.")
    });
    run(&mut agent(&project, &model)).success();
    for (index, line) in project.read("../task/events.jsonl").lines().enumerate() {
        assert_eq!(serde_json::from_str::<Value>(line).unwrap()["seq"], index);
    }
}
