//! Light styling of Markdown as it streams: headings, bullets, emphasis and code.
//!
//! Text is held back only while a mark is undecided, and a mark that never closes stays as written.

use super::screen::{BOLD, CYAN, DIM, ITALIC, PLAIN, Style};

/// The longest span that is held back in wait for its closing mark.
const MAX_SPAN_BYTES: usize = 200;
const HEADING: Style = "1;4";
/// Unlike inline code, a block keeps its lines as they are, to be copied.
pub const CODE_BLOCK: Style = "0;36";

#[derive(Default)]
pub struct Markdown {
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
        if indent > 0 {
            return Some((&line[..indent], PLAIN, indent));
        }
        let after_marks = line.trim_start_matches(['#', '`', '-', '*']);
        if after_marks.is_empty() && may_grow {
            return None;
        }
        let marks = &line[..line.len() - after_marks.len()];
        let backticks = line.len() - line.trim_start_matches('`').len();
        let mut span = ("", PLAIN, 0);
        self.line_style = Some(match self.fence {
            Some(opening) if backticks < opening => CODE_BLOCK,
            _ if backticks >= 3 => {
                self.fence = self.fence.xor(Some(backticks));
                DIM
            }
            _ if marks.is_empty() || !after_marks.starts_with(' ') => PLAIN,
            _ if matches!(marks, "-" | "*") => {
                span = ("• ", PLAIN, 2);
                PLAIN
            }
            _ if "######".starts_with(marks) => {
                span = ("", PLAIN, marks.len() + 1);
                HEADING
            }
            _ => PLAIN,
        });
        Some(span)
    }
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
        let (mut markdown, mut runs) = (Markdown::default(), Vec::<(Style, String)>::new());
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
        crate::formats::mutation::each(&[SAMPLE.as_bytes()], 2000, |bytes| {
            let text = String::from_utf8_lossy(bytes);
            let letters =
                |text: &str| text.chars().filter(|letter| letter.is_alphabetic()).collect::<String>();
            assert_eq!(
                letters(&render(&text.split_inclusive(['*', 'a']).chain([""]).collect::<Vec<_>>())),
                letters(&text)
            );
        });
    }
}
