//! What a name, a sentence, a bug report or a traceback gives to search by: terms, paths, frames and messages.

use std::ops::Range;

use super::{Definition, has_word, identifiers, is_word_letter, offset_in};
use crate::text::words::is_among;
use crate::text::{self, glob};

const MAX_QUERY_BYTES: usize = 64 << 10;
const MAX_TERMS: usize = 1000;
/// The size of the table of terms, a power of two well above their number.
const SLOTS: usize = 8192;
const MAX_PHRASES: usize = 200;
/// How many words in a row make a quotation of a message or of a line of code.
const PHRASE_WORDS: usize = 4;
const MIN_PHRASE_BYTES: usize = 16;
/// A longer text is a report, which mentions tests and docs without asking for them.
const MAX_REQUEST_WORDS: usize = 20;
/// How much more a word counts in the first line, and when it is written as code.
const TITLE_WEIGHT: f32 = 2.5;
const NAME_WEIGHT: f32 = 1.3;
/// Lines that the user selected in an editor outweigh any words.
const SELECTION_STRENGTH: f32 = 10.0;
/// What stands between a path and the number of a line.
const LINE_MARKS: [&str; 6] = [":", "\", line ", "(", " line ", "#L", "\" (L"];
const FILLER: &str = "a an and are as at be but by can do does for from has have how i if in is it its me my not \
    of on or please should so that the then there this to was we what when where which will with would you \
    dans de des du est et la le les que un une";

fn hash(mut word: &[u8]) -> u64 {
    // `Parses`, `parsed` and `PARSING` are all `pars`, and `retries` and `retry` are `retr`.
    if let [stem @ .., _, b'a'..=b'r' | b't'..=b'z' | b'A'..=b'R' | b'T'..=b'Z', b's' | b'S'] = word
        && !stem.is_empty()
    {
        word = &word[..word.len() - 1];
    }
    if let [stem @ .., b'i' | b'I', b'n' | b'N', b'g' | b'G']
    | [stem @ .., b'i' | b'I', b'e' | b'E']
    | [stem @ .., b'e' | b'E', b'd' | b'D']
    | [stem @ .., b'e' | b'E' | b'y' | b'Y'] = word
        && stem.len() >= 3
    {
        word = stem;
    }
    let (mut hash, mut at) = (1u64, 0);
    while at < word.len() {
        if word[at] != b'_' {
            hash = (hash ^ u64::from(word[at] | 0x20)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        }
        at += 1;
    }
    hash
}

/// Calls `each` with the hash of each word and where it starts, and with that of each part of `snake_case` and
/// `CamelCase`. This is the one loop that sees every byte of a project.
pub fn each_term(text: &[u8], each: &mut impl FnMut(u64, Option<usize>)) {
    let mut at = 0;
    while at < text.len() {
        let (start, mut part) = (at, at);
        while at < text.len() {
            match text[at] {
                b'a'..=b'z' | b'0'..=b'9' | 0x80.. => {}
                b'A'..=b'Z' => {
                    // `HTTPServer` parts before its `S`.
                    let is_hump = at > part
                        && (text[at - 1] > b'Z' || text.get(at + 1).is_some_and(u8::is_ascii_lowercase));
                    if is_hump {
                        each(hash(&text[part..at]), None);
                        part = at;
                    }
                }
                b'_' => {
                    if at > part {
                        each(hash(&text[part..at]), None);
                    }
                    part = at + 1;
                }
                _ => break,
            }
            at += 1;
        }
        if part > start && at > part {
            each(hash(&text[part..at]), None);
        }
        if at > start + 1 {
            each(hash(&text[start..at]), Some(start));
        }
        at += 1;
    }
}

/// The parts of a text's identifiers in lower case: `parseURL` gives `parse` and `url`.
pub fn words(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    for letter in text.chars() {
        if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(if letter == '_' { ' ' } else { letter });
    }
    identifiers(&spaced).map(str::to_lowercase).collect()
}

pub struct Query<'a> {
    pub text: &'a str,
    /// Each term's hash and index, at the slot that the hash picks or the next free one.
    slots: Vec<(u64, u16)>,
    pub weights: Vec<f32>,
    /// Whether a term is written as code is: `a_b`, `Ab`, `a.b`, `a(` or in backticks.
    pub is_name: Vec<bool>,
    phrases: Vec<&'a str>,
    /// The words that may be paths or modules, each with the rest of its line.
    paths: Vec<(&'a str, &'a str)>,
}

/// How a query points at one file.
#[derive(Default)]
pub struct Pointer<'a> {
    /// From 0 to 1.
    pub strength: f32,
    /// For each frame in the file: its line from 0, the text of its line in the query, and its strength.
    frames: Vec<(usize, &'a str, f32)>,
}

impl Pointer<'_> {
    /// A frame's function counts for more than its line, which may be of another version.
    pub fn strength_at(&self, lines: &Range<usize>, definition: Option<&Definition>) -> f32 {
        let strength = |&(line, text, strength): &(usize, &str, f32)| {
            let is_named = strength < SELECTION_STRENGTH
                && definition.is_some_and(|definition| {
                    has_word(text, &definition.name) && !text.contains(&format!("{}.", definition.name))
                });
            let holds =
                lines.contains(&line) && (is_named || !text.contains(", in ") || text.contains("<module>"));
            let is_class = definition.is_some_and(|definition| definition.kind == super::Kind::Type);
            strength * f32::from(u8::from(is_named) + 2 * u8::from(holds && !is_class)) * 0.6
        };
        self.frames.iter().map(strength).fold(0.0, f32::max)
    }
}

impl<'a> Query<'a> {
    pub fn new(text: &'a str) -> Self {
        let text = text::head(text.trim(), MAX_QUERY_BYTES);
        let mut query = Self {
            text,
            slots: vec![(0, 0); SLOTS],
            weights: Vec::new(),
            is_name: Vec::new(),
            phrases: Vec::new(),
            paths: Vec::new(),
        };
        let (mut counts, title_end) = (Vec::<(f32, bool)>::new(), text.find('\n').unwrap_or(text.len()));
        let is_one_word = identifiers(text).nth(1).is_none();
        // Chinese puts no space around a name.
        for word in identifiers(text).flat_map(|word| {
            word.split(|letter| letter >= '\u{2E80}').chain((!word.is_ascii()).then_some(word))
        }) {
            let start = offset_in(text, word);
            let (before, after) = (&text[..start], &text[start + word.len()..]);
            let is_capital = word.starts_with(char::is_uppercase)
                && before.trim_end_matches(' ').ends_with(|last| !".\n".contains(last));
            let is_name = word.chars().skip(1).any(|letter| letter == '_' || letter.is_uppercase())
                || is_capital
                || is_one_word
                || before.ends_with(['.', '`'])
                || after.starts_with('(');
            if !is_name && is_among(&word.to_ascii_lowercase(), FILLER) {
                continue;
            }
            // A test is usually named after what it tests.
            let tested = word.strip_prefix("test_").or(word.strip_prefix("Test"));
            for word in [word].into_iter().chain(tested) {
                each_term(word.as_bytes(), &mut |hash, whole| {
                    let Some(term) = query.index(hash).or_else(|| query.insert(hash)) else { return };
                    counts.resize(query.weights.len(), (0.0, false));
                    counts[term] = (counts[term].0 + 1.0, counts[term].1 || start < title_end);
                    query.is_name[term] |= is_name && whole.is_some();
                });
            }
        }
        for (term, (count, is_in_title)) in counts.into_iter().enumerate() {
            let emphasis = if is_in_title { TITLE_WEIGHT } else { 1.0 }
                * if query.is_name[term] { NAME_WEIGHT } else { 1.0 };
            query.weights[term] = (1.0 + 0.5 * count.ln()) * emphasis;
        }
        for line in text.lines() {
            let words: Vec<&str> = line.split_whitespace().collect();
            for run in words.windows(PHRASE_WORDS).step_by(2) {
                let last = run[PHRASE_WORDS - 1];
                let phrase = &line[offset_in(line, run[0])..offset_in(line, last) + last.len()];
                let phrase = phrase.trim_matches(|letter| !is_word_letter(letter));
                if phrase.len() >= MIN_PHRASE_BYTES {
                    query.phrases.push(phrase);
                }
            }
            let words = line.split(|letter| !is_word_letter(letter) && !"/\\.-[]".contains(letter));
            let paths = words.map(|word| word.trim_end_matches('.')).filter(|word| word.contains(['.', '/']));
            query.paths.extend(paths.map(|path| (path, line)));
        }
        query.phrases.truncate(MAX_PHRASES);
        query.paths.truncate(MAX_PHRASES);
        query
    }

    fn slot(&self, hash: u64) -> usize {
        let mut slot = (hash >> 40) as usize % SLOTS;
        while self.slots[slot].0 != hash && self.slots[slot].0 != 0 {
            slot = (slot + 1) % SLOTS;
        }
        slot
    }

    pub fn index(&self, hash: u64) -> Option<usize> {
        let (known, term) = self.slots[self.slot(hash)];
        (known != 0).then_some(term.into())
    }

    fn insert(&mut self, hash: u64) -> Option<usize> {
        let (slot, term) = (self.slot(hash), Some(self.weights.len()).filter(|count| *count < MAX_TERMS)?);
        self.slots[slot] = (hash, term as u16);
        self.weights.push(0.0);
        self.is_name.push(false);
        Some(term)
    }

    /// The term of a name that the query spells exactly.
    pub fn spelled(&self, name: &str) -> Option<usize> {
        let term = self.index(hash(name.as_bytes()))?;
        let is_spelled = has_word(self.text, name) || has_word(self.text, &format!("test_{name}"));
        (is_spelled && (self.is_name[term] || self.is_request())).then_some(term)
    }

    /// Whether it is a short request with one of these words.
    pub fn asks_for(&self, words: &str) -> bool {
        self.is_request() && identifiers(self.text).any(|word| is_among(&word.to_ascii_lowercase(), words))
    }

    fn is_request(&self) -> bool {
        identifiers(self.text).nth(MAX_REQUEST_WORDS).is_none()
    }

    /// From 0 to 1: how much of a message or of some code the query quotes from this text.
    pub fn quoted_in(&self, text: &str) -> f32 {
        self.phrases.iter().filter(|phrase| text.contains(*phrase)).take(2).count() as f32
    }

    /// Whether the query names this file, by its path or as a module, and the frames that it has there.
    pub fn pointer(&self, path: &str) -> Pointer<'a> {
        let (name, mut pointer) = (glob::file_name(path), Pointer::default());
        let stem = name.split('.').next().unwrap_or(name);
        let is_traceback = |line: &str| line.contains("\", line ");
        let ends = |long: &str, short: &str| format!("/{long}").ends_with(&format!("/{short}"));
        let in_source = path.trim_start_matches("src/");
        for (index, &(word, line)) in self.paths.iter().enumerate() {
            if !word.contains(stem) {
                continue;
            }
            let written = word.replace('\\', "/");
            let is_path = ends(&written, in_source) || ends(path, written.trim_start_matches("./"));
            let module = in_source.rsplit_once('.').map_or(String::new(), |(stem, _)| stem.replace('/', "."));
            let is_module = module.contains('.') && has_word(word, &module);
            let after = &line[offset_in(line, word) + word.len()..];
            let number = LINE_MARKS.iter().find_map(|mark| after.strip_prefix(mark));
            let number =
                number.and_then(|rest| identifiers(rest).next()?.parse::<usize>().ok()).filter(|_| is_path);
            // Python lists the innermost frame last, and the others list it first.
            let others = if is_traceback(line) { &self.paths[index + 1..] } else { &self.paths[..0] };
            let deeper = others.iter().filter(|(_, line)| is_traceback(line)).count();
            let is_selection = number.is_some()
                && (after.starts_with("#L") || after.starts_with("\" (L"))
                && !word.starts_with("//");
            let strength = match (is_path, written.contains('/') || written == path) {
                (true, true) if is_selection => SELECTION_STRENGTH,
                (true, true) => 1.0 / (1.0 + 0.3 * deeper as f32),
                (true, false) => 0.5,
                _ if is_module && line.contains("import ") => 0.2,
                _ if is_module => 0.7,
                _ => 0.0,
            };
            pointer.strength = pointer.strength.max(strength);
            pointer.frames.extend(number.map(|number| (number.saturating_sub(1), line, strength)));
        }
        pointer
    }
}
