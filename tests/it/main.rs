//! End-to-end tests: the real binary in a scratch folder, with only the model faked.
//!
//! Tests marked `#[ignore]` need other programs; `.ci/run` installs those and runs them.

#[cfg(feature = "acp")]
mod acp;
mod agent;
mod archive;
mod audio;
#[cfg(feature = "office")]
mod calendar;
mod cli;
mod clipboard;
mod code;
mod context;
mod conversations;
mod data;
mod day;
mod encodings;
#[cfg(feature = "office")]
mod excel;
mod files;
mod gate;
mod git;
mod jobs;
mod judgement;
mod layers;
mod llm;
#[cfg(feature = "office")]
mod mail;
mod mcp;
mod memory;
mod oacp;
mod patches;
mod project;
mod repl;
mod routing;
mod search;
#[cfg(feature = "server")]
mod server;
mod settings;
mod shell;
mod skills;
mod soak;
mod solve;
mod support;
mod web;
