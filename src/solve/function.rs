//! One function, cut out of its file so that statements can be put into it.

use super::Solver;
use super::excerpt::Excerpt;
use crate::code::{self, Definition, Edit, Kind, Language, Source};
use crate::text::{diff, line_ending};

pub struct Function {
    pub definition: Definition,
    /// From its head on.
    pub text: String,
    path: String,
    above: String,
    below: String,
}

impl Function {
    /// The edits that put `text` in its place.
    pub fn replaced_by(&self, text: &str) -> Vec<Edit> {
        let file = |function: &str| [&self.above, function, &self.below].concat();
        vec![Edit::new(&self.path, file(&self.text), file(text))]
    }
}

impl Solver<'_> {
    pub fn function_at(&self, main: &Excerpt) -> Option<Function> {
        let is_it = |found: &Definition| {
            found.kind == Kind::Function
                && found.full_name() == main.name
                && found.lines.end > main.lines.start
        };
        let definition = self.definitions(&main.path).into_iter().find(is_it)?;
        let source = self.current(&main.path)?;
        let (lines, start, end) = (diff::lines(&source), definition.head.start, definition.lines.end);
        let [above, text, below] = [&lines[..start], &lines[start..end], &lines[end..]].map(<[&str]>::concat);
        Some(Function { definition, text, path: main.path.clone(), above, below })
    }
}

/// An `else` and its like only go on with the statement above.
pub fn starts_a_statement(line: &str) -> bool {
    let goes_on = |word: &str| ["else", "elif", "except", "finally"].contains(&word);
    line.trim_start().starts_with(code::is_word_letter)
        && !code::identifiers(line).next().is_some_and(goes_on)
}

/// `new`, indented as it would be in place of the line `like` of `text`.
pub fn fitted(language: Language, text: &str, like: usize, new: &str) -> String {
    let new = new.trim_start_matches(['\r', '\n']).trim_end();
    // The line itself could open a bracket or a string, so only its depth is quoted.
    let stand_in = format!("{}_", code::indentation(new));
    let lines: Vec<&str> = new.lines().collect();
    let splice = code::refitted(&Source::new(language, text), like..like + 1, &[&stand_in], &lines);
    splice.new.into_iter().map(|line| line + line_ending(text)).collect()
}

/// The function with `new` at its end, and then before each of its statements, the last first.
pub fn insertions(language: Language, function: &str, head_lines: usize, new: &str) -> Vec<String> {
    let lines = diff::lines(function);
    let is_prose = code::continues_prose(language, function);
    let starts: Vec<usize> =
        (head_lines..lines.len()).filter(|at| starts_a_statement(lines[*at]) && !is_prose[*at]).collect();
    let Some(first) = starts.first() else { return Vec::new() };
    let end = lines.len() - usize::from(language != Language::Python);
    let line_end = line_ending(function);
    let version = |(at, like): (usize, usize)| {
        let above = lines[..at].concat();
        let gap = if above.ends_with('\n') { "" } else { line_end };
        format!("{above}{gap}{}{}", fitted(language, function, like, new), lines[at..].concat())
    };
    let is_outermost = |at: &&usize| code::indentation(lines[**at]) == code::indentation(lines[*first]);
    let returns = |at: &usize| lines[*at].trim_start().starts_with("return");
    let mut positions: Vec<(usize, usize)> = starts.iter().rev().map(|at| (*at, *at)).collect();
    if !starts.iter().rfind(is_outermost).is_some_and(returns) {
        positions.insert(0, (end, *first));
    }
    positions.into_iter().map(version).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_lines_take_the_functions_indentation_and_keep_their_strings() {
        let fit = |new: &str| fitted(Language::Python, "def f(a):\n\treturn a\n", 1, new);
        assert_eq!(fit("if a:\n    a = 1\n"), "\tif a:\n\t\ta = 1\n");
        assert_eq!(fit("a = '''x\n\ny'''\n"), "\ta = '''x\n\ny'''\n");
    }
}
