//! Tests on real code: outlines against real parsers, and replies made by mutating real definitions.

use std::ops::Range;
use std::path::Path;

use super::lexer::Token;
use super::*;
use crate::formats::mutation::{self, Random};
use crate::text::diff;

const FORMS: [&str; 6] = ["definition", "in its class", "whole file", "diff", "search and replace", "elided"];

struct Sample {
    path: String,
    text: String,
    language: Language,
}

fn samples(folder: &Path) -> Vec<Sample> {
    let mut found = Vec::new();
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let as_shown = |text: String| text.trim_start_matches('\u{FEFF}').replace("\r\n", "\n");
    for path in paths.into_iter().filter(|path| !path.is_symlink()) {
        let (name, language) = (path.to_string_lossy().into(), Language::of(&path.to_string_lossy()));
        if path.is_dir() {
            found.extend(samples(&path));
        } else if let Ok(text) = std::fs::read_to_string(&path).map(as_shown)
            && !language.tag().is_empty()
            && language.is_code()
            && text.ends_with('\n')
        {
            found.push(Sample { path: name, text, language });
        }
    }
    found
}

fn published() -> String {
    std::env::var("CODE_SAMPLES").expect("see .ci/steps/code.sh")
}

/// A file after a change to, or beside, one of its definitions.
struct Mutant {
    text: String,
    /// The lines of the changed or added definition.
    lines: Range<usize>,
    request: String,
    /// The definition that the model is shown, and the class that the new text stands in.
    shown: Range<usize>,
    class: Option<Definition>,
}

fn mutate(sample: &Sample, random: &mut Random) -> Option<Mutant> {
    let (text, language, all) = (&sample.text, sample.language, outline(sample.language, &sample.text));
    let class_of = |inner: &Definition| inner.parent.map(|parent| all[parent].clone());
    let is_usable = |found: &&Definition| {
        found.kind == Kind::Function
            && found.lines.end > found.head.end
            && class_of(found).is_none_or(|class| class.kind == Kind::Type)
    };
    let functions: Vec<&Definition> = all.iter().filter(is_usable).collect();
    let (chosen, lines) = (*functions.get(random.below(functions.len()))?, diff::lines(text));
    let offset = |line: usize| lines[..line].iter().map(|line| line.len()).sum::<usize>();
    let body = offset(chosen.head.end)..offset(chosen.lines.end);
    let mut pick = |kind: TokenKind| {
        let is_plain = |token: &Token| {
            token.span.len() > 3
                && !crate::text::words::is_among(
                    &text[token.span.clone()],
                    "else elif elsif except finally catch rescue ensure when done esac then class module struct enum function",
                )
        };
        let fitting: Vec<Token> = tokens(language, text)
            .into_iter()
            .filter(|token| token.kind == kind && body.contains(&token.span.start) && is_plain(token))
            .collect();
        fitting.get(random.below(fitting.len())).map(|token| token.span.clone())
    };
    let (name, string) = (pick(TokenKind::Name)?, pick(TokenKind::String));
    let replaced = |span: Range<usize>, new: &str| [&text[..span.start], new, &text[span.end..]].concat();
    let changed = |text: String, growth: isize| Mutant {
        text,
        lines: chosen.lines.start..chosen.lines.end.saturating_add_signed(growth),
        request: format!("Fix {}", chosen.full_name()),
        shown: chosen.lines.clone(),
        class: class_of(chosen),
    };
    let copy = [&text[offset(chosen.head.start)..name.start], "mutated", &text[name.end..body.end]].concat();
    let added = |after: &Definition, copy: String, request: String| Mutant {
        lines: after.lines.end + 1..after.lines.end + 1 + copy.lines().count(),
        text: replaced(offset(after.lines.end)..offset(after.lines.end), &format!("\n{copy}")),
        request,
        shown: class_of(after).map_or(after.lines.clone(), |class| class.lines),
        class: class_of(after),
    };
    let last_of = |parent: Option<usize>| all.iter().rfind(|member| member.parent == parent);
    let line = text[..name.start].matches('\n').count();
    let mutant = match random.below(6) {
        0 => changed(replaced(name, "mutated"), 0),
        1 => {
            let span = string?;
            let (quoted, middle) = (&text[span.clone()], span.start.midpoint(span.end));
            let is_plain = quoted.starts_with(['"', '\'']) && !quoted.contains(['\\', '\n']);
            (is_plain && text.is_char_boundary(middle)).then(|| changed(replaced(middle..middle, " "), 0))?
        }
        2 => changed(
            replaced(offset(line)..offset(line), &format!("{}mutated(1);\n", indentation(lines[line]))),
            1,
        ),
        3 if line + 1 < chosen.lines.end && line > chosen.head.end => {
            changed(replaced(offset(line)..offset(line + 1), ""), -1)
        }
        4 if language.has_overloads() && chosen.parent.is_some() && !copy.contains("()") => {
            let overload =
                copy.replacen(&format!("{}(", chosen.name), &format!("{}(Mutated extra, ", chosen.name), 1);
            added(
                last_of(chosen.parent)?,
                Some(overload).filter(|overload| *overload != copy)?,
                format!("Overload {}", chosen.full_name()),
            )
        }
        5 => {
            let lacks_it = |other: &&&Definition| {
                other.parent.is_some()
                    && !all.iter().any(|member| member.owner == other.owner && member.name == chosen.name)
                    && indentation(lines[other.head.start]) == indentation(lines[chosen.head.start])
            };
            let other = functions
                .iter()
                .find(lacks_it)
                .filter(|_| chosen.parent.is_some() && chosen.decorators.is_empty())?;
            let class = class_of(other).filter(|class| !class.signature.contains(" for "))?;
            added(last_of(other.parent)?, copy, format!("Add {} to {}", chosen.name, class.name))
        }
        _ => return None,
    };
    // The mutant must still be code with that definition in it.
    let is_whole = outline(language, &mutant.text)
        .iter()
        .any(|found| found.name == chosen.name && found.lines == mutant.lines);
    (is_whole && syntax_fault(language, &mutant.text).is_none()).then_some(mutant)
}

/// The change as a model would write it. `None` when this form cannot say it.
fn render(sample: &Sample, mutant: &Mutant, form: &str, random: &mut Random) -> Option<String> {
    let (old, new) = (diff::lines(&sample.text), diff::lines(&mutant.text));
    let change = diff::differences(&old, &new).into_iter().next()?;
    let definition = new[mutant.lines.clone()].concat();
    Some(match form {
        "definition" => {
            let margin = indentation(new[mutant.lines.start]);
            let can_move = definition
                .lines()
                .all(|line| line.is_empty() || line.starts_with(margin) && !line.trim().is_empty());
            let has_long_string = tokens(sample.language, &definition).iter().any(|token| {
                token.kind == TokenKind::String && definition[token.span.clone()].contains('\n')
            });
            let moved =
                definition.split_inclusive('\n').map(|line| line.strip_prefix(margin).unwrap_or(line));
            if can_move && !has_long_string && random.below(2) == 0 {
                moved.collect()
            } else {
                definition.clone()
            }
        }
        "in its class" => {
            let class = mutant.class.as_ref()?;
            let closer = if sample.language == Language::Python { "" } else { old[class.lines.end - 1] };
            [&old[class.head.clone()].concat(), &definition, closer].concat()
        }
        "whole file" => mutant.text.clone(),
        "diff" => diff::unified("sample", &sample.text, &mutant.text).split_inclusive('\n').skip(2).collect(),
        "search and replace" => {
            let (start, after) = (change.old.start.saturating_sub(3), (old.len() - change.old.end).min(3));
            let (search, replace) =
                (old[start..change.old.end + after].concat(), new[start..change.new.end + after].concat());
            format!("<<<<<<< SEARCH\n{search}=======\n{replace}>>>>>>> REPLACE\n")
        }
        _ => {
            let source = source::Source::new(sample.language, &mutant.text);
            let head = outline(sample.language, &mutant.text)
                .into_iter()
                .find(|found| found.lines == mutant.lines)?
                .head;
            let kept =
                change.new.start.saturating_sub(3).max(head.end)..(change.new.end + 3).min(mutant.lines.end);
            let is_cut_inside = [kept.start, kept.end]
                .iter()
                .any(|&line| source.lines.get(line).is_some_and(|line| line.inside.is_some()));
            let elision = format!(
                "{}{} ... existing code ...\n",
                indentation(new[head.end]),
                sample.language.grammar().comment
            );
            let last = mutant.lines.end - usize::from(sample.language != Language::Python);
            let above = if kept.start > head.end { elision.as_str() } else { "" };
            let below = if kept.end < last {
                elision.clone() + &new[last..mutant.lines.end].concat()
            } else {
                new.get(kept.end..mutant.lines.end)?.concat()
            };
            let is_change = mutant.shown.start == mutant.lines.start && !is_cut_inside;
            is_change.then(|| {
                [&new[mutant.lines.start..head.end].concat(), above, &new[kept].concat(), &below].concat()
            })?
        }
    })
}

/// Places this many replies, as many in each language. Each must give its mutant or be refused.
fn place_mutants(mut samples: Vec<Sample>, cases: usize, seed: u64) {
    samples
        .retain(|sample| sample.text.len() < 60_000 && syntax_fault(sample.language, &sample.text).is_none());
    samples.sort_by_key(|sample| sample.language as usize);
    let languages: Vec<&[Sample]> = samples.chunk_by(|left, right| left.language == right.language).collect();
    let (mut random, mut done, mut refused, mut wrong) = (Random(seed), 0, 0, 0);
    while done < cases {
        let of_language = languages[done % languages.len()];
        let (sample, form) =
            (&of_language[random.below(of_language.len())], FORMS[random.below(FORMS.len())]);
        let Some(mutant) = mutate(sample, &mut random) else { continue };
        let Some(piece) = render(sample, &mutant, form, &mut random) else { continue };
        let lines = if form == "whole file" { 0..sample.text.lines().count() } else { mutant.shown.clone() };
        let (shown, read) =
            ([Shown { path: sample.path.clone(), lines }], |_: &str| Some(sample.text.clone()));
        let outcome = place(
            &format!("`````\n{piece}`````\n"),
            &Scene { read: &read, shown: &shown, request: &mutant.request },
        );
        let outcome =
            outcome.map(|edits| edits.into_iter().find_map(|edit| edit.after).unwrap_or(sample.text.clone()));
        let case = format!("{form}, {}:{}, {}", sample.path, mutant.lines.start + 1, mutant.request);
        match &outcome {
            Ok(text) if *text == mutant.text => {}
            Ok(text) => println!("WRONG {case}\n{}", diff::unified("", &mutant.text, text)),
            Err(question) => println!("refused {case}: {}", question.replace(&sample.path, "it")),
        }
        (done, refused) = (done + 1, refused + usize::from(outcome.is_err()));
        wrong += usize::from(outcome.is_ok_and(|text| text != mutant.text));
    }
    println!("{cases} cases in {} languages: {wrong} wrong, {refused} refused", languages.len());
    assert!(wrong == 0 && refused * 50 <= cases);
}

#[test]
#[ignore = "needs .ci/steps/code.sh"]
fn mutants_of_published_code_land_exactly_or_are_refused() {
    let number = |name: &str| std::env::var(name).ok().and_then(|number| number.parse::<usize>().ok());
    let (cases, seed) = (number("CODE_CASES").unwrap_or(1000), number("CODE_SEED").unwrap_or(1));
    place_mutants(samples(published().as_ref()), cases, seed as u64);
}

#[test]
#[ignore = "needs .ci/steps/code.sh"]
fn outlines_agree_with_real_parsers() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/code/parsers.py");
    let output = std::process::Command::new("python3").args([script, &published()]).output().unwrap();
    let listing = String::from_utf8(output.stdout).unwrap();
    let rows: Vec<Vec<&str>> = listing.lines().map(|row| row.split('\t').collect()).collect();
    let mut missed = 0;
    for rows in rows.chunk_by(|left, right| left[0] == right[0]) {
        let (language, text) =
            (Language::of(rows[0][0]), crate::text::decode(&std::fs::read(rows[0][0]).unwrap()).into_owned());
        assert_eq!(syntax_fault(language, &text), None, "{}", rows[0][0]);
        let found = outline(language, &text);
        for row in rows.iter().filter(|row| {
            !found.iter().any(|ours| ours.name == row[1] && ours.lines.end.to_string() == row[2])
        }) {
            println!("missed {row:?}");
            missed += 1;
        }
    }
    println!("{missed} of {} functions missed", rows.len());
    assert!(rows.len() > 3000 && missed * 200 <= rows.len());
}

#[test]
fn damaged_files_and_replies_never_panic() {
    let texts = [
        (
            "a.py",
            "import a\n@b(1)\nclass A(B):\n    '''c'''\n    def f(self, x):\n        # ...\n        return f'{x:>{y}}'\n",
        ),
        (
            "a.tsx",
            "export default class A<T> {\n  f = () => <a b={`${c}`}>d</a>;\n  get g() {\n    return /e/;\n  }\n}\n",
        ),
        (
            "a.rs",
            "#[a]\nimpl<'a> B for C<'a> {\n    /* d */\n    fn f(&self) {\n        r#\"e\"#; 'f'\n    }\n}\n",
        ),
        (
            "a.cpp",
            "#define A 1\nnamespace b {\nint C<T>::operator()(int d)\n{\n  R\"(e)\";\n}\ntypedef struct {} f;\n}\n",
        ),
        ("a.go", "const (\n\tA = 1\n)\nfunc (b *B) F() {\n\t`c`\n}\n"),
        ("a.rb", "class A\n  def self.f?\n    <<~B + %w(c)\n      d\n    B\n  end\nend\n"),
        ("a.json", "{\n  \"a\": [..., 1],\n  \"b\": {\"c\": null}\n}\n"),
        ("a.toml", "a = 1\n[b]\nc = '''\nd'''\n[[e]]\n"),
        ("a.yml", "a:\n  b: 1\n  c:\n  - d\n"),
        ("a.md", "# A\n\nB\n===\n@@ -1 +1 @@\n-a\n+b\n<<<<<<< SEARCH\nB\n=======\nC\n>>>>>>> REPLACE\n"),
        ("a.txt", "--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n a\n-b\n+c\na\nb\n"),
    ];
    let rounds = std::env::var("CODE_CASES").map_or(300, |number| number.parse().unwrap());
    for (path, text) in texts {
        mutation::each(&[text.as_bytes()], rounds, |bytes| {
            let (damaged, language) = (String::from_utf8_lossy(bytes), Language::of(path));
            assert!(
                outline(language, &damaged)
                    .iter()
                    .all(|found| found.lines.start <= found.head.start && found.head.end <= found.lines.end)
            );
            assert!(
                references(language, &damaged, "f").iter().all(|found| &damaged[found.bytes.clone()] == "f")
            );
            let mut ranker = Ranker::new(&damaged);
            ranker.add(path, bytes);
            assert!(ranker.hits(3, &|_| Some(damaged.to_string())).len() <= 3);
            for (old, piece) in [(text, &*damaged), (&*damaged, text)] {
                let shown = [Shown { path: path.into(), lines: bytes.len() % 5..bytes.len() % 11 }];
                let edits = place(
                    &format!("```\n{piece}\n```"),
                    &Scene { read: &|_| Some(old.into()), shown: &shown, request: "f" },
                );
                assert!(edits.iter().flatten().all(|edit| edit.before != edit.after));
            }
        });
    }
}
