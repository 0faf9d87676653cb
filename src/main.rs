//! rsagent: a coding agent in one small binary. AGENTS.md describes the layers.
//!
//! A task goes down them, and only its result comes back up:
//!
//! 1. `cli` turns the command line into settings, and picks a front end.
//! 2. The front end, such as `terminal`, gets the user's words and calls `Agent::run`.
//! 3. `agent` asks the model (`llm`) in a loop, or gives a small model's task to `solve`.
//! 4. Each call of the model's goes through the one door of `tools`, where `gate` says whether it may run.
//! 5. `agent::review` ends the task, the front end prints the answer, and `cli` picks the exit code.
//!
//! On the way, the lower layers reach the user only through `event::Frontend`.

#[cfg(feature = "acp")]
mod acp;
mod agent;
mod checks;
mod cli;
mod code;
mod event;
mod formats;
mod gate;
mod llm;
mod mcp;
mod memory;
mod message;
mod oacp;
#[allow(unsafe_code)]
mod os;
mod routing;
#[cfg(feature = "server")]
mod server;
mod skills;
mod solve;
mod terminal;
mod text;
mod tools;

fn main() {
    std::process::exit(cli::run(std::env::args_os().skip(1)).into())
}
