//! Zip archives, read and written one entry at a time. Which names are safe is the caller's concern.

mod read;
mod write;

#[cfg(feature = "office")]
pub use read::content;
pub use read::{entries, extract, lacks_end};
#[cfg(feature = "office")]
pub use write::Target;
pub use write::Writer;

use super::deflate::Sink;
use super::time::{self, DateTime};

pub const MAX_ENTRIES: usize = 100_000;

const LOCAL_HEADER: &[u8] = b"PK\x03\x04";
const CENTRAL_HEADER: &[u8] = b"PK\x01\x02";
const END: &[u8] = b"PK\x05\x06";
const END_64: &[u8] = b"PK\x06\x06";
const END_64_LOCATOR: &[u8] = b"PK\x06\x07";
/// In a 32-bit field: the value is in the zip64 extra field.
const SEE_ZIP64: u64 = 0xFFFF_FFFF;
const ZIP64_FIELD: u64 = 1;
const STORED: u64 = 0;
const DEFLATED: u64 = 8;
const UNIX: u64 = 3;

const FILE_TYPE: u32 = 0o170_000;
const FOLDER: u32 = 0o040_000;
const FILE: u32 = 0o100_000;
const LINK: u32 = 0o120_000;

#[derive(Clone, Debug, Default)]
pub struct Entry {
    /// With `/` separators, and one at the end for a folder.
    pub name: String,
    /// Unix type and permission bits; 0 when the archive has none.
    pub mode: u32,
    /// On the wall clock of whoever made the archive.
    pub modified: i64,
    pub size: u64,
    /// The name's bytes, when they go beyond ASCII and the archive does not say that they are UTF-8.
    pub unlabelled_name: Option<Vec<u8>>,
    packed_size: u64,
    offset: u64,
    method: u64,
    checksum: u32,
    encrypted: bool,
}

impl Entry {
    /// An entry to write. `size` is an estimate, which decides whether it gets 64-bit fields.
    pub fn new(name: &str, permissions: u32, modified: i64, size: u64) -> Self {
        let mode = permissions & 0o777 | if name.ends_with('/') { FOLDER } else { FILE };
        Self { name: name.into(), mode, modified, size, ..Self::default() }
    }

    pub fn is_folder(&self) -> bool {
        self.name.ends_with('/') || self.mode & FILE_TYPE == FOLDER
    }

    pub fn is_link(&self) -> bool {
        self.mode & FILE_TYPE == LINK
    }
}

/// Gives all of `input` to `sink`.
pub fn pour(input: &mut dyn std::io::Read, sink: Sink) -> Result<(), String> {
    let mut buffer = vec![0; 64 * 1024];
    loop {
        match input.read(&mut buffer).map_err(|error| error.to_string())? {
            0 => return Ok(()),
            length => sink(&buffer[..length])?,
        }
    }
}

fn to_dos_time(seconds: i64) -> u64 {
    let range = [1980, 2107].map(|year| time::days_from_date(year, 1, 1) * time::DAY);
    let DateTime { year, month, day, hour, minute, second } =
        DateTime::from_seconds(seconds.clamp(range[0], range[1]));
    ((year - 1980) << 25 | month << 21 | day << 16 | hour << 11 | minute << 5 | (second / 2)) as u64
}

fn from_dos_time(packed: u64) -> i64 {
    let bits = |shift: u32, count: u32| (packed >> shift & ((1 << count) - 1)) as i64;
    let days = time::days_from_date(1980 + bits(25, 7), bits(21, 4).max(1), bits(16, 5).max(1));
    days * time::DAY + bits(11, 5) * 3600 + bits(5, 6) * 60 + bits(0, 5) * 2
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;

    const NOON: i64 = 1_773_057_600;

    /// `estimate` above 4 GiB forces zip64 fields.
    fn archive(estimate: u64) -> Vec<u8> {
        let mut output = Cursor::new(Vec::new());
        let mut writer = Writer::new(&mut output);
        writer.add(Entry::new("été/", 0o755, NOON, 0), &mut |_| Ok(())).unwrap();
        let script = Entry::new("été/run.sh", 0o4755, NOON, estimate);
        writer.add(script, &mut |sink| sink("echo hello\n".repeat(20).as_bytes())).unwrap();
        writer.finish().unwrap();
        output.into_inner()
    }

    fn contents(bytes: &[u8]) -> Result<Vec<u8>, String> {
        let (mut source, mut all) = (Cursor::new(bytes), Vec::new());
        for entry in entries(&mut source)? {
            extract(&mut source, &entry, &mut |piece| {
                all.extend_from_slice(piece);
                Ok(())
            })?;
        }
        Ok(all)
    }

    #[test]
    fn names_modes_times_and_content_survive() {
        for bytes in [archive(0), archive(5 << 30), [b"#!/bin/sh\n".to_vec(), archive(0)].concat()] {
            let listed = entries(&mut Cursor::new(&bytes)).unwrap();
            assert!(listed[0].is_folder());
            let script = &listed[1];
            assert_eq!((&*script.name, script.mode, script.modified), ("été/run.sh", 0o100_755, NOON));
            assert_eq!(contents(&bytes).unwrap(), "echo hello\n".repeat(20).as_bytes());
        }
    }

    #[test]
    fn damage_is_an_error_and_never_other_content() {
        let whole = contents(&archive(0)).unwrap();
        crate::formats::mutation::each(&[&archive(0), &archive(5 << 30)], 3000, |bytes| {
            if let Ok(found) = contents(bytes) {
                assert!(found == whole || found.is_empty());
            }
        });
    }
}
