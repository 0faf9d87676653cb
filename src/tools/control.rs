//! Tools that act on the agent itself. They change nothing here: the loop applies their requests.

use super::{Arguments, Context, Group, Kind, Outcome, Tool, required};
use crate::formats::text;
use crate::gate::Effect;

pub enum AgentRequest {
    EnableGroup(String),
    SwitchModel(String),
}

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "enable_tools",
        group: Group::Core,
        about: "Get more tools.",
        parameters: &[required("group", Kind::Text, "")],
        effect: Effect::Reads,
        run: enable_tools,
    },
    Tool {
        name: "list_models",
        group: Group::Models,
        about: "List the endpoint's models.",
        parameters: &[],
        effect: Effect::Reads,
        run: list_models,
    },
    Tool {
        name: "switch_model",
        group: Group::Models,
        about: "Use another model for the rest of this task.",
        parameters: &[required("model", Kind::Text, "")],
        effect: Effect::Reads,
        run: switch_model,
    },
];

fn enable_tools(arguments: &Arguments, context: &mut Context) -> Outcome {
    let known = context.groups;
    let mut enabled = Vec::new();
    for name in arguments.text("group").split([',', ' ']).filter(|name| !name.is_empty()) {
        if let Some(group) = known.iter().find(|group| group.eq_ignore_ascii_case(name)) {
            context.state.requests.push(AgentRequest::EnableGroup(group.clone()));
            enabled.push(group.as_str());
        }
    }
    if enabled.is_empty() {
        return Err(format!("there is no such group. The groups are: {}.", known.join(", ")).into());
    }
    Ok(format!("OK: enabled {}.", enabled.join(", ")))
}

fn list_models(_: &Arguments, context: &mut Context) -> Outcome {
    let models = context.model.client(context.caller.frontend)?.models()?;
    let line =
        |id: &str, usable: bool| format!("{id}{}\n", if usable { "" } else { " (not usable for chat)" });
    Ok(models.iter().map(|model| line(&model.id, model.usable)).collect())
}

fn switch_model(arguments: &Arguments, context: &mut Context) -> Outcome {
    let name = arguments.optional_text("model").ok_or("model is empty; list_models gives the names.")?;
    // An endpoint without a catalogue may still serve the model.
    let models = context.model.client(context.caller.frontend)?.models().unwrap_or_default();
    let usable = || models.iter().filter(|model| model.usable).map(|model| model.id.as_str());
    if !models.is_empty() && !usable().any(|id| id == name) {
        let near = text::nearest(name, usable()).map(|id| format!(" Did you mean {id}?")).unwrap_or_default();
        return Err(
            format!("the endpoint has no chat model {name}.{near} list_models gives the names.").into()
        );
    }
    context.state.requests.push(AgentRequest::SwitchModel(name.into()));
    Ok(format!("OK: {name} takes the next step."))
}
