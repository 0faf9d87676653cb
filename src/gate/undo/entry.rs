//! What stood at one path at one moment, and the file format of a list of such entries.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::Value;

use super::sha1::Id;
use crate::os;

const VERSION: u64 = 3;
/// Version 2 differs only in what it lacks: roles, doubts, and more than one change to a path.
const OLDEST_VERSION: u64 = 2;
/// A file changed this recently could change again without its times showing it.
const CLOCK_TICK_NANOS: u64 = 20_000_000;
/// The same, on a file system that keeps only whole seconds.
const COARSE_TICK_NANOS: u64 = 2_000_000_000;
/// An entry's other hard links are looked for only among this many linked files, and this many are noted.
const MAX_LINKED_FILES: usize = 5000;
const MAX_OTHER_NAMES: usize = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Kind {
    #[default]
    Absent,
    Folder,
    File,
    /// A symbolic link, whose content is its target.
    Link,
    /// Something that checkpoints leave out, with all beneath it: a build's output, or a pipe or socket.
    LeftOut,
    /// A file tool is about to change it.
    Pending,
    /// Ignored data that is too large to copy, with all beneath it. Commands are kept from changing it.
    Guarded,
}

/// Where the content can be found again.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Kept {
    #[default]
    Nowhere,
    InStore,
    InGit,
    /// One of git's objects. Its name tells its content, so it was copied into the store without being hashed.
    CopiedByName,
    /// The same, as a hard link.
    LinkedByName,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Role {
    #[default]
    Ordinary,
    /// A file that git ignores and a program changed. Only records have this role.
    Ignored,
    /// Part of a repository: its branches, index, stash and the like.
    GitState,
    GitObject,
}

/// Why a change may be the user's and not the task's.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Doubt {
    #[default]
    None,
    DuringCommand,
    /// It came while a job was alive, or after the task was killed. That can be a long time.
    Unattended,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entry {
    /// Absolute.
    pub path: PathBuf,
    pub kind: Kind,
    pub kept: Kept,
    pub role: Role,
    /// In a record, about the change that led to this state.
    pub doubt: Doubt,
    pub mode: u32,
    pub owner: (u32, u32),
    pub size: u64,
    pub content: Id,
    /// The stored list of extended attributes, or zeros.
    pub attributes: Id,
    /// Recognises a file that is too large to read, even after a move.
    pub identity: u64,
    /// While this stays the same, the file need not be read again. Zero promises nothing.
    pub stamp: u64,
    /// The same for all names of a hard-linked file, and zero for any other.
    pub link_group: u64,
    pub other_names: Vec<PathBuf>,
}

pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64
}

pub fn mix(numbers: &[u64]) -> u64 {
    numbers
        .iter()
        .fold(1, |mixed: u64, number| (mixed.rotate_left(29) ^ number).wrapping_mul(0x9E37_79B9_7F4A_7C15))
}

impl Entry {
    pub fn bare(path: PathBuf, kind: Kind) -> Self {
        Self { path, kind, ..Self::default() }
    }

    /// All that can be known without reading the file. `now` is a moment before `metadata` was taken.
    pub fn of(path: PathBuf, metadata: &Metadata, now: u64) -> Self {
        let kind = match metadata.file_type() {
            kind if kind.is_file() => Kind::File,
            kind if kind.is_dir() => Kind::Folder,
            kind if kind.is_symlink() => Kind::Link,
            _ => return Self::bare(path, Kind::LeftOut),
        };
        let (inode, mode, size) = (os::fs::Inode::of(metadata), os::fs::mode(metadata), metadata.len());
        let identity = mix(&[size, inode.modified, inode.number]);
        let tick =
            if inode.changed.is_multiple_of(1_000_000_000) { COARSE_TICK_NANOS } else { CLOCK_TICK_NANOS };
        let is_settled = now.abs_diff(inode.changed) > tick && inode.changed < now;
        Self {
            mode,
            owner: inode.owner,
            size,
            identity,
            stamp: if is_settled { mix(&[identity, inode.changed, mode.into()]) } else { 0 },
            link_group: if kind == Kind::File && inode.names > 1 { inode.number } else { 0 },
            ..Self::bare(path, kind)
        }
    }

    /// What is at the path now. Nothing is at a path that leads through a link or is spelt in another case.
    pub fn at(path: &Path) -> Self {
        let (now, metadata) = (now(), path.symlink_metadata());
        let is_link = metadata.as_ref().is_ok_and(Metadata::is_symlink);
        let followed = if is_link { path.parent().unwrap_or(path) } else { path };
        match metadata {
            Ok(metadata) if os::fs::resolve(followed).is_ok_and(|real| real == followed) => {
                Self::of(path.into(), &metadata, now)
            }
            _ => Self::bare(path.into(), Kind::Absent),
        }
    }

    pub fn key(&self) -> &[u8] {
        self.path.as_os_str().as_encoded_bytes()
    }

    pub fn has_content(&self) -> bool {
        matches!(self.kind, Kind::File | Kind::Link)
    }

    pub fn is_git(&self) -> bool {
        matches!(self.role, Role::GitState | Role::GitObject)
    }

    pub fn is_left_out(&self) -> bool {
        matches!(self.kind, Kind::LeftOut | Kind::Guarded)
    }

    pub fn is_kept_by_name(&self) -> bool {
        matches!(self.kept, Kept::CopiedByName | Kept::LinkedByName)
    }

    pub fn is_lost(&self) -> bool {
        self.has_content() && self.kept == Kept::Nowhere
    }

    /// Whether both have one kind, mode and content.
    pub fn is_like(&self, other: &Self) -> bool {
        let has_same_content = match self.is_lost() || other.is_lost() {
            true => self.identity == other.identity,
            false => self.content == other.content,
        };
        self.kind == other.kind && self.mode == other.mode && has_same_content
    }
}

/// Sorts by path, which puts each folder before what it holds, and keeps one entry for each.
pub fn sort(entries: &mut Vec<Entry>) {
    entries.sort_unstable_by(|left, right| left.key().cmp(right.key()));
    entries.dedup_by(|left, right| left.key() == right.key());
}

pub fn find<'a>(sorted: &'a [Entry], path: &Path) -> Option<&'a Entry> {
    let index = sorted.binary_search_by(|entry| entry.key().cmp(path.as_os_str().as_encoded_bytes())).ok()?;
    Some(&sorted[index])
}

/// Tells each of `entries` which of `all` are hard links to it, so that it can be joined to them again.
pub fn note_other_names(entries: &mut [Entry], all: &[Entry]) {
    let linked: Vec<_> =
        all.iter().filter(|entry| entry.link_group != 0 && !entry.is_git()).take(MAX_LINKED_FILES).collect();
    for entry in entries.iter_mut().filter(|entry| entry.link_group != 0).take(MAX_LINKED_FILES) {
        let others =
            linked.iter().filter(|other| other.link_group == entry.link_group && other.path != entry.path);
        entry.other_names = others.take(MAX_OTHER_NAMES).map(|other| other.path.clone()).collect();
    }
}

/// `note_other_names` among the entries themselves.
pub fn note_links_among(entries: &mut [Entry]) {
    let linked: Vec<_> = entries.iter().filter(|entry| entry.link_group != 0).cloned().collect();
    note_other_names(entries, &linked);
}

/// One line of JSON, then the entries: for each, eight numbers, two ids and its names, which zeros separate.
pub fn encode(mut header: Value, entries: &[&Entry]) -> Vec<u8> {
    header["version"] = VERSION.into();
    header["entries"] = entries.len().into();
    let mut bytes = format!("{header}\n").into_bytes();
    for entry in entries {
        let others = entry.other_names.iter().map(|name| name.as_os_str().as_encoded_bytes());
        let names_length = entry.key().len() + others.clone().map(|name| name.len() + 1).sum::<usize>();
        let states = [entry.kind as u8, entry.kept as u8, entry.role as u8, entry.doubt as u8];
        for number in [
            u64::from(u32::from_le_bytes(states)),
            entry.mode.into(),
            u64::from(entry.owner.0) << 32 | u64::from(entry.owner.1),
            entry.size,
            entry.identity,
            entry.stamp,
            entry.link_group,
            names_length as u64,
        ] {
            bytes.extend_from_slice(&number.to_le_bytes());
        }
        bytes.extend_from_slice(&entry.content);
        bytes.extend_from_slice(&entry.attributes);
        bytes.extend_from_slice(entry.key());
        for name in others {
            bytes.push(0);
            bytes.extend_from_slice(name);
        }
    }
    bytes
}

/// `None` when the bytes are damaged, or from another version.
pub fn decode(bytes: &[u8]) -> Option<(Value, Vec<Entry>)> {
    let (line, mut rest) = bytes.split_at(bytes.iter().position(|&byte| byte == b'\n')? + 1);
    let header: Value = serde_json::from_slice(line).ok()?;
    if !(OLDEST_VERSION..=VERSION).contains(&header["version"].as_u64()?) {
        return None;
    }
    let count = header["entries"].as_u64()? as usize;
    let mut entries = Vec::with_capacity(count.min(rest.len() / 100));
    while !rest.is_empty() {
        entries.push(decode_entry(&mut rest)?);
    }
    (entries.len() == count).then_some((header, entries))
}

fn decode_entry(rest: &mut &[u8]) -> Option<Entry> {
    let (fixed, tail) = rest.split_first_chunk::<104>()?;
    let number = |index: usize| u64::from_le_bytes(fixed.as_chunks().0[index]);
    let (names, tail) = tail.split_at_checked(number(7) as usize)?;
    *rest = tail;
    let (path, others) = if names.contains(&0) {
        let mut names = names.split(|&byte| byte == 0).map(os::fs::path_from_bytes);
        (names.next()?, names.collect())
    } else {
        (os::fs::path_from_bytes(names), Vec::new())
    };
    let kinds =
        [Kind::Absent, Kind::Folder, Kind::File, Kind::Link, Kind::LeftOut, Kind::Pending, Kind::Guarded];
    let places = [Kept::Nowhere, Kept::InStore, Kept::InGit, Kept::CopiedByName, Kept::LinkedByName];
    Some(Entry {
        path,
        kind: *kinds.get(usize::from(fixed[0]))?,
        kept: *places.get(usize::from(fixed[1]))?,
        role: *[Role::Ordinary, Role::Ignored, Role::GitState, Role::GitObject].get(usize::from(fixed[2]))?,
        doubt: *[Doubt::None, Doubt::DuringCommand, Doubt::Unattended].get(usize::from(fixed[3]))?,
        mode: number(1) as u32,
        owner: ((number(2) >> 32) as u32, number(2) as u32),
        size: number(3),
        identity: number(4),
        stamp: number(5),
        link_group: number(6),
        content: *fixed[64..].first_chunk()?,
        attributes: *fixed.last_chunk()?,
        other_names: others,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_come_back_whole_or_not_at_all() {
        let file = Entry {
            kept: Kept::InGit,
            owner: (1, 2),
            content: [7; 20],
            other_names: vec!["/b".into(), "/c\n".into()],
            ..Entry::bare("/é".into(), Kind::File)
        };
        let entries = [file, Entry::bare("/d".into(), Kind::Pending)];
        let bytes = encode(serde_json::json!({}), &entries.each_ref());
        assert_eq!(decode(&bytes).unwrap().1, entries);
        assert!((0..bytes.len()).all(|length| decode(&bytes[..length]).is_none()));
        crate::formats::mutation::each(&[&bytes], 1000, |damaged| drop(decode(damaged)));
    }
}
