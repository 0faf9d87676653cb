//! HTML as readable text, laid out as Markdown would be.

mod entities;
mod tokens;

pub use entities::decode_entities;
pub use tokens::{Tag, Token, Tokens};

use crate::text::words::is_among;

/// Deeper lists and quotations are indented no further, which keeps the output linear in the input.
const MAX_INDENT: usize = 6;

const PARAGRAPHS: &str = "p h1 h2 h3 h4 h5 h6 title ul ol menu dl table blockquote hr figure section article \
    header footer main nav aside form";
const LINES: &str =
    "div li dt dd tr caption figcaption summary details address center fieldset legend option";

/// Links are kept as `[text](address)`; `resolve` turns each `href` into the address to show.
pub fn to_text(html: &str, resolve: &dyn Fn(&str) -> String) -> String {
    let (mut tokens, mut page) = (Tokens(html), Page::default());
    // The element that is being left out, and how many of its kind are open.
    let mut dropped: Option<(String, usize)> = None;
    while let Some(token) = tokens.next() {
        match (token, &mut dropped) {
            (Token::Open(tag), _) if is_among(&tag.name, "script style iframe") && !tag.self_closing => {
                tokens.skip_raw_text(&tag.name);
            }
            (Token::Open(tag), Some((name, open))) if tag.name == *name && !tag.self_closing => *open += 1,
            (Token::Close(closed), Some((name, 1))) if closed == *name => dropped = None,
            (Token::Close(closed), Some((name, open))) if closed == *name => *open -= 1,
            (_, Some(_)) => {}
            (Token::Open(tag), None) if is_among(&tag.name, "svg template select xml") => {
                dropped = (!tag.self_closing).then_some((tag.name, 1));
            }
            (Token::Open(tag), None) => page.open(&tag, resolve),
            (Token::Close(name), None) => page.close(&name),
            (Token::Text(text), None) => page.text(&decode_entities(text)),
        }
    }
    page.end_link();
    page.out.truncate(page.out.trim_end().len());
    page.out
}

/// Breaks and marks wait until there is a word to follow them, so empty elements leave nothing.
#[derive(Default)]
struct Page {
    out: String,
    breaks: usize,
    space: bool,
    /// A heading's or a list item's mark.
    marker: String,
    /// Cell borders to write before the next word.
    borders: usize,
    row_has_cell: bool,
    /// Nothing is written in this cell yet, so its first paragraph stays on the row's line.
    fresh_cell: bool,
    /// The next number of each open list; `None` for bullets.
    lists: Vec<Option<u32>>,
    quotes: usize,
    preformatted: bool,
    link: Option<Link>,
    /// Inside `code`: whether its opening backtick is written.
    code: Option<bool>,
}

struct Link {
    address: String,
    /// Where its `[` is, once it has text.
    start: Option<usize>,
}

impl Page {
    fn open(&mut self, tag: &Tag, resolve: &dyn Fn(&str) -> String) {
        self.separate(&tag.name);
        match tag.name.as_str() {
            "br" if self.preformatted => self.out.push('\n'),
            "br" => self.break_lines((self.breaks + 1).min(2)),
            "ul" | "menu" => self.lists.push(None),
            "ol" => self.lists.push(Some(tag.attribute("start").parse().unwrap_or(1))),
            "li" => {
                self.marker = "  ".repeat(self.lists.len().saturating_sub(1).min(MAX_INDENT));
                match self.lists.last_mut() {
                    Some(Some(number)) => {
                        self.marker += &format!("{number}. ");
                        *number = number.saturating_add(1);
                    }
                    _ => self.marker += "- ",
                }
            }
            "blockquote" => self.quotes += 1,
            "pre" if !self.preformatted => {
                self.break_lines(2);
                self.word("```\n");
                self.preformatted = true;
            }
            "code" if !self.preformatted && self.code.is_none() => self.code = Some(false),
            "sup" if self.link.is_none() && !self.space && self.out.ends_with(char::is_numeric) => {
                self.word("^")
            }
            "td" | "th" => {
                if self.row_has_cell {
                    self.borders += 1;
                    self.breaks = if self.fresh_cell { self.breaks } else { 0 };
                }
                (self.row_has_cell, self.fresh_cell) = (true, true);
            }
            "a" if !self.preformatted => {
                self.end_link();
                let target = tag.attribute("href");
                if !target.is_empty() && !target.starts_with('#') && !target.starts_with("javascript:") {
                    self.link = Some(Link { address: resolve(&target), start: None });
                }
            }
            "img" => {
                let description = tag.attribute("alt");
                if !description.is_empty() {
                    self.text(&format!(" (image: {description}) "));
                }
            }
            name => {
                if let &[b'h', level @ b'1'..=b'6'] = name.as_bytes() {
                    self.marker = "#".repeat(usize::from(level - b'0')) + " ";
                }
            }
        }
    }

    fn close(&mut self, name: &str) {
        match name {
            "ul" | "ol" | "menu" => drop(self.lists.pop()),
            "li" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => self.marker.clear(),
            "blockquote" => self.quotes = self.quotes.saturating_sub(1),
            "pre" if self.preformatted => {
                self.preformatted = false;
                self.out += if self.out.ends_with('\n') { "```" } else { "\n```" };
                self.breaks = 2;
            }
            "code" if self.code.take() == Some(true) => self.out.push('`'),
            "a" => self.end_link(),
            "button" | "label" => self.space = true,
            _ => {}
        }
        self.separate(name);
    }

    /// The break that an element asks for at both of its ends.
    fn separate(&mut self, name: &str) {
        if matches!(name, "tr" | "table") {
            // The last cell's closing paragraph must not open a gap between rows.
            self.breaks = if self.row_has_cell && !self.fresh_cell { 0 } else { self.breaks };
            (self.row_has_cell, self.fresh_cell, self.borders) = (false, false, 0);
        }
        if is_among(name, PARAGRAPHS) {
            self.break_lines(if self.lists.is_empty() { 2 } else { 1 });
        } else if is_among(name, LINES) {
            self.break_lines(1);
        }
    }

    fn break_lines(&mut self, count: usize) {
        if self.preformatted {
            self.out += if self.out.ends_with('\n') { "" } else { "\n" };
        } else if !self.fresh_cell {
            self.breaks = self.breaks.max(count);
        }
    }

    fn text(&mut self, text: &str) {
        if self.preformatted {
            let text = if self.out.ends_with("```\n") { text.trim_start_matches(['\r', '\n']) } else { text };
            return self.out.push_str(&text.replace("\r\n", "\n"));
        }
        for (index, word) in text.split(char::is_whitespace).enumerate() {
            self.space |= index > 0;
            // Newsletters pad their preview line with hundreds of these.
            let word = word.trim_matches(['\u{AD}', '\u{34F}', '\u{200B}', '\u{200C}', '\u{FEFF}']);
            if !word.is_empty() {
                self.word(word);
            }
        }
    }

    fn word(&mut self, word: &str) {
        if self.out.is_empty() || self.breaks > 0 {
            self.out += &"\n".repeat(if self.out.is_empty() { 0 } else { self.breaks });
            self.out += &"> ".repeat(self.quotes.min(MAX_INDENT));
        } else if self.space || self.borders > 0 {
            self.out.push(' ');
        }
        self.out += &"| ".repeat(self.borders);
        self.out += &std::mem::take(&mut self.marker);
        (self.breaks, self.borders, self.space, self.fresh_cell) = (0, 0, false, false);
        if let Some(Link { start: start @ None, .. }) = &mut self.link {
            *start = Some(self.out.len());
            self.out.push('[');
        }
        if self.code == Some(false) {
            self.code = Some(true);
            self.out.push('`');
        }
        self.out += word;
    }

    fn end_link(&mut self) {
        let Some(Link { address, start: Some(start) }) = self.link.take() else { return };
        let label = &self.out[start + 1..];
        if address.is_empty() || label == address.trim_start_matches("mailto:") {
            self.out.remove(start);
        } else {
            self.out += &format!("]({address})");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PAGE: &str = r#"<!DOCTYPE html><html><head><title>A &amp; B</title>
        <style>p > a { color: red }</style><script>if (a < b) document.write("<p>no</p>")</SCRIPT></head>
        <body><!-- <p>hidden</p> --><svg><svg></svg><title>icon</title></svg><h2><a href='#top'></a>Steps</h2>
        <p>Read   the <a title="a > b" href=/doc?a=1&amp;copy=2>fine <b>doc</b></a>,<br>then run <code>make</code>.
        <ol start=3><li><p>one<ul><li>inner</ul><li>two</ol>
        <pre><code>
fn main() {
    a &lt; b
}</code></pre><blockquote>said<br>twice</blockquote>
        <table><tr><th></th><th>Q1<th>Q2<tr><td><p>North</p></td><td></td><td><p>5</p></td></tr>
        <tr><td>South<td>1 < 2<td>10<sup>3</sup></table><img src=x alt="A cat"><a href=/empty></a>"#;

    fn text(html: &str) -> String {
        to_text(html, &|address| address.into())
    }

    #[test]
    fn a_page_keeps_its_structure() {
        let expected = "A & B\n\n## Steps\n\nRead the [fine doc](https://example.org/doc?a=1&copy=2),\n\
            then run `make`.\n\n3. one\n  - inner\n4. two\n\n```\nfn main() {\n    a < b\n}\n```\n\n\
            > said\n> twice\n\n| Q1 | Q2\nNorth | | 5\nSouth | 1 < 2 | 10^3\n\n(image: A cat)";
        assert_eq!(to_text(PAGE, &|address| format!("https://example.org{address}")), expected);
    }

    #[test]
    fn a_link_that_shows_its_address_is_written_once() {
        assert_eq!(text("<a href='mailto:a@example.org'>a@example.org</a>"), "a@example.org");
        assert_eq!(text("<a href='javascript:go()'>Go</a> <a href=x>on"), "Go [on](x)");
    }

    #[test]
    fn references_are_decoded_once() {
        let decoded = decode_entities(
            "&eacute;&#233;&#xE9;&#146;&euro;&yuml; &amp;lt; &copy 1 &nope; &#0;&#xD800; R&D&",
        );
        assert_eq!(decoded, "ééé’€ÿ &lt; © 1 &nope; \u{FFFD}\u{FFFD} R&D&");
    }

    #[test]
    fn repeated_openings_give_output_in_proportion() {
        for piece in
            ["<", "<a href=x>y", "<!--", "<ul><li>x", "<blockquote>x", "<td>", "<p a='", "&#", "<script></"]
        {
            let html = piece.repeat(20_000);
            assert!(text(&html).len() <= html.len() * 2, "{piece}");
        }
    }

    #[test]
    fn damaged_pages_never_panic() {
        crate::formats::mutation::each(&[PAGE.as_bytes()], 1500, |bytes| {
            assert!(text(&String::from_utf8_lossy(bytes)).len() < PAGE.len() * 2);
        });
    }
}
