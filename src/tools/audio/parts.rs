//! Cuts audio into parts that any transcription server takes, with ffmpeg.

use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Audio;
use crate::gate::Failure;
use crate::os::{self, process};
use crate::text;

/// As 16 kHz mono WAV a part has 19 MB, under the usual limit of 25.
pub const SECONDS: usize = 600;
const MAX_PARTS: usize = 48;
const MAX_UNCONVERTED_BYTES: u64 = 24 << 20;
/// A quarter of a second: servers refuse a shorter sliver, or invent words for it.
const MIN_LAST_PART_BYTES: u64 = 8000;
const FFMPEG_TIME: Duration = Duration::from_secs(600);
/// Playlists are left out: they could make ffmpeg read files outside the project.
const CONTAINERS: &str =
    "wav,w64,mp3,ogg,flac,matroska,mov,aac,ac3,aiff,asf,amr,au,caf,wv,avi,flv,mpeg,mpegts";
pub const INSTALL_FFMPEG: &str = "install ffmpeg (apt install ffmpeg, brew install ffmpeg or winget install \
    ffmpeg), or give its path in RSAGENT_FFMPEG.";

/// The files to send, in order. Dropping it deletes those that were made.
pub struct Parts {
    pub files: Vec<PathBuf>,
    folder: Option<PathBuf>,
}

impl Parts {
    pub fn is_unconverted(&self) -> bool {
        self.folder.is_none()
    }
}

impl Drop for Parts {
    fn drop(&mut self) {
        if let Some(folder) = &self.folder {
            let _ = std::fs::remove_dir_all(folder);
        }
    }
}

pub fn split(audio: &Audio, name: &str) -> Result<Parts, Failure> {
    if let Some(ffmpeg) = process::find_program(name).and_then(|found| std::path::absolute(found).ok()) {
        return convert(&ffmpeg, audio);
    }
    let file = audio.path.absolute();
    if size(file) <= MAX_UNCONVERTED_BYTES && (audio.is_dictation || is_wav_or_mp3(file)) {
        return Ok(Parts { files: vec![file.into()], folder: None });
    }
    let limit = MAX_UNCONVERTED_BYTES >> 20;
    Err(format!("{name} was not found, so only WAV and MP3 up to {limit} MiB can be sent: {INSTALL_FFMPEG}")
        .into())
}

fn size(file: &Path) -> u64 {
    file.metadata().map_or(0, |metadata| metadata.len())
}

fn is_wav_or_mp3(file: &Path) -> bool {
    let mut start = [0; 4];
    let is_read = std::fs::File::open(file).and_then(|mut file| file.read_exact(&mut start)).is_ok();
    is_read && matches!(start, [b'R', b'I', b'F', b'F'] | [b'I', b'D', b'3', _] | [0xFF, 0xE0..=0xFF, ..])
}

fn convert(ffmpeg: &Path, audio: &Audio) -> Result<Parts, Failure> {
    let folder = std::env::temp_dir().join(format!("rsagent-audio-{:016x}", os::random()));
    os::fs::create_private_folder(&folder).map_err(|error| {
        format!("Cannot make {}: {error}. Set TMPDIR to a writable folder.", folder.display())
    })?;
    let mut parts = Parts { files: Vec::new(), folder: Some(folder.clone()) };

    let mut input = OsString::from("file:");
    input.push(audio.path.absolute());
    // One second past the limit is enough to tell that the audio is too long.
    let output = format!(
        "-vn -t {} -ac 1 -ar 16000 -c:a pcm_s16le -f segment -segment_time {SECONDS} part%03d.wav",
        MAX_PARTS * SECONDS + 1
    );
    let mut command = process::command(ffmpeg);
    command
        .current_dir(&folder)
        .args("-nostdin -v error -protocol_whitelist file -format_whitelist".split(' '));
    command.args([CONTAINERS, "-i"]).arg(input).args(output.split(' '));
    let finished = process::run(command, &[], FFMPEG_TIME, 4096)
        .map_err(|error| format!("Cannot run {}: {error}; {INSTALL_FFMPEG}", ffmpeg.display()))?;
    let path = audio.path;
    match finished.end {
        process::End::Exited(0) => {}
        process::End::Exited(_) => {
            let complaint = text::decode_piece(&finished.stderr);
            let complaint = text::tail(complaint.trim(), 400);
            return Err(format!("ffmpeg cannot read {path} as audio: {complaint}.").into());
        }
        process::End::TimedOut => {
            return Err(format!("ffmpeg took over {} s on {path}; cut it.", FFMPEG_TIME.as_secs()).into());
        }
        process::End::Cancelled => return Err(Failure::Cancelled),
    }

    let numbered = (0..=MAX_PARTS).map(|number| folder.join(format!("part{number:03}.wav")));
    parts.files = numbered.take_while(|file| file.is_file()).collect();
    if parts.files.len() > 1 {
        parts.files.pop_if(|last| size(last) < MIN_LAST_PART_BYTES);
    }
    match parts.files.len() {
        0 => Err(format!("ffmpeg found no sound in {path}.").into()),
        1..=MAX_PARTS => Ok(parts),
        _ => Err(format!("{path} lasts over {} hours; cut it.", MAX_PARTS * SECONDS / 3600).into()),
    }
}
