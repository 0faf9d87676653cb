//! Lays a piece's statements over a file's, or a class's. Each either is a version of one that is there, or is
//! added. What the piece leaves out stays, unless the piece is plainly the whole.
//!
//! `ours` are the file's units and `theirs` the piece's. `at` counts the former, and `index` the latter.

mod insertion;
mod links;

use std::ops::Range;

use super::units::{Role, Unit};
use super::{Parsed, Splice, Task, elision, margin, owned};
use crate::code::{has_word, identifiers};
use crate::text::words::is_among;

/// A piece that repeats fewer statements than this may be an excerpt, so what it lacks is not removed.
const MIN_ECHOES: usize = 2;

/// Some lines, and the index of the definition whose body they are.
pub struct Level {
    pub lines: Range<usize>,
    pub parent: Option<usize>,
}

/// What a unit of the piece is to the file.
#[derive(Clone, Copy, PartialEq)]
enum Link {
    New,
    /// A version of this unit of the level.
    Unit(usize),
    /// It looks like this unit, but may as well be a new one beside it.
    Alike(usize),
    /// A version of this definition, which stands deeper: a method that came without its class.
    Deeper(usize),
}

struct Merge<'a> {
    task: &'a Task<'a>,
    old: Level,
    new: Level,
    ours: Vec<Unit>,
    theirs: Vec<Unit>,
    /// One for each of theirs.
    links: Vec<Link>,
    /// For each of ours, whether a link leads to it.
    is_taken: Vec<bool>,
}

pub fn file(task: &Task) -> Result<Vec<Splice>, String> {
    let top = |side: &Parsed| Level { lines: 0..side.source.lines.len(), parent: None };
    level(task, top(&task.file), top(&task.piece))
}

pub fn level(task: &Task, old: Level, new: Level) -> Result<Vec<Splice>, String> {
    let ours = task.file.units(old.lines.clone(), old.parent);
    let theirs = task.piece.units(new.lines.clone(), new.parent);
    let (links, is_taken) = (vec![Link::New; theirs.len()], vec![false; ours.len()]);
    let mut merge = Merge { task, old, new, ours, theirs, links, is_taken };
    merge.link()?;
    merge.splices()
}

impl Merge<'_> {
    /// Those of ours that the piece has.
    fn taken(&self) -> impl Iterator<Item = &Unit> {
        (0..self.ours.len()).filter(|&at| self.is_taken[at]).map(|at| &self.ours[at])
    }

    /// Those of ours that the piece lacks.
    fn missing(&self) -> impl Iterator<Item = &Unit> {
        (0..self.ours.len()).filter(|&at| !self.is_taken[at]).map(|at| &self.ours[at])
    }

    fn splices(&self) -> Result<Vec<Splice>, String> {
        let is_whole = self.is_whole();
        let is_stray = |index: usize| self.links[index] == Link::New && self.is_bare_method(index);
        let has_stray = (0..self.theirs.len()).any(is_stray);
        if is_whole && !has_stray && !self.missing().any(|unit| self.always_stays(unit)) {
            return Ok(vec![self.replacement()?]);
        }
        let mut splices = Vec::new();
        for unit in self.missing().filter(|unit| is_whole && !self.always_stays(unit)) {
            let above = &self.task.file.source.lines[self.old.lines.start..unit.lines.start];
            let blanks = above.iter().rev().take_while(|line| line.is_blank()).count();
            splices.push(Splice { old: unit.lines.start - blanks..unit.lines.end, new: Vec::new() });
        }
        for index in (0..self.theirs.len()).filter(|&index| self.theirs[index].role != Role::Elision) {
            let link = match self.links[index] {
                Link::Alike(at) if !is_whole => self.settle(index, at)?,
                link => link,
            };
            splices.push(match self.lines_of(link) {
                Some(old) => Splice { new: self.text(index, link, "")?, old },
                None => self.insertion(index)?,
            });
        }
        Ok(splices)
    }

    /// All of theirs, in their own order and spacing, in place of all of ours.
    fn replacement(&self) -> Result<Splice, String> {
        let (mut new, mut copied) = (Vec::new(), self.theirs[0].lines.start);
        for (index, unit) in self.theirs.iter().enumerate() {
            new.extend(owned(self.task.piece.source.texts(copied..unit.lines.start)));
            new.extend(self.text(index, self.links[index], self.margin())?);
            copied = unit.lines.end;
        }
        Ok(Splice { old: self.ours[0].lines.start..self.ours[self.ours.len() - 1].lines.end, new })
    }

    /// Whether the piece stands for all of the level: it lacks no definition, and few other statements.
    fn is_whole(&self) -> bool {
        let has_echo = self.links.iter().any(|link| matches!(link, Link::Unit(_)));
        let is_abridged = self.theirs.iter().any(|unit| unit.role == Role::Elision)
            || self.links.iter().any(|link| matches!(link, Link::Deeper(_)));
        let lacks_definition = self.missing().any(|unit| unit.is_definition() && !self.is_removed(unit));
        if !has_echo || is_abridged || lacks_definition {
            return false;
        }
        let kept = self.taken().filter(|unit| !unit.is_definition()).count();
        let lost: Vec<&Unit> =
            self.missing().filter(|unit| !unit.is_definition() && !self.always_stays(unit)).collect();
        // A model cannot mean to remove what it never saw. An import that is lost was named in the request.
        let is_unseen = |unit: &&Unit| {
            unit.role != Role::Import && !self.task.shown.is_empty() && !self.task.is_shown(&unit.lines)
        };
        lost.is_empty() || lost.len() < kept && !lost.iter().any(is_unseen)
    }

    /// A definition that the piece lacks goes only when that is plainly the point: the request names it, the piece
    /// no longer does, and the piece either renames it or repeats the rest, changing only what used it.
    fn is_removed(&self, unit: &Unit) -> bool {
        let Role::Definition(known) = unit.role else { return false };
        let (task, name) = (self.task, &self.task.file.definitions[known].name);
        if !has_word(task.request, name) || has_word(task.piece.source.text, name) {
            return false;
        }
        let (mut echoes, mut has_other_change, mut is_renamed) = (0, false, false);
        for (theirs, link) in self.theirs.iter().zip(&self.links) {
            if let Link::Unit(at) | Link::Alike(at) = *link {
                let old = &self.ours[at].key;
                echoes += usize::from(*old == theirs.key);
                has_other_change |= *old != theirs.key && !has_word(old, name);
            } else if let Role::Definition(added) = theirs.role {
                is_renamed |= unit.key.replace(name, &task.piece.definitions[added].name) == theirs.key;
            }
        }
        task.is_shown(&unit.lines) && (is_renamed || echoes >= MIN_ECHOES && !has_other_change)
    }

    /// A first comment or docstring may not have been shown, and an import that is used was only skipped.
    fn always_stays(&self, unit: &Unit) -> bool {
        if unit.role == Role::Import {
            let is_named = identifiers(&unit.key).any(|word| has_word(self.task.request, word));
            return !is_named || unit.key.starts_with("package") || self.is_used(&unit.key);
        }
        let is_opening = |side: &Parsed, level: &Level, unit: &Unit| {
            unit.role == Role::Comment && unit.lines.start == level.lines.start
                || side.docstring(level.lines.clone()).is_some_and(|lines| lines == unit.lines)
        };
        is_opening(&self.task.file, &self.old, unit)
            && !self.theirs.first().is_some_and(|first| is_opening(&self.task.piece, &self.new, first))
    }

    /// Whether the piece's code has a name that an import brings.
    fn is_used(&self, import: &str) -> bool {
        let is_in_code =
            |word| self.theirs.iter().any(|unit| unit.role != Role::Import && has_word(&unit.key, word));
        identifiers(import).filter(|word| !is_among(word, "import from use as")).any(is_in_code)
    }

    fn lines_of(&self, link: Link) -> Option<Range<usize>> {
        match link {
            Link::Unit(at) | Link::Alike(at) => Some(self.ours[at].lines.clone()),
            Link::Deeper(known) => Some(self.task.file.definitions[known].lines.clone()),
            Link::New => None,
        }
    }

    /// The indentation of the level's own statements.
    fn margin(&self) -> &str {
        let first = self.ours.iter().find(|unit| unit.is_definition()).or(self.ours.first());
        first.map_or("", |unit| self.task.file.source.margin(unit.lines.start))
    }

    /// The lines of the piece's unit as they will stand in the file. A new one gets this `margin`.
    fn text(&self, index: usize, link: Link, margin: &str) -> Result<Vec<String>, String> {
        let (task, unit) = (self.task, &self.theirs[index]);
        let (file, piece) = (&task.file.source, &task.piece.source);
        let ours = match (link, unit.role) {
            (Link::Unit(at) | Link::Alike(at), _) => &self.ours[at],
            (Link::Deeper(known), Role::Definition(new)) => return task.definition(known, new, unit),
            _ => {
                let (near, pair) = (self.old.lines.start, (piece.margin(unit.lines.start), margin));
                let fitted = margin::fit(file, near..near, piece, unit.lines.clone(), pair);
                return elision::written_out(fitted, file.language);
            }
        };
        let written = piece.texts(unit.lines.clone());
        if written == file.texts(ours.lines.clone()) {
            return Ok(owned(written));
        }
        match (ours.role, unit.role) {
            (Role::Definition(known), Role::Definition(new)) => task.definition(known, new, unit),
            _ => task.statement(ours, unit, (self.old.parent, self.new.parent)),
        }
    }
}
