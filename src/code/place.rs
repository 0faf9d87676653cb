//! Where a model's reply belongs. What it wrote lands at one certain place, or it is asked a question.
//!
//! This file picks each block's file and form. All texts have LF endings and no byte order mark: saving puts back
//! the file's own.

mod elision;
mod excerpt;
mod identity;
mod json;
mod margin;
mod merge;
mod patch;
mod quotation;
mod rewrite;
mod units;

use std::ops::Range;

pub use elision::is_placeholder;
pub use patch::diffs;
pub use quotation::{line_places, refitted};
use units::{Role, Unit};

use super::reply::{self, Block};
use super::source::Source;
use super::{Definition, Kind, Language, has_word, outline};
use crate::text::{self, glob};

/// Each block costs a few passes over its file.
const MAX_BLOCKS: usize = 100;

/// Lines that the model was shown and asked to rewrite. A path that does not exist is a file to create.
#[derive(Clone, Debug, PartialEq)]
pub struct Shown {
    pub path: String,
    /// From 0.
    pub lines: Range<usize>,
}

pub struct Scene<'a> {
    /// A project file's text, by its relative path.
    pub read: &'a dyn Fn(&str) -> Option<String>,
    /// The main one first.
    pub shown: &'a [Shown],
    pub request: &'a str,
}

/// One file's whole texts. `None` when it is absent.
#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    pub path: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

impl Edit {
    /// Of a file that exists before and after.
    pub fn new(path: &str, before: impl Into<String>, after: impl Into<String>) -> Self {
        Self { path: path.into(), before: Some(before.into()), after: Some(after.into()) }
    }

    /// The texts before and after. An absent file's is empty.
    pub fn sides(&self) -> (&str, &str) {
        (self.before.as_deref().unwrap_or_default(), self.after.as_deref().unwrap_or_default())
    }
}

/// The `old` lines become `new`.
pub struct Splice {
    pub old: Range<usize>,
    pub new: Vec<String>,
}

/// A text with its outline.
struct Parsed<'a> {
    source: Source<'a>,
    definitions: Vec<Definition>,
}

impl<'a> Parsed<'a> {
    fn new(language: Language, text: &'a str) -> Self {
        let source = Source::new(language, text);
        Self { definitions: outline::definitions(&source), source }
    }
}

/// A piece of a reply, and the file that it goes into.
struct Task<'a> {
    file: Parsed<'a>,
    piece: Parsed<'a>,
    /// The lines of this file that were shown, the main ones first.
    shown: &'a [Range<usize>],
    request: &'a str,
}

/// What all the blocks of a reply change, one edit for each file. The error is a question for the model.
pub fn place(reply: &str, scene: &Scene) -> Result<Vec<Edit>, String> {
    let (blocks, mut draft) = (reply::blocks(reply), Draft { scene, edits: Vec::new() });
    if blocks.len() > MAX_BLOCKS {
        return Err(format!("That is over {MAX_BLOCKS} code blocks. Send fewer."));
    }
    let mut placed = 0;
    for block in &blocks {
        if !block.is_closed {
            return Err(
                "The last code block is not closed. Send it whole, in a fence longer than any inside it."
                    .into(),
            );
        }
        placed += usize::from(draft.add(block, placed == 0)?);
    }
    if placed == 0 {
        return Err(
            "I found no code for a file. Send the file's path, then the new code in a code block.".into()
        );
    }
    draft.edits.retain(|edit| edit.before != edit.after);
    Ok(draft.edits)
}

/// The edits so far. Later blocks see them.
struct Draft<'a> {
    scene: &'a Scene<'a>,
    edits: Vec<Edit>,
}

impl Draft<'_> {
    fn text(&self, path: &str) -> Option<String> {
        let edited = self.edits.iter().find(|edit| edit.path == path);
        edited.map_or_else(|| (self.scene.read)(path), |edit| edit.after.clone())
    }

    fn set(&mut self, path: &str, after: Option<String>) {
        self.edits.retain(|edit| edit.path != path);
        self.edits.push(Edit { path: path.into(), before: (self.scene.read)(path), after });
    }

    /// The shown lines of a file, moved by what earlier blocks did to it.
    fn shown(&self, path: &str) -> Vec<Range<usize>> {
        let before = (self.scene.read)(path).unwrap_or_default();
        let now = self.text(path).unwrap_or_default();
        let (before, now): (Vec<&str>, Vec<&str>) = (before.lines().collect(), now.lines().collect());
        let differences = text::diff::differences(&before, &now);
        let moved = |line: usize| {
            let last = differences.iter().rfind(|above| above.old.end <= line && above.old.start < line);
            last.map_or(line, |last| last.new.end.saturating_add(line - last.old.end)).min(now.len())
        };
        let shown = self.scene.shown.iter().filter(|shown| shown.path == path);
        let ranges = shown.map(|shown| moved(shown.lines.start)..moved(shown.lines.end));
        ranges.filter(|lines| !lines.is_empty()).collect()
    }

    /// The path that the model means by `written`: itself, or the one shown path that ends with it.
    fn resolve(&self, written: &str) -> Result<String, String> {
        let (written, shown) = (written.trim_start_matches("./"), self.scene.shown);
        let mut longer =
            shown.iter().map(|shown| &shown.path).filter(|path| path.ends_with(&format!("/{written}")));
        let is_known = self.text(written).is_some() || shown.iter().any(|shown| shown.path == written);
        match longer.next().filter(|_| !is_known) {
            Some(first) if longer.any(|other| other != first) => {
                Err(format!("Which {written}? Give its whole path."))
            }
            Some(only) => Ok(only.clone()),
            None => Ok(written.into()),
        }
    }

    /// The files that a block may be for, the likeliest first. None for a command or a program's output.
    fn candidates(&self, block: &Block, is_patch: bool) -> Result<Vec<String>, String> {
        if let Some(path) = &block.path {
            return Ok(vec![self.resolve(path)?]);
        }
        let tagged = Language::of(&block.tag);
        let defines = |language| outline(language, &block.text).iter().any(|found| found.kind != Kind::Value);
        // A model that has written commands goes on calling its code `sh`.
        let is_mistagged = !tagged.is_code() || tagged == Language::Shell;
        let takes_any = is_patch || block.tag.is_empty();
        let fits = |path: &str| match Language::of(path) {
            Language::Plain => tagged != Language::Shell && block.tag != "console",
            language => language.is_akin(tagged) || is_mistagged && language.is_code() && defines(language),
        };
        let mut paths: Vec<String> = Vec::new();
        for Shown { path, .. } in self.scene.shown {
            if !paths.contains(path) && (takes_any || fits(path)) {
                paths.push(path.clone());
            }
        }
        prefer(&mut paths, |path| has_word(&block.lead, glob::file_name(&path)));
        if paths.is_empty() && (is_patch || tagged.is_code() && tagged != Language::Shell) {
            return Err(
                "Which file is this code for? Write its path on the line above the code block.".into()
            );
        }
        Ok(paths)
    }

    /// Whether the block was for a file.
    fn add(&mut self, block: &Block, is_first: bool) -> Result<bool, String> {
        let is_patch_file =
            block.path.as_ref().is_some_and(|path| path.ends_with(".patch") || path.ends_with(".diff"));
        if let Some(patches) = patch::parse(&block.text, &block.tag).filter(|_| !is_patch_file) {
            for patch in patches? {
                self.patch(&patch, block)?;
            }
            return Ok(true);
        }
        let paths = self.candidates(block, false)?;
        let Some(path) = paths.iter().rev().max_by_key(|path| self.affinity(path, &block.text, paths.len()))
        else {
            return Ok(false);
        };
        let old = self.text(path).unwrap_or_default();
        let (first, rest) = block.text.split_once('\n').unwrap_or_default();
        let is_wanted = self.scene.request.contains(first.trim()) || old.lines().any(|line| line == first);
        let is_label = reply::heading(first)
            .is_some_and(|named| path.ends_with(named.trim_start_matches("./")))
            && !is_wanted;
        let piece = if is_label { rest.trim_start_matches('\n') } else { &block.text };
        patch::refuse_markers(&old, piece)?;
        let shown = self.shown(path);
        let may_append = block.path.is_some() || is_first;
        let new = rewritten(Language::of(path), &old, piece, (&shown, self.scene.request), may_append);
        let new = new.map_err(|question| format!("In {path}: {question}"))?;
        // An echo, as of the code before the change, must not take back an earlier block.
        if (self.scene.read)(path).as_ref() != Some(&new) {
            self.set(path, Some(new));
        }
        Ok(true)
    }

    /// How much of a block a file has: definitions in its shown lines, definitions, and lines.
    fn affinity(&self, path: &str, piece: &str, rivals: usize) -> (usize, usize, bool) {
        let Some(text) = self.text(path).filter(|_| rivals > 1) else { return (0, 0, false) };
        let (language, shown) = (Language::of(path), self.shown(path));
        let (mut ours, theirs) = (outline(language, &text), outline(language, piece));
        let count_among = |known: &[Definition]| {
            theirs.iter().filter(|new| known.iter().any(|known| known.is_named(&new.full_name()))).count()
        };
        let namesakes = count_among(&ours);
        ours.retain(|known| shown.iter().any(|lines| overlap(lines, &known.lines)));
        let lines =
            piece.lines().map(str::trim).filter(|line| line.contains(char::is_alphanumeric)).take(200);
        let has_most_lines = 2 * lines.clone().filter(|line| text.contains(line)).count() > lines.count();
        (count_among(&ours), namesakes, has_most_lines)
    }

    fn patch(&mut self, patch: &patch::Patch, block: &Block) -> Result<(), String> {
        let paths = match &patch.path {
            Some(path) => vec![self.resolve(path)?],
            None => self.candidates(block, true)?,
        };
        let mut question = None;
        // As a deletion and a new file, it would lose its mode and its line endings.
        if patch.moves_to.is_some() {
            return Err("A reply cannot move a file. Change it where it is.".into());
        }
        for path in &paths {
            match patch.apply(self.text(path).as_deref(), Language::of(path), &self.shown(path)) {
                Ok(new) => {
                    self.set(path, new);
                    return Ok(());
                }
                Err(cause) => question.get_or_insert(format!("In {path}: {cause}")),
            };
        }
        Err(question.unwrap_or_default())
    }
}

/// `old` with a piece that is no patch. With `may_append`, statements like none of the file's may be added to it.
fn rewritten(
    language: Language,
    old: &str,
    piece: &str,
    (shown, request): (&[Range<usize>], &str),
    may_append: bool,
) -> Result<String, String> {
    let piece = elision::marked(language, old, piece)?;
    if old.trim().is_empty() {
        let lines = elision::written_out(owned(piece.lines().collect()), language)?;
        return Ok(lines.join("\n") + "\n");
    }
    let task =
        Task { file: Parsed::new(language, old), piece: Parsed::new(language, &piece), shown, request };
    if language == Language::Json
        && let Some(merged) = json::merge(&task)
    {
        return merged;
    }
    let splices = if task.is_excerpt() {
        match excerpt::place(&task, shown, 0..task.piece.source.lines.len())? {
            Some(splice) => vec![splice],
            None if may_append && task.can_stand_alone() => merge::file(&task)?,
            None => return Err(excerpt::WHERE.into()),
        }
    } else {
        merge::file(&task)?
    };
    Ok(joined(old, spliced(&task.file.source, 0..task.file.source.lines.len(), splices)?))
}

impl Task<'_> {
    /// Whether the piece is a run of lines, rather than definitions and imports that have names to go by.
    fn is_excerpt(&self) -> bool {
        let (file, piece) = (&self.file, &self.piece);
        if matches!(file.source.language, Language::Markdown | Language::Plain | Language::Json)
            || !piece.source.is_balanced()
        {
            return true;
        }
        let units = piece.units(0..piece.source.lines.len(), None);
        let is_known = |new: &Definition| file.definitions.iter().any(|known| known.name == new.name);
        let has_name = |unit: &Unit| match unit.role {
            Role::Definition(index) => unit.is_block() || is_known(&piece.definitions[index]),
            role => role == Role::Import,
        };
        let mut code = units.iter().filter(|unit| !matches!(unit.role, Role::Comment | Role::Elision));
        // Lines from inside a function may define things too, so there the first statement decides.
        let starts_inside = |lines: &Range<usize>| {
            let is_cut = |known: &Definition| {
                known.kind != Kind::Type && known.head.end <= lines.start && lines.start < known.lines.end
            };
            file.definitions.iter().any(is_cut)
        };
        if self.shown.first().is_some_and(starts_inside) {
            return !code.next().is_some_and(has_name) || excerpt::is_all_of(self, &self.shown[0]);
        }
        let is_in_function = self.is_in_function() && code.clone().all(|unit| unit.role != Role::Import);
        let is_variable = |unit: &Unit| is_in_function && unit.kind == Some(Kind::Value);
        !code.any(|unit| has_name(unit) && !is_variable(unit))
    }

    fn is_shown(&self, lines: &Range<usize>) -> bool {
        self.shown.iter().any(|shown| overlap(shown, lines))
    }

    /// Whether a definition of this kind holds all of the main shown lines.
    fn is_within(&self, kind: Kind) -> bool {
        let Some(main) = self.shown.first() else { return false };
        let holds = |known: &Definition| known.lines.start <= main.start && main.end <= known.lines.end;
        self.file.definitions.iter().any(|known| known.kind == kind && holds(known))
    }

    /// Whether the model was shown a function, or a part of one, rather than the whole file.
    fn is_in_function(&self) -> bool {
        self.is_within(Kind::Function) && self.shown[0].len() < self.file.source.lines.len()
    }

    /// Whether lines that resemble none of the file's can still be added to it, at its top level.
    fn can_stand_alone(&self) -> bool {
        let source = &self.piece.source;
        let is_named = self.piece.definitions.first().is_some_and(|first| first.lines.start == 0);
        let is_at_margin =
            source.lines.iter().find(|line| !line.is_blank()).is_some_and(|line| line.indent == 0);
        let is_statement = source.language.is_code() && is_at_margin && !has_word(source.text, "return");
        let is_local = self.is_in_function()
            && !self.piece.definitions.iter().any(|new| has_word(self.request, &new.name));
        (is_named || is_statement) && source.is_balanced() && !is_local && source.language != Language::Json
    }
}

/// Keeps the candidates that pass, unless none does.
fn prefer<T: Clone>(candidates: &mut Vec<T>, passes: impl Fn(T) -> bool) {
    if candidates.iter().cloned().any(&passes) {
        candidates.retain(|candidate| passes(candidate.clone()));
    }
}

fn overlap(left: &Range<usize>, right: &Range<usize>) -> bool {
    left.start < right.end && right.start < left.end
}

/// These lines of a source after the splices, which may come in any order.
fn spliced(source: &Source, lines: Range<usize>, splices: Vec<Splice>) -> Result<Vec<String>, String> {
    let mut ordered: Vec<Splice> = Vec::new();
    for splice in splices {
        let key = |splice: &Splice| (splice.old.start, splice.old.end);
        ordered.insert(ordered.partition_point(|earlier| key(earlier) <= key(&splice)), splice);
    }
    let (mut result, mut at) = (Vec::new(), lines.start);
    for splice in ordered {
        if splice.old.start < at {
            return Err(format!("Line {} is changed twice. Send one version of it.", splice.old.start + 1));
        }
        result.extend(owned(source.texts(at..splice.old.start)));
        result.extend(splice.new);
        at = splice.old.end;
    }
    result.extend(owned(source.texts(at..lines.end)));
    Ok(result)
}

fn owned(lines: Vec<&str>) -> Vec<String> {
    lines.into_iter().map(String::from).collect()
}

/// The lines as a text that ends with a line break if `old` does.
fn joined(old: &str, lines: Vec<String>) -> String {
    let is_closed = !lines.is_empty() && (old.ends_with('\n') || old.is_empty());
    lines.join("\n") + if is_closed { "\n" } else { "" }
}

/// A line as a question quotes it.
fn quoted(line: &str) -> String {
    format!("`{}`", text::shorten(line.trim(), 60))
}

#[cfg(test)]
mod tests;
