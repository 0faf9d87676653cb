//! The commands that read and set values, and move between sheets.

use super::Desk;
use super::line::{self, Line, Place};
use super::xlsx::range::{Corner, LAST_ROW, Range};
use super::xlsx::{CellInput, Workbook};
use crate::tools::Outcome;

pub fn sheets(desk: &mut Desk, _: &mut Line) -> Outcome {
    let session = desk.session()?;
    let workbook = &session.workbook;
    Ok(format!("Sheets: {}. Current: {}", workbook.list_sheets(), workbook.sheets[session.sheet].name))
}

pub fn sheet(desk: &mut Desk, line: &mut Line) -> Outcome {
    let session = desk.session()?;
    let mut name = line::unquoted(line.text);
    if session.workbook.find_sheet(&name).is_none()
        && let Some(bare) = ["add ", "new ", "name="].iter().find_map(|word| line.text.strip_prefix(word))
    {
        name = line::unquoted(bare);
    }
    let is_new = session.workbook.find_sheet(&name).is_none();
    session.sheet = session.workbook.ensure_sheet(&name)?;
    Ok(if is_new { format!("Added the sheet {name}.") } else { String::new() })
}

pub fn read(desk: &mut Desk, line: &mut Line) -> Outcome {
    let room = desk.room;
    let session = desk.session()?;
    let (sheet, range) = line.place(session)?.unwrap_or((session.sheet, Range::ALL));
    line.choice("all sheet");
    line.finish()?;
    session.workbook.drop_stale_results()?;
    Ok(session.workbook.view(sheet, range, room))
}

fn split_on(mut text: &str, mark: char) -> Vec<&str> {
    let mut values = Vec::new();
    while let Some(end) = line::find_bare(text, &|text| text.starts_with(mark)) {
        values.push(text[..end].trim());
        text = &text[end + 1..];
    }
    values.push(text.trim());
    values
}

/// `a | b`; also `[a, b]` and `"a", "b"`, or `a, b` where as many cells are named.
fn values(text: &str, cells: u64) -> Vec<&str> {
    let list = text.strip_prefix('[').and_then(|text| text.strip_suffix(']'));
    let (by_bars, by_commas) = (split_on(text, '|'), split_on(list.unwrap_or(text), ','));
    let is_list = list.is_some()
        || line::unquote(by_commas[0]).is_some()
        || by_commas.len() as u64 == cells
            && text.contains(|letter: char| letter == ' ' || letter.is_alphabetic());
    if by_bars.len() == 1 && by_commas.len() > 1 && is_list { by_commas } else { by_bars }
}

fn understand(workbook: &Workbook, (sheet, range): Place, value: &str) -> Result<CellInput, String> {
    match line::unquote(value) {
        Some(text) => Ok(CellInput::Text(text)),
        None => workbook.understand(sheet, range, value),
    }
}

/// Puts several values side by side, or one under another when `range` is part of a column.
fn set_each(workbook: &mut Workbook, (sheet, range): Place, values: &[&str]) -> Result<(), String> {
    let count = values.len() as u64;
    if range.is_closed() && range.area() > 1 && range.area() != count {
        return Err(format!("{range} has {} cells, for {count} values", range.area()));
    }
    let width = if range.top == range.bottom { u32::MAX } else { range.right - range.left + 1 };
    // All are understood first, so that a bad value changes nothing.
    let mut understood = Vec::new();
    for (index, value) in (0..).zip(values) {
        let cell = Range::cell(range.top + index / width, range.left + index % width);
        understood.push((cell, understand(workbook, (sheet, cell), value)?));
    }
    understood.iter().try_for_each(|(cell, entered)| workbook.set(sheet, *cell, entered))
}

/// Where a range that runs to the last row starts. `E2:E` must not overwrite a header under a title.
fn first_data_row(workbook: &Workbook, (sheet, range): Place) -> Result<u32, String> {
    match workbook.table(sheet) {
        Some(table) if range.top == 1 => Ok((table.top + 1).min(LAST_ROW)),
        Some(Range { top, .. }) if range.top <= top => {
            Err(format!("the header is in row {top}, so the data starts in row {}", top + 1))
        }
        _ => Ok(range.top),
    }
}

/// The value after `A1 = ` or `A1=`, where the sign only assigns unless what follows computes.
fn assigned(value: &str) -> &str {
    let after = value.strip_prefix('=').unwrap_or(value).trim_start();
    let names_cell = after.split(['-', '/', '^', '&', '<', '>', '=', ' ']).any(Corner::is_address);
    let computes = names_cell || after.contains(['(', '*', '+', '!']);
    if computes && !after.starts_with(['=', '"', '\'']) { value } else { after }
}

pub fn set(desk: &mut Desk, line: &mut Line) -> Outcome {
    let session = desk.session()?;
    let (cells, mut value) = line.assignment();
    let (sheet, mut range) = line::locate(session, cells)?
        .filter(|&(_, range)| range != Range::ALL)
        .ok_or("the cell is missing or misspelled")?;

    if value.starts_with("= ") || line.text.contains(&format!("{cells}=")) {
        value = assigned(value);
    }
    if value.is_empty() {
        return Err("the value is missing; clear RANGE empties cells".into());
    }
    let workbook = &mut session.workbook;
    if range.bottom == LAST_ROW {
        range.top = first_data_row(workbook, (sheet, range))?;
    }
    match values(value, range.area())[..] {
        [value] => {
            let filled = workbook.bounded(sheet, range);
            let entered = understand(workbook, (sheet, filled), value)?;
            workbook.set(sheet, filled, &entered)?;
            if matches!(entered, CellInput::Text(text) if text.starts_with('=')) {
                return Ok(format!("{filled} holds a text; a formula takes no quotes around it."));
            } else if filled != range {
                return Ok(format!("Filled {filled}."));
            }
        }
        ref several => set_each(workbook, (sheet, range), several)?,
    }
    Ok(String::new())
}

pub fn append(desk: &mut Desk, line: &mut Line) -> Outcome {
    let session = desk.session()?;
    let (workbook, sheet) = (&mut session.workbook, session.sheet);
    let table = workbook.table(sheet);
    let (row, left, width) =
        table.map_or((1, 1, 0), |table| (table.bottom + 1, table.left, table.right - table.left + 1));
    let text = line.text.strip_prefix("row ").unwrap_or(line.text);
    if text.is_empty() {
        return Err("the values are missing".into());
    }
    let values = values(text, width.into());
    set_each(workbook, (sheet, Range::cell(row, left)), &values)?;
    workbook.grow_table(sheet, Range { right: left + values.len() as u32 - 1, ..Range::cell(row, left) })?;
    if table.is_some_and(|table| table.bottom > table.top) {
        workbook.continue_looks(sheet, Range { right: left + width - 1, ..Range::cell(row, left) });
    }
    let mut tables = workbook.sheets[sheet].tables.iter();
    let above = tables.find(|table| table.has_totals && table.range.bottom + 1 == row);
    let remark =
        above.map(|table| format!(", outside the Excel table {}, which ends in its totals", table.range));
    Ok(format!("Filled row {row}{}.", remark.unwrap_or_default()))
}

pub fn clear(desk: &mut Desk, line: &mut Line) -> Outcome {
    let session = desk.session()?;
    let (sheet, range) = line.required_place(session)?;
    line.finish()?;
    // An array formula that is not computed yet may reach past the last filled cell.
    let cells = &session.workbook.sheets[sheet];
    let extent = cells.arrays.iter().fold(cells.used().unwrap_or(Range::A1), |all, array| Range {
        bottom: all.bottom.max(array.bottom),
        right: all.right.max(array.right),
        ..all
    });
    if let Some(range) = extent.overlap(range) {
        session.workbook.set(sheet, range, &CellInput::Nothing)?;
    }
    Ok(String::new())
}
