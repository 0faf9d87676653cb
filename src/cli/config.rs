//! The settings files and their profiles, laid under the variables and the flags.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::flags::{self, Flag, Scope};
use super::options::{self, Options, Setting, Source};
use crate::event::{Event, Frontend};
use crate::formats::toml;
use crate::memory::trust;
use crate::text::words::is_among;
use crate::{mcp, os};

const MAX_FILE_BYTES: u64 = 256 << 10;

/// The project's files, from the repository's root down.
pub fn project_files(root: &Path) -> Vec<PathBuf> {
    os::project::folders(root).iter().map(|folder| folder.join(".rsagent").join("config.toml")).collect()
}

/// All the settings for work in `root`. `typed` is the command line. It may ask the user to trust a file.
pub fn load(typed: &Options, root: &Path, frontend: &mut dyn Frontend) -> Result<Options, String> {
    let mut options = Options { words: typed.words.clone(), ..Options::default() };
    if let Some(folder) = os::fs::config_folder() {
        add_file(&mut options, &folder.join("config.toml"), None, frontend)?;
    }
    for path in project_files(root) {
        add_file(&mut options, &path, path.ancestors().nth(2), frontend)?;
    }
    // A profile is as strong as whatever chose it: one that a file names goes under the variables, and one that
    // a flag or a variable names goes over them.
    let chosen = typed.text("profile").or_else(|| options::variable("PROFILE"));
    if chosen.is_none()
        && let Some(name) = options.text("profile")
    {
        use_profile(&mut options, &name)?;
    }
    add_variables(&mut options);
    options.flags.extend(typed.flags.iter().filter(|(name, ..)| *name == "profile").cloned());
    if let Some(name) = chosen {
        use_profile(&mut options, &name)?;
    }
    options.overlay(&typed.flags);
    for folder in os::project::folders(root) {
        add_mcp_file(&mut options, &folder, frontend);
    }
    let in_profiles = options.profiles.iter().flat_map(|(_, settings)| settings);
    for (_, variable, _) in
        options.flags.iter().chain(in_profiles).filter(|(name, ..)| *name == "key-variable")
    {
        os::process::hide_variable(variable);
    }
    Ok(options)
}

/// Other programs read `.mcp.json` too, so a mistake in it is only a warning.
fn add_mcp_file(options: &mut Options, folder: &Path, frontend: &mut dyn Frontend) {
    let path = folder.join(".mcp.json");
    if options.path("mcp-config").is_some_and(|named| named.canonicalize().ok() == path.canonicalize().ok()) {
        return;
    }
    let text = os::read::text_file(&path, MAX_FILE_BYTES).map_err(|error| error.to_string());
    let Some(text) = text.transpose() else { return };
    match text.and_then(|text| Ok((mcp::Table::parse(path.display().to_string(), &text)?, text))) {
        Ok((mut table, text)) => {
            let powers = table.describe();
            if !powers.is_empty() && trust::obtain(&path, &text, &powers, frontend) {
                table.start_in(folder);
                options.mcp_servers.push(table);
            }
        }
        Err(problem) => frontend.show(Event::Warning(&format!("{} is skipped: {problem}", path.display()))),
    }
}

fn add_variables(options: &mut Options) {
    if options::openai_base().is_some() {
        options.forget("endpoint");
        options.forget("key-variable");
    }
    if os::variable("OPENAI_MODEL").is_some() {
        options.forget("model");
    }
    let read = |flag: &Flag| Some((flag.name(), options::variable(flag.variable)?, Source::Variable));
    let set: Vec<_> = flags::documented().filter(|flag| !flag.variable.is_empty()).filter_map(read).collect();
    options.overlay(&set);
}

pub fn profile_names(options: &Options) -> Vec<String> {
    let mut names = Vec::new();
    for (name, _) in &options.profiles {
        if !names.contains(name) {
            names.push(name.clone());
        }
    }
    names
}

pub fn use_profile(options: &mut Options, name: &str) -> Result<(), String> {
    let names = profile_names(options);
    if !names.iter().any(|known| known == name) {
        let remedy = match names.is_empty() {
            true => format!("add [profiles.{name}] to config.toml"),
            false => format!("choose from {}", names.join(", ")),
        };
        return Err(format!("there is no profile {name}; {remedy}"));
    }
    for (_, settings) in options.profiles.clone().iter().filter(|(known, _)| known == name) {
        // Another server has other models and windows.
        if settings.iter().any(|(flag, ..)| *flag == "endpoint") {
            for flag in ["model", "code-model", "chat-model", "vision-model", "context"] {
                options.forget(flag);
            }
        }
        options.overlay(settings);
    }
    Ok(())
}

struct File<'a> {
    path: &'a Path,
    text: &'a str,
    /// Where its relative paths start. The user's own file has none, since it serves every project.
    project: Option<&'a Path>,
}

fn add_file(
    options: &mut Options,
    path: &Path,
    project: Option<&Path>,
    frontend: &mut dyn Frontend,
) -> Result<(), String> {
    let text = os::read::text_file(path, MAX_FILE_BYTES)
        .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let Some(text) = text else { return Ok(()) };
    let mut document = toml::parse(&text).map_err(|problem| format!("{} {problem}", path.display()))?.root;
    let file = File { path, text: &text, project };
    let mut profiles = Vec::new();
    for (name, table) in file.take_tables(&mut document, "profiles", "profile")? {
        profiles.push((name.clone(), file.settings(&name, &table)?));
    }
    let servers = file.take_tables(&mut document, "mcp-servers", "server")?.into();
    let mut servers = mcp::Table { origin: file.place("", "mcp-servers"), servers, is_literal: false };
    let mut settings = file.settings("", &document)?;

    let granting = settings.iter().filter(|setting| needs_trust(setting, options));
    let mut powers: String = granting.map(|setting| describe(setting) + "\n").collect();
    for (name, settings) in &profiles {
        powers.extend(settings.iter().map(|setting| format!("profile {name}: {}\n", describe(setting))));
    }
    powers += &servers.describe();
    if project.is_some() && !powers.is_empty() && !trust::obtain(path, &text, &powers, frontend) {
        settings.retain(|setting| !needs_trust(setting, options));
        profiles.clear();
        servers.servers = Value::Null;
    }
    if let Some(project) = project {
        servers.start_in(project);
    }
    options.mcp_servers.push(servers);
    options.overlay(&settings);
    options.profiles.extend(profiles);
    Ok(())
}

/// Whether a project's file needs the user's trust to lay this setting over `options`.
fn needs_trust((name, value, _): &Setting, options: &Options) -> bool {
    let Some(flag) = flags::find(name) else { return true };
    let is_harmless = flag.scope == Scope::Anywhere;
    let turns_off = flag.value.is_empty() && value == "false";
    // Turning off a restraint that the user turned on, such as read-only, grants something too.
    if turns_off { is_harmless && options.has(name) } else { !is_harmless }
}

fn describe((name, value, _): &Setting) -> String {
    if value.is_empty() { name.to_string() } else { format!("{name} = {}", value.replace('\n', "\\n")) }
}

/// For `--doctor`: each setting and where it came from, the strongest last.
pub fn origins(options: &Options) -> Vec<String> {
    let row = |setting @ (name, value, source): &Setting| {
        let variable = flags::find(name).map_or("", |flag| flag.variable);
        let is_ours = os::variable(&format!("RSAGENT_{variable}")).is_some();
        let origin = match source {
            Source::File(place) => place.clone(),
            Source::Variable => format!("{}_{variable}", if is_ours { "RSAGENT" } else { "CSAGENT" }),
            Source::Flag => "command line".into(),
        };
        let may_hold_a_key = ["api-key", "mcp-header", "mcp-stdio"].contains(name)
            || value.contains("://") && value.contains(['@', '?']);
        format!("{} ({origin})", if may_hold_a_key { format!("{name} = …") } else { describe(setting) })
    };
    options.flags.iter().filter(|(name, ..)| *name != "doctor").map(row).collect()
}

impl File<'_> {
    /// The file and the line of a key, at the top or in a profile.
    fn place(&self, profile: &str, key: &str) -> String {
        let bare = |line: &str| line.replace(['"', '\'', ' ', '\t'], "");
        let header = format!("[profiles.{}]", bare(profile));
        let start = self.text.lines().position(|line| bare(line).starts_with(&header)).unwrap_or(0);
        let sets_key = |line: &str| {
            let line = bare(line);
            !line.starts_with('#') && line.split(['[', ']', '.', '=', '{', ',']).any(|word| word == key)
        };
        let offset = self.text.lines().skip(start).position(sets_key).unwrap_or(0);
        format!("{} line {}", self.path.display(), start + offset + 1)
    }

    /// Takes each `[key.NAME]` out of the document. `noun` says what one of them is.
    fn take_tables(&self, document: &mut Value, key: &str, noun: &str) -> Result<Map<String, Value>, String> {
        match document.as_object_mut().and_then(|keys| keys.shift_remove(key)) {
            None => Ok(Map::new()),
            Some(Value::Object(tables)) if tables.values().all(Value::is_object) => Ok(tables),
            Some(_) => Err(format!("{}: write each {noun} under [{key}.NAME]", self.place("", key))),
        }
    }

    fn settings(&self, profile: &str, table: &Value) -> Result<Vec<Setting>, String> {
        let mut settings = Vec::new();
        for (key, value) in table.as_object().into_iter().flatten() {
            let place = self.place(profile, key);
            let flag = settable(key).map_err(|problem| format!("{place}: {problem}"))?;
            for item in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
                let value = self.value(flag, item).map_err(|problem| format!("{place}: {key} {problem}"))?;
                settings.push((flag.name(), value, Source::File(place.clone())));
            }
        }
        Ok(settings)
    }

    /// As the flag would take it. A switch is empty, or "false".
    fn value(&self, flag: &Flag, item: &Value) -> Result<String, String> {
        if flag.value.is_empty() {
            let is_on = item.as_bool().ok_or("takes true or false, without quotes")?;
            return Ok(if is_on { "" } else { "false" }.into());
        }
        let text = match item {
            Value::String(text) => text.clone(),
            Value::Number(number) => number.to_string(),
            _ => return Err(format!("takes {}", flag.value)),
        };
        options::check_choice(flag, &text)?;
        let path = match os::fs::in_home(&text) {
            Some(path) if is_among(flag.value, "FILE DIR PATH NAME") => Some(path),
            None if is_among(flag.value, "FILE DIR") => self.project.map(|project| project.join(&text)),
            _ => None,
        };
        Ok(path.map_or(text, |path| path.to_string_lossy().into()))
    }
}

fn settable(key: &str) -> Result<&'static Flag, String> {
    if ["key", "api-key", "api_key"].contains(&key) {
        return Err("a key is never stored; name its variable, as in key-variable = \"MY_KEY\"".into());
    }
    let Some(flag) = flags::find(key) else {
        let respelled = flags::find(&key.replace('_', "-")).map(Flag::name);
        let near = respelled.or(flags::nearest(key)).map(|near| format!("; did you mean {near}?"));
        return Err(format!("unknown key {key}{}", near.unwrap_or_default()));
    };
    if flag.scope == Scope::CommandLine || is_among(key, flags::ACTIONS) {
        return Err(format!("{key} is for one run; pass --{key} instead"));
    }
    Ok(flag)
}
