//! Allow and deny rules: the starts of commands that the user has approved or forbidden ahead of time.

use std::path::Path;

use super::forms::{self, Match};
use super::git;
use super::syntax::{self, Dialect, Invocation, Word, texts};
use crate::text::words::is_among;

/// Variables that change how a program reports, but not which code runs.
const HARMLESS_VARIABLES: &str = "CI TERM TZ LANG LC_ALL COLUMNS NO_COLOR FORCE_COLOR CLICOLOR CARGO_TERM_COLOR \
    RUST_BACKTRACE RUST_LOG PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE PYTHONHASHSEED NODE_ENV DEBUG";

/// The command without what leads it and gives it no more power: `timeout 20`, `time`, `NO_COLOR=1`.
pub fn essence(mut words: &[Word]) -> &[Word] {
    let is_duration = |word: &str| {
        word.trim_end_matches(['s', 'm', 'h']).bytes().all(|byte| b"0123456789.".contains(&byte))
    };
    // A path could make a program load its translations or its terminal's description from the project.
    let is_harmless = |word: &str| {
        word.split_once('=')
            .is_some_and(|(name, value)| is_among(name, HARMLESS_VARIABLES) && !value.contains('/'))
    };
    loop {
        words = match texts(&words[..words.len().min(3)])[..] {
            ["timeout", duration, _] if is_duration(duration) && Dialect::NATIVE == Dialect::Posix => {
                &words[2..]
            }
            ["time" | "env" | "nice", next, ..] if !next.starts_with('-') => &words[1..],
            [first, _, ..] if is_harmless(first) => &words[1..],
            _ => return words,
        };
    }
}

/// Whether the rule, such as `cargo test`, covers the command when it runs in `folder`.
pub fn covers(rule: &str, command: &[Word], folder: &Path) -> bool {
    let Some(script) = syntax::parse(rule, Dialect::NATIVE) else { return false };
    let [rule] = &script.segments[..] else { return false };
    let rule = essence(&rule.words);
    let uses = [rule, command].map(|words| forms::recognise(&texts(words)));
    // A rule for a harmless form does not stretch to the same program's other uses.
    !rule.is_empty()
        && texts(essence(command)).starts_with(&texts(rule))
        && !matches!(uses, [Match::Listed(_), Match::OtherUse])
        && (git::is_risky(rule, folder) || !git::is_risky(command, folder))
}

/// Whether a deny rule names the command. Unlike an allow rule it errs towards matching: its words may come anywhere
/// among the arguments, so `git push` also stops `git -C app push`.
pub fn denies(rule: &str, command: &Invocation) -> bool {
    let rules = syntax::invocations(rule, Dialect::NATIVE).unwrap_or_default();
    let has = |wanted: &Word| command.arguments.iter().any(|word| word.text == wanted.text);
    rules.last().is_some_and(|rule| rule.program == command.program && rule.arguments.iter().all(has))
}

/// The rule that "always" would add: the command up to its first operand, such as `cargo test`.
pub fn suggest(command: &[Word], folder: &Path) -> Option<String> {
    let words = texts(command);
    let quoted = |words: &[&str]| {
        let quoted: Vec<_> = match Dialect::NATIVE {
            Dialect::Posix => words.iter().map(|word| crate::text::quote(word)).collect(),
            Dialect::Cmd => words.iter().map(|word| word.to_string()).collect(),
        };
        quoted.join(" ")
    };
    if git::is_risky(command, folder) {
        return None;
    }
    // The prefix of `timeout 5 make` or `git -C a log` would cover any command at all.
    let invocation = syntax::invocations(&quoted(&words), Dialect::NATIVE)?.pop()?;
    let is_direct =
        invocation.arguments.len() + 1 == words.len() && words.get(1).is_none_or(|next| *next != "-C");
    let is_operand = |word: &&str| !word.starts_with('-') && !is_among(word, "run exec");
    let operand = if is_direct { words.iter().skip(1).position(is_operand) } else { None };
    let length = operand.map_or(words.len(), |index| index + 2);
    [quoted(&words[..length]), quoted(&words)].into_iter().find(|rule| covers(rule, command, folder))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<Word> {
        syntax::parse(line, Dialect::Posix).unwrap().segments.remove(0).words
    }

    #[test]
    fn a_rule_covers_whole_words_and_no_more_than_it_says() {
        for (rule, line, expected) in [
            ("cargo test", "cargo  'test' --all", true),
            ("cargo test", "cargo testify", false),
            ("cargo test", "A=1 cargo test", false),
            ("", "ls", false),
            ("sort", "sort -o a b", false),
            ("sort -o", "sort -o a b", true),
            ("git branch", "git branch -D a", false),
            ("git", "git branch a", true),
            ("git", "git diff --output=a", false),
            ("git checkout", "git checkout main", true),
            ("git checkout", "git checkout .", false),
            ("git reset --hard", "git reset --hard HEAD", true),
        ] {
            assert_eq!(covers(rule, &words(line), ".".as_ref()), expected, "{rule}: {line}");
        }
    }

    #[test]
    fn always_proposes_a_narrow_prefix() {
        for (line, expected) in [
            ("cargo test --all", Some("cargo test")),
            ("npm run build x", Some("npm run build")),
            ("python3 -m pytest a", Some("python3 -m pytest")),
            ("rm -rf 'a b' c", Some("rm -rf 'a b'")),
            ("timeout 5 make all", Some("timeout 5 make all")),
            ("sh -c 'a; b'", Some("sh -c 'a; b'")),
            ("git reset --hard", None),
        ] {
            assert_eq!(suggest(&words(line), ".".as_ref()).as_deref(), expected, "{line}");
        }
    }
}
