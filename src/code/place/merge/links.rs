//! Which of the file's units each of the piece's is a version of.

use std::ops::Range;

use super::{Link, Merge, Role, Unit};
use crate::code::place::excerpt::resembles;
use crate::code::place::{overlap, quoted};
use crate::code::{has_word, identifiers};
use crate::text::diff;

/// More changed statements than this would each be compared with all the others.
const MAX_CHANGED_UNITS: usize = 500;

/// What an import imports from, when it lists names: `from a import b`, `import { b } from 'a'`, `use a::{b}`.
fn module(import: &str) -> &str {
    let before_names = import.split_once(" import ").map(|(module, _)| module);
    let after_names = import.rsplit_once("from ").map(|(_, module)| module);
    before_names.or(after_names).or(import.split(['{', '(']).next()).unwrap_or(import)
}

/// Whether `new` is `old` again, or an import of more names, or a block with the same first line.
fn is_same_statement(old: &Unit, new: &Unit) -> bool {
    match new.role {
        role if role != old.role || role == Role::Elision => false,
        Role::Import => {
            module(&old.key) == module(&new.key) && identifiers(&old.key).all(|word| has_word(&new.key, word))
                || old.key == new.key
        }
        _ => old.key.split_inclusive('\n').next() == new.key.split_inclusive('\n').next(),
    }
}

impl Merge<'_> {
    fn set(&mut self, index: usize, link: Link) {
        self.links[index] = link;
        if let Link::Unit(at) | Link::Alike(at) = link {
            self.is_taken[at] = true;
        }
    }

    /// Links the units that are unchanged, then those that have a name or a head to go by, then look-alikes.
    pub(super) fn link(&mut self) -> Result<(), String> {
        let [old_keys, new_keys]: [Vec<&str>; 2] =
            [&self.ours, &self.theirs].map(|units| units.iter().map(|unit| &*unit.key).collect());
        let mut changed = Vec::new();
        for (index, origin) in diff::origins(&old_keys, &new_keys).into_iter().enumerate() {
            match origin {
                Some(at) => self.set(index, Link::Unit(at)),
                None => changed.push(index),
            }
        }
        if changed.len() > MAX_CHANGED_UNITS {
            return Err("That changes too many statements at once. Send a diff.".into());
        }
        // A piece that repeats the file's other definitions shows where each of its own stands.
        let is_placed =
            2 * self.taken().filter(|unit| unit.is_definition()).count() >= self.ours.len().max(1);
        for &index in &changed {
            let link = match self.theirs[index].role {
                Role::Definition(new) => self.link_definition(new, is_placed)?,
                _ => self.link_statement(&self.theirs[index]),
            };
            self.set(index, link);
        }
        for index in changed {
            let unit = &self.theirs[index];
            if self.links[index] == Link::New && !unit.is_definition() && unit.role != Role::Elision {
                self.set(index, self.look_alike(index).map_or(Link::New, Link::Alike));
            }
        }
        Ok(())
    }

    fn link_statement(&self, new: &Unit) -> Link {
        let is_same = |&at: &usize| !self.is_taken[at] && is_same_statement(&self.ours[at], new);
        match (0..self.ours.len()).filter(is_same).collect::<Vec<_>>()[..] {
            [only] => Link::Unit(only),
            _ => Link::New,
        }
    }

    fn link_definition(&self, new: usize, is_placed: bool) -> Result<Link, String> {
        let (task, all, new) = (self.task, &self.task.file.definitions, &self.task.piece.definitions[new]);
        let is_bare = self.new.parent.is_none() && self.old.lines.len() == task.file.source.lines.len();
        let unit_of = |known: usize| self.ours.iter().position(|unit| unit.role == Role::Definition(known));
        let namesakes = (0..all.len()).filter(|&known| all[known].name == new.name);
        let (mut candidates, deeper): (Vec<usize>, Vec<usize>) =
            namesakes.partition(|&known| unit_of(known).is_some());
        candidates.retain(|&known| unit_of(known).is_some_and(|at| !self.is_taken[at]));
        if is_bare && (!is_placed || candidates.is_empty() && task.piece.is_method(new) == Some(true)) {
            let is_free = |&known: &usize| {
                !self.links.contains(&Link::Deeper(known))
                    && !self.taken().any(|unit| overlap(&unit.lines, &all[known].lines))
            };
            candidates.extend(deeper.into_iter().filter(is_free));
        }
        let found = task.identify(new, candidates, is_bare)?;
        Ok(found.map_or(Link::New, |known| unit_of(known).map_or(Link::Deeper(known), Link::Unit)))
    }

    fn look_alike(&self, index: usize) -> Option<usize> {
        let new = &self.theirs[index];
        let has_echo = self.taken().any(|unit| !unit.is_definition());
        // `import os` beside a function says nothing about `import sys`.
        let is_related = |old: &Unit| {
            new.role != Role::Import
                || module(&old.key) == module(&new.key)
                || has_echo && !self.is_used(&old.key)
        };
        let is_alike = |old: &Unit| old.role == new.role && resembles(&old.key, &new.key) && is_related(old);
        self.gap(index).find(|&at| !self.is_taken[at] && is_alike(&self.ours[at]))
    }

    /// Our units between those that the neighbours of the piece's unit `index` are versions of.
    fn gap(&self, index: usize) -> Range<usize> {
        let unit = |link: &Link| if let Link::Unit(at) = link { Some(*at) } else { None };
        let start = self.links[..index].iter().rev().find_map(unit).map_or(0, |at| at + 1);
        start..self.links[index..].iter().find_map(unit).unwrap_or(self.ours.len())
    }

    /// Whether a statement that looks like one of ours changes it or is added.
    pub(super) fn settle(&self, index: usize, at: usize) -> Result<Link, String> {
        let unit = &self.theirs[index];
        let follows = index > 0 && at > 0 && self.links[index - 1] == Link::Unit(at - 1);
        let precedes = self.links.get(index + 1) == Some(&Link::Unit(at + 1));
        // A route to a new function is a new route.
        let is_added_and_used = |(other, link): (&Unit, &Link)| match (other.role, link) {
            (Role::Definition(new), Link::New) => has_word(&unit.key, &self.task.piece.definitions[new].name),
            _ => false,
        };
        let is_loose_import = unit.role == Role::Import && !(follows && precedes);
        if is_loose_import || self.theirs.iter().zip(&self.links).any(is_added_and_used) {
            return Ok(Link::New);
        }
        let is_enclosed = follows && (precedes || at + 1 == self.ours.len()) || precedes && at == 0;
        if is_enclosed || unit.role == Role::Comment {
            return Ok(Link::Unit(at));
        }
        let [new, old] =
            [unit, &self.ours[at]].map(|unit| quoted(unit.key.lines().next().unwrap_or_default()));
        Err(format!("Does {new} replace {old}? Send it with the lines before and after it."))
    }
}
