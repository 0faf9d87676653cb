//! Lines that stand for text left out, such as `# ... rest unchanged`, and the text that they stand for.

use std::ops::Range;

use super::quoted;
use crate::code::source::Source;
use crate::code::{Language, indentation};
use crate::text::diff;

/// In a piece, an elision becomes a comment that holds this and then the line as it was written.
const MARK: char = '\u{10FDFF}';
/// Lines that agree for this long are as good as the same.
const MAX_RUN: usize = 50;
/// How many places a run of lines between two elisions is compared with.
const MAX_SPANS: usize = 1000;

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
    let (mut text, mut above) = (String::new(), "");
    for line in Source::new(language, piece).lines {
        let written = line.text.trim();
        let is_new = || !old.lines().any(|known| known.trim() == written);
        let above = std::mem::replace(&mut above, line.text);
        let is_echo = || line.is_comment() && old.contains(&format!("{above}\n{}\n", line.text));
        let is_prose = matches!(language, Language::Markdown | Language::Plain);
        let is_elision = line.inside.is_none()
            && (is_ellipsis(written, line.is_comment()) || is_placeholder(written))
            && !(is_prose && old.is_empty() && written == "...");
        let cuts_list =
            |line: &str| ["[...,", "[ ...,", ", ...]", ", ... ]"].iter().any(|cut| line.contains(cut));
        let is_setting = matches!(language, Language::Toml | Language::Yaml) && !line.is_comment();
        if is_setting && cuts_list(written) && is_new() {
            return Err(format!("Write out the whole list in {}.", quoted(written)));
        }
        if is_elision && !is_echo() && (!written.contains(char::is_alphabetic) || is_new()) {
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

/// The lines of `old`, from `from` on, that `part` stands for: they start and end as it does, and no other such
/// lines differ less from it. `fixed` gives the start or the end when that is known.
fn locate(old: &[&str], from: usize, part: &[&str], fixed: [Option<usize>; 2]) -> Option<Range<usize>> {
    let places = |line: &str| {
        (from..old.len()).filter(|&at| old[at].trim_end() == line.trim_end()).collect::<Vec<_>>()
    };
    let starts = fixed[0].map_or(places(part.first()?), |start| vec![start]);
    let ends = fixed[1].map_or(places(part.last()?).iter().map(|last| last + 1).collect(), |end| vec![end]);
    let spans = starts
        .iter()
        .flat_map(|&start| ends.iter().map(move |&end| start..end))
        .filter(|span| !span.is_empty());
    let (mut best, mut least, mut compared) = (None, usize::MAX, 0);
    for span in spans.take(MAX_SPANS * MAX_SPANS) {
        // Lines that differ in number differ at least that much.
        if span.len().abs_diff(part.len()) > least.min(part.len() + MAX_RUN) {
            continue;
        }
        compared += 1;
        let differences =
            diff::differences(&old[span.clone()], Some(part).filter(|_| compared <= MAX_SPANS)?);
        let cost = differences.iter().map(|difference| difference.old.len() + difference.new.len()).sum();
        if cost <= least {
            (best, least) = ((cost < least).then_some(span), cost);
        }
    }
    best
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
    let (mut result, mut from) = (Vec::new(), 0);
    let parts: Vec<&[String]> = new.split(|line| is_marked(line)).collect();
    for (index, part) in parts.iter().enumerate() {
        // The blank lines beside an elision are the file's.
        let is_written = |line: &String| !line.trim().is_empty();
        let (Some(first), Some(last)) = (part.iter().position(is_written), part.iter().rposition(is_written))
        else {
            continue;
        };
        let part: Vec<&str> = part[first..=last].iter().map(String::as_str).collect();
        let is_head = index == 0 && part.len() <= heads.1;
        let end = if is_head {
            Some(heads.0.min(old.len()))
        } else {
            (index + 1 == parts.len()).then_some(old.len())
        };
        let span = locate(old, from, &part, [(index == 0).then_some(0), end]).ok_or_else(|| {
            let line = quoted(part[if index == 0 { part.len() - 1 } else { 0 }]);
            format!("I cannot tell which lines are left out near {line}. Write them out, with no `...`.")
        })?;
        result.extend(old[from..span.start].iter().chain(&part).map(|line| String::from(*line)));
        from = span.end;
    }
    result.extend(old[from..].iter().map(|line| String::from(*line)));
    Ok(result)
}
