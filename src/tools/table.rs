//! The rows from which dispatch, schemas and help all come.

use super::{Arguments, Context, Outcome};
use crate::gate::Effect;

pub struct Tool {
    pub name: &'static str,
    pub group: Group,
    /// One short sentence: every word costs prompt time.
    pub about: &'static str,
    pub parameters: &'static [Parameter],
    /// What the tool always does. A mode that forbids it hides the tool and refuses its calls.
    pub effect: Effect,
    pub run: fn(&Arguments, &mut Context) -> Outcome,
}

/// `Core` is always offered; the others on demand.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Group {
    Core,
    Files,
    Data,
    Archive,
    Terminal,
    Git,
    Web,
    Clipboard,
    Audio,
    Models,
    Mail,
    Calendar,
    Office,
}

#[derive(Clone, Copy)]
pub struct Parameter {
    pub name: &'static str,
    pub kind: Kind,
    pub required: bool,
    /// Empty where the name says it all.
    pub about: &'static str,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Text,
    Integer,
    Boolean,
    Object,
    Texts,
    Objects(&'static [Parameter]),
}

pub const fn required(name: &'static str, kind: Kind, about: &'static str) -> Parameter {
    Parameter { name, kind, required: true, about }
}

pub const fn optional(name: &'static str, kind: Kind, about: &'static str) -> Parameter {
    Parameter { name, kind, required: false, about }
}
