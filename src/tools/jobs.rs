//! Commands that go on in the background, and the tool that reads, awaits and stops them.

use std::cell::RefCell;
use std::rc::{Rc, Weak};
use std::time::Duration;

use super::output::Output;
use super::{AgentRequest, Arguments, Context, Group, Kind, Outcome, Settings, Tool, optional, required};
use crate::event::Event;
use crate::gate::{Effect, Failure};
use crate::os::cancel;
use crate::os::process::{Activity, Child, End};

const MAX_RUNNING: usize = 8;
const USUAL_WAIT: Duration = Duration::from_secs(300);
/// Some models give milliseconds, so a larger `timeout` is taken for those.
const MAX_TIMEOUT_SECONDS: u64 = 3600;
/// The reads that one job gets in each slice, so that an endless writer cannot hold everything up.
const READS_A_SLICE: usize = 8;

pub const TOOLS: &[Tool] = &[Tool {
    name: "job",
    group: Group::Terminal,
    about: "Get a background job's new output.",
    parameters: &[
        required("id", Kind::Integer, ""),
        optional("action", Kind::Text, "read, wait or stop"),
        optional("timeout", Kind::Integer, "Seconds").advanced(),
    ],
    effect: Effect::Reads,
    short_form: "job(id, action): read, wait for or stop a background job",
    run: job,
    ..Tool::USUAL
}];

/// A conversation's jobs, numbered from 1. Dropping them ends them.
#[derive(Default)]
pub struct Jobs(Vec<Rc<RefCell<Job>>>);

struct Job {
    line: String,
    /// `None` once it has ended.
    child: Option<Child>,
    exit_code: Option<i32>,
    unread: Output,
}

thread_local! {
    /// Those of every conversation. A job whose output nobody took would block on its full pipe.
    static RUNNING: RefCell<Vec<Weak<RefCell<Job>>>> = const { RefCell::new(Vec::new()) };
}

/// False once no job runs.
fn gather_output() -> bool {
    let goes_on = |job: &Weak<RefCell<Job>>| {
        let Some(job) = job.upgrade() else { return false };
        // One that is being waited for takes its own output.
        let Ok(mut job) = job.try_borrow_mut() else { return true };
        job.gather();
        job.child.is_some()
    };
    RUNNING.with_borrow_mut(|running| {
        running.retain(goes_on);
        !running.is_empty()
    })
}

impl Job {
    fn gather(&mut self) {
        for _ in 0..READS_A_SLICE {
            match self.child.as_mut().and_then(Child::poll) {
                Some(Activity::Stdout(bytes) | Activity::Stderr(bytes)) => self.unread.push(&bytes),
                Some(Activity::Ended(End::Exited(code))) => (self.child, self.exit_code) = (None, Some(code)),
                _ => return,
            }
        }
    }

    fn state(&self) -> String {
        match (&self.child, self.exit_code) {
            (Some(_), _) => "running".into(),
            (None, Some(code)) => format!("exit status {code}"),
            (None, None) => "stopped".into(),
        }
    }
}

impl Jobs {
    /// Each one's state and command.
    pub fn list(&self) -> Vec<(String, String)> {
        gather_output();
        self.0.iter().map(|job| job.borrow()).map(|job| (job.state(), job.line.clone())).collect()
    }

    fn numbered(&self, number: i64) -> Result<Rc<RefCell<Job>>, String> {
        let found = usize::try_from(number).ok().and_then(|number| self.0.get(number.checked_sub(1)?));
        found.cloned().ok_or_else(|| {
            format!("there is no job {number}; this conversation has started {}", self.0.len())
        })
    }

    pub fn stop(&self, number: i64) -> Result<(), String> {
        self.numbered(number)?.borrow_mut().child = None;
        Ok(())
    }
}

/// The call's `timeout` or else the `usual` one, within the user's `--command-timeout`.
pub(super) fn timeout(arguments: &Arguments, settings: &Settings, usual: Duration) -> Duration {
    let asked = match arguments.integer("timeout").unwrap_or(0).max(0).unsigned_abs() {
        0 => usual,
        seconds @ ..=MAX_TIMEOUT_SECONDS => Duration::from_secs(seconds),
        milliseconds => Duration::from_millis(milliseconds.min(MAX_TIMEOUT_SECONDS * 1000)),
    };
    if settings.has_chosen_timeout { asked.min(settings.command_timeout) } else { asked }
}

pub(super) fn check_room(context: &Context) -> Result<(), Failure> {
    if !context.state.in_conversation {
        return Err("a background job needs a conversation, since it ends with rsagent.".into());
    }
    if context.state.jobs.0.iter().filter(|job| job.borrow().child.is_some()).count() >= MAX_RUNNING {
        return Err(format!("{MAX_RUNNING} jobs are running already. Stop one with the job tool.").into());
    }
    Ok(())
}

/// Lets a running command go on, and gives the text for the model.
pub(super) fn keep(context: &mut Context, line: &str, child: Child, mut unread: Output) -> String {
    let so_far = unread.take();
    let job = Rc::new(RefCell::new(Job { line: line.into(), child: Some(child), exit_code: None, unread }));
    RUNNING.with_borrow_mut(|running| running.push(Rc::downgrade(&job)));
    cancel::set_chore(gather_output);
    context.state.jobs.0.push(job);
    context.state.requests.push(AgentRequest::EnableGroup(Group::Terminal.name().into()));
    let id = context.state.jobs.0.len();
    format!("{so_far}\n(still running as job {id}; the job tool can read it, wait for it or stop it)")
        .trim_start()
        .into()
}

fn job(arguments: &Arguments, context: &mut Context) -> Outcome {
    let id = arguments.integer("id").unwrap_or(0);
    let job = context.state.jobs.numbered(id)?;
    let job = &mut *job.borrow_mut();
    job.gather();
    match (arguments.text("action"), &mut job.child) {
        ("" | "read", _) | ("wait", None) => {}
        ("stop" | "kill", child) => *child = None,
        ("wait", Some(child)) => {
            let usual = USUAL_WAIT.min(context.settings.command_timeout);
            match job.unread.watch(context, child, timeout(arguments, context.settings, usual)) {
                End::Exited(code) => (job.child, job.exit_code) = (None, Some(code)),
                End::Cancelled => return Err(Failure::Cancelled),
                End::TimedOut => {}
            }
        }
        _ => return Err("action must be read, wait or stop.".into()),
    }
    if job.exit_code.is_some() {
        context.caller.frontend.show(Event::CommandRun { command: &job.line, exit_code: job.exit_code });
    }
    let report = format!("{}\n(job {id}: {})", job.unread.take(), job.state()).trim_start().to_owned();
    if job.exit_code.is_none_or(|code| code == 0) { Ok(report) } else { Err(report.into()) }
}
