//! File names made from a stranger's text: safe on every system, and never in use already.

use std::collections::BTreeSet;

use crate::gate::{Failure, Gate, ProjectPath};
use crate::text;

const MAX_STEM_BYTES: usize = 120;
const MAX_EXTENSION_BYTES: usize = 16;

/// The stem, and the extension with its dot. A folder's dot, as in `Inbox.mbox/mbox`, starts none.
pub fn split_extension(name: &str) -> (&str, &str) {
    let own_name = text::glob::file_name(name);
    let dot = own_name.rfind('.').filter(|&dot| dot > 0 && own_name.len() - dot <= MAX_EXTENSION_BYTES);
    name.split_at(name.len() - dot.map_or(0, |dot| own_name.len() - dot))
}

/// Without folders, hidden characters, a leading dot, or anything that Windows forbids.
pub fn safe(name: &str, fallback: &str) -> String {
    let is_hidden = |letter: char| {
        letter.is_control() || text::visible(letter.encode_utf8(&mut [0; 4])).len() != letter.len_utf8()
    };
    let name = name.rsplit(['/', '\\']).next().unwrap_or_default();
    let name = name.replace(|letter| is_hidden(letter) || "<>:\"|?*".contains(letter), "_");
    let (stem, extension) =
        split_extension(name.trim_start_matches(['.', ' ', '-', '~']).trim_end_matches(['.', ' ']));
    let stem = text::head(stem, MAX_STEM_BYTES).trim_end_matches(['.', ' ']);
    let is_device = matches!(
        stem.to_ascii_uppercase().split('.').next().unwrap_or_default().as_bytes(),
        b"CON" | b"PRN" | b"AUX" | b"NUL" | [b'C', b'O', b'M', b'0'..=b'9'] | [b'L', b'P', b'T', b'0'..=b'9']
    );
    let stem = if stem.is_empty() { fallback } else { stem };
    format!("{}{stem}{extension}", if is_device { "_" } else { "" })
}

/// `safe`, and without accents, spaces or punctuation that a shell would mind.
pub fn plain(text: &str, fallback: &str) -> String {
    let text = text::strip_accents(text::head(text, 1000));
    let words = text.split(|letter: char| !letter.is_alphanumeric() && !"-.@+".contains(letter));
    safe(&words.filter(|word| word.contains(char::is_alphanumeric)).collect::<Vec<_>>().join("_"), fallback)
}

/// The paths that one plan has given out. They compare without case, as on Windows and macOS.
#[derive(Default)]
pub struct Claims(BTreeSet<String>);

impl Claims {
    /// `folder/name`, with `mark(2)`, `mark(3)`… before the extension while that is taken.
    pub fn free_path(
        &mut self,
        gate: &Gate,
        folder: &str,
        name: &str,
        mark: fn(usize) -> String,
    ) -> Result<ProjectPath, Failure> {
        let (folder, (stem, extension)) = (gate.locate(folder)?, split_extension(name));
        let mut candidate = name.to_owned();
        for number in 2.. {
            if self.0.insert(format!("{folder}/{candidate}").to_lowercase())
                && folder.absolute().join(&candidate).symlink_metadata().is_err()
            {
                break;
            }
            candidate = format!("{stem}{}{extension}", mark(number));
        }
        gate.locate(&format!("./{folder}/{candidate}"))
    }
}

pub fn underscored(number: usize) -> String {
    format!("_{number}")
}

/// A new file in `folder`, named after the day on a wall clock and a subject.
pub fn dated_path(
    gate: &Gate,
    folder: &str,
    wall: i64,
    subject: &str,
    extension: &str,
) -> Result<ProjectPath, Failure> {
    let day = crate::formats::time::DateTime::from_seconds(wall).iso();
    let name = format!("{}_{}.{extension}", text::head(&day, 10), plain(text::head(subject, 60), "untitled"));
    Claims::default().free_path(gate, folder, &name, underscored)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_made_safe_and_keep_their_extension() {
        for (name, expected) in [
            ("../../.bashrc", "bashrc"),
            ("C:\\temp\\a:b?.txt. ", "a_b_.txt"),
            ("photo\u{202E}gpj.exe", "photo_gpj.exe"),
            ("nul.tar.gz", "_nul.tar.gz"),
            ("..", "x"),
            ("-rf", "rf"),
            ("Été 2026.pdf", "Été 2026.pdf"),
        ] {
            assert_eq!(safe(name, "x"), expected);
        }
        assert_eq!(safe(&format!("{}.pdf", "é".repeat(200)), "x"), format!("{}.pdf", "é".repeat(60)));
    }

    #[test]
    fn plain_names_have_no_accents_or_spaces() {
        assert_eq!(plain("Müller, Zoe\u{301} (R&D/Œuvre)", "x"), "Muller_Zoe_R_D_OEuvre");
        assert_eq!(plain("???", "x"), "x");
    }
}
