//! A command's arguments as words, forgiving the ways in which models bend a syntax.

use super::Session;
use super::xlsx::range::{Corner, Range};
use crate::text;
use crate::text::words::is_among;

/// Words that add nothing among a command's arguments.
const NOISE: &str = "csv file workbook range cell cells column columns row rows as to from into in with of on and the panes header =";

/// Where `wanted` first occurs outside quotes and brackets.
pub fn find_bare(text: &str, wanted: &dyn Fn(&str) -> bool) -> Option<usize> {
    let (mut quote, mut depth, mut previous) = (None, 0, ' ');
    for (index, letter) in text.char_indices() {
        let after = &text[index + letter.len_utf8()..];
        match (quote, letter) {
            // An apostrophe inside a word, or an inch mark, opens nothing. The first closes nothing either.
            (Some('\''), '\'') if after.starts_with(char::is_alphanumeric) => {}
            (Some(open), _) if open == letter => quote = None,
            (Some(_), _) => {}
            (None, '"' | '\'') if !previous.is_alphanumeric() && after.contains(letter) => {
                quote = Some(letter)
            }
            (None, '(') if after.contains(')') => depth += 1,
            (None, ')') if depth > 0 => depth -= 1,
            (None, _) if depth == 0 && wanted(&text[index..]) => return Some(index),
            (None, _) => {}
        }
        previous = letter;
    }
    None
}

/// The text between its quotes, when it is one quoted text.
pub fn unquote(text: &str) -> Option<String> {
    let quote = ["\"", "'"].into_iter().find(|quote| text.starts_with(quote))?;
    let inside = text[1..].strip_suffix(quote)?;
    // In `"a" and "b"` the first quote is closed before the end.
    let (first, rest) = inside.split_once("\" ").unwrap_or_default();
    if quote == "\"" && !first.contains('"') && rest.contains(" \"") {
        return None;
    }
    Some(inside.replace(&quote.repeat(2), quote).replace(&format!("\\{quote}"), quote))
}

pub fn unquoted(text: &str) -> String {
    unquote(text).unwrap_or(text.into())
}

/// The first word, with its quotes, and what follows it.
fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) =
        text.split_at(find_bare(text, &|text| text.starts_with(char::is_whitespace)).unwrap_or(text.len()));
    (word, rest.trim_start())
}

/// A sheet's index and cells on it.
pub type Place = (usize, Range);

/// A command's arguments. Each method takes what it recognises, in any order.
pub struct Line<'a> {
    /// As typed, for values and names.
    pub text: &'a str,
    words: Vec<&'a str>,
}

impl<'a> Line<'a> {
    /// `text` is what follows the command's name.
    pub fn new(mut text: &'a str) -> Self {
        // A last `;` ends the command, unless it is the value of `sep=;`.
        if !text.ends_with("=;") && !text.ends_with(" ;") {
            text = text.trim_end_matches(';');
        }
        let (mut words, mut rest) = (Vec::new(), text);
        while !rest.is_empty() {
            let word;
            (word, rest) = first_word(rest);
            let bare = word.strip_suffix(',').filter(|bare| !bare.is_empty() && !bare.ends_with('='));
            words.push(bare.unwrap_or(word));
        }
        Self { text, words }
    }

    fn find_option(&self, names: &str) -> Option<usize> {
        let key = |word: &'a str| word.trim_start_matches('-').split(['=', ':']).next().unwrap_or_default();
        self.words.iter().position(|word| is_among(&key(word).to_ascii_lowercase(), names))
    }

    /// Takes `name=VALUE`, `name VALUE` or `--name VALUE`, under any of `names`.
    pub fn option(&mut self, names: &str) -> Option<String> {
        let index = self.find_option(names)?;
        let word = self.words.remove(index);
        let value = match word.split_once(['=', ':']) {
            Some((_, value)) if !value.is_empty() => value,
            _ if index < self.words.len() => self.words.remove(index),
            _ => "",
        };
        Some(unquoted(value))
    }

    /// Takes `name` and all the words after it.
    pub fn tail(&mut self, name: &str) -> Option<String> {
        let index = self.find_option(name)?;
        let start = self.option(name)?;
        let is_quoted = self.text.contains(&format!("{start}\"")) || self.text.contains(&format!("{start}'"));
        let rest = if is_quoted { Vec::new() } else { self.words.split_off(index) };
        Some(rest.iter().fold(start, |title, word| {
            let lost_comma = self.before(word).trim_end().ends_with(',') && !title.ends_with(',');
            title + if lost_comma { ", " } else { " " } + word
        }))
    }

    /// The text before one of its own words.
    fn before(&self, word: &str) -> &str {
        &self.text[..word.as_ptr().addr() - self.text.as_ptr().addr()]
    }

    /// Takes the first word that is one of `choices`.
    pub fn choice(&mut self, choices: &'static str) -> Option<&'static str> {
        let chosen = |word: &str| {
            let value = word.rsplit('=').next().unwrap_or(word).trim_matches(['"', '\'']);
            choices.split(' ').find(|choice| choice.eq_ignore_ascii_case(value))
        };
        let index = self.words.iter().position(|word| chosen(word).is_some())?;
        chosen(self.words.remove(index))
    }

    /// Takes a file's name, which may hold spaces even without quotes.
    pub fn file(&mut self) -> Option<String> {
        let is_named = |word: &&str| word.starts_with("path=") || word.starts_with("file=");
        if let Some(named) = self.words.iter().position(is_named) {
            return Some(unquoted(&self.words.remove(named)[5..]));
        }
        while self.words.len() > 1 && is_among(&self.words[0].to_ascii_lowercase(), NOISE)
            || self.words == ["workbook"]
        {
            self.words.remove(0);
        }
        let last = self.words.iter().position(|word| word.contains('.') || unquote(word).is_some());
        let name =
            self.words.drain(..self.words.len().min(last.unwrap_or(0) + 1)).collect::<Vec<_>>().join(" ");
        Some(unquoted(&name)).filter(|name| !name.is_empty())
    }

    /// Takes the first word that names cells.
    pub fn place(&mut self, session: &Session) -> Result<Option<Place>, String> {
        for index in 0..self.words.len() {
            let Some((sheet, range)) = locate(session, self.words[index])? else { continue };
            self.words.remove(index);
            // `Sheet2 A1:B3`
            let next = self.words.get(index).copied().unwrap_or_default();
            let names_cells = range == Range::ALL && (next.contains(':') || Corner::is_address(next));
            if names_cells && let Some(cells) = Range::parse(next) {
                self.words.remove(index);
                return Ok(Some((sheet, cells)));
            }
            return Ok(Some((sheet, range)));
        }
        Ok(None)
    }

    /// Takes `at B2` or `at=B2`. In a title, `at` is just a word.
    pub fn place_after_at(&mut self, session: &Session) -> Result<Option<Place>, String> {
        for index in 0..self.words.len() {
            let (key, value, count) = match self.words[index].split_once('=') {
                Some((key, value)) => (key, value, 1),
                None => (self.words[index], self.words.get(index + 1).copied().unwrap_or_default(), 2),
            };
            let place = if key.eq_ignore_ascii_case("at") { locate(session, value)? } else { None };
            if place.is_some_and(|(_, range)| range.is_closed()) {
                self.words.drain(index..index + count);
                return Ok(place);
            }
        }
        Ok(None)
    }

    pub fn quoted(&mut self) -> Option<String> {
        let index = self.words.iter().position(|word| unquote(word).is_some())?;
        unquote(self.words.remove(index))
    }

    pub fn required_place(&mut self, session: &Session) -> Result<Place, String> {
        match self.place(session)? {
            Some(place) => Ok(place),
            None if self.choice("header").is_some() => Ok((session.sheet, session.header()?)),
            None => Err("the range is missing or misspelled".into()),
        }
    }

    /// Takes all that is left, without its quotes.
    pub fn rest(&mut self) -> String {
        self.words.retain(|word| !is_among(&word.to_ascii_lowercase(), NOISE));
        unquoted(&std::mem::take(&mut self.words).join(" "))
    }

    /// Refuses what no method took, rather than ignoring it.
    pub fn finish(&mut self) -> Result<(), String> {
        match &*self.rest() {
            "" => Ok(()),
            rest => Err(format!("{} is not understood", text::shorten(rest, 60))),
        }
    }

    /// Splits `set`'s text into its cells and its values.
    pub fn assignment(&self) -> (&'a str, &'a str) {
        let (first, after) = first_word(self.text);
        let text = if is_among(&first.to_ascii_lowercase(), "cell range") { after } else { self.text };
        let end = find_bare(text, &|text| text.starts_with([' ', '\t', '=', ',']) || text.starts_with(": "));
        let (cells, value) = text.split_at(end.unwrap_or(text.len()));
        let value = value.strip_prefix([',', ':']).unwrap_or(value).trim_start();
        // `set B2 to 5`; before a word, `to` may belong to the text.
        let after_to = value.strip_prefix("to ").filter(|after| !after.starts_with(char::is_alphabetic));
        (cells, after_to.unwrap_or(value))
    }
}

/// The cells that a word names: an address, a column's header or a sheet.
pub fn locate(session: &Session, word: &str) -> Result<Option<Place>, String> {
    let (workbook, word) = (&session.workbook, &*unquoted(word.strip_prefix("range=").unwrap_or(word)));
    if let Some((name, cells)) = word.rsplit_once('!')
        && let Some(range) = Range::parse(cells)
    {
        return Ok(Some((workbook.required_sheet(&unquoted(name))?, range)));
    }
    // `red` and `to` are columns too, but seldom meant so. `ID` is one only if no header has that name.
    let is_word = word.len() > 1 && word.bytes().all(|byte| byte.is_ascii_alphabetic());
    let could_be_column = word.len() == 2 && word == word.to_ascii_uppercase();
    let range = match Range::parse(word) {
        Some(address) if !is_word => Some(address),
        Some(column) if could_be_column => workbook.column_named(session.sheet, word).or(Some(column)),
        _ => workbook.column_named(session.sheet, word),
    };
    let whole_sheet = workbook.find_sheet(word).map(|index| (index, Range::ALL));
    Ok(range.map(|range| (session.sheet, range)).or(whole_sheet))
}
