//! What a search looks for, and how a line is told to have it.

use crate::text::regex::scan::Needle;
use crate::text::regex::{self, Regex};
use crate::text::{self, lookalike};
use crate::tools::files::blocks;

/// With more alternatives than this, scanning for each costs more than matching every line.
const MAX_NEEDLES: usize = 16;

/// A text, and perhaps a regular expression too.
pub struct Pattern<'a> {
    pub text: &'a str,
    /// The text as its look-alikes fold. A pattern of signs alone is a hunt for those very signs, and has none.
    folded: Option<String>,
    regex: Option<Regex>,
    /// Why a pattern that looks like an expression is not one.
    pub flaw: Option<&'static str>,
    /// Every line that matches fits one of these.
    pub needles: Vec<Needle>,
    minds_case: bool,
}

impl<'a> Pattern<'a> {
    /// It is an expression only if it plainly looks like one.
    pub fn new(text: &'a str, minds_case: bool) -> Self {
        let has = |signs: &[&str]| signs.iter().any(|sign| text.contains(sign));
        let is_expression = has(&[".*", ".+", "\\b", "\\d", "\\s", "\\w", "(?"])
            || has(&["|"]) && !has(&[" | ", "||"]) && !text.starts_with('|') && !text.ends_with('|')
            || text.len() > 1 && (text.starts_with('^') || text.ends_with('$'));
        let regex = if is_expression { Regex::new(text, minds_case).map(Some) } else { Ok(None) };
        Self { flaw: regex.as_ref().err().copied(), ..Self::with(text, regex.unwrap_or(None), minds_case) }
    }

    /// What to try when a text such as `colou?r` is nowhere: the expression that it may also be.
    pub fn second_reading(&self) -> Option<Self> {
        let text = self.text;
        // In grep's basic syntax these are an alternative and a word's edges.
        let extended = text.replace("\\|", "|").replace("\\<", "\\b").replace("\\>", "\\b");
        let is_code =
            text.contains("||") || text.contains("()") || text.starts_with('|') || text.ends_with('|');
        let is_tried = self.regex.is_some() && extended == text;
        if is_tried || is_code || !text.contains(|sign| ".*+?[({^$|\\".contains(sign)) {
            return None;
        }
        Some(Self::with(text, Some(Regex::new(&extended, self.minds_case).ok()?), self.minds_case))
    }

    fn with(text: &'a str, regex: Option<Regex>, minds_case: bool) -> Self {
        let required = regex.as_ref().map_or(&[][..], |regex| &regex.required_texts);
        let mut texts: Vec<&str> = required.iter().map(String::as_str).collect();
        if regex.is_some() && !(1..=MAX_NEEDLES).contains(&texts.len()) {
            texts = vec![""];
        }
        if !texts.iter().any(|part| text.contains(part)) {
            texts.push(text);
        }
        let has_lookalikes = lookalike::has_variants(text) && text.contains(char::is_alphanumeric);
        let folded = has_lookalikes.then(|| lookalike::fold(text).into_owned());
        texts.extend(folded.as_deref().filter(|folded| *folded != text));
        let mut needles: Vec<Needle> = texts.into_iter().flat_map(Needle::for_text).collect();
        needles.extend(has_lookalikes.then(Needle::for_other_letters));
        Self { text, folded, regex, flaw: None, needles, minds_case }
    }

    /// Where the text itself, or a look-alike, stands in `line`.
    pub fn find_text(&self, line: &str) -> Option<usize> {
        let find = |line: &str, text: &str| {
            if self.minds_case { line.find(text) } else { regex::find_text(line, text) }
        };
        let lookalike = || find(&lookalike::fold(line), self.folded.as_ref()?);
        find(line, self.text).or_else(|| Some(text::head(line, lookalike()?).len()))
    }

    pub fn find_expression(&mut self, line: &str) -> Option<usize> {
        let regex = self.regex.as_mut()?;
        match regex.find(line, &blocks::is_cancelled) {
            None if self.folded.is_some() && !line.is_ascii() => {
                Some(text::head(line, regex.find(&lookalike::fold(line), &blocks::is_cancelled)?).len())
            }
            found => found,
        }
    }
}
