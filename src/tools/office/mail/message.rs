//! Mail: Outlook's `.msg` and MIME read into one shape, and MIME written from it.

pub mod address;
pub mod compose;
mod compound;
mod decoder;
#[cfg(test)]
mod fixture;
mod header;
mod mime;
mod outlook;
mod rtf;
mod tnef;
mod wrappers;

use std::borrow::Cow;

pub use address::Address;
pub use decoder::Decoder;

/// The most that a mail file, the attachments of a new mail or an expanded body may hold.
pub const MAX_BYTES: usize = 100 << 20;
const MAX_DEPTH: usize = 32;
const MAX_PARTS: usize = 2000;

#[derive(Default)]
pub struct Mail {
    pub from: Address,
    pub to: Vec<Address>,
    pub cc: Vec<Address>,
    pub bcc: Vec<Address>,
    /// In UTC.
    pub date: Option<i64>,
    pub subject: String,
    pub body: String,
    /// The body's HTML form, or nothing.
    pub html: String,
    pub attachments: Vec<Attachment>,
    /// Only the headers could be read.
    pub encrypted: bool,
}

#[derive(Default)]
pub struct Attachment {
    /// As the sender gave it: not safe as a file name.
    pub name: String,
    /// `None` for a link to a file elsewhere, an OLE object, or a message inside an `.msg`.
    pub bytes: Option<Vec<u8>>,
    pub message: Option<Mail>,
}

impl Mail {
    pub fn parse(bytes: &[u8], decoder: &mut Decoder) -> Result<Self, String> {
        wrappers::read(bytes, decoder, 0)
    }

    pub fn recipients(&self) -> [(&'static str, &[Address]); 3] {
        [("To", &self.to), ("Cc", &self.cc), ("Bcc", &self.bcc)]
    }

    /// The sender, then the recipients.
    pub fn people(&self) -> impl Iterator<Item = (&'static str, &[Address])> {
        [("From", std::slice::from_ref(&self.from))].into_iter().chain(self.recipients())
    }

    /// Gives the body its final form, from the HTML when there is no plain text.
    pub fn settle_body(&mut self) {
        if self.body.trim().is_empty() {
            self.body = crate::formats::html::to_text(&self.html, &|address| address.into());
        }
        self.body = self.body.replace("\r\n", "\n").replace('\r', "\n").trim_end().into();
        self.encrypted |= self.body.trim_start().starts_with("-----BEGIN PGP MESSAGE-----");
    }
}

impl Attachment {
    pub fn file(name: String, bytes: Vec<u8>) -> Self {
        Self { name, bytes: Some(bytes), message: None }
    }

    fn embedded(message: Mail, bytes: Option<Vec<u8>>) -> Self {
        let subject = if message.subject.is_empty() { "message" } else { &message.subject };
        Self { name: format!("{}.eml", subject.replace(['/', '\\'], "_")), bytes, message: Some(message) }
    }

    /// What a file of it would hold. A message inside an `.msg` is written as MIME, unless it is encrypted.
    pub fn content(&self) -> Option<Cow<'_, [u8]>> {
        match (&self.bytes, &self.message) {
            (Some(bytes), _) => Some(bytes.into()),
            (_, Some(mail)) if !mail.encrypted => Some(compose::write(mail, "", None).into_bytes().into()),
            _ => None,
        }
    }
}

fn damaged(detail: &str) -> String {
    format!("it is damaged or cut short ({detail})")
}

fn check_nesting(depth: usize) -> Result<(), String> {
    if depth > MAX_DEPTH { Err(format!("it is nested more than {MAX_DEPTH} levels deep")) } else { Ok(()) }
}

fn check_parts(count: usize) -> Result<(), String> {
    if count > MAX_PARTS { Err(format!("it has more than {MAX_PARTS} parts")) } else { Ok(()) }
}

/// Control characters become spaces, so that the text stays on its line.
pub fn one_line(text: &str) -> String {
    let breaks_line = |letter: char| letter.is_control() || matches!(letter, '\u{2028}' | '\u{2029}');
    text.replace(breaks_line, " ").trim().into()
}

#[cfg(test)]
fn parse_without_iconv(bytes: &[u8]) -> Result<Mail, String> {
    Mail::parse(bytes, &mut Decoder::new(|_, _| Err("no iconv".into())))
}
