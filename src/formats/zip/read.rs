//! Listing and extracting. The central directory is the authority, so data descriptors need no care.

use std::io::{Read, Seek, SeekFrom};

use super::{
    CENTRAL_HEADER, DEFLATED, END, END_64, END_64_LOCATOR, Entry, LOCAL_HEADER, MAX_ENTRIES, SEE_ZIP64,
    STORED, UNIX, ZIP64_FIELD, from_dos_time,
};
use crate::formats::binary::{crc32, number};
use crate::formats::deflate::{self, Sink};
use crate::text::charset;

const DAMAGED: &str = "the zip archive is damaged";
const MAX_DIRECTORY_BYTES: u64 = 64 << 20;
/// The end record, its longest comment and the zip64 records before it.
const TAIL_BYTES: u64 = 22 + 0xFFFF + 20 + 56;
const UNICODE_NAME_FIELD: u64 = 0x7075;
const UTF8_FLAG: u64 = 1 << 11;
const MACOS: u64 = 19;

pub trait Source: Read + Seek {}

impl<T: Read + Seek> Source for T {}

fn read_at(source: &mut dyn Source, offset: u64, length: u64) -> Result<Vec<u8>, String> {
    let mut bytes = vec![0; length as usize];
    let read = source.seek(SeekFrom::Start(offset)).and_then(|_| source.read_exact(&mut bytes));
    read.map_err(|error| format!("{DAMAGED} ({error})"))?;
    Ok(bytes)
}

/// The last bytes, where they start, and where the end record is among them.
fn tail(source: &mut dyn Source, bytes: u64) -> Result<(Vec<u8>, u64, Option<usize>), String> {
    let length = source.seek(SeekFrom::End(0)).map_err(|error| error.to_string())?;
    let start = length.saturating_sub(bytes);
    let tail = read_at(source, start, length - start)?;
    let is_end = |&at: &usize| {
        tail[at..].starts_with(END) && at + 22 + number(&tail, at + 20, 2) as usize <= tail.len()
    };
    let end = (0..tail.len()).rev().find(is_end);
    Ok((tail, start, end))
}

pub fn lacks_end(source: &mut dyn Source) -> bool {
    matches!(tail(source, TAIL_BYTES), Ok((_, _, None)))
}

/// The entries of an archive that lacks only its end record: its directory must list all that precedes it.
fn entries_without_end(source: &mut dyn Source) -> Option<Vec<Entry>> {
    const MAX_DESCRIPTOR_BYTES: u64 = 24;
    let (tail, tail_start, _) = tail(source, MAX_DIRECTORY_BYTES).ok()?;
    let is_first = |&at: &usize| tail[at..].starts_with(CENTRAL_HEADER) && number(&tail, at + 42, 4) == 0;
    let start = (0..tail.len()).rev().find(is_first)?;
    let (mut rest, mut entries) = (&tail[start..], Vec::new());
    while rest.starts_with(CENTRAL_HEADER) && entries.len() < MAX_ENTRIES {
        entries.push(next_entry(&mut rest)?);
    }
    let mut end = 0u64;
    for entry in &entries {
        entry.offset.checked_sub(end).filter(|&gap| gap <= MAX_DESCRIPTOR_BYTES)?;
        let header = read_at(source, entry.offset, 30).ok()?;
        let data_start = entry.offset + 30 + number(&header, 26, 2) + number(&header, 28, 2);
        end = data_start.checked_add(entry.packed_size)?;
    }
    ((tail_start + start as u64).checked_sub(end)? <= MAX_DESCRIPTOR_BYTES).then_some(entries)
}

pub fn entries(source: &mut dyn Source) -> Result<Vec<Entry>, String> {
    let (tail, tail_start, Some(mut end)) = tail(source, TAIL_BYTES)? else {
        return entries_without_end(source).ok_or("it is not a zip archive, or it is cut short".into());
    };
    let mut fields = [(4, 2), (10, 2), (12, 4), (16, 4)];
    if end >= 76 && tail[end - 20..].starts_with(END_64_LOCATOR) && tail[end - 76..].starts_with(END_64) {
        end -= 76;
        fields = [(16, 4), (32, 8), (40, 8), (48, 8)];
    }
    let [disk, count, size, offset] = fields.map(|(start, length)| number(&tail, end + start, length));
    if disk != 0 {
        return Err("it is one part of a split archive; join the parts first".into());
    }
    let too_many = || format!("it has more than the limit of {MAX_ENTRIES} entries");
    if count > MAX_ENTRIES as u64 || size > MAX_DIRECTORY_BYTES {
        return Err(too_many());
    }
    let start = (tail_start + end as u64).checked_sub(size).ok_or(DAMAGED)?;
    // A self-extracting archive has a program in front, which its offsets may not count.
    let shift = start.checked_sub(offset).ok_or(DAMAGED)?;
    let directory = read_at(source, start, size)?;
    let (mut rest, mut entries) = (&directory[..], Vec::new());
    while rest.starts_with(CENTRAL_HEADER) {
        let mut entry = next_entry(&mut rest).ok_or(DAMAGED)?;
        entry.offset = entry.offset.checked_add(shift).filter(|&offset| offset < start).ok_or(DAMAGED)?;
        if entries.len() == MAX_ENTRIES {
            return Err(too_many());
        }
        entries.push(entry);
    }
    if (entries.len() as u64) < count { Err(DAMAGED.into()) } else { Ok(entries) }
}

fn next_entry(directory: &mut &[u8]) -> Option<Entry> {
    let (header, rest) = directory.split_at_checked(46)?;
    let field = |start, length| number(header, start, length);
    let (name, rest) = rest.split_at_checked(field(28, 2) as usize)?;
    let (mut extra, rest) = rest.split_at_checked(field(30, 2) as usize)?;
    *directory = rest.get(field(32, 2) as usize..)?;
    let mut entry = Entry {
        name: decode_name(name),
        unlabelled_name: (!name.is_ascii() && field(8, 2) & UTF8_FLAG == 0).then(|| name.into()),
        mode: if matches!(field(5, 1), UNIX | MACOS) { field(40, 2) as u32 } else { 0 },
        modified: from_dos_time(field(12, 4)),
        size: field(24, 4),
        packed_size: field(20, 4),
        offset: field(42, 4),
        method: field(10, 2),
        checksum: field(16, 4) as u32,
        encrypted: field(8, 2) & 1 == 1,
    };
    while let Some(data) = extra.get(4..4 + number(extra, 2, 2) as usize) {
        match number(extra, 0, 2) {
            ZIP64_FIELD => {
                let values = [&mut entry.size, &mut entry.packed_size, &mut entry.offset];
                for (index, value) in values.into_iter().filter(|value| **value == SEE_ZIP64).enumerate() {
                    *value = number(data, index * 8, 8);
                }
            }
            UNICODE_NAME_FIELD if data.len() > 5 && number(data, 1, 4) == u64::from(crc32(0, name)) => {
                (entry.name, entry.unlabelled_name) = (decode_name(&data[5..]), None);
            }
            _ => {}
        }
        extra = &extra[4 + data.len()..];
    }
    Some(entry)
}

/// Many programs write UTF-8 without setting its flag, Windows Explorer writes code page 437, and old
/// PowerShell writes backslashes.
fn decode_name(bytes: &[u8]) -> String {
    if let Ok(name) = str::from_utf8(bytes) {
        return name.replace('\\', "/");
    }
    // In the Asian sets a backslash after a high byte is the second half of a letter, and parts no folders.
    let mut name = bytes.to_vec();
    for at in (0..name.len()).filter(|&at| bytes[at] == b'\\') {
        name[at] = if at > 0 && !bytes[at - 1].is_ascii() { b'_' } else { b'/' };
    }
    charset::decode("cp437", &name).unwrap_or_default()
}

/// Gives the entry's bytes as they are stored.
pub(super) fn packed<'a>(source: &'a mut dyn Source, entry: &Entry) -> Result<impl Read + use<'a>, String> {
    if entry.encrypted {
        return Err("it is encrypted, which is not supported".into());
    }
    let header = read_at(source, entry.offset, 30)?;
    let skipped = source.seek(SeekFrom::Current((number(&header, 26, 2) + number(&header, 28, 2)) as i64));
    if skipped.is_err() || !header.starts_with(LOCAL_HEADER) {
        return Err(DAMAGED.into());
    }
    Ok(source.take(entry.packed_size))
}

/// Gives the entry's content, never more than its stated size, and then checks its size and CRC.
pub fn extract(source: &mut dyn Source, entry: &Entry, sink: Sink) -> Result<(), String> {
    let (mut size, mut checksum) = (0, 0);
    let mut checked = |piece: &[u8]| {
        size += piece.len() as u64;
        if size > entry.size {
            return Err("it expands past its stated size".into());
        }
        checksum = crc32(checksum, piece);
        sink(piece)
    };
    let result = packed(source, entry).and_then(|mut input| match entry.method {
        DEFLATED if entry.packed_size > 0 => deflate::inflate(&mut input, &mut checked),
        STORED | DEFLATED => super::pour(&mut input, &mut checked),
        method => Err(format!("compression method {method} is not supported, only deflate")),
    });
    match result {
        Ok(()) if (size, checksum) == (entry.size, entry.checksum) => Ok(()),
        Ok(()) => Err(format!("{}: its CRC or size is wrong, so {DAMAGED}", entry.name)),
        Err(cause) => Err(format!("{}: {cause}", entry.name)),
    }
}

/// `extract`, into memory. The caller has checked the entry's size.
#[cfg(feature = "office")]
pub fn content(source: &mut dyn Source, entry: &Entry) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    extract(source, entry, &mut |piece| {
        bytes.extend_from_slice(piece);
        Ok(())
    })?;
    Ok(bytes)
}
