//! Decoding, cutting, comparing, searching and showing text. Nothing here touches the system.

pub mod charset;
mod clip;
mod compare;
mod consume;
pub mod diff;
mod encoding;
mod endings;
pub mod glob;
pub mod lookalike;
pub mod regex;
mod show;
pub mod words;

pub use clip::*;
pub use compare::*;
pub use consume::Consume;
pub use encoding::*;
pub use endings::*;
pub use show::*;
