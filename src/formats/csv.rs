//! CSV as people really save it.

/// Picks among comma, semicolon, tab and bar, and honours a `sep=` line.
pub fn detect_separator(_text: &str) -> char {
    todo!()
}

/// The rows, one at a time, without a `sep=` line. An error names the line.
pub fn rows(_text: &str, _separator: char) -> impl Iterator<Item = Result<Vec<String>, String>> {
    std::iter::from_fn(|| todo!())
}
