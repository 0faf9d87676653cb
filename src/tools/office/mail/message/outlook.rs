//! An Outlook message (MS-OXMSG): numbered properties in a compound file's tree.

use super::compound::Storage;
use super::{Address, Attachment, Decoder, Mail, address, check_parts, damaged, mime, one_line, rtf};
use crate::formats::binary::number;

const PROPERTIES: &str = "__PROPERTIES_VERSION1.0";
const EMBEDDED_MESSAGE: &str = "__SUBSTG1.0_3701000D";

const CLASS: u16 = 0x001A;
const SUBJECT: &[u16] = &[0x0037, 0x0E1D];
/// Sent, else delivered.
const TIMES: [u16; 2] = [0x0039, 0x0E06];
const TRANSPORT_HEADERS: u16 = 0x007D;
const BODY: u16 = 0x1000;
const RTF_BODY: u16 = 0x1009;
const HTML_BODY: u16 = 0x1013;
const INTERNET_CODE_PAGE: u16 = 0x3FDE;
const LOCALE: u16 = 0x3FF1;
const MESSAGE_CODE_PAGE: u16 = 0x3FFD;
/// Whom it was sent for, else who sent it.
const SENDER_NAME: &[u16] = &[0x0042, 0x0C1A];
const SENDER_ADDRESS: &[u16] = &[0x5D02, 0x0065, 0x5D01, 0x0C1F];
const RECIPIENT_KIND: u16 = 0x0C15;
const DISPLAY_NAME: u16 = 0x3001;
const RECIPIENT_ADDRESS: &[u16] = &[0x39FE, 0x3003];
const ATTACHMENT_DATA: u16 = 0x3701;
const ATTACHMENT_NAME: &[u16] = &[0x3707, 0x3704, DISPLAY_NAME];

pub fn read(mut root: Storage, decoder: &mut Decoder) -> Result<Mail, String> {
    if root.stream(PROPERTIES).is_none() {
        return Err("it is an Office file, but not an Outlook message".into());
    }
    message(Item { storage: root, header_bytes: 32, code_page: 0 }, decoder)
}

/// A message, a recipient or an attachment.
struct Item {
    storage: Storage,
    /// What comes before the rows of its property stream.
    header_bytes: usize,
    /// That of its 8-bit strings; 0 when nothing tells.
    code_page: u32,
}

impl Item {
    fn number(&mut self, id: u16) -> Option<u64> {
        let mut rows = self.storage.stream(PROPERTIES)?.get(self.header_bytes..)?.chunks_exact(16);
        let row = rows.find(|row| number(row, 2, 2) == u64::from(id))?;
        let is_time = row[0] == 0x40;
        Some(number(row, 8, if is_time { 8 } else { 4 })).filter(|&value| value != 0)
    }

    fn take(&mut self, id: u16, kind: &str) -> Option<Vec<u8>> {
        self.storage.stream(&format!("__SUBSTG1.0_{id:04X}{kind}")).map(std::mem::take)
    }

    fn binary(&mut self, id: u16) -> Option<Vec<u8>> {
        self.take(id, "0102")
    }

    fn text(&mut self, id: u16, decoder: &mut Decoder) -> String {
        match self.take(id, "001F") {
            Some(wide) => decoder.property(1200, &wide),
            None => decoder.property(self.code_page, &self.take(id, "001E").unwrap_or_default()),
        }
    }

    /// The first of these properties that holds `needed`, or anything when that is empty.
    fn line(&mut self, ids: &[u16], needed: &str, decoder: &mut Decoder) -> String {
        let mut lines = ids.iter().map(|&id| one_line(&self.text(id, decoder)));
        lines.find(|line| !line.is_empty() && line.contains(needed)).unwrap_or_default()
    }

    fn address(&mut self, names: &[u16], addresses: &[u16], decoder: &mut Decoder) -> Address {
        // Exchange's own addresses (`/O=…/CN=…`) have no `@`, and are of no use outside it.
        Address::new(&self.line(names, "", decoder), &self.line(addresses, "@", decoder))
    }
}

fn message(mut item: Item, decoder: &mut Decoder) -> Result<Mail, String> {
    let mut page = |id| item.number(id).map(|page| page as u32);
    let internet_page = page(INTERNET_CODE_PAGE);
    let implied = page(LOCALE).and_then(locale_code_page).or(internet_page.and_then(windows_code_page));
    let implied = implied.or(page(LOCALE).map(|_| 1252));
    item.code_page = page(MESSAGE_CODE_PAGE).or(implied).unwrap_or(item.code_page);
    let mut mail = Mail {
        from: item.address(SENDER_NAME, SENDER_ADDRESS, decoder),
        date: TIMES.iter().find_map(|&id| item.number(id)).map(unix_time),
        subject: item.line(SUBJECT, "", decoder),
        body: item.text(BODY, decoder),
        html: match item.binary(HTML_BODY) {
            Some(bytes) => decoder.property(internet_page.unwrap_or(0), &bytes),
            None => item.text(HTML_BODY, decoder),
        },
        ..Mail::default()
    };
    if mail.from.email.is_empty() {
        let headers = item.text(TRANSPORT_HEADERS, decoder);
        let sender =
            address::parse_header(mime::Part::split(headers.as_bytes())?.header("from"), decoder).pop();
        mail.from = sender.unwrap_or(mail.from);
    }
    let lacks_body = mail.body.trim().is_empty() && mail.html.is_empty();
    if lacks_body && let Some(compressed) = item.binary(RTF_BODY) {
        let (content, is_html) = rtf::read(&rtf::decompress(&compressed)?, decoder)?;
        *(if is_html { &mut mail.html } else { &mut mail.body }) = content;
    }
    for (name, storage) in std::mem::take(&mut item.storage.folders) {
        let mut child = Item { storage, header_bytes: 8, code_page: item.code_page };
        if name.starts_with("__RECIP") {
            let list = match child.number(RECIPIENT_KIND).unwrap_or(1) & 3 {
                2 => &mut mail.cc,
                3 => &mut mail.bcc,
                _ => &mut mail.to,
            };
            list.push(child.address(&[DISPLAY_NAME], RECIPIENT_ADDRESS, decoder));
        } else if name.starts_with("__ATTACH") {
            mail.attachments.push(attachment(child, decoder)?);
            check_parts(mail.attachments.len())?;
        }
    }
    let class = item.text(CLASS, decoder).to_ascii_lowercase();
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
    let mut storage = item.storage.folders.get_mut(EMBEDDED_MESSAGE).map(std::mem::take).unwrap_or_default();
    // An OLE object has the same storage, without properties.
    if storage.stream(PROPERTIES).is_some() {
        let inner = message(Item { storage, header_bytes: 24, code_page: item.code_page }, decoder)?;
        return Ok(Attachment::embedded(inner, None));
    }
    let name = item.line(ATTACHMENT_NAME, "", decoder);
    Ok(Attachment { name, bytes: item.binary(ATTACHMENT_DATA), message: None })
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
