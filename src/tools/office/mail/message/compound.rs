//! Microsoft's compound file (MS-CFB): a small file system, read whole into a tree.
//!
//! A sector or directory entry may be used only once. That one rule stops every cycle, and keeps the
//! tree no larger than the file.

use std::collections::BTreeMap;

use super::{check_nesting, damaged};
use crate::formats::binary::number;
use crate::text::Encoding;

pub const SIGNATURE: &[u8] = b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1";
const HEADER_BYTES: usize = 512;
const ENTRY_BYTES: usize = 128;
const MINI_SECTOR_BYTES: usize = 64;
/// Smaller streams live in the mini stream.
const MINI_STREAM_LIMIT: usize = 4096;
/// Numbers from here up end a chain or mark a special sector.
const SPECIAL: usize = 0xFFFF_FFFA;

/// Names are in upper case, as they compare without case.
#[derive(Default)]
pub struct Storage {
    pub streams: BTreeMap<String, Vec<u8>>,
    pub folders: BTreeMap<String, Storage>,
}

pub fn read(file: &[u8]) -> Result<Storage, String> {
    let size = match number(file, 30, 2) {
        shift @ (9 | 12) if file.len() >= 1 << shift => 1 << shift,
        _ => return Err(damaged("no complete header")),
    };
    let mut sectors = Sectors::new(&file[size..], size);
    let mut table_sectors = file[76..HEADER_BYTES].to_vec();
    let mut next = word(file, 68);
    while next < SPECIAL && table_sectors.len() / 4 < word(file, 44) {
        let sector = sectors.take(next, size)?;
        table_sectors.extend_from_slice(&sector[..size - 4]);
        next = word(sector, size - 4);
    }
    for place in table_sectors.chunks(4).take(word(file, 44)) {
        let sector = sectors.take(word(place, 0), size)?;
        sectors.table.extend_from_slice(sector);
    }
    let directory = sectors.chain(word(file, 48), None)?;
    let mini_stream = sectors.chain(word(&directory, 116), Some(word(&directory, 120)))?;
    let mut mini_sectors = Sectors::new(&mini_stream, MINI_SECTOR_BYTES);
    mini_sectors.table = sectors.chain(word(file, 60), None)?;
    let mut tree = Tree { entries: Sectors::new(&directory, ENTRY_BYTES), sectors, mini_sectors };
    let root = tree.entries.take(0, ENTRY_BYTES)?;
    tree.storage(root, 0)
}

fn word(bytes: &[u8], at: usize) -> usize {
    number(bytes, at, 4) as usize
}

struct Sectors<'a> {
    bytes: &'a [u8],
    size: usize,
    used: Vec<bool>,
    /// For each sector, the next of its chain.
    table: Vec<u8>,
}

impl<'a> Sectors<'a> {
    fn new(bytes: &'a [u8], size: usize) -> Self {
        Self { bytes, size, used: vec![false; bytes.len().div_ceil(size)], table: Vec::new() }
    }

    fn take(&mut self, index: usize, length: usize) -> Result<&'a [u8], String> {
        let missing = || damaged("a part lies past the end");
        if std::mem::replace(self.used.get_mut(index).ok_or_else(missing)?, true) {
            return Err(damaged("its parts form a cycle"));
        }
        self.bytes[index * self.size..].get(..length).ok_or_else(missing)
    }

    /// `length` bytes from the chain that starts at `next`, or all of it.
    fn chain(&mut self, mut next: usize, length: Option<usize>) -> Result<Vec<u8>, String> {
        let mut bytes = Vec::new();
        while length.map_or(next < SPECIAL, |length| bytes.len() < length) {
            let wanted = length.map_or(self.size, |length| self.size.min(length - bytes.len()));
            bytes.extend_from_slice(self.take(next, wanted)?);
            next = word(self.table.get(next * 4..next * 4 + 4).ok_or_else(|| damaged("a short table"))?, 0);
        }
        Ok(bytes)
    }
}

struct Tree<'a> {
    entries: Sectors<'a>,
    sectors: Sectors<'a>,
    mini_sectors: Sectors<'a>,
}

impl Tree<'_> {
    fn storage(&mut self, folder: &[u8], depth: usize) -> Result<Storage, String> {
        check_nesting(depth)?;
        let mut storage = Storage::default();
        let mut waiting = vec![word(folder, 76)];
        while let Some(index) = waiting.pop() {
            if index >= SPECIAL {
                continue;
            }
            let entry = self.entries.take(index, ENTRY_BYTES)?;
            waiting.extend([word(entry, 68), word(entry, 72)]);
            let name = Encoding::Utf16 { big_endian: false }.decode(&entry[..64]);
            let name = name.split('\0').next().unwrap_or_default().to_ascii_uppercase();
            let length = word(entry, 120);
            if entry[66] == 1 {
                storage.folders.insert(name, self.storage(entry, depth + 1)?);
            } else {
                let home =
                    if length < MINI_STREAM_LIMIT { &mut self.mini_sectors } else { &mut self.sectors };
                storage.streams.insert(name, home.chain(word(entry, 116), Some(length))?);
            }
        }
        Ok(storage)
    }
}
