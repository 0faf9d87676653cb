//! /diff, /undo, /redo and /rewind.

use super::repl::Repl;
use super::screen::Stream;
use super::{approval, layout};
use crate::agent::{Attachment, Waypoint};
use crate::gate::is_forced;
use crate::{os, text};

type Outcome = Result<(), String>;

pub fn diff(repl: &mut Repl, number: &str) -> Outcome {
    let started = if number.is_empty() { None } else { Some(waypoint(repl, number)?.started) };
    let diff = text::diff::render(
        &repl.agent.gate().diff(started.map_or(crate::gate::Tasks::Latest(None), crate::gate::Tasks::One))?,
    );
    let diff = if diff.is_empty() { "No changes to show." } else { &diff };
    repl.console.say(diff, |stream, _, diff| approval::show_diff(diff, stream));
    Ok(())
}

pub fn undo(repl: &mut Repl, flag: &str) -> Outcome {
    let report =
        repl.agent.gate().undo(crate::gate::Tasks::Latest(None), is_forced(flag)?, &mut repl.console)?.report;
    tell(repl, "/undo", report);
    Ok(())
}

pub fn redo(repl: &mut Repl, flag: &str) -> Outcome {
    let report =
        repl.agent.gate().redo(crate::gate::Tasks::Latest(None), is_forced(flag)?, &mut repl.console)?.report;
    tell(repl, "/redo", report);
    Ok(())
}

/// Tells the user and the model.
fn tell(repl: &mut Repl, command: &str, report: String) {
    repl.console.say(report.trim_end(), Stream::line);
    repl.next.attachments.push(Attachment::result_of(command, report));
}

fn waypoint(repl: &mut Repl, number: &str) -> Result<Waypoint, String> {
    let (points, index) =
        (repl.agent.waypoints()?, number.parse().ok().and_then(|number: usize| number.checked_sub(1)));
    let point = index.and_then(|index| points.into_iter().nth(index));
    point.ok_or_else(|| format!("there is no task {number}; /rewind lists them"))
}

pub fn rewind(repl: &mut Repl, typed: &str) -> Outcome {
    let mut words: Vec<_> = typed.split_whitespace().collect();
    let force = words.pop_if(|word| *word == "--force").is_some();
    let (number, part) = match words[..] {
        [] => return list(repl),
        [number] => (number, "both"),
        [number, part @ ("files" | "conversation" | "both")] => (number, part),
        _ => return Err("usage: /rewind [N [files|conversation|both] [--force]]".into()),
    };
    let point = waypoint(repl, number)?;
    if part != "files" && point.message.is_none() {
        return Err(format!("task {number} is not in this conversation's view; try /rewind {number} files"));
    }
    if part != "conversation" {
        let report = repl.agent.gate().rewind("", point.started, force, &mut repl.console)?.report;
        tell(repl, "/rewind", report);
    }
    if part != "files" {
        repl.agent.rewind_conversation(&point);
        repl.next = Default::default();
        repl.console.say(&format!("The conversation is back before: {}", point.title), Stream::line);
    }
    Ok(())
}

fn list(repl: &mut Repl) -> Outcome {
    let row = |(index, point): (usize, Waypoint)| {
        let undone = if point.is_undone { ", undone" } else { "" };
        (
            (index + 1).to_string(),
            format!("{} ({}{undone})", point.title, text::counted(point.files.len(), "file")),
        )
    };
    let rows: Vec<_> = repl.agent.waypoints()?.into_iter().enumerate().map(row).collect();
    if rows.is_empty() {
        repl.console.say("There is no task to go back to.", Stream::paragraph);
        return Ok(());
    }
    repl.console.say(&layout::table(&rows, os::terminal::size().columns), Stream::paragraph);
    let advice = "/rewind N returns to just before task N. Add files or conversation to return only that.";
    repl.console.say(advice, Stream::paragraph);
    Ok(())
}
