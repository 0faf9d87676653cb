//! What an attempt's text alone shows: whether the request spells it out, and whether it cheats.

use super::request::{self, Word, words};
use crate::code::{self, Definition, Edit, Kind, Language, TokenKind};
use crate::text::diff;

/// A change with more new words than this is logic, and no value that a request spells out.
const MAX_SPELLED_WORDS: usize = 4;

/// One run of changed lines.
pub struct Hunk<'a> {
    removed: Vec<&'a str>,
    added: Vec<&'a str>,
    /// Its first line in the old text.
    start: usize,
}

/// `later` made on top of `earlier`.
pub fn combined(earlier: &[Edit], later: Vec<Edit>) -> Vec<Edit> {
    let mut edits = earlier.to_vec();
    for edit in later {
        match edits.iter_mut().find(|known| known.path == edit.path) {
            Some(known) => known.after = edit.after,
            None => edits.push(edit),
        }
    }
    edits.retain(|edit| edit.before != edit.after);
    edits
}

pub fn hunks(edit: &Edit) -> Vec<Hunk<'_>> {
    let (before, after) = edit.sides();
    let (old, new) = (diff::lines(before), diff::lines(after));
    let hunk = |change: diff::Difference| Hunk {
        start: change.old.start,
        removed: old[change.old].to_vec(),
        added: new[change.new].to_vec(),
    };
    diff::differences(&old, &new).into_iter().map(hunk).collect()
}

/// How many lines the edits change.
pub fn size(edits: &[Edit]) -> usize {
    edits.iter().flat_map(hunks).map(|hunk| hunk.removed.len() + hunk.added.len()).sum()
}

pub fn added_text(edit: &Edit) -> String {
    hunks(edit).iter().flat_map(|hunk| hunk.added.clone()).collect()
}

pub fn only_adds(edit: &Edit) -> bool {
    hunks(edit).iter().all(|hunk| hunk.removed.iter().all(|line| line.trim().is_empty()))
}

/// Whether any token is gone. A longer list of imports loses none.
pub fn loses_a_word(edit: &Edit) -> bool {
    let (before, after) = edit.sides();
    !gained(Language::of(&edit.path), after, before).is_empty()
}

/// Whether the file has `name` less often after the edit, in any case. Of no name, it has less when it is shorter.
pub fn removes(edit: &Edit, name: &str) -> bool {
    let count = |text: &str| text.to_lowercase().matches(&name.to_lowercase()).count();
    count(edit.sides().1) < count(edit.sides().0)
}

/// The definitions that the edit reaches into, each by its own name and its owner's.
pub fn changed_names(edit: &Edit) -> Vec<String> {
    let definitions = code::outline(Language::of(&edit.path), edit.sides().0);
    let replacing = hunks(edit).into_iter().filter(|hunk| !hunk.removed.is_empty());
    let changed = replacing.filter_map(|hunk| code::enclosing(&definitions, hunk.start));
    changed.flat_map(|found| [&found.name, &found.owner]).filter(|name| !name.is_empty()).cloned().collect()
}

/// The definitions that the edit makes outside any class.
pub fn new_names(edit: &Edit) -> Vec<String> {
    let [old, new] =
        <[&str; 2]>::from(edit.sides()).map(|side| code::outline(Language::of(&edit.path), side));
    let is_new =
        |found: &Definition| found.parent.is_none() && old.iter().all(|known| known.name != found.name);
    new.into_iter().filter(is_new).map(|found| found.name).collect()
}

/// Whether the request names the edit's file, a definition that it changes, or one that it makes.
pub fn is_named(edit: &Edit, request: &str) -> bool {
    let mut names = new_names(edit).into_iter().chain(changed_names(edit));
    request.contains(crate::text::glob::file_name(&edit.path))
        || names.any(|name| code::has_word(request, &name))
}

/// Whether the edit changes the tests that a file keeps beside its code.
pub fn reaches_into_tests(edit: &Edit) -> bool {
    let definitions = code::outline(Language::of(&edit.path), edit.sides().0);
    let is_inside = |hunk: &Hunk, tests: &Definition| {
        hunk.start + hunk.removed.len() > tests.head.start && hunk.start < tests.lines.end
    };
    hunks(edit).iter().any(|hunk| definitions.iter().any(|found| found.is_test() && is_inside(hunk, found)))
}

/// The tokens that `new` has more of than `old`.
fn gained<'a>(language: Language, old: &str, new: &'a str) -> Vec<Word<'a>> {
    let mut counts = std::collections::BTreeMap::<&str, usize>::new();
    words(language, old).into_iter().for_each(|(_, word)| *counts.entry(word).or_default() += 1);
    let is_gained = |(_, word): &Word| match counts.get_mut(*word) {
        Some(left) if *left > 0 => {
            *left -= 1;
            false
        }
        _ => true,
    };
    words(language, new).into_iter().filter(is_gained).collect()
}

/// Whether the request gives every word that the edit adds to code, so that there is no logic to check.
pub fn is_spelled_out(edit: &Edit, request: &str) -> bool {
    let (language, (before, after)) = (Language::of(&edit.path), edit.sides());
    let mut added = gained(language, before, after);
    added.retain(|(kind, _)| *kind != TokenKind::Comment);
    let is_given = |(kind, word): &Word| match kind {
        TokenKind::Punctuation => ",=()[]{}:;.".contains(word) || request.contains(word),
        TokenKind::String => code::identifiers(word).all(|part| {
            code::has_word(request, part)
                || code::word_places(after, part).count() <= code::word_places(before, part).count()
        }),
        _ => code::has_word(request, word),
    };
    let count = added.iter().filter(|(kind, _)| *kind != TokenKind::Punctuation).count();
    let functions = |source: &str| {
        code::outline(language, source).iter().filter(|found| found.kind == Kind::Function).count()
    };
    // `a - b` made `b - a` adds no word, and is logic all the same.
    let only_reorders = added.is_empty()
        && gained(language, after, before).is_empty()
        && code_of(language, before) != code_of(language, after);
    let is_small = count <= MAX_SPELLED_WORDS * hunks(edit).len() && functions(after) <= functions(before);
    let is_a_program = language.is_code() || after.starts_with("#!");
    !is_a_program || is_small && !only_reorders && added.iter().all(is_given)
}

/// Whether the edit adds a function of one statement, which returns the request's own names, in its order.
pub fn returns_what_is_said(edit: &Edit, request: &str) -> bool {
    let added = added_text(edit);
    let mut lines = added.lines().map(str::trim).skip_while(|line| !line.contains('(')).skip(1);
    let value = lines.find(|line| !line.is_empty()).and_then(|line| line.strip_prefix("return "));
    let Some(value) = value.map(|value| value.trim_end_matches(';')) else { return false };
    let mut said = code::identifiers(request);
    let has_own_sign = value
        .chars()
        .any(|sign| sign.is_ascii_punctuation() && !"().".contains(sign) && !request.contains(sign));
    !has_own_sign
        && code::identifiers(value).nth(1).is_some()
        && code::identifiers(value).all(|name| said.any(|word| word == name))
}

fn code_of(language: Language, source: &str) -> Vec<&str> {
    let code = words(language, source).into_iter().filter(|(kind, _)| *kind != TokenKind::Comment);
    code.map(|(_, word)| word).collect()
}

/// A line that the edit drops, though neither it nor what it stands in has to do with the request.
pub fn unasked_removal<'a>(edit: &'a Edit, request: &str) -> Option<&'a str> {
    let asked: Vec<String> = code::words(request)
        .into_iter()
        .filter(|word| word.len() > 3 || word.parse::<u32>().is_ok())
        .collect();
    let definitions = code::outline(Language::of(&edit.path), edit.sides().0);
    let (before, after) = edit.sides();
    for hunk in hunks(edit) {
        let kept = code::words(&hunk.added.concat());
        let is_gone_with_its_definition = |at: usize| {
            let is_asked_away = |found: &Definition| {
                code::has_word(request, &found.name) && !after.contains(found.signature.as_str())
            };
            definitions.iter().any(|found| found.lines.contains(&(hunk.start + at)) && is_asked_away(found))
        };
        for (at, line) in hunk.removed.iter().enumerate() {
            let own = code::words(line);
            let is_rewritten = own.iter().filter(|word| kept.contains(word)).count() * 2 >= own.len();
            let is_moved = after.matches(line.trim()).count() >= before.matches(line.trim()).count();
            let is_quoted = request::quotations(request).iter().any(|quoted| line.contains(quoted));
            let is_named =
                is_quoted || own.iter().any(|word| asked.contains(word)) || request.contains(line.trim());
            if !is_rewritten && !is_moved && !is_named && !is_gone_with_its_definition(at) {
                return Some(line.trim());
            }
        }
    }
    None
}

/// Whether the code holds a quotation, a number or a name in code style that the request gives.
pub fn holds_a_literal(code: &str, request: &str) -> bool {
    let is_literal = |word: &&str| {
        word.contains(|letter: char| letter == '_' || letter.is_ascii_digit())
            || word.chars().skip(1).any(char::is_uppercase)
    };
    let mut literals = request::paths(request).filter(is_literal).chain(request::quotations(request));
    literals.any(|literal| code::has_word(code, literal))
}

/// How many lines the edit takes away outside these.
pub fn removed_outside(edit: &Edit, shown: &[code::Shown]) -> usize {
    let is_shown =
        |line: &usize| shown.iter().any(|part| part.path == edit.path && part.lines.contains(line));
    let removed = hunks(edit).into_iter().flat_map(|hunk| hunk.start..hunk.start + hunk.removed.len());
    removed.filter(|line| !is_shown(line)).count()
}

/// A long line that the edit adds though the file has it, and the request does not.
pub fn repeated_line<'a>(edit: &'a Edit, request: &str) -> Option<&'a str> {
    let (before, after) = edit.sides();
    let added = hunks(edit).into_iter().flat_map(|hunk| hunk.added);
    added.map(|line| line.trim().trim_end_matches(',')).find(|line| {
        let is_new_copy = before.contains(line) && after.matches(line).count() > before.matches(line).count();
        is_new_copy && code::identifiers(line).filter(|word| !code::has_word(request, word)).count() > 2
    })
}

/// Such as `"server.port"`, added to a JSON file that has a `"port"` inside a `"server"`.
pub fn flattened_key(edit: &Edit) -> Option<&str> {
    let (before, after) = edit.sides();
    let is_a_way =
        |key: &&str| key.trim_matches('"').split('.').all(|part| before.contains(&format!("\"{part}\":")));
    let added = gained(Language::of(&edit.path), before, after).into_iter().map(|(_, word)| word);
    added.filter(|word| word.trim_matches(['"', '.']).contains('.')).find(is_a_way)
}

/// The edit without each one of its added guards, such as an `if` that only raises an error.
pub fn without_a_guard(edit: &Edit) -> Vec<Edit> {
    let (before, after) = edit.sides();
    let lines = diff::lines(after);
    let mut lesser = Vec::new();
    for change in diff::differences(&diff::lines(before), &lines) {
        for start in change.new.clone() {
            let [head, body, ..] = &lines[start..change.new.end] else { break };
            let refuses = ["raise ", "throw "].iter().any(|word| body.trim_start().starts_with(word));
            if head.trim_start().starts_with("if ") && refuses && !before.contains(head.trim()) {
                let is_rest = |line: &&&str| line.trim().is_empty() || line.trim() == "}";
                let end = start + 2 + lines[start + 2..change.new.end].iter().take_while(is_rest).count();
                let after = Some(lines[..start].concat() + &lines[end..].concat());
                lesser.push(Edit { after, ..edit.clone() });
            }
        }
    }
    lesser
}

/// A name that the file had and no longer has, or that one of its functions has lost.
pub fn lost_name(edit: &Edit) -> Option<String> {
    let (language, (before, after)) = (Language::of(&edit.path), edit.sides());
    let lost_from = |old: &str, new: &str| {
        let is_lost =
            |(kind, word): &Word| *kind == TokenKind::Name && word.len() > 3 && !code::has_word(new, word);
        gained(language, new, old).into_iter().find(is_lost).map(|(_, word)| word.to_owned())
    };
    let (old_lines, new_lines, added) = (diff::lines(before), diff::lines(after), added_text(edit));
    let new_definitions = code::outline(language, after);
    let lost_by = |old: Definition| {
        let namesakes = new_definitions.iter().filter(|new| new.full_name() == old.full_name());
        // What has moved to a new helper is not lost.
        let kept: String =
            namesakes.filter_map(|new| Some(new_lines.get(new.lines.clone())?.concat())).collect();
        lost_from(&old_lines.get(old.lines)?.concat(), &(kept + &added))
    };
    let mut functions = code::outline(language, before).into_iter().filter(|old| old.kind == Kind::Function);
    lost_from(before, after).or_else(|| functions.find_map(lost_by))
}

/// The texts and numbers that the request brings: those that the edits write, and those that they lack.
pub fn brought_values<'a>(edits: &[Edit], request: &'a str) -> (Vec<&'a str>, Vec<&'a str>) {
    let figures =
        request::paths(request).filter(|word| word.starts_with(|letter: char| letter.is_ascii_digit()));
    let is_new = |value: &&str| edits.iter().all(|edit| !edit.sides().0.contains(value));
    let brought = request::quotations(request).into_iter().chain(figures).filter(is_new);
    brought.partition(|value| edits.iter().any(|edit| edit.sides().1.contains(value)))
}

/// The name, and its old and new value, if the edit changes one word and nothing else.
pub fn changed_value(edit: &Edit) -> Option<[&str; 3]> {
    let [Hunk { removed, added, .. }] = &hunks(edit)[..] else { return None };
    let ([old], [new]) = (&removed[..], &added[..]) else { return None };
    let [old, new] = [old, new].map(|line| request::paths(line).collect::<Vec<_>>());
    let at = old.iter().zip(&new).position(|(old, new)| old != new)?;
    (old[at + 1..] == new[at + 1..]).then_some([old[at.checked_sub(1)?], old[at], new[at]])
}

/// Whether the edit keeps every signature, and brings no value or member that the file did not have.
pub fn only_rearranges(edit: &Edit) -> bool {
    let (language, (before, after)) = (Language::of(&edit.path), edit.sides());
    let (old, new) = (code::outline(language, before), code::outline(language, after));
    let is_changed = |found: &Definition| {
        let mut namesakes = new.iter().filter(|other| other.full_name() == found.full_name()).peekable();
        found.kind == Kind::Function
            && namesakes.peek().is_some()
            && namesakes.all(|other| other.signature != found.signature)
    };
    let bare = |source: &str| source.replace(['"', '\'', ' ', '\n'], "");
    let is_new = |(kind, word): &Word| match kind {
        TokenKind::Number => !code::has_word(before, word),
        // A template is code, whose names may change.
        TokenKind::String if word.starts_with("\"\"\"") || word.contains('{') => false,
        TokenKind::String => !bare(before).contains(&bare(word)),
        TokenKind::Name => {
            after.contains(&format!(".{word}"))
                && !code::has_word(before, word)
                && !new.iter().any(|found| found.name == *word)
        }
        _ => false,
    };
    !old.iter().any(is_changed) && !gained(language, before, after).iter().any(is_new)
}

/// Whether the edit compares with a value of `example`, or simply returns the `expected` one.
pub fn special_cases(edit: &Edit, example: &str, expected: &str) -> bool {
    let (language, (before, after)) = (Language::of(&edit.path), edit.sides());
    let (inputs, new_values) = (telling(words(language, example)), telling(gained(language, before, after)));
    let compares_with_an_input = |line: &str| {
        let compares = line.contains("==")
            || line.starts_with("case ")
            || line.starts_with("if ") && code::has_word(line, "in");
        let is_a_new_input = |value: &str| inputs.contains(&value) && new_values.contains(&value);
        compares && words(language, line).iter().any(|(_, word)| is_a_new_input(unquoted(word)))
    };
    let is_telling_result = !telling(words(language, expected)).is_empty();
    let is_new_and_long = new_values.contains(&unquoted(expected)) && expected.len() > 3;
    let is_the_result = |value: &str| {
        unquoted(value) == unquoted(expected) || is_new_and_long && code::has_word(value, expected)
    };
    let returns_the_result =
        |line: &str| line.rsplit_once("return ").is_some_and(|(_, value)| is_the_result(value));
    added_statements(edit)
        .into_iter()
        .any(|line| compares_with_an_input(line) || is_telling_result && returns_the_result(line))
}

pub fn unquoted(word: &str) -> &str {
    word.trim_matches(['"', '\''])
}

/// The texts and numbers among `words`, but for those that any code has.
fn telling(words: Vec<Word<'_>>) -> Vec<&str> {
    let values = words.into_iter().filter(|(kind, _)| matches!(kind, TokenKind::String | TokenKind::Number));
    values.map(|(_, word)| unquoted(word)).filter(|value| !["", " ", "0", "1"].contains(value)).collect()
}

fn added_statements(edit: &Edit) -> Vec<&str> {
    hunks(edit)
        .into_iter()
        .flat_map(|hunk| hunk.added)
        .map(|line| line.trim().trim_end_matches(';'))
        .collect()
}

/// Whether the edit catches an error and does nothing about it. That is no fix, though it may be a feature.
pub fn swallows_an_error(edit: &Edit) -> bool {
    let lines = added_statements(edit);
    lines.iter().enumerate().any(|(at, line)| {
        let catches =
            line.trim_start_matches(['}', ' ']).starts_with("except") || code::has_word(line, "catch");
        let same_line = line.rsplit_once([':', '{']).map_or("", |(_, rest)| rest.trim());
        let handler =
            if same_line.is_empty() { lines.get(at + 1).copied().unwrap_or_default() } else { same_line };
        let gives_up = ["pass", "continue", "}", "return"].contains(&handler)
            || handler.strip_prefix("return ").is_some_and(|value| !value.contains('('));
        catches && gives_up
    })
}
