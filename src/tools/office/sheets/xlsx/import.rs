//! A CSV into a sheet. A first pass learns what each column holds, and a second fills the cells.

use super::Workbook;
use super::range::{LAST_COLUMN, LAST_ROW, Range, letters};
use super::sheet::Kind;
use super::styles::Look;
use super::typed::Convention::{American, European};
use super::typed::{self, Convention, Reading};
use super::value::{Spelling, Value};
use crate::formats::{csv, header_row};
use crate::text;

const COLUMNS_DESCRIBED: usize = 30;

#[derive(Default)]
pub struct Options {
    pub separator: Option<char>,
    /// For numbers, then for dates.
    pub conventions: [Option<Convention>; 2],
    /// Columns of the sheet that stay text.
    pub text_columns: Vec<Range>,
}

/// What the values of one column say, about numbers or about dates.
#[derive(Clone, Default)]
struct Evidence {
    count: usize,
    /// Whether a value can only be American, and whether one can only be European.
    proves: [bool; 2],
    /// The first value that reads both ways.
    doubtful: Option<String>,
    convention: Option<Convention>,
}

#[derive(Clone, Default)]
struct Column {
    title: String,
    /// For numbers, then for dates.
    evidence: [Evidence; 2],
    texts: usize,
    has_codes: bool,
    /// The fewest and the most decimals, and whether any number has groups.
    decimals: Option<(usize, usize)>,
    is_grouped: bool,
    /// Whether numbers, and whether dates, stay text.
    stays_text: [bool; 2],
    /// How many cells of each kind were written below the header: numbers, dates and texts.
    written: [usize; 3],
    first_text: Option<Range>,
    last_style: Option<(Spelling, u32)>,
}

fn proven([american, european]: [bool; 2]) -> Option<Convention> {
    (american != european).then_some(if american { American } else { European })
}

/// Short marks such as `-` and `n/a` stand for a missing value.
fn is_missing(field: &str) -> bool {
    let marks = ["n/a", "#n/a", "na", "nan", "null", "none"];
    field.trim().len() <= 1 || marks.iter().any(|mark| mark.eq_ignore_ascii_case(field))
}

impl Column {
    fn learn(&mut self, field: &str, epoch: i64) {
        match typed::read(field, epoch) {
            Reading::Text if is_missing(field) => {}
            Reading::Text => self.texts += 1,
            Reading::Code => self.has_codes = true,
            Reading::Sure(value, convention) => {
                let evidence = &mut self.evidence[usize::from(value.is_date())];
                evidence.count += 1;
                if let Some(convention) = convention {
                    evidence.proves[convention as usize] = true;
                }
                if let Spelling::Number { decimals, is_grouped, .. } = value.spelling {
                    let (fewest, most) = self.decimals.unwrap_or((decimals, decimals));
                    self.decimals = Some((fewest.min(decimals), most.max(decimals)));
                    self.is_grouped |= is_grouped;
                }
            }
            Reading::Either(value, _) => {
                let evidence = &mut self.evidence[usize::from(value.is_date())];
                evidence.count += 1;
                evidence.doubtful.get_or_insert_with(|| field.trim().into());
            }
        }
    }

    fn value(&self, field: &str, epoch: i64) -> Option<Value> {
        if self.stays_text == [true; 2] {
            return None;
        }
        let value = match typed::read(field, epoch) {
            Reading::Sure(value, _) => value,
            Reading::Either(american, european) => {
                match self.evidence[usize::from(american.is_date())].convention? {
                    American => american,
                    European => european,
                }
            }
            _ => return None,
        };
        (!self.stays_text[usize::from(value.is_date())]).then_some(value)
    }

    /// One look for the column's numbers, which hides no decimal.
    fn harmonise(&self, spelling: Spelling) -> Spelling {
        let (Spelling::Number { decimals, is_grouped, unit, unit_leads }, Some((fewest, most))) =
            (spelling, self.decimals)
        else {
            return spelling;
        };
        let is_grouped = is_grouped || self.is_grouped;
        let is_general = fewest != most && !is_grouped && unit.is_empty();
        let decimals = if is_general { 0 } else { most.max(decimals) };
        Spelling::Number { decimals, is_grouped, unit, unit_leads }
    }

    fn describe(&self, column: u32) -> String {
        let [numbers, dates, texts] = self.written;
        let majority = if numbers >= dates { "number" } else { "date" };
        let kind = match self.first_text {
            _ if numbers + dates == 0 => "text".into(),
            Some(at) => format!("{majority}; {texts} as text, first {at}"),
            None => majority.into(),
        };
        format!("{} {} ({kind})", letters(column), text::shorten(&self.title, 40))
    }
}

/// What a separator suggests for a value that nothing else explains.
fn customary(separator: char, is_date: bool, sample: &str) -> Option<Convention> {
    match (separator, is_date, sample.contains(',')) {
        (';', true, _) | (';', false, true) => Some(European),
        (',', false, _) | ('\t' | '|', false, false) => Some(American),
        _ => None,
    }
}

/// Settles each column's conventions, and gives a note for each that the file does not prove.
fn settle(columns: &mut [Column], options: &Options, separator: char, left: u32) -> String {
    let mut file_proves = [[false; 2]; 2];
    for (number, column) in (left..).zip(columns.iter_mut()) {
        let is_forced = options.text_columns.iter().any(|range| (range.left..=range.right).contains(&number));
        let is_text = is_forced || column.texts > column.evidence[0].count + column.evidence[1].count;
        column.stays_text = [is_text || column.has_codes, is_text];
        for topic in (0..2).filter(|&topic| !column.stays_text[topic]) {
            file_proves[topic] =
                [0, 1].map(|side| file_proves[topic][side] || column.evidence[topic].proves[side]);
        }
    }
    let mut notes = String::new();
    for (number, column) in (left..).zip(columns.iter_mut()) {
        for (topic, evidence) in column.evidence.iter_mut().enumerate() {
            let Some(sample) = evidence.doubtful.as_ref().filter(|_| !column.stays_text[topic]) else {
                continue;
            };
            let is_mixed = evidence.proves == [true; 2];
            let shown = proven(evidence.proves).or(proven(file_proves[topic])).filter(|_| !is_mixed);
            evidence.convention = options.conventions[topic].or(shown);
            if evidence.convention.is_some() {
                continue;
            }
            evidence.convention = customary(separator, topic == 1, sample).filter(|_| !is_mixed);
            let [american, european] = [["decimal=.", "decimal=,"], ["dates=mdy", "dates=dmy"]][topic];
            let outcome = match evidence.convention {
                Some(American) => format!("was read with {american}; if wrong, import with {european}"),
                Some(European) => format!("was read with {european}; if wrong, import with {american}"),
                None => format!("stays text; to convert it, import with {european} or {american}"),
            };
            if notes.lines().count() < COLUMNS_DESCRIBED {
                notes.push_str(&format!("\nColumn {}: {sample} is ambiguous and {outcome}", letters(number)));
            }
        }
    }
    notes
}

/// Whether a row gets a row of the sheet: blank ones do only between a title and the header.
fn is_kept(row: &[String], index: u32, header: u32, kept: u32) -> bool {
    !csv::is_blank(row) || kept > 0 && index < header
}

fn is_total(label: &str) -> bool {
    let first_word = label.as_bytes().split(|byte| matches!(byte, b' ' | b':')).next().unwrap_or_default();
    let words = ["total", "totals", "totaux", "totale", "summe", "gesamt"];
    words.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(first_word))
}

/// Without the wrapper in which programs protect a text from Excel: `="007"`.
fn unwrapped(field: &str) -> &str {
    let inside = field.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"'));
    inside.filter(|inside| !inside.contains('"')).unwrap_or(field)
}

/// A CSV that has been read once and found sound.
pub struct Import<'a> {
    text: &'a str,
    separator: char,
    header: u32,
    /// Written as `a, b, c`, so the spaces belong to no value.
    is_padded: bool,
    columns: Vec<Column>,
    notes: String,
    range: Range,
}

impl<'a> Import<'a> {
    pub fn new(text: &'a str, at: Range, options: &Options, epoch: i64) -> Result<Self, String> {
        let separator = options.separator.unwrap_or_else(|| csv::detect_separator(text));
        let header = header_row::in_csv(text, separator, &|field| typed::read(field, epoch) == Reading::Text);
        let (mut columns, mut kept, mut is_padded) = (Vec::<Column>::new(), 0, false);
        let (mut header_width, mut first_long_row, mut total_row) = (usize::MAX, None, None);
        for (index, row) in (0..).zip(csv::rows(text, separator)) {
            let row = row?;
            kept += u32::from(is_kept(&row, index, header, kept));
            let width = row.iter().rposition(|field| !field.is_empty()).map_or(0, |last| last + 1);
            if at.top + kept - 1 > LAST_ROW || at.left as usize + width - 1 > LAST_COLUMN as usize {
                return Err(format!("it passes a sheet's limit of {LAST_ROW} rows or {LAST_COLUMN} columns"));
            }
            if width > columns.len() {
                columns.resize(width, Column::default());
            }
            first_long_row = first_long_row.or((width > header_width).then_some(at.top + kept - 1));
            let label = row.iter().find(|field| !field.is_empty());
            if index > header && label.is_some_and(|label| is_total(label)) {
                total_row = Some(at.top + kept - 1);
            }
            if index == header {
                header_width = row.len();
                is_padded = width > 1 && row[1..width].iter().all(|field| field.starts_with(' '));
            }
            for (column, field) in columns.iter_mut().zip(&row).filter(|_| index >= header) {
                let texts = column.texts;
                column.learn(field, epoch);
                if index == header {
                    (column.title, column.texts) = (field.trim().replace(['\r', '\n'], " "), texts);
                }
            }
        }
        if kept == 0 {
            return Err("it holds no rows".into());
        }
        let mut notes = settle(&mut columns, options, separator, at.left);
        if let Some(row) = first_long_row {
            notes += &format!(
                "\nRow {row} has more fields than the header; a value may hold an unquoted {separator:?}"
            );
        }
        if let Some(row) = total_row {
            notes += &format!("\nRow {row} looks like a total; leave it out of sums and charts");
        }
        let range = Range { bottom: at.top + kept - 1, right: at.left + columns.len() as u32 - 1, ..at };
        Ok(Self { text, separator, header, is_padded, columns, notes, range })
    }

    /// Fills the cells, and says what they hold.
    pub fn fill(mut self, workbook: &mut Workbook, sheet_index: usize) -> Result<String, String> {
        let Self { range, header, .. } = self;
        workbook.begin_change(sheet_index, range)?;
        let Workbook { sheets, styles, epoch, .. } = workbook;
        let sheet = &mut sheets[sheet_index];
        let (mut number, mut header_number) = (range.top, range.top);
        for (index, row) in (0..).zip(csv::rows(self.text, self.separator).map_while(Result::ok)) {
            if !is_kept(&row, index, header, number - range.top) {
                continue;
            }
            if index == header {
                header_number = number;
            }
            sheet.rows.entry(number).or_default().cells.reserve_exact(row.len().min(self.columns.len()));
            for (offset, column) in self.columns.iter_mut().enumerate() {
                let at = Range::cell(number, range.left + offset as u32);
                let field =
                    row.get(offset).map_or("", |field| if self.is_padded { field.trim() } else { field });
                if field.trim().is_empty() {
                    if sheet.cell(number, at.left).is_some() {
                        sheet.put(number, at.left, Kind::Empty, "")?;
                    }
                    continue;
                }
                let value = if index < header { None } else { column.value(field, *epoch) };
                if index > header {
                    column.written[value.as_ref().map_or(2, |value| value.is_date().into())] += 1;
                    column.first_text = column.first_text.or(value.is_none().then_some(at));
                }
                let Some(value) = value else {
                    let field = unwrapped(field);
                    let cell = match field.contains('\r') {
                        true => sheet.put(number, at.left, Kind::Text, &field.replace("\r\n", "\n"))?,
                        false => sheet.put(number, at.left, Kind::Text, field)?,
                    };
                    // Otherwise Excel turns it into a formula or a number once the cell is edited.
                    if column.has_codes && index > header || field.starts_with(['=', '+', '-', '@']) {
                        cell.style = styles.with(cell.style, &Look::Format("@".into()))?;
                    }
                    continue;
                };
                // A year in the header is not one of the amounts below it.
                let spelling =
                    if index == header { value.spelling } else { column.harmonise(value.spelling) };
                let cell = sheet.put(number, at.left, Kind::Number, &value.number)?;
                cell.style = match column.last_style {
                    Some((last, style)) if last == spelling && cell.style == 0 => style,
                    _ if cell.style != 0 => styles.suited(cell.style, spelling)?,
                    _ => column.last_style.insert((spelling, styles.suited(0, spelling)?)).1,
                };
            }
            number += 1;
        }
        let (name, rows) =
            (sheet.name.clone(), text::counted((range.bottom - header_number) as usize, "row"));
        workbook.fit(sheet_index, Range { top: header_number, ..range }, true);
        let described = (range.left..).zip(&self.columns).take(COLUMNS_DESCRIBED);
        let described: Vec<String> = described.map(|(number, column)| column.describe(number)).collect();
        let (described, notes) = (described.join(", "), self.notes);
        Ok(format!("{name}!{range}: header in row {header_number}, then {rows}. Columns: {described}{notes}"))
    }
}
