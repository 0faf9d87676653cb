//! What the main thread and the connections share: the one running job, its frames and its question.
//!
//! Nothing here writes to a socket, so no client can hold up the agent or another client.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use serde_json::{Value, json};

use super::connection::Refusal;
use super::history::{self, Conversation};
use super::lock;
use super::recordings::Recording;
use crate::agent::{HistoryReader, Task};
use crate::event::Consent;
use crate::os::{cancel, wake};

/// Past this, a task's deltas are dropped; its whole texts still come.
const MAX_FEED_BYTES: usize = 32 << 20;
const MAX_CONVERSATIONS: usize = 64;
/// Frames that CsAgent's clients have no use for. They are sent only on request.
const DETAILS: [&str; 4] = ["prompt", "decided", "status", "reasoning"];
/// Frames that later ones make redundant.
const FLEETING: [&str; 3] = ["delta", "status", "reasoning"];

pub enum Job {
    Chat { session: String, task: Task },
    Transcribe { recording: Recording, language: Option<String> },
}

/// One job's frames. Each client reads them at its own pace.
#[derive(Default)]
pub struct Feed {
    content: Mutex<FeedContent>,
    grown: Condvar,
}

#[derive(Default)]
struct FeedContent {
    /// Each event, and whether it is one of the `DETAILS`.
    events: Vec<(String, bool)>,
    bytes: usize,
    ended: bool,
}

impl Feed {
    /// The events from `position` on, which are none when `patience` runs out, and whether they are the last.
    pub fn read(&self, position: &mut usize, with_details: bool, patience: Duration) -> (String, bool) {
        let mut content = lock(&self.content);
        if content.events.len() <= *position && !content.ended {
            content = self.grown.wait_timeout(content, patience).unwrap_or_else(PoisonError::into_inner).0;
        }
        let events = content.events.iter().skip(std::mem::replace(position, content.events.len()));
        let wanted = events.filter(|(_, is_detail)| with_details || !is_detail);
        (wanted.map(|(event, _)| event.as_str()).collect(), content.ended)
    }
}

struct Running {
    /// Until the main thread takes it.
    job: Option<Job>,
    /// `None` for a transcription, which belongs to no conversation.
    session: Option<String>,
    feed: Arc<Feed>,
    /// The conversation has all that matters of the feed before this position.
    recorded: usize,
    cancelled: bool,
    /// The id of the confirmation that waits.
    question: Option<String>,
    answer: Option<Consent>,
}

#[derive(Default)]
struct State {
    running: Option<Running>,
    /// The most recently used comes last.
    conversations: Vec<Conversation>,
    last_frame_id: u64,
    distilling: bool,
}

impl State {
    fn conversation(&self, session: &str) -> Option<&Conversation> {
        self.conversations.iter().find(|conversation| conversation.session == session)
    }

    fn publish(&mut self, mut frame: Value) {
        let Some(running) = &mut self.running else { return };
        let kind = frame["type"].as_str().unwrap_or_default();
        let (is_detail, is_fleeting) = (DETAILS.contains(&kind), FLEETING.contains(&kind));
        let mut content = lock(&running.feed.content);
        if is_fleeting && content.bytes > MAX_FEED_BYTES {
            return;
        }
        if let Some(id) = frame.get_mut("id") {
            self.last_frame_id += 1;
            *id = self.last_frame_id.into();
        }
        let event = history::as_event(&frame);
        content.bytes += event.len();
        if running.session.is_some()
            && !is_fleeting
            && let Some(conversation) = self.conversations.last_mut()
        {
            conversation.record(event.clone());
            running.recorded = content.events.len() + 1;
        }
        content.events.push((event, is_detail));
        running.feed.grown.notify_all();
    }
}

pub struct Hub {
    state: Mutex<State>,
    answered: Condvar,
    read_history: HistoryReader,
}

/// A conversation so far, and where its running task goes on.
pub struct Replay {
    pub past: String,
    pub rest: Option<(Arc<Feed>, usize)>,
}

/// The connections' side.
impl Hub {
    pub fn new(read_history: HistoryReader) -> Self {
        Self { state: Mutex::default(), answered: Condvar::new(), read_history }
    }

    fn load(&self, session: &str) -> Conversation {
        Conversation::from_messages(session, &(self.read_history)(session, history::MAX_STORED_BYTES))
    }

    pub fn submit(&self, job: Job) -> Result<Arc<Feed>, Refusal> {
        let mut state = lock(&self.state);
        if state.running.is_some() {
            return Err(Refusal::new(409, "Another task is running. Wait for its end, or POST /api/cancel."));
        }
        let (mut session, mut prompt) = (None, None);
        if let Job::Chat { session: name, task } = &job {
            let conversations = &mut state.conversations;
            let known = conversations.iter().position(|conversation| conversation.session == *name);
            let conversation = known.map_or_else(|| self.load(name), |index| conversations.remove(index));
            if conversations.len() == MAX_CONVERSATIONS {
                conversations.remove(0);
            }
            conversations.push(conversation);
            (session, prompt) = (Some(name.clone()), Some(history::prompt(&task.text, task.images.len())));
        }
        let feed = Arc::new(Feed::default());
        state.running = Some(Running {
            job: Some(job),
            session,
            feed: feed.clone(),
            recorded: 0,
            cancelled: false,
            question: None,
            answer: None,
        });
        if let Some(prompt) = prompt {
            state.publish(prompt);
        }
        if state.distilling {
            cancel::request();
        }
        wake::ring();
        Ok(feed)
    }

    /// With an `id`, answers only that question. False when no such question waits.
    pub fn answer(&self, id: Option<&str>, consent: Consent) -> bool {
        let mut state = lock(&self.state);
        let Some(running) = &mut state.running else { return false };
        if running.question.take_if(|waiting| id.is_none_or(|id| id == waiting)).is_none() {
            return false;
        }
        running.answer = Some(consent);
        self.answered.notify_all();
        true
    }

    /// With a `session`, cancels only that conversation's task. False when there is nothing to cancel.
    pub fn cancel(&self, session: Option<&str>) -> bool {
        let mut state = lock(&self.state);
        let is_meant = |running: &&mut Running| session.is_none() || session == running.session.as_deref();
        let Some(running) = state.running.as_mut().filter(is_meant) else { return false };
        (running.cancelled, running.question) = (true, None);
        cancel::request();
        true
    }

    pub fn is_busy(&self) -> bool {
        lock(&self.state).running.is_some()
    }

    pub fn replay(&self, session: &str) -> Replay {
        let state = lock(&self.state);
        let Some(conversation) = state.conversation(session) else {
            drop(state);
            return Replay { past: self.load(session).events(), rest: None };
        };
        let running = state.running.as_ref().filter(|running| running.session.as_deref() == Some(session));
        Replay {
            past: conversation.events(),
            rest: running.map(|running| (running.feed.clone(), running.recorded)),
        }
    }
}

/// The main thread's side. It clears a cancellation only under the lock, so that none is lost.
impl Hub {
    pub fn take_job(&self) -> Option<Job> {
        let mut state = lock(&self.state);
        state.distilling = false;
        let running = state.running.as_mut()?;
        if !running.cancelled {
            cancel::clear();
        }
        running.job.take()
    }

    /// A frame with an `id` gets the next number there.
    pub fn publish(&self, frame: Value) {
        lock(&self.state).publish(frame);
    }

    /// Frees the server in the same move, so that a client that has seen the last frame never gets 409.
    /// With `distilling`, the next job cancels whatever the main thread does meanwhile.
    pub fn finish(&self, last_frame: Value, distilling: bool) {
        let mut state = lock(&self.state);
        state.publish(last_frame);
        state.distilling = distilling;
        cancel::clear();
        if let Some(running) = state.running.take() {
            lock(&running.feed.content).ended = true;
            running.feed.grown.notify_all();
        }
    }

    /// Publishes the question and waits. `None` when `give_up` comes before an answer.
    pub fn ask(&self, mut question: Value, give_up: &dyn Fn() -> bool) -> Option<Consent> {
        // Unpredictable, so that a page left open since an earlier run cannot answer a new question.
        let id = format!("{:016x}", crate::os::random());
        question["id"] = id.as_str().into();
        let mut state = lock(&self.state);
        state.running.as_mut()?.question = Some(id.clone());
        state.publish(history::frame("confirm", question));
        let answer = loop {
            let running = state.running.as_mut()?;
            if running.answer.is_some() || give_up() {
                running.question = None;
                break running.answer.take();
            }
            state =
                self.answered.wait_timeout(state, cancel::SLICE).unwrap_or_else(PoisonError::into_inner).0;
        };
        let approved = matches!(answer, Some(Consent::Yes | Consent::Always));
        state.publish(history::frame("decided", json!({"id": id, "approved": approved})));
        answer
    }
}
