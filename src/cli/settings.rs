//! Turns flags and variables into each module's own settings. An error here is wrong usage.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::options::{Options, openai_base, variable};
use crate::agent::{self, ToolMode};
use crate::{gate, llm, mcp, memory, os, routing, terminal, tools};

/// Local models read slowly.
const SILENCE_SECONDS: u64 = 900;
/// Of one task: where a user sees it and can stop it, and where a program runs it.
const WATCHED_STEPS: u32 = 500;
const UNWATCHED_STEPS: u32 = 30;
const SOLVER_SECONDS: u32 = 240;
const MAX_SCHEMA_BYTES: u64 = 256 << 10;
const MAX_CONTEXT: u32 = 100_000_000;

pub fn terminal(options: &Options) -> terminal::Settings {
    terminal::Settings {
        verbose: options.has("verbose"),
        quiet: options.has("quiet"),
        json: options.has("json"),
        wait_for_stdin: options.has("stdin"),
    }
}

pub fn routing(options: &Options) -> routing::Settings {
    routing::Settings {
        model: if model_file(options).is_some() { None } else { options.text("model") },
        code_model: options.text("code-model"),
        chat_model: options.text("chat-model"),
        vision_model: options.text("vision-model"),
        no_route: options.has("no-route") || variable("ROUTING").is_some_and(|value| routing::is_off(&value)),
        rules_folder: options.path("rules"),
        language: options
            .text("lang")
            .or_else(|| ["LC_ALL", "LC_MESSAGES", "LANG"].into_iter().find_map(os::variable)),
        named_default: os::variable("OPENAI_MODEL"),
        fallback_model: variable("FALLBACK_MODEL"),
    }
}

/// With an endpoint, a name that ends in `.gguf` is that server's name for its model.
fn model_file(options: &Options) -> Option<PathBuf> {
    let path = options.path("model")?;
    let is_gguf = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("gguf"));
    let has_endpoint = options.has("endpoint") || openai_base().is_some();
    let is_servers = options.is_typed("endpoint") || (has_endpoint && !path.exists());
    (is_gguf && !is_servers).then(|| std::path::absolute(&path).unwrap_or(path))
}

fn key_variable(options: &Options) -> Result<Option<&'static str>, String> {
    let Some(name) = options.text("key-variable") else { return Ok(None) };
    let label = options.label("key-variable");
    if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return Err(format!("{label} takes the name of a variable, such as MY_KEY, and not the key"));
    }
    if !options.has("endpoint") {
        return Err(format!("{label} needs an endpoint beside it"));
    }
    Ok(Some(os::process::hide_variable(&name)))
}

fn request_field(pair: String) -> Result<(String, serde_json::Value), String> {
    let Some((key, value)) = pair.split_once('=').filter(|(key, _)| !key.is_empty()) else {
        return Err(format!("--request-field takes KEY=JSON, such as top_k=20, not {pair:?}"));
    };
    let wrong =
        |error| format!("--request-field {key}: not JSON ({error}); quote a text as '{key}=\"text\"'");
    Ok((key.into(), serde_json::from_str(value).map_err(wrong)?))
}

fn llm(options: &Options) -> Result<llm::Settings, String> {
    let think = options.text("think").map(|text| {
        let choices = "off, on, low, medium, high or a number of tokens";
        llm::Think::parse(&text).ok_or_else(|| format!("--think takes {choices}, not {text:?}"))
    });
    let retry_delay = options.number("retry-delay", 0..=3_600_000)?.unwrap_or(1000);
    Ok(llm::Settings {
        think: think.transpose()?,
        keeps_prompts: !options.has("no-memory"),
        endpoint: options.text("endpoint"),
        model_file: model_file(options),
        key_variable: key_variable(options)?,
        openai_base: openai_base(),
        default_model: os::variable("OPENAI_MODEL"),
        temperature: os::variable("OPENAI_TEMPERATURE"),
        max_reply_tokens: os::variable("OPENAI_MAX_TOKENS"),
        local_ports: os::variable("RSAGENT_LOCAL_PORTS"),
        context: options.number("context", 256..=MAX_CONTEXT)?.map(|tokens| tokens as usize),
        max_attempts: options.number("max-retries", 0..=1000)?.unwrap_or(6).max(1),
        retry_delay: Duration::from_millis(retry_delay.into()),
        silence: options.seconds("timeout", SILENCE_SECONDS)?,
        request_fields: options
            .all("request-field")
            .into_iter()
            .map(request_field)
            .collect::<Result<_, _>>()?,
    })
}

fn gate(options: &Options, root: &Path) -> Result<gate::Settings, String> {
    let last_network_flag = options.flags.iter().rfind(|(name, ..)| matches!(*name, "offline" | "online"));
    let writable = |folder: String| {
        let resolved = Path::new(&folder).canonicalize();
        resolved.map_err(|error| format!("--allow-write {folder}: {error}; create the folder first"))
    };
    let existing = |folder: String| os::project::existing_folder(folder.as_ref());
    let mut added_folders =
        options.all("add-dir").into_iter().map(existing).collect::<Result<Vec<_>, _>>()?;
    // A sub-folder is part of its repository, unless an orchestrator has chosen the bounds.
    if !options.is_orchestrated() {
        added_folders.extend(os::project::folders(root).into_iter().take(1).filter(|top| top != root));
    }
    Ok(gate::Settings {
        added_folders,
        root: root.into(),
        mode: options.text("mode").and_then(|name| gate::Mode::named(&name)).unwrap_or_default(),
        yes: options.has("yes"),
        dry_run: options.has("dry-run"),
        read_only: options.has("read-only"),
        offline: last_network_flag.is_some_and(|(name, ..)| *name == "offline"),
        no_sandbox: options.has("no-sandbox"),
        no_undo: options.has("no-undo"),
        deny_commands: options.all("deny"),
        deny_paths: options.all("deny-path"),
        allow_commands: options.all("allow"),
        allow_tools: options.all("allow-tool"),
        allow_write: options.all("allow-write").into_iter().map(writable).collect::<Result<_, _>>()?,
        ..gate::Settings::default()
    })
}

fn is_one_shot(options: &Options) -> bool {
    options.prompt().is_some() || options.has("stdin") || options.is_orchestrated()
}

fn mcp(options: &Options) -> mcp::Settings {
    let flags = options.flags.iter().filter_map(|(name, value, _)| match *name {
        "mcp" => Some(mcp::Flag::Url(value.clone())),
        "mcp-header" => Some(mcp::Flag::Header(value.clone())),
        "mcp-stdio" => Some(mcp::Flag::Stdio(value.clone())),
        _ => None,
    });
    mcp::Settings {
        flags: flags.collect(),
        config: options.path("mcp-config"),
        tables: options.mcp_servers.clone(),
        offline: false,
        default_url: variable("MCP_URL"),
        timeout: variable("MCP_TIMEOUT"),
    }
}

fn output_schema(path: &Path) -> Result<agent::Schema, String> {
    let text = os::read::text_file(path, MAX_SCHEMA_BYTES).map_err(|error| error.to_string());
    text.and_then(|text| agent::Schema::parse(&text.ok_or("there is no such file")?))
        .map_err(|problem| format!("--output-schema {}: {problem}", path.display()))
}

/// `root` is the working folder, with links resolved.
pub fn agent(options: &Options, root: &Path) -> Result<agent::Settings, String> {
    let named = options.text("mem").map(|name| root.join(name.strip_suffix(".json").unwrap_or(&name)));
    let memory_folder =
        named.clone().or_else(|| Some(os::project::state_folder(root)?.join(memory::FOLDER_NAME)));
    if named.iter().flat_map(|folder| folder.canonicalize()).any(|folder| root.starts_with(folder)) {
        return Err("--mem needs a folder of its own, such as --mem notes".into());
    }
    let mut protected = super::config::project_files(root);
    protected.extend(named.clone().into_iter().chain([root.join(memory::FOLDER_NAME)]));
    protected.extend(os::fs::config_folder().map(|folder| folder.join("config.toml")));
    protected.extend(os::fs::state_folder());
    let gate = gate::Settings { protected, ..gate(options, root)? };
    let has_several_conversations = ["api", "ui", "leanui", "acp"].iter().any(|flag| options.has(flag));
    let is_watched =
        !is_one_shot(options) && (!options.has("api") || options.has("ui") || options.has("leanui"));
    let max_steps = if is_watched { WATCHED_STEPS } else { UNWATCHED_STEPS };
    let budget = options.number("budget", 0..=86_400)?.unwrap_or(SOLVER_SECONDS);
    let timeout = options.seconds("timeout", SILENCE_SECONDS)?;
    let (all_options, folder) = (options.clone(), root.to_owned());
    let load: agent::ProfileLoader = Box::new(move |name| {
        let mut options = all_options.clone();
        super::config::use_profile(&mut options, name)?;
        agent(&options, &folder)
    });
    Ok(agent::Settings {
        profiles: agent::Profiles {
            names: super::config::profile_names(options),
            current: options.text("profile"),
            load: (!has_several_conversations).then_some(load),
        },
        behaviour: agent::Behaviour {
            max_steps: options.number("max-steps", 1..=1_000_000)?.unwrap_or(max_steps) as usize,
            has_typed_mode: options.is_typed("mode") && !has_several_conversations,
            after_edit: options.text("after-edit"),
            assist: match options.text("assist").as_deref() {
                Some("on") => agent::AssistMode::On,
                Some("off") => agent::AssistMode::Off,
                _ => agent::AssistMode::Auto,
            },
            tool_mode: match options.text("tool-mode").as_deref() {
                Some("native") => ToolMode::Native,
                Some("text") => ToolMode::Text,
                _ => ToolMode::Auto,
            },
            compact: !options.has("no-compact"),
            distill: !options.has("no-distill"),
            is_one_shot: is_one_shot(options),
            instructions: options.all("system"),
            max_tokens: options.number("max-tokens", 1..=u32::MAX)?.map(|tokens| tokens as usize),
            output_schema: options.path("output-schema").map(|path| output_schema(&path)).transpose()?,
            verify: options.text("verify"),
            budget: Duration::from_secs(budget.into()),
            stronger_model: options.text("stronger-model"),
        },
        llm: llm(options)?,
        routing: routing(options),
        memory: memory::Settings {
            folder: if options.has("no-memory") { None } else { memory_folder },
            is_named: named.is_some(),
            root: root.into(),
            save: true,
        },
        mcp: mcp(options),
        tools: tools::Settings {
            command_timeout: options.seconds("command-timeout", 900)?,
            has_chosen_timeout: options.has("command-timeout"),
            keeps_slow_commands: !options.has("command-timeout") && !is_one_shot(options),
            takes_reports: false,
            all_tools: options.has("all-tools"),
            calendar: options.text("calendar"),
            transcribe_endpoint: options.text("transcribe-endpoint"),
            transcribe_key: variable("TRANSCRIBE_KEY"),
            transcribe_model: variable("TRANSCRIBE_MODEL"),
            ffmpeg: variable("FFMPEG").unwrap_or("ffmpeg".into()),
            search_url: variable("SEARCH_URL"),
            #[cfg(feature = "office")]
            mail: tools::MailSettings {
                from: os::variable("RSAGENT_MAIL_FROM"),
                usual_address: os::variable("EMAIL"),
                sendmail: os::variable("RSAGENT_SENDMAIL"),
            },
            delegation: tools::delegate::Settings {
                time_limit: options.has("timeout").then_some(timeout),
                own_depth: os::variable("CAESAR_DEPTH").and_then(|depth| depth.parse().ok()),
            },
        },
        gate,
    })
}

#[cfg(feature = "server")]
pub fn server(options: &Options) -> Result<crate::server::Settings, String> {
    use crate::server::{self, Page};
    let host = options.text("host").unwrap_or("localhost".into());
    let key = options.all("api-key").into_iter().rfind(|key| !key.is_empty());
    let key = key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
    let settings = server::Settings {
        page: options.has("ui").then_some(Page::Full).or(options.has("leanui").then_some(Page::Lean)),
        addresses: server::addresses(&host)?,
        host,
        port: options.number("port", 0..=65535)?.unwrap_or(5050) as u16,
        key,
        audio_keep_days: variable("AUDIO_KEEP_DAYS"),
        confirm_timeout: options.seconds("confirm-timeout", 300)?,
    };
    if !settings.is_loopback() && settings.key.is_none() {
        let risk = format!("--host {} lets other machines run commands here", settings.host);
        return Err(format!("{risk}, so it needs a key: set RSAGENT_API_KEY or pass --api-key."));
    }
    Ok(settings)
}
