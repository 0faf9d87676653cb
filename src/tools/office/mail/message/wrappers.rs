//! Opening what hides a mail's content: `winmail.dat`, a signature around it, uuencoding, and attached mail files.

use super::{Attachment, Decoder, MAX_PARTS, Mail, compound, mime, outlook, tnef};
use crate::text;

/// Each level holds its content once more.
const MAX_DEPTH: usize = 4;
/// The object identifier of CMS's signed data (RFC 5652).
const SIGNED_DATA: &[u8] = b"\x06\x09\x2A\x86\x48\x86\xF7\x0D\x01\x07\x02";

/// A mail in any format, which lies inside `depth` wrappers.
pub fn read(bytes: &[u8], decoder: &mut Decoder, depth: usize) -> Result<Mail, String> {
    let mut mail = if depth > MAX_DEPTH {
        return Err(format!("it is wrapped more than {MAX_DEPTH} times"));
    } else if bytes.starts_with(compound::SIGNATURE) {
        outlook::read(compound::read(bytes)?, decoder)?
    } else if bytes.starts_with(tnef::SIGNATURE) {
        tnef::read(bytes, decoder)?
    } else {
        mime::read_file(bytes, decoder)?
    };
    open(&mut mail, decoder, depth);
    Ok(mail)
}

/// A wrapper that cannot be opened stays an attachment, with a note.
fn open(mail: &mut Mail, decoder: &mut Decoder, depth: usize) {
    take_uuencoded(mail);
    for mut file in std::mem::take(&mut mail.attachments) {
        let (bytes, name) = (file.bytes.as_deref().unwrap_or_default(), file.name.to_lowercase());
        // Until it is opened, a signature around the mail looks like encryption.
        let signed = if mail.encrypted { signed_content(bytes) } else { None };
        let is_tnef = bytes.starts_with(tnef::SIGNATURE);
        let is_winmail = is_tnef && (name.ends_with(".dat") || name.starts_with("attachment."));
        if let Some(inner) = &mut file.message {
            open(inner, decoder, depth);
        } else if signed.is_some() || is_tnef || name.ends_with(".eml") || name.ends_with(".msg") {
            match read(signed.as_deref().unwrap_or(bytes), decoder, depth + 1) {
                Ok(inner) if signed.is_some() || is_winmail => {
                    if signed.is_some() {
                        decoder.note("The mail is signed; its signature was not checked.".into());
                        mail.encrypted = inner.encrypted;
                    }
                    absorb(mail, inner);
                    continue;
                }
                Ok(inner) if is_tnef => file = Attachment::embedded(inner, None),
                Ok(inner) => file.message = Some(inner),
                Err(why) => {
                    decoder.note(format!("{:?} was not opened: {why}.", text::shorten(&file.name, 60)))
                }
            }
        }
        mail.attachments.push(file);
    }
}

/// The wrapper's body is often the outer one again, in richer form.
fn absorb(mail: &mut Mail, mut inner: Mail) {
    let words = |body: &str| body.replace(char::is_whitespace, "");
    if !words(&mail.body).contains(&words(&inner.body)) {
        mail.body = format!("{}\n\n{}", mail.body, inner.body).trim_start().into();
    }
    mail.attachments.append(&mut inner.attachments);
}

/// Steps past a BER header. Gives its tag and length, which is 0 when it is left open.
fn enter(rest: &mut &[u8]) -> Option<(u8, usize)> {
    let &[tag, first] = rest.split_off(..2)? else { return None };
    if first < 0x80 {
        return Some((tag, first.into()));
    }
    let digits = rest.split_off(..usize::from(first - 0x80))?;
    Some((tag, digits.iter().fold(0, |length, &digit| length << 8 | usize::from(digit))))
}

/// What S/MIME's opaque signature holds. `None` for encrypted data and a detached signature.
fn signed_content(mut bytes: &[u8]) -> Option<Vec<u8>> {
    const OCTETS: u8 = 0x04;
    const OCTETS_IN_PIECES: u8 = 0x24;
    let rest = &mut bytes;
    enter(rest)?;
    *rest = rest.strip_prefix(SIGNED_DATA)?;
    // Into the signed data, past its version and algorithms, into its content, past the content's type.
    for is_skipped in [false, false, true, true, false, true, false] {
        let (_, length) = enter(rest)?;
        rest.split_off(..if is_skipped { length } else { 0 })?;
    }
    if rest.first() == Some(&OCTETS_IN_PIECES) {
        enter(rest)?;
    }
    let mut content = Vec::new();
    while let Some((OCTETS, length)) = enter(rest) {
        content.extend_from_slice(rest.split_off(..length)?);
    }
    (!content.is_empty()).then_some(content)
}

/// Turns each `begin 644 name` … `end` of the body into an attachment.
fn take_uuencoded(mail: &mut Mail) {
    let (mut kept, mut lines) = (Vec::new(), mail.body.split('\n'));
    while let Some(line) = lines.next() {
        let mut ahead = lines.clone();
        if let Some((mode, name)) = line.strip_prefix("begin ").and_then(|rest| rest.split_once(' '))
            && mode.parse::<u16>().is_ok()
            && mail.attachments.len() < MAX_PARTS
            && let Some(bytes) = mime::uudecode(&mut ahead)
        {
            mail.attachments.push(Attachment::file(super::one_line(name), bytes));
            lines = ahead;
        } else {
            kept.push(line);
        }
    }
    mail.body = kept.join("\n").trim_end().into();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signed_content_is_found_whole_or_in_pieces() {
        let start =
            [b"\x30\x80", SIGNED_DATA, b"\xA0\x80\x30\x80\x02\x01\x01\x31\x00\x30\x80\x06\x01\x00\xA0\x80"]
                .concat();
        let whole = [&start[..], b"\x04\x81\x03abc\xA0\x00"].concat();
        let pieces = [&start[..], b"\x24\x80\x04\x01a\x04\x02bc\0\0"].concat();
        for bytes in [&whole, &pieces] {
            assert_eq!(signed_content(bytes).unwrap(), b"abc");
        }
        crate::formats::mutation::each(&[&whole, &pieces], 2000, |bytes| {
            assert!(signed_content(bytes).is_none_or(|content| content.len() < bytes.len()));
        });
    }
}
