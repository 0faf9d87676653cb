//! Conversations as plain chat messages: CsAgent's, those of version 1 of the memory, and `/save`'s.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use serde_json::{Value, json};

use super::folder::{
    CONVERSATION, Folder, JOURNAL, LESSONS, MAX_FILE_BYTES, STEPS, SUMMARY, file_name, is_id,
};
use super::log::{self, SCRIPT, as_lines};
use super::upgrade::Upgrade;
use super::{lessons, summary};
use crate::formats::json;
use crate::message::{Ending, Message, ToolCall};
use crate::{os, text};

/// The field of `CONVERSATION`'s first message that holds a hash of the others, once a log has them too.
const MARK: &str = "logged";
const MAX_STEPS: usize = 50;
const MAX_STEP_BYTES: usize = 500;

/// The system message that opens a history is built afresh. One further on is the user's instruction.
fn without_opening(messages: &[Value]) -> &[Value] {
    &messages[usize::from(messages.first().is_some_and(|first| first["role"] == "system"))..]
}

fn mark_of(messages: &[Value]) -> Value {
    format!("{:016x}", text::stable_hash(as_lines(without_opening(messages)).as_bytes())).into()
}

/// Writes `CONVERSATION` so that `import` knows it, until someone else changes it.
fn write_marked(folder: &Folder, mut messages: Vec<Value>) -> io::Result<()> {
    if without_opening(&messages).len() == messages.len() {
        messages.insert(0, json!({"role": "system", "content": ""}));
    }
    messages[0][MARK] = mark_of(&messages);
    folder.replace(CONVERSATION, &super::scrub(&format!("{:#}\n", Value::from(messages))))
}

/// Writes CsAgent's two files from a conversation as the model sees it.
pub fn export(folder: &Folder, messages: &[Message], warnings: &mut Vec<String>) -> io::Result<()> {
    folder.create()?;
    import_messages(folder, folder, "all", false, warnings)?;
    let (mut steps, mut calls, time) = (Vec::new(), &[][..], super::timestamp());
    for message in messages {
        let Some(call) = calls.iter().find(|call: &&ToolCall| call.id == message.call_id) else {
            calls = &message.calls;
            continue;
        };
        let kind = if message.ending == Ending::Failed { "error" } else { "success" };
        // Keys go first, because cutting the text could leave half of one.
        let (content, name) = (super::scrub(&message.text), &call.name);
        let content = text::head(&content, MAX_STEP_BYTES);
        let step = steps.len() + 1;
        steps.push(json!({"step": step, "type": kind, "content": content, "toolName": name, "ts": time}));
    }
    folder.write(STEPS, &steps[steps.len().saturating_sub(MAX_STEPS)..].into())?;
    let stored = |message: &Message| {
        let line = super::scrub(&message.to_json().to_string());
        serde_json::from_str(&line).unwrap_or_default()
    };
    write_marked(folder, messages.iter().map(stored).collect())
}

/// The messages and lessons that version 1 had yet to move into its JSON files.
fn journal(folder: &Folder, kind: &str) -> io::Result<Vec<Value>> {
    // It renamed the journal while it replaced `CONVERSATION` with a staged file.
    let was_cut_short =
        folder.file(&format!("{CONVERSATION}.new")).exists() && !folder.file(JOURNAL).exists();
    let name = if was_cut_short { format!("{JOURNAL}.folding") } else { JOURNAL.into() };
    let text = os::read::text_file(&folder.file(&name), MAX_FILE_BYTES)?.unwrap_or_default();
    let entries = text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let found = entries.filter_map(|entry| entry.get(kind).cloned());
    Ok(found.filter(|found| found["role"] != "system").collect())
}

/// Adds a log under the first free id that starts with `id`, dated as the file that it comes from.
fn add_log(to: &Folder, id: &str, lines: &str, source: &Path) -> io::Result<()> {
    let holds_it =
        |name: &str| fs::read(to.file(name)).is_ok_and(|stored| stored.starts_with(lines.as_bytes()));
    if holds_it(&file_name(id)) {
        return Ok(());
    }
    let name = to.unused_name(&|number| file_name(&format!("{id}{number}")));
    to.replace(&name, lines)?;
    match source.metadata().and_then(|metadata| metadata.modified()) {
        Ok(time) => File::options().write(true).open(to.file(&name))?.set_modified(time),
        Err(_) => Ok(()),
    }
}

/// Makes a log of a `CONVERSATION` that no log holds. `is_copy` keeps `--continue` from taking it up.
pub fn import_messages(
    from: &Folder,
    to: &Folder,
    id: &str,
    is_copy: bool,
    warnings: &mut Vec<String>,
) -> io::Result<()> {
    let mut messages = from.read_list(CONVERSATION, warnings);
    messages.extend(journal(from, "message")?);
    if without_opening(&messages).is_empty() || messages[0][MARK] == mark_of(&messages) {
        return Ok(());
    }
    let mut lines = as_lines(without_opening(&messages));
    lines += &as_lines(&[json!({"steps": from.read_list(STEPS, warnings)})]);
    if is_copy {
        lines += &as_lines(&[json!({"set": {"origin": SCRIPT}})]);
    }
    to.create()?;
    add_log(to, id, &lines, &from.file(CONVERSATION))?;
    if from.path == to.path {
        write_marked(to, messages)?;
        for name in [JOURNAL.into(), format!("{JOURNAL}.folding")] {
            let _ = fs::remove_file(to.file(&name));
        }
    }
    Ok(())
}

/// Brings all of `from` into `to`, which may be the same folder. `tabs` is what the pages knew of each session.
pub fn import(from: &Folder, to: &Folder, tabs: &Value, warnings: &mut Vec<String>) -> io::Result<()> {
    to.create()?;
    let (mut lessons, mut summary) = (to.read_list(LESSONS, warnings), to.read(SUMMARY, json!({}), warnings));
    let mut sources = from.sessions();
    sources.retain(|(name, _)| is_id(name));
    sources.push((String::new(), from.clone()));
    for (session, source) in &sources {
        let learnt = source.read_list(LESSONS, warnings).into_iter().chain(journal(source, "lesson")?);
        learnt.for_each(|lesson| lessons::merge(&mut lessons, lesson));
        summary::absorb(&mut summary, &source.read(SUMMARY, json!({}), warnings));
        let ids = source.ids();
        for (index, id) in ids.iter().enumerate().filter(|_| source.path != to.path) {
            let path = source.file(&file_name(id));
            let lines = os::read::text_file(&path, MAX_FILE_BYTES)?.unwrap_or_default();
            // A session went on with its newest conversation.
            add_log(to, if index == 0 && !session.is_empty() { session } else { id }, &lines, &path)?;
        }
        let whole = match (session.as_str(), ids.is_empty()) {
            ("", _) => "all".into(),
            (_, true) => session.clone(),
            (_, false) => format!("{}-all", text::head(session, 56)),
        };
        import_messages(source, to, &whole, !ids.is_empty(), warnings)?;
        if !session.is_empty() {
            let known =
                tabs["sessions"].as_array().into_iter().flatten().find(|tab| tab["name"] == **session);
            let log = log::Log::open(Some(to.clone()), session);
            log.append(&json!({"set": {"tab": known.and_then(|tab| tab["opened"].as_u64()).unwrap_or(0)}}));
            known.inspect(|tab| log.append(&json!({"set": {"title": tab["title"]}})));
        }
    }
    to.write(LESSONS, &lessons.into())?;
    to.write(SUMMARY, &summary)
}

/// Reads an array of messages, an object with `messages`, or one message or entry a line.
fn parse_history(text: &str) -> Result<Vec<Value>, String> {
    let lines = match json::parse_lenient(text) {
        Ok(content) => {
            let list = content.get("messages").unwrap_or(&content);
            list.as_array().map_or(std::slice::from_ref(list), Vec::as_slice).to_vec()
        }
        Err(error) => {
            let lines = text.lines().filter(|line| !line.trim().is_empty());
            lines.map(serde_json::from_str).collect::<Result<_, _>>().map_err(|_| error.message)?
        }
    };
    let is_message = |line: &Value| Message::from_json(line.get("message").unwrap_or(line)).is_some();
    if !lines.is_empty() && !lines.iter().any(is_message) {
        return Err("it holds no chat messages".into());
    }
    let mut upgrade = Upgrade::default();
    Ok(without_opening(&lines).iter().flat_map(|line| upgrade.entries(line.clone())).collect())
}

fn read_history(path: &Path) -> Result<Option<Vec<Value>>, String> {
    let text = os::read::text_file(path, MAX_FILE_BYTES).map_err(|error| error.to_string())?;
    text.map(|text| parse_history(&text)).transpose()
}

/// For `/load`: the entries for one of our files, CsAgent's or cagent's, or a memory folder.
pub fn load_history(path: &Path) -> Result<Vec<Value>, String> {
    let path = if path.is_dir() { path.join(CONVERSATION) } else { path.into() };
    let entries = read_history(&path).and_then(|found| found.ok_or("there is no such file".into()));
    entries.map_err(|cause| format!("cannot load a conversation from {}: {cause}", path.display()))
}

/// For `/save`. Refuses to replace a file that is not a saved conversation.
pub fn save_history(path: &Path, messages: &[Message]) -> Result<(), String> {
    let shown = path.display();
    if read_history(path).is_err() {
        return Err(format!("{shown} exists and is not a saved conversation; choose another name"));
    }
    let text = super::scrub(&format!("{:#}\n", messages.iter().map(Message::to_json).collect::<Value>()));
    os::fs::write_private(path, text.as_bytes()).map_err(|error| format!("cannot write {shown}: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn histories_load_in_each_shape() {
        let (question, answer) =
            (r#"{"role":"user","content":"Hi"}"#, r#"{"role":"assistant","content":"Yo"}"#);
        let note = r#"{"role":"user","content":"[MEMORY] old"}"#;
        let shapes = [
            format!("[{question},{note},{answer}]"),
            format!(r#"{{"model":"m","messages":[{question},{answer}]}}"#),
            format!("{question}\r\n{answer}\r\n"),
        ];
        for text in &shapes {
            let entries = parse_history(text).unwrap();
            let said: Vec<&str> =
                entries.iter().filter_map(|entry| entry["message"]["content"].as_str()).collect();
            assert_eq!(said, ["Hi", "Yo"]);
        }
        for other in [r#"{"name":"shop"}"#, "[1, 2]", "# Notes", "7"] {
            assert!(parse_history(other).is_err(), "{other}");
        }
        crate::formats::mutation::each(&shapes.each_ref().map(String::as_bytes), 1000, |bytes| {
            let entries = parse_history(&text::decode(bytes)).unwrap_or_default();
            assert!(!entries.iter().any(|entry| entry["message"]["content"] == "[MEMORY] old"));
            crate::memory::view::replay(&mut entries.into_iter(), &mut crate::event::Silent);
        });
    }
}
