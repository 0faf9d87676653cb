//! The command line: flags become settings, and settings pick what runs.

mod config;
mod doctor;
mod flags;
mod help;
mod manual;
mod options;
mod settings;

use std::ffi::OsString;
use std::path::PathBuf;

use serde_json::Value;

use crate::agent::{self, Agent, Task};
use crate::event::{Event, Frontend};
use crate::gate::{Caller, Failure, Gate, Tasks};
use crate::message::{Ending, ToolCall};
use crate::routing::{Router, Turn};
use crate::terminal::{self, Console};
use crate::text::words::is_among;
use crate::{llm, oacp, os, tools};
use options::Options;

/// Flags that mean something only beside one of some others. Alone they would be dropped without a word.
const COMPANIONS: &[(&str, &str)] = &[
    ("port host api-key confirm-timeout", "api ui leanui"),
    ("force", "undo redo"),
    ("agent-model role", "delegate"),
];

enum Problem {
    /// What a plain error text becomes.
    Usage(String),
    Failed(String),
}

impl From<String> for Problem {
    fn from(message: String) -> Self {
        Self::Usage(message)
    }
}

/// The exit code.
type Ended = Result<u8, Problem>;

/// Runs the program and gives its exit code.
pub fn run(arguments: impl Iterator<Item = OsString>) -> u8 {
    let options = Options::parse(arguments);
    let mut console = Console::new(options.as_ref().map(settings::terminal).unwrap_or_default());
    let (message, code) =
        match options.map_err(Problem::Usage).and_then(|options| dispatch(&options, &mut console)) {
            Ok(code) => return code,
            Err(Problem::Usage(message)) => (format!("{message}\nrsagent --help shows how to use it."), 2),
            Err(Problem::Failed(message)) => (message, terminal::exit_code(true)),
        };
    console.show(Event::Error(&message));
    code
}

fn print(text: &str) -> Ended {
    terminal::print(text);
    if !text.ends_with('\n') {
        terminal::print("\n");
    }
    Ok(terminal::exit_code(false))
}

/// The text of a flag that only prints something built in.
fn built_in_text(options: &Options) -> Result<Option<String>, String> {
    Ok(match options.text("completions") {
        _ if options.has("help-all") => Some(help::all_flags()),
        _ if options.has("help") => Some(help::help()),
        _ if options.has("version") => Some(format!("rsagent {}", help::VERSION)),
        _ if options.has("man") => Some(help::man_page()),
        _ if options.has("doc") => Some(manual::page(options.words.first().map(String::as_str))?),
        shell => shell.map(|shell| help::completions(&shell)),
    })
}

/// The flag that says what this run does, or nothing for a conversation.
fn chosen_action(options: &Options) -> Result<&'static str, String> {
    let is_chosen = |flag: &&str| if *flag == "oacp" { options.is_orchestrated() } else { options.has(flag) };
    let chosen: Vec<&str> = flags::ACTIONS.split(' ').filter(is_chosen).collect();
    match chosen[..] {
        [] => Ok(""),
        [flag] if is_among(flag, "tool delegate oacp explain-routing") => Ok(flag),
        // The pages serve the API too.
        [flag] | ["api", flag] => match options.prompt() {
            Some(_) => Err(format!("--{flag} takes no prompt; choose one of the two")),
            None => Ok(flag),
        },
        [first, second, ..] => Err(format!("--{first} and --{second} do not go together; choose one")),
    }
}

fn check_companions(typed: &Options) -> Result<(), String> {
    for (flags, companions) in COMPANIONS {
        let Some(flag) = flags.split(' ').find(|flag| typed.has(flag)) else { continue };
        if !companions.split(' ').any(|companion| typed.has(companion)) {
            // Other agents take a task after `-p`.
            let hint =
                if flag == "port" { " (-p is --port; for a task, write: rsagent \"TEXT\")" } else { "" };
            return Err(format!("--{flag} goes with --{}{hint}", companions.replace(' ', " or --")));
        }
    }
    Ok(())
}

fn working_folder() -> Result<PathBuf, String> {
    let folder = std::env::current_dir().and_then(|folder| folder.canonicalize());
    folder.map_err(|error| format!("cannot open the working folder: {error}; change to one that exists"))
}

fn dispatch(options: &Options, console: &mut Console) -> Ended {
    if let Some(text) = built_in_text(options)? {
        return print(&text);
    }
    check_companions(options)?;
    let action = chosen_action(options)?;
    os::signal::install();
    if action == "acp" {
        return serve_editor(options);
    }
    let root = working_folder().map_err(Problem::Failed)?;
    let options = &config::load(options, &root, console)?;
    *console = Console::new(settings::terminal(options));
    let mut settings = settings::agent(options, &root)?;
    match action {
        "init-routing" => print(&Router::new(settings.routing).write_defaults().map_err(Problem::Failed)?),
        "explain-routing" => print(&explain_routing(options, settings, console)),
        "oacp" => {
            let [task, report, workspace] = ["task-file", "out", "cwd"].map(|flag| options.path(flag));
            let succeeded = oacp::serve(settings, oacp::Paths { task, report, workspace }, console)?;
            Ok(terminal::exit_code(!succeeded))
        }
        "delegate" => delegate(options, settings, console),
        "api" | "ui" | "leanui" => serve(&mut Agent::new(settings, console)?, options, console),
        "" => converse(&mut Agent::new(settings, console)?, options, console),
        _ => {
            settings.memory.folder = None;
            act_without_memory(action, &mut Agent::new(settings, console)?, options, console)
        }
    }
}

/// The editor names each session's folder, and so its settings files.
#[cfg(feature = "acp")]
fn serve_editor(typed: &Options) -> Ended {
    crate::acp::serve(&|root, frontend| settings::agent(&config::load(typed, root, frontend)?, root));
    Ok(0)
}

#[cfg(not(feature = "acp"))]
fn serve_editor(_: &Options) -> Ended {
    Err(Problem::Usage("this build cannot serve an editor; build with --features acp".into()))
}

#[cfg(feature = "server")]
fn serve(agent: &mut Agent, options: &Options, console: &mut Console) -> Ended {
    if let Some(id) = agent.main_conversation().filter(|_| !options.has("resume")) {
        agent.open(&id, console);
    }
    choose_conversation(agent, options, console)?;
    crate::server::serve(agent, &settings::server(options)?, console).map_err(Problem::Failed)?;
    Ok(0)
}

#[cfg(not(feature = "server"))]
fn serve(_: &mut Agent, _: &Options, _: &mut Console) -> Ended {
    Err(Problem::Usage("this build has no server; build with --features server".into()))
}

fn act_without_memory(action: &str, agent: &mut Agent, options: &Options, console: &mut Console) -> Ended {
    match action {
        "tool" => run_tool(agent, options, console),
        "undo" | "redo" => {
            let cross = if action == "undo" { Gate::undo } else { Gate::redo };
            let crossed = cross(agent.gate(), Tasks::Latest(None), options.has("force"), console);
            print(&crossed.map_err(Problem::Failed)?.report)
        }
        "doctor" => {
            let (report, healthy) = doctor::examine(agent, &config::origins(options), console);
            print(&report).map(|_| terminal::exit_code(!healthy))
        }
        // `--list-tools`.
        _ => print(&format!("{:#}", agent.tools().iter().map(|(tool, _)| tool.to_json()).collect::<Value>())),
    }
}

fn choose_conversation(agent: &mut Agent, options: &Options, console: &mut Console) -> Result<(), String> {
    match options.text("resume") {
        Some(id) if id.is_empty() => terminal::pick_conversation(agent, console),
        Some(id) => agent.resume(Some(&id), console),
        None if options.has("continue") => agent.resume(None, console),
        None => {
            if options.has("fresh") {
                agent.start_clean();
            }
            Ok(())
        }
    }
}

fn converse(agent: &mut Agent, options: &Options, console: &mut Console) -> Ended {
    choose_conversation(agent, options, console)?;
    let images = options.all("image").into_iter().map(|path| agent::read_image(path.as_ref()));
    let task = Task { images: images.collect::<Result<_, _>>()?, ..Task::default() };
    match options.prompt() {
        Some(text) if text.trim().is_empty() && !options.has("stdin") => {
            Err(Problem::Usage("the prompt is empty; describe a task".into()))
        }
        Some(text) => Ok(terminal::one_shot(agent, Task { text, ..task }, console)),
        None if options.has("stdin") => Ok(terminal::one_shot(agent, task, console)),
        None => Ok(terminal::repl(agent, task, settings::terminal(options))),
    }
}

fn run_tool(agent: &mut Agent, options: &Options, console: &mut Console) -> Ended {
    let arguments = match &options.words[..] {
        [] => "{}",
        [arguments] => arguments,
        _ => Err("--tool takes a name and one JSON object; put the object in quotes".to_owned())?,
    };
    let call = ToolCall::new(&options.text("tool").unwrap_or_default(), arguments.into());
    let result = agent.call_directly(&call, console);
    if !options.has("json") {
        print(&result.text)?;
    }
    Ok(terminal::exit_code(!matches!(result.ending, Ending::Succeeded | Ending::Simulated)))
}

fn delegate(options: &Options, settings: agent::Settings, console: &mut Console) -> Ended {
    let objective = options.prompt().filter(|text| !text.trim().is_empty());
    let objective = objective.ok_or(Problem::Usage("--delegate needs the task: add --prompt TEXT".into()))?;
    let (declarations, problems) = tools::delegate::declarations(&settings.gate.root);
    if let Some(problem) = problems.into_iter().next() {
        return Err(Problem::Failed(problem));
    }
    let flag = |name: &str| options.text(name).unwrap_or_default();
    let (agent, model, role) = (&flag("delegate"), &flag("agent-model"), &flag("role"));
    let order = tools::delegate::Order { agent, objective: &objective, model, role, ..Default::default() };
    let caller = &mut Caller { call_id: "", tool: "delegate", frontend: console };
    let mut gate = Gate::new(settings.gate);
    gate.begin_task("", &objective, caller.frontend);
    let outcome = order.carry_out(&declarations, &settings.tools.delegation, &mut gate, caller);
    gate.end_task(console);
    match outcome {
        Ok(report) => {
            print(&format!("{report:#}")).map(|_| terminal::exit_code(report["status"] != "success"))
        }
        Err(Failure::Error(cause) | Failure::Blocked(cause)) => Err(Problem::Failed(cause)),
        Err(failure) => match tools::describe(Err(failure)) {
            (plan, Ending::Simulated) => print(&plan),
            (problem, _) => Err(Problem::Failed(problem)),
        },
    }
}

fn explain_routing(options: &Options, settings: agent::Settings, console: &mut Console) -> String {
    let text = [options.all("explain-routing"), options.words.clone()].concat().join(" ");
    // Explaining must neither start a server nor need one.
    let client = llm::Client::connect(&llm::Settings { model_file: None, ..settings.llm }, console);
    let on_albert = client.is_ok_and(|client| client.provider() == llm::Provider::Albert);
    let has_image = options.has("image");
    let turn = Turn { text: &text, has_image, needs_code_model: false, previous_work: &[], on_albert };
    Router::new(settings.routing).explain(&turn, console)
}
