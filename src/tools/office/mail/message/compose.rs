//! Writes a mail as MIME. The output is ASCII in short lines, whatever the text holds.

use super::{Address, Attachment, Mail, one_line};
use crate::formats::time::{DateTime, MONTHS};
use crate::formats::{base64, url};
use crate::text;
use crate::tools::office::days::day_name;

const LINE: usize = 76;
/// The bytes whose Base64 fits an encoded word on a header's first line.
const WORD_BYTES: usize = 39;

/// Without a type of its own, a file is `application/octet-stream` and opens by its name.
const TYPES: [(&str, &str); 12] = [
    ("txt", "text/plain"),
    ("csv", "text/csv"),
    ("html", "text/html"),
    ("ics", "text/calendar"),
    ("png", "image/png"),
    ("jpg", "image/jpeg"),
    ("jpeg", "image/jpeg"),
    ("gif", "image/gif"),
    ("pdf", "application/pdf"),
    ("zip", "application/zip"),
    ("docx", "application/vnd.openxmlformats-officedocument.wordprocessingml.document"),
    ("xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
];

pub fn extension(content_type: &str) -> &'static str {
    TYPES.iter().find(|pair| pair.1 == content_type).map_or("bin", |pair| pair.0)
}

/// `headers` are whole lines of the caller's own. `invitation` is an iCalendar request.
pub fn write(mail: &Mail, headers: &str, invitation: Option<&str>) -> String {
    let mut out = String::from(headers);
    for (name, people) in mail.people() {
        let people: Vec<String> = people.iter().filter_map(mailbox).collect();
        if !people.is_empty() {
            out += &format!("{name}: {}\r\n", people.join(",\r\n "));
        }
    }
    if let Some(date) = mail.date {
        let fields @ DateTime { year, month, day, .. } = DateTime::from_seconds(date);
        let (weekday, month) = (day_name(date), MONTHS[month as usize - 1]);
        out += &format!("Date: {weekday}, {day} {month} {year} {} +0000\r\n", text::tail(&fields.iso(), 8));
    }
    let subject = one_line(&mail.subject);
    out += &format!("Subject: {}\r\nMIME-Version: 1.0\r\n", encoded_words(&subject).unwrap_or(subject));
    let mut forms = vec![text_part("plain", &mail.body)];
    forms.extend((!mail.html.is_empty()).then(|| text_part("html", &mail.html)));
    forms.extend(invitation.map(|request| text_part("calendar; method=REQUEST", request)));
    let mut parts = vec![multipart("alternative", forms)];
    parts.extend(mail.attachments.iter().filter_map(file_part));
    out + &multipart("mixed", parts)
}

fn mailbox(address: &Address) -> Option<String> {
    let name = encoded_words(&address.name).unwrap_or_else(|| quoted(&address.name));
    match (address.name.is_empty(), address.is_deliverable()) {
        (true, true) => Some(address.email.clone()),
        (false, true) => Some(format!("{name} <{}>", address.email)),
        // An empty group is how MIME names someone who has no address.
        (false, false) => Some(format!("{name} :;")),
        (true, false) => None,
    }
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

/// `None` when the text can stand as it is.
fn encoded_words(mut text: &str) -> Option<String> {
    if text.len() <= 200 && !text.contains("=?") && text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
        return None;
    }
    let mut words = Vec::new();
    while !text.is_empty() {
        let piece = text::head(text, WORD_BYTES);
        words.push(format!("=?utf-8?B?{}?=", base64::encode(piece.as_bytes())));
        text = &text[piece.len()..];
    }
    Some(words.join("\r\n "))
}

/// Neither Base64 nor quoted-printable can hold `=_`, so no content can imitate the boundary.
fn multipart(kind: &str, mut parts: Vec<String>) -> String {
    if parts.len() == 1 {
        return parts.remove(0);
    }
    let body = parts.join(&format!("\r\n--=_{kind}\r\n"));
    format!(
        "Content-Type: multipart/{kind}; boundary=\"=_{kind}\"\r\n\r\n--=_{kind}\r\n{body}\r\n--=_{kind}--\r\n"
    )
}

fn text_part(kind: &str, text: &str) -> String {
    let mut out = format!(
        "Content-Type: text/{kind}; charset=utf-8\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\n"
    );
    for line in text.lines() {
        let mut line_start = out.len();
        for (index, byte) in line.bytes().enumerate() {
            if out.len() - line_start + 4 > LINE {
                out += "=\r\n";
                line_start = out.len();
            }
            // Transports trim a final space, and some end the mail at a lone dot.
            let is_fragile =
                byte == b' ' && index + 1 == line.len() || byte == b'.' && out.len() == line_start;
            match byte {
                b' '..=b'~' if byte != b'=' && !is_fragile => out.push(byte.into()),
                _ => out += &format!("={byte:02X}"),
            }
        }
        out += "\r\n";
    }
    out
}

fn file_part(attachment: &Attachment) -> Option<String> {
    let (bytes, name) = (attachment.content()?, text::tail(&attachment.name, 255));
    let extension = name.rsplit('.').next().unwrap_or_default();
    let known = TYPES.iter().find(|pair| pair.0.eq_ignore_ascii_case(extension));
    let kind = known.map_or("application/octet-stream", |pair| pair.1);
    let charset =
        if kind.starts_with("text/") && str::from_utf8(&bytes).is_ok() { "; charset=utf-8" } else { "" };
    let name = match encoded_words(name) {
        Some(_) => format!("*=utf-8''{}", url::percent_encode(name)),
        None => format!("={}", quoted(name)),
    };
    let mut out = format!(
        "Content-Type: {kind}{charset};\r\n name{name}\r\nContent-Disposition: attachment;\r\n filename{name}\r\n\
         Content-Transfer-Encoding: base64\r\n\r\n"
    );
    for chunk in bytes.chunks(LINE / 4 * 3) {
        out += &base64::encode(chunk);
        out += "\r\n";
    }
    Some(out)
}

#[cfg(test)]
mod tests {
    use super::super::parse_without_iconv as parse;
    use super::*;

    #[test]
    fn any_text_comes_back_and_adds_no_header_or_part() {
        let sample = "Ré \"a\\b\" =?utf-8?q?x?= \r\nBcc: e@example.org\r\n\r\n--=_mixed--\n.\n".repeat(2);
        crate::formats::mutation::each(&[sample.as_bytes(), b"a \"b\", <c>\\"], 600, |bytes| {
            let text = format!("x{}x", String::from_utf8_lossy(bytes).replace('\u{FEFF}', ""));
            let mut mail = Mail {
                to: vec![Address::new(&text, "a@example.org")],
                date: Some(1_773_064_800),
                subject: text.clone(),
                body: text.clone(),
                attachments: vec![Attachment::file(text.clone(), bytes.into())],
                ..Mail::default()
            };
            mail.settle_body();
            let written = write(&mail, "", None);
            assert!(written.is_ascii() && written.lines().all(|line| line.len() < 998));
            assert!(written.contains("Date: Mon, 9 Mar 2026 14:00:00 +0000\r\n"));
            let read = parse(written.as_bytes()).unwrap();
            assert_eq!((&read.subject, &read.body), (&one_line(&text), &mail.body));
            assert_eq!((&read.to, read.bcc.len()), (&mail.to, 0));
            assert_eq!((read.attachments.len(), read.attachments[0].bytes.as_deref()), (1, Some(bytes)));
        });
    }
}
