//! A prompt's content blocks, as a task.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::agent::{Attachment, Task};
use crate::formats::{base64, url};
use crate::message::Image;
use crate::text;

pub fn task(blocks: &Value, root: &Path) -> Result<Task, String> {
    let mut task = Task::default();
    for block in blocks.as_array().ok_or("prompt must be a list of content blocks")? {
        let words = match block["type"].as_str().unwrap_or_default() {
            "text" => text_of(block, "text")?.into(),
            "image" => {
                task.images.push(Image::from_bytes(&base64::decode(text_of(block, "data")?.as_bytes()))?);
                continue;
            }
            "resource_link" => link(text_of(block, "uri")?, root),
            "resource" => embed(&block["resource"], root, &mut task)?,
            other => {
                return Err(format!("rsagent takes text, images, links and files, but no {other:?} block"));
            }
        };
        // Editors cut a sentence at each mention, and not all keep the spaces around it.
        let touches = |edge: Option<char>| edge.is_some_and(|letter| !letter.is_whitespace());
        if touches(task.text.chars().last()) && touches(words.chars().next()) {
            task.text.push(' ');
        }
        task.text += &words;
    }
    if task.text.trim().is_empty() && task.images.is_empty() {
        return Err("the prompt is empty; describe a task".into());
    }
    Ok(task)
}

fn text_of<'a>(block: &'a Value, key: &str) -> Result<&'a str, String> {
    block[key].as_str().ok_or_else(|| format!("a content block lacks its {key}"))
}

/// The path in a `file:` address, relative to the project when it is inside, and what follows a `#`.
fn file_of<'a>(uri: &'a str, root: &Path) -> Option<(PathBuf, &'a str)> {
    let rest = uri.strip_prefix("file://")?;
    let (rest, part) = rest.split_once('#').unwrap_or((rest, ""));
    let path = url::percent_decode(rest.trim_start_matches("localhost").split('?').next()?);
    // `file:///C:/…` has a slash too many for Windows.
    let path = Path::new(if cfg!(windows) { path.strip_prefix('/').unwrap_or(&path) } else { &path });
    let path = crate::os::fs::resolve(path).unwrap_or(path.into());
    let inside =
        path.strip_prefix(root).map(|inside| if inside == Path::new("") { ".".as_ref() } else { inside });
    Some((inside.unwrap_or(&path).into(), part))
}

/// A file becomes an `@` mention, which the agent reads through the gate like any other.
fn link(uri: &str, root: &Path) -> String {
    match file_of(uri, root) {
        Some((path, _)) if root.join(&path).is_dir() => format!("{}/", path.display()),
        Some((path, "")) => format!("@\"{}\"", path.display()),
        Some((path, part)) => format!("@\"{}\" ({part})", path.display()),
        None => uri.into(),
    }
}

/// Attaches what the editor holds, which may not be saved yet, and gives the words that stand for it.
fn embed(resource: &Value, root: &Path, task: &mut Task) -> Result<String, String> {
    let uri = text_of(resource, "uri")?;
    let name = match file_of(uri, root) {
        Some((path, "")) => path.display().to_string(),
        Some((path, part)) => format!("{}#{part}", path.display()),
        None => uri.into(),
    };
    let text = match resource["text"].as_str() {
        Some(text) => text.into(),
        None => {
            let bytes = base64::decode(text_of(resource, "blob")?.as_bytes());
            if resource["mimeType"].as_str().is_some_and(|kind| kind.starts_with("image/")) {
                task.images.push(Image::from_bytes(&bytes)?);
                return Ok(name);
            }
            if text::is_binary(&bytes) {
                return Err(format!("{name} is neither text nor a picture; mention its path instead"));
            }
            text::decode(&bytes).into()
        }
    };
    task.attachments.push(Attachment { name: name.clone(), text });
    // In brackets it is not taken for a file to read again from the disk.
    Ok(format!("<{name}>"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damaged_blocks_are_refused_or_give_a_task() {
        let blocks = br#"[{"type":"text","text":"See"},{"type":"resource_link","uri":"file:///p/a%20b.rs#L1"},
            {"type":"resource","resource":{"uri":"file://localhost/p/c","blob":"aGk=","mimeType":"text/plain"}}]"#;
        crate::formats::mutation::each(&[blocks], 2000, |bytes| {
            let task = task(&serde_json::from_slice(bytes).unwrap_or_default(), "/p".as_ref());
            assert!(task.is_err() || task.is_ok_and(|task| !task.text.trim().is_empty()));
        });
    }
}
