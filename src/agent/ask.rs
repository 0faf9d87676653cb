//! One step's request: fit it to the window, send it, and make sense of the reply.

use std::time::Instant;

use super::stream::RECENT_BYTES;
use super::{
    Conversation, Protocol, Stop, ToolMode, Workspace, budget, compact, prompt, recover, relay, stream,
    text_protocol,
};
use crate::event::{Event, Frontend};
use crate::llm;
use crate::message::{Message, Role};

/// How often one step may be sent again after an overflow or a change of mode or model.
const MAX_ADJUSTMENTS: usize = 6;
/// Lessons may add this part of the window to one request.
const LESSON_SHARE: usize = 20;
const MAX_REPLY_CAP: usize = 4096;

/// How a request differs from an ordinary step's.
#[derive(Default)]
pub struct Variation<'a> {
    /// Sent after the conversation, without joining it.
    pub extra: Option<&'a Message>,
    pub max_tokens: Option<usize>,
    pub force_json: bool,
}

/// The model's next reply, with any calls that it wrote as text recovered.
pub fn ask(
    workspace: &mut Workspace,
    conversation: &mut Conversation,
    query: &str,
    frontend: &mut dyn Frontend,
) -> Result<llm::Reply, Stop> {
    let mut force_json = false;
    for _ in 0..MAX_ADJUSTMENTS {
        prompt::prepare(workspace, conversation, frontend).map_err(Stop::Failed)?;
        if workspace.behaviour.compact && conversation.context_tokens() > conversation.budget.usable() {
            compact::make_room(workspace, conversation, frontend);
        }
        add_hints(workspace, conversation, query);
        let estimated = conversation.estimate();
        let max_tokens = workspace.tokens_left(conversation.context_tokens());
        if max_tokens == Some(0) {
            return Err(Stop::Unfinished(
                "stopped before passing the token limit; allow more with --max-tokens".into(),
            ));
        }
        // A server refuses a cap above what its model can write.
        let max_tokens =
            max_tokens.filter(|left| *left <= MAX_REPLY_CAP.min(conversation.budget.window() / 6));
        frontend.show(Event::Waiting("thinking"));
        let mut filter = stream::Filter::new(frontend);
        let started = Instant::now();
        let sent =
            send(workspace, conversation, &Variation { force_json, max_tokens, extra: None }, &mut filter);
        let (shown, pieces) = (filter.shown, filter.pieces);
        match sent {
            Ok(mut reply) => {
                measure(workspace, conversation, &reply, estimated, started, pieces);
                recover::calls(workspace, conversation, &mut reply, frontend);
                let is_attempt = recover::attempt(workspace, &mut reply.message);
                let unparsed = reply.message.calls.iter().any(|call| call.fault.is_some()) && !reply.cut_off;
                let is_botched = unparsed && (conversation.protocol.is_text() || is_attempt);
                conversation.malformed_calls += usize::from(is_botched);
                if is_botched && !force_json {
                    force_json = true;
                    continue;
                }
                show_reply(conversation, &reply, &shown, frontend);
                return Ok(reply);
            }
            Err(error) => adjust(workspace, conversation, error, estimated, frontend)?,
        }
    }
    Err(does_not_fit(workspace, conversation))
}

/// Changes what the server refused, so that the step can be sent again.
fn adjust(
    workspace: &mut Workspace,
    conversation: &mut Conversation,
    error: llm::Error,
    estimated: usize,
    frontend: &mut dyn Frontend,
) -> Result<(), Stop> {
    match error {
        llm::Error::Cancelled => return Err(Stop::Cancelled),
        llm::Error::Failed(message) if conversation.drop_other_images() => {
            frontend.show(Event::Warning(&format!("trying again without the pictures: {message}")));
        }
        llm::Error::Failed(message) => return Err(Stop::Failed(message)),
        llm::Error::Overflow { window, prompt } => {
            conversation.budget.overflowed(estimated, window, prompt);
            prompt::prepare(workspace, conversation, frontend).map_err(Stop::Failed)?;
            if workspace.behaviour.compact {
                compact::make_room(workspace, conversation, frontend);
            }
            if conversation.estimate() >= estimated && !conversation.budget.has_taken(estimated) {
                return Err(does_not_fit(workspace, conversation));
            }
        }
        llm::Error::NoToolSupport
            if workspace.behaviour.tool_mode == ToolMode::Auto && !conversation.protocol.is_text() =>
        {
            workspace.models_refusing_tools.push(conversation.model.clone());
        }
        llm::Error::NoToolSupport => {
            return Err(Stop::Failed(format!(
                "{} does not support tools; use --tool-mode text",
                conversation.model
            )));
        }
        llm::Error::ToolsRefused(message) => {
            let refused = conversation.frame.tools.clone();
            prompt::prepare(workspace, conversation, frontend).map_err(Stop::Failed)?;
            if conversation.frame.tools == refused {
                return Err(Stop::Failed(message));
            }
        }
        llm::Error::DailyQuota(message) => {
            let on_albert = workspace
                .toolbox
                .model
                .client(frontend)
                .is_ok_and(|client| client.provider() == llm::Provider::Albert);
            let fallback =
                workspace.router.fall_back(&conversation.model, on_albert).ok_or(Stop::Failed(message))?;
            frontend.show(Event::Warning(&format!(
                "{} has used up its daily quota; using {fallback}",
                conversation.model
            )));
            conversation.model = fallback;
        }
    }
    Ok(())
}

fn does_not_fit(workspace: &Workspace, conversation: &Conversation) -> Stop {
    let remedy = if workspace.behaviour.compact { "shorten the request" } else { "drop --no-compact" };
    Stop::Failed(format!(
        "the request (about {} tokens) does not fit the model's context window of {}; {remedy}, or start the \
             server with a larger window",
        conversation.context_tokens(),
        conversation.budget.window()
    ))
}

/// Puts what the model lacks at the end of the request: new tools, and lessons from earlier errors.
fn add_hints(workspace: &Workspace, conversation: &mut Conversation, query: &str) {
    for announcement in &conversation.frame.announcements.clone() {
        if !conversation.has_in_view(announcement) {
            conversation.hint(announcement);
        }
    }
    let newest = conversation.messages.last().filter(|message| message.role == Role::Tool);
    let query = format!("{query}\n{}", crate::text::head(newest.map_or("", |result| &result.text), 300));
    let mut lessons = workspace.memory.lessons.recall(&query);
    let is_in_view = |lesson: &String| {
        conversation.has_in_view(lesson) || (!conversation.compacted && conversation.learnt.contains(lesson))
    };
    lessons.retain(|lesson| !is_in_view(lesson));
    if lessons.is_empty() {
        return;
    }
    let free_bytes = conversation.budget.usable().saturating_sub(conversation.context_tokens()) * 2;
    let mut room = conversation.budget.share_bytes(LESSON_SHARE).min(free_bytes);
    lessons.retain(|lesson| room.checked_sub(lesson.len()).map(|left| room = left).is_some());
    if !lessons.is_empty() {
        conversation.hint(&format!("Lessons from earlier:\n{}", lessons.join("\n")));
    }
}

pub fn send(
    workspace: &mut Workspace,
    conversation: &mut Conversation,
    variation: &Variation,
    frontend: &mut dyn Frontend,
) -> Result<llm::Reply, llm::Error> {
    let turns = conversation.messages.iter().chain(variation.extra);
    let rendered: Vec<Message>;
    let mut messages: Vec<&Message> = conversation.frame.opening.iter().collect();
    match conversation.protocol {
        Protocol::Native if !conversation.frame.relays => messages.extend(turns),
        Protocol::Native => {
            rendered = turns.map(|message| relay::render(message, &conversation.frame.tools)).collect();
            messages.extend(&rendered);
        }
        Protocol::Text | Protocol::Solver => {
            rendered = turns.map(text_protocol::render).collect();
            messages.extend(&rendered);
        }
    }
    let schema = variation.force_json.then(text_protocol::reply_schema);
    // A model that goes on to invent the result has finished its call.
    let is_complete = |text: &str| {
        ["}\nResult:", "}\n\nResult:"].iter().any(|turn| crate::text::tail(text, RECENT_BYTES).contains(turn))
    };
    let request = llm::Request {
        model: &conversation.model,
        messages: &messages,
        tools: &conversation.frame.tools,
        max_tokens: variation.max_tokens.filter(|_| variation.extra.is_some()),
        max_spent: variation.max_tokens.filter(|_| variation.extra.is_none()),
        sampling: conversation.sampling(),
        reply_schema: schema.as_ref(),
        estimated_tokens: conversation.context_tokens(),
        is_complete: conversation.protocol.is_text().then_some(&is_complete),
        retry: variation.extra.is_none(),
        ..llm::Request::default()
    };
    workspace.toolbox.model.client(frontend).map_err(llm::Error::Failed)?.complete(&request, frontend)
}

/// Has a local server read the opening while the user types.
pub fn read_ahead(workspace: &mut Workspace, conversation: &Conversation) {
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
        && let Ok(client) = workspace.toolbox.model.client(&mut crate::event::Silent)
    {
        client.read_ahead(&request);
    }
}

fn measure(
    workspace: &mut Workspace,
    conversation: &mut Conversation,
    reply: &llm::Reply,
    estimated: usize,
    started: Instant,
    pieces: Option<(Instant, usize)>,
) {
    conversation.budget.taken(estimated, reply.usage.map(|usage| usage.input).filter(|input| *input > 0));
    let guess = llm::Usage {
        input: conversation.budget.tokens(estimated),
        output: budget::estimate_message(&reply.message),
        ..llm::Usage::default()
    };
    let usage = reply.usage.unwrap_or(guess);
    workspace.count(usage);
    workspace.seconds_per_token = match pieces {
        Some((first, count)) if count >= 4 => first.elapsed().as_secs_f32() / count.max(usage.output) as f32,
        _ => started.elapsed().as_secs_f32() / usage.output.max(20) as f32,
    };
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
    let served = &reply.served_model;
    let differs = !served.is_empty() && *served != conversation.model;
    frontend.show(Event::Model(&if differs {
        format!("{} (served: {served})", conversation.model)
    } else {
        conversation.model.clone()
    }));
}
