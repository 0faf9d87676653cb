//! apply_patch: the patch format that OpenAI's models write, and unified diffs.

use super::edit::{self, Document};
use super::{existing_file, file_if_any, load, write};
use crate::code::{self, Language};
use crate::gate::Change;
use crate::text;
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
    let refusal = |cause: String| format!("nothing was changed: {cause}");
    let body = body.ok_or(refusal(format!("a patch goes from `{BEGIN}` to `{END}`.")))?;
    let (mut changes, mut report, mut paths) = (Vec::new(), Vec::new(), Vec::new());
    let unnamed = || refusal("the patch names no file. Start a section with `*** Update File: PATH`.".into());
    for patch in code::diffs(&body.lines().collect::<Vec<_>>()).map_err(refusal)? {
        let path = context.readable(patch.path.ok_or_else(unnamed)?)?;
        if paths.contains(&path) {
            return Err(
                refusal(format!("the patch has {path} twice. Give all its hunks in one section.")).into()
            );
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
        let bytes = file_if_any(&path)?.map(|_| load(context.gate, &path, edit::MAX_BYTES)).transpose()?;
        if bytes.as_deref().is_some_and(text::is_binary) {
            return Err(refusal(format!("{path} is a binary file.")).into());
        }
        let document = Document::decode(bytes.as_deref().unwrap_or_default());
        let old = edit::as_shown(&document.text);
        let new = patch.apply(bytes.is_some().then_some(&old), Language::of(path.relative()), &[]);
        let new =
            new.map_err(|cause| format!("nothing was changed. In {path}: {cause}"))?.unwrap_or_default();
        let fault =
            code::broken(path.relative(), &old, &new).map(|fault| format!(", which broke it: {fault}"));
        report.push(format!(
            "{} {path}{}",
            if patch.creates { "created" } else { "edited" },
            fault.unwrap_or_default()
        ));
        changes.push(Change::Write {
            bytes: write::encode(&path, &document, &document.rewritten(&new))?,
            path: path.clone(),
        });
        if let Some(to) = patch.moves_to {
            let to = context.gate.locate(to)?;
            if file_if_any(&to)?.is_some() {
                return Err(refusal(format!("{to} exists. Update it, or delete it first.")).into());
            }
            report.push(format!("moved it to {to}"));
            changes.push(Change::Move { from: path, to });
        }
    }
    if changes.is_empty() {
        return Err(unnamed().into());
    }
    context.apply("apply the patch", changes)?;
    Ok(format!("OK: {}.", report.join("; ")))
}
