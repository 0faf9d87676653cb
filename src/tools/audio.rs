//! transcribe_audio, and the transcription that the server's dictation shares.

mod parts;
mod service;

use std::cell::Cell;

pub use service::Service;

use super::{Arguments, Context, Group, Kind, Outcome, Tool, optional, required, untrusted};
use crate::event::{Event, Frontend};
use crate::gate::{Effect, Failure, ProjectPath};
use crate::{os, text};

pub const MAX_FILE_BYTES: u64 = 100 << 20;
/// The label of the `Progress` event before each part, whose `done` counts the finished parts.
pub const PROGRESS_LABEL: &str = "transcribing";
const DEFAULT_MAX_CHARS: usize = 50_000;
/// Room in a result for the marker around the text and the note after it.
const NOTES_BYTES: usize = 700;

pub const TOOLS: &[Tool] = &[Tool {
    name: "transcribe_audio",
    group: Group::Audio,
    about: "Turn speech in an audio file into text.",
    parameters: &[
        required("path", Kind::Text, ""),
        optional("language", Kind::Text, "two letters, such as fr"),
        optional("max_chars", Kind::Integer, ""),
        optional("offset", Kind::Integer, "characters to skip"),
    ],
    // The model's own endpoint is open in every mode; `Service::find` checks any other.
    effect: Effect::Reads,
    run: transcribe_audio,
    ..Tool::USUAL
}];

pub struct Audio<'a> {
    pub path: &'a ProjectPath,
    /// Two letters; none, an empty one and `auto` leave it to the model.
    pub language: Option<&'a str>,
    /// A browser chose the format, so without ffmpeg it is worth sending as it is.
    pub is_dictation: bool,
}

pub struct Transcript {
    pub text: String,
    /// Why the text stops before the audio does.
    pub failure: Option<String>,
}

/// The parts of the last file that were transcribed, so that paging and trying again repeat no work.
#[derive(Default)]
struct TranscribedParts {
    /// The file, its version and the language.
    source: String,
    texts: Vec<String>,
    is_complete: bool,
}

thread_local! {
    static FINISHED: Cell<TranscribedParts> = Cell::default();
}

fn transcribe_audio(arguments: &Arguments, context: &mut Context) -> Outcome {
    let path = context.readable(arguments.text("path"))?;
    let audio = Audio { path: &path, language: arguments.optional_text("language"), is_dictation: false };
    audio.check()?;
    let frontend = &mut *context.caller.frontend;
    let service = Service::find(context.settings, context.gate, context.model, frontend)?;
    let transcript = service.transcribe(&audio, frontend)?;

    let max_chars = arguments.positive("max_chars").unwrap_or(DEFAULT_MAX_CHARS);
    let (offset, total) = (arguments.positive("offset").unwrap_or(0), transcript.text.chars().count());
    if total > 0 && offset >= total {
        return Err(format!("the transcript has only {total} characters; use a smaller offset.").into());
    }
    let page: String = transcript.text.chars().skip(offset).take(max_chars).collect();
    let page = text::head(&page, context.output_limit.saturating_sub(NOTES_BYTES).max(NOTES_BYTES));
    let mut result = match total {
        0 => format!("No speech was found in {path}."),
        _ => untrusted("transcript", page),
    };
    let end = offset + page.chars().count();
    if end < total {
        result.push_str(&format!("\n[{end} of {total} characters. Call again with offset={end} for more.]"));
    }
    match transcript.failure {
        Some(failure) => Err(format!("{failure} Call again to go on from there. So far:\n{result}").into()),
        None => Ok(result),
    }
}

impl Audio<'_> {
    /// Gives the language in the form that servers take.
    fn check(&self) -> Result<Option<String>, String> {
        let path = self.path;
        let metadata = path.absolute().metadata().map_err(|error| format!("Cannot read {path}: {error}."))?;
        if !metadata.is_file() || metadata.len() == 0 {
            return Err(format!("{path} holds no audio: it is empty, or not a file."));
        }
        if metadata.len() > MAX_FILE_BYTES {
            return Err(format!("{path} is over {} MiB; cut or compress it.", MAX_FILE_BYTES >> 20));
        }
        let given = self.language.unwrap_or_default().trim().to_lowercase();
        let language = match given.split(['-', '_']).next().unwrap_or_default() {
            "" | "auto" => None,
            "english" => Some("en"),
            "french" | "français" => Some("fr"),
            code if code.len() == 2 && code.bytes().all(|byte| byte.is_ascii_lowercase()) => Some(code),
            _ => return Err("The language must be two letters, such as fr or en, or be left out.".into()),
        };
        Ok(language.map(String::from))
    }
}

impl Service {
    /// Fails only when it is cancelled or no part could be transcribed.
    pub fn transcribe(&self, audio: &Audio, frontend: &mut dyn Frontend) -> Result<Transcript, Failure> {
        let language = audio.check()?;
        let (size, changed) = os::read::stamp(audio.path.absolute()).unwrap_or_default();
        let source = format!("{} {size} {changed} {}", audio.path, language.as_deref().unwrap_or_default());
        let earlier = Some(FINISHED.take()).filter(|finished| finished.source == source);
        let mut finished = earlier.unwrap_or(TranscribedParts { source, ..TranscribedParts::default() });

        let outcome = self.complete(&mut finished, audio, language.as_deref(), frontend);
        let (text, has_parts) = (finished.texts.join("\n\n").trim().to_owned(), !finished.texts.is_empty());
        FINISHED.set(finished);
        match outcome {
            Ok(()) => Ok(Transcript { text, failure: None }),
            Err(Failure::Error(failure)) if has_parts => Ok(Transcript { text, failure: Some(failure) }),
            Err(failure) => Err(failure),
        }
    }

    fn complete(
        &self,
        finished: &mut TranscribedParts,
        audio: &Audio,
        language: Option<&str>,
        frontend: &mut dyn Frontend,
    ) -> Result<(), Failure> {
        if finished.is_complete {
            return Ok(());
        }
        frontend.show(Event::Waiting("preparing the audio"));
        let parts = parts::split(audio, &self.ffmpeg)?;
        let total = parts.files.len();
        for (index, file) in parts.files.iter().enumerate().skip(finished.texts.len()) {
            let done = index as u64;
            frontend.show(Event::Progress { label: PROGRESS_LABEL, done, total: Some(total as u64) });
            let text = self.send(file, language).map_err(|failure| match failure {
                Failure::Error(cause) if total > 1 => {
                    let minute = index * parts::SECONDS / 60;
                    format!("Part {} of {total}, from minute {minute}, failed. {cause}", index + 1).into()
                }
                Failure::Error(cause) if parts.is_unconverted() => {
                    format!("{cause} If the format is the cause: {}", parts::INSTALL_FFMPEG).into()
                }
                other => other,
            })?;
            finished.texts.push(text);
        }
        finished.is_complete = true;
        Ok(())
    }
}
