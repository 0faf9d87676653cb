//! JSON with the slips that people and models make. It is rewritten as strict JSON, which serde_json reads.

use serde_json::Value;

use crate::text::Consume;

const MAX_DEPTH: usize = 100;

#[derive(Debug)]
pub struct Error {
    /// The cause, with its line and column.
    pub message: String,
    /// The text ended inside a value. Such a text is never completed.
    pub cut_off: bool,
}

/// Accepts comments, trailing commas, single quotes, bare keys and raw control characters in strings.
pub fn parse_lenient(text: &str) -> Result<Value, Error> {
    tree(&compact(text)?)
}

fn tree(strict: &str) -> Result<Value, Error> {
    serde_json::from_str(strict).map_err(|error| Error { message: error.to_string(), cut_off: false })
}

/// `parse_lenient`, but giving strict JSON without blanks, which takes a fraction of a `Value`'s memory.
/// Numbers keep all their digits.
pub fn compact(text: &str) -> Result<String, Error> {
    let mut parser = Parser { text, rest: text, guess: false, output: String::new() };
    parser.value(0)?;
    parser.skip_blanks();
    if !parser.rest.is_empty() {
        return Err(parser.error("unexpected text after the value"));
    }
    Ok(parser.output)
}

/// The value that `text` starts with, and what follows it. For what models write: beyond `parse_lenient`,
/// it takes a missing comma between members, and pairs of unescaped quotes inside a string.
pub fn parse_start(text: &str) -> Result<(Value, &str), Error> {
    let parse = |guess| {
        let mut parser = Parser { text, rest: text, guess, output: String::new() };
        parser.value(0)?;
        // A quote here means that the brackets which seemed to close the value were inside a string.
        if parser.output.ends_with(['}', ']']) && parser.rest.starts_with('"') {
            return Err(parser.error("a quote inside a string must be written \\\""));
        }
        Ok((tree(&parser.output)?, parser.rest))
    };
    parse(false).or_else(|error| if error.cut_off { Err(error) } else { parse(true).map_err(|_| error) })
}

/// The identifier that `text` starts with, and what follows it.
pub fn split_word(text: &str) -> (&str, &str) {
    let rest = text.trim_start_matches(|letter: char| letter.is_alphanumeric() || "_-+.$".contains(letter));
    text.split_at(text.len() - rest.len())
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    guess: bool,
    output: String,
}

impl Parser<'_> {
    fn error(&self, cause: &str) -> Error {
        let before = &self.text[..self.text.len() - self.rest.len()];
        let line = before.split('\n').count();
        let column = before.chars().rev().take_while(|&letter| letter != '\n').count() + 1;
        let cut_off = self.rest.is_empty();
        let cause = if cut_off { "the text ends too early" } else { cause };
        Error { message: format!("{cause} at line {line} column {column}"), cut_off }
    }

    fn skip_blanks(&mut self) {
        loop {
            self.rest =
                self.rest.trim_start_matches(|letter: char| letter.is_whitespace() || letter == '\u{FEFF}');
            let end = match self.rest.as_bytes() {
                [b'/', b'/', ..] => "\n",
                [b'/', b'*', ..] => "*/",
                _ => return,
            };
            self.rest = self.rest[2..].split_once(end).map_or("", |(_, after)| after);
        }
    }

    fn eat(&mut self, mark: &str) -> bool {
        self.skip_blanks();
        self.rest.eat(mark)
    }

    fn value(&mut self, depth: usize) -> Result<(), Error> {
        if depth > MAX_DEPTH {
            Err(self.error(&format!("values are nested over {MAX_DEPTH} deep")))
        } else if self.eat("{") {
            self.items("{", "}", depth)
        } else if self.eat("[") {
            self.items("[", "]", depth)
        } else {
            let scalar = self.scalar(depth)?;
            self.output += &scalar;
            Ok(())
        }
    }

    fn scalar(&mut self, depth: usize) -> Result<String, Error> {
        if let Some(text) = self.string(self.guess && depth > 0) {
            return Ok(Value::String(text?).to_string());
        }
        let (word, rest) = split_word(self.rest);
        let strict = match word {
            "True" | "False" => Some(word.to_ascii_lowercase()),
            "None" => Some("null".into()),
            // Python writes these, and no JSON number can hold them.
            "NaN" | "Infinity" | "-Infinity" => Some(format!("\"{word}\"")),
            _ => tree(word).is_ok().then(|| word.into()),
        };
        // Inside brackets, a word that ends the text was cut, whatever it is.
        if strict.is_some() || (rest.is_empty() && depth > 0) {
            self.rest = rest;
        }
        strict.ok_or_else(|| self.error("expected a value"))
    }

    /// The rest of an object or an array, whose opening bracket is read.
    fn items(&mut self, open: &str, close: &str, depth: usize) -> Result<(), Error> {
        let is_object = open == "{";
        self.output += open;
        while !self.eat(close) {
            if !self.output.ends_with(open) {
                self.output.push(',');
            }
            if is_object {
                let key = Value::String(self.key()?);
                self.output += &format!("{key}:");
                if !self.eat(":") {
                    return Err(self.error("expected `:`"));
                }
            }
            self.value(depth + 1)?;
            let comma_forgotten = is_object && self.guess && starts_member(self.rest);
            if !(self.eat(",") || self.rest.starts_with(close) || comma_forgotten) {
                return Err(self.error(&format!("expected `,` or `{close}`")));
            }
            while is_object && self.eat(",") {}
        }
        self.output += close;
        Ok(())
    }

    fn key(&mut self) -> Result<String, Error> {
        self.string(false).unwrap_or_else(|| match split_word(self.rest) {
            ("", _) => Err(self.error("expected a key")),
            (word, rest) => {
                self.rest = rest;
                Ok(word.into())
            }
        })
    }

    /// `None` when no string starts here.
    fn string(&mut self, inner_quotes: bool) -> Option<Result<String, Error>> {
        let quote = match self.next_if(|letter| "\"'“".contains(letter))? {
            '“' => '”',
            quote => quote,
        };
        let (mut text, mut inside_pair) = (String::new(), false);
        while let Some(letter) = self.rest.eat_letter() {
            if letter == '\\' {
                text.push(self.escape());
                continue;
            }
            if letter == quote {
                let ends = || self.rest.trim_start().starts_with([',', '}', ']']) || starts_member(self.rest);
                if !inner_quotes || (!inside_pair && ends()) {
                    return Some(Ok(text));
                }
                inside_pair = !inside_pair;
            }
            text.push(letter);
        }
        Some(Err(self.error("")))
    }

    /// An unknown escape keeps its backslash, as the writer of `\d` meant.
    fn escape(&mut self) -> char {
        if let Some(unit) = self.code_unit("u") {
            let low = if (0xD800..0xDC00).contains(&unit) { self.code_unit("\\u") } else { None };
            let decoded = char::decode_utf16([unit, low.unwrap_or(0)]).next();
            return decoded.and_then(Result::ok).unwrap_or(char::REPLACEMENT_CHARACTER);
        }
        match self.next_if(|letter| "ntrbf\"'/\\".contains(letter)).unwrap_or('\\') {
            'n' => '\n',
            't' => '\t',
            'r' => '\r',
            'b' => '\x08',
            'f' => '\x0C',
            itself => itself,
        }
    }

    fn code_unit(&mut self, prefix: &str) -> Option<u16> {
        let (digits, rest) = self.rest.strip_prefix(prefix)?.split_at_checked(4)?;
        let unit = u16::from_str_radix(digits, 16).ok()?;
        self.rest = rest;
        Some(unit)
    }

    fn next_if(&mut self, wanted: fn(char) -> bool) -> Option<char> {
        let letter = self.rest.chars().next().filter(|&letter| wanted(letter))?;
        self.rest = &self.rest[letter.len_utf8()..];
        Some(letter)
    }
}

/// Whether `text` is a blank, then `"key":`.
fn starts_member(text: &str) -> bool {
    let key = text.trim_start().strip_prefix('"').filter(|_| !text.starts_with('"'));
    key.is_some_and(|key| split_word(key).1.starts_with("\":"))
}

/// Nothing, for a value of another type.
pub fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// None, for a value of another type.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const VALID: &str =
        r#"{"a": [1, -2.5e+3, true, null], "b": {"c": "\u00e9\ud83d\ude00\n\"}\\/"}, "": []}"#;

    #[test]
    fn the_compact_text_is_strict_json() {
        let samples = [VALID.as_bytes(), b"{a: [1, 'b',], /* c */ d: {},,}"];
        crate::formats::mutation::each(&samples, 2000, |bytes| {
            if let Ok(strict) = compact(&String::from_utf8_lossy(bytes)) {
                assert!(tree(&strict).is_ok(), "{strict}");
            }
        });
    }

    #[test]
    fn slips_are_repaired() {
        for (text, value) in [
            ("\u{FEFF}// note\n{a: 1, /* b */ 'c': [True, None,],,}", json!({"a": 1, "c": [true, null]})),
            ("{“a”: 'it\\'s \"x\"'}", json!({"a": "it's \"x\""})),
            ("[\"one\n\ttwo\", \"\\d+\\.\", \"http://a\"]", json!(["one\n\ttwo", "\\d+\\.", "http://a"])),
        ] {
            assert_eq!(parse_lenient(text).unwrap(), value);
        }
        let error = parse_lenient("{\n  \"é\": 1 \"b\": 2}").unwrap_err();
        assert_eq!(error.message, "expected `,` or `}` at line 2 column 10");
        assert!(!error.cut_off);
    }

    #[test]
    fn a_models_quotes_and_commas_are_guessed_only_when_clear() {
        for (text, value) in [
            (r#"{"a": "print("x", "y")", "b": 1}"#, json!({"a": "print(\"x\", \"y\")", "b": 1})),
            (r#"{"a": "d = {"k": "v"}"}"#, json!({"a": "d = {\"k\": \"v\"}"})),
            (r#"{"a": "x" "b": 1 "c": 2}"#, json!({"a": "x", "b": 1, "c": 2})),
        ] {
            assert_eq!(parse_start(&format!("{text} more")).unwrap(), (value, " more"));
        }
        for text in [r#"{"a": "5" tall", "b": "c"}"#, r#"{"a": "end = "}""}"#, r#"{"a": "print("x", "#] {
            assert!(parse_start(text).is_err(), "{text}");
        }
    }

    #[test]
    fn no_cut_text_is_completed() {
        for end in 0..VALID.len() {
            assert!(parse_lenient(&VALID[..end]).unwrap_err().cut_off, "{}", &VALID[..end]);
            assert!(parse_start(&VALID[..end]).unwrap_err().cut_off);
        }
        assert!(parse_lenient(&"[".repeat(100_000)).unwrap_err().message.contains("nested"));
    }

    #[test]
    fn valid_json_means_what_serde_says() {
        crate::formats::mutation::each(&[VALID.as_bytes()], 5000, |bytes| {
            let text = String::from_utf8_lossy(bytes);
            let (whole, start) = (parse_lenient(&text), parse_start(&text));
            if let Ok(value) = serde_json::from_str::<Value>(&text) {
                assert_eq!((&whole.unwrap(), &start.unwrap().0), (&value, &value));
            }
        });
    }
}
