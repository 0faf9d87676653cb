//! Changes that quote the old text: unified diffs, `*** Begin Patch`, and search-and-replace blocks.
//! Line numbers only choose between equal places, since models cannot count.

use std::ops::Range;

use super::quotation::{blanks, is_blank, line_places, refitted};
use super::{Splice, is_placeholder, joined, overlap, owned, prefer, quoted, spliced};
use crate::code::reply::{self, closes_search, is_patch, opens_search};
use crate::code::source::Source;
use crate::code::{Language, has_word, word_places};

/// How the lines start that other ways to edit use as marks, with `|` between.
const FOREIGN_MARKS: &str = "<<<<<<<|>>>>>>>|+++++++ |@@ -|*** Update File|<old_str|<new_str|<search>|<replace>|<SEARCH>|SEARCH:|REPLACE:";
/// How the lines of a diff start that say nothing about the text.
const NOTES: &str = "diff |index |new file mode|deleted file mode|similarity |*** Begin|*** End|Index: ";

#[derive(Default)]
pub struct Patch<'a> {
    pub path: Option<&'a str>,
    pub moves_to: Option<&'a str>,
    pub creates: bool,
    pub deletes: bool,
    hunks: Vec<Hunk<'a>>,
    /// Whether the new text ends with a line break, where a `\ No newline` line tells.
    ends_with_break: Option<bool>,
}

#[derive(Clone, Default)]
struct Hunk<'a> {
    /// Parts of lines that stand above it, the outermost first: `class Cart`, then `def total`.
    anchors: Vec<&'a str>,
    /// Of its first line, from 1.
    number: Option<usize>,
    /// A search may quote a part of a line, and a diff may not.
    is_search: bool,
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
        let reading = |&at: &usize| Hunk {
            old: body[..at].into(),
            new: body[at + 1..].into(),
            is_search: true,
            ..Hunk::default()
        };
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
    let (mut lines, mut previous) = (lines.iter().copied().peekable(), "");
    while let Some(line) = lines.next() {
        let above = std::mem::replace(&mut previous, line);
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
        } else if line.starts_with("\\ ") {
            patch.ends_with_break = Some(above.starts_with('-'));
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
            let mut hunk = patch.hunks.pop_if(|_| above.starts_with("@@")).unwrap_or_default();
            hunk.number = number;
            // Beside a number it is git's guess at the function, which may be any line above.
            if number.is_none() && !is_blank(anchor) {
                hunk.anchors.push(anchor.trim());
            }
            patch.hunks.push(hunk);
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
    /// False for one that only moves or deletes its file.
    pub fn changes_text(&self) -> bool {
        !self.deletes && (self.creates || !self.hunks.is_empty() || self.ends_with_break.is_some())
    }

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
            let splice = outcome?;
            growth += splice.new.len() as isize - splice.old.len() as isize;
            text = joined(&text, spliced(&source, 0..source.lines.len(), vec![splice])?);
        }
        match (self.ends_with_break, text.chars().next_back()) {
            (Some(false), Some('\n')) => drop(text.pop()),
            (Some(true), Some(last)) if last != '\n' => text.push('\n'),
            _ => {}
        }
        Ok(Some(text))
    }
}

/// For each anchor, the first of `places` that reaches down to it. All of them when there is no anchor.
fn first_below(anchors: &[Range<usize>], places: Vec<Range<usize>>) -> Vec<Range<usize>> {
    let first = |anchor: &Range<usize>| places.get(places.partition_point(|place| place.end <= anchor.start));
    let mut found: Vec<Range<usize>> = anchors.iter().filter_map(first).cloned().collect();
    found.dedup();
    if anchors.is_empty() { places } else { found }
}

impl Hunk<'_> {
    /// The lines that its last anchor may mean.
    fn anchor_lines(&self, lines: &[&str]) -> Vec<Range<usize>> {
        self.anchors.iter().fold(Vec::new(), |outer, anchor| {
            let mut holders: Vec<usize> = (0..lines.len()).filter(|&at| lines[at].contains(anchor)).collect();
            prefer(&mut holders, |at| has_word(lines[at], anchor));
            prefer(&mut holders, |at| lines[at].trim() == *anchor);
            first_below(&outer, holders.into_iter().map(|at| at..at + 1).collect())
        })
    }

    fn splice(&self, file: &Source, number: Option<usize>, shown: &[Range<usize>]) -> Result<Splice, String> {
        let lines = file.texts(0..file.lines.len());
        let anchors = self.anchor_lines(&lines);
        if self.old.iter().all(|line| is_blank(line)) {
            return self.insertion(&lines, number, &anchors);
        }
        let mut places = first_below(&anchors, line_places(&lines, &self.old));
        let first_line = number.map(|number| number.saturating_add(blanks(&self.old)));
        prefer(&mut places, |place| Some(place.start + 1) == first_line);
        prefer(&mut places, |place| shown.first().is_some_and(|main| overlap(main, &place)));
        prefer(&mut places, |place| shown.iter().any(|shown| overlap(shown, &place)));
        let splice = match &places[..] {
            [] => self.within_line(&lines).ok_or_else(|| self.not_found(file.text))?,
            [place] => refitted(file, place.clone(), &self.old, &self.new),
            [first, second, ..] => {
                let (first, second) = (first.start + 1, second.start + 1);
                return Err(format!(
                    "The old lines stand at line {first} and at line {second}. Add the lines around the one you mean."
                ));
            }
        };
        match splice.new.iter().find(|line| is_placeholder(line.trim()) && !file.text.contains(line.trim())) {
            Some(line) => Err(format!("What does {} stand for? Write those lines out.", quoted(line))),
            None => Ok(splice),
        }
    }

    /// Without old text to go by, the lines go at their number, below their anchor, or else at the end.
    fn insertion(
        &self,
        lines: &[&str],
        number: Option<usize>,
        anchors: &[Range<usize>],
    ) -> Result<Splice, String> {
        let at = match (number, self.anchors.last(), anchors) {
            // A hunk without any old line has the number of the line above it.
            (Some(number), ..) => number.saturating_sub(self.old.len().min(1)).min(lines.len()),
            (None, None, _) => lines.len(),
            (None, _, [anchor]) => anchor.end,
            (None, Some(anchor), _) => {
                return Err(format!(
                    "{} is not one certain line. Add the lines around the new ones.",
                    quoted(anchor)
                ));
            }
        };
        Ok(Splice { old: at..at + blanks(&lines[at..]).min(self.old.len()), new: owned(self.new.clone()) })
    }

    fn within_line(&self, lines: &[&str]) -> Option<Splice> {
        let (true, [old], [] | [_]) = (self.is_search, &self.old[..], &self.new[..]) else { return None };
        let mut places =
            (0..lines.len()).flat_map(|at| word_places(lines[at], old).map(move |part| (at, part)));
        let (Some((at, part)), None) = (places.next(), places.next()) else { return None };
        let new = [&lines[at][..part.start], &self.new.concat(), &lines[at][part.end..]].concat();
        Some(Splice { old: at..at + 1, new: vec![new] })
    }

    fn not_found(&self, text: &str) -> String {
        let line = self.old.iter().find(|line| !text.contains(line.trim())).unwrap_or(&self.old[0]);
        let place =
            self.anchors.last().map(|anchor| format!(" below {}", quoted(anchor))).unwrap_or_default();
        format!("I cannot find the old lines at {}{place}. Copy them exactly from the file.", quoted(line))
    }
}
