//! Giving a task to a declared agent: the declarations, the command, and the user's consent to it.

mod events;
mod run;

use std::path::{Path, PathBuf};
use std::time::Duration;

pub use events::EventLog;
use serde_json::{Value, json};

use super::{Arguments, Context, Group, Kind, Outcome, Tool, optional, required, untrusted};
use crate::event::Event;
use crate::formats::oacp::declaration::{Declaration, Declarations, Role};
use crate::formats::oacp::task::{self, Task};
use crate::formats::oacp::{self, MAX_FILE_BYTES, report};
use crate::gate::{Caller, Effect, Failure, Gate};
use crate::os;
use crate::text::quote;

/// The deepest task that may be started; the first has depth 0.
const MAX_DEPTH: u64 = 2;
const USUAL_TIME_LIMIT: Duration = Duration::from_secs(900);
/// The prompt may travel as one argument, which Linux limits to 128 KiB.
const MAX_ROLE_PROMPT_BYTES: u64 = 64 << 10;

pub const TOOL: Tool = Tool {
    name: "delegate",
    group: Group::Agents,
    about: "Give a task to another agent.",
    parameters: &[
        required("agent", Kind::Text, ""),
        required("prompt", Kind::Text, "The whole task"),
        optional("model", Kind::Text, ""),
        optional("role", Kind::Text, ""),
    ],
    // The modes are checked for each agent, since some can keep them.
    effect: Effect::RunsProgram,
    run: delegate,
    ..Tool::USUAL
};

#[derive(Clone, Debug)]
pub struct Settings {
    /// `--timeout`, which beats the role's.
    pub time_limit: Option<Duration>,
    /// The depth of our own task, when we have one.
    pub own_depth: Option<u64>,
}

/// What the configuration files declare, and what is wrong with those that were left out.
pub fn declarations(root: &Path) -> (Declarations, Vec<String>) {
    let own = os::fs::home_folder().map(|home| home.join(".config/caesar/config.toml"));
    let (mut declarations, mut problems) = (Declarations::default(), Vec::new());
    for path in
        own.into_iter().chain([root.join(".caesar/config.toml"), root.join(".caesar/config.local.toml")])
    {
        let text = os::read::text_file(&path, MAX_FILE_BYTES).map_err(|error| error.to_string());
        if let Err(problem) = text.and_then(|text| text.map_or(Ok(()), |text| declarations.add(&text))) {
            problems.push(format!("{}: {problem}", path.display()));
        }
    }
    (declarations, problems)
}

pub fn find_program(agent: &Declaration, root: &Path) -> Option<PathBuf> {
    let in_project = || agent.program.contains(std::path::is_separator).then(|| root.join(&agent.program));
    let path = os::fs::in_home(&agent.program).or_else(in_project).unwrap_or(agent.program.as_str().into());
    os::process::find_program(&path.to_string_lossy())
}

fn delegate(arguments: &Arguments, context: &mut Context) -> Outcome {
    let order = Order {
        agent: arguments.text("agent"),
        objective: arguments.optional_text("prompt").ok_or("prompt is empty; describe the whole task.")?,
        model: arguments.text("model"),
        role: arguments.text("role"),
        by_model: true,
    };
    let (declarations, settings) = (context.declarations, &context.settings.delegation);
    let report = order.carry_out(declarations, settings, context.gate, &mut context.caller)?;
    let text = untrusted("agent report", &report.to_string());
    if report["status"] == "failed" { Err(text.into()) } else { Ok(text) }
}

#[derive(Default)]
pub struct Order<'a> {
    pub agent: &'a str,
    pub objective: &'a str,
    pub model: &'a str,
    pub role: &'a str,
    /// A model may not choose an agent that cannot keep the user's mode; the user may, and is warned.
    pub by_model: bool,
}

impl Order<'_> {
    /// Asks, runs the agent, and gives its checked report.
    pub fn carry_out(
        &self,
        declarations: &Declarations,
        settings: &Settings,
        gate: &mut Gate,
        caller: &mut Caller,
    ) -> Result<Value, Failure> {
        let agent = self.declared_agent(declarations)?;
        let depth = settings.own_depth.map_or(0, |own| own.saturating_add(1));
        if depth > MAX_DEPTH {
            return Err(
                format!("the depth limit of {MAX_DEPTH} is reached, so do this task yourself.").into()
            );
        }
        let advice = "Do the task yourself, or change the policy.";
        let allowed = declarations.check_policy(&agent.id, depth);
        allowed.map_err(|problem| format!("[policy] in caesar's configuration: {problem}. {advice}"))?;
        let role = declarations.role(self.role).map_err(|problem| {
            format!("the role or [policy] in caesar's configuration is wrong: {problem}.")
        })?;
        let time_limit = settings.time_limit.or(role.time_limit).unwrap_or(USUAL_TIME_LIMIT);
        let mut caveats = self.unkept_modes(agent, gate, &role)?;
        let (name, default) = (&agent.id, declarations.default_model(&agent.id, &role));
        let model = if agent.takes_a_model() {
            if self.model.is_empty() { default } else { self.model }
        } else if self.model.is_empty() {
            let dropped = format!("The default model {default} was dropped: {name} takes no model.");
            caveats.extend((!default.is_empty()).then_some(dropped));
            ""
        } else {
            return Err(format!(
                "{name} takes no model: its args have no {{{{model}}}}. Name none, or add it."
            )
            .into());
        };
        let root = gate.settings.root.clone();
        let program = find_program(agent, &root).ok_or_else(|| {
            format!(
                "{} was not found; install it, or correct bin in the declaration of {name}.",
                agent.program
            )
        })?;

        let id = format!("t_{:012x}", os::random() >> 16);
        let folder = tasks_folder(gate)?.join(&id);
        let path = |name: &str| folder.join(name).to_string_lossy().into_owned();
        let mut document = json!({
            "protocol": task::PROTOCOL,
            "id": id,
            "created_at": oacp::timestamp(os::clock::now()),
            "agent": agent.id,
            "objective": self.objective,
            "context": role_prompt(&role, gate, caller)?,
            "constraints": [],
            "acceptance_criteria": [],
            "mode": if gate.settings.read_only || role.read_only { "read-only" } else { "write" },
            "isolation": "inplace",
            "network": !gate.settings.offline && !role.offline,
            "workspace": root.to_string_lossy(),
            "report_path": path(run::REPORT),
            "events_path": path(run::EVENTS),
            "deadline_ms": time_limit.as_millis() as u64,
            "depth": depth,
            "channel": null,
        });
        if !self.role.is_empty() {
            document["role"] = self.role.into();
        }
        let task = Task::read(&document)?;
        let prompt =
            task.prompt + if task.read_only { "\n\nThis task is read-only: change nothing." } else { "" };
        let tokens = [
            ("prompt", &*prompt),
            ("workspace", &task.workspace),
            ("taskDir", &folder.to_string_lossy()),
            ("reportPath", &path(run::REPORT)),
            ("model", model),
        ];
        let arguments = agent.arguments(task.network, &tokens);
        ask(agent, &program, &arguments, &caveats, gate, caller)?;
        caveats.iter().for_each(|caveat| caller.frontend.show(Event::Warning(caveat)));

        // Not `process::command`: a declared agent needs the user's keys, as the question said.
        let mut command = std::process::Command::new(program);
        command.args(arguments).current_dir(if agent.runs_in_task_folder { &folder } else { &root });
        let mut report = run::run(command, &document, &folder, time_limit, gate, caller)?;
        caveats.iter().for_each(|caveat| report::add_finding(&mut report, "low", caveat));
        Ok(report)
    }

    fn declared_agent<'a>(&self, declarations: &'a Declarations) -> Result<&'a Declaration, String> {
        declarations.agents.iter().find(|agent| agent.id == self.agent).ok_or_else(|| {
            let known: Vec<&str> = declarations.agents.iter().map(|agent| agent.id.as_str()).collect();
            let known = if known.is_empty() { "none".into() } else { known.join(", ") };
            format!(
                "no agent {} is declared (declared: {known}). Add an [[agent]] to .caesar/config.toml.",
                self.agent
            )
        })
    }

    /// What the task demands and this agent is not known to enforce.
    fn unkept_modes(&self, agent: &Declaration, gate: &Gate, role: &Role) -> Result<Vec<String>, Failure> {
        let (id, modes) = (&agent.id, &gate.settings);
        let network_is_open = !agent.network_is_controllable();
        let mut unkept = Vec::new();
        if (modes.offline || role.offline) && network_is_open {
            unkept.push(format!("The network of {id} is unknown: it declares no network_args, so it may still use the network."));
        }
        if (modes.read_only || role.read_only) && !agent.native_read_only {
            unkept.push(format!("{id} is asked to change nothing, but does not declare native_read_only, so nothing enforces it."));
        }
        if self.by_model
            && ((modes.offline && network_is_open) || (modes.read_only && !agent.native_read_only))
        {
            return Err(Failure::Blocked(format!("{} Do the task yourself.", unkept.join(" "))));
        }
        Ok(unkept)
    }
}

/// A missing file is no error, as for the orchestrator. The gate keeps a project from naming a secret.
fn role_prompt(role: &Role, gate: &mut Gate, caller: &mut Caller) -> Result<String, Failure> {
    let name = format!(".caesar/{}", role.prompt_file);
    if !gate.settings.root.join(&name).is_file() {
        return Ok(String::new());
    }
    let text = os::read::text_file(gate.readable(caller, &name)?.absolute(), MAX_ROLE_PROMPT_BYTES);
    let text = text.map_err(|error| format!("cannot read the role's prompt {name}: {error}."))?;
    Ok(text.unwrap_or_default().trim().replace("\r\n", "\n"))
}

/// `--read-only` leaves nothing in the project, so its tasks go to the user's state folder.
fn tasks_folder(gate: &Gate) -> Result<PathBuf, Failure> {
    if gate.settings.read_only {
        return Ok(os::fs::state_folder().unwrap_or_else(std::env::temp_dir).join("tasks"));
    }
    Ok(gate.locate(".caesar/tasks")?.absolute().into())
}

fn ask(
    agent: &Declaration,
    program: &Path,
    arguments: &[String],
    caveats: &[String],
    gate: &mut Gate,
    caller: &mut Caller,
) -> Result<(), Failure> {
    let line =
        arguments.iter().fold(quote(&program.to_string_lossy()), |line, word| line + " " + &quote(word));
    let name = if agent.display_name.is_empty() { &agent.id } else { &agent.display_name };
    let summary = format!(
        "Delegate to {name}. It runs outside the sandbox and inherits your API keys.\n{line}\n{}",
        caveats.join("\n")
    );
    // No mode stands for consent to `RunsProgram` outside a sandbox, and the modes were checked above.
    gate.consent(caller, Effect::RunsProgram, summary.trim_end())
}
