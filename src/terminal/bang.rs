//! `!command`: the user's own shell line, run without asking and shown as it goes.

use std::time::{Duration, Instant};

use super::Console;
use super::screen::{self, PLAIN, Stream};
use crate::agent::{Agent, Attachment};
use crate::os::process::{self, Activity, Child, End};
use crate::text;

const TIMEOUT: Duration = Duration::from_secs(3600);
/// How much of the output's end is attached to the next message.
const MAX_KEPT_BYTES: usize = 256 << 10;

/// Attaches the output to the next message, unless Ctrl-C has stopped the command.
pub fn run(agent: &mut Agent, line: &str, console: &mut Console) -> Result<(), String> {
    if line.is_empty() {
        return Err("usage: !COMMAND".into());
    }
    let mut child = Child::spawn(process::shell(line), None)
        .map_err(|error| format!("cannot start the shell: {error}"))?;
    child.close_input();
    screen::wait("running", None);
    let deadline = Instant::now() + TIMEOUT;
    let (mut unshown, mut kept, mut cut_bytes) = (Vec::new(), String::new(), 0);
    let mut show = |bytes: Vec<u8>| {
        let output = text::decode_piece(&bytes).replace("\r\n", "\n");
        if !console.settings.json {
            Stream::Out.write(PLAIN, &output);
        }
        kept += &output;
        let excess = kept.len() - text::tail(&kept, MAX_KEPT_BYTES).len();
        kept.drain(..excess);
        cut_bytes += excess;
    };
    let end = loop {
        match child.next(deadline) {
            Activity::Stdout(bytes) | Activity::Stderr(bytes) => unshown.extend(bytes),
            Activity::Ended(end) => break end,
        }
        // Half a character, or the first half of a CRLF, waits for the rest.
        let half_character = unshown.utf8_chunks().last().map_or(0, |last| last.invalid().len());
        let whole = unshown.len() - half_character - usize::from(unshown.ends_with(b"\r"));
        show(unshown.drain(..whole).collect());
    };
    show(unshown);
    screen::end_wait();
    let outcome = match end {
        End::Cancelled => return Ok(()),
        End::TimedOut => format!("stopped after {} minutes", TIMEOUT.as_secs() / 60),
        End::Exited(code) => format!("exit status {code}"),
    };
    console.note(&format!("{outcome}; attached to your next message"));
    let cut = if cut_bytes == 0 { String::new() } else { format!("[… {cut_bytes} bytes cut …]\n") };
    let text = format!("{cut}{}\n[{outcome}]", kept.trim_end());
    agent.attach(Attachment { name: format!("output of `{line}`"), text });
    Ok(())
}
