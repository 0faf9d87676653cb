//! A scratch project to run the binary in, and loopback servers for it to talk to.

mod http;
mod model;

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

pub use http::{Request, Response, Server};
pub use model::{Model, call, calls, chunks, say};
pub use serde_json::{Value, json};

/// `BINARY_UNDER_TEST` names another build, or a script that runs one in an emulator.
pub fn binary() -> String {
    std::env::var("BINARY_UNDER_TEST").unwrap_or(env!("CARGO_BIN_EXE_rsagent").into())
}

/// `base` holds `root` (the working folder), `home` and `tmp`, so that the rest of it is outside every
/// place that the sandbox opens.
pub struct Project {
    pub base: PathBuf,
    pub root: PathBuf,
    pub home: PathBuf,
}

impl Project {
    pub fn new() -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let base = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        let _ = fs::remove_dir_all(&base);
        for folder in ["project", "home", "tmp"] {
            fs::create_dir_all(base.join(folder)).unwrap();
        }
        let base = base.canonicalize().unwrap();
        Self { root: base.join("project"), home: base.join("home"), base }
    }

    pub fn with(files: &[(&str, &str)]) -> Self {
        let project = Self::new();
        for (name, text) in files {
            project.write(name, text);
        }
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    /// Writes an executable script into a folder that leads `PATH`.
    pub fn install(&self, name: &str, script: &str) -> PathBuf {
        let path = self.base.join("bin").join(name);
        fs::create_dir_all(self.base.join("bin")).unwrap();
        // A child writes it: a descriptor of ours could leak into another test's fork and block the exec.
        let mut writer = Command::new("sh");
        writer.args(["-c", "printf %s \"$1\" > \"$0\" && chmod 755 \"$0\""]).arg(&path).arg(script);
        assert!(writer.status().unwrap().success());
        path
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    pub fn exists(&self, name: &str) -> bool {
        self.path(name).symlink_metadata().is_ok()
    }

    /// The default memory folder, once there is one.
    pub fn memory(&self) -> PathBuf {
        let projects = fs::read_dir(self.home.join(".local/state/rsagent/projects")).unwrap();
        projects.map(|entry| entry.unwrap().path().join("agent_memory")).find(|path| path.exists()).unwrap()
    }

    pub fn log_files(&self) -> Vec<PathBuf> {
        fs::read_dir(self.memory().join("conversations"))
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .collect()
    }

    /// The text of every conversation's log.
    pub fn logs(&self) -> String {
        self.log_files().iter().map(|file| fs::read_to_string(file).unwrap()).collect()
    }

    /// Every entry of the working folder with its mode and content.
    pub fn snapshot(&self) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
        let (mut entries, mut folders) = (BTreeMap::new(), vec![self.root.clone()]);
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
                let metadata = entry.metadata().unwrap();
                if metadata.is_dir() {
                    folders.push(entry.path());
                }
                let content = fs::read(entry.path()).unwrap_or_default();
                entries.insert(entry.path(), (metadata.permissions().mode(), content));
            }
        }
        entries
    }

    /// Any program, in the working folder, with a clean environment.
    pub fn program(&self, program: &str) -> Command {
        let path = format!("{}:{}", self.base.join("bin").display(), std::env::var("PATH").unwrap());
        let mut command = Command::new(program);
        command.current_dir(&self.root).env_clear().stdin(Stdio::null());
        command.env("PATH", path).env("HOME", &self.home).env("TMPDIR", self.base.join("tmp"));
        command.env("TZ", "UTC").env("GIT_CEILING_DIRECTORIES", &self.base);
        // No test may find a model server that happens to run on this machine.
        command.env("RSAGENT_LOCAL_PORTS", "none");
        for role in ["AUTHOR", "COMMITTER"] {
            command
                .env(format!("GIT_{role}_NAME"), "Test")
                .env(format!("GIT_{role}_EMAIL"), "test@example.org");
        }
        command
    }

    /// Runs a shell line that must succeed, and gives its output.
    pub fn sh(&self, line: &str) -> String {
        run(self.program("sh").args(["-c", line])).success().stdout
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(&binary());
        command.args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        run(&mut self.command(arguments))
    }

    /// `rsagent --yes --tool NAME JSON`.
    pub fn tool(&self, name: &str, arguments: Value) -> Run {
        self.tool_with(&["--yes"], name, arguments)
    }

    pub fn tool_with(&self, flags: &[&str], name: &str, arguments: Value) -> Run {
        run(self.command(flags).args(["--tool", name, &arguments.to_string()]))
    }

    /// The binary, pointed at `model`, with no summary call and no pause between retries.
    pub fn agent(&self, model: &Model) -> Command {
        self.command(&["--endpoint", &model.url, "--no-distill", "--retry-delay", "1"])
    }

    pub fn ask(&self, model: &Model, flags: &[&str], prompt: &str) -> Run {
        run(self.agent(model).args(flags).args(["--prompt", prompt]))
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.base);
    }
}

#[derive(Debug)]
pub struct Run {
    /// -1 when a signal killed it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self:#?}");
        self
    }

    #[track_caller]
    pub fn success(self) -> Self {
        self.exits(0)
    }

    /// Checks that stdout or stderr holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stdout.contains(text) || self.stderr.contains(text), "no {text:?} in {self:#?}");
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.stdout.contains(text) && !self.stderr.contains(text), "{text:?} in {self:#?}");
        self
    }
}

pub fn run(command: &mut Command) -> Run {
    command.output().unwrap().into()
}

pub fn run_with_input(command: &mut Command, input: &[u8]) -> Run {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut stdin, input) = (child.stdin.take().unwrap(), input.to_vec());
    std::thread::spawn(move || stdin.write_all(&input));
    child.wait_with_output().unwrap().into()
}

/// Waits for something that must happen. The limit only keeps a broken test from hanging.
#[track_caller]
pub fn wait_until(what: &str, mut happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !happened() {
        assert!(start.elapsed() < Duration::from_secs(60), "never happened: {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}
