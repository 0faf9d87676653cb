//! `--model FILE.gguf`: a llama-server of our own, for as long as the client lives.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::Settings;
use super::endpoint::Endpoint;
use super::prompt_cache::PromptCache;
use crate::event::{Event, Frontend};
use crate::os::process::{self, Activity, Child, End};
use crate::os::{self, cancel};
use crate::text::tail;

const PROGRAM: &str = "llama-server";
/// llama-server's own default is the trained window, whose cache can outgrow the model many times.
const DEFAULT_WINDOW: usize = 8192;
const CACHE_VARIABLE: &str = "LLAMA_ARG_SLOT_SAVE_PATH";
/// N-gram speculation is not among them: on a few cores its wrong guesses cost what its right ones save, or more.
const DEFAULTS: [(&str, &str); 3] = [
    // Several attempts are written together, and share one reading of the prompt and the whole window.
    ("LLAMA_ARG_N_PARALLEL", "4"),
    ("LLAMA_ARG_KV_UNIFIED", "1"),
    // It computes this many at a time in any case, and reports progress only between batches.
    ("LLAMA_ARG_BATCH", "512"),
];
const LOAD_LIMIT: Duration = Duration::from_secs(900);
const HEALTH_LIMIT: Duration = Duration::from_secs(2);
const KEPT_LOG_BYTES: usize = 1500;

pub struct LocalServer {
    child: Child,
    /// The end of its output, to say why it stopped.
    log: String,
    pub cache: Option<PromptCache>,
}

impl LocalServer {
    pub fn start(
        file: &Path,
        settings: &Settings,
        frontend: &mut dyn Frontend,
    ) -> Result<(Self, Endpoint), String> {
        std::fs::File::open(file)
            .map_err(|error| format!("cannot read the model file {}: {error}", file.display()))?;
        let program = find_program()?;
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|listener| listener.local_addr());
        let port = port.map_err(|error| format!("no loopback port is free for {PROGRAM}: {error}"))?.port();
        let mut command = process::command(&program);
        command.arg("-m").arg(file).args(["--host", "127.0.0.1", "--port", &port.to_string(), "--jinja"]);
        let window = settings.context;
        if window.is_some() || os::variable("LLAMA_ARG_CTX_SIZE").is_none() {
            command.args(["-c", &window.unwrap_or(DEFAULT_WINDOW).to_string()]);
        }
        // Other users and web pages can reach a loopback port too.
        let key = format!("{:016x}{:016x}", os::random(), os::random());
        command.env("LLAMA_API_KEY", &key);
        let mut endpoint = Endpoint::at(&format!("127.0.0.1:{port}/v1"))?;
        endpoint.authorization = Some(format!("Bearer {key}"));
        // Variables, since a server too old to have a setting ignores them, where a flag would stop it.
        command.envs(DEFAULTS.into_iter().filter(|(name, _)| os::variable(name).is_none()));
        let variables: Vec<_> = std::env::vars_os()
            .filter(|(name, _)| name.to_string_lossy().starts_with("LLAMA_ARG_"))
            .collect();
        let saves = settings.keeps_prompts && variables.iter().all(|(name, _)| name != CACHE_VARIABLE);
        let cache =
            saves.then(|| PromptCache::new([file, &program], &format!("{window:?}{variables:?}"))).flatten();
        if let Some(cache) = &cache {
            command.arg("--slot-save-path").arg(&cache.folder);
        }
        let child = Child::spawn(command, None)
            .map_err(|error| format!("cannot start {}: {error}", program.display()))?;
        let mut server = Self { child, log: String::new(), cache };
        server.wait_until_loaded(file, &mut endpoint, frontend)?;
        if let Some(cache) = &server.cache {
            cache.restore(&mut endpoint);
        }
        Ok((server, endpoint))
    }

    fn wait_until_loaded(
        &mut self,
        file: &Path,
        endpoint: &mut Endpoint,
        frontend: &mut dyn Frontend,
    ) -> Result<(), String> {
        let label = format!("loading {}", file.file_name().unwrap_or_default().to_string_lossy());
        frontend.show(Event::Notice(&format!("{label} with {PROGRAM}")));
        frontend.show(Event::Waiting(&label));
        let (start, mut shown) = (Instant::now(), 0);
        while !matches!(endpoint.ask("/health", None, HEALTH_LIMIT), Some((..500, _))) {
            self.read_output(2 * cancel::SLICE)?;
            // It prints a dot for each hundredth of the weights.
            let dots = (self.log.len() - self.log.trim_end_matches('.').len()).min(100) as u64;
            if dots > shown.max(3) {
                shown = dots;
                frontend.show(Event::Progress { label: &label, done: dots, total: Some(100) });
            }
            if cancel::requested() {
                return Err(format!("{label} was cancelled"));
            }
            if start.elapsed() > LOAD_LIMIT {
                return Err(format!(
                    "{label} took over {} minutes; try a smaller model",
                    LOAD_LIMIT.as_secs() / 60
                ));
            }
        }
        Ok(())
    }

    /// Fails when the server has stopped. Also empties its pipes, which would otherwise fill and block it.
    pub fn check(&mut self) -> Result<(), String> {
        self.read_output(Duration::from_millis(1))
    }

    fn read_output(&mut self, time: Duration) -> Result<(), String> {
        let deadline = Instant::now() + time;
        loop {
            match self.child.next(deadline) {
                Activity::Stdout(bytes) | Activity::Stderr(bytes) => {
                    self.log =
                        tail(&(self.log.clone() + &String::from_utf8_lossy(&bytes)), KEPT_LOG_BYTES).into();
                }
                Activity::Ended(End::Exited(code)) => {
                    return Err(format!(
                        "{PROGRAM} stopped with status {code}. Its last words:\n{}\nWhat to do: check that the \
                         file is whole and llama.cpp is recent; if memory is short, lower --context.",
                        self.log.trim()
                    ));
                }
                Activity::Ended(_) => return Ok(()),
            }
        }
    }
}

fn find_program() -> Result<PathBuf, String> {
    let name = format!("{PROGRAM}{}", std::env::consts::EXE_SUFFIX);
    let beside =
        std::env::current_exe().ok().map(|own| own.with_file_name(name)).filter(|path| path.is_file());
    beside.or_else(|| process::find_program(PROGRAM)).ok_or_else(|| {
        format!(
            "{PROGRAM} is needed to run a GGUF file, and is neither beside rsagent nor on PATH; install llama.cpp \
             from its own releases or with `brew install llama.cpp`, or run examples/quickstart.sh"
        )
    })
}
