//! apply_patch: the patch format that OpenAI's models write, and unified diffs.

use super::{existing_file, file_if_any, write};
use crate::code::{self, Language};
use crate::gate::{Change, Failure};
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
    let unnamed = || refusal("the patch names no file. Start a section with `*** Update File: PATH`.".into());
    for patch in code::diffs(&body.lines().collect::<Vec<_>>()).map_err(refusal)? {
        let path = context.readable(patch.path.ok_or_else(unnamed)?)?;
        if paths.contains(&path) {
            return Err(refusal(format!("the patch has {path} twice. Give all its hunks in one section.")));
        }
        paths.push(path.clone());
        if !patch.creates {
            existing_file(context.gate, &path)?;
        }
        if patch.deletes {
            report.push(format!("deleted {path}"));
            changes.push(Change::Delete { path });
            continue;
        }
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
        changes.push(Change::Write { path: path.clone(), bytes });
        if let Some(to) = patch.moves_to {
            let to = context.gate.locate(to)?;
            if file_if_any(&to)?.is_some() {
                return Err(refusal(format!("{to} exists. Update it, or delete it first.")));
            }
            report.push(format!("moved it to {to}"));
            changes.push(Change::Move { from: path, to });
        }
    }
    if changes.is_empty() {
        return Err(unnamed());
    }
    context.apply("apply the patch", changes)?;
    Ok(format!("OK: {}.", report.join("; ")))
}
