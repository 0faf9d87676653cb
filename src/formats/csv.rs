//! CSV as people really save it: splitting into fields. What a field means is left to the caller.

use crate::text;

/// In order of preference: where two fit equally well, the comma is more likely part of the values.
const SEPARATORS: [char; 4] = ['\t', ';', '|', ','];
const SAMPLE_BYTES: usize = 64 * 1024;
const SAMPLE_ROWS: usize = 200;

/// Picks among comma, semicolon, tab and bar, and honours a `sep=` line.
pub fn detect_separator(text: &str) -> char {
    if let (Some(declared), _) = declaration(text) {
        return declared;
    }
    let sample = text::head(text, SAMPLE_BYTES);
    let (mut best, mut best_score) = (',', 0);
    for separator in SEPARATORS {
        let score = agreeing_rows(sample, separator);
        if score > best_score {
            (best, best_score) = (separator, score);
        }
    }
    if best == ',' && is_one_column_of_decimals(sample) { ';' } else { best }
}

/// How many rows share the commonest width above one; 0 when they are too few to be the table.
fn agreeing_rows(sample: &str, separator: char) -> usize {
    let filled = rows(sample, separator).map_while(Result::ok).filter(|row| !is_blank(row));
    let widths: Vec<usize> = filled.take(SAMPLE_ROWS).map(|row| row.len()).collect();
    let split = || widths.iter().filter(|&&width| width > 1);
    if split().count() * 4 < widths.len() {
        return 0;
    }
    split().map(|width| split().filter(|&other| other == width).count()).max().unwrap_or(0)
}

/// A header with no comma above lines such as `12,50`.
fn is_one_column_of_decimals(sample: &str) -> bool {
    let mut lines = sample.lines().filter(|line| !line.trim().is_empty());
    let is_decimal = |line: &str| {
        line.matches(',').count() <= 1
            && !line.contains(|letter: char| letter.is_alphabetic() || letter == '"')
    };
    lines.next().is_some_and(|header| !header.contains(',')) && lines.all(is_decimal)
}

/// The separator of Excel's `sep=;` first line, and the text after that line.
fn declaration(text: &str) -> (Option<char>, &str) {
    let text = text.trim_start_matches('\u{FEFF}');
    let (line, rest) = text.split_at(text.find(['\r', '\n']).unwrap_or(text.len()));
    match line.trim_matches('"').as_bytes() {
        [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', separator] => {
            (Some(char::from(*separator)), after_line_end(rest))
        }
        _ => (None, text),
    }
}

/// Skips one line ending. Python's `csv` on Windows writes `\r\r\n` for one.
fn after_line_end(text: &str) -> &str {
    match text.as_bytes() {
        [b'\r', b'\r', b'\n', ..] => &text[3..],
        [b'\r', b'\n', ..] => &text[2..],
        [b'\r' | b'\n', ..] => &text[1..],
        _ => text,
    }
}

/// An empty line, or one of separators alone.
pub fn is_blank(row: &[String]) -> bool {
    row.iter().all(|field| field.trim().is_empty())
}

/// The rows, one at a time, without a `sep=` line. An error names the line.
///
/// Blank rows are given too (see `is_blank`), and rows may differ in width.
pub fn rows(text: &str, separator: char) -> impl Iterator<Item = Result<Vec<String>, String>> {
    // Old DOS programs end a file with Ctrl-Z.
    let text = text.trim_end_matches('\x1A');
    let separator = if separator.is_ascii() { separator as u8 } else { b',' };
    let mut rest = declaration(text).1;
    std::iter::from_fn(move || {
        if rest.is_empty() {
            return None;
        }
        let mut row = Vec::new();
        loop {
            let Some((field, after)) = field(rest, separator) else {
                let line = text[..text.len() - rest.len()].matches('\n').count() + 1;
                rest = "";
                return Some(Err(format!("line {line}: a quote is opened and never closed")));
            };
            row.push(field);
            if after.as_bytes().first() != Some(&separator) {
                rest = after_line_end(after);
                return Some(Ok(row));
            }
            rest = &after[1..];
        }
    })
}

/// One field and what follows it. `None` when its quote never closes.
fn field(text: &str, separator: u8) -> Option<(String, &str)> {
    let ends_field = |byte: u8| byte == separator || byte == b'\n' || byte == b'\r';
    let bare = |text: &str| text.bytes().position(ends_field).unwrap_or(text.len());
    let unpadded = if separator == b' ' { text } else { text.trim_start_matches(' ') };
    let Some(mut rest) = unpadded.strip_prefix('"') else {
        let (value, after) = text.split_at(bare(text));
        return Some((value.into(), after));
    };
    let (mut value, mut uses_backslashes) = (String::new(), false);
    loop {
        let (piece, after) = rest.split_once('"')?;
        value.push_str(piece);
        rest = after;
        // MySQL and PHP write `\"`. It shows where the quote can neither end the field nor be doubled.
        let is_after_backslash = (piece.len() - piece.trim_end_matches('\\').len()) % 2 == 1;
        uses_backslashes = uses_backslashes
            || is_after_backslash && !rest.starts_with('"') && !rest[..bare(rest)].trim().is_empty();
        if uses_backslashes && is_after_backslash {
            value.replace_range(value.len() - 1.., "\"");
            continue;
        }
        if let Some(after) = rest.strip_prefix('"') {
            value.push('"');
            rest = after;
            continue;
        }
        let (trailing, after) = rest.split_at(bare(rest));
        if trailing.trim().is_empty() {
            return Some((value, after));
        }
        // Text after the closing quote shows that the quotes were part of the value, as in `"Big" Ben`,
        // or, lines later, that this quote opens another field.
        return (!value.contains('\n')).then(|| (text[..text.len() - after.len()].into(), after));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(text: &str) -> Vec<String> {
        rows(text, detect_separator(text)).map(|row| row.unwrap().join("¦")).collect()
    }

    #[test]
    fn finds_the_separator() {
        for (text, separator) in [
            ("a,b\n1,2\n", ','),
            ("a;b\n1,5;2,5\n", ';'),
            ("x;1,5\ny;2,5\n", ';'),
            ("name,note\nAda,a;b\nBo,c;d\n", ','),
            ("Sales, by region\n\na\tb\n1,5\t2\n", '\t'),
            ("a|b\n1|2\n", '|'),
            ("\"a;b\",\"c\"\n\"1;2\",\"3\"\n", ','),
            ("sep=|\na,b|c,d\n", '|'),
            ("price\n1,5\n2\n-3,25\n", ';'),
            ("note\none\ntwo\nthree\nfour\nfive; six\n", ','),
            ("", ','),
        ] {
            assert_eq!(detect_separator(text), separator, "{text:?}");
        }
    }

    #[test]
    fn reads_quotes_and_every_line_ending() {
        assert_eq!(table("a,b\r\n\"x,\"\"y\"\"\r\nz\", \"w\" \r\n"), ["a¦b", "x,\"y\"\r\nz¦w"]);
        assert_eq!(table("a,b\r1,2\r\r\n\n3,\x1A"), ["a¦b", "1¦2", "", "3¦"]);
        assert_eq!(table("\u{FEFF}sep=;\r\na;b\r\n5\" pipe;\"Big\" Ben"), ["a¦b", "5\" pipe¦\"Big\" Ben"]);
    }

    #[test]
    fn a_backslash_escapes_a_quote_only_where_nothing_else_fits() {
        assert_eq!(table(r#""said \"hi\", \"ok\"",x"#), [r#"said "hi", "ok"¦x"#]);
        assert_eq!(table(r#""C:\dir\","a\""b""#), [r#"C:\dir\¦a\"b"#]);
    }

    #[test]
    fn an_open_quote_names_its_line() {
        let last = rows("a,b\n1,2\n3,\"oops\n4,\"x\"\n", ',').last().unwrap();
        assert_eq!(last.unwrap_err(), "line 3: a quote is opened and never closed");
    }

    #[test]
    fn survives_damage() {
        let samples: [&[u8]; 2] = [b"sep=;\r\na;\"b\"\"\n\";c\r\n1,5;;\n", "é,\"à\", x\n1\t2|3\r".as_bytes()];
        crate::formats::mutation::each(&samples, 2000, |bytes| {
            let text = text::decode(bytes);
            assert!(rows(&text, detect_separator(&text)).count() <= text.len());
        });
    }
}
