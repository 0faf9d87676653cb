//! A server's question to the user. The model neither sees it nor answers it.

use serde_json::{Map, Value, json};

use super::config::scalar;
use super::content::field;
use crate::event::{Consent, Event, Frontend, confirm};
use crate::formats::json::items;
use crate::text;

const MAX_FIELDS: usize = 30;
const MAX_SHOWN_BYTES: usize = 2000;
/// How often a field is asked for before its wrong answers decline the form.
const MAX_TRIES: usize = 3;

struct Field<'a> {
    name: &'a str,
    schema: &'a Value,
    is_required: bool,
}

/// The result of an `elicitation/create` request with these `params`.
pub fn answer(server: &str, params: &Value, frontend: &mut dyn Frontend) -> Value {
    match fill_form(server, params, frontend) {
        _ if frontend.cancelled() => json!({"action": "cancel"}),
        Ok(content) => json!({"action": "accept", "content": content}),
        Err(reason) => {
            let warning = format!("declined a question of the MCP server {server}: {reason}");
            frontend.show(Event::Warning(&warning));
            json!({"action": "decline"})
        }
    }
}

fn fill_form(server: &str, params: &Value, frontend: &mut dyn Frontend) -> Result<Value, String> {
    let form = &params["requestedSchema"];
    let fields = form["properties"].as_object().into_iter().flatten().map(|(name, schema)| Field {
        name,
        schema,
        is_required: items(&form["required"]).iter().any(|required| required == name),
    });
    let fields: Vec<Field> = fields.collect();
    if params["mode"] == "url" || fields.len() > MAX_FIELDS {
        return Err(format!("rsagent takes only forms, of {MAX_FIELDS} fields at most"));
    }
    let message = text::shorten(field(params, "message"), MAX_SHOWN_BYTES);
    let listed: String = fields.iter().map(|field| format!("\n  {}", field.label())).collect();
    let summary = format!("Answer the MCP server {server}, which asks: {message}{listed}");
    match confirm(server, &summary, frontend) {
        Consent::Yes | Consent::Always => {}
        Consent::No(_) => return Err("you said no".into()),
        Consent::NobodyToAsk => return Err(format!("nobody can be asked {message:?}")),
    }
    let mut content = Map::new();
    for field in &fields {
        content.extend(field.ask(server, frontend)?.map(|value| (field.name.into(), value)));
    }
    Ok(content.into())
}

impl Field<'_> {
    /// The allowed values, of the field or of each of its items.
    fn choices(&self) -> Vec<&Value> {
        let schema = self.schema.get("items").unwrap_or(self.schema);
        let titled = items(&schema["oneOf"]).iter().chain(items(&schema["anyOf"]));
        items(&schema["enum"]).iter().chain(titled.map(|choice| &choice["const"])).collect()
    }

    /// Such as `Size: of the shirt (S, M, L) [M]`.
    fn label(&self) -> String {
        let mut label = self.schema["title"].as_str().unwrap_or(self.name).to_owned();
        label.extend(self.schema["description"].as_str().map(|description| format!(": {description}")));
        let choices: Vec<String> = self.choices().into_iter().filter_map(scalar).collect();
        let choices = choices.join(", ");
        label += &match field(self.schema, "type") {
            "array" => format!(" (any of {choices})"),
            _ if !choices.is_empty() => format!(" ({choices})"),
            "boolean" => " (yes or no)".into(),
            kind @ ("integer" | "number") => format!(" ({kind})"),
            _ => String::new(),
        };
        if let Some(default) = self.default() {
            label += &format!(" [{}]", scalar(&default).unwrap_or_else(|| default.to_string()));
        }
        text::shorten(&label, MAX_SHOWN_BYTES).into()
    }

    fn default(&self) -> Option<Value> {
        self.schema.get("default").filter(|default| !default.is_null()).cloned()
    }

    /// `None` for an optional field left empty.
    fn ask(&self, server: &str, frontend: &mut dyn Frontend) -> Result<Option<Value>, String> {
        let label = self.label();
        for _ in 0..MAX_TRIES {
            let typed = frontend.ask(&label);
            let value = match typed.as_deref().map(str::trim) {
                _ if frontend.cancelled() => break,
                None if self.schema["type"] == "boolean" && self.default().is_none() => {
                    Some((confirm(server, &label, frontend) == Consent::Yes).into())
                }
                None | Some("") if self.default().is_some() || !self.is_required => return Ok(self.default()),
                None => return Err(format!("`{}` must be typed, which the terminal allows", self.name)),
                Some("") => None,
                Some(typed) => self.read(typed),
            };
            if value.is_some() {
                return Ok(value);
            }
            frontend.show(Event::Warning("that answer does not fit; try again"));
        }
        Err(format!("`{}` got no answer that fits", self.name))
    }

    /// The typed text as a value of the field's type. Lengths and formats are left to the server.
    fn read(&self, typed: &str) -> Option<Value> {
        let choices = self.choices();
        let choose = |typed: &str| {
            let is_typed = |choice: &&Value| scalar(choice).is_some_and(|it| it.eq_ignore_ascii_case(typed));
            choices.iter().copied().find(is_typed).cloned()
        };
        match field(self.schema, "type") {
            "array" => typed.split(',').map(|item| choose(item.trim())).collect(),
            _ if !choices.is_empty() => choose(typed),
            "boolean" => match typed.to_ascii_lowercase().as_str() {
                "y" | "yes" | "true" | "o" | "oui" => Some(true.into()),
                "n" | "no" | "false" | "non" => Some(false.into()),
                _ => None,
            },
            kind @ ("integer" | "number") => {
                let number: serde_json::Number = typed.parse().ok()?;
                let (size, bound) = (number.as_f64()?, |name: &str| self.schema[name].as_f64());
                let fits = bound("minimum").is_none_or(|least| size >= least)
                    && bound("maximum").is_none_or(|most| size <= most);
                (fits && (kind == "number" || !number.is_f64())).then_some(number.into())
            }
            _ => Some(typed.into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_takes_its_fields_type_or_is_refused() {
        let sizes = json!({"type": "array", "items": {"anyOf": [{"const": "S"}, {"const": "M"}]}});
        let age = json!({"type": "integer", "minimum": 1, "maximum": 150});
        for (schema, typed, value) in [
            (&json!({"type": "string"}), "12", Some(json!("12"))),
            (&json!({"type": "string", "enum": ["Red"]}), "red", Some(json!("Red"))),
            (&json!({"type": "string", "enum": ["Red"]}), "blue", None),
            (&json!({"type": "boolean"}), "No", Some(json!(false))),
            (&json!({"type": "number"}), "1.5", Some(json!(1.5))),
            (&age, "42", Some(json!(42))),
            (&age, "4.5", None),
            (&age, "200", None),
            (&sizes, "m, s", Some(json!(["M", "S"]))),
            (&sizes, "m, xl", None),
        ] {
            assert_eq!(Field { name: "", schema, is_required: true }.read(typed), value, "{typed}");
        }
    }
}
