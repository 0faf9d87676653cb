//! The secrets that are taken out of the output of a command which nobody approved. Such a command can read the
//! project's `.env`, since its tests may need that, but the model is not shown what it holds.

use std::borrow::Cow;
use std::path::PathBuf;

use super::{logins, secrets};
use crate::os;

const MAX_FILE_BYTES: u64 = 256 << 10;
const MAX_SECRETS: usize = 2000;
/// Shorter values turn up in ordinary output by chance.
const MIN_NAMED_BYTES: usize = 6;
const MIN_WORD_BYTES: usize = 12;
const MIN_UNNAMED_BYTES: usize = 16;
const MARK: &str = "[secret withheld]";

#[derive(Clone, Default)]
pub struct Withheld(Vec<String>);

impl Withheld {
    /// Adds the secrets in these files, in the secret files directly in these folders, and in the environment.
    pub(super) fn gather(&mut self, places: &[PathBuf]) {
        for place in places {
            let inner = os::fs::entries(place).map(|file| file.path());
            for file in inner.filter(|file| secrets::reveals_secret(file)).chain([place.clone()]) {
                let text = os::read::text_file(&file, MAX_FILE_BYTES).ok().flatten();
                text.unwrap_or_default().lines().for_each(|line| self.add_line(line.trim()));
            }
        }
        for (name, value) in std::env::vars_os() {
            if logins::is_secret_setting(&name.to_string_lossy()) {
                self.add_value(&name.to_string_lossy(), &value.to_string_lossy());
            }
        }
    }

    fn add(&mut self, secret: &str) {
        if self.0.len() < MAX_SECRETS && !self.0.iter().any(|known| known == secret) {
            self.0.push(secret.into());
        }
    }

    fn add_line(&mut self, line: &str) {
        let line = line.trim_start_matches(['#', ' ']).trim_start_matches("export ");
        let is_variable = |name: &str| {
            !name.is_empty() && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
        };
        // The whole setting first: `DEBUG=true` gives nothing away, but a short password does beside its name.
        let is_setting = |(name, value): (&str, &str)| is_variable(name.trim()) && value.trim().len() > 2;
        if line.split_once('=').is_some_and(is_setting) {
            self.add(line);
        }
        // Each word with the one before it, as in `TOKEN=x`, `"token": "x"` and `password x`.
        let words = line.split(['=', ' ', '\t', '"', '\'', ',', '{', '}']).map(|word| word.trim_matches(':'));
        let mut name = "";
        for word in words.filter(|word| !word.is_empty()) {
            self.add_value(name, word);
            name = word;
        }
    }

    fn add_value(&mut self, name: &str, value: &str) {
        let is_word = value.chars().all(|letter| letter.is_ascii_lowercase());
        let least = if is_word { MIN_WORD_BYTES } else { MIN_NAMED_BYTES };
        let is_named = logins::is_secret_setting(name) && value.len() >= least && !value.starts_with('/');
        let is_plain_address = value.contains("://") && !value.contains('@');
        let is_mixed =
            value.contains(|letter: char| letter.is_ascii_digit()) && value.contains(char::is_alphabetic);
        if is_named || value.len() >= MIN_UNNAMED_BYTES && is_mixed && !is_plain_address {
            self.add(value);
        }
    }

    /// Takes whole lines.
    pub fn hide_in<'a>(&self, output: &'a [u8]) -> Cow<'a, [u8]> {
        if self.0.is_empty() {
            return output.into();
        }
        let (mut text, mut has_hidden) = (String::from_utf8_lossy(output), false);
        for secret in &self.0 {
            if text.contains(secret.as_str()) {
                (text, has_hidden) = (text.replace(secret, MARK).into(), true);
            }
        }
        if has_hidden { text.into_owned().into_bytes().into() } else { output.into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_and_ordinary_settings_stay() {
        let mut withheld = Withheld::default();
        for line in [
            "A=hunter2",
            "export API_TOKEN='made-up'",
            "DB_PASSWORD=postgres",
            "URL=http://localhost:3000/api",
            "DSN=postgres://me:pw1@db/main",
            r#"{"client_secret": "Invented"}"#,
            "machine example.org login me password s3same",
            "bWFkZSB1cCBmb3IgYSB0ZXN0MQ==",
        ] {
            withheld.add_line(line);
        }
        let shown = |text: &str| String::from_utf8(withheld.hide_in(text.as_bytes()).into()).unwrap();
        for text in [
            "A=hunter2",
            "made-up",
            "postgres://me:pw1@db/main",
            "Invented",
            "s3same",
            "bWFkZSB1cCBmb3IgYSB0ZXN0MQ",
        ] {
            assert_eq!(shown(&format!("+{text}\n")), "+[secret withheld]\n");
        }
        let ordinary = "postgres is at http://localhost:3000/api for me at example.org";
        assert_eq!(shown(ordinary), ordinary);
    }
}
