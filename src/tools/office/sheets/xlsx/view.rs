//! Cells as text: for reading, and for CSV.

use super::range::{Range, letters};
use super::sheet::{Cell, Kind, Sheet};
use super::styles::Shape;
use super::typed::{self, Reading};
use super::{Workbook, dates};
use crate::formats::deflate::Sink;
use crate::text;

const NOT_COMPUTED: &str = "(not computed)";
/// Of remarks, and of the places that each lists.
const MAX_REMARKS: usize = 10;
const COLUMNS_SHOWN: u32 = 40;
/// Of each cell, unless it is read alone.
const BYTES_SHOWN: usize = 200;

/// With an apostrophe before a text that a spreadsheet would take for a formula.
fn disarmed(field: String) -> String {
    let is_live = field.trim_start().starts_with(['=', '+', '-', '@']) || field.starts_with(['\t', '\r']);
    if is_live && field.len() > 1 { format!("'{field}") } else { field }
}

impl Workbook {
    /// A cell's value as the file holds it, with shared texts looked up.
    pub fn stored<'a>(&'a self, sheet: &'a Sheet, cell: &Cell) -> &'a str {
        let value = sheet.value(cell);
        if cell.kind != Kind::SharedText {
            return value;
        }
        let shared = value.trim().parse().ok().and_then(|index: usize| self.shared_texts.get(index));
        shared.map_or("#REF!", |text| text)
    }

    /// A cell's value, with dates in ISO form and numbers to the 15 digits that Excel shows.
    pub fn shown(&self, sheet: &Sheet, cell: &Cell) -> String {
        let value = self.stored(sheet, cell);
        let number = value.trim().parse::<f64>().ok().filter(|_| cell.kind == Kind::Number);
        let Some(number) = number else {
            return match (cell.kind, value) {
                (Kind::Boolean, "0" | "false") => "FALSE",
                (Kind::Boolean, _) => "TRUE",
                _ => value,
            }
            .into();
        };
        let shape = self.styles.shape(cell.style);
        dates::show(number, shape, self.epoch).unwrap_or_else(|| match shape {
            Shape::Padded(length) if value.bytes().all(|byte| byte.is_ascii_digit()) => {
                "0".repeat(length.saturating_sub(value.len())) + value
            }
            _ if number != 0.0 && !(1e-9..1e21).contains(&number.abs()) => value.into(),
            _ => format!("{number:.14e}").parse().unwrap_or(number).to_string(),
        })
    }

    fn lacks_result(&self, sheet: &Sheet, row: u32, cell: &Cell) -> bool {
        // Some libraries store 0 for every formula, and ask for all to be computed on opening.
        let is_placeholder = self.has_placeholders && cell.kind == Kind::Number && sheet.value(cell) == "0";
        let is_result = || {
            cell.has_formula
                || sheet.arrays.iter().any(|array| array.contains(Range::cell(row, cell.column())))
        };
        (cell.kind == Kind::Empty || is_placeholder) && is_result()
    }

    fn described(&self, sheet: &Sheet, row: u32, cell: &Cell, max: usize) -> String {
        let (value, formula) = (self.shown(sheet, cell), sheet.formula(row, cell));
        let could_mislead =
            cell.is_text() && (value.starts_with('=') || typed::read(&value, self.epoch) != Reading::Text);
        let line =
            |text: &str| text::shorten(text, max).replace('|', "\\|").replace('\r', "").replace('\n', "\\n");
        match (formula, self.lacks_result(sheet, row, cell)) {
            (Some(formula), true) => format!("={} {NOT_COMPUTED}", line(&formula)),
            (Some(formula), false) => format!("{} (={})", line(&value), line(&formula)),
            (None, true) => NOT_COMPUTED.into(),
            (None, false) if could_mislead => format!("\"{}\"", line(&value)),
            (None, false) => line(&value),
        }
    }

    /// The filled rows of `asked`, in about `limit` bytes, and how to read what was left out.
    pub fn view(&self, index: usize, asked: Range, limit: usize) -> String {
        let sheet = &self.sheets[index];
        let mark = |is_hidden| if is_hidden { " (hidden)" } else { "" };
        let hidden = mark(sheet.is_hidden);
        let Some(range) = sheet.used_of(asked) else {
            let place = if asked == Range::ALL { String::new() } else { format!("!{asked}") };
            return format!("{}{place}{hidden} is empty", sheet.name);
        };
        let right = range.right.min(range.left + COLUMNS_SHOWN - 1);
        let mut view = format!("{}!{range}{hidden}\nrow", sheet.name);
        for column in range.left..=right {
            view += &format!(" | {}{}", letters(column), mark(sheet.hides_column(column)));
        }
        let more = |rest: Range| {
            format!("\n[More with excel_command: read '{}'!{rest}]", sheet.name.replace('\'', "''"))
        };
        let (max, heading) = (if asked.area() == 1 { limit } else { BYTES_SHOWN }, view.len());
        let mut shown = Range { right, ..range };
        for (&number, row) in sheet.rows.range(range.top..=range.bottom) {
            let (mut line, mut column) = (String::new(), range.left - 1);
            for cell in row.cells.iter().filter(|cell| (range.left..=right).contains(&cell.column())) {
                let text = self.described(sheet, number, cell, max);
                if !text.is_empty() {
                    line += &format!("{} {text}", " |".repeat((cell.column() - column) as usize));
                    column = cell.column();
                }
            }
            if view.len() > heading && view.len() + line.len() > limit {
                view += &more(Range { top: number, ..range });
                shown.bottom = number - 1;
                break;
            } else if !line.is_empty() {
                view += &format!("\n{number}{}{line}", mark(row.is_hidden));
            }
        }
        view += &self.remarks(sheet, shown);
        if right < range.right { view + &more(Range { left: right + 1, ..range }) } else { view }
    }

    /// Lines about what changes the meaning of the cells in `range` but is not in their values.
    fn remarks(&self, sheet: &Sheet, range: Range) -> String {
        let mut remarks: Vec<(String, Vec<Range>)> = Vec::new();
        let mut add = |remark: &str, cells: Range| {
            let known = remarks.iter().position(|(other, _)| other == remark).unwrap_or(remarks.len());
            if known == remarks.len() {
                remarks.push((remark.into(), Vec::new()));
            }
            let places = &mut remarks[known].1;
            let is_above = |place: &&mut Range| {
                (place.left, place.right, place.bottom + 1) == (cells.left, cells.left, cells.top)
            };
            match places.iter_mut().rev().take(COLUMNS_SHOWN as usize).find(is_above) {
                Some(place) if cells.area() == 1 => place.bottom = cells.bottom,
                _ => places.push(cells),
            }
        };
        for merged in sheet.merged_in(range) {
            add("Merged", merged);
        }
        let mut meanings: Vec<Option<Vec<String>>> = vec![None; self.styles.root.list("cellXfs").count()];
        for (&number, row) in sheet.rows.range(range.top..=range.bottom) {
            for cell in row.filled().filter(|cell| (range.left..=range.right).contains(&cell.column())) {
                let Some(meaning) = meanings.get_mut(cell.style as usize) else { continue };
                let meaning = meaning.get_or_insert_with(|| self.styles.meaning(cell.style));
                for remark in meaning.iter().filter(|remark| !cell.is_text() || !remark.starts_with("Shown"))
                {
                    add(remark, Range::cell(number, cell.column()));
                }
            }
        }
        let comments = sheet.comments.iter().filter(|(cell, _)| range.contains(*cell));
        for (cell, comment) in comments.take(MAX_REMARKS + 1) {
            add(&format!("Comment {:?}", text::shorten(comment.trim(), BYTES_SHOWN)), *cell);
        }
        let mut lines = String::new();
        for (remark, places) in remarks.iter().take(MAX_REMARKS) {
            let listed: Vec<String> = places.iter().take(MAX_REMARKS).map(Range::to_string).collect();
            let more = if places.len() > MAX_REMARKS { " and more" } else { "" };
            lines += &format!("\n[{remark}: {}{more}]", listed.join(", "));
        }
        if remarks.len() > MAX_REMARKS {
            lines += "\n[More such remarks: read a smaller range.]";
        }
        lines
    }

    /// Writes `range` as CSV, and counts the formulas that had no result.
    pub fn export(
        &self,
        index: usize,
        range: Range,
        separator: char,
        decimal_mark: &str,
        sink: Sink,
    ) -> Result<usize, String> {
        let (sheet, mut uncomputed, mut line) = (&self.sheets[index], 0, String::new());
        // Without the mark Excel reads UTF-8 as Windows-1252; with it, some programs misread the first name.
        let is_ascii = |(_, row): (_, &super::sheet::Row)| {
            row.cells.iter().all(|cell| self.stored(sheet, cell).is_ascii())
        };
        if !sheet.rows.range(range.top..=range.bottom).all(is_ascii) {
            line.push('\u{FEFF}');
        }
        for row in range.top..=range.bottom {
            for column in range.left..=range.right {
                if let Some(cell) = sheet.cell(row, column) {
                    let field = if self.lacks_result(sheet, row, cell) {
                        uncomputed += 1;
                        let formula = sheet.formula(row, cell).map(|formula| format!("={formula} "));
                        formula.unwrap_or_default() + NOT_COMPUTED
                    } else {
                        self.shown(sheet, cell)
                    };
                    let is_number = cell.kind == Kind::Number && field.parse::<f64>().is_ok();
                    let field = if is_number { field.replace('.', decimal_mark) } else { disarmed(field) };
                    // Quoted for any separator, since a spreadsheet may split on another than ours.
                    let has_marks = !is_number && field.contains(['"', '\n', '\r', ',', ';', '\t']);
                    if has_marks || field.contains(separator) {
                        line += &format!("\"{}\"", field.replace('"', "\"\""));
                    } else {
                        line += &field;
                    }
                }
                line.push(if column < range.right { separator } else { '\r' });
            }
            line.push('\n');
            sink(line.as_bytes())?;
            line.clear();
        }
        Ok(uncomputed)
    }
}
