//! Plain copies of what is replaced or removed outside any task's record, for the user to copy back.

use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use super::entry::{Entry, Kind};
use super::store::{self, Store};
use crate::formats::time::DateTime;
use crate::os;

/// The copies of one occasion. The folder is made with the first of them.
pub struct KeptFolder {
    pub path: PathBuf,
}

/// The path's name beneath such a folder: from the working folder, or else from the file system's root.
fn inner_name(store: &Store, path: &Path) -> PathBuf {
    let parts = path.strip_prefix(&store.root).unwrap_or(path).components();
    parts.filter(|part| matches!(part, Component::Normal(_))).collect()
}

/// Where a file that was too large for the store was put, if it is still as it was.
pub fn find(store: &Store, lost: &Entry) -> Option<PathBuf> {
    let places = store::listing(&store.folder.join("kept")).into_iter();
    places
        .map(|folder| folder.join(inner_name(store, &lost.path)))
        .find(|place| Entry::at(place).is_like(lost))
}

fn make_parent(place: &Path) -> io::Result<()> {
    os::fs::create_private_folder(place.parent().unwrap_or(place))
}

impl KeptFolder {
    pub fn new(store: &Store) -> Self {
        let time = DateTime::from_seconds(os::clock::local(os::clock::now())).iso().replace(':', "");
        Self { path: store.folder.join("kept").join(format!("{time}-{:06x}", os::random() >> 40)) }
    }

    pub fn is_used(&self) -> bool {
        self.path.exists()
    }

    /// Keeps a file that is about to be removed, or replaced by a rename. A hard link needs no room.
    pub fn keep_file(&self, store: &Store, file: &Entry) -> io::Result<()> {
        let place = self.path.join(inner_name(store, &file.path));
        make_parent(&place)?;
        // Through its other name, a linked file could still be changed.
        let may_link = file.link_group == 0 || file.is_lost();
        if may_link && fs::hard_link(&file.path, &place).is_ok() {
            return Ok(());
        }
        match file.kind {
            Kind::Link => os::fs::create_link(&fs::read_link(&file.path)?, &place),
            _ => fs::copy(&file.path, place).map(drop),
        }
    }

    /// Keeps a version that only the store has, in the first of `earlier-1`, `earlier-2`… that has room for its name.
    pub fn keep_version(&self, store: &Store, version: &Entry) -> io::Result<()> {
        if !version.has_content() || version.is_lost() {
            return Ok(());
        }
        let is_free = |place: &PathBuf| {
            place.symlink_metadata().is_err()
                && !place.ancestors().any(|above| above.is_file() || above.is_symlink())
        };
        let mut places = (1..u16::MAX)
            .map(|number| self.path.join(format!("earlier-{number}")).join(inner_name(store, &version.path)));
        let (place, content) =
            (places.find(is_free).ok_or(io::ErrorKind::AlreadyExists)?, store.object(&version.content));
        make_parent(&place)?;
        match version.kind {
            Kind::Link => os::fs::create_link(&os::fs::path_from_bytes(&fs::read(content)?), &place),
            _ => fs::copy(content, place).map(drop),
        }
    }
}
