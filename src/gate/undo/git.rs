//! What undo knows about git. It reads a repository's files, and never starts git.

pub mod ignores;
pub mod objects;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use super::entry::Entry;
use super::sha1::Id;
use crate::os::{self, fs::relative};

const MAX_INDEX_BYTES: u64 = 256 << 20;
const MAX_NAME_BYTES: usize = 4096;
const MAX_TEXT_BYTES: u64 = 64 << 20;
/// The times, mode, owner and size that come before an index entry's id.
const STAT_BYTES: usize = 40;
const HAS_MORE_FLAGS: u8 = 0x40;

pub struct Repository {
    /// The top of the working tree.
    pub top: PathBuf,
    /// Where the index is.
    own: PathBuf,
    /// Where the objects, branches, hooks and configuration are. In a linked worktree it is not `own`.
    pub common: PathBuf,
    id_bytes: usize,
    /// In git's order, from `top`. Most checkpoints never need it.
    tracked: OnceCell<Vec<(String, Id)>>,
    /// Whether `objects` can read all that the index names.
    lends: bool,
    /// Changes with the index.
    pub stamp: u64,
}

fn text(path: &Path) -> Option<String> {
    Some(os::read::text_file(path, MAX_TEXT_BYTES).ok()??.trim().into())
}

impl Repository {
    /// The repository whose `.git` is in `top`.
    pub fn open(top: &Path) -> Option<Self> {
        let entry = top.join(".git");
        let own = if entry.is_dir() { entry } else { top.join(text(&entry)?.strip_prefix("gitdir: ")?) };
        let own = os::fs::resolve(&own).ok().filter(|own| own.is_dir())?;
        let common = os::fs::resolve(&own.join(text(&own.join("commondir")).unwrap_or_default())).ok()?;
        let is_sha256 = text(&common.join("config")).is_some_and(|config| config.contains("= sha256"));
        let objects = common.join("objects");
        let lends = !is_sha256 && objects.is_dir() && !objects.join("info/alternates").exists();
        let stamp = Entry::at(&own.join("index")).identity ^ u64::from(lends);
        let id_bytes = if is_sha256 { 32 } else { 20 };
        Some(Self { top: top.into(), own, common, id_bytes, tracked: OnceCell::new(), lends, stamp })
    }

    fn tracked(&self) -> &[(String, Id)] {
        self.tracked.get_or_init(|| {
            let mut tracked = read_index(&self.own.join("index"), self.id_bytes).unwrap_or_default();
            // A split index keeps most names in a second file, whose contents may be out of date.
            for file in os::fs::entries(&self.own) {
                if file.file_name().as_encoded_bytes().starts_with(b"sharedindex.") {
                    let shared = read_index(&file.path(), self.id_bytes).unwrap_or_default();
                    tracked.extend(shared.into_iter().map(|(name, _)| (name, Id::default())));
                    tracked.sort_unstable();
                }
            }
            tracked
        })
    }

    /// Whether git tracks the file, or anything in the folder.
    pub fn tracks(&self, path: &Path, is_folder: bool) -> bool {
        let (name, tracked) = (relative(path, &self.top), self.tracked());
        let first_from = |name: &str| tracked.get(tracked.partition_point(|(known, _)| &**known < name));
        let prefix = format!("{name}/");
        first_from(&name).is_some_and(|(known, _)| *known == name)
            || is_folder && first_from(&prefix).is_some_and(|(known, _)| known.starts_with(&prefix))
    }

    /// The content that git holds for the path, which may differ from the file's.
    pub fn lent(&self, path: &Path) -> Option<Id> {
        let (name, tracked) = (relative(path, &self.top), self.tracked());
        let index = tracked.binary_search_by(|(known, _)| (**known).cmp(&name)).ok()?;
        self.lends.then_some(tracked[index].1)
    }
}

/// The `.git` that holds the path. A worktree's repository may have another name.
pub fn folder_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|above| above.ends_with(".git"))
}

/// For a file in a repository: whether its name holds the hash of its content, as an object's or a pack's does.
pub fn is_object(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    let has_hash = name.split(|byte| !byte.is_ascii_hexdigit()).any(|digits| digits.len() >= 38);
    has_hash && path.ancestors().take(4).any(|above| above.ends_with("objects"))
}

/// For a file in a repository: whether it decides which programs git starts.
pub fn is_executed(path: &Path) -> bool {
    let is_sample = path.extension().is_some_and(|ending| ending == "sample");
    let settings = ["config", "config.worktree", "commondir", "info/attributes"];
    is_hook(path) && !is_sample || settings.iter().any(|name| path.ends_with(name))
}

pub fn is_hook(path: &Path) -> bool {
    path.parent().is_some_and(|parent| parent.ends_with("hooks"))
}

/// For a file in a repository: whether it only mirrors a remote, which undo cannot take back.
pub fn mirrors_remote(path: &Path) -> bool {
    path.ends_with("FETCH_HEAD") || path.ancestors().any(|above| above.ends_with("refs/remotes"))
}

/// Whether two index files stage the same. `git status` rewrites the index without changing that.
pub fn stage_the_same(one: &Path, other: &Path) -> bool {
    [20, 32].into_iter().any(|id_bytes| {
        read_index(one, id_bytes).is_some_and(|listed| Some(listed) == read_index(other, id_bytes))
    })
}

/// The files in the index of the repository around `folder`.
pub fn tracked_files(folder: &Path) -> Vec<PathBuf> {
    let folder = os::fs::resolve_lexically(folder);
    let Some(repository) = folder.ancestors().find_map(Repository::open) else { return Vec::new() };
    repository.tracked().iter().map(|(name, _)| repository.top.join(name)).collect()
}

fn read_index(file: &Path, id_bytes: usize) -> Option<Vec<(String, Id)>> {
    let is_readable = file.metadata().is_ok_and(|found| found.is_file() && found.len() <= MAX_INDEX_BYTES);
    if is_readable { parse_index(&std::fs::read(file).ok()?, id_bytes) } else { None }
}

/// Versions 2 to 4. What a sparse index leaves out counts as untracked.
fn parse_index(bytes: &[u8], id_bytes: usize) -> Option<Vec<(String, Id)>> {
    let (header, mut rest) = bytes.strip_prefix(b"DIRC")?.split_first_chunk::<8>()?;
    let (version, count) = (header[3], u32::from_be_bytes(*header.last_chunk()?));
    let (mut tracked, mut name) = (Vec::new(), Vec::new());
    for _ in 0..count {
        let id = *rest.get(STAT_BYTES..)?.first_chunk()?;
        let flags = rest.get(STAT_BYTES + id_bytes)?;
        let fixed = STAT_BYTES + id_bytes + if flags & HAS_MORE_FLAGS == 0 { 2 } else { 4 };
        rest = rest.get(fixed..)?;
        // Version 4 gives each name as what to drop from the one before, and what to add.
        let dropped = if version == 4 { objects::offset_number(&mut rest)? as usize } else { name.len() };
        let added = std::ffi::CStr::from_bytes_until_nul(rest).ok()?.to_bytes();
        name.truncate(name.len().checked_sub(dropped)?);
        name.extend_from_slice(added);
        let zeros = if version == 4 { 1 } else { 8 - (fixed + added.len()) % 8 };
        rest = rest.get(added.len() + zeros..).filter(|_| name.len() <= MAX_NAME_BYTES)?;
        tracked.push((String::from_utf8_lossy(&name).into_owned(), id));
    }
    Some(tracked)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_index_gives_its_names_and_damage_gives_no_panic() {
        let entry = |name: &[u8]| [&[0; STAT_BYTES][..], &[9; 20], &[0, 0], name].concat();
        let plain = [&b"DIRC\0\0\0\x02\0\0\0\x02"[..], &entry(b"a/b\0\0\0\0\0\0\0"), &entry(b"c\0")].concat();
        let short = [&b"DIRC\0\0\0\x04\0\0\0\x02"[..], &entry(b"\0a/b\0"), &entry(b"\x01c\0")].concat();
        assert_eq!(parse_index(&plain, 20).unwrap(), [("a/b".into(), [9; 20]), ("c".into(), [9; 20])]);
        assert_eq!(parse_index(&short, 20).unwrap()[1].0, "a/c");
        crate::formats::mutation::each(&[&plain, &short], 1000, |bytes| drop(parse_index(bytes, 20)));
    }
}
