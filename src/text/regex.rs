//! Regular expressions over one line. All paths advance together, so time is linear in the line.

mod parse;
pub mod scan;

use parse::{Assertion, Class, Node, is_word};

const MAX_PATTERN_BYTES: usize = 2000;
const MAX_STEPS: usize = 5000;
/// How many bytes are searched between two questions whether to stop.
const STOP_CHECK_BYTES: usize = 1024;

enum Step {
    /// As written, and in lower case.
    Letter(char, char),
    Class(Class),
    Assert(Assertion),
    /// Goes on both at the next step and at this one.
    Fork(usize),
    Jump(usize),
    Accept,
}

pub struct Regex {
    steps: Vec<Step>,
    /// Every match holds one of these. Empty when nothing of the kind is known.
    pub required_texts: Vec<String>,
    /// For each step, the last round that reached it.
    reached: Vec<u64>,
    round: u64,
    minds_case: bool,
}

/// A step, and where in the line its match began.
type Path = (usize, usize);

impl Regex {
    /// The error completes "it is not a regular expression, as …".
    pub fn new(pattern: &str, minds_case: bool) -> Result<Self, &'static str> {
        if pattern.len() > MAX_PATTERN_BYTES {
            return Err("it is too long");
        }
        let node = parse::parse(pattern)?;
        let mut steps = Vec::new();
        compile(&node, &mut steps)?;
        steps.push(Step::Accept);
        let (reached, required_texts) = (vec![0; steps.len()], required_texts(&node));
        Ok(Self { steps, required_texts, reached, round: 0, minds_case })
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
                if std::mem::replace(&mut self.reached[step], self.round) == self.round {
                    continue;
                }
                match (&self.steps[step], cases) {
                    (Step::Accept, _) => return Some(start),
                    (Step::Jump(target), _) => pending.push((*target, start)),
                    (Step::Fork(target), _) => {
                        pending.push((*target, start));
                        pending.push((step + 1, start));
                    }
                    (Step::Assert(assertion), _) if holds(*assertion, previous, letter) => {
                        pending.push((step + 1, start));
                    }
                    (Step::Letter(written, lower), Some([seen, _]))
                        if seen == if self.minds_case { *written } else { *lower } =>
                    {
                        advanced.push((step + 1, start))
                    }
                    (Step::Class(class), Some(cases)) if class.holds(cases) => {
                        advanced.push((step + 1, start))
                    }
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

fn holds(assertion: Assertion, before: Option<char>, after: Option<char>) -> bool {
    match assertion {
        Assertion::LineStart => before.is_none(),
        Assertion::LineEnd => after.is_none(),
        Assertion::WordEdge(is_edge) => {
            (before.is_some_and(is_word) != after.is_some_and(is_word)) == is_edge
        }
    }
}

fn compile(node: &Node, steps: &mut Vec<Step>) -> Result<(), &'static str> {
    if steps.len() > MAX_STEPS {
        return Err("it repeats too much");
    }
    // Adds a step whose target is known only later.
    let reserve = |steps: &mut Vec<Step>| {
        steps.push(Step::Accept);
        steps.len() - 1
    };
    match node {
        Node::Letter(letter) => steps.push(Step::Letter(*letter, cases(*letter)[0])),
        Node::Class(class) => steps.push(Step::Class(class.clone())),
        Node::Assert(assertion) => steps.push(Step::Assert(*assertion)),
        // Even an empty group takes a step, so that repeating it meets the limit.
        Node::Sequence(nodes) if nodes.is_empty() => steps.push(Step::Jump(steps.len() + 1)),
        Node::Repeat { max: Some(0), .. } => steps.push(Step::Jump(steps.len() + 1)),
        Node::Sequence(nodes) => nodes.iter().try_for_each(|node| compile(node, steps))?,
        Node::Choice(branches) => {
            let mut exits = Vec::new();
            for branch in &branches[1..] {
                let fork = reserve(steps);
                compile(branch, steps)?;
                exits.push(reserve(steps));
                steps[fork] = Step::Fork(steps.len());
            }
            compile(&branches[0], steps)?;
            exits.into_iter().for_each(|exit| steps[exit] = Step::Jump(steps.len()));
        }
        Node::Repeat { node, min, max } => {
            (0..*min).try_for_each(|_| compile(node, steps))?;
            for _ in *min..max.unwrap_or(min + 1) {
                let fork = reserve(steps);
                compile(node, steps)?;
                if max.is_none() {
                    steps.push(Step::Jump(fork));
                }
                steps[fork] = Step::Fork(steps.len());
            }
        }
    }
    Ok(())
}

fn required_texts(node: &Node) -> Vec<String> {
    match node {
        Node::Letter(letter) => vec![letter.to_string()],
        Node::Repeat { node, min: 1.., .. } => required_texts(node),
        Node::Choice(branches) => {
            let texts: Vec<Vec<String>> = branches.iter().map(required_texts).collect();
            if texts.iter().any(Vec::is_empty) { Vec::new() } else { texts.concat() }
        }
        Node::Sequence(nodes) => {
            let shortest = |texts: &[String]| texts.iter().map(String::len).min();
            let (mut best, mut run) = (Vec::new(), String::new());
            for node in nodes {
                let texts = if let Node::Letter(letter) = node {
                    run.push(*letter);
                    vec![run.clone()]
                } else {
                    run.clear();
                    required_texts(node)
                };
                if shortest(&texts) > shortest(&best) {
                    best = texts;
                }
            }
            best
        }
        _ => Vec::new(),
    }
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
