//! The summary, as `summary.json` keeps it: asking a model for it, reading the reply, and showing it.

use serde_json::Value;

use super::one_line;
use crate::formats::json::{self, text_of};
use crate::text;

const MAX_ITEMS: usize = 12;
const MAX_ITEM_BYTES: usize = 237;
const MAX_REPLY_BYTES: usize = 32 << 10;

struct Section {
    key: &'static str,
    title: &'static str,
    hint: &'static str,
    /// How models begin its label, in English and French.
    labels: &'static [&'static str],
}

const SECTIONS: [Section; 4] = [
    Section { key: "decisions", title: "Decisions", hint: "what was done or chosen", labels: &["decision"] },
    Section {
        key: "constraints",
        title: "Constraints",
        hint: "rules that the user set for all future tasks",
        labels: &["constraint", "contrainte"],
    },
    Section {
        key: "pending",
        title: "Pending",
        hint: "what remains to do",
        labels: &["pending", "en attente", "a faire"],
    },
    Section {
        key: "failed_approaches",
        title: "Failed approaches",
        hint: "what did not work",
        labels: &["failed", "failure", "echec", "approches"],
    },
];
const PENDING: usize = 2;
const NOTHING: [&str; 8] = ["", "none", "nothing", "n/a", "null", "aucun", "aucune", "rien"];

/// A user may write one item as a bare string.
fn items<'a>(summary: &'a Value, section: &Section) -> &'a [Value] {
    let list = &summary[section.key];
    if list.is_string() { std::slice::from_ref(list) } else { json::items(list) }
}

/// Every item.
pub fn lines(summary: &Value) -> Vec<String> {
    SECTIONS.iter().flat_map(|section| items(summary, section)).map(super::lessons::line).collect()
}

/// Adds the items of another summary.
pub fn absorb(summary: &mut Value, other: &Value) {
    for section in &SECTIONS {
        let mut all = items(summary, section).to_vec();
        all.retain(|item| !items(other, section).contains(item));
        summary[section.key] = [&all, items(other, section)].concat().into();
    }
}

/// A line for each section. The sections take turns, newest items first, until `max_bytes` are used.
pub fn render(summary: &Value, max_bytes: usize) -> String {
    let (mut lines, mut room) = ([const { String::new() }; 4], max_bytes);
    let longest = SECTIONS.iter().map(|section| items(summary, section).len()).max().unwrap_or(0);
    for age in 0..longest {
        for (section, line) in SECTIONS.iter().zip(&mut lines) {
            let item = items(summary, section).iter().nth_back(age).and_then(Value::as_str);
            let item = one_line(item.unwrap_or_default(), 2 * MAX_ITEM_BYTES);
            let cost = item.len() + if line.is_empty() { section.title.len() + 3 } else { 2 };
            if !item.is_empty() && cost <= room {
                room -= cost;
                *line = if line.is_empty() { item } else { format!("{item}; {line}") };
            }
        }
    }
    let filled = SECTIONS.iter().zip(lines).filter(|(_, line)| !line.is_empty());
    filled.map(|(section, line)| format!("{}: {line}", section.title)).collect::<Vec<_>>().join("\n")
}

/// Plain labelled lines, which a small model writes more reliably than JSON, and in fewer tokens.
pub fn request(summary: &Value) -> String {
    let mut request = String::new();
    let pending: Vec<&str> = items(summary, &SECTIONS[PENDING]).iter().filter_map(Value::as_str).collect();
    if !pending.is_empty() {
        request += &format!("Left to do before this session: {}\n", one_line(&pending.join("; "), 1000));
    }
    request += "Write a summary for the next session. Do no more work. Reply with these four short lines, \
                with \"none\" where there is nothing:";
    for section in &SECTIONS {
        request += &format!("\n{}: {}", section.key, section.hint);
    }
    request
}

/// Adds the reply's items to `summary`, an object, and tells whether the reply was a summary at all.
/// What is pending is replaced, since it gets done.
pub fn merge(summary: &mut Value, reply: &str) -> bool {
    let mut reader = Reader::default();
    reader.read(text::head(reply, MAX_REPLY_BYTES));
    if reader.found.iter().all(Option::is_none) {
        return false;
    }
    for (index, (section, found)) in SECTIONS.iter().zip(reader.found).enumerate() {
        let mut kept =
            if index == PENDING && found.is_some() { &[] } else { items(summary, section) }.to_vec();
        for item in found.unwrap_or_default() {
            kept.retain(|old| old.as_str().is_none_or(|old| bare(old) != bare(&item)));
            kept.push(item.into());
            kept.drain(..kept.len().saturating_sub(MAX_ITEMS));
        }
        summary[section.key] = kept.into();
    }
    true
}

/// The form in which two wordings compare.
fn bare(item: &str) -> String {
    text::fold(item.trim_matches(|letter: char| !letter.is_alphanumeric()))
}

/// Finds the sections in labelled lines, Markdown or JSON.
#[derive(Default)]
struct Reader {
    found: [Option<Vec<String>>; 4],
    current: Option<usize>,
}

impl Reader {
    fn read(&mut self, reply: &str) {
        let start = reply.find('{').filter(|&start| reply[start + 1..].trim_start().starts_with('"'));
        let (prose, rest) = reply.split_at(start.unwrap_or(reply.len()));
        self.read_lines(prose);
        // Once a section is open, braces belong to an item, such as a call's arguments.
        if self.current.is_some() {
            *self = Self::default();
            self.read_lines(reply);
        } else if let Ok((Value::Object(sections), _)) = json::parse_start(rest) {
            for (label, list) in &sections {
                if self.open(label) {
                    let listed = json::items(list).iter().map(|item| item.get("text").unwrap_or(item));
                    listed.chain([list]).for_each(|item| self.add(text_of(item)));
                }
            }
        }
    }

    fn read_lines(&mut self, text: &str) {
        for line in text.lines().map(str::trim).filter(|line| !line.starts_with("```")) {
            let bullet = |letter: char| letter.is_ascii_digit() || "-*•.)".contains(letter);
            let listed =
                line.split_once(' ').filter(|(mark, _)| !mark.is_empty() && mark.chars().all(bullet));
            let line = listed.map_or(line, |(_, item)| item);
            let (label, rest) = line.split_once(':').unwrap_or((line, ""));
            let is_heading = line.contains(':') || listed.is_none();
            if is_heading && self.open(label) {
                rest.split("; ").for_each(|item| self.add(item.trim_start_matches('*')));
            } else if listed.is_some()
                || self.current.is_some_and(|index| self.found[index] == Some(Vec::new()))
            {
                self.add(line);
            }
        }
    }

    fn open(&mut self, label: &str) -> bool {
        let label = bare(label);
        let names = |section: &Section| section.labels.iter().any(|start| label.starts_with(start));
        let is_short = label.split(' ').count() <= 2;
        let Some(index) = SECTIONS.iter().position(names).filter(|_| is_short) else { return false };
        self.found[index].get_or_insert_default();
        self.current = Some(index);
        true
    }

    fn add(&mut self, item: &str) {
        let Some(index) = self.current else { return };
        let wording = bare(item);
        if wording == SECTIONS[index].hint {
            // An echo of the request says nothing, not even that nothing is pending.
            self.found[index].take_if(|items| items.is_empty());
        } else if NOTHING.contains(&wording.as_str()) {
            // Closing remarks after "none" are no item.
            self.current.take_if(|_| !wording.is_empty());
        } else {
            self.found[index].get_or_insert_default().push(one_line(item, MAX_ITEM_BYTES));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const REPLIES: [&str; 6] = [
        "decisions: use pnpm; port 90\nconstraints: none\npending: write tests\n\
         failed_approaches: None.\nBye!",
        "Here it is:\n\n**Decisions:**\n- use pnpm\n- port 90\n\n## Pending\n1. write tests\n\n\
         Hope this helps!",
        "- Décisions : use pnpm; port 90\n- Contraintes : aucune\n- En attente : write tests",
        r#"```json {"decisions": ["use pnpm", "port 90",], "pending": "write tests", "x": "y"} ```"#,
        r#"{"decisions": [{"text": "use pnpm"}, "port 90"], "pending": ["write tests"], "failed": []}"#,
        "Decisions\nuse pnpm\n- port 90\nPending tasks: write tests",
    ];

    #[test]
    fn a_reply_is_read_in_any_shape() {
        for reply in REPLIES {
            let mut summary = json!({"decisions": ["Use pnpm.", "old"], "pending": ["done now"], "mine": 1});
            assert!(merge(&mut summary, reply), "{reply}");
            let expected = json!({
                "decisions": ["old", "use pnpm", "port 90"], "pending": ["write tests"], "mine": 1,
                "constraints": [], "failed_approaches": [],
            });
            assert_eq!(summary, expected, "{reply}");
        }
    }

    #[test]
    fn braces_in_an_item_stay() {
        let mut summary = json!({});
        assert!(merge(&mut summary, "failed_approaches: sh {\"cmd\": \"make\"}\npending: build"));
        assert_eq!(render(&summary, 999), "Pending: build\nFailed approaches: sh {\"cmd\": \"make\"}");
    }

    #[test]
    fn other_replies_change_nothing() {
        let echo = request(&json!({}));
        for reply in ["", "All done.", r#"{"name":"sh","arguments":{"cmd":"ls"}}"#, "Failed to do so.", &echo]
        {
            let mut summary = json!({"pending": ["keep"]});
            assert!(!merge(&mut summary, reply), "{reply}");
            assert_eq!(summary, json!({"pending": ["keep"]}));
        }
    }

    #[test]
    fn any_reply_gives_a_bounded_summary() {
        let mut summary = json!({});
        crate::formats::mutation::each(&REPLIES.map(str::as_bytes), 2000, |bytes| {
            merge(&mut summary, &text::decode(bytes));
            assert!(SECTIONS.iter().all(|section| items(&summary, section).len() <= MAX_ITEMS));
            assert!(render(&summary, 150).len() <= 150);
        });
    }
}
