//! Keeps the record of the running task: by path around a file tool, and by snapshots around a program.
//! Whatever is needed to finish the record is on the disk before each change, for a later process to find.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::entry::{self, Doubt, Entry, Kind};
use super::findings::{Comparison, Findings};
use super::kept::KeptFolder;
use super::record::{self, Change, Record};
use super::snapshot::{Snapshot, WATCHED};
use super::store::{self, OpenFolder, Store};
use super::walk::{self, Look, Scope, Walk};
use super::{legacy, restore};
use crate::os::{self, cancel};
use crate::text::stable_hash;

/// In the open folder, while a task that has had an effect is running.
const RECORD: &str = "record";

#[derive(Default)]
pub struct Recorder {
    /// The folder that holds every project's checkpoints.
    pub all_projects: Option<PathBuf>,
    root: PathBuf,
    /// rsagent's settings and memory.
    protected: Vec<PathBuf>,
    /// The running task's, or the last one's.
    pub record: Record,
    /// The disk holds an older record. Only the snapshot beside it can then make up the difference.
    is_unsaved: bool,
    /// From the task's first effect to its end, or for as long as the watch lasts.
    open: Option<OpenFolder>,
    /// How the folders stood before the program that may be changing them.
    watched: Option<Snapshot>,
    /// How far the changes that the watch finds are the task's. With `None` only an earlier task's job is alive: they
    /// are not recorded, but the originals are put aside.
    pub suspect: Option<Doubt>,
    /// Folders that were found to be past the limits.
    too_large: Vec<PathBuf>,
}

/// What a checkpoint could not bring back.
#[derive(Clone, Default)]
pub struct Coverage {
    pub uncovered: Vec<PathBuf>,
    /// Safe from being deleted or replaced, but not from being overwritten.
    pub linked: Vec<PathBuf>,
    /// Why no checkpoint can be taken at all.
    pub unrecorded: Option<String>,
}

impl Coverage {
    fn none(scope: &Scope, reason: String) -> Self {
        Self { uncovered: scope.folders.clone(), linked: Vec::new(), unrecorded: Some(reason) }
    }
}

impl Recorder {
    pub fn new(root: &Path, undo_folder: Option<PathBuf>, protected: &[PathBuf]) -> Self {
        let all_projects =
            undo_folder.or_else(|| os::fs::resolve(&os::fs::state_folder()?.join("undo")).ok());
        Self { all_projects, root: root.into(), protected: protected.into(), ..Self::default() }
    }

    /// The project's folder in version 1, and its folder now.
    fn folders(&self) -> Option<[PathBuf; 2]> {
        let name = format!("{:016x}", stable_hash(self.root.as_os_str().as_encoded_bytes()));
        let old = self.all_projects.as_ref()?.join(name);
        Some([old.clone(), old.with_extension("checkpoints")])
    }

    /// Locks the store, and finishes what dead processes left in it. `None` when there is none yet.
    pub fn existing_store(&self) -> io::Result<Option<Store>> {
        match self.folders().filter(|folders| folders.iter().any(|folder| folder.exists())) {
            Some(folders) => self.enter(&folders).map(Some),
            None => Ok(None),
        }
    }

    pub fn has_unfinished_work(&self) -> bool {
        self.folders().is_some_and(|[_, folder]| !store::listing(&folder.join("open")).is_empty())
    }

    fn enter(&self, [old, folder]: &[PathBuf; 2]) -> io::Result<Store> {
        let mut store = Store::lock(folder, &self.root)?;
        legacy::adopt(&mut store, old, &self.root)?;
        let own = self.open.as_ref().map(|open| &open.path);
        for path in store::listing(&folder.join("open")).into_iter().filter(|path| Some(path) != own) {
            if let Some(abandoned) = OpenFolder::abandoned(path) {
                cancel::shielded(|| self.recover(&mut store, abandoned))?;
            }
        }
        Ok(store)
    }

    /// The store, or why this user has none. A full disk is not such a reason, but an error.
    pub fn store(&self) -> io::Result<Result<Store, String>> {
        let Some(folders) = self.folders() else {
            return Ok(Err("neither HOME nor XDG_STATE_HOME is set".into()));
        };
        let refusals = [ErrorKind::PermissionDenied, ErrorKind::ReadOnlyFilesystem];
        match os::fs::create_private_folder(&folders[1]) {
            Err(error) if refusals.contains(&error.kind()) => {
                Ok(Err(format!("{} cannot be made: {error}", folders[1].display())))
            }
            made => made.and_then(|()| self.enter(&folders)).map(Ok),
        }
    }

    pub fn begin_task(&mut self, conversation: &str, title: String) {
        self.record =
            Record { title, conversation: conversation.into(), started: entry::now(), ..Record::default() };
    }

    /// Writes the record into the open folder, and gives that.
    fn save(&mut self, store: &mut Store) -> io::Result<PathBuf> {
        let open = match &self.open {
            Some(open) => open,
            None => self.open.insert(OpenFolder::create(store)?),
        };
        self.is_unsaved = true;
        self.record.write(store, &open.path.join(RECORD))?;
        self.is_unsaved = false;
        Ok(open.path.clone())
    }

    /// Keeps what is at the paths, before a file tool changes them. `settle` must follow. Gives the folder in which
    /// files that are too large for the store were put aside, if there are any.
    pub fn announce(&mut self, paths: &[PathBuf]) -> io::Result<Option<PathBuf>> {
        let Ok(mut store) = self.store()? else { return Ok(None) };
        let mut found = paths.iter().map(|path| store.observe(path)).collect::<io::Result<Vec<_>>>()?;
        entry::sort(&mut found);
        entry::note_links_among(&mut found);
        let kept = KeptFolder::new(&store);
        found.iter().filter(|file| file.is_lost()).try_for_each(|file| kept.keep_file(&store, file))?;
        let pending =
            |before: Entry| Change { after: Entry::bare(before.path.clone(), Kind::Pending), before };
        self.record.add(found.into_iter().map(pending).collect(), record::surely_follows);
        store.make_reserve();
        self.save(&mut store)?;
        Ok(kept.is_used().then_some(kept.path))
    }

    /// Why these folders can have no checkpoint, where that shows without a look at them.
    fn objection(&self, scope: &Scope) -> Option<String> {
        let home = os::fs::resolved_home();
        let holds_home =
            |folder: &PathBuf| folder.parent().is_none() || home.iter().any(|home| home.starts_with(folder));
        if scope.folders.iter().any(holds_home) {
            return Some("a whole home folder is never checkpointed".into());
        }
        let (files, gibibytes, seconds) =
            (walk::MAX_ENTRIES, walk::MAX_READ_BYTES >> 30, walk::MAX_LISTING_TIME.as_secs());
        (self.too_large == scope.folders).then(|| {
            format!(
                "the folder is past a checkpoint's limits of {files} files, {gibibytes} GiB and {seconds} s"
            )
        })
    }

    fn past_limits(&mut self, scope: &Scope) -> io::Result<Coverage> {
        if cancel::requested() {
            return Err(ErrorKind::Interrupted.into());
        }
        self.too_large = scope.folders.clone();
        Ok(Coverage::none(scope, self.objection(scope).unwrap_or_default()))
    }

    /// What `watch` would not cover, as far as shows without reading or storing anything.
    pub fn foresee(&mut self, scope: &Scope) -> io::Result<Coverage> {
        if let Some(reason) = self.objection(scope) {
            return Ok(Coverage::none(scope, reason));
        }
        let Some(walk) = Walk::over(scope, &[], Look::Survey) else { return self.past_limits(scope) };
        let is_large = |entry: &Entry| {
            entry.kind == Kind::Guarded || entry.size > store::MAX_FILE_BYTES && !entry.is_git()
        };
        let uncovered = walk.entries.into_iter().filter(is_large).map(|entry| entry.path).collect();
        Ok(Coverage { uncovered, ..Coverage::default() })
    }

    /// Takes a snapshot before a program runs, unless `settle` has just left one. `settle` must follow.
    pub fn watch(&mut self, scope: &Scope) -> io::Result<Coverage> {
        let mut store = match self.store()? {
            Ok(store) => store,
            Err(reason) => return Ok(Coverage::none(scope, reason)),
        };
        if let Some(reason) = self.objection(scope) {
            return Ok(Coverage::none(scope, reason));
        }
        store.make_reserve();
        let folder = match &self.open {
            Some(open) if !self.is_unsaved && open.path.join(RECORD).exists() => open.path.clone(),
            _ => self.save(&mut store)?,
        };
        let snapshot = match self.watched.take().filter(|watched| watched.folders == scope.folders) {
            Some(watched) => watched,
            None => {
                let saved = Snapshot::saved(&store);
                let Some(taken) = Snapshot::take(&mut store, scope, &saved)? else {
                    return self.past_limits(scope);
                };
                taken.hold(&mut store, &saved, &folder)?;
                taken
            }
        };
        // Undo needs no original of what the task itself has made, such as a large program that it builds again.
        let made = self.record.by_path().filter(|changes| changes[0].before.kind == Kind::Absent);
        let made: Vec<_> =
            made.map(|changes| &changes[changes.len() - 1].after).filter(|left| left.is_lost()).collect();
        let mut uncovered = snapshot.uncovered();
        uncovered
            .retain(|path| !made.iter().any(|left| left.path == *path && left.is_like(&Entry::at(path))));
        let coverage = Coverage { uncovered, linked: snapshot.linked_packs(), unrecorded: None };
        self.watched = Some(snapshot);
        Ok(coverage)
    }

    /// Only on Unix is there a keeper to hold it.
    pub fn lock_for_programs(&self) -> Option<fs::File> {
        if cfg!(unix) { self.open.as_ref()?.lock_for_programs() } else { None }
    }

    /// Ends the watch with no second look, so that what the user does next is not taken for the task's.
    pub fn look_away(&mut self) {
        if let Some(open) = self.watched.take().and(self.open.as_ref()) {
            let _ = fs::remove_file(open.path.join(WATCHED));
        }
    }

    /// Notes that a program runs with no checkpoint.
    pub fn note_gap(&mut self, sentence: String) -> io::Result<()> {
        self.record.gap = sentence;
        match self.store()? {
            Ok(mut store) => self.save(&mut store).map(drop),
            Err(_) => Ok(()),
        }
    }

    pub fn is_unsettled(&self) -> bool {
        self.watched.is_some() || self.record.changes.iter().any(|change| change.after.kind == Kind::Pending)
    }

    /// Records what has changed since `announce` or `watch`. With `goes_on`, the watch does not end. Also gives the
    /// folder in which originals were put aside, if the changes are not the task's.
    pub fn settle(&mut self, left_out: &[PathBuf], goes_on: bool) -> io::Result<(Findings, Option<PathBuf>)> {
        let Ok(mut store) = self.store()? else { return Ok(Default::default()) };
        let announced = self.record.resolve_pending(&mut store, Doubt::None);
        if !announced.is_empty() {
            self.save(&mut store)?;
        }
        let (Some(earlier), Some(open)) = (&self.watched, &self.open) else { return Ok(Default::default()) };
        let (later, open) = (earlier.take_again(&mut store, left_out)?, open.path.clone());
        let (doubt, protected) = (self.suspect.unwrap_or(Doubt::Unattended), &self.protected);
        let findings =
            Comparison { earlier, later: &later, doubt, announced: &announced, protected, open: &open }
                .findings(&mut store);
        let mut aside = None;
        if self.suspect.is_none() {
            aside = Some(put_aside(&store, &findings)?);
        } else if !findings.record.is_empty() || later.is_partial {
            add(&mut self.record, &findings, &later);
            // They are in the record now, and must not be found again if this fails.
            self.watched = None;
            self.save(&mut store)?;
        }
        self.watched = None;
        if goes_on {
            let saved = Snapshot::saved(&store);
            later.hold(&mut store, &saved, &open)?;
            self.watched = Some(later);
        } else {
            let _ = fs::remove_file(open.join(WATCHED));
        }
        Ok((findings, aside))
    }

    /// Makes the settled record the newest task. After a failure, the next use of the store does that.
    pub fn end_task(&mut self, is_settled: bool) -> io::Result<()> {
        self.record.drop_unchanged();
        // Taken while the folder is still ours, or it would be finished as a dead process's.
        let store = if self.open.is_some() && is_settled { Some(self.store()) } else { None };
        let (open, watched) = (self.open.take(), self.watched.take());
        let (Some(Ok(mut store)), Some(open)) = (store.transpose()?, open) else { return Ok(()) };
        if open.path.join(RECORD).exists() {
            close(&mut store, &self.record, &open)?;
        }
        if watched.is_some() {
            (self.open, self.watched) = (Some(open), watched);
        } else {
            open.remove()?;
        }
        store.prune()
    }

    fn recover(&self, store: &mut Store, open: OpenFolder) -> io::Result<()> {
        restore::take_back(store, &open)?;
        let mut record = Record::read(&open.path.join(RECORD)).ok();
        let announced = match &mut record {
            Some(record) => record.resolve_pending(store, Doubt::DuringCommand),
            None => Vec::new(),
        };
        if let Some(earlier) = &Snapshot::held_in(&open.path) {
            let later = &earlier.take_again(store, &[])?;
            let (doubt, protected) = (Doubt::Unattended, &self.protected);
            let comparison =
                Comparison { earlier, later, doubt, announced: &announced, protected, open: &open.path };
            let findings = comparison.findings(store);
            match &mut record {
                Some(record) => {
                    add(record, &findings, later);
                    record.note =
                        "That task was killed, so all changes up to the next start may be its own.\n".into();
                }
                None => drop(put_aside(store, &findings)?),
            }
        }
        if let Some(mut record) = record {
            open.clear_litter(&record.paths());
            record.drop_unchanged();
            close(store, &record, &open)?;
        }
        open.remove()?;
        store.prune()
    }
}

fn add(record: &mut Record, findings: &Findings, later: &Snapshot) {
    record.add(findings.record.changes.clone(), record::surely_follows);
    if later.is_partial {
        record.gap =
            "Its commands made more files than a checkpoint holds, and those are not recorded.".into();
    }
}

fn put_aside(store: &Store, findings: &Findings) -> io::Result<PathBuf> {
    let kept = KeptFolder::new(store);
    findings.record.changes.iter().try_for_each(|change| kept.keep_version(store, &change.before))?;
    Ok(kept.path)
}

fn close(store: &mut Store, record: &Record, open: &OpenFolder) -> io::Result<()> {
    let file = open.path.join(RECORD);
    if record.is_empty() {
        return fs::remove_file(file);
    }
    record.write(store, &file)?;
    store.add_task(&file)
}
