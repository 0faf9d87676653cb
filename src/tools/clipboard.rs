//! read_clipboard and write_clipboard.

use std::time::Duration;

use super::{Arguments, Context, Group, Kind, Outcome, Tool, required};
use crate::gate::{Effect, Failure};
use crate::os::clipboard::{self, HOW_TO_INSTALL, MAX_TERMINAL_BYTES};
use crate::os::process::{self, End};
use crate::text;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_READ_BYTES: usize = 512_000;
/// What xclip and wl-paste say, as they fail, of a clipboard without text.
const EMPTY_SIGNS: [&str; 5] =
    ["not available", "Nothing is copied", "No selection", "No suitable type", "no owner"];
const EMPTY: &str = "[The clipboard holds no text]";

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "read_clipboard",
        group: Group::Clipboard,
        about: "Read the clipboard's text",
        parameters: &[],
        effect: Effect::Reads,
        run: read_clipboard,
        ..Tool::USUAL
    },
    Tool {
        name: "write_clipboard",
        group: Group::Clipboard,
        about: "Put text on the clipboard",
        parameters: &[required("content", Kind::Text, "")],
        effect: Effect::ActsOutside,
        run: write_clipboard,
        ..Tool::USUAL
    },
];

fn read_clipboard(_: &Arguments, context: &mut Context) -> Outcome {
    let mut first_problem = None;
    for helper in clipboard::helpers() {
        let Some(command) = clipboard::command(helper.paste) else { continue };
        let problem = match process::run(command, b"", TIMEOUT, MAX_READ_BYTES + 1) {
            Ok(finished) if finished.end == End::Exited(0) => {
                return Ok(shown(&finished.stdout, context.output_limit.min(MAX_READ_BYTES)));
            }
            Ok(finished) => match text::decode(&finished.stderr).trim() {
                complaint if EMPTY_SIGNS.iter().any(|sign| complaint.contains(sign)) => {
                    return Ok(EMPTY.into());
                }
                complaint => format!("{} {}", describe(finished.end)?, text::shorten(complaint, 200)),
            },
            Err(error) => format!("cannot start: {error}."),
        };
        first_problem.get_or_insert(format!("{} {problem}", helper.paste[0]));
    }
    Err(unavailable(first_problem))
}

fn shown(bytes: &[u8], limit: usize) -> String {
    let pasted = text::decode(bytes);
    if bytes.is_empty() || text::is_binary(bytes) {
        EMPTY.into()
    } else if pasted.len() <= limit {
        pasted.into()
    } else {
        format!("{}\n[The rest is cut. Ask the user to save it to a file.]", text::head(&pasted, limit))
    }
}

fn write_clipboard(arguments: &Arguments, context: &mut Context) -> Outcome {
    let content = arguments.text("content");
    context.consent(Effect::ActsOutside, &format!("Put this on the clipboard:\n{content}"))?;
    let size = text::counted(content.chars().count(), "character");
    let mut first_problem = None;
    for helper in clipboard::helpers().filter(|helper| helper.reaches_the_user()) {
        let Some(command) = clipboard::command(helper.copy) else { continue };
        let problem = match process::run_leaving_background(command, content.as_bytes(), TIMEOUT) {
            Ok(End::Exited(0)) => return Ok(format!("OK: copied {size} to the clipboard.")),
            Ok(end) => describe(end)?,
            Err(error) => format!("cannot start: {error}."),
        };
        first_problem.get_or_insert(format!("{} {problem}", helper.copy[0]));
    }
    if !clipboard::is_over_ssh() {
        return Err(unavailable(first_problem));
    }
    if content.len() > MAX_TERMINAL_BYTES {
        return Err(format!(
            "over SSH the clipboard takes {MAX_TERMINAL_BYTES} bytes at most. Write a file."
        )
        .into());
    }
    clipboard::copy_through_terminal(content).map_err(|error| {
        format!("over SSH the clipboard needs a terminal (`ssh -t`) or a display: {error}")
    })?;
    Ok(format!("OK: sent {size} to the terminal's clipboard (OSC 52), which the terminal must allow."))
}

fn describe(end: End) -> Result<String, Failure> {
    match end {
        End::Cancelled => Err(Failure::Cancelled),
        End::TimedOut => Ok(format!("did not answer in {} s.", TIMEOUT.as_secs())),
        End::Exited(code) => Ok(format!("failed with exit code {code}.")),
    }
}

fn unavailable(problem: Option<String>) -> Failure {
    match problem {
        Some(problem) => {
            format!("{}\nThe clipboard needs a desktop session with a display.", problem.trim_end())
        }
        None => format!("no clipboard program was found. {HOW_TO_INSTALL}."),
    }
    .into()
}
