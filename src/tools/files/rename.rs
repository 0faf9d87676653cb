//! rename_symbol: a definition and its references get another name, as one change.

use super::edit::Document;
use super::{MAX_SOURCE_BYTES, load, write};
use crate::code::{self, Edit, is_word_letter};
use crate::gate::{Change, Gate};
use crate::text::counted;
use crate::tools::{Arguments, Context, Outcome};

const MAX_FILES: usize = 500;

/// The edits that rename `old`, such as `total` or `Cart.total`. `scope` holds the files or folders whose
/// definition is meant, and is empty for the whole project.
pub fn renamed(gate: &Gate, old: &str, new: &str, scope: &[String]) -> Result<Vec<Edit>, String> {
    let [name, new] = [old, new].map(code::own_name);
    let is_name =
        |name: &str| name.starts_with(|first: char| !first.is_numeric()) && name.chars().all(is_word_letter);
    if name == new || !is_name(name) || !is_name(new) {
        return Err(
            "give two different names of letters, digits and _. To rename a file, call move_file.".into()
        );
    }
    let paths = super::walk::files_with_word(gate, name);
    if paths.len() > MAX_FILES {
        return Err(format!("{name} is in over {MAX_FILES} files, which is too many to rename in."));
    }
    let read = |path: String| {
        let bytes = load(gate, &gate.locate(&path).ok()?, MAX_SOURCE_BYTES).ok()?;
        Some((path, Document::decode(&bytes).text))
    };
    let files: Vec<(String, String)> = paths.into_iter().filter_map(read).collect();
    let holds = |place: &str, path: &str| {
        place == "." || format!("{path}/").starts_with(&format!("{}/", place.trim_end_matches('/')))
    };
    let is_in_scope = |path: &str| scope.is_empty() || scope.iter().any(|place| holds(place, path));
    let changed = code::renamed(&files, old, new, &is_in_scope)?;
    if changed.is_empty() {
        return Err(format!("no file there has the name {old}, so nothing was changed."));
    }
    let edit = |(index, after): (usize, String)| Edit {
        path: files[index].0.clone(),
        before: Some(files[index].1.clone()),
        after: Some(after),
    };
    Ok(changed.into_iter().map(edit).collect())
}

pub fn rename_symbol(arguments: &Arguments, context: &mut Context) -> Outcome {
    let (old, new) = (arguments.text("old_name"), arguments.text("new_name"));
    let scope = context.gate.locate(arguments.optional_text("path").unwrap_or("."))?;
    let name = code::own_name(old);
    let (mut changes, mut report, mut left) = (Vec::new(), Vec::new(), 0);
    for edit in renamed(context.gate, old, new, &[scope.relative().into()])? {
        let path = context.gate.locate(&edit.path)?;
        let (document, after) =
            (Document::decode(&load(context.gate, &path, MAX_SOURCE_BYTES)?), edit.after.unwrap_or_default());
        let [was, is] = [&document.text, &after].map(|text| code::word_places(text, name).count());
        left += is;
        report.push(format!("{path} ({})", counted(was.saturating_sub(is), "place")));
        changes.push(Change::Write { bytes: write::encode(&path, &document, &after)?, path });
    }
    context.apply(&format!("rename {old} to {new} in {}", counted(changes.len(), "file")), changes)?;
    let note = if left > 0 {
        format!(" The word stays in {} there, where it seems to mean something else.", counted(left, "place"))
    } else {
        String::new()
    };
    Ok(format!("OK: renamed {old} to {new} in {}.{note}", report.join(", ")))
}
