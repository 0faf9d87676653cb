//! What the model is shown of one place: the lines themselves, and then what it takes to understand them.

use std::ops::Range;

use super::Solver;
use super::excerpt::{self, Excerpt, best_window};

use crate::code::{self, Definition, Kind, Language};

/// A file this small is shown whole.
pub const SMALL_FILE_BYTES: usize = 350;
pub const MAX_SIBLING_LINES: usize = 12;
/// A longer function is shown in part.
const MAX_WHOLE_LINES: usize = 70;
const PART_LINES: usize = 40;
const MAX_CONSTRUCTOR_LINES: usize = 30;
const WINDOW_LINES: usize = 5;
const MAX_CONSTANT_LINES: usize = 10;
const MAX_CONSTANTS: usize = 6;

#[derive(Clone, Copy, PartialEq)]
pub enum Aim {
    /// To answer a question.
    Reading,
    /// A few lines around what the request spells out.
    Lines,
    /// Whole functions, with the constants that they use.
    Functions,
    /// Where something new belongs, with a sibling to imitate.
    Addition,
}

/// What the places are sought for.
#[derive(Clone, Copy)]
pub struct Purpose<'a> {
    pub aim: Aim,
    /// The request, with any failure.
    pub query: &'a str,
    /// A run has shown which functions are executed.
    pub is_traced: bool,
}

impl Solver<'_> {
    /// Nothing, for a place that is of no use for this purpose.
    pub fn view_of(&self, path: &str, lines: &Range<usize>, purpose: Purpose) -> Vec<Excerpt> {
        let Purpose { aim, query, is_traced } = purpose;
        let Some(source) = &self.current(path) else { return Vec::new() };
        let count = source.lines().count();
        let lines = lines.start.min(count)..lines.end.min(count);
        let definitions = if Language::of(path).is_code() { self.definitions(path) } else { Vec::new() };
        let definition = definitions
            .iter()
            .rfind(|found| found.lines.end == lines.end && found.lines.contains(&lines.start));
        let is_stub = |found: &Definition| found.decorators.iter().any(|name| name.ends_with("overload"));
        if definition.is_some_and(|found| is_stub(found) || aim != Aim::Reading && found.is_test()) {
            return Vec::new();
        }
        let name = definition.map(Definition::full_name).unwrap_or_default();
        let named =
            |lines: Range<usize>| Excerpt { name: name.clone(), ..Excerpt::of_lines(path, source, lines) };
        let window = |size: usize| vec![named(best_window(path, source, lines.clone(), query, size))];
        if source.len() <= SMALL_FILE_BYTES {
            return vec![named(0..count)];
        }
        if aim == Aim::Lines {
            return window(WINDOW_LINES);
        }
        let Some(definition) = definition else { return window(MAX_SIBLING_LINES) };
        let whole = |definition: &Definition| Excerpt::of_definition(path, source, definition);
        let head = |definition: &Definition| Excerpt::of_lines(path, source, definition.head.clone());
        let (length, is_a_type) = (whole(definition).text.lines().count(), definition.kind == Kind::Type);
        // Shown all of a long function, the model copies it where it could call it.
        if aim == Aim::Addition && self.novelty.is_free && length > MAX_SIBLING_LINES {
            return vec![Excerpt {
                lines: definition.head.start..lines.end,
                ..named(definition.head.clone())
            }];
        }
        if aim == Aim::Reading && (is_a_type || lines.len() <= MAX_SIBLING_LINES) {
            return window(MAX_SIBLING_LINES);
        }
        let is_its_method =
            |found: &&Definition| is_a_type && found.kind == Kind::Function && found.owner == name;
        let methods: Vec<Excerpt> = definitions.iter().filter(is_its_method).map(whole).collect();
        let is_mere_data = is_a_type && methods.is_empty() && !code::has_word(query, &definition.name);
        let has_better_places = aim == Aim::Functions && is_traced && !methods.is_empty();
        if is_mere_data || has_better_places {
            return Vec::new();
        }
        let mut view = if !methods.is_empty() {
            [named(definition.head.clone())].into_iter().chain(telling_methods(&methods)).collect()
        } else if length > MAX_WHOLE_LINES {
            let body = lines.end.saturating_sub(length - definition.head.len())..lines.end;
            vec![named(best_window(path, source, body, query, PART_LINES)), head(definition)]
        } else {
            let parent = definition.parent.map(|parent| &definitions[parent]);
            let class = parent.filter(|parent| parent.kind == Kind::Type);
            [whole(definition)].into_iter().chain(class.map(head)).collect()
        };
        let shown = excerpt::show(&view);
        let values = definitions.iter().filter(|value| value.kind == Kind::Value && value.owner.is_empty());
        let related = values.filter(|value| self.is_related(&value.name, &shown, aim)).map(whole);
        let constants = related.filter(is_a_brief_constant).take(MAX_CONSTANTS);
        view.extend(constants.map(|value| Excerpt { name: String::new(), ..value }));
        view.iter_mut().skip(1).for_each(|excerpt| excerpt.is_companion = true);
        view
    }

    /// A fault may lie in any constant that the code uses. A feature needs only those that the request names.
    fn is_related(&self, constant: &str, shown: &str, aim: Aim) -> bool {
        if aim == Aim::Addition {
            let is_a_plain_word = constant.chars().all(char::is_lowercase);
            return self.names(constant) && !is_a_plain_word;
        }
        let mut before_uses = code::word_places(shown, constant).map(|at| &shown[..at.start]);
        before_uses.any(|before| !before.ends_with('.') && !before.ends_with("def "))
    }
}

/// The first, which is usually the constructor and shows what an instance holds, and a short one to imitate.
fn telling_methods(methods: &[Excerpt]) -> impl Iterator<Item = Excerpt> {
    let length = |method: &Excerpt| method.text.lines().count();
    let first = methods.first().filter(|first| length(first) <= MAX_CONSTRUCTOR_LINES);
    let public = methods.iter().skip(1).filter(|method| !method.name.contains("._"));
    let short = public.filter(|method| length(method) <= MAX_SIBLING_LINES);
    first.into_iter().chain(short.min_by_key(|method| method.text.len())).cloned()
}

fn is_a_brief_constant(value: &Excerpt) -> bool {
    value.lines.len() <= MAX_CONSTANT_LINES
        && !value.text.contains("TypeVar(")
        && !value.text.contains("exports.")
}
