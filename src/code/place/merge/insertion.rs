//! Where a new unit goes: beside its neighbour in the piece, or else where its kind usually stands.

use std::ops::Range;

use super::{Link, Merge, Role, Splice, Unit};
use crate::code::place::overlap;
use crate::code::{Definition, Kind, Language};

/// These work only at the very start of a file, so imports go below them.
const DIRECTIVES: [&str; 4] = ["use strict", "use client", "use server", "<?php"];

impl Merge<'_> {
    /// A method that came without its class.
    pub(super) fn is_bare_method(&self, index: usize) -> bool {
        let (task, Role::Definition(new)) = (self.task, self.theirs[index].role) else { return false };
        let new = &task.piece.definitions[new];
        let is_indented = task.piece.source.lines[new.head.start].indent > 0 && self.margin().is_empty();
        // Ruby writes a method as it does a function, so what was shown has to tell.
        let is_in_ruby_class = task.file.source.language == Language::Ruby && task.is_within(Kind::Type);
        let is_method = task.piece.is_method(new).unwrap_or(is_indented || is_in_ruby_class);
        self.old.parent.is_none() && new.owner.is_empty() && is_method
    }

    pub(super) fn insertion(&self, index: usize) -> Result<Splice, String> {
        let text_beside =
            |lines: &Range<usize>| self.text(index, Link::New, self.task.file.source.margin(lines.start));
        let above = self.neighbour(index, &mut (0..index).rev());
        let below = self.neighbour(index, &mut (index + 1..self.theirs.len()));
        // A last statement after a function may need more than that function, so it does not move up to it.
        let is_last_statement =
            self.theirs[index].role == Role::Statement && below.is_none() && self.old.parent.is_none();
        if let Some((role, lines)) = above
            && (!is_last_statement || role == Role::Statement)
        {
            let new = [self.blanks_after(index - 1), text_beside(&lines)?].concat();
            return Ok(Splice { old: lines.end..lines.end, new });
        }
        if let Some((_, lines)) = below {
            let new = [text_beside(&lines)?, self.blanks_after(index)].concat();
            return Ok(Splice { old: lines.start..lines.start, new });
        }
        self.usual_insertion(index)
    }

    /// The blank lines between one of theirs and the next.
    fn blanks_after(&self, index: usize) -> Vec<String> {
        vec![String::new(); self.theirs[index + 1].lines.start - self.theirs[index].lines.end]
    }

    /// The role and the lines in the file of the first of `others` that it has, if unit `index` can stand there.
    fn neighbour(
        &self,
        index: usize,
        others: &mut dyn Iterator<Item = usize>,
    ) -> Option<(Role, Range<usize>)> {
        let (unit, is_method) = (&self.theirs[index], self.is_bare_method(index));
        let mut others = others.take_while(|&other| self.theirs[other].role != Role::Elision);
        let other = others.find(|&other| matches!(self.links[other], Link::Unit(_) | Link::Deeper(_)))?;
        let (role, lines) = (self.theirs[other].role, self.lines_of(self.links[other])?);
        let is_in_class = matches!(self.links[other], Link::Deeper(_));
        if (role == Role::Import) != (unit.role == Role::Import) || is_method && !is_in_class {
            return None;
        }
        let is_indented = self.task.piece.source.lines[unit.lines.start].indent > 0;
        if is_in_class && (is_method || is_indented || unit.role == Role::Comment) {
            return Some((role, lines));
        }
        // A function beside a method goes beside that method's class.
        Some((role, self.ours.iter().find(|ours| overlap(&ours.lines, &lines))?.lines.clone()))
    }

    /// For a unit without neighbours.
    fn usual_insertion(&self, index: usize) -> Result<Splice, String> {
        let (task, file, unit) = (self.task, &self.task.file.source, &self.theirs[index]);
        let home = match unit.role {
            Role::Definition(new) if self.is_bare_method(index) => task.home(&task.piece.definitions[new])?,
            _ => None,
        };
        let (line, margin) = match home {
            Some(class) => self.end_of_class(&task.file.definitions[class])?,
            None => {
                let above = self.usual_predecessor(index);
                (above.map_or(self.old.lines.start, |above| above.lines.end), self.margin().into())
            }
        };
        let is_import = |unit: &Unit| unit.role == Role::Import;
        let follows_code = index > 0 && !matches!(self.theirs[index - 1].role, Role::Elision | Role::Import);
        let gap = if follows_code && !is_import(unit) {
            self.blanks_after(index - 1)
        } else {
            let around_blocks = if file.language == Language::Python && margin.is_empty() { 2 } else { 1 };
            vec![String::new(); if unit.is_block() { around_blocks } else { 0 }]
        };
        // A file's first imports are set apart from its code as they are in the piece.
        let ends_imports = is_import(unit) && self.theirs.get(index + 1).is_some_and(|next| !is_import(next));
        let touches_code =
            file.lines.get(line).is_some_and(|below| !below.is_blank()) && !self.ours.iter().any(is_import);
        let after = if ends_imports && touches_code { self.blanks_after(index) } else { Vec::new() };
        let text = self.text(index, Link::New, &margin)?;
        let new = if line == self.old.lines.start { [text, gap, after] } else { [gap, text, after] };
        Ok(Splice { old: line..line, new: new.concat() })
    }

    /// The line where a class's next member goes, and its indentation.
    fn end_of_class(&self, class: &Definition) -> Result<(usize, String), String> {
        let file = &self.task.file;
        if class.lines.end <= class.head.end {
            return Err(format!("Send all of {}, with the new method in it.", class.name));
        }
        let body = file.body(class.head.end, &class.lines);
        let is_filled = |&number: &usize| !file.source.lines[number].is_blank();
        Ok(match body.clone().find(is_filled).zip(body.clone().rfind(is_filled)) {
            Some((first, last)) => (last + 1, file.source.margin(first).into()),
            None => (body.end, format!("{}    ", file.source.margin(class.head.start))),
        })
    }

    /// The one of ours that a unit of this kind usually follows. `None` for the start of the level.
    fn usual_predecessor(&self, index: usize) -> Option<&Unit> {
        let (file, unit) = (&self.task.file, &self.theirs[index]);
        let first_block = self.ours.iter().position(Unit::is_block);
        let opening = &self.ours[..first_block.unwrap_or(self.ours.len())];
        let docstring = file.docstring(self.old.lines.clone());
        let is_heading = |ours: &&Unit| {
            ours.role == Role::Comment
                || docstring.as_ref() == Some(&ours.lines)
                || DIRECTIVES.iter().any(|directive| ours.key.contains(directive))
        };
        if unit.role == Role::Import {
            let last_import = opening.iter().rfind(|ours| ours.role == Role::Import);
            return last_import.or(opening.iter().take_while(is_heading).last());
        }
        let follows_block = self.theirs[..index].iter().any(Unit::is_block);
        if unit.kind == Some(Kind::Value) && !follows_block && first_block.is_some() {
            return opening.iter().rfind(|ours| ours.role != Role::Statement || is_heading(ours));
        }
        let is_akin = |ours: &&Unit| match (unit.role, ours.role) {
            // A route goes after the other routes.
            (Role::Statement, _) => ours.key.split(['(', '\n']).next() == unit.key.split(['(', '\n']).next(),
            // Rust keeps its module of tests last.
            (_, Role::Definition(known)) => {
                ours.is_block() && file.definitions[known].name != "tests" && self.old.parent.is_none()
            }
            _ => false,
        };
        self.ours.iter().rfind(is_akin).or(self.ours.last())
    }
}
