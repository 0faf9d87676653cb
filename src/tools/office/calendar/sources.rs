//! Where calendars come from: a file, a folder of them, or the address in `--calendar`.

use std::io::Cursor;
use std::path::{Path, PathBuf};

use super::ical::{Agenda, Occurrence};
use super::times;
use crate::formats::{gzip, zip};
use crate::gate::Failure;
use crate::os::cancel;
use crate::text;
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
        self.add_path(path.absolute(), &context.gate.settings.root)
    }

    /// What the user gave in `--calendar`, which may lie anywhere.
    pub fn add_setting(&mut self, setting: &str, context: &mut Context) -> Result<(), Failure> {
        if !setting.contains("://") {
            return self.add_path(&context.gate.spelled_out(setting)?, &context.gate.settings.root);
        }
        // A calendar's address is often its password, so it is never shown.
        let address = setting.replacen("webcal://", "https://", 1);
        match web::fetch_bytes(context, &address, MAX_BYTES) {
            Ok(bytes) => self.add("--calendar", Ok(bytes)),
            Err(Failure::Error(reason) | Failure::Blocked(reason)) => {
                self.add("--calendar", Err(reason.replace(&address, "its address")))
            }
            Err(failure) => return Err(failure),
        }
        Ok(())
    }

    fn add_path(&mut self, path: &Path, root: &Path) -> Result<(), Failure> {
        for file in if path.is_dir() { self.files_beneath(path) } else { vec![path.into()] } {
            if cancel::tick() {
                return Err(Failure::Cancelled);
            }
            let bytes =
                mail::regular_file(&file, MAX_BYTES, self.bytes_read).map_err(|error| error.to_string());
            self.add(&file.strip_prefix(root).unwrap_or(&file).to_string_lossy(), bytes);
        }
        Ok(())
    }

    /// Unlike a search, this looks in ignored folders: people keep their calendars out of git.
    fn files_beneath(&mut self, folder: &Path) -> Vec<PathBuf> {
        let (mut found, mut folders, mut next, mut walked) = (Vec::new(), vec![folder.to_owned()], 0, 0);
        while let Some(folder) = folders.get(next).cloned() {
            next += 1;
            for entry in crate::os::fs::entries(&folder) {
                walked += 1;
                if walked > MAX_WALKED_ENTRIES {
                    let note =
                        format!("the search for .ics files stopped after {MAX_WALKED_ENTRIES} entries");
                    self.agenda.note(note);
                    return found;
                }
                let name = entry.file_name().to_string_lossy().to_lowercase();
                match entry.file_type() {
                    _ if name.starts_with('.') || name == "node_modules" || name == "target" => {}
                    Ok(kind) if kind.is_dir() => folders.push(entry.path()),
                    Ok(kind) if kind.is_file() && name.ends_with(".ics") => found.push(entry.path()),
                    _ => {}
                }
            }
        }
        found
    }

    fn add(&mut self, name: &str, bytes: Result<Vec<u8>, String>) {
        self.bytes_read += bytes.as_ref().map_or(0, Vec::len);
        let files = bytes.and_then(unwrapped);
        match files.and_then(|files| files.iter().try_for_each(|file| self.agenda.add(file))) {
            Ok(()) => self.read += 1,
            Err(reason) => self.faults.push(format!("cannot read {name}: {}", reason.trim_end_matches('.'))),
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
fn unwrapped(bytes: Vec<u8>) -> Result<Vec<Vec<u8>>, String> {
    if bytes.starts_with(gzip::SIGNATURE) {
        return Ok(vec![gzip::expand(&bytes, MAX_BYTES)?]);
    }
    let (mut files, mut room) = (Vec::new(), MAX_BYTES as u64);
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
