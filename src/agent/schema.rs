//! `--output-schema`: checks an answer against a JSON Schema.

use std::cell::Cell;

use serde_json::Value;

use crate::formats::json;
use crate::text::words::is_among;

/// Bound a schema whose references go round in circles, or branch without end.
const MAX_DEPTH: usize = 64;
const MAX_CHECKS: usize = 1_000_000;
const BOUNDS: &str =
    "minimum maximum exclusiveMinimum exclusiveMaximum minLength maxLength minItems maxItems";
const ANNOTATIONS: &str =
    "$schema $id $comment title description default examples format deprecated readOnly writeOnly";

pub struct Schema(Value);

impl Schema {
    /// Refuses a keyword that would go unchecked, since the caller relies on the check.
    pub fn parse(text: &str) -> Result<Self, String> {
        let root = json::parse_lenient(text).map_err(|error| error.message)?;
        vet(&root, &root)?;
        Ok(Self(root))
    }

    pub fn as_json(&self) -> &Value {
        &self.0
    }

    pub fn instruction(&self) -> String {
        format!("Your final answer must be only JSON that fits this schema:\n{}", self.0)
    }

    /// The answer's JSON alone, or what is wrong with it. Models like to put it in a fence.
    pub fn conform(&self, answer: &str) -> Result<String, String> {
        let fenced = answer.split("```").nth(1).map(|inside| inside.trim_start_matches("json"));
        let parsed =
            serde_json::from_str(answer).or_else(|error| fenced.map_or(Err(error), serde_json::from_str));
        let value: Value = parsed.map_err(|error| format!("it is not JSON ({error})"))?;
        let checker = Checker { root: &self.0, checks: Cell::new(0) };
        checker.check(&value, &self.0, "$", 0)?;
        if checker.checks.get() > MAX_CHECKS {
            return Err("the schema is too involved to check".into());
        }
        Ok(value.to_string())
    }
}

fn referred<'a>(root: &'a Value, reference: &Value) -> Option<&'a Value> {
    root.pointer(reference.as_str()?.strip_prefix('#')?)
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn vet(root: &Value, schema: &Value) -> Result<(), String> {
    let Some(keywords) = schema.as_object() else {
        return if schema.is_boolean() { Ok(()) } else { Err(format!("{schema} is not a schema")) };
    };
    for (keyword, value) in keywords {
        match keyword.as_str() {
            "properties" | "$defs" | "definitions" => {
                value.as_object().into_iter().flatten().try_for_each(|(_, inner)| vet(root, inner))?
            }
            "items" | "additionalProperties" | "not" => vet(root, value)?,
            "anyOf" | "oneOf" | "allOf" => items(value).iter().try_for_each(|inner| vet(root, inner))?,
            "$ref" if referred(root, value).is_some() => {}
            "type" | "enum" | "const" | "uniqueItems" => {}
            // Early drafts write `true` for these, which means something that is not checked here.
            "required" if value.is_array() => {}
            bound if is_among(bound, BOUNDS) && value.is_number() => {}
            note if is_among(note, ANNOTATIONS) || note.starts_with("x-") => {}
            _ => return Err(format!("{keyword}: {value} cannot be checked; take it out")),
        }
    }
    Ok(())
}

struct Checker<'a> {
    root: &'a Value,
    checks: Cell<usize>,
}

impl Checker<'_> {
    fn check(&self, value: &Value, schema: &Value, place: &str, depth: usize) -> Result<(), String> {
        self.checks.set(self.checks.get() + 1);
        if depth > MAX_DEPTH || self.checks.get() > MAX_CHECKS || *schema == false {
            return Err(format!("{place} is not allowed"));
        }
        let inner = |value: &Value, schema: &Value, place: &str| self.check(value, schema, place, depth + 1);
        for (keyword, wanted) in schema.as_object().into_iter().flatten() {
            let fitting =
                || items(wanted).iter().filter(|choice| inner(value, choice, place).is_ok()).count();
            let order = |found: Option<f64>| found?.partial_cmp(&wanted.as_f64()?);
            let letters = value.as_str().map(|text| text.chars().count() as f64);
            let length = value.as_array().map(|list| list.len() as f64);
            let holds = match keyword.as_str() {
                "type" => items(wanted).iter().any(|kind| has_type(value, kind.as_str().unwrap_or_default())),
                "enum" => items(wanted).contains(value),
                "const" => wanted == value,
                "required" if value.is_object() => {
                    items(wanted).iter().filter_map(Value::as_str).all(|name| value.get(name).is_some())
                }
                "minimum" => order(value.as_f64()).is_none_or(|order| order.is_ge()),
                "maximum" => order(value.as_f64()).is_none_or(|order| order.is_le()),
                "exclusiveMinimum" => order(value.as_f64()).is_none_or(|order| order.is_gt()),
                "exclusiveMaximum" => order(value.as_f64()).is_none_or(|order| order.is_lt()),
                "minLength" => order(letters).is_none_or(|order| order.is_ge()),
                "maxLength" => order(letters).is_none_or(|order| order.is_le()),
                "minItems" => order(length).is_none_or(|order| order.is_ge()),
                "maxItems" => order(length).is_none_or(|order| order.is_le()),
                "uniqueItems" if *wanted != false => {
                    (1..items(value).len()).all(|at| !items(value)[..at].contains(&value[at]))
                }
                "allOf" => fitting() == items(wanted).len(),
                "anyOf" => fitting() > 0,
                "oneOf" => fitting() == 1,
                "not" => fitting() == 0,
                _ => true,
            };
            if !holds {
                return Err(format!("{place} breaks {keyword}: {wanted}"));
            }
        }
        if let Some(target) = referred(self.root, &schema["$ref"]) {
            inner(value, target, place)?;
        }
        for (name, field) in value.as_object().into_iter().flatten() {
            if let Some(schema) = schema["properties"].get(name).or(schema.get("additionalProperties")) {
                inner(field, schema, &format!("{place}.{name}"))?;
            }
        }
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            if let Some(schema) = schema.get("items") {
                inner(item, schema, &format!("{place}[{index}]"))?;
            }
        }
        Ok(())
    }
}

fn has_type(value: &Value, kind: &str) -> bool {
    match value {
        Value::Null => kind == "null",
        Value::Bool(_) => kind == "boolean",
        Value::Number(_) if kind == "integer" => value.as_f64().is_some_and(|number| number.fract() == 0.0),
        Value::Number(_) => kind == "number",
        Value::String(_) => kind == "string",
        Value::Array(_) => kind == "array",
        Value::Object(_) => kind == "object",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = r##"{"type": "object", "required": ["n"], "additionalProperties": false,
        "properties": {"n": {"type": "integer", "minimum": 1}, "next": {"anyOf": [{"$ref": "#"}, {"type": "null"}]},
        "tags": {"type": "array", "uniqueItems": true, "items": {"maxLength": 3}}}}"##;

    #[test]
    fn each_keyword_holds_or_names_its_place() {
        let schema = Schema::parse(SAMPLE).unwrap();
        assert_eq!(
            schema.conform("Here:\n```json\n{\"n\": 1, \"next\": {\"n\": 2}}\n```").unwrap(),
            r#"{"n":1,"next":{"n":2}}"#
        );
        for (answer, problem) in [
            ("two", "not JSON"),
            ("{}", "$ breaks required"),
            (r#"{"n": 1.5}"#, "$.n breaks type"),
            (r#"{"n": 0}"#, "$.n breaks minimum"),
            (r#"{"n": 1, "x": 1}"#, "$.x is not allowed"),
            (r#"{"n": 1, "next": {}}"#, "$.next breaks anyOf"),
            (r#"{"n": 1, "tags": ["a", "a"]}"#, "uniqueItems"),
            (r#"{"n": 1, "tags": ["a", "long"]}"#, "$.tags[1] breaks maxLength"),
        ] {
            assert!(schema.conform(answer).unwrap_err().contains(problem), "{answer}");
        }
        for unchecked in [r#"{"if": {}}"#, r#"{"exclusiveMinimum": true}"#, r#"{"required": true}"#] {
            assert!(Schema::parse(unchecked).is_err(), "{unchecked}");
        }
        assert!(Schema::parse(r##"{"anyOf": [{"$ref": "#"}]}"##).unwrap().conform("1").is_err());
    }

    #[test]
    fn a_damaged_schema_gives_json_or_an_error() {
        crate::formats::mutation::each(&[SAMPLE.as_bytes()], 500, |bytes| {
            let checked = Schema::parse(&String::from_utf8_lossy(bytes))
                .and_then(|schema| schema.conform(r#"{"n": 1}"#));
            assert!(checked.is_err() || checked.unwrap() == r#"{"n":1}"#);
        });
    }
}
