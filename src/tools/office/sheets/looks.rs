//! The commands that change how a sheet looks.

use super::line::{self, Line};
use super::xlsx::range::{LAST_COLUMN, LAST_ROW, Range};
use super::xlsx::styles::{Look, is_format_code};
use super::xlsx::{Chart, value};
use super::{Desk, Session};
use crate::text;
use crate::text::words::is_among;
use crate::tools::Outcome;

const FORMATS: [(&str, &str); 11] = [
    ("integer int entier", "#,##0"),
    ("decimal number currency money nombre", "#,##0.00"),
    ("percent percentage % pourcentage", "0.0%"),
    ("euro euros eur €", "#,##0.00\" €\""),
    ("dollar dollars usd $", "\"$\"#,##0.00"),
    ("pound gbp £", "\"£\"#,##0.00"),
    ("date", value::DATE),
    ("datetime", value::DATE_TIME),
    ("time", value::TIME),
    ("text texte", "@"),
    ("general", "General"),
];
const COLORS: &str = "black=000000 white=FFFFFF gray=808080 lightgray=E7E6E6 darkgray=404040 red=FF0000 \
    lightred=FFC7CE darkred=C00000 green=00B050 lightgreen=C6EFCE darkgreen=375623 blue=4472C4 lightblue=DDEBF7 \
    darkblue=1F4E78 navy=1F3864 yellow=FFFF00 lightyellow=FFF2CC orange=ED7D31 purple=7030A0 pink=FFC0CB";
/// Excel's own limits.
const MAX_POINTS: u32 = 409;
const MAX_WIDTH: u32 = 255;

impl Session {
    fn table(&self) -> Result<Range, String> {
        self.workbook.table(self.sheet).ok_or("the sheet is empty; fill it first".into())
    }

    pub fn header(&self) -> Result<Range, String> {
        self.table().map(Range::first_row)
    }
}

/// Gives the line's range the look that `choose` reads from the rest of it.
fn restyle(desk: &mut Desk, line: &mut Line, choose: &dyn Fn(&mut Line) -> Result<Look, String>) -> Outcome {
    let session = desk.session()?;
    let (sheet, range) = line.required_place(session)?;
    let look = choose(line)?;
    line.finish()?;
    session.workbook.restyle(sheet, range, &look)?;
    Ok(String::new())
}

fn is_on(line: &mut Line) -> bool {
    line.choice("true yes");
    line.choice("off false no none").is_none()
}

fn whole_number(text: &str, max: u32) -> Result<u32, String> {
    let number = text.rsplit('=').next().and_then(|text| text.parse::<f64>().ok());
    let rounded = number.map(|number| (number + 0.5) as u32).filter(|number| (1..=max).contains(number));
    rounded.ok_or_else(|| format!("a number from 1 to {max} is needed"))
}

fn parse_color(text: &str) -> Result<String, String> {
    let name = text.to_ascii_lowercase().replace([' ', '_', '-', '#'], "").replace("grey", "gray");
    let name = name.trim_start_matches("color").trim_start_matches('=').trim_matches('"');
    let named = COLORS.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
    let digits = named.unwrap_or(name);
    if matches!(digits.len(), 6 | 8) && digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Ok(format!("FF{}", digits[digits.len() - 6..].to_ascii_uppercase()));
    }
    let names: Vec<&str> = COLORS.split(' ').filter_map(|pair| pair.split('=').next()).collect();
    Err(format!("a colour is #RRGGBB or one of {}", names.join(", ")))
}

fn format_code(typed: String) -> Result<String, String> {
    // French Excel shows `# ##0,00` and `jj/mm/aaaa`, but a file holds the English code.
    let is_french =
        typed.contains("# #") || typed.contains("0,0") && !typed.contains("0,000") && !typed.contains('.');
    let code = if is_french { typed.replace("0,0", "0.0").replace("# #", "#,#") } else { typed };
    let code = code.replace("jj", "dd").replace("aaaa", "yyyy");
    if !is_format_code(&code) {
        return Err("that is not a number format; words in one take double quotes".into());
    }
    Ok(code)
}

pub fn format(desk: &mut Desk, line: &mut Line) -> Outcome {
    restyle(desk, line, &|line| {
        let typed = line.rest();
        let name = text::fold(typed.trim_start_matches("currency "));
        match FORMATS.iter().find(|(names, _)| is_among(&name, names)) {
            Some((_, code)) => Ok(Look::Format((*code).into())),
            None if name == "bold" => Ok(Look::Emphasis("b", true)),
            None => format_code(typed).map(Look::Format),
        }
    })
}

pub fn bold(desk: &mut Desk, line: &mut Line) -> Outcome {
    restyle(desk, line, &|line| Ok(Look::Emphasis("b", is_on(line))))
}

pub fn italic(desk: &mut Desk, line: &mut Line) -> Outcome {
    restyle(desk, line, &|line| Ok(Look::Emphasis("i", is_on(line))))
}

pub fn size(desk: &mut Desk, line: &mut Line) -> Outcome {
    restyle(desk, line, &|line| whole_number(&line.rest(), MAX_POINTS).map(Look::Size))
}

pub fn fill(desk: &mut Desk, line: &mut Line) -> Outcome {
    restyle(desk, line, &|line| {
        Ok(Look::Fill(if is_on(line) { parse_color(&line.rest())? } else { String::new() }))
    })
}

pub fn color(desk: &mut Desk, line: &mut Line) -> Outcome {
    restyle(desk, line, &|line| parse_color(&line.rest()).map(Look::Color))
}

pub fn align(desk: &mut Desk, line: &mut Line) -> Outcome {
    restyle(desk, line, &|line| {
        let side = line.choice("left center right").or(line.choice("centre").map(|_| "center"));
        side.map(Look::Align).ok_or("the side is missing".into())
    })
}

pub fn border(desk: &mut Desk, line: &mut Line) -> Outcome {
    restyle(desk, line, &|line| {
        line.choice("all");
        let weight = if is_on(line) { line.choice("thin medium thick").unwrap_or("thin") } else { "none" };
        Ok(Look::Border(weight))
    })
}

pub fn width(desk: &mut Desk, line: &mut Line) -> Outcome {
    let session = desk.session()?;
    line.choice("auto");
    // A bare number is the width of every column, not a row.
    let place = if line.text.parse::<f64>().is_ok() { None } else { line.place(session)? };
    let (sheet, range) = place.unwrap_or((session.sheet, Range::ALL));
    let rest = line.rest();
    let width = if rest.is_empty() { None } else { Some(whole_number(&rest, MAX_WIDTH)?) };
    let workbook = &mut session.workbook;
    let range = workbook.bounded(sheet, Range { top: 1, bottom: LAST_ROW, ..range });
    workbook.begin_edit(sheet, Range::A1)?;
    match width {
        Some(width) => {
            (range.left..=range.right).for_each(|column| workbook.sheets[sheet].set_width(column, width))
        }
        None => workbook.fit(sheet, range, false),
    }
    Ok(String::new())
}

/// The first cell that still scrolls when the rows down to `row` do not.
fn below(row: u32) -> Range {
    Range::cell((row + 1).min(LAST_ROW), 1)
}

pub fn freeze(desk: &mut Desk, line: &mut Line) -> Outcome {
    let session = desk.session()?;
    line.choice("top first");
    let (sheet, range) = line.place(session)?.unwrap_or((session.sheet, Range::ALL));
    let corner = if !is_on(line) || line.choice("0").is_some() {
        Range::A1
    } else if range.area() == 1 && range != Range::A1 {
        range
    } else if range.is_whole_columns() && range.right < LAST_COLUMN {
        Range::cell(1, range.right + 1)
    } else if range.bottom < LAST_ROW {
        below(range.bottom)
    } else {
        below(session.workbook.table(sheet).map_or(1, |table| table.top))
    };
    line.finish()?;
    session.workbook.begin_edit(sheet, corner)?;
    session.workbook.sheets[sheet].freeze(corner);
    Ok(String::new())
}

/// The line's range, else the table; a single row reaches down to the table's end.
fn table_range(session: &Session, line: &mut Line) -> Result<line::Place, String> {
    let Some((sheet, mut range)) = line.place(session)? else { return Ok((session.sheet, session.table()?)) };
    if range.area() == 1 {
        range.right = LAST_COLUMN;
    }
    if range.top == range.bottom {
        range.bottom = session.workbook.table(sheet).map_or(0, |table| table.bottom).max(range.top);
    }
    Ok((sheet, session.workbook.bounded(sheet, range)))
}

pub fn filter(desk: &mut Desk, line: &mut Line) -> Outcome {
    let session = desk.session()?;
    let (sheet, range) = table_range(session, line)?;
    let range = is_on(line).then_some(range);
    line.finish()?;
    session.workbook.filter(sheet, range)?;
    Ok(String::new())
}

pub fn header(desk: &mut Desk, line: &mut Line) -> Outcome {
    let session = desk.session()?;
    let (sheet, table) = table_range(session, line)?;
    line.finish()?;
    let (workbook, header) = (&mut session.workbook, table.first_row());
    for look in
        [Look::Emphasis("b", true), Look::Color(parse_color("white")?), Look::Fill(parse_color("darkblue")?)]
    {
        workbook.restyle(sheet, header, &look)?;
    }
    workbook.fit(sheet, table, true);
    workbook.sheets[sheet].freeze(below(header.top));
    workbook.filter(sheet, Some(table))?;
    Ok(String::new())
}

/// Goes to the sheet of the first range, so that the others need not name it.
fn chart_ranges(session: &mut Session, line: &mut Line) -> Result<Vec<Range>, String> {
    let mut ranges = Vec::new();
    while let Some((sheet, range)) = line.place(session)? {
        if sheet != session.sheet && !ranges.is_empty() {
            return Err("a chart takes its ranges from one sheet".into());
        }
        session.sheet = sheet;
        ranges.push(session.workbook.bounded(sheet, range));
    }
    Ok(if ranges.is_empty() { vec![session.table()?] } else { ranges })
}

pub fn chart(desk: &mut Desk, line: &mut Line) -> Outcome {
    let session = desk.session()?;
    let at = line.place_after_at(session)?;
    let title = line.tail("title");
    if let Some(kind) = line.choice("pie scatter area doughnut radar") {
        return Err(format!("there are bar and line charts, but no {kind} chart").into());
    }
    line.choice("chart");
    let is_line = line.choice("bar line column") == Some("line");
    let current = session.sheet;
    let ranges = chart_ranges(session, line);
    let source = std::mem::replace(&mut session.sheet, current);
    let ranges = ranges?;
    // A quoted text that names no cells is the title, even without the word.
    let title = title.or_else(|| line.quoted()).unwrap_or_default();
    line.finish()?;
    let chart = Chart { is_line, title, source, ranges, at: at.map(|(_, at)| at.first_cell()) };
    let (at, count) = session.workbook.add_chart(at.map_or(session.sheet, |(sheet, _)| sheet), &chart)?;
    Ok(format!("Added a chart of {count} series at {at}."))
}
