//! Where to look: the search's hits, weighed by what the request names and by what a failing run executed.

use std::ops::Range;

use super::excerpt::Excerpt;
use super::view::{Aim, MAX_SIBLING_LINES, Purpose};
use super::{Solver, request};
use crate::checks::Spot;
use crate::code::{self, Definition, Kind, Language};
use crate::tools::search;

const FEW_FILES: usize = 10;
const HITS: usize = 24;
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
/// Multiplies the search's scores when a run has shown what is executed.
const SEARCH_BESIDE_A_RUN: f32 = 0.6;
const MAX_SPOTS: usize = 300;

struct Candidate {
    path: String,
    lines: Range<usize>,
    score: f32,
}

impl Solver<'_> {
    /// Best first. `query` is the request, with any failure.
    pub fn places(&self, aim: Aim, query: &str, executed: &[Spot]) -> Vec<Excerpt> {
        let mut candidates = self.candidates(query, executed);
        let named = self.leading_files();
        candidates.retain(|Candidate { path, .. }| match aim {
            Aim::Reading => true,
            Aim::Lines => named.contains(path) || named.is_empty() && !code::is_test(path),
            Aim::Functions | Aim::Addition => {
                Language::of(path).is_code() && !code::is_test(path) && !path.ends_with(".d.ts")
            }
        });
        if aim == Aim::Addition && !self.novelty.is_function {
            if request::has_a_flag(&self.request) {
                candidates.splice(..0, self.command_line());
            } else {
                candidates.sort_by_cached_key(|candidate| !self.takes_the_option(candidate, executed));
            }
        }
        if aim != Aim::Reading {
            candidates.sort_by_cached_key(|candidate| self.only_forwards(candidate));
        }
        if aim == Aim::Addition && self.novelty.is_free {
            candidates.truncate(1);
            candidates.iter_mut().for_each(|best| self.move_to_a_free_function(best));
        }
        let (purpose, mut places) = (Purpose { aim, query, is_traced: !executed.is_empty() }, Vec::new());
        for Candidate { path, lines, score } in candidates.into_iter().take(HITS * 2) {
            places.extend(
                self.view_of(&path, &lines, purpose).into_iter().map(|part| Excerpt { score, ..part }),
            );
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
            Some(Excerpt::of_lines(path, &source, at..at + 1))
        })
    }

    /// The function that reads the command line.
    fn command_line(&self) -> Option<Candidate> {
        let uses = ["parse_args", "argv"].into_iter().flat_map(|name| self.uses(name));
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
        let is_named = |found: &Definition| {
            let is_main_export = found.name == "exports";
            found.kind == Kind::Function
                && found.lines == *lines
                && (is_main_export || self.names(&found.name))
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
            (!self.names(&found.name), length, found.lines.start.abs_diff(candidate.lines.start))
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

    /// What the request names as code is what it is about. A class's name alone says less than a method's.
    fn naming_factor(&self, hit: &code::Hit) -> f32 {
        let own = code::own_name(&hit.name);
        let is_camel = own.starts_with(char::is_lowercase) && own.contains(char::is_uppercase);
        let is_code = is_camel || own.contains(|letter: char| letter == '_' || letter.is_ascii_digit());
        let is_marked = self.calls(own)
            || [format!(".{own}"), format!("`{own}`")].iter().any(|form| self.request.contains(form));
        let asked = code::words(&self.request);
        let is_described = own.len() > 3 && code::words(own).iter().all(|word| asked.contains(word));
        match self.names(own) {
            true if is_code || is_marked => NAMED_DEFINITION,
            true if own.starts_with(char::is_uppercase) => NAMED_CLASS,
            _ if is_described && hit.lines.len() == 1 => NAMED_DEFINITION,
            _ if is_described => DESCRIBED_DEFINITION,
            _ => 1.0,
        }
    }

    fn candidates(&self, query: &str, executed: &[Spot]) -> Vec<Candidate> {
        let hits = search::find(self.gate, query, HITS);
        let best = hits.first().map_or(1.0, |hit| hit.score.max(f32::MIN_POSITIVE));
        let weight = if executed.is_empty() { 1.0 } else { SEARCH_BESIDE_A_RUN };
        let weighed = |hit: code::Hit| {
            // The search goes by the whole file, where a named definition may be the only match.
            let factor = self.naming_factor(&hit);
            let share = (hit.score / best).max(if factor > 1.0 { LEAST_NAMED_SHARE } else { 0.0 });
            Candidate { score: weight * factor * share, path: hit.path, lines: hit.lines }
        };
        let mut candidates: Vec<Candidate> = hits.into_iter().map(weighed).collect();
        let frames = self.frames(query);
        self.weigh_by_run(&mut candidates, &frames, executed);
        let whole_file =
            |path: &String| Candidate { path: path.clone(), lines: 0..usize::MAX, score: UNMATCHED };
        // In a project of a few files, a request that shares no word with them is still about one of them.
        if candidates.is_empty() && self.files.len() <= FEW_FILES {
            candidates.extend(self.files.iter().map(whole_file));
        }
        // A traceback knows better than a request, which may name only the program that was run.
        let named = if frames.is_empty() { self.leading_files() } else { Vec::new() };
        let (favoured, factor) =
            if named.is_empty() { (&self.task.recent_files, RECENT_FILE) } else { (&named, NAMED_FILE) };
        for path in favoured {
            if !candidates.iter().any(|known| known.path == *path) {
                candidates.push(whole_file(path));
            }
            candidates.iter_mut().filter(|known| known.path == *path).for_each(|known| known.score *= factor);
        }
        candidates.sort_by(|left, right| right.score.total_cmp(&left.score));
        candidates
    }

    /// Raises the functions that a traceback names or that the check executed, and lowers the others.
    fn weigh_by_run(&self, candidates: &mut Vec<Candidate>, frames: &[Spot], executed: &[Spot]) {
        let frames = frames.iter().rev().zip(1..).map(|(spot, nth)| (spot, IN_TRACEBACK / nth as f32));
        // What started last is nearest to the wrong value.
        let ran = executed.iter().zip(1..).map(|(spot, nth)| (spot, EXECUTED * (1.0 + 0.5 / nth as f32)));
        let most = executed.iter().map(|spot| spot.suspicion).fold(f32::MIN_POSITIVE, f32::max);
        for (spot, bonus) in frames.chain(ran).take(MAX_SPOTS) {
            let definitions = self.definitions(&spot.path);
            let Some(Definition { lines, .. }) = code::enclosing(&definitions, spot.line) else { continue };
            let is_same = |known: &Candidate| known.path == spot.path && known.lines == *lines;
            let at = candidates.iter().position(is_same).unwrap_or(candidates.len());
            if at == candidates.len() {
                candidates.push(Candidate { path: spot.path.clone(), lines: lines.clone(), score: 0.0 });
            }
            candidates[at].score += bonus;
            // Frames come first and have no suspicion, so this multiplies what they have added too.
            if spot.suspicion > 0.0 {
                candidates[at].score *= RAN * (spot.suspicion / most).powi(2);
            }
        }
        for Candidate { path, lines, score } in candidates {
            let has_run = executed.iter().any(|spot| spot.path == *path && lines.contains(&spot.line));
            // A constant never runs, and may be wrong all the same.
            let is_a_function = |found: &Definition| found.kind == Kind::Function && found.lines == *lines;
            if !executed.is_empty() && !has_run && self.definitions(path).iter().any(is_a_function) {
                *score *= DID_NOT_RUN;
            }
        }
    }

    /// The project's own lines that a traceback names, as `a.py:12` or `"a.py", line 12`. The deepest is last.
    pub fn frames(&self, failure: &str) -> Vec<Spot> {
        let frame = |line: &str| {
            let name = request::file_names(line).next()?;
            let after =
                line.split_once(name)?.1.trim_start_matches([':', '"', ',', ' ']).trim_start_matches("line ");
            let number: usize = after.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()?;
            let path = self.files.iter().find(|path| name == *path || name.ends_with(&format!("/{path}")))?;
            Some(Spot { path: path.clone(), line: number.saturating_sub(1), ..Spot::default() })
        };
        let mut frames: Vec<Spot> =
            failure.lines().filter_map(frame).filter(|spot| !code::is_test(&spot.path)).collect();
        // Only Python lists its frames from the outside in.
        if frames.first().is_some_and(|first| Language::of(&first.path) != Language::Python) {
            frames.reverse();
        }
        frames
    }
}

/// Such as `1.4.0`.
fn has_a_version(text: &str) -> bool {
    let is_number = |part: &&str| part.parse::<u32>().is_ok();
    request::paths(text)
        .any(|word| word.trim_start_matches('v').split('.').take_while(is_number).count() == 3)
}
