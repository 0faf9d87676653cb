//! Reads one blob from git's loose objects or packs.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use crate::formats::deflate;
use crate::gate::undo::sha1::{self, Id};
use crate::os;

/// A delta's base may be larger than any file that is kept.
const MAX_OBJECT_BYTES: usize = 256 << 20;
/// git's own limit.
const MAX_DELTA_DEPTH: usize = 4095;
const INDEX_MARK: [u8; 8] = *b"\xFFtOc\0\0\0\x02";
/// After the mark come 256 counts, then the ids.
const FIRST_ID: u64 = 8 + 256 * 4;
const DELTA_BY_OFFSET: u8 = 6;
const DELTA_BY_ID: u8 = 7;

pub struct Objects {
    folders: Vec<PathBuf>,
    pack_indexes: Vec<PathBuf>,
}

impl Objects {
    pub fn new(folders: Vec<PathBuf>) -> Self {
        let files =
            folders.iter().flat_map(|folder| os::fs::entries(&folder.join("pack"))).map(|file| file.path());
        let pack_indexes = files.filter(|file| file.extension().is_some_and(|end| end == "idx")).collect();
        Self { folders, pack_indexes }
    }

    /// Only bytes that have this very id.
    pub fn blob(&self, id: &Id) -> Option<Vec<u8>> {
        let name = sha1::hex(id);
        let loose = self.folders.iter().filter_map(|folder| {
            let mut bytes = expand(&mut open(&folder.join(&name[..2]).join(&name[2..]))?, 0)?;
            bytes.drain(..=bytes.iter().position(|&byte| byte == 0)?);
            Some(bytes)
        });
        let packed = self.pack_indexes.iter().filter_map(|index| unpack(index, id));
        loose.chain(packed).find(|bytes| sha1::id_of(bytes) == *id)
    }
}

/// Opening a pipe would block.
fn open(path: &Path) -> Option<File> {
    if path.is_file() { File::open(path).ok() } else { None }
}

fn bytes_at<const LENGTH: usize>(file: &mut File, offset: u64) -> Option<[u8; LENGTH]> {
    let mut bytes = [0; LENGTH];
    file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(&mut bytes)).ok()?;
    Some(bytes)
}

/// The zlib stream at `offset`.
fn expand(file: &mut File, offset: u64) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(offset + 2)).ok()?;
    let expanded = deflate::inflate(file, &mut |piece| {
        bytes.extend_from_slice(piece);
        if bytes.len() <= MAX_OBJECT_BYTES { Ok(()) } else { Err(String::new()) }
    });
    expanded.ok().map(|()| bytes)
}

fn offset_in_pack(index: &mut File, id: &Id) -> Option<u64> {
    let number_at = |index: &mut File, offset| bytes_at(index, offset).map(u32::from_be_bytes).map(u64::from);
    let count = number_at(index, FIRST_ID - 4).filter(|_| bytes_at(index, 0) == Some(INDEX_MARK))?;
    let (mut low, mut high) = (0, count);
    while low < high {
        let middle = (low + high) / 2;
        match bytes_at::<20>(index, FIRST_ID + middle * 20)?.cmp(id) {
            std::cmp::Ordering::Less => low = middle + 1,
            std::cmp::Ordering::Greater => high = middle,
            std::cmp::Ordering::Equal => {
                // After the ids come checksums, short offsets, and the long ones that those may point to.
                let short = number_at(index, FIRST_ID + count * 24 + middle * 4)?;
                let Some(long) = short.checked_sub(1 << 31) else { return Some(short) };
                return bytes_at(index, FIRST_ID + count * 28 + long * 8).map(u64::from_be_bytes);
            }
        }
    }
    None
}

fn unpack(index_path: &Path, id: &Id) -> Option<Vec<u8>> {
    let mut index = open(index_path)?;
    let mut offset = offset_in_pack(&mut index, id)?;
    let (mut pack, mut deltas) = (open(&index_path.with_extension("pack"))?, Vec::new());
    while deltas.len() <= MAX_DELTA_DEPTH {
        // No header is longer than this, and the shortest object with the checksum after it is as long.
        let header = bytes_at::<28>(&mut pack, offset)?;
        let mut rest = &header[header.iter().position(|byte| byte & 0x80 == 0)? + 1..];
        let base = match header[0] >> 4 & 7 {
            DELTA_BY_OFFSET => Some(offset.checked_sub(offset_number(&mut rest)?)?),
            DELTA_BY_ID => Some(offset_in_pack(&mut index, rest.split_off(..20)?.first_chunk()?)?),
            _ => None,
        };
        let start = offset + (header.len() - rest.len()) as u64;
        let Some(base) = base else {
            let whole = expand(&mut pack, start)?;
            let apply = |base: Vec<u8>, &delta: &u64| patch(&base, &expand(&mut pack, delta)?);
            return deltas.iter().rev().try_fold(whole, apply);
        };
        deltas.push(start);
        offset = base;
    }
    None
}

/// git's number of seven bits a byte, high bits first, in which no value has two spellings.
pub fn offset_number(bytes: &mut &[u8]) -> Option<u64> {
    let mut number = 0u64;
    loop {
        let byte = *bytes.split_off_first()?;
        number = number.checked_mul(128)? | u64::from(byte & 0x7F);
        if byte & 0x80 == 0 {
            return Some(number);
        }
        number = number.checked_add(1)?;
    }
}

fn patch(base: &[u8], mut delta: &[u8]) -> Option<Vec<u8>> {
    // The two sizes that lead it are not needed: the result's id is checked.
    for _ in 0..2 {
        while delta.split_off_first()? & 0x80 != 0 {}
    }
    let mut result = Vec::new();
    while let Some(&order) = delta.split_off_first().filter(|_| result.len() <= MAX_OBJECT_BYTES) {
        if order & 0x80 == 0 {
            result.extend_from_slice(delta.split_off(..usize::from(order))?);
            continue;
        }
        // Each low bit says that one byte follows: four of the offset, then three of the length.
        let mut numbers = 0u64;
        for bit in (0..7).filter(|bit| order >> bit & 1 == 1) {
            numbers |= u64::from(*delta.split_off_first()?) << (8 * bit);
        }
        let length = if numbers >> 32 == 0 { 0x1_0000 } else { (numbers >> 32) as usize };
        result.extend_from_slice(base.get(numbers as u32 as usize..)?.get(..length)?);
    }
    Some(result)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_delta_copies_and_inserts() {
        let delta = b"\x0B\x08\x91\x06\x05\x03!!!";
        assert_eq!(patch(b"hello world", delta).unwrap(), b"world!!!");
        crate::formats::mutation::each(&[delta], 1000, |bytes| drop(patch(b"hello world", bytes)));
    }
}
