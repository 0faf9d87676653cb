//! Source text as names, numbers, strings, comments and signs. It never fails: what it cannot read is a sign.

use std::ops::Range;

use super::Language::{self, *};
use crate::text::words::is_among;

/// How deep strings and JSX elements may hold one another.
const MAX_NESTING: usize = 40;
/// Looking for an end that is not there costs a pass over the text, so only this many such searches are made.
const MAX_FALSE_STARTS: usize = 200;
/// After these, as after an operator, a value starts: `/` opens a pattern and `<` an element.
const WORDS_BEFORE_VALUES: &str =
    "return typeof case in of yield await default else if unless when and or not then";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TokenKind {
    Name,
    Number,
    /// With its prefix, its quotes and whatever it interpolates. Also a pattern, a here-document or JSX text.
    String,
    Comment,
    /// One character.
    Punctuation,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Token {
    pub kind: TokenKind,
    pub span: Range<usize>,
}

/// Everything but white space, in order.
pub fn tokens(language: Language, text: &str) -> Vec<Token> {
    lex(language, text).0
}

/// The tokens, and where the first string or comment starts that is never closed.
pub(super) fn lex(language: Language, text: &str) -> (Vec<Token>, Option<usize>) {
    let mut lexer = Lexer {
        language,
        text,
        at: if text.starts_with('\u{FEFF}') { 3 } else { 0 },
        tokens: Vec::new(),
        unclosed: None,
        documents: Vec::new(),
        nesting: 0,
        false_starts: 0,
    };
    while lexer.at < text.len() {
        lexer.step();
    }
    (lexer.tokens, lexer.unclosed)
}

/// How a string ends, and what may stand in it.
#[derive(Default)]
struct Quote {
    opener_length: usize,
    closer: String,
    /// The bracket that nests in it, as in Ruby's `%w(a (b))`.
    nests: Option<u8>,
    is_raw: bool,
    spans_lines: bool,
    /// What opens code inside it, such as `${`.
    hole: &'static str,
}

struct Lexer<'a> {
    language: Language,
    text: &'a str,
    at: usize,
    tokens: Vec<Token>,
    unclosed: Option<usize>,
    /// The closing words of the here-documents that start on the next line.
    documents: Vec<&'a str>,
    nesting: usize,
    false_starts: usize,
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte >= 0x80
}

fn run(bytes: &[u8], belongs: impl Fn(u8) -> bool) -> usize {
    bytes.iter().position(|&byte| !belongs(byte)).unwrap_or(bytes.len())
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a [u8] {
        self.text.as_bytes().get(self.at..).unwrap_or_default()
    }

    fn push(&mut self, kind: TokenKind, length: usize) {
        self.tokens.push(Token { kind, span: self.at..self.at + length });
        self.at += length;
    }

    /// Reads a token, or a byte of white space.
    fn step(&mut self) {
        let rest = self.rest();
        if rest[0].is_ascii_whitespace() {
            self.at += 1;
            if rest[0] == b'\n' && !self.documents.is_empty() {
                self.here_documents();
            }
        } else if let Some(length) = self.comment(rest) {
            self.push(TokenKind::Comment, length);
        } else if let Some(length) = self.string(rest) {
            self.push(TokenKind::String, length);
        } else if rest[0].is_ascii_digit() {
            self.push(TokenKind::Number, number_length(rest));
        } else if is_name_byte(rest[0]) || rest[0] == b'$' && self.language.is_script() {
            let allows_dollar = self.language.is_script();
            self.push(TokenKind::Name, run(rest, |byte| is_name_byte(byte) || byte == b'$' && allows_dollar));
        } else if !(rest[0] == b'<' && self.markup()) {
            // A shell's `\'` and Ruby's `$'` open no string.
            let escapes = matches!((self.language, rest[0]), (Shell, b'\\') | (Ruby, b'$'));
            self.push(TokenKind::Punctuation, 1);
            if escapes && rest.get(1).is_some_and(|next| b"'\"`#\\/".contains(next)) {
                self.push(TokenKind::Punctuation, 1);
            }
        }
    }

    fn comment(&mut self, rest: &[u8]) -> Option<usize> {
        let opener = self.language.grammar().comment.as_bytes();
        let before = self.text.as_bytes()[..self.at].last();
        // `$#` and `a#b` hold no comment in a shell or in YAML.
        let is_glued = || {
            matches!(self.language, Shell | Hash | Yaml)
                && before.is_some_and(|byte| !byte.is_ascii_whitespace())
        };
        if opener.first() == rest.first() && rest.starts_with(opener) && !is_glued() {
            return Some(run(rest, |byte| byte != b'\n' && byte != b'\r'));
        }
        let (opener, closer): (&[u8], &[u8]) = match (self.language, rest[0]) {
            (_, b'/') if opener == b"//" => (b"/*", b"*/"),
            (Ruby, b'=') if before.is_none_or(|byte| *byte == b'\n') => (b"=begin", b"\n=end"),
            _ => return None,
        };
        let (mut at, mut depth) = (rest.starts_with(opener).then_some(opener.len())?, 1);
        while at < rest.len() {
            if rest[at..].starts_with(closer) {
                (at, depth) = (at + closer.len(), depth - 1);
            } else if self.language == Rust && rest[at..].starts_with(opener) {
                (at, depth) = (at + opener.len(), depth + 1);
            } else {
                at += 1;
            }
            if depth == 0 {
                return Some(at);
            }
        }
        self.unclosed.get_or_insert(self.at);
        Some(rest.len())
    }

    /// The length of the string, character or pattern that starts here.
    fn string(&mut self, rest: &'a [u8]) -> Option<usize> {
        if rest[0] == b'/' && matches!(self.language, JavaScript | TypeScript | Hash) && self.expects_value()
        {
            return pattern_length(rest);
        }
        let quote = self.quote(rest).filter(|_| self.false_starts < MAX_FALSE_STARTS)?;
        let (start, count) = (self.at, self.tokens.len());
        self.at += quote.opener_length;
        let is_closed = self.pass_quoted(&quote);
        let length = std::mem::replace(&mut self.at, start) - start;
        self.tokens.truncate(count);
        if !is_closed {
            self.false_starts += usize::from(quote.spans_lines || !quote.hole.is_empty());
            self.unclosed.get_or_insert(start);
        }
        is_closed.then_some(length)
    }

    fn quote(&self, rest: &[u8]) -> Option<Quote> {
        let prefix_length = run(&rest[..rest.len().min(3)], |byte| match self.language {
            Python => b"rRbBfFuUt".contains(&byte),
            Rust => b"rbc".contains(&byte),
            CSharp => b"@$".contains(&byte),
            Cpp => b"RLu8".contains(&byte),
            Shell => byte == b'$',
            _ => false,
        });
        let (prefix, rest) = rest.split_at(prefix_length);
        let has = |letter: u8| prefix.iter().any(|byte| byte.eq_ignore_ascii_case(&letter));
        let sign = *rest.first().filter(|sign| b"\"'`#%/".contains(sign))?;
        let is_triple =
            rest.starts_with(&[sign; 3]) && matches!(self.language, Python | Java | CSharp | Curly | Toml);
        let closer = char::from(sign).to_string().repeat(if is_triple { 3 } else { 1 });
        let opener_length = prefix_length + closer.len();
        let usual = Quote { opener_length, closer, spans_lines: is_triple, ..Quote::default() };
        let long = |hole, usual| Quote { spans_lines: true, hole, ..usual };
        let raw = |usual| Quote { spans_lines: true, is_raw: true, ..usual };
        Some(match (self.language, sign) {
            (Markdown | Plain, _) => return None,
            (Rust, b'"' | b'#') if has(b'r') => {
                let hashes = run(rest, |byte| byte == b'#');
                let closer = rest
                    .get(hashes)
                    .filter(|byte| **byte == b'"')
                    .map(|_| format!("\"{}", "#".repeat(hashes)))?;
                raw(Quote { opener_length: opener_length + hashes, closer, ..usual })
            }
            (Rust, b'"') => long("", usual),
            // Anything longer than one character is a lifetime.
            (Rust, b'\'') => {
                let width = 1 + run(rest.get(2..)?, |byte| byte & 0xC0 == 0x80);
                (rest[1] == b'\\' || rest.get(1 + width) == Some(&b'\'')).then_some(usual)?
            }
            (Cpp, b'"') if has(b'R') => {
                let length = rest.iter().take(18).position(|byte| *byte == b'(')?;
                let closer = format!("){}\"", str::from_utf8(&rest[1..length]).ok()?);
                raw(Quote { opener_length: opener_length + length, closer, ..usual })
            }
            (CSharp, b'"') if has(b'@') => {
                raw(Quote { opener_length: prefix_length + 1, closer: "\"".into(), ..usual })
            }
            (CSharp, b'"') if is_triple => raw(usual),
            (CSharp, b'"') if has(b'$') => Quote { hole: "{", ..usual },
            (Python, b'"' | b'\'') if has(b'f') && !is_triple => Quote { hole: "{", ..usual },
            (JavaScript | TypeScript, b'`') => long("${", usual),
            (Go, b'`') => raw(usual),
            (Shell, b'\'') if !has(b'$') => raw(usual),
            (Shell, b'"') => long("$(", usual),
            (Ruby, b'"' | b'`') => long("#{", usual),
            (Ruby, b'/') if self.expects_value() => long("#{", usual),
            (Ruby, b'%') if self.expects_value() => {
                let length = 1 + usize::from(b"wWiIqQrsx".contains(rest.get(1)?));
                let index = b"([{<|!/".iter().position(|opener| Some(opener) == rest.get(length))?;
                let (closer, nests) = (")]}>|!/"[index..=index].into(), Some(rest[length]));
                long("", Quote { opener_length: length + 1, closer, nests, ..usual })
            }
            (Ruby | Shell, b'\'') => long("", usual),
            (Toml | Yaml, b'\'') => Quote { is_raw: true, ..usual },
            (_, b'"' | b'\'') => usual,
            _ => return None,
        })
    }

    /// Moves past the end of a string, if it has one.
    fn pass_quoted(&mut self, quote: &Quote) -> bool {
        let mut depth = 0;
        while let rest @ [byte, ..] = self.rest() {
            let starts =
                |text: &str| text.as_bytes().first() == Some(byte) && rest.starts_with(text.as_bytes());
            let is_doubled = rest.get(1) == Some(byte);
            let is_verbatim_quote =
                self.language == CSharp && quote.is_raw && quote.closer == "\"" && *byte == b'"';
            if is_doubled && (is_verbatim_quote || quote.hole == "{" && *byte == b'{') {
                self.at += 2;
            } else if starts(&quote.closer) {
                self.at += quote.closer.len();
                if depth == 0 {
                    return true;
                }
                depth -= 1;
            } else if *byte == b'\\' && !quote.is_raw {
                let escapes_brace = quote.hole == "{" && rest.get(1) == Some(&b'{');
                self.at += if rest.starts_with(b"\\\r\n") { 3 } else { 2 - usize::from(escapes_brace) };
            } else if *byte == b'\n' && !quote.spans_lines {
                return false;
            } else if starts(quote.hole) {
                self.at += quote.hole.len() - 1;
                if !self.pass_code(quote.hole == "{") {
                    return false;
                }
            } else {
                depth += usize::from(quote.nests == Some(*byte));
                self.at += 1;
            }
        }
        false
    }

    /// Reads from an opening bracket to its partner. With `has_format`, what follows a `:` is not code.
    fn pass_code(&mut self, has_format: bool) -> bool {
        let mut depth = 0;
        self.nesting += 1;
        while let Some(&byte) = self.rest().first().filter(|_| self.nesting < MAX_NESTING) {
            if has_format && depth == 1 && byte == b':' {
                self.at += run(self.rest(), |byte| !b"{}\n".contains(&byte));
                continue;
            }
            depth += i32::from(b"([{".contains(&byte)) - i32::from(b")]}".contains(&byte));
            self.step();
            if depth == 0 {
                break;
            }
        }
        self.nesting -= 1;
        depth == 0 && self.nesting + 1 < MAX_NESTING
    }

    /// Whether a value may start here, rather than an operator.
    fn expects_value(&self) -> bool {
        let Some(last) = self.tokens.iter().rfind(|token| token.kind != TokenKind::Comment) else {
            return true;
        };
        let word = &self.text[last.span.clone()];
        let gap = &self.text.as_bytes()[last.span.end..self.at];
        // Ruby needs no brackets around an argument: `split /,/`.
        let is_argument = !gap.is_empty() && self.rest().get(1).is_some_and(|next| !b" =".contains(next));
        match last.kind {
            _ if self.language == Ruby && gap.contains(&b'\n') => true,
            TokenKind::Name if self.language == Ruby && is_argument => word != "def",
            TokenKind::Name => is_among(word, WORDS_BEFORE_VALUES),
            TokenKind::Punctuation => {
                let is_postfix = ["++", "--"].iter().any(|sign| self.text[..last.span.end].ends_with(sign));
                !is_among(word, ") ] } < .") && !is_postfix
            }
            _ => false,
        }
    }

    /// At a `<`: reads a JSX element or the opening of a here-document, if one starts here.
    fn markup(&mut self) -> bool {
        if matches!(self.language, Ruby | Shell) {
            return self.here_document_opener();
        }
        if !self.language.is_script() || !self.expects_value() || self.false_starts >= MAX_FALSE_STARTS {
            return false;
        }
        let (start, count, unclosed) = (self.at, self.tokens.len(), self.unclosed);
        self.nesting += 1;
        let is_element = self.element().is_some();
        self.nesting -= 1;
        if !is_element {
            // It was a type's parameter, as in `<T>(value: T) => value`.
            self.false_starts += usize::from(self.at - start > 1000 || self.nesting > 0);
            (self.at, self.unclosed) = (start, unclosed);
            self.tokens.truncate(count);
        }
        is_element
    }

    fn element(&mut self) -> Option<()> {
        let mut open = 0usize;
        loop {
            match self.rest() {
                rest @ [b'<', ..] => {
                    let is_closing = rest.starts_with(b"</");
                    self.tag()?;
                    let is_empty = !is_closing && self.text[..self.at].ends_with("/>");
                    open = if is_closing { open.checked_sub(1)? } else { open + usize::from(!is_empty) };
                    if open == 0 {
                        return Some(());
                    }
                }
                [b'{', ..] => self.pass_code(false).then_some(())?,
                [] | [b'>' | b'}', ..] => return None,
                [byte, ..] if byte.is_ascii_whitespace() => self.at += 1,
                rest => self.push(TokenKind::String, run(rest, |byte| !b"<>{}\r\n".contains(&byte))),
            }
        }
    }

    fn tag(&mut self) -> Option<()> {
        self.push(TokenKind::Punctuation, 1);
        loop {
            match self.rest() {
                [b'>', ..] => break,
                [b'{', ..] => self.pass_code(false).then_some(())?,
                [quote @ (b'"' | b'\''), rest @ ..] => {
                    self.push(TokenKind::String, 2 + rest.iter().position(|byte| byte == quote)?)
                }
                [b'/', b'/' | b'*', ..] => self.step(),
                [b'/' | b'=' | b'.' | b'-' | b':', ..] => self.push(TokenKind::Punctuation, 1),
                [byte, ..] if is_name_byte(*byte) || byte.is_ascii_whitespace() => self.step(),
                _ => return None,
            }
        }
        self.push(TokenKind::Punctuation, 1);
        Some(())
    }

    fn here_document_opener(&mut self) -> bool {
        let Some(after) = self.text[self.at..].strip_prefix("<<") else { return false };
        let marked = after.trim_start_matches(['~', '-']);
        let spaced = if self.language == Shell { marked.trim_start_matches(' ') } else { marked };
        let quoted = spaced.trim_start_matches(['"', '\'', '\\']);
        let word = &quoted[..run(quoted.as_bytes(), is_name_byte)];
        let is_shift = self.language == Ruby && quoted == after && !word.starts_with(char::is_uppercase);
        if !word.starts_with(|first: char| !first.is_numeric())
            || is_shift
            || self.text[..self.at].ends_with('<')
        {
            return false;
        }
        self.documents.push(word);
        let closing_quote =
            usize::from(spaced.starts_with(['"', '\'']) && quoted[word.len()..].starts_with(['"', '\'']));
        self.push(TokenKind::String, self.rest().len() - quoted.len() + word.len() + closing_quote);
        true
    }

    /// The token starts at the line break before the text, so that each of its lines starts inside it.
    fn here_documents(&mut self) {
        let (words, mut length) = (std::mem::take(&mut self.documents), 0);
        let mut lines = self.text[self.at..].split('\n').inspect(|line| length += line.len() + 1);
        if self.false_starts < MAX_FALSE_STARTS
            && words.iter().all(|word| lines.any(|line| line.trim() == *word))
        {
            self.at -= 1;
            self.push(TokenKind::String, length);
        } else {
            self.false_starts += 1;
        }
    }
}

fn number_length(rest: &[u8]) -> usize {
    let mut length = run(rest, is_name_byte);
    // A fraction, or C++'s `1'000`.
    while matches!(rest[length..], [b'.' | b'\'', b'0'..=b'9', ..]) {
        length += 1 + run(&rest[length + 1..], is_name_byte);
    }
    length
}

fn pattern_length(rest: &[u8]) -> Option<usize> {
    let (mut at, mut in_class) = (1, false);
    loop {
        match rest.get(at)? {
            b'\n' => return None,
            b'\\' => at += 1,
            byte @ (b'[' | b']') => in_class = *byte == b'[',
            b'/' if !in_class => return Some(at + 1),
            _ => {}
        }
        at += 1;
    }
}
