//! A definition's new text: the model's lines, with what it left out because it was not shown or not asked.

use std::ops::Range;

use super::elision::{self, is_marked};
use super::merge::{self, Level};
use super::units::{Role, Unit};
use super::{Parsed, Splice, Task, excerpt, margin, owned, quoted, spliced};
use crate::code::source::Source;
use crate::code::{Definition, Kind, Language, TokenKind, has_word, identifiers, indentation};

/// Each block inside another is merged by a call of its own, so the stack needs a bound.
const MAX_NESTING: usize = 100;

impl Parsed<'_> {
    /// The lines between a statement's head and its closing line.
    pub(super) fn body(&self, head_end: usize, lines: &Range<usize>) -> Range<usize> {
        let last = &self.source.lines[lines.end - 1];
        let is_closer =
            matches!(self.source.word(last.tokens.start), "}" | "end") && self.source.language.is_code();
        let has_closer = is_closer && lines.end > head_end && self.source.language != Language::Python;
        head_end.min(lines.end)..lines.end - usize::from(has_closer)
    }

    /// The lines of the docstring that `body` starts with.
    pub(super) fn docstring(&self, body: Range<usize>) -> Option<Range<usize>> {
        let first = self.source.statements(body).into_iter().next()?;
        let tokens = self.source.tokens_in(&first);
        let is_string = tokens.len() == 1 && self.source.is(tokens.start, TokenKind::String);
        (is_string && self.source.language == Language::Python).then_some(first)
    }
}

/// The comments and the decorators above a head, each as its lines.
fn leads(source: &Source, lines: Range<usize>) -> Vec<(Option<String>, Range<usize>)> {
    let mut leads: Vec<(Option<String>, Range<usize>)> = Vec::new();
    let depth = source.lines.get(lines.start).map_or(0, |line| line.depth);
    for number in lines {
        let line = &source.lines[number];
        let name =
            (!line.tokens.is_empty()).then(|| line.text.trim().split('(').next().unwrap_or_default().into());
        let is_inner = line.depth > depth || line.inside.is_some();
        match leads.last_mut() {
            Some((last, lines)) if is_inner || name.is_none() && last.is_none() => lines.end += 1,
            _ => leads.push((name, number..number + 1)),
        }
    }
    leads
}

impl Task<'_> {
    /// The piece's `lines` with the indentation of the file's `near`. `heads` are two lines that stand level.
    fn fitted(&self, near: Range<usize>, lines: Range<usize>, heads: (usize, usize)) -> Vec<String> {
        let (file, piece) = (&self.file.source, &self.piece.source);
        margin::fit(file, near, piece, lines, (piece.margin(heads.1), file.margin(heads.0)))
    }

    /// The text of the file's definition `index` once it is the piece's `unit`.
    pub(super) fn definition(
        &self,
        index: usize,
        new_index: usize,
        unit: &Unit,
    ) -> Result<Vec<String>, String> {
        let (known, new) = (&self.file.definitions[index], &self.piece.definitions[new_index]);
        let file = &self.file.source;
        let mut lead =
            self.fitted(known.lines.clone(), unit.lines.clone(), (known.head.start, new.head.start));
        let mut text = lead.split_off(new.head.start - unit.lines.start);
        let old = file.texts(known.head.start..known.lines.end);
        let (old_body, new_body) =
            (self.file.body(known.head.end, &known.lines), self.piece.body(new.head.end, &unit.lines));
        let has_members =
            self.file.definitions.get(index + 1).is_some_and(|inner| inner.parent == Some(index));
        if has_members && matches!(known.kind, Kind::Type | Kind::Section) && !new_body.is_empty() {
            let ours = Level { lines: old_body.clone(), parent: Some(index) };
            let theirs = Level { lines: new_body.clone(), parent: Some(new_index) };
            let body = spliced(file, old_body.clone(), merge::level(self, ours, theirs)?)?;
            let closer = owned(file.texts(old_body.end..known.lines.end));
            // `class Cart:` above a few of its members only says where they go.
            let is_label = body.len() > new_body.len()
                && new.signature.len() < known.signature.len()
                && new.signature.ends_with(&new.name);
            text.truncate(new.head.len());
            let head = if is_label { owned(file.texts(known.head.clone())) } else { text };
            text = [head, body, closer].concat();
        } else if let Some(splice) = self.shown_part(known, new, unit)? {
            text.truncate(new.head.len());
            text.extend(spliced(file, known.head.end..known.lines.end, vec![splice])?);
        } else {
            text = elision::expanded(&old, text, (known.head.len(), new.head.len()))?;
            let docstring =
                self.file.docstring(old_body).map(|lines| owned(file.texts(lines))).unwrap_or_default();
            let is_missing = self.piece.docstring(new_body).is_none()
                && docstring.first().is_some_and(|first| !text.contains(first));
            if is_missing && text.len() > new.head.len() {
                text.splice(new.head.len()..new.head.len(), docstring);
            }
        }
        let first = file.lines[known.head.start].tokens.start;
        let beside_head = file.spelling(first..file.after_decorators(first));
        if new.decorators.is_empty() && !beside_head.is_empty() && !beside_head.contains('\n') {
            let margin = indentation(&text[0]).len();
            text[0].insert_str(margin, &format!("{beside_head} "));
        }
        let is_echo = text == old;
        Ok([self.lead(known, unit.lines.start..new.head.start, lead, is_echo)?, text].concat())
    }

    /// Of a long function that was shown in part, the change to that part, unless the model wrote all of it.
    fn shown_part(
        &self,
        known: &Definition,
        new: &Definition,
        unit: &Unit,
    ) -> Result<Option<Splice>, String> {
        let file = &self.file.source;
        let written = self.piece.source.texts(new.head.end..unit.lines.end);
        let docstring = self.file.docstring(known.head.end..known.lines.end);
        let body = docstring.map_or(known.head.end, |docstring| docstring.end);
        let is_unseen = |number: &usize| !self.shown.iter().any(|shown| shown.contains(number));
        let unseen = (body..known.lines.end).filter(is_unseen).map(|number| file.lines[number].text.trim());
        let unseen: Vec<&str> =
            unseen.filter(|line| line.contains(char::is_alphanumeric)).take(200).collect();
        let repeated =
            unseen.iter().filter(|line| written.iter().any(|other| other.trim() == **line)).count();
        let is_cut = self.is_shown(&known.lines) && 2 * repeated < unseen.len();
        if !is_cut || known.kind != Kind::Function || new.head.end >= unit.lines.end {
            return Ok(None);
        }
        let shown = self.shown.iter().map(|shown| shown.start.max(body)..shown.end.min(known.lines.end));
        let shown: Vec<Range<usize>> = shown.filter(|lines| !lines.is_empty()).collect();
        let mut lines = new.head.end..unit.lines.end;
        if shown.iter().all(|shown| shown.end < known.lines.end) {
            // The model closed a function whose end it did not see.
            lines = self.piece.body(new.head.end, &unit.lines);
        }
        lines.start = self.piece.docstring(lines.clone()).map_or(lines.start, |docstring| docstring.end);
        let is_inside =
            |splice: &Splice| known.head.end <= splice.old.start && splice.old.end <= known.lines.end;
        let splice = excerpt::place(self, &shown, lines)?.filter(is_inside);
        splice
            .map(Some)
            .ok_or_else(|| format!("You saw only a part of {}. Send just those lines, changed.", known.name))
    }

    /// The model's comments and decorators, as `text`, with those of the file that it left out.
    fn lead(
        &self,
        known: &Definition,
        lines: Range<usize>,
        mut text: Vec<String>,
        is_echo: bool,
    ) -> Result<Vec<String>, String> {
        let file = &self.file.source;
        text = elision::written_out(text, file.language)?;
        let (ours, theirs) =
            (leads(file, known.lines.start..known.head.start), leads(&self.piece.source, lines.clone()));
        // `///` and `//` are two sorts of comment, and one does not stand in for the other.
        let style = |source: &Source, lines: &Range<usize>| -> String {
            let signs = source.lines[lines.start].text.trim().chars().take(3);
            signs.take_while(|sign| "/*#-".contains(*sign)).collect()
        };
        let is_added = |name: &&String| !ours.iter().any(|(known, _)| known.as_ref() == Some(*name));
        let added = theirs.iter().filter_map(|(name, _)| name.as_ref()).find(is_added);
        let mut at = 0;
        let mut kept = 0;
        for (name, old) in &ours {
            let is_same = |(other, new): &&(Option<String>, Range<usize>)| {
                other == name && (name.is_some() || style(file, old) == style(&self.piece.source, new))
            };
            if let Some((_, new)) = theirs.iter().find(is_same) {
                at = at.max(new.end - lines.start + kept);
                continue;
            }
            let word = name.as_deref().and_then(|name| identifiers(name).last());
            let is_named = word.is_some_and(|word| has_word(self.request, word));
            if is_named && (is_echo || added.is_some()) {
                continue;
            }
            if let (Some(name), Some(added)) = (name, added)
                && excerpt::resembles(name, added)
            {
                let (added, name) = (quoted(added), quoted(name));
                return Err(format!("Does {added} replace {name}? Send that change as a diff."));
            }
            if name.is_some() && at == kept {
                // A decorator stands below the comment.
                at +=
                    theirs.first().filter(|(name, _)| name.is_none()).map_or(0, |(_, comment)| comment.len());
            }
            text.splice(at..at, owned(file.texts(old.clone())));
            (at, kept) = (at + old.len(), kept + old.len());
        }
        Ok(text)
    }

    /// The text of a statement that defines nothing, such as `describe(…)` or a namespace.
    pub(super) fn statement(
        &self,
        old: &Unit,
        new: &Unit,
        parents: (Option<usize>, Option<usize>),
    ) -> Result<Vec<String>, String> {
        let (file, piece) = (&self.file.source, &self.piece.source);
        let head_end = |source: &Source, lines: &Range<usize>| {
            let has_brace_below =
                source.lines.get(lines.start + 1).is_some_and(|line| line.text.trim() == "{");
            lines.start + 1 + usize::from(has_brace_below)
        };
        let old_body = self.file.body(head_end(file, &old.lines), &old.lines);
        let new_body = self.piece.body(head_end(piece, &new.lines), &new.lines);
        let is_abridged = 2 * new.lines.len() < old.lines.len() && !is_marked(&new.key);
        let is_namespace = has_word(file.lines[old.lines.start].text, "namespace");
        if (is_namespace || is_abridged) && !new_body.is_empty() && old.role == Role::Statement {
            if file.lines[old.lines.start].depth > MAX_NESTING {
                return Err(format!("That is over {MAX_NESTING} blocks deep. Send a diff."));
            }
            let ours = Level { lines: old_body, parent: parents.0 };
            let theirs = Level { lines: new_body, parent: parents.1 };
            return spliced(file, old.lines.clone(), merge::level(self, ours, theirs)?);
        }
        let text = self.fitted(old.lines.clone(), new.lines.clone(), (old.lines.start, new.lines.start));
        elision::expanded(&file.texts(old.lines.clone()), text, (0, 0))
    }
}
