//! Lines that stand for text left out, such as `# ... rest unchanged`, and the text that they stand for.

use super::quoted;
use crate::code::source::Source;
use crate::code::{Language, indentation};

/// In a piece, an elision becomes a comment that holds this and then the line as it was written.
const MARK: char = '\u{10FDFF}';
/// Lines that agree for this long are as good as the same.
const MAX_RUN: usize = 50;

/// A line that says in words that it stands for other text, such as `// ... rest of the code unchanged`.
pub fn is_placeholder(line: &str) -> bool {
    const LONGEST: usize = 120;
    const SUBJECTS: &str =
        "rest of|the rest|remaining|remainder|existing|previous|original|other|everything else";
    const VERDICTS: &str = "unchanged|the same|remain same|remains same|as before|omitted|not shown|as is";
    const NOUNS: &str = "code|file|content|class|function|functions|method|methods|implementation";
    if line.len() > LONGEST {
        return false;
    }
    let words = line.to_lowercase().replace(|letter: char| !letter.is_alphanumeric(), " ");
    let words = format!("{} ", words.trim());
    let opens = |phrases: &str| phrases.split('|').any(|phrase| words.starts_with(&format!("{phrase} ")));
    let has =
        |phrases: &str| phrases.split('|').any(|phrase| format!(" {words}").contains(&format!(" {phrase} ")));
    let closes = |phrases: &str| phrases.split('|').any(|phrase| words.trim_end().ends_with(phrase));
    let has_ellipsis = line.contains("...") || line.contains('…');
    let is_aside = ["//", "#", "/*", "{/*", "<!--", "--", ";", "%", "(", "[", "... ", "…"];
    if !is_aside.iter().any(|opening| line.starts_with(opening)) {
        return opens("rest|the rest") && closes(VERDICTS) && words.split_whitespace().count() <= 8;
    }
    (opens(SUBJECTS) || opens("rest|keep") || opens(NOUNS) || has_ellipsis) && has(VERDICTS)
        || has_ellipsis && has(SUBJECTS) && has(NOUNS)
        || opens("rest of|the rest of") && (closes(NOUNS) || closes("here"))
        || opens("existing") && has(NOUNS) && closes("here")
}

/// `...`, `# ...`, `// ... (imports)`, but not JavaScript's `...rest`.
fn is_ellipsis(line: &str, is_comment: bool) -> bool {
    let bare = line.trim_matches(|sign| "#/*-<!>{}()[],; \t".contains(sign));
    let rest = bare.strip_prefix("...").or(bare.strip_prefix('…'));
    rest.is_some_and(|rest| {
        rest.is_empty()
            || rest.starts_with(' ')
                && (is_comment || rest.ends_with("...") || rest.trim().starts_with(['#', '/']))
    })
}

/// The piece with its elisions marked. Words that the file has too are no elision.
pub fn marked(language: Language, old: &str, piece: &str) -> Result<String, String> {
    let mut text = String::new();
    for line in Source::new(language, piece).lines {
        let written = line.text.trim();
        let is_new = || !old.lines().any(|known| known.trim() == written);
        let is_prose = matches!(language, Language::Markdown | Language::Plain);
        let is_elision = line.inside.is_none()
            && (is_ellipsis(written, line.is_comment()) || is_placeholder(written))
            && !(is_prose && old.is_empty() && written == "...");
        let cuts_list =
            |line: &str| ["[...,", "[ ...,", ", ...]", ", ... ]"].iter().any(|cut| line.contains(cut));
        if matches!(language, Language::Toml | Language::Yaml)
            && !line.is_comment()
            && cuts_list(written)
            && is_new()
        {
            return Err(format!("Write out the whole list in {}.", quoted(written)));
        }
        if is_elision && (!written.contains(char::is_alphabetic) || is_new()) {
            text += &format!("{}{}{MARK}{written}\n", indentation(line.text), language.grammar().comment);
        } else {
            text.extend([line.text, "\n"]);
        }
    }
    Ok(text)
}

pub fn is_marked(line: &str) -> bool {
    line.contains(MARK)
}

/// A marked line as the model wrote it.
fn unmarked(line: &str) -> String {
    line.split_once(MARK).map_or(line.into(), |(_, written)| [indentation(line), written].concat())
}

/// New lines, which have no old ones to stand for. Python's `...` is a statement.
pub fn written_out(lines: Vec<String>, language: Language) -> Result<Vec<String>, String> {
    let is_statement = |line: &str| {
        language == Language::Python && unmarked(line).trim() == "..." && line.starts_with([' ', '\t'])
    };
    match lines.iter().find(|line| is_marked(line) && !is_statement(line)) {
        Some(line) => Err(format!("What does {} stand for? Write those lines out.", quoted(&unmarked(line)))),
        None => Ok(lines.iter().map(|line| unmarked(line)).collect()),
    }
}

/// The places in `old` where the longest start of `new` stands, and its length.
pub fn longest_runs(old: &[&str], new: &[&str]) -> (Vec<usize>, usize) {
    let (mut places, mut longest) = (Vec::new(), 0);
    for at in 0..old.len() {
        let length =
            old[at..].iter().zip(new).take(MAX_RUN).take_while(|(left, right)| left == right).count();
        if length > longest {
            (places, longest) = (Vec::new(), length);
        }
        if length == longest && length > 0 {
            places.push(at);
        }
    }
    (places, longest)
}

/// How many of `old` lie before the one place where `new` starts. Blank lines tell nothing.
fn only_place<'a>(old: impl Iterator<Item = &'a str>, new: impl Iterator<Item = &'a str>) -> Option<usize> {
    let (numbers, old): (Vec<usize>, Vec<&str>) =
        old.map(str::trim_end).enumerate().filter(|(_, line)| !line.is_empty()).unzip();
    let new: Vec<&str> = new.map(str::trim_end).filter(|line| !line.is_empty()).collect();
    match longest_runs(&old, &new).0[..] {
        [only] => Some(numbers[only]),
        _ => None,
    }
}

/// `new`, with each elision replaced by the old lines between its two neighbours, which must be unchanged.
/// `heads` is how many of the old and of the new lines are a signature, which may have changed.
pub fn expanded(old: &[&str], new: Vec<String>, heads: (usize, usize)) -> Result<Vec<String>, String> {
    let is_literal = |line: &str| is_marked(line) && old.contains(&unmarked(line).as_str());
    let new: Vec<String> =
        new.into_iter().map(|line| if is_literal(&line) { unmarked(&line) } else { line }).collect();
    if !new.iter().any(|line| is_marked(line)) {
        return Ok(new);
    }
    let is_empty = |part: &[String]| part.iter().all(|line| line.trim().is_empty());
    let parts: Vec<&[String]> = new.split(|line| is_marked(line)).collect();
    let (mut result, mut from) = (parts[0].to_vec(), 0);
    for (index, pair) in parts.windows(2).enumerate() {
        let (above, below) = (pair[0], pair[1]);
        let start = if is_empty(above) {
            Some(from)
        } else if index == 0 && heads.1 > 0 && is_empty(above.get(heads.1..).unwrap_or_default()) {
            Some(heads.0.min(old.len()))
        } else {
            only_place(old[from..].iter().rev().copied(), above.iter().rev().map(String::as_str))
                .map(|rest| old.len() - rest)
        };
        let start = start.ok_or_else(|| question(above.iter().rev()))?;
        let end = if is_empty(below) {
            Some(old.len())
        } else {
            only_place(old[start..].iter().copied(), below.iter().map(String::as_str))
                .map(|length| start + length)
        };
        from = end.ok_or_else(|| question(below.iter()))?;
        // The blank lines at both ends are the file's.
        while result.pop_if(|line| line.trim().is_empty()).is_some() && !is_empty(above) {}
        result.extend(old[start..from].iter().map(|line| String::from(*line)));
        result.extend(below.iter().skip_while(|line| line.trim().is_empty()).cloned());
    }
    Ok(result)
}

fn question<'a>(mut lines: impl Iterator<Item = &'a String>) -> String {
    let line = lines.find(|line| !line.trim().is_empty()).map_or("", String::as_str);
    format!("I cannot tell which lines are left out next to {}. Write them out, with no `...`.", quoted(line))
}
