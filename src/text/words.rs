//! Matching words against lists: exactly, or in prose without case or accents.

use crate::text;

/// Whether `word` is exactly one of the words of `list`, which spaces separate.
pub fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// The first word, and the rest without the space around it.
pub fn split_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim()))
}

/// A text reduced to its words, each between two spaces.
pub struct Words(String);

impl Words {
    pub fn new(source: &str) -> Self {
        let mut spaced = String::from(" ");
        for letter in text::fold(source).chars() {
            // Chinese and Japanese put no spaces between words, so each character counts as one.
            let stands_alone = matches!(letter, '\u{3040}'..='\u{30FF}' | '\u{3400}'..='\u{9FFF}');
            // The signs keep "c++" and "c#" apart from the French "c'est".
            let is_sign = matches!(letter, '+' | '#') && spaced.trim_end_matches('+').ends_with(" c");
            let in_word = letter.is_alphanumeric() || letter == '_' || is_sign;
            if (stands_alone || !in_word) && !spaced.ends_with(' ') {
                spaced.push(' ');
            }
            if in_word {
                spaced.push(letter);
            }
            if stands_alone {
                spaced.push(' ');
            }
        }
        if !spaced.ends_with(' ') {
            spaced.push(' ');
        }
        Self(spaced)
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.split_ascii_whitespace()
    }

    /// Whether the word or phrase occurs. A trailing `*` stands for any ending.
    pub fn has(&self, phrase: &str) -> bool {
        pattern(phrase).is_some_and(|pattern| self.0.contains(&pattern))
    }

    /// `has`, at the very start.
    pub fn starts_with(&self, phrase: &str) -> bool {
        pattern(phrase).is_some_and(|pattern| self.0.starts_with(&pattern))
    }
}

/// The text to look for, or `None` when the phrase has no word.
pub fn pattern(phrase: &str) -> Option<String> {
    let Words(mut spaced) = Words::new(phrase);
    if phrase.trim_end().ends_with('*') {
        spaced.pop();
    }
    (spaced.len() > 1).then_some(spaced)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn phrases_match_whole_words_without_case_or_accents() {
        let words = Words::new("Qu’est-ce que le DÉPLOIEMENT en C++ ? 请翻译这个");
        for phrase in ["qu'est-ce que", "deploiement", "Déploi*", "que le dep*", "c++", "翻译"] {
            assert!(words.has(phrase), "{phrase}");
        }
        for phrase in ["deploi", "ploiement", "le que", "c", "c#", "", "*", "?"] {
            assert!(!words.has(phrase), "{phrase}");
        }
        assert!(words.starts_with("qu est") && !words.starts_with("est"));
    }

    #[test]
    fn any_text_holds_its_own_words() {
        let sample = "Écris du C++ et du C#, 翻译 snake_case";
        crate::formats::mutation::each(&[sample.as_bytes()], 500, |bytes| {
            let words = Words::new(&text::decode(bytes));
            assert!(words.iter().filter(|word| word.is_ascii()).all(|word| words.has(word)));
        });
    }
}
