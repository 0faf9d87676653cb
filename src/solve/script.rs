//! A new script: what it must know of the project, how it is tried, and when its output counts.

use super::excerpt::Excerpt;
use super::goal::{Goal, Search, Verdict};
use super::imports::module_of;
use super::view::Aim;
use super::{Solver, judge};
use crate::checks::{Evidence, Example, PYTHON, Standing};
use crate::code::{self, Edit, Language};
use crate::gate::Failure;
use crate::text;

const INTERPRETERS: [(&str, &str); 5] =
    [(".py", PYTHON), (".js", "node"), (".mjs", "node"), (".sh", "sh"), (".rb", "ruby")];
const MAX_OUTPUT_BYTES: usize = 300;

/// The command that runs it.
pub fn command(path: &str) -> Option<Example> {
    let (_, program) = INTERPRETERS.iter().find(|(ending, _)| path.ends_with(ending))?;
    Some(Example::command(&format!("{program} {}", text::quote(path))))
}

impl Solver<'_> {
    /// `data` is the first lines of the files that the request names.
    pub fn brief_for_script(&self, path: &str, data: &[Excerpt]) -> String {
        let language = Language::of(path);
        let has_csv = data.iter().any(|part| part.path.to_lowercase().ends_with(".csv"));
        let hint = match language {
            // Left to count columns, a small model takes the wrong one, or the header for data.
            Language::Python if has_csv => "Read the rows with csv.DictReader, whose values are text.".into(),
            _ if has_csv => "The table's first row names its columns, and is no data.".into(),
            _ => self.way_to_the_project(language).unwrap_or_default(),
        };
        format!("Keep it short, install nothing, and print the result. {hint}").trim_end().into()
    }

    /// How a script reaches the function that is most like the request.
    fn way_to_the_project(&self, language: Language) -> Option<String> {
        let main = self.places(Aim::Functions, &self.request, &[]).into_iter().next()?;
        let head = main.text.lines().next()?.trim();
        let way = match (language, main.language()) {
            (Language::Python, Language::Python) => {
                format!("from {} import {}", module_of(&main.path), main.name.split('.').next()?)
            }
            (Language::JavaScript, Language::JavaScript) => format!("require('./{}')", main.path),
            _ => return None,
        };
        let is_named = self.names(main.own_name());
        let which = if is_named { format!(", which has `{head}`") } else { String::new() };
        Some(format!("If it needs this project's code, it gets that with `{way}`{which}."))
    }

    /// A script that reads its command line is tried with arguments, which the model gives once.
    pub fn give_arguments(&mut self, search: &mut Search, edits: &[Edit]) -> Result<(), Failure> {
        let (Goal::Script(example), Some(path)) = (&mut search.goal, &search.steps[0].target) else {
            return Ok(());
        };
        let source: String = edits.iter().map(judge::added_text).collect();
        let reads_arguments =
            ["argv", "argparse", "ARGV", "$1", "$@"].iter().any(|sign| source.contains(sign));
        if !reads_arguments || command(path).as_ref() != Some(example) {
            return Ok(());
        }
        let question = format!("Which arguments go after `{}` to try it?", example.call);
        let arguments = self.aside(|solver| solver.type_in(&question, "arguments"))?;
        let after_its_name = arguments.rsplit(path.as_str()).next().unwrap_or_default();
        for word in after_its_name.split([' ', ',']).filter(|word| !word.is_empty()) {
            example.call += &format!(" {}", text::quote(word.trim_matches(['"', '\''])));
        }
        Ok(())
    }
}

/// Nothing says what a script must print. But two that are wrong are seldom wrong alike, so another must agree.
pub fn weigh(command: &str, search: &mut Search, edits: &[Edit], output: &str) -> Verdict {
    let printed = format!("gives {}", text::shorten(output, MAX_OUTPUT_BYTES));
    let evidence = |standing, reason: &str| {
        Evidence::new(standing, format!("`{command}` runs{reason}")).of_check(command, "", &printed)
    };
    if output.is_empty() {
        search.best.get_or_insert((edits.to_vec(), evidence(Standing::Unproven, ", but prints nothing")));
        return Verdict::Fails(format!("`{command}` runs, but prints nothing"));
    }
    // Labels differ from script to script, and stand in its source.
    let source: String = edits.iter().map(judge::added_text).collect();
    let is_computed = |word: &&str| word.starts_with(char::is_numeric) || !code::has_word(&source, word);
    let computed: Vec<String> = code::identifiers(output).filter(is_computed).map(String::from).collect();
    let first = printed.lines().next().unwrap_or_default();
    if search.results.iter().any(|(_, earlier)| *earlier == computed) {
        let reason = format!(" and {first}, as a second script does");
        return Verdict::Passes(evidence(Standing::Verified, &reason));
    }
    if search.results.is_empty() {
        let reason = format!(" and {first}, but no second script agrees");
        search.best = Some((edits.to_vec(), evidence(Standing::Unproven, &reason)));
    }
    search.results.push((edits.to_vec(), computed));
    Verdict::Unconfirmed
}
