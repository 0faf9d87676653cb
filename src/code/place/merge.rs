//! Lays a piece's statements over a file's, or a class's. Each either is a version of one that is there, or is
//! added. What the piece leaves out stays, unless the piece is plainly the whole.

use std::ops::Range;

use super::elision::{self, is_marked};
use super::excerpt::resembles;
use super::{Parsed, Splice, Task, margin, overlap, owned, quoted};
use crate::code::source::Source;
use crate::code::{Definition, Kind, Language, has_word, identifiers, indentation};
use crate::text::diff;
use crate::text::words::is_among;

/// More changed statements than this would each be compared with all the others.
const MAX_CHANGED_UNITS: usize = 500;
/// A piece that repeats fewer statements than this may be an excerpt, so what it lacks is not removed.
const MIN_ECHOES: usize = 2;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Definition(usize),
    Import,
    Statement,
    Comment,
    Elision,
}

#[derive(Clone)]
pub struct Unit {
    pub lines: Range<usize>,
    pub role: Role,
}

/// Some lines, and the index of the definition whose body they are.
type Level = (Range<usize>, Option<usize>);

fn is_import(source: &Source, first: usize) -> bool {
    let (word, next) = (source.word(first), source.word(first + 1));
    let is_keyword =
        is_among(word, "import from use using require require_relative package") && !is_among(next, "= .");
    source.language.is_code()
        && (is_keyword || is_among(&[word, next].join("+"), "#+include pub+use extern+crate"))
}

/// The statements, comments and elisions that stand directly in `lines`.
pub fn units(side: &Parsed, lines: Range<usize>, parent: Option<usize>) -> Vec<Unit> {
    let (source, mut code) = (&side.source, Vec::new());
    let mut members =
        (0..side.definitions.len()).filter(|&index| side.definitions[index].parent == parent).peekable();
    let has_elisions = is_marked(source.text);
    for statement in source.statements(lines.clone()) {
        if code.last().is_some_and(|last: &Unit| statement.start < last.lines.end) {
            continue;
        }
        while members.next_if(|&index| side.definitions[index].head.start < statement.start).is_some() {}
        let first = source.lines[statement.start].tokens.start;
        let head = source.line_of(source.after_decorators(first));
        code.push(match members.next_if(|&index| side.definitions[index].head.start == head) {
            Some(index) => {
                let mut whole = side.definitions[index].lines.clone();
                if has_elisions && side.definitions[index].kind == Kind::Function {
                    whole.end = whole.end.max(end_by_indentation(source, head..lines.end));
                }
                let elision =
                    (whole.start..statement.start).rfind(|&number| is_marked(source.lines[number].text));
                Unit {
                    lines: elision.map_or(whole.start.max(lines.start), |number| number + 1)..whole.end,
                    role: Role::Definition(index),
                }
            }
            None => Unit {
                lines: statement,
                role: if is_import(source, first) { Role::Import } else { Role::Statement },
            },
        });
    }
    let (mut code, mut units, mut at) = (code.into_iter().peekable(), Vec::<Unit>::new(), lines.start);
    while at < lines.end {
        let role = if is_marked(source.lines[at].text) { Role::Elision } else { Role::Comment };
        if let Some(unit) = code.next_if(|unit| unit.lines.start <= at) {
            units.push(unit);
        } else if let Some(last) = units
            .last_mut()
            .filter(|last| last.role == role && last.lines.end == at && !source.lines[at].is_blank())
        {
            last.lines.end += 1;
        } else if !source.lines[at].is_blank() {
            units.push(Unit { lines: at..at + 1, role });
        }
        at = units.last().map_or(0, |last| last.lines.end).max(at + 1);
    }
    units
}

/// Where the block that starts `lines` ends. An elision may have taken the partner of a bracket with it.
fn end_by_indentation(source: &Source, lines: Range<usize>) -> usize {
    let (indent, mut end) = (source.lines[lines.start].indent, lines.start + 1);
    for number in (end..lines.end).filter(|&number| !source.lines[number].is_blank()) {
        let line = &source.lines[number];
        if line.indent <= indent && line.inside.is_none() {
            let is_closer = line.indent == indent
                && is_among(source.word(line.tokens.start), "} end")
                && !line.tokens.is_empty();
            return if is_closer { number + 1 } else { end };
        }
        end = number + 1;
    }
    end
}

pub fn file(task: &Task) -> Result<Vec<Splice>, String> {
    level(task, (0..task.file.source.lines.len(), None), (0..task.piece.source.lines.len(), None))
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
    links: Vec<Link>,
    /// For each of ours, whether a link leads to it.
    is_taken: Vec<bool>,
}

pub fn level(task: &Task, old: Level, new: Level) -> Result<Vec<Splice>, String> {
    let (ours, theirs) = (units(&task.file, old.0.clone(), old.1), units(&task.piece, new.0.clone(), new.1));
    let (links, is_taken) = (vec![Link::New; theirs.len()], vec![false; ours.len()]);
    let mut merge = Merge { task, old, new, ours, theirs, links, is_taken };
    merge.link()?;
    merge.splices()
}

/// A unit's text without indentation and blank lines.
fn key(side: &Parsed, unit: &Unit) -> String {
    let lines = side.source.texts(unit.lines.clone()).into_iter().map(str::trim);
    lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

/// What an import imports from, when it lists names: `from a import b`, `import { b } from 'a'`, `use a::{b}`.
fn module(import: &str) -> &str {
    match import.split_once(" import ") {
        Some((module, _)) => module,
        None => import
            .rsplit_once("from ")
            .map(|(_, module)| module)
            .or(import.split(['{', '(']).next())
            .unwrap_or(import),
    }
}

impl Merge<'_> {
    fn set(&mut self, index: usize, link: Link) {
        self.links[index] = link;
        if let Link::Unit(at) | Link::Alike(at) = link {
            self.is_taken[at] = true;
        }
    }

    fn link(&mut self) -> Result<(), String> {
        let (file, piece) = (&self.task.file, &self.task.piece);
        let old_keys: Vec<String> = self.ours.iter().map(|unit| key(file, unit)).collect();
        let new_keys: Vec<String> = self.theirs.iter().map(|unit| key(piece, unit)).collect();
        let [old_keys, new_keys] =
            [&old_keys, &new_keys].map(|keys| keys.iter().map(String::as_str).collect::<Vec<_>>());
        for (index, origin) in diff::origins(&old_keys, &new_keys).into_iter().enumerate() {
            self.set(index, origin.map_or(Link::New, Link::Unit));
        }
        let changed: Vec<usize> =
            (0..self.theirs.len()).filter(|&index| self.links[index] == Link::New).collect();
        if changed.len() > MAX_CHANGED_UNITS {
            return Err("That changes too many statements at once. Send a diff.".into());
        }
        // A piece that repeats the file's other definitions shows where each of its own stands.
        let is_echoed = |at: usize| self.is_taken[at] && matches!(self.ours[at].role, Role::Definition(_));
        let is_bare = self.new.1.is_none() && self.old.0.len() == file.source.lines.len();
        let is_placed =
            2 * (0..self.ours.len()).filter(|&at| is_echoed(at)).count() >= self.ours.len().max(1);
        for &index in &changed {
            let free =
                |merge: &Self| (0..merge.ours.len()).filter(|&at| !merge.is_taken[at]).collect::<Vec<_>>();
            let (role, new_key) = (self.theirs[index].role, new_keys[index]);
            let link = if let Role::Definition(new) = role {
                self.link_definition(new, is_bare, is_placed)?
            } else {
                let first_line = |key: &str| key.split_once('\n').map(|(first, _)| first.to_owned());
                let is_same = |&at: &usize| {
                    let is_wider = module(old_keys[at]) == module(new_key)
                        && identifiers(old_keys[at]).all(|word| has_word(new_key, word));
                    let has_same_head =
                        first_line(new_key).is_some() && first_line(old_keys[at]) == first_line(new_key);
                    self.ours[at].role == role
                        && (old_keys[at] == new_key
                            || if role == Role::Import { is_wider } else { has_same_head })
                };
                match free(self).into_iter().filter(is_same).collect::<Vec<_>>()[..] {
                    [only] if role != Role::Elision => Link::Unit(only),
                    _ => Link::New,
                }
            };
            self.set(index, link);
        }
        for index in changed {
            let role = self.theirs[index].role;
            if self.links[index] == Link::New && !matches!(role, Role::Definition(_) | Role::Elision) {
                let is_alike = |&at: &usize| {
                    !self.is_taken[at]
                        && self.ours[at].role == role
                        && resembles(old_keys[at], new_keys[index])
                };
                // `import os` beside a function says nothing about `import sys`.
                let has_echo = (0..self.ours.len())
                    .any(|at| self.is_taken[at] && !matches!(self.ours[at].role, Role::Definition(_)));
                let is_related = |&at: &usize| {
                    role != Role::Import
                        || module(old_keys[at]) == module(new_keys[index])
                        || has_echo && !self.is_used(old_keys[at])
                };
                let alike = self.gap(index).filter(is_alike).find(is_related);
                self.set(index, alike.map_or(Link::New, Link::Alike));
            }
        }
        Ok(())
    }

    fn link_definition(&self, new: usize, is_bare: bool, is_placed: bool) -> Result<Link, String> {
        let (task, new) = (self.task, &self.task.piece.definitions[new]);
        let unit_of = |index: usize| self.ours.iter().position(|unit| unit.role == Role::Definition(index));
        let namesakes =
            (0..task.file.definitions.len()).filter(|&index| task.file.definitions[index].name == new.name);
        let (here, deeper): (Vec<usize>, Vec<usize>) = namesakes.partition(|&index| unit_of(index).is_some());
        let mut candidates: Vec<usize> =
            here.into_iter().filter(|&index| unit_of(index).is_some_and(|at| !self.is_taken[at])).collect();
        if is_bare && (!is_placed || candidates.is_empty() && task.piece.is_method(new) == Some(true)) {
            let is_rewritten = |index: usize| {
                (0..self.ours.len()).any(|at| {
                    self.is_taken[at] && overlap(&self.ours[at].lines, &task.file.definitions[index].lines)
                })
            };
            candidates.extend(
                deeper
                    .into_iter()
                    .filter(|&index| !self.links.contains(&Link::Deeper(index)) && !is_rewritten(index)),
            );
        }
        let found = task.identify(new, candidates, is_bare)?;
        Ok(found.map_or(Link::New, |index| unit_of(index).map_or(Link::Deeper(index), Link::Unit)))
    }

    /// Our units between those that the neighbours of the piece's unit `index` are versions of.
    fn gap(&self, index: usize) -> Range<usize> {
        let unit = |link: &Link| if let Link::Unit(at) = link { Some(*at) } else { None };
        let start = self.links[..index].iter().rev().find_map(unit).map_or(0, |at| at + 1);
        start..self.links[index..].iter().find_map(unit).unwrap_or(self.ours.len())
    }

    /// A definition that the piece lacks goes only when that is plainly the point: the request names it, the piece
    /// no longer does, and the piece either renames it or repeats the rest, changing only what used it.
    fn is_removed(&self, unit: &Unit) -> bool {
        let Role::Definition(index) = unit.role else { return false };
        let (task, known) = (self.task, &self.task.file.definitions[index]);
        let (mut echoes, mut has_other_change, mut is_renamed) = (0, false, false);
        let own = key(&task.file, unit);
        for (theirs, link) in self.theirs.iter().zip(&self.links) {
            let (old, new) = (
                self.lines_of(*link).map(|lines| key(&task.file, &Unit { lines, ..*theirs })),
                key(&task.piece, theirs),
            );
            match (old, theirs.role) {
                (Some(old), _) if old == new => echoes += 1,
                (Some(old), _) => has_other_change |= !has_word(&old, &known.name),
                (None, Role::Definition(added)) => {
                    is_renamed |= own.replace(&known.name, &task.piece.definitions[added].name) == new
                }
                (None, _) => {}
            }
        }
        has_word(task.request, &known.name)
            && !has_word(task.piece.source.text, &known.name)
            && task.shown.iter().any(|shown| overlap(shown, &unit.lines))
            && (is_renamed || echoes >= MIN_ECHOES && !has_other_change)
    }

    /// Whether the piece stands for all of the level: it lacks no definition, and few other statements.
    fn is_whole(&self) -> bool {
        let is_definition = |unit: &Unit| matches!(unit.role, Role::Definition(_));
        let missing = || (0..self.ours.len()).filter(|&at| !self.is_taken[at]).map(|at| &self.ours[at]);
        let echoed = self.links.iter().filter(|link| matches!(link, Link::Unit(_))).count();
        let statements =
            (0..self.ours.len()).filter(|&at| self.is_taken[at] && !is_definition(&self.ours[at])).count();
        let lost = missing().filter(|unit| !is_definition(unit) && !self.always_stays(unit)).count();
        echoed > 0
            && missing().all(|unit| !is_definition(unit) || self.is_removed(unit))
            && (lost == 0 || lost < statements)
            && !self.theirs.iter().any(|unit| unit.role == Role::Elision)
            && !self.links.iter().any(|link| matches!(link, Link::Deeper(_)))
    }

    /// A first comment or docstring may not have been shown, and an import that is used was only skipped.
    fn always_stays(&self, unit: &Unit) -> bool {
        let (file, piece) = (&self.task.file, &self.task.piece);
        let is_opening = |side: &Parsed, level: &Level, unit: &Unit| {
            unit.role == Role::Comment && unit.lines.start == level.0.start
                || side.docstring(level.0.clone()).is_some_and(|lines| lines == unit.lines)
        };
        let import = key(file, unit);
        is_opening(file, &self.old, unit)
            && !self.theirs.first().is_some_and(|first| is_opening(piece, &self.new, first))
            || unit.role == Role::Import
                && (import.starts_with("package")
                    || self.is_used(&import)
                    || !identifiers(&import).any(|word| has_word(self.task.request, word)))
    }

    /// Whether the piece's code has a name that an import brings.
    fn is_used(&self, import: &str) -> bool {
        let code = || {
            self.theirs
                .iter()
                .filter(|unit| unit.role != Role::Import)
                .flat_map(|unit| self.task.piece.source.texts(unit.lines.clone()))
        };
        identifiers(import)
            .any(|word| !is_among(word, "import from use as") && code().any(|line| has_word(line, word)))
    }

    fn splices(&self) -> Result<Vec<Splice>, String> {
        let (task, is_whole) = (self.task, self.is_whole());
        let (file, piece) = (&task.file.source, &task.piece.source);
        let missing = || (0..self.ours.len()).filter(|&at| !self.is_taken[at]).map(|at| &self.ours[at]);
        let is_stray = |index: usize| self.links[index] == Link::New && self.is_bare_method(index);
        if is_whole && !missing().any(|unit| self.always_stays(unit)) && !(0..self.theirs.len()).any(is_stray)
        {
            let (mut new, mut at) = (Vec::new(), self.theirs[0].lines.start);
            for (index, unit) in self.theirs.iter().enumerate() {
                new.extend(owned(piece.texts(std::mem::replace(&mut at, unit.lines.end)..unit.lines.start)));
                new.extend(self.text(index, self.links[index], self.margin())?);
            }
            return Ok(vec![Splice {
                old: self.ours[0].lines.start..self.ours[self.ours.len() - 1].lines.end,
                new,
            }]);
        }
        let mut splices = Vec::new();
        for unit in missing().filter(|unit| is_whole && !self.always_stays(unit)) {
            let blanks = file.lines[self.old.0.start..unit.lines.start]
                .iter()
                .rev()
                .take_while(|line| line.is_blank())
                .count();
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

    /// Whether a statement that looks like one of ours changes it or is added.
    fn settle(&self, index: usize, at: usize) -> Result<Link, String> {
        let (unit, piece) = (&self.theirs[index], &self.task.piece);
        let follows = index > 0 && at > 0 && self.links[index - 1] == Link::Unit(at - 1);
        let precedes = self.links.get(index + 1) == Some(&Link::Unit(at + 1));
        let text = key(piece, unit);
        let is_added = |(other, link): (&Unit, &Link)| matches!((other.role, link), (Role::Definition(new), Link::New) if has_word(&text, &piece.definitions[new].name));
        let is_enclosed =
            (follows || at == 0) && (precedes || at + 1 == self.ours.len()) && (follows || precedes);
        if self.theirs.iter().zip(&self.links).any(is_added)
            || unit.role == Role::Import && !(follows && precedes)
        {
            Ok(Link::New)
        } else if is_enclosed || unit.role == Role::Comment {
            Ok(Link::Unit(at))
        } else {
            let known = quoted(self.task.file.source.lines[self.ours[at].lines.start].text);
            Err(format!(
                "Does {} replace {known}? Send it with the lines before and after it.",
                quoted(text.lines().next().unwrap_or_default())
            ))
        }
    }

    fn lines_of(&self, link: Link) -> Option<Range<usize>> {
        match link {
            Link::Unit(at) | Link::Alike(at) => Some(self.ours[at].lines.clone()),
            Link::Deeper(index) => Some(self.task.file.definitions[index].lines.clone()),
            Link::New => None,
        }
    }

    /// The indentation of the level's own statements.
    fn margin(&self) -> &str {
        let first =
            self.ours.iter().find(|unit| matches!(unit.role, Role::Definition(_))).or(self.ours.first());
        first.map_or("", |unit| indentation(self.task.file.source.lines[unit.lines.start].text))
    }

    /// The lines of the piece's unit as they will stand in the file. A new one gets this `margin`.
    fn text(&self, index: usize, link: Link, margin: &str) -> Result<Vec<String>, String> {
        let (task, unit) = (self.task, &self.theirs[index]);
        let (file, piece) = (&task.file.source, &task.piece.source);
        match (link, unit.role) {
            (Link::Deeper(known), Role::Definition(new)) => task.definition(known, new, unit),
            (Link::Unit(at) | Link::Alike(at), role) => match (self.ours[at].role, role) {
                _ if file.texts(self.ours[at].lines.clone()) == piece.texts(unit.lines.clone()) => {
                    Ok(owned(piece.texts(unit.lines.clone())))
                }
                (Role::Definition(known), Role::Definition(new)) => task.definition(known, new, unit),
                _ => task.statement(&self.ours[at], unit, (self.old.1, self.new.1)),
            },
            _ => {
                let pair = (indentation(piece.lines[unit.lines.start].text), margin);
                let near = self.old.0.start..self.old.0.start;
                elision::written_out(margin::fit(file, near, piece, unit.lines.clone(), pair), file.language)
            }
        }
    }

    /// A method that came without its class.
    fn is_bare_method(&self, index: usize) -> bool {
        let (task, Role::Definition(new)) = (self.task, self.theirs[index].role) else { return false };
        let new = &task.piece.definitions[new];
        let is_indented = task.piece.source.lines[new.head.start].indent > 0 && self.margin().is_empty();
        let holds_main = |class: &Definition| {
            task.shown
                .first()
                .is_some_and(|main| class.lines.start <= main.start && main.end <= class.lines.end)
        };
        let is_in_class =
            task.file.definitions.iter().any(|class| class.kind == Kind::Type && holds_main(class));
        let is_method = task
            .piece
            .is_method(new)
            .unwrap_or(is_indented || is_in_class && task.file.source.language == Language::Ruby);
        self.old.1.is_none() && new.owner.is_empty() && is_method
    }

    /// Puts a new unit beside its neighbour in the piece, or else where its kind usually stands.
    fn insertion(&self, index: usize) -> Result<Splice, String> {
        let (file, piece, unit) = (&self.task.file, &self.task.piece.source, &self.theirs[index]);
        let is_method = self.is_bare_method(index);
        let neighbour = |others: &mut dyn Iterator<Item = usize>| {
            let other = others
                .take_while(|&other| self.theirs[other].role != Role::Elision)
                .find(|&other| matches!(self.links[other], Link::Unit(_) | Link::Deeper(_)))?;
            let lines = self.lines_of(self.links[other])?;
            let is_deeper = matches!(self.links[other], Link::Deeper(_));
            let stays_beside = is_deeper
                && (is_method || piece.lines[unit.lines.start].indent > 0 || unit.role == Role::Comment);
            let lines = if stays_beside {
                lines
            } else {
                self.ours.iter().find(|ours| overlap(&ours.lines, &lines))?.lines.clone()
            };
            let is_fitting = (self.theirs[other].role == Role::Import) == (unit.role == Role::Import)
                && (is_deeper || !is_method);
            is_fitting.then_some((other, lines))
        };
        let (above, below) =
            (neighbour(&mut (0..index).rev()), neighbour(&mut (index + 1..self.theirs.len())));
        // A statement after a function may need more than that function, so it does not move up to it.
        let above = above.filter(|(other, _)| {
            unit.role != Role::Statement
                || below.is_some()
                || self.theirs[*other].role == Role::Statement
                || self.old.1.is_some()
        });
        let blanks = |from: usize| {
            vec![String::new(); self.theirs[from + 1].lines.start - self.theirs[from].lines.end]
        };
        let margin = |lines: &Range<usize>| indentation(file.source.lines[lines.start].text);
        if let Some((_, lines)) = above {
            let new = [blanks(index - 1), self.text(index, Link::New, margin(&lines))?].concat();
            return Ok(Splice { old: lines.end..lines.end, new });
        }
        if let Some((_, lines)) = below {
            let new = [self.text(index, Link::New, margin(&lines))?, blanks(index)].concat();
            return Ok(Splice { old: lines.start..lines.start, new });
        }
        let (at, margin) = self.usual_place(index, is_method)?;
        let is_block = matches!(unit.role, Role::Definition(new) if self.task.piece.definitions[new].kind != Kind::Value);
        let usual_blanks = usize::from(is_block)
            * if file.source.language == Language::Python && margin.is_empty() { 2 } else { 1 };
        let follows_code = index > 0
            && !matches!(self.theirs[index - 1].role, Role::Elision | Role::Import)
            && unit.role != Role::Import;
        let gap = if follows_code { blanks(index - 1) } else { vec![String::new(); usual_blanks] };
        let text = self.text(index, Link::New, &margin)?;
        let is_last_import = unit.role == Role::Import
            && self.theirs.get(index + 1).is_none_or(|next| next.role != Role::Import);
        let touches_code = file.source.lines.get(at).is_some_and(|line| !line.is_blank())
            && !self.ours.iter().any(|ours| ours.role == Role::Import);
        let after = if is_last_import && touches_code && index + 1 < self.theirs.len() {
            blanks(index)
        } else {
            Vec::new()
        };
        let new = if at == self.old.0.start { [text, gap, after] } else { [gap, text, after] }.concat();
        Ok(Splice { old: at..at, new })
    }

    /// The line where a new unit without neighbours goes, and its indentation there.
    fn usual_place(&self, index: usize, is_method: bool) -> Result<(usize, String), String> {
        let (task, file, role) = (self.task, &self.task.file, self.theirs[index].role);
        if let (Role::Definition(new), true) = (role, is_method)
            && let Some(home) = task.home(&task.piece.definitions[new])?
        {
            let class = &file.definitions[home];
            let body = file.body(class.head.end, &class.lines);
            let member = file.source.lines[body.clone()].iter().find(|line| !line.is_blank());
            let deeper = || format!("{}    ", indentation(file.source.lines[class.head.start].text));
            return Ok((body.end, member.map_or_else(deeper, |line| indentation(line.text).into())));
        }
        let kind = |side: &Parsed, role| {
            if let Role::Definition(index) = role { Some(side.definitions[index].kind) } else { None }
        };
        let is_block = |unit: &&Unit| kind(file, unit.role).is_some_and(|kind| kind != Kind::Value);
        let mut opening = self.ours.iter().take_while(|unit| !is_block(unit));
        let is_tests = |unit: &Unit| matches!(unit.role, Role::Definition(index) if file.definitions[index].name == "tests");
        let is_heading = |unit: &&Unit| {
            unit.role == Role::Comment
                || file.docstring(self.old.0.clone()) == Some(unit.lines.clone())
                || key(file, unit).contains("use strict")
        };
        let follows_block = self.theirs[..index]
            .iter()
            .any(|unit| kind(&task.piece, unit.role).is_some_and(|kind| kind != Kind::Value));
        let last = match (role, kind(&task.piece, role)) {
            (Role::Import, _) => opening
                .clone()
                .filter(|unit| unit.role == Role::Import)
                .last()
                .or(opening.by_ref().take_while(is_heading).last()),
            (_, Some(Kind::Value)) if !follows_block && self.ours.iter().any(|unit| is_block(&unit)) => {
                opening.filter(|unit| unit.role != Role::Statement || is_heading(unit)).last()
            }
            (Role::Statement, _) => {
                // A route goes after the other routes.
                let opening = |source: &Source, unit: &Unit| {
                    source.lines[unit.lines.start].text.split('(').next().map(String::from)
                };
                self.ours
                    .iter()
                    .rfind(|unit| {
                        opening(&file.source, unit) == opening(&task.piece.source, &self.theirs[index])
                    })
                    .or(self.ours.last())
            }
            _ => self
                .ours
                .iter()
                .filter(is_block)
                .rfind(|unit| !is_tests(unit))
                .filter(|_| self.old.1.is_none())
                .or(self.ours.last()),
        };
        Ok((last.map_or(self.old.0.start, |unit| unit.lines.end), self.margin().into()))
    }
}
