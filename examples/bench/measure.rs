//! Running the binary in a scratch folder, and reading its time and memory from outside.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::Outcome;
use crate::model::{Call, Model};

/// The kernel keeps the peak, so polling misses only what a process takes in its last moment.
const POLL_INTERVAL: Duration = Duration::from_micros(50);

pub struct Bench {
    pub binary: PathBuf,
    /// Sizes and repeats are divided by this.
    pub divisor: usize,
    pub model: Model,
    /// The working folder of a row; its parent is the home folder.
    pub project: PathBuf,
}

pub struct Run {
    pub time: Duration,
    pub gaps: Vec<Duration>,
    /// Zero unless it was watched.
    pub peak_kib: u64,
}

impl Bench {
    pub fn scaled(&self, full: usize) -> usize {
        (full / self.divisor).max(1)
    }

    pub fn empty_project(&self) -> Outcome<()> {
        let _ = fs::remove_dir_all(&self.project);
        Ok(fs::create_dir_all(&self.project)?)
    }

    /// Any program in the project, with none of the user's settings or keys.
    pub fn program(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.project)
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.envs(self.project.parent().map(|home| ("HOME", home)));
        command.stdin(Stdio::null()).stdout(Stdio::null());
        command
    }

    pub fn agent(&self) -> Command {
        let mut command = self.program(&self.binary);
        command.args(["--endpoint", &self.model.url, "--model", "local", "--yes", "--no-distill"]);
        command
    }

    /// One `--prompt` run in which the model makes `calls`. So that a failure is never taken for speed,
    /// the last result must hold `expected`. Watching the memory takes CPU time from the run.
    pub fn run(&self, flags: &[&str], calls: &[Call], expected: &str, watch: bool) -> Outcome<Run> {
        self.model.replace_script(calls);
        let mut command = self.agent();
        command.args(flags).args(["--max-steps", "100", "--prompt", "Say hello in one line."]);
        let started = Instant::now();
        let (mut child, mut peak_kib) = (command.spawn()?, 0);
        let status_file = PathBuf::from(format!("/proc/{}/status", child.id()));
        while watch && child.try_wait()?.is_none() {
            peak_kib = peak_kib.max(status_field(&status_file, "VmHWM:"));
            std::thread::sleep(POLL_INTERVAL);
        }
        let (status, time) = (child.wait()?, started.elapsed());
        let script = self.model.replace_script(&[]);
        let request: serde_json::Value = serde_json::from_slice(&script.last_request)?;
        let result = request["messages"].as_array().and_then(|messages| messages.last()?["content"].as_str());
        let result = result.unwrap_or_default();
        if !status.success() || script.gaps.len() != calls.len() || !result.contains(expected) {
            return Err(format!("the run went wrong ({status}); its last message was: {result}").into());
        }
        Ok(Run { time, gaps: script.gaps, peak_kib })
    }

    /// What the command uses while nothing happens, once it has had time to start.
    pub fn idle(&self, command: &mut Command) -> Outcome<String> {
        let mut child = command.spawn()?;
        std::thread::sleep(Duration::from_secs(1));
        let period = Duration::from_secs(self.scaled(5) as u64);
        let before = activity(child.id());
        std::thread::sleep(period);
        let (after, ended) = (activity(child.id()), child.try_wait()?);
        child.kill()?;
        child.wait()?;
        if let Some(status) = ended {
            return Err(format!("it ended by itself ({status})").into());
        }
        let ((ticks_before, wakes_before), (ticks, wakes)) = (before?, after?);
        let (ticks, wakes) = (ticks.saturating_sub(ticks_before), wakes.saturating_sub(wakes_before));
        Ok(format!("{ticks} clock ticks of CPU and {wakes} wake-ups in {period:?}"))
    }
}

fn status_field(file: &Path, name: &str) -> u64 {
    let status = fs::read_to_string(file).unwrap_or_default();
    let value = status.lines().find_map(|line| line.strip_prefix(name));
    value.and_then(|value| value.split_whitespace().next()?.parse().ok()).unwrap_or(0)
}

/// A process's CPU time in clock ticks, and how often its threads have gone to sleep.
fn activity(process: u32) -> Outcome<(u64, u64)> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat"))?;
    // User and system time are the 12th and 13th fields after the program's name.
    let times = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(2);
    let threads = fs::read_dir(format!("/proc/{process}/task"))?.flatten();
    let sleeps =
        threads.map(|thread| status_field(&thread.path().join("status"), "voluntary_ctxt_switches:"));
    Ok((times.filter_map(|ticks| ticks.parse::<u64>().ok()).sum(), sleeps.sum()))
}

/// The median, in milliseconds.
pub fn median(times: impl IntoIterator<Item = Duration>) -> f64 {
    let mut times: Vec<Duration> = times.into_iter().collect();
    times.sort();
    times.get(times.len() / 2).map_or(f64::NAN, |time| time.as_secs_f64() * 1000.0)
}

pub fn repeat<T>(count: usize, mut measure: impl FnMut() -> Outcome<T>) -> Outcome<Vec<T>> {
    (0..count).map(|_| measure()).collect()
}
