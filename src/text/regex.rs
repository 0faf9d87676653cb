//! Regular expressions over one line. All paths advance together, so time is linear in the line.

mod parse;
pub mod scan;

use parse::{Fragment, Step};

const MAX_PATTERN_BYTES: usize = 2000;
/// How many bytes are searched between two questions whether to stop.
const STOP_CHECK_BYTES: usize = 1024;

pub struct Regex {
    steps: Vec<Step>,
    /// Every match holds one of these. Empty when nothing of the kind is known.
    pub required_texts: Vec<String>,
    /// For each step, the last round that reached it.
    reached: Vec<u64>,
    round: u64,
    minds_case: bool,
}

/// A step, and where in the line its match began. One that passes the last step has matched.
type Path = (usize, usize);

impl Regex {
    /// The error completes "it is not a regular expression, as …".
    pub fn new(pattern: &str, minds_case: bool) -> Result<Self, &'static str> {
        if pattern.len() > MAX_PATTERN_BYTES {
            return Err("it is too long");
        }
        let Fragment { steps, required_texts } = parse::parse(pattern)?;
        let minds_case = minds_case && !pattern.contains("(?i");
        Ok(Self { reached: vec![0; steps.len()], steps, required_texts, round: 0, minds_case })
    }

    /// The start of the match that ends first. Gives up, with `None`, once `stop` says so.
    pub fn find(&mut self, line: &str, stop: &dyn Fn() -> bool) -> Option<usize> {
        let (mut pending, mut advanced): (Vec<Path>, Vec<Path>) = (Vec::new(), Vec::new());
        let (mut letters, mut previous, mut next_check) = (line.chars(), None, STOP_CHECK_BYTES);
        loop {
            let at = line.len() - letters.as_str().len();
            let letter = letters.next();
            let cases = letter.map(|letter| if self.minds_case { [letter; 2] } else { cases(letter) });
            self.round += 1;
            // Paths that began earlier come off the stack first.
            pending.push((0, at));
            while let Some(path) = advanced.pop() {
                pending.push(path);
            }
            while let Some((step, start)) = pending.pop() {
                let Some(reached) = self.reached.get_mut(step) else { return Some(start) };
                if std::mem::replace(reached, self.round) == self.round {
                    continue;
                }
                let next = (step + 1, start);
                match (&self.steps[step], cases) {
                    (Step::Jump(distance), _) => pending.push((step.wrapping_add_signed(*distance), start)),
                    (Step::Fork(distance), _) => {
                        pending.push((step + distance, start));
                        pending.push(next);
                    }
                    (Step::Assert(holds), _) if holds(previous, letter) => pending.push(next),
                    (Step::Letter(written, _), Some([seen, _])) if self.minds_case && seen == *written => {
                        advanced.push(next)
                    }
                    (Step::Letter(_, lower), Some([seen, _])) if !self.minds_case && seen == *lower => {
                        advanced.push(next)
                    }
                    (Step::Class(class), Some(cases)) if class.holds(cases) => advanced.push(next),
                    _ => {}
                }
            }
            previous = Some(letter?);
            if at >= next_check {
                next_check = (!stop()).then_some(at + STOP_CHECK_BYTES)?;
            }
        }
    }
}

/// A character in lower and in upper case, where each is one character.
fn cases(letter: char) -> [char; 2] {
    if letter.is_ascii() {
        return [letter.to_ascii_lowercase(), letter.to_ascii_uppercase()];
    }
    let (mut lower, mut upper) = (letter.to_lowercase(), letter.to_uppercase());
    let lower = if lower.len() == 1 { lower.next() } else { None };
    let upper = if upper.len() == 1 { upper.next() } else { None };
    // Greek writes a final sigma differently.
    [if letter == 'ς' { 'σ' } else { lower.unwrap_or(letter) }, upper.unwrap_or(letter)]
}

/// Where `text` first stands in `line`, without case.
pub fn find_text(line: &str, text: &str) -> Option<usize> {
    if text.is_ascii() {
        return line.to_ascii_lowercase().find(&text.to_ascii_lowercase());
    }
    let lower = |part: &str| part.chars().map(|letter| cases(letter)[0]).collect::<String>();
    let folded = lower(line);
    let before = folded[..folded.find(&lower(text))?].chars().count();
    line.char_indices().nth(before).map(|(at, _)| at)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::mutation::{self, Random};

    fn find(pattern: &str, line: &str) -> Option<usize> {
        Regex::new(pattern, false).unwrap().find(line, &|| false)
    }

    fn random_pattern(random: &mut Random, depth: usize) -> String {
        const ATOMS: &str = r"a B c ab . \d \W \s [a-c] [A] [^b] [^aB] [\d_-] [[:alpha:]] \. \x41 1";
        let atoms: Vec<&str> = ATOMS.split(' ').collect();
        let mut pattern = String::new();
        for _ in 0..=random.below(3) {
            pattern += ["^", "$", "\\b", "\\B", "|", "", "", "", "", "", "", ""][random.below(12)];
            match random.below(5) {
                0 if depth > 0 => pattern += &format!("({})", random_pattern(random, depth - 1)),
                _ => pattern += atoms[random.below(atoms.len())],
            }
            pattern += ["*", "+", "?", "{2}", "{1,2}", "{2,}", "*?", "{0}", "", "", "", ""][random.below(12)];
        }
        pattern
    }

    #[test]
    fn agrees_with_regex_lite() {
        let mut random = Random(7);
        for _ in 0..1500 {
            let pattern = random_pattern(&mut random, 2);
            let reference = regex_lite::Regex::new(&format!("(?i){pattern}")).unwrap();
            let mut ours = Regex::new(&pattern, false).unwrap();
            for _ in 0..12 {
                let line: String =
                    (0..random.below(8)).map(|_| b"aAbBc1 ._"[random.below(9)] as char).collect();
                let is_match = ours.find(&line, &|| false).is_some();
                assert_eq!(is_match, reference.is_match(&line), "{pattern} on {line:?}");
                let texts = &ours.required_texts;
                let holds_one = texts.iter().any(|text| find_text(&line, text).is_some());
                assert!(!is_match || texts.is_empty() || holds_one);
            }
        }
    }

    #[test]
    fn other_scripts_match_without_case() {
        assert_eq!(find(r"\bÉT[à-é]\b", "un été"), Some(3));
        assert_eq!(find(r"(?i)(?P<word>привет)\s\w+", "ПРИВЕТ мир"), Some(0));
        assert_eq!(find(r"fn \w+\(\) {", "pub fn main() {"), Some(4));
        assert_eq!(find_text("İİ Été", "éTÉ"), Some(5));
    }

    #[test]
    fn case_can_be_minded() {
        let matches = |pattern, line| Regex::new(pattern, true).unwrap().find(line, &|| false).is_some();
        assert!(matches("[[:upper:]]", "É") && !matches("[[:upper:]]", "é") && !matches("[[:lower:]]", "A"));
        assert!(matches("(?i)abc", "ABC") && find("[[:upper:]][[:lower:]]", "aB").is_some());
    }

    #[test]
    fn hostile_patterns_are_quick_or_refused() {
        assert_eq!(find("(a*)*(a+)+b", &"a".repeat(20_000)), None);
        assert_eq!(Regex::new("b", false).unwrap().find(&("a".repeat(5000) + "b"), &|| true), None);
        for pattern in ["((a{999}){999}){999}", "(((){999}){999}){999}", &"(".repeat(999), "a{2,1}", r"(a)\1"]
        {
            assert!(Regex::new(pattern, false).is_err(), "{pattern}");
        }
        mutation::each(&[br"^(?:a|[^\d[:alpha:]x-z]{2,3}?)+\u00e9\x{41}(?<n>.*)\b$"], 3000, |bytes| {
            let line = "aé漢A 12";
            let found = Regex::new(&String::from_utf8_lossy(bytes), false)
                .map(|mut regex| regex.find(line, &|| false));
            assert!(line.is_char_boundary(found.ok().flatten().unwrap_or(0)));
        });
    }
}
