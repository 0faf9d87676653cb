//! `winmail.dat` (MS-OXTNEF), in which Outlook wraps a mail's rich body and its attachments.

use super::{Attachment, Decoder, Mail, check_parts, damaged, one_line, rtf};
use crate::formats::binary::number;

pub const SIGNATURE: &[u8] = b"\x78\x9F\x3E\x22";

// Attributes, without the type in their upper half.
const SUBJECT: u64 = 0x8004;
const BODY: u64 = 0x800C;
const ATTACHMENT_DATA: u64 = 0x800F;
const ATTACHMENT_TITLE: u64 = 0x8010;
const ATTACHMENT_START: u64 = 0x9002;
const MESSAGE_PROPERTIES: u64 = 0x9003;
const ATTACHMENT_PROPERTIES: u64 = 0x9005;
const CODE_PAGE: u64 = 0x9007;

// Properties, numbered as in an `.msg`, and their types.
const SUBJECT_PROPERTY: u64 = 0x0037;
const BODY_PROPERTY: u64 = 0x1000;
const RTF_PROPERTY: u64 = 0x1009;
const HTML_PROPERTY: u64 = 0x1013;
const DATA_PROPERTY: u64 = 0x3701;
const LONG_NAME_PROPERTY: u64 = 0x3707;
const INTERNET_CODE_PAGE_PROPERTY: u64 = 0x3FDE;
const FIRST_NAMED_PROPERTY: u64 = 0x8000;
const OBJECT: u64 = 0x0D;
const WIDE_TEXT: u64 = 0x1F;
const SEVERAL: u64 = 0x1000;
const GUID_BYTES: usize = 16;

struct Property<'a> {
    id: u64,
    kind: u64,
    value: &'a [u8],
}

pub fn read(bytes: &[u8], decoder: &mut Decoder) -> Result<Mail, String> {
    let (mut mail, mut page, mut rest) = (Mail::default(), 0, bytes.get(6..).unwrap_or_default());
    // Mail gateways leave a line break after the last attribute.
    while !rest.trim_ascii().is_empty() {
        let (id, value) = attribute(&mut rest).ok_or_else(|| damaged("a record is broken"))?;
        let listed = || properties(value).ok_or_else(|| damaged("a property is broken"));
        match (id, mail.attachments.last_mut()) {
            (CODE_PAGE, _) => page = number(value, 0, 4) as u32,
            (SUBJECT, _) => mail.subject = one_line(&decoder.property(page, value)),
            (BODY, _) => mail.body = decoder.property(page, value),
            (MESSAGE_PROPERTIES, _) => describe_message(&mut mail, &listed()?, page, decoder)?,
            (ATTACHMENT_START, _) => mail.attachments.push(Attachment::default()),
            (ATTACHMENT_TITLE, Some(file)) => file.name = one_line(&decoder.property(page, value)),
            (ATTACHMENT_DATA, Some(file)) => file.bytes = Some(value.into()),
            (ATTACHMENT_PROPERTIES, Some(file)) => describe_attachment(file, &listed()?, page, decoder),
            _ => {}
        }
        check_parts(mail.attachments.len())?;
    }
    mail.settle_body();
    Ok(mail)
}

impl Property<'_> {
    fn text(&self, page: u32, decoder: &mut Decoder) -> String {
        decoder.property(if self.kind == WIDE_TEXT { 1200 } else { page }, self.value)
    }
}

fn describe_message(
    mail: &mut Mail,
    listed: &[Property],
    page: u32,
    decoder: &mut Decoder,
) -> Result<(), String> {
    let html_page = listed.iter().find(|property| property.id == INTERNET_CODE_PAGE_PROPERTY);
    let html_page = html_page.map_or(page, |property| number(property.value, 0, 4) as u32);
    for property in listed {
        match property.id {
            SUBJECT_PROPERTY => mail.subject = one_line(&property.text(page, decoder)),
            BODY_PROPERTY => mail.body = property.text(page, decoder),
            HTML_PROPERTY => mail.html = property.text(html_page, decoder),
            RTF_PROPERTY => match rtf::read(&rtf::decompress(property.value)?, decoder)? {
                (html, true) => mail.html = html,
                (body, false) => mail.body = body,
            },
            _ => {}
        }
    }
    Ok(())
}

fn describe_attachment(file: &mut Attachment, listed: &[Property], page: u32, decoder: &mut Decoder) {
    for property in listed {
        match (property.id, property.kind) {
            (LONG_NAME_PROPERTY, _) => file.name = one_line(&property.text(page, decoder)),
            // An embedded mail is one more wrapper, after the GUID of its interface.
            (DATA_PROPERTY, OBJECT) => file.bytes = property.value.get(GUID_BYTES..).map(Vec::from),
            (DATA_PROPERTY, _) => file.bytes = Some(property.value.into()),
            _ => {}
        }
    }
}

fn take_number(rest: &mut &[u8], width: usize) -> Option<u64> {
    rest.split_off(..width).map(|bytes| number(bytes, 0, width))
}

/// A value after its length, padded to four bytes.
fn take_sized<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = take_number(rest, 4)? as usize;
    rest.split_off(..length.checked_next_multiple_of(4)?)?.get(..length)
}

fn attribute<'a>(rest: &mut &'a [u8]) -> Option<(u64, &'a [u8])> {
    let header = rest.split_off(..9)?;
    let value = rest.split_off(..number(header, 5, 4) as usize)?;
    let sum = value.iter().fold(0u16, |sum, &byte| sum.wrapping_add(byte.into()));
    let id = number(header, 1, 2);
    // Old writers get the sum of the message's class wrong, so only that of a file counts.
    (take_number(rest, 2)? == u64::from(sum) || id != ATTACHMENT_DATA).then_some((id, value))
}

fn properties(mut bytes: &[u8]) -> Option<Vec<Property<'_>>> {
    let (rest, mut listed) = (&mut bytes, Vec::new());
    for _ in 0..take_number(rest, 4)? {
        let (kind, id) = (take_number(rest, 2)?, take_number(rest, 2)?);
        if id >= FIRST_NAMED_PROPERTY {
            rest.split_off(..GUID_BYTES)?;
            let is_numbered = take_number(rest, 4)? == 0;
            if is_numbered {
                rest.split_off(..4)?
            } else {
                take_sized(rest)?
            };
        }
        let width = match kind & !SEVERAL {
            OBJECT | 0x1E | WIDE_TEXT | 0x102 => None,
            0x05..=0x07 | 0x14 | 0x40 => Some(8),
            0x48 => Some(GUID_BYTES),
            _ => Some(4),
        };
        let count = if width.is_none() || kind & SEVERAL != 0 { take_number(rest, 4)? } else { 1 };
        for index in 0..count {
            let value = match width {
                Some(width) => rest.split_off(..width)?,
                None => take_sized(rest)?,
            };
            if index == 0 {
                listed.push(Property { id, kind, value });
            }
        }
    }
    Some(listed)
}

#[cfg(test)]
mod tests {
    use super::super::{fixture, parse_without_iconv as parse};

    #[test]
    fn damaged_wrappers_never_panic() {
        let whole = fixture::winmail();
        assert_eq!(parse(&whole).unwrap().attachments[0].name, "résumé 2026.txt");
        crate::formats::mutation::each(&[&whole], 3000, |bytes| {
            assert!(!parse(bytes).is_ok_and(|mail| mail.subject.contains('\n')));
        });
    }
}
