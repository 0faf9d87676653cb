//! One step's request: fit it to the window, send it, and make sense of the reply.

use super::stream::RECENT_BYTES;
use super::{Agent, Conversation, Job, Protocol, Stop, ToolMode, Workspace};
use super::{budget, compact, prompt, recover, relay, stream, text_protocol};
use crate::event::{Event, Frontend};
use crate::llm;
use crate::message::{Message, Role};

/// How often one step may be sent again after an overflow or a change of mode or model.
const MAX_ADJUSTMENTS: usize = 6;
/// Lessons may add this part of the window to one request.
const LESSON_SHARE: usize = 20;
const MAX_REPLY_CAP: usize = 4096;

/// The model's next reply, with any calls that it wrote as text recovered.
pub fn ask(job: &mut Job, query: &str) -> Result<llm::Reply, Stop> {
    let mut forced_schema = None;
    for _ in 0..MAX_ADJUSTMENTS {
        prompt::prepare(job)?;
        if job.conversation.context_tokens() > job.conversation.budget.usable() {
            compact::make_room(job);
        }
        let Job { workspace, conversation, frontend, .. } = job;
        add_hints(workspace, conversation, query);
        let estimated = conversation.estimate();
        let tokens_left = workspace.tokens_left(conversation.context_tokens());
        if tokens_left == Some(0) {
            let reason = "stopped before passing the token limit; allow more with --max-tokens";
            return Err(Stop::Unfinished(reason.into()));
        }
        // A server refuses a cap above what its model can write.
        let max_spent =
            tokens_left.filter(|left| *left <= MAX_REPLY_CAP.min(conversation.budget.window() / 6));
        let reply_schema = forced_schema.as_ref();
        let step = llm::Request { max_spent, reply_schema, retry: true, ..llm::Request::default() };
        frontend.show(Event::Waiting("thinking"));
        let mut filter = stream::Filter::new(frontend);
        let sent = send(workspace, conversation, step, &mut filter);
        let shown = filter.shown;
        let mut reply = match sent {
            Ok(reply) => reply,
            Err(error) => {
                adjust(job, error, estimated)?;
                continue;
            }
        };
        workspace.count(measure(conversation, &reply, estimated));
        recover::calls(workspace, conversation, &mut reply, frontend);
        let is_attempt = recover::attempt(workspace, &mut reply.message);
        let unparsed = reply.message.calls.iter().any(|call| call.fault.is_some()) && !reply.cut_off;
        let is_botched = unparsed && (conversation.protocol.is_text() || is_attempt);
        conversation.malformed_calls += usize::from(is_botched);
        if !is_botched || forced_schema.is_some() {
            show_reply(conversation, &reply, &shown, frontend);
            return Ok(reply);
        }
        forced_schema = Some(text_protocol::reply_schema());
    }
    Err(does_not_fit(job))
}

/// Changes what the server refused, so that the step can be sent again.
fn adjust(job: &mut Job, error: llm::Error, estimated: usize) -> Result<(), Stop> {
    let Job { workspace, conversation, frontend, .. } = job;
    let model = conversation.model.clone();
    match error {
        llm::Error::Cancelled => return Err(Stop::Cancelled),
        llm::Error::Failed(message) => {
            if !conversation.drop_other_images() {
                return Err(Stop::Failed(message));
            }
            frontend.show(Event::Warning(&format!("trying again without the pictures: {message}")));
        }
        llm::Error::Overflow { window, prompt } => {
            conversation.budget.overflowed(estimated, window, prompt);
            prompt::prepare(job)?;
            compact::make_room(job);
            if job.conversation.estimate() >= estimated && !job.conversation.budget.has_taken(estimated) {
                return Err(does_not_fit(job));
            }
        }
        llm::Error::NoToolSupport => {
            if workspace.behaviour.tool_mode != ToolMode::Auto || conversation.protocol.is_text() {
                return Err(Stop::Failed(format!("{model} does not support tools; use --tool-mode text")));
            }
            workspace.models_refusing_tools.push(model);
        }
        llm::Error::ToolsRefused(message) => {
            let refused = conversation.frame.tools.clone();
            prompt::prepare(job)?;
            if job.conversation.frame.tools == refused {
                return Err(Stop::Failed(message));
            }
        }
        llm::Error::DailyQuota(message) => {
            let client = workspace.connection.client(frontend);
            let on_albert = client.is_ok_and(|client| client.provider() == llm::Provider::Albert);
            let fallback = workspace.router.fall_back(&model, on_albert).ok_or(Stop::Failed(message))?;
            frontend.show(Event::Warning(&format!("{model} has used up its daily quota; using {fallback}")));
            conversation.model = fallback;
        }
    }
    Ok(())
}

fn does_not_fit(job: &Job) -> Stop {
    let remedy = if job.workspace.behaviour.compact { "shorten the request" } else { "drop --no-compact" };
    let (tokens, window) = (job.conversation.context_tokens(), job.conversation.budget.window());
    Stop::Failed(format!(
        "the request (about {tokens} tokens) does not fit the model's context window of {window}; {remedy}, \
         or start the server with a larger window"
    ))
}

/// Puts what the model lacks at the end of the request: new tools, and lessons from earlier errors.
fn add_hints(workspace: &Workspace, conversation: &mut Conversation, query: &str) {
    for announcement in conversation.unseen_announcements() {
        conversation.hint(&announcement);
    }
    let newest = conversation.messages.last().filter(|message| message.role == Role::Tool);
    let query = format!("{query}\n{}", crate::text::head(newest.map_or("", |result| &result.text), 300));
    let mut lessons = workspace.memory.lessons.recall(&query);
    let is_in_view = |lesson: &String| {
        conversation.has_in_view(lesson) || (!conversation.compacted && conversation.learnt.contains(lesson))
    };
    lessons.retain(|lesson| !is_in_view(lesson));
    let free_bytes = conversation.budget.usable().saturating_sub(conversation.context_tokens()) * 2;
    let mut room = conversation.budget.share_bytes(LESSON_SHARE).min(free_bytes);
    lessons.retain(|lesson| budget::take(&mut room, lesson.len()));
    if !lessons.is_empty() {
        conversation.hint(&format!("Lessons from earlier:\n{}", lessons.join("\n")));
    }
}

/// Sends the conversation. `own` has this request's caps and schema, and any messages that follow the
/// conversation without joining it.
pub fn send(
    workspace: &mut Workspace,
    conversation: &Conversation,
    own: llm::Request,
    frontend: &mut dyn Frontend,
) -> Result<llm::Reply, llm::Error> {
    let turns = conversation.messages.iter().chain(own.messages.iter().copied());
    let rendered: Vec<Message> = match conversation.protocol {
        Protocol::Text | Protocol::Solver => turns.map(text_protocol::render).collect(),
        Protocol::Native | Protocol::Strong => {
            turns.map(|message| relay::render(message, &conversation.frame.tools)).collect()
        }
    };
    let messages: Vec<&Message> = conversation.frame.opening.iter().chain(&rendered).collect();
    // A model that goes on to invent the result has finished its call.
    let is_complete = |text: &str| {
        ["}\nResult:", "}\n\nResult:"].iter().any(|turn| crate::text::tail(text, RECENT_BYTES).contains(turn))
    };
    let request = llm::Request {
        model: &conversation.model,
        messages: &messages,
        tools: &conversation.frame.tools,
        sampling: conversation.sampling(),
        estimated_tokens: conversation.context_tokens(),
        is_complete: conversation.protocol.is_text().then_some(&is_complete),
        ..own
    };
    workspace.connection.client(frontend).map_err(llm::Error::Failed)?.complete(&request, frontend)
}

impl Agent {
    /// Has a local server read the opening, while a front end waits for the user's first words.
    pub fn read_ahead(&mut self) {
        let Self { workspace, conversation, .. } = self;
        let is_solvers = conversation.protocol == Protocol::Solver;
        let opening = if is_solvers { &crate::solve::opening() } else { &conversation.frame.opening };
        let request = llm::Request {
            model: &conversation.model,
            messages: &opening.iter().collect::<Vec<_>>(),
            tools: &conversation.frame.tools,
            sampling: conversation.sampling(),
            ..llm::Request::default()
        };
        // A longer conversation may be in the server's cache, and this would cut it there.
        if conversation.messages.is_empty()
            && let Ok(client) = workspace.connection.client(&mut crate::event::Silent)
        {
            client.read_ahead(&request);
        }
    }
}

/// Corrects the budget by the server's count of the tokens. Gives that count, or else our own.
fn measure(conversation: &mut Conversation, reply: &llm::Reply, estimated: usize) -> llm::Usage {
    conversation.budget.taken(estimated, reply.usage.map(|usage| usage.input).filter(|input| *input > 0));
    reply.usage.unwrap_or(llm::Usage {
        input: conversation.budget.tokens(estimated),
        output: budget::estimate_message(&reply.message),
        ..llm::Usage::default()
    })
}

fn show_reply(conversation: &Conversation, reply: &llm::Reply, shown: &str, frontend: &mut dyn Frontend) {
    let text = &reply.message.text;
    if text.is_empty() {
        return;
    }
    let rest = text.strip_prefix(shown).or((text == shown.trim()).then_some(""));
    if let Some(rest) = rest.filter(|rest| !rest.is_empty()) {
        frontend.show(Event::Delta(rest));
    }
    frontend.show(Event::Thought { text, streamed: rest.is_some() || shown.starts_with(text.as_str()) });
    let (model, served) = (&conversation.model, &reply.served_model);
    let differs = !served.is_empty() && served != model;
    frontend.show(Event::Model(&if differs { format!("{model} (served: {served})") } else { model.clone() }));
}
