//! Reading a text from its start, as parsers do: each method takes off what it reads.

pub trait Consume<'a> {
    /// Whether the text started with `prefix`.
    fn eat(&mut self, prefix: &str) -> bool;
    fn eat_letter(&mut self) -> Option<char>;
    fn eat_while(&mut self, belongs: fn(char) -> bool) -> &'a str;
    /// The text before `end`. Takes nothing when there is no `end`.
    fn eat_through(&mut self, end: &str) -> Option<&'a str>;
}

impl<'a> Consume<'a> for &'a str {
    fn eat(&mut self, prefix: &str) -> bool {
        let Some(rest) = self.strip_prefix(prefix) else { return false };
        *self = rest;
        true
    }

    fn eat_letter(&mut self) -> Option<char> {
        let letter = self.chars().next()?;
        *self = &self[letter.len_utf8()..];
        Some(letter)
    }

    fn eat_while(&mut self, belongs: fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.split_at(self.len() - self.trim_start_matches(belongs).len());
        *self = rest;
        taken
    }

    fn eat_through(&mut self, end: &str) -> Option<&'a str> {
        let (taken, rest) = self.split_once(end)?;
        *self = rest;
        Some(taken)
    }
}
