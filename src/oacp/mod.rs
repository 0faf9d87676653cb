//! Being delegated to: read the task, run it with nobody to ask, and always leave a report.

mod record;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::agent::{self, Agent, Stop};
use crate::event::{Event, Frontend};
use crate::formats::json::{self, items, text_of};
use crate::formats::oacp::task::Task;
use crate::formats::oacp::{MAX_FILE_BYTES, report};
use crate::os::{self, cancel};
use crate::text;
use crate::tools::delegate::EventLog;
use record::Recorder;

/// The work stops a tenth before the deadline, within these bounds, to leave time for the report.
const LEAST_MARGIN: Duration = Duration::from_millis(600);
const MOST_MARGIN: Duration = Duration::from_secs(10);
const SUMMARY_BYTES: usize = 1000;

/// From the flags, which beat the variables, which beat the task.
pub struct Paths {
    pub task: Option<PathBuf>,
    pub report: Option<PathBuf>,
    pub workspace: Option<PathBuf>,
}

/// Absolute, since the working folder is about to change.
fn locate(flag: Option<PathBuf>, variable: &str, in_task: &Value) -> Option<PathBuf> {
    let path = flag.or_else(|| os::variable(variable).as_deref().or(in_task.as_str()).map(PathBuf::from));
    std::path::absolute(path?).ok()
}

fn read_document(path: Option<&Path>) -> Result<Value, String> {
    let path = path.ok_or("there is no task; set CAESAR_TASK_FILE or pass --task-file")?;
    let text = os::read::text_file(path, MAX_FILE_BYTES).map_err(|error| error.to_string());
    let document = text
        .and_then(|text| json::parse_lenient(&text.ok_or("no such file")?).map_err(|error| error.message));
    document.map_err(|problem| format!("cannot read the task {}: {problem}", path.display()))
}

/// Whether the task succeeded. Fails only when there is nowhere to report to.
pub fn serve(settings: agent::Settings, paths: Paths, console: &mut dyn Frontend) -> Result<bool, String> {
    let started = Instant::now();
    let task_path = locate(paths.task, "CAESAR_TASK_FILE", &Value::Null);
    let document = read_document(task_path.as_deref());
    let stated = document.as_ref().unwrap_or(&Value::Null).clone();
    let Some(report_path) = locate(paths.report, "CAESAR_REPORT_PATH", &stated["report_path"]) else {
        document?;
        return Err("the report has no place; set CAESAR_REPORT_PATH or pass --out".into());
    };
    let folder = task_path.as_deref().unwrap_or(&report_path).parent().map(PathBuf::from);
    let folder = locate(None, "CAESAR_TASK_DIR", &Value::Null).or(folder).unwrap_or_default();
    let id = stated["id"].as_str().map(String::from).or_else(|| os::variable("CAESAR_TASK_ID"));
    let id = id.unwrap_or_default();
    let events_path = locate(None, "CAESAR_EVENTS_PATH", &stated["events_path"]);
    let opened = events_path.as_deref().map(|path| EventLog::open(path, &id)).transpose();
    let events = opened.unwrap_or_else(|error| {
        console.show(Event::Warning(&format!("cannot write the events file: {error}; going on without it")));
        None
    });
    // An orchestrator, which names the agent that it starts, writes the first and the last event itself.
    let is_alone =
        os::variable("CAESAR_AGENT").is_none() && events.as_ref().is_none_or(|log| !log.has_started);
    let mut recorder = Recorder::new(events, console);
    if is_alone {
        recorder.event(json!({"type": "started", "agent": stated["agent"].as_str().unwrap_or("rsagent")}));
    }

    let task = document.and_then(|document| {
        Task::read(&document).map_err(|problem| format!("the task is refused: {problem}"))
    });
    let own_files = task_path.into_iter().chain(events_path).chain([report_path.clone()]).collect();
    let outcome = task.and_then(|task| {
        let workspace = paths.workspace.unwrap_or(task.workspace.as_str().into());
        let settings = adapt(settings, &task, &workspace, &folder, own_files)?;
        work(&task, settings, started, &mut recorder)
    });
    let mut report = outcome.unwrap_or_else(|problem| {
        recorder.show(Event::Error(&problem));
        report::new("failed", &problem)
    });
    report["task_id"] = id.into();
    report["usage"]["duration_ms"] = (started.elapsed().as_millis() as u64).into();
    let report = report::validate(&report).unwrap_or(report);
    let written = std::fs::create_dir_all(report_path.parent().unwrap_or(&folder))
        .and_then(|()| os::fs::write_atomic(&report_path, format!("{report:#}\n").as_bytes()));
    if let Err(error) = &written {
        // An orchestrator looks for this block in the output.
        let fallback = format!("```json caesar:report\n{report}\n```");
        let problem = format!("cannot write {}: {error}\n{fallback}", report_path.display());
        recorder.console.show(Event::Error(&problem));
    }
    if is_alone {
        recorder.event(json!({"type": "finished", "status": report["status"], "summary": report["summary"]}));
    }
    Ok(written.is_ok() && report["status"] == "success")
}

/// Moves into the workspace, and turns the task's mode into the gate's settings.
fn adapt(
    mut settings: agent::Settings,
    task: &Task,
    workspace: &Path,
    folder: &Path,
    own_files: Vec<PathBuf>,
) -> Result<agent::Settings, String> {
    let root = workspace.canonicalize().and_then(|root| std::env::set_current_dir(&root).map(|()| root));
    let gate = &mut settings.gate;
    gate.root = root.map_err(|error| format!("cannot open the workspace {workspace:?}: {error}"))?;
    gate.read_only |= task.read_only;
    gate.workspace_consent = true;
    gate.offline |= !task.network;
    // The task file may lie among the user's own folders, one of which could be named `rsagent`.
    let store = folder.join(".rsagent");
    if gate.may_write() {
        // If this fails, memory and undo each say so when they are first used.
        let _ = os::fs::create_ignored_folder(&store);
    }
    gate.undo_folder = Some(store.join("undo"));
    settings.memory.folder = settings.memory.folder.map(|_| store.join("memory"));
    settings.memory.is_named = true;
    gate.own_files.extend(own_files);
    gate.own_files.push(store);
    settings.tools.takes_reports = true;
    let own_depth = &mut settings.tools.delegation.own_depth;
    *own_depth = Some(own_depth.unwrap_or(0).max(task.depth));
    Ok(settings)
}

fn work(
    task: &Task,
    settings: agent::Settings,
    started: Instant,
    recorder: &mut Recorder,
) -> Result<Value, String> {
    let margin = |allowed: Duration| (allowed / 10).clamp(LEAST_MARGIN, MOST_MARGIN).min(allowed / 2);
    cancel::set_deadline(task.time_limit.and_then(|allowed| started.checked_add(allowed - margin(allowed))));
    recorder.is_read_only = settings.gate.read_only;
    let mut agent = Agent::new(settings, recorder)?;
    let run = agent.run(agent::Task { text: task.prompt.clone(), ..agent::Task::default() }, recorder);
    // The orchestrator compares this list with what git shows.
    let changed = agent.gate().changed_files().into_iter().filter(|file| !file.is_ignored);
    let changes: Vec<_> =
        changed.map(|file| json!({"path": file.path, "action": file.action.name()})).collect();
    // Its shells and servers end here, so that nothing changes after the report.
    drop(agent);

    cancel::set_deadline(None);
    let unfinished = if changes.is_empty() { "failed" } else { "partial" };
    let (status, summary) = match &run.stop {
        Stop::Answered(answer) => (stated_status(&run.statements, recorder.is_held_up), answer.as_str()),
        Stop::Unfinished(reason) => (unfinished, reason.as_str()),
        Stop::Failed(reason) => ("failed", reason.as_str()),
        Stop::Cancelled if cancel::requested() => {
            (unfinished, "Stopped by a signal before the task was done.")
        }
        Stop::Cancelled => (unfinished, "Stopped at the deadline before the task was done."),
    };
    let mut report = report::new(status, &text::shorten(summary, SUMMARY_BYTES));
    if summary.len() > SUMMARY_BYTES {
        report["details"] = summary.into();
    }
    report["changes"] = changes.into();
    report["commands_run"] = std::mem::take(&mut recorder.commands).into();
    report["usage"] = json!({"input_tokens": run.usage.input, "output_tokens": run.usage.output});
    add_statements(&mut report, &run.statements, matches!(run.stop, Stop::Answered(_)));
    add_declined(&mut report, &recorder.declined);
    Ok(report)
}

/// The last text that the model gave for `key` with the `report` tool.
fn last_stated<'a>(own_reports: &'a [Value], key: &str) -> Option<&'a str> {
    own_reports.iter().map(|own| text_of(&own[key])).rfind(|text| !text.trim().is_empty())
}

fn stated_status(own_reports: &[Value], is_held_up: bool) -> &str {
    match last_stated(own_reports, "status") {
        None | Some("success") if is_held_up => "blocked",
        stated => stated.unwrap_or("success"),
    }
}

fn add_question(report: &mut Value, mut question: Value) {
    if text_of(&question["id"]).is_empty() {
        question["id"] = format!("q{}", items(&report["questions"]).len() + 1).into();
    }
    report::push(report, "questions", question);
}

/// An action that lacked consent is a question when it holds the task up, and else a finding.
fn add_declined(report: &mut Value, declined: &[String]) {
    for action in declined {
        if report["status"] == "success" {
            report::add_finding(report, "info", &format!("Not done, for lack of consent: {action}"));
        } else {
            let question = format!("May I do this? It needs --yes or an allow rule: {action}");
            add_question(report, json!({"question": question}));
        }
    }
}

/// Adds what the model reported. Its summary stands only for work that came to an answer.
fn add_statements(report: &mut Value, own_reports: &[Value], has_answer: bool) {
    let all_stated = |key: &'static str| own_reports.iter().flat_map(move |own| items(&own[key])).cloned();
    if has_answer && let Some(summary) = last_stated(own_reports, "summary") {
        report["details"] = report.get("details").unwrap_or(&report["summary"]).clone();
        report["summary"] = text::shorten(summary, SUMMARY_BYTES).into();
    }
    if let Some(details) = last_stated(own_reports, "details") {
        let answer = report["details"].as_str().unwrap_or_default();
        report["details"] = format!("{details}\n\n{answer}").trim_end().into();
    }
    for mut finding in all_stated("findings") {
        if !report::SEVERITIES.split(' ').any(|severity| finding["severity"] == severity) {
            finding["severity"] = "info".into();
        }
        report::push(report, "findings", finding);
    }
    all_stated("questions").for_each(|question| add_question(report, question));
    for list in ["next_steps", "artifacts"] {
        all_stated(list).for_each(|item| report::push(report, list, item));
    }
    if report["status"] == "partial" && report["next_steps"].is_null() {
        let step = "Review the changes so far, then run the rest of the task.";
        report::push(report, "next_steps", step.into());
    }
}
