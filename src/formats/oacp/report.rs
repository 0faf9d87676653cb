//! `report.json`: making one, checking one, and finding one in an agent's output.

use serde_json::{Map, Value, json};

use crate::formats::json::parse_lenient;

const PROTOCOL: &str = "caesar.report/v1";
pub const SEVERITIES: &str = "info low medium high critical";
/// How many opening braces before a mention of the protocol are tried as the start of a report.
const MAX_ATTEMPTS: usize = 500;

enum Shape {
    Text,
    OneOf(&'static str),
    /// A whole number from this one on.
    Integer(i64),
    List(&'static Shape),
    /// A name that ends in `*` is required.
    Object(&'static [(&'static str, Shape)]),
}

use Shape::{Integer, List, Object, OneOf, Text};

const CHANGE: Shape =
    Object(&[("path*", Text), ("action*", OneOf("created modified deleted renamed")), ("summary", Text)]);
const FINDING: Shape = Object(&[
    ("severity*", OneOf(SEVERITIES)),
    ("title*", Text),
    ("file", Text),
    ("line", Integer(1)),
    ("detail", Text),
]);
const USAGE: Shape =
    Object(&[("input_tokens", Integer(0)), ("output_tokens", Integer(0)), ("duration_ms", Integer(0))]);
const REPORT: Shape = Object(&[
    ("protocol*", OneOf(PROTOCOL)),
    ("task_id", Text),
    ("status*", OneOf("success partial failed blocked")),
    ("summary*", Text),
    ("details", Text),
    ("changes", List(&CHANGE)),
    ("commands_run", List(&Object(&[("command*", Text), ("exit_code", Integer(i64::MIN)), ("note", Text)]))),
    ("findings", List(&FINDING)),
    ("questions", List(&Object(&[("id*", Text), ("question*", Text), ("options", List(&Text))]))),
    ("next_steps", List(&Text)),
    ("artifacts", List(&Object(&[("path*", Text), ("description", Text)]))),
    ("usage", USAGE),
]);

fn conform(value: &Value, shape: &Shape) -> Result<Value, String> {
    let keep_if =
        |fits: bool, wanted: &str| if fits { Ok(value.clone()) } else { Err(format!("must be {wanted}")) };
    match (shape, value) {
        (Text, _) => keep_if(value.as_str().is_some_and(|text| !text.trim().is_empty()), "a text"),
        (OneOf(words), _) => keep_if(words.split(' ').any(|word| value == word), &words.replace(' ', " or ")),
        (Integer(least), _) => {
            keep_if(value.as_i64().is_some_and(|number| number >= *least), "a whole number")
        }
        (List(item), Value::Array(items)) => {
            Ok(items.iter().filter_map(|found| conform(found, item).ok()).collect())
        }
        (Object(fields), Value::Object(_)) => {
            let mut object = Map::new();
            for (name, shape) in *fields {
                let key = name.trim_end_matches('*');
                match conform(&value[key], shape) {
                    Ok(field) => drop(object.insert(key.into(), field)),
                    Err(problem) if name.ends_with('*') => return Err(format!("{key} {problem}")),
                    Err(_) => {}
                }
            }
            Ok(object.into())
        }
        (List(_) | Object(_), _) => Err("is not a JSON object".into()),
    }
}

/// The report without its nulls, unknown fields and faulty optional parts. Fails on a required part.
pub fn validate(report: &Value) -> Result<Value, String> {
    conform(report, &REPORT)
}

pub fn new(status: &str, summary: &str) -> Value {
    let summary = if summary.trim().is_empty() { "No summary." } else { summary.trim() };
    json!({"protocol": PROTOCOL, "status": status, "summary": summary})
}

/// Adds an item to one of the report's lists.
pub fn push(report: &mut Value, list: &str, item: Value) {
    match report[list].as_array_mut() {
        Some(items) => items.push(item),
        None => report[list] = json!([item]),
    }
}

pub fn add_finding(report: &mut Value, severity: &str, title: &str) {
    push(report, "findings", json!({"severity": severity, "title": title}));
}

/// The last valid report in a block tagged `json caesar:report`, else the last one anywhere.
pub fn find_in_output(output: &str) -> Option<Value> {
    let whole_block = |rest: &str| validate(&parse_lenient(rest.split("\n```").next()?).ok()?).ok();
    let fenced = output.split("```json caesar:report").skip(1).filter_map(whole_block).last();
    let object_at = |(start, _): (usize, &str)| {
        let mut values = serde_json::Deserializer::from_str(&output[start..]).into_iter::<Value>();
        validate(&values.next()?.ok()?).ok()
    };
    fenced.or_else(|| {
        output[..output.rfind(PROTOCOL)?].rmatch_indices('{').take(MAX_ATTEMPTS).find_map(object_at)
    })
}
