//! write_file and edit_file, whose results show the lines as they now are.

use std::ops::Range;

use serde_json::Value;

use super::edit::{self, Document, Miss};
use super::overwrite::{demand_read, refuse_placeholder};
use super::{file_if_any, load, source};
use crate::code::{self, Edit};
use crate::gate::{Caller, Change, Failure, Gate, ProjectPath};
use crate::text::{self, diff};
use crate::tools::{Arguments, Context, Outcome};

/// How much of a file a result shows.
const MAX_SHOWN_LINES: usize = 12;
const MAX_SHOWN_LINE_BYTES: usize = 160;
const MAX_SHOWN_PLACES: usize = 3;
const MAX_LISTED_MATCHES: usize = 6;

/// From here on, one pass for all the edits beats a pass for each.
const MANY_EDITS: usize = 10;

const APPEND_HINT: &str = "To add lines at its end, call write_file with append set to true.";

pub fn write_file(arguments: &Arguments, context: &mut Context) -> Outcome {
    let (name, content) = (arguments.text("path"), arguments.text("content"));
    let path = context.gate.locate(name)?;
    if name.ends_with('/') {
        if !content.is_empty() {
            return Err(format!("{name} names a folder. Add the file's name.").into());
        }
        context.apply(&format!("make the folder {path}"), vec![Change::MakeFolder { path: path.clone() }])?;
        return Ok(format!("OK: made the folder {path}."));
    }
    let Some(existing) = file_if_any(&path)? else { return create(context, &path, content, arguments) };
    let bytes = load(context.gate, &path, edit::MAX_BYTES)?;
    let is_binary = text::is_binary(&bytes);
    // Models also ask as they would of Python's `open`, and overwriting would lose the file's text.
    if arguments.boolean("append") == Some(true) || matches!(arguments.text("mode"), "a" | "append") {
        if is_binary {
            return Err(format!("{path} is a binary file, so text cannot be appended to it.").into());
        }
        return append(context, &path, &decoded(&path, &bytes, arguments)?, content);
    }
    let document = decoded(&path, if is_binary { b"" } else { &bytes }, arguments)?;
    let new = document.overwritten(content);
    if new == document.text && !is_binary && !context.gate.is_secret(path.absolute()) {
        context.state.seen_files.note_whole(&path);
        return Ok(format!("OK, but nothing changed: {path} already holds exactly this text."));
    }
    demand_read(context, &path, existing.len(), &format!("To change a part, call edit_file. {APPEND_HINT}"))?;
    refuse_placeholder(context, &document.text, content)?;
    let result = save(context, &path, ["overwrite", "rewrote"], &document, &new)?;
    context.state.seen_files.note_whole(&path);
    Ok(result)
}

fn decoded(path: &ProjectPath, bytes: &[u8], arguments: &Arguments) -> Result<Document, String> {
    Document::decode_as(bytes, source::named_encoding(arguments))
        .map_err(|cause| format!("nothing was changed: {path} cannot be read in that encoding: {cause}."))
}

fn create(context: &mut Context, path: &ProjectPath, content: &str, arguments: &Arguments) -> Outcome {
    let namesake = super::list::only_meaning(context.gate, path);
    let result = save(context, path, ["create", "created"], &decoded(path, b"", arguments)?, content)?;
    context.state.seen_files.note_whole(path);
    let doubt = namesake.map(|other| format!("\n[The project already has {other}. Was that one meant?]"));
    Ok(result + &doubt.unwrap_or_default())
}

fn append(context: &mut Context, path: &ProjectPath, document: &Document, content: &str) -> Outcome {
    if content.is_empty() {
        return Err("content is empty, so there is nothing to append.".into());
    }
    let held = edit::as_shown(document.text.trim());
    if context.in_conversation && held.contains('\n') && content.trim_start().starts_with(&held) {
        let cause = format!("nothing was changed: content repeats all of {path}. Append only the new lines.");
        return Err(cause.into());
    }
    save(context, path, ["append to", "appended to"], document, &document.appended(content))
}

pub fn edit_file(arguments: &Arguments, context: &mut Context) -> Outcome {
    let replace_all = arguments.boolean("replace_all") == Some(true);
    let listed = arguments.value("edits").as_array().map_or(&[][..], Vec::as_slice);
    let mut edits: Vec<(&Value, &Value, bool)> = (listed.iter())
        .map(|edit| (&edit["old_string"], &edit["new_string"], replace_all || edit["replace_all"] == true))
        .collect();
    let flat = (arguments.value("old_string"), arguments.value("new_string"), replace_all);
    if edits.is_empty() || arguments.optional_text("old_string").is_some() && !edits.contains(&flat) {
        edits.insert(0, flat);
    }
    let path = context.readable(arguments.text("path"))?;
    if let [(old, Value::String(new), _)] = edits[..]
        && old == ""
        && file_if_any(&path)?.is_none()
    {
        return create(context, &path, new, arguments);
    }
    let bytes = load(context.gate, &path, edit::MAX_BYTES)?;
    if text::is_binary(&bytes) {
        return Err(format!("{path} is a binary file, so it cannot be edited as text.").into());
    }
    let document = decoded(&path, &bytes, arguments)?;
    let note = guess_note(&document);
    let is_plain = |new: &str| refuse_placeholder(context, &document.text, new).is_ok();
    let plain = edits
        .iter()
        .map(|(old, new, all)| old.as_str().zip(new.as_str()).filter(|(_, new)| !all && is_plain(new)));
    let plain = plain.collect::<Option<Vec<_>>>().filter(|plain| plain.len() >= MANY_EDITS);
    if let Some(edited) = plain.and_then(|plain| edit::replace_apart(&document.text, &plain)) {
        return save(context, &path, ["edit", "edited"], &document, &edited);
    }
    let mut edited = document.text.clone();
    for (index, &(old, new, all)) in edits.iter().enumerate() {
        if super::blocks::is_cancelled() {
            return Err(Failure::Cancelled);
        }
        let refusal = |cause: String| match edits.len() {
            1 => cause + &note,
            count => format!("no edit was applied. Edit {} of {count}: {cause}{note}", index + 1),
        };
        edited = apply_edit(context, &path, &edited, (old.as_str(), new.as_str()), all).map_err(refusal)?;
    }
    if edited == document.text {
        return Err("the edits undo one another, so nothing was changed.".into());
    }
    save(context, &path, ["edit", "edited"], &document, &edited)
}

fn apply_edit(
    context: &Context,
    path: &ProjectPath,
    text: &str,
    strings: (Option<&str>, Option<&str>),
    all: bool,
) -> Result<String, String> {
    let (old, new) = match strings {
        (None | Some(""), Some(new)) if text.is_empty() => return Ok(new.into()),
        (None, None) => return Err("call it as edit_file(path, old_string, new_string).".into()),
        (None | Some(""), _) => {
            return Err(format!("old_string must be the text in {path} to replace. {APPEND_HINT}"));
        }
        (_, None) => return Err("new_string is missing. To delete old_string, give an empty one.".into()),
        (Some(old), Some(new)) => (old, new),
    };
    if new.lines().count() < old.lines().count() {
        refuse_placeholder(context, text, new)?;
    }
    // Models copy lines with the numbers that they were shown.
    let bare =
        super::read::without_numbers(old).filter(|_| !text.contains(old.lines().next().unwrap_or(old)));
    let bare_new = bare.as_ref().and_then(|_| super::read::without_numbers(new));
    let (old, new) = (bare.as_deref().unwrap_or(old), bare_new.as_deref().unwrap_or(new));
    edit::replace(text, old, new, all).map_err(|miss| explain(path, text, miss))
}

fn explain(path: &ProjectPath, text: &str, miss: Miss) -> String {
    let shown = edit::as_shown(text);
    let lines: Vec<&str> = shown.lines().collect();
    let widened = |range: Range<usize>| range.start.saturating_sub(2)..range.end + 2;
    match miss {
        Miss::NotFound { nearest } => format!(
            "old_string was not found in {path}. Copy it exactly from the file. Nearest to it, {}",
            quote(&lines, widened(nearest))
        ),
        Miss::AlreadyApplied { place, nearest } => {
            let cause = if nearest.is_some() { "old_string was not found, but " } else { "" };
            let place = widened(place);
            let other = nearest.filter(|nearest| nearest.start < place.start || nearest.end > place.end);
            let other = other.map(|nearest| format!("\nNearest to old_string, {}", quote(&lines, nearest)));
            format!(
                "{cause}new_string is there already, so this edit seems already applied. In {path}, {}{}",
                quote(&lines, place),
                other.unwrap_or_default()
            )
        }
        Miss::Ambiguous(places) => {
            let mut listed = String::new();
            for &index in places.iter().take(MAX_LISTED_MATCHES) {
                let line = lines.get(index).map_or("", |line| line.trim());
                listed += &format!("\nline {}: {}", index + 1, text::shorten(line, MAX_SHOWN_LINE_BYTES));
            }
            format!(
                "old_string matches {} times in {path}, so nothing was changed. To change them all, set \
                 replace_all to true. To change one, add the text around it to old_string.{listed}",
                places.len()
            )
        }
        Miss::ChangesNothing => {
            "this edit changes nothing: new_string must differ from the text it replaces.".into()
        }
        Miss::TooLarge => {
            format!("this edit matches over {} times or adds too much. Use sh.", edit::MAX_MATCHES)
        }
    }
}

/// `lines 3-5 are:` and those lines, each after its number.
fn quote(lines: &[&str], range: Range<usize>) -> String {
    let range = range.start.min(lines.len())..range.end.min(lines.len());
    let mut quoted = match range.len() {
        0 => return "the file is empty.".into(),
        count if count == lines.len() => "the whole file is:".into(),
        1 => format!("line {} is:", range.end),
        _ => format!("lines {}-{} are:", range.start + 1, range.end),
    };
    for number in range.clone().take(MAX_SHOWN_LINES) {
        quoted += &format!("\n{}\t{}", number + 1, text::shorten(lines[number], MAX_SHOWN_LINE_BYTES));
    }
    if range.len() > MAX_SHOWN_LINES {
        quoted += &format!("\n[… {} more …]", range.len() - MAX_SHOWN_LINES);
    }
    quoted
}

/// Writes `new` as `document` was saved. `verbs` name the action in the question and in the result.
fn save(
    context: &mut Context,
    path: &ProjectPath,
    verbs: [&str; 2],
    document: &Document,
    new: &str,
) -> Outcome {
    let bytes = encode(path, document, new)?;
    let was_known = context.state.seen_files.knows(path);
    context.apply(&format!("{} {path}", verbs[0]), vec![Change::Write { path: path.clone(), bytes }])?;
    if was_known {
        context.state.seen_files.note_whole(path);
    }
    let mut result = format!("OK: {} {path}.", verbs[1]);
    if let Some(flaw) = code::broken(path.relative(), &document.text, new) {
        result += &format!(" But this broke its syntax, so mend it: {flaw}.");
    }
    if !context.gate.is_secret(path.absolute()) {
        result += &changed_places(&edit::as_shown(&document.text), &edit::as_shown(new));
    }
    Ok(result + &guess_note(document))
}

/// Makes all of the edits or none, as one change of the task. Refuses a file that has changed since it was read.
pub fn write_edits(
    gate: &mut Gate,
    caller: &mut Caller,
    summary: &str,
    edits: &[Edit],
) -> Result<(), Failure> {
    let mut changes = Vec::new();
    for edit in edits {
        let path = gate.locate(&edit.path)?;
        let (document, old) = open(gate, &path)?;
        if old != edit.before.as_deref().map(edit::as_shown) {
            return Err(format!("nothing was changed: {path} is no longer as it was read.").into());
        }
        changes.push(match &edit.after {
            Some(new) => Change::Write { bytes: encode(&path, &document, &document.rewritten(new))?, path },
            None => Change::Delete { path },
        });
    }
    gate.apply(caller, summary, changes)
}

/// A file that is to be rewritten, and its text as a model is shown it. One that does not exist has no text.
pub(super) fn open(gate: &Gate, path: &ProjectPath) -> Result<(Document, Option<String>), Failure> {
    let exists = file_if_any(path)?.is_some();
    let bytes = if exists { load(gate, path, edit::MAX_BYTES)? } else { Vec::new() };
    if text::is_binary(&bytes) {
        return Err(format!("nothing was changed: {path} is a binary file.").into());
    }
    let document = Document::decode(&bytes);
    let shown = exists.then(|| edit::as_shown(&document.text));
    Ok((document, shown))
}

pub(super) fn encode(path: &ProjectPath, document: &Document, text: &str) -> Result<Vec<u8>, String> {
    document.encode(text).map_err(|cause| {
        format!(
            "nothing was changed in {path}: {cause}. Set encoding to the file's own, or use other characters."
        )
    })
}

fn guess_note(document: &Document) -> String {
    if document.is_guessed { format!("\n[Note: {}]", source::guess_note()) } else { String::new() }
}

fn changed_places(old: &str, new: &str) -> String {
    let (old, new): (Vec<&str>, Vec<&str>) = (old.lines().collect(), new.lines().collect());
    if new.len() <= MAX_SHOWN_LINES {
        return format!(" Now {}", quote(&new, 0..new.len()));
    }
    let differences = diff::differences(&old, &new);
    let mut places = differences.chunk_by(|before, after| after.new.start - before.new.end <= 2);
    let mut shown = String::new();
    for place in places.by_ref().take(MAX_SHOWN_PLACES) {
        let with_neighbours = place[0].new.start.saturating_sub(1)..place[place.len() - 1].new.end + 1;
        shown +=
            &format!("{}Now {}", if shown.is_empty() { ' ' } else { '\n' }, quote(&new, with_neighbours));
    }
    match places.count() {
        0 => shown,
        others => format!("{shown}\n[… {} changed …]", text::counted(others, "more place")),
    }
}
