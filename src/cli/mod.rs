//! The command line: flags become settings, and settings pick what runs.

mod doctor;
mod flags;
mod given;
mod help;
mod manual;
mod settings;

use std::ffi::OsString;
use std::path::PathBuf;

use serde_json::Value;

use crate::agent::{self, Agent, Task};
use crate::event::{Event, Frontend};
use crate::gate::{Caller, Gate};
use crate::message::ToolCall;
use crate::routing::{Router, Turn};
use crate::terminal::{self, Console};
use crate::tools::{self, Ending, Entry};
use crate::{llm, oacp, os};
use given::Given;

/// Flags that each choose what this run does.
const ACTIONS: &[&str] = &[
    "tool",
    "list-tools",
    "undo",
    "doctor",
    "init-routing",
    "explain-routing",
    "delegate",
    "oacp",
    "api",
    "ui",
    "leanui",
];

enum Problem {
    Usage(String),
    Failed(String),
}

/// Runs the program and gives its exit code.
pub fn run(arguments: impl Iterator<Item = OsString>) -> u8 {
    let given = Given::parse(arguments);
    let mut console = Console::new(given.as_ref().map(settings::terminal).unwrap_or_default());
    let (message, code) = match given.map_err(Problem::Usage).and_then(|given| dispatch(&given, &mut console))
    {
        Ok(code) => return code,
        Err(Problem::Usage(message)) => (format!("{message}\nrsagent --help lists the flags."), 2),
        Err(Problem::Failed(message)) => (message, terminal::exit_code(true)),
    };
    console.show(Event::Error(&message));
    code
}

fn print(text: &str) -> Result<u8, Problem> {
    terminal::print(text);
    if !text.ends_with('\n') {
        terminal::print("\n");
    }
    Ok(terminal::exit_code(false))
}

/// The text of a flag that only prints something built in.
fn built_in_text(given: &Given) -> Result<Option<String>, String> {
    Ok(match given.text("completions") {
        _ if given.has("help") => Some(help::help()),
        _ if given.has("version") => Some(format!("rsagent {}", help::VERSION)),
        _ if given.has("man") => Some(help::man_page()),
        _ if given.has("doc") => Some(manual::page(given.words.first().map(String::as_str))?),
        shell => shell.map(|shell| help::completions(&shell)),
    })
}

fn chosen_action(given: &Given) -> Result<&'static str, String> {
    let is_implied =
        |action: &str| action == "oacp" && ["task-file", "out", "cwd"].iter().any(|flag| given.has(flag));
    let mut chosen: Vec<&str> =
        ACTIONS.iter().copied().filter(|name| given.has(name) || is_implied(name)).collect();
    // The pages serve the API too.
    if chosen.len() == 2 && chosen[0] == "api" {
        chosen.remove(0);
    }
    match chosen[..] {
        [] => Ok(""),
        [first, second, ..] => Err(format!("--{first} and --{second} do not go together; choose one")),
        [action @ ("tool" | "delegate" | "oacp" | "explain-routing")] => Ok(action),
        [action] if given.prompt().is_some() => {
            Err(format!("--{action} takes no prompt; choose one of the two"))
        }
        [action] => Ok(action),
    }
}

fn working_folder() -> Result<PathBuf, String> {
    let folder = std::env::current_dir().and_then(|folder| folder.canonicalize());
    folder.map_err(|error| format!("cannot open the working folder: {error}; change to one that exists"))
}

fn dispatch(given: &Given, console: &mut Console) -> Result<u8, Problem> {
    if let Some(text) = built_in_text(given).map_err(Problem::Usage)? {
        return print(&text);
    }
    for flag in flags::IGNORED.iter().filter(|flag| given.has(flag.name())) {
        console.show(Event::Warning(&format!("--{} is CsAgent's and has no effect here", flag.name())));
    }
    let action = chosen_action(given).map_err(Problem::Usage)?;
    os::signal::install();
    let settings =
        settings::agent(given, &working_folder().map_err(Problem::Failed)?).map_err(Problem::Usage)?;
    match action {
        "init-routing" => print(&Router::new(settings.routing).write_defaults().map_err(Problem::Failed)?),
        "explain-routing" => print(&explain_routing(given, settings, console)),
        "oacp" => {
            let paths = oacp::Paths {
                task: given.path("task-file"),
                report: given.path("out"),
                workspace: given.path("cwd"),
            };
            let succeeded = oacp::serve(settings, paths, console).map_err(Problem::Usage)?;
            Ok(terminal::exit_code(!succeeded))
        }
        "delegate" => delegate(given, settings, console),
        _ => {
            let mut agent = Agent::new(settings, console).map_err(Problem::Usage)?;
            let ending = drive(action, &mut agent, given, console);
            agent.close(console);
            ending
        }
    }
}

fn drive(action: &str, agent: &mut Agent, given: &Given, console: &mut Console) -> Result<u8, Problem> {
    match action {
        "tool" => run_tool(agent, given, console),
        "list-tools" => {
            print(&format!("{:#}", agent.toolbox.entries().iter().map(Entry::to_json).collect::<Value>()))
        }
        "undo" => print(&agent.toolbox.gate.undo().map_err(Problem::Failed)?),
        "doctor" => {
            let (report, healthy) = doctor::examine(agent, console);
            print(&report).map(|_| terminal::exit_code(!healthy))
        }
        #[cfg(feature = "server")]
        "api" | "ui" | "leanui" => {
            Ok(crate::server::serve(agent, &settings::server(given).map_err(Problem::Usage)?, console))
        }
        #[cfg(not(feature = "server"))]
        "api" | "ui" | "leanui" => {
            Err(Problem::Usage("this build has no server; build with --features server".into()))
        }
        _ => converse(agent, given, console),
    }
}

fn converse(agent: &mut Agent, given: &Given, console: &mut Console) -> Result<u8, Problem> {
    let images = given.all("image").into_iter().map(|path| agent::read_image(path.as_ref()));
    let task = Task { images: images.collect::<Result<_, _>>().map_err(Problem::Usage)?, ..Task::default() };
    match given.prompt() {
        Some(text) if text.trim().is_empty() && !given.has("stdin") => {
            Err(Problem::Usage("the prompt is empty; describe a task".into()))
        }
        Some(text) => Ok(terminal::one_shot(agent, Task { text, ..task }, console)),
        None if given.has("stdin") => Ok(terminal::one_shot(agent, task, console)),
        None => Ok(terminal::repl(agent, task, settings::terminal(given))),
    }
}

fn run_tool(agent: &mut Agent, given: &Given, console: &mut Console) -> Result<u8, Problem> {
    let arguments = match &given.words[..] {
        [] => "{}",
        [arguments] => arguments,
        _ => {
            return Err(Problem::Usage(
                "--tool takes a name and one JSON object; put the object in quotes".into(),
            ));
        }
    };
    let call = ToolCall::new(&given.text("tool").unwrap_or_default(), arguments.into());
    let (text, ending) = agent.call_directly(&call, console);
    if !given.has("json") {
        print(&text)?;
    }
    Ok(terminal::exit_code(!matches!(ending, Ending::Succeeded | Ending::Simulated)))
}

fn delegate(given: &Given, settings: agent::Settings, console: &mut Console) -> Result<u8, Problem> {
    let objective = given.prompt().filter(|text| !text.trim().is_empty());
    let objective = objective.ok_or(Problem::Usage("--delegate needs the task: add --prompt TEXT".into()))?;
    let (declarations, problems) = tools::delegate::declarations(&settings.gate.root);
    if let Some(problem) = problems.into_iter().next() {
        return Err(Problem::Failed(problem));
    }
    let flag = |name: &str| given.text(name).unwrap_or_default();
    let (agent, model, role) = (flag("delegate"), flag("agent-model"), flag("role"));
    let order = tools::delegate::Order {
        agent: &agent,
        objective: &objective,
        model: &model,
        role: &role,
        ..Default::default()
    };
    let caller = &mut Caller { tool: "delegate", frontend: console };
    match order.carry_out(&declarations, &settings.tools.delegation, &mut Gate::new(settings.gate), caller) {
        Ok(report) => {
            print(&format!("{report:#}")).map(|_| terminal::exit_code(report["status"] != "success"))
        }
        Err(failure) => match tools::describe(Err(failure)) {
            (plan, Ending::Simulated) => print(&plan),
            (problem, _) => Err(Problem::Failed(problem.trim_start_matches("Error: ").into())),
        },
    }
}

fn explain_routing(given: &Given, settings: agent::Settings, console: &mut Console) -> String {
    let text = [given.all("explain-routing"), given.words.clone()].concat().join(" ");
    // Explaining must neither start a server nor need one.
    let client = llm::Client::connect(&llm::Settings { model_file: None, ..settings.llm }, console);
    let on_albert = client.is_ok_and(|client| client.provider() == llm::Provider::Albert);
    let turn = Turn { text: &text, has_image: given.has("image"), previous_tools: &[], on_albert };
    Router::new(settings.routing).explain(&turn, console)
}
