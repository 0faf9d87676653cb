//! The manual, embedded so that it is there on a machine with nothing else.

use crate::formats::text;

macro_rules! pages {
    ($($topic:literal)*) => {
        &[$(($topic, include_str!(concat!("../manual/", $topic, ".md")))),*]
    };
}

const PAGES: &[(&str, &str)] = pages!(
    "models" "repl" "scripts" "agent" "safety" "commands" "undo" "files" "memory" "routing" "skills" "mcp" "web"
    "data" "archives" "audio" "mail" "calendar" "spreadsheets" "api" "pages" "oacp" "servers" "figures"
);

/// One page, or the list of pages.
pub fn page(topic: Option<&str>) -> Result<String, String> {
    let Some(topic) = topic else {
        let title = |page: &'static str| page.lines().next().unwrap_or_default().trim_start_matches("# ");
        let rows: String =
            PAGES.iter().map(|(topic, page)| format!("  {topic:<14} {}\n", title(page))).collect();
        return Ok(format!("The rsagent manual. Read a page with: rsagent --doc TOPIC\n\n{rows}"));
    };
    let found = PAGES.iter().find(|(name, _)| name.eq_ignore_ascii_case(topic));
    found.map(|(_, page)| page.to_string()).ok_or_else(|| {
        let near = text::nearest(topic, PAGES.iter().map(|(name, _)| *name));
        let near = near.map(|near| format!("did you mean {near}? ")).unwrap_or_default();
        format!("the manual has no page {topic:?}; {near}--doc lists the pages")
    })
}
