//! The part of a request that comes before the conversation: the system message and the tools, which
//! are the same bytes in every project so that a server can keep them cached, and then the briefing.

use super::conversation::Frame;
use super::offer::{self, Offer};
use super::{Conversation, Job, Protocol, Workspace, briefing, budget, relay, text_protocol};
use crate::message::{Message, Role};
use crate::tools::{Entry, UNTRUSTED_RULE};

const NATIVE_RULES: &str = "You are rsagent, a coding agent in the user's project folder. Work step by step with the \
    tools, then answer briefly in the user's language. Read a file before you change it. Report only what you did.";

/// Brings the tool mode, the window and the frame up to date with the model and the session.
pub fn prepare(job: &mut Job) -> Result<(), String> {
    let Job { workspace, conversation, frontend, .. } = job;
    let client = workspace.connection.client(frontend)?;
    client.load(&conversation.model, frontend);
    let capabilities = client.capabilities(&conversation.model);
    conversation.capabilities = capabilities;
    conversation.budget.use_model(&conversation.model, capabilities.window);
    conversation.tools.output_limit = conversation.budget.output_bytes();
    workspace.toolbox.mcp.refresh(frontend);
    conversation.protocol = Protocol::choose(workspace, conversation);
    if conversation.settings["surroundings"].is_null() {
        let surroundings = briefing::surroundings(workspace, conversation);
        conversation.set("surroundings", surroundings.into());
    }
    let modes = briefing::mode_rules(workspace);
    let remote: Vec<&str> = workspace.toolbox.mcp.tools().iter().map(|tool| tool.name.as_str()).collect();
    let (groups, instructions) = (&conversation.groups, &conversation.instructions);
    let sources = format!(
        "{:?} {} {groups:?} {instructions:?} {remote:?} {modes:?} {:?} {}",
        conversation.protocol,
        conversation.budget.window(),
        capabilities.max_tools,
        capabilities.needs_plain_schemas
    );
    if sources != conversation.frame.built_from {
        conversation.frame = Frame { built_from: sources, ..build_frame(workspace, conversation) };
    }
    Ok(())
}

fn build_frame(workspace: &Workspace, conversation: &Conversation) -> Frame {
    let Offer { standing, enabled } = offer::offer(workspace, conversation);
    let groups = enabled.chunk_by(|left, right| left.group == right.group);
    let mut frame = Frame::default();
    if conversation.protocol.is_text() {
        frame.announcements = groups.map(text_protocol::announcement).collect();
        frame.opening.push(Message::new(Role::System, text_protocol::rules(&standing)));
        frame.opening.extend(text_protocol::examples(workspace.gate.settings.read_only));
    } else {
        frame.tools = standing.iter().map(Entry::to_json).collect();
        if standing.iter().any(Entry::enables_groups) {
            frame.tools.push(relay::tool());
            frame.announcements = groups.map(relay::announcement).collect();
        }
        let guide = if conversation.protocol == Protocol::Strong { offer::guide("rules") } else { None };
        let rules = guide.as_deref().unwrap_or(NATIVE_RULES);
        frame.opening.push(Message::new(Role::System, format!("{rules} {UNTRUSTED_RULE}")));
    }
    frame.opening.push(Message::new(Role::User, briefing::write(workspace, conversation)));
    let tools = frame.tools.iter().map(|tool| budget::estimate(&tool.to_string()));
    frame.estimate = frame.opening.iter().map(budget::estimate_message).chain(tools).sum();
    frame
}
