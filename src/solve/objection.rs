//! What is wrong with an attempt's text, without running anything. Each objection completes "With that, …".

use super::goal::{Goal, Search};
use super::request::{self, Word};
use super::view::Aim;
use super::{Solver, judge, removal};
use crate::checks::Example;
use crate::code::{self, Edit, Language, TokenKind};

impl Solver<'_> {
    pub fn objection(&self, search: &Search, edits: &[Edit]) -> Option<String> {
        let to_one = |edit: &Edit| self.objection_to(search, edit).or_else(|| self.loss(search, edit));
        edits.iter().find_map(to_one).or_else(|| self.shortfall(search, edits))
    }

    fn objection_to(&self, search: &Search, edit: &Edit) -> Option<String> {
        match search.goal {
            Goal::NewTest => return self.objection_to_a_test(search, edit),
            Goal::Script(_) => return None,
            _ => {}
        }
        let is_mending = search.is_mending();
        let touches_a_test = code::is_test(&edit.path) || judge::reaches_into_tests(edit);
        // A spelled-out edit may be of a test, and a feature may bring one.
        let may_touch_it = search.aim == Aim::Lines || !is_mending && judge::only_adds(edit);
        if touches_a_test && !may_touch_it {
            return Some(format!("{} changes, but the tests must stay as they are.", edit.path));
        }
        if is_mending && judge::swallows_an_error(edit) {
            return Some("it only swallows the error. Mend its cause".into());
        }
        // A feature may well compare with what its example passes, such as the value of a new option.
        let inputs = |example: &Example| match is_mending && example.language.is_some() {
            true => format!("{}\n{}", example.setup, example.call),
            false => String::new(),
        };
        let cheats = match &search.goal {
            Goal::Examples { cases, .. } => cases
                .iter()
                .any(|case| judge::special_cases(edit, &inputs(&case.example), &case.example.expected)),
            Goal::Tests { run, .. } => run.failing().any(|test| judge::special_cases(edit, &test.detail, "")),
            Goal::SpelledOut { gone: None } => return self.slip(edit),
            _ => false,
        };
        cheats.then(|| "it only special-cases the example. Mend the cause, for every input".into())
    }

    fn objection_to_a_test(&self, search: &Search, edit: &Edit) -> Option<String> {
        if search.steps[0].target.as_ref() != Some(&edit.path) {
            return Some(format!("{} changes, and only the test may.", edit.path));
        }
        if judge::loses_a_word(edit) {
            return Some("a test of today changes. Write only the new one.".into());
        }
        let added = judge::added_text(edit);
        let language = Language::of(&edit.path);
        let is_written = |value: &Word| {
            let is_it =
                |(kind, word): &Word| *kind == value.0 && judge::unquoted(word) == judge::unquoted(value.1);
            request::words(language, &added).iter().any(is_it)
        };
        for (name, rest) in request::options(&self.request) {
            // A number would take the sentence's full stop along.
            let value = request::words(language, rest)
                .into_iter()
                .next()
                .map(|(kind, word)| (kind, word.trim_end_matches('.')));
            let literal = value.filter(|(kind, _)| matches!(kind, TokenKind::String | TokenKind::Number));
            let lacking = literal.filter(|value| !is_written(value)).map(|(_, value)| format!("={value}"));
            if lacking.is_some() || !code::has_word(&added, name) {
                return Some(format!(
                    "the test does not pass {name}{}, which it is to test.",
                    lacking.unwrap_or_default()
                ));
            }
        }
        let is_projects = |name: &String| {
            self.uses(name).iter().any(|found| found.is_definition && !code::is_test(&found.path))
        };
        let name = judge::new_names(edit).into_iter().find(is_projects)?;
        Some(format!("the test has its own {name}, and must use the project's."))
    }

    /// What goes wrong when a model copies the lines around a spelled-out edit.
    fn slip(&self, edit: &Edit) -> Option<String> {
        if let Some(line) = judge::unasked_removal(edit, &self.request) {
            return Some(format!("this line is lost, and must stay: {line}"));
        }
        if let Some(key) = judge::flattened_key(edit) {
            return Some(format!("{key} is a new key. Change the one that you see."));
        }
        judge::repeated_line(edit, &self.request).map(|line| format!("this line now stands twice: {line}"))
    }

    /// A feature may drop no name. Nor may a new value stand in for its name: it belongs where that is defined.
    fn loss(&self, search: &Search, edit: &Edit) -> Option<String> {
        let name = judge::lost_name(edit)?;
        let is_feature = search.aim == Aim::Addition && !matches!(search.goal, Goal::Script(_));
        let is_bypassed = matches!(search.goal, Goal::SpelledOut { gone: None })
            && !self.request.contains(&name)
            && !judge::added_text(edit).is_empty()
            && self.uses(&name).iter().any(|found| found.is_definition && found.path != edit.path);
        (is_feature || is_bypassed)
            .then(|| format!("{name} is lost. Keep all that the code does today, and add to it."))
    }

    /// What the request asks for and none of the edits does.
    fn shortfall(&self, search: &Search, edits: &[Edit]) -> Option<String> {
        if let Some(name) = &self.trials.unwanted
            && !edits.iter().any(|edit| judge::removes(edit, name))
        {
            return Some("what must go is still there.".into());
        }
        match &search.goal {
            Goal::SpelledOut { gone: None } => match judge::brought_values(edits, &self.request) {
                (written, missing) if written.is_empty() => {
                    missing.first().map(|value| format!("{value} is missing."))
                }
                _ => None,
            },
            Goal::SpelledOut { gone: Some(name) } => {
                let readme = self.named_files().into_iter().filter(|path| removal::is_readme(path));
                let mut users = self.uses(name).into_iter().map(|found| found.path).chain(readme);
                let is_left =
                    |path: &String| code::has_word(&self.text_with(edits, path).unwrap_or_default(), name);
                users.find(is_left).map(|path| format!("{path} still uses {name}."))
            }
            Goal::Refactoring => {
                let is_coined =
                    |name: &&str| (name.contains('_') || *name == self.novelty.name) && self.lacks(name);
                let count = |name: &str| {
                    edits.iter().flat_map(|edit| code::word_places(edit.sides().1, name)).count()
                };
                let name = code::identifiers(&self.request).filter(is_coined).find(|name| count(name) < 2)?;
                Some(format!("{name} is not both defined and used. The old code must use it."))
            }
            _ => None,
        }
    }
}
