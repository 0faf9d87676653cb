//! Paths into compact JSON: `a.b[0]`, `items[-1]`, `["a.b"]`, `items[*].name`, `items.length`.

use std::borrow::Cow;

use super::compact::members;
use crate::text::{self, counted};

const MAX_QUERY_BYTES: usize = 1000;
const MAX_OUTLINE_BYTES: usize = 300;

/// The part of `value` that `query` names. The error says what is there instead.
pub fn select<'a>(value: &'a str, query: &str) -> Result<Cow<'a, str>, String> {
    if query.len() > MAX_QUERY_BYTES {
        return Err(format!("the query is over {MAX_QUERY_BYTES} bytes."));
    }
    let query = query.trim();
    let is_rooted = query == "$" || query.starts_with("$.") || query.starts_with("$[");
    descend(value, &query[usize::from(is_rooted)..])
}

fn descend<'a>(value: &'a str, query: &str) -> Result<Cow<'a, str>, String> {
    let query = query.trim_start_matches('.');
    if query.is_empty() {
        return Ok(Cow::Borrowed(value));
    }
    // A key may itself hold dots or brackets, as a file's name does.
    let ends = query.match_indices(['.', '[']).map(|(at, _)| at).chain([query.len()]);
    for end in ends.rev().filter(|&end| end > 0) {
        if let Some(inner) = field(value, &query[..end]) {
            return descend(inner, &query[end..]);
        }
    }
    let (step, rest) = split_step(query)?;
    let missing = || format!("`{step}` was not found: in its place is {}.", outline(value));
    if let Some(inner) = field(value, step) {
        return descend(inner, rest);
    }
    if let (Ok(index), true) = (step.parse::<isize>(), value.starts_with('[')) {
        let from = if index < 0 { members(value).count() } else { 0 };
        let item = from.checked_add_signed(index).and_then(|index| members(value).nth(index));
        return descend(item.ok_or_else(missing)?.1, rest);
    }
    match (step, value.starts_with(['{', '['])) {
        ("" | "*", true) => each(value, rest),
        ("length", true) if rest.is_empty() => Ok(members(value).count().to_string().into()),
        ("length", true) => Err("nothing can follow `length`.".into()),
        // `rows.name` means `rows[*].name`.
        _ if value.starts_with("[{") => each(value, query),
        _ => Err(missing()),
    }
}

/// Of two equal keys the last counts, as for most readers.
fn field<'a>(value: &'a str, name: &str) -> Option<&'a str> {
    let object = Some(value).filter(|value| value.starts_with('{'))?;
    members(object).filter(|(key, _)| key == name).last().map(|(_, inner)| inner)
}

/// The first key or index, without brackets or quotes, and what follows it.
fn split_step(query: &str) -> Result<(&str, &str), String> {
    for (open, close) in [("[\"", "\"]"), ("['", "']"), ("[", "]"), ("\"", "\"")] {
        if let Some(inside) = query.strip_prefix(open) {
            return inside
                .split_once(close)
                .ok_or_else(|| format!("the query's {open} is never closed; write a.b[0]."));
        }
    }
    Ok(query.split_at(query.find(['.', '[']).unwrap_or(query.len())))
}

/// An item that lacks the part gives null, unless all of them lack it.
fn each<'a>(container: &str, query: &str) -> Result<Cow<'a, str>, String> {
    let (mut parts, mut first_error, mut has_any) = (String::from("["), None, false);
    for (_, item) in members(container) {
        parts += if parts.len() > 1 { "," } else { "" };
        match descend(item, query) {
            Ok(part) => {
                parts += &part;
                has_any = true;
            }
            Err(error) => {
                parts += "null";
                first_error.get_or_insert(error);
            }
        }
    }
    match first_error {
        Some(error) if !has_any => Err(error),
        _ => Ok((parts + "]").into()),
    }
}

/// What a value is, with what a query could ask of it.
pub fn outline(value: &str) -> String {
    let items = || counted(members(value).count(), "item");
    let outline = match members(value).next() {
        Some(_) if value.starts_with('{') => {
            let keys: Vec<String> = members(value).take(MAX_OUTLINE_BYTES).map(|(key, _)| key).collect();
            format!("an object with the keys {}", keys.join(", "))
        }
        Some((_, first)) if first.starts_with('{') => {
            format!("a list of {}, the first {}", items(), outline(first))
        }
        _ if value.starts_with('[') => format!("a list of {}", items()),
        _ => format!("the value {}", text::head(value, MAX_OUTLINE_BYTES)),
    };
    text::shorten(&outline, MAX_OUTLINE_BYTES).into()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn sample() -> Value {
        json!({"a": {"b": [10, 20]}, "x.y": {"0": null}, "rows": [{"n": 1}, {"m": 2}], "$ref": 3})
    }

    #[test]
    fn queries_in_the_usual_spellings_work() {
        for (query, expected) in [
            ("a.b[0]", json!(10)),
            ("$.a.b.1", json!(20)),
            (".a['b'][-2]", json!(10)),
            ("x.y.0", json!(null)),
            ("[\"x.y\"][0]", json!(null)),
            ("rows[*].n", json!([1, null])),
            ("rows.m", json!([null, 2])),
            ("rows.length", json!(2)),
            ("$ref", json!(3)),
            ("$", sample()),
        ] {
            assert_eq!(
                select(&sample().to_string(), query).as_deref(),
                Ok(&*expected.to_string()),
                "{query}"
            );
        }
    }

    #[test]
    fn a_miss_says_what_is_there() {
        let miss = |query| select(&sample().to_string(), query).unwrap_err();
        assert!(miss("a.c").ends_with("an object with the keys b."));
        assert!(miss("a.b[-3]").ends_with("a list of 2 items."));
        assert!(miss("a.b[0].z").ends_with("the value 10."));
        assert!(miss("a[0").contains("never closed"));
        crate::formats::mutation::each(&[b"$.rows[*][\"n\"].length", b"a.b[-1]"], 2000, |bytes| {
            let value = sample().to_string();
            assert!(
                select(&value, &String::from_utf8_lossy(bytes))
                    .err()
                    .is_none_or(|cause| cause.ends_with('.'))
            );
        });
    }
}
