//! A text as lines and statements, with its brackets paired, and what is plainly wrong with its syntax.

use std::ops::Range;

use super::lexer::{self, Token, TokenKind};
use super::{Language, indentation};
use crate::text::words::is_among;

pub const TAB_WIDTH: usize = 4;
/// A line that starts with one of these goes on with the statement above it.
const CONTINUATIONS: &str =
    "else elif elsif except finally catch rescue ensure when end fi done esac then do";

#[derive(Clone, Debug)]
pub struct Line<'a> {
    /// Without its line ending.
    pub text: &'a str,
    /// In columns.
    pub indent: usize,
    /// How many brackets are open where it starts, and the innermost of them, or a space.
    pub depth: usize,
    pub opener: u8,
    /// The string or comment that it starts inside.
    pub inside: Option<TokenKind>,
    /// The indexes of the tokens that start on it.
    pub tokens: Range<usize>,
}

impl Line<'_> {
    pub fn is_blank(&self) -> bool {
        self.inside.is_none() && self.text.trim().is_empty()
    }

    pub fn is_comment(&self) -> bool {
        self.tokens.is_empty() && self.inside != Some(TokenKind::String) && !self.is_blank()
    }
}

pub struct Source<'a> {
    pub text: &'a str,
    pub language: Language,
    pub lines: Vec<Line<'a>>,
    /// Without the comments.
    pub tokens: Vec<Token>,
    /// For an opening bracket, the index of its partner; for any other token, its own.
    partners: Vec<usize>,
    /// The first bracket or string that is not closed as it should be, with its line from 0.
    fault: Option<(usize, String)>,
}

pub fn columns(line: &str) -> usize {
    indentation(line).bytes().map(|byte| if byte == b'\t' { TAB_WIDTH } else { 1 }).sum()
}

impl<'a> Source<'a> {
    pub fn new(language: Language, text: &'a str) -> Self {
        let (all, unclosed) = lexer::lex(language, text);
        let mut source =
            Self { text, language, lines: Vec::new(), tokens: Vec::new(), partners: Vec::new(), fault: None };
        let (mut all, mut open) = (all.into_iter().peekable(), Vec::<usize>::new());
        let (mut start, mut last) = (0, Token { kind: TokenKind::Name, span: 0..0 });
        for whole in text.split_inclusive('\n') {
            let (end, first) = (start + whole.len(), source.tokens.len());
            let mut line = Line {
                text: whole.trim_end_matches(['\r', '\n']),
                indent: columns(whole),
                depth: open.len(),
                opener: open.last().map_or(b' ', |&index| source.sign(index)),
                inside: (last.span.end > start).then_some(last.kind),
                tokens: first..first,
            };
            if unclosed.is_some_and(|at| (start..end).contains(&at)) {
                source.fault.get_or_insert((source.lines.len(), "a string or comment is not closed".into()));
            }
            while let Some(token) = all.next_if(|token| token.span.start < end) {
                last = token.clone();
                if token.kind != TokenKind::Comment {
                    source.add(token, &mut open);
                }
            }
            (line.tokens.end, start) = (source.tokens.len(), end);
            source.lines.push(line);
        }
        if let Some(&index) = open.last() {
            let fault = (source.line_of(index), format!("`{}` is never closed", source.word(index)));
            source.fault.get_or_insert(fault);
        }
        source
    }

    fn add(&mut self, token: Token, open: &mut Vec<usize>) {
        let index = self.tokens.len();
        self.tokens.push(token);
        self.partners.push(index);
        // Brackets need not pair in prose, nor in YAML's bare strings.
        if matches!(self.language, Language::Plain | Language::Markdown | Language::Yaml) {
            return;
        }
        match (open.last().map(|&opener| self.sign(opener)), self.sign(index)) {
            (_, b'(' | b'[' | b'{') => open.push(index),
            (Some(b'('), b')') | (Some(b'['), b']') | (Some(b'{'), b'}') => {
                self.partners[open.pop().unwrap_or(index)] = index
            }
            (_, b')' | b']' | b'}') => {
                let fault = (self.lines.len(), format!("`{}` matches no opening bracket", self.word(index)));
                self.fault.get_or_insert(fault);
            }
            _ => {}
        }
    }

    /// Whether all its brackets and strings are closed.
    pub fn is_balanced(&self) -> bool {
        self.fault.is_none() || !self.language.pairs_brackets()
    }

    /// A token's text. Empty past the end.
    pub fn word(&self, index: usize) -> &'a str {
        self.tokens.get(index).map_or("", |token| &self.text[token.span.clone()])
    }

    /// A token's character if it is punctuation, or else a space.
    pub fn sign(&self, index: usize) -> u8 {
        let token = self.tokens.get(index).filter(|token| token.kind == TokenKind::Punctuation);
        token.map_or(b' ', |token| self.text.as_bytes()[token.span.start])
    }

    pub fn is(&self, index: usize, kind: TokenKind) -> bool {
        self.tokens.get(index).is_some_and(|token| token.kind == kind)
    }

    /// The index after a token, or after the whole group that it opens.
    pub fn after(&self, index: usize) -> usize {
        self.partners.get(index).unwrap_or(&index) + 1
    }

    /// The indexes of these tokens, without what their brackets hold and the closing brackets.
    pub fn outermost(&self, tokens: Range<usize>) -> impl Iterator<Item = usize> + Clone {
        std::iter::successors(Some(tokens.start), |&index| Some(self.after(index)))
            .take_while(move |&index| index < tokens.end)
    }

    /// The text from the first of these tokens to the last.
    pub fn spelling(&self, tokens: Range<usize>) -> &'a str {
        match self.tokens.get(tokens) {
            Some(all @ [first, ..]) => &self.text[first.span.start..all[all.len() - 1].span.end],
            _ => "",
        }
    }

    pub fn line_of(&self, index: usize) -> usize {
        self.lines.partition_point(|line| line.tokens.end <= index).min(self.lines.len().saturating_sub(1))
    }

    pub fn tokens_in(&self, lines: &Range<usize>) -> Range<usize> {
        let start = |line: usize| self.lines.get(line).map_or(self.tokens.len(), |line| line.tokens.start);
        start(lines.start)..start(lines.end)
    }

    pub fn texts(&self, lines: Range<usize>) -> Vec<&'a str> {
        self.lines.get(lines).unwrap_or_default().iter().map(|line| line.text).collect()
    }

    /// The indentation of a line.
    pub fn margin(&self, line: usize) -> &'a str {
        indentation(self.lines[line].text)
    }

    /// The index after the decorator, annotation or attribute that starts at `index`.
    pub fn after_decorator(&self, index: usize) -> Option<usize> {
        match (self.language, self.sign(index)) {
            (Language::Rust, b'#') if self.sign(index + 1) == b'[' => Some(self.after(index + 1)),
            (Language::CSharp, b'[') => Some(self.after(index)),
            (Language::Ruby | Language::Hash, _) => None,
            (_, b'@') if self.language.is_code() && self.word(index + 1) != "interface" => {
                let mut end = index + 2;
                while matches!(self.sign(end), b'.' | b'(') {
                    end = if self.sign(end) == b'.' { end + 2 } else { self.after(end) };
                }
                Some(end)
            }
            _ => None,
        }
    }

    pub fn after_decorators(&self, index: usize) -> usize {
        std::iter::successors(Some(index), |&index| self.after_decorator(index)).last().unwrap_or(index)
    }

    /// The lines of each statement that stands directly in `lines`, with its decorators and its blocks.
    pub fn statements(&self, lines: Range<usize>) -> Vec<Range<usize>> {
        let (mut statements, mut at) = (Vec::new(), lines.start);
        while at < lines.end {
            let line = &self.lines[at];
            let is_closer = matches!(self.sign(line.tokens.start), b')' | b']' | b'}') && line.depth > 0;
            if line.tokens.is_empty() || line.inside == Some(TokenKind::String) || is_closer {
                at += 1;
                continue;
            }
            let head = self.line_of(self.after_decorators(line.tokens.start)).clamp(at, lines.end - 1);
            let end = self.statement_end(head, lines.end);
            statements.push(at..end);
            at = end;
        }
        statements
    }

    fn statement_end(&self, first: usize, limit: usize) -> usize {
        let (head, mut end) = (&self.lines[first], first + 1);
        // Whether its own line, as opposed to its brackets, has ended with a colon.
        let mut opens_block = false;
        for number in first + 1..limit {
            let line = &self.lines[number];
            let is_enclosed = line.inside == Some(TokenKind::String) || line.depth > head.depth;
            if line.tokens.is_empty() && line.inside != Some(TokenKind::String) {
                continue;
            }
            if !is_enclosed {
                opens_block |= self.sign(line.tokens.start - 1) == b':';
                if !self.continues(head, &self.lines[end - 1..=number], opens_block) {
                    break;
                }
            }
            end = number + 1;
        }
        opens_block |= self.sign(self.lines[end - 1].tokens.end.wrapping_sub(1)) == b':';
        // Where indentation makes the blocks, a comment that is indented belongs to the block above it.
        let is_trailing = |line: &&Line| line.is_blank() || line.is_comment() && line.indent > head.indent;
        let trailing = self.lines[end..limit].iter().take_while(is_trailing).count();
        let comments = self.lines[end..end + trailing].iter().rposition(Line::is_comment);
        end + comments.filter(|_| opens_block && !self.language.has_braces()).map_or(0, |last| last + 1)
    }

    /// Whether the last of `lines` goes on with the statement that has reached the first of them.
    fn continues(&self, head: &Line, lines: &[Line], opens_block: bool) -> bool {
        let (above, line) = (&lines[0], &lines[lines.len() - 1]);
        let (last, next) = (self.sign(line.tokens.start - 1), self.word(line.tokens.start));
        let is_deeper = line.indent > head.indent;
        let is_curly = self.language.has_braces() && self.language != Language::Shell;
        let is_clause = line.indent == head.indent
            && is_among(next, if is_curly { "else catch finally" } else { CONTINUATIONS })
            && !matches!(self.word(line.tokens.start + 1), "=" | ".");
        let follows_blank = lines[1..].iter().any(Line::is_blank);
        match self.language {
            _ if line.depth < head.depth || is_among(next, ") ] }") => false,
            _ if above.text.ends_with('\\') => true,
            Language::Yaml => {
                is_deeper || next == "-" && line.indent == head.indent && self.word(head.tokens.start) != "-"
            }
            Language::Json => matches!(last, b':') || next == ",",
            Language::Toml => is_deeper && self.sign(head.tokens.start) != b'[',
            Language::Python => {
                opens_block && (is_deeper || is_clause && is_among(next, "else elif except finally"))
            }
            Language::Ruby if is_among(head.text.trim(), "private protected public") => false,
            _ if is_clause => true,
            _ if self.language.needs_semicolons() => {
                let is_directive = self.sign(head.tokens.start) == b'#';
                let is_label = last == b':' && head.tokens.len() <= 3;
                let is_elision = self.spelling(head.tokens.clone()) == "...";
                let has_ended = matches!(last, b';' | b'}') || follows_blank && next != "{";
                !(has_ended || is_directive || is_label || is_elision)
            }
            _ if is_curly => last != b';' && (is_deeper && !follows_blank || next == "{" && last != b'}'),
            Language::Ruby => {
                // Some put `private`, or a here-document, at the margin, so a class goes on to its `end`.
                let has_ended = |line: &Line| {
                    line.indent <= head.indent && self.word(line.tokens.end.wrapping_sub(1)) == "end"
                };
                let is_open_class =
                    is_among(self.word(head.tokens.start), "class module") && !has_ended(above);
                let before = line.tokens.start - 1;
                let follows_document =
                    follows_blank && self.is(before, TokenKind::String) && self.word(before).contains('\n');
                is_deeper && (!follows_document || self.word(head.tokens.start) == "def")
                    || is_open_class
                    || next.starts_with("<<")
            }
            _ => is_deeper || next == "{",
        }
    }

    /// The first line that breaks Python's rules of indentation.
    fn misindented(&self) -> Option<(usize, String)> {
        let (mut levels, mut last) = (vec![0], b' ');
        for (number, line) in self.lines.iter().enumerate().filter(|(_, line)| !line.tokens.is_empty()) {
            let before = std::mem::replace(&mut last, self.sign(line.tokens.end - 1));
            if line.inside.is_some() || line.depth > 0 || before == b'\\' {
                continue;
            }
            let is_deeper = levels.last().is_some_and(|level| line.indent > *level);
            levels.retain(|level| *level <= line.indent);
            if before == b':' && is_deeper {
                levels.push(line.indent);
            } else if before == b':' {
                return Some((number, "an indented block is missing".into()));
            } else if !levels.contains(&line.indent) {
                return Some((number, "its indentation fits no block".into()));
            }
        }
        (last == b':').then(|| (self.lines.len() - 1, "an indented block is missing".into()))
    }
}

/// What is plainly wrong, such as "line 3: `(` is never closed". It is a lexer's opinion, not a compiler's.
pub fn syntax_fault(language: Language, text: &str) -> Option<String> {
    let text = text.trim_start_matches('\u{FEFF}');
    if language == Language::Json {
        let error = serde_json::from_str::<serde_json::Value>(text).err()?;
        return Some(format!("it is not valid JSON: {error}"));
    }
    if !language.pairs_brackets() {
        return None;
    }
    let source = Source::new(language, text);
    let misindented = || if language == Language::Python { source.misindented() } else { None };
    let (line, fault) = source.fault.clone().or_else(misindented)?;
    Some(format!("line {}: {fault}", line + 1))
}

/// The fault of `new`, unless `old` had one too: then the lexer may be misreading both.
pub fn broken(path: &str, old: &str, new: &str) -> Option<String> {
    let language = Language::of(path);
    let fault = syntax_fault(language, new)?;
    (old.trim().is_empty() || syntax_fault(language, old).is_none()).then_some(fault)
}
