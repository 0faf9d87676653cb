//! The code blocks of a model's reply, with the file that each names.

use super::{Kind, Language, indentation, outline};
use crate::text::words::is_among;

const BARE_FILE_NAMES: &str = "Makefile Dockerfile Gemfile Rakefile Procfile Justfile LICENSE README";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Block {
    /// From the fence, from the line above it, or from a comment on its first line.
    pub path: Option<String>,
    /// Such as `python`, in lower case.
    pub tag: String,
    /// Whole lines, without the fence's own indentation.
    pub text: String,
    pub is_closed: bool,
    /// The last line of prose before it.
    pub lead: String,
}

struct Fence<'a> {
    margin: &'a str,
    /// The run of backticks or tildes.
    signs: &'a str,
    label: &'a str,
}

impl<'a> Fence<'a> {
    fn of(line: &'a str) -> Option<Self> {
        let (margin, rest) = (indentation(line), line.trim());
        let sign = rest.chars().next().filter(|sign| "`~".contains(*sign))?;
        let label = rest.trim_start_matches(sign);
        let signs = &rest[..rest.len() - label.len()];
        (signs.len() >= 3 && !label.contains('`')).then_some(Self { margin, signs, label: label.trim() })
    }

    /// The fence that a line opens, also at the end of a sentence, and the words before it.
    fn opening(line: &'a str) -> Option<(&'a str, Self)> {
        if let Some(fence) = Self::of(line) {
            return Some(("", fence));
        }
        let (before, rest) = line.split_at(line.find("```")?);
        Some((before, Self::of(rest).filter(|fence| !fence.label.contains(' '))?))
    }
}

/// The blocks in order. A reply without a fence is one block if it is plainly a diff or a definition.
pub fn blocks(reply: &str) -> Vec<Block> {
    let lines: Vec<&str> = reply.lines().collect();
    let (mut blocks, mut lead, mut at) = (Vec::new(), "", 0);
    while let Some(&line) = lines.get(at) {
        at += 1;
        let Some((before, fence)) = Fence::opening(line) else {
            lead = if line.trim().is_empty() { lead } else { line };
            continue;
        };
        let mut block =
            labelled(fence.label, if before.contains(char::is_alphabetic) { before } else { lead });
        let is_prose = Language::of(block.path.as_deref().unwrap_or(&block.tag)) == Language::Markdown;
        let length = length(&fence, &lines[at..], is_prose);
        let body = &lines[at..length.map_or(lines.len(), |length| at + length)];
        let is_indented = body.iter().all(|line| line.trim().is_empty() || line.starts_with(fence.margin));
        for line in body.iter().map(|line| line.trim_start_matches('\u{FEFF}')) {
            block.text += line.strip_prefix(fence.margin).filter(|_| is_indented).unwrap_or(line);
            block.text.push('\n');
        }
        block.path = block.path.or_else(|| Some(heading(&block.text)?.into()));
        blocks.push(Block { is_closed: length.is_some(), ..block });
        (at, lead) = (at + body.len() + 1, "");
    }
    // Models often close their last block twice.
    blocks.retain(|block| block.path.is_some() || !block.text.trim().is_empty());
    if blocks.is_empty() {
        blocks.extend(unfenced(reply.trim_start_matches(['\r', '\n'])));
    }
    blocks
}

/// How many of `lines` stand before the fence that closes `opener`. Fences of the same length may nest.
fn length(opener: &Fence, lines: &[&str], is_prose: bool) -> Option<usize> {
    let is_rival =
        |fence: &Fence| fence.signs.starts_with(opener.signs) && fence.margin.len() < opener.margin.len() + 4;
    let fences =
        lines.iter().enumerate().filter_map(|(at, line)| Some((at, Fence::of(line).filter(is_rival)?)));
    let (mut fences, mut depth) = (fences.peekable(), 0);
    while let Some((at, fence)) = fences.next() {
        // In a document, a bare fence opens an inner block if a bare one follows that starts no other file.
        let opens_inner = is_prose
            && fences.peek().is_some_and(|(next, other)| {
                let above = lines[at..*next].iter().rfind(|line| !line.trim().is_empty());
                other.label.is_empty() && above.and_then(|line| only_path(line)).is_none()
            });
        if !fence.label.is_empty() || depth == 0 && opens_inner {
            depth += 1;
        } else if depth == 0 {
            return Some(at);
        } else {
            depth -= 1;
        }
    }
    None
}

/// A block without its text. `label` is such as `python`, `a.py`, `python:a.py` or `python title="a.py"`.
fn labelled(label: &str, lead: &str) -> Block {
    let words = || label.split([' ', ':', '=', '"']).filter(|word| !word.is_empty());
    let tag = words().next().filter(|word| !is_path(word)).unwrap_or_default().to_ascii_lowercase();
    let quoted = || {
        let mut paths =
            lead.split('`').skip(1).step_by(2).filter(|word| is_path(word) && !word.contains(' '));
        // "Run `reset.sh`:" does not say that the block is that file.
        let language = Some(Language::of(&tag))
            .filter(|language| ![Language::Plain, Language::Shell].contains(language))?;
        let path = paths.next().filter(|path| Language::of(path).is_akin(language))?;
        (paths.next().is_none() && lead.trim_end().ends_with(':')).then_some(path)
    };
    let path = words().find(|word| is_path(word)).or_else(|| only_path(lead)).or_else(quoted);
    Block { path: path.map(String::from), tag, lead: lead.trim().into(), ..Block::default() }
}

fn is_path(word: &str) -> bool {
    let name = word.rsplit('/').next().unwrap_or_default();
    let has_ending = name.rsplit_once('.').is_some_and(|(_, ending)| {
        ending.starts_with(char::is_alphabetic)
            && ending.chars().all(|letter| letter.is_alphanumeric() || "-_".contains(letter))
    });
    (has_ending || is_among(name, BARE_FILE_NAMES)) && !word.contains("://")
}

/// The path of a line that holds nothing else, such as `**File: src/a.py**`.
pub(super) fn only_path(line: &str) -> Option<&str> {
    let is_decoration = |letter: char| letter.is_whitespace() || "#*:".contains(letter);
    let mut rest = line.trim_matches(is_decoration);
    if let Some((label, after)) = rest.split_once([':', ' '])
        && (is_among(&label.to_ascii_lowercase(), "file filename filepath path -")
            || label.trim_end_matches('.').parse::<u8>().is_ok())
    {
        rest = after.trim_matches(is_decoration);
    }
    let quoted = rest.strip_prefix(['`', '"']).and_then(|rest| rest.strip_suffix(['`', '"']));
    quoted
        .or((!rest.contains(' ')).then_some(rest))
        .filter(|path| is_path(path) && !path.contains(['`', '"']))
}

/// The path in a first line such as `# File: a.py` or `// src/a.js`.
pub(super) fn heading(text: &str) -> Option<&str> {
    let first = text.lines().next()?.trim();
    let comment = ["//", "# ", "<!--", "/*", "-- "].iter().find_map(|opener| first.strip_prefix(opener))?;
    let path = only_path(comment.trim_end_matches("-->").trim_end_matches("*/"))?;
    (Language::of(path) != Language::Plain || comment.contains(':')).then_some(path)
}

fn unfenced(reply: &str) -> Option<Block> {
    let (first, rest) = reply.split_once('\n')?;
    let path = only_path(first);
    let text = if path.is_some() { rest.trim_start_matches(['\r', '\n']) } else { reply };
    let starts_definition = |language: Language| {
        let is_block = |first: &super::Definition| {
            first.lines.start == 0 && first.lines.len() > 1 && first.kind != Kind::Value
        };
        outline(language, text).first().is_some_and(is_block) && super::syntax_fault(language, text).is_none()
    };
    let languages = [Language::Python, Language::JavaScript, Language::Rust, Language::Go];
    let is_code = is_patch(text) || languages.into_iter().any(starts_definition);
    is_code.then(|| Block {
        path: path.map(String::from),
        text: text.into(),
        is_closed: true,
        ..Block::default()
    })
}

fn is_marker(line: &str, signs: &str, words: &[&str]) -> bool {
    let rest = line.trim().trim_start_matches(|sign| signs.contains(sign));
    let length = line.trim().len() - rest.len();
    length >= 3
        && (words.contains(&rest.trim()) || rest.is_empty() && length == 7 && line.contains(['<', '>']))
}

pub(super) fn opens_search(line: &str) -> bool {
    is_marker(line, "<-", &["SEARCH", "ORIGINAL"])
}

pub(super) fn closes_search(line: &str) -> bool {
    is_marker(line, ">+", &["REPLACE", "UPDATED"])
}

/// Whether a text starts as a diff does, or holds a search-and-replace block.
pub(super) fn is_patch(text: &str) -> bool {
    let text = text.trim_start();
    let has_header =
        text.starts_with("--- ") && text.lines().nth(1).is_some_and(|line| line.starts_with("+++ "));
    has_header
        || ["@@ ", "@@\n", "@@-", "diff --git ", "*** Begin Patch"]
            .iter()
            .any(|start| text.starts_with(start))
        || text.lines().any(opens_search)
}
