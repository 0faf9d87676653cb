//! Holds an answer to what happened: empty and cut replies, false claims and `--verify`.

use serde_json::json;

use super::mentions::claims_a_change;
use super::progress::{Job, Progress, Verdict, Watcher};
use super::{Conversation, Stop, Workspace, compact};
use crate::event::{Event, Frontend};
use crate::gate::Mode;
use crate::llm::Reply;
use crate::message::{Ending, ToolCall};

/// Decides what a reply without calls means.
pub fn review(job: &mut Job, reply: &Reply) -> Verdict {
    let Job { workspace, conversation, progress, frontend } = job;
    let answer = &reply.message.text;
    if answer.is_empty() {
        // Some servers report an overflow only by saying nothing.
        if workspace.behaviour.compact && conversation.context_tokens() > conversation.budget.usable() * 3 / 4
        {
            compact::make_room(workspace, conversation, *frontend);
        }
        let problem = "the model keeps sending empty replies; try again, or use another model";
        return progress
            .again("Your reply was empty. Call a tool, or give your answer.".into(), problem.into());
    }
    if reply.cut_off {
        progress.cut_answer += &format!("{answer} ");
        let problem = "the output limit keeps cutting the answer off; raise OPENAI_MAX_TOKENS or the window";
        return progress.again("Your reply was cut off. Write the rest, briefly.".into(), problem.into());
    }
    let answer = std::mem::take(&mut progress.cut_answer) + answer;
    if job.progress.changed_nothing() && claims_a_change(&answer) {
        if !std::mem::replace(&mut job.progress.doubted, true) {
            return Verdict::Tell(
                "No file has been changed yet. Make the change with a tool, or say why you cannot.".into(),
            );
        }
        job.frontend.show(Event::Warning("no file was changed, whatever the answer says"));
    }
    let answer = match job.workspace.behaviour.output_schema.as_ref().map(|schema| schema.conform(&answer)) {
        Some(Err(problem)) => {
            let note =
                format!("Your answer does not fit the schema: {problem}. Answer again, with only the JSON.");
            return job.progress.again(note, format!("the answer does not fit --output-schema: {problem}"));
        }
        Some(Ok(document)) => document,
        None => answer,
    };
    verify(job.workspace, job.conversation, job.progress, job.frontend)
        .unwrap_or(Verdict::Stop(Stop::Answered(answer)))
}

/// Runs `--verify` in the sandbox, since it runs what the model wrote. `None` when it passes.
fn verify(
    workspace: &mut Workspace,
    conversation: &mut Conversation,
    progress: &mut Progress,
    frontend: &mut dyn Frontend,
) -> Option<Verdict> {
    let command =
        workspace.behaviour.verify.clone().filter(|_| workspace.toolbox.gate.mode() != Mode::Plan)?;
    let call = ToolCall::new("sh", json!({"cmd": command}).to_string());
    let mut watcher = Watcher { frontend, progress, approves: true };
    let result = workspace.toolbox.call(&call, &mut conversation.tools, &mut watcher);
    match (result.text, result.ending) {
        (_, Ending::Succeeded) => None,
        (_, Ending::Simulated) => {
            frontend.show(Event::Warning("--verify was not run, since this is a dry run"));
            None
        }
        (output, _) => Some(progress.again(
            format!("The check `{command}` failed. Fix the cause, then answer.\n{output}"),
            format!("the check `{command}` still fails:\n{output}"),
        )),
    }
}
