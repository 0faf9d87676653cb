//! Tools that act on the agent itself. They change nothing here: the loop applies their requests.

use super::{Arguments, Context, Group, Kind, Outcome, Tool, optional, required};
use crate::gate::Effect;
use crate::llm;
use crate::message::Work;
use crate::text;

pub enum AgentRequest {
    EnableGroup(String),
    SwitchModel(String),
    /// A step a line.
    Plan(String),
}

pub const PLAN_TOOL: &str = "update_plan";
const MAX_PLAN_STEPS: usize = 50;
const MAX_STEP_BYTES: usize = 300;

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "enable_tools",
        group: Group::Core,
        about: "Get more tools.",
        parameters: &[required("group", Kind::Text, "")],
        effect: Effect::Reads,
        work: Work::Setup,
        run: enable_tools,
        ..Tool::USUAL
    },
    Tool {
        name: PLAN_TOOL,
        group: Group::Core,
        about: "Show the user your plan.",
        parameters: &[required(
            "plan",
            Kind::Objects(&[
                required("step", Kind::Text, ""),
                required("status", Kind::Text, "pending, in_progress or completed"),
            ]),
            "",
        )],
        effect: Effect::Reads,
        work: Work::Setup,
        run: update_plan,
        ..Tool::USUAL
    },
    Tool {
        name: "list_models",
        group: Group::Models,
        about: "List the endpoint's models.",
        parameters: &[],
        effect: Effect::Reads,
        run: list_models,
        ..Tool::USUAL
    },
    Tool {
        name: "switch_model",
        group: Group::Models,
        about: "Use another model for the rest of this task.",
        parameters: &[required("model", Kind::Text, "")],
        effect: Effect::Reads,
        run: switch_model,
        ..Tool::USUAL
    },
];

/// Offered only under an orchestrator.
pub const REPORT: Tool = Tool {
    name: "report",
    group: Group::Core,
    about: "Before answering, only if the task is partial or blocked or you have findings",
    parameters: &[
        optional("status", Kind::Text, "success, partial, blocked or failed"),
        optional("summary", Kind::Text, "").advanced(),
        optional("details", Kind::Text, "").advanced(),
        optional(
            "questions",
            Kind::Objects(&[
                required("question", Kind::Text, ""),
                optional("id", Kind::Text, ""),
                optional("options", Kind::Texts, ""),
            ]),
            "",
        ),
        optional(
            "artifacts",
            Kind::Objects(&[required("path", Kind::Text, ""), optional("description", Kind::Text, "")]),
            "",
        )
        .advanced(),
        optional("next_steps", Kind::Texts, ""),
        optional(
            "findings",
            Kind::Objects(&[
                required("title", Kind::Text, ""),
                optional("severity", Kind::Text, "info, low, medium, high or critical"),
                optional("file", Kind::Text, ""),
                optional("line", Kind::Integer, ""),
                optional("detail", Kind::Text, ""),
            ]),
            "",
        ),
    ],
    effect: Effect::Reads,
    run: report,
    ..Tool::USUAL
};

fn report(arguments: &Arguments, context: &mut Context) -> Outcome {
    let asks = arguments.value("questions").as_array().is_some_and(|questions| !questions.is_empty());
    match arguments.text("status") {
        "blocked" if !asks => return Err("blocked needs questions: the decision that you need.".into()),
        "" | "success" | "partial" | "blocked" | "failed" => {}
        _ => return Err("status must be success, partial, blocked or failed.".into()),
    }
    context.state.reports.push(arguments.all().clone());
    Ok("OK: noted. Now give your answer.".into())
}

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

fn update_plan(arguments: &Arguments, context: &mut Context) -> Outcome {
    let mut lines = Vec::new();
    for step in arguments.value("plan").as_array().into_iter().flatten() {
        let mark = match step["status"].as_str().unwrap_or_default() {
            "pending" => ' ',
            "in_progress" => '>',
            "completed" | "done" => 'x',
            other => {
                return Err(format!("a status is pending, in_progress or completed, not {other:?}.").into());
            }
        };
        let words = text::shorten(step["step"].as_str().unwrap_or_default(), MAX_STEP_BYTES);
        lines.push(format!("[{mark}] {}", words.replace('\n', " ")));
    }
    if lines.len() > MAX_PLAN_STEPS {
        return Err(format!("a plan has at most {MAX_PLAN_STEPS} steps; join some.").into());
    }
    context.state.requests.push(AgentRequest::Plan(lines.join("\n")));
    Ok("OK: the plan is shown.".into())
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
    if !models.is_empty() && !usable().any(|id| llm::is_named(id, name)) {
        let near = text::nearest(name, usable()).map(|id| format!(" Did you mean {id}?")).unwrap_or_default();
        return Err(
            format!("the endpoint has no chat model {name}.{near} list_models gives the names.").into()
        );
    }
    context.state.requests.push(AgentRequest::SwitchModel(name.into()));
    Ok(format!("OK: {name} takes the next step."))
}
