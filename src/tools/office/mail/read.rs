//! A mail file, loaded and shown a page at a time.

use std::io::{self, Read};
use std::path::Path;

use super::message::{Address, Decoder, MAX_BYTES, Mail};
use crate::formats::time::DateTime;
use crate::gate::{Failure, Gate, ProjectPath};
use crate::os::{cancel, clock, iconv};
use crate::text;
use crate::tools::{Arguments, Context, Outcome, files, untrusted};

const DEFAULT_CHARS: usize = 50_000;
const MAX_CHARS: usize = 200_000;
/// Longer lists of recipients or attachments follow the body, so that the first page still reaches it.
const MAX_FIELD_BYTES: usize = 600;

pub fn read_msg(arguments: &Arguments, context: &mut Context) -> Outcome {
    let path = context.readable(arguments.text("path"))?;
    let max_chars = arguments.positive("max_chars").unwrap_or(DEFAULT_CHARS);
    page(&path, arguments.positive("offset").unwrap_or(0), max_chars, context)
}

/// read_file's view of an `.msg` file.
pub fn text_view(path: &ProjectPath, context: &mut Context) -> Outcome {
    page(path, 0, DEFAULT_CHARS, context)
}

/// The mail, and lines about anything in it that was guessed, missing or left unopened.
pub fn load(gate: &Gate, path: &ProjectPath) -> Result<(Mail, String), Failure> {
    let mut decoder = Decoder::new(iconv::decode);
    let mail = Mail::parse(&files::load(gate, path, MAX_BYTES)?, &mut decoder);
    if cancel::tick() {
        return Err(Failure::Cancelled);
    }
    let mail =
        mail.map_err(|reason| format!("cannot read {path}: {reason}. Ask the user for another copy."))?;
    Ok((mail, decoder.notes.iter().map(|note| format!("\nNote: {note}")).collect()))
}

/// `load`, for a tool that needs more than the headers.
pub fn load_content(gate: &Gate, path: &ProjectPath) -> Result<(Mail, String), Failure> {
    let (mail, notes) = load(gate, path)?;
    if mail.encrypted {
        let advice = "Ask the user to save a plain copy from their mail program.";
        return Err(format!("{path} is encrypted, or sealed inside its signature. {advice}").into());
    }
    Ok((mail, notes))
}

/// The calendar files in `bytes`, if that is a mail.
pub fn invitations(bytes: &[u8]) -> Vec<Vec<u8>> {
    let mail = Mail::parse(bytes, &mut Decoder::new(iconv::decode)).unwrap_or_default();
    let calendars = mail.attachments.into_iter().filter(|file| file.name.to_lowercase().ends_with(".ics"));
    calendars.filter_map(|file| file.bytes).collect()
}

/// A file from anywhere, if it fits in what `taken` leaves of `limit`.
pub fn regular_file(path: &Path, limit: usize, taken: usize) -> io::Result<Vec<u8>> {
    let (metadata, mut bytes) = (path.metadata()?, Vec::new());
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if metadata.len() > limit.saturating_sub(taken) as u64 {
        return Err(io::Error::other(format!("the files may hold only {} MiB in all", limit >> 20)));
    }
    // Files that the kernel makes up claim to be empty, and may hold this process's keys or never end.
    std::fs::File::open(path)?.take(metadata.len()).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn page(path: &ProjectPath, offset: usize, max_chars: usize, context: &Context) -> Outcome {
    let (mail, mut notes) = load_content(context.gate, path)?;
    let (head, rest) = describe(&mail);
    let head = if offset == 0 { &head } else { "" };
    let total = rest.chars().count();
    if offset > total {
        return Err(format!("offset {offset} is past the end: the text has {total} characters.").into());
    }
    let wanted: String = rest.chars().skip(offset).take(max_chars.min(MAX_CHARS)).collect();
    let shown = text::head(&wanted, context.output_limit.saturating_sub(head.len() + notes.len()).max(100));
    let end = offset + shown.chars().count();
    if end < total {
        notes +=
            &format!("\n[Cut at {end} of {total} characters. For more, call read_msg with offset {end}.]");
    }
    Ok(untrusted("mail", format!("{head}{shown}").trim_end()) + &notes)
}

/// The short head of the mail, and all the rest.
fn describe(mail: &Mail) -> (String, String) {
    let sender = if mail.from == Address::default() { "(none)".into() } else { mail.from.to_string() };
    let (mut head, mut rest) = (String::new(), mail.body.clone());
    let mut add = |name: &str, count: usize, value: &str| {
        let field = format!("{name}:{}{value}", if value.starts_with('\n') { "" } else { " " });
        if field.len() > MAX_FIELD_BYTES {
            head += &format!("{name}: {count}, given after the body\n");
            rest += &format!("\n\n{field}");
        } else if count > 0 {
            head += &format!("{field}\n");
        }
    };
    add("From", 1, &sender);
    for (role, people) in mail.recipients() {
        add(role, people.len(), &people.iter().map(Address::to_string).collect::<Vec<_>>().join("; "));
    }
    if let Some(date) = mail.date {
        add("Date", 1, &local_time(date));
    }
    add("Subject", 1, &mail.subject);
    let mut list = String::new();
    for (index, attachment) in mail.attachments.iter().enumerate() {
        let kind = match (&attachment.message, &attachment.bytes) {
            (Some(_), _) => "embedded message".into(),
            (None, Some(bytes)) => text::counted(bytes.len(), "byte"),
            (None, None) => "a link or an object, not a file".into(),
        };
        list += &format!("\n{}. {} ({kind})", index + 1, attachment.name);
    }
    add("Attachments", mail.attachments.len(), &list);
    for (index, attachment) in mail.attachments.iter().enumerate() {
        let Some(inner) = &attachment.message else { continue };
        let (inner_head, inner_rest) = describe(inner);
        let (number, inner_rest) = (index + 1, if inner.encrypted { "(encrypted)" } else { &inner_rest });
        rest += &format!(
            "\n\n--- Embedded message {number} ---\n{inner_head}{inner_rest}\n--- End of message {number} ---"
        );
    }
    (head + "\n", rest)
}

fn local_time(utc: i64) -> String {
    let offset = clock::local_offset(utc);
    let (sign, minutes) = (if offset < 0 { '-' } else { '+' }, offset.abs() / 60);
    format!("{}{sign}{:02}:{:02}", DateTime::from_seconds(utc + offset).iso(), minutes / 60, minutes % 60)
}
