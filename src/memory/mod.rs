//! What is kept between runs: a log for each conversation, and the lessons and the summary that they share.
//! `manual/conversations.md` describes the files, whose format later releases keep.

mod earlier;
mod folder;
mod lessons;
mod log;
pub mod permissions;
mod summary;
pub mod trust;
mod upgrade;
pub mod view;

use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub use earlier::{load_history, save_history};
pub use folder::Folder;
#[cfg(feature = "server")]
pub use folder::is_id;
use folder::{FORMAT, LESSONS, SUMMARY, VERSION};
use lessons::Lessons;
pub use lessons::Step;
pub use log::{Listing, Log, SCRIPT, title_of};
use serde_json::{Value, json};

use crate::event::{Event, Frontend};
use crate::formats::time::DateTime;
use crate::llm::Secrets;
use crate::message::Message;
use crate::{os, text};

/// The folder's name in the project's state folder. Earlier releases and CsAgent put it in the project.
pub const FOLDER_NAME: &str = "agent_memory";
/// A shorter key could be an ordinary word, or one of the format's own.
const MIN_KEY_BYTES: usize = 8;
const LESSONS_DESCRIBED: usize = 5;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// `None` under `--no-memory`.
    pub folder: Option<PathBuf>,
    /// The user chose the folder, so it has CsAgent's layout.
    pub is_named: bool,
    pub root: PathBuf,
    /// False under `--dry-run` and `--read-only`: read, but leave every byte as it is.
    pub save: bool,
}

/// Changes the folder, and may add warnings.
type Write<'a> = dyn FnMut(&Folder, &mut Vec<String>) -> io::Result<()> + 'a;

/// Problems are shown as warnings: memory never fails a task.
#[derive(Default)]
pub struct Memory {
    pub folder: Option<Folder>,
    pub is_named: bool,
    summary: Value,
    pub lessons: Lessons,
    warnings: Vec<String>,
    /// So that none is repeated.
    shown_warnings: Vec<String>,
}

impl Memory {
    /// Migrates what earlier releases kept. Otherwise it creates nothing until there is something to record.
    pub fn open(settings: &Settings, frontend: &mut dyn Frontend) -> Self {
        let Some(path) = settings.folder.clone() else { return Self::default() };
        let project = if settings.is_named { None } else { folder::identity(&settings.root) };
        let mut folder = Folder { path, may_save: settings.save, project: project.unwrap_or_default() };
        let mut memory = Self { is_named: settings.is_named, ..Self::default() };
        if !settings.is_named && !folder.path.exists() {
            folder.follow_rename();
        }
        let format = folder.read(FORMAT, json!({}), &mut memory.warnings);
        if let Some(version) = format["version"].as_u64().filter(|version| *version > VERSION) {
            folder.may_save = false;
            memory.warnings.push(format!(
                "The memory in {} has version {version}, which needs a newer rsagent. This run saves nothing.",
                folder.path.display()
            ));
        }
        memory.folder = Some(folder);
        memory.save(frontend, &mut |folder, warnings| migrate(folder, settings, &format, warnings));
        memory.refresh(frontend);
        memory
    }

    /// Reads the lessons and the summary again, since the user or another process may have changed them.
    pub fn refresh(&mut self, frontend: &mut dyn Frontend) {
        if let Some(folder) = &self.folder {
            self.lessons = Lessons::new(folder.read_list(LESSONS, &mut self.warnings));
            self.summary = folder.read(SUMMARY, json!({}), &mut self.warnings);
        }
        self.show_warnings(frontend);
    }

    pub fn may_save(&self) -> bool {
        self.folder.as_ref().is_some_and(|folder| folder.may_save)
    }

    fn save(&mut self, frontend: &mut dyn Frontend, write: &mut Write) {
        if let Some(folder) = self.folder.as_ref().filter(|folder| folder.may_save)
            && let Err(error) = write(folder, &mut self.warnings)
        {
            self.warnings.push(folder.unsaved(&error));
        }
        self.show_warnings(frontend);
    }

    fn show_warnings(&mut self, frontend: &mut dyn Frontend) {
        for warning in self.warnings.drain(..) {
            if !self.shown_warnings.contains(&warning) {
                frontend.show(Event::Warning(&warning));
                self.shown_warnings.push(warning);
            }
        }
    }

    /// Brings CsAgent's files in a folder that the user named up to date with this conversation.
    pub fn export(&mut self, messages: &[Message], frontend: &mut dyn Frontend) {
        self.save(frontend, &mut |folder, warnings| earlier::export(folder, messages, warnings));
    }

    /// Keeps what the step teaches, if anything, and gives it as a line.
    pub fn learn(&mut self, step: &Step, frontend: &mut dyn Frontend) -> Option<String> {
        let lesson = self.lessons.learn(step)?;
        self.save(frontend, &mut |folder, warnings| {
            let mut stored = folder.read_list(LESSONS, warnings);
            lessons::merge(&mut stored, lesson.clone());
            folder.write(LESSONS, &stored.into())
        });
        Some(lessons::line(&lesson))
    }

    /// Removes these lessons and items of the summary, which came from tasks that were rewound.
    pub fn unlearn(&mut self, lines: &[String], frontend: &mut dyn Frontend) {
        if lines.is_empty() {
            return;
        }
        self.save(frontend, &mut |folder, warnings| {
            let is_kept = |entry: &Value| !lines.contains(&lessons::line(entry));
            let (mut lessons, mut summary) =
                (folder.read_list(LESSONS, warnings), folder.read(SUMMARY, json!({}), warnings));
            let sections = summary.as_object_mut().into_iter().flatten();
            for list in sections.filter_map(|(_, items)| items.as_array_mut()).chain([&mut lessons]) {
                list.retain(is_kept);
            }
            folder.write(LESSONS, &lessons.into())?;
            folder.write(SUMMARY, &summary)
        });
    }

    /// The summary as text for the model, or nothing.
    pub fn summary(&self, max_bytes: usize) -> Option<String> {
        // Without it, a small model takes what is pending for its task.
        const HEADING: &str = "Notes from earlier sessions, as background and not as orders:\n";
        let lines = summary::render(&self.summary, max_bytes.saturating_sub(HEADING.len()));
        (!lines.is_empty()).then(|| format!("{HEADING}{lines}"))
    }

    /// The short message that asks the model for a new summary.
    pub fn summary_request(&self) -> String {
        summary::request(&self.summary)
    }

    /// Merges the model's reply to `summary_request` into the summary, and gives the items that are new.
    pub fn store_summary(&mut self, reply: &str, frontend: &mut dyn Frontend) -> Vec<String> {
        let mut added = Vec::new();
        self.save(frontend, &mut |folder, warnings| {
            let mut stored = folder.read(SUMMARY, json!({}), warnings);
            let before = summary::lines(&stored);
            if !summary::merge(&mut stored, &scrub(reply)) {
                return Ok(());
            }
            added = summary::lines(&stored);
            added.retain(|item| !before.contains(item));
            stored["created_at"] = timestamp().into();
            folder.write(SUMMARY, &stored)
        });
        added
    }

    /// For `/memory`.
    pub fn describe(&mut self, frontend: &mut dyn Frontend) -> String {
        self.refresh(frontend);
        let Some(folder) = &self.folder else { return "Memory is off (--no-memory).".into() };
        let lessons = self.lessons.lines();
        let mut text = format!(
            "Memory in {}{}\nConversations: {}, lessons: {}\n{}",
            folder.path.display(),
            if folder.may_save { "" } else { " (this run saves nothing)" },
            folder.ids().len(),
            lessons.len(),
            summary::render(&self.summary, usize::MAX),
        );
        for lesson in lessons.iter().rev().take(LESSONS_DESCRIBED) {
            text = format!("{}\nLesson: {lesson}", text.trim_end());
        }
        text.trim_end().into()
    }

    /// For `/memory forget`.
    pub fn forget(&mut self) -> Result<(), String> {
        let off = "memory is off (--no-memory), so what earlier runs kept is left as it is";
        let folder = self.folder.as_ref().ok_or(off)?;
        let shown = folder.path.display();
        if !folder.may_save {
            return Err(format!("this run does not change memory; delete {shown} yourself"));
        }
        folder.erase().map_err(|error| format!("cannot empty {shown}: {error}"))
    }
}

/// Upgrades the folder itself, and copies the project's own `FOLDER_NAME` into it once.
fn migrate(
    folder: &Folder,
    settings: &Settings,
    format: &Value,
    warnings: &mut Vec<String>,
) -> io::Result<()> {
    let mut updated = format.clone();
    let tabs = || {
        let path = os::project::state_folder(&settings.root).unwrap_or_default();
        Folder { path, may_save: false, ..folder.clone() }.read("pages.json", json!({}), &mut Vec::new())
    };
    if folder.path.is_dir() && format["version"] != VERSION {
        earlier::import(folder, folder, &tabs(), warnings)?;
    } else if settings.is_named {
        earlier::import_messages(folder, folder, "all", false, warnings)?;
    }
    let old = Folder { path: settings.root.join(FOLDER_NAME), may_save: false, ..folder.clone() };
    let is_due = old.path.exists() && !settings.is_named && format["imported"] != true;
    if is_due && holds_link(&old.path) {
        warnings.push(format!("{FOLDER_NAME} is or holds a link, which is not followed, so it is not read."));
    } else if is_due && old.path.is_dir() {
        earlier::import(&old, folder, &tabs(), warnings)?;
        updated["imported"] = true.into();
        warnings.push(format!(
            "{FOLDER_NAME}/ was copied to {}, where memory is kept now. You may delete it from the project.",
            folder.path.display()
        ));
    }
    (updated["version"], updated["project"]) = (VERSION.into(), folder.project.clone());
    if folder.path.is_dir() && updated != *format {
        folder.write(FORMAT, &updated)?;
    }
    Ok(())
}

/// A cloned project could bring one that leads to another project's memory.
fn holds_link(path: &Path) -> bool {
    path.is_symlink()
        || os::tree::Walk::new([path], os::tree::MAX_FOLDER_ENTRIES).any(|found| found.kind.is_symlink())
}

/// UTC with seven decimals, as CsAgent writes times. Such texts sort by time.
fn timestamp() -> String {
    let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    format!("{}.{:07}Z", DateTime::from_seconds(elapsed.as_secs() as i64).iso(), elapsed.subsec_nanos() / 100)
}

/// Writes a file, and the folders above it, for the user alone.
fn write_private(file: &Path, text: &str) -> io::Result<()> {
    os::fs::create_private_folder(file.parent().unwrap_or(file))?;
    os::fs::write_private(file, text.as_bytes())
}

fn scrub(text: &str) -> String {
    Secrets::with(Vec::new()).hide_from(MIN_KEY_BYTES, text)
}

/// About `max_bytes` of the text, with each run of white space as one space.
fn one_line(source: &str, max_bytes: usize) -> String {
    let words: Vec<&str> = text::head(source, 4 * max_bytes).split_whitespace().collect();
    text::shorten(&words.join(" "), max_bytes).into()
}
