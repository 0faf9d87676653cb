//! The one-shot run for scripts: piped input goes in, and only the answer comes out.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use super::screen::{self, Device, Stream};
use super::{Console, commands};
use crate::agent::commands::Reply;
use crate::agent::{Agent, Attachment, Stop, Task};
use crate::event::{Event, Frontend};
use crate::message::Image;
use crate::os::cancel;
use crate::os::terminal::{self, Input};
use crate::text;

/// How long a pipe may stay silent before it is taken for one that nobody writes to.
const FIRST_BYTE_WAIT: Duration = Duration::from_secs(3);
const MAX_PIPED_BYTES: usize = 16 << 20;

/// Attaches piped input, runs the task, and prints the answer. Gives whether it succeeded; an error is wrong usage.
pub fn one_shot(agent: &mut Agent, mut task: Task, console: &mut Console) -> Result<bool, String> {
    expand_command(agent, &mut task, console)?;
    if console.settings.wait_for_stdin || !std::io::stdin().is_terminal() {
        let piped = read_piped(console);
        attach(&piped, &mut task, console);
    }
    if cancel::requested() {
        console.show(Event::INTERRUPTED);
        return Ok(false);
    }
    let report = console.run(agent, task);
    let Stop::Answered(answer) = report.stop else { return Ok(false) };
    if !console.settings.json {
        match Stream::Out.device() {
            Device::Pipe => super::print(&format!("{}\n", answer.trim_end_matches('\n'))),
            _ => console.write_reply(&answer),
        }
    }
    Ok(!report.lacked_consent)
}

/// A prompt may be one of the user's own commands, a skill or an MCP prompt, but no other slash command.
fn expand_command(agent: &mut Agent, task: &mut Task, console: &mut Console) -> Result<(), String> {
    let (name, _) = text::words::split_word(&task.text);
    if commands::is_built_in(name) && name != "/skill" {
        let advice = "start rsagent without a prompt, and type it there";
        return Err(format!("{name} works in a conversation; {advice}"));
    }
    if let Some(reply) = commands::run(agent, &task.text, console).transpose()? {
        let Reply::Send(message) = reply else {
            return Err(format!("add the task: rsagent \"{} TASK\"", task.text));
        };
        task.text = message;
    }
    Ok(())
}

fn read_piped(console: &mut Console) -> Vec<u8> {
    let (mut piped, start) = (Vec::new(), Instant::now());
    let (is_typed, waits) = (std::io::stdin().is_terminal(), console.settings.wait_for_stdin);
    if !is_typed {
        console.show(Event::Waiting("reading stdin"));
    }
    let mut warn = |text: String| console.show(Event::Warning(&text));
    while !cancel::tick() {
        match terminal::read((!is_typed).then_some(cancel::SLICE)) {
            Input::Bytes(bytes) => piped.extend(bytes),
            Input::Closed => break,
            _ => {}
        }
        if piped.is_empty() && !waits && start.elapsed() >= FIRST_BYTE_WAIT {
            let advice = "pass --stdin to wait for it, or </dev/null to skip it at once";
            warn(format!("stdin was silent for {} s and is skipped; {advice}", FIRST_BYTE_WAIT.as_secs()));
            break;
        }
        if piped.len() > MAX_PIPED_BYTES {
            warn(format!("only the first {} MiB of stdin are read; filter it first", MAX_PIPED_BYTES >> 20));
            break;
        }
    }
    screen::end_wait();
    piped
}

fn attach(piped: &[u8], task: &mut Task, console: &mut Console) {
    if text::is_binary(piped) {
        match Image::from_bytes(piped) {
            Ok(image) => task.images.push(image),
            Err(cause) => console.show(Event::Warning(&format!("stdin is not text and is skipped: {cause}"))),
        }
        return;
    }
    if text::is_guessed(piped) {
        let warning = format!("stdin: {}. If that is wrong, pipe it through iconv.", text::GUESS);
        console.show(Event::Warning(&warning));
    }
    let text = text::decode(piped).into_owned();
    if task.text.trim().is_empty() {
        (task.text, task.is_piped) = (text, true);
    } else if !text.trim().is_empty() {
        task.attachments.push(Attachment { name: "stdin".into(), text });
    }
}
