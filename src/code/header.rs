//! What the start of a statement defines.

use std::ops::Range;

use super::Language::{self, *};
use super::source::Source;
use super::{Kind, TokenKind};
use crate::text::words::is_among;

/// Words that start a statement which can look like the head of a function or an assignment.
const STATEMENT_WORDS: &str = "if else elif for foreach while do switch case try return new throw await using \
    with lock synchronized import from package use assert yield raise namespace";
/// Words before a bracket that is not a function's list of parameters.
const NOT_FUNCTIONS: &str = "__attribute__ __declspec decltype alignas sizeof function";
/// No head has more tokens outside its brackets.
const MAX_HEAD_TOKENS: usize = 200;

/// What a statement stands in, which decides what counts as a definition there.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    File,
    Type,
    Function,
    /// Go's `const (`, `var (` or `type (`.
    Group(Kind),
}

impl Scope {
    /// The scope inside a statement that defines nothing itself, and starts at the token `first`.
    pub fn inside(self, source: &Source, first: usize) -> Self {
        match (source.language, source.word(first)) {
            (Go, "const" | "var") if self == Self::File => Self::Group(Kind::Value),
            (Go, "type") if self == Self::File => Self::Group(Kind::Type),
            (_, "namespace" | "inline" | "extern" | "declare" | "{" | "class") => self,
            _ => Self::Function,
        }
    }
}

pub struct Header<'a> {
    pub name: String,
    /// Only when the head itself says it: Go's receiver, `Cart::total`, `Cart.prototype.total`.
    pub owner: &'a str,
    pub kind: Kind,
    /// The token after the signature, such as `{`.
    pub end: usize,
}

/// The tokens of a statement outside its brackets, after its decorators.
struct Head<'a, 'b> {
    source: &'b Source<'a>,
    language: Language,
    tokens: Vec<usize>,
    scope: Scope,
}

impl<'a> Header<'a> {
    pub fn read(source: &Source<'a>, statement: &Range<usize>, scope: Scope) -> Option<Self> {
        let (all, language) = (source.tokens_in(statement), source.language);
        let tokens = source.outermost(source.after_decorators(all.start)..all.end).take(MAX_HEAD_TOKENS);
        let head = Head { source, language, tokens: tokens.collect(), scope };
        let opener = source.lines[statement.start].opener;
        if !language.is_code() {
            return head.key(statement.len() > 1).filter(|_| opener != b'[');
        }
        if let Scope::Group(kind) = scope {
            return head.is_name(0).then(|| head.header(0, kind));
        }
        // `catch` and `with` are also the names of methods.
        let is_statement =
            is_among(head.word(0), STATEMENT_WORDS) && !(scope == Scope::Type && language.is_script());
        if matches!(opener, b'(' | b'[')
            || is_statement && !(language == TypeScript && head.word(0) == "namespace")
        {
            return None;
        }
        head.by_keyword().or_else(|| head.by_shape())
    }
}

impl<'a> Head<'a, '_> {
    fn word(&self, at: usize) -> &'a str {
        self.tokens.get(at).map_or("", |&index| self.source.word(index))
    }

    fn is_name(&self, at: usize) -> bool {
        self.tokens.get(at).is_some_and(|&index| self.source.is(index, TokenKind::Name))
    }

    fn find(&self, from: usize, words: &str) -> Option<usize> {
        (from..self.tokens.len()).find(|&at| is_among(self.word(at), words))
    }

    /// The position after `<T, U<V>>`, if that starts at `at`.
    fn after_generics(&self, at: usize) -> usize {
        let mut depth = 0;
        for next in (at..self.tokens.len()).take_while(|_| self.word(at) == "<") {
            let is_arrow = next > 0 && matches!(self.word(next - 1), "-" | "=");
            depth += i32::from(self.word(next) == "<") - i32::from(self.word(next) == ">" && !is_arrow);
            if depth == 0 {
                return next + 1;
            }
        }
        at
    }

    fn header(&self, name: usize, kind: Kind) -> Header<'a> {
        let source = self.source;
        let index = self.tokens[name];
        // In TypeScript a type may have braces too: the body's are the first that follow no operator.
        let is_end = |&at: &usize| match self.word(at) {
            "{" if self.language.is_script() => !is_among(self.word(at - 1), ": | & < , extends"),
            "{" | ";" => self.language.has_braces(),
            ":" => self.language == Python && kind != Kind::Value,
            "=" => kind == Kind::Value,
            _ => false,
        };
        let after_parameters = source.after(index + 1).max(index + 2) - 1;
        let last = if source.sign(index + 1) == b'(' { after_parameters } else { index };
        let line_end = source.lines[source.line_of(last)].tokens.end;
        let end = (name + 1..self.tokens.len()).find(is_end).map_or(line_end, |at| self.tokens[at]);
        Header { name: source.word(index).into(), owner: "", kind, end }
    }

    /// A key of JSON, YAML or TOML, or a TOML table.
    fn key(&self, spans_lines: bool) -> Option<Header<'a>> {
        let (source, first) = (self.source, *self.tokens.first()?);
        let line_end = source.lines[source.line_of(first)].tokens.end;
        if self.language == Toml && self.word(0) == "[" {
            let name = source.spelling(first..line_end).trim_matches(['[', ']', ' ']).into();
            return Some(Header { name, owner: "", kind: Kind::Section, end: line_end });
        }
        let is_separator = |&index: &usize| match source.sign(index) {
            b'=' => self.language == Toml,
            b':' => {
                self.language != Yaml
                    || !source.text[source.tokens[index].span.end..]
                        .starts_with(|next: char| !next.is_whitespace())
            }
            _ => false,
        };
        let end = self.tokens.iter().copied().take_while(|&index| index < line_end).find(is_separator)?;
        let name = source.spelling(first..end).trim_matches(['"', '\'']);
        let holds_keys = spans_lines && (source.sign(end + 1) == b'{' || end + 1 == line_end);
        let kind = if holds_keys && self.language != Toml { Kind::Section } else { Kind::Value };
        let is_key = !name.is_empty() && !name.starts_with('-');
        is_key.then(|| Header { name: name.into(), owner: "", kind, end })
    }

    /// `def total`, `pub(crate) async fn total`, `export default class Cart`.
    fn by_keyword(&self) -> Option<Header<'a>> {
        let grammar = self.language.grammar();
        let mut at = 0;
        while !is_among(self.word(at), grammar.functions) && !is_among(self.word(at), grammar.types) {
            let is_modifier = self.is_name(at)
                || self.word(at) == "@"
                || at > 0 && is_among(self.word(at - 1), "pub extern");
            at = is_modifier.then(|| self.after_generics(at + 1))?;
        }
        let keyword = self.source.word(*self.tokens.get(at)?);
        let kind = if is_among(keyword, grammar.functions) { Kind::Function } else { Kind::Type };
        let (mut name, mut owner) = (self.after_generics(at + 1), "");
        if is_among(self.word(name), "* ! class struct") && self.language != Ruby {
            name += 1;
        }
        if keyword == "impl" {
            let end = self.find(name, "{ where").unwrap_or(self.tokens.len());
            let target = self.find(name, "for").filter(|&at| at < end).map_or(name, |at| at + 1);
            let path_end = self.find(target, "<").map_or(end, |generics| generics.min(end));
            name = (target..path_end).rfind(|&at| self.is_name(at)).unwrap_or(at);
        } else if keyword == "func" && self.word(name) == "(" && self.word(name + 2) == "(" {
            let receiver = self.source.outermost(self.tokens[name] + 1..self.tokens[name + 1]);
            owner =
                self.source.word(receiver.filter(|&index| self.source.is(index, TokenKind::Name)).last()?);
            name += 1;
        } else if matches!(self.language, Ruby | Dashes | Hash) {
            return self.by_spelling(name, kind);
        } else if self.language.is_c() {
            // `struct` also starts a variable or a function, and `typedef` puts the name last.
            let body = self.find(name, "{ ( = ;").filter(|&at| self.word(at) == "{")?;
            name = (name..self.find(name, ": < final {")?).next_back().unwrap_or(body + 1);
        } else if at > 0 && self.word(at - 1) == "default" && is_among(self.word(name), "( { extends") {
            name = at - 1;
        }
        self.is_name(name).then(|| Header { owner, ..self.header(name, kind) })
    }

    /// Ruby's names may be signs or end with one: `self.valid?`, `<=>`, `A::B`.
    fn by_spelling(&self, at: usize, kind: Kind) -> Option<Header<'a>> {
        let start = self.source.tokens[*self.tokens.get(at)?].span.start;
        let written = self.source.text[start..]
            .split(|letter: char| letter.is_whitespace() || "(;{".contains(letter))
            .next()?;
        let name = written.rsplit(['.', ':']).next()?;
        let is_singleton = kind == Kind::Type && name.starts_with('<');
        let last = (at..self.tokens.len())
            .take_while(|&at| self.source.tokens[self.tokens[at]].span.start < start + written.len())
            .last()?;
        let name = if is_singleton { "self" } else { name };
        (!name.is_empty()).then(|| Header { name: name.into(), ..self.header(last, kind) })
    }

    /// `int total(int a) {`, `total = (a) => {`, `LIMIT = 3`.
    fn by_shape(&self) -> Option<Header<'a>> {
        if self.language.is_c() && self.word(0) == "#" {
            return (self.word(1) == "define" && self.is_name(2)).then(|| self.header(2, Kind::Value));
        }
        let (mut at, mut name) = (0, None);
        loop {
            match self.word(at) {
                "(" if is_among(self.word(name?), NOT_FUNCTIONS) || self.word(name?) == "pub" => at += 1,
                "(" if self.language == CSharp && self.is_name(at + 1) && self.word(at + 2) == "(" => at += 1,
                "(" => return self.function(name?, at),
                ":" if self.word(at + 1) == ":" => at += 2,
                "=" | ":" | ";" | "{" | "" => return self.value(name?, at),
                "operator" if matches!(self.language, Cpp | CSharp) => {
                    let parameters = self.find(at + 2, "(")?;
                    let name = self.source.spelling(self.tokens[at]..self.tokens[parameters]).into();
                    return self.function(at, parameters).map(|header| Header { name, ..header });
                }
                "<" => at = self.after_generics(at).max(at + 1),
                sign if !self.is_name(at)
                    && !is_among(sign, "* & . [ ? ~ # , !")
                    && self.word(at.max(1) - 1) != "extern" =>
                {
                    return None;
                }
                _ => (name, at) = (if self.is_name(at) { Some(at) } else { name }, at + 1),
            }
        }
    }

    fn function(&self, name: usize, parameters: usize) -> Option<Header<'a>> {
        let is_call = name > 0 && self.word(name - 1) == ".";
        let has_body = self.find(parameters, "{ ;").is_some_and(|at| self.word(at) == "{");
        let follows_directly =
            self.is_name(parameters + 1) || is_among(self.word(parameters + 1), "{ : ; - & =");
        let is_function = match self.language {
            Python | Rust | Go | Ruby | Hash | Dashes => false,
            C | Cpp if self.scope == Scope::Function => false,
            JavaScript | TypeScript => {
                self.scope == Scope::Type || has_body && is_among(self.word(parameters + 1), "{ :")
            }
            CSharp if self.word(parameters + 1) == "=" => name > 0,
            _ => follows_directly && (has_body || self.scope == Scope::Type && name > 0),
        };
        let mut header = (is_function && !is_call).then(|| self.header(name, Kind::Function))?;
        let is_destructor = name > 0 && self.word(name - 1) == "~";
        let first = name - usize::from(is_destructor);
        if first >= 3 && self.word(first - 1) == ":" && self.word(first - 2) == ":" {
            let generics =
                (0..first).find(|&at| self.word(at) == "<" && self.after_generics(at) == first - 2);
            header.owner = self.word(generics.unwrap_or(first - 2).saturating_sub(1));
        }
        if is_destructor {
            header.name.insert(0, '~');
        }
        Some(header)
    }

    /// `at` is the sign that follows the name.
    fn value(&self, name: usize, at: usize) -> Option<Header<'a>> {
        let line = |at: usize| self.tokens.get(at).map(|&index| self.source.line_of(index));
        let equals =
            self.find(at, "=").filter(|&equals| self.word(equals + 1) != "=" && line(equals) == line(at));
        let is_assigned = equals.is_some() && self.word(at) != "{";
        let is_member = name > 0 && self.word(name - 1) == ".";
        if self.language.is_script() {
            let is_property = self.word(at) == ":" && name == 0 && self.scope != Scope::Type;
            let start =
                if is_property { Some(at) } else { equals.filter(|&equals| self.word(equals + 1) != ">") };
            if start.is_some_and(|start| self.is_function_value(start + 1)) {
                let owner =
                    (0..name).rev().map(|at| self.word(at)).find(|word| !is_among(word, ". prototype"));
                let is_owner = |owner: &&str| is_member && !is_among(owner, "exports module this");
                let owner = owner.filter(is_owner).unwrap_or_default();
                return Some(Header { owner, ..self.header(name, Kind::Function) });
            }
        }
        let is_declared = match self.word(at) {
            ":" => {
                self.language == Python && line(at + 1) == line(at)
                    || self.scope == Scope::Type && self.language.is_script()
            }
            ";" => self.scope == Scope::Type && name > 0,
            "{" => self.scope == Scope::Type && self.language == CSharp,
            _ => self.language == Go && self.word(0) == "var",
        };
        let is_export = self.word(0) == "module" || self.word(0) == "exports";
        let is_part = (is_member && !is_export)
            || self.word(name + 1) == "[" && !self.language.needs_semicolons() && self.language != Go;
        let is_value = (is_assigned || is_declared) && self.scope != Scope::Function && !is_part;
        // Go writes the type after the name.
        is_value.then(|| self.header(if self.language == Go { name.min(1) } else { name }, Kind::Value))
    }

    /// `function (`, `async (a) =>`, `a =>`.
    fn is_function_value(&self, at: usize) -> bool {
        let at = self.after_generics(at + usize::from(self.word(at) == "async"));
        let is_arrow = |at: usize| self.word(at) == "=" && self.word(at + 1) == ">";
        let has_result_type = self.word(at) == "(" && self.word(at + 1) == ":";
        self.word(at) == "function"
            || is_arrow(at + 1)
            || has_result_type && (at..self.tokens.len()).any(is_arrow)
    }
}
