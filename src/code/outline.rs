//! The definitions of a source file, and the sections and keys of a document or a settings file.

use std::ops::Range;

use super::header::{Header, Scope};
use super::source::Source;
use super::{Language, TokenKind, has_word};

/// Real code nests far less. The bound keeps the cost of a line constant.
const MAX_DEPTH: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Function,
    /// A class, or whatever else has members: a struct, an `impl`, a module.
    Type,
    /// A constant or variable of a file or a class, or a key that holds one value.
    Value,
    /// A heading with its text, a table, or a key that holds others.
    Section,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    pub name: String,
    /// Empty, or such as `Class` or `Outer.Inner`.
    pub owner: String,
    pub kind: Kind,
    /// Its head on one line, without decorators.
    pub signature: String,
    pub decorators: Vec<String>,
    /// From 0, with the decorators and the comment directly above it.
    pub lines: Range<usize>,
    /// The lines of its signature.
    pub head: Range<usize>,
    /// The index of the definition that it stands in.
    pub parent: Option<usize>,
}

impl Definition {
    /// Such as `Cart.total`.
    pub fn full_name(&self) -> String {
        if self.owner.is_empty() { self.name.clone() } else { format!("{}.{}", self.owner, self.name) }
    }

    /// The `Inner` of the owner `Outer.Inner`.
    pub(super) fn nearest_owner(&self) -> &str {
        self.owner.rsplit('.').next().unwrap_or_default()
    }

    /// Whether a text names it with its owner, as in `Cart.total`.
    pub(super) fn is_named_in_full(&self, text: &str) -> bool {
        let is_written = |sign: &&str| has_word(text, &[self.nearest_owner(), sign, &self.name].concat());
        !self.nearest_owner().is_empty() && [".", "::", "#"].iter().any(is_written)
    }

    /// Whether it is or stands in a module of tests, as Rust keeps them beside the code.
    pub fn is_test(&self) -> bool {
        self.full_name().split('.').any(|part| part == "tests") && self.kind != Kind::Value
    }

    /// Whether `total`, `Cart.total` or `Cart::total` names it.
    pub fn is_named(&self, symbol: &str) -> bool {
        format!(".{}", self.full_name())
            .ends_with(&format!(".{}", symbol.replace("::", ".").replace('#', ".")))
    }
}

/// Every definition, nested ones too, in the order of the file.
pub fn outline(language: Language, text: &str) -> Vec<Definition> {
    definitions(&Source::new(language, text))
}

/// The innermost definition that holds a line.
pub fn enclosing(definitions: &[Definition], line: usize) -> Option<&Definition> {
    let last = definitions.partition_point(|definition| definition.lines.start <= line).checked_sub(1)?;
    std::iter::successors(definitions.get(last), |inner| definitions.get(inner.parent?))
        .find(|definition| definition.lines.contains(&line))
}

pub(super) fn definitions(source: &Source) -> Vec<Definition> {
    let mut outliner = Outliner { source, found: Vec::new() };
    match source.language {
        Language::Markdown | Language::Plain => outliner.headings(),
        Language::Toml => outliner.tables(),
        _ => outliner.block(0..source.lines.len(), None, Scope::File, 0),
    }
    outliner.found
}

struct Outliner<'a> {
    source: &'a Source<'a>,
    found: Vec<Definition>,
}

impl Outliner<'_> {
    fn block(&mut self, lines: Range<usize>, parent: Option<usize>, scope: Scope, depth: usize) {
        let source = self.source;
        let mut floor = lines.start;
        for statement in source.statements(lines).into_iter().filter(|_| depth < MAX_DEPTH) {
            let floor = std::mem::replace(&mut floor, statement.end);
            let Some(header) = Header::read(source, &statement, scope) else {
                let inner = scope.inside(source, source.lines[statement.start].tokens.start);
                self.block(statement.start + 1..statement.end, parent, inner, depth + 1);
                continue;
            };
            let inner = match header.kind {
                Kind::Type | Kind::Section => Scope::Type,
                Kind::Function | Kind::Value => Scope::Function,
            };
            let index = self.add(header, floor, &statement, parent);
            self.block(self.found[index].head.end..statement.end, Some(index), inner, depth + 1);
        }
    }

    /// Adds a statement with the comment above it, which starts at `floor` at the earliest.
    fn add(
        &mut self,
        header: Header,
        floor: usize,
        statement: &Range<usize>,
        parent: Option<usize>,
    ) -> usize {
        let source = self.source;
        let is_comment =
            |line: &usize| source.lines[*line].is_comment() && !is_about_file(source.lines[*line].text);
        let mut start =
            (floor..statement.start).rev().take_while(is_comment).last().unwrap_or(statement.start);
        // The end of a comment that started beside other code is not this one's.
        while start < statement.start && source.lines[start].inside == Some(TokenKind::Comment) {
            start += 1;
        }
        let (mut decorators, mut at) = (Vec::new(), source.lines[statement.start].tokens.start);
        while let Some(end) = source.after_decorator(at) {
            decorators.push(source.spelling(std::mem::replace(&mut at, end)..end).into());
        }
        let outer = parent.map(|parent| self.found[parent].full_name());
        let line_of = |token: usize| source.line_of(token).clamp(statement.start, statement.end - 1);
        let opens_body = matches!(source.sign(header.end), b'{' | b':' | b'=');
        let last = if opens_body { header.end } else { header.end - 1 };
        self.found.push(Definition {
            name: header.name,
            owner: if header.owner.is_empty() { outer.unwrap_or_default() } else { header.owner.into() },
            kind: header.kind,
            signature: source.spelling(at..header.end).split_whitespace().collect::<Vec<_>>().join(" "),
            decorators,
            lines: start..statement.end,
            head: line_of(at)..line_of(last.max(at)) + 1,
            parent,
        });
        self.found.len() - 1
    }

    /// TOML's tables go on to the next one.
    fn tables(&mut self) {
        let (source, mut table, mut floor) = (self.source, None::<usize>, 0);
        for statement in source.statements(0..source.lines.len()) {
            let floor = std::mem::replace(&mut floor, statement.end);
            if let Some(header) = Header::read(source, &statement, Scope::File) {
                let is_table = header.kind == Kind::Section;
                let index = self.add(header, floor, &statement, if is_table { None } else { table });
                table = if is_table { Some(index) } else { table };
            }
            if let Some(table) = table {
                self.found[table].lines.end = statement.end;
            }
        }
    }

    /// Each heading's section goes on to the next heading, of whatever level.
    fn headings(&mut self) {
        let (lines, mut is_fenced) = (&self.source.lines, false);
        for (number, line) in lines.iter().enumerate().filter(|(_, line)| !line.is_blank()) {
            let text = line.text.trim();
            let below = lines.get(number + 1).map_or("", |below| below.text.trim_end());
            let is_rule = |text: &str| {
                text.len() >= 3 && "=-~^".chars().any(|sign| text.chars().all(|other| other == sign))
            };
            let is_underlined =
                is_rule(below) && !is_rule(text) && !below.starts_with("~~~") | (below.len() == text.len());
            let has_hashes = line.text.starts_with('#') && text.trim_start_matches('#').starts_with(' ');
            let is_markdown = self.source.language == Language::Markdown;
            is_fenced ^= text.starts_with("```");
            if !is_fenced && !text.starts_with("```") && (is_underlined || has_hashes && is_markdown) {
                self.found.push(Definition {
                    name: text.trim_matches(['#', ' ']).into(),
                    owner: String::new(),
                    kind: Kind::Section,
                    signature: text.into(),
                    decorators: Vec::new(),
                    lines: number..number + 1,
                    head: number..number + 1,
                    parent: None,
                });
            } else if let Some(section) = self.found.last_mut() {
                section.lines.end = number + 1;
            }
        }
    }
}

/// A comment that no definition can own: `#!/bin/sh`, or Rust's `//!`.
fn is_about_file(comment: &str) -> bool {
    comment.starts_with("#!") || comment.trim_start().starts_with("//!")
}
