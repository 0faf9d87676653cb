//! A sheet around its values: where its table is, looks, column widths, frozen panes and the filter.

use super::range::{LAST_COLUMN, LAST_ROW, Range};
use super::sheet::{Cell, Kind, Sheet, range_of};
use super::styles::{Look, Shape};
use super::{WORKBOOK_ORDER, Workbook};
use crate::formats::header_row::{self, Outline};
use crate::text;
use crate::tools::office::sheets::xml::Element;

/// How many rows at each end of a range decide a column's width.
const MEASURED_ROWS: usize = 500;
const DEFAULT_WIDTH: u32 = 9;
const WIDEST_FIT: u32 = 60;
/// A formula's result is not known; this leaves room for millions.
const FORMULA_DIGITS: usize = 7;

fn spans(columns: &Element, column: u32) -> bool {
    columns.number("min").is_some_and(|first| first <= column)
        && columns.number("max").is_some_and(|last| column <= last)
}

impl Sheet {
    fn column(&self, column: u32) -> Option<&Element> {
        self.root.list("cols").find(|columns| spans(columns, column))
    }

    pub fn hides_column(&self, column: u32) -> bool {
        self.column(column).is_some_and(|element| element.is_true("hidden") || element.get("width") == "0")
    }

    /// The element for this column alone, split from any that covered several.
    fn column_mut(&mut self, column: u32) -> &mut Element {
        let list = self.section("cols");
        let index =
            list.children.iter().rposition(|other| other.number("min").is_some_and(|first| first <= column));
        let mut place = index.map_or(0, |index| index + 1);
        let mut own = list.sibling("col");
        own.set_number("width", DEFAULT_WIDTH);
        if let Some(index) = index.filter(|&index| spans(&list.children[index], column)) {
            own = list.children.remove(index);
            place = index;
            if own.number("max") != Some(column) {
                list.children.insert(index, own.clone());
                list.children[index].set_number("min", column + 1);
            }
            if own.number("min") != Some(column) {
                list.children.insert(index, own.clone());
                list.children[index].set_number("max", column - 1);
                place += 1;
            }
        }
        list.children.insert(place, own);
        list.children[place].set_number("min", column).set_number("max", column)
    }

    pub fn set_width(&mut self, column: u32, width: u32) {
        self.column_mut(column).set_number("width", width).set("customWidth", "1");
    }

    /// The cell; one that is missing is made with the look of its row or column, as Excel does.
    pub fn styled_cell(&mut self, row: u32, column: u32) -> &mut Cell {
        if self.cell(row, column).is_none() {
            let of_row = self.rows.get(&row).and_then(|row| row.style);
            let style = of_row.or_else(|| self.column(column)?.number("style"));
            self.cell_mut(row, column).style = style.unwrap_or(0);
        }
        self.cell_mut(row, column)
    }

    /// Keeps what is above and left of `corner` in view; A1 frees everything.
    pub fn freeze(&mut self, corner: Range) {
        let view = self.section("sheetViews").ensure("sheetView", "");
        view.set_number("workbookViewId", view.number("workbookViewId").unwrap_or(0));
        // A selection names a pane, which may be gone.
        view.remove("selection");
        view.remove("pane");
        view.take("topLeftCell");
        let active = match (corner.top > 1, corner.left > 1) {
            (false, false) => return,
            (true, false) => "bottomLeft",
            (false, true) => "topRight",
            (true, true) => "bottomRight",
        };
        let pane = view.ensure("pane", "");
        for (name, count) in [("xSplit", corner.left - 1), ("ySplit", corner.top - 1)] {
            if count > 0 {
                pane.set_number(name, count);
            }
        }
        pane.set("topLeftCell", &corner.to_string()).set("activePane", active).set("state", "frozen");
    }
}

impl Workbook {
    /// The sheet's table, from its header to its last row.
    pub fn table(&self, index: usize) -> Option<Range> {
        let sheet = &self.sheets[index];
        let text = |cell: &Cell| cell.is_text().then(|| self.stored(sheet, cell));
        let top = header_row::find(sheet.rows.iter().filter_map(|(&number, row)| {
            Outline::new(number, row.filled().map(|cell| (cell.column(), text(cell))).collect())
        }))?;
        let first_columns = sheet.rows.range(top..).take(2).filter_map(|(_, row)| row.filled().next());
        Some(Range { top, left: first_columns.map(Cell::column).min()?, ..sheet.used()? })
    }

    /// The whole column whose header is `name`, whatever its case and accents.
    pub fn column_named(&self, index: usize, name: &str) -> Option<Range> {
        let (sheet, name) = (&self.sheets[index], text::fold(name));
        let is_named = |cell: &&Cell| cell.is_text() && text::fold(self.stored(sheet, cell).trim()) == name;
        let column = sheet.rows.get(&self.table(index)?.top)?.cells.iter().find(is_named)?.column();
        Some(Range { left: column, right: column, ..Range::ALL })
    }

    /// `range` with its open ends brought in to the table.
    pub fn bounded(&self, index: usize, mut range: Range) -> Range {
        if range.is_closed() {
            return range;
        }
        let table = self.table(index).unwrap_or(Range::A1);
        if range.is_whole_columns() {
            range.top = table.top;
        }
        if range.bottom == LAST_ROW {
            range.bottom = table.bottom.max(range.top);
        }
        if range.right == LAST_COLUMN {
            range.right = table.right.max(range.left);
        }
        range
    }

    pub fn restyle(&mut self, index: usize, asked: Range, look: &Look) -> Result<(), String> {
        let range = self.bounded(index, asked);
        self.begin_edit(index, range)?;
        let (sheet, styles) = (&mut self.sheets[index], &mut self.styles);
        // Cells that are filled later take the look too, unless it would paint the empty rest of the sheet.
        let lasts = !matches!(look, Look::Fill(_) | Look::Border(_) | Look::Color(_));
        for (row, column) in range.cells() {
            let cell = sheet.styled_cell(row, column);
            cell.style = styles.with(cell.style, look)?;
        }
        if lasts && asked.bottom == LAST_ROW {
            for column in range.left..=range.right {
                let element = sheet.column_mut(column);
                element.set_number("style", styles.with(element.number("style").unwrap_or(0), look)?);
            }
        } else if lasts && asked.right == LAST_COLUMN {
            for (_, row) in sheet.rows.range_mut(range.top..=range.bottom) {
                row.style = Some(styles.with(row.style.unwrap_or(0), look)?);
            }
        }
        if matches!(look, Look::Format(_)) {
            self.fit(index, range, true);
        }
        Ok(())
    }

    /// Gives the cells of a new last row the look of those above, unless that would misshow a value.
    pub fn continue_looks(&mut self, index: usize, row: Range) {
        let sheet = &mut self.sheets[index];
        for column in row.left..=row.right {
            let Some(&above) = sheet.cell(row.top - 1, column) else { continue };
            let cell = sheet.styled_cell(row.top, column);
            let is_date =
                |style| matches!(self.styles.shape(style), Shape::Date | Shape::DateTime | Shape::Time);
            let is_numeric = cell.kind == Kind::Number || cell.has_formula;
            if !is_numeric || !above.is_text() && is_date(cell.style) == is_date(above.style) {
                cell.style = above.style;
            }
        }
        self.fit(index, row, true);
    }

    /// About how many characters a cell shows.
    fn shown_width(&self, sheet: &Sheet, cell: &Cell) -> usize {
        let value = self.stored(sheet, cell);
        if !matches!(cell.kind, Kind::Number | Kind::Empty) {
            let width = |line: &str| line.chars().map(|letter| 1 + usize::from(letter >= '\u{2E80}')).sum();
            return value.lines().map(width).max().unwrap_or(0);
        }
        let digits =
            if cell.kind == Kind::Empty { FORMULA_DIGITS } else { value.find('.').unwrap_or(value.len()) };
        match self.styles.shape(cell.style) {
            Shape::General => value.len().min(11).max(digits),
            Shape::Number { decimals, extra } => digits * 4 / 3 + 1 + decimals + extra,
            Shape::Padded(length) => length,
            Shape::DateTime => 19,
            Shape::Date | Shape::Time | Shape::Duration => 10,
        }
    }

    /// Fits columns to the cells of `range`, since a number too wide for its column shows as `###`.
    pub fn fit(&mut self, index: usize, range: Range, only_widen: bool) {
        let sheet = &self.sheets[index];
        let rows = sheet.rows.range(range.top..=range.bottom);
        let mut widths = vec![0; (range.right - range.left + 1) as usize];
        for (_, row) in rows.clone().take(MEASURED_ROWS).chain(rows.rev().take(MEASURED_ROWS)) {
            for cell in row.filled() {
                if let Some(width) = widths.get_mut(cell.column().wrapping_sub(range.left) as usize) {
                    // The margin is for bold letters and a filter's button.
                    *width = (self.shown_width(sheet, cell) as u32 + 3).clamp(*width, WIDEST_FIT);
                }
            }
        }
        let sheet = &mut self.sheets[index];
        for (column, width) in (range.left..).zip(widths).filter(|&(_, width)| width > 0) {
            let current = sheet.column(column).and_then(|element| element.get("width").parse::<f64>().ok());
            if !only_widen || f64::from(width) > current.unwrap_or(DEFAULT_WIDTH.into()) {
                sheet.set_width(column, width);
            }
        }
    }

    /// Puts the sheet's one filter on `range`, or takes it off.
    pub fn filter(&mut self, index: usize, range: Option<Range>) -> Result<(), String> {
        const NAME: &str = "_xlnm._FilterDatabase";
        self.begin_edit(index, Range::A1)?;
        let sheet = &mut self.sheets[index];
        // Excel calls a workbook damaged when a filter overlaps a table, which has its own.
        if range.is_some_and(|range| sheet.tables.iter().any(|table| table.range.overlap(range).is_some())) {
            return Ok(());
        }
        let root = self.package.edit(&self.part)?;
        let names = root.ensure("definedNames", WORKBOOK_ORDER);
        let id = index as u32;
        names.children.retain(|name| name.get("name") != NAME || name.number("localSheetId") != Some(id));
        match range {
            Some(range) => {
                let name = names.add("definedName").set("name", NAME).set_number("localSheetId", id);
                name.set("hidden", "1").set_text(&range.absolute(&sheet.name));
                let filter = sheet.section("autoFilter");
                // Criteria count their columns from the filter's first.
                if range_of(filter).is_none_or(|old| old.left != range.left || old.right > range.right) {
                    filter.children.clear();
                }
                filter.set("ref", &range.to_string());
            }
            None => sheet.root.remove("autoFilter"),
        }
        if names.children.is_empty() {
            root.remove("definedNames");
        }
        Ok(())
    }
}
