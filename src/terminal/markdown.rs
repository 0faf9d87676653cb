//! Light styling of Markdown as it streams: headings, bullets, emphasis, code and tables.
//!
//! Text is held back only while a mark is undecided, and a mark that never closes stays as written.

use super::screen::{BOLD, CYAN, DIM, ITALIC, PLAIN, Style};
use super::{layout, width};

/// The longest span that is held back in wait for its closing mark.
const MAX_SPAN_BYTES: usize = 200;
/// A table is held back until its end, or until it is this long.
const MAX_TABLE_BYTES: usize = 64 << 10;
/// A table too wide for the window wraps its widest columns, but to no less than this.
const MIN_COLUMN_CELLS: usize = 8;
const HEADING: Style = "1;4";
/// Unlike inline code, a block keeps its lines as they are, to be copied.
pub const CODE_BLOCK: Style = "0;36";

#[derive(Default)]
pub struct Markdown {
    /// The window's width.
    pub columns: usize,
    held: String,
    /// The style of the rest of this line, once its start has been read.
    line_style: Option<Style>,
    /// The length of the fence that opened the current code block.
    fence: Option<usize>,
    after_word: bool,
}

/// Shown text, its style, and the bytes of source that it stands for.
type Span<'a> = (&'a str, Style, usize);

impl Markdown {
    /// `is_last` releases what is held and starts afresh.
    pub fn feed(&mut self, text: &str, is_last: bool, emit: &mut dyn FnMut(Style, &str)) {
        let source = std::mem::take(&mut self.held) + text;
        let mut rest = source.as_str();
        while !rest.is_empty() {
            let line = rest.split_inclusive('\n').next().unwrap_or(rest);
            let may_grow = !is_last && !line.ends_with('\n') && line.len() <= MAX_SPAN_BYTES;
            let starts_row = |line: &&str| line.trim_start_matches(' ').starts_with('|');
            if self.line_style.is_none() && self.fence.is_none() && starts_row(&line) {
                let length = rest.split_inclusive('\n').take_while(starts_row).map(str::len).sum();
                let may_go_on = rest[length..].trim_start_matches(' ').is_empty();
                if may_go_on && !is_last && length <= MAX_TABLE_BYTES {
                    break;
                }
                table(&rest[..length], self.columns, emit);
                rest = &rest[length..];
                continue;
            }
            let span = match self.line_style {
                None => self.line_start(line, may_grow),
                Some(style @ (PLAIN | HEADING)) => inline(line, style, self.after_word, may_grow),
                Some(style) => Some((line, style, line.len())),
            };
            let Some((shown, style, length)) = span else { break };
            emit(style, shown);
            self.after_word = shown.ends_with(char::is_alphanumeric);
            if rest[..length].ends_with('\n') {
                self.line_style = None;
            }
            rest = &rest[length..];
        }
        self.held = rest.into();
        if is_last {
            *self = Self::default();
        }
    }

    fn line_start<'a>(&mut self, line: &'a str, may_grow: bool) -> Option<Span<'a>> {
        let indent = line.len() - line.trim_start_matches(' ').len();
        if indent == line.len() && may_grow {
            return None;
        }
        if indent > 0 {
            return Some((&line[..indent], PLAIN, indent));
        }
        let after_marks = line.trim_start_matches(['#', '`', '-', '*']);
        if after_marks.is_empty() && may_grow {
            return None;
        }
        let marks = &line[..line.len() - after_marks.len()];
        let backticks = line.len() - line.trim_start_matches('`').len();
        let is_marked = !marks.is_empty() && after_marks.starts_with(' ');
        // The line's style, what is shown for its marks, and how many bytes those take.
        let (style, shown, length) = if self.fence.is_some_and(|opening| backticks < opening) {
            (CODE_BLOCK, "", 0)
        } else if backticks >= 3 {
            self.fence = self.fence.xor(Some(backticks));
            (DIM, "", 0)
        } else if is_marked && matches!(marks, "-" | "*") {
            (PLAIN, "• ", 2)
        } else if is_marked && "######".starts_with(marks) {
            (HEADING, "", marks.len() + 1)
        } else {
            (PLAIN, "", 0)
        };
        self.line_style = Some(style);
        Some((shown, PLAIN, length))
    }
}

/// Writes rows of `|` cells in aligned columns. Without a rule under the first row they stay as written.
fn table(source: &str, columns: usize, emit: &mut dyn FnMut(Style, &str)) {
    let mut rows: Vec<Vec<String>> = source.lines().map(cells).collect();
    let is_rule = |cell: &String| cell.contains('-') && cell.chars().all(|letter| "-:".contains(letter));
    if !rows.get(1).is_some_and(|row| row.iter().all(is_rule)) {
        return emit(CODE_BLOCK, source);
    }
    let rules = rows.remove(1);
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for (column, cell) in rows.iter().flat_map(|row| row.iter().enumerate()) {
        widths[column] = widths[column].max(width::of(cell));
    }
    let mut excess = (widths.iter().sum::<usize>() + 2 * widths.len()).saturating_sub(columns + 1);
    while let Some(widest) =
        widths.iter_mut().max().filter(|widest| excess > 0 && **widest > MIN_COLUMN_CELLS)
    {
        (*widest, excess) = (*widest - 1, excess - 1);
    }
    rows.insert(1, widths.iter().map(|cells| "─".repeat(*cells)).collect());
    for (number, row) in rows.iter().enumerate() {
        let wrap = |(cell, cells): (&String, &usize)| layout::wrap(cell, 0, 0, (*cells).max(1));
        let wrapped: Vec<String> = row.iter().zip(&widths).map(wrap).collect();
        for line in 0..wrapped.iter().map(|cell| cell.lines().count()).max().unwrap_or(0) {
            let mut text = String::new();
            for (column, cell) in wrapped.iter().enumerate() {
                let part = cell.lines().nth(line).unwrap_or_default();
                let padding = " ".repeat(widths[column].saturating_sub(width::of(part)));
                let is_right =
                    rules.get(column).is_some_and(|rule| rule.starts_with('-') && rule.ends_with(':'));
                text += &if is_right { format!("{padding}{part}  ") } else { format!("{part}{padding}  ") };
            }
            emit([BOLD, DIM, PLAIN][number.min(2)], &format!("{}\n", text.trim_end()));
        }
    }
}

/// A row's cells, without their marks.
fn cells(row: &str) -> Vec<String> {
    let row = row.trim().replace("\\|", "\0");
    let plain = |mut rest: &str| {
        let mut cell = String::new();
        while !rest.is_empty()
            && let Some((shown, _, length)) =
                inline(rest, PLAIN, cell.ends_with(char::is_alphanumeric), false)
        {
            cell += shown;
            rest = &rest[length..];
        }
        cell.trim().replace('\0', "|")
    };
    row[1..].split_terminator('|').map(plain).collect()
}

/// The span that starts `line`, or `None` until more text decides it.
fn inline(line: &str, style: Style, after_word: bool, may_grow: bool) -> Option<Span<'_>> {
    let plain_length = line.find(['`', '*']).unwrap_or(line.len());
    if plain_length > 0 {
        return Some((&line[..plain_length], style, plain_length));
    }
    let is_code = line.starts_with('`');
    let inside = line.trim_start_matches(if is_code { '`' } else { '*' });
    let mark = &line[..line.len() - inside.len()];
    let literal = Some((mark, style, mark.len()));
    if inside.is_empty() && may_grow {
        return None;
    }
    // `2*3`, `a * b` and `*.rs` are not emphasis.
    if !is_code && (after_word || inside.starts_with([' ', '.', '/', ',', ')'])) {
        return literal;
    }
    match inside.find(mark).filter(|&end| end <= MAX_SPAN_BYTES).map(|end| &inside[..end]) {
        Some(content) if is_code || !content.ends_with(' ') => {
            let emphasis = if mark.len() == 1 { ITALIC } else { BOLD };
            Some((content, if is_code { CYAN } else { emphasis }, content.len() + 2 * mark.len()))
        }
        None if may_grow => None,
        _ => literal,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each styled run as `<style:text>`.
    fn render(pieces: &[&str]) -> String {
        let (mut markdown, mut runs) =
            (Markdown { columns: 30, ..Markdown::default() }, Vec::<(Style, String)>::new());
        for (index, piece) in pieces.iter().enumerate() {
            markdown.feed(piece, index + 1 == pieces.len(), &mut |style, text| match runs.last_mut() {
                Some((last, run)) if *last == style || text.is_empty() => run.push_str(text),
                _ => runs.push((style, text.into())),
            });
        }
        let show =
            |(style, run): (Style, String)| if style == PLAIN { run } else { format!("<{style}:{run}>") };
        runs.into_iter().map(show).collect()
    }

    const SAMPLE: &str = "## Plan\n- use **bold é** and *soft*\n  * `a*b`\n```rust\n# x *y*\n```\nend";

    #[test]
    fn styles_do_not_depend_on_where_the_stream_splits() {
        let expected = "<1;4:Plan\n>• use <1:bold é> and <3:soft>\n  • <36:a*b>\n\
                        <2:```rust\n><0;36:# x *y*\n><2:```\n>end";
        for (split, _) in SAMPLE.char_indices() {
            assert_eq!(render(&[&SAMPLE[..split], &SAMPLE[split..]]), expected, "split at {split}");
        }
    }

    const TABLE: &str =
        "| Name | Size |\n|---|--:|\n| `a\\|b` 日本 | 7 |\n | a name too long for the window | 1200 |\nend";

    #[test]
    fn a_table_is_aligned_and_fits_the_window() {
        let expected = "<1:Name                     Size\n><2:───────────────────────  ────\n>\
                        a|b 日本                    7\na name too long for the  1200\nwindow\nend";
        for (split, _) in TABLE.char_indices() {
            assert_eq!(render(&[&TABLE[..split], &TABLE[split..]]), expected, "split at {split}");
        }
    }

    #[test]
    fn marks_that_are_not_markup_stay() {
        for text in
            ["2*3*4", "rm *.rs *.md", "f(*args, **kwargs)", "a * b * c", "#include", "`open", "---", "**"]
        {
            assert_eq!(render(&[text]), text);
        }
    }

    #[test]
    fn damaged_markdown_loses_no_letter() {
        crate::formats::mutation::each(&[SAMPLE.as_bytes(), TABLE.as_bytes()], 2000, |bytes| {
            let text = String::from_utf8_lossy(bytes);
            let letters = |text: &str| text.chars().filter(|letter| letter.is_alphabetic()).count();
            assert_eq!(
                letters(&render(&text.split_inclusive(['*', 'a']).chain([""]).collect::<Vec<_>>())),
                letters(&text)
            );
        });
    }
}
