//! The rules folder: `models.json`, `keywords.json` and `rules.json`, read again when they change.

use std::io::{self, ErrorKind, Write};
use std::path::Path;

use serde_json::{Map, Value, json};

use super::keywords::{FOLLOW_UP_MAX_WORDS, Keywords, LISTS};
use super::{Language, PROFILES, Phrase};
use crate::formats::json;
use crate::os;
use crate::text;
use crate::text::words::{self, Words};

const NAMES: [&str; 3] = ["models.json", "keywords.json", "rules.json"];
const MAX_FILE_BYTES: u64 = 256 << 10;
const MAX_RULES: usize = 200;
const MAX_FAULTS_SHOWN: usize = 5;
const CONDITIONS: [&str; 4] = ["contains", "contains_all", "not_contains", "starts_with"];

const UNKNOWN_KEY: Phrase = ["unknown key", "clé inconnue"];
const NEEDS_TEXT: Phrase = ["expected a string", "chaîne attendue"];
const NEEDS_OBJECT: Phrase = ["expected an object", "objet attendu"];
const NEEDS_LIST: Phrase = ["expected a list", "liste attendue"];
const NEEDS_TARGET: Phrase =
    ["expected code, chat, vision or a model", "code, chat, vision ou un modèle attendu"];
const NEEDS_WORDS: Phrase = ["expected a word or a list of words", "mot ou liste de mots attendu"];

#[derive(Default)]
pub struct Rule {
    pub name: String,
    /// A profile or a model.
    pub target: String,
    /// In the order of `CONDITIONS`.
    phrases: [Vec<String>; 4],
    min_words: Option<u64>,
    max_words: Option<u64>,
}

impl Rule {
    pub fn matches(&self, message: &Words, word_count: usize) -> bool {
        let [any, all, none, starts] = &self.phrases;
        let has = |phrase: &String| message.has(phrase);
        (any.is_empty() || any.iter().any(has))
            && all.iter().all(has)
            && !none.iter().any(has)
            && (starts.is_empty() || starts.iter().any(|phrase| message.starts_with(phrase)))
            && (self.min_words.unwrap_or(0)..=self.max_words.unwrap_or(u64::MAX))
                .contains(&(word_count as u64))
    }
}

#[derive(Default)]
pub struct Files {
    /// In the order of `PROFILES`.
    pub models: [Option<String>; 3],
    pub keywords: Keywords,
    pub rules: Vec<Rule>,
    stamps: [Option<(u64, u64)>; 3],
}

/// What is wrong in one file, each with its place.
type Faults = Vec<(String, Phrase)>;

impl Files {
    /// Reads the files that changed, and gives a warning for each faulty one.
    pub fn refresh(&mut self, folder: &Path, language: Language) -> Vec<String> {
        let mut warnings = Vec::new();
        for (index, name) in NAMES.into_iter().enumerate() {
            let path = folder.join(name);
            let stamp = os::read::stamp(&path);
            if std::mem::replace(&mut self.stamps[index], stamp) == stamp {
                continue;
            }
            let content = read(&path);
            let faults = self.apply(index, content.as_ref().unwrap_or(&json!({})));
            let describe = |(place, problem): &(String, Phrase)| {
                format!("{}: {}", text::shorten(place, 120), language.say(*problem))
            };
            let found: Vec<String> =
                faults.iter().take(MAX_FAULTS_SHOWN).map(describe).chain(content.err()).collect();
            if !found.is_empty() {
                let outcome = ["What is faulty is ignored.", "Ce qui est erroné est ignoré."];
                warnings.push(format!("{}: {}. {}", path.display(), found.join("; "), language.say(outcome)));
            }
        }
        warnings
    }

    fn apply(&mut self, index: usize, content: &Value) -> Faults {
        let mut faults = Faults::new();
        if !content.is_object() {
            faults.push(("{ … }".into(), NEEDS_OBJECT));
        }
        match index {
            0 => self.models = parse_models(content, &mut faults),
            1 => self.keywords = parse_keywords(content, &mut faults),
            _ => self.rules = parse_rules(content, &mut faults),
        }
        faults
    }
}

fn read(path: &Path) -> Result<Value, String> {
    let text = os::read::text_file(path, MAX_FILE_BYTES).map_err(|error| error.to_string())?;
    match text.filter(|text| !text.trim().is_empty()) {
        Some(text) => json::parse_lenient(&text).map_err(|error| error.message),
        None => Ok(json!({})),
    }
}

/// An object's fields, without the notes, whose keys start with `_`, and those set to null.
fn fields(object: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let all = object.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value));
    all.filter(|(key, value)| !key.starts_with('_') && !value.is_null())
}

fn phrases(value: &Value) -> Option<Vec<String>> {
    let entries = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let phrase = |entry: &Value| {
        entry.as_str().filter(|text| words::pattern(text).is_some()).map(|text| text.trim().into())
    };
    entries.iter().map(phrase).collect()
}

/// Also takes `5.0` and `"5"`, as other programs write it.
fn whole_number(value: &Value) -> Option<u64> {
    let exact = value.as_f64().filter(|&number| number == number as u64 as f64);
    exact.map(|number| number as u64).or_else(|| value.as_str()?.trim().parse().ok())
}

fn parse_models(content: &Value, faults: &mut Faults) -> [Option<String>; 3] {
    let mut models = [None, None, None];
    for (key, value) in fields(content) {
        match (PROFILES.iter().position(|profile| *profile == key), value.as_str().map(str::trim)) {
            (None, _) => faults.push((key.into(), UNKNOWN_KEY)),
            (_, None) => faults.push((key.into(), NEEDS_TEXT)),
            (Some(index), Some(name)) => models[index] = (!name.is_empty()).then(|| name.into()),
        }
    }
    models
}

fn parse_keywords(content: &Value, faults: &mut Faults) -> Keywords {
    let mut keywords = Keywords::default();
    for (key, value) in fields(content) {
        if key == "follow_up_max_words" {
            match whole_number(value) {
                Some(count @ 1..=50) => keywords.follow_up_max_words = Some(count as usize),
                _ => {
                    faults.push((key.into(), ["expected a number from 1 to 50", "nombre de 1 à 50 attendu"]))
                }
            }
            continue;
        }
        let Some(list) = LISTS.iter().position(|(name, _)| *name == key) else {
            faults.push((key.into(), UNKNOWN_KEY));
            continue;
        };
        for (change, entries) in fields(value).chain((!value.is_object()).then_some(("add", value))) {
            let tagged = phrases(entries).map(|entries| entries.into_iter().map(|entry| (list, entry)));
            match (change, tagged) {
                ("add", Some(entries)) => keywords.added.extend(entries),
                ("remove", Some(entries)) => keywords.removed.extend(entries),
                ("add" | "remove", None) => faults.push((format!("{key}.{change}"), NEEDS_WORDS)),
                _ => faults.push((format!("{key}.{change}"), UNKNOWN_KEY)),
            }
        }
    }
    keywords
}

fn parse_rules(content: &Value, faults: &mut Faults) -> Vec<Rule> {
    let mut rules = Vec::new();
    for (key, value) in fields(content) {
        let Some(entries) = value.as_array().filter(|_| key == "rules") else {
            faults.push((key.into(), if key == "rules" { NEEDS_LIST } else { UNKNOWN_KEY }));
            continue;
        };
        if entries.len() > MAX_RULES {
            faults.push((key.into(), ["only the first 200 count", "seules les 200 premières comptent"]));
        }
        for (index, entry) in entries.iter().enumerate().take(MAX_RULES) {
            let name = entry["name"].as_str().map(str::trim).filter(|name| !name.is_empty());
            let name = name.map_or(format!("#{}", index + 1), String::from);
            match parse_rule(entry) {
                _ if entry["enabled"] == false => {}
                Ok(rule) => rules.push(Rule { name, ..rule }),
                Err((field, problem)) => {
                    faults.push((format!("rules[{index}] ({name}) {field}").trim_end().into(), problem))
                }
            }
        }
    }
    rules
}

/// Any fault voids the rule: without one of its conditions it would match too much.
fn parse_rule(entry: &Value) -> Result<Rule, (&str, Phrase)> {
    if !entry.is_object() {
        return Err(("", NEEDS_OBJECT));
    }
    let mut rule = Rule::default();
    for (key, value) in fields(entry) {
        let text = || value.as_str().ok_or((key, NEEDS_TEXT));
        let count = || whole_number(value).ok_or((key, ["expected a whole number", "nombre entier attendu"]));
        match (key, CONDITIONS.iter().position(|&condition| condition == key)) {
            (_, Some(index)) => rule.phrases[index] = phrases(value).ok_or((key, NEEDS_WORDS))?,
            ("name", _) => _ = text()?,
            ("use", _) => rule.target = text()?.trim().into(),
            ("min_words", _) => rule.min_words = Some(count()?),
            ("max_words", _) => rule.max_words = Some(count()?),
            ("enabled", _) if value.is_boolean() => {}
            ("enabled", _) => return Err((key, ["expected true or false", "true ou false attendu"])),
            _ => return Err((key, UNKNOWN_KEY)),
        }
    }
    if rule.target.is_empty() {
        return Err(("use", NEEDS_TARGET));
    }
    if rule.phrases.iter().all(Vec::is_empty) && rule.min_words.or(rule.max_words).is_none() {
        return Err(("", ["it needs a condition", "il faut une condition"]));
    }
    Ok(rule)
}

/// Writes the starter files that are missing, and gives their names.
pub fn write_missing(folder: &Path) -> io::Result<Vec<&'static str>> {
    let (mut changes, mut defaults) = (Map::new(), Map::new());
    defaults.insert("_note".into(), "For reference; never read. Make changes in keywords.json.".into());
    for (key, entries) in LISTS {
        changes.insert(key.into(), json!({"add": [], "remove": []}));
        let phrases = entries.split_ascii_whitespace().map(|entry| entry.replace('-', " "));
        defaults.insert(key.into(), phrases.collect());
    }
    let [changes, defaults] = [changes, defaults].map(|mut lists| {
        lists.insert("follow_up_max_words".into(), FOLLOW_UP_MAX_WORDS.into());
        format!("{:#}\n", Value::Object(lists))
    });
    let files = [
        (NAMES[0], "{\n  \"code\": null,\n  \"chat\": null,\n  \"vision\": null\n}\n"),
        (NAMES[1], &changes),
        (NAMES[2], STARTER_RULES),
        ("keywords.defaults.json", &defaults),
        ("README.md", crate::formats::bundle::MANUAL.file("routing.md").unwrap_or_default()),
    ];
    std::fs::create_dir_all(folder)?;
    let mut written = Vec::new();
    for (name, text) in files {
        match std::fs::File::create_new(folder.join(name)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => continue,
            created => created?.write_all(text.as_bytes())?,
        }
        written.push(name);
    }
    Ok(written)
}

const STARTER_RULES: &str = r#"{
  "rules": [
    {"name": "translations", "enabled": false, "starts_with": ["translate", "tradui*"], "use": "chat"}
  ]
}
"#;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_whole_number_may_have_a_point_or_quotes() {
        let values = [json!(5), json!(5.0), json!(" 5"), json!(5.5), json!(-5), json!("n/a")];
        assert_eq!(values.each_ref().map(whole_number), [Some(5), Some(5), Some(5), None, None, None]);
    }

    #[test]
    fn damaged_files_never_give_a_rule_that_matches_by_accident() {
        let samples = [
            r#"{"code": "a", "chat": null, "_note": 1}"#,
            r#"{"web_words": {"add": ["é"], "remove": "news"}, "follow_up_max_words": 3}"#,
            r#"{"rules": [{"use": "chat", "contains": ["poem*"], "not_contains": "b", "min_words": 1}]}"#,
        ];
        crate::formats::mutation::each(&samples.map(str::as_bytes), 3000, |bytes| {
            let Ok(content) = json::parse_lenient(&text::decode(bytes)) else { return };
            let mut files = Files::default();
            (0..NAMES.len()).for_each(|index| drop(files.apply(index, &content)));
            let words = Words::new("b");
            assert!(files.rules.iter().all(|rule| !rule.target.is_empty() && !rule.matches(&words, 0)));
        });
    }
}
