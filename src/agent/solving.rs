//! Gives a task to the solver, which talks to the model outside the conversation. Only its answer joins that.

use super::{Attachment, Job, Stop, begin, briefing, review};
use crate::checks::{Evidence, Standing};
use crate::event::{Event, Frontend};
use crate::gate::Failure;
use crate::message::{Message, Role};
use crate::solve::{self, Solution};
use crate::text;

/// The part of the window for an attachment or a look-up.
const ROOM_SHARE: usize = 3;
const RECALLED_BYTES: usize = 300;

/// The answer, or `None` when the task goes on in the loop, with the stronger model.
pub fn solve(job: &mut Job, request: &str, attachments: &[Attachment]) -> Result<Option<String>, Stop> {
    let Job { workspace, conversation, frontend, .. } = job;
    frontend.show(Event::Step { number: 1, max: 1 });
    let background = [briefing::rules(workspace, conversation), last_exchange(conversation)];
    let behaviour = &workspace.behaviour;
    let task = solve::Task {
        request,
        attachments: attachments
            .iter()
            .filter(|file| file.name != begin::PLAN_RULE_NAME)
            .map(|file| (&*file.name, &*file.text))
            .collect(),
        background: background.join("\n\n").trim().into(),
        recent_files: conversation.recent_files.clone(),
        converses: !behaviour.is_one_shot,
        model: &conversation.model,
        verify: behaviour.verify.as_deref(),
        budget: behaviour.budget,
        schema: behaviour.output_schema.as_ref().map(super::Schema::as_json),
        tokens_left: workspace.tokens_left(0),
        room: conversation.budget.share_bytes(ROOM_SHARE),
    };
    let means = (&mut workspace.gate, &mut workspace.connection, &mut workspace.toolbox);
    let solved = solve::solve(&task, means, &mut conversation.tools, frontend);
    workspace.count(solved.usage);
    let untouched = |standing, reason: &str| (String::new(), Evidence::new(standing, reason));
    let (answer, evidence) = match solved.outcome {
        Ok(solution) if solution.ran_out && workspace.behaviour.stronger_model.is_some() => {
            hand_over(job, &solution);
            return Ok(None);
        }
        Ok(Solution { answer, evidence, .. }) => (answer, evidence),
        Err(Failure::Cancelled) => return Err(Stop::Cancelled),
        Err(Failure::Error(cause) | Failure::Blocked(cause)) => return Err(Stop::Failed(cause)),
        Err(Failure::Declined(_)) => untouched(Standing::Failed, "you declined it"),
        Err(Failure::Unattended) => {
            untouched(Standing::Failed, "it needs consent, and nobody can be asked (--yes gives it)")
        }
        Err(Failure::Simulated(plan)) => {
            (plan, Evidence::new(Standing::Answered, "a dry run, which changed and checked nothing"))
        }
    };
    conversation.recent_files = workspace.gate.changed_files().into_iter().map(|file| file.path).collect();
    conversation.push(Message::new(Role::Assistant, format!("{answer}\n{}", evidence.line()).trim()));
    review::conclude(job, answer, evidence).map(Some)
}

/// What a follow-up may refer to.
fn last_exchange(conversation: &super::Conversation) -> String {
    let answer = conversation.messages.iter().rfind(|message| message.role == Role::Assistant);
    let exchange = conversation.tasks.iter().nth_back(1).zip(answer);
    let brief = |said: &str| text::shorten(said, RECALLED_BYTES).into_owned();
    let told = exchange.map(|((_, request), answer)| {
        format!("Earlier, and finished: {}\n{}", brief(request), brief(&answer.text))
    });
    told.unwrap_or_default()
}

fn hand_over(job: &mut Job, failure: &Solution) {
    let model = job.workspace.behaviour.stronger_model.clone().unwrap_or_default();
    job.frontend.show(Event::Notice(&format!("No attempt passed, so {model} takes over.")));
    job.conversation.model = model;
    job.conversation.push_note(&format!(
        "A smaller model tried this task and changed nothing. It found:\n{}",
        failure.answer
    ));
}
