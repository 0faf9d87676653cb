//! Running a declared agent: its files and environment, its events, its deadline, and its report.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::event::{Event, Frontend};
use crate::formats::json;
use crate::formats::oacp::task::Task;
use crate::formats::oacp::{self, MAX_FILE_BYTES, report};
use crate::gate::{Caller, ChangedFile, Gate};
use crate::os::process::{self, Activity, Child, End};
use crate::os::{self, clock};
use crate::text;

const MAX_LOG_BYTES: usize = 16 << 20;
/// The end of the output, in which a missing report is looked for.
const KEPT_OUTPUT_BYTES: usize = 1 << 20;
const MAX_EVENTS_BYTES: u64 = 16 << 20;
const EVENT_INTERVAL: Duration = Duration::from_millis(100);

pub fn run(
    mut command: Command,
    task: &Task,
    folder: &Path,
    time_limit: Duration,
    gate: &mut Gate,
    caller: &mut Caller,
) -> Result<Value, String> {
    let frontend = &mut *caller.frontend;
    let task_file = folder.join("task.json");
    let (log, mut events) = prepare(task, folder, &task_file)
        .map_err(|error| format!("cannot write the task into {}: {error}", folder.display()))?;
    command.env("CAESAR_TASK_FILE", task_file).env("CAESAR_TASK_DIR", folder);
    command.env("CAESAR_REPORT_PATH", &task.report_path).env("CAESAR_EVENTS_PATH", &task.events_path);
    command.env("CAESAR_TASK_ID", &task.id).env("CAESAR_AGENT", &task.agent);
    command.env("CAESAR_DEPTH", task.depth.to_string()).env("CAESAR_PROTOCOL_VERSION", "1");
    let child = Child::spawn(command, None)
        .map_err(|error| format!("cannot start {}: {error}; check its bin and args", task.agent))?;
    frontend.show(Event::Waiting(&task.agent));
    let (end, output) =
        watch(child, process::deadline(time_limit), log, &mut || events.show(&task.agent, frontend));
    let mut report = recover(task, end, &text::decode(&output));
    report["task_id"] = task.id.as_str().into();
    if let Some(changes) = gate.end_call(caller) {
        check_changes(&mut report, task, &changes);
    }
    events.finish(task, &report);
    Ok(report)
}

fn prepare(task: &Task, folder: &Path, task_file: &Path) -> io::Result<(File, Events)> {
    os::fs::create_ignored_folder(folder)?;
    std::fs::write(task_file, format!("{:#}\n", task.to_json(clock::now())))?;
    let started =
        oacp::event_line(&task.id, 0, clock::now(), json!({"type": "started", "agent": task.agent}));
    std::fs::write(&task.events_path, started)?;
    let reader = BufReader::new(File::open(&task.events_path)?.take(MAX_EVENTS_BYTES));
    let events = Events { reader, line: Vec::new(), count: 0, has_finished: false };
    Ok((File::create(folder.join("raw.log"))?, events))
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

struct Events {
    reader: BufReader<io::Take<File>>,
    /// A line that the agent has not finished writing.
    line: Vec<u8>,
    count: usize,
    has_finished: bool,
}

impl Events {
    /// Closes the log, unless the agent did.
    fn finish(&self, task: &Task, report: &Value) {
        let fields = json!({"type": "finished", "status": report["status"], "summary": report["summary"]});
        let line = oacp::event_line(&task.id, self.count, clock::now(), fields);
        if !self.has_finished
            && let Ok(mut log) = os::fs::open_private_append(task.events_path.as_ref())
        {
            // The report matters, and the log is a convenience.
            let _ = log.write_all(line.as_bytes());
        }
    }

    fn show(&mut self, agent: &str, frontend: &mut dyn Frontend) {
        while self.reader.read_until(b'\n', &mut self.line).is_ok() && self.line.ends_with(b"\n") {
            let event: Value = serde_json::from_slice(&std::mem::take(&mut self.line)).unwrap_or_default();
            self.count += 1;
            self.has_finished |= event["type"] == "finished";
            let keys = match event["type"].as_str().unwrap_or_default() {
                "tool_use" if event["status"] == "succeeded" => continue,
                "tool_use" => "tool input_summary",
                "thinking" | "message" => "text",
                "file_changed" => "action path",
                "progress" | "error" => "message",
                "finished" => "status",
                _ => continue,
            };
            let parts: Vec<&str> = keys.split(' ').filter_map(|key| event[key].as_str()).collect();
            let failed =
                if event["status"] == "failed" && event["type"] == "tool_use" { " (failed)" } else { "" };
            frontend
                .show(Event::Notice(&format!("{agent}: {}{failed}", text::shorten(&parts.join(" "), 300))));
        }
    }
}

/// The report file, else a report in the output, else one made from the log.
fn recover(task: &Task, end: End, output: &str) -> Value {
    let written =
        os::read::text_file(task.report_path.as_ref(), MAX_FILE_BYTES).map_err(|error| error.to_string());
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
fn check_changes(report: &mut Value, task: &Task, changes: &[ChangedFile]) {
    let was_declared = report.get("changes").is_some();
    let claimed = report["changes"].take();
    let claimed = claimed.as_array().map_or(&[][..], Vec::as_slice);
    let path_of =
        |claim: &Value| claim["path"].as_str().unwrap_or_default().trim_start_matches("./").to_owned();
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
    if task.read_only && !changes.is_empty() {
        report::add_finding(report, "high", "The task was read-only, but files changed.");
        report["status"] = "failed".into();
    }
}
