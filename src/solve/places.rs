//! Where to look: the search's hits, weighed by what the request names and by what a failing run executed.

use std::ops::Range;

use super::excerpt::{Excerpt, best_window};
use super::{Solver, request};
use crate::checks::Spot;
use crate::code::{self, Definition, Kind, Language};
use crate::tools::search;

const FEW_FILES: usize = 10;
const HITS: usize = 24;
/// A file this small is shown whole.
const SMALL_FILE_BYTES: usize = 350;
/// A longer function is shown in part.
const MAX_WHOLE_LINES: usize = 70;
const PART_LINES: usize = 40;
const MAX_CONSTRUCTOR_LINES: usize = 30;
const WINDOW_LINES: usize = 5;
const MAX_SIBLING_LINES: usize = 12;
const MAX_TEST_LINES: usize = 20;
const MAX_CONSTANT_LINES: usize = 10;
const MAX_CONSTANTS: usize = 6;
/// What a score is multiplied by when the request names the place, or the task before changed it.
const NAMED_FILE: f32 = 3.0;
const NAMED_DEFINITION: f32 = 2.0;
const NAMED_CLASS: f32 = 1.5;
const DESCRIBED_DEFINITION: f32 = 1.25;
const RECENT_FILE: f32 = 1.5;
/// The search's best hit scores 1. These are added to that.
const LEAST_NAMED_SHARE: f32 = 0.6;
const UNMATCHED: f32 = 0.3;
const EXECUTED: f32 = 0.6;
const IN_TRACEBACK: f32 = 2.0;
/// Multiplies the score of a function that ran, in so far as only failing tests run it.
const RAN: f32 = 1.3;
const DID_NOT_RUN: f32 = 0.3;
const MAX_SPOTS: usize = 300;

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

struct Candidate {
    path: String,
    lines: Range<usize>,
    score: f32,
}

impl Solver<'_> {
    /// Best first. `query` is the request, with any failure.
    pub(super) fn places(&self, aim: Aim, query: &str, executed: &[Spot]) -> Vec<Excerpt> {
        let mut candidates = self.candidates(query, executed);
        let named = self.named_files();
        candidates.retain(|Candidate { path, .. }| match aim {
            Aim::Reading => true,
            Aim::Lines => named.contains(path) || named.is_empty() && !code::is_test(path),
            Aim::Functions | Aim::Addition => {
                Language::of(path).is_code() && !code::is_test(path) && !path.ends_with(".d.ts")
            }
        });
        if aim == Aim::Addition && !self.novelty.is_function {
            candidates.splice(..0, self.command_line().filter(|_| request::has_a_flag(&self.request)));
            candidates.sort_by_cached_key(|candidate| !self.takes_the_option(candidate, executed));
        }
        candidates.sort_by_cached_key(|candidate| aim != Aim::Reading && self.only_forwards(candidate));
        if let Some(best) = candidates.first_mut().filter(|_| aim == Aim::Addition && self.novelty.is_free) {
            self.move_to_a_free_function(best);
            candidates.truncate(1);
        }
        let mut places = Vec::new();
        for candidate in candidates.iter().take(HITS * 2) {
            if let Some(source) = self.current(&candidate.path) {
                places.extend(self.excerpts(candidate, &source, (aim, !executed.is_empty()), query));
            }
        }
        let is_misled = aim == Aim::Lines
            && named.is_empty()
            && has_a_version(&self.request)
            && places.first().is_none_or(|best| !has_a_version(&best.text));
        if is_misled {
            places.splice(..0, self.version_line());
        }
        places
    }

    /// Where the project states its own version, for a request that shares no word with that line.
    fn version_line(&self) -> Option<Excerpt> {
        let may_hold_it = |path: &&String| {
            !code::is_test(path) && Language::of(path) != Language::Markdown && !path.contains("lock")
        };
        self.files.iter().filter(may_hold_it).take(MAX_SPOTS).find_map(|path| {
            let source = self.read(path)?;
            let states_it = |line: &str| {
                has_a_version(line) && format!("{path}{line}").to_lowercase().contains("version")
            };
            let at = source.lines().position(states_it)?;
            Some(Excerpt::of_lines(path, &source, at..at + 1, 1.0))
        })
    }

    /// The function that reads the command line.
    fn command_line(&self) -> Option<Candidate> {
        let uses = ["parse_args", "argv"].into_iter().flat_map(|name| search::uses(self.gate, name));
        let named = self.named_files();
        let is_meant =
            |path: &String| !code::is_test(path) && (named.contains(path) || !path.starts_with("setup."));
        let reader =
            uses.filter(|found| is_meant(&found.path)).min_by_key(|found| !named.contains(&found.path))?;
        let definitions = self.definitions(&reader.path);
        let lines = code::enclosing(&definitions, reader.line)?.lines.clone();
        Some(Candidate { path: reader.path, lines, score: IN_TRACEBACK })
    }

    /// Whether it is the function that the request names, or else the first that its example calls.
    fn takes_the_option(&self, Candidate { path, lines, .. }: &Candidate, executed: &[Spot]) -> bool {
        if request::has_a_flag(&self.request) {
            return true;
        }
        let is_named = |found: &Definition| {
            let is_main_export = found.name == "exports";
            found.kind == Kind::Function
                && found.lines == *lines
                && (is_main_export || code::has_word(&self.request, &found.name))
        };
        let is_entered =
            executed.last().is_some_and(|first| first.path == *path && lines.contains(&first.line));
        is_entered || self.definitions(path).iter().any(is_named)
    }

    /// A new function needs a short one to imitate. Shown a class, a model writes a method.
    fn move_to_a_free_function(&self, candidate: &mut Candidate) {
        let definitions = self.definitions(&candidate.path);
        let free = definitions.iter().filter(|found| found.kind == Kind::Function && found.parent.is_none());
        let unlikeness = |found: &&Definition| {
            let length = (found.lines.end - found.head.start).max(MAX_SIBLING_LINES);
            (
                !code::has_word(&self.request, &found.name),
                length,
                found.lines.start.abs_diff(candidate.lines.start),
            )
        };
        if let Some(nearest) = free.min_by_key(unlikeness) {
            candidate.lines = nearest.lines.clone();
        }
    }

    /// Whether it only hands on a namesake, as an export or a module's shortcut does.
    fn only_forwards(&self, Candidate { path, lines, .. }: &Candidate) -> bool {
        let source = self.current(path).unwrap_or_default();
        let line = |at: usize| source.lines().nth(at).unwrap_or_default().trim();
        let (head, last) = (line(lines.start), line(lines.end.saturating_sub(1)));
        let exported = last.trim_end_matches(';').split_once(" = ");
        let forwarded = last.split('(').next().and_then(|called| called.split_once('.'));
        exported.is_some_and(|(target, name)| target.ends_with(&format!("exports.{name}")))
            || forwarded.is_some_and(|(_, name)| head.starts_with(&format!("def {name}(")))
    }

    pub(super) fn definitions(&self, path: &str) -> Vec<Definition> {
        code::outline(Language::of(path), &self.current(path).unwrap_or_default())
    }

    fn candidates(&self, query: &str, executed: &[Spot]) -> Vec<Candidate> {
        let hits = search::find(self.gate, query, HITS);
        let best = hits.first().map_or(1.0, |hit| hit.score.max(f32::MIN_POSITIVE));
        let asked = code::words(&self.request);
        // What the request names as code is what it is about. A class's name alone says less than a method's.
        let naming = |name: &str, is_one_line: bool| {
            let own = name.rsplit('.').next().unwrap_or(name);
            let is_code = own.contains(|letter: char| letter == '_' || letter.is_ascii_digit())
                || own.chars().skip(1).any(char::is_uppercase) && own.starts_with(char::is_lowercase);
            let is_named = [format!("{own}("), format!(".{own}"), format!("`{own}`")]
                .iter()
                .any(|form| self.request.contains(form));
            let words = code::words(own);
            match code::has_word(&self.request, own) {
                true if is_code || is_named => NAMED_DEFINITION,
                true if own.starts_with(char::is_uppercase) => NAMED_CLASS,
                _ if own.len() > 3 && words.iter().all(|word| asked.contains(word)) => {
                    if is_one_line {
                        NAMED_DEFINITION
                    } else {
                        DESCRIBED_DEFINITION
                    }
                }
                _ => 1.0,
            }
        };
        let weight = if executed.is_empty() { 1.0 } else { 0.6 };
        let mut candidates: Vec<Candidate> = hits
            .into_iter()
            .map(|hit| {
                // The search goes by the whole file, where a named definition may be the only match.
                let factor = naming(&hit.name, hit.lines.len() == 1);
                let share = (hit.score / best).max(if factor > 1.0 { LEAST_NAMED_SHARE } else { 0.0 });
                Candidate { score: weight * factor * share, path: hit.path, lines: hit.lines }
            })
            .collect();
        let frames = self.frames(query);
        let has_frames = !frames.is_empty();
        let frames =
            frames.into_iter().rev().enumerate().map(|(at, spot)| (spot, IN_TRACEBACK / (1 + at) as f32));
        // What started last is nearest to the wrong value.
        let ran = executed
            .iter()
            .cloned()
            .enumerate()
            .map(|(at, spot)| (spot, EXECUTED * (1.0 + 0.5 / (1 + at) as f32)));
        let most = executed.iter().map(|spot| spot.suspicion).fold(f32::MIN_POSITIVE, f32::max);
        for (spot, bonus) in frames.chain(ran).take(MAX_SPOTS) {
            let definitions = self.definitions(&spot.path);
            let Some(definition) = code::enclosing(&definitions, spot.line) else { continue };
            let is_same = |known: &Candidate| known.path == spot.path && known.lines == definition.lines;
            let at = candidates.iter().position(is_same).unwrap_or(candidates.len());
            if at == candidates.len() {
                candidates.push(Candidate { path: spot.path, lines: definition.lines.clone(), score: 0.0 });
            }
            candidates[at].score += bonus;
            // A function's frames have all been counted when its run is.
            if spot.suspicion > 0.0 {
                candidates[at].score *= RAN * (spot.suspicion / most).powi(2);
            }
        }
        // A constant never runs, and may be wrong all the same.
        for candidate in candidates.iter_mut().filter(|_| !executed.is_empty()) {
            let has_run = executed
                .iter()
                .any(|spot| spot.path == candidate.path && candidate.lines.contains(&spot.line));
            let is_it = |found: &Definition| found.kind == Kind::Function && found.lines == candidate.lines;
            if !has_run && self.definitions(&candidate.path).iter().any(is_it) {
                candidate.score *= DID_NOT_RUN;
            }
        }
        // In a project of a few files, a request that shares no word with them is still about one of them.
        if candidates.is_empty() && self.files.len() <= FEW_FILES {
            candidates.extend(self.files.iter().map(|path| Candidate {
                path: path.clone(),
                lines: 0..usize::MAX,
                score: UNMATCHED,
            }));
        }
        // A traceback knows better than a request, which may name only the program that was run.
        let named = if has_frames { Vec::new() } else { self.named_files() };
        let recent = if named.is_empty() { &self.task.recent_files[..] } else { &[] };
        for (path, factor) in
            named.iter().map(|path| (path, NAMED_FILE)).chain(recent.iter().map(|path| (path, RECENT_FILE)))
        {
            if !candidates.iter().any(|known| known.path == *path) {
                candidates.push(Candidate { path: path.clone(), lines: 0..usize::MAX, score: UNMATCHED });
            }
            candidates.iter_mut().filter(|known| known.path == *path).for_each(|known| known.score *= factor);
        }
        candidates.sort_by(|left, right| right.score.total_cmp(&left.score));
        candidates
    }

    /// The project's own lines that a traceback names, as `a.py:12` or `"a.py", line 12`. The deepest is last.
    pub(super) fn frames(&self, failure: &str) -> Vec<Spot> {
        let frame = |line: &str| {
            let name = request::file_names(line).next()?;
            let after =
                line.split_once(name)?.1.trim_start_matches([':', '"', ',', ' ']).trim_start_matches("line ");
            let number: usize = after.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()?;
            let path = self.files.iter().find(|path| name == *path || name.ends_with(&format!("/{path}")))?;
            Some(Spot {
                path: path.clone(),
                line: number.saturating_sub(1),
                values: String::new(),
                suspicion: 0.0,
            })
        };
        let mut frames: Vec<Spot> =
            failure.lines().filter_map(frame).filter(|spot| !code::is_test(&spot.path)).collect();
        // Only Python lists its frames from the outside in.
        if frames.first().is_some_and(|first| Language::of(&first.path) != Language::Python) {
            frames.reverse();
        }
        frames
    }

    /// The candidate as the model is to see it, followed by what belongs to it.
    fn excerpts(
        &self,
        candidate: &Candidate,
        source: &str,
        (aim, is_traced): (Aim, bool),
        query: &str,
    ) -> Vec<Excerpt> {
        let Candidate { path, score, .. } = candidate;
        let count = source.lines().count();
        let lines = candidate.lines.start.min(count)..candidate.lines.end.min(count);
        let of_lines = |lines: Range<usize>| Excerpt::of_lines(path, source, lines, *score);
        let window = |size: usize| of_lines(best_window(path, source, lines.clone(), query, size));
        let definitions = code::outline(Language::of(path), source);
        let is_hit = |definition: &&Definition| {
            definition.lines.end == lines.end && definition.lines.contains(&lines.start)
        };
        let definition = definitions.iter().rfind(is_hit).filter(|_| Language::of(path).is_code());
        let is_stub = |found: &Definition| found.decorators.iter().any(|name| name.ends_with("overload"));
        if definition.is_some_and(|found| is_stub(found) || aim != Aim::Reading && found.is_test()) {
            return Vec::new();
        }
        if source.len() <= SMALL_FILE_BYTES {
            return vec![Excerpt {
                name: definition.map(Definition::full_name).unwrap_or_default(),
                ..of_lines(0..count)
            }];
        }
        let Some(definition) = definition else {
            return vec![window(if aim == Aim::Lines { WINDOW_LINES } else { MAX_SIBLING_LINES })];
        };
        let whole = |definition: &Definition| Excerpt::of_definition(path, source, definition, *score);
        let named = |excerpt: Excerpt| Excerpt { name: definition.full_name(), ..excerpt };
        let members = || {
            definitions
                .iter()
                .filter(|member| member.owner == definition.full_name() && member.kind == Kind::Function)
        };
        let mut excerpts = match aim {
            Aim::Lines => return vec![named(window(WINDOW_LINES))],
            // Shown all of a long function, the model copies it where it could call it.
            Aim::Addition
                if self.novelty.is_free && whole(definition).text.lines().count() > MAX_SIBLING_LINES =>
            {
                let head = of_lines(definition.head.clone());
                return vec![Excerpt { lines: definition.head.start..lines.end, ..named(head) }];
            }
            Aim::Reading if lines.len() <= MAX_SIBLING_LINES => return vec![named(of_lines(lines))],
            Aim::Reading if definition.kind == Kind::Type => return vec![named(window(MAX_SIBLING_LINES))],
            _ if definition.kind == Kind::Type
                && members().next().is_none()
                && !code::has_word(query, &definition.name) =>
            {
                return Vec::new();
            }
            // Its methods are places of their own.
            Aim::Functions if definition.kind == Kind::Type && members().next().is_some() && is_traced => {
                return Vec::new();
            }
            _ if definition.kind == Kind::Type && members().next().is_some() => {
                // The first method is usually the constructor, which shows what an instance holds.
                let short = members()
                    .skip(1)
                    .map(whole)
                    .filter(|member| member.text.lines().count() <= MAX_SIBLING_LINES);
                let public = short.filter(|member| !member.name.contains("._"));
                let sibling = public.min_by_key(|member| member.text.len());
                let first = members()
                    .take(1)
                    .map(whole)
                    .filter(|first| first.text.lines().count() <= MAX_CONSTRUCTOR_LINES);
                [named(of_lines(definition.head.clone()))].into_iter().chain(first).chain(sibling).collect()
            }
            _ if whole(definition).text.lines().count() > MAX_WHOLE_LINES => {
                let body =
                    lines.end.saturating_sub(whole(definition).text.lines().count() - definition.head.len())
                        ..lines.end;
                vec![
                    named(of_lines(best_window(path, source, body, query, PART_LINES))),
                    of_lines(definition.head.clone()),
                ]
            }
            _ => {
                let owner = definition
                    .parent
                    .map(|parent| &definitions[parent])
                    .filter(|owner| owner.kind == Kind::Type);
                [whole(definition)]
                    .into_iter()
                    .chain(owner.map(|owner| of_lines(owner.head.clone())))
                    .collect()
            }
        };
        let shown = super::excerpt::show(&excerpts);
        let is_related = |value: &&Definition| {
            // A fault may lie in a constant. A feature needs only those that it names.
            if aim == Aim::Addition {
                let is_a_plain_word = value.name.chars().all(char::is_lowercase);
                return code::has_word(&self.request, &value.name) && !is_a_plain_word;
            }
            code::word_places(&shown, &value.name)
                .any(|at| !shown[..at.start].ends_with('.') && !shown[..at.start].ends_with("def "))
        };
        let is_brief_value = |value: &Excerpt| {
            value.lines.len() <= MAX_CONSTANT_LINES
                && !value.text.contains("TypeVar(")
                && !value.text.contains("exports.")
        };
        let values = definitions.iter().filter(|value| value.kind == Kind::Value && value.owner.is_empty());
        let constants = values.filter(is_related).map(whole).filter(is_brief_value);
        excerpts.extend(constants.take(MAX_CONSTANTS).map(|value| Excerpt { name: String::new(), ..value }));
        excerpts.iter_mut().skip(1).for_each(|excerpt| excerpt.is_companion = true);
        excerpts
    }

    /// A test that uses one of these places, to imitate.
    pub(super) fn nearest_test(&self, view: &[Excerpt], within: Option<&str>) -> Option<Excerpt> {
        let names: Vec<&str> = view.iter().map(|place| place.name.as_str()).collect();
        let is_candidate = |path: &&String| {
            within.is_none_or(|within| within == *path)
                && code::is_test(path)
                && view.first().is_none_or(|main| Language::of(path).is_akin(Language::of(&main.path)))
        };
        let wanted = code::words(&format!("{} {}", names.join(" "), self.brief_request()));
        let mut tests = Vec::new();
        for path in self.files.iter().filter(is_candidate).take(HITS * 10) {
            let source = self.read(path).unwrap_or_default();
            let definitions = code::outline(Language::of(path), &source);
            let is_test = |test: &&Definition| {
                test.kind == Kind::Function && test.signature.to_lowercase().contains("test")
            };
            tests.extend(
                definitions
                    .iter()
                    .filter(is_test)
                    .map(|test| Excerpt::of_definition(path, &source, test, 0.0)),
            );
            tests.extend(called_tests(path, &source));
        }
        tests.retain(|test| test.lines.len() <= MAX_TEST_LINES);
        tests.into_iter().max_by_key(|test| {
            let words = code::words(&format!("{} {}", test.path, test.text));
            let main = names.first().and_then(|name| name.rsplit('.').next()).unwrap_or_default();
            (
                code::has_word(&test.text, main),
                wanted.iter().filter(|word| words.contains(word)).count(),
                usize::MAX - test.text.len(),
            )
        })
    }
}

/// In JavaScript, a test is a call, which ends at the first line that is no further in.
pub fn called_tests(path: &str, source: &str) -> Vec<Excerpt> {
    let lines: Vec<&str> = source.lines().collect();
    let starts_one =
        |at: &usize| ["test(", "it("].iter().any(|call| lines[*at].trim_start().starts_with(call));
    let whole = |start: usize| {
        let margin = code::indentation(lines[start]);
        let closes = |line: &&str| line.strip_prefix(margin).is_some_and(|rest| rest.starts_with('}'));
        let length = lines[start..].iter().take(MAX_TEST_LINES).position(closes)?;
        Some(Excerpt::of_lines(path, source, start..start + length + 1, 0.0))
    };
    (0..lines.len()).filter(starts_one).take(MAX_SPOTS).filter_map(whole).collect()
}

/// Such as `1.4.0`.
fn has_a_version(text: &str) -> bool {
    let is_number = |part: &&str| part.parse::<u32>().is_ok();
    request::paths(text)
        .any(|word| word.trim_start_matches('v').split('.').take_while(is_number).count() == 3)
}
