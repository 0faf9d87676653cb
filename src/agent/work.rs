//! The loop: ask the model, run its calls, and review its answer. It prints nothing.

use super::conversation::NOTE;
use super::progress::{Job, Verdict, Watcher};
use super::{Stop, Task, ask, begin, briefing, review};
use crate::event::Event;
use crate::message::{Ending, Message, Role, ToolCall, Work};
use crate::tools::AgentRequest;

pub fn work(job: &mut Job, task: Task) -> Result<Stop, String> {
    let (request, mut max) = (task.text.clone(), job.workspace.behaviour.max_steps);
    begin::begin(job, task)?;
    for number in 1.. {
        if number > max {
            if !job.frontend.allows_more_steps(max) {
                break;
            }
            max += job.workspace.behaviour.max_steps;
        }
        if job.frontend.cancelled() {
            return Ok(Stop::Cancelled);
        }
        show_pictures(job)?;
        begin::steer(job);
        job.frontend.show(Event::Step { number, max });
        let reply = match ask::ask(job.workspace, job.conversation, &request, job.frontend) {
            Ok(reply) => reply,
            Err(stop) => return Ok(stop),
        };
        let calls = &reply.message.calls;
        if !reply.message.text.is_empty() || !calls.is_empty() {
            job.conversation.push(reply.message.clone(), job.frontend);
        }
        for call in calls {
            run_call(job, call);
        }
        let verdict =
            if calls.is_empty() { review::review(job, &reply) } else { job.progress.check_for_a_loop() };
        match verdict {
            _ if job.frontend.cancelled() => return Ok(Stop::Cancelled),
            Verdict::GoOn => {}
            Verdict::Tell(note) => job.conversation.push_note(&note, job.frontend),
            Verdict::Stop(Stop::Answered(_)) if begin::steer(job) => {}
            Verdict::Stop(stop) => return Ok(stop),
        }
    }
    Ok(Stop::Unfinished(format!("stopped after {max} steps without an answer; allow more with --max-steps")))
}

/// A tool's result cannot hold a picture, so those that were read follow in a message of their own.
fn show_pictures(job: &mut Job) -> Result<(), String> {
    let images = std::mem::take(&mut job.conversation.tools.pictures);
    if !images.is_empty() {
        job.conversation.push(
            Message { images, ..Message::new(Role::User, format!("{NOTE}What you read:")) },
            job.frontend,
        );
        if let Some(notice) = job.workspace.route(job.conversation, None, job.frontend)? {
            job.frontend.show(Event::Notice(&notice));
        }
    }
    Ok(())
}

fn run_call(job: &mut Job, call: &ToolCall) {
    let Job { workspace, conversation, progress, frontend } = job;
    let frontend = &mut **frontend;
    let entry = workspace.toolbox.find(&call.name);
    let name = entry.as_ref().map_or(&call.name, |entry| &entry.name);
    let call = &ToolCall { name: name.clone(), ..call.clone() };
    let fault = call.fault.clone().or_else(|| progress.refusal(call));
    let checked = ToolCall { fault, ..call.clone() };
    let mut watcher = Watcher { frontend, progress, approves: false };
    conversation.tools.is_models_call = true;
    let result = workspace.toolbox.call(&checked, &mut conversation.tools, &mut watcher);
    conversation.tools.is_models_call = false;
    let ending = result.ending;
    if matches!(ending, Ending::Succeeded | Ending::Failed) {
        let work = entry.as_ref().map_or(Work::General, |entry| entry.work);
        conversation.open_memory(frontend).record_step(call, work, &result, frontend);
    }
    let warning = progress.note_call(call, entry.as_ref(), &result);
    conversation.push(result, frontend);
    if let Some(warning) = warning {
        conversation.hint(&warning);
    }
    let arguments: serde_json::Value = serde_json::from_str(&call.arguments).unwrap_or_default();
    let texts = arguments.as_object().into_iter().flatten().filter_map(|(_, value)| value.as_str());
    // Whatever its parameter is called, a path is a text of one line.
    for path in texts.filter(|text| !text.contains('\n')) {
        for rules in briefing::nested_rules(workspace, conversation, path) {
            conversation.hint(&rules);
        }
    }
    for request in std::mem::take(&mut conversation.tools.requests) {
        match request {
            AgentRequest::EnableGroup(group) => conversation.enable_group(&group),
            AgentRequest::SwitchModel(model) => conversation.model = model,
        }
    }
}
