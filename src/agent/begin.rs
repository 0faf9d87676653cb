//! The start of a task: its entry in the log and the ledger, and the message that opens it, which has the
//! user's words and what the model would otherwise have to ask for. `work` goes on from there.

use std::fs::Metadata;
use std::io::Read;
use std::path::Path;

use serde_json::json;

use super::conversation::TASK_LABEL;
use super::mentions::{is_file_name, mentions};
use super::{Attachment, Job, Protocol, Schema, Task, Workspace, briefing, commands, prompt};
use crate::event::{Approval, Consent, Event, Frontend, Silent};
use crate::gate::{Caller, Mode};
use crate::message::{ATTACHED, Ending, Image, Message, Role, ToolCall};
use crate::skills::Skill;
use crate::tools::{Toolbox, search};
use crate::{llm, memory, skills, text};

const LISTING_BYTES: usize = 240;
const MAX_NAMED_FILES: usize = 4;
const MAX_EXAMINED_WORDS: usize = 1000;
const MAX_SKILLS: usize = 2;
/// The parts of the window for the stored summary, all the files that the request merely
/// names, and all that the user attached.
const SUMMARY_SHARE: usize = 16;
const NAMED_FILES_SHARE: usize = 5;
const ATTACHMENTS_SHARE: usize = 3;
/// On a large window, more than this would only cost money.
const MAX_UNASKED_BYTES: usize = 8000;

pub const PLAN_RULE_NAME: &str = "rule of plan mode";
const PLAN_RULE: &str = "For this message only: change nothing. Read what you need, then answer with a short \
                         numbered plan that names the files to change and how to check the result.";

pub fn read_image(path: &Path) -> Result<Image, String> {
    let mut bytes = Vec::new();
    let file = std::fs::File::open(path);
    let read = file.and_then(|file| file.take(Image::MAX_BYTES as u64 + 1).read_to_end(&mut bytes));
    (read.map_err(|error| format!("{error}; check the path")))
        .and_then(|_| Image::from_bytes(&bytes))
        .map_err(|problem| format!("{}: {problem}", path.display()))
}

/// Lets the gate ask about a file, without showing the read as a step of the model's.
struct QuestionsOnly<'a>(&'a mut dyn Frontend);

impl Frontend for QuestionsOnly<'_> {
    fn show(&mut self, _: Event) {}

    fn approve(&mut self, approval: &Approval) -> Consent {
        self.0.approve(approval)
    }
}

/// Enters the task in the ledger and the log, with all that has waited for it. Gives its id.
pub fn enter(job: &mut Job, task: &mut Task) -> u64 {
    let Job { workspace, conversation, frontend, .. } = job;
    let typed = expand_own_command(workspace, task);
    if !workspace.behaviour.is_one_shot {
        conversation.set("origin", "user".into());
    } else if conversation.settings["origin"].is_null() && conversation.tasks.is_empty() {
        conversation.set("origin", memory::SCRIPT.into());
    }
    conversation.log.keep();
    let gate = &mut workspace.gate;
    task.attachments.splice(..0, conversation.attachments.clone());
    if gate.mode() == Mode::Plan {
        task.attachments.push(Attachment { name: PLAN_RULE_NAME.into(), text: PLAN_RULE.into() });
    }
    let id = gate.begin_task(&conversation.log.id(), &task.text, frontend);
    let entry = json!({"id": id, "words": task.text, "typed": typed, "images": task.images.len()});
    conversation.record(json!({"task": entry}));
    conversation.tools.in_conversation = true;
    workspace.task_usage = llm::Usage::default();
    workspace.memory.refresh(frontend);
    id
}

/// Replaces one of the user's own slash commands with its text, and gives what was typed.
fn expand_own_command(workspace: &Workspace, task: &mut Task) -> Option<String> {
    let (name, arguments) = text::words::split_word(&task.text);
    if task.is_piped || !name.starts_with('/') {
        return None;
    }
    let own = skills::commands(&workspace.gate.settings.root);
    let expanded = own.iter().find(|command| command.is_called(name))?.expand(arguments);
    Some(std::mem::replace(&mut task.text, expanded))
}

/// Picks the model and puts the task's message in view. Gives all that is attached to it.
pub fn begin(job: &mut Job, mut task: Task) -> Result<Vec<Attachment>, String> {
    attach_images(job, &mut task)?;
    route(job, Some(&task))?;
    let guides = prepare_skills(job, &task.text);
    // The project's rules may have changed since the last task.
    job.conversation.frame.built_from.clear();
    prompt::prepare(job)?;
    let is_first = job.conversation.task.is_none();
    let mut context = Vec::new();
    if is_first && job.workspace.shares_memory() && job.conversation.settings["clean"] != true {
        let room = job.conversation.budget.share_bytes(SUMMARY_SHARE).min(MAX_UNASKED_BYTES);
        context.extend(job.workspace.memory.summary(room));
    }
    context.extend(briefing::new_day(job.conversation));
    context.extend(guides);
    // The solver looks for itself, at the files as they are.
    let is_solvers = job.conversation.protocol == Protocol::Solver;
    if !is_first && !is_solvers {
        task.attachments.extend(commands::back::news(&job.workspace.gate, job.conversation));
    }
    context.extend(attach_files(job, &mut task));
    context.extend(job.conversation.unseen_announcements());
    if !is_solvers {
        if is_first {
            context.extend(listing(job.workspace));
        }
        context.extend(named_files(job, &task.text));
    }

    let Job { workspace, conversation, .. } = job;
    for (_, name) in mentions(&task.text).take(MAX_EXAMINED_WORDS).filter(|(_, name)| name.contains('/')) {
        let mut rules = briefing::nested_rules(workspace, conversation, name);
        rules.retain(|rules| !context.contains(rules));
        context.extend(rules);
    }
    context.extend(workspace.behaviour.output_schema.as_ref().map(Schema::instruction));
    // The briefing comes just before a conversation's first message.
    let is_bare = context.is_empty() && !conversation.protocol.is_text() && !conversation.messages.is_empty();
    context.push(format!("{}{}", if is_bare { "" } else { TASK_LABEL }, task.text));
    conversation.push(Message { images: task.images, ..Message::new(Role::User, context.join("\n\n")) });
    Ok(task.attachments)
}

/// Picks the model, and shows the reason when there was a choice.
fn route(job: &mut Job, task: Option<&Task>) -> Result<(), String> {
    if let Some(notice) = job.workspace.route(job.conversation, task, &mut job.frontend)? {
        job.frontend.show(Event::Notice(&notice));
    }
    Ok(())
}

/// Enables the tools that the request and its skills need. Gives a line for each skill to mention.
fn prepare_skills(job: &mut Job, request: &str) -> Vec<String> {
    let Job { workspace, conversation, .. } = job;
    let groups = workspace.toolbox.groups(&workspace.gate);
    let mut skills = workspace.toolbox.skills.matching(request);
    // A skill cannot be followed without its tools, which `--offline` or `--read-only` may have taken away.
    skills.retain(|skill| skill.group().is_none_or(|needed| groups.iter().any(|group| group == needed)));
    let of_skills = skills.iter().filter_map(|skill| skill.group());
    for group in Toolbox::groups_needed_by(request).into_iter().chain(of_skills) {
        conversation.enable_group(group);
    }
    let mention = |skill: &Skill| {
        format!("A guide, if you need one: {} ({})", skill.file, text::shorten(&skill.description, 120))
    };
    let guides = skills.into_iter().take(MAX_SKILLS).map(mention);
    guides.filter(|guide| !conversation.has_in_view(guide)).collect()
}

/// Puts what the user has written during the task in view. False when there is nothing.
pub fn steer(job: &mut Job) -> Result<bool, String> {
    let mut task = Task { text: job.frontend.take_messages().join("\n"), ..Task::default() };
    if task.text.trim().is_empty() {
        return Ok(false);
    }
    if let Err(problem) = attach_images(job, &mut task) {
        job.frontend.show(Event::Warning(&problem));
    }
    let blocks = attach_files(job, &mut task);
    job.conversation.record(json!({"steering": task.text}));
    let text = [vec![task.text], blocks].concat().join("\n\n");
    push(job, Message { images: task.images, ..Message::new(Role::User, text) })?;
    Ok(true)
}

/// Adds a message in mid-task. One with a picture may need another model.
pub fn push(job: &mut Job, message: Message) -> Result<(), String> {
    let has_pictures = !message.images.is_empty();
    job.conversation.push(message);
    if has_pictures { route(job, None) } else { Ok(()) }
}

fn listing(workspace: &Workspace) -> Option<String> {
    let shape = search::shape(&workspace.gate, LISTING_BYTES);
    (!shape.is_empty()).then(|| format!("Files: {shape}"))
}

/// The names after each `@`, as they are spelled on disk.
fn marked_files(workspace: &Workspace, text: &str) -> Vec<String> {
    let gate = &workspace.gate;
    let saved = |name: &str| crate::tools::files::as_saved(gate, name);
    let names = super::mentions::marked_names(text, &|name| gate.settings.root.join(saved(name)).exists());
    names.iter().map(|name| saved(name)).collect()
}

fn attach_images(job: &mut Job, task: &mut Task) -> Result<(), String> {
    for name in marked_files(job.workspace, &task.text).iter().filter(|name| Image::is_named_so(name)) {
        let caller = &mut Caller { call_id: "", tool: "read_file", frontend: &mut job.frontend };
        let refused = |_| format!("@{name} cannot be attached from the project; use --image {name}");
        let path = job.workspace.gate.readable(caller, name).map_err(refused)?;
        task.images.push(read_image(path.absolute())?);
    }
    Ok(())
}

/// Reads each `@file` through the door, and gives all the task's attachments as the model is sent them.
/// A word such as `@Override` names no file, and stays a word.
fn attach_files(job: &mut Job, task: &mut Task) -> Vec<String> {
    let Job { workspace, conversation, frontend, .. } = job;
    for name in marked_files(workspace, &task.text).into_iter().filter(|name| !Image::is_named_so(name)) {
        let exists = workspace.gate.settings.root.join(&name).exists();
        if !exists && !is_file_name(&name) {
            continue;
        }
        let Message { text, ending, .. } =
            workspace.call(&reading(&name), &mut conversation.tools, &mut QuestionsOnly(frontend));
        if ending == Ending::Succeeded {
            task.attachments.push(Attachment { name, text });
        } else {
            frontend.show(Event::Warning(&format!("@{name} was not attached. {text}")));
        }
    }
    let limit = conversation.budget.share_bytes(ATTACHMENTS_SHARE) / task.attachments.len().max(1);
    let mut blocks = Vec::new();
    for Attachment { name, text } in &task.attachments {
        if text.len() > limit {
            let warning = format!("{name} is too long for the window; its middle was left out");
            frontend.show(Event::Warning(&warning));
        }
        blocks.push(format!("{ATTACHED}{name}]\n{}", text::clip_middle(text, limit).trim_end()));
    }
    blocks
}

/// Small files that the request names: a small model otherwise edits them unread. Secrets stay out.
fn named_files(job: &mut Job, request: &str) -> Vec<String> {
    let Job { workspace, conversation, .. } = job;
    let mut room = conversation.budget.share_bytes(NAMED_FILES_SHARE).min(MAX_UNASKED_BYTES) as u64;
    let (mut named, mut blocks) = (Vec::new(), Vec::new());
    let words = mentions(request).filter(|(marked, name)| !marked && !Image::is_named_so(name));
    for (_, name) in words.take(MAX_EXAMINED_WORDS) {
        let gate = &workspace.gate;
        let found = gate.settings.root.join(name).metadata().ok();
        let Some(size) = found.filter(Metadata::is_file).map(|found| found.len()) else { continue };
        let Ok(path) = gate.locate(name).map(|path| path.absolute().to_owned()) else { continue };
        if named.len() == MAX_NAMED_FILES || named.contains(&path) || size > room || gate.is_secret(&path) {
            continue;
        }
        let read = workspace.call(&reading(name), &mut conversation.tools, &mut Silent);
        if read.ending == Ending::Succeeded {
            room -= size;
            blocks.push(format!("{ATTACHED}{name}]\n{}", read.text.trim_end()));
            named.push(path);
        }
    }
    blocks
}

fn reading(name: &str) -> ToolCall {
    ToolCall::new("read_file", json!({"path": name}).to_string())
}
