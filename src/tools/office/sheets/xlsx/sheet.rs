//! One sheet's cells: read from its part, held compactly, and written back.
//!
//! Every value stays the text that the file gave, so no number loses a digit on its way through.

use std::collections::BTreeMap;

use super::formula;
use super::range::{Corner, LAST_COLUMN, LAST_ROW, Range, letters};
use crate::formats::deflate::Sink;
use crate::tools::office::sheets::xml::{self, Element, append};

pub const MAX_CELLS: usize = 10_000_000;
const MAX_TEXT_BYTES: u64 = 512 << 20;
/// Excel's own limit.
const MAX_CELL_CHARACTERS: usize = 32_767;
/// The schema's order of a sheet's children, as far as the last that we add.
const ORDER: &str = "sheetPr dimension sheetViews sheetFormatPr cols sheetData sheetCalcPr sheetProtection \
    protectedRanges scenarios autoFilter sortState dataConsolidate customSheetViews mergeCells phoneticPr \
    conditionalFormatting dataValidations hyperlinks printOptions pageMargins pageSetup headerFooter rowBreaks \
    colBreaks customProperties cellWatches ignoredErrors smartTags drawing";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Kind {
    /// No value; for a formula, not computed.
    #[default]
    Empty,
    Number,
    Text,
    /// The value is an index into the workbook's texts.
    SharedText,
    FormulaText,
    Boolean,
    Error,
    IsoDate,
}

/// Each kind's `t` attribute; a number needs none.
const KIND_NAMES: [(Kind, &str); 6] = [
    (Kind::Text, "inlineStr"),
    (Kind::SharedText, "s"),
    (Kind::FormulaText, "str"),
    (Kind::Boolean, "b"),
    (Kind::Error, "e"),
    (Kind::IsoDate, "d"),
];

/// A piece of the sheet's `texts`.
#[derive(Clone, Copy, Default)]
struct Span {
    start: u32,
    end: u32,
}

#[derive(Clone, Copy, Default)]
pub struct Cell {
    column: u16,
    pub kind: Kind,
    pub has_formula: bool,
    pub style: u32,
    value: Span,
    /// The `<c>` element without its address, style and value, when anything else was in it.
    rest: Span,
}

impl Cell {
    pub fn column(&self) -> u32 {
        self.column.into()
    }

    pub fn is_filled(&self) -> bool {
        self.kind != Kind::Empty || self.has_formula
    }

    pub fn is_text(&self) -> bool {
        matches!(self.kind, Kind::Text | Kind::SharedText)
    }
}

#[derive(Default)]
pub struct Row {
    /// What a new cell of the row looks like.
    pub style: Option<u32>,
    pub is_hidden: bool,
    other_attributes: Span,
    /// Ordered by column.
    pub cells: Vec<Cell>,
}

impl Row {
    pub fn filled(&self) -> impl Iterator<Item = &Cell> {
        self.cells.iter().filter(|cell| cell.is_filled())
    }
}

/// A formula that its first cell lends to others.
struct SharedFormula {
    origin: Range,
    text: String,
}

/// An Excel table.
pub struct Table {
    pub part: String,
    pub range: Range,
    pub has_header: bool,
    pub has_totals: bool,
}

#[derive(Default)]
pub struct Sheet {
    pub name: String,
    pub part: String,
    pub is_hidden: bool,
    pub is_edited: bool,
    /// The part without its rows.
    pub root: Element,
    pub rows: BTreeMap<u32, Row>,
    pub cell_count: usize,
    /// Ranges that one formula fills.
    pub arrays: Vec<Range>,
    pub tables: Vec<Table>,
    /// The notes that people attached to cells.
    pub comments: Vec<(Range, String)>,
    shared_formulas: BTreeMap<u32, SharedFormula>,
    texts: String,
}

/// The cells that an element is about.
pub fn range_of(element: &Element) -> Option<Range> {
    Range::parse(&element.get("ref"))
}

/// The text of an `<si>` or `<is>`, without its formatting and phonetic hints.
pub fn rich_text(element: &Element) -> String {
    let runs =
        element.elements().filter_map(|child| if child.is("r") { child.child("t") } else { Some(child) });
    let text: String = runs.filter(|run| run.is("t")).map(Element::text).collect();
    if !text.contains("_x") {
        return text;
    }
    let (mut plain, mut rest) = (String::new(), &text[..]);
    while let Some(letter) = rest.chars().next() {
        let (letter, length) = escaped_letter(rest).map_or((letter, letter.len_utf8()), |letter| (letter, 7));
        plain.push(letter);
        rest = &rest[length..];
    }
    plain
}

/// The format writes characters that XML cannot hold as `_x001B_`.
fn escaped_letter(text: &str) -> Option<char> {
    char::from_u32(u32::from_str_radix(text.get(..7)?.strip_prefix("_x")?.strip_suffix('_')?, 16).ok()?)
}

/// Whether a text needs no escape of either kind.
fn is_plain(text: &str) -> bool {
    text.bytes().all(|byte| byte >= b' ' && !matches!(byte, b'&' | b'<' | b'>' | b'_' | 0xEF))
}

fn write_text(text: &str, output: &mut String) {
    if is_plain(text) {
        return output.push_str(text);
    }
    let mut safe = String::new();
    for (index, letter) in text.char_indices() {
        if letter < ' ' && !matches!(letter, '\n' | '\t' | '\r') || escaped_letter(&text[index..]).is_some() {
            safe.push_str(&format!("_x{:04X}_", letter as u32));
        } else {
            safe.push(letter);
        }
    }
    output.push_str(&xml::escape(&safe));
}

impl Sheet {
    /// `room` is how many cells the workbook may still hold.
    pub fn parse(text: &str, room: usize) -> Result<Self, String> {
        let (mut sheet, mut number) = (Self::default(), 0);
        sheet.root = xml::parse_streaming(text, "sheetData", &mut |mut row| {
            if row.is("row") {
                number = row.take("r").parse().unwrap_or(number + 1);
                sheet.read_row(number, row)?;
            }
            if sheet.cell_count > room { Err(too_many_cells()) } else { Ok(()) }
        })?;
        Ok(sheet)
    }

    fn read_row(&mut self, number: u32, mut element: Element) -> Result<(), String> {
        if !(1..=LAST_ROW).contains(&number) {
            return Err(format!("there is no row {number}"));
        }
        // `spans` is a hint that new cells would make wrong.
        element.take("spans");
        let (has_style, style) = (element.is_true("customFormat"), element.take("s").parse().ok());
        element.take("customFormat");
        let other_attributes = self.store(element.attributes())?;
        let row = self.rows.entry(number).or_default();
        (row.style, row.other_attributes) = (style.filter(|_| has_style), other_attributes);
        row.is_hidden = element.is_true("hidden") || element.get("ht") == "0";
        row.cells.reserve_exact(element.children.len());
        self.cell_count += 1;
        let mut column = 0;
        for mut cell in element.children.into_iter().filter(|child| child.is("c")) {
            let address = cell.take("r");
            let stated = || Corner::parse(&address).map_or(0, |at| at.column);
            column = if address.is_empty() { column + 1 } else { stated() };
            if !(1..=LAST_COLUMN).contains(&column) {
                return Err(format!("row {number} has a cell outside the sheet"));
            }
            *self.cell_mut(number, column) = self.read_cell(Range::cell(number, column), cell)?;
        }
        Ok(())
    }

    fn read_cell(&mut self, at: Range, mut element: Element) -> Result<Cell, String> {
        let (style, kind) = (element.take("s").parse().unwrap_or(0), element.take("t"));
        let mut kind =
            KIND_NAMES.iter().find(|(_, name)| *name == kind).map_or(Kind::Number, |&(kind, _)| kind);
        let value = match element.child("is") {
            Some(inline) if kind == Kind::Text => Some(rich_text(inline)),
            _ => element.child("v").map(Element::text),
        };
        let value = value.filter(|value| !value.is_empty() || matches!(kind, Kind::Text | Kind::FormulaText));
        if value.is_none() {
            kind = Kind::Empty;
        }
        element.children.retain(|child| {
            let is_plain_text = child.is("is") && child.elements().all(|run| run.is("t"));
            !child.is("v") && !is_plain_text
        });
        let formula = element.child("f");
        if let Some((formula, range)) = formula.zip(formula.and_then(range_of)) {
            match formula.number("si").filter(|_| formula.get("t") == "shared") {
                Some(index) => {
                    self.shared_formulas.insert(index, SharedFormula { origin: at, text: formula.text() });
                }
                None if range.area() > 1 => self.arrays.push(range),
                None => {}
            }
        }
        let (value, rest) = (self.store(&value.unwrap_or_default())?, self.store_element(&element)?);
        Ok(Cell { column: at.left as u16, kind, has_formula: formula.is_some(), style, value, rest })
    }

    fn store(&mut self, text: &str) -> Result<Span, String> {
        let start = self.texts.len();
        if (start + text.len()) as u64 > MAX_TEXT_BYTES {
            return Err(format!("the sheet would pass the limit of {} MiB", MAX_TEXT_BYTES >> 20));
        }
        self.texts.push_str(text);
        Ok(Span { start: start as u32, end: self.texts.len() as u32 })
    }

    fn store_element(&mut self, element: &Element) -> Result<Span, String> {
        let mut markup = String::new();
        if !element.attributes().is_empty() || !element.children.is_empty() {
            element.write(&mut markup);
        }
        self.store(&markup)
    }

    fn text(&self, span: Span) -> &str {
        &self.texts[span.start as usize..span.end as usize]
    }

    pub fn value(&self, cell: &Cell) -> &str {
        if cell.kind == Kind::Empty { "" } else { self.text(cell.value) }
    }

    /// Without its `=`, and moved to this cell when it is shared.
    pub fn formula(&self, row: u32, cell: &Cell) -> Option<String> {
        let element = xml::parse(self.text(cell.has_formula.then_some(cell.rest)?)).ok()?;
        let formula = element.child("f")?;
        Some(match self.lender(formula).filter(|_| formula.children.is_empty()) {
            Some(shared) => formula::moved(&shared.text, shared.origin, Range::cell(row, cell.column())),
            None => formula.text(),
        })
    }

    fn lender(&self, formula: &Element) -> Option<&SharedFormula> {
        self.shared_formulas.get(&formula.number("si")?)
    }

    pub fn cell(&self, row: u32, column: u32) -> Option<&Cell> {
        let cells = &self.rows.get(&row)?.cells;
        cells.get(cells.partition_point(|cell| cell.column() < column)).filter(|cell| cell.column() == column)
    }

    /// Makes the cell when it is missing.
    pub fn cell_mut(&mut self, row: u32, column: u32) -> &mut Cell {
        let cells = &mut self.rows.entry(row).or_default().cells;
        let index = match cells.last() {
            Some(last) if last.column() >= column => cells.partition_point(|cell| cell.column() < column),
            _ => cells.len(),
        };
        if cells.get(index).is_none_or(|cell| cell.column() != column) {
            cells.insert(index, Cell { column: column as u16, ..Cell::default() });
            self.cell_count += 1;
        }
        &mut cells[index]
    }

    /// Replaces all of a cell but its style.
    pub fn put(&mut self, row: u32, column: u32, kind: Kind, value: &str) -> Result<&mut Cell, String> {
        if value.len() > MAX_CELL_CHARACTERS && value.encode_utf16().count() > MAX_CELL_CHARACTERS {
            let at = Range::cell(row, column);
            return Err(format!("{at} would pass Excel's limit of {MAX_CELL_CHARACTERS} characters"));
        }
        let value = self.store(value)?;
        let cell = self.cell_mut(row, column);
        *cell = Cell { column: cell.column, style: cell.style, kind, value, ..Cell::default() };
        Ok(cell)
    }

    /// Writes into the first cell of `range`. With `array` it is an array formula that fills the range,
    /// and the value says whether Excel may change that range's size.
    pub fn put_formula(&mut self, range: Range, formula: &str, array: Option<bool>) -> Result<(), String> {
        let mut element = self.root.sibling("c");
        element.add("f").set_text(formula);
        if array.is_some() {
            element.ensure("f", "").set("t", "array").set("ref", &range.to_string());
        }
        if array == Some(true) {
            element.set("cm", "1");
        }
        let rest = self.store_element(&element)?;
        let cell = self.put(range.top, range.left, Kind::Empty, "")?;
        (cell.has_formula, cell.rest) = (true, rest);
        Ok(())
    }

    /// Finds or adds a child of the root, and counts as an edit.
    pub fn section(&mut self, name: &str) -> &mut Element {
        self.is_edited = true;
        self.root.ensure(name, ORDER)
    }

    /// From A1 to the last row and column that hold something.
    pub fn used(&self) -> Option<Range> {
        let mut used = None;
        for (&number, row) in &self.rows {
            if let Some(last) = row.cells.iter().rfind(|cell| cell.is_filled()) {
                let right = used.map_or(0, |used: Range| used.right).max(last.column());
                used = Some(Range { top: 1, left: 1, bottom: number, right });
            }
        }
        used
    }

    /// The part of `range` that is in use.
    pub fn used_of(&self, range: Range) -> Option<Range> {
        self.used()?.overlap(range)
    }

    /// The merged cells that reach into `range`.
    pub fn merged_in(&self, range: Range) -> impl Iterator<Item = Range> {
        let all = self.root.list("mergeCells").filter_map(range_of);
        all.filter(move |merged| merged.overlap(range).is_some())
    }

    pub fn write(&self, sink: Sink) -> Result<(), String> {
        let mut root = self.root.clone();
        root.ensure("dimension", ORDER).set("ref", &self.used().unwrap_or(Range::A1).to_string());
        // No document holds a zero byte, so one marks where the rows go.
        root.ensure("sheetData", ORDER).children = vec![Element::raw("\0")];
        let mut frame = String::from(xml::DECLARATION);
        root.write(&mut frame);
        let (start, end) = frame.split_once('\0').unwrap_or_default();
        let (prefix, mut output, mut names) = (root.prefix(), String::from(start), Vec::new());
        for (&number, row) in &self.rows {
            let digits = number.to_string();
            let style =
                row.style.map(|style| format!(" s=\"{style}\" customFormat=\"1\"")).unwrap_or_default();
            let others = self.text(row.other_attributes);
            append(&mut output, &["<", prefix, "row r=\"", &digits, "\"", &style, others, ">"]);
            for cell in &row.cells {
                while names.len() <= cell.column.into() {
                    names.push(letters(names.len() as u32));
                }
                append(&mut output, &["<", prefix, "c r=\"", &names[usize::from(cell.column)], &digits]);
                self.write_cell(number, cell, prefix, &mut output)?;
            }
            append(&mut output, &["</", prefix, "row>"]);
            sink(output.as_bytes())?;
            output.clear();
        }
        sink((output + end).as_bytes())
    }

    /// Writes a cell from the end of its address on.
    fn write_cell(&self, row: u32, cell: &Cell, prefix: &str, output: &mut String) -> Result<(), String> {
        if cell.style != 0 {
            append(output, &["\" s=\"", &cell.style.to_string()]);
        }
        if let Some((_, name)) = KIND_NAMES.iter().find(|(kind, _)| *kind == cell.kind) {
            append(output, &["\" t=\"", name]);
        }
        let rest = if cell.rest.start == cell.rest.end { Element::default() } else { self.rest(row, cell)? };
        append(output, &["\"", rest.attributes(), ">"]);
        rest.elements().filter(|child| child.is("f")).for_each(|formula| formula.write(output));
        let value = self.value(cell);
        match cell.kind {
            Kind::Empty => {}
            Kind::Text if rest.child("is").is_some() => {}
            Kind::Text => {
                let space =
                    if value.trim_ascii().len() < value.len() { " xml:space=\"preserve\">" } else { ">" };
                append(output, &["<", prefix, "is><", prefix, "t", space]);
                write_text(value, output);
                append(output, &["</", prefix, "t></", prefix, "is>"]);
            }
            _ if is_plain(value) => append(output, &["<", prefix, "v>", value, "</", prefix, "v>"]),
            _ => append(output, &["<", prefix, "v>", &xml::escape(value), "</", prefix, "v>"]),
        }
        rest.elements().filter(|child| !child.is("f")).for_each(|child| child.write(output));
        append(output, &["</", prefix, "c>"]);
        Ok(())
    }

    /// A cell that borrowed its formula from one since overwritten gets a formula of its own.
    fn rest(&self, row: u32, cell: &Cell) -> Result<Element, String> {
        let mut element = xml::parse(self.text(cell.rest))?;
        let still_lends = |shared: &SharedFormula| {
            let origin = self.cell(shared.origin.top, shared.origin.left);
            let origin = origin.and_then(|origin| xml::parse(self.text(origin.rest)).ok());
            origin.and_then(|origin| origin.child("f")?.number("si")).is_some()
        };
        let lender = element.child("f").and_then(|formula| self.lender(formula));
        if lender.is_some_and(|shared| !still_lends(shared)) {
            element.remove("f");
            element.add("f").set_text(&self.formula(row, cell).unwrap_or_default());
        }
        Ok(element)
    }
}

pub fn too_many_cells() -> String {
    format!("the workbook passes the limit of {MAX_CELLS} cells")
}
