//! search_files: the lines that hold a text or match a regular expression.

use std::io;
use std::ops::Range;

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
        None if path.relative().contains('*') => (Entry::root(gate), path.relative()),
        None => return Err(missing(gate, &path)),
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
    let minds_case = arguments.boolean("case_sensitive") == Some(true);
    let (filter, pattern) = (Filter::new(glob), Pattern::new(pattern, minds_case));
    let room = context.output_limit.saturating_sub(NOTICE_BYTES);
    let run = |pattern| {
        let mut search = Search {
            gate,
            pattern,
            room,
            context: arguments.integer("context").unwrap_or(0).clamp(0, MAX_CONTEXT_LINES) as usize,
            hits: Hits::default(),
            names: Vec::new(),
            searched: 0,
            unreadable: 0,
            skipped: Vec::new(),
            owners: Default::default(),
            neighbours: Vec::new(),
            encoding,
            is_guessed: false,
        };
        search.walk(start.clone(), &filter).map(|()| search)
    };
    // A pass for the text alone is cheap, and spares a slow expression if it finds anything.
    let quick =
        (pattern.prefers_text && pattern.is_slow).then(|| run(Pattern::plain(pattern.text, minds_case)));
    let search = match quick.transpose()? {
        Some(search) if search.hits.count > 0 => search,
        _ => run(pattern)?,
    };
    Ok(search.report(if path.relative() == "." { "the project" } else { path.relative() }, glob))
}

#[derive(Default)]
struct Hits {
    lines: String,
    shown: usize,
    count: usize,
    files: usize,
    /// The file of the last hit, its number, and the length of `lines` before the context that follows it.
    last: (String, usize, usize),
}

struct Search<'a> {
    gate: &'a Gate,
    pattern: Pattern<'a>,
    /// The bytes that hits may take.
    room: usize,
    /// How many lines are shown before and after each hit.
    context: usize,
    hits: Hits,
    /// Files whose name matches, for when no line does.
    names: Vec<String>,
    searched: usize,
    unreadable: usize,
    /// Ignored and binary files, for when nothing matches.
    skipped: Vec<String>,
    /// The file of the last hit, and its definitions.
    owners: (String, Vec<Definition>),
    /// That file's lines, when context is wanted.
    neighbours: Vec<String>,
    /// That of the files which are not UTF-8.
    encoding: Option<&'a str>,
    /// A guess at an encoding may have garbled a hit or hidden one.
    is_guessed: bool,
}

impl Search<'_> {
    fn walk(&mut self, start: Entry, filter: &Filter) -> Result<(), Failure> {
        let prefix = start.relative.len() + usize::from(!start.relative.is_empty());
        let by_name = Filter::new(self.pattern.text);
        let mut walker = Walker::new(self.gate, &start);
        let (mut pending, mut buffer) = (vec![start], blocks::buffer());
        while let Some(entry) = pending.pop().filter(|_| !self.is_finished()) {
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
            self.unreadable += usize::from(outcome.is_err());
        }
        Ok(())
    }

    /// Hits of the expression alone cannot end a search while the text itself may still turn up.
    fn is_finished(&self) -> bool {
        self.hits.count > MAX_COUNTED && !self.is_tentative()
    }

    fn is_tentative(&self) -> bool {
        self.pattern.prefers_text && self.pattern.regex.is_some()
    }

    fn note_skipped(&mut self, entry: &Entry, reason: &str) {
        if self.skipped.len() <= MAX_SKIPPED_NAMES && !entry.is_private(self.gate) {
            self.skipped.push(format!("{} ({reason})", entry.relative));
        }
    }

    /// Such as ` [in Cart.total]`, for a line inside a definition.
    fn owner(&mut self, entry: &Entry, number: usize) -> String {
        let language = Language::of(&entry.relative);
        if self.owners.0 != entry.relative && (language.is_code() || self.context > 0) {
            let text = files::text_of(self.gate, &entry.relative).unwrap_or_default();
            self.owners = (entry.relative.clone(), code::outline(language, &text));
            self.neighbours = text.lines().take_while(|_| self.context > 0).map(String::from).collect();
        }
        let holds = |inner: &&Definition| {
            language.is_code()
                && inner.kind != Kind::Value
                && (inner.head.start + 1..inner.lines.end).contains(&(number - 1))
        };
        let inner = self.owners.1.iter().rfind(holds);
        inner.map(|inner| format!(" [in {}]", inner.full_name())).unwrap_or_default()
    }

    fn note_name(&mut self, entry: &Entry, by_name: &Filter) {
        let text = self.pattern.text;
        let is_wanted = self.hits.count == 0 && self.names.len() <= MAX_NAMES;
        let matches = || {
            self.pattern.find_text(&entry.relative).is_some()
                || text.contains('*') && !text.starts_with('!') && by_name.allows(&[&entry.relative])
        };
        if is_wanted && matches() && !entry.is_private(self.gate) {
            self.names.push(entry.relative.clone());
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
        self.searched += 1;
        let (mut number, mut last_hit) = (1, 0);
        let mut candidates = Vec::new();
        while let Some(block) = blocks.next()? {
            let (bytes, mut counted, mut from) = (block.bytes, 0, 0);
            candidates.clear();
            self.is_guessed |= !self.pattern.text.is_ascii() && blocks::is_guessed(bytes);
            while let Some(at) = self.next_candidate(&mut candidates, bytes, from) {
                let start = at - bytes[from..at].iter().rev().take_while(|&&byte| byte != b'\n').count();
                let end = at + scan::line_length(&bytes[at..]);
                from = end + 1;
                let line = blocks::decode_line(&bytes[start..end]);
                let exact = self.pattern.find_text(&line);
                let tries_expression = exact.is_none() && self.hits.count <= MAX_COUNTED;
                let column = if tries_expression { self.pattern.find_expression(&line) } else { exact };
                let Some(column) = column else { continue };
                if last_hit == 0 && entry.is_private(self.gate) {
                    return Ok(());
                }
                if exact.is_some() && self.is_tentative() {
                    self.pattern = Pattern::plain(self.pattern.text, self.pattern.minds_case);
                    (self.hits, last_hit) = (Hits::default(), 0);
                    candidates.clear();
                }
                number += scan::count_newlines(&bytes[std::mem::replace(&mut counted, start)..start]);
                // The pieces of one very long line are one hit.
                if number != last_hit {
                    self.hits.files += usize::from(last_hit == 0);
                    last_hit = number;
                    self.is_guessed |= blocks::is_guessed(&bytes[start..end]);
                    self.record(entry, number, &line, column);
                }
                if self.is_finished() {
                    return Ok(());
                }
            }
            if !block.is_last {
                number += scan::count_newlines(&bytes[counted..]);
            }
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

    fn record(&mut self, entry: &Entry, number: usize, line: &str, column: usize) {
        self.hits.count += 1;
        if self.hits.count > self.hits.shown + 1 || self.hits.shown == MAX_SHOWN {
            return;
        }
        let (owner, hits) = (self.owner(entry, number), &mut self.hits);
        let (before, after) = line.split_at(column);
        let before = before.trim_start();
        let lead = text::tail(before, MAX_LINE_BYTES.saturating_sub(after.len()).max(MAX_LINE_BYTES / 3));
        let ellipsis = if lead.len() < before.len() { "…" } else { "" };
        let excerpt = [ellipsis, lead, &text::shorten(after, MAX_LINE_BYTES - lead.len())].concat();
        let cut = if before.len() + after.len() > MAX_LINE_BYTES { " [line cut]" } else { "" };
        let margin = if self.context > 0 { code::indentation(text::head(line, MAX_LINE_BYTES)) } else { "" };
        let hit = format!("{}:{number}: {margin}{}{cut}{owner}\n", entry.relative, excerpt.trim());
        let context = |numbers: Range<usize>| -> String {
            let row = |number: usize| {
                let line = text::shorten(self.neighbours.get(number - 1)?, MAX_LINE_BYTES);
                Some(format!("{}-{number}- {line}\n", entry.relative))
            };
            numbers.filter_map(row).collect()
        };
        // The context after the last hit is written again, up to this one.
        let follows = hits.last.0 == entry.relative && number <= hits.last.1 + 2 * self.context + 1;
        let (kept, first) = if follows {
            (hits.last.2, hits.last.1 + 1)
        } else {
            (hits.lines.len(), number.saturating_sub(self.context).max(1))
        };
        let rule = if self.context > 0 && hits.shown > 0 && !follows { "--\n" } else { "" };
        let (above, below) =
            ([rule, &context(first..number), &hit].concat(), context(number + 1..number + 1 + self.context));
        if hits.shown == 0 || kept + above.len() + below.len() <= self.room {
            hits.lines.replace_range(kept.., &[above.as_str(), &below].concat());
            (hits.shown, hits.last) = (hits.shown + 1, (entry.relative.clone(), number, kept + above.len()));
        }
    }

    fn report(self, place: &str, glob: &str) -> String {
        let is_tentative = self.is_tentative();
        let Hits { mut lines, shown, count, files, .. } = self.hits;
        if count == 0 {
            lines = format!("No matches for `{}` in {place}.", text::shorten(self.pattern.text, 100));
            if let Some(flaw) = self.pattern.flaw {
                lines +=
                    &format!(" It was taken as plain text and not as a regular expression, since {flaw}.");
            }
            if !self.names.is_empty() {
                let more = if self.names.len() > MAX_NAMES { "\n…" } else { "" };
                let names = self.names[..self.names.len().min(MAX_NAMES)].join("\n");
                lines += &format!(" These files have a matching name:\n{names}{more}\n");
            } else if self.searched == 0 && !glob.is_empty() {
                lines += &format!(" No text file matches the glob `{glob}`: search without it.\n");
            } else {
                let wider =
                    if place == "the project" && glob.is_empty() { "" } else { ", or no path and no glob" };
                lines += &format!(" Try one shorter word, another word{wider}.\n");
            }
            if !self.skipped.is_empty() {
                let names = self.skipped[..self.skipped.len().min(MAX_SKIPPED_NAMES)].join(", ");
                let more = if self.skipped.len() > MAX_SKIPPED_NAMES { " and more" } else { "" };
                lines += &format!(
                    "[Not searched: {names}{more}. An ignored one is searched when given as path.]\n"
                );
            }
        } else if is_tentative {
            lines += "[No line holds that exact text; these match it as a regular expression.]\n";
        }
        if count > shown {
            let total = match count {
                ..=MAX_COUNTED => format!("{count} matching lines in {}", counted(files, "file")),
                _ => format!("over {MAX_COUNTED} matching lines"),
            };
            lines += &format!("[… {shown} shown of {total}. Narrow the pattern, path or glob.]\n");
        }
        if self.is_guessed {
            lines += &format!("[Note on some files: {}]\n", source::guess_note());
        }
        if self.unreadable > 0 {
            lines += &format!("[{} could not be read]\n", counted(self.unreadable, "path"));
        }
        lines
    }
}
