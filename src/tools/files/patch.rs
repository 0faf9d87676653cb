//! apply_patch: the patch format that OpenAI's models write, and the hunks of any diff.

use super::edit::{self, Document, Miss};
use super::{file_if_any, load, write};
use crate::code;
use crate::gate::{Change, Failure, ProjectPath};
use crate::tools::{Arguments, Context, Outcome};

const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";

#[derive(Default)]
pub struct Hunk {
    /// What follows `@@`: in this format, a line that stands somewhere above the hunk.
    anchor: String,
    pub old: String,
    pub new: String,
}

/// The hunks of a diff's lines. Line numbers are ignored, since models cannot count.
pub fn hunks<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<Hunk> {
    let (mut hunks, mut hunk) = (Vec::new(), Hunk::default());
    for line in lines {
        if let Some(anchor) = line.strip_prefix("@@") {
            hunks
                .push(std::mem::replace(&mut hunk, Hunk { anchor: anchor.trim().into(), ..Hunk::default() }));
            continue;
        }
        let text = [line.strip_prefix(['-', '+', ' ']).unwrap_or(line), "\n"];
        if !line.starts_with('+') {
            hunk.old.extend(text);
        }
        if !line.starts_with('-') {
            hunk.new.extend(text);
        }
    }
    hunks.push(hunk);
    hunks.retain(|hunk| hunk.old != hunk.new);
    hunks
}

/// The patch in a shell line such as `apply_patch <<'EOF'`, for which no program exists.
pub fn patch_in(line: &str) -> Option<&str> {
    let (start, end) = (line.find(BEGIN)?, line.rfind(END)? + END.len());
    let is_alone = line[end..].split_whitespace().count() <= 1;
    line.get(start..end).filter(|_| line.trim_start().starts_with("apply_patch") && is_alone)
}

pub fn apply_patch(arguments: &Arguments, context: &mut Context) -> Outcome {
    apply(arguments.text("input"), context)
}

pub fn apply(patch: &str, context: &mut Context) -> Outcome {
    let body = patch.split_once(BEGIN).and_then(|(_, rest)| rest.rsplit_once(END));
    let (body, _) = body.ok_or(format!("nothing was changed: a patch goes from `{BEGIN}` to `{END}`."))?;
    let (mut changes, mut report, mut paths) = (Vec::new(), Vec::new(), Vec::new());
    let mut sections =
        body.split("\n*** ").skip(1).filter(|section| !section.starts_with("End of File")).peekable();
    while let Some(section) = sections.next() {
        let (header, mut lines) = section.split_once('\n').unwrap_or((section, ""));
        let (action, name) = header.split_once(": ").unwrap_or((header, "."));
        let path = context.readable(name.trim())?;
        if paths.contains(&path) {
            return Err(format!(
                "nothing was changed: the patch has {path} twice. Give all its hunks in one section."
            )
            .into());
        }
        paths.push(path.clone());
        match action {
            "Add File" => {
                refuse_existing(&path)?;
                let text: String = hunks(lines.lines()).into_iter().map(|hunk| hunk.new).collect();
                report.push(format!("created {path}"));
                changes.push(Change::Write { path, bytes: text.into() });
            }
            "Delete File" => {
                super::existing_file(context.gate, &path)?;
                report.push(format!("deleted {path}"));
                changes.push(Change::Delete { path });
            }
            "Update File" => {
                let mut target = None;
                if let Some(next) = sections.next_if(|next| next.starts_with("Move to: ")) {
                    let (header, rest) = next.split_once('\n').unwrap_or((next, ""));
                    (target, lines) = (Some(context.gate.locate(header["Move to: ".len()..].trim())?), rest);
                }
                let document = Document::decode(&load(context.gate, &path, edit::MAX_BYTES)?);
                let text = updated(&path, &document, lines)?;
                let flaw = code::broken(path.relative(), &document.text, &text);
                report.push(format!(
                    "edited {path}{}",
                    flaw.map(|flaw| format!(", which broke it: {flaw}")).unwrap_or_default()
                ));
                changes.push(Change::Write {
                    path: path.clone(),
                    bytes: write::encode(&path, &document, &text)?,
                });
                if let Some(to) = target {
                    refuse_existing(&to)?;
                    report.push(format!("moved it to {to}"));
                    changes.push(Change::Move { from: path, to });
                }
            }
            _ => {
                return Err(format!(
                    "nothing was changed: `*** {header}` is not Add File, Update File or Delete File."
                )
                .into());
            }
        }
    }
    if changes.is_empty() {
        return Err(
            "nothing was changed: the patch names no file. Start a section with `*** Update File: PATH`."
                .into(),
        );
    }
    context.apply("apply the patch", changes)?;
    Ok(format!("OK: {}.", report.join("; ")))
}

fn refuse_existing(path: &ProjectPath) -> Result<(), Failure> {
    match file_if_any(path)? {
        Some(_) => Err(format!("nothing was changed: {path} exists. Update it, or delete it first.").into()),
        None => Ok(()),
    }
}

fn updated(path: &ProjectPath, document: &Document, lines: &str) -> Result<String, Failure> {
    let mut text = document.text.clone();
    for hunk in hunks(lines.lines()) {
        let start = text.find(&hunk.anchor).map(|at| text[..at].rfind('\n').map_or(0, |end| end + 1));
        let (before, rest) = text.split_at(start.unwrap_or(0));
        if hunk.old.is_empty() {
            let anchor_line =
                rest.split_inclusive('\n').next().filter(|_| start.is_some() && !hunk.anchor.is_empty());
            let (mut above, below) = (document.clone(), &rest[anchor_line.map_or(rest.len(), str::len)..]);
            above.text = text[..text.len() - below.len()].into();
            text = above.appended(&hunk.new) + below;
            continue;
        }
        let edited = match edit::replace(rest, &hunk.old, &hunk.new, false) {
            // The anchor says that the first match after it is meant.
            Err(Miss::Ambiguous(places)) if start.is_some() && !hunk.anchor.is_empty() => {
                let (near, far) =
                    rest.split_at(rest.split_inclusive('\n').take(places[1]).map(str::len).sum());
                edit::replace(near, &hunk.old, &hunk.new, false).map(|near| near + far)
            }
            edited => edited,
        };
        let explain = |miss| format!("nothing was changed: {}", write::explain(path, rest, miss));
        text = [before, &edited.map_err(explain)?].concat();
    }
    Ok(text)
}
