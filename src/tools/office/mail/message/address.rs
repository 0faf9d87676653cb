//! People's addresses: read loosely from a mail, and strictly from whoever writes one.

use super::header::{decode_words, split_list, unquote};
use super::{Decoder, one_line};
use crate::text;

const MAX_ADDRESS_BYTES: usize = 254;

/// Either part may be empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Address {
    pub name: String,
    pub email: String,
}

impl Address {
    pub fn new(name: &str, email: &str) -> Self {
        let (name, email) = (one_line(name), one_line(email));
        let repeats = name.trim_matches('\'').eq_ignore_ascii_case(&email);
        Self { name: if repeats { String::new() } else { name }, email }
    }

    /// Whether it is safe in a header and as a program's argument.
    pub fn is_deliverable(&self) -> bool {
        let dotted = |part: &str, marks: &str| {
            let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || marks.contains(letter);
            part.split('.').all(|atom| !atom.is_empty() && atom.chars().all(is_allowed))
        };
        let Some((user, host)) = self.email.split_once('@') else { return false };
        // To sendmail, a leading `-`, `|` or `/` would mean an option, a program or a file.
        let is_harmless = self.email.len() <= MAX_ADDRESS_BYTES && !user.starts_with(['-', '/']);
        is_harmless && dotted(user, "#$&'*+-/=^_~") && dotted(host, "-")
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match (self.name.as_str(), self.email.as_str()) {
            ("", only) | (only, "") => out.write_str(only),
            (name, email) => write!(out, "{name} <{email}>"),
        }
    }
}

/// The addresses of a header, leaving out the names of groups.
pub fn parse_header(value: &str, decoder: &mut Decoder) -> Vec<Address> {
    let mut addresses = split(value);
    addresses.retain(|address| !address.email.ends_with(':'));
    for address in &mut addresses {
        let ungrouped = address.email.rsplit(':').next().unwrap_or_default();
        *address = match ungrouped.contains('@') || !address.name.is_empty() {
            true => Address::new(&decode_words(&address.name, decoder), ungrouped),
            false => Address::new(&decode_words(&unquote(ungrouped), decoder), ""),
        };
    }
    addresses
}

/// Addresses to write to, separated by `;` or `,`.
pub fn parse_list(list: &str) -> Result<Vec<Address>, String> {
    let addresses = split(list);
    let undeliverable = addresses.iter().find(|address| !address.is_deliverable());
    let has_line_break = list.trim().contains(['\r', '\n']);
    if undeliverable.is_none() && !has_line_break {
        return Ok(addresses);
    }
    let wrong = undeliverable.map_or(list, |address| &address.email);
    Err(format!(
        "{:?} is not a mail address. Write name@example.org or Name <name@example.org>, with ; between them.",
        text::shorten(wrong, 100)
    ))
}

/// Reads `Name <email>`, `Name <email> (comment)`, `email (Name)` or a bare `email`.
fn name_and_email(piece: &str) -> (String, &str) {
    let (before, comment) = piece.split_once('(').unwrap_or((piece, ""));
    let bracketed = [piece, before.trim_end()].map(|text| text.strip_suffix('>')?.rsplit_once('<'));
    match bracketed[0].or(bracketed[1]) {
        Some((name, email)) => (unquote(name), email),
        None => (comment.trim_end_matches(')').into(), before),
    }
}

fn split(list: &str) -> Vec<Address> {
    let mut addresses = Vec::new();
    for run in split_list(list, ";") {
        let first = addresses.len();
        for piece in split_list(run, ",") {
            let (mut name, email) = name_and_email(piece);
            // `Doe, Jo <jo@example.org>` is one person, as Outlook shows them.
            let is_surname = |last: &mut Address| last.name.is_empty() && !last.email.contains('@');
            if addresses.len() > first
                && !name.is_empty()
                && let Some(surname) = addresses.pop_if(is_surname)
            {
                name = format!("{}, {name}", surname.email);
            }
            addresses.push(Address::new(&name, email));
        }
    }
    addresses
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(addresses: &[Address]) -> Vec<String> {
        addresses.iter().map(Address::to_string).collect()
    }

    #[test]
    fn lists_are_read_as_people_type_them() {
        let list = parse_list(
            r#"a@x.org, "B; b" <b@x.org>;Doe, Jo <j+1@x.org> ; o'c@x.org (Cy); D <d@x.org> (HR);"#,
        );
        let expected = ["a@x.org", "B; b <b@x.org>", "Doe, Jo <j+1@x.org>", "Cy <o'c@x.org>", "D <d@x.org>"];
        assert_eq!(shown(&list.unwrap()), expected);
    }

    #[test]
    fn anything_but_an_address_is_refused() {
        for list in [
            "bob",
            "bob; Al <a@x.org>",
            "a@x.org b@x.org",
            "a@x.org\r\nBcc: E <e@x.org>",
            "-oQ@x.org",
            "|sh@x",
            "é@x.org",
            "a@",
            "<>",
        ] {
            assert!(parse_list(list).unwrap_err().contains("is not a mail address"), "{list}");
        }
    }

    #[test]
    fn headers_may_hold_groups_and_bare_names() {
        let value =
            "undisclosed-recipients:;, Team: a@x.org, =?utf-8?q?Zo=C3=A9?= <z@x.org>;, \"Mail System\"";
        let addresses = parse_header(value, &mut Decoder::new(|_, _| Err(String::new())));
        assert_eq!(shown(&addresses), ["a@x.org", "Zoé <z@x.org>", "Mail System"]);
    }
}
