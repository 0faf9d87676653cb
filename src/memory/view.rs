//! What a front end showed, as entries of the log, and showing it again.

use serde_json::{Value, json};

use crate::event::{Event, Frontend};
use crate::message::Ending;

/// `None` for an event that a later one makes redundant, such as a piece of a reply.
pub fn entry(event: Event) -> Option<Value> {
    let shown = match event {
        Event::Step { number, max } => json!(["step", number, max]),
        Event::Thought { text, .. } => json!(["thought", text]),
        Event::Model(name) => json!(["model", name]),
        Event::Notice(text) => json!(["notice", text]),
        Event::Call { id, name, arguments } => json!(["call", id, name, arguments]),
        Event::Decided { approved } => json!(["decided", approved]),
        Event::Diff(diff) => json!(["diff", diff]),
        Event::Result { id, name, text, ending } => json!(["result", id, name, text, ending.name()]),
        Event::Plan(steps) => json!(["plan", steps]),
        Event::Outcome(text) => json!(["outcome", text]),
        Event::Changed { task } => json!(["changed", task]),
        Event::Warning(text) => json!(["warning", text]),
        Event::Danger(text) => json!(["danger", text]),
        Event::Error(text) => json!(["error", text]),
        Event::Done { answer } => json!(["done", answer]),
        _ => return None,
    };
    Some(json!({"shown": shown}))
}

fn event(entry: &Value) -> Option<Event<'_>> {
    let (task, shown) = (&entry["task"], &entry["shown"]);
    if let Some(text) = task["typed"].as_str().or(task["words"].as_str()) {
        let images = task["images"].as_u64().unwrap_or(0) as usize;
        return Some(Event::Prompt { text, images, is_during_task: false });
    }
    if let Some(text) = entry["steering"].as_str() {
        return Some(Event::Prompt { text, images: 0, is_during_task: true });
    }
    let text = |index: usize| shown[index].as_str().unwrap_or_default();
    let number = |index: usize| shown[index].as_u64().unwrap_or(0);
    Some(match text(0) {
        "step" => Event::Step { number: number(1) as usize, max: number(2) as usize },
        "thought" => Event::Thought { text: text(1), streamed: false },
        "model" => Event::Model(text(1)),
        "notice" => Event::Notice(text(1)),
        "call" => Event::Call { id: text(1), name: text(2), arguments: text(3) },
        "decided" => Event::Decided { approved: shown[1] == true },
        "diff" => Event::Diff(text(1)),
        "result" => {
            Event::Result { id: text(1), name: text(2), text: text(3), ending: Ending::named(text(4))? }
        }
        "plan" => Event::Plan(text(1)),
        "outcome" => Event::Outcome(text(1)),
        "changed" => Event::Changed { task: number(1) },
        "warning" => Event::Warning(text(1)),
        "danger" => Event::Danger(text(1)),
        "error" => Event::Error(text(1)),
        "done" => Event::Done { answer: text(1) },
        _ => return None,
    })
}

/// Shows the entries again. A task whose process was killed ends as one that the user stopped.
pub fn replay(entries: &mut dyn Iterator<Item = Value>, frontend: &mut dyn Frontend) {
    let mut is_open = false;
    for entry in entries {
        let Some(event) = event(&entry) else { continue };
        match event {
            Event::Prompt { is_during_task: false, .. } if is_open => frontend.show(Event::INTERRUPTED),
            Event::Prompt { .. } => is_open = true,
            Event::Done { .. } | Event::Error(_) => is_open = false,
            _ => {}
        }
        frontend.show(event);
    }
    if is_open {
        frontend.show(Event::INTERRUPTED);
    }
}
