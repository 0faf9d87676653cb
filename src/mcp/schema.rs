//! A tool's schema, whole or reduced to what every model server accepts. The MCP server validates calls.

use serde_json::{Map, Value, json};

use crate::formats::json::items;
use crate::text;

/// References can be circular and can multiply, so both the depth and the total are bounded.
const MAX_DEPTH: usize = 10;
const MAX_NODES: usize = 500;
/// llama.cpp unrolls bounds into its grammar.
const MAX_BOUND: f64 = 1000.0;
const MAX_DESCRIPTION_BYTES: usize = 400;

/// The schema itself, with the two keywords that model servers demand at its top.
pub fn complete(schema: &Value) -> Value {
    let mut whole = schema.as_object().cloned().unwrap_or_default();
    whole.entry("type").or_insert("object".into());
    whole.entry("properties").or_insert(json!({}));
    whole.into()
}

/// The arguments unchanged, but for a value in quotes that the schema wants bare, such as `"40"` for a
/// number: calls written as text have only texts, and the server could only refuse it.
pub fn fit(mut arguments: Value, schema: &Value) -> Result<Value, String> {
    for (name, value) in arguments.as_object_mut().ok_or("the arguments must be an object")? {
        let Some(Ok(bare)) = value.as_str().map(serde_json::from_str::<Value>) else { continue };
        let is_wanted = match schema["properties"][name]["type"].as_str() {
            Some("integer" | "number") => bare.is_number(),
            Some("boolean") => bare.is_boolean(),
            Some("array") => bare.is_array(),
            Some("object") => bare.is_object(),
            _ => false,
        };
        if is_wanted {
            *value = bare;
        }
    }
    Ok(arguments)
}

pub fn reduce(schema: &Value) -> Value {
    let reduced = Reducer { root: schema, nodes: 0 }.reduce(schema, 0);
    let mut top = json!({"type": "object", "properties": {}});
    for key in ["properties", "required"] {
        if let Some(value) = reduced.get(key) {
            top[key] = value.clone();
        }
    }
    top
}

struct Reducer<'a> {
    root: &'a Value,
    nodes: usize,
}

impl Reducer<'_> {
    fn reduce(&mut self, schema: &Value, depth: usize) -> Map<String, Value> {
        self.nodes += 1;
        let goes_deeper = depth < MAX_DEPTH && self.nodes < MAX_NODES;
        let mut reduced = if goes_deeper { self.combine(schema, depth + 1) } else { Map::new() };
        if let Some(description) = schema["description"].as_str() {
            reduced.insert("description".into(), text::shorten(description, MAX_DESCRIPTION_BYTES).into());
        }
        if reduced.contains_key("anyOf") {
            return reduced;
        }
        let kind = kind_of(schema).map(Value::from).or(reduced.get("type").cloned());
        let kind =
            kind.unwrap_or_else(|| if schema["$ref"].is_string() { "object" } else { "string" }.into());
        reduced.insert("type".into(), kind.clone());
        for (key, value) in schema.as_object().into_iter().flatten() {
            let kept = match key.as_str() {
                "enum" => value.as_array().is_some_and(|choices| !choices.is_empty()),
                "default" => !value.is_null(),
                "minimum" | "maximum" => value.as_f64().is_some_and(|bound| bound.abs() <= MAX_BOUND),
                _ => false,
            };
            if kept {
                reduced.insert(key.clone(), value.clone());
            } else if key == "const" {
                reduced.insert("enum".into(), json!([value]));
            }
        }
        if kind == "object" {
            self.add_properties(if goes_deeper { schema } else { &Value::Null }, depth + 1, &mut reduced);
        } else if kind == "array" && !reduced.contains_key("items") {
            let items = if goes_deeper { &schema["items"] } else { &Value::Null };
            reduced.insert("items".into(), self.reduce(items.get(0).unwrap_or(items), depth + 1).into());
        }
        reduced
    }

    /// What the schema takes from others, through `$ref`, `allOf`, `anyOf` and `oneOf`.
    fn combine(&mut self, schema: &Value, depth: usize) -> Map<String, Value> {
        let target = schema["$ref"].as_str().and_then(|path| self.root.pointer(path.strip_prefix('#')?));
        let mut parts: Vec<&Value> = target.into_iter().chain(items(&schema["allOf"])).collect();
        // Beside properties, alternatives only say which of them are required.
        if !schema["properties"].is_object() {
            let choices = items(&schema["anyOf"]).iter().chain(items(&schema["oneOf"]));
            let choices: Vec<&Value> = choices.filter(|choice| choice["type"] != "null").collect();
            if choices.len() > 1 {
                let choices = choices.iter().map(|choice| Value::from(self.reduce(choice, depth))).collect();
                return Map::from_iter([("anyOf".into(), choices)]);
            }
            parts.extend(choices);
        }
        let mut combined = Map::new();
        for (key, value) in parts.iter().flat_map(|part| self.reduce(part, depth)) {
            match (combined.get_mut(&key), value) {
                (Some(Value::Object(known)), Value::Object(more)) => known.extend(more),
                (Some(Value::Array(known)), Value::Array(more)) => known.extend(more),
                (Some(_), _) => {}
                (None, value) => drop(combined.insert(key, value)),
            }
        }
        combined
    }

    fn add_properties(&mut self, schema: &Value, depth: usize, reduced: &mut Map<String, Value>) {
        let mut properties =
            reduced.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            properties.insert(name.clone(), self.reduce(property, depth).into());
        }
        let taken = reduced.get("required").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
        let is_required = |name: &Value| taken.contains(name) || items(&schema["required"]).contains(name);
        let required: Vec<Value> = properties.keys().map(|name| json!(name)).filter(is_required).collect();
        // Without this, llama.cpp's grammar lets a free-form object be nothing but `{}`.
        if properties.is_empty() && schema["additionalProperties"] != false {
            reduced.insert("additionalProperties".into(), true.into());
        }
        reduced.insert("properties".into(), properties.into());
        if !required.is_empty() {
            reduced.insert("required".into(), required.into());
        }
    }
}

/// The one type that the schema states or implies.
fn kind_of(schema: &Value) -> Option<&str> {
    const KINDS: [&str; 6] = ["string", "integer", "number", "boolean", "object", "array"];
    let stated = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    let example =
        [&schema["const"], &schema["enum"][0], &schema["default"]].into_iter().find(|value| !value.is_null());
    stated.iter().filter_map(Value::as_str).find(|kind| KINDS.contains(kind)).or(match example {
        _ if schema["properties"].is_object() => Some("object"),
        _ if !schema["items"].is_null() => Some("array"),
        Some(Value::Bool(_)) => Some("boolean"),
        Some(Value::Number(number)) => Some(if number.is_f64() { "number" } else { "integer" }),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const HARD: &str = r##"{"$schema": "x", "required": ["pattern", "gone"], "properties": {
        "pattern": {"type": "string", "pattern": "\\S", "format": "uri", "maxLength": 10000},
        "count": {"type": ["null", "integer"], "minimum": 1, "maximum": 99999, "properties": {}},
        "maybe": {"anyOf": [{"$ref": "#/$defs/Mode"}, {"type": "null"}], "default": null, "description": "d"},
        "either": {"type": "string", "oneOf": [{"type": "boolean"}, {"items": {"const": 2}}]},
        "free": {"type": "object"}, "untyped": {}},
        "$defs": {"Mode": {"enum": ["a", "b"], "title": "Mode"}}}"##;

    #[test]
    fn keywords_that_model_servers_refuse_are_dropped() {
        let properties = json!({
            "pattern": {"type": "string"},
            "count": {"type": "integer", "minimum": 1},
            "maybe": {"type": "string", "enum": ["a", "b"], "description": "d"},
            "either": {"anyOf": [{"type": "boolean"}, {"type": "array", "items": {"type": "integer", "enum": [2]}}]},
            "free": {"type": "object", "properties": {}, "additionalProperties": true},
            "untyped": {"type": "string"},
        });
        let expected = json!({"type": "object", "properties": properties, "required": ["pattern"]});
        assert_eq!(reduce(&serde_json::from_str(HARD).unwrap()), expected);
        assert_eq!(reduce(&Value::Null), json!({"type": "object", "properties": {}}));
    }

    #[test]
    fn circular_references_stay_small() {
        let fields: Map<String, Value> =
            (0..20).map(|index| (index.to_string(), json!({"$ref": "#"}))).collect();
        assert!(reduce(&json!({"properties": fields})).to_string().len() < 100_000);
    }

    #[test]
    fn damaged_schemas_still_reduce_to_an_object() {
        crate::formats::mutation::each(&[HARD.as_bytes()], 3000, |bytes| {
            let reduced = reduce(&serde_json::from_slice(bytes).unwrap_or_default());
            assert!(reduced["properties"].is_object());
        });
    }
}
