//! Changes that quote the old text: unified diffs, `*** Begin Patch`, and search-and-replace blocks.
//! Line numbers only choose between equal places, since models cannot count.

use std::borrow::Cow;
use std::ops::Range;

use super::{Splice, joined, margin, overlap, owned, quoted, spliced};
use crate::code::reply::{self, closes_search, is_patch, opens_search};
use crate::code::source::Source;
use crate::code::{Language, indentation};
use crate::text::{diff, lookalike};

/// How far from a new line an old one still tells its indentation.
const NEAR_LINES: usize = 40;
/// How the lines start that other ways to edit use as marks, with `|` between.
const FOREIGN_MARKS: &str = "<<<<<<<|>>>>>>>|+++++++ |@@ -|*** Update File|<old_str|<new_str|<search>|<replace>|<SEARCH>|SEARCH:|REPLACE:";
/// How the lines of a diff start that say nothing about the text.
const NOTES: &str = "diff |index |new file mode|deleted file mode|similarity |\\ |*** Begin|*** End|Index: ";

#[derive(Default)]
pub struct Patch<'a> {
    pub path: Option<&'a str>,
    pub moves_to: Option<&'a str>,
    pub creates: bool,
    pub deletes: bool,
    hunks: Vec<Hunk<'a>>,
}

#[derive(Clone, Default)]
struct Hunk<'a> {
    /// A line that stands somewhere above it, and the number of its first line, from 1.
    anchor: &'a str,
    number: Option<usize>,
    old: Vec<&'a str>,
    new: Vec<&'a str>,
    /// Other ways to read it, when `=======` is also a line of the text.
    readings: Vec<Hunk<'a>>,
}

/// Refuses the marks of a way to edit that is not understood, which would otherwise reach the file.
pub fn refuse_markers(old: &str, piece: &str) -> Result<(), String> {
    let is_foreign = |line: &&str| starts_with_one(line, FOREIGN_MARKS) && !old.contains(line);
    let Some(line) = piece.lines().find(is_foreign) else { return Ok(()) };
    Err(format!("I do not understand {}. Send the new code alone, or a unified diff.", quoted(line)))
}

fn starts_with_one(line: &str, openings: &str) -> bool {
    openings.split('|').any(|opening| line.starts_with(opening))
}

/// `None` when the text is no patch.
pub fn parse<'a>(text: &'a str, tag: &str) -> Option<Result<Vec<Patch<'a>>, String>> {
    let lines: Vec<&str> = text.lines().collect();
    if lines.iter().any(|line| opens_search(line)) {
        return Some(searches(&lines));
    }
    let has = |sign: char| lines.iter().any(|line| line.starts_with(sign));
    let is_signed =
        lines.iter().all(|line| line.is_empty() || line.starts_with([' ', '+', '-'])) && has('+') && has('-');
    let is_tagged = ["diff", "patch", "udiff"].contains(&tag) && (has('+') || has('-'));
    (is_tagged || is_patch(text) || is_signed && Language::of(tag) != Language::Markdown)
        .then(|| diffs(&lines))
}

fn searches<'a>(lines: &[&'a str]) -> Result<Vec<Patch<'a>>, String> {
    let (mut patches, mut path, mut at) = (Vec::new(), None, 0);
    while let Some(&line) = lines.get(at) {
        at += 1;
        if !opens_search(line) {
            path = reply::only_path(line).or(path);
            continue;
        }
        let unclear = "A SEARCH block needs one `=======` line and a closing `>>>>>>> REPLACE`.";
        let body = &lines[at..at + lines[at..].iter().position(|line| closes_search(line)).ok_or(unclear)?];
        at += body.len() + 1;
        let is_divider = |&at: &usize| {
            (5..=9).contains(&body[at].trim().len()) && body[at].trim().bytes().all(|sign| sign == b'=')
        };
        let mut dividers: Vec<usize> = (0..body.len()).filter(is_divider).take(8).collect();
        if dividers.iter().any(|&at| body[at].trim().len() == 7) {
            dividers.retain(|&at| body[at].trim().len() == 7);
        }
        let reading =
            |&at: &usize| Hunk { old: body[..at].into(), new: body[at + 1..].into(), ..Hunk::default() };
        let mut readings: Vec<Hunk> = dividers.iter().map(reading).collect();
        let longest =
            readings.pop().filter(|_| !body.iter().any(|line| opens_search(line))).ok_or(unclear)?;
        patches.push(Patch { path, hunks: vec![Hunk { readings, ..longest }], ..Patch::default() });
    }
    Ok(patches)
}

/// The path after `---` or `+++`. `None` for `/dev/null`.
fn side(line: &str) -> Option<&str> {
    let path = line[4..].split('\t').next()?.trim().trim_matches('"');
    (path != "/dev/null").then(|| path.strip_prefix("a/").or(path.strip_prefix("b/")).unwrap_or(path))
}

/// The files of a unified diff or of a `*** Begin Patch` text.
pub fn diffs<'a>(lines: &[&'a str]) -> Result<Vec<Patch<'a>>, String> {
    let (mut patches, mut patch) = (Vec::new(), Patch::default());
    let mut lines = lines.iter().copied().peekable();
    while let Some(line) = lines.next() {
        if line.starts_with("--- ")
            && let Some(next) = lines.next_if(|next| next.starts_with("+++ "))
        {
            let (from, to) = (side(line), side(next));
            let (creates, deletes) = (from.is_none(), to.is_none());
            let next = Patch { path: to.or(from), creates, deletes, ..Patch::default() };
            // After `rename from`, these lines only repeat the two names.
            if patch.moves_to.is_none() || patch.moves_to != to {
                patches.push(std::mem::replace(&mut patch, next));
            }
        } else if let Some(to) = line.strip_prefix("*** Move to: ").or(line.strip_prefix("rename to ")) {
            patch.moves_to = Some(to.trim());
        } else if let Some(from) = line.strip_prefix("rename from ") {
            patches.push(std::mem::replace(&mut patch, Patch { path: Some(from), ..Patch::default() }));
        } else if starts_with_one(line, NOTES) {
            continue;
        } else if let Some(header) = line.strip_prefix("*** ") {
            let Some((action @ ("Add" | "Update" | "Delete"), path)) = header.split_once(" File: ") else {
                return Err(format!("{} is not Add File, Update File or Delete File.", quoted(line)));
            };
            let (creates, deletes) = (action == "Add", action == "Delete");
            let next = Patch { path: Some(path.trim()), creates, deletes, ..Patch::default() };
            patches.push(std::mem::replace(&mut patch, next));
        } else if let Some(rest) = line.strip_prefix("@@") {
            let (numbers, anchor) = rest.split_once("@@").unwrap_or(("", rest));
            let number =
                numbers.trim().strip_prefix('-').and_then(|rest| rest.split([',', ' ']).next()?.parse().ok());
            patch.hunks.push(Hunk { anchor: anchor.trim(), number, ..Hunk::default() });
        } else {
            if patch.hunks.is_empty() {
                patch.hunks.push(Hunk::default());
            }
            let (last, text) = (patch.hunks.len() - 1, line.strip_prefix(['-', '+', ' ']).unwrap_or(line));
            patch.hunks[last].old.extend((!line.starts_with('+')).then_some(text));
            patch.hunks[last].new.extend((!line.starts_with('-')).then_some(text));
        }
    }
    patches.push(patch);
    for patch in &mut patches {
        patch.hunks.retain(|hunk| hunk.old != hunk.new);
    }
    patches.retain(|patch| patch.path.is_some() || !patch.hunks.is_empty());
    Ok(patches)
}

impl Patch<'_> {
    /// The file's new text. `None` when it is deleted.
    pub fn apply(
        &self,
        old: Option<&str>,
        language: Language,
        shown: &[Range<usize>],
    ) -> Result<Option<String>, String> {
        let only_adds = !self.hunks.is_empty()
            && self.hunks.iter().all(|hunk| hunk.old.iter().all(|line| line.is_empty()));
        match old {
            Some(_) if self.creates => return Err("It exists. Update it, or delete it first.".into()),
            None if !self.creates && !only_adds => return Err("It does not exist.".into()),
            _ if self.deletes => return Ok(None),
            _ => {}
        }
        let (mut text, mut growth) = (old.unwrap_or_default().to_owned(), 0isize);
        for hunk in &self.hunks {
            let source = Source::new(language, &text);
            let number = hunk.number.map(|number| number.saturating_add_signed(growth));
            let mut outcome = hunk.splice(&source, number, shown);
            for reading in hunk.readings.iter().rev() {
                outcome = outcome.or_else(|_| reading.splice(&source, number, shown));
            }
            let Some(splice) = outcome? else {
                text = hunk.within_line(&text)?;
                continue;
            };
            growth += splice.new.len() as isize - splice.old.len() as isize;
            text = joined(&text, spliced(&source, 0..source.lines.len(), vec![splice])?);
        }
        Ok(Some(text))
    }
}

impl Hunk<'_> {
    fn not_found(&self, text: &str) -> String {
        let is_absent = |line: &&&str| !text.contains(line.trim());
        let line = self.old.iter().find(is_absent).or(self.old.first()).unwrap_or(&"");
        format!("I cannot find the old lines at {}. Copy them exactly from the file.", quoted(line))
    }

    /// A search may quote only a part of a line.
    fn within_line(&self, text: &str) -> Result<String, String> {
        match crate::code::word_places(text, self.old[0]).take(2).collect::<Vec<_>>()[..] {
            [ref at] => Ok([&text[..at.start], &self.new.join("\n"), &text[at.end..]].concat()),
            _ => Err(self.not_found(text)),
        }
    }

    /// `None` when its one old line is no whole line of the file.
    fn splice(
        &self,
        file: &Source,
        number: Option<usize>,
        shown: &[Range<usize>],
    ) -> Result<Option<Splice>, String> {
        let anchor =
            file.lines.iter().position(|line| !self.anchor.is_empty() && line.text.contains(self.anchor));
        if self.old.iter().all(|line| line.trim().is_empty()) {
            let at = number.or(anchor.map(|line| line + 1)).unwrap_or(usize::MAX).min(file.lines.len());
            return Ok(Some(Splice { old: at..at, new: owned(self.new.clone()) }));
        }
        let mut places = places(file, &self.old);
        if places.is_empty() {
            let is_one_line = self.old.len() == 1 && self.new.len() <= 1;
            return if is_one_line { Ok(None) } else { Err(self.not_found(file.text)) };
        }
        let blanks = self.old.iter().take_while(|line| line.trim().is_empty()).count();
        let numbered =
            places.iter().position(|lines| Some(lines.start + 1) == number.map(|number| number + blanks));
        let anchored = anchor
            .filter(|_| number.is_none())
            .and_then(|anchor| places.iter().position(|lines| lines.start >= anchor));
        if let Some(chosen) = numbered.or(anchored) {
            places = vec![places.swap_remove(chosen)];
        }
        for shown in [shown.get(..1).unwrap_or_default(), shown] {
            let is_shown = |lines: &Range<usize>| shown.iter().any(|shown| overlap(shown, lines));
            if places.iter().any(is_shown) {
                places.retain(is_shown);
            }
        }
        if let [first, second, ..] = &places[..] {
            let (first, second) = (first.start + 1, second.start + 1);
            return Err(format!(
                "The old lines stand at line {first} and at line {second}. Add the lines around the one you mean."
            ));
        }
        let new = refitted(file, places[0].clone(), &self.old, &self.new);
        let is_placeholder =
            |line: &&String| super::is_placeholder(line.trim()) && !file.text.contains(line.trim());
        match new.iter().find(is_placeholder) {
            Some(line) => Err(format!("What does {} stand for? Write those lines out.", quoted(line))),
            None => Ok(Some(Splice { old: places[0].clone(), new })),
        }
    }
}

/// Where `old` stands exactly, or else but for indentation and characters that look the same.
fn places(file: &Source, old: &[&str]) -> Vec<Range<usize>> {
    let lines = file.texts(0..file.lines.len());
    let keys: [fn(&str) -> Cow<str>; 3] =
        [|line| line.trim_end().into(), |line| line.trim().into(), |line| lookalike::fold(line.trim())];
    keys.iter().map(|key| line_places(&lines, old, key)).find(|found| !found.is_empty()).unwrap_or_default()
}

/// Each run of `lines` that has the same keys as `old`. Blank lines do not count, and the runs may overlap.
pub fn line_places(lines: &[&str], old: &[&str], key: &dyn Fn(&str) -> Cow<str>) -> Vec<Range<usize>> {
    let rows = |lines: &[&str]| -> Vec<usize> {
        (0..lines.len()).filter(|&at| !lines[at].trim().is_empty()).collect()
    };
    let numbers = rows(lines);
    let keys: Vec<Cow<str>> = numbers.iter().map(|&at| key(lines[at])).collect();
    let wanted: Vec<Cow<str>> = rows(old).iter().map(|&at| key(old[at])).collect();
    let starts = diff::runs(&keys, &wanted).into_iter();
    starts.map(|start| numbers[start]..numbers[start + wanted.len() - 1] + 1).collect()
}

/// `new` as it will stand in place of the file's `lines`, which are `old` but for spacing and the blank lines
/// around it. A line that the change leaves alone keeps the file's bytes.
pub fn refitted(file: &Source, lines: Range<usize>, old: &[&str], new: &[&str]) -> Vec<String> {
    let is_blank = |line: &&&str| line.trim().is_empty();
    let (above, below) =
        (old.iter().take_while(is_blank).count(), old.iter().rev().take_while(is_blank).count());
    let new = &new[new.iter().take(above).take_while(is_blank).count()..];
    let new = &new[..new.len() - new.iter().rev().take(below).take_while(is_blank).count()];
    let (old, saved) = (&old[above..old.len() - below], file.texts(lines.clone()));
    if old == saved {
        return owned(new.into());
    }
    // The old lines are read too, so that they tell what the model's indentation means.
    let text = [old, new].concat().join("\n") + "\n";
    let piece = Source::new(file.language, &text);
    let pair = (indentation(old[0]), indentation(saved[0]));
    let fitted = margin::fit(file, lines, &piece, 0..piece.lines.len(), pair).split_off(old.len());
    let mut rows = (0..saved.len()).filter(|&row| !saved[row].trim().is_empty());
    let twins: Vec<Option<usize>> =
        old.iter().map(|line| if is_blank(&line) { None } else { rows.next() }).collect();
    let origins = diff::origins(old, new);
    let mut result = Vec::new();
    // After a kept line: the next row of `old` and of `saved`, and the length of the result there.
    let mut unbroken: Option<(usize, usize, usize)> = None;
    for (row, line) in fitted.into_iter().enumerate() {
        unbroken = unbroken.filter(|&(expected, ..)| origins[row] == Some(expected));
        if let Some((kept, twin)) = origins[row].and_then(|kept| Some((kept, twins[kept]?))) {
            // The blank lines between two kept ones are the file's too.
            let (_, from, length) = unbroken.unwrap_or((0, twin, result.len()));
            result.truncate(length);
            result.extend(owned(saved[from..=twin].into()));
            unbroken = Some((kept + 1, twin + 1, result.len()));
            continue;
        }
        unbroken = unbroken.map(|(expected, from, length)| (expected + 1, from, length));
        let is_level = |at: &usize| twins[*at].is_some() && indentation(old[*at]) == indentation(new[row]);
        let nearby = row.saturating_sub(NEAR_LINES)..old.len().min(row + NEAR_LINES);
        let level = nearby.filter(is_level).min_by_key(|at| at.abs_diff(row)).and_then(|at| twins[at]);
        let is_in_string = piece.lines[old.len() + row].inside.is_some();
        result.push(match level.filter(|_| !is_in_string && !line.trim().is_empty()) {
            Some(twin) => [indentation(saved[twin]), new[row].trim_start()].concat(),
            None => line,
        });
    }
    result
}
