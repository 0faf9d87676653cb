//! The syntax of regular expressions, read straight into the steps of a match.

use super::cases;
use crate::text::Consume;

const MAX_DEPTH: usize = 50;
const MAX_REPEAT: usize = 1000;
const MAX_STEPS: usize = 5000;

/// A distance counts from the step itself, so that steps can be moved and repeated as they are.
#[derive(Clone)]
pub enum Step {
    /// As written, and in lower case.
    Letter(char, char),
    Class(Class),
    /// A test of the characters before and after a place.
    Assert(fn(Option<char>, Option<char>) -> bool),
    /// Goes on both at the next step and this far ahead.
    Fork(usize),
    Jump(isize),
}

/// An expression, or a part of one.
#[derive(Default)]
pub struct Fragment {
    pub steps: Vec<Step>,
    /// Every match holds one of these. Empty when nothing of the kind is known.
    pub required_texts: Vec<String>,
}

impl Fragment {
    fn append(&mut self, steps: &[Step]) -> Result<(), &'static str> {
        self.steps.extend_from_slice(steps);
        if self.steps.len() > MAX_STEPS { Err("it repeats too much") } else { Ok(()) }
    }

    fn repeated(self, min: usize, max: Option<usize>) -> Result<Self, &'static str> {
        let (mut all, length) = (Self::default(), self.steps.len());
        let optional = match max {
            Some(_) => [&[Step::Fork(length + 1)], &self.steps[..]].concat(),
            None => {
                [&[Step::Fork(length + 2)], &self.steps[..], &[Step::Jump(-1 - length as isize)]].concat()
            }
        };
        for count in 0..max.unwrap_or(min + 1) {
            all.append(if count < min { &self.steps } else { &optional })?;
        }
        Ok(if min > 0 { Self { steps: all.steps, ..self } } else { all })
    }
}

#[derive(Clone)]
pub struct Class {
    members: Vec<Member>,
    is_negated: bool,
}

#[derive(Clone, Copy)]
enum Member {
    Range(char, char),
    /// The characters for which the test gives this answer.
    Test(fn(char) -> bool, bool),
}

impl Class {
    /// `cases` are one character in each of its cases.
    pub fn holds(&self, cases: [char; 2]) -> bool {
        let holds = |member: &Member| match *member {
            Member::Range(low, high) => (low..=high).contains(&cases[0]) || (low..=high).contains(&cases[1]),
            Member::Test(test, answer) => (test(cases[0]) || test(cases[1])) == answer,
        };
        self.members.iter().any(holds) != self.is_negated
    }
}

fn is_word(letter: char) -> bool {
    letter == '_' || letter.is_alphanumeric()
}

fn is_word_edge(before: Option<char>, after: Option<char>) -> bool {
    before.is_some_and(is_word) != after.is_some_and(is_word)
}

pub fn parse(pattern: &str) -> Result<Fragment, &'static str> {
    let mut parser = Parser { rest: pattern };
    let whole = parser.choice(0)?;
    if parser.rest.is_empty() { Ok(whole) } else { Err("a `)` closes nothing") }
}

struct Parser<'a> {
    rest: &'a str,
}

impl Parser<'_> {
    fn choice(&mut self, depth: usize) -> Result<Fragment, &'static str> {
        if depth > MAX_DEPTH {
            return Err("its groups nest too deeply");
        }
        let mut all = self.sequence(depth)?;
        while self.rest.eat("|") {
            let mut branch = self.sequence(depth)?;
            all.steps.insert(0, Step::Fork(all.steps.len() + 2));
            all.steps.push(Step::Jump(branch.steps.len() as isize + 1));
            all.append(&branch.steps)?;
            if all.required_texts.is_empty() || branch.required_texts.is_empty() {
                all.required_texts.clear();
            } else {
                all.required_texts.append(&mut branch.required_texts);
            }
        }
        Ok(all)
    }

    fn sequence(&mut self, depth: usize) -> Result<Fragment, &'static str> {
        let (mut all, mut letters) = (Fragment::default(), String::new());
        while !self.rest.is_empty() && !self.rest.starts_with(['|', ')']) {
            let mut part = if self.rest.eat("(") { self.group(depth)? } else { self.atom()? };
            if let Some((min, max)) = self.repetition()? {
                part = part.repeated(min, max)?;
            }
            if let [Step::Letter(letter, _)] = part.steps[..] {
                letters.push(letter);
                part.required_texts = vec![letters.clone()];
            } else {
                letters.clear();
            }
            all.append(&part.steps)?;
            // The longer the texts that a search scans for, the fewer lines have one.
            let shortest = |fragment: &Fragment| fragment.required_texts.iter().map(String::len).min();
            if shortest(&part) > shortest(&all) {
                all.required_texts = part.required_texts;
            }
        }
        // Even an empty group takes a step, so that repeating it meets the limit.
        if all.steps.is_empty() {
            all.steps.push(Step::Jump(1));
        }
        Ok(all)
    }

    /// Greedy and lazy forms match the same lines. A brace that opens no count is a letter.
    fn repetition(&mut self) -> Result<Option<(usize, Option<usize>)>, &'static str> {
        let mut ahead = self.rest;
        let counts = match ahead.eat_letter() {
            Some('*') => Some((0, None)),
            Some('+') => Some((1, None)),
            Some('?') => Some((0, Some(1))),
            Some('{') => ahead.eat_through("}").and_then(|counts| match counts.split_once(',') {
                Some((min, "")) => Some((min.parse().ok()?, None)),
                Some((min, max)) => Some((min.parse().ok()?, Some(max.parse().ok()?))),
                None => counts.parse().ok().map(|count| (count, Some(count))),
            }),
            _ => None,
        };
        let Some((min, max)) = counts else { return Ok(None) };
        if !(min..=MAX_REPEAT).contains(&max.unwrap_or(min)) {
            return Err("a count is out of order or over 1000");
        }
        self.rest = ahead;
        self.rest.eat("?");
        Ok(counts)
    }

    fn atom(&mut self) -> Result<Fragment, &'static str> {
        let class = match self.rest.eat_letter().unwrap_or_default() {
            '^' => return assertion(|before, _| before.is_none()),
            '$' => return assertion(|_, after| after.is_none()),
            '\\' if self.rest.eat("A") => return assertion(|before, _| before.is_none()),
            '\\' if self.rest.eat("z") => return assertion(|_, after| after.is_none()),
            '\\' if self.rest.eat("b") => return assertion(is_word_edge),
            '\\' if self.rest.eat("B") => return assertion(|before, after| !is_word_edge(before, after)),
            '*' | '+' | '?' => return Err("a `*`, `+` or `?` repeats nothing"),
            '[' => self.class()?,
            '.' => Class { members: Vec::new(), is_negated: true },
            '\\' => Class { members: vec![self.escape()?], is_negated: false },
            letter => Class { members: vec![Member::Range(letter, letter)], is_negated: false },
        };
        // As a letter, the `[0]` of `a.b[0]` lengthens the text that a search scans for.
        Ok(match class.members[..] {
            [Member::Range(low, high)] if low == high && !class.is_negated => {
                Fragment { steps: vec![Step::Letter(low, cases(low)[0])], required_texts: vec![low.into()] }
            }
            _ => Fragment { steps: vec![Step::Class(class)], required_texts: Vec::new() },
        })
    }

    fn group(&mut self, depth: usize) -> Result<Fragment, &'static str> {
        if ["?=", "?!", "?<=", "?<!"].iter().any(|opening| self.rest.starts_with(opening)) {
            return Err("look-around is not supported");
        }
        if self.rest.eat("?P<") || self.rest.eat("?<") {
            self.rest.eat_through(">");
        } else if self.rest.eat("?") {
            // In one line `m` and `s` change nothing, and `i` holds for the whole expression.
            self.rest = self.rest.trim_start_matches(['i', 'm', 's']);
            if !self.rest.eat(":") && !self.rest.starts_with(')') {
                return Err("a flag is not supported");
            }
        }
        let inside = self.choice(depth + 1)?;
        if self.rest.eat(")") { Ok(inside) } else { Err("a `(` is never closed") }
    }

    fn class(&mut self) -> Result<Class, &'static str> {
        let mut class = Class { is_negated: self.rest.eat("^"), members: Vec::new() };
        while class.members.is_empty() || !self.rest.eat("]") {
            let member = match self.member()? {
                Member::Range(low, _) if !self.rest.starts_with("-]") && self.rest.eat("-") => {
                    match self.member()? {
                        Member::Range(high, _) if low <= high => Member::Range(low, high),
                        _ => return Err("a range is out of order"),
                    }
                }
                member => member,
            };
            class.members.push(member);
        }
        Ok(class)
    }

    fn member(&mut self) -> Result<Member, &'static str> {
        if self.rest.eat("[:") {
            return named_class(self.rest.eat_through(":]").unwrap_or_default(), true);
        }
        match self.rest.eat_letter().ok_or("a `[` is never closed")? {
            '\\' => self.escape(),
            letter => Ok(Member::Range(letter, letter)),
        }
    }

    fn escape(&mut self) -> Result<Member, &'static str> {
        let code = self.rest.eat_letter().ok_or("it ends in a backslash")?;
        let letter = match code {
            'd' | 'D' => return named_class("digit", code == 'd'),
            'w' | 'W' => return named_class("word", code == 'w'),
            's' | 'S' => return named_class("space", code == 's'),
            't' => '\t',
            'r' => '\r',
            'n' => return Err("a match cannot span lines"),
            'x' | 'u' => self.code_point(code).ok_or("a character code is wrong")?,
            '0'..='9' => return Err("back-references are not supported"),
            _ if code.is_alphabetic() => return Err("an escape is not supported"),
            _ => code,
        };
        Ok(Member::Range(letter, letter))
    }

    /// What follows the `x` of `\x41` or `\x{41}`, or the `u` of `\u0041`.
    fn code_point(&mut self, code: char) -> Option<char> {
        let (digits, rest) = match self.rest.strip_prefix('{') {
            Some(braced) => braced.split_once('}')?,
            None => self.rest.split_at_checked(if code == 'x' { 2 } else { 4 })?,
        };
        self.rest = rest;
        char::from_u32(u32::from_str_radix(digits, 16).ok()?)
    }
}

fn assertion(holds: fn(Option<char>, Option<char>) -> bool) -> Result<Fragment, &'static str> {
    Ok(Fragment { steps: vec![Step::Assert(holds)], required_texts: Vec::new() })
}

fn named_class(name: &str, answer: bool) -> Result<Member, &'static str> {
    let test: fn(char) -> bool = match name {
        "digit" => |letter| letter.is_ascii_digit(),
        "xdigit" => |letter| letter.is_ascii_hexdigit(),
        "punct" => |letter| letter.is_ascii_punctuation(),
        "word" => is_word,
        "space" | "blank" => char::is_whitespace,
        "alpha" => char::is_alphabetic,
        "lower" => char::is_lowercase,
        "upper" => char::is_uppercase,
        "alnum" => char::is_alphanumeric,
        _ => return Err("a class name is unknown"),
    };
    Ok(Member::Test(test, answer))
}
