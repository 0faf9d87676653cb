//! What keeps a model from replacing text that it has not seen, or replacing it with a placeholder.

use std::ops::RangeInclusive;

use super::edit;
use super::read::{self, Excerpt};
use crate::gate::{Change, Failure, ProjectPath};
use crate::text;
use crate::tools::Context;

/// A larger file is recognised by its size and time rather than by its content.
const MAX_HASHED_BYTES: u64 = 1 << 20;
/// A refusal shows an unread file up to this size, and keeps this much room for its own words.
const MAX_SHOWN_BYTES: usize = 8000;
const REFUSAL_BYTES: usize = 400;
/// The files of a larger change, such as an extraction, do not count as seen.
const MAX_NOTED_FILES: usize = 100;
const ALL_LINES: usize = usize::MAX;

/// The files that the model has seen, and how they were then.
#[derive(Default)]
pub struct SeenFiles {
    files: Vec<SeenFile>,
}

struct SeenFile {
    path: String,
    fingerprint: Option<u64>,
    /// How many lines from the top were seen without a gap.
    lines: usize,
}

fn fingerprint(path: &ProjectPath) -> Option<u64> {
    let (size, changed) = crate::os::read::stamp(path.absolute())?;
    if size > MAX_HASHED_BYTES || !path.absolute().is_file() {
        return Some(size ^ changed.rotate_left(32));
    }
    std::fs::read(path.absolute()).ok().map(|bytes| text::stable_hash(&bytes))
}

impl SeenFiles {
    /// For when the model no longer has what it read.
    pub fn forget_all(&mut self) {
        self.files.clear();
    }

    pub(super) fn note_whole(&mut self, path: &ProjectPath) {
        self.note(path, ALL_LINES);
    }

    /// Ranges that together cover an unchanged file count as a whole read.
    pub(super) fn note_lines(&mut self, path: &ProjectPath, lines: RangeInclusive<usize>, total: usize) {
        let before = self.lines_seen(path).unwrap_or(0);
        let seen = if *lines.start() - 1 <= before { before.max(*lines.end()) } else { before };
        self.note(path, if seen >= total { ALL_LINES } else { seen });
    }

    fn note(&mut self, path: &ProjectPath, lines: usize) {
        self.files.retain(|sight| sight.path != path.relative());
        self.files.push(SeenFile { path: path.relative().into(), fingerprint: fingerprint(path), lines });
    }

    fn sight(&self, path: &ProjectPath) -> Option<&SeenFile> {
        self.files.iter().find(|sight| sight.path == path.relative())
    }

    /// `None` when the file was never read, or has changed since.
    fn lines_seen(&self, path: &ProjectPath) -> Option<usize> {
        let sight = self.sight(path)?;
        (sight.fingerprint == fingerprint(path)).then_some(sight.lines)
    }

    pub(super) fn knows(&self, path: &ProjectPath) -> bool {
        self.lines_seen(path) == Some(ALL_LINES)
    }
}

/// Refuses to replace a file of `size` bytes that the model does not know. `otherwise` names other moves.
pub fn demand_read(
    context: &mut Context,
    path: &ProjectPath,
    size: u64,
    otherwise: &str,
) -> Result<(), Failure> {
    let seen = &mut context.state.seen_files;
    if !context.in_conversation || size == 0 || seen.knows(path) {
        return Ok(());
    }
    let cause = match seen.lines_seen(path) {
        Some(_) => "you have read only a part of it",
        None if seen.sight(path).is_some() => "it has changed since you read it",
        None => "you have not read it",
    };
    let refusal = format!("nothing was changed: {path} exists and {cause}. {otherwise}");
    let room =
        context.output_limit.saturating_sub(REFUSAL_BYTES + path.relative().len()).min(MAX_SHOWN_BYTES);
    let may_show = size <= 2 * room as u64 && !context.gate.reveals_secret(path.absolute());
    let Some(excerpt) = may_show.then(|| Excerpt::whole(path, room)).flatten() else {
        return Err(format!("{refusal} To replace it, first read all of it or delete it.").into());
    };
    seen.note_whole(path);
    Err(format!("{refusal} Repeat the call only if its text may be lost. It holds:\n{}", excerpt.text).into())
}

/// `Context::apply` for a tool that makes whole files: it replaces only those that the model has read or made.
pub fn replace(context: &mut Context, summary: &str, changes: Vec<Change>) -> Result<(), Failure> {
    let target = |change: &Change| match change {
        Change::Write { path, .. } | Change::Stream { path, .. } => Some(path.clone()),
        _ => None,
    };
    let targets: Vec<_> = changes.iter().filter_map(target).collect();
    for path in &targets {
        if let Some(old) = path.absolute().metadata().ok().filter(|old| old.is_file()) {
            demand_read(context, path, old.len(), "To keep it, choose another name.")?;
        }
    }
    context.apply(summary, changes)?;
    if targets.len() <= MAX_NOTED_FILES {
        for path in &targets {
            context.state.seen_files.note_whole(path);
        }
    }
    Ok(())
}

/// Refuses new text that only stands for the old.
pub fn refuse_placeholder(context: &Context, old: &str, new: &str) -> Result<(), String> {
    if !context.in_conversation {
        return Ok(());
    }
    let repeats_a_line = |bare: String| {
        bare.lines().any(|line| !line.trim().is_empty() && old.lines().any(|known| known == line))
    };
    let is_numbered_copy = new.lines().count() > 1 && read::without_numbers(new).is_some_and(repeats_a_line);
    if is_numbered_copy && read::without_numbers(old).is_none() {
        return Err("nothing was changed: the new text has line numbers. Send it without them.".into());
    }
    let notice =
        || new.lines().map(str::trim).find(|line| read::is_truncation_notice(line) && !old.contains(line));
    let Some(line) = edit::added_placeholder(old, new).or_else(notice) else { return Ok(()) };
    Err(format!(
        "nothing was changed: the line `{}` is a placeholder, and the text that it stands for would be lost. \
         Write that text out, or use edit_file on just the lines that change.",
        text::shorten(line, 80)
    ))
}
