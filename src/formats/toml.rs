//! A TOML reader. Values come out as JSON values; dates and times stay text.

use serde_json::{Map, Value};

use crate::text::Consume;

type Table = Map<String, Value>;

const MAX_DEPTH: usize = 64;

#[derive(Debug)]
pub struct Document {
    pub root: Value,
    /// The name and line of each top-level `[[name]]`, in order, for later messages.
    pub array_headers: Vec<(String, usize)>,
}

/// An error starts with its line.
pub fn parse(text: &str) -> Result<Document, String> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut reader = Reader { text: &text, rest: &text };
    reader.document().map_err(|problem| format!("line {}: {problem}", reader.line()))
}

struct Reader<'a> {
    text: &'a str,
    rest: &'a str,
}

/// The table at `path`, made if need be. A path through an array of tables means its last one.
fn table_at<'a>(mut table: &'a mut Table, path: &[String]) -> Result<&'a mut Table, String> {
    for key in path {
        let next = match table.entry(key).or_insert_with(|| Map::new().into()) {
            Value::Array(tables) => tables.last_mut(),
            other => Some(other),
        };
        let next = next.and_then(Value::as_object_mut);
        table = next.ok_or_else(|| format!("{key} is already a value, not a table"))?;
    }
    Ok(table)
}

impl Reader<'_> {
    fn line(&self) -> usize {
        self.text[..self.text.len() - self.rest.len()].matches('\n').count() + 1
    }

    fn expect(&mut self, expected: &str) -> Result<(), String> {
        if self.rest.eat(expected) { Ok(()) } else { Err(self.unexpected(expected)) }
    }

    fn unexpected(&self, expected: &str) -> String {
        match self.rest.chars().next() {
            None | Some('\n') => format!("expected {expected} before the end of the line"),
            Some('“' | '”' | '‘' | '’') => {
                format!("expected {expected}; replace the curly quote with a straight one")
            }
            Some(found) => format!("expected {expected}, found {found:?}"),
        }
    }

    /// Skips spaces and a comment, up to the end of the line.
    fn skip_blank(&mut self) {
        self.rest.eat_while(|letter| matches!(letter, ' ' | '\t' | '\u{A0}'));
        if self.rest.starts_with('#') {
            self.rest.eat_while(|letter| letter != '\n');
        }
    }

    fn skip_blank_lines(&mut self) {
        self.skip_blank();
        while self.rest.eat("\n") {
            self.skip_blank();
        }
    }

    fn document(&mut self) -> Result<Document, String> {
        let (mut root, mut array_headers) = (Map::new(), Vec::new());
        let (mut current, mut defined) = (Vec::new(), Vec::<Vec<String>>::new());
        self.skip_blank_lines();
        while !self.rest.is_empty() {
            if self.rest.eat("[[") {
                let (parents, name) = self.key()?;
                self.expect("]]")?;
                let tables = table_at(&mut root, &parents)?.entry(&name).or_insert(Value::Array(Vec::new()));
                let not_a_list = || format!("{name} is already defined, and not as a list");
                tables.as_array_mut().ok_or_else(not_a_list)?.push(Map::new().into());
                if parents.is_empty() {
                    array_headers.push((name.clone(), self.line()));
                }
                current = [parents, vec![name]].concat();
                defined.retain(|path| !path.starts_with(&current));
                defined.push(current.clone());
            } else if self.rest.eat("[") {
                let (parents, name) = self.key()?;
                self.expect("]")?;
                current = [parents, vec![name]].concat();
                if defined.contains(&current) {
                    return Err(format!("the table {} is defined twice", current.join(".")));
                }
                table_at(&mut root, &current)?;
                defined.push(current.clone());
            } else {
                self.assignment(table_at(&mut root, &current)?, 0)?;
            }
            self.skip_blank();
            if !self.rest.is_empty() && !self.rest.starts_with('\n') {
                return Err(self.unexpected("the end of the line"));
            }
            self.skip_blank_lines();
        }
        Ok(Document { root: root.into(), array_headers })
    }

    /// A dotted key: its parents, and its last part.
    fn key(&mut self) -> Result<(Vec<String>, String), String> {
        let is_bare = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
        let mut parents = Vec::new();
        while parents.len() < MAX_DEPTH {
            self.skip_blank();
            let part = match self.string()? {
                Some(quoted) => quoted,
                None if self.rest.starts_with(is_bare) => self.rest.eat_while(is_bare).into(),
                None => return Err(self.unexpected("a key")),
            };
            self.skip_blank();
            if !self.rest.eat(".") {
                return Ok((parents, part));
            }
            parents.push(part);
        }
        Err(format!("a key has over {MAX_DEPTH} parts"))
    }

    fn assignment(&mut self, table: &mut Table, depth: usize) -> Result<(), String> {
        let (parents, name) = self.key()?;
        let table = table_at(table, &parents)?;
        if table.contains_key(&name) {
            return Err(format!("{name} is set twice"));
        }
        self.expect("=")?;
        self.skip_blank();
        table.insert(name, self.value(depth + parents.len())?);
        Ok(())
    }

    fn value(&mut self, depth: usize) -> Result<Value, String> {
        if depth > MAX_DEPTH {
            return Err(format!("values are nested over {MAX_DEPTH} deep"));
        }
        if self.rest.eat("[") {
            let mut items = Vec::new();
            while self.has_item("]", items.is_empty())? {
                items.push(self.value(depth + 1)?);
            }
            Ok(items.into())
        } else if self.rest.eat("{") {
            let mut table = Map::new();
            while self.has_item("}", table.is_empty())? {
                self.assignment(&mut table, depth + 1)?;
            }
            Ok(table.into())
        } else {
            self.string()?.map_or_else(|| self.scalar(), |text| Ok(text.into()))
        }
    }

    /// Steps to the next item of a list, or else past its `closing` bracket.
    fn has_item(&mut self, closing: &str, is_first: bool) -> Result<bool, String> {
        self.skip_blank_lines();
        if !is_first && !self.rest.eat(",") && !self.rest.starts_with(closing) {
            return Err(self.unexpected(&format!(", or {closing}")));
        }
        self.skip_blank_lines();
        Ok(!self.rest.eat(closing))
    }

    fn scalar(&mut self) -> Result<Value, String> {
        let belongs = |letter: char| letter.is_ascii_alphanumeric() || "_+-.:".contains(letter);
        let mut word = self.rest.eat_while(belongs).to_owned();
        let is_date = word.len() >= 10
            && word.as_bytes()[4] == b'-'
            && word.starts_with(|first: char| first.is_ascii_digit());
        if is_date && self.rest.as_bytes().get(3) == Some(&b':') && self.rest.eat(" ") {
            word = format!("{word} {}", self.rest.eat_while(belongs));
        }
        let digits = word.replace('_', "");
        let radix =
            [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().find(|(prefix, _)| digits.starts_with(prefix));
        let integer =
            radix.map_or_else(|| digits.parse(), |(_, radix)| i64::from_str_radix(&digits[2..], radix));
        match (word.as_str(), integer, digits.parse::<f64>().ok().filter(|float| float.is_finite())) {
            ("", ..) => Err(self.unexpected("a value")),
            ("true" | "false", ..) => Ok((word == "true").into()),
            (_, Ok(integer), _) => Ok(integer.into()),
            (.., Some(float)) => Ok(float.into()),
            _ if ["inf", "nan"].contains(&word.trim_start_matches(['+', '-'])) => Ok(Value::Null),
            _ if is_date || word.as_bytes().get(2) == Some(&b':') => Ok(word.into()),
            _ => Err(format!("{word} is not a value; put a text in quotes")),
        }
    }

    /// The string that starts here, if one does.
    fn string(&mut self) -> Result<Option<String>, String> {
        let Some(quote) = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| self.rest.eat(quote)) else {
            return Ok(None);
        };
        let (opening, multi_line) = (self.rest, quote.len() == 3);
        if multi_line {
            self.rest.eat("\n");
        }
        let mut text = String::new();
        // Quotes just before a closing triple belong to the text.
        while (multi_line && self.rest.starts_with(&quote[..1].repeat(4))) || !self.rest.eat(quote) {
            let Some(letter) = self.rest.eat_letter().filter(|letter| multi_line || *letter != '\n') else {
                self.rest = opening;
                return Err(format!("this text has no closing {quote}"));
            };
            match letter {
                '\\' if quote.starts_with('"') => text.extend(self.escape(multi_line)?),
                _ => text.push(letter),
            }
        }
        Ok(Some(text))
    }

    fn escape(&mut self, multi_line: bool) -> Result<Option<char>, String> {
        if multi_line && self.rest.trim_start_matches([' ', '\t']).starts_with('\n') {
            self.rest.eat_while(|letter| letter.is_ascii_whitespace());
            return Ok(None);
        }
        let coded = |digits: usize| {
            let code = u32::from_str_radix(self.rest.get(1..=digits)?, 16).ok()?;
            Some((char::from_u32(code)?, 1 + digits))
        };
        let found = match self.rest.chars().next() {
            Some('x') => coded(2),
            Some('u') => coded(4),
            Some('U') => coded(8),
            letter => letter
                .and_then(|letter| "btnfre\"\\".find(letter))
                .map(|index| (b"\x08\t\n\x0C\r\x1B\"\\"[index].into(), 1)),
        };
        let (letter, length) = found.ok_or("unknown escape; double the backslash, or use 'single quotes'")?;
        self.rest = &self.rest[length..];
        Ok(Some(letter))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = r#"
title = "a \"b\" \u00e9\t" # comment
path = 'C:\tools'
"quoted key".inner = -1_000
numbers = [0xFF, 0o7, 0b11, +1.5e3,
  # between
  [true, false],
]
when = 1979-05-27 07:32:00Z
long = """
one \
   two ""quoted"""""
raw = '''
a\b'''

[policy.limits]
inline = { a = 1, b.c = "x", d = [{ e = 2 }] }

[[agent]]
id = "one"
[agent.env]
KEY = "v"

[[agent]]
id = "two"
[agent.env]
"#;

    fn theirs(value: toml::Value) -> Value {
        match value {
            toml::Value::String(text) => text.into(),
            toml::Value::Integer(number) => number.into(),
            toml::Value::Float(number) => number.into(),
            toml::Value::Boolean(flag) => flag.into(),
            toml::Value::Datetime(_) => "date".into(),
            toml::Value::Array(items) => items.into_iter().map(theirs).collect(),
            toml::Value::Table(table) => table.into_iter().map(|(key, value)| (key, theirs(value))).collect(),
        }
    }

    #[test]
    fn reads_what_the_toml_crate_reads() {
        let document = parse(SAMPLE).unwrap();
        assert_eq!(document.root["when"], "1979-05-27 07:32:00Z");
        assert_eq!(document.array_headers, [("agent".into(), 19), ("agent".into(), 24)]);
        let dateless = SAMPLE.replace("1979-05-27 07:32:00Z", "'date'");
        let mut compared = 0;
        crate::formats::mutation::each(&[dateless.as_bytes()], 4000, |bytes| {
            let text = String::from_utf8_lossy(bytes);
            let ours = parse(&text).map(|document| document.root);
            if let Ok(table) = text.parse::<toml::Table>() {
                assert_eq!(ours, Ok(theirs(table.into())), "{text}");
                compared += 1;
            }
        });
        assert!(compared > 200);
    }

    #[test]
    fn errors_give_the_line_and_the_cause() {
        for (text, error) in [
            ("a = 1\r\nb = \"open\r\n", "line 2: this text has no closing \""),
            ("a = 1\na = 2", "line 2: a is set twice"),
            ("[a]\n\n[a]", "line 3: the table a is defined twice"),
            ("bin = codex", "line 1: codex is not a value; put a text in quotes"),
            ("a = [1\n2]", "line 2: expected , or ], found '2'"),
            ("a = “x”", "line 1: expected a value; replace the curly quote with a straight one"),
            (&format!("a = {}", "[".repeat(10_000)), "line 1: values are nested over 64 deep"),
        ] {
            assert_eq!(parse(text).unwrap_err(), error);
        }
    }
}
