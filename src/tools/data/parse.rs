//! JSON, key-value lines and CSV as one JSON text. Fields stay text, so `007` and `1.234` lose nothing.

use serde_json::{Map, Value};

use crate::formats::{csv, header_row, json};
use crate::text;

const MAX_CELLS: usize = 1_000_000;
const MAX_NAME_BYTES: usize = 100;
/// How many lines decide the format.
const SAMPLE_LINES: usize = 20;

pub struct Document {
    /// As `json::compact` writes it.
    pub json: String,
    /// The lines that are not part of it, such as a table's title.
    pub skipped: Vec<String>,
    /// Why the end of the text is not part of it.
    pub cut: Option<String>,
}

impl Document {
    fn new(json: String, skipped: Vec<String>) -> Self {
        Self { json, skipped, cut: None }
    }
}

pub fn parse(source: &str, format: &str) -> Result<Document, String> {
    let (source, mut format) = (text::unfenced(source), format.to_ascii_lowercase());
    format.retain(|letter| letter.is_ascii_alphabetic());
    match if format.is_empty() || format == "auto" { guess_format(source)? } else { &format } {
        "json" | "jsonl" => parse_json(source),
        "keyvalue" | "kv" | "ini" | "env" => parse_pairs(source),
        "csv" | "tsv" => parse_table(source),
        _ => Err("format must be auto, json, keyvalue or csv.".into()),
    }
}

/// The rows of a CSV table or of a JSON list, as objects. A table that is cut off is refused.
pub fn records(source: &str) -> Result<Vec<Value>, String> {
    let is_json = source.trim_start().starts_with(['[', '{']);
    let document = if is_json { parse_json(source)? } else { parse_table(source)? };
    if let Some(cause) = document.cut {
        return Err(cause);
    }
    match serde_json::from_str(&document.json) {
        Ok(Value::Array(rows)) if rows.first().is_some_and(Value::is_object) => Ok(rows),
        _ => Err("there are no rows".into()),
    }
}

/// Also takes JSON Lines, as a list, and JSON that a script assigns or passes to a function.
pub fn parse_json(source: &str) -> Result<Document, String> {
    let source = text::unfenced(source);
    if source.trim().is_empty() {
        return Err("it is empty, so it is not valid JSON.".into());
    }
    match json::compact(source) {
        Ok(json) => Ok(Document::new(json, Vec::new())),
        Err(error) => parse_json_lines(source)
            .or_else(|| parse_script(source))
            .ok_or_else(|| format!("it is not valid JSON: {}", error.message)),
    }
}

/// What is whole of a JSON file whose end is missing.
pub fn parse_cut_json(source: &str) -> Option<Document> {
    json::compact(source).err().filter(|error| error.cut_off)?;
    let (whole, rest) = super::compact::closed(source)?;
    let mut cut = "the JSON is cut off before its closing brackets, so more may be missing".to_owned();
    if !rest.is_empty() {
        cut += &format!(". Left out: {}", text::shorten(rest, 80));
    }
    Some(Document { json: json::compact(&whole).ok()?, skipped: Vec::new(), cut: Some(cut) })
}

/// A log's last line may still be on its way.
fn parse_json_lines(source: &str) -> Option<Document> {
    let (mut json, mut skipped, mut lines) = (String::new(), Vec::new(), filled_lines(source).peekable());
    while let Some(line) = lines.next() {
        match json::compact(line) {
            Ok(item) if item.starts_with(['{', '[']) => {
                json += &format!("{}{item}", if json.is_empty() { '[' } else { ',' })
            }
            Err(error) if error.cut_off && !json.is_empty() && lines.peek().is_none() => {
                skipped.push(line.into())
            }
            _ => return None,
        }
    }
    Some(Document::new(json + "]", skipped))
}

/// `window.data = […];`, `callback({…})`, or a value after the guard `)]}'`.
fn parse_script(source: &str) -> Option<Document> {
    let (opening, rest) = source.split_at(source.find(['{', '['])?);
    let opening = opening.trim();
    let is_wrapper = opening.starts_with(")]}'") || opening.ends_with(['=', '(']) && !opening.contains('\n');
    let json = json::compact(rest.trim_end().trim_end_matches([';', ')'])).ok().filter(|_| is_wrapper)?;
    Some(Document::new(json, vec![opening.into()]))
}

fn filled_lines(source: &str) -> impl Iterator<Item = &str> {
    source.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty())
}

fn guess_format(source: &str) -> Result<&'static str, String> {
    let lines = filled_lines(source).filter(|line| !is_comment(line) && section_name(line).is_none());
    let lines: Vec<&str> = lines.take(SAMPLE_LINES).collect();
    let pairs = lines
        .iter()
        .filter(|line| split_pair(line).is_some_and(|(key, _)| !key.contains([',', ';', '|', '\t'])));
    let separator = csv::detect_separator(source);
    let start = source.trim_start();
    if start.is_empty() {
        Err("there is no text to parse.".into())
    } else if start.starts_with('{') || parse_json(source).is_ok_and(|found| found.skipped.is_empty()) {
        Ok("json")
    } else if pairs.count() * 2 > lines.len() {
        Ok("keyvalue")
    } else if start.starts_with('[') {
        Ok("json")
    } else if lines.iter().any(|line| line.contains(separator)) {
        Ok("csv")
    } else {
        Err("the text is not recognised as JSON, key-value lines or CSV. If it is one, name it in format."
            .into())
    }
}

fn is_comment(line: &str) -> bool {
    line.starts_with(['#', ';']) || line.starts_with("//")
}

fn section_name(line: &str) -> Option<&str> {
    line.strip_prefix('[')?.strip_suffix(']')
}

fn split_pair(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.strip_prefix("export ").unwrap_or(line).split_once(['=', ':'])?;
    let (key, value) = (key.trim(), value.trim());
    let quoted = |quote: char| {
        let (inside, after) = value.strip_prefix(quote)?.rsplit_once(quote)?;
        (after.is_empty() || is_comment(after.trim_start())).then_some(inside)
    };
    // A comment's sign stands alone, unlike that of `#fff` or `bug #12`.
    let comment = [" # ", " ; ", "\t# "].iter().filter_map(|sign| value.find(sign)).min();
    let value =
        quoted('"').or_else(|| quoted('\'')).unwrap_or(value[..comment.unwrap_or(value.len())].trim_end());
    (!key.is_empty() && !key.starts_with(['"', '['])).then_some((key, value))
}

/// `key=value` or `key: value`. A `[section]` becomes an object, and a repeated key a list.
fn parse_pairs(source: &str) -> Result<Document, String> {
    let (mut document, mut skipped, mut section) = (Map::new(), Vec::new(), None);
    for line in filled_lines(source).filter(|line| !is_comment(line)) {
        if let Some(name) = section_name(line) {
            section = Some(text::head(name, MAX_NAME_BYTES));
            continue;
        }
        let fields = match section {
            Some(name) => document.entry(name).or_insert_with(|| Map::new().into()).as_object_mut(),
            None => Some(&mut document),
        };
        let Some((fields, (key, value))) = fields.zip(split_pair(line)) else {
            skipped.push(line.into());
            continue;
        };
        match fields.get_mut(key) {
            Some(Value::Array(values)) => values.push(value.into()),
            Some(first) => *first = vec![first.take(), value.into()].into(),
            None => drop(fields.insert(key.into(), value.into())),
        }
    }
    if document.is_empty() {
        return Err("no line has the form key=value or key: value.".into());
    }
    Ok(Document::new(Value::from(document).to_string(), skipped))
}

/// An object for each row under the header. A field past the header's end adds a key from its row on.
fn parse_table(source: &str) -> Result<Document, String> {
    let separator = csv::detect_separator(source);
    let header_index = header_row::in_csv(source, separator, &|field| field.contains(char::is_alphabetic));
    let mut table = Document::new("[".into(), Vec::new());
    let (mut header, mut record, mut cells) = (None, Map::new(), 0);
    for (index, row) in (0..).zip(csv::rows(source, separator)) {
        let has_records = table.json != "[";
        let row = match row {
            Err(cause) if has_records => {
                table.cut = Some(format!("{cause}, so only the rows before it are given"));
                break;
            }
            row => row?,
        };
        let Some(last) = row.iter().rposition(|field| !field.trim().is_empty()) else { continue };
        if index < header_index {
            table.skipped.push(row[..=last].join(" "));
            continue;
        }
        cells += record.len().max(last + 1);
        if cells > MAX_CELLS {
            return Err(format!("the table is over the limit of {MAX_CELLS} cells."));
        }
        let names = header.get_or_insert_with(|| row.clone());
        while record.len() <= last {
            record.insert(next_key(names, &record), Value::Null);
        }
        if index > header_index {
            for (column, value) in record.values_mut().enumerate() {
                *value = row.get(column).map_or("", |field| field.trim()).into();
            }
            table.json += if has_records { "," } else { "" };
            table.json += &serde_json::to_string(&record).unwrap_or_default();
        }
    }
    table.json.push(']');
    if header.is_some() { Ok(table) } else { Err("the table is empty.".into()) }
}

/// The name of the first column that `record` lacks, made up if it is missing and numbered if it is taken.
fn next_key(names: &[String], record: &Map<String, Value>) -> String {
    let number = record.len() + 1;
    let given = names.get(number - 1).map_or("", |name| text::head(name.trim(), MAX_NAME_BYTES));
    let mut key = if given.is_empty() { format!("column_{number}") } else { given.into() };
    while record.contains_key(&key) {
        key += &format!("_{number}");
    }
    key
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damaged_input_gives_a_value_or_a_cause() {
        let samples: [&[u8]; 3] = [
            b"Title\n\na;a;\n1;\"x\ny\";3;4\n",
            b"a=1\n[a]\nb: 2\nb='3'\n# c\n[d]\ne=",
            b"{\"a\": [1]}\n{}\n",
        ];
        crate::formats::mutation::each(&samples, 1500, |bytes| {
            for format in ["auto", "csv", "keyvalue"] {
                let parsed = parse(&text::decode(bytes), format);
                assert!(format != "csv" || !parsed.as_ref().is_ok_and(|table| !table.json.starts_with('[')));
                assert!(!parsed.is_err_and(|cause| cause.is_empty()));
            }
            let whole = parse_cut_json(&text::decode(bytes));
            assert!(whole.is_none_or(|whole| serde_json::from_str::<Value>(&whole.json).is_ok()));
        });
    }
}
