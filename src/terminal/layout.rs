//! Our own prose and tables, fitted to the window.

use super::width;

/// With less room than this beside the names, a table's texts go below them.
const MIN_TEXT_CELLS: usize = 36;
const MAX_NAME_CELLS: usize = 28;

/// Breaks lines at spaces. The text starts `used` cells into a row, and each new row `indent` cells in.
/// A word too long for any row, such as an address, is left for the terminal to wrap.
pub fn wrap(text: &str, mut used: usize, indent: usize, columns: usize) -> String {
    let mut wrapped = String::new();
    for piece in text.split_inclusive([' ', '\n']) {
        let word = piece.trim_end_matches([' ', '\n']);
        let cells = width::of(word);
        used = in_last_row(used, columns);
        if used + cells > columns && indent + cells <= columns {
            wrapped.truncate(wrapped.trim_end_matches(' ').len());
            wrapped += &format!("\n{:indent$}", "");
            used = indent;
        }
        wrapped += word;
        used += cells;
        if piece.ends_with('\n') {
            wrapped.push('\n');
            used = 0;
        } else if piece.ends_with(' ') && in_last_row(used, columns) < columns {
            wrapped.push(' ');
            used += 1;
        }
    }
    wrapped
}

/// How many of a line's cells lie in its last row.
pub fn in_last_row(cells: usize, columns: usize) -> usize {
    cells.checked_sub(1).map_or(0, |before_last| before_last % columns + 1)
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
    let indent = if name_cells + MIN_TEXT_CELLS <= columns { name_cells } else { 4.min(columns / 2) };
    let row = |(name, text): &(String, String)| {
        let gap = match indent.checked_sub(width::of(name)) {
            Some(cells @ 2..) => " ".repeat(cells),
            _ => format!("\n{:indent$}", ""),
        };
        format!("{name}{gap}{}", wrap(text, indent, indent, columns)).trim_end().to_owned() + "\n"
    };
    rows.iter().map(row).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_stay_whole_unless_no_row_could_hold_them() {
        assert_eq!(
            wrap("one two four\n  http://long/address 漢字 end", 1, 0, 8),
            "one two\nfour\n  http://long/address\n漢字 end"
        );
    }

    #[test]
    fn a_narrow_table_puts_texts_below_their_names() {
        let rows = [("/save PATH".into(), "write the conversation to a file".into())];
        assert_eq!(table(&rows, 80), "/save PATH  write the conversation to a file\n");
        assert_eq!(table(&rows, 26), "/save PATH\n    write the conversation\n    to a file\n");
    }
}
