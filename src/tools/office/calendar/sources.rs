//! Where calendars come from: a file, a folder of them, or the address in `--calendar`.

use std::collections::VecDeque;
use std::io::Cursor;
use std::path::{Path, PathBuf};

use super::ical::{Agenda, Occurrence};
use super::times;
use crate::formats::{gzip, zip};
use crate::gate::{Failure, Gate};
use crate::os::cancel;
use crate::text;
use crate::tools::files::walk::{Entry, Walker};
use crate::tools::office::mail;
use crate::tools::{Context, files, untrusted, web};

/// The most that all the calendars of one call may hold.
const MAX_BYTES: usize = 64 << 20;
const MAX_WALKED_ENTRIES: usize = 100_000;

/// Gathers calendars for one period.
pub struct Sources {
    agenda: Agenda,
    bytes_read: usize,
    /// How many could be read, and why the others could not.
    read: usize,
    faults: Vec<String>,
}

impl Sources {
    pub fn new(from: i64, to: i64) -> Self {
        Self { agenda: Agenda::new(from, to, times::local()), bytes_read: 0, read: 0, faults: Vec::new() }
    }

    /// A file or folder that the model names.
    pub fn add_project_path(&mut self, path: &str, context: &mut Context) -> Result<(), Failure> {
        let path = context.readable(path)?;
        files::inspect(&path)?.ok_or_else(|| files::list::missing(context.gate, &path))?;
        self.add_path(path.absolute(), context.gate)
    }

    /// What the user gave in `--calendar`, which may lie anywhere.
    pub fn add_setting(&mut self, setting: &str, context: &mut Context) -> Result<(), Failure> {
        if !setting.contains("://") {
            return self.add_path(&context.gate.spelled_out(setting)?, context.gate);
        }
        let address = setting.replacen("webcal://", "https://", 1);
        match web::fetch_bytes(context, &address, MAX_BYTES) {
            Ok(bytes) => self.add("--calendar", Ok(bytes)),
            Err(Failure::Error(reason) | Failure::Blocked(reason)) => {
                // What follows the host is often the calendar's password, so it is never shown.
                let secret = address.splitn(4, '/').nth(3).filter(|path| !path.is_empty());
                self.add("--calendar", Err(reason.replace(secret.unwrap_or(&address), "…")))
            }
            Err(failure) => return Err(failure),
        }
        Ok(())
    }

    fn add_path(&mut self, path: &Path, gate: &Gate) -> Result<(), Failure> {
        for file in if path.is_dir() { self.files_beneath(path, gate) } else { vec![path.into()] } {
            if cancel::tick() {
                return Err(Failure::Cancelled);
            }
            let bytes =
                mail::regular_file(&file, MAX_BYTES, self.bytes_read).map_err(|error| error.to_string());
            self.add(&file.strip_prefix(&gate.settings.root).unwrap_or(&file).to_string_lossy(), bytes);
        }
        Ok(())
    }

    /// Unlike a search, this looks in ignored folders: people keep their calendars out of git.
    fn files_beneath(&mut self, folder: &Path, gate: &Gate) -> Vec<PathBuf> {
        let mut pending = VecDeque::from([Entry { absolute: folder.into(), ..Entry::root(gate) }]);
        let (mut walker, mut found, mut left) =
            (Walker::new(gate, &pending[0]), Vec::new(), MAX_WALKED_ENTRIES);
        while let Some(folder) = pending.pop_front() {
            for entry in walker.children(&folder, left).unwrap_or_default() {
                left -= 1;
                let name = entry.name().to_lowercase();
                if name.starts_with('.') || name == "node_modules" || name == "target" {
                    continue;
                }
                if entry.is_folder {
                    pending.push_back(entry);
                } else if entry.is_file && name.ends_with(".ics") && !entry.is_private(gate) {
                    found.push(entry.absolute);
                }
            }
        }
        if left == 0 {
            self.agenda.note(format!("the search for .ics files stopped after {MAX_WALKED_ENTRIES} entries"));
        }
        found
    }

    fn add(&mut self, name: &str, bytes: Result<Vec<u8>, String>) {
        let fault =
            |name: &str, reason: String| format!("cannot read {name}: {}", reason.trim_end_matches('.'));
        let files = match bytes.and_then(|bytes| unwrapped(bytes, MAX_BYTES.saturating_sub(self.bytes_read)))
        {
            Ok(files) => files,
            Err(reason) => return self.faults.push(fault(name, reason)),
        };
        let name = if files.len() > 1 { &format!("one calendar of {name}") } else { name };
        for file in files {
            self.bytes_read += file.len();
            match self.agenda.add(&file) {
                Ok(()) => self.read += 1,
                Err(reason) => self.faults.push(fault(name, reason)),
            }
        }
    }

    /// Fails unless at least one calendar could be read.
    pub fn require_one(&self) -> Result<(), String> {
        match (self.read, self.faults.first()) {
            (0, Some(fault)) => Err(format!(
                "no calendar can be read. Ask the user for another export.\n{}",
                untrusted("calendar", fault)
            )),
            (0, None) => Err(format!(
                "no .ics file was found. Give its path, or ask the user to start rsagent with --calendar. Today is {}.",
                times::date(times::now())
            )),
            _ => Ok(()),
        }
    }

    /// What takes place, and lines about what could not be read.
    pub fn finish(mut self) -> Result<(Vec<Occurrence>, String), String> {
        for fault in self.faults {
            self.agenda.note(fault);
        }
        Ok((self.agenda.occurrences()?, self.agenda.notes()))
    }
}

/// The calendars in a zip, as Google exports them, in a gzip file or in an invitation by mail. Else the file itself.
fn unwrapped(bytes: Vec<u8>, room: usize) -> Result<Vec<Vec<u8>>, String> {
    if bytes.starts_with(gzip::SIGNATURE) {
        return Ok(vec![gzip::expand(&bytes, room)?]);
    }
    let (mut files, mut room) = (Vec::new(), room as u64);
    if bytes.starts_with(b"PK") {
        let mut archive = Cursor::new(&bytes);
        let is_calendar = |entry: &&zip::Entry| {
            entry.name.to_lowercase().ends_with(".ics") && !entry.name.starts_with("__MACOSX/")
        };
        for entry in zip::entries(&mut archive)?.iter().filter(is_calendar) {
            room = room.checked_sub(entry.size).ok_or(format!("it expands past {} MiB", MAX_BYTES >> 20))?;
            files.push(zip::content(&mut archive, entry)?);
        }
    } else if !text::decode(&bytes[..bytes.len().min(64)]).trim_start().starts_with("BEGIN:") {
        files = mail::invitations(&bytes);
    }
    Ok(if files.is_empty() { vec![bytes] } else { files })
}
