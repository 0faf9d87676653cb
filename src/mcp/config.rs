//! Which servers the user named, from the configuration file, the flags and the environment.

use std::path::Path;

use serde_json::Value;

use super::stdio::Launch;
use super::{Flag, Settings, Table, names};
use crate::formats::json;
use crate::formats::url::{self, Url};
use crate::os::{self, http};

const MAX_CONFIG_BYTES: u64 = 1 << 20;
/// Hiding a shorter value would garble ordinary text.
const MIN_SECRET_BYTES: usize = 4;
const SECRET_WORDS: [&str; 7] = ["key", "token", "secret", "pass", "auth", "credential", "cookie"];
const HIDDEN: &str = "[secret]";

type Pairs = Vec<(String, String)>;

#[derive(Debug, PartialEq)]
pub enum Address {
    Http { url: Url, headers: Pairs },
    Program(Launch),
}

#[derive(Default)]
pub struct Config {
    /// Each with its cleaned, unique name.
    pub servers: Vec<(String, Address)>,
    /// Values that must never be shown, longest first.
    pub secrets: Vec<String>,
    /// Why servers of the tables are left out. Nobody named them for this run, so it goes on.
    pub problems: Vec<String>,
    keeps_variables: bool,
    /// The names of the first `servers`, as their entries spell them.
    written_names: Vec<String>,
}

impl Table {
    /// The servers in the text of a configuration file.
    pub fn parse(origin: String, text: &str) -> Result<Self, String> {
        let file = json::parse_lenient(text).map_err(|error| error.message)?;
        let servers = [&file["mcpServers"], &file["servers"]].into_iter().find(|servers| servers.is_object());
        let servers = servers.ok_or(r#"expected {"mcpServers": {"NAME": {…}}}"#)?.clone();
        Ok(Self { origin, servers, is_literal: false })
    }

    /// Programs start in `folder`, from which a relative `cwd` starts too.
    pub fn start_in(&mut self, folder: &Path) {
        for entry in self.servers.as_object_mut().into_iter().flat_map(|servers| servers.values_mut()) {
            let own = entry["cwd"].as_str().unwrap_or_default();
            if entry["command"].is_string() && !own.starts_with("${") {
                entry["cwd"] = folder.join(own).to_string_lossy().into();
            }
        }
    }

    /// A line for each server, for the user to trust. Only a secret that is written out is hidden.
    pub fn describe(&self) -> String {
        let mut lines = String::new();
        for (name, entry) in self.servers.as_object().into_iter().flatten() {
            let mut shown = entry.clone();
            for list in ["env", "headers"] {
                for (name, value) in shown.get_mut(list).and_then(Value::as_object_mut).into_iter().flatten()
                {
                    if names_a_secret(name) && !value.to_string().contains("${") {
                        *value = HIDDEN.into();
                    }
                }
            }
            lines += &format!("MCP server {name}: {shown}\n");
        }
        lines
    }
}

impl Config {
    pub fn read(settings: &Settings) -> Result<Self, String> {
        let mut config = Self::default();
        for table in &settings.tables {
            config.keeps_variables = table.is_literal;
            for (name, entry) in table.servers.as_object().into_iter().flatten() {
                if let Err(cause) = config.add_entry(name, entry) {
                    config.problems.push(format!("{}: going on without the MCP {cause}", table.origin));
                }
            }
        }
        config.keeps_variables = false;
        if let Some(path) = &settings.config {
            let with_path = |cause| format!("MCP configuration {}: {cause}", path.display());
            config.add_file(path).map_err(with_path)?;
        }
        config.add_urls(settings)?;
        for flag in &settings.flags {
            if let Flag::Stdio(line) = flag {
                let words = split_words(line).filter(|words| !words.is_empty());
                let words = words.ok_or("--mcp-stdio needs a command, with every quote closed")?;
                let name = names::of_program(&words).to_owned();
                config.add(&name, Address::Program(Launch { words, ..Launch::default() }));
            }
        }
        Ok(config)
    }

    fn add(&mut self, name: &str, address: Address) {
        let name = names::for_server(name, &|name| self.servers.iter().any(|(taken, _)| taken == name));
        self.servers.push((name, address));
    }

    fn add_urls(&mut self, settings: &Settings) -> Result<(), String> {
        let (mut shared, mut urls) = (Vec::new(), Vec::<(String, Pairs)>::new());
        for flag in &settings.flags {
            match flag {
                Flag::Url(address) => urls.push((address.clone(), shared.clone())),
                Flag::Header(header) => {
                    let (name, value) = header.split_once(':').ok_or("--mcp-header takes `Name: value`")?;
                    urls.last_mut().map_or(&mut shared, |(_, own)| own).push((name.into(), value.into()));
                }
                Flag::Stdio(_) => {}
            }
        }
        if urls.is_empty() {
            match settings.default_url.clone() {
                Some(address) => urls.push((address, shared)),
                None if shared.is_empty() => {}
                None => return Err("--mcp-header needs a server to go to: add --mcp URL".into()),
            }
        }
        for (address, headers) in urls {
            let (url, headers) = self.http(&address, &headers).map_err(|cause| format!("--mcp: {cause}"))?;
            self.add(&url.host.clone(), Address::Http { url, headers });
        }
        Ok(())
    }

    fn add_file(&mut self, path: &Path) -> Result<(), String> {
        let text = os::read::text_file(path, MAX_CONFIG_BYTES).map_err(|error| error.to_string())?;
        let table = Table::parse(String::new(), &text.ok_or("there is no such file")?)?;
        for (name, entry) in table.servers.as_object().into_iter().flatten() {
            self.add_entry(name, entry)?;
        }
        Ok(())
    }

    /// It replaces, or turns off, an earlier entry of that name.
    fn add_entry(&mut self, name: &str, entry: &Value) -> Result<(), String> {
        if let Some(index) = self.written_names.iter().position(|earlier| earlier == name) {
            self.written_names.remove(index);
            self.servers.remove(index);
        }
        if entry["disabled"] != true {
            let address = self.entry(entry).map_err(|cause| format!("server `{name}`: {cause}"))?;
            self.add(name, address);
            self.written_names.push(name.into());
        }
        Ok(())
    }

    fn entry(&mut self, entry: &Value) -> Result<Address, String> {
        match (entry["url"].as_str(), entry["command"].as_str()) {
            (Some(address), None) => {
                let (url, headers) = self.http(address, &pairs(entry, "headers")?)?;
                Ok(Address::Http { url, headers })
            }
            (None, Some(command)) => {
                let mut words = vec![self.expand(command, false)?];
                if !entry["args"].is_null() {
                    for argument in entry["args"].as_array().ok_or("`args` must be a list")? {
                        words.push(self.expand(&scalar(argument).ok_or("`args` must hold texts")?, false)?);
                    }
                }
                let mut environment = pairs(entry, "env")?;
                for (name, value) in &mut environment {
                    *value = self.expand(value, false)?;
                    self.hide_if_secret(name, value);
                }
                let folder = entry["cwd"].as_str().map(|folder| self.expand(folder, false)).transpose()?;
                Ok(Address::Program(Launch { words, environment, folder }))
            }
            _ => Err("it needs either a `url` or a `command`".into()),
        }
    }

    /// Of two headers with one name, the later wins.
    fn http(&mut self, address: &str, given: &[(String, String)]) -> Result<(Url, Pairs), String> {
        let (address, login) = url::split_credentials(&self.expand(address, false)?);
        let query = address.split_once('?').map_or("", |(_, query)| query);
        for (name, value) in url::query_pairs(query) {
            self.hide_if_secret(&name, &value);
            self.hide_if_secret(&name, &url::percent_encode(&value));
        }
        let url = Url::parse(&address).map_err(|cause| hide(&self.secrets, cause))?;
        let login = login.map(|login| ("Authorization".to_owned(), http::basic_authorization(&login)));
        let mut headers: Pairs = login.into_iter().collect();
        for (name, value) in given {
            let (name, value) = (name.trim(), self.expand(value.trim(), true)?);
            if !http::is_header(name, &value) {
                return Err("a header must be `Name: value`, on one line".into());
            }
            headers.retain(|(earlier, _)| !earlier.eq_ignore_ascii_case(name));
            headers.push((name.into(), value));
        }
        for (name, value) in &headers {
            // The credential follows its scheme, as in `Bearer …`.
            self.hide_if_secret(name, value.rsplit(' ').next().unwrap_or(value));
        }
        Ok((url, headers))
    }

    /// Replaces each `${NAME}` and `${NAME:-default}`.
    fn expand(&mut self, mut text: &str, is_secret: bool) -> Result<String, String> {
        let mut expanded = String::new();
        while !self.keeps_variables
            && let Some((before, after)) = text.split_once("${")
        {
            let (inside, rest) = after.split_once('}').ok_or("a `${` is never closed")?;
            let (name, default) =
                inside.split_once(":-").map_or((inside, None), |(name, text)| (name, Some(text)));
            let value = os::variable(name).or(default.map(String::from));
            let value =
                value.ok_or_else(|| format!("the variable {name} is not set, or is empty; export it"))?;
            self.hide_if_secret(if is_secret { "secret" } else { name }, &value);
            expanded = expanded + before + &value;
            text = rest;
        }
        Ok(expanded + text)
    }

    fn hide_if_secret(&mut self, name: &str, value: &str) {
        if value.len() >= MIN_SECRET_BYTES && names_a_secret(name) {
            let place = self.secrets.partition_point(|longer| longer.len() > value.len());
            self.secrets.insert(place, value.into());
        }
    }
}

fn names_a_secret(name: &str) -> bool {
    SECRET_WORDS.iter().any(|word| name.to_ascii_lowercase().contains(word))
}

pub fn hide(secrets: &[String], text: String) -> String {
    secrets.iter().fold(text, |text, secret| text.replace(secret, HIDDEN))
}

/// A string, number or boolean as text.
pub fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

fn pairs(entry: &Value, key: &str) -> Result<Pairs, String> {
    let pair = |(name, value): (&String, &Value)| Some((name.clone(), scalar(value)?));
    match &entry[key] {
        Value::Null => Some(Vec::new()),
        object => object.as_object().and_then(|object| object.iter().map(pair).collect()),
    }
    .ok_or_else(|| format!("`{key}` must map names to texts"))
}

/// Splits at spaces, and quotes group. A backslash is ordinary, as Windows paths need. `None` when a quote
/// stays open.
pub fn split_words(line: &str) -> Option<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    for letter in line.chars() {
        match letter {
            _ if quote == Some(letter) => quote = None,
            '"' | '\'' if quote.is_none() => {
                quote = Some(letter);
                word.get_or_insert_default();
            }
            _ if quote.is_none() && letter.is_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(letter),
        }
    }
    words.extend(word);
    quote.is_none().then_some(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_group_and_backslashes_stay() {
        let words = split_words(r#" "C:\Program Files\x.exe"  --root='a "b"' '' "#).unwrap();
        assert_eq!(words, [r"C:\Program Files\x.exe", r#"--root=a "b""#, ""]);
    }

    #[test]
    fn damaged_entries_are_refused_or_read() {
        let samples: [&[u8]; 2] = [
            br#"{"url":"http://u:p@h/m?token=${NO:-abcd}","headers":{"Authorization":"Bearer ${NO:-wxyz}"}}"#,
            br#"{"command":"npx","args":["-y",3,"${NO:-a}"],"env":{"API_KEY":"1234"},"cwd":"."}"#,
        ];
        crate::formats::mutation::each(&samples, 2000, |bytes| {
            let entry = serde_json::from_slice(bytes).unwrap_or_default();
            if let Ok(Address::Http { headers, .. }) = Config::default().entry(&entry) {
                for (name, value) in headers {
                    assert!(!name.contains([':', '\n']) && !value.contains('\n'));
                }
            }
        });
    }
}
