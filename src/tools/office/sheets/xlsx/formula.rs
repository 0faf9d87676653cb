//! Formulas as text: finding their references, moving them, and checking those that are typed.

use super::functions;
use super::range::{Corner, LAST_COLUMN, LAST_ROW, Range, unquote_sheet};
use crate::text;
use crate::text::words::is_among;

/// Excel's own limit.
const MAX_LENGTH: usize = 8192;
/// Functions that can read cells which their arguments do not name.
const FAR_READING: &str = "INDIRECT OFFSET SUMIF AVERAGEIF CELL";

#[derive(Clone, Copy, PartialEq)]
pub enum Token {
    /// A text, number, operator or error value.
    Plain,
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

fn first_token(text: &str) -> (Token, usize) {
    let first = word(text);
    let after = &text[first.len()..];
    if first.is_empty() {
        return match text.as_bytes()[0] {
            opener @ (b'"' | b'\'' | b'[') => match enclosed(text) {
                None => (Token::Unclosed, text.len()),
                Some(length) if opener == b'"' => (Token::Plain, length),
                Some(length) if opener == b'\'' && text[length..].starts_with('!') => {
                    (Token::Sheet, length + 1)
                }
                Some(length) => (Token::Opaque, length),
            },
            b'#' => {
                let errors = "#REF! #DIV/0! #N/A #NAME? #NULL! #NUM! #VALUE!";
                let error = errors.split(' ').find(|error| text.starts_with(error));
                error.map_or((Token::Opaque, 1), |error| (Token::Plain, error.len()))
            }
            b':' => (Token::Opaque, 1),
            _ => (Token::Plain, text.chars().next().map_or(1, char::len_utf8)),
        };
    }
    let corner = Corner::parse(first);
    let second = after.strip_prefix(':').map(word).filter(|second| {
        corner.is_some()
            && Corner::parse(second).is_some()
            && !after[1 + second.len()..].starts_with(['(', '!'])
    });
    match second {
        Some(second) => (Token::Cells, first.len() + 1 + second.len()),
        None if after.starts_with('!') => (Token::Sheet, first.len() + 1),
        None if after.starts_with('(') => (Token::Function, first.len()),
        None if corner.is_some_and(Corner::is_cell) => (Token::Cells, first.len()),
        None if first.as_bytes()[0] <= b'9' || first == "TRUE" || first == "FALSE" => {
            (Token::Plain, first.len())
        }
        None => (Token::Opaque, first.len()),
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
            Token::Function if !is_among(&text.to_ascii_uppercase(), FAR_READING) => {}
            Token::Plain => {}
            _ => found.is_complete = false,
        }
    }
    found
}

/// The formula of the cell `from`, as it reads once copied to the cell `to`.
pub fn moved(formula: &str, from: Range, to: Range) -> String {
    let step = |value: u32, is_fixed: bool, from: u32, to: u32, last: u32| match value {
        _ if is_fixed || value == 0 => Some(value),
        _ => (value + to).checked_sub(from).filter(|moved| (1..=last).contains(moved)),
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

/// A typed formula, without its `=`, as a file must hold it. Excel calls a whole workbook damaged for
/// one formula that does not parse. `last_row` gives the end of `E2:E` on the named sheet.
pub fn checked(typed: &str, last_row: &dyn Fn(&str, Range) -> String) -> Result<String, String> {
    let tokens = tokens(typed.trim());
    check_operands(&tokens)?;
    // Where `;` parts the arguments, a comma is a decimal mark. In `{1,2;3,4}` it parts rows.
    let has = |text| tokens.contains(&(Token::Plain, text));
    let uses_semicolons = has(";") && !has("{");
    let (mut formula, mut sheet, mut depth, mut after_value) = (String::new(), String::new(), 0, false);
    for (index, &(token, text)) in tokens.iter().enumerate() {
        let prefix = std::mem::take(&mut sheet);
        let is_digits = |index: usize| {
            tokens.get(index).is_some_and(|(_, text)| text.bytes().all(|byte| byte.is_ascii_digit()))
        };
        let piece = match (token, text) {
            (Token::Unclosed, _) => return Err("a quote or bracket in the formula is never closed".into()),
            (Token::Opaque, _) if text.starts_with('\'') => {
                return Err("a text in a formula takes \"double quotes\"".into());
            }
            _ if text == "@" || text.starts_with("[@") => {
                return Err("a file cannot hold @; write the cell's address, such as B2".into());
            }
            (Token::Sheet, _) => {
                sheet = unquote_sheet(&text[..text.len() - 1]);
                text.into()
            }
            (Token::Cells, _) => closed(text, &|range| last_row(&prefix, range)),
            (Token::Function | Token::Opaque, _) => english(text, token),
            (_, ";") if uses_semicolons => ",".into(),
            (_, ",") if uses_semicolons && is_digits(index.wrapping_sub(1)) && is_digits(index + 1) => {
                ".".into()
            }
            _ => text.into(),
        };
        depth += i32::from(piece == "(") - i32::from(piece == ")");
        let is_sign = token == Token::Plain && word(text).is_empty() && !text.starts_with(['"', '#']);
        let misplaced = match &*piece {
            "*" | "/" | "^" | "&" | "%" => !after_value,
            "=" => {
                !after_value && !formula.ends_with(['<', '>'])
                    || formula.ends_with('!') && tokens[index - 1].0 == Token::Sheet
            }
            "," => depth == 0 && !has("{"),
            ")" => depth < 0 || !after_value && !formula.trim_end().ends_with(['(', ',']),
            _ => is_sign && !"+-<>({}; \n".contains(text) && piece != ".",
        };
        if misplaced {
            return Err(format!("the formula has a misplaced {text}"));
        }
        if !piece.trim().is_empty() {
            after_value = !"+-*/^&=<>(,;".contains(&piece);
        }
        formula.push_str(&piece);
    }
    match depth {
        _ if formula.len() > MAX_LENGTH => Err(format!("a formula holds at most {MAX_LENGTH} characters")),
        0 if after_value && has("{") == has("}") => Ok(formula),
        _ => Err("the formula is unfinished".into()),
    }
}

/// Refuses two values with no operator between them, as in `A1 x 2`, `2A1` and `5(A1)`.
fn check_operands(tokens: &[(Token, &str)]) -> Result<(), String> {
    let mut after_value = false;
    for &(token, text) in tokens.iter().filter(|(_, text)| !text.trim().is_empty()) {
        let is_operand = !word(text).is_empty() || text.starts_with('"');
        let is_bad_number = text.as_bytes()[0].is_ascii_digit()
            && (token == Token::Function
                || token == Token::Plain && !text.bytes().all(|byte| b"0123456789.eE".contains(&byte)));
        if is_bad_number || after_value && (is_operand || text == "(") {
            return Err(format!("the formula lacks an operator such as * or & at {text}"));
        }
        after_value = text == ")" || is_operand && matches!(token, Token::Plain | Token::Cells);
    }
    Ok(())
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
    tokens.iter().find(is_name).map(|name| name.1).filter(|_| !tokens.iter().any(explains))
}

/// Gives `E2:E` the last row that Excel requires.
fn closed(cells: &str, last_row: &dyn Fn(Range) -> String) -> String {
    let corners =
        cells.split_once(':').and_then(|(first, last)| Corner::parse(first).zip(Corner::parse(last)));
    match corners.zip(Range::parse(cells)) {
        Some(((first, last), range)) if first.is_cell() && last.row == 0 => {
            cells.to_ascii_uppercase() + &last_row(range)
        }
        _ => cells.to_ascii_uppercase(),
    }
}

fn english(typed: &str, token: Token) -> String {
    let upper = text::strip_accents(typed).to_ascii_uppercase();
    match functions::english(&upper) {
        truth @ ("TRUE" | "FALSE") => truth.into(),
        _ if token != Token::Function || typed.starts_with('_') => typed.into(),
        name => functions::with_prefix(name),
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
