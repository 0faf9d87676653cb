//! Changing values: what may not be changed, and which stored results a change makes stale.

use super::arrays::{self, Reach};
use super::formula;
use super::range::Range;
use super::sheet::{Kind, MAX_CELLS, Sheet, too_many_cells};
use super::styles::{Look, Shape};
use super::typed::{self, Reading};
use super::value::Value;
use super::{WORKBOOK_ORDER, Workbook, package, part_of_kind};

const MAX_CELLS_AT_ONCE: u64 = 2_000_000;
/// After this many sweeps over the formulas, all that remain are taken for stale.
const MAX_SWEEPS: usize = 8;

/// For each column of a sheet, the first and last changed row. It errs towards more.
#[derive(Clone, Default)]
pub struct Changes(Vec<Option<(u32, u32)>>);

impl Changes {
    /// True when that adds anything.
    fn add(&mut self, range: Range) -> bool {
        self.0.resize(self.0.len().max(range.right as usize + 1), None);
        let mut grew = false;
        for rows in &mut self.0[range.left as usize..=range.right as usize] {
            let (top, bottom) = rows.unwrap_or((range.top, range.bottom));
            let wider = Some((top.min(range.top), bottom.max(range.bottom)));
            grew |= std::mem::replace(rows, wider) != wider;
        }
        grew
    }

    fn touch(&self, range: Range) -> bool {
        let columns = self.0.iter().take(range.right as usize + 1).skip(range.left as usize);
        columns.flatten().any(|&(top, bottom)| top <= range.bottom && range.top <= bottom)
    }
}

impl Sheet {
    /// Refuses a change that Excel would take for damage.
    fn guard(&self, range: Range) -> Result<(), String> {
        let is_touched = |other: Range| other.overlap(range).is_some();
        if let Some(array) = self.arrays.iter().find(|&&array| is_touched(array) && !range.contains(array)) {
            return Err(format!("{array} is one array formula; change or clear all of it"));
        }
        let mut headers =
            self.tables.iter().filter(|table| table.has_header).map(|table| table.range.first_row());
        if let Some(header) = headers.find(|&header| is_touched(header)) {
            return Err(format!("{header} is the header of an Excel table, whose names must stay"));
        }
        Ok(())
    }

    /// Of merged cells only the first shows. A value in another would count in sums, unseen.
    pub fn guard_merged(&self, range: Range) -> Result<(), String> {
        match self.merged_in(range).find(|merged| merged.overlap(range) != Some(merged.first_cell())) {
            Some(merged) => Err(format!("{merged} is merged; its value is in {}", merged.first_cell())),
            None => Ok(()),
        }
    }
}

fn check_size(range: Range) -> Result<(), String> {
    if range.area() > MAX_CELLS_AT_ONCE {
        return Err(format!("{range} is more than the limit of {MAX_CELLS_AT_ONCE} cells for one command"));
    }
    Ok(())
}

/// A value as it was typed, understood.
pub enum CellInput {
    Nothing,
    Text(String),
    Boolean(bool),
    Value(Value),
    Formula(String),
}

impl Workbook {
    /// Checks that the sheet takes an edit of that size, and marks it.
    pub fn begin_edit(&mut self, index: usize, range: Range) -> Result<(), String> {
        check_size(range)?;
        self.claim(index, range)
    }

    fn claim(&mut self, index: usize, range: Range) -> Result<(), String> {
        if self.cell_count() as u64 + range.area() > MAX_CELLS as u64 {
            return Err(too_many_cells());
        }
        let sheet = &mut self.sheets[index];
        if !sheet.root.is("worksheet") {
            return Err(format!("{} is a chart or macro sheet, without cells to change", sheet.name));
        }
        (sheet.is_edited, self.is_unsaved) = (true, true);
        Ok(())
    }

    /// To be called before the values of `range` change.
    pub fn begin_change(&mut self, index: usize, range: Range) -> Result<(), String> {
        self.sheets[index].guard(range)?;
        self.claim(index, range)?;
        self.sheets[index].arrays.retain(|&array| !range.contains(array));
        self.changes.resize(self.sheets.len(), Changes::default());
        self.changes[index].add(range);
        Ok(())
    }

    /// Understands a value typed for the cells `range`. Quoted text is the caller's to recognise.
    pub fn understand(&self, index: usize, range: Range, text: &str) -> Result<CellInput, String> {
        if let Some(typed) = text.strip_prefix('=') {
            return self.understand_formula(index, range, typed).map(CellInput::Formula);
        }
        let truth = text.to_ascii_lowercase().parse::<bool>();
        Ok(match typed::read(text, self.epoch) {
            Reading::Sure(value, _) => CellInput::Value(value),
            // `1.234` is meant as in a program.
            Reading::Either(american, _) if !american.is_date() && text.contains('.') => {
                CellInput::Value(american)
            }
            Reading::Either(..) => {
                return Err(format!("{text} reads two ways; write 1234.5 or 2026-03-09, or quote a text"));
            }
            Reading::Text if text.is_empty() => CellInput::Nothing,
            Reading::Text | Reading::Code => truth.map_or(CellInput::Text(text.into()), CellInput::Boolean),
        })
    }

    fn understand_formula(&self, index: usize, range: Range, typed: &str) -> Result<String, String> {
        let sheet_of = |name: &str| if name.is_empty() { Some(index) } else { self.find_sheet(name) };
        let formula = formula::checked(typed, &|name, cells| {
            let last =
                sheet_of(name).and_then(|sheet| self.sheets[sheet].used()).map_or(1, |used| used.bottom);
            // A total under its column stops above itself.
            let is_below = sheet_of(name) == Some(index) && cells.overlap(range).is_some();
            let last = if is_below { last.min(range.top - 1) } else { last }.max(cells.top);
            // Filled down, the end must not move with the formula.
            format!("{}{last}", if range.top < range.bottom { "$" } else { "" })
        })?;
        let formula = arrays::stored(&formula)?;
        let has_names = self.has_names || self.sheets.iter().any(|sheet| !sheet.tables.is_empty());
        if let Some(name) = formula::first_name(&formula).filter(|_| !has_names) {
            return Err(format!(
                "{name} is not a cell; write addresses such as B2, and a text in \"quotes\""
            ));
        }
        let first = range.first_cell();
        // `ROW(A1)` and `COLUMN(A1)` name a cell without reading it.
        let may_name_itself = formula.contains("ROW") || formula.contains("COLUMN");
        for (name, cells) in formula::references(&formula).ranges {
            let sheet = sheet_of(&name);
            // A sheet after a bracket belongs to another workbook.
            if sheet.is_none() && !formula.contains('[') {
                self.required_sheet(&name)?;
            }
            if sheet == Some(index) && cells.contains(first) && !may_name_itself {
                let advice = "use a range that leaves it out";
                return Err(format!("the formula in {first} would read its own cell; {advice}"));
            }
        }
        Ok(formula)
    }

    /// Fills `range`; a formula moves as it would when filled down or across.
    pub fn set(&mut self, index: usize, range: Range, entered: &CellInput) -> Result<(), String> {
        if !Range::ALL.contains(range) {
            return Err("that is past the edge of the sheet".into());
        }
        check_size(range)?;
        if !matches!(entered, CellInput::Nothing) {
            self.sheets[index].guard_merged(range)?;
        }
        let reach = if let CellInput::Formula(text) = entered { arrays::reach(text) } else { Reach::Single };
        let is_in_table = self.sheets[index].tables.iter().any(|table| table.range.overlap(range).is_some());
        if reach == Reach::Spills && is_in_table {
            return Err("a formula cannot spill inside an Excel table; name single cells, such as B2".into());
        }
        let array = if reach == Reach::Single { None } else { Some(self.allow_dynamic_arrays()?) };
        // One formula spills over all of the range, unless each row is meant to have its own.
        if let (CellInput::Formula(text), Reach::Spills, 2..) = (entered, reach, range.area())
            && !arrays::differs_by_row(text)
        {
            self.set(index, range, &CellInput::Nothing)?;
            self.sheets[index].arrays.push(range);
            return self.sheets[index].put_formula(range, text, array);
        }
        self.begin_change(index, range)?;
        let (sheet, styles) = (&mut self.sheets[index], &mut self.styles);
        let mut needs_room = array.is_some();
        for (row, column) in range.cells() {
            let style = sheet.styled_cell(row, column).style;
            match entered {
                CellInput::Nothing => _ = sheet.put(row, column, Kind::Empty, "")?,
                CellInput::Boolean(true) => _ = sheet.put(row, column, Kind::Boolean, "1")?,
                CellInput::Boolean(false) => _ = sheet.put(row, column, Kind::Boolean, "0")?,
                CellInput::Text(text) => {
                    let cell = sheet.put(row, column, Kind::Text, text)?;
                    if text.starts_with('=') {
                        cell.style = styles.with(style, &Look::Format("@".into()))?;
                    }
                }
                CellInput::Value(value) => {
                    let suited = styles.suited(style, value.spelling)?;
                    sheet.put(row, column, Kind::Number, &value.number)?.style = suited;
                    needs_room |= styles.shape(suited) != Shape::General;
                }
                CellInput::Formula(text) => {
                    let cell = Range::cell(row, column);
                    sheet.put_formula(cell, &formula::moved(text, range, cell), array)?;
                    needs_room |= styles.shape(style) != Shape::General;
                }
            }
        }
        if needs_room {
            self.fit(index, range, true);
        }
        Ok(())
    }

    /// False when the workbook's cell metadata is already about something else.
    fn allow_dynamic_arrays(&mut self) -> Result<bool, String> {
        let Some(part) = part_of_kind(&self.package.relationships(&self.part)?, "sheetMetadata") else {
            self.package.add(&self.part, &package::METADATA, arrays::METADATA)?;
            return Ok(true);
        };
        Ok(self.package.read(&part)?.child("cellMetadata").is_some())
    }

    /// Lets the Excel table that ends just above `row` take it in, with its filter, as typing there would.
    pub fn grow_table(&mut self, index: usize, row: Range) -> Result<(), String> {
        let ends_above =
            |range: Range| range.bottom + 1 == row.top && range.left <= row.right && row.left <= range.right;
        let (tables, mut computed) = (self.sheets[index].tables.iter_mut(), Vec::new());
        for table in tables.filter(|table| ends_above(table.range) && !table.has_totals) {
            table.range.bottom = row.top;
            let (root, range) = (self.package.edit(&table.part)?, table.range.to_string());
            root.set("ref", &range);
            if root.child("autoFilter").is_some() {
                root.ensure("autoFilter", "").set("ref", &range);
            }
            for (number, column) in (table.range.left..=table.range.right).zip(root.list("tableColumns")) {
                computed.extend(column.child("calculatedColumnFormula").map(|_| number));
            }
        }
        for column in computed {
            let (sheet, above, cell) =
                (&self.sheets[index], Range::cell(row.top - 1, column), Range::cell(row.top, column));
            let formula = sheet.cell(above.top, column).and_then(|found| sheet.formula(above.top, found));
            let is_free = sheet.cell(row.top, column).is_none_or(|own| !own.is_filled());
            if is_free && let Some(formula) = formula {
                self.set(index, cell, &CellInput::Formula(formula::moved(&formula, above, cell)))?;
            }
        }
        Ok(())
    }

    /// Drops the stored result of every formula that the changes so far may affect.
    pub fn drop_stale_results(&mut self) -> Result<(), String> {
        if self.changes.is_empty() {
            return Ok(());
        }
        // The order of calculation lists formulas that may be gone; Excel makes a new one.
        self.package.remove(&self.part, "calcChain")?;
        self.package.edit(&self.part)?.ensure("calcPr", WORKBOOK_ORDER).set("fullCalcOnLoad", "1");
        let mut changes = std::mem::take(&mut self.changes);
        changes.resize(self.sheets.len(), Changes::default());
        let mut cells = self.sheets.iter().flat_map(|sheet| sheet.rows.values()).flat_map(|row| &row.cells);
        if !cells.any(|cell| cell.has_formula && cell.kind != Kind::Empty) {
            return Ok(());
        }
        for sweep in 1..=MAX_SWEEPS {
            let mut spread = false;
            for index in 0..self.sheets.len() {
                spread |= self.sweep(index, &mut changes, sweep == MAX_SWEEPS);
            }
            if !spread {
                break;
            }
        }
        Ok(())
    }

    /// Empties one sheet's stale results and counts them as changes. True when the changes grew.
    fn sweep(&mut self, index: usize, changes: &mut [Changes], all_are_stale: bool) -> bool {
        let (sheet, mut stale, mut spread) = (&self.sheets[index], Vec::new(), false);
        for (&number, row) in &sheet.rows {
            for cell in &row.cells {
                let Some(formula) = sheet.formula(number, cell) else { continue };
                let found = formula::references(&formula);
                let is_changed = |(name, range): &(String, Range)| {
                    let source = if name.is_empty() { Some(index) } else { self.find_sheet(name) };
                    source.is_none_or(|source| changes[source].touch(*range))
                };
                if all_are_stale || !found.is_complete || found.ranges.iter().any(is_changed) {
                    let own = Range::cell(number, cell.column());
                    let results =
                        sheet.arrays.iter().copied().find(|array| array.contains(own)).unwrap_or(own);
                    spread |= changes[index].add(results);
                    stale.push(results);
                }
            }
        }
        let sheet = &mut self.sheets[index];
        for range in stale {
            for (_, row) in sheet.rows.range_mut(range.top..=range.bottom) {
                let start = row.cells.partition_point(|cell| cell.column() < range.left);
                for cell in row.cells[start..].iter_mut().take_while(|cell| cell.column() <= range.right) {
                    sheet.is_edited |= std::mem::take(&mut cell.kind) != Kind::Empty;
                }
            }
        }
        spread
    }
}
