//! A MIME message, as in an `.eml` file.

use super::header::{self, decode_words, main_value, parameter};
use super::{Attachment, Decoder, MAX_PARTS, Mail, address, check_nesting, check_parts, damaged};
use crate::formats::{base64, html, time};
use crate::text::{self, Encoding};

const MAX_HEADER_BYTES: usize = 1 << 20;
/// A message inside a message is held twice, so deep nesting would multiply a large file.
const MAX_UNPACKED_BYTES: usize = 3 * super::MAX_BYTES;

pub fn read_file(bytes: &[u8], decoder: &mut Decoder) -> Result<Mail, String> {
    // Only a text editor saves a mail as UTF-16, and then its labels no longer hold.
    let is_reencoded = Encoding::detect(bytes).0 != Encoding::Utf8;
    let bytes = &*text::narrowed(bytes);
    // Old Mac programs end a line with a carriage return alone.
    let has_mac_lines = !bytes.contains(&b'\n');
    let unix_line = |&byte: &u8| if byte == b'\r' { b'\n' } else { byte };
    let bytes = if has_mac_lines { &bytes.iter().map(unix_line).collect::<Vec<u8>>() } else { bytes };
    let mut messages = mailbox(without_emlx_frame(bytes).trim_ascii_start());
    let part = Part::split(messages.remove(0))?;
    if ["from", "to", "subject", "date", "content-type"].iter().all(|name| part.header(name).is_empty()) {
        return Err("it is neither an Outlook .msg nor an .eml with mail headers".into());
    }
    let mut reader = Reader { decoder, parts: 0, unpacked: 0, is_reencoded };
    let mut mail = reader.message(&part, 0)?;
    check_parts(messages.len())?;
    if !messages.is_empty() {
        let count = messages.len();
        let note = format!("This is a mailbox: {count} more follow the first mail, as embedded messages.");
        reader.decoder.note(note);
    }
    for bytes in messages {
        let later = reader.message(&Part::split(bytes)?, 0)?;
        mail.attachments.push(Attachment::embedded(later, Some(bytes.into())));
    }
    Ok(mail)
}

/// Apple Mail puts a line with the mail's length before it, and a property list after it.
fn without_emlx_frame(bytes: &[u8]) -> &[u8] {
    let (first_line, rest) =
        bytes.split_at(bytes.iter().position(|&byte| byte == b'\n').map_or(0, |end| end + 1));
    let length = str::from_utf8(first_line).ok().and_then(|line| line.trim().parse::<usize>().ok());
    length.map_or(bytes, |length| &rest[..length.min(rest.len())])
}

/// The mails of an mbox, where each follows a blank line and a `From ` line with a time. Else the one mail.
fn mailbox(bytes: &[u8]) -> Vec<&[u8]> {
    if !bytes.starts_with(b"From ") {
        return vec![bytes];
    }
    let (mut mails, mut start, mut position, mut follows_blank) = (Vec::new(), 0, 0, false);
    for line in bytes.split_inclusive(|&byte| byte == b'\n') {
        let has_time = || line.windows(3).any(|three| matches!(three, [b'0'..=b'9', b':', b'0'..=b'9']));
        let has_headers =
            || Part::split(&bytes[position..]).is_ok_and(|next| !next.header("from").is_empty());
        if follows_blank && line.starts_with(b"From ") && has_time() && has_headers() {
            mails.push(&bytes[start..position]);
            start = position;
        }
        (position, follows_blank) = (position + line.len(), line.trim_ascii().is_empty());
    }
    mails.push(&bytes[start..]);
    mails
}

pub struct Part<'a> {
    /// Names are in lower case.
    headers: Vec<(String, String)>,
    body: &'a [u8],
    /// Some header is not UTF-8.
    is_guessed: bool,
}

impl<'a> Part<'a> {
    pub fn split(bytes: &'a [u8]) -> Result<Self, String> {
        let mut part = Self { headers: Vec::new(), body: bytes, is_guessed: false };
        for raw in bytes.split_inclusive(|&byte| byte == b'\n') {
            let line = text::decode(raw.trim_ascii_end());
            let field = line.split_once(':').filter(|(name, _)| !name.trim_end().contains(' '));
            match (part.headers.last_mut(), field) {
                (Some((_, value)), _) if raw.starts_with(b" ") || raw.starts_with(b"\t") => {
                    value.push_str(&line)
                }
                (_, Some((name, value))) => {
                    part.headers.push((name.trim_end().to_ascii_lowercase(), value.into()))
                }
                // A mailbox's separator, or the line with which Outlook opens its copy of the headers.
                (None, _) if line.starts_with("From ") || line.starts_with("Microsoft Mail") => {}
                _ => {
                    part.body = &part.body[if line.is_empty() { raw.len() } else { 0 }..];
                    break;
                }
            }
            part.body = &part.body[raw.len()..];
            part.is_guessed |= text::is_guessed(raw);
            if bytes.len() - part.body.len() > MAX_HEADER_BYTES {
                return Err("its headers are larger than 1 MiB".into());
            }
        }
        Ok(part)
    }

    /// Empty when it is absent.
    pub fn header(&self, name: &str) -> &str {
        self.headers.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value.trim())
    }

    fn is_cut_base64(&self) -> bool {
        let digits = self.body.iter().filter(|byte| !byte.is_ascii_whitespace()).count();
        main_value(self.header("content-transfer-encoding")) == "base64" && digits % 4 != 0
    }

    /// The body in its own bytes, and whether it came encoded.
    fn content(&self) -> (Vec<u8>, bool) {
        match main_value(self.header("content-transfer-encoding")).as_str() {
            "base64" => (base64::decode(self.body), true),
            "quoted-printable" => (header::unescape(b'=', self.body), true),
            "x-uuencode" | "x-uue" | "uuencode" => {
                let text = String::from_utf8_lossy(self.body);
                let decoded =
                    uudecode(&mut text.lines().skip_while(|line| !line.starts_with("begin ")).skip(1));
                decoded.map_or_else(|| (self.body.into(), false), |bytes| (bytes, true))
            }
            _ => (self.body.into(), false),
        }
    }
}

/// The bytes in the lines that follow a `begin`, up to its `end`.
pub fn uudecode(lines: &mut dyn Iterator<Item = &str>) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    loop {
        let line = lines.next()?.trim_end().as_bytes();
        if line == b"end" {
            return Some(bytes);
        }
        if !line.iter().all(|byte| (b' '..=b'`').contains(byte)) {
            return None;
        }
        // Blanks that ended the line, and were lost, stand for zeros.
        let digit = |at: usize| line.get(at).map_or(0, |byte| usize::from(byte - b' ') & 63);
        for index in 0..digit(0) {
            let (at, shift) = (1 + index * 8 / 6, 4 - index * 8 % 6);
            bytes.push(((digit(at) << 6 | digit(at + 1)) >> shift) as u8);
        }
    }
}

struct Reader<'a> {
    decoder: &'a mut Decoder,
    parts: usize,
    unpacked: usize,
    is_reencoded: bool,
}

impl Reader<'_> {
    fn message(&mut self, part: &Part, depth: usize) -> Result<Mail, String> {
        let mut people = |name: &str| {
            let values = part.headers.iter().filter(|(key, _)| key == name);
            values.flat_map(|(_, value)| address::parse_header(value, self.decoder)).collect::<Vec<_>>()
        };
        let mut mail = Mail {
            from: people("from").into_iter().next().unwrap_or_default(),
            to: people("to"),
            cc: people("cc"),
            bcc: people("bcc"),
            date: time::parse_rfc822(part.header("date")),
            subject: decode_words(part.header("subject"), self.decoder),
            ..Mail::default()
        };
        self.part(part, &mut mail, depth)?;
        mail.settle_body();
        Ok(mail)
    }

    fn part(&mut self, part: &Part, mail: &mut Mail, depth: usize) -> Result<(), String> {
        check_nesting(depth)?;
        if part.is_guessed {
            self.decoder.note_guess();
        }
        let (content_type, disposition) = (part.header("content-type"), part.header("content-disposition"));
        let kind = main_value(content_type);
        if kind.starts_with("multipart/") {
            return self.multipart(part, &kind, mail, depth);
        }
        let name = match parameter(disposition, "filename", self.decoder) {
            name if name.is_empty() => parameter(content_type, "name", self.decoder),
            name => name,
        };
        let name = decode_words(&name, self.decoder);
        let is_body = name.is_empty() && main_value(disposition) != "attachment";
        let (bytes, was_encoded) = part.content();
        self.unpacked += bytes.len();
        if self.unpacked > MAX_UNPACKED_BYTES {
            return Err("its nested messages add up to more than 300 MiB".into());
        }
        mail.encrypted |= depth == 0 && kind.ends_with("pkcs7-mime") || kind.ends_with("rpmsg-message");
        match kind.as_str() {
            "" | "text/plain" | "text/html" | "message/delivery-status" if is_body => {
                let label = if self.is_reencoded && !was_encoded {
                    "utf-8".into()
                } else {
                    parameter(content_type, "charset", self.decoder)
                };
                let text = self.decoder.text(&label, &bytes);
                append(if kind == "text/html" { &mut mail.html } else { &mut mail.body }, &text);
            }
            "message/rfc822" | "message/global" => {
                let inner = self.message(&Part::split(&bytes)?, depth + 1)?;
                let mut attachment = Attachment::embedded(inner, Some(bytes));
                if name.ends_with(".eml") {
                    attachment.name = name;
                }
                mail.attachments.push(attachment);
            }
            _ => {
                let name = match (&*name, &*kind) {
                    ("", "text/calendar") => "invitation.ics".into(),
                    ("", _) => format!("attachment.{}", super::compose::extension(&kind)),
                    _ => name,
                };
                mail.attachments.push(Attachment::file(name, bytes));
            }
        }
        Ok(())
    }

    fn multipart(&mut self, part: &Part, kind: &str, mail: &mut Mail, depth: usize) -> Result<(), String> {
        mail.encrypted |= kind == "multipart/encrypted";
        let boundary = parameter(part.header("content-type"), "boundary", self.decoder);
        let (children, is_closed) = split_parts(part.body, boundary.as_bytes());
        // A bounce quotes only the start of the mail that it returns, and some programs forget the last line.
        if !is_closed {
            self.decoder.note("A closing boundary is missing, so the last part may be incomplete.".into());
        }
        if children.is_empty() {
            mail.body = self.decoder.text("", part.body);
            if depth == 0 && mail.body.replace(&format!("--{boundary}"), "").trim().is_empty() {
                return Err(damaged("it has no part"));
            }
            return Ok(());
        }
        self.parts += children.len();
        check_parts(self.parts)?;
        for (index, child) in children.iter().enumerate() {
            let (child, mut piece) = (Part::split(child)?, Mail::default());
            self.part(&child, &mut piece, depth + 1)?;
            let is_cut = !is_closed && index + 1 == children.len() && child.is_cut_base64();
            if is_cut && let Some(cut) = piece.attachments.pop() {
                let name = text::shorten(&cut.name, 60);
                self.decoder.note(format!("The attachment {name:?} is cut short, and is left out."));
            }
            if piece.body.trim().is_empty() && kind != "multipart/alternative" {
                // Or a list's plain footer would hide an HTML body.
                piece.body = html::to_text(&piece.html, &|address| address.into());
            }
            if mail.body.trim().is_empty() || kind != "multipart/alternative" {
                append(&mut mail.body, &piece.body);
            }
            append(&mut mail.html, &piece.html);
            mail.attachments.append(&mut piece.attachments);
            mail.encrypted |= piece.encrypted;
        }
        Ok(())
    }
}

fn append(body: &mut String, more: &str) {
    if !body.is_empty() && !more.is_empty() {
        body.push('\n');
    }
    body.push_str(more);
}

/// The parts between the boundaries, and whether the closing one was there. Stops once there are too many.
fn split_parts<'a>(body: &'a [u8], boundary: &[u8]) -> (Vec<&'a [u8]>, bool) {
    let (mut parts, mut start, mut position) = (Vec::new(), None, 0);
    for line in body.split_inclusive(|&byte| byte == b'\n') {
        let ending = line.trim_ascii_end().strip_prefix(b"--").and_then(|rest| rest.strip_prefix(boundary));
        if let Some(ending @ (b"" | b"--")) = ending {
            parts.extend(start.map(|start| without_last_break(&body[start..position])));
            if !ending.is_empty() || parts.len() > MAX_PARTS {
                return (parts, true);
            }
            start = Some(position + line.len());
        }
        position += line.len();
    }
    parts.extend(start.map(|start| without_last_break(&body[start..])).filter(|last| !last.is_empty()));
    (parts, false)
}

/// The line break before a boundary belongs to the boundary.
fn without_last_break(part: &[u8]) -> &[u8] {
    let part = part.strip_suffix(b"\n").unwrap_or(part);
    part.strip_suffix(b"\r").unwrap_or(part)
}

#[cfg(test)]
mod tests {
    use super::super::parse_without_iconv as parse;
    use super::*;

    const MAIL: &str = "From zoe@example.org Mon Mar  9 14:00:00 2026\nFrom: =?utf-8?q?Zo=C3=A9?= <zoe@example.org>\n\
        To: a@example.org,\n\t\"B, b\" <b@example.org>\nDate: Mon, 9 Mar 2026 15:00:00 +0100\nSubject: Déjà\n vu\n\
        Content-Type: multipart/mixed;\n boundary=\"b\"\n\npreamble\n--b\n\
        Content-Type: multipart/alternative; boundary=b2\n\n--b2\nContent-Type: text/plain; charset=latin1\n\
        Content-Transfer-Encoding: Quoted-Printable\n\ncaf=E9 =\nnoir\n--b2\nContent-Type: text/html\n\n<p>other\n\
        --b2--\n--b\nContent-Type: text/plain; name=\"=?utf-8?B?w6kudHh0?=\"\n\nnote\n--b\nContent-Type: image/png\n\
        Content-Transfer-Encoding: base64\n\nAAEC\n--b\nContent-Type: message/rfc822\n\nSubject: Inner\n\nhi\n--b--\n";

    #[test]
    fn a_mail_reads_the_same_however_it_was_saved() {
        let windows = MAIL.replace('\n', "\r\n");
        let wide = Encoding::Utf16 { big_endian: false }.encode(&format!("\u{FEFF}{windows}")).unwrap();
        let (mac, marked) = (MAIL.replace('\n', "\r"), format!("\u{FEFF}\n{MAIL}"));
        for bytes in [MAIL.as_bytes(), windows.as_bytes(), mac.as_bytes(), marked.as_bytes(), &wide] {
            let mail = parse(bytes).unwrap();
            assert_eq!((mail.from.name.as_str(), mail.to[1].name.as_str()), ("Zoé", "B, b"));
            assert_eq!((mail.subject.as_str(), mail.body.as_str()), ("Déjà vu", "café noir"));
            let names: Vec<&str> =
                mail.attachments.iter().map(|attachment| attachment.name.as_str()).collect();
            assert_eq!(names, ["é.txt", "attachment.png", "Inner.eml"]);
            assert_eq!(mail.attachments[0].bytes.as_deref(), Some(&b"note"[..]));
            assert_eq!(mail.attachments[1].bytes, Some(vec![0, 1, 2]));
        }
    }

    #[test]
    fn a_plain_footer_does_not_hide_an_html_body() {
        let mail = b"Content-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: text/html\n\n<p>News\n--b\n\nfooter\n--b--";
        assert_eq!(parse(mail).unwrap().body, "News\nfooter");
    }

    #[test]
    fn limits_and_truncation_are_errors() {
        let many = format!("Content-Type: multipart/mixed; boundary=b\n\n{}--b--", "--b\n\nx\n".repeat(3000));
        for (bytes, expected) in [
            ("Content-Type: multipart/mixed; boundary=b\n\n--b\n", "cut short"),
            (&"Content-Type: message/rfc822\n\n".repeat(50), "32 levels"),
            (&many, "2000 parts"),
            ("Dear all,\nhello", "neither"),
            ("", "neither"),
        ] {
            assert!(parse(bytes.as_bytes()).err().unwrap().contains(expected), "{expected}");
        }
    }

    #[test]
    fn damaged_mails_never_panic() {
        crate::formats::mutation::each(&[MAIL.as_bytes()], 3000, |bytes| {
            assert!(!parse(bytes).is_ok_and(|mail| mail.subject.contains('\n')));
        });
    }
}
