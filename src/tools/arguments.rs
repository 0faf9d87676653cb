//! A call's arguments, brought to the names and types that its tool declares.

use serde_json::{Map, Value};

use crate::formats::json;

/// Names that models use for one another. A name is only replaced when the tool does not declare it.
const SYNONYMS: &[&str] = &[
    "path file_path filepath file_name filename file directory dir folder name",
    "cmd command script code",
    "content contents text data file_text body line",
    "old_string old_text old_str old search find",
    "new_string new_text new_str new replace replacement",
    "pattern query regex search text keyword",
    "source src from old_path old_name source_path path archive",
    "destination dest dst to target new_path new_name destination_path",
    "start_line start from_line offset",
    "end_line end to_line",
    "cwd workdir working_directory working_dir directory dir folder path",
    "timeout timeout_seconds timeout_secs timeout_sec timeout_ms",
    "background run_in_background is_background",
    "id job job_id",
    "message msg",
    "input patch diff content",
    "url link address",
    "group name groups",
    "model name",
];

/// Arguments that only explain a call, or ask for what is done anyway.
const REMARKS: &str = "description explanation reason reasoning thought justification summary title comment instruction \
    instructions language overwrite parents create_dirs timeoutMs";

/// Required parameters are present, and every declared one has its declared type or is absent.
pub struct Arguments(Value);

impl Arguments {
    /// Applies synonyms and the schema's types. Undeclared arguments stay as they are.
    pub fn coerce(given: Value, schema: &Value) -> Result<Self, String> {
        coerce(given, schema, "the arguments").map(Self)
    }

    /// For a tool that checks its own.
    pub fn unchecked(given: Value) -> Self {
        Self(given)
    }

    /// A destination that only looks like its source stays as typed: that is how such a name is mended.
    pub fn respell_paths(&mut self, respell: &dyn Fn(&str) -> String) {
        for name in ["path", "source", "archive", "directory", "destination"] {
            let saved = self.optional_text(name).map(respell);
            if let Some(saved) = saved.filter(|saved| saved != self.text("source")) {
                self.0[name] = saved.into();
            }
        }
    }

    /// An argument that the tool does not know, and that may have been meant to change what it does.
    pub fn undeclared(&self, schema: &Value) -> Option<&str> {
        let matters = |(name, value): &(&String, &Value)| {
            let is_filler = value.is_null() || *value == "" || *value == false && *name != "overwrite";
            let is_remark = crate::text::words::is_among(name, REMARKS) && *value != false;
            // A tool that can append reads Python's way to say so.
            let is_mode = *name == "mode"
                && schema["properties"]["append"].is_object()
                && ["a", "append", "w", "write"].iter().any(|mode| *value == *mode);
            schema["properties"].get(name).is_none() && !is_filler && !is_remark && !is_mode
        };
        self.0.as_object()?.iter().find(matters).map(|(name, _)| name.as_str())
    }

    pub fn all(&self) -> &Value {
        &self.0
    }

    /// The text, or an empty one when it is absent.
    pub fn text(&self, name: &str) -> &str {
        self.0[name].as_str().unwrap_or_default()
    }

    /// `None` when it is absent or empty.
    pub fn optional_text(&self, name: &str) -> Option<&str> {
        self.0[name].as_str().filter(|text| !text.is_empty())
    }

    pub fn integer(&self, name: &str) -> Option<i64> {
        self.0[name].as_i64()
    }

    /// `None` also for zero or less, which models give when they mean no limit of their own.
    pub fn positive(&self, name: &str) -> Option<usize> {
        let number = self.integer(name).filter(|&number| number > 0)?;
        Some(usize::try_from(number).unwrap_or(usize::MAX))
    }

    pub fn boolean(&self, name: &str) -> Option<bool> {
        self.0[name].as_bool()
    }

    /// An object or a list; null when it is absent.
    pub fn value(&self, name: &str) -> &Value {
        &self.0[name]
    }
}

fn coerce(value: Value, schema: &Value, name: &str) -> Result<Value, String> {
    let wanted = schema["type"].as_str().unwrap_or_default();
    let coerced = match (wanted, value) {
        ("object" | "array", Value::String(text)) if text.trim_start().starts_with(['{', '[']) => {
            let parsed = json::parse_lenient(&text).map_err(|error| format!("{name}: {}", error.message))?;
            return coerce(parsed, schema, name);
        }
        ("object", Value::Object(fields)) => Some(coerce_fields(fields, schema)?.into()),
        // An object that needs one field may be given as that field's text.
        ("object", text @ Value::String(_)) if schema["required"][1].is_null() => {
            let field = schema["required"][0].as_str().map(|field| Map::from_iter([(field.into(), text)]));
            field.map(|field| coerce_fields(field, schema)).transpose()?.map(Value::from)
        }
        ("array", value) => {
            let items = if let Value::Array(items) = value { items } else { vec![value] };
            let item_name = format!("each item of {name}");
            return items.into_iter().map(|item| coerce(item, &schema["items"], &item_name)).collect();
        }
        ("string", Value::Array(items)) if items.iter().all(Value::is_string) => {
            join_texts(&items.iter().filter_map(Value::as_str).collect::<Vec<_>>(), name).map(Value::from)
        }
        // A model asked for a JSON file often sends the document itself.
        ("string", document @ (Value::Object(_) | Value::Array(_))) => {
            matches!(name, "content" | "body" | "output").then(|| format!("{document:#}\n").into())
        }
        ("string", scalar @ (Value::Number(_) | Value::Bool(_))) => Some(scalar.to_string().into()),
        ("integer" | "number", Value::String(text)) => match text.trim().parse() {
            Ok(number) => return coerce(Value::Number(number), schema, name),
            Err(_) => None,
        },
        ("integer", Value::Number(number)) => {
            let whole = || number.as_f64().filter(|float| float.fract() == 0.0).map(|float| float as i64);
            number.as_i64().or_else(whole).map(Value::from)
        }
        ("boolean", flag @ (Value::String(_) | Value::Number(_))) => {
            match flag.to_string().trim_matches('"').to_ascii_lowercase().as_str() {
                "true" | "yes" | "1" => Some(true.into()),
                "false" | "no" | "0" => Some(false.into()),
                _ => None,
            }
        }
        ("string", value @ Value::String(_)) | ("boolean", value @ Value::Bool(_)) => Some(value),
        ("object" | "string" | "integer" | "boolean", _) => None,
        (_, value) => Some(value),
    };
    coerced.ok_or_else(|| format!("{name} must be of type {wanted}"))
}

/// A list where one text is wanted has a meaning only for some parameters.
fn join_texts(items: &[&str], name: &str) -> Option<String> {
    let separator = match name {
        _ if items.len() == 1 => "",
        "content" | "body" | "old_string" | "new_string" | "command" => "\n",
        "to" | "cc" | "bcc" | "attendees" => ";",
        "group" => ",",
        "cmd" => return command_line(items),
        _ => return None,
    };
    Some(items.join(separator))
}

/// A program and its arguments as one line. A list of whole commands is not guessed at.
fn command_line(words: &[&str]) -> Option<String> {
    match words {
        ["bash" | "sh" | "/bin/bash" | "/bin/sh", "-c" | "-lc", line] => Some(line.to_string()),
        [program, ..] if !program.contains(' ') => {
            Some(words.iter().copied().map(crate::text::quote).collect::<Vec<_>>().join(" "))
        }
        _ => None,
    }
}

fn coerce_fields(mut given: Map<String, Value>, schema: &Value) -> Result<Map<String, Value>, String> {
    let Some(declared) = schema["properties"].as_object() else { return Ok(given) };
    let is_required =
        |name: &str| schema["required"].as_array().is_some_and(|all| all.contains(&name.into()));
    let mut fields = Map::new();
    for (position, (name, property)) in declared.iter().enumerate() {
        // A call written as `read_file("a")` numbers its arguments.
        let is_its_name = |key: &str| means(key, name) || key.parse() == Ok(position);
        // `regex: true` is a switch, and not the pattern.
        let is_its_kind = |key: &str| !given[key].is_boolean() || property["type"] == "boolean";
        let stands_in = |key: &&String| !declared.contains_key(*key) && is_its_name(key) && is_its_kind(key);
        let key = given.keys().find(|key| *key == name).or_else(|| given.keys().find(stands_in)).cloned();
        // Models fill the parameters that they do not need with null or an empty text.
        let is_filler = |value: &Value| match property["type"].as_str() {
            Some("string") => value.is_null(),
            Some(_) => value.is_null() || value == "",
            None => false,
        };
        match key.and_then(|key| given.shift_remove(&key)).filter(|value| !is_filler(value)) {
            Some(value) => drop(fields.insert(name.clone(), coerce(value, property, name)?)),
            None if is_required(name) => return Err(format!("{name} is missing")),
            None => {}
        }
    }
    fields.extend(given);
    Ok(fields)
}

/// The form in which `oldText`, `old_text` and `Old-Text` are one name.
pub fn bare_name(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()).collect()
}

fn means(given: &str, declared: &str) -> bool {
    let (given, declared) = (bare_name(given), bare_name(declared));
    let has = |family: &str, name: &str| family.split(' ').any(|member| bare_name(member) == name);
    given == declared || SYNONYMS.iter().any(|family| has(family, &declared) && has(family, &given))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::tools::{Kind, Parameter, optional, required, table};

    const EDIT: &[Parameter] =
        &[required("old_string", Kind::Text, ""), required("new_string", Kind::Text, "")];
    const PARAMETERS: &[Parameter] = &[
        required("path", Kind::Text, ""),
        optional("start_line", Kind::Integer, ""),
        optional("append", Kind::Boolean, ""),
        optional("edits", Kind::Objects(EDIT), ""),
    ];

    fn coerced(given: Value) -> Result<Value, String> {
        Arguments::coerce(given, &table::schema(PARAMETERS)).map(|arguments| arguments.0)
    }

    #[test]
    fn names_and_types_are_brought_to_the_schema() {
        let given = json!({"file_path": 7, "startLine": "3", "append": "True", "edits": "[{\"oldText\": \"a\nb\", \"new\": \"\"}]"});
        let edits = json!([{"old_string": "a\nb", "new_string": ""}]);
        assert_eq!(coerced(given), Ok(json!({"path": "7", "start_line": 3, "append": true, "edits": edits})));
        assert_eq!(coerced(json!({"path": "a", "start_line": null, "edits": ""})), Ok(json!({"path": "a"})));
    }

    #[test]
    fn what_cannot_be_coerced_is_named() {
        assert_eq!(coerced(json!({})), Err("path is missing".into()));
        assert_eq!(coerced(json!({"path": ["a", "b"]})), Err("path must be of type string".into()));
        assert_eq!(
            coerced(json!({"path": "a", "start_line": 1.5})),
            Err("start_line must be of type integer".into())
        );
        assert!(coerced(json!({"path": "a", "edits": "[{\"old\": \"a\", \"new\": \"b"})).is_err());
    }
}
