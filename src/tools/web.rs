//! web

use super::Tool;

pub const TOOLS: &[Tool] = &[];

/// The hosts and addresses that need no further question.
#[derive(Default)]
pub struct Visits {}

impl Visits {
    /// Notes the addresses in the user's own words.
    pub fn trust_addresses_in(&mut self, _text: &str) {}
}
