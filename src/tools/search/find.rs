//! find_code: the definitions that a text is about, and the places where a name is used.

use std::time::Duration;

use crate::code::{self, Hit, Language, Ranker};
use crate::gate::{Failure, Gate};
use crate::os::cancel;
use crate::text;
use crate::tools::files::walk::{self, Entry};
use crate::tools::files::{self, blocks};
use crate::tools::{Arguments, Context, Outcome};

/// Past this, as in a home folder, the answer is from the files read so far, shallow ones first.
const TIME_LIMIT: Duration = Duration::from_secs(10);
const USUAL_HITS: usize = 10;
const MAX_HITS: usize = 100;
const MAX_USES: usize = 2000;
const MAX_LINE_BYTES: usize = 140;

#[derive(Clone, Debug, PartialEq)]
pub struct Use {
    pub path: String,
    /// From 0.
    pub line: usize,
    pub text: String,
    /// The full name of the definition that it stands in, or nothing.
    pub within: String,
    pub is_definition: bool,
}

/// The best places, best first. Ignored, secret and protected files are never among them.
pub fn find(gate: &Gate, query: &str, limit: usize) -> Vec<Hit> {
    let mut ranker = Ranker::new(query);
    cancel::within(TIME_LIMIT, || {
        for entry in walk::sources(gate) {
            if ranker.prior(&entry.relative) > 0.0
                && let Some(bytes) = entry.text_bytes()
            {
                ranker.add(&entry.relative, &bytes);
            }
        }
    });
    ranker.hits(limit, &|path| files::text_of(gate, path))
}

/// The lines of code that have `name`, such as `total` or `Cart.total`, shallow files first.
pub fn uses(gate: &Gate, name: &str) -> Vec<Use> {
    let (name, mut uses) = (code::own_name(name), Vec::<Use>::new());
    let is_code = |entry: &Entry| Language::of(&entry.relative).is_code();
    cancel::within(TIME_LIMIT, || {
        for entry in walk::sources(gate).filter(is_code) {
            let Some(text) = entry.text_with_word(name) else { continue };
            let lines: Vec<&str> = text.lines().collect();
            let mut references = code::references(Language::of(&entry.relative), &text, name);
            references.retain(|reference| !reference.is_local);
            references.dedup_by_key(|reference| reference.line);
            uses.extend(references.into_iter().take(MAX_USES - uses.len()).map(|reference| Use {
                path: entry.relative.clone(),
                line: reference.line,
                text: lines[reference.line].trim().into(),
                within: reference.within.map(|within| within.full_name()).unwrap_or_default(),
                is_definition: reference.is_definition,
            }));
        }
    });
    uses
}

pub fn find_code(arguments: &Arguments, context: &mut Context) -> Outcome {
    let query = arguments.text("query").trim();
    if query.is_empty() {
        return Err("query is empty. Give a name, a sentence or a traceback.".into());
    }
    let limit = arguments.positive("limit").unwrap_or(USUAL_HITS).min(MAX_HITS);
    let hits = find(context.gate, query, limit);
    if blocks::is_cancelled() {
        return Err(Failure::Cancelled);
    }
    if hits.is_empty() {
        return Ok("No code matches. Try other words, or search_files for an exact text.".into());
    }
    let mut report = String::new();
    for Hit { path, lines, name, .. } in hits {
        report +=
            &format!("{path}:{}-{} {}\n", lines.start + 1, lines.end, text::shorten(&name, MAX_LINE_BYTES));
    }
    let is_name = query.chars().all(|letter| code::is_word_letter(letter) || ".:".contains(letter));
    let mut callers = if is_name { uses(context.gate, query) } else { Vec::new() };
    callers.retain(|place| !place.is_definition);
    if !callers.is_empty() {
        report += &format!("\nUsed on {}:\n", text::counted(callers.len(), "line"));
    }
    for Use { path, line, text, within, .. } in callers.iter().take(2 * limit) {
        let within = if within.is_empty() { String::new() } else { format!(" [in {within}]") };
        report += &format!("  {path}:{}: {}{within}\n", line + 1, text::shorten(text, MAX_LINE_BYTES));
    }
    Ok(report)
}
