//! The question before an action, and the user's answer.

use std::time::Duration;

use super::editor::{Editor, Entry};
use super::keys;
use super::screen::{BOLD, CYAN, DIM, GREEN, PLAIN, RED, Stream, YELLOW};
use super::width;
use crate::event::{Approval, Consent};
use crate::os::{cancel, terminal};

/// Someone who is typing when a question comes must pause this long before a key counts.
const TYPING_PAUSE: Duration = Duration::from_millis(500);
/// The rows that the choices and the prompt may take.
const QUESTION_ROWS: usize = 4;

/// Also gives whether an "always" is to be kept for the project. `typing` has the line being written meanwhile.
pub fn ask(approval: &Approval, stream: Stream, mut typing: Option<&mut Editor>) -> (Consent, bool) {
    let mut editor = Editor::new("Allow? ");
    stream.line(YELLOW, &format!("{} needs your consent:", approval.tool));
    // The diff comes first, so that a long one cannot push the summary off the screen.
    show_diff(&crate::text::diff::render(approval.diffs), stream);
    stream.line(BOLD, &format!("{}\n", approval.summary));
    let size = terminal::size();
    let rows_of = |line: &str| width::of(&line.replace('\t', "        ")) / size.columns + 1;
    if approval.summary.lines().map(rows_of).sum::<usize>() + QUESTION_ROWS > size.rows {
        stream.paragraph(YELLOW, "This is taller than the window: scroll up to read all of it.");
    }
    set_keys_aside(typing.as_deref_mut());
    let can_keep = approval.always.is_some_and(|scope| crate::gate::can_be_kept(scope, approval.tool));
    let always = approval.always.map(|scope| format!(", a = always for {scope}")).unwrap_or_default();
    let keep = if can_keep { ", p = the same, and kept for this project" } else { "" };
    let choices = format!("y = yes, n [reason] = no{always}{keep}");
    loop {
        let draft = typing.as_deref_mut().filter(|typing| typing.has_draft());
        if draft.is_some() {
            stream.paragraph(DIM, "Your unfinished message is kept.");
        }
        stream.paragraph(DIM, &choices);
        let Entry::Line(answer) = editor.read() else { return (Consent::No(String::new()), false) };
        if can_keep && answer.trim().eq_ignore_ascii_case("p") {
            return (Consent::Always, true);
        }
        match (understand(&answer, approval.always.is_some()), draft) {
            // The user had not noticed the question, and has finished the message.
            (understood, Some(draft)) if understood.is_none() || answer.is_empty() => {
                draft.queue_line(&answer)
            }
            (Some(consent), _) => return (consent, false),
            (None, _) => {}
        }
    }
}

/// No key that was pressed before a question may answer it.
pub fn set_keys_aside(typing: Option<&mut Editor>) {
    if let Some(typing) = typing {
        return typing.await_pause(TYPING_PAUSE);
    }
    let mut linger = Duration::ZERO;
    while keys::discard(linger) && !cancel::requested() {
        linger = TYPING_PAUSE;
    }
}

/// `None` for an answer that is unclear, such as "yes, but…".
fn understand(answer: &str, offers_always: bool) -> Option<Consent> {
    let answer = answer.trim();
    let (word, reason) = answer.split_once([' ', ',', ':']).unwrap_or((answer, ""));
    match (word.to_ascii_lowercase().as_str(), reason.trim()) {
        ("y" | "yes", "") => Some(Consent::Yes),
        ("a" | "always", "") if offers_always => Some(Consent::Always),
        ("" | "n" | "no", reason) => Some(Consent::No(reason.into())),
        _ => None,
    }
}

pub fn show_diff(diff: &str, stream: Stream) {
    for line in diff.split_terminator('\n') {
        let style = match line.as_bytes() {
            [b'+', ..] => GREEN,
            [b'-', ..] => RED,
            [b'@', b'@', ..] => CYAN,
            _ => PLAIN,
        };
        let names_a_file = line.starts_with("--- a/") || line.starts_with("+++ b/");
        stream.line(if names_a_file { BOLD } else { style }, line);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_yes_approves() {
        assert_eq!(understand(" Y ", false), Some(Consent::Yes));
        assert_eq!(understand("always", true), Some(Consent::Always));
        assert_eq!(understand("", true), Some(Consent::No(String::new())));
        assert_eq!(understand("no, use tabs", true), Some(Consent::No("use tabs".into())));
        for unclear in ["yes but keep it", "a", "yy", "now what"] {
            assert_eq!(understand(unclear, false), None);
        }
    }
}
