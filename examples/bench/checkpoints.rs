//! What checkpoints cost on a clean repository, beside `git status`.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::Outcome;
use crate::measure::{Bench, median, repeat};

const FILE_BYTES: usize = 15_000;
const FILES_IN_FOLDER: usize = 50;
const REPEATS: usize = 9;

pub fn usual(bench: &Bench) -> Outcome<String> {
    measure(bench, bench.scaled(20_000), FILE_BYTES)
}

/// Five times the files in the same bytes. With git's loose objects, many more would pass a checkpoint's limit.
pub fn many_files(bench: &Bench) -> Outcome<String> {
    measure(bench, bench.scaled(100_000), FILE_BYTES / 5)
}

/// The first command in auto mode, beside 2 GB of ignored data, a `node_modules` and 60 MB that must be copied.
pub fn ignored_data(bench: &Bench) -> Outcome<String> {
    for (folder, files, bytes) in [
        ("src", 500, 5000),
        ("node_modules", 30_000, 2000),
        ("data", 2000, 1_000_000),
        ("uploads", 600, 100_000),
    ] {
        for file in 0..bench.scaled(files) {
            let inner = bench.project.join(folder).join((file / FILES_IN_FOLDER).to_string());
            fs::create_dir_all(&inner)?;
            // The data is never read, so it need not take room.
            let mut made = fs::File::create(inner.join(file.to_string()))?;
            if folder == "data" {
                made.set_len(bytes as u64)?
            } else {
                made.write_all(format!("{file:09}\n").repeat(bytes / 10).as_bytes())?
            }
        }
    }
    fs::write(bench.project.join(".gitignore"), "node_modules\ndata\nuploads\n")?;
    for step in ["init -q", "add .", "commit -qm first"] {
        git(bench, step)?;
    }
    let _ = fs::remove_dir_all(bench.project.with_file_name(".local"));
    let (mut command, started) = (bench.program(&bench.binary), Instant::now());
    command.args(["--mode", "auto", "--tool", "sh", r#"{"cmd": "touch new"}"#]).stdout(Stdio::piped());
    let (output, time) = (command.output()?, started.elapsed().as_secs_f64());
    match output.status.success() {
        true => Ok(format!("the first command has run after {time:.2} s")),
        false if String::from_utf8_lossy(&output.stdout).contains("consent") => {
            Ok(format!("it asks after {time:.2} s"))
        }
        false => Err("the command failed".into()),
    }
}

fn git(bench: &Bench, arguments: &str) -> Outcome<Duration> {
    let settings = "-c user.name=bench -c user.email=bench@example.org -c gc.auto=0 -c core.compression=1";
    let started = Instant::now();
    let status =
        bench.program("git".as_ref()).args(settings.split(' ')).args(arguments.split(' ')).status()?;
    if status.success() { Ok(started.elapsed()) } else { Err(format!("git {arguments} failed").into()) }
}

fn bytes_in(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| bytes_in(&entry.path())).sum(),
        Err(_) => path.metadata().map_or(0, |file| file.len()),
    }
}

fn measure(bench: &Bench, files: usize, file_bytes: usize) -> Outcome<String> {
    for file in 0..files {
        let folder = bench.project.join(format!("module{}", file / FILES_IN_FOLDER));
        let line = format!("let value_{file} = compute(&input, {file});\n");
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(format!("source{file}.rs")), &line.repeat(file_bytes / 30)[..file_bytes])?;
    }
    fs::write(bench.project.join(".gitignore"), "/target\n*.log\n")?;
    // git reads a file again at every status while it is as new as the index.
    std::thread::sleep(Duration::from_millis(1100));
    for step in ["init -q", "add .", "commit -qm first", "status --short"] {
        git(bench, step)?;
    }
    let store = bench.project.with_file_name(".local");
    let _ = fs::remove_dir_all(&store);
    // A command that may write is checkpointed before and after.
    let task =
        |line: &str, watch| bench.run(&["--no-memory"], &[("sh", json!({"cmd": line}))], "finished", watch);
    task("echo finished", false)?;
    if store.exists() {
        return Err("a task that only read left a checkpoint".into());
    }
    let writing = "echo x >> run.log; echo finished";
    let first = task(writing, false)?.time.as_secs_f64();
    let stored = bytes_in(&store);
    let compare = || -> Outcome<String> {
        let pairs = repeat(REPEATS, || {
            let reading = task("echo finished", false)?.time;
            Ok((task(writing, false)?.time.saturating_sub(reading) / 2, git(bench, "status --short")?))
        })?;
        let (later, status) =
            (median(pairs.iter().map(|pair| pair.0)), median(pairs.iter().map(|pair| pair.1)));
        Ok(format!("{later:.0} ms, git status {status:.0} ms ({:.2} times)", later / status))
    };
    let loose = compare()?;
    // As a clone is, and as git leaves any repository once it has some thousand loose objects.
    git(bench, "repack -adq --window=0")?;
    let packed = compare()?;
    fs::remove_dir_all(&store)?;
    let peak = task(writing, true)?
        .peak_kib
        .max(task("echo x >> module0/source0.rs; echo finished", true)?.peak_kib);
    Ok(format!(
        "{files} files, {} MB: the first task takes {first:.2} s and {:.1} MB of store; a later checkpoint \
         {packed}, or with loose objects {loose}; peak {:.1} MiB",
        files * file_bytes / 1_000_000,
        stored as f64 / 1e6,
        peak as f64 / 1024.0
    ))
}
