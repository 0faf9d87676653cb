//! Running a project's tests or one example, and reading what they gave. `--verify` and `solve` both use it.

mod evidence;
mod example;
mod results;
mod runner;
mod scratch;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{env, fs, io};

pub use evidence::{Evidence, Standing};
pub use example::{Example, Observed};
pub use results::{Outcome, Run, Spot, Test};
pub use runner::{PYTHON, Runner, is_test_command};
pub use scratch::Scratch;

use crate::event::{Event, Frontend};
use crate::gate::{Caller, Failure, Gate, Permit, Request};
use crate::os::process::{self, Activity, End};
use crate::{os, text};

/// How long a suite or a `--verify` command is waited for.
pub const SUITE_LIMIT: Duration = Duration::from_secs(1200);
/// Past this the output's first half is dropped, since runners give their results last.
const MAX_OUTPUT_BYTES: usize = 32 << 20;
const PROBES: [(&str, &str); 3] = [
    ("rsagent_probe.py", include_str!("rsagent_probe.py")),
    ("unknown_names.py", include_str!("unknown_names.py")),
    ("probe.cjs", include_str!("probe.cjs")),
];

/// A temporary folder with the scripts that report from inside Python and Node. Dropping it removes it.
pub struct Kit {
    folder: PathBuf,
    /// The user's own project, which holds the environment.
    project: PathBuf,
}

/// One command to run as a check.
pub struct Check<'a> {
    pub line: &'a str,
    /// Its name for the user.
    pub label: &'a str,
    pub folder: &'a Path,
    pub limit: Duration,
    pub variables: &'a [(&'a str, &'a str)],
}

impl Kit {
    pub fn new(project: &Path) -> io::Result<Self> {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name =
            format!("rsagent-check-{}-{}", os::fs::process_tag(), COUNT.fetch_add(1, Ordering::Relaxed));
        let folder = os::fs::resolve(&env::temp_dir())?.join(name);
        // Fails if somebody has put a folder or a link there first.
        fs::create_dir(&folder)?;
        let kit = Self { folder, project: project.into() };
        os::fs::set_mode(&kit.folder, 0o700)?;
        fs::create_dir(kit.probes())?;
        for (name, source) in PROBES {
            fs::write(kit.probes().join(name), source)?;
        }
        Ok(kit)
    }

    fn probes(&self) -> PathBuf {
        self.folder.join(".rsagent")
    }

    /// Runs the check to its end, and reads it as named results.
    pub fn run(&self, check: &Check, permit: &Permit, frontend: &mut dyn Frontend) -> Result<Run, Failure> {
        let mut command = process::shell(check.line);
        command.current_dir(check.folder).envs(check.variables.iter().copied());
        // Without CI, Jest and Vitest watch for ever. Cached bytecode can outlive an edit of the same size and second.
        command.envs([("CI", "true"), ("NO_COLOR", "1"), ("PYTHONDONTWRITEBYTECODE", "1")]);
        command.envs([("PYTEST_PLUGINS", "rsagent_probe"), ("RUST_BACKTRACE", "0")]);
        for (name, first) in [("PATH", self.programs()), ("PYTHONPATH", self.modules(check.folder))] {
            let rest = env::var_os(name).unwrap_or_default();
            let rest = env::split_paths(&rest).filter(|folder| !folder.as_os_str().is_empty());
            command.envs(env::join_paths(first.into_iter().chain(rest)).ok().map(|paths| (name, paths)));
        }
        let started = Instant::now();
        let mut child = permit.spawn(command).map_err(|error| format!("cannot start a shell: {error}"))?;
        child.close_input();
        frontend.show(Event::Waiting(&format!("running {}", text::shorten(check.label, 40))));
        let (deadline, mut streams) = (process::deadline(check.limit), [Vec::new(), Vec::new()]);
        let end = loop {
            let (kept, bytes) = match child.next(deadline) {
                Activity::Stdout(bytes) => (&mut streams[0], bytes),
                Activity::Stderr(bytes) => (&mut streams[1], bytes),
                Activity::Ended(End::Cancelled) => return Err(Failure::Cancelled),
                Activity::Ended(end) => break end,
            };
            kept.extend(bytes);
            if kept.len() > MAX_OUTPUT_BYTES {
                kept.drain(..MAX_OUTPUT_BYTES / 2);
            }
        };
        let [stdout, stderr] =
            streams.map(|bytes| text::decode(&permit.withheld.hide_in(&bytes)).into_owned());
        // So that a traceback names the user's files, and reads the same in every run.
        let output = format!("{stdout}\n{stderr}").replace(&format!("{}/", check.folder.display()), "");
        Ok(Run::read(check.label, end, &output, started.elapsed()))
    }

    /// The programs of the project's virtual environment, unless the user has activated one.
    fn programs(&self) -> Vec<PathBuf> {
        let folders = os::fs::entries(&self.project).map(|entry| entry.path());
        let environment = folders.filter(|folder| folder.join("pyvenv.cfg").is_file()).min();
        let programs = environment.map(|folder| folder.join(if cfg!(windows) { "Scripts" } else { "bin" }));
        if os::variable("VIRTUAL_ENV").is_some() { Vec::new() } else { programs.into_iter().collect() }
    }

    /// A copy's own modules come first, or an editable install would run the user's files instead.
    fn modules(&self, folder: &Path) -> Vec<PathBuf> {
        let mut modules = vec![self.probes()];
        if folder != self.project {
            modules.push(folder.into());
            let is_source_root = folder.join("src").is_dir() && !folder.join("src/__init__.py").exists();
            modules.extend(is_source_root.then(|| folder.join("src")));
        }
        modules
    }
}

/// Runs the user's own check in the project itself.
pub fn verify(gate: &mut Gate, caller: &mut Caller, line: &str) -> Result<Run, Failure> {
    let folder = &gate.settings.root.clone();
    let permit = gate.command(caller, &Request { line, folder, in_terminal: false, shell_is_open: false })?;
    let kit = Kit::new(folder).map_err(|error| format!("cannot make a temporary folder: {error}"))?;
    let check = Check { line, label: line, folder, limit: SUITE_LIMIT, variables: &[] };
    let run = kit.run(&check, &permit, caller.frontend);
    gate.end_call(caller);
    let exit_code = if let Ok(Run { end: End::Exited(code), .. }) = run { Some(code) } else { None };
    caller.frontend.show(Event::CommandRun { command: line, exit_code });
    run
}

impl Drop for Kit {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}
