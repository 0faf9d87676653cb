//! What the main thread and the connections share: the one running job, its frames and its question.
//!
//! Nothing here writes to a socket, so no client can hold up the agent or another client.

use std::net::TcpStream;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::connection::{self, Refusal};
use super::errands::Errand;
use super::history::{self, Conversation};
use super::lock;
use super::recordings::Recording;
use super::sessions::Sessions;
use crate::agent::Task;
use crate::event::{Consent, Event};
use crate::memory;
use crate::os::{cancel, clock, wake};

/// Past this, a task's deltas are dropped; its whole texts still come.
const MAX_FEED_BYTES: usize = 32 << 20;
const MAX_CONVERSATIONS: usize = 64;
/// Messages that wait for the task's next step.
const MAX_MESSAGES: usize = 20;
/// How long a new task waits for the end of one that it replaces.
const REPLACING_TIME: Duration = Duration::from_secs(10);
/// Frames that only a page has a use for. They are sent only on request.
const DETAILS: [&str; 9] =
    ["prompt", "decided", "status", "reasoning", "draft", "unsent", "changed", "diff", "plan"];
/// Frames that later ones make redundant.
const FLEETING: [&str; 3] = ["delta", "status", "reasoning"];
const NO_TASK: &str = "No such task is running.";

pub enum Job {
    Chat { session: String, task: Task },
    Transcribe { recording: Recording, language: Option<String> },
    Errand { session: String, errand: Errand },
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
    /// The sockets of the clients that follow it.
    readers: Vec<Weak<TcpStream>>,
}

impl Feed {
    /// The client counts as present while `socket` lives and is not closed.
    pub fn attach(&self, socket: &Arc<TcpStream>) {
        let readers = &mut lock(&self.content).readers;
        readers.retain(|reader| reader.strong_count() > 0);
        readers.push(Arc::downgrade(socket));
    }

    fn has_reader(&self) -> bool {
        let readers = lock(&self.content).readers.clone();
        readers.iter().filter_map(Weak::upgrade).any(|socket| connection::is_open(&socket))
    }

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

#[derive(Default)]
struct Running {
    /// Until the main thread takes it.
    job: Option<Job>,
    /// `None` for a transcription or an errand, which belongs to no conversation.
    session: Option<String>,
    is_errand: bool,
    feed: Arc<Feed>,
    /// The conversation has all that matters of the feed before this position.
    recorded: usize,
    cancelled: bool,
    /// The id of the confirmation that waits.
    question: Option<String>,
    answer: Option<Consent>,
    /// What the user has written since the task began, and the agent has yet to take.
    messages: Vec<String>,
}

impl Running {
    fn cancel(&mut self) {
        (self.cancelled, self.question) = (true, None);
        cancel::request();
    }
}

#[derive(Default)]
struct State {
    running: Option<Running>,
    /// The most recently used comes last.
    conversations: Vec<Conversation>,
    last_frame_id: u64,
    distilling: bool,
    sessions: Sessions,
}

impl State {
    fn conversation(&self, session: &str) -> Option<&Conversation> {
        self.conversations.iter().find(|conversation| conversation.session == session)
    }

    /// Makes the session's conversation the last, where a running task's frames go.
    fn use_conversation(&mut self, session: &str) -> &mut Conversation {
        let known = self.conversations.extract_if(.., |known| known.session == session).next();
        let conversation =
            known.unwrap_or_else(|| Conversation::of_log(session, &self.sessions.log(session)));
        self.conversations.drain(..self.conversations.len().saturating_sub(MAX_CONVERSATIONS - 1));
        let last = self.conversations.len();
        self.conversations.push(conversation);
        &mut self.conversations[last]
    }

    fn running_in(&mut self, session: &str) -> Option<&mut Running> {
        self.running.as_mut().filter(|running| running.session.as_deref() == Some(session))
    }

    fn take_messages(&mut self) -> Vec<String> {
        self.running.as_mut().map(|running| std::mem::take(&mut running.messages)).unwrap_or_default()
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
            conversation.last_id = self.last_frame_id;
            running.recorded = content.events.len() + 1;
        }
        content.events.push((event, is_detail));
        running.feed.grown.notify_all();
    }
}

pub struct Hub {
    state: Mutex<State>,
    answered: Condvar,
    /// Tells a page that the server was restarted.
    run: String,
}

/// A conversation so far, and where its running task goes on.
pub struct Replay {
    pub past: String,
    pub rest: Option<(Arc<Feed>, usize)>,
}

/// The connections' side.
impl Hub {
    pub fn new(sessions: Sessions) -> Self {
        let state = Mutex::new(State { sessions, ..State::default() });
        Self { state, answered: Condvar::new(), run: format!("{:016x}", crate::os::random()) }
    }

    /// Waits out what a new task need not yield to: an errand, or a task whose question nobody is there to see.
    fn make_way<'a>(&'a self, mut state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        let Some(running) = &mut state.running else { return state };
        if running.question.is_some() && !running.feed.has_reader() {
            running.cancel();
        } else if !running.is_errand {
            return state;
        }
        let (feed, start) = (running.feed.clone(), Instant::now());
        while !lock(&feed.content).ended && start.elapsed() < REPLACING_TIME {
            state =
                self.answered.wait_timeout(state, cancel::SLICE).unwrap_or_else(PoisonError::into_inner).0;
        }
        state
    }

    pub fn submit(&self, job: Job) -> Result<Arc<Feed>, Refusal> {
        let mut state = lock(&self.state);
        let runs_errand = state.running.as_ref().is_some_and(|running| running.is_errand);
        if runs_errand || matches!(job, Job::Chat { .. }) {
            state = self.make_way(state);
        }
        if state.running.is_some() {
            return Err(Refusal::new(409, "Another task is running. Wait for its end, or POST /api/cancel."));
        }
        let (mut session, mut prompt) = (None, None);
        if let Job::Chat { session: name, task } = &job {
            state.use_conversation(name);
            let known = state.sessions.get(name);
            known.used = clock::now();
            if known.title.is_empty() && !name.is_empty() {
                known.title = memory::title_of(&task.text);
            }
            session = Some(name.clone());
            let (text, images) = (&task.text, task.images.len());
            prompt = history::of_event(Event::Prompt { text, images, is_during_task: false });
        }
        let is_errand = matches!(job, Job::Errand { .. });
        let running = Running { job: Some(job), session, is_errand, ..Running::default() };
        let feed = state.running.insert(running).feed.clone();
        if let Some(prompt) = prompt {
            state.publish(prompt);
        }
        if state.distilling {
            cancel::request();
        }
        wake::ring();
        Ok(feed)
    }

    /// With an `id`, answers only that question.
    pub fn answer(&self, id: Option<&str>, consent: Consent) -> Result<(), Refusal> {
        let mut state = lock(&self.state);
        let is_meant = |waiting: &String| id.is_none_or(|id| id == waiting);
        let running =
            state.running.as_mut().filter(|running| running.question.as_ref().is_some_and(is_meant));
        let running = running.ok_or_else(|| Refusal::new(409, "No such confirmation is waiting."))?;
        (running.question, running.answer) = (None, Some(consent));
        self.answered.notify_all();
        Ok(())
    }

    /// With a `session`, cancels only that conversation's task.
    pub fn cancel(&self, session: Option<&str>) -> Result<(), Refusal> {
        let mut state = lock(&self.state);
        let is_meant = |running: &&mut Running| session.is_none() || session == running.session.as_deref();
        state.running.as_mut().filter(is_meant).map(Running::cancel).ok_or_else(|| Refusal::new(409, NO_TASK))
    }

    /// Gives the running task of `session` a message for its next step.
    pub fn add_message(&self, session: &str, text: String) -> Result<(), Refusal> {
        let mut state = lock(&self.state);
        let running = state.running_in(session).filter(|running| !running.cancelled);
        let running = running.ok_or_else(|| Refusal::new(409, NO_TASK))?;
        if running.messages.len() == MAX_MESSAGES {
            let message = format!("{MAX_MESSAGES} messages are waiting already. Wait, or stop the task.");
            return Err(Refusal(413, message));
        }
        let prompt = history::of_event(Event::Prompt { text: &text, images: 0, is_during_task: true });
        running.messages.push(text);
        state.publish(prompt.unwrap_or_default());
        Ok(())
    }

    pub fn with_sessions<T>(&self, work: impl FnOnce(&mut Sessions) -> T) -> T {
        work(&mut lock(&self.state).sessions)
    }

    /// What runs, and the sessions: all of them, or those that have a tab.
    pub fn overview(&self, only_open: bool) -> Value {
        let state = lock(&self.state);
        let last = |name: &str| state.conversation(name).map_or(0, |conversation| conversation.last_id);
        let rows = state.sessions.rows(only_open, &last);
        let running = state.running.as_ref().and_then(|running| running.session.as_deref());
        json!({"run": self.run, "mode": rows[0]["mode"], "running": running, "conversations": rows})
    }

    pub fn is_busy(&self) -> bool {
        lock(&self.state).running.is_some()
    }

    pub fn replay(&self, session: &str) -> Replay {
        let mut state = lock(&self.state);
        let Some(past) = state.conversation(session).map(Conversation::events) else {
            let log = state.sessions.log(session);
            drop(state);
            return Replay { past: Conversation::of_log(session, &log).events(), rest: None };
        };
        Replay {
            past,
            rest: state.running_in(session).map(|running| (running.feed.clone(), running.recorded)),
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
        for text in state.take_messages() {
            state.publish(history::frame("unsent", text.into()));
        }
        state.publish(last_frame);
        state.distilling = distilling;
        cancel::clear();
        if let Some(running) = state.running.take() {
            lock(&running.feed.content).ended = true;
            running.feed.grown.notify_all();
        }
        self.answered.notify_all();
    }

    pub fn take_messages(&self) -> Vec<String> {
        lock(&self.state).take_messages()
    }

    /// After a change outside any task. Its new `last_id` makes the pages ask for all of it.
    pub fn replace_history(&self, mut conversation: Conversation) {
        let mut state = lock(&self.state);
        state.last_frame_id += 1;
        conversation.last_id = state.last_frame_id;
        let session = conversation.session.clone();
        *state.use_conversation(&session) = conversation;
    }

    /// Publishes the question and waits. `None` when `give_up` comes before an answer.
    pub fn ask(&self, mut question: Value, give_up: &dyn Fn() -> bool) -> Option<Consent> {
        // Unpredictable, so that a page left open since an earlier run cannot answer a new question.
        let id = format!("{:016x}", crate::os::random());
        question["id"] = id.as_str().into();
        let mut state = lock(&self.state);
        state.running.as_mut()?.question = Some(id.clone());
        state.publish(history::frame("confirm", question));
        loop {
            let running = state.running.as_mut()?;
            if running.answer.is_some() || give_up() {
                running.question = None;
                return running.answer.take();
            }
            state =
                self.answered.wait_timeout(state, cancel::SLICE).unwrap_or_else(PoisonError::into_inner).0;
        }
    }
}
