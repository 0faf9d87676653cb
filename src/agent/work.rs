//! The loop: ask the model, run its calls, and review its answer. It prints nothing.
//!
//! `ask` goes down to `llm`, and `run_call` to the door of `tools`. What `work` gives goes to `review::close`.

use super::progress::Verdict;
use super::{Job, Protocol, Stop, Task, after_call, ask, begin, review, solving};
use crate::event::{Event, Frontend};
use crate::message::{Message, NOTE, Role, ToolCall};

/// The answer, or why there is none.
pub fn work(job: &mut Job, task: Task) -> Result<String, Stop> {
    let (request, mut max) = (task.text.clone(), job.workspace.behaviour.max_steps);
    let attachments = begin::begin(job, task)?;
    let has_pictures = job.conversation.messages.last().is_some_and(|last| !last.images.is_empty());
    if job.conversation.protocol == Protocol::Solver
        && !has_pictures
        && let Some(answer) = solving::solve(job, &request, &attachments)?
    {
        return Ok(answer);
    }
    for number in 1.. {
        if number > max {
            if !job.frontend.allows_more_steps(max) {
                break;
            }
            max += job.workspace.behaviour.max_steps;
        }
        stop_if_cancelled(job)?;
        show_pictures(job)?;
        begin::steer(job)?;
        job.frontend.show(Event::Step { number, max });
        let reply = ask::ask(job, &request)?;
        let calls = &reply.message.calls;
        if !reply.message.text.is_empty() || !calls.is_empty() {
            job.conversation.push(reply.message.clone());
        }
        let edited: Vec<String> = calls.iter().flat_map(|call| run_call(job, call)).collect();
        after_call::check_edits(job, &edited);
        let verdict =
            if calls.is_empty() { review::review(job, &reply) } else { job.progress.check_for_a_loop() };
        stop_if_cancelled(job)?;
        match verdict {
            Verdict::GoOn => {}
            Verdict::Tell(note) => job.conversation.push_note(&note),
            // The user has written more meanwhile, so the task goes on.
            Verdict::Accept(_) if begin::steer(job)? => {}
            Verdict::Accept(answer) => return Ok(answer),
            Verdict::GiveUp(reason) => return Err(Stop::Unfinished(reason)),
        }
    }
    Err(Stop::Unfinished(format!("stopped after {max} steps without an answer; allow more with --max-steps")))
}

fn stop_if_cancelled(job: &Job) -> Result<(), Stop> {
    if job.frontend.cancelled() { Err(Stop::Cancelled) } else { Ok(()) }
}

/// A tool's result cannot hold a picture, so those that were read follow in a message of their own.
fn show_pictures(job: &mut Job) -> Result<(), String> {
    let images = std::mem::take(&mut job.conversation.tools.pictures);
    if images.is_empty() {
        return Ok(());
    }
    begin::push(job, Message { images, ..Message::new(Role::User, format!("{NOTE}What you read:")) })
}

/// Gives the files that a file tool has left changed.
fn run_call(job: &mut Job, call: &ToolCall) -> Vec<String> {
    let Job { workspace, conversation, progress, frontend } = job;
    let entry = workspace.toolbox.find(&call.name);
    let name = entry.as_ref().map_or(&call.name, |entry| &entry.name);
    let call = &ToolCall { name: name.clone(), ..call.clone() };
    let fault = call.fault.clone().or_else(|| progress.refusal(call));
    let checked = ToolCall { fault, ..call.clone() };
    conversation.tools.is_models_call = true;
    let result = workspace.call(&checked, &mut conversation.tools, frontend);
    conversation.tools.is_models_call = false;
    let effects = std::mem::take(&mut frontend.effects);
    let warning = progress.note_call(call, entry.as_ref(), &result, &effects);
    conversation.push(result);
    if let Some(warning) = warning {
        conversation.hint(&warning);
    }
    after_call::follow_up(job, call, entry.as_ref());
    effects.edited
}
