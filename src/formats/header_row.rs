//! Finding a table's header below its titles, in a CSV or a sheet.

use super::csv;

/// Among how many filled rows it is looked for.
pub const SEARCHED_ROWS: usize = 30;

/// What a row that is not empty looks like.
pub struct Outline {
    number: u32,
    filled: u32,
    last_column: u32,
    is_all_text: bool,
    /// It starts as `Exported on:` or `# comment` does.
    is_remark: bool,
}

impl Outline {
    pub fn new(number: u32) -> Self {
        Self { number, filled: 0, last_column: 0, is_all_text: true, is_remark: false }
    }

    /// Counts a filled cell, with its text if it is one.
    pub fn add(&mut self, column: u32, text: Option<&str>) {
        self.is_remark |= self.filled == 0
            && text.is_some_and(|text| text.trim_end().ends_with(':') || text.starts_with("# "));
        self.is_all_text &= text.is_some();
        (self.filled, self.last_column) = (self.filled + 1, column);
    }
}

/// The first row that is not a title: one that is sparse, a remark, or short and unlike a header.
pub fn find(rows: &[Outline]) -> Option<u32> {
    let fullest = rows.iter().map(|row| row.filled).max()?;
    let could_be_header = |row: &Outline| row.is_all_text && row.filled == fullest;
    let is_title = |index: usize| {
        let (row, next) = (&rows[index], rows.get(index + 1));
        let is_short = rows[index..].iter().take(5).any(|later| later.last_column > row.last_column);
        let stands_apart = next.is_some_and(|next| next.number > row.number + 1);
        // One long row under a header is a ragged row, not a better header.
        let is_above_header = next.is_some_and(could_be_header)
            && rows.get(index + 2).is_none_or(|below| below.last_column > row.last_column);
        let is_sparse = row.filled * 2 <= fullest && (is_short || row.filled == 1 && fullest > 2);
        let has_better_below = !row.is_all_text && rows[index..].iter().any(could_be_header);
        is_sparse || row.is_remark || is_short && (stands_apart || is_above_header || has_better_below)
    };
    Some(rows[(0..rows.len()).find(|&index| !is_title(index)).unwrap_or(0)].number)
}

/// The index of the header among a CSV's rows. `is_text` tells a name from a number or a date.
pub fn in_csv(text: &str, separator: char, is_text: &dyn Fn(&str) -> bool) -> u32 {
    let mut outlines = Vec::new();
    let rows = (0..).zip(csv::rows(text, separator).map_while(Result::ok));
    for (number, row) in rows.filter(|(_, row)| !csv::is_blank(row)).take(SEARCHED_ROWS) {
        let mut outline = Outline::new(number);
        for (column, field) in (1..).zip(&row).filter(|(_, field)| !field.trim().is_empty()) {
            outline.add(column, is_text(field).then_some(field));
        }
        outlines.push(outline);
    }
    find(&outlines).unwrap_or(0)
}
