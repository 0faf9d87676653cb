//! HTTP addresses.

/// Displays as the whole address.
#[derive(Clone, Debug, PartialEq)]
pub struct Url {
    pub https: bool,
    /// Lower case; an IPv6 address has no brackets.
    pub host: String,
    pub port: u16,
    /// The path and query, starting with `/`.
    pub target: String,
}

impl Url {
    pub fn parse(_text: &str) -> Result<Self, String> {
        todo!()
    }

    /// Resolves a link or a `Location` against this address.
    pub fn join(&self, _reference: &str) -> Result<Self, String> {
        todo!()
    }

    pub fn is_loopback(&self) -> bool {
        todo!()
    }
}

impl std::fmt::Display for Url {
    fn fmt(&self, _out: &mut std::fmt::Formatter) -> std::fmt::Result {
        todo!()
    }
}

pub fn percent_encode(_text: &str) -> String {
    todo!()
}

/// The decoded pairs of a query string.
pub fn query_pairs(_query: &str) -> Vec<(String, String)> {
    todo!()
}
