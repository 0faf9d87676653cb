//! A file as the text that a tool asked for: out of its gzip wrapper, and in the encoding that was named.

use crate::event::Event;
use crate::formats::gzip;
use crate::gate::{Failure, Gate, ProjectPath};
use crate::os::iconv;
use crate::text;
use crate::tools::{Arguments, Context, Kind, Parameter, optional};

pub const ENCODING: Parameter = optional("encoding", Kind::Text, "if not UTF-8, like cp1250").advanced();
/// The largest file that is unpacked or converted, which happens in memory.
pub const MAX_CONVERTED_BYTES: usize = 64 << 20;

/// Models fill in `utf-8` out of habit, which says no more than the default.
pub fn named_encoding(arguments: &Arguments) -> Option<&str> {
    let is_default =
        |label: &str| text::words::is_among(&label.to_ascii_lowercase(), "utf-8 utf8 utf-8-sig auto");
    arguments.optional_text(ENCODING.name).map(str::trim).filter(|label| !is_default(label))
}

pub fn guess_note() -> String {
    format!(
        "{}. If letters look wrong, call again with encoding set, such as cp1250, gbk or shift_jis.",
        text::GUESS
    )
}

/// The whole text of a file of at most `limit` bytes, and what its reader must know, or nothing.
pub fn load_text(
    gate: &Gate,
    path: &ProjectPath,
    limit: usize,
    encoding: Option<&str>,
) -> Result<(String, String), Failure> {
    let mut bytes = super::load(gate, path, limit)?;
    if bytes.starts_with(gzip::SIGNATURE) {
        bytes = gzip::expand(&bytes, limit).map_err(|cause| format!("cannot unpack {path}: {cause}."))?;
    }
    if text::is_binary(&bytes) && !encoding.is_some_and(|label| label.starts_with(['u', 'U'])) {
        return Err(format!("{path} is a binary file, not a text file.").into());
    }
    let Some(label) = encoding else {
        let note = if text::is_guessed(&bytes) { guess_note() } else { String::new() };
        return Ok((text::decode(&bytes).into(), note));
    };
    let text =
        iconv::decode(label, &bytes).map_err(|cause| format!("cannot read {path} as {label}: {cause}."))?;
    let note = if text.contains('\u{FFFD}') {
        format!("Some bytes are not valid {label} and are left out.")
    } else {
        String::new()
    };
    Ok((text, note))
}

/// Adds a note to data. A script that reads `--tool`'s output gets the data alone, and the note as a warning.
pub fn with_note(context: &mut Context, data: String, note: &str) -> String {
    if note.is_empty() {
        data
    } else if context.in_conversation {
        format!("{}\n[Note: {note}]", data.strip_suffix('\n').unwrap_or(&data))
    } else {
        context.caller.frontend.show(Event::Warning(note));
        data
    }
}
