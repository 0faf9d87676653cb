//! apply_patch: the patch format that OpenAI's models write, and unified diffs.

use super::{existing_file, file_if_any, write};
use crate::code::{self, Language};
use crate::gate::{Change, Failure, ProjectPath};
use crate::tools::{Arguments, Context, Outcome};

const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";

/// The patch in a shell line such as `apply_patch <<'EOF'`, for which no program exists.
pub fn patch_in(line: &str) -> Option<&str> {
    let (start, end) = (line.find(BEGIN)?, line.rfind(END)? + END.len());
    let is_alone = line[end..].split_whitespace().count() <= 1;
    line.get(start..end).filter(|_| line.trim_start().starts_with("apply_patch") && is_alone)
}

pub fn apply_patch(arguments: &Arguments, context: &mut Context) -> Outcome {
    apply(arguments.text("input"), context)
}

pub fn apply(input: &str, context: &mut Context) -> Outcome {
    let body = match input.split_once(BEGIN) {
        Some((_, rest)) => rest.rsplit_once(END).map(|(body, _)| body.trim_start()),
        None => Some(input).filter(|input| input.contains("+++ ")),
    };
    let refusal = |cause: String| Failure::Error(format!("nothing was changed: {cause}"));
    let body = body.ok_or(refusal(format!("a patch goes from `{BEGIN}` to `{END}`.")))?;
    let (mut changes, mut report, mut paths) = (Vec::new(), Vec::new(), Vec::new());
    // A second change of one file would silently undo the first.
    let mut claim = |path: &ProjectPath| {
        if paths.contains(path) {
            return Err(refusal(format!("the patch has {path} twice. Give all its hunks in one section.")));
        }
        paths.push(path.clone());
        Ok(())
    };
    for patch in code::diffs(&body.lines().collect::<Vec<_>>()).map_err(refusal)? {
        let unnamed = "the patch names no file. Start a section with `*** Update File: PATH`.";
        let name = patch.path.ok_or_else(|| refusal(unnamed.into()))?;
        // Text changes in the file that a link leads to, but it is the link that is moved or deleted.
        let (path, entry) = (context.readable(name)?, context.gate.locate_entry(name)?);
        claim(&path)?;
        if !patch.creates {
            existing_file(context.gate, &path)?;
        }
        if patch.changes_text() {
            let (document, old) = write::open(context.gate, &path)?;
            let new = patch.apply(old.as_deref(), Language::of(path.relative()), &[]);
            let new =
                new.map_err(|cause| format!("nothing was changed. In {path}: {cause}"))?.unwrap_or_default();
            let done = if patch.creates { "created" } else { "edited" };
            report.push(match code::broken(path.relative(), &old.unwrap_or_default(), &new) {
                Some(fault) => format!("{done} {path}, which broke it: {fault}"),
                None => format!("{done} {path}"),
            });
            let bytes = write::encode(&path, &document, &document.rewritten(&new))?;
            changes.push(Change::Write { path, bytes });
        }
        if patch.deletes {
            report.push(format!("deleted {entry}"));
            changes.push(Change::Delete { path: entry });
        } else if let Some(to) = patch.moves_to {
            let to = context.gate.locate(to)?;
            if file_if_any(&to)?.is_some() {
                return Err(refusal(format!("{to} exists. Update it, or delete it first.")));
            }
            claim(&to)?;
            report.push(format!("moved {entry} to {to}"));
            changes.push(Change::Move { from: entry, to });
        }
    }
    if changes.is_empty() {
        return Err(refusal(
            "the patch holds no change. Start a removed line with `-`, and a new one with `+`.".into(),
        ));
    }
    context.apply("apply the patch", changes)?;
    Ok(format!("OK: {}.", report.join("; ")))
}
