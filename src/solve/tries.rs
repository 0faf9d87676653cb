//! In which order the places are tried, and how the model is asked each time.

use super::goal::{Goal, Search, Step};
use super::novelty::Novelty;
use super::talk::literal;
use super::view::Aim;
use super::{afresh, option};

const TRIES_AT_A_PLACE: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    Plain,
    /// The model first says what it will do. Without that, one that sees no slip copies what it was shown.
    Planned,
    /// It points at a line, and writes what that must become.
    Line,
    /// It writes only the lines that a new option adds.
    Inserted,
    /// It sees only the function's head, so it cannot copy the fault.
    Afresh,
}

#[derive(Clone, Copy)]
pub struct Try {
    /// The index of its step.
    pub at: usize,
    pub manner: Manner,
    /// The first at its place.
    pub is_first: bool,
    /// The place has been tried in this manner, so the reply is drawn at random.
    pub is_varied: bool,
}

/// The likeliest place gets the most tries, but the next one's first does not wait for them all.
pub fn in_order(search: &Search, novelty: &Novelty) -> Vec<Try> {
    // Where a feature goes is more certain than where a fault or a value lies.
    let delay = if search.aim == Aim::Addition { 4 } else { 1 };
    let mut tries = Vec::new();
    for round in 0..TRIES_AT_A_PLACE + delay * search.steps.len() {
        for (at, step) in search.steps.iter().enumerate() {
            let Some(nth) = round.checked_sub(delay * at).filter(|nth| *nth < TRIES_AT_A_PLACE) else {
                continue;
            };
            let manners = manners(search, step, novelty);
            let manner = manners[nth % manners.len()];
            let is_varied =
                manner != Manner::Line && manners.iter().take(nth).any(|earlier| *earlier == manner);
            tries.push(Try { at, manner, is_first: nth == 0, is_varied });
        }
    }
    tries
}

fn manners(search: &Search, step: &Step, novelty: &Novelty) -> &'static [Manner] {
    use Manner::{Afresh, Inserted, Line, Plain, Planned};
    let is_long = step.is_long();
    match search.aim {
        _ if matches!(search.goal, Goal::Script(_)) => &[Plain, Planned],
        _ if step.target.is_some() || novelty.is_function => &[Plain],
        Aim::Addition if novelty.is_parameter && option::suits(step) => {
            &[Inserted, Planned, Inserted, Inserted]
        }
        Aim::Addition => &[Planned, Plain],
        Aim::Functions if search.is_mending() && is_long => &[Line, Line, Line, Planned],
        Aim::Functions if search.is_mending() && afresh::suits(search, step) => {
            &[Plain, Planned, Afresh, Line]
        }
        Aim::Functions if search.is_mending() => &[Plain, Planned, Line],
        Aim::Lines if is_long => &[Line, Plain],
        Aim::Functions | Aim::Lines | Aim::Reading => &[Plain, Planned],
    }
}

/// In GBNF, the name of the only function in view, so that the model mends it and invents no other.
pub fn own_head(step: &Step) -> String {
    let (name, head) = (step.view[0].own_name(), step.view[0].text.lines().next().unwrap_or_default().trim());
    let is_alone = !name.is_empty() && step.constants().is_empty();
    match head.split_once(&format!("{name}(")) {
        Some((before, _)) if is_alone => format!(r"[ \t]{{0,12}} {}", literal(&format!("{before}{name}("))),
        _ => String::new(),
    }
}
