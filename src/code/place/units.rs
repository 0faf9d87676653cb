//! The lines of a file, or of a class, as the definitions, imports, statements and comments that stand there.

use std::ops::Range;

use super::Parsed;
use super::elision::is_marked;
use crate::code::Kind;
use crate::code::source::Source;
use crate::text::words::is_among;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// With its index in the outline.
    Definition(usize),
    Import,
    Statement,
    Comment,
    Elision,
}

pub struct Unit {
    pub lines: Range<usize>,
    pub role: Role,
    /// Only a definition has one.
    pub kind: Option<Kind>,
    /// Its text without indentation and blank lines.
    pub key: String,
}

impl Unit {
    pub fn is_definition(&self) -> bool {
        self.kind.is_some()
    }

    /// A function, a class or a section, as opposed to a constant.
    pub fn is_block(&self) -> bool {
        self.kind.is_some_and(|kind| kind != Kind::Value)
    }
}

impl Parsed<'_> {
    /// The units that stand directly in `lines`, which are the body of `parent`. They never overlap.
    pub(super) fn units(&self, lines: Range<usize>, parent: Option<usize>) -> Vec<Unit> {
        let (mut units, mut at) = (Vec::new(), lines.start);
        for code in self.code_units(lines.clone(), parent) {
            units.extend(self.comments(at..code.lines.start));
            at = code.lines.end;
            units.push(code);
        }
        units.extend(self.comments(at..lines.end));
        units
    }

    fn unit(&self, lines: Range<usize>, role: Role) -> Unit {
        let kind = if let Role::Definition(index) = role { Some(self.definitions[index].kind) } else { None };
        let texts = self.source.texts(lines.clone()).into_iter().map(str::trim);
        let key = texts.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
        Unit { lines, role, kind, key }
    }

    fn code_units(&self, lines: Range<usize>, parent: Option<usize>) -> Vec<Unit> {
        let (source, definitions, mut units) = (&self.source, &self.definitions, Vec::<Unit>::new());
        let mut members =
            (0..definitions.len()).filter(|&index| definitions[index].parent == parent).peekable();
        let has_elisions = is_marked(source.text);
        for statement in source.statements(lines.clone()) {
            let floor = units.last().map_or(lines.start, |last| last.lines.end);
            // A TOML table has taken the statements of its keys.
            if statement.start < floor {
                continue;
            }
            while members.next_if(|&index| definitions[index].head.start < statement.start).is_some() {}
            let first = source.lines[statement.start].tokens.start;
            let head = source.line_of(source.after_decorators(first));
            let Some(index) = members.next_if(|&index| definitions[index].head.start == head) else {
                let role = if is_import(source, first) { Role::Import } else { Role::Statement };
                units.push(self.unit(statement, role));
                continue;
            };
            let Range { start, mut end } = definitions[index].lines;
            if has_elisions && definitions[index].kind == Kind::Function {
                end = end.max(end_by_indentation(source, head..lines.end));
            }
            // An elision reads as a comment, but is no part of the definition below it.
            let elision = (start..statement.start).rfind(|&number| is_marked(source.lines[number].text));
            let start = elision.map_or(start, |number| number + 1).max(floor);
            units.push(self.unit(start..end, Role::Definition(index)));
        }
        units
    }

    /// Each run of comments, and each run of elisions, in lines that hold no statement.
    fn comments(&self, lines: Range<usize>) -> Vec<Unit> {
        let role = |number: usize| {
            if is_marked(self.source.lines[number].text) { Role::Elision } else { Role::Comment }
        };
        let filled: Vec<usize> = lines.filter(|&number| !self.source.lines[number].is_blank()).collect();
        let runs = filled.chunk_by(|&above, &below| above + 1 == below && role(above) == role(below));
        runs.map(|run| self.unit(run[0]..run[0] + run.len(), role(run[0]))).collect()
    }
}

fn is_import(source: &Source, first: usize) -> bool {
    let (word, next) = (source.word(first), source.word(first + 1));
    let is_keyword =
        is_among(word, "import from use using require require_relative package") && !is_among(next, "= .");
    source.language.is_code()
        && (is_keyword || is_among(&[word, next].join("+"), "#+include pub+use extern+crate"))
}

/// Where the block that starts `lines` ends. An elision may have taken the partner of a bracket with it.
fn end_by_indentation(source: &Source, lines: Range<usize>) -> usize {
    let (indent, mut end) = (source.lines[lines.start].indent, lines.start + 1);
    for number in (end..lines.end).filter(|&number| !source.lines[number].is_blank()) {
        let line = &source.lines[number];
        if line.indent <= indent && line.inside.is_none() {
            let is_closer = !line.tokens.is_empty() && is_among(source.word(line.tokens.start), "} end");
            return if is_closer && line.indent == indent { number + 1 } else { end };
        }
        end = number + 1;
    }
    end
}
