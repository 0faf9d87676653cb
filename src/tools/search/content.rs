//! search_files: the lines that hold a text or match a regular expression.

use std::io;

use super::pattern::Pattern;
use crate::code::{self, Definition, Kind, Language};
use crate::gate::{Failure, Gate};
use crate::os::iconv;
use crate::text::glob::Filter;
use crate::text::regex::scan;
use crate::text::{self, counted};
use crate::tools::files::blocks::{self, Blocks};
use crate::tools::files::list::missing;
use crate::tools::files::walk::{Entry, MAX_FOLDER_ENTRIES, Walker};
use crate::tools::files::{self, source};
use crate::tools::{Arguments, Context, Outcome};

const MAX_SHOWN: usize = 200;
/// Where the search stops.
const MAX_COUNTED: usize = 10_000;
const MAX_LINE_BYTES: usize = 240;
const MAX_SKIPPED_NAMES: usize = 4;
const MAX_CONTEXT_LINES: i64 = 20;
const MAX_NAMES: usize = 20;
/// Kept free in a result for its notices.
const NOTICE_BYTES: usize = 240;

pub fn search_files(arguments: &Arguments, context: &mut Context) -> Outcome {
    let (pattern, glob) = (arguments.text("pattern").trim_matches(['\n', '\r']), arguments.text("glob"));
    if pattern.is_empty() || pattern.contains('\n') {
        return Err("pattern must be one line of text, such as a word to look for.".into());
    }
    let asked = arguments.optional_text("path").unwrap_or(".");
    let path = context.gate.locate(asked).or_else(|_| context.viewable(asked))?;
    let gate = &*context.gate;
    // Models also put a glob where the path goes.
    let (start, glob) = match files::inspect(&path)? {
        Some(_) => (Entry::start(&path), glob),
        None if !asked.contains('*') => return Err(missing(gate, &path)),
        None if glob.is_empty() => (Entry::root(gate), path.relative()),
        None => return Err("path and glob are both globs. Give a folder as path, and one glob.".into()),
    };
    if !start.is_folder {
        files::existing_file(gate, &path)?;
        if start.is_private(gate) {
            return Err(
                format!("searches skip secret and protected files. read_file can open {path}.").into()
            );
        }
    }
    let encoding = source::named_encoding(arguments);
    if let Some(label) = encoding {
        iconv::decode(label, b"").map_err(|cause| format!("cannot search as {label}: {cause}."))?;
    }
    let context_lines = arguments.integer("context").unwrap_or(0).clamp(0, MAX_CONTEXT_LINES) as usize;
    let room = context.output_limit.saturating_sub(NOTICE_BYTES);
    let run = |pattern| {
        let mut search = Search { gate, pattern, encoding, room, context_lines, found: Found::default() };
        search.walk(start.clone(), &Filter::new(glob)).map(|()| search)
    };
    let mut search = run(Pattern::new(pattern, arguments.boolean("case_sensitive") == Some(true)))?;
    if search.found.count == 0
        && let Some(expression) = search.pattern.second_reading()
    {
        search = run(expression)?;
        search.found.lines += "[No line holds that exact text; these match it as a regular expression.]\n";
    }
    Ok(search.report(if path.relative() == "." { "the project" } else { path.relative() }, glob))
}

struct Search<'a> {
    gate: &'a Gate,
    pattern: Pattern<'a>,
    /// That of the files which are not UTF-8.
    encoding: Option<&'a str>,
    /// The bytes that hits may take.
    room: usize,
    /// How many lines are shown before and after each hit.
    context_lines: usize,
    found: Found,
}

#[derive(Default)]
struct Found {
    lines: String,
    /// The hits in `lines`, all the hits, and the files that have any.
    shown: usize,
    count: usize,
    files: usize,
    /// Files whose name matches, for when no line does.
    names: Vec<String>,
    searched: usize,
    unreadable: usize,
    /// Ignored and binary files, for when nothing matches.
    skipped: Vec<String>,
    /// A guess at an encoding may have garbled a hit or hidden one.
    is_guessed: bool,
}

impl Search<'_> {
    fn walk(&mut self, start: Entry, filter: &Filter) -> Result<(), Failure> {
        let prefix = start.relative.len() + usize::from(!start.relative.is_empty());
        let by_name = Filter::new(self.pattern.text);
        let mut walker = Walker::new(self.gate, &start);
        let (mut pending, mut buffer) = (vec![start], blocks::buffer());
        while self.found.count <= MAX_COUNTED
            && let Some(entry) = pending.pop()
        {
            let is_allowed =
                || entry.depth == 0 || filter.allows(&[&entry.relative, &entry.relative[prefix..]]);
            let outcome = if entry.is_folder {
                walker.children(&entry, MAX_FOLDER_ENTRIES).map(|children| {
                    for child in children.iter().filter(|child| child.is_ignored) {
                        self.note_skipped(child, "ignored");
                    }
                    pending.extend(children.into_iter().rev().filter(|child| !child.is_ignored));
                })
            } else if entry.is_file && is_allowed() {
                self.note_name(&entry, &by_name);
                self.search_file(&entry, &mut buffer)
            } else {
                continue;
            };
            if blocks::is_cancelled() {
                return Err(Failure::Cancelled);
            }
            self.found.unreadable += usize::from(outcome.is_err());
        }
        Ok(())
    }

    fn note_skipped(&mut self, entry: &Entry, reason: &str) {
        if self.found.skipped.len() <= MAX_SKIPPED_NAMES && !entry.is_private(self.gate) {
            self.found.skipped.push(format!("{} ({reason})", entry.relative));
        }
    }

    fn note_name(&mut self, entry: &Entry, by_name: &Filter) {
        let text = self.pattern.text;
        let is_wanted = self.found.count == 0 && self.found.names.len() <= MAX_NAMES;
        let matches = || {
            self.pattern.find_text(&entry.relative).is_some()
                || text.contains('*') && !text.starts_with('!') && by_name.allows(&[&entry.relative])
        };
        if is_wanted && matches() && !entry.is_private(self.gate) {
            self.found.names.push(entry.relative.clone());
        }
    }

    /// The text of a file that needs the named encoding.
    fn converted(&self, entry: &Entry) -> io::Result<Option<String>> {
        let Some(label) = self.encoding else { return Ok(None) };
        if entry.absolute.metadata()?.len() > source::MAX_CONVERTED_BYTES as u64 {
            return Ok(None);
        }
        let bytes = std::fs::read(&entry.absolute)?;
        // The ISO 2022 sets spell their letters in ASCII, after an escape.
        let is_foreign = !text::is_binary(&bytes)
            && (text::is_guessed(&bytes) || bytes.is_ascii() && bytes.contains(&0x1B));
        if is_foreign { iconv::decode(label, &bytes).map(Some).map_err(io::Error::other) } else { Ok(None) }
    }

    fn search_file(&mut self, entry: &Entry, buffer: &mut [u8]) -> io::Result<()> {
        let converted = self.converted(entry)?;
        let Some(mut blocks) = Blocks::open(&entry.absolute, converted.as_deref(), buffer)? else {
            self.note_skipped(entry, "binary");
            return Ok(());
        };
        self.found.searched += 1;
        let (mut number, mut last_hit, mut hits) = (1, 0, Vec::new());
        'file: while let Some(block) = blocks.next()? {
            let (bytes, mut counted, mut from, mut candidates) = (block.bytes, 0, 0, Vec::new());
            self.found.is_guessed |= !self.pattern.text.is_ascii() && blocks::is_guessed(bytes);
            while let Some(at) = self.next_candidate(&mut candidates, bytes, from) {
                let start = at - bytes[from..at].iter().rev().take_while(|&&byte| byte != b'\n').count();
                let end = at + scan::line_length(&bytes[at..]);
                from = end + 1;
                let line = blocks::decode_line(&bytes[start..end]);
                let column = self.pattern.find_text(&line).or_else(|| self.pattern.find_expression(&line));
                let Some(column) = column else { continue };
                if last_hit == 0 && entry.is_private(self.gate) {
                    return Ok(());
                }
                number += scan::count_newlines(&bytes[std::mem::replace(&mut counted, start)..start]);
                // The pieces of one very long line are one hit.
                if std::mem::replace(&mut last_hit, number) == number {
                    continue;
                }
                // Once a hit is left out, so are all after it.
                if self.found.count == self.found.shown + hits.len() && self.found.count < MAX_SHOWN {
                    hits.push((number, excerpt(&line, column, self.context_lines > 0)));
                }
                self.found.count += 1;
                self.found.is_guessed |= blocks::is_guessed(&bytes[start..end]);
                if self.found.count > MAX_COUNTED {
                    break 'file;
                }
            }
            if !block.is_last {
                number += scan::count_newlines(&bytes[counted..]);
            }
        }
        self.found.files += usize::from(last_hit > 0);
        if !hits.is_empty() {
            self.show(&entry.relative, converted.as_deref(), &hits);
        }
        Ok(())
    }

    /// The first place from `from` on where a needle fits. `known` keeps each needle's next place.
    fn next_candidate(&self, known: &mut Vec<usize>, bytes: &[u8], from: usize) -> Option<usize> {
        for (index, needle) in self.pattern.needles.iter().enumerate() {
            let next = || needle.find(bytes, from).unwrap_or(usize::MAX);
            match known.get_mut(index) {
                Some(place) if *place < from => *place = next(),
                Some(_) => {}
                None => known.push(next()),
            }
        }
        known.iter().copied().min().filter(|&at| at < bytes.len())
    }

    /// Adds a file's hits, each a line's number and text, for as long as there is room.
    fn show(&mut self, path: &str, converted: Option<&str>, hits: &[(usize, String)]) {
        let (language, reach, found) = (Language::of(path), self.context_lines, &mut self.found);
        let needs_text = language.is_code() || reach > 0;
        let read = || converted.map(String::from).or_else(|| files::text_of(self.gate, path));
        let text = if needs_text { read().unwrap_or_default() } else { String::new() };
        let definitions = if language.is_code() { code::outline(language, &text) } else { Vec::new() };
        let lines: Vec<&str> = text.lines().collect();
        let context = |number: usize| {
            Some(format!("{path}-{number}- {}\n", text::shorten(lines.get(number - 1)?, MAX_LINE_BYTES)))
        };
        // The first line that is not written yet.
        let mut next = 1;
        for (index, (number, excerpt)) in hits.iter().enumerate() {
            let first = number.saturating_sub(reach).max(next);
            let is_apart = reach > 0 && found.shown > 0 && (index == 0 || first > next);
            next = (number + 1 + reach).min(hits.get(index + 1).map_or(usize::MAX, |below| below.0));
            let mut rows = String::from(if is_apart { "--\n" } else { "" });
            rows.extend((first..*number).filter_map(context));
            rows += &format!("{path}:{number}: {excerpt}{}\n", owner(&definitions, number - 1));
            rows.extend((number + 1..next).filter_map(context));
            if found.shown > 0 && found.lines.len() + rows.len() > self.room {
                return;
            }
            found.lines += &rows;
            found.shown += 1;
        }
    }

    fn report(self, place: &str, glob: &str) -> String {
        let Found { mut lines, shown, count, files, names, searched, unreadable, skipped, is_guessed } =
            self.found;
        if count == 0 {
            lines = format!("No matches for `{}` in {place}.", text::shorten(self.pattern.text, 100));
            if let Some(flaw) = self.pattern.flaw {
                lines +=
                    &format!(" It was taken as plain text and not as a regular expression, since {flaw}.");
            }
            if !names.is_empty() {
                let more = if names.len() > MAX_NAMES { "\n…" } else { "" };
                let names = names[..names.len().min(MAX_NAMES)].join("\n");
                lines += &format!(" These files have a matching name:\n{names}{more}\n");
            } else if searched == 0 && !glob.is_empty() {
                lines += &format!(" No text file matches the glob `{glob}`: search without it.\n");
            } else {
                let wider =
                    if place == "the project" && glob.is_empty() { "" } else { ", or no path and no glob" };
                lines += &format!(" Try one shorter word, another word{wider}.\n");
            }
            if !skipped.is_empty() {
                let names = skipped[..skipped.len().min(MAX_SKIPPED_NAMES)].join(", ");
                let more = if skipped.len() > MAX_SKIPPED_NAMES { " and more" } else { "" };
                lines += &format!(
                    "[Not searched: {names}{more}. An ignored one is searched when given as path.]\n"
                );
            }
        }
        if count > shown {
            let total = match count {
                ..=MAX_COUNTED => format!("{count} matching lines in {}", counted(files, "file")),
                _ => format!("over {MAX_COUNTED} matching lines"),
            };
            lines += &format!("[… {shown} shown of {total}. Narrow the pattern, path or glob.]\n");
        }
        if is_guessed {
            lines += &format!("[Note on some files: {}]\n", source::guess_note());
        }
        if unreadable > 0 {
            lines += &format!("[{} could not be read]\n", counted(unreadable, "path"));
        }
        lines
    }
}

/// The part of a line around the match at `column`.
fn excerpt(line: &str, column: usize, keeps_margin: bool) -> String {
    let (before, after) = (line[..column].trim_start(), &line[column..]);
    let lead = text::tail(before, MAX_LINE_BYTES.saturating_sub(after.len()).max(MAX_LINE_BYTES / 3));
    let ellipsis = if lead.len() < before.len() { "…" } else { "" };
    let part = [ellipsis, lead, &text::shorten(after, MAX_LINE_BYTES - lead.len())].concat();
    let cut = if before.len() + after.len() > MAX_LINE_BYTES { " [line cut]" } else { "" };
    let margin = if keeps_margin { code::indentation(text::head(line, MAX_LINE_BYTES)) } else { "" };
    [margin, part.trim(), cut].concat()
}

/// Such as ` [in Cart.total]`, for a line inside a definition.
fn owner(definitions: &[Definition], line: usize) -> String {
    let holds = |inner: &&Definition| {
        inner.kind != Kind::Value && (inner.head.start + 1..inner.lines.end).contains(&line)
    };
    definitions.iter().rfind(holds).map(|inner| format!(" [in {}]", inner.full_name())).unwrap_or_default()
}
