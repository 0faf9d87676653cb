//! Dictation's files: `recordings/ID.EXT` and `transcripts/ID.txt` in the working folder.
//!
//! An id is its file's name, so a recording can still be transcribed after a restart.

use std::fs::{self, File};
use std::time::Duration;

use super::connection::{Connection, Refusal};
use super::http::media_type;
use crate::formats::time::{DAY, DateTime};
use crate::gate::{self, Gate, ProjectPath};
use crate::os;
use crate::tools::audio;

const RECORDINGS: &str = "recordings";
const TRANSCRIPTS: &str = "transcripts";
const FORMATS: [(&str, &str); 5] = [
    ("audio/webm", "webm"),
    ("audio/ogg", "ogg"),
    ("audio/mp4", "m4a"),
    ("audio/wav", "wav"),
    ("audio/mpeg", "mp3"),
];

pub struct Recording {
    pub id: String,
    pub path: ProjectPath,
}

fn is_id(id: &str) -> bool {
    const SHAPE: &str = "rec_########_######_######";
    let fits =
        |(wanted, byte): (u8, u8)| if wanted == b'#' { byte.is_ascii_hexdigit() } else { wanted == byte };
    id.len() == SHAPE.len() && SHAPE.bytes().zip(id.bytes()).all(fits)
}

/// Where `relative` may be written. Pressing the microphone is the consent, so nothing asks again.
fn writable(settings: &gate::Settings, relative: &str) -> Result<ProjectPath, Refusal> {
    if !settings.may_write() {
        let flag = if settings.dry_run { "--dry-run" } else { "--read-only" };
        return Err(Refusal(403, format!("Dictation saves files in the project, which {flag} forbids.")));
    }
    let gate = Gate::new(settings.clone());
    let path = gate.locate(relative).ok().filter(|path| !gate.is_protected(path.absolute()));
    path.ok_or_else(|| {
        Refusal(403, format!("{relative} leads out of the project or into a protected folder."))
    })
}

fn make_parent(path: &ProjectPath) -> std::io::Result<()> {
    path.absolute().parent().map_or(Ok(()), fs::create_dir_all)
}

impl Recording {
    pub fn start(settings: &gate::Settings, content_type: &str) -> Result<Self, Refusal> {
        let kind = media_type(content_type);
        let Some((_, extension)) = FORMATS.iter().find(|(name, _)| *name == kind) else {
            let names: Vec<&str> = FORMATS.iter().map(|(name, _)| *name).collect();
            return Err(Refusal(415, format!("`type` must be one of {}.", names.join(", "))));
        };
        let time = DateTime::from_seconds(os::clock::local(os::clock::now())).iso();
        let id = format!("rec_{}_{:06x}", time.replace(['-', ':'], "").replace('T', "_"), os::random() >> 40);
        let path = writable(settings, &format!("{RECORDINGS}/{id}.{extension}"))?;
        make_parent(&path)
            .and_then(|()| os::fs::open_private_append(path.absolute()))
            .map_err(|error| Refusal(500, format!("Cannot create {path}: {error}")))?;
        Ok(Self { id, path })
    }

    pub fn find(settings: &gate::Settings, id: &str) -> Result<Self, Refusal> {
        let unknown = Refusal::new(404, "There is no such recording. POST /api/audio/start begins one.");
        if !is_id(id) {
            return Err(unknown);
        }
        for (_, extension) in FORMATS {
            let path = writable(settings, &format!("{RECORDINGS}/{id}.{extension}"))?;
            if path.absolute().is_file() {
                return Ok(Self { id: id.into(), path });
            }
        }
        Err(unknown)
    }

    /// Adds the request's whole body or none of it, so that an upload can be sent again.
    pub fn append(&self, connection: &mut Connection) -> Result<(), Refusal> {
        let failed = |error| Refusal(500, format!("Cannot write {}: {error}", self.path));
        let mut file = File::options().write(true).open(self.path.absolute()).map_err(failed)?;
        if let Err(fs::TryLockError::WouldBlock) = file.try_lock() {
            return Err(Refusal::new(409, "Another upload to this recording is under way."));
        }
        let size = std::io::Seek::seek(&mut file, std::io::SeekFrom::End(0)).map_err(failed)?;
        let too_large = format!("A recording may have {} MiB. Start another.", audio::MAX_FILE_BYTES >> 20);
        let copied = connection.copy_body(&mut file, audio::MAX_FILE_BYTES.saturating_sub(size), &too_large);
        copied.inspect_err(|_| drop(file.set_len(size)))
    }

    /// Gives the transcript's path.
    pub fn save_transcript(&self, settings: &gate::Settings, text: &str) -> Result<String, String> {
        let path =
            writable(settings, &format!("{TRANSCRIPTS}/{}.txt", self.id)).map_err(|refusal| refusal.1)?;
        make_parent(&path)
            .and_then(|()| os::fs::write_private(path.absolute(), text.as_bytes()))
            .map_err(|error| format!("Cannot write {path}: {error}."))?;
        Ok(path.relative().into())
    }
}

/// Deletes our own recordings once they are older than `AUDIO_KEEP_DAYS`. Transcripts stay.
pub fn prune(settings: &gate::Settings, keep_days: Option<&str>) -> Result<(), String> {
    let Some(value) = keep_days else { return Ok(()) };
    let Some(days) = value.parse::<u32>().ok().filter(|&days| days > 0) else {
        return Err(format!(
            "RSAGENT_AUDIO_KEEP_DAYS should be 1 or more, not `{value}`; all audio is kept."
        ));
    };
    let keep = Duration::from_secs(u64::from(days) * DAY as u64);
    let Ok(folder) = writable(settings, RECORDINGS) else { return Ok(()) };
    for entry in os::fs::entries(folder.absolute()) {
        let name = entry.file_name();
        let (id, extension) = name.to_str().and_then(|name| name.split_once('.')).unwrap_or_default();
        let is_ours = is_id(id) && FORMATS.iter().any(|(_, known)| *known == extension);
        let age = entry.metadata().ok().and_then(|metadata| metadata.modified().ok()?.elapsed().ok());
        if is_ours && age.is_some_and(|age| age > keep) {
            let _ = fs::remove_file(entry.path());
        }
    }
    Ok(())
}
