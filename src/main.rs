//! rsagent: a coding agent in one small binary. AGENTS.md describes the layers.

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
