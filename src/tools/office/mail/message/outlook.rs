//! An Outlook message: numbered properties, from an `.msg` file's tree (MS-OXMSG) or from a `winmail.dat`.

use std::collections::BTreeMap;

use super::compound::Storage;
use super::{Address, Attachment, Decoder, Mail, address, check_parts, damaged, mime, one_line, rtf};
use crate::formats::binary::number;

const PROPERTIES: &str = "__PROPERTIES_VERSION1.0";
const EMBEDDED_MESSAGE: &str = "__SUBSTG1.0_3701000D";

// The types of properties.
pub const INTEGER: u16 = 0x0003;
pub const TEXT: u16 = 0x001E;
pub const WIDE_TEXT: u16 = 0x001F;
pub const TIME: u16 = 0x0040;
pub const BINARY: u16 = 0x0102;

// Their numbers. Of several, the first that is filled counts.
const CLASS: u16 = 0x001A;
pub const SUBJECT: &[u16] = &[0x0037, 0x0E1D];
/// Sent, else delivered.
const TIMES: [u16; 2] = [0x0039, 0x0E06];
const TRANSPORT_HEADERS: u16 = 0x007D;
pub const BODY: u16 = 0x1000;
const RTF_BODY: u16 = 0x1009;
const HTML_BODY: u16 = 0x1013;
pub const INTERNET_CODE_PAGE: u16 = 0x3FDE;
const LOCALE: u16 = 0x3FF1;
pub const MESSAGE_CODE_PAGE: u16 = 0x3FFD;
/// Whom it was sent for, else who sent it.
const SENDER_NAME: &[u16] = &[0x0042, 0x0C1A];
const SENDER_ADDRESS: &[u16] = &[0x5D02, 0x0065, 0x5D01, 0x0C1F];
const RECIPIENT_KIND: u16 = 0x0C15;
const DISPLAY_NAME: u16 = 0x3001;
const RECIPIENT_ADDRESS: &[u16] = &[0x39FE, 0x3003];
pub const ATTACHMENT_DATA: u16 = 0x3701;
pub const SHORT_FILE_NAME: u16 = 0x3704;
const ATTACHMENT_NAME: &[u16] = &[0x3707, SHORT_FILE_NAME, DISPLAY_NAME];

/// A message, a recipient or an attachment.
#[derive(Default)]
pub struct Item {
    /// The type and the value, by the property's number.
    pub properties: BTreeMap<u16, (u16, Vec<u8>)>,
    pub attachments: Vec<Item>,
    recipients: Vec<Item>,
    embedded: Option<Box<Item>>,
    /// That of its 8-bit strings; 0 when nothing tells.
    code_page: u32,
}

pub fn read(root: Storage, decoder: &mut Decoder) -> Result<Mail, String> {
    if !root.streams.contains_key(PROPERTIES) {
        return Err("it is an Office file, but not an Outlook message".into());
    }
    message(Item::from_storage(root, 32), decoder)
}

impl Item {
    /// Numbers are rows of one stream, after `header_bytes`. Any other property is a stream of its own.
    fn from_storage(storage: Storage, header_bytes: usize) -> Self {
        let mut item = Self::default();
        let rows = storage.streams.get(PROPERTIES).and_then(|stream| stream.get(header_bytes..));
        for row in rows.unwrap_or_default().chunks_exact(16) {
            if let kind @ (INTEGER | TIME) = number(row, 0, 2) as u16 {
                item.properties.insert(number(row, 2, 2) as u16, (kind, row[8..].into()));
            }
        }
        for (name, value) in storage.streams {
            if let Ok(tag) = u32::from_str_radix(name.trim_start_matches("__SUBSTG1.0_"), 16) {
                item.properties.insert((tag >> 16) as u16, (tag as u16, value));
            }
        }
        for (name, folder) in storage.folders {
            if name.starts_with("__RECIP") {
                item.recipients.push(Self::from_storage(folder, 8));
            } else if name.starts_with("__ATTACH") {
                item.attachments.push(Self::from_storage(folder, 8));
            } else if name == EMBEDDED_MESSAGE && folder.streams.contains_key(PROPERTIES) {
                // Without properties, it would be an OLE object.
                item.embedded = Some(Box::new(Self::from_storage(folder, 24)));
            }
        }
        item
    }

    fn number(&self, id: u16) -> Option<u64> {
        let (kind, value) = self.properties.get(&id)?;
        Some(number(value, 0, if *kind == TIME { 8 } else { 4 })).filter(|&value| value != 0)
    }

    fn text(&self, id: u16, decoder: &mut Decoder) -> String {
        let Some((kind, value)) = self.properties.get(&id) else { return String::new() };
        let page = match *kind {
            WIDE_TEXT => 1200,
            // An HTML body is kept as it travelled.
            BINARY => self.number(INTERNET_CODE_PAGE).unwrap_or(0) as u32,
            _ => self.code_page,
        };
        decoder.code_page(page, value).trim_end_matches('\0').into()
    }

    /// The first of these properties that holds `needed`, or anything when that is empty.
    fn line(&self, ids: &[u16], needed: &str, decoder: &mut Decoder) -> String {
        let mut lines = ids.iter().map(|&id| one_line(&self.text(id, decoder)));
        lines.find(|line| !line.is_empty() && line.contains(needed)).unwrap_or_default()
    }

    fn address(&self, names: &[u16], addresses: &[u16], decoder: &mut Decoder) -> Address {
        // Exchange's own addresses (`/O=…/CN=…`) have no `@`, and are of no use outside it.
        Address::new(&self.line(names, "", decoder), &self.line(addresses, "@", decoder))
    }
}

pub fn message(mut item: Item, decoder: &mut Decoder) -> Result<Mail, String> {
    let page = |id| item.number(id).map(|page| page as u32);
    let implied =
        page(LOCALE).and_then(locale_code_page).or(page(INTERNET_CODE_PAGE).and_then(windows_code_page));
    let western = page(LOCALE).and(Some(1252));
    item.code_page = page(MESSAGE_CODE_PAGE).or(implied).or(western).unwrap_or(item.code_page);
    let mut mail = Mail {
        from: item.address(SENDER_NAME, SENDER_ADDRESS, decoder),
        date: TIMES.iter().find_map(|&id| item.number(id)).map(unix_time),
        subject: item.line(SUBJECT, "", decoder),
        body: item.text(BODY, decoder),
        html: item.text(HTML_BODY, decoder),
        ..Mail::default()
    };
    if mail.from.email.is_empty() {
        let headers = item.text(TRANSPORT_HEADERS, decoder);
        let sender =
            address::parse_header(mime::Part::split(headers.as_bytes())?.header("from"), decoder).pop();
        mail.from = sender.unwrap_or(mail.from);
    }
    let lacks_body = mail.body.trim().is_empty() && mail.html.is_empty();
    if lacks_body && let Some((_, compressed)) = item.properties.get(&RTF_BODY) {
        let (content, is_html) = rtf::read(&rtf::decompress(compressed)?, decoder)?;
        *(if is_html { &mut mail.html } else { &mut mail.body }) = content;
    }
    let (class, code_page) = (item.text(CLASS, decoder).to_ascii_lowercase(), item.code_page);
    for recipient in item.recipients {
        let list = match recipient.number(RECIPIENT_KIND).unwrap_or(1) & 3 {
            2 => &mut mail.cc,
            3 => &mut mail.bcc,
            _ => &mut mail.to,
        };
        list.push(Item { code_page, ..recipient }.address(&[DISPLAY_NAME], RECIPIENT_ADDRESS, decoder));
    }
    check_parts(item.attachments.len())?;
    for file in item.attachments {
        mail.attachments.push(attachment(Item { code_page, ..file }, decoder)?);
    }
    if class.ends_with(".smime.multipartsigned") {
        // Outlook keeps a signed mail's MIME form, untouched, as its one attachment.
        let signed = mail.attachments.pop().and_then(|attachment| attachment.bytes);
        let content = mime::read_file(&signed.ok_or_else(|| damaged("no signed content"))?, decoder)?;
        mail = Mail { body: content.body, html: content.html, attachments: content.attachments, ..mail };
    }
    mail.encrypted = class.ends_with(".smime") || class.contains(".rpmsg");
    mail.settle_body();
    Ok(mail)
}

fn attachment(mut item: Item, decoder: &mut Decoder) -> Result<Attachment, String> {
    if let Some(inner) = item.embedded {
        return Ok(Attachment::embedded(
            message(Item { code_page: item.code_page, ..*inner }, decoder)?,
            None,
        ));
    }
    let bytes = item.properties.remove(&ATTACHMENT_DATA).map(|(_, bytes)| bytes);
    Ok(Attachment { name: item.line(ATTACHMENT_NAME, "", decoder), bytes, message: None })
}

/// From tenths of microseconds since 1601.
fn unix_time(file_time: u64) -> i64 {
    (file_time / 10_000_000) as i64 - 11_644_473_600
}

/// Outlook often names no code page, and then means that of the message's language. `None` for Western ones.
fn locale_code_page(locale: u32) -> Option<u32> {
    Some(match (locale & 0x3FF, locale) {
        (_, 0x0404 | 0x0C04 | 0x1404) => 950,
        (0x02 | 0x19 | 0x22 | 0x23 | 0x2F | 0x3F, _) | (_, 0x0C1A | 0x281A) => 1251,
        (0x05 | 0x0E | 0x15 | 0x18 | 0x1A | 0x1B | 0x1C | 0x24, _) => 1250,
        (0x01 | 0x20 | 0x29, _) => 1256,
        (0x04, _) => 936,
        (0x08, _) => 1253,
        (0x0D, _) => 1255,
        (0x11, _) => 932,
        (0x12, _) => 949,
        (0x1E, _) => 874,
        (0x1F, _) => 1254,
        (0x25..=0x27, _) => 1257,
        (0x2A, _) => 1258,
        _ => return None,
    })
}

/// The code page in which Windows stores text that travelled in `internet_page`.
fn windows_code_page(internet_page: u32) -> Option<u32> {
    Some(match internet_page {
        874..=950 | 1250..=1258 => internet_page,
        20866 | 21866 | 28595 => 1251,
        28592 => 1250,
        28597 => 1253,
        28599 => 1254,
        50220..=50222 | 51932 => 932,
        51949 => 949,
        54936 => 936,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::super::fixture::{Entry, compound_file, file, numbers, report, stream, text};
    use super::super::parse_without_iconv as parse;

    fn error(bytes: &[u8]) -> String {
        parse(bytes).err().unwrap()
    }

    #[test]
    fn an_exchange_sender_takes_its_address_from_the_headers() {
        let headers = text(0x007D, "Received: x\r\nFrom: \"Doe, Jo\" <jo@example.org>\r\n");
        let mail =
            parse(&compound_file(vec![numbers(32, &[]), text(0x0C1F, "/O=CORP/CN=JO"), headers])).unwrap();
        assert_eq!((mail.from.name.as_str(), mail.from.email.as_str()), ("Doe, Jo", "jo@example.org"));
    }

    #[test]
    fn a_signed_message_is_unwrapped() {
        let signed = b"Content-Type: multipart/signed; boundary=b\r\n\r\n--b\r\n\r\nSigned text\r\n--b--\r\n";
        let class = text(0x001A, "IPM.Note.SMIME.MultipartSigned");
        let mail =
            parse(&compound_file(vec![numbers(32, &[]), class, file(0, "smime.p7m", signed)])).unwrap();
        assert_eq!((mail.body.as_str(), mail.attachments.len(), mail.encrypted), ("Signed text", 0, false));
    }

    #[test]
    fn html_is_read_in_the_internet_code_page() {
        let entries = vec![numbers(32, &[(0x3FDE_0003, 28605)]), stream(0x1013_0102, b"<p>5 \xA4</p>")];
        assert_eq!(parse(&compound_file(entries)).unwrap().body, "5 €");
    }

    #[test]
    fn every_truncation_is_an_error() {
        let whole = report();
        for length in (8..whole.len()).step_by(97) {
            assert!(error(&whole[..length]).contains("damaged or cut short"), "{length}");
        }
    }

    #[test]
    fn cycles_and_deep_nesting_are_errors() {
        // The fixture's table is in sector 0, and its directory starts in sector 1.
        for (at, target) in [(512 + 4, 1u32), (1024 + 128 + 72, 1), (1024 + 76, 0)] {
            let mut bytes = report();
            bytes[at..at + 4].copy_from_slice(&target.to_le_bytes());
            assert!(error(&bytes).contains("cycle"), "{at}");
        }
        let deep = (0..40).fold(Vec::new(), |inner, _| vec![Entry::Folder("a".into(), inner)]);
        assert!(error(&compound_file(deep)).contains("32 levels"));
        assert!(error(&compound_file(vec![text(1, "x")])).contains("not an Outlook message"));
    }

    #[test]
    fn damaged_messages_never_panic() {
        let mut survivors = 0;
        crate::formats::mutation::each(&[&report()], 3000, |bytes| {
            survivors += usize::from(parse(bytes).is_ok())
        });
        assert!(survivors > 100, "the damage must reach the properties too");
    }
}
