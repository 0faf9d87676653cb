//! Telling how alike two texts are.

use super::head;

/// Latin letters without their accents; other characters stay.
pub fn strip_accents(text: &str) -> String {
    // The base letters of U+00C0 to U+017F; `.` marks the others.
    const BASE: &[u8; 192] = b"AAAAAA.CEEEEIIIIDNOOOOO.OUUUUY..aaaaaa.ceeeeiiiidnooooo.ouuuuy.y\
        AaAaAaCcCcCcCcDdDdEeEeEeEeEeGgGgGgGgHhHhIiIiIiIiIi..JjKkkLlLlLlLlLlNnNnNnnNnOoOoOo..\
        RrRrRrSsSsSsSsTtTtTtUuUuUuUuUuUuWwYyYZzZzZzs";
    let mut plain = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '\u{300}'..='\u{36F}' => {}
            'Æ' => plain.push_str("AE"),
            'æ' => plain.push_str("ae"),
            'Œ' => plain.push_str("OE"),
            'œ' => plain.push_str("oe"),
            'ß' => plain.push_str("ss"),
            _ => {
                let base = BASE.get((letter as usize).wrapping_sub(0xC0)).filter(|&&base| base != b'.');
                plain.push(base.map_or(letter, |&base| base.into()));
            }
        }
    }
    plain
}

/// The form in which words compare without case or accents.
pub fn fold(text: &str) -> String {
    strip_accents(text).to_lowercase()
}

/// How many characters must be inserted, removed or replaced to turn `left` into `right`.
pub fn edit_distance(left: &str, right: &str) -> usize {
    let mut row: Vec<usize> = (0..=right.chars().count()).collect();
    for from in left.chars() {
        let mut diagonal = row[0];
        row[0] += 1;
        for (index, to) in right.chars().enumerate() {
            let cost = (diagonal + usize::from(from != to)).min(row[index] + 1).min(row[index + 1] + 1);
            diagonal = std::mem::replace(&mut row[index + 1], cost);
        }
    }
    row[row.len() - 1]
}

/// The candidate that `word` most likely misspells.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = head(word, 200).to_lowercase();
    let scored = candidates.into_iter().map(|name| (edit_distance(&word, &name.to_lowercase()), name));
    let (distance, name) = scored.min_by_key(|&(distance, _)| distance)?;
    (distance <= word.len().max(name.len()).div_ceil(2)).then_some(name)
}

/// The pairs of neighbouring bytes in a line, as a set of bits.
pub struct Signature([u64; 8]);

impl Signature {
    pub fn new(line: &str) -> Self {
        let (mut bits, mut previous) = ([0; 8], 0);
        for byte in line.trim().bytes().map(|byte| usize::from(byte.to_ascii_lowercase())) {
            let bit = (previous * 67 + byte) % 512;
            bits[bit / 64] |= 1 << (bit % 64);
            previous = byte;
        }
        Self(bits)
    }

    /// In percent.
    pub fn likeness(&self, other: &Self) -> i32 {
        let (mut shared, mut total) = (0, 0);
        for (ours, theirs) in self.0.iter().zip(other.0) {
            shared += (ours & theirs).count_ones();
            total += ours.count_ones() + theirs.count_ones();
        }
        (200 * shared / total.max(1)) as i32
    }
}

/// FNV-1a: the same on every run and release, so it may be stored. Not for secrets.
pub fn stable_hash(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xCBF29CE484222325, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100000001B3))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_compare_without_case_or_accents() {
        assert_eq!(fold("Œuvre ÉTÉ Łódź Žižek Ÿ"), "oeuvre ete lodz zizek y");
        assert_eq!(nearest("promt", ["port", "prompt"]), Some("prompt"));
        assert_eq!(nearest("zzzz", ["port", "prompt"]), None);
    }
}
