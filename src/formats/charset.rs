//! Named character sets.

/// Decodes Unicode and Western sets by label (`utf-8`, `iso-8859-15`, `cp1252`). `None` for the others.
pub fn decode(_label: &str, _bytes: &[u8]) -> Option<String> {
    todo!()
}
