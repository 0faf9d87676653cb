//! Running a declared agent: its files and environment, its events, its deadline, and its report.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::EventLog;
use crate::event::{Event, Frontend};
use crate::formats::json::{self, items, text_of};
use crate::formats::oacp::{MAX_FILE_BYTES, report};
use crate::gate::{Caller, ChangedFile, Gate};
use crate::os::process::{self, Activity, Child, End};
use crate::{os, text};

const TASK: &str = "task.json";
pub const REPORT: &str = "report.json";
pub const EVENTS: &str = "events.jsonl";
const MAX_LOG_BYTES: usize = 16 << 20;
/// The end of the output, in which a missing report is looked for.
const KEPT_OUTPUT_BYTES: usize = 1 << 20;
const EVENT_INTERVAL: Duration = Duration::from_millis(100);

/// `task` is the document that the agent gets.
pub fn run(
    mut command: Command,
    task: &Value,
    folder: &Path,
    time_limit: Duration,
    gate: &mut Gate,
    caller: &mut Caller,
) -> Result<Value, String> {
    let (id, agent, frontend) = (text_of(&task["id"]), text_of(&task["agent"]), &mut *caller.frontend);
    let (log, mut events) = prepare(task, folder)
        .map_err(|error| format!("cannot write the task into {}: {error}", folder.display()))?;
    events.append(json!({"type": "started", "agent": agent}));
    command.env("CAESAR_TASK_FILE", folder.join(TASK)).env("CAESAR_TASK_DIR", folder);
    command.env("CAESAR_REPORT_PATH", folder.join(REPORT)).env("CAESAR_EVENTS_PATH", folder.join(EVENTS));
    command.env("CAESAR_TASK_ID", id).env("CAESAR_AGENT", agent);
    command.env("CAESAR_DEPTH", task["depth"].to_string()).env("CAESAR_PROTOCOL_VERSION", "1");
    let child = Child::spawn(command, None)
        .map_err(|error| format!("cannot start {agent}: {error}; check its bin and args"))?;
    frontend.show(Event::Waiting(agent));
    let (end, output) =
        watch(child, process::deadline(time_limit), log, &mut || show_events(&mut events, agent, frontend));
    let mut report = recover(&folder.join(REPORT), end, &text::decode(&output));
    report["task_id"] = id.into();
    if let Some(changes) = gate.end_call(caller) {
        check_changes(&mut report, &changes);
        if task["mode"] == "read-only" && !changes.is_empty() {
            report::add_finding(&mut report, "high", "The task was read-only, but files changed.");
            report["status"] = "failed".into();
        }
    } else {
        report::add_finding(
            &mut report,
            "medium",
            "Undo did not watch this task, so its changes were not checked.",
        );
    }
    if !events.has_finished {
        events.append(json!({"type": "finished", "status": report["status"], "summary": report["summary"]}));
    }
    Ok(report)
}

fn prepare(task: &Value, folder: &Path) -> io::Result<(File, EventLog)> {
    os::fs::create_ignored_folder(folder)?;
    std::fs::write(folder.join(TASK), format!("{task:#}\n"))?;
    Ok((File::create(folder.join("raw.log"))?, EventLog::open(&folder.join(EVENTS), text_of(&task["id"]))?))
}

/// Waits for the end, and gives the last of the output. Dropping the child ends all that it started.
fn watch(
    mut child: Child,
    deadline: Instant,
    mut log: File,
    show_events: &mut dyn FnMut(),
) -> (End, Vec<u8>) {
    child.close_input();
    let (mut output, mut logged) = (Vec::new(), 0);
    let end = loop {
        match child.next(deadline.min(Instant::now() + EVENT_INTERVAL)) {
            Activity::Stdout(bytes) | Activity::Stderr(bytes) => {
                if logged < MAX_LOG_BYTES {
                    // The log is a convenience: a full disk must not stop the agent.
                    logged += log.write_all(&bytes).map_or(MAX_LOG_BYTES, |()| bytes.len());
                }
                output.extend(bytes);
                if output.len() > 2 * KEPT_OUTPUT_BYTES {
                    output.drain(..KEPT_OUTPUT_BYTES);
                }
            }
            Activity::Ended(End::TimedOut) if Instant::now() < deadline => {}
            Activity::Ended(end) => break end,
        }
        show_events();
    };
    drop(child);
    show_events();
    (end, output)
}

fn show_events(events: &mut EventLog, agent: &str, frontend: &mut dyn Frontend) {
    while let Some(event) = events.read_event() {
        let keys: &[&str] = match text_of(&event["type"]) {
            "tool_use" if event["status"] != "succeeded" => &["tool", "input_summary"],
            "thinking" | "message" => &["text"],
            "file_changed" => &["action", "path"],
            "progress" | "error" => &["message"],
            "finished" => &["status"],
            _ => continue,
        };
        let parts: Vec<&str> = keys.iter().filter_map(|key| event[key].as_str()).collect();
        let failed =
            if event["status"] == "failed" && event["type"] == "tool_use" { " (failed)" } else { "" };
        frontend.show(Event::Notice(&format!("{agent}: {}{failed}", text::shorten(&parts.join(" "), 300))));
    }
}

/// The report file, else a report in the output, else one made from the log.
fn recover(report_file: &Path, end: End, output: &str) -> Value {
    let written = os::read::text_file(report_file, MAX_FILE_BYTES).map_err(|error| error.to_string());
    let read = |text: String| report::validate(&json::parse_lenient(&text).map_err(|error| error.message)?);
    let written = written.transpose().map(|text| text.and_then(read));
    let mishap = match end {
        End::Exited(0) => None,
        End::Exited(code) => Some(format!("The agent exited with status {code}.")),
        End::TimedOut => Some("The agent was stopped at its deadline; --timeout allows more time.".into()),
        End::Cancelled => Some("The agent was interrupted.".into()),
    };
    let flaw = written.clone().and_then(Result::err);
    let flaw = flaw.map(|problem| format!("Its report file is invalid: {problem}."));
    let problems: Vec<String> = mishap.into_iter().chain(flaw).collect();
    if let Some(mut found) = written.and_then(Result::ok).or_else(|| report::find_in_output(output)) {
        // An exit status goes without saying beside a report of anything but success.
        if found["status"] == "success" || !matches!(end, End::Exited(_)) {
            problems.iter().for_each(|problem| report::add_finding(&mut found, "medium", problem));
        }
        return found;
    }
    let mut made = match problems[..] {
        [] => {
            report::new("partial", "The agent ended without a report, so nothing says that the task is done.")
        }
        _ => report::new("failed", &format!("{} It left no usable report.", problems.join(" "))),
    };
    report::push(&mut made, "next_steps", "Check the agent's output and the changes.".into());
    if !output.trim().is_empty() {
        made["details"] = text::tail(output.trim(), 2000).into();
    }
    made
}

/// The checkpoint is trusted over the report, and each difference becomes a finding.
fn check_changes(report: &mut Value, changes: &[ChangedFile]) {
    let was_declared = report.get("changes").is_some();
    let claimed = report["changes"].take();
    let claimed = items(&claimed);
    let path_of = |claim: &Value| text_of(&claim["path"]).trim_start_matches("./").to_owned();
    report["changes"] = json!([]);
    let mut unreported = Vec::new();
    for ChangedFile { path, action, .. } in changes {
        let mut change = claimed.iter().find(|claim| path_of(claim) == *path).cloned().unwrap_or_else(|| {
            unreported.push(path.clone());
            json!({})
        });
        change["path"] = path.as_str().into();
        change["action"] = action.name().into();
        report::push(report, "changes", change);
    }
    let unseen: Vec<String> =
        claimed.iter().map(path_of).filter(|claim| changes.iter().all(|file| file.path != *claim)).collect();
    let mut note = |severity: &str, title: &str, paths: &[String]| {
        if !paths.is_empty() {
            let paths = paths.join(", ");
            report::add_finding(report, severity, &format!("{title}: {}", text::shorten(&paths, 500)));
        }
    };
    note("medium", "Reported as changed, but no change was seen", &unseen);
    note(if was_declared { "medium" } else { "info" }, "Changed, but not in the agent's report", &unreported);
}
