//! Reading a source file by its functions: its outline, and one of them by name.

use std::ops::Range;

use super::text_of;
use crate::code::{self, Definition, Kind, Language};
use crate::gate::{Gate, ProjectPath};
use crate::text::{self, counted};

const MAX_HEAD_BYTES: usize = 100;
/// A file with fewer definitions is better read from its start.
const MIN_DEFINITIONS: usize = 3;
const NOTICE_BYTES: usize = 200;

fn span(definition: &Definition) -> String {
    format!("{}-{}", definition.lines.start + 1, definition.lines.end)
}

/// A line for each definition, in `limit` bytes: with its head where there is room, else only its name.
pub fn outline(gate: &Gate, path: &ProjectPath, limit: usize) -> Option<String> {
    let text = text_of(gate, path.relative())?;
    let all = code::outline(Language::of(path.relative()), &text);
    let is_listed = |inner: &&Definition| {
        inner.kind != Kind::Value && inner.parent.is_none_or(|outer| all[outer].kind != Kind::Function)
    };
    let listed: Vec<&Definition> = all.iter().filter(is_listed).collect();
    let list = |with_heads: bool| -> String {
        let row = |definition: &&Definition| {
            let label = if with_heads { &definition.signature } else { &definition.name };
            let indent =
                "  ".repeat(std::iter::successors(definition.parent, |&outer| all[outer].parent).count());
            format!("{} {indent}{}\n", span(definition), text::shorten(label, MAX_HEAD_BYTES))
        };
        listed.iter().map(row).collect()
    };
    let room = limit.saturating_sub(NOTICE_BYTES);
    let rows = Some(list(true)).filter(|rows| rows.len() <= room).unwrap_or_else(|| list(false));
    let shown = &rows[..text::head(&rows, room).rfind('\n').filter(|_| listed.len() >= MIN_DEFINITIONS)?];
    let more = match listed.len() - shown.lines().count() {
        0 => String::new(),
        left_out => format!("\n[… {} more …]", counted(left_out, "definition")),
    };
    Some(format!(
        "[{path} has {} lines, so this is its outline. Read a part with symbol, or with start_line.]\n{shown}{more}",
        text.lines().count()
    ))
}

/// The lines of the first definition of `symbol`, and a note of any others.
pub fn find(gate: &Gate, path: &ProjectPath, symbol: &str) -> Result<(Range<usize>, String), String> {
    let text =
        text_of(gate, path.relative()).ok_or(format!("{path} has no outline. Read it with start_line."))?;
    let all = code::outline(Language::of(path.relative()), &text);
    // Models also give the whole head, as in `def total(self)`.
    let name = symbol.split('(').next().and_then(|head| head.split_whitespace().last()).unwrap_or_default();
    let mut found: Vec<&Definition> =
        all.iter().filter(|known| known.is_named(name) || known.name == symbol).collect();
    if let Some(exact) = found.iter().position(|definition| definition.full_name() == name) {
        found.swap(0, exact);
    }
    let Some((first, others)) = found.split_first() else {
        let near = text::nearest(name, all.iter().map(|definition| definition.name.as_str()));
        let next_move =
            near.map_or("search_files finds where it is.".into(), |near| format!("Did you mean {near}?"));
        return Err(format!("{path} does not define {}. {next_move}", text::shorten(name, MAX_HEAD_BYTES)));
    };
    let note =
        |other: &&Definition| format!("\n[{} is also defined, at lines {}.]", other.full_name(), span(other));
    Ok((first.lines.clone(), others.iter().take(5).map(note).collect()))
}
