//! Our own prose and tables, fitted to the window.

use super::width;

/// With less room than this beside the names, a table's texts go below them.
const MIN_TEXT_CELLS: usize = 36;
const MAX_NAME_CELLS: usize = 28;

/// Breaks a line at spaces. It starts `indent` cells in, and so do the lines that follow.
pub fn wrap(text: &str, indent: usize, columns: usize) -> String {
    let (mut wrapped, mut used) = (String::new(), indent);
    for word in text.split_inclusive(' ') {
        if used > indent && word != " " && used + width::of(word.trim_end()) > columns {
            wrapped.truncate(wrapped.trim_end().len());
            wrapped += &format!("\n{:indent$}", "");
            used = indent;
        }
        wrapped += word;
        used += width::of(word);
    }
    wrapped
}

/// Short parts side by side, never broken in the middle.
pub fn join(parts: &[String], columns: usize) -> String {
    let mut joined = String::new();
    for part in parts.iter().filter(|part| !part.is_empty()) {
        if !joined.is_empty() {
            let used = width::of(joined.rsplit('\n').next().unwrap_or_default());
            joined += if used + 3 + width::of(part) > columns { "\n" } else { " · " };
        }
        joined += part;
    }
    joined
}

/// Names with a text each.
pub fn table(rows: &[(String, String)], columns: usize) -> String {
    let widths = rows.iter().map(|(name, _)| width::of(name));
    let name_cells = widths.filter(|&cells| cells <= MAX_NAME_CELLS).max().unwrap_or(0) + 2;
    let indent = if name_cells + MIN_TEXT_CELLS <= columns { name_cells } else { 4 };
    let row = |(name, text): &(String, String)| {
        let gap = match indent.checked_sub(width::of(name)) {
            Some(cells @ 2..) => " ".repeat(cells),
            _ => format!("\n{:indent$}", ""),
        };
        format!("{name}{gap}{}", wrap(text, indent, columns)).trim_end().to_owned() + "\n"
    };
    rows.iter().map(row).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_narrow_table_puts_texts_below_their_names() {
        let rows = [("/save PATH".into(), "write the conversation to a file".into())];
        assert_eq!(table(&rows, 80), "/save PATH  write the conversation to a file\n");
        assert_eq!(table(&rows, 26), "/save PATH\n    write the conversation\n    to a file\n");
    }
}
