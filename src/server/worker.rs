//! The main thread: it runs each job that the hub is given, as that job's front end.

use std::time::Instant;

use serde_json::{Value, json};

use super::Server;
use super::errands::{self, Errand};
use super::history::{self, frame};
use super::hub::Job;
use super::recordings::Recording;
use crate::agent::{self, Agent, Stop, Task};
use crate::event::{Approval, Consent, Event, Frontend, Silent};
use crate::gate::Failure;
use crate::os::{cancel, clock, wake::Sleeper};
use crate::text::{diff, visible};
use crate::tools::audio;

const MAX_DRAFT_BYTES: usize = 1 << 20;

/// Returns when a signal ends the process.
pub fn work(agent: &mut Agent, server: &Server, mut sleeper: Sleeper, console: &mut dyn Frontend) {
    while !cancel::terminating() {
        match server.hub.take_job() {
            None if cancel::do_chore() => std::thread::sleep(cancel::SLICE),
            None => sleeper.sleep(),
            Some(Job::Chat { session, task }) => chat(agent, server, &session, task, console),
            Some(Job::Errand { session, errand }) => {
                let last = match run_errand(agent, server, session, errand) {
                    Ok(value) => json!({"type": "done", "value": value}),
                    Err(message) => json!({"type": "error", "message": message}),
                };
                server.hub.finish(last, false);
            }
            Some(Job::Transcribe { recording, language }) => {
                let outcome = transcribe(agent, server, &recording, language.as_deref());
                let last = outcome.unwrap_or_else(|message| json!({"type": "error", "message": message}));
                server.hub.finish(last, false);
            }
        }
    }
}

fn open(agent: &mut Agent, server: &Server, session: &str, frontend: &mut dyn Frontend) {
    agent.open(&server.hub.with_sessions(|sessions| sessions.id(session).to_owned()), frontend);
}

/// Tells the connections what a job has made of its conversation.
fn share_state(agent: &mut Agent, server: &Server, name: &str) {
    server.hub.with_sessions(|sessions| {
        let session = sessions.get(name);
        (session.id, session.mode) = (agent.conversation_id(), agent.gate().mode());
    });
}

fn run_errand(
    agent: &mut Agent,
    server: &Server,
    mut session: String,
    errand: Errand,
) -> Result<Value, String> {
    // The report belongs in the conversation that ran the task, whichever tab takes it back.
    if let Errand::Undo { task: Some(id), .. } = errand
        && let Some(task) = agent.gate().past_tasks(None)?.into_iter().find(|task| task.id == id)
    {
        server.hub.with_sessions(|sessions| {
            sessions
                .list
                .iter()
                .filter(|owner| owner.id == task.conversation)
                .for_each(|owner| session.clone_from(&owner.name));
        });
    }
    open(agent, server, &session, &mut Silent);
    let is_resuming = matches!(errand, Errand::Resume(_));
    let (answer, has_changed) = errands::run(errand, agent)?;
    if has_changed {
        agent.keep();
        let mut conversation = history::Conversation::new(&session);
        agent.replay(&mut conversation);
        server.hub.replace_history(conversation);
    }
    share_state(agent, server, &session);
    if is_resuming {
        server.hub.with_sessions(|sessions| {
            sessions.get("").title = agent.given_title().unwrap_or_default().into()
        });
    }
    Ok(answer)
}

fn chat(agent: &mut Agent, server: &Server, session: &str, task: Task, console: &mut dyn Frontend) {
    let mut relay = Relay { server, last_frame: Value::Null, draft: String::new() };
    open(agent, server, session, &mut relay);
    let report = agent.run(task, &mut relay);
    share_state(agent, server, session);
    let status =
        format!("{} · context {}", agent::spending(&report.usage).join(" · "), agent.status().context());
    server.hub.with_sessions(|sessions| sessions.get(session).status = status);
    let is_answered = matches!(report.stop, Stop::Answered(_));
    server.hub.finish(relay.last_frame, is_answered);
    if is_answered {
        agent.distill(false, &mut WarningsOnly(console));
    }
}

/// Turns a task's events into frames.
struct Relay<'a> {
    server: &'a Server,
    /// `done` or `error`, held back until the agent is ready for another task.
    last_frame: Value,
    /// What has streamed of a reply that is not whole yet.
    draft: String,
}

impl Relay<'_> {
    /// Deltas are not kept, so a `draft` frame says what stands of a broken reply: nothing if it is asked for
    /// again, and all of it if the task ends there.
    fn note(&mut self, event: Event) {
        match event {
            Event::Delta(text) if self.draft.len() < MAX_DRAFT_BYTES => self.draft += text,
            Event::Thought { .. } => self.draft.clear(),
            Event::Waiting("retrying") | Event::Step { .. } | Event::Error(_) if !self.draft.is_empty() => {
                let draft = std::mem::take(&mut self.draft);
                self.server.hub.publish(frame(
                    "draft",
                    if matches!(event, Event::Error(_)) { &draft } else { "" }.into(),
                ));
            }
            _ => {}
        }
    }
}

impl Frontend for Relay<'_> {
    fn show(&mut self, event: Event) {
        self.note(event);
        match (history::of_event(event), event) {
            (Some(frame), Event::Done { .. } | Event::Error(_)) => self.last_frame = frame,
            (Some(frame), _) => self.server.hub.publish(frame),
            (None, _) => {}
        }
    }

    fn take_messages(&mut self) -> Vec<String> {
        self.server.hub.take_messages()
    }

    fn approve(&mut self, approval: &Approval) -> Consent {
        let timeout = self.server.settings.confirm_timeout;
        let question = json!({
            "tool": approval.tool,
            "call": approval.call_id,
            "summary": visible(approval.summary),
            "diff": visible(&diff::render(approval.diffs)),
            "always": approval.always.map(visible),
            "expires": timeout.as_secs().saturating_add_signed(clock::now()),
        });
        let asked = Instant::now();
        let answer = self.server.hub.ask(question, &|| cancel::tick() || asked.elapsed() >= timeout);
        answer.unwrap_or_else(|| {
            if cancel::requested() {
                return Consent::No(String::new());
            }
            let reason = format!("nobody answered within {} s", timeout.as_secs());
            self.show(Event::Warning(&format!("{} was declined: {reason}.", approval.tool)));
            Consent::No(reason)
        })
    }
}

/// After `done` the stream has closed, so only the console is left to warn.
struct WarningsOnly<'a>(&'a mut dyn Frontend);

impl Frontend for WarningsOnly<'_> {
    fn show(&mut self, event: Event) {
        if let Event::Warning(_) = event {
            self.0.show(event);
        }
    }
}

/// Gives the last frame.
fn transcribe(
    agent: &mut Agent,
    server: &Server,
    recording: &Recording,
    language: Option<&str>,
) -> Result<Value, String> {
    let kept = |cause: &str| format!("{cause} The recording is kept in {}.", recording.path);
    let explain = |failure| match failure {
        Failure::Error(message) | Failure::Blocked(message) => kept(&message),
        _ => kept("The transcription was stopped."),
    };
    let mut frontend = PartCounter(server);
    let service = agent.transcriber(&mut frontend);
    let audio = audio::Audio { path: &recording.path, language, is_dictation: true };
    let transcript =
        service.and_then(|service| service.transcribe(&audio, &mut frontend)).map_err(explain)?;
    let text = transcript.text;
    let (path, unsaved) = match recording.save_transcript(&server.gate, &text) {
        Ok(path) => (Some(path), None),
        Err(message) => (None, Some(message)),
    };
    // Whatever went wrong, the words that were understood go with the frame.
    Ok(match transcript.failure.or(unsaved) {
        Some(cause) => json!({"type": "error", "message": kept(&cause), "path": path, "text": text}),
        None => json!({"type": "done", "path": path, "text": text}),
    })
}

/// A transcription's frames are flat, and tell only which part is being sent.
struct PartCounter<'a>(&'a Server);

impl Frontend for PartCounter<'_> {
    fn show(&mut self, event: Event) {
        if let Event::Progress { label: audio::PROGRESS_LABEL, done, total } = event {
            self.0.hub.publish(json!({"type": "progress", "part": done + 1, "total": total}));
        }
    }
}
