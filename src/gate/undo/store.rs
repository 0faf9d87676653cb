//! One project's checkpoints on disk. Every use holds the lock, and writes down all that it refers to before it
//! lets go, so processes can share it.
//!
//!     objects/ID       each content once, as it is
//!     snapshot         a recent look at the folders, which saves reading unchanged files again
//!     tasks/N.done     what a task changed; N.undone after undo, and N.steps for what that undo did
//!     kept/TIME/       what an undo, a redo or a job replaced, as plain files under their own names
//!     reserve          room that is given up when the disk is full, so that a record can still be written
//!     open/TAG/        the files of a task or an undo that is under way, or was when its process died

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::entry::{self, Entry, Kept, Kind, Role};
use super::sha1::{self, BlobHasher, Id};
use crate::os::{self, cancel};

pub const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_TASKS: usize = 50;
const MAX_STORE_BYTES: u64 = 2 << 30;
const MAX_AGE: Duration = Duration::from_secs(30 * 86_400);
/// Unused contents are looked for once this much has been added, or this long has passed.
const SWEEP_BYTES: u64 = 32 << 20;
const SWEEP_INTERVAL: Duration = Duration::from_secs(86_400);
const LOCK_WAIT: Duration = Duration::from_secs(120);
const PROGRAMS_WAIT: Duration = Duration::from_secs(4);
/// More new files than this are quicker to flush with their whole file system.
const MAX_SINGLE_FLUSHES: usize = 64;
const PIECE_BYTES: usize = 64 << 10;
const RESERVE_BYTES: usize = 1 << 20;
/// One of git's packs is copied up to this size, where it cannot be linked.
const MAX_PACK_BYTES: u64 = 1 << 30;
/// All that the store of version 1 has beside its copies.
pub const JOURNAL: &str = "journal.jsonl";
pub const STEPS: &str = "steps";

pub struct Store {
    pub folder: PathBuf,
    /// The working folder.
    pub root: PathBuf,
    /// Contents that may not have reached the disk yet.
    unflushed: Vec<PathBuf>,
    added_bytes: u64,
    piece: Vec<u8>,
    _lock: File,
}

/// A task's file in `tasks`.
pub struct TaskFile {
    pub path: PathBuf,
    pub number: u64,
    pub is_undone: bool,
}

impl TaskFile {
    fn remove(&self) -> io::Result<()> {
        let _ = fs::remove_file(self.path.with_extension(STEPS));
        fs::remove_file(&self.path)
    }
}

/// The entries of a folder that may not exist, in order.
pub fn listing(folder: &Path) -> Vec<PathBuf> {
    let children = os::tree::children(folder, usize::MAX).unwrap_or_default();
    children.into_iter().map(|child| child.path).collect()
}

fn is_older(path: &Path, age: Duration) -> bool {
    let changed = path.metadata().and_then(|found| found.modified());
    changed.is_ok_and(|changed| changed.elapsed().is_ok_and(|elapsed| elapsed > age))
}

/// Windows cannot open a folder, and some file systems cannot flush one.
pub fn flush_folder(folder: &Path) {
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
}

fn flush_file(path: &Path) -> io::Result<()> {
    File::options().write(true).open(path)?.sync_data()
}

fn create_private(path: &Path) -> io::Result<File> {
    let _ = fs::remove_file(path);
    os::fs::open_private_append(path)
}

/// What stands for the content of one of git's objects.
fn name_id(object: &Entry) -> Id {
    let name: PathBuf = object.path.iter().rev().take(2).collect();
    sha1::id_of(format!("git object {} {}", name.display(), object.size).as_bytes())
}

impl Store {
    pub fn lock(folder: &Path, root: &Path) -> io::Result<Self> {
        for part in ["objects", "tasks", "open"] {
            os::fs::create_private_folder(&folder.join(part))?;
        }
        let (lock, start) = (File::create(folder.join("lock"))?, Instant::now());
        // A file system without locks still serves one process.
        while let Err(TryLockError::WouldBlock) = lock.try_lock() {
            if start.elapsed() > LOCK_WAIT || !cancel::sleep(cancel::SLICE / 10) {
                return Err(io::Error::other("another rsagent is using them"));
            }
        }
        let (unflushed, piece) = (Vec::new(), vec![0; PIECE_BYTES]);
        Ok(Self { folder: folder.into(), root: root.into(), unflushed, added_bytes: 0, piece, _lock: lock })
    }

    pub fn object(&self, id: &Id) -> PathBuf {
        self.folder.join("objects").join(sha1::hex(id))
    }

    /// Where a content is written before it gets its name.
    fn incoming(&self) -> PathBuf {
        self.folder.join("objects").join("incoming")
    }

    /// What is at the path now, with its content kept unless it is too large.
    pub fn observe(&mut self, path: &Path) -> io::Result<Entry> {
        let mut entry = Entry::at(path);
        self.keep(&mut entry, MAX_FILE_BYTES, &[])?;
        Ok(entry)
    }

    /// `observe` for a change that has happened already, so a full disk only leaves the content lost.
    pub fn observe_leniently(&mut self, path: &Path, role: Role) -> Entry {
        let mut entry = Entry { role, ..Entry::at(path) };
        if role == Role::GitObject && entry.kind == Kind::File {
            self.keep_by_name(&mut entry, true);
        } else {
            let _ = self.keep(&mut entry, MAX_FILE_BYTES, &[]);
        }
        entry
    }

    /// Keeps one of git's objects, or leaves it lost. A link costs nothing, but only a copy survives a program that
    /// overwrites the object in place.
    pub fn keep_by_name(&mut self, entry: &mut Entry, prefers_copy: bool) {
        let (id, incoming) = (name_id(entry), self.incoming());
        let stored = self.object(&id);
        let is_there =
            self.holds(&id, entry.size) || !prefers_copy && fs::hard_link(&entry.path, &stored).is_ok();
        if !is_there {
            let copied = create_private(&incoming)
                .and_then(|mut copy| io::copy(&mut File::open(&entry.path)?.take(MAX_PACK_BYTES), &mut copy));
            if copied.ok() != Some(entry.size) || self.admit(&incoming, &id, entry.size).is_err() {
                let _ = fs::remove_file(incoming);
                return;
            }
        }
        let is_linked = stored.metadata().is_ok_and(|found| os::fs::Inode::of(&found).names > 1);
        (entry.content, entry.kept) = (id, if is_linked { Kept::LinkedByName } else { Kept::CopiedByName });
    }

    /// The content, unless it is lost or over `max_bytes`.
    pub fn bytes_of(&self, entry: &Entry, max_bytes: u64) -> Option<Vec<u8>> {
        let is_readable = entry.kept == Kept::InStore && entry.size <= max_bytes;
        if is_readable { fs::read(self.object(&entry.content)).ok() } else { None }
    }

    /// Reads what `entry` stands for, and copies it unless it is one of the `known` contents. A file that is
    /// unreadable or over `max_bytes` stays lost; only a failure to write is an error.
    pub fn keep(&mut self, entry: &mut Entry, max_bytes: u64, known: &[(Id, Kept)]) -> io::Result<()> {
        if matches!(entry.kind, Kind::File | Kind::Folder) {
            let attributes = os::fs::attributes(&entry.path);
            if !attributes.is_empty() {
                entry.attributes = self.keep_bytes(&attributes)?;
            }
        }
        let found = match entry.kind {
            Kind::Link => match fs::read_link(&entry.path) {
                Ok(target) => Some((self.keep_bytes(target.as_os_str().as_encoded_bytes())?, Kept::InStore)),
                Err(_) => None,
            },
            Kind::File if entry.size <= MAX_FILE_BYTES => {
                let mut id = None;
                if !known.is_empty() {
                    id = self.pour(&entry.path, entry.size, &mut io::sink())?;
                }
                match known.iter().find(|(known, _)| Some(*known) == id) {
                    None if entry.size <= max_bytes => self.copy(entry)?.map(|id| (id, Kept::InStore)),
                    found => found.copied(),
                }
            }
            _ => None,
        };
        (entry.content, entry.kept) = found.unwrap_or_default();
        Ok(())
    }

    /// Passes the first `size` bytes of a file on, and gives their id. `None` when they cannot be read.
    pub fn pour(&mut self, path: &Path, size: u64, out: &mut dyn Write) -> io::Result<Option<Id>> {
        let Ok(file) = File::open(path) else { return Ok(None) };
        let (mut file, mut hasher) = (file.take(size), BlobHasher::new(size));
        while file.limit() > 0 {
            let Ok(length @ 1..) = file.read(&mut self.piece) else { return Ok(None) };
            hasher.write(&self.piece[..length]);
            out.write_all(&self.piece[..length])?;
        }
        Ok(Some(hasher.finish()))
    }

    fn copy(&mut self, entry: &Entry) -> io::Result<Option<Id>> {
        let incoming = self.incoming();
        let id = self.pour(&entry.path, entry.size, &mut create_private(&incoming)?);
        match id {
            Ok(Some(id)) if !self.holds(&id, entry.size) => self.admit(&incoming, &id, entry.size)?,
            _ => drop(fs::remove_file(incoming)),
        }
        // A full disk does not matter if the content is here already.
        id.or_else(|error| match self.pour(&entry.path, entry.size, &mut io::sink())? {
            Some(id) if self.holds(&id, entry.size) => Ok(Some(id)),
            _ => Err(error),
        })
    }

    pub fn keep_bytes(&mut self, bytes: &[u8]) -> io::Result<Id> {
        let (id, incoming) = (sha1::id_of(bytes), self.incoming());
        if !self.holds(&id, bytes.len() as u64) {
            create_private(&incoming)?.write_all(bytes)?;
            self.admit(&incoming, &id, bytes.len() as u64)?;
        }
        Ok(id)
    }

    /// A power cut can leave a file that has its name but not its bytes.
    fn holds(&self, id: &Id, size: u64) -> bool {
        self.object(id).metadata().is_ok_and(|found| found.len() == size)
    }

    fn admit(&mut self, incoming: &Path, id: &Id, size: u64) -> io::Result<()> {
        fs::rename(incoming, self.object(id))?;
        self.unflushed.push(self.object(id));
        self.added_bytes += size;
        Ok(())
    }

    /// Replaces a file that refers to contents, once those are on the disk, and flushes it too.
    pub fn write(&mut self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let unflushed = std::mem::take(&mut self.unflushed);
        if !unflushed.is_empty() {
            if unflushed.len() <= MAX_SINGLE_FLUSHES || !os::fs::flush_file_system(&self.folder) {
                unflushed.iter().try_for_each(|object| flush_file(object))?;
            }
            flush_folder(&self.folder.join("objects"));
            let added = std::mem::take(&mut self.added_bytes);
            // The tally only times the next sweep.
            let _ = os::fs::open_private_append(&self.folder.join("added"))
                .and_then(|mut tally| writeln!(tally, "{added}"));
        }
        let incoming = self.folder.join("incoming");
        if create_private(&incoming)?.write_all(bytes).is_err() {
            self.give_up_reserve();
            create_private(&incoming)?.write_all(bytes)?;
        }
        flush_file(&incoming)?;
        fs::rename(incoming, path)?;
        flush_folder(path.parent().unwrap_or(path));
        Ok(())
    }

    pub fn make_reserve(&self) {
        let reserve = self.folder.join("reserve");
        if !reserve.exists() && fs::write(&reserve, vec![0; RESERVE_BYTES]).is_err() {
            self.give_up_reserve();
        }
    }

    pub fn give_up_reserve(&self) {
        let _ = fs::remove_file(self.folder.join("reserve"));
    }

    /// Oldest first.
    pub fn tasks(&self) -> Vec<TaskFile> {
        let task = |path: PathBuf| {
            let number = path.file_stem()?.to_str()?.parse().ok()?;
            let state = path.extension().filter(|state| *state != STEPS)?;
            Some(TaskFile { is_undone: state == "undone", number, path })
        };
        listing(&self.folder.join("tasks")).into_iter().filter_map(task).collect()
    }

    /// Makes the file the newest task.
    pub fn add_task(&mut self, file: &Path) -> io::Result<()> {
        let number = self.tasks().last().map_or(1, |last| last.number.saturating_add(1));
        let folder = self.folder.join("tasks");
        fs::rename(file, folder.join(format!("{number:010}.done")))?;
        flush_folder(&folder);
        Ok(())
    }

    /// Drops the tasks past the limits, and now and then the contents that nothing refers to.
    pub fn prune(&mut self) -> io::Result<()> {
        let mut is_due = false;
        for (age, task) in self.tasks().iter().rev().enumerate() {
            let is_stale = is_older(&task.path, MAX_AGE);
            if age >= MAX_TASKS || is_stale {
                task.remove()?;
                is_due |= is_stale;
            }
        }
        for stale in listing(&self.folder.join("kept")).iter().filter(|kept| is_older(kept, MAX_AGE)) {
            fs::remove_dir_all(stale)?;
        }
        let (tally, swept) = (self.folder.join("added"), self.folder.join("swept"));
        let added = fs::read_to_string(&tally).unwrap_or_default();
        let added = added.lines().filter_map(|line| line.parse().ok()).fold(0, u64::saturating_add);
        if is_due || added > SWEEP_BYTES || !swept.exists() || is_older(&swept, SWEEP_INTERVAL) {
            self.sweep()?;
            self.remove_old_projects();
            fs::write(swept, "")?;
            fs::write(tally, "")?;
        }
        Ok(())
    }

    fn sweep(&self) -> io::Result<()> {
        let (mut used, mut used_bytes) = (BTreeSet::new(), 0u64);
        let mut take_in = |file: &Path, limit: u64| {
            let entries = fs::read(file).ok().and_then(|bytes| entry::decode(&bytes)).unwrap_or_default().1;
            let mut fresh = Vec::new();
            for entry in entries {
                let content = match entry.kept {
                    Kept::InStore => Some((entry.content, entry.size)),
                    // A large repository must not crowd out every task.
                    Kept::CopiedByName | Kept::LinkedByName => Some((entry.content, 0)),
                    Kept::Nowhere | Kept::InGit => None,
                };
                let attributes = (entry.attributes != Id::default()).then_some((entry.attributes, 0));
                for (id, size) in content.into_iter().chain(attributes) {
                    if used.insert(sha1::hex(&id)) {
                        used_bytes = used_bytes.saturating_add(size);
                        fresh.push(id);
                    }
                }
            }
            if used_bytes > limit {
                for id in fresh {
                    used.remove(&sha1::hex(&id));
                }
            }
            used_bytes <= limit
        };
        take_in(&self.folder.join("snapshot"), u64::MAX);
        for open in listing(&self.folder.join("open")) {
            for file in listing(&open) {
                take_in(&file, u64::MAX);
            }
        }
        for (age, task) in self.tasks().iter().rev().enumerate() {
            let limit = if age == 0 { u64::MAX } else { MAX_STORE_BYTES };
            if !take_in(&task.path, limit) || !take_in(&task.path.with_extension(STEPS), limit) {
                task.remove()?;
            }
        }
        for object in self.folder.join("objects").read_dir()?.flatten() {
            if !used.contains(&*object.file_name().to_string_lossy()) {
                fs::remove_file(object.path())?;
            }
        }
        Ok(())
    }

    fn remove_old_projects(&self) {
        for project in listing(self.folder.parent().unwrap_or(&self.folder)) {
            let is_stale = |mark: &str| is_older(&project.join(mark), MAX_AGE + SWEEP_INTERVAL);
            // Every use makes the lock anew, also an undo, whose kept folder must last from then on.
            if project != self.folder && (is_stale("lock") || is_stale(JOURNAL)) {
                let _ = fs::remove_dir_all(project);
            }
        }
    }
}

/// A folder in `open`, locked for as long as its process lives.
pub struct OpenFolder {
    pub path: PathBuf,
    lock: File,
}

impl OpenFolder {
    pub fn create(store: &Store) -> io::Result<Self> {
        let name = format!("{}-{:08x}", os::fs::process_tag(), os::random() as u32);
        let path = store.folder.join("open").join(name);
        fs::create_dir(&path)?;
        let lock = File::create(path.join("lock"))?;
        let _ = lock.try_lock();
        Ok(Self { path, lock })
    }

    /// For the programs of the folder's process to hold while they live.
    pub fn lock_for_programs(&self) -> Option<File> {
        File::create(self.path.join("programs")).ok().filter(|lock| lock.try_lock_shared().is_ok())
    }

    /// `None` while its process lives. Just after its death, its programs may still be ending.
    pub fn abandoned(path: PathBuf) -> Option<Self> {
        let is_held = |lock: &File| matches!(lock.try_lock(), Err(TryLockError::WouldBlock));
        let lock = File::create(path.join("lock")).ok().filter(|lock| !is_held(lock))?;
        let (programs, start) = (File::open(path.join("programs")), Instant::now());
        while programs.as_ref().is_ok_and(is_held) && start.elapsed() < PROGRAMS_WAIT {
            std::thread::sleep(cancel::SLICE / 10);
        }
        Some(Self { path, lock })
    }

    /// Removes the temporary files that its process left beside these paths.
    pub fn clear_litter(&self, paths: &[&Path]) {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        let prefix = format!("{}{}", os::fs::TEMPORARY_PREFIX, name.split('-').next().unwrap_or_default());
        let folders = paths.iter().flat_map(|path| path.ancestors().skip(1));
        let mut folders = folders.map(|folder| Entry::bare(folder.into(), Kind::Folder)).collect();
        entry::sort(&mut folders);
        for found in folders.iter().flat_map(|folder| os::fs::entries(&folder.path)) {
            if found.file_name().to_string_lossy().starts_with(&prefix) {
                let _ = fs::remove_file(found.path());
            }
        }
    }

    pub fn remove(self) -> io::Result<()> {
        // Windows does not remove a file that is open.
        drop(self.lock);
        fs::remove_dir_all(self.path)
    }
}
