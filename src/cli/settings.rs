//! Turns the given flags into each module's own settings. An error here is wrong usage.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::given::Given;
use crate::agent::{self, ToolMode};
use crate::{gate, llm, mcp, memory, routing, terminal, tools};

/// Local models read slowly.
const SILENCE_SECONDS: u64 = 900;
const MAX_CONTEXT: u32 = 100_000_000;
/// CsAgent raises a smaller `--context-chars` to this.
const MIN_CONTEXT_CHARS: u32 = 8000;

pub fn terminal(given: &Given) -> terminal::Settings {
    terminal::Settings {
        verbose: given.has("verbose"),
        quiet: given.has("quiet"),
        json: given.has("json"),
        wait_for_stdin: given.has("stdin"),
    }
}

pub fn routing(given: &Given) -> routing::Settings {
    routing::Settings {
        model: given.text("model").filter(|_| model_file(given).is_none()),
        code_model: given.text("code-model"),
        chat_model: given.text("chat-model"),
        vision_model: given.text("vision-model"),
        no_route: given.has("no-route"),
        rules_folder: given.path("rules"),
        language: given.text("lang"),
    }
}

/// With an endpoint, a name that ends in `.gguf` is that server's name for its model.
fn model_file(given: &Given) -> Option<PathBuf> {
    let is_gguf = |path: &PathBuf| path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("gguf"));
    let has_endpoint = || {
        let variables = ["RSAGENT_ENDPOINT", "CSAGENT_ENDPOINT", "OPENAI_API_BASE", "OPENAI_BASE_URL"];
        variables.into_iter().any(|name| crate::os::variable(name).is_some())
    };
    let is_meant = |path: &PathBuf| !given.has("endpoint") && (path.exists() || !has_endpoint());
    given
        .path("model")
        .filter(is_gguf)
        .filter(is_meant)
        .map(|path| std::path::absolute(&path).unwrap_or(path))
}

fn llm(given: &Given) -> Result<llm::Settings, String> {
    let from_characters =
        given.number("context-chars", 1..=MAX_CONTEXT)?.map(|n| n.max(MIN_CONTEXT_CHARS) / 4);
    let field = |pair: String| match pair.split_once('=') {
        Some((key, value)) if !key.is_empty() => match serde_json::from_str(value) {
            Ok(value) => Ok((key.to_owned(), value)),
            Err(error) => {
                Err(format!("--request-field {key}: not JSON ({error}); quote a text as '{key}=\"text\"'"))
            }
        },
        _ => Err(format!("--request-field takes KEY=JSON, such as top_k=20, not {pair:?}")),
    };
    Ok(llm::Settings {
        endpoint: given.text("endpoint"),
        model_file: model_file(given),
        context: given
            .number("context", 256..=MAX_CONTEXT)?
            .or(from_characters)
            .map(|tokens| tokens as usize),
        max_attempts: given.number("max-retries", 0..=1000)?.unwrap_or(6).max(1),
        retry_delay: Duration::from_millis(
            given.number("retry-delay", 0..=3_600_000)?.unwrap_or(1000).into(),
        ),
        silence: given.seconds("timeout", SILENCE_SECONDS)?,
        request_fields: given.all("request-field").into_iter().map(field).collect::<Result<_, _>>()?,
    })
}

fn gate(given: &Given, root: &Path) -> Result<gate::Settings, String> {
    let last_network_flag = given.flags.iter().rfind(|(name, _)| matches!(*name, "offline" | "online"));
    let writable = |folder: String| {
        let resolved = Path::new(&folder).canonicalize();
        resolved.map_err(|error| format!("--allow-write {folder}: {error}; create the folder first"))
    };
    Ok(gate::Settings {
        root: root.into(),
        yes: given.has("yes"),
        dry_run: given.has("dry-run"),
        read_only: given.has("read-only"),
        offline: last_network_flag.is_some_and(|(name, _)| *name == "offline"),
        no_sandbox: given.has("no-sandbox"),
        allow_commands: given.all("allow"),
        allow_tools: given.all("allow-tool"),
        allow_write: given.all("allow-write").into_iter().map(writable).collect::<Result<_, _>>()?,
        ..gate::Settings::default()
    })
}

fn mcp(given: &Given) -> mcp::Settings {
    let flags = given.flags.iter().filter_map(|(name, value)| match *name {
        "mcp" => Some(mcp::Flag::Url(value.clone())),
        "mcp-header" => Some(mcp::Flag::Header(value.clone())),
        "mcp-stdio" => Some(mcp::Flag::Stdio(value.clone())),
        _ => None,
    });
    mcp::Settings { flags: flags.collect(), config: given.path("mcp-config"), offline: false }
}

/// `root` is the working folder, with links resolved.
pub fn agent(given: &Given, root: &Path) -> Result<agent::Settings, String> {
    let memory_name = given.text("mem").unwrap_or("agent_memory".into());
    let memory_folder = root.join(memory_name.strip_suffix(".json").unwrap_or(&memory_name));
    if memory_folder.canonicalize().is_ok_and(|folder| root.starts_with(folder)) {
        return Err("--mem needs a folder of its own, such as --mem notes".into());
    }
    let gate = gate::Settings { protected: vec![memory_folder.clone()], ..gate(given, root)? };
    Ok(agent::Settings {
        behaviour: agent::Behaviour {
            max_steps: given.number("max-steps", 1..=1_000_000)?.unwrap_or(30) as usize,
            tool_mode: match given.text("tool-mode").as_deref() {
                Some("native") => ToolMode::Native,
                Some("text") => ToolMode::Text,
                _ => ToolMode::Auto,
            },
            compact: !given.has("no-compact"),
            distill: !given.has("no-distill"),
            resume: given.has("continue"),
            verify: given.text("verify"),
        },
        llm: llm(given)?,
        routing: routing(given),
        memory: memory::Settings { folder: (!given.has("no-memory")).then_some(memory_folder), save: true },
        mcp: mcp(given),
        tools: tools::Settings {
            command_timeout: given.seconds("command-timeout", 60)?,
            all_tools: given.has("all-tools"),
            calendar: given.text("calendar"),
            transcribe_endpoint: given.text("transcribe-endpoint"),
            delegation: tools::delegate::Settings {
                time_limit: given.seconds("timeout", SILENCE_SECONDS)?,
                own_depth: crate::os::variable("CAESAR_DEPTH").and_then(|depth| depth.parse().ok()),
            },
        },
        gate,
    })
}

#[cfg(feature = "server")]
pub fn server(given: &Given) -> Result<crate::server::Settings, String> {
    use crate::server::Page;
    Ok(crate::server::Settings {
        page: given.has("ui").then_some(Page::Full).or(given.has("leanui").then_some(Page::Lean)),
        host: given.text("host").unwrap_or("localhost".into()),
        port: given.number("port", 0..=65535)?.unwrap_or(5050) as u16,
        key: given.text("api-key").filter(|key| !key.is_empty()).or_else(|| crate::os::setting("API_KEY")),
        confirm_timeout: given.seconds("confirm-timeout", 300)?,
    })
}
