//! The manual, embedded so that it is there on a machine with nothing else.

use crate::formats::bundle::MANUAL;
use crate::text;

/// In the order in which a new user needs them.
const TOPICS: &str = "install models repl conversations projects settings scripts agent assist safety modes commands undo files routing mcp web \
    data archives audio mail calendar spreadsheets api pages editors oacp csagent upgrading figures";

/// One page, or else the sections with that heading. Without a topic, the list of pages.
pub fn page(topic: Option<&str>) -> Result<String, String> {
    let Some(topic) = topic else {
        let mut index = String::from("The rsagent manual. Read a page with: rsagent --doc TOPIC\n\n");
        for topic in TOPICS.split(' ') {
            let title = text_of(topic).and_then(|page| page.lines().next()).unwrap_or_default();
            index += &format!("  {topic:<14} {}\n", title.trim_start_matches("# "));
        }
        return Ok(index);
    };
    text_of(topic).map(String::from).or_else(|| sections(topic)).ok_or_else(|| {
        let near = text::nearest(topic, TOPICS.split(' '));
        let near = near.map(|near| format!("did you mean {near}? ")).unwrap_or_default();
        format!("the manual has no page {topic:?}; {near}--doc lists the pages")
    })
}

fn text_of(topic: &str) -> Option<&'static str> {
    MANUAL.file(&format!("{}.md", topic.to_ascii_lowercase()))
}

fn sections(wanted: &str) -> Option<String> {
    let mut found = Vec::new();
    for topic in TOPICS.split(' ') {
        let sections = text_of(topic)?.split("\n## ").filter_map(|section| section.split_once('\n'));
        for (heading, body) in sections.filter(|(heading, _)| heading.eq_ignore_ascii_case(wanted)) {
            found.push(format!("# {heading}, from --doc {topic}\n{body}"));
        }
    }
    (!found.is_empty()).then(|| found.join("\n"))
}
