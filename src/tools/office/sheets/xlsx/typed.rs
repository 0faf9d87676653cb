//! Numbers as people spell them, and what a text may stand for.

use super::dates;
use super::value::{EXACT_DIGITS, Spelling, Value};
use crate::tools::office::sheets::xml::append;

/// From this many bare digits on, a number is taken for an identifier.
const IDENTIFIER_DIGITS: usize = 12;
const UNITS: [&str; 12] = ["%", "€", "$", "£", "¥", "₹", "EUR", "USD", "GBP", "CHF", "CAD", "R$"];

/// The two ways of writing, for numbers and for dates.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Convention {
    /// `1,234.5` and month first.
    American,
    /// `1.234,5` and day first.
    European,
}

#[derive(Debug, PartialEq)]
pub enum Reading {
    Text,
    /// Digits that are no quantity: `007`, `1.2.3`, a phone number.
    Code,
    /// With the convention that it proves, if any.
    Sure(Value, Option<Convention>),
    /// The American and the European reading.
    Either(Value, Value),
}

/// `epoch` is the workbook's number for 1970-01-01.
pub fn read(text: &str, epoch: i64) -> Reading {
    let text = text.trim();
    if text.len() > 48 {
        return Reading::Text;
    }
    // One look at the bytes spares most values most of the readings.
    let (mut digits, mut dots, mut commas, mut is_no_number) = (0, 0, 0, false);
    for &byte in text.as_bytes() {
        match byte {
            b'0'..=b'9' => digits += 1,
            b'.' => dots += 1,
            b',' => commas += 1,
            b'e' => {}
            b'a'..=b'z' | b'/' | b':' => is_no_number = true,
            _ => {}
        }
    }
    if digits == 0 {
        return Reading::Text;
    }
    if digits == text.len() && digits < IDENTIFIER_DIGITS && text.as_bytes()[0] != b'0' {
        let spelling = Spelling::Number { decimals: 0, is_grouped: false, unit: "", unit_leads: false };
        return Reading::Sure(Value { number: text.into(), spelling }, None);
    }
    if dots == 3 && text.parse::<std::net::Ipv4Addr>().is_ok() {
        return Reading::Code;
    }
    let number = |decimal_mark| if is_no_number { None } else { number(text, decimal_mark) };
    let readings = match number(b'.') {
        Some(value) if dots + commas == 0 => return Reading::Sure(value, None),
        american => match (american, number(b',')) {
            (None, None) => dates::read(text, epoch),
            readings => readings,
        },
    };
    match readings {
        (Some(american), Some(european)) if american == european => Reading::Sure(american, None),
        (Some(american), Some(european)) => Reading::Either(american, european),
        (Some(value), None) => Reading::Sure(value, Some(Convention::American)),
        (None, Some(value)) => Reading::Sure(value, Some(Convention::European)),
        _ if text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b' ' | b'+')) => Reading::Code,
        _ => Reading::Text,
    }
}

/// Takes a sign off the front. True when it was a minus.
fn take_sign(text: &mut &str) -> bool {
    let unsigned = text.strip_prefix(['-', '−', '–']);
    *text = unsigned.or(text.strip_prefix('+')).unwrap_or(text);
    unsigned.is_some()
}

/// Splits what surrounds the digits from them: whether it is negative, the unit, and whether that leads.
fn undress(text: &mut &str) -> Option<(bool, &'static str, bool)> {
    let (mut minuses, mut unit, mut unit_leads) = (usize::from(take_sign(text)), "", false);
    // Accountants write `($5)`, `$(5)` and `5-`.
    for _ in 0..2 {
        let bracketed = text.strip_prefix('(').and_then(|text| text.strip_suffix(')'));
        if let Some(inside) = bracketed.or(text.strip_suffix('-')) {
            (*text, minuses) = (inside, minuses + 1);
        }
        let is_at_an_end = |known: &&str| text.starts_with(known) || text.ends_with(known);
        let found = if unit.is_empty() { UNITS.into_iter().find(is_at_an_end) } else { None };
        if let Some(known) = found {
            (unit, unit_leads) = (known, text.starts_with(known));
            *text = if unit_leads { &text[unit.len()..] } else { &text[..text.len() - unit.len()] }.trim();
            minuses += usize::from(take_sign(text));
        }
    }
    (minuses < 2).then_some((minuses == 1, unit, unit_leads))
}

/// The digits of a whole part whose groups are well formed, and whether it had groups.
fn ungroup(whole: &str) -> Option<(String, bool)> {
    let first = whole.bytes().take_while(u8::is_ascii_digit).count();
    let Some(mark) = whole[first..].chars().next() else { return Some((whole.into(), false)) };
    // The last group has three digits, which rules out most decimal marks at once.
    if whole.bytes().rev().take_while(u8::is_ascii_digit).count() != 3 {
        return None;
    }
    let mut digits = String::new();
    let last = whole.matches(mark).count();
    for (index, group) in whole.split(mark).enumerate() {
        // India writes 12,34,567.
        let fits =
            index == 0 || group.len() == 3 || group.len() == 2 && mark == ',' && index < last && first < 3;
        if !fits || !is_digits(group) {
            return None;
        }
        digits.push_str(group);
    }
    let is_mark = matches!(mark, ',' | '.' | ' ' | '\u{A0}' | '\u{202F}' | '\u{2009}' | '\'' | '’');
    (is_mark && (1..=3).contains(&first)).then_some((digits, true))
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn number(original: &str, decimal_mark: u8) -> Option<Value> {
    let mut text = original;
    let bytes = text.as_bytes();
    let is_bare = bytes[0].is_ascii_digit() && bytes[bytes.len() - 1].is_ascii_digit();
    let (is_negative, unit, unit_leads) = if is_bare { (false, "", false) } else { undress(&mut text)? };
    let split = |text: &str, wanted: u8| {
        text.bytes().position(|byte| byte.to_ascii_lowercase() == wanted).unwrap_or(text.len())
    };
    let (mantissa, exponent) = text.split_at(split(text, b'e'));
    let (whole, fraction) = mantissa.split_at(split(mantissa, decimal_mark));
    let (has_mark, fraction) = (!fraction.is_empty(), fraction.get(1..).unwrap_or_default());
    let (mut digits, is_grouped) = ungroup(whole)?;
    let is_integer = !has_mark && !is_grouped && unit.is_empty();
    let is_identifier = digits.len() > 1 && digits.starts_with('0')
        || digits.len() > EXACT_DIGITS
        || is_integer && digits.len() >= IDENTIFIER_DIGITS
        || !has_mark && original.starts_with('+') && digits.len() > 7;
    if is_identifier || !is_digits(fraction) || fraction.is_empty() && (has_mark || digits.is_empty()) {
        return None;
    }
    // `12E3` is more often a product's code than twelve thousand.
    let power = exponent.get(1..).filter(|power| has_mark || power.starts_with(['+', '-']));
    if !exponent.is_empty() && !power?.parse::<i64>().is_ok_and(|power| power.unsigned_abs() < 290) {
        return None;
    }
    let mut point = digits.len();
    digits.push_str(fraction);
    if unit == "%" {
        digits.insert_str(0, "00");
    }
    while point > 0 && digits.starts_with('0') {
        digits.remove(0);
        point -= 1;
    }
    let (whole, tail) = (&digits[..point], digits[point..].trim_end_matches('0'));
    let mut number = String::with_capacity(digits.len() + 8);
    let sign = if is_negative && whole.len() + tail.len() > 0 { "-" } else { "" };
    let (zero, dot) = (if whole.is_empty() { "0" } else { "" }, if tail.is_empty() { "" } else { "." });
    append(&mut number, &[sign, zero, whole, dot, tail, exponent]);
    let decimals = if exponent.is_empty() { fraction.len() } else { 0 };
    Some(Value { number, spelling: Spelling::Number { decimals, is_grouped, unit, unit_leads } })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_numbers_as_people_spell_them() {
        for (text, number, format) in [
            ("0", "0", ""),
            (" +5 ", "5", ""),
            ("12,50", "12.5", "0.00"),
            ("0,125", "0.125", "0.000"),
            ("-.5", "-0.5", "0.0"),
            ("1\u{202F}234,50\u{A0}€", "1234.5", "#,##0.00\" €\""),
            ("1.234.567,8", "1234567.8", "#,##0.0"),
            ("1'234.50", "1234.5", "#,##0.00"),
            ("12,34,567", "1234567", "#,##0"),
            ("($1,234.50)", "-1234.5", "\"$\"#,##0.00"),
            ("$ (7)", "-7", "\"$\"#,##0"),
            ("CHF -3", "-3", "\"CHF\"#,##0"),
            ("−4,2", "-4.2", "0.0"),
            ("42-", "-42", ""),
            ("5,5 %", "0.055", "0.0%"),
            ("120%", "1.2", "0%"),
            ("1,5E+03", "1.5E+03", ""),
        ] {
            let Reading::Sure(value, _) = read(text, 0) else { panic!("{text}: {:?}", read(text, 0)) };
            assert_eq!((&*value.number, &*value.spelling.format_code()), (number, format), "{text}");
        }
    }

    #[test]
    fn identifiers_and_near_misses_are_not_numbers() {
        for text in
            ["007", "4006381333931", "+33612345678", "06 12 34 56 78", "1.2.3", "192.168.100.200", "1."]
        {
            assert_eq!(read(text, 0), Reading::Code, "{text}");
        }
        for text in ["12E3", "1,2,3", "5 kg", "3-4", "1/2", "=1+1", "--5", "(-5)", "€5$", "1.0e999", "A1"] {
            assert_eq!(read(text, 0), Reading::Text, "{text}");
        }
        assert!(
            matches!(read("1,234", 0), Reading::Either(us, eu) if us.number == "1234" && eu.number == "1.234")
        );
    }

    #[test]
    fn whatever_is_read_is_a_finite_number() {
        let samples =
            ["($1,234.50)", "1 234,5E+3 %", "lundi 1er févr. 2024 à 14h30", "03/04/24 1:02:03.5 PM"];
        crate::formats::mutation::each(&samples.map(str::as_bytes), 8000, |bytes| {
            if let Reading::Sure(value, _) | Reading::Either(value, _) =
                read(&String::from_utf8_lossy(bytes), 25_569)
            {
                assert!(value.number.parse::<f64>().unwrap().is_finite());
            }
        });
    }
}
