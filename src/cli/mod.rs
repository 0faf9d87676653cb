//! The command line: flags become settings, settings pick what runs, and its result picks the exit code.
//!
//! `options` reads the flags, `config` lays them over the variables and the settings files, and `settings`
//! turns them into each module's own. A task then goes through `dispatch` and `converse` to `terminal`.

mod config;
mod doctor;
mod flags;
mod help;
mod manual;
mod options;
mod settings;

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::PathBuf;

use serde_json::Value;

use crate::agent::commands::back::{self, Direction};
use crate::agent::{self, Agent, Task};
use crate::event::{Event, Frontend};
use crate::gate::{Caller, Failure, Gate, Tasks};
use crate::message::{Ending, ToolCall};
use crate::os::cancel;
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

const EXIT_USAGE: u8 = 2;
const EXIT_INTERRUPTED: u8 = 130;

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

/// Whether the work succeeded. A `Problem` has yet to be shown.
type Ended = Result<bool, Problem>;

/// Runs the program and gives its exit code.
pub fn run(arguments: impl Iterator<Item = OsString>) -> u8 {
    let mut console = Console::default();
    let (message, code) = match dispatch(arguments, &mut console) {
        Ok(succeeded) => return exit_code(succeeded),
        Err(Problem::Usage(message)) => {
            (format!("{message}\nrsagent --help shows how to use it."), EXIT_USAGE)
        }
        Err(Problem::Failed(message)) => (message, exit_code(false)),
    };
    console.show(Event::Error(&message));
    code
}

fn exit_code(succeeded: bool) -> u8 {
    match terminal::stdout_failure() {
        // The reader has left, as `head` does. Stopping the work for that is no failure.
        Some(ErrorKind::BrokenPipe) => u8::from(!succeeded && !cancel::terminating()),
        // The output is lost, as on a full disk.
        Some(_) => 1,
        None if succeeded => 0,
        None if cancel::requested() => EXIT_INTERRUPTED,
        None => 1,
    }
}

fn dispatch(arguments: impl Iterator<Item = OsString>, console: &mut Console) -> Ended {
    let typed = &Options::parse(arguments)?;
    console.configure(settings::terminal(typed));
    if let Some(text) = built_in_text(typed)? {
        return print(&text);
    }
    check_companions(typed)?;
    let action = chosen_action(typed)?;
    os::signal::install();
    if action == "acp" {
        return serve_editor(typed);
    }
    let root = working_folder().map_err(Problem::Failed)?;
    let options = &config::load(typed, &root, console)?;
    console.configure(settings::terminal(options));
    let mut settings = settings::agent(options, &root)?;
    match action {
        "" => converse(&mut Agent::new(settings, console)?, options, console),
        "api" | "ui" | "leanui" => serve(&mut Agent::new(settings, console)?, options, console),
        "oacp" => {
            let [task, report, workspace] = ["task-file", "out", "cwd"].map(|flag| options.path(flag));
            Ok(oacp::serve(settings, oacp::Paths { task, report, workspace }, console)?)
        }
        "delegate" => delegate(options, settings, console),
        "init-routing" => print(&Router::new(settings.routing).write_defaults().map_err(Problem::Failed)?),
        "explain-routing" => print(&explain_routing(options, settings, console)),
        _ => {
            settings.memory.folder = None;
            act_without_memory(action, &mut Agent::new(settings, console)?, options, console)
        }
    }
}

/// With a prompt, one task. Without, the REPL.
fn converse(agent: &mut Agent, options: &Options, console: &mut Console) -> Ended {
    choose_conversation(agent, options, console)?;
    let images = options.all("image").into_iter().map(|path| agent::read_image(path.as_ref()));
    let mut task = Task { images: images.collect::<Result<_, _>>()?, ..Task::default() };
    let (prompt, waits_for_stdin) = (options.prompt(), options.has("stdin"));
    if prompt.is_none() && !waits_for_stdin {
        return Ok(terminal::repl(agent, task, console));
    }
    task.text = prompt.unwrap_or_default();
    if task.text.trim().is_empty() && !waits_for_stdin {
        return Err(Problem::Usage("the prompt is empty; describe a task".into()));
    }
    Ok(terminal::one_shot(agent, task, console)?)
}

fn print(text: &str) -> Ended {
    terminal::print(text);
    if !text.ends_with('\n') {
        terminal::print("\n");
    }
    Ok(true)
}

/// The text of a flag that only prints something built in.
fn built_in_text(options: &Options) -> Result<Option<String>, String> {
    let asked = ["help-all", "help", "version", "man", "doc"].into_iter().find(|flag| options.has(flag));
    Ok(match asked {
        Some("help-all") => Some(help::all_flags()),
        Some("help") => Some(help::help()),
        Some("version") => Some(format!("rsagent {}", help::VERSION)),
        Some("man") => Some(help::man_page()),
        Some("doc") => Some(manual::page(options.words.first().map(String::as_str))?),
        _ => options.text("completions").map(|shell| help::completions(&shell)),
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

/// The editor names each session's folder, and so its settings files.
#[cfg(feature = "acp")]
fn serve_editor(typed: &Options) -> Ended {
    crate::acp::serve(&|root, frontend| settings::agent(&config::load(typed, root, frontend)?, root));
    Ok(true)
}

#[cfg(not(feature = "acp"))]
fn serve_editor(_: &Options) -> Ended {
    Err(Problem::Usage("this build cannot serve an editor; build with --features acp".into()))
}

#[cfg(feature = "server")]
fn serve(agent: &mut Agent, options: &Options, console: &mut Console) -> Ended {
    if !options.has("resume")
        && let Some(id) = agent.main_conversation()
    {
        agent.open(&id, console);
    }
    choose_conversation(agent, options, console)?;
    crate::server::serve(agent, &settings::server(options)?, console).map_err(Problem::Failed)?;
    Ok(true)
}

#[cfg(not(feature = "server"))]
fn serve(_: &mut Agent, _: &Options, _: &mut Console) -> Ended {
    Err(Problem::Usage("this build has no server; build with --features server".into()))
}

fn act_without_memory(action: &str, agent: &mut Agent, options: &Options, console: &mut Console) -> Ended {
    match action {
        "tool" => run_tool(agent, options, console),
        "undo" | "redo" => {
            let direction = if action == "undo" { Direction::Undo } else { Direction::Redo };
            let reply = back::cross(agent, Tasks::Latest(None), direction, options.has("force"), console);
            print(&reply.map_err(Problem::Failed)?.text())
        }
        "doctor" => {
            let (report, healthy) = doctor::examine(agent, &config::origins(options), console);
            print(&report).and(Ok(healthy))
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
        None if options.has("fresh") => {
            agent.start_clean();
            Ok(())
        }
        None => Ok(()),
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
    Ok(result.ending.is_success())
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
        Ok(report) => print(&format!("{report:#}")).and(Ok(report["status"] == "success")),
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
