//! The one exit of a task. `review` holds an answer to what happened: empty and cut replies, false claims and
//! `--verify`. `close` then ends the task, whether it was answered or not, and gives the front end its report.

use serde_json::json;

use super::mentions::claims_a_change;
use super::progress::{Progress, Verdict};
use super::{Job, Report, Stop, compact};
use crate::checks::{self, Evidence, Standing};
use crate::event::{Approving, Event, Frontend};
use crate::gate::{Caller, Mode};
use crate::llm::Reply;
use crate::message::{Ending, ToolCall};
use crate::{text, tools};

const UNFIT: &str = "the answer does not fit --output-schema";

/// Decides what a reply without calls means.
pub fn review(job: &mut Job, reply: &Reply) -> Verdict {
    let answer = &reply.message.text;
    if answer.is_empty() {
        // Some servers report an overflow only by saying nothing.
        if job.conversation.context_tokens() > job.conversation.budget.usable() * 3 / 4 {
            compact::make_room(job);
        }
        let problem = "the model keeps sending empty replies; try again, or use another model";
        return job.progress.again("Your reply was empty. Call a tool, or give your answer.", problem);
    }
    if reply.cut_off {
        job.progress.cut_answer += &format!("{answer} ");
        let problem = "the output limit keeps cutting the answer off; raise OPENAI_MAX_TOKENS or the window";
        return job.progress.again("Your reply was cut off. Write the rest, briefly.", problem);
    }
    let answer = std::mem::take(&mut job.progress.cut_answer) + answer;
    if job.progress.changed_nothing() && claims_a_change(&answer) {
        if !std::mem::replace(&mut job.progress.doubted, true) {
            let note = "No file has been changed yet. Make the change with a tool, or say why you cannot.";
            return Verdict::Tell(note.into());
        }
        job.frontend.show(Event::Warning("no file was changed, whatever the answer says"));
    }
    let answer = match conform(job, answer) {
        Ok(answer) => answer,
        Err(problem) => {
            let note =
                format!("Your answer does not fit the schema: {problem}. Answer again, with only the JSON.");
            return job.progress.again(&note, &format!("{UNFIT}: {problem}"));
        }
    };
    match verify(job) {
        Ok(()) => Verdict::Accept(answer),
        Err((command, output)) => job.progress.again(
            &format!("The check `{command}` failed. Fix the cause, then answer.\n{output}"),
            &format!("the check `{command}` still fails:\n{output}"),
        ),
    }
}

/// `review` for the solver's answer. The solver has run its checks, `--verify` among them.
pub fn conclude(job: &mut Job, answer: String, evidence: Evidence) -> Result<String, Stop> {
    if !evidence.is_success() {
        let has_changed = !job.workspace.gate.changed_files().is_empty();
        let undo = if job.workspace.behaviour.is_one_shot { "`rsagent --undo`" } else { "/undo" };
        let advice =
            if has_changed { format!(" The change stays; {undo} takes it back.") } else { String::new() };
        let line = job.progress.evidence.insert(evidence).line();
        return Err(Stop::Unfinished(format!("{answer}\n{line}{advice}").trim_start().into()));
    }
    job.progress.evidence = Some(evidence);
    let answer = conform(job, answer).map_err(|problem| Stop::Unfinished(format!("{UNFIT}: {problem}")))?;
    job.frontend.show(Event::Thought { text: &answer, streamed: false });
    Ok(answer)
}

/// Ends the task with this id in the ledger and the log, and shows what it changed and how it stopped.
pub fn close(job: Job, id: u64, answer: Result<String, Stop>) -> Report {
    let Job { workspace, conversation, mut progress, mut frontend } = job;
    let stop = match answer {
        Ok(answer) => Stop::Answered(answer),
        // A wait that the user cut short comes back as a failure.
        Err(Stop::Failed(_)) if frontend.cancelled() => Stop::Cancelled,
        Err(stop) => stop,
    };
    let changed = workspace.gate.end_task(&mut frontend);
    if let Some(line) = outcome(&mut progress, changed) {
        frontend.show(Event::Outcome(&line));
    }
    let files = workspace.gate.changed_files();
    if !files.is_empty() {
        frontend.show(Event::Changed { task: id });
    }
    conversation.end_task(matches!(stop, Stop::Failed(_)), &progress.work_done);
    workspace.export(conversation, &mut frontend);
    frontend.show(match &stop {
        Stop::Answered(answer) => Event::Done { answer },
        Stop::Unfinished(reason) | Stop::Failed(reason) => Event::Error(reason),
        Stop::Cancelled => Event::INTERRUPTED,
    });
    Report {
        stop,
        usage: workspace.task_usage,
        lacked_consent: frontend.lacked_consent,
        evidence: progress.evidence,
        changed_files: files.into_iter().flat_map(|file| file.from.into_iter().chain([file.path])).collect(),
        statements: std::mem::take(&mut conversation.tools.reports),
    }
}

/// The line before a task's end, from the ledger's sentence and the evidence, which it settles.
fn outcome(progress: &mut Progress, changed: Option<String>) -> Option<String> {
    if progress.evidence.is_none() && changed.is_some() {
        let nothing_ran = Evidence::new(Standing::Unchecked, "nothing ran after the last edit");
        progress.evidence = Some(progress.latest_check.take().unwrap_or(nothing_ran));
    }
    // Without success, the evidence is the task's last word.
    let seen = progress.evidence.as_ref().filter(|evidence| evidence.is_success()).map(Evidence::line);
    let sentences: Vec<String> = changed.map(|changed| changed + ".").into_iter().chain(seen).collect();
    (!sentences.is_empty()).then(|| sentences.join(" "))
}

fn conform(job: &Job, answer: String) -> Result<String, String> {
    match &job.workspace.behaviour.output_schema {
        Some(schema) => schema.conform(&answer),
        None => Ok(answer),
    }
}

/// Runs `--verify` in the sandbox, since it runs what the model wrote. Fails with the command and its output.
fn verify(job: &mut Job) -> Result<(), (String, String)> {
    let Job { workspace, conversation, progress, frontend } = job;
    let gate = &mut workspace.gate;
    let Some(command) = workspace.behaviour.verify.clone() else { return Ok(()) };
    // A plan has changed nothing yet.
    if gate.mode() == Mode::Plan {
        return Ok(());
    }
    let call = ToolCall::new("sh", json!({"cmd": command}).to_string());
    frontend.show(Event::Call { id: &call.id, name: &call.name, arguments: &call.arguments });
    let caller = &mut Caller { call_id: &call.id, tool: &call.name, frontend: &mut Approving(frontend) };
    let outcome = checks::verify(gate, caller, &command).and_then(|run| {
        progress.latest_check =
            Some(Evidence::new(Standing::Checked, run.summary()).of_check(&command, "", &run.totals()));
        let output = text::clip_middle(&run.output, conversation.tools.output_limit);
        let told = format!("{output}\n({})", run.totals()).trim().to_owned();
        if run.passes() { Ok(told) } else { Err(told.into()) }
    });
    let (text, ending) = tools::describe(outcome);
    frontend.show(Event::Result { id: &call.id, name: &call.name, text: &text, ending });
    if ending == Ending::Simulated {
        frontend.show(Event::Warning("--verify was not run, since this is a dry run"));
    }
    if ending.is_success() { Ok(()) } else { Err((command, text)) }
}
