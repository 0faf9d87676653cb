//! Turns the undo journal of version 1 into a task. It lists one task's steps in order, each with a
//! fingerprint of what it left; each original is a numbered file beside it.

use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use serde_json::Value;

use super::entry::{Entry, Kept, Kind};
use super::record::{Change, Record};
use super::store::{JOURNAL, MAX_FILE_BYTES, Store};
use crate::text::stable_hash;

const HASHED_AT_ONCE: usize = 64 * 1024;

/// A journal that cannot be understood stays where it is.
pub fn adopt(store: &mut Store, folder: &Path, root: &Path) -> io::Result<()> {
    let journal = fs::read_to_string(folder.join(JOURNAL)).unwrap_or_default();
    // A line that a crash cut short is skipped: the fingerprints keep the others safe to undo.
    let mut lines = journal.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    if lines.next().is_none_or(|header| header["version"] != 1) {
        return Ok(());
    }
    let path_of = |name: &Value| {
        let name = Path::new(name.as_str()?);
        name.components().all(|part| matches!(part, Component::Normal(_))).then(|| root.join(name))
    };
    let mut record = Record { title: "a task of an earlier version".into(), ..Record::default() };
    for step in lines.rev() {
        let Some(path) = path_of(&step["path"]) else { continue };
        let left = match record.changes.iter().find(|known| known.before.path == path) {
            Some(known) => known.before.clone(),
            None => left_by(store, &step, &path)?,
        };
        if let Some(from) = path_of(&step["from"]) {
            let moved = Entry { path: from.clone(), ..left.clone() };
            set_earlier(&mut record, moved, Entry::bare(from, Kind::Absent));
        }
        set_earlier(&mut record, original(store, &step, folder, path)?, left);
    }
    record.drop_unchanged();
    let file = store.folder.join("adopted");
    record.write(store, &file)?;
    store.add_task(&file)?;
    fs::remove_dir_all(folder)
}

fn set_earlier(record: &mut Record, before: Entry, after: Entry) {
    match record.changes.binary_search_by(|known| known.before.key().cmp(before.key())) {
        Ok(index) => record.changes[index].before = before,
        Err(index) => record.changes.insert(index, Change { before, after }),
    }
}

/// For a file that has changed since, an entry that nothing is like.
fn left_by(store: &mut Store, step: &Value, path: &Path) -> io::Result<Entry> {
    let found = store.observe(path)?;
    let fingerprint = match found.kind {
        Kind::Folder if step["folder"] == true => return Ok(found),
        _ if step["left"] == "" => return Ok(Entry::bare(path.into(), Kind::Absent)),
        Kind::Link => format!("link {}", fs::read_link(path)?.display()),
        Kind::File if found.size <= MAX_FILE_BYTES => {
            let chain = |hash: u64, block: &[u8]| stable_hash(&[&hash.to_le_bytes(), block].concat());
            let hash = fs::read(path).unwrap_or_default().chunks(HASHED_AT_ONCE).fold(0, chain);
            format!("{:o} {} {hash:x}", found.mode, found.size)
        }
        Kind::File => {
            let (_, changed) = crate::os::read::stamp(path).unwrap_or_default();
            format!("{:o} {} {changed:x}", found.mode, found.size)
        }
        _ => String::new(),
    };
    Ok(if step["left"] == fingerprint {
        found
    } else {
        Entry { identity: 0, kept: Kept::Nowhere, kind: Kind::File, ..found }
    })
}

fn original(store: &mut Store, step: &Value, folder: &Path, path: PathBuf) -> io::Result<Entry> {
    if let Some(target) = step["link"].as_str() {
        let (content, size) = (store.keep_bytes(target.as_bytes())?, target.len() as u64);
        let link = Entry::bare(path, Kind::Link);
        return Ok(Entry { kept: Kept::InStore, mode: 0o777, content, size, ..link });
    }
    if step["new"] == true || step["folder"] == true || step["from"].is_string() {
        return Ok(Entry::bare(path, Kind::Absent));
    }
    let copy = store.observe(&folder.join(step["copy"].as_u64().unwrap_or(0).to_string()))?;
    Ok(Entry { path, kind: Kind::File, mode: step["mode"].as_u64().unwrap_or(0) as u32, ..copy })
}
