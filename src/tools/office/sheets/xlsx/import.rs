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
    pub numbers: Option<Convention>,
    pub dates: Option<Convention>,
    /// Columns of the sheet that stay text.
    pub text_columns: Vec<Range>,
}

/// Numbers and dates each have their own convention.
#[derive(Clone, Copy, PartialEq)]
enum Topic {
    Numbers,
    Dates,
}

/// What the values of one column say about one topic.
#[derive(Clone, Default)]
struct Evidence {
    count: usize,
    /// Each convention that some value proves, once.
    proven: Vec<Convention>,
    /// The first value that reads both ways.
    doubtful: Option<String>,
    convention: Option<Convention>,
    written: usize,
}

#[derive(Clone, Default)]
struct Column {
    /// Where it goes in the sheet.
    number: u32,
    title: String,
    /// The user wants it as text.
    is_forced: bool,
    has_codes: bool,
    /// By topic.
    evidence: [Evidence; 2],
    texts: usize,
    /// The fewest and the most decimals, and whether any number has groups.
    decimals: Option<(usize, usize)>,
    is_grouped: bool,
    /// The first cell below the header that was written as text, and how many were.
    written_texts: Option<(Range, usize)>,
    /// The style that the last spelling got, since the next is mostly the same.
    last_style: Option<(Spelling, u32)>,
}

fn topic_of(value: &Value) -> Topic {
    if value.is_date() { Topic::Dates } else { Topic::Numbers }
}

/// Short marks such as `-` and `n/a` stand for a missing value.
fn is_missing(field: &str) -> bool {
    let marks = ["n/a", "#n/a", "na", "nan", "null", "none"];
    field.trim().len() <= 1 || marks.iter().any(|mark| mark.eq_ignore_ascii_case(field))
}

impl Column {
    fn learn(&mut self, field: &str, is_header: bool, epoch: i64) {
        match typed::read(field, epoch) {
            Reading::Text => self.texts += usize::from(!is_header && !is_missing(field)),
            Reading::Code => self.has_codes = true,
            Reading::Sure(value, convention) => {
                let evidence = &mut self.evidence[topic_of(&value) as usize];
                evidence.count += 1;
                evidence.proven.extend(convention.filter(|new| !evidence.proven.contains(new)));
                if let Spelling::Number { decimals, is_grouped, .. } = value.spelling {
                    let (fewest, most) = self.decimals.unwrap_or((decimals, decimals));
                    self.decimals = Some((fewest.min(decimals), most.max(decimals)));
                    self.is_grouped |= is_grouped;
                }
            }
            Reading::Either(value, _) => {
                let evidence = &mut self.evidence[topic_of(&value) as usize];
                evidence.count += 1;
                evidence.doubtful.get_or_insert_with(|| field.trim().into());
            }
        }
    }

    fn is_text(&self) -> bool {
        self.is_forced || self.texts > self.evidence[0].count + self.evidence[1].count
    }

    /// Beside `007`, `123` is a code too.
    fn converts(&self, topic: Topic) -> bool {
        !self.is_text() && (topic == Topic::Dates || !self.has_codes)
    }

    /// `None` when the field stays text.
    fn value(&self, field: &str, epoch: i64) -> Option<Value> {
        if self.is_text() {
            return None;
        }
        let value = match typed::read(field, epoch) {
            Reading::Sure(value, _) => value,
            Reading::Either(american, european) => {
                match self.evidence[topic_of(&american) as usize].convention? {
                    American => american,
                    European => european,
                }
            }
            Reading::Text | Reading::Code => return None,
        };
        self.converts(topic_of(&value)).then_some(value)
    }

    /// One look for the column's numbers, which hides no decimal.
    fn harmonise(&self, mut spelling: Spelling) -> Spelling {
        if let Spelling::Number { decimals, is_grouped, unit, .. } = &mut spelling
            && let Some((fewest, most)) = self.decimals
        {
            *is_grouped |= self.is_grouped;
            let is_general = fewest != most && !*is_grouped && unit.is_empty();
            *decimals = if is_general { 0 } else { most.max(*decimals) };
        }
        spelling
    }

    /// Counts a cell below the header, for `describe`.
    fn count_written(&mut self, row: u32, value: Option<&Value>) {
        match value {
            Some(value) => self.evidence[topic_of(value) as usize].written += 1,
            None => self.written_texts.get_or_insert((Range::cell(row, self.number), 0)).1 += 1,
        }
    }

    fn describe(&self) -> String {
        let [numbers, dates] = self.evidence.each_ref().map(|evidence| evidence.written);
        let mut kind = String::from(if numbers >= dates { "number" } else { "date" });
        if numbers + dates == 0 {
            kind = "text".into();
        } else if let Some((first, count)) = self.written_texts {
            kind += &format!("; {count} as text, first {first}");
        }
        format!("{} {} ({kind})", letters(self.number), text::shorten(&self.title, 40))
    }
}

/// What a separator suggests for a value that nothing else explains.
fn customary(separator: char, topic: Topic, sample: &str) -> Option<Convention> {
    match (separator, topic, sample.contains(',')) {
        (';', Topic::Dates, _) | (';', Topic::Numbers, true) => Some(European),
        (',', Topic::Numbers, _) | ('\t' | '|', Topic::Numbers, false) => Some(American),
        _ => None,
    }
}

/// Gives each column the convention that is asked for, else the one that it proves, else the file's, else
/// the customary one. Gives a note for each column where that was a guess.
fn settle(columns: &mut [Column], topic: Topic, asked: Option<Convention>, separator: char) -> Vec<String> {
    let converted = columns.iter().filter(|column| column.converts(topic));
    let mut proofs = converted.flat_map(|column| &column.evidence[topic as usize].proven).copied();
    let of_file = proofs.next().filter(|&first| proofs.all(|other| other == first));
    let (american, european) = match topic {
        Topic::Numbers => ("decimal=.", "decimal=,"),
        Topic::Dates => ("dates=mdy", "dates=dmy"),
    };
    let mut notes = Vec::new();
    for column in columns.iter_mut().filter(|column| column.converts(topic)) {
        let evidence = &mut column.evidence[topic as usize];
        let Some(sample) = &evidence.doubtful else { continue };
        let (proven, guessed) = match evidence.proven[..] {
            [] => (of_file, customary(separator, topic, sample)),
            [only] => (Some(only), None),
            _ => (None, None),
        };
        evidence.convention = asked.or(proven).or(guessed);
        if asked.or(proven).is_none() {
            let outcome = match guessed {
                Some(American) => format!("was read with {american}; if wrong, import with {european}"),
                Some(European) => format!("was read with {european}; if wrong, import with {american}"),
                None => format!("stays text; to convert it, import with {european} or {american}"),
            };
            notes.push(format!("Column {}: {sample} is ambiguous and {outcome}", letters(column.number)));
        }
    }
    notes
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

/// The rows that get a row of the sheet, each with its index in the file. Blank ones do only between a title
/// and the header.
fn kept_rows(
    text: &str,
    separator: char,
    header: u32,
) -> impl Iterator<Item = (u32, Result<Vec<String>, String>)> {
    let is_blank = |row: &Result<Vec<String>, String>| row.as_deref().is_ok_and(csv::is_blank);
    let rows = (0..).zip(csv::rows(text, separator)).skip_while(move |(_, row)| is_blank(row));
    rows.filter(move |(index, row)| *index < header || !is_blank(row))
}

/// A CSV that has been read once and found sound.
pub struct Import<'a> {
    text: &'a str,
    separator: char,
    /// Its index in the file.
    header: u32,
    /// Written as `a, b, c`, so the spaces belong to no value.
    is_padded: bool,
    columns: Vec<Column>,
    notes: Vec<String>,
    pub range: Range,
}

impl<'a> Import<'a> {
    pub fn new(text: &'a str, at: Range, options: &Options, epoch: i64) -> Result<Self, String> {
        let separator = options.separator.unwrap_or_else(|| csv::detect_separator(text));
        let header = header_row::in_csv(text, separator, &|field| typed::read(field, epoch) == Reading::Text);
        let (mut columns, mut bottom, mut is_padded) = (Vec::<Column>::new(), None, false);
        let (mut header_width, mut first_long_row, mut total_row) = (0, None, None);
        for (number, (index, row)) in (at.top..).zip(kept_rows(text, separator, header)) {
            let row = row?;
            let width = row.iter().rposition(|field| !field.is_empty()).map_or(0, |last| last + 1);
            if number > LAST_ROW || at.left as usize + width - 1 > LAST_COLUMN as usize {
                return Err(format!("it passes a sheet's limit of {LAST_ROW} rows or {LAST_COLUMN} columns"));
            }
            bottom = Some(number);
            columns.resize_with(columns.len().max(width), Column::default);
            if index < header {
                continue;
            }
            for (column, field) in columns.iter_mut().zip(&row) {
                column.learn(field, index == header, epoch);
                if index == header {
                    column.title = field.trim().replace(['\r', '\n'], " ");
                }
            }
            if index == header {
                header_width = row.len();
                is_padded = width > 1 && row[1..width].iter().all(|field| field.starts_with(' '));
            } else if row.iter().find(|field| !field.is_empty()).is_some_and(|label| is_total(label)) {
                total_row = Some(number);
            }
            if width > header_width {
                first_long_row.get_or_insert(number);
            }
        }
        let bottom = bottom.ok_or("it holds no rows")?;
        for (number, column) in (at.left..).zip(&mut columns) {
            column.number = number;
            column.is_forced =
                options.text_columns.iter().any(|range| (range.left..=range.right).contains(&number));
        }
        let mut notes = settle(&mut columns, Topic::Numbers, options.numbers, separator);
        notes.extend(settle(&mut columns, Topic::Dates, options.dates, separator));
        notes.truncate(COLUMNS_DESCRIBED);
        if let Some(row) = first_long_row {
            notes.push(format!(
                "Row {row} has more fields than the header; a value may hold an unquoted {separator:?}"
            ));
        }
        if let Some(row) = total_row {
            notes.push(format!("Row {row} looks like a total; leave it out of sums and charts"));
        }
        let range = Range { bottom, right: at.left + columns.len() as u32 - 1, ..at };
        Ok(Self { text, separator, header, is_padded, columns, notes, range })
    }

    /// Fills the cells, and says what they hold.
    pub fn fill(mut self, workbook: &mut Workbook, sheet_index: usize) -> Result<String, String> {
        let Self { range, header, .. } = self;
        workbook.sheets[sheet_index].guard_merged(range)?;
        workbook.begin_change(sheet_index, range)?;
        let Workbook { sheets, styles, epoch, .. } = workbook;
        let (sheet, mut header_number) = (&mut sheets[sheet_index], range.top);
        for (number, (index, row)) in (range.top..).zip(kept_rows(self.text, self.separator, header)) {
            let row = row?;
            if index == header {
                header_number = number;
            }
            sheet.rows.entry(number).or_default().cells.reserve_exact(row.len().min(self.columns.len()));
            for (offset, column) in self.columns.iter_mut().enumerate() {
                let field =
                    row.get(offset).map_or("", |field| if self.is_padded { field.trim() } else { field });
                if field.trim().is_empty() {
                    if sheet.cell(number, column.number).is_some() {
                        sheet.put(number, column.number, Kind::Empty, "")?;
                    }
                    continue;
                }
                let value = if index < header { None } else { column.value(field, *epoch) };
                if index > header {
                    column.count_written(number, value.as_ref());
                }
                let Some(value) = value else {
                    let field = unwrapped(field);
                    let cell = match field.contains('\r') {
                        true => sheet.put(number, column.number, Kind::Text, &field.replace("\r\n", "\n"))?,
                        false => sheet.put(number, column.number, Kind::Text, field)?,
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
                let cell = sheet.put(number, column.number, Kind::Number, &value.number)?;
                cell.style = match (cell.style, column.last_style) {
                    (0, Some((last, style))) if last == spelling => style,
                    (0, _) => column.last_style.insert((spelling, styles.suited(0, spelling)?)).1,
                    (own, _) => styles.suited(own, spelling)?,
                };
            }
        }
        let rows = text::counted((range.bottom - header_number) as usize, "row");
        let described: Vec<String> =
            self.columns.iter().take(COLUMNS_DESCRIBED).map(Column::describe).collect();
        let (name, described) = (&sheet.name, described.join(", "));
        self.notes.insert(
            0,
            format!("{name}!{range}: header in row {header_number}, then {rows}. Columns: {described}"),
        );
        workbook.fit(sheet_index, Range { top: header_number, ..range }, true);
        Ok(self.notes.join("\n"))
    }
}
