//! The main thread: it runs each job that the hub is given, as that job's front end.

use std::time::Instant;

use serde_json::{Value, json};

use super::Server;
use super::errands::{self, Errand};
use super::history::{self, frame};
use super::hub::Job;
use super::recordings::Recording;
use crate::agent::{self, Agent, Stop, Task};
use crate::event::{Approval, Consent, Event, Frontend, Showing, Silent};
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
                let outcome = run_errand(agent, server, session, errand);
                finish(server, outcome.map(|value| json!({"type": "done", "value": value})));
            }
            Some(Job::Transcribe { recording, language }) => {
                finish(server, transcribe(agent, server, &recording, language.as_deref()));
            }
        }
    }
}

/// Ends a job that is no task, with its last frame or its error.
fn finish(server: &Server, outcome: Result<Value, String>) {
    server.hub.finish(outcome.unwrap_or_else(|message| json!({"type": "error", "message": message})), false);
}

fn open(agent: &mut Agent, server: &Server, session: &str, frontend: &mut dyn Frontend) {
    agent.open(&server.hub.with_sessions(|sessions| sessions.id(session).to_owned()), frontend);
}

/// Tells the connections what a job has made of its conversation.
fn share_state(agent: &Agent, server: &Server, name: &str) {
    server.hub.with_sessions(|sessions| {
        let session = sessions.get(name);
        (session.id, session.mode) = (agent.conversation_id(), agent.mode().name());
    });
}

fn run_errand(agent: &mut Agent, server: &Server, mut name: String, errand: Errand) -> Result<Value, String> {
    // The report belongs in the conversation that ran the task, whichever tab takes it back.
    if let Errand::Undo { task: Some(id), .. } = errand
        && let Some(task) = agent.gate().past_tasks(None)?.into_iter().find(|task| task.id == id)
    {
        name = server.hub.with_sessions(|sessions| sessions.name(&task.conversation)).unwrap_or(name);
    }
    open(agent, server, &name, &mut Silent);
    let before = (agent.conversation_id(), agent.given_title().map(String::from));
    let (answer, has_changed) = errands::run(errand, agent)?;
    if has_changed {
        agent.keep();
        let mut conversation = history::Conversation::new(&name);
        agent.replay(&mut conversation);
        server.hub.replace_history(conversation);
    }
    share_state(agent, server, &name);
    // A page renames without the agent, whose title is therefore the newer one only if the errand changed it.
    let title = agent.given_title().map(String::from);
    if before != (agent.conversation_id(), title.clone()) {
        server.hub.with_sessions(|sessions| sessions.get(&name).title = title.unwrap_or_default());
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
        // After `done` the stream has closed, so only the console is left to warn.
        let mut warn = |event: Event| {
            if let Event::Warning(_) = event {
                console.show(event);
            }
        };
        agent.distill(&mut Showing(&mut warn));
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
                let standing = if matches!(event, Event::Error(_)) { &draft } else { "" };
                self.server.hub.publish(frame("draft", standing.into()));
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
    // A transcription's frames are flat, and tell only which part is being sent.
    let mut count_parts = |event: Event| {
        if let Event::Progress { label: audio::PROGRESS_LABEL, done, total } = event {
            server.hub.publish(json!({"type": "progress", "part": done + 1, "total": total}));
        }
    };
    let mut frontend = Showing(&mut count_parts);
    let service = agent.transcriber(&mut frontend);
    let audio = audio::Audio { path: &recording.path, language, is_dictation: true };
    let transcript =
        service.and_then(|service| service.transcribe(&audio, &mut frontend)).map_err(explain)?;
    let text = transcript.text;
    let saved = recording.save_transcript(&server.gate, &text);
    let path = saved.clone().ok();
    // Whatever went wrong, the words that were understood go with the frame.
    Ok(match transcript.failure.or(saved.err()) {
        Some(cause) => json!({"type": "error", "message": kept(&cause), "path": path, "text": text}),
        None => json!({"type": "done", "path": path, "text": text}),
    })
}
