//! `--doctor`: what rsagent finds on this machine, with a fix for each problem.

use crate::agent::Agent;
use crate::event::{Event, Frontend};
use crate::os::{process, sandbox};
use crate::tools::delegate;

/// Below this, real projects need constant compaction.
const COMFORTABLE_WINDOW: usize = 8192;
/// What a small task has the model read and write, beside the opening.
const TASK_TOKENS: (f64, f64) = (200.0, 80.0);
/// In parameters a second. On two cores a build for the processor does 15 billion, and one for any x86 does 2.
const SLOW_BUILD: f64 = 4e9;
const MODELS_SHOWN: usize = 12;

/// The programs, any of which serves; what they are for; and the package that has one.
const PROGRAMS: &[(&str, &str, &str)] = &[
    ("git", "the git tools", "git"),
    ("llama-server", "--model FILE.gguf", "llama.cpp"),
    ("ffmpeg", "long recordings", "ffmpeg"),
    ("wl-copy xclip xsel pbcopy powershell", "the clipboard", "wl-clipboard or xclip"),
    #[cfg(feature = "office")]
    ("sendmail msmtp", "sending mail", "msmtp"),
    #[cfg(feature = "office")]
    ("iconv", "mail in other code pages", "iconv"),
];

#[derive(Default)]
struct Findings(String);

impl Findings {
    fn fact(&mut self, subject: &str, text: &str) {
        self.0 += &format!("{subject:<13} {}\n", text.trim_end().replace('\n', "\n              "));
    }

    fn fix(&mut self, text: &str) {
        self.fact("", &format!("fix: {text}"));
    }
}

/// The report, and whether a model can be reached.
pub fn examine(agent: &mut Agent, settings: &[String], frontend: &mut dyn Frontend) -> (String, bool) {
    let mut findings = Findings::default();
    findings.fact("version", super::help::VERSION);
    for setting in settings {
        findings.fact("setting", setting);
    }
    let connected = examine_model(agent, &mut findings, frontend);
    if let Err(problem) = &connected {
        findings.fact("problem", problem);
    }
    let is_off = agent.gate().settings.no_sandbox;
    match if is_off { Ok("off (--no-sandbox)".into()) } else { sandbox::availability() } {
        Ok(mechanism) => findings.fact("sandbox", &mechanism),
        Err(reason) => {
            findings.fact("sandbox", &format!("none: {reason}. Every command asks first."));
            findings.fix("run on Linux with Landlock enabled or on macOS, or inside a container");
        }
    }
    for (names, purpose, package) in PROGRAMS {
        let first = names.split(' ').next().unwrap_or_default();
        match names.split(' ').find_map(|name| Some((name, process::find_program(name)?))) {
            Some((name, path)) => findings.fact(name, &path.to_string_lossy()),
            None => {
                findings.fact(first, &format!("not found; optional, for {purpose}"));
                findings.fix(&format!("install {package}"));
            }
        }
    }
    for (server, state) in agent.mcp().states() {
        findings.fact("MCP server", &format!("{server}: {state}"));
    }
    let root = agent.gate().settings.root.clone();
    for declared in &agent.declared_agents().agents {
        let network = if declared.network_is_controllable() { "controllable" } else { "unknown" };
        let found = delegate::find_program(declared, &root);
        let program = found
            .as_ref()
            .map_or(format!("{} not found", declared.program), |path| format!("{} found", path.display()));
        findings.fact("agent", &format!("{}: {program}, network {network}", declared.id));
        if found.is_none() {
            findings.fix("install it, or correct bin in its declaration");
        }
    }
    (findings.0, connected.is_ok())
}

fn examine_model(
    agent: &mut Agent,
    findings: &mut Findings,
    frontend: &mut dyn Frontend,
) -> Result<(), String> {
    let client = agent.client(frontend)?;
    findings.fact("endpoint", client.endpoint());
    let models = client.models()?;
    let names: Vec<&str> = models.iter().take(MODELS_SHOWN).map(|model| model.id.as_str()).collect();
    let more =
        if models.len() > MODELS_SHOWN { format!(", … ({} in all)", models.len()) } else { String::new() };
    findings.fact("models", &(names.join(", ") + &more));
    agent.connect(frontend)?;
    let status = agent.status();
    findings.fact("model", &status.model);
    for (subject, known) in agent.client(frontend)?.describe(&status.model) {
        findings.fact(subject, known.as_deref().unwrap_or("the server does not say"));
    }
    if !status.window_is_known {
        findings.fix(&format!("give the real window with --context; {} tokens are assumed", status.window));
    }
    if status.window < COMFORTABLE_WINDOW {
        findings.fix("for longer tasks, ask for more with --context, or start the server with more");
    }
    findings.fact("tool mode", status.protocol.about());
    findings.fact("assist", if status.protocol == crate::agent::Protocol::Solver { "on" } else { "off" });
    frontend.show(Event::Waiting("measuring the model's speed"));
    if let Some(speed) = agent.client(frontend)?.measure_speed(&status.model) {
        let first_task =
            (status.context_used as f64 + TASK_TOKENS.0) / speed.reading + TASK_TOKENS.1 / speed.writing;
        let tenths = |rate: f64| format!("{}.{}", rate as u64, (rate * 10.0) as u64 % 10);
        let (reading, writing) = (tenths(speed.reading), tenths(speed.writing));
        let cost = format!("a first small task takes about {} s", first_task as u64);
        findings.fact("speed", &format!("reads {reading} tokens a second and writes {writing}; {cost}"));
        if status.parameters.is_some_and(|size| size as f64 * speed.writing < SLOW_BUILD) {
            findings.fix(
                "this is slow for the model's size. If the machine is not busy, the server was probably built without \
                 vector instructions: use llama.cpp's own release, or build it on this machine",
            );
        }
    }
    Ok(())
}
