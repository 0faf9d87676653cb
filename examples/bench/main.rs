//! Prints rsagent's size, speed and memory figures, against a model that answers at once. Linux only.
//!
//! `cargo run --release --example bench -- [--small] [BINARY] [ROW…]`
//!
//! Without a path it builds the static binary. Without names it runs every row. `--small` divides the
//! sizes by 100, to try the benchmark itself. A full run needs 2 GB in the temporary folder.

mod checkpoints;
mod growth;
mod measure;
mod model;
mod rows;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use measure::Bench;

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;
type Row = (&'static str, fn(&Bench) -> Outcome<String>);

/// It builds a binary of its own, so a run on a given binary leaves it out.
const MINIMAL_SIZE: &str = "minimal-size";
const ROWS: [Row; 19] = [
    ("size", rows::size),
    (MINIMAL_SIZE, rows::minimal_size),
    ("one-shot", rows::one_shot),
    ("peak", rows::peak),
    ("step", rows::step),
    ("history", rows::history),
    ("search", rows::search),
    ("find", rows::find),
    ("many-edits", growth::many_edits),
    ("loose-edit", growth::loose_edit),
    ("output", rows::output),
    ("range", rows::range),
    ("idle-repl", rows::idle_repl),
    ("idle-server", rows::idle_server),
    ("sandbox", rows::sandbox),
    ("workbook", rows::workbook),
    ("checkpoint", checkpoints::usual),
    ("checkpoint-data", checkpoints::ignored_data),
    ("checkpoint-5", checkpoints::many_files),
];

fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        eprintln!("bench: {error}");
        ExitCode::FAILURE
    })
}

fn run() -> Outcome<ExitCode> {
    let (mut binary, mut divisor, mut chosen) = (None, 1, Vec::new());
    for argument in std::env::args().skip(1) {
        if let Some(row) = ROWS.iter().find(|(name, _)| *name == argument) {
            chosen.push(*row);
        } else if argument == "--small" {
            divisor = 100;
        } else if Path::new(&argument).is_file() {
            binary = Some(Path::new(&argument).canonicalize()?);
        } else {
            let names = ROWS.map(|(name, _)| name).join(" ");
            return Err(format!("{argument} is not --small, a binary's path or one of: {names}").into());
        }
    }
    if chosen.is_empty() {
        chosen.extend(ROWS.iter().filter(|(name, _)| binary.is_none() || *name != MINIMAL_SIZE));
    }
    let binary = binary.map_or_else(|| build_static(true), Ok)?;
    let home = std::env::temp_dir().join(format!("rsagent-bench-{}", std::process::id()));
    std::fs::create_dir(&home)?;
    let bench = Bench { binary, divisor, model: model::Model::start()?, project: home.join("project") };
    let mut code = ExitCode::SUCCESS;
    for (name, measure) in chosen {
        let line = bench.empty_project().and_then(|()| measure(&bench)).unwrap_or_else(|error| {
            code = ExitCode::FAILURE;
            format!("FAILED: {error}")
        });
        println!("{name:<13} {line}");
    }
    std::fs::remove_dir_all(home)?;
    Ok(code)
}

/// The minimal build has a folder of its own, so that neither replaces the other.
fn build_static(default_features: bool) -> Outcome<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let target = root.join(if default_features { "target" } else { "target/minimal" });
    let mut cargo = Command::new(env!("CARGO"));
    cargo.arg("static").args((!default_features).then_some("--no-default-features"));
    if !cargo.current_dir(root).env("CARGO_TARGET_DIR", &target).status()?.success() {
        return Err("the build failed".into());
    }
    Ok(target.join("release/rsagent"))
}
