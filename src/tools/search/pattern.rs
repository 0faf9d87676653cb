//! What a search looks for, and how a line is told to have it.

use crate::text::regex::scan::Needle;
use crate::text::regex::{self, Regex};
use crate::text::{self, lookalike};
use crate::tools::files::blocks;

/// With more alternatives than this, scanning for each costs more than matching every line.
const MAX_NEEDLES: usize = 16;
const SELECTIVE_NEEDLE_BYTES: usize = 3;

/// A pattern is a text and, if it can be, a regular expression too.
#[derive(Default)]
pub struct Pattern<'a> {
    pub text: &'a str,
    /// The text as its look-alikes fold. A pattern of signs alone is a hunt for those very signs, and has none.
    folded: Option<String>,
    pub regex: Option<Regex>,
    /// The text may well be meant as it is, so the expression counts only if the text is nowhere.
    pub prefers_text: bool,
    /// Why a pattern that looks like an expression is not one.
    pub flaw: Option<&'static str>,
    /// Every line that matches fits one of these.
    pub needles: Vec<Needle>,
    /// The needles are so short that most lines reach the expression.
    pub is_slow: bool,
    pub minds_case: bool,
}

impl<'a> Pattern<'a> {
    pub fn plain(text: &'a str, minds_case: bool) -> Self {
        let needles = Needle::for_text(text);
        Self { text, prefers_text: true, needles, minds_case, ..Self::default() }.with_lookalikes()
    }

    fn with_lookalikes(mut self) -> Self {
        if lookalike::has_variants(self.text) && self.text.contains(char::is_alphanumeric) {
            let folded = lookalike::fold(self.text);
            if folded != self.text {
                self.needles.extend(Needle::for_text(&folded));
            }
            self.needles.push(Needle::for_other_letters());
            self.folded = Some(folded.into());
        }
        self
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

    pub fn new(text: &'a str, minds_case: bool) -> Self {
        let has = |signs: &[&str]| signs.iter().any(|sign| text.contains(sign));
        let is_expression = has(&[".*", ".+", "\\b", "\\d", "\\s", "\\w", "(?"])
            || has(&["|"]) && !has(&[" | ", "||"]) && !text.starts_with('|') && !text.ends_with('|')
            || text.len() > 1 && (text.starts_with('^') || text.ends_with('$'));
        let is_code = has(&["||", "()"]) || text.starts_with('|') || text.ends_with('|');
        let may_be_expression =
            is_expression || !is_code && text.contains(|sign| ".*+?[({^$|\\".contains(sign));
        let (regex, flaw) = match may_be_expression.then(|| Regex::new(text, minds_case)) {
            Some(Ok(regex)) => (Some(regex), None),
            Some(Err(flaw)) if is_expression => (None, Some(flaw)),
            _ => (None, None),
        };
        let required = regex.as_ref().map_or(&[][..], |regex| &regex.required_texts);
        let mut texts: Vec<&str> = required.iter().map(String::as_str).collect();
        if regex.is_some() && !(1..=MAX_NEEDLES).contains(&texts.len()) {
            texts = vec![""];
        }
        let is_slow = texts.iter().any(|part| part.len() < SELECTIVE_NEEDLE_BYTES);
        if !texts.iter().any(|part| text.contains(part)) {
            texts.push(text);
        }
        let needles = texts.into_iter().flat_map(Needle::for_text).collect();
        Self { text, regex, prefers_text: !is_expression, flaw, needles, is_slow, minds_case, folded: None }
            .with_lookalikes()
    }
}
