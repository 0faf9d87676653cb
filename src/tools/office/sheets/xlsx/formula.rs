//! Formulas as text: finding their references, moving them, and checking those that are typed.

use super::functions;
use super::range::{Corner, LAST_COLUMN, LAST_ROW, Range, unquote_sheet};
use crate::text;
use crate::text::words::is_among;

/// Excel's own limit.
const MAX_LENGTH: usize = 8192;
/// Functions that can read cells which their arguments do not name.
const FAR_READING: &str = "INDIRECT OFFSET SUMIF AVERAGEIF CELL";
const ERRORS: [&str; 7] = ["#REF!", "#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#VALUE!"];

#[derive(Clone, Copy, PartialEq)]
pub enum Token {
    /// A text, number, truth or error value.
    Constant,
    /// One that stands between two values.
    Operator,
    /// A bracket, a separator, a blank or any other sign.
    Mark,
    /// With its `!`.
    Sheet,
    Cells,
    /// Without its `(`.
    Function,
    /// A name, table column or range operator, whose cells we cannot tell.
    Opaque,
    Unclosed,
}

fn word(text: &str) -> &str {
    let is_inside = |letter: char| letter.is_alphanumeric() || matches!(letter, '_' | '.' | '$' | '\\');
    &text[..text.find(|letter| !is_inside(letter)).unwrap_or(text.len())]
}

/// The length up to the matching quote or bracket.
fn enclosed(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let (mut index, mut depth) = (1, 1);
    while depth > 0 {
        match (bytes[0], *bytes.get(index)?) {
            (b'[', b'\'') => index += 1,
            (b'[', b'[') => depth += 1,
            (b'[', b']') => depth -= 1,
            (quote, byte) if quote == byte && bytes.get(index + 1) == Some(&quote) => index += 1,
            (quote, byte) if quote == byte => depth = 0,
            _ => {}
        }
        index += 1;
    }
    Some(index)
}

/// The token, and its length, that starts with something else than a letter or a digit.
fn sign_token(text: &str) -> (Token, usize) {
    if let Some(error) = ERRORS.iter().find(|error| text.starts_with(**error)) {
        return (Token::Constant, error.len());
    }
    match text.as_bytes() {
        [opener @ (b'"' | b'\'' | b'['), ..] => match enclosed(text) {
            None => (Token::Unclosed, text.len()),
            Some(length) if *opener == b'"' => (Token::Constant, length),
            Some(length) if *opener == b'\'' && text[length..].starts_with('!') => (Token::Sheet, length + 1),
            Some(length) => (Token::Opaque, length),
        },
        [b'#' | b':', ..] => (Token::Opaque, 1),
        [b'<', b'=' | b'>', ..] | [b'>', b'=', ..] => (Token::Operator, 2),
        [b'+' | b'-' | b'*' | b'/' | b'^' | b'&' | b'=' | b'<' | b'>', ..] => (Token::Operator, 1),
        _ => (Token::Mark, text.chars().next().map_or(1, char::len_utf8)),
    }
}

fn looks_like_number(word: &str) -> bool {
    word.starts_with(|first: char| first.is_ascii_digit() || matches!(first, '.' | '$'))
}

fn first_token(text: &str) -> (Token, usize) {
    let first = word(text);
    let after = &text[first.len()..];
    if first.is_empty() {
        return sign_token(text);
    }
    // In `A1:LOG10(…)` and `Jan:Mar!A1`, what follows the colon only looks like a corner.
    if let Some(second) = after.strip_prefix(':').map(word)
        && Corner::parse(first).and(Corner::parse(second)).is_some()
        && !after[1 + second.len()..].starts_with(['(', '!'])
    {
        (Token::Cells, first.len() + 1 + second.len())
    } else if after.starts_with('!') {
        (Token::Sheet, first.len() + 1)
    } else if after.starts_with('(') && !looks_like_number(first) {
        (Token::Function, first.len())
    } else if Corner::is_address(first) {
        (Token::Cells, first.len())
    } else if looks_like_number(first) || first == "TRUE" || first == "FALSE" {
        (Token::Constant, first.len())
    } else {
        (Token::Opaque, first.len())
    }
}

pub fn tokens(mut formula: &str) -> Vec<(Token, &str)> {
    let mut tokens = Vec::new();
    while !formula.is_empty() {
        let (token, length) = first_token(formula);
        tokens.push((token, &formula[..length]));
        formula = &formula[length..];
    }
    tokens
}

pub fn without_blanks(formula: &str) -> Vec<(Token, &str)> {
    tokens(formula).into_iter().filter(|&(_, text)| text != " " && text != "\n").collect()
}

pub struct References {
    /// Each with its sheet's name, which is empty for the formula's own sheet.
    pub ranges: Vec<(String, Range)>,
    /// False when the formula may also read other cells.
    pub is_complete: bool,
}

pub fn references(formula: &str) -> References {
    let mut found = References { ranges: Vec::new(), is_complete: !formula.is_empty() };
    let mut sheet = String::new();
    for (token, text) in tokens(formula) {
        let prefix = std::mem::take(&mut sheet);
        match token {
            Token::Sheet => sheet = unquote_sheet(&text[..text.len() - 1]),
            Token::Cells => found.ranges.extend(Range::parse(text).map(|range| (prefix, range))),
            Token::Function => found.is_complete &= !is_among(&text.to_ascii_uppercase(), FAR_READING),
            Token::Opaque | Token::Unclosed => found.is_complete = false,
            Token::Constant | Token::Operator | Token::Mark => {}
        }
    }
    found
}

/// The formula of the cell `from`, as it reads once copied to the cell `to`.
pub fn moved(formula: &str, from: Range, to: Range) -> String {
    // A row or column of 0 is not given, as in `C:C`.
    let step = |value: u32, is_fixed: bool, from: u32, to: u32, last: u32| {
        if is_fixed || value == 0 {
            return Some(value);
        }
        (value + to).checked_sub(from).filter(|moved| (1..=last).contains(moved))
    };
    let corner = |text: &str| {
        let mut corner = Corner::parse(text)?;
        corner.row = step(corner.row, corner.row_is_fixed, from.top, to.top, LAST_ROW)?;
        corner.column = step(corner.column, corner.column_is_fixed, from.left, to.left, LAST_COLUMN)?;
        Some(corner.to_string())
    };
    let cells = |text: &str| match text.split_once(':') {
        Some((first, last)) => Some(corner(first)? + ":" + &corner(last)?),
        None => corner(text),
    };
    let mut result = String::new();
    for (token, text) in tokens(formula) {
        match token {
            Token::Cells => result.push_str(cells(text).as_deref().unwrap_or("#REF!")),
            _ => result.push_str(text),
        }
    }
    result
}

/// A typed formula, without its `=`, as a file must hold it. `last_row` gives the end of `E2:E` on the named sheet.
pub fn checked(typed: &str, last_row: &dyn Fn(&str, Range) -> String) -> Result<String, String> {
    let tokens = tokens(typed.trim());
    // Where `;` parts the arguments, a comma is a decimal mark. Inside `{1,2;3,4}` both part values.
    let is_in_array = |index: usize| {
        tokens[..index].iter().rfind(|(_, text)| matches!(*text, "{" | "}")).is_some_and(|last| last.1 == "{")
    };
    let is_digits = |index: usize| tokens.get(index).is_some_and(|(_, text)| text.parse::<u64>().is_ok());
    let too_long = || format!("a formula holds at most {MAX_LENGTH} characters");
    if tokens.len() > MAX_LENGTH {
        return Err(too_long());
    }
    let uses_semicolons = (0..tokens.len()).any(|index| tokens[index].1 == ";" && !is_in_array(index));
    let (mut formula, mut sheet) = (String::new(), String::new());
    for (index, &(token, text)) in tokens.iter().enumerate() {
        let prefix = std::mem::take(&mut sheet);
        if token == Token::Sheet {
            sheet = unquote_sheet(&text[..text.len() - 1]);
        }
        let is_french = uses_semicolons && token == Token::Mark && !is_in_array(index);
        formula += &match (token, text) {
            (Token::Cells, _) => closed(text, &|range| last_row(&prefix, range)),
            (Token::Function | Token::Opaque, _) => english(text, token),
            (_, ";") if is_french => ",".into(),
            (_, ",") if is_french && is_digits(index.wrapping_sub(1)) && is_digits(index + 1) => ".".into(),
            _ => text.into(),
        };
    }
    check_grammar(&formula)?;
    if formula.len() > MAX_LENGTH { Err(too_long()) } else { Ok(formula) }
}

#[derive(Clone, Copy, PartialEq)]
enum Bracket {
    Call,
    Group,
    Array,
}

/// Excel calls a whole workbook damaged for one formula that does not parse.
fn check_grammar(formula: &str) -> Result<(), String> {
    use Token::{Cells, Constant, Function, Mark, Opaque, Operator, Sheet, Unclosed};
    let (mut open, mut previous, mut after_value) = (Vec::new(), (Mark, ""), false);
    for (token, text) in without_blanks(formula) {
        if token == Unclosed {
            return Err("a quote or bracket in the formula is never closed".into());
        } else if token == Opaque && text.starts_with('\'') {
            return Err("a text in a formula takes \"double quotes\"".into());
        } else if text == "@" || text.starts_with("[@") {
            return Err("a file cannot hold @; write the cell's address, such as B2".into());
        }
        let is_operand = matches!(token, Constant | Cells | Opaque) && !matches!(text, ":" | "#");
        let starts_value = is_operand || matches!(token, Sheet | Function) || matches!(text, "(" | "{");
        // `Table[Price]` and `[1]Sheet!A1` are each one reference.
        let continues_name = previous.0 == Opaque && matches!(token, Opaque | Sheet);
        // `1E+5` comes as `1E`, `+` and `5`.
        let is_bad_number = token == Constant
            && looks_like_number(text)
            && text.trim_end_matches(['e', 'E']).parse::<f64>().is_err();
        if is_bad_number || after_value && starts_value && !continues_name {
            return Err(format!("the formula lacks an operator such as * or & at {text}"));
        }
        let inside = open.last().copied();
        let omits_argument = inside == Some(Bracket::Call) && matches!(previous.1, "(" | ",");
        let fits = match (text, inside) {
            ("+" | "-", _) => previous.0 != Sheet,
            ("," | ";" | "}", Some(Bracket::Array)) => after_value,
            (_, Some(Bracket::Array)) => token == Constant,
            ("," | ")", Some(Bracket::Call)) => after_value || omits_argument,
            (",", Some(Bracket::Group)) => matches!(previous.0, Cells | Opaque),
            (")", Some(Bracket::Group)) | (":" | "#" | "%", _) => after_value,
            _ => starts_value || token == Operator && after_value,
        };
        if !fits {
            return Err(format!("the formula has a misplaced {text}"));
        }
        match text {
            "(" => open.push(if previous.0 == Function { Bracket::Call } else { Bracket::Group }),
            "{" => open.push(Bracket::Array),
            ")" | "}" => _ = open.pop(),
            _ => {}
        }
        (previous, after_value) = ((token, text), is_operand || matches!(text, ")" | "}" | "#" | "%"));
    }
    if after_value && open.is_empty() { Ok(()) } else { Err("the formula is unfinished".into()) }
}

/// The first word that only a defined name or a table could explain.
pub fn first_name(formula: &str) -> Option<&str> {
    let tokens = tokens(formula);
    // These define their own names, and `Jan:Mar!A1` and `[1]S!A1` only seem to hold one.
    let explains = |&(token, text): &(Token, &str)| {
        token == Token::Sheet
            || token == Token::Function && (text.ends_with("LET") || text.ends_with("LAMBDA"))
    };
    let is_name = |(token, text): &&(Token, &str)| {
        *token == Token::Opaque && text.starts_with(|first: char| first.is_alphabetic() || first == '[')
    };
    if tokens.iter().any(explains) { None } else { tokens.iter().find(is_name).map(|name| name.1) }
}

/// Gives `E2:E` the last row that Excel requires.
fn closed(cells: &str, last_row: &dyn Fn(Range) -> String) -> String {
    let is_open = cells.split_once(':').is_some_and(|(first, last)| {
        Corner::is_address(first) && Corner::parse(last).is_some_and(|last| last.row == 0)
    });
    match Range::parse(cells) {
        Some(range) if is_open => cells.to_ascii_uppercase() + &last_row(range),
        _ => cells.to_ascii_uppercase(),
    }
}

fn english(typed: &str, token: Token) -> String {
    let upper = text::strip_accents(typed).to_ascii_uppercase();
    let is_bare_function = token == Token::Function && !typed.starts_with('_');
    match functions::english(&upper) {
        truth @ ("TRUE" | "FALSE") => truth.into(),
        name if is_bare_function => functions::with_prefix(name),
        _ => typed.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BUSY: &str =
        "IF(LOG10(A1)>$B$1,\"A1 \"\"B2\"\"\",'Q1 A1'!C$2:$D3)+SUM(E:E,2:2)+T[[#This Row],[A1]]*1E+5";

    #[test]
    fn only_relative_references_move() {
        assert_eq!(
            moved(BUSY, Range::cell(1, 1), Range::cell(3, 2)),
            "IF(LOG10(B3)>$B$1,\"A1 \"\"B2\"\"\",'Q1 A1'!D$2:$D5)+SUM(F:F,4:4)+T[[#This Row],[A1]]*1E+5"
        );
        assert_eq!(moved("A1+B2", Range::cell(2, 1), Range::cell(1, 1)), "#REF!+B1");
    }

    #[test]
    fn says_when_it_cannot_tell_what_is_read() {
        let found = references("SUM('It''s'!A1:B2,C3)*2");
        assert_eq!(
            found.ranges,
            [("It's".into(), Range::parse("A1:B2").unwrap()), ("".into(), Range::cell(3, 3))]
        );
        assert!(found.is_complete);
        for formula in ["rate*2", "INDIRECT(\"A1\")", "Jan:Mar!A1", "A1:INDEX(B:B,2)", "T[x]", "[1]S!A1"] {
            assert!(!references(formula).is_complete, "{formula}");
        }
    }

    #[test]
    fn typed_formulas_become_what_a_file_holds() {
        for (typed, stored) in [
            ("somme(b2:b)", "SUM(B2:B9)"),
            ("SI(A1>=1,5;\"a;b\";FAUX)", "IF(A1>=1.5,\"a;b\",FALSE)"),
            ("concat(A1, \"*\")&TODAY()", "_xlfn.CONCAT(A1, \"*\")&TODAY()"),
            ("SUM({1,2;3,4})*-5%", "SUM({1,2;3,4})*-5%"),
            ("'Q 1'!A1 + 2026!B2 * 1.5e3", "'Q 1'!A1 + 2026!B2 * 1.5e3"),
            ("SOMME({1,2;3,4};1,5)", "SUM({1,2;3,4},1.5)"),
            ("IF(A1<>[1]S!B1,,SUM(Jan:Mar!A1,(A1,B1),C1#))", "IF(A1<>[1]S!B1,,SUM(Jan:Mar!A1,(A1,B1),C1#))"),
            (BUSY, BUSY),
        ] {
            assert_eq!(checked(typed, &|_, _| "9".into()).unwrap(), stored);
        }
        for typed in
            ["", "SUM(A1", "A1)", "A1+", "\"a", "A1==2", "A1*1,2", "A1!=2", "IF(A1='x',1)", "A1×2", "(1+)"]
        {
            assert!(checked(typed, &|_, _| "9".into()).is_err(), "{typed}");
        }
    }

    #[test]
    fn what_excel_cannot_parse_is_refused() {
        for typed in
            ["A1=>2", "A1+<2", "1.2.3", "SUM(B1:)", "IF(B1>,1,2)", "B1{1}", "{(1})", "{A1,B1}", "(1,5*A1)"]
        {
            assert!(checked(typed, &|_, _| "9".into()).is_err(), "{typed}");
        }
    }

    #[test]
    fn values_need_an_operator_between_them() {
        for typed in ["A1 x 2", "2A1", "5(A1)", "(A1)(B1)", "A1 B1", "\"a\" A1", "A1 SUM(B1)"] {
            assert!(checked(typed, &|_, _| "9".into()).unwrap_err().contains("lacks an operator"), "{typed}");
        }
    }

    #[test]
    fn survives_damage() {
        crate::formats::mutation::each(&[BUSY.as_bytes()], 2000, |bytes| {
            let formula = String::from_utf8_lossy(bytes);
            assert_eq!(tokens(&formula).iter().map(|(_, text)| *text).collect::<String>(), formula);
            references(&moved(&formula, Range::cell(9, 9), Range::cell(LAST_ROW, 1)));
            let _ = checked(&formula, &|_, _| "9".into());
        });
    }
}
