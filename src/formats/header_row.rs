//! Finding a table's header below its titles, in a CSV or a sheet.

use super::csv;

/// Among how many filled rows it is looked for.
const SEARCHED_ROWS: usize = 30;

/// What a row that is not empty looks like.
pub struct Outline {
    number: u32,
    filled: usize,
    last_column: u32,
    is_all_text: bool,
    /// It starts as `Exported on:` or `# comment` does.
    is_remark: bool,
}

impl Outline {
    /// Each filled cell is its column, with its text if it is one. An empty row has no outline.
    pub fn new(number: u32, cells: Vec<(u32, Option<&str>)>) -> Option<Self> {
        let is_remark =
            cells.first()?.1.is_some_and(|text| text.trim_end().ends_with(':') || text.starts_with("# "));
        let is_all_text = cells.iter().all(|(_, text)| text.is_some());
        Some(Self { number, filled: cells.len(), last_column: cells.last()?.0, is_all_text, is_remark })
    }
}

/// The first row that is not a title: one that is sparse, a remark, or short and unlike a header.
pub fn find(rows: impl Iterator<Item = Outline>) -> Option<u32> {
    let rows: Vec<Outline> = rows.take(SEARCHED_ROWS).collect();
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
    let outline = |(number, row): (u32, Vec<String>)| {
        let filled = (1..).zip(&row).filter(|(_, field)| !field.trim().is_empty());
        Outline::new(
            number,
            filled.map(|(column, field)| (column, is_text(field).then_some(&**field))).collect(),
        )
    };
    find((0..).zip(csv::rows(text, separator).map_while(Result::ok)).filter_map(outline)).unwrap_or(0)
}
