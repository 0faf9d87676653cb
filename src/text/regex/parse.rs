//! The syntax of regular expressions.

use crate::text::Consume;

const MAX_DEPTH: usize = 50;
const MAX_REPEAT: usize = 1000;

pub enum Node {
    Letter(char),
    Class(Class),
    Assert(Assertion),
    Sequence(Vec<Node>),
    Choice(Vec<Node>),
    Repeat { node: Box<Node>, min: usize, max: Option<usize> },
}

#[derive(Clone, Copy)]
pub enum Assertion {
    LineStart,
    LineEnd,
    WordEdge(bool),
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
            Member::Test(test, answer) => test(cases[0]) == answer,
        };
        self.members.iter().any(holds) != self.is_negated
    }
}

pub fn is_word(letter: char) -> bool {
    letter == '_' || letter.is_alphanumeric()
}

pub fn parse(pattern: &str) -> Result<Node, &'static str> {
    let mut parser = Parser { rest: pattern };
    let node = parser.choice(0)?;
    if parser.rest.is_empty() { Ok(node) } else { Err("a `)` closes nothing") }
}

struct Parser<'a> {
    rest: &'a str,
}

impl Parser<'_> {
    fn choice(&mut self, depth: usize) -> Result<Node, &'static str> {
        if depth > MAX_DEPTH {
            return Err("its groups nest too deeply");
        }
        let mut branches = Vec::new();
        while branches.is_empty() || self.rest.eat("|") {
            let mut sequence = Vec::new();
            while !self.rest.is_empty() && !self.rest.starts_with(['|', ')']) {
                let atom = self.atom(depth)?;
                sequence.push(match self.repetition()? {
                    Some((min, max)) => Node::Repeat { node: Box::new(atom), min, max },
                    None => atom,
                });
            }
            branches.push(Node::Sequence(sequence));
        }
        Ok(Node::Choice(branches))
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

    fn atom(&mut self, depth: usize) -> Result<Node, &'static str> {
        Ok(match self.rest.eat_letter().unwrap_or_default() {
            '^' => Node::Assert(Assertion::LineStart),
            '$' => Node::Assert(Assertion::LineEnd),
            '\\' if self.rest.eat("A") => Node::Assert(Assertion::LineStart),
            '\\' if self.rest.eat("z") => Node::Assert(Assertion::LineEnd),
            '\\' if self.rest.eat("b") => Node::Assert(Assertion::WordEdge(true)),
            '\\' if self.rest.eat("B") => Node::Assert(Assertion::WordEdge(false)),
            '(' => self.group(depth)?,
            '[' => self.class()?,
            '.' => Node::Class(Class { members: Vec::new(), is_negated: true }),
            '*' | '+' | '?' => return Err("a `*`, `+` or `?` repeats nothing"),
            '\\' => match self.escape()? {
                Member::Range(letter, _) => Node::Letter(letter),
                test => Node::Class(Class { members: vec![test], is_negated: false }),
            },
            letter => Node::Letter(letter),
        })
    }

    fn group(&mut self, depth: usize) -> Result<Node, &'static str> {
        if ["?=", "?!", "?<=", "?<!"].iter().any(|opening| self.rest.starts_with(opening)) {
            return Err("look-around is not supported");
        }
        if self.rest.eat("?P<") || self.rest.eat("?<") {
            self.rest.eat_through(">");
        } else if self.rest.eat("?") {
            // These flags change nothing in a caseless search of one line.
            self.rest = self.rest.trim_start_matches(['i', 'm', 's']);
            if !self.rest.eat(":") && !self.rest.starts_with(')') {
                return Err("a flag is not supported");
            }
        }
        let inside = self.choice(depth + 1)?;
        if self.rest.eat(")") { Ok(inside) } else { Err("a `(` is never closed") }
    }

    fn class(&mut self) -> Result<Node, &'static str> {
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
        // As a letter, the `[0]` of `a.b[0]` lengthens the text that a search scans for.
        Ok(match class.members[..] {
            [Member::Range(low, high)] if low == high && !class.is_negated => Node::Letter(low),
            _ => Node::Class(class),
        })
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

fn named_class(name: &str, answer: bool) -> Result<Member, &'static str> {
    let test: fn(char) -> bool = match name {
        "digit" => |letter| letter.is_ascii_digit(),
        "xdigit" => |letter| letter.is_ascii_hexdigit(),
        "punct" => |letter| letter.is_ascii_punctuation(),
        "word" => is_word,
        "space" | "blank" => char::is_whitespace,
        "alpha" | "lower" | "upper" => char::is_alphabetic,
        "alnum" => char::is_alphanumeric,
        _ => return Err("a class name is unknown"),
    };
    Ok(Member::Test(test, answer))
}
