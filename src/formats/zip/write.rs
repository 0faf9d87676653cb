//! Writing an archive. Each header is filled in after its data, so no entry is held in memory.

use std::io::{Seek, SeekFrom, Write};

use super::{
    CENTRAL_HEADER, DEFLATED, END, END_64, END_64_LOCATOR, Entry, LOCAL_HEADER, SEE_ZIP64, STORED, UNIX,
    ZIP64_FIELD, to_dos_time,
};
use crate::formats::binary::crc32;
use crate::formats::deflate::{Deflater, Sink};

/// From this estimated size on, an entry gets 64-bit fields; the margin covers data that will not shrink.
const WIDE_FROM: u64 = 0xF000_0000;
const UTF8_NAME: u64 = 1 << 11;
const DOS_FOLDER: u64 = 0x10;

pub trait Target: Write + Seek {}

impl<T: Write + Seek> Target for T {}

pub struct Writer<'a> {
    target: &'a mut dyn Target,
    position: u64,
    directory: Vec<u8>,
    count: u64,
}

/// Appends little-endian fields, each a value and its length.
fn put(bytes: &mut Vec<u8>, fields: &[(u64, usize)]) {
    for &(value, length) in fields {
        bytes.extend_from_slice(&value.to_le_bytes()[..length]);
    }
}

fn header(entry: &Entry, is_central: bool, is_wide: bool) -> Vec<u8> {
    let narrow = |value| (if is_wide { SEE_ZIP64 } else { value }, 4);
    let version = if is_wide { 45 } else { 20 };
    let mut extra = Vec::new();
    if is_wide {
        let values = [(entry.size, 8), (entry.packed_size, 8), (entry.offset, 8)];
        let values = &values[..if is_central { 3 } else { 2 }];
        put(&mut extra, &[(ZIP64_FIELD, 2), (8 * values.len() as u64, 2)]);
        put(&mut extra, values);
    }
    let mut bytes = if is_central { CENTRAL_HEADER } else { LOCAL_HEADER }.to_vec();
    if is_central {
        put(&mut bytes, &[(version, 1), (UNIX, 1)]);
    }
    put(&mut bytes, &[(version, 2), (UTF8_NAME, 2), (entry.method, 2), (to_dos_time(entry.modified), 4)]);
    put(&mut bytes, &[(entry.checksum.into(), 4), narrow(entry.packed_size), narrow(entry.size)]);
    put(&mut bytes, &[(entry.name.len() as u64, 2), (extra.len() as u64, 2)]);
    if is_central {
        let dos_attributes = if entry.is_folder() { DOS_FOLDER } else { 0 };
        put(&mut bytes, &[(0, 6), (dos_attributes, 2), (entry.mode.into(), 2), narrow(entry.offset)]);
    }
    [&bytes[..], entry.name.as_bytes(), &extra].concat()
}

impl<'a> Writer<'a> {
    pub fn new(target: &'a mut dyn Target) -> Self {
        Self { target, position: 0, directory: Vec::new(), count: 0 }
    }

    fn write(&mut self, bytes: &[u8]) -> Result<(), String> {
        self.position += bytes.len() as u64;
        self.target.write_all(bytes).map_err(|error| error.to_string())
    }

    fn go_to(&mut self, position: u64) -> Result<(), String> {
        self.position = self.target.seek(SeekFrom::Start(position)).map_err(|error| error.to_string())?;
        Ok(())
    }

    /// Writes the header around `body`, which writes the data and completes the entry.
    fn framed(
        &mut self,
        mut entry: Entry,
        body: &mut dyn FnMut(&mut Self, &mut Entry) -> Result<(), String>,
    ) -> Result<(), String> {
        entry.offset = self.position;
        let is_wide = entry.size.max(entry.offset) >= WIDE_FROM;
        self.write(&header(&entry, false, is_wide))?;
        let start = self.position;
        body(self, &mut entry)?;
        entry.packed_size = self.position - start;
        if !is_wide && entry.size.max(entry.packed_size) >= SEE_ZIP64 {
            return Err(format!("{} grew while it was being read", entry.name));
        }
        self.go_to(entry.offset)?;
        self.write(&header(&entry, false, is_wide))?;
        self.directory.extend_from_slice(&header(&entry, true, is_wide));
        self.count += 1;
        self.go_to(start + entry.packed_size)
    }

    /// Adds an entry whose content `produce` gives. It is not called for a folder.
    pub fn add(
        &mut self,
        entry: Entry,
        produce: &mut dyn FnMut(Sink) -> Result<(), String>,
    ) -> Result<(), String> {
        self.framed(entry, &mut |writer, entry| {
            (entry.size, entry.checksum, entry.method) = (0, 0, STORED);
            if entry.is_folder() {
                return Ok(());
            }
            entry.method = DEFLATED;
            let (mut deflater, mut packed) = (Deflater::new(), Vec::new());
            produce(&mut |piece| {
                entry.size += piece.len() as u64;
                entry.checksum = crc32(entry.checksum, piece);
                deflater.write(piece, &mut packed);
                writer.write(&std::mem::take(&mut packed))
            })?;
            deflater.finish(&mut packed);
            writer.write(&packed)
        })
    }

    /// Adds an entry of another archive without expanding it.
    #[cfg(feature = "office")]
    pub fn copy(&mut self, source: &mut dyn super::read::Source, original: &Entry) -> Result<(), String> {
        self.framed(original.clone(), &mut |writer, _| {
            super::pour(&mut super::read::packed(source, original)?, &mut |piece| writer.write(piece))
        })
    }

    pub fn finish(mut self) -> Result<(), String> {
        let mut bytes = std::mem::take(&mut self.directory);
        let (count, size, start) = (self.count, bytes.len() as u64, self.position);
        if count >= 0xFFFF || start >= SEE_ZIP64 {
            bytes.extend_from_slice(END_64);
            put(&mut bytes, &[(44, 8), (45, 2), (45, 2), (0, 8)]);
            put(&mut bytes, &[(count, 8), (count, 8), (size, 8), (start, 8)]);
            bytes.extend_from_slice(END_64_LOCATOR);
            put(&mut bytes, &[(0, 4), (start + size, 8), (1, 4)]);
        }
        bytes.extend_from_slice(END);
        let count = (count.min(0xFFFF), 2);
        put(&mut bytes, &[(0, 4), count, count, (size, 4), (start.min(SEE_ZIP64), 4), (0, 2)]);
        self.write(&bytes)
    }
}
