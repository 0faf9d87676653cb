//! A conversation's log: one JSON entry a line, only ever appended to. `manual/conversations.md` lists the entries.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::rc::Rc;
use std::time::SystemTime;

use serde_json::{Value, json};

use super::folder::{Folder, file_name};
use super::upgrade::Upgrade;
use crate::os;

const MAX_TITLE_BYTES: usize = 60;
/// Of what no disk has taken. Past this, all before the last compaction is dropped.
const MAX_UNWRITTEN_BYTES: usize = 16 << 20;
/// Settings that change nothing of what is said, so anyone may add them to a conversation that is at work.
const LABELS: [&str; 2] = ["title", "tab"];
/// The `origin` of a conversation that `--continue` passes over.
pub const SCRIPT: &str = "script";

pub fn title_of(words: &str) -> String {
    super::one_line(words.trim().lines().next().unwrap_or_default(), MAX_TITLE_BYTES)
}

pub fn as_lines(entries: &[Value]) -> String {
    entries.iter().map(|entry| format!("{entry}\n")).collect()
}

fn new_id() -> String {
    format!("{:08x}", os::random() as u32)
}

/// A line that cannot be read, as a crash leaves one, gives null.
fn parse(line: &[u8]) -> Value {
    serde_json::from_str(String::from_utf8_lossy(line).trim_start_matches(['\u{FEFF}', '\0']))
        .unwrap_or_default()
}

pub struct Listing {
    pub id: String,
    /// The one that the user gave, else its first words. Empty when nothing has been said.
    pub title: String,
    /// In seconds since 1970.
    pub changed: i64,
    /// The last value of each.
    pub settings: Value,
}

impl Listing {
    /// Whether `--continue` takes it up: it is neither a script's nor a tab of the pages.
    pub fn is_main(&self) -> bool {
        self.settings["origin"] != SCRIPT && self.settings["tab"].is_null()
    }
}

impl Folder {
    /// Sets one of the `LABELS` of a conversation, which may be at work in another thread.
    #[cfg(feature = "server")]
    pub fn label(&self, id: &str, key: &str, value: Value) -> io::Result<()> {
        self.create()?;
        let state = State { id: id.into(), folder: Some(self.clone()), ..State::default() };
        let line = super::scrub(&format!("\n{}\n", json!({"set": {key: value}})));
        state.open_to_append()?.write_all(line.as_bytes())
    }

    /// Newest first. Each is read when it is asked for, and only its settings are parsed.
    pub fn listings(&self) -> impl Iterator<Item = Listing> {
        self.ids().into_iter().filter_map(|id| self.listing(id))
    }

    pub fn listing(&self, id: String) -> Option<Listing> {
        let path = self.file(&file_name(&id));
        let changed = (os::read::stamp(&path)?.1 / 1_000_000_000) as i64;
        let (mut settings, mut title) = (json!({}), String::new());
        for line in BufReader::new(File::open(path).ok()?).split(b'\n').map_while(Result::ok) {
            if !title.is_empty() && !line.starts_with(b"{\"set\"") {
                continue;
            }
            for entry in Upgrade::default().entries(parse(&line)) {
                for (key, value) in entry["set"].as_object().into_iter().flatten() {
                    settings[key] = value.clone();
                }
                title.extend(entry["task"]["words"].as_str().map(title_of));
            }
        }
        Some(Listing { id, title: settings["title"].as_str().map_or(title, String::from), changed, settings })
    }
}

/// A handle, shared by a conversation and by the front end that records what it shows.
#[derive(Clone)]
pub struct Log(Rc<RefCell<State>>);

#[derive(Default)]
struct State {
    id: String,
    /// `None` under `--no-memory`.
    folder: Option<Folder>,
    /// How much of the file is ours. Any more shows that another process goes on with it too.
    length: u64,
    /// The lines that follow those.
    unwritten: String,
    /// Settings alone are not worth a file.
    is_kept: bool,
    /// The first failure to write, until it is taken to be shown.
    warning: Option<String>,
    has_failed: bool,
}

impl Default for Log {
    fn default() -> Self {
        Self::new(None)
    }
}

impl Log {
    pub fn new(folder: Option<Folder>) -> Self {
        Self::open(folder, &new_id())
    }

    /// A log that does not exist yet is empty.
    pub fn open(folder: Option<Folder>, id: &str) -> Self {
        let mut state = State { id: id.into(), folder, ..State::default() };
        state.length = state.stored_length();
        state.is_kept = state.length > 0;
        // A crash may have cut the last line, which must not swallow the next.
        if state.is_kept && state.stored_from(state.length - 1).is_ok_and(|end| end != b"\n") {
            state.unwritten.push('\n');
        }
        Self(Rc::new(RefCell::new(state)))
    }

    pub fn id(&self) -> String {
        self.0.borrow().id.clone()
    }

    /// Another process has added to it, or cut it.
    pub fn is_outdated(&self) -> bool {
        !self.0.borrow_mut().catch_up()
    }

    /// Oldest first, with null for a damaged line.
    pub fn entries(&self) -> impl Iterator<Item = Value> + use<> {
        let state = self.0.borrow();
        let stored: Box<dyn Read> = match state.file() {
            Ok(file) => Box::new(file.take(state.length)),
            Err(_) => Box::new(io::empty()),
        };
        let lines = BufReader::new(stored.chain(io::Cursor::new(state.unwritten.clone()))).split(b'\n');
        let mut upgrade = Upgrade::default();
        let lines = lines.map_while(Result::ok).filter(|line| !line.trim_ascii().is_empty());
        lines.flat_map(move |line| upgrade.entries(parse(&line)))
    }

    pub fn append(&self, entry: &Value) {
        let mut state = self.0.borrow_mut();
        state.unwritten += &format!("{entry}\n");
        state.flush();
        if state.unwritten.len() > MAX_UNWRITTEN_BYTES && entry.get("compaction").is_some() {
            state.unwritten = format!("{entry}\n");
        }
    }

    /// Gives it a file of its own, also if nothing has been said yet. That may change its id.
    pub fn keep(&self) {
        let mut state = self.0.borrow_mut();
        state.is_kept = true;
        state.flush();
    }

    /// Returns when what is written would outlast a power cut.
    pub fn sync(&self) {
        let state = self.0.borrow();
        if let Some(folder) = state.folder.as_ref().filter(|folder| folder.may_save && state.length > 0) {
            let _ = state.open_to_append().and_then(|file| file.sync_data());
            folder.sync();
        }
    }

    pub fn take_warning(&self) -> Option<String> {
        self.0.borrow_mut().warning.take()
    }

    /// Replaces the whole log, for a rewind: what is taken back must be gone from the disk too.
    pub fn rewrite(&self, entries: &[Value]) -> Result<(), String> {
        let mut state = self.0.borrow_mut();
        let lines = as_lines(entries);
        let Some(folder) = state.folder.clone().filter(|folder| folder.may_save && state.length > 0) else {
            (state.length, state.unwritten) = (0, lines);
            return Ok(());
        };
        if !state.catch_up() {
            state.id = new_id();
        }
        let lines = super::scrub(&lines);
        folder.replace(&file_name(&state.id), &lines).map_err(|error| folder.unsaved(&error))?;
        (state.length, state.unwritten) = (lines.len() as u64, String::new());
        Ok(())
    }
}

impl State {
    fn path(&self) -> io::Result<std::path::PathBuf> {
        let path = self.folder.as_ref().ok_or(io::ErrorKind::NotFound)?.file(&file_name(&self.id));
        // A cloned project could bring a link or a pipe under one of our names.
        if path.symlink_metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return Err(io::Error::other(format!("{} is not a regular file", path.display())));
        }
        Ok(path)
    }

    fn file(&self) -> io::Result<File> {
        File::open(self.path()?)
    }

    /// Nobody else writes until the file is dropped, where the file system has locks.
    fn open_to_append(&self) -> io::Result<File> {
        os::fs::open_private_append(&self.path()?).inspect(|file| drop(file.lock()))
    }

    fn stored_length(&self) -> u64 {
        self.path().and_then(|path| path.metadata()).map_or(0, |metadata| metadata.len())
    }

    fn stored_from(&self, start: u64) -> io::Result<Vec<u8>> {
        let (mut file, mut bytes) = (self.file()?, Vec::new());
        file.seek(SeekFrom::Start(start))?;
        file.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Takes in the labels that others have added. False when they have changed more than that.
    fn catch_up(&mut self) -> bool {
        let found = self.stored_length();
        if found <= self.length {
            return found == self.length;
        }
        let added = self.stored_from(self.length).unwrap_or_default();
        let is_label =
            |line: &[u8]| line.is_empty() || LABELS.iter().any(|key| !parse(line)["set"][key].is_null());
        let are_labels = added.split(|&byte| byte == b'\n').all(is_label);
        if are_labels {
            self.length += added.len() as u64;
        }
        are_labels
    }

    fn flush(&mut self) {
        let Some(folder) = self.folder.clone().filter(|folder| folder.may_save && self.is_kept) else {
            return;
        };
        if let Err(error) = self.write(&folder)
            && !std::mem::replace(&mut self.has_failed, true)
        {
            self.warning = Some(folder.unsaved(&error));
        }
    }

    /// Writes all that waits, or none of it.
    fn write(&mut self, folder: &Folder) -> io::Result<()> {
        if self.stored_length() == 0 {
            self.length = 0;
            folder.create()?;
        }
        let mut file = self.open_to_append()?;
        if !self.catch_up() {
            // Two processes cannot share a conversation, so the second to write goes on in a copy.
            drop(file);
            let mut ours = self.file()?.take(self.length);
            self.id = new_id();
            file = self.open_to_append()?;
            self.length = io::copy(&mut ours, &mut file)?;
            self.unwritten.insert(0, '\n');
        }
        let lines = super::scrub(&self.unwritten);
        if let Err(error) = file.write_all(lines.as_bytes()) {
            File::options().write(true).open(self.path()?)?.set_len(self.length)?;
            return Err(error);
        }
        (self.length, self.unwritten) = (self.length + lines.len() as u64, String::new());
        // This time orders the conversations. The system's own moves in ticks, and two writes can share one.
        let _ = file.set_modified(SystemTime::now());
        Ok(())
    }
}
