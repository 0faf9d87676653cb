//! The measurements. Each starts in an empty project and gives its line of the report.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::net::TcpListener;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::pty::{self, OpenptFlags};
use serde_json::{Value, json};

use crate::Outcome;
use crate::measure::{Bench, Run, median, repeat};
use crate::model::Call;

const STEPS: usize = 30;
const GIGABYTE: usize = 1_000_000_000;

fn mebibytes(bytes: u64) -> String {
    format!("{:.2} MiB", bytes as f64 / f64::from(1 << 20))
}

fn time_and_peak(run: &Run) -> String {
    format!("{:.2} s, peak {}", run.time.as_secs_f64(), mebibytes(run.peak_kib << 10))
}

fn write_lines(bench: &Bench, name: &str, lines: impl Iterator<Item = String>) -> Outcome<()> {
    let mut file = BufWriter::new(File::create(bench.project.join(name))?);
    for line in lines {
        writeln!(file, "{line}")?;
    }
    Ok(file.flush()?)
}

pub fn size(bench: &Bench) -> Outcome<String> {
    let bytes = bench.binary.metadata()?.len();
    Ok(format!("{} ({bytes} bytes)", mebibytes(bytes)))
}

pub fn minimal_size(_: &Bench) -> Outcome<String> {
    let bytes = crate::build_static(false)?.metadata()?.len();
    Ok(format!("{} ({bytes} bytes) without default features", mebibytes(bytes)))
}

pub fn one_shot(bench: &Bench) -> Outcome<String> {
    let runs = repeat(bench.scaled(101), || bench.run(&[], &[], "hello", false))?;
    Ok(format!(
        "{:.2} ms, the median of {} with memory on",
        median(runs.iter().map(|run| run.time)),
        runs.len()
    ))
}

pub fn peak(bench: &Bench) -> Outcome<String> {
    let runs = repeat(bench.scaled(21), || bench.run(&[], &[], "hello", true))?;
    let highest = runs.iter().map(|run| run.peak_kib).max().unwrap_or(0);
    Ok(format!("{} for one shot, the highest of {}", mebibytes(highest << 10), runs.len()))
}

/// The median time of a step, and of a whole run, when each step reads a small file.
fn reading_steps(bench: &Bench, stored_messages: usize) -> Outcome<(f64, f64)> {
    let mut calls: Vec<Call> = Vec::new();
    for step in 0..STEPS {
        let name = format!("file{step}.txt");
        write_lines(bench, &name, (0..10).map(|line| format!("Line {line} of a small file.")))?;
        calls.push(("read_file", json!({"path": name})));
    }
    let message = |number: usize| {
        let role = ["user", "assistant"][number % 2];
        json!({"role": role, "content": format!("Message {number}. {}", "Some earlier words. ".repeat(20))})
    };
    let history = (0..stored_messages).map(message).collect::<Value>().to_string();
    let runs = repeat(bench.scaled(15), || {
        let folder = bench.project.join("agent_memory");
        let _ = (fs::remove_dir_all(&folder), fs::remove_dir_all(bench.project.with_file_name(".local")));
        fs::create_dir(&folder)?;
        fs::write(folder.join("conversation.json"), &history)?;
        // A first run copies it to the state folder.
        bench.run(&[], &[], "hello", false)?;
        bench.run(&["--context", "128000"], &calls, "Line 9", false)
    })?;
    Ok((median(runs.iter().flat_map(|run| run.gaps.clone())), median(runs.iter().map(|run| run.time))))
}

pub fn step(bench: &Bench) -> Outcome<String> {
    let (step, run) = reading_steps(bench, 0)?;
    Ok(format!("{step:.3} ms a step with memory on; {run:.1} ms for a whole run of {STEPS}"))
}

pub fn history(bench: &Bench) -> Outcome<String> {
    let ((short, short_run), (long, long_run)) = (reading_steps(bench, 1000)?, reading_steps(bench, 10_000)?);
    Ok(format!(
        "{short:.3} ms a step with 1,000 stored messages, {long:.3} ms with 10,000 ({:.2} times); \
         whole runs {short_run:.1} and {long_run:.1} ms",
        long / short
    ))
}

pub fn search(bench: &Bench) -> Outcome<String> {
    const FILE_BYTES: usize = 20_000;
    const NEEDLE: &str = "reconcile_ledger";
    let words = ["request", "buffer", "index", "result", "config", "reader", "length", "record", "client"];
    let files = bench.scaled(5000);
    for file in 0..files {
        let word = |number: usize| words[(file + number * number / 7) % words.len()];
        let mut source = String::new();
        for line in 0.. {
            if source.len() >= FILE_BYTES {
                break;
            }
            let (first, second, third) = (word(line), word(line + 1), word(line + 2));
            source += &format!(
                "    let {first}_{line} = self.{second}.get_{third}(&{first}, {file})?; // Checked\n"
            );
        }
        if file % 1000 == 0 {
            source += &format!("fn {NEEDLE}() {{}}\n");
        }
        let folder = bench.project.join(format!("module{}", file / 50));
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(format!("source{file}.rs")), source)?;
    }
    let time = |command: &mut Command| -> Outcome<f64> {
        let times = repeat(7, || {
            let started = Instant::now();
            let output = command.stdout(Stdio::piped()).output()?;
            let found = String::from_utf8_lossy(&output.stdout).matches("() {}").count();
            if found == files.div_ceil(1000) {
                Ok(started.elapsed())
            } else {
                Err("matches are missing".into())
            }
        });
        Ok(median(times?))
    };
    let arguments = json!({"pattern": NEEDLE}).to_string();
    let ours = time(bench.program(&bench.binary).args(["--tool", "search_files", &arguments]))?;
    let beside = match time(bench.program("rg".as_ref()).args(["-j1", "-i", "-F", NEEDLE, "."])) {
        Ok(theirs) => format!("rg -j1 -i -F takes {theirs:.1} ms ({:.2} times)", ours / theirs),
        Err(error) => format!("rg did not run: {error}"),
    };
    Ok(format!("{ours:.1} ms over {} MB in {files} files; {beside}", files * FILE_BYTES / 1_000_000))
}

pub fn find(bench: &Bench) -> Outcome<String> {
    const REPORT: &str = "Ledger.reconcile loses the last record\nAfter a request to the client, the result lacks \
        a record, and the reader's buffer has the wrong length. The config and the index seem right.";
    let words = ["request", "buffer", "index", "result", "config", "reader", "length", "record", "client"];
    let files = bench.scaled(2500);
    for file in 0..files {
        let line = |line: usize| {
            let [first, second] = [0, 1].map(|shift| words[(file + (line + shift) * line / 7) % words.len()]);
            match line % 10 {
                0 if line == 0 && file == files / 2 => "class Ledger:\n    def reconcile(self):".into(),
                0 if line == 0 => format!("class Store{file}:"),
                0 | 1 => format!("    def {first}_{line}(self, {second}):"),
                _ => format!("        {first} = self.get_{second}({file}, {line})"),
            }
        };
        fs::create_dir_all(bench.project.join(format!("module{}", file / 50)))?;
        write_lines(bench, &format!("module{}/source{file}.py", file / 50), (0..400).map(line))?;
    }
    let run = bench.run(&[], &[("find_code", json!({"query": REPORT}))], "Ledger.reconcile", true)?;
    let started = Instant::now();
    let beside =
        match bench.program("rg".as_ref()).args(["-j1", "-i", "-c", "-w", &words.join("|"), "."]).output() {
            Ok(_) => format!(
                "rg -j1 counts the lines with nine of its words in {} ms",
                started.elapsed().as_millis()
            ),
            Err(error) => format!("rg did not run: {error}"),
        };
    Ok(format!("{} for a bug report over {} lines; {beside}", time_and_peak(&run), files * 400))
}

pub fn output(bench: &Bench) -> Outcome<String> {
    let bytes = bench.scaled(GIGABYTE);
    let command = format!("yes 'a line of output' | head -c {bytes}; echo finished");
    let run = bench.run(&[], &[("sh", json!({"cmd": command}))], "finished", true)?;
    Ok(format!("{} for a command that prints {} MB", time_and_peak(&run), bytes / 1_000_000))
}

pub fn range(bench: &Bench) -> Outcome<String> {
    let (lines, padding) = (bench.scaled(GIGABYTE) / 100, ".".repeat(84));
    write_lines(bench, "large.log", (1..=lines).map(|line| format!("line {line:09} {padding}")))?;
    let arguments = json!({"path": "large.log", "start_line": lines - 9, "end_line": lines});
    let run = bench.run(&[], &[("read_file", arguments)], &format!("line {lines:09}"), true)?;
    Ok(format!("{} for the last 10 lines of {} MB", time_and_peak(&run), lines / 10_000))
}

pub fn idle_repl(bench: &Bench) -> Outcome<String> {
    let controller = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    pty::grantpt(&controller)?;
    pty::unlockpt(&controller)?;
    let name = pty::ptsname(&controller, Vec::new())?;
    let terminal = File::options().read(true).write(true).open(name.to_str()?)?;
    let mut command = bench.agent();
    command.env("TERM", "xterm").stdin(terminal.try_clone()?).stdout(terminal.try_clone()?).stderr(terminal);
    bench.idle(&mut command)
}

pub fn idle_server(bench: &Bench) -> Outcome<String> {
    let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port().to_string();
    bench.idle(bench.agent().args(["--api", "--port", &port]).stderr(Stdio::null()))
}

pub fn sandbox(bench: &Bench) -> Outcome<String> {
    let command = |step: usize| ("sh", json!({"cmd": format!("echo {step} > note; echo written")}));
    let calls: Vec<Call> = (0..STEPS).map(command).collect();
    let mut gaps: [Vec<Duration>; 2] = Default::default();
    // The two take turns, so that a change in the machine's load touches both.
    for _ in 0..bench.scaled(10) {
        gaps[0].extend(bench.run(&[], &calls, "written", false)?.gaps);
        gaps[1].extend(bench.run(&["--no-sandbox"], &calls, "written", false)?.gaps);
    }
    let [with, without] = gaps.map(median);
    Ok(format!("{:+.2} ms a command: {with:.2} ms with it, {without:.2} ms without", with - without))
}

pub fn workbook(bench: &Bench) -> Outcome<String> {
    let rows = bench.scaled(100_000);
    let row = |row: usize| {
        let date = format!("{:02}/{:02}/2026", row % 28 + 1, row % 12 + 1);
        format!("{date};Client {row};Produit n° {};{};{},{:02}", row % 500, row % 40, row % 900, row % 100)
    };
    let header = "Date;Client;Produit;Quantité;Prix".to_owned();
    write_lines(bench, "large.csv", [header].into_iter().chain((0..rows).map(row)))?;
    let call = ("excel_command", json!({"command": "import large.csv\nsave large.xlsx"}));
    let run = bench.run(&[], &[call], "OK", true)?;
    let size = mebibytes(bench.project.join("large.xlsx").metadata()?.len());
    Ok(format!("{} to turn {rows} CSV rows of 5 columns into a workbook of {size}", time_and_peak(&run)))
}
