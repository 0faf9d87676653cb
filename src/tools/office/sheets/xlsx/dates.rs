//! Dates as people spell them, and as a spreadsheet counts them.

use super::styles::Shape;
use super::value::{DATE, DATE_TIME, Spelling, TIME, Value};
use crate::formats::time::{self, DAY, DateTime};
use crate::text;
use crate::text::words::is_among;

/// A workbook's number for 1970-01-01, in the usual system and in that of old Macs.
pub const EPOCH_1900: i64 = 25_569;
pub const EPOCH_1904: i64 = 24_107;
/// Spreadsheets believe in 29 February 1900, so their count is right only from the day after.
const FIRST_SOUND_DAY: i64 = 61;

/// English, French, German, Spanish, Italian and Portuguese, without accents.
const MONTHS: [&str; 12] = [
    "january janvier januar enero gennaio janeiro",
    "february fevrier februar febrero febbraio fevereiro",
    "march mars marz mrz marzo marco",
    "april avril abril aprile",
    "may mai mayo maggio maio",
    "june juin juni junio giugno junho",
    "july juillet juli julio luglio julho",
    "august aout agosto",
    "september septembre septiembre settembre setembro",
    "october octobre oktober octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december decembre dezember diciembre dicembre dezembro",
];
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday lundi mardi mercredi jeudi \
    vendredi samedi dimanche montag dienstag mittwoch donnerstag freitag samstag sonntag";
const FILLERS: &str = "t st nd rd th er de of a at le 年 月 日";

#[derive(Clone, Copy)]
enum Part {
    /// With its count of digits.
    Number(i64, usize),
    Month(i64),
}

fn abbreviates(word: &str, names: &str) -> bool {
    word.len() >= 3 && names.split(' ').any(|name| name.starts_with(word))
}

/// The seconds of `14:30`, `14h30`, `2:30:15.5 PM`. A time with a zone has no place in a cell.
fn clock(text: &str) -> Option<f64> {
    let (text, half) = match text.strip_suffix("am").or(text.strip_suffix("pm")) {
        Some(bare) => (bare.trim_end(), Some(if text.ends_with("pm") { 12 } else { 0 })),
        None => (text, None),
    };
    let (text, fraction) = text.split_once(['.', ',']).unwrap_or((text, "0"));
    let digits = |text: &str| text.parse::<i64>().ok().filter(|_| text.as_bytes()[0].is_ascii_digit());
    let mut fields = text.split([':', 'h']);
    let hour = digits(fields.next()?).filter(|&hour| hour < if half.is_some() { 13 } else { 24 })?;
    let mut seconds = half.map_or(hour, |half| hour % 12 + half);
    for field in [fields.next()?, fields.next().or((fraction == "0").then_some("00"))?] {
        seconds = seconds * 60 + digits(field).filter(|&value| value < 60 && field.len() == 2)?;
    }
    let fraction = digits(fraction)? as f64 / 10f64.powi(fraction.len() as i32);
    fields.next().is_none().then_some(seconds as f64 + fraction)
}

fn parts(mut text: &str) -> Option<[Part; 3]> {
    let (mut parts, mut may_start_with_weekday) = (Vec::with_capacity(4), false);
    while let Some(first) = text.chars().next() {
        let is_alike = |letter: char| {
            if first.is_ascii_digit() { letter.is_ascii_digit() } else { letter.is_alphabetic() }
        };
        let (word, rest) =
            text.split_at(text.find(|letter| !is_alike(letter)).unwrap_or(text.len()).max(first.len_utf8()));
        text = rest;
        if first.is_ascii_digit() {
            parts.push(Part::Number(word.parse().ok()?, word.len()));
        } else if !matches!(first, '/' | '-' | '.' | ',' | ' ' | '\u{A0}') && !is_among(word, FILLERS) {
            let is_weekday = parts.is_empty() && abbreviates(word, WEEKDAYS);
            let mut months = (1..=12).filter(|&month| abbreviates(word, MONTHS[month as usize - 1]));
            match (months.next(), months.next()) {
                (Some(month), None) => parts.push(Part::Month(month)),
                _ if is_weekday => continue,
                _ => return None,
            }
            may_start_with_weekday |= is_weekday;
        }
    }
    // "mar." is March, or Tuesday in French.
    parts[usize::from(may_start_with_weekday && parts.len() == 4)..].try_into().ok()
}

fn day_number(year: Part, month: i64, day: i64, epoch: i64) -> Option<i64> {
    let year = match year {
        Part::Number(year, 2) => year + if year < 50 { 2000 } else { 1900 },
        Part::Number(year, 4) if (1900..2200).contains(&year) || year == 9999 => year,
        _ => return None,
    };
    if !(1..=12).contains(&month) || !(1..=31).contains(&day) {
        return None;
    }
    let days = time::days_from_date(year, month, day);
    let exists = day <= 28 || DateTime::from_seconds(days * DAY).day == day;
    (exists && days + epoch >= FIRST_SOUND_DAY).then_some(days + epoch)
}

/// The month-first and the day-first reading.
fn day_numbers(text: &str, epoch: i64) -> Option<(Option<i64>, Option<i64>)> {
    use Part::{Month, Number};
    let count = |mark: u8| text.bytes().filter(|&byte| byte == mark).count();
    let has_marks = count(b'/') == 2 || count(b'-') == 2 || count(b'.') >= 2 || text.contains('年');
    let day = match parts(text)? {
        [year @ Number(_, 4), Month(month), Number(day, ..=2)] => day_number(year, month, day, epoch),
        [Number(day, ..=2), Month(month), year] | [Month(month), Number(day, ..=2), year] => {
            day_number(year, month, day, epoch)
        }
        [year @ Number(_, 4), Number(month, ..=2), Number(day, ..=2)] if has_marks => {
            day_number(year, month, day, epoch)
        }
        // `1.2.24` is a version.
        [Number(_, first), Number(_, second), Number(_, 2)] if count(b'/') == 0 && first + second < 4 => None,
        // Nobody puts the month first between dots.
        [Number(day, ..=2), Number(month, ..=2), year] if count(b'.') >= 2 => {
            day_number(year, month, day, epoch)
        }
        [Number(first, ..=2), Number(second, ..=2), year] if has_marks => {
            return Some((day_number(year, first, second, epoch), day_number(year, second, first, epoch)));
        }
        _ => None,
    };
    Some((day, day))
}

/// The American and the European reading of a date, a time or both.
pub fn read(text: &str, epoch: i64) -> (Option<Value>, Option<Value>) {
    // Any date or time has two numbers, so that "Client 12" need not be compared with the names of months.
    let mut numbers =
        text.as_bytes().split(|byte| !byte.is_ascii_digit()).filter(|digits| !digits.is_empty());
    if numbers.nth(1).is_none() {
        return (None, None);
    }
    let text = if text.is_ascii() { text.to_ascii_lowercase() } else { text::fold(text) };
    let bytes = text.as_bytes();
    let is_clock_mark =
        |&index: &usize| matches!(bytes[index], b':' | b'h') && bytes[index - 1].is_ascii_digit();
    let (day, seconds) = match (1..bytes.len()).find(is_clock_mark) {
        Some(mark) => {
            let day = text[..mark].trim_end_matches(|letter: char| letter.is_ascii_digit());
            let Some(seconds) = clock(&text[day.len()..]) else { return (None, None) };
            (day, Some(seconds))
        }
        None => (&text[..], None),
    };
    let (days, code) = match seconds {
        Some(_) if day.is_empty() => ((Some(0), Some(0)), TIME),
        _ => (day_numbers(day, epoch).unwrap_or_default(), if seconds.is_some() { DATE_TIME } else { DATE }),
    };
    let value = |days: i64| {
        let number = seconds
            .map_or_else(|| days.to_string(), |seconds| (days as f64 + seconds / DAY as f64).to_string());
        Value { number, spelling: Spelling::Date(code) }
    };
    (days.0.map(value), days.1.map(value))
}

/// A cell's number in ISO form. `None` when it is not a date or time.
pub fn show(number: f64, shape: Shape, epoch: i64) -> Option<String> {
    if !(0.0..2_958_466.0).contains(&number) {
        return None;
    }
    let seconds = (number * DAY as f64 + 0.5) as i64;
    let before_the_false_day = epoch == EPOCH_1900 && seconds < (FIRST_SOUND_DAY - 1) * DAY;
    let iso = || DateTime::from_seconds(seconds + (i64::from(before_the_false_day) - epoch) * DAY).iso();
    match shape {
        Shape::Date if seconds % DAY == 0 => Some(iso()[..10].into()),
        Shape::Time if seconds < DAY => Some(iso()[11..].into()),
        Shape::Date | Shape::DateTime | Shape::Time => Some(iso()),
        Shape::Duration => Some(format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn both(text: &str) -> [String; 2] {
        let iso = |value: Value| {
            show(value.number.parse().unwrap(), Shape::of(&value.spelling.format_code()), EPOCH_1900)
        };
        <[_; 2]>::from(read(text, EPOCH_1900)).map(|value| value.and_then(iso).unwrap_or_default())
    }

    #[test]
    fn reads_dates_as_people_spell_them() {
        let spellings = [
            "2026-03-09",
            "2026/3/9",
            "09.03.2026",
            "9.3.2026",
            "09.03.26",
            "9 mars 2026",
            "mar. 9 mars 2026",
            "09-Mar-26",
            "Mar 9, 2026",
            "Monday, March 9th, 2026",
            "9. März 2026",
            "9 de marzo de 2026",
            "09MAR2026",
            "2026年3月9日",
        ];
        for text in spellings {
            assert_eq!(both(text), ["2026-03-09"; 2], "{text}");
        }
        for text in
            ["2026-03-09T14:30:00", "2026-03-09 14:30:00.000", "9 mars 2026 à 14h30", "Mar 9, 2026 2:30 PM"]
        {
            assert_eq!(both(text), ["2026-03-09T14:30:00"; 2], "{text}");
        }
        assert_eq!(both("12:05 am"), ["00:05:00"; 2]);
        assert_eq!(both("1er août 98"), ["1998-08-01"; 2]);
        assert_eq!(both("1/2/26"), ["2026-01-02", "2026-02-01"]);
        assert_eq!(both("29/02/2024"), ["", "2024-02-29"]);
    }

    #[test]
    fn what_is_not_surely_a_date_stays_text() {
        let texts = [
            "29/02/2026",
            "1.2.24",
            "2026-03",
            "MARCH1",
            "1 2 2026",
            "1850-01-01",
            "3 jui 2026",
            "2026-03-09T14:30Z",
            "2026-03-09 14:30+01:00",
            "25:00",
            "3:1",
            "1:02.5",
        ];
        for text in texts {
            assert_eq!(both(text), ["", ""], "{text}");
        }
    }

    #[test]
    fn shows_both_date_systems_and_durations() {
        assert_eq!(show(44_197.0, Shape::Date, EPOCH_1900).unwrap(), "2021-01-01");
        assert_eq!(show(42_735.0, Shape::Date, EPOCH_1904).unwrap(), "2021-01-01");
        assert_eq!(show(1.0, Shape::Date, EPOCH_1900).unwrap(), "1900-01-01");
        assert_eq!(show(1.5, Shape::Duration, EPOCH_1900).unwrap(), "36:00:00");
        assert_eq!(show(1e300, Shape::Date, EPOCH_1900), None);
    }
}
