//! HTML as a flat run of text and tags. Every step consumes what it scanned, so the time is linear.

use super::decode_entities;
use crate::text::Consume;

pub enum Token<'a> {
    Text(&'a str),
    Open(Tag<'a>),
    /// The name, in lower case.
    Close(String),
}

pub struct Tag<'a> {
    /// In lower case.
    pub name: String,
    pub self_closing: bool,
    attributes: Vec<(&'a str, &'a str)>,
}

impl Tag<'_> {
    /// Empty when it is absent.
    pub fn attribute(&self, name: &str) -> String {
        let found = self.attributes.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
        found.map(|(_, value)| decode_entities(value.trim())).unwrap_or_default()
    }
}

/// Holds what is left to read.
pub struct Tokens<'a>(pub &'a str);

impl<'a> Tokens<'a> {
    /// Skips the content of an element that holds no tags, such as `script`.
    pub fn skip_raw_text(&mut self, name: &str) {
        let closes = |at: &usize| {
            self.0.get(at + 2..at + 2 + name.len()).is_some_and(|found| found.eq_ignore_ascii_case(name))
        };
        self.take(self.0.match_indices("</").map(|(at, _)| at).find(closes));
    }

    /// The text before `end`, or all of it.
    fn take(&mut self, end: Option<usize>) -> &'a str {
        let (taken, rest) = self.0.split_at(end.unwrap_or(self.0.len()));
        self.0 = rest;
        taken
    }

    fn take_word(&mut self, stops: &[u8]) -> &'a str {
        self.take(self.0.bytes().position(|byte| byte.is_ascii_whitespace() || stops.contains(&byte)))
    }

    /// The text before `end`, which is skipped, or all of it.
    fn take_through(&mut self, end: &str) -> &'a str {
        self.0.eat_through(end).unwrap_or_else(|| self.take(None))
    }

    fn tag(&mut self) -> Tag<'a> {
        let name = self.take_word(b"/>").to_ascii_lowercase();
        let mut tag = Tag { name, self_closing: false, attributes: Vec::new() };
        loop {
            self.0 = self.0.trim_ascii_start();
            if self.0.is_empty() || self.0.eat(">") {
                return tag;
            }
            tag.self_closing = self.0.eat("/");
            let key = self.take_word(b"/>=");
            self.0 = self.0.trim_ascii_start();
            if self.0.eat("=") {
                self.0 = self.0.trim_ascii_start();
                let value = match ["\"", "'"].into_iter().find(|quote| self.0.eat(quote)) {
                    Some(quote) => self.take_through(quote),
                    None => self.take_word(b">"),
                };
                tag.attributes.push((key, value));
            }
        }
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        loop {
            match self.0.as_bytes() {
                [] => return None,
                [b'<', b'!', b'-', b'-', ..] => self.take_through("-->"),
                [b'<', b'!' | b'?', ..] => self.take_through(">"),
                [b'<', b'/', ..] => {
                    self.0.eat("</");
                    return Some(Token::Close(self.tag().name));
                }
                [b'<', first, ..] if first.is_ascii_alphabetic() => {
                    self.0.eat("<");
                    return Some(Token::Open(self.tag()));
                }
                [_, rest @ ..] => {
                    let end = rest.iter().position(|&byte| byte == b'<').map(|at| at + 1);
                    return Some(Token::Text(self.take(end)));
                }
            };
        }
    }
}
