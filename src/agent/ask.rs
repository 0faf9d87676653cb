//! One step's request: fit it to the window, send it, and make sense of the reply.

use std::time::Instant;

use super::stream::RECENT_BYTES;
use super::text_protocol::{self, ANSWER, APPEND};
use super::{Conversation, Protocol, Stop, ToolMode, Workspace, budget, compact, prompt, relay, stream};
use crate::event::{Event, Frontend};
use crate::llm::{self, text_calls};
use crate::message::{Message, Role};

/// How often one step may be sent again after an overflow or a change of mode or model.
const MAX_ADJUSTMENTS: usize = 6;
/// Lessons may add this part of the window to one request.
const LESSON_SHARE: usize = 20;
const MAX_REPLY_CAP: usize = 4096;
const MAX_LESSONS: usize = 3;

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
        add_hints(conversation, query, frontend);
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
                recover_calls(workspace, conversation, &mut reply, frontend);
                let is_attempt = recover_attempt(workspace, &mut reply.message);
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
fn add_hints(conversation: &mut Conversation, query: &str, frontend: &mut dyn Frontend) {
    for announcement in &conversation.frame.announcements.clone() {
        if !conversation.has_in_view(announcement) {
            conversation.hint(announcement);
        }
    }
    let newest = conversation.messages.last().filter(|message| message.role == Role::Tool);
    let query = format!("{query}\n{}", crate::text::head(newest.map_or("", |result| &result.text), 300));
    let with_own = conversation.compacted;
    let mut lessons = conversation.open_memory(frontend).lessons(&query, with_own);
    lessons.truncate(MAX_LESSONS);
    lessons.retain(|lesson| !conversation.has_in_view(lesson));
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
        Protocol::Native => messages.extend(turns),
        Protocol::Relayed => {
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
    let request = llm::Request {
        model: &conversation.model,
        messages: &conversation.frame.opening.iter().collect::<Vec<_>>(),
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

/// Turns calls written as text into real ones, and an `answer` call into the reply's text.
pub fn recover_calls(
    workspace: &mut Workspace,
    conversation: &Conversation,
    reply: &mut llm::Reply,
    frontend: &mut dyn Frontend,
) {
    let message = &mut reply.message;
    if message.calls.is_empty() {
        let is_tool = |name: &str| {
            workspace.toolbox.find(name).is_some()
                || (conversation.protocol.is_text() && [ANSWER, APPEND].contains(&name))
        };
        let in_reasoning = message.text.trim().is_empty();
        let recovered = match in_reasoning {
            false => text_calls::recover(&message.text, conversation.protocol.is_text(), &is_tool),
            true => {
                trailing_call(&message.reasoning).and_then(|call| text_calls::recover(call, false, &is_tool))
            }
        };
        if let Some(recovered) = recovered {
            if recovered.markup
                && !conversation.protocol.is_text()
                && !std::mem::replace(&mut workspace.hinted_at_parser, true)
            {
                frontend.show(Event::Warning(
                    "the model wrote a tool call as text. rsagent runs it, but the server's tool parser is \
                         probably not the one for this model",
                ));
            }
            (message.text, message.calls) = (recovered.prose, recovered.calls);
        }
    }
    for call in &mut message.calls {
        relay::resolve(call);
        text_protocol::resolve_append(call);
    }
    if conversation.protocol.is_text() {
        // An answer beside other calls was written before their results, so it cannot stand.
        let answer = message.calls.extract_if(.., |call| call.name == ANSWER && call.fault.is_none()).last();
        if let Some(answer) = answer.filter(|_| message.calls.is_empty()) {
            message.text = Some(text_protocol::answer_text(&answer))
                .filter(|text| !text.is_empty())
                .unwrap_or(message.text.clone());
        }
    }
    message.text = message.text.trim().into();
}

/// Takes a reply that tries to call a tool in no known form for the call that it means.
fn recover_attempt(workspace: &Workspace, message: &mut Message) -> bool {
    let is_tool = |name: &str| workspace.toolbox.find(name).is_some();
    let Some(call) = text_calls::attempted(&message.text, &is_tool).filter(|_| message.calls.is_empty())
    else {
        return false;
    };
    (message.text, message.calls) = (String::new(), vec![call]);
    true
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

/// The complete call that ends a model's reasoning, where it sometimes forgets to stop thinking first.
fn trailing_call(reasoning: &str) -> Option<&str> {
    let reasoning = reasoning.trim_end();
    reasoning
        .ends_with("</tool_call>")
        .then(|| reasoning.rfind("<tool_call>").map(|start| &reasoning[start..]))?
}
