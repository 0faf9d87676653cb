//! The gzip wrapper (RFC 1952) around one text.

use super::binary::{crc32, number};
use super::deflate;

pub const SIGNATURE: &[u8] = b"\x1F\x8B\x08";

/// The content, if it is whole and at most `limit` bytes.
pub fn expand(bytes: &[u8], limit: usize) -> Result<Vec<u8>, String> {
    const DAMAGED: &str = "the gzip file is damaged, cut short or in several parts";
    let content = deflate::inflated(&mut past_header(bytes).ok_or(DAMAGED)?, limit)?;
    let (checksum, size) = (number(bytes, bytes.len() - 8, 4), number(bytes, bytes.len() - 4, 4));
    let is_whole = checksum == u64::from(crc32(0, &content)) && size == content.len() as u64;
    if is_whole { Ok(content) } else { Err(DAMAGED.into()) }
}

fn past_header(bytes: &[u8]) -> Option<&[u8]> {
    const HEADER_CHECKSUM: u8 = 2;
    const EXTRA: u8 = 4;
    const NAME: u8 = 8;
    const COMMENT: u8 = 16;
    let (flags, mut rest) = (*bytes.get(3)?, bytes.get(10..)?);
    if flags & EXTRA != 0 {
        rest = rest.get(2 + number(rest, 0, 2) as usize..)?;
    }
    for _ in 0..(flags & (NAME | COMMENT)).count_ones() {
        rest = &rest[rest.iter().position(|&byte| byte == 0)? + 1..];
    }
    rest.get(usize::from(flags & HEADER_CHECKSUM)..)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damage_is_an_error_and_never_other_content() {
        let (text, header) = (b"a,b\n1,2\n", b"\x1F\x8B\x08\x08\0\0\0\0\0\x03a.csv\0");
        let packed = miniz_oxide::deflate::compress_to_vec(text, 6);
        let file = [&header[..], &packed, &crc32(0, text).to_le_bytes(), &8u32.to_le_bytes()].concat();
        assert_eq!(expand(&file, 8).unwrap(), text);
        assert!(expand(&file, 7).is_err());
        crate::formats::mutation::each(&[&file], 1000, |bytes| {
            assert!(expand(bytes, 99).ok().is_none_or(|found| found == text || found.is_empty()));
        });
    }
}
