//! read_file: a file's text, or as much of it as fits and the way to the rest.

use std::io;
use std::ops::RangeInclusive;

use super::blocks::{self, Blocks};
use super::{cannot_read, existing_file, inspect, list, source, symbols};
use crate::gate::{Failure, ProjectPath};
use crate::message::Image;
use crate::text::regex::scan;
use crate::text::{self, counted};
use crate::tools::{Arguments, Context, Outcome};

const MAX_BYTES: usize = 512_000;
const MAX_RANGE_LINES: usize = 2000;
/// With less room for a result than this, the model is a small one, and would copy line numbers into its edits.
const MIN_NUMBERED_ROOM: usize = 8000;
/// Kept free in a result for the notice that ends a partial read.
const NOTICE_BYTES: usize = 220;

/// Limits of the look for unusual lines in a long, repetitive file.
const MAX_SURVEYED_BYTES: usize = 64 << 20;
const MAX_SHAPES: usize = 2000;
const MAX_RARE_COUNT: usize = 3;
const MAX_RARE_SHOWN: usize = 8;
const SHAPE_BYTES: usize = 200;
/// A file is repetitive when it has this many lines for each shape.
const LINES_PER_SHAPE: usize = 20;
/// How much of a repetitive file's start is worth showing.
const SAMPLE_LINES: usize = 8;

pub fn read_file(arguments: &Arguments, context: &mut Context) -> Outcome {
    if let Some(text) = context.skills.companion(arguments.text("path").as_ref()) {
        return Ok(text);
    }
    let path = context.viewable(arguments.text("path"))?;
    if inspect(&path)?.is_some() {
        return read_part(&path, arguments, context);
    }
    if let Some(text) = context.skills.text_at(path.relative()) {
        return Ok(text);
    }
    let meant = list::only_meaning(context.gate, &path).ok_or_else(|| list::missing(context.gate, &path))?;
    let meant = context.readable(&meant)?;
    Ok(format!("[{path} does not exist, so this is {meant}.]\n{}", read_part(&meant, arguments, context)?))
}

/// The lines that the arguments ask for, by number or by symbol.
fn read_part(path: &ProjectPath, arguments: &Arguments, context: &mut Context) -> Outcome {
    let (start, end) = (arguments.integer("start_line"), arguments.integer("end_line"));
    let limit = arguments.integer("limit").filter(|limit| *limit > 0 && start.is_none_or(|start| start >= 0));
    let end = end.or(limit.map(|limit| start.unwrap_or(1).max(1).saturating_add(limit - 1)));
    let Some(symbol) = arguments.optional_text("symbol").filter(|_| start.is_none()) else {
        return read_lines(path, (start, end), arguments, context);
    };
    existing_file(context.gate, path)?;
    let (lines, others) = symbols::find(context.gate, path, symbol)?;
    Ok(read_lines(path, (Some(lines.start as i64 + 1), Some(lines.end as i64)), arguments, context)?
        + &others)
}

fn read_lines(
    path: &ProjectPath,
    (start, end): (Option<i64>, Option<i64>),
    arguments: &Arguments,
    context: &mut Context,
) -> Outcome {
    let limit = context.output_limit.min(MAX_BYTES);
    if path.absolute().is_dir() {
        return list::listing(context, path, false);
    }
    let size = existing_file(context.gate, path)?.len();
    let may_be_picture = Image::is_named_so(path.relative()) && size <= Image::MAX_BYTES as u64;
    if context.in_conversation
        && may_be_picture
        && let Ok(bytes) = std::fs::read(path.absolute())
        && let Ok(picture) = Image::from_bytes(&bytes)
    {
        context.state.pictures.push(picture);
        return Ok(format!("OK: {path} is a picture, and follows."));
    }
    #[cfg(feature = "office")]
    if let Some(view) = crate::tools::document_view(path, context) {
        return view;
    }

    let encoding = source::named_encoding(arguments);
    let (converted, mut note) = if encoding.is_some() || path.relative().ends_with(".gz") {
        let (text, note) = source::load_text(context.gate, path, source::MAX_CONVERTED_BYTES, encoding)?;
        (Some(text), note)
    } else {
        (None, String::new())
    };
    let converted = converted.as_deref();
    let size = converted.map_or(size, |text| text.len() as u64);

    let number = |line: i64| usize::try_from(line.unsigned_abs()).unwrap_or(usize::MAX);
    let first = match start.unwrap_or(1) {
        from_end @ ..0 => {
            Excerpt::read(path, converted, 0..=0, 0, false, None)?.total.saturating_sub(number(from_end)) + 1
        }
        line => number(line).max(1),
    };
    let wanted_last = end.filter(|&line| line > 0).map_or(usize::MAX, number);
    if wanted_last < first {
        return Err(format!("end_line {wanted_last} comes before start_line {first}.").into());
    }
    let is_whole = first == 1 && wanted_last == usize::MAX;
    let fits_whole = is_whole && size <= MAX_BYTES as u64;
    let last =
        if fits_whole { wanted_last } else { wanted_last.min(first.saturating_add(MAX_RANGE_LINES - 1)) };
    let mut shapes = (is_whole && size > limit as u64).then(Shapes::default);
    let is_numbered =
        arguments.boolean("line_numbers").unwrap_or(context.in_conversation && limit >= MIN_NUMBERED_ROOM);
    let Excerpt { text, total, is_clipped, is_guessed } =
        Excerpt::read(path, converted, first..=last, limit, is_numbered, shapes.as_mut())?;
    if is_guessed {
        note = source::guess_note();
    }
    if total == 0 {
        return Ok(format!("[{path} is empty]"));
    }
    if first > total {
        let notice = format!("{path} has only {}.", counted(total, "line"));
        return match Excerpt::whole(path, limit / 2) {
            Some(whole) => Ok(format!("[{notice} This is all of it.]\n{}", whole.text)),
            None => Err(notice.into()),
        };
    }
    if first == 1 && last >= total && !is_clipped {
        context.state.seen_files.note_whole(path);
        return Ok(source::with_note(context, text, &note));
    }

    if start.is_none()
        && is_whole
        && let Some(outline) = symbols::outline(context.gate, path, limit)
    {
        return Ok(outline);
    }
    let rare = shapes.map_or_else(String::new, |shapes| shapes.rare_lines(limit / 2));
    let mut shown = text::head(&text, limit.saturating_sub(NOTICE_BYTES + rare.len() + note.len()));
    let max_lines = if rare.is_empty() { MAX_RANGE_LINES } else { SAMPLE_LINES };
    let Some((count, (end, _))) = shown.match_indices('\n').take(max_lines).enumerate().last() else {
        let start = format!(
            "{shown}\n[Line {first} of {total} is too long to show whole. search_files shows the part around a \
             word.]"
        );
        return Ok(source::with_note(context, start, &note));
    };
    shown = &shown[..=end];
    let last = first + count;
    context.state.seen_files.note_lines(path, first..=last, total);
    let next_move = match last {
        _ if last == total => String::new(),
        _ if last == wanted_last => format!(" The rest begins at start_line {}.", last + 1),
        _ => format!(
            " To find something, call search_files with a word. To read on, use start_line {}.",
            last + 1
        ),
    };
    let part = format!("{shown}[Lines {first}-{last} of {total}.{next_move}]{rare}");
    Ok(source::with_note(context, part, &note))
}

/// A text without the numbers that a read put before its lines. `None` unless every line has the next one.
pub fn without_numbers(text: &str) -> Option<String> {
    let first: usize = text.split_once('\t')?.0.trim().parse().ok()?;
    let mut bare = String::new();
    for (index, line) in text.split_inclusive('\n').enumerate() {
        bare += line.trim_start_matches(' ').strip_prefix(&format!("{}\t", first.checked_add(index)?))?;
    }
    Some(bare)
}

/// Whether a line is one of the notices that stand where a tool left text out.
pub fn is_truncation_notice(line: &str) -> bool {
    let numbered = |opening: &str| {
        line.strip_prefix(opening).is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))
    };
    line.ends_with(']')
        && (line.starts_with(&format!("[Note: {}", text::GUESS))
            || numbered("[… ")
            || (numbered("[Lines ") || numbered("[Line ")) && line.contains(" of "))
}

pub struct Excerpt {
    /// With LF endings. Only a file's own last line may lack one, and only when all of the file is here.
    pub text: String,
    pub total: usize,
    /// The text is over the limit, so lines may be missing and the last one cut.
    pub is_clipped: bool,
    /// Some of it is not UTF-8.
    is_guessed: bool,
}

impl Excerpt {
    pub fn whole(path: &ProjectPath, limit: usize) -> Option<Self> {
        Self::read(path, None, 1..=usize::MAX, limit, false, None)
            .ok()
            .filter(|excerpt| !excerpt.is_clipped && !excerpt.is_guessed)
    }

    fn read(
        path: &ProjectPath,
        converted: Option<&str>,
        lines: RangeInclusive<usize>,
        limit: usize,
        is_numbered: bool,
        mut shapes: Option<&mut Shapes>,
    ) -> Result<Self, Failure> {
        let failed = |error: io::Error| cannot_read(path, error);
        let mut buffer = blocks::buffer();
        let Some(mut blocks) = Blocks::open(path.absolute(), converted, &mut buffer).map_err(failed)? else {
            return Err(format!("{path} is a binary file, so it cannot be shown as text.").into());
        };
        let (mut text, mut closed_lines, mut is_open) = (String::new(), 0, false);
        let mut is_guessed = false;
        while let Some(block) = blocks.next().map_err(failed)? {
            let (first, count) = (closed_lines + 1, scan::count_newlines(block.bytes));
            (closed_lines, is_open) = (closed_lines + count, !block.bytes.ends_with(b"\n"));
            shapes = shapes.filter(|shapes| shapes.is_open());
            let is_wanted = first <= *lines.end() && first + count >= *lines.start() && text.len() <= limit;
            if !is_wanted && shapes.is_none() {
                continue;
            }
            let (mut rest, mut number) = (block.bytes, first);
            while !rest.is_empty() {
                let (line, after) = rest.split_at(scan::line_length(rest));
                if lines.contains(&number) && text.len() <= limit {
                    is_guessed |= blocks::is_guessed(line);
                    if is_numbered {
                        text += &format!("{number}\t");
                    }
                    text += &blocks::decode_line(line);
                    text += if after.is_empty() && *lines.start() == 1 { "" } else { "\n" };
                }
                if let Some(shapes) = shapes.as_mut().filter(|_| number > first || !block.continues_line) {
                    shapes.add(number, line);
                }
                (rest, number) = (after.get(1..).unwrap_or_default(), number + 1);
            }
        }
        let total = closed_lines + usize::from(is_open);
        Ok(Self { is_clipped: text.len() > limit, text, total, is_guessed })
    }
}

/// The kinds of line in a file, where words that hold a digit count as all alike.
#[derive(Default)]
struct Shapes {
    /// Sorted by hash.
    seen: Vec<Shape>,
    lines: usize,
    bytes: usize,
}

struct Shape {
    hash: u64,
    count: usize,
    first_line: usize,
    example: String,
}

impl Shapes {
    fn is_open(&self) -> bool {
        self.seen.len() < MAX_SHAPES && self.bytes < MAX_SURVEYED_BYTES
    }

    fn add(&mut self, number: usize, line: &[u8]) {
        (self.lines, self.bytes) = (number, self.bytes + line.len() + 1);
        let line = &line[..line.len().min(SHAPE_BYTES)];
        let (mut hash, mut before_word, mut has_digit) = (0u64, 0, false);
        for &byte in line {
            if byte.is_ascii_alphanumeric() || byte >= 0x80 {
                has_digit |= byte.is_ascii_digit();
                let longer = (hash ^ u64::from(byte)).wrapping_mul(0x100000001B3);
                hash = if has_digit { before_word } else { longer };
            } else {
                (before_word, has_digit) = (hash, false);
            }
        }
        match self.seen.binary_search_by_key(&hash, |shape| shape.hash) {
            Ok(index) => self.seen[index].count += 1,
            Err(index) => {
                let example = blocks::decode_line(line).into();
                self.seen.insert(index, Shape { hash, count: 1, first_line: number, example });
            }
        }
    }

    /// The rarest lines of a repetitive file under a heading, in `limit` bytes. Empty for any other file.
    fn rare_lines(mut self, limit: usize) -> String {
        if self.seen.len() >= MAX_SHAPES || self.seen.len() * LINES_PER_SHAPE > self.lines {
            return String::new();
        }
        let scope = if self.is_open() { String::new() } else { format!(" among the first {}", self.lines) };
        self.seen.retain(|shape| shape.count <= MAX_RARE_COUNT && !shape.example.trim().is_empty());
        let mut lines = String::new();
        for _ in 0..MAX_RARE_SHOWN {
            let rarest =
                (0..self.seen.len()).min_by_key(|&at| (self.seen[at].count, self.seen[at].first_line));
            let Some(rarest) = rarest else { break };
            let shape = self.seen.remove(rarest);
            if lines.len() + shape.example.len() >= limit {
                break;
            }
            lines += &format!("\nline {}: {}", shape.first_line, shape.example);
        }
        if lines.is_empty() { lines } else { format!("\nMost lines look alike. Unusual ones{scope}:{lines}") }
    }
}
