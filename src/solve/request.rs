//! What a request holds, word for word: file names, quotations, and examples of code. It never says what the
//! request means.

use crate::code::{self, Language, TokenKind};

const MAX_EXAMPLES: usize = 3;
const MAX_VALUES: usize = 8;
const MAX_COMMAND_WORDS: usize = 10;
const MAX_EXAMINED_BYTES: usize = 16_000;
/// Words after which another word is still code, and names that need no definition.
const KEYWORDS: &str = "and as assert async await const else for from if import in is lambda let mut new not of or \
    var with True False None true false null nil undefined int str float bool len list dict NaN Infinity";

pub fn has_question_mark(request: &str) -> bool {
    request.contains(['?', '？', '؟'])
}

/// The text up to the last of these stops.
pub fn up_to_last<'a>(text: &'a str, stops: &[&str]) -> Option<&'a str> {
    let end = stops.iter().filter_map(|stop| Some(text.rfind(stop)? + stop.len())).max()?;
    Some(text[..end].trim_end())
}

/// Such as `--count`.
pub fn has_a_flag(request: &str) -> bool {
    paths(request)
        .any(|word| word.strip_prefix("--").is_some_and(|name| name.starts_with(char::is_alphabetic)))
}

/// The runs of characters that a path is made of, without a sentence's last stop.
pub fn paths(text: &str) -> impl Iterator<Item = &str> {
    let is_in_path =
        |letter: char| letter.is_alphanumeric() && letter < '\u{2E80}' || "_-./\\+[]".contains(letter);
    let runs = text.split(move |letter| !is_in_path(letter));
    runs.map(|run| run.trim_end_matches('.').trim_start_matches("./")).filter(|run| !run.is_empty())
}

/// Those that end as a known kind of file does.
pub fn file_names(text: &str) -> impl Iterator<Item = &str> {
    paths(text).filter(|path| path.contains('.') && Language::of(path) != Language::of(""))
}

/// What stands between quotation marks. An apostrophe inside a word opens nothing.
pub fn quotations(text: &str) -> Vec<&str> {
    const MARKS: [(char, char); 6] =
        [('"', '"'), ('\'', '\''), ('`', '`'), ('«', '»'), ('“', '”'), ('「', '」')];
    let (mut found, mut resume) = (Vec::new(), 0);
    for (at, letter) in text.char_indices() {
        let Some((_, closing)) = MARKS.iter().find(|(opening, _)| *opening == letter) else { continue };
        let inside = &text[at + letter.len_utf8()..];
        let is_in_a_word =
            text[..at].ends_with(|before: char| before.is_alphanumeric() && before < '\u{2E80}');
        if at >= resume
            && !is_in_a_word
            && let Some((quoted, _)) = inside.split_once(*closing)
        {
            resume = at + letter.len_utf8() + quoted.len() + closing.len_utf8();
            found.extend((!quoted.contains('\n') && !quoted.trim().is_empty()).then_some(quoted.trim()));
        }
    }
    found
}

/// Its quotations, and then its words.
pub fn phrases(text: &str) -> impl Iterator<Item = &str> {
    quotations(text).into_iter().chain(paths(text))
}

/// The value as the request writes it, if the request holds it and it is no description in words.
pub fn stated_value(request: &str, value: &str) -> Option<String> {
    let bare = value.trim().trim_end_matches('.').trim_matches(['"', '\'']);
    let quoted =
        ['\'', '"'].map(|mark| format!("{mark}{bare}{mark}")).into_iter().find(|form| request.contains(form));
    let without_spaces = |text: &str| text.replace(' ', "").replace('"', "'");
    let is_structure =
        bare.ends_with([')', ']', '}']) && without_spaces(request).contains(&without_spaces(bare));
    let is_single = !bare.contains(' ') && code::has_word(request, bare);
    quoted.or((is_structure || is_single).then(|| bare.into()))
}

/// The numbers, quotations and bracketed values of a text.
pub fn values(text: &str) -> Vec<&str> {
    let numbers = paths(text).filter(|word| word.starts_with(|first: char| first.is_ascii_digit()));
    let group = |(at, _): (usize, &str)| Some(&text[at + 1..][..group_length(&text[at + 1..])?]);
    // Without a key, braces hold a placeholder.
    let maps = text.match_indices(" {").filter_map(group).filter(|map| map.contains(':'));
    let lists = text.match_indices(" [").filter_map(group).chain(maps);
    let mut values: Vec<&str> = lists.chain(quotations(text)).chain(numbers).take(MAX_VALUES).collect();
    values.dedup();
    values
}

/// The arguments that it writes as `name=value`: each name, and the text that starts with its value.
pub fn options(text: &str) -> impl Iterator<Item = (&str, &str)> {
    code::identifiers(text).filter_map(move |name| {
        let (before, after) = text.split_at(code::offset_in(text, name));
        let value = after[name.len()..].strip_prefix('=')?;
        (before.ends_with(['(', ' ', ',', '`']) && !value.starts_with(['=', ' '])).then_some((name, value))
    })
}

/// A call that the request shows, with the statements that come before it.
#[derive(Debug, PartialEq)]
pub struct Snippet {
    pub setup: String,
    pub call: String,
}

/// The calls whose result the request may be about.
pub fn snippets(request: &str, language: Language) -> Vec<Snippet> {
    let (mut statements, mut snippets): (Vec<String>, Vec<Snippet>) = Default::default();
    // A call on a line of code is a statement for what follows, until something follows it.
    let mut last_call: Option<Snippet> = None;
    let mut open = String::new();
    for line in crate::text::head(request, MAX_EXAMINED_BYTES).lines() {
        let prompted =
            [">>> ", "... ", "> "].iter().find_map(|prompt| line.trim_start().strip_prefix(prompt));
        let line = std::mem::take(&mut open) + prompted.unwrap_or(line);
        let (bare, comment) = without_comment(&line, language);
        if !is_code(bare, language) {
            snippets.extend(last_call.take());
            let imports = quotations(&line).into_iter().filter(|quoted| is_import(quoted));
            statements.extend(imports.map(String::from));
            let setup = statements.join("\n");
            snippets
                .extend(inline_calls(&line).map(|call| Snippet { setup: setup.clone(), call: call.into() }));
            continue;
        }
        if bare.matches(['(', '[', '{']).count() > bare.matches([')', ']', '}']).count() {
            open = format!("{bare}\n");
            continue;
        }
        let (before, last) = match bare.trim_end_matches(';').rsplit_once("; ") {
            Some((before, last)) if is_expression(last, language) => (Some(before), last),
            _ => (None, bare.trim_end_matches(';')),
        };
        statements.extend(before.map(String::from));
        let is_call = is_expression(last, language) && !bare.starts_with([' ', '\t']);
        last_call = is_call.then(|| Snippet { setup: statements.join("\n"), call: last.into() });
        if !comment.is_empty() {
            snippets.extend(last_call.take());
        }
        statements.push(if before.is_some() { last } else { bare }.into());
    }
    snippets.extend(last_call);
    snippets.retain(|snippet| unset_argument(&snippet.setup, &snippet.call, language).is_none());
    snippets.dedup_by(|later, earlier| later.call == earlier.call);
    snippets.truncate(MAX_EXAMPLES);
    snippets
}

fn is_keyword(word: &str) -> bool {
    crate::text::words::is_among(word, KEYWORDS)
}

fn is_import(text: &str) -> bool {
    let words: Vec<&str> = text.split(' ').collect();
    matches!(words[..], ["import", _] | ["from", _, "import", ..])
}

pub type Word<'a> = (TokenKind, &'a str);

pub fn words(language: Language, source: &str) -> Vec<Word<'_>> {
    code::tokens(language, source).into_iter().map(|token| (token.kind, &source[token.span])).collect()
}

fn without_comment(line: &str, language: Language) -> (&str, &str) {
    let comment = code::tokens(language, line).into_iter().rfind(|token| token.kind == TokenKind::Comment);
    let (code, comment) = line.split_at(comment.map_or(line.len(), |comment| comment.span.start));
    (code.trim_end(), comment)
}

/// In a sentence, words follow each other with nothing between them. In code they do not.
fn is_code(line: &str, language: Language) -> bool {
    let tokens = words(language, line);
    let is_value = |(kind, word): (TokenKind, &str)| kind != TokenKind::Punctuation && !is_keyword(word);
    let is_definition =
        ["def ", "class ", "function ", "return "].iter().any(|word| line.trim_start().starts_with(word));
    let mut pairs = tokens.windows(2).skip(usize::from(is_definition));
    let has_prose = pairs.any(|pair| (is_value(pair[0]) || pair[0].1 == ")") && is_value(pair[1]));
    let is_chinese = |word: &str| word.contains(|letter| letter >= '\u{2E80}');
    let is_foreign = tokens.iter().any(|(kind, word)| *kind != TokenKind::String && is_chinese(word));
    let has_code_signs = line.contains(['(', '=', '[']) || is_definition || is_import(line.trim());
    has_code_signs && !has_prose && !is_foreign && !line.ends_with(['.', '?', '`'])
}

/// Not an assignment, an import or the head of a block.
fn is_expression(statement: &str, language: Language) -> bool {
    let mut depth = 0;
    let assigns = words(language, statement).into_iter().any(|(_, word)| {
        depth += i32::from(["(", "[", "{"].contains(&word)) - i32::from([")", "]", "}"].contains(&word));
        depth == 0 && word == "="
    });
    let first = code::identifiers(statement).next().unwrap_or_default();
    let is_statement = is_keyword(first)
        && !statement.starts_with(&format!("{first}("))
        && !["new", "await"].contains(&first);
    !assigns && !is_statement && !statement.ends_with([':', '{']) && !statement.starts_with('@')
}

/// The calls of `name` in any text that need nothing before them.
pub fn calls_of<'a>(name: &str, text: &'a str, language: Language) -> Vec<&'a str> {
    let start =
        |at: usize| text[..at].trim_end_matches(|letter| code::is_word_letter(letter) || letter == '.').len();
    let calls = code::word_places(text, name)
        .filter_map(|at| Some(&text[start(at.start)..at.end + group_length(&text[at.end..])?]));
    let stands_alone = |call: &&str| unset_argument("", call, language).is_none();
    calls.filter(|call| call.ends_with(')') && !call.starts_with('.')).filter(stands_alone).collect()
}

/// Calls inside a sentence, such as `parse('1.4').major`, each with all that is chained to it.
fn inline_calls(sentence: &str) -> impl Iterator<Item = &str> {
    let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || "_.:$".contains(letter);
    let mut rest = sentence;
    std::iter::from_fn(move || {
        loop {
            let opening = rest.find('(')?;
            let start = rest[..opening].trim_end_matches(is_in_name).len();
            let mut end = opening;
            while start < opening
                && let Some(length) = group_length(&rest[end..])
            {
                end += length;
                if rest[end..].starts_with('.') {
                    end = rest.len() - rest[end..].trim_start_matches(is_in_name).len();
                }
            }
            let call = rest[start..end].trim_matches(['.', ':']);
            rest = &rest[end.max(opening + 1)..];
            if end > opening {
                return Some(call);
            }
        }
    })
}

/// The bytes of the bracket that opens `text`, with all that it holds.
pub fn group_length(text: &str) -> Option<usize> {
    if !text.starts_with(['(', '[', '{']) {
        return None;
    }
    let (mut depth, mut quote) = (0, None);
    for (at, letter) in text.char_indices() {
        match (quote, letter) {
            (Some(open), _) if open == letter => quote = None,
            (Some(_), _) => {}
            (None, '"' | '\'') => quote = Some(letter),
            (None, '(' | '[' | '{') => depth += 1,
            (None, ')' | ']' | '}') if depth == 1 => return Some(at + 1),
            (None, ')' | ']' | '}') => depth -= 1,
            _ => {}
        }
    }
    None
}

/// The call without its argument `name=…` or `name: …`.
pub fn without_argument(call: &str, name: &str) -> Option<String> {
    let place =
        code::word_places(call, name).find(|at| call[at.end..].trim_start().starts_with(['=', ':']))?;
    let (before, mut rest) = call.split_at(place.start);
    while !rest.starts_with([',', ')', '}']) {
        let quoted = rest.strip_prefix(['"', '\'']).and_then(|inside| Some(inside.find(&rest[..1])? + 2));
        rest = &rest[quoted.or(group_length(rest)).unwrap_or(rest.chars().next()?.len_utf8())..];
    }
    Some(match rest.strip_prefix(',') {
        Some(others) => format!("{before}{}", others.trim_start()),
        None => format!("{}{rest}", before.trim_end().trim_end_matches(',')),
    })
}

/// An argument that no earlier line sets. `area(3)` is an example, but `area(radius)` is a signature.
pub fn unset_argument<'a>(setup: &str, call: &'a str, language: Language) -> Option<&'a str> {
    let is_unset = |three: &&[(TokenKind, &str)]| {
        let (kind, name) = three[1];
        let stands_alone = ["(", ","].contains(&three[0].1) && [")", ","].contains(&three[2].1);
        let is_set = is_keyword(name) || name.starts_with(char::is_uppercase) || code::has_word(setup, name);
        kind == TokenKind::Name && stands_alone && !is_set
    };
    words(language, call).windows(3).find(is_unset).map(|three| three[1].1)
}

/// The ways in which a command in the request may end, since nothing marks that in a sentence. It starts with an
/// installed program and then something of the project's, or it is all of a quotation.
pub fn commands(
    request: &str,
    is_program: &dyn Fn(&str) -> bool,
    is_file: &dyn Fn(&str) -> bool,
) -> Vec<String> {
    let starts_with_program = |text: &&str| text.split_once(' ').is_some_and(|(first, _)| is_program(first));
    let is_between_ticks = |quoted: &&str| request.contains(&format!("`{quoted}`"));
    let typed = request.lines().filter_map(|line| line.trim().strip_prefix("$ "));
    let mut whole = quotations(request).into_iter().filter(is_between_ticks).chain(typed);
    if let Some(command) = whole.find(starts_with_program) {
        return vec![command.into()];
    }
    for line in crate::text::head(request, MAX_EXAMINED_BYTES).lines() {
        let words: Vec<&str> = line.split(' ').collect();
        let runs_a_file = |pair: &[&str]| {
            let file = pair[1].trim_end_matches([',', '.', ':']);
            (is_file(file) && Language::of(file).is_code() || file == "-m") && is_program(pair[0])
        };
        if let Some(start) = words.windows(2).position(runs_a_file) {
            let ends = start + 2..=words.len().min(start + MAX_COMMAND_WORDS);
            return ends
                .map(|end| words[start..end].join(" ").trim_end_matches([',', '.', ':']).into())
                .collect();
        }
    }
    Vec::new()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(request: &str) -> Vec<(String, String)> {
        snippets(request, Language::Python).into_iter().map(|snippet| (snippet.setup, snippet.call)).collect()
    }

    #[test]
    fn examples_are_found_in_sentences_sessions_and_blocks() {
        for (request, setup, call) in [
            ("It's odd: Box.of('a (b').size() gives 3 (not 4).", "", "Box.of('a (b').size()"),
            ("调用 total([1, 2]) 应该返回 3。", "", "total([1, 2])"),
            (">>> b = Box()\n>>> b.put(1)\n>>> len(b)\n0\nI expected 1.", "b = Box()\nb.put(1)", "len(b)"),
            ("Stale:\n```python\nb = Box(); b[1] = 2\nb[1]  # 2, not 0\n```", "b = Box(); b[1] = 2", "b[1]"),
            ("mean([1,\n  2])\nThat gives 1.", "", "mean([1,\n  2])"),
            ("With `from geo import area`, area(2) fails.", "from geo import area", "area(2)"),
        ] {
            assert_eq!(found(request), [(setup.into(), call.into())], "{request}");
        }
        assert_eq!(found("Add area(radius), which squares it (roughly)."), []);
    }

    #[test]
    fn an_argument_is_taken_out_of_a_call() {
        for (call, plain) in [
            ("f(1, new='a,)')", Some("f(1)")),
            ("f(new=[1, 2], b=é)", Some("f(b=é)")),
            ("f('x', {a: 1, new: g(2)})", Some("f('x', {a: 1})")),
            ("f(new=1", None),
            ("f(renew=1)", None),
        ] {
            assert_eq!(without_argument(call, "new").as_deref(), plain);
        }
    }

    #[test]
    fn a_value_counts_only_as_the_request_states_it() {
        let request = "J'attends 'a b', pas 14, ni [1, 2], and never a long list";
        let stated =
            ["a b", "14", "[1,2]", "1", "4", "a long list"].map(|value| stated_value(request, value));
        assert_eq!(
            stated.each_ref().map(Option::as_deref),
            [Some("'a b'"), Some("14"), Some("[1,2]"), Some("1"), None, None]
        );
    }

    #[test]
    fn damaged_requests_give_only_what_they_hold() {
        let samples =
            ["é f('(', [1]).g(2). «a» `x y`\n>>> a = (\n1); b(a)  # 说 \"c\"\nsh a.sh -m".as_bytes()];
        crate::formats::mutation::each(&samples, 1500, |bytes| {
            let request = String::from_utf8_lossy(bytes);
            assert!(quotations(&request).iter().all(|quoted| request.contains(quoted)));
            assert!(commands(&request, &|_| true, &|_| true).iter().all(|command| request.contains(command)));
            assert!(snippets(&request, Language::Python).len() <= MAX_EXAMPLES);
        });
    }
}
