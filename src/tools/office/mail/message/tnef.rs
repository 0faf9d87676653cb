//! `winmail.dat` (MS-OXTNEF), in which Outlook wraps a mail's rich body and its attachments.

use super::outlook::{self, BINARY, INTEGER, Item, TEXT, TIME, WIDE_TEXT};
use super::{Decoder, Mail, check_parts, damaged};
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

const FIRST_NAMED_PROPERTY: u16 = 0x8000;
// The types of properties that only matter here.
const OBJECT: u16 = 0x0D;
const SEVERAL: u16 = 0x1000;
const GUID_BYTES: usize = 16;

/// Each attribute is an older spelling of a property of an `.msg`, or a list of such properties.
pub fn read(bytes: &[u8], decoder: &mut Decoder) -> Result<Mail, String> {
    let (mut message, mut rest) = (Item::default(), bytes.get(6..).unwrap_or_default());
    // Mail gateways leave a line break after the last attribute.
    while !rest.trim_ascii().is_empty() {
        let (id, value) = attribute(&mut rest).ok_or_else(|| damaged("a record is broken"))?;
        let set = |item: &mut Item, id, kind| drop(item.properties.insert(id, (kind, value.into())));
        match (id, message.attachments.last_mut()) {
            (CODE_PAGE, _) => {
                set(&mut message, outlook::MESSAGE_CODE_PAGE, INTEGER);
                set(&mut message, outlook::INTERNET_CODE_PAGE, INTEGER);
            }
            (SUBJECT, _) => set(&mut message, outlook::SUBJECT[0], TEXT),
            (BODY, _) => set(&mut message, outlook::BODY, TEXT),
            (MESSAGE_PROPERTIES, _) => add_properties(&mut message, value)?,
            (ATTACHMENT_START, _) => message.attachments.push(Item::default()),
            (ATTACHMENT_TITLE, Some(file)) => set(file, outlook::SHORT_FILE_NAME, TEXT),
            (ATTACHMENT_DATA, Some(file)) => set(file, outlook::ATTACHMENT_DATA, BINARY),
            (ATTACHMENT_PROPERTIES, Some(file)) => add_properties(file, value)?,
            _ => {}
        }
        check_parts(message.attachments.len())?;
    }
    outlook::message(message, decoder)
}

fn add_properties(item: &mut Item, mut list: &[u8]) -> Result<(), String> {
    let broken = || damaged("a property is broken");
    for _ in 0..take_number(&mut list, 4).ok_or_else(broken)? {
        let (id, kind, value) = property(&mut list).ok_or_else(broken)?;
        // An embedded mail is one more wrapper, after the GUID of its interface.
        let value = if kind == OBJECT { value.get(GUID_BYTES..).unwrap_or_default() } else { value };
        item.properties.insert(id, (kind, value.into()));
        check_parts(item.properties.len())?;
    }
    Ok(())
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

/// The number, the type and the value. Of several values, only the last is given.
fn property<'a>(rest: &mut &'a [u8]) -> Option<(u16, u16, &'a [u8])> {
    let (kind, id) = (take_number(rest, 2)? as u16, take_number(rest, 2)? as u16);
    if id >= FIRST_NAMED_PROPERTY {
        // Its name is a GUID, then a number or a text.
        rest.split_off(..GUID_BYTES)?;
        match take_number(rest, 4)? {
            0 => rest.split_off(..4)?,
            _ => take_sized(rest)?,
        };
    }
    let width = match kind & !SEVERAL {
        OBJECT | TEXT | WIDE_TEXT | BINARY => None,
        0x05..=0x07 | 0x14 | TIME => Some(8),
        0x48 => Some(GUID_BYTES),
        _ => Some(4),
    };
    let count = if width.is_none() || kind & SEVERAL != 0 { take_number(rest, 4)? } else { 1 };
    let mut value = &[][..];
    for _ in 0..count {
        value = match width {
            Some(width) => rest.split_off(..width)?,
            None => take_sized(rest)?,
        };
    }
    Some((id, kind, value))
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
