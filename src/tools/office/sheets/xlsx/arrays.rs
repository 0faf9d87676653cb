//! The formulas of today's Excel as a file holds them: their own names, and results of several cells.

use super::formula::{Token, tokens, without_blanks};
use super::functions::{CELL_BY_CELL, SPILLING, without_prefix};
use super::range::Range;
use crate::text::words::is_among;

/// Marks an array formula as one that Excel sizes by itself, in cells with `cm="1"`.
pub const METADATA: &str = "<metadata xmlns=\"http://schemas.openxmlformats.org/spreadsheetml/2006/main\" \
    xmlns:xda=\"http://schemas.microsoft.com/office/spreadsheetml/2017/dynamicarray\"><metadataTypes count=\"1\">\
    <metadataType name=\"XLDAPR\" minSupportedVersion=\"120000\" copy=\"1\" pasteAll=\"1\" pasteValues=\"1\" merge=\"1\" \
    splitFirst=\"1\" rowColShift=\"1\" clearFormats=\"1\" clearComments=\"1\" assign=\"1\" coerce=\"1\" cellMeta=\"1\"/>\
    </metadataTypes><futureMetadata name=\"XLDAPR\" count=\"1\"><bk><extLst>\
    <ext uri=\"{bdbb8cdc-fa1e-496e-a857-3c3f30c029c3}\"><xda:dynamicArrayProperties fDynamic=\"1\" fCollapsed=\"0\"/>\
    </ext></extLst></bk></futureMetadata><cellMetadata count=\"1\"><bk><rc t=\"1\" v=\"0\"/></bk></cellMetadata></metadata>";

/// How far a formula works with several cells at once.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Reach {
    Single,
    /// As in `SUM(A1:A3*B1:B3)`. Stored as an ordinary formula, each range would shrink to the formula's own row.
    Inside,
    Spills,
}

/// A function's name, and which of its arguments a token stands in.
type Argument<'a> = (&'a str, usize);

/// Gives each token's index with the functions that it stands in, outermost first, and which
/// argument of each. Plain brackets have an empty name.
fn visit<'a>(tokens: &[(Token, &'a str)], each: &mut dyn FnMut(usize, &[Argument<'a>])) {
    let mut open = Vec::new();
    for (index, &(_, text)) in tokens.iter().enumerate() {
        each(index, &open);
        match (text, open.last_mut()) {
            ("(" | "{", _) => {
                let function = tokens[..index].last().filter(|(token, _)| *token == Token::Function);
                open.push((function.map_or("", |(_, name)| without_prefix(name)), 0));
            }
            (",", Some((_, argument))) => *argument += 1,
            (")" | "}", _) => open.truncate(open.len().saturating_sub(1)),
            _ => {}
        }
    }
}

/// Gives the names that LET and LAMBDA define their prefix, and spells out `A1#`.
pub fn stored(formula: &str) -> Result<String, String> {
    let (words, mut defined) = (without_blanks(formula), Vec::new());
    visit(&words, &mut |index, open| {
        let Some(&(function, argument)) = open.last() else { return };
        let takes_name = function == "LAMBDA" || function == "LET" && argument % 2 == 0;
        // The last argument is the result, so a name has a comma after it.
        if takes_name && matches!(words.get(index - 1..index + 2), Some([(_, "(" | ","), _, (_, ",")])) {
            defined.push(words[index]);
        }
    });
    if let Some((_, name)) = defined.iter().find(|(token, _)| *token != Token::Opaque) {
        return Err(format!(
            "{name} cannot be a name in LET or LAMBDA; choose a word that is no cell's address"
        ));
    }
    let (mut pieces, all) = (Vec::<String>::new(), tokens(formula));
    for (index, &(token, text)) in all.iter().enumerate() {
        let mut unmarked = defined.iter().filter(|(_, name)| !name.starts_with("_xlpm."));
        let own = unmarked.find(|(_, name)| name.eq_ignore_ascii_case(without_prefix(text)));
        match (own, &all[..index]) {
            (Some((_, name)), _) if token != Token::Constant => pieces.push(format!("_xlpm.{name}")),
            (_, [before @ .., (Token::Cells, _)]) if text == "#" => {
                let start = index - 1 - usize::from(matches!(before.last(), Some((Token::Sheet, _))));
                pieces[start].insert_str(0, "_xlfn.ANCHORARRAY(");
                pieces.push(")".into());
            }
            _ => pieces.push(text.into()),
        }
    }
    Ok(pieces.concat())
}

pub fn reach(formula: &str) -> Reach {
    let (mut words, mut reach) = (without_blanks(formula), Reach::Single);
    words.retain(|(token, _)| *token != Token::Sheet);
    visit(&words, &mut |index, open| {
        let (token, text) = words[index];
        let is_operator = |at: usize| words.get(at).is_some_and(|(token, _)| *token == Token::Operator);
        let passes_on = |&(name, _): &(&str, usize)| name.is_empty() || is_among(name, CELL_BY_CELL);
        let is_outermost = open.iter().all(passes_on);
        let may_give_array = is_among(without_prefix(text), "LET REDUCE");
        let meets_operator = is_operator(index.wrapping_sub(1)) || is_operator(index + 1);
        let is_array = match (token, Range::parse(text)) {
            (Token::Function, _) => may_give_array || is_among(without_prefix(text), SPILLING),
            // `A:A*B:B` is how old workbooks say "this row's".
            (Token::Cells, Some(range)) if is_outermost && range.is_whole_columns() => false,
            (Token::Cells, Some(range)) => {
                range.area() > 1 && (meets_operator || open.last().is_none_or(passes_on))
            }
            _ => false,
        };
        let spills = is_outermost && !may_give_array;
        // SUMPRODUCT has always worked on whole ranges.
        let needs_no_mark = token == Token::Cells
            && open.iter().rfind(|(name, _)| !name.is_empty()).is_some_and(|(name, _)| *name == "SUMPRODUCT");
        if is_array && spills {
            reach = Reach::Spills;
        } else if is_array && !needs_no_mark && reach == Reach::Single {
            reach = Reach::Inside;
        }
    });
    reach
}

/// Whether it names a single cell that would move down with it, so that each row is meant to have its own.
pub fn differs_by_row(formula: &str) -> bool {
    let moves = |text: &str| !text.contains(':') && !text.trim_start_matches('$').contains('$');
    tokens(formula).iter().any(|&(token, text)| token == Token::Cells && moves(text))
}

#[cfg(test)]
mod tests {
    use super::super::formula;
    use super::*;

    #[test]
    fn formulas_are_stored_as_excel_would() {
        for (typed, expected, expected_reach) in [
            ("filter(A1:A9, B1:B9>0)", "_xlfn._xlws.FILTER(A1:A9, B1:B9>0)", Reach::Spills),
            ("COUNTA(UNIQUE(A:A))", "COUNTA(_xlfn.UNIQUE(A:A))", Reach::Inside),
            (
                "LET(x, 2, f, LAMBDA(n, n*X), f(x)&\"x\")",
                "_xlfn.LET(_xlpm.x, 2, _xlpm.f, _xlfn.LAMBDA(_xlpm.n, _xlpm.n*_xlpm.x), _xlpm.f(_xlpm.x)&\"x\")",
                Reach::Inside,
            ),
            ("SUM(S!D1#)", "SUM(_xlfn.ANCHORARRAY(S!D1))", Reach::Inside),
            ("ROUND(A1:A3*2,0)", "ROUND(A1:A3*2,0)", Reach::Spills),
            ("MAX(IF(A1:A3>0,B1:B3))", "MAX(IF(A1:A3>0,B1:B3))", Reach::Inside),
            ("SUMPRODUCT((A1:A3>0)*B1:B3)", "SUMPRODUCT((A1:A3>0)*B1:B3)", Reach::Single),
            ("B1/SUM(B1:B3)+NORM.S.INV(0.5)", "B1/SUM(B1:B3)+_xlfn.NORM.S.INV(0.5)", Reach::Single),
        ] {
            let stored = stored(&formula::checked(typed, &|_, _| "9".into()).unwrap()).unwrap();
            assert_eq!((&*stored, reach(&stored)), (expected, expected_reach));
        }
        assert!(stored("_xlfn.LET(X1,2,X1)").is_err());
    }

    #[test]
    fn survives_damage() {
        crate::formats::mutation::each(&[b"_xlfn.LET(x,{1,2},y,S!A1#,SUM(x*A1:B2))"], 2000, |bytes| {
            let formula = String::from_utf8_lossy(bytes);
            reach(&stored(&formula).unwrap_or(formula.to_string()));
        });
    }
}
