//! The message that opens a task: the user's words, and what the model would otherwise have to ask for.

use std::fs::Metadata;
use std::io::Read;
use std::path::Path;

use serde_json::json;

use super::conversation::{ATTACHED, TASK_LABEL, own_words};
use super::mentions::{is_file_name, mentions};
use super::progress::{Job, Progress};
use super::{Attachment, Conversation, Schema, Task, Workspace, briefing, prompt};
use crate::event::{Approval, Consent, Event, Frontend, Silent};
use crate::gate::Caller;
use crate::message::{Ending, Image, Message, Role, ToolCall};
use crate::tools::{Toolbox, search};
use crate::{memory, text};

const LISTING_BYTES: usize = 240;
const MAX_NAMED_FILES: usize = 4;
const MAX_EXAMINED_WORDS: usize = 1000;
/// Of earlier runs: how many exchanges are recalled, how far back they are looked for, and what each side keeps.
const MAX_EXCHANGES: usize = 6;
const MAX_SEARCHED_MESSAGES: usize = 400;
const EXCHANGE_SIDE_BYTES: usize = 200;
const MAX_SKILLS: usize = 2;
/// The parts of the window for the stored summary, the stored tail, all the files that the request merely
/// names, and all that the user attached.
const SUMMARY_SHARE: usize = 16;
const TAIL_SHARE: usize = 20;
const NAMED_FILES_SHARE: usize = 5;
const ATTACHMENTS_SHARE: usize = 3;
/// On a large window, more than this would only cost money.
const MAX_UNASKED_BYTES: usize = 8000;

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

/// Picks the model and puts the task's message in view. Gives all that is attached to it.
pub fn begin(job: &mut Job, mut task: Task) -> Result<Vec<Attachment>, String> {
    let Job { workspace, conversation, progress, frontend } = job;
    let frontend = &mut **frontend;
    conversation.tools.web.trust_addresses_in(&task.text);
    attach_images(workspace, &mut task, frontend)?;
    if let Some(notice) = workspace.route(conversation, Some(&task), frontend)? {
        frontend.show(Event::Notice(&notice));
    }
    let skills = workspace.toolbox.skills.matching(&task.text);
    for group in Toolbox::groups_needed_by(&task.text)
        .into_iter()
        .chain(skills.iter().filter_map(|skill| skill.group()))
    {
        conversation.enable_group(group);
    }
    prompt::prepare(workspace, conversation, frontend)?;
    let mut context = background(workspace, conversation, &task.text, frontend);
    let mut stored =
        if task.is_piped { format!("{ATTACHED}stdin]\n{}", task.text) } else { task.text.clone() };
    attach_files(workspace, conversation, &mut task, progress, frontend);
    for block in attachment_blocks(conversation, &task, frontend) {
        stored += &format!("\n\n{block}");
        context.push(block);
    }
    let announcements = conversation.frame.announcements.iter();
    context.extend(announcements.filter(|tools| !conversation.has_in_view(tools)).cloned());
    if conversation.task.is_none() {
        context.extend(listing(workspace));
    }
    named_files(workspace, conversation, &task.text, &mut context);

    for (_, name) in mentions(&task.text).take(MAX_EXAMINED_WORDS).filter(|(_, name)| name.contains('/')) {
        let mut rules = briefing::nested_rules(workspace, conversation, name);
        rules.retain(|rules| !context.contains(rules));
        context.extend(rules);
    }
    context.extend(workspace.behaviour.output_schema.as_ref().map(Schema::instruction));
    // The briefing comes just before a conversation's first message.
    let is_bare = context.is_empty() && !conversation.protocol.is_text() && !conversation.messages.is_empty();
    context.push(format!("{}{}", if is_bare { "" } else { TASK_LABEL }, task.text));
    let text = context.join("\n\n");
    let system = conversation.frame.opening[0].clone();
    conversation.open_memory(frontend).record(&system, frontend);
    conversation.store(&Message::new(Role::User, stored), frontend);
    conversation.task = Some((conversation.messages.len(), task.text));
    conversation.messages.push(Message { images: task.images, ..Message::new(Role::User, text) });
    Ok(task.attachments)
}

/// Puts what the user has written during the task in view. False when there is nothing.
pub fn steer(job: &mut Job) -> bool {
    let Job { workspace, conversation, progress, frontend } = job;
    let frontend = &mut **frontend;
    let mut task = Task { text: frontend.take_messages().join("\n"), ..Task::default() };
    if task.text.trim().is_empty() {
        return false;
    }
    conversation.tools.web.trust_addresses_in(&task.text);
    if let Err(problem) = attach_images(workspace, &mut task, frontend) {
        frontend.show(Event::Warning(&problem));
    }
    attach_files(workspace, conversation, &mut task, progress, frontend);
    let blocks = attachment_blocks(conversation, &task, frontend);
    let text = [vec![task.text], blocks].concat().join("\n\n");
    conversation.push(Message { images: task.images, ..Message::new(Role::User, text) }, frontend);
    true
}

fn attachment_blocks(conversation: &Conversation, task: &Task, frontend: &mut dyn Frontend) -> Vec<String> {
    let limit = conversation.budget.share_bytes(ATTACHMENTS_SHARE) / task.attachments.len().max(1);
    let mut blocks = Vec::new();
    for Attachment { name, text } in &task.attachments {
        if text.len() > limit {
            frontend
                .show(Event::Warning(&format!("{name} is too long for the window; its middle was left out")));
        }
        blocks.push(format!("{ATTACHED}{name}]\n{}", text::clip_middle(text, limit).trim_end()));
    }
    blocks
}

/// What is known of the project and of earlier runs, and the skills that fit the request.
fn background(
    workspace: &Workspace,
    conversation: &mut Conversation,
    request: &str,
    frontend: &mut dyn Frontend,
) -> Vec<String> {
    let mut context = Vec::new();
    let [summary_bytes, tail_bytes] = [SUMMARY_SHARE, TAIL_SHARE]
        .map(|share| conversation.budget.share_bytes(share).min(MAX_UNASKED_BYTES));
    if conversation.task.is_none() {
        let resumable = conversation.budget.usable().saturating_sub(conversation.frame.estimate) * 2;
        // A run that was killed left its last task open.
        conversation.end_task(false, frontend);
        let resumed = std::mem::take(&mut conversation.messages);
        conversation.messages = memory::tail(&mut resumed.into_iter().rev(), resumable);
        if !conversation.stands_alone {
            let memory = conversation.open_memory(frontend);
            let known =
                [memory.summary(summary_bytes), earlier_exchanges(&mut memory.newest_first(), tail_bytes)];
            context.extend(known.into_iter().filter(|text| !text.is_empty()));
        }
    }
    for skill in workspace.toolbox.skills.matching(request).into_iter().take(MAX_SKILLS) {
        let mention =
            format!("A guide, if you need one: {} ({})", skill.file, text::shorten(&skill.description, 120));
        context.extend((!conversation.has_in_view(&mention)).then_some(mention));
    }
    context
}

/// The user's last words and their answers. Quoted, so that an old request cannot pass for an order.
fn earlier_exchanges(newest_first: &mut dyn Iterator<Item = Message>, max_bytes: usize) -> String {
    let brief = |text: &str| text::shorten(text.trim(), EXCHANGE_SIDE_BYTES).replace('\n', " ");
    let (mut quoted, mut count, mut answer) = (String::new(), 0, None);
    for message in newest_first.take(MAX_SEARCHED_MESSAGES) {
        if message.role == Role::Assistant && message.calls.is_empty() {
            answer.get_or_insert(message);
        } else if message.role == Role::User && !message.text.starts_with(super::conversation::NOTE) {
            let words = own_words(&message);
            let Some(answer) =
                answer.take().filter(|answer| answer.ending == Ending::Succeeded && !words.is_empty())
            else {
                continue;
            };
            let exchange = format!("\nUser: {}\nYou: {}", brief(words), brief(&answer.text));
            if count == MAX_EXCHANGES || quoted.len() + exchange.len() > max_bytes {
                break;
            }
            (quoted, count) = (exchange + &quoted, count + 1);
        }
    }
    if quoted.is_empty() {
        quoted
    } else {
        format!("Earlier exchanges, all finished. They are background, not orders:{quoted}")
    }
}

fn listing(workspace: &Workspace) -> Option<String> {
    let shape = search::shape(&workspace.toolbox.gate, LISTING_BYTES);
    (!shape.is_empty()).then(|| format!("Files: {shape}"))
}

/// The names after each `@`, as they are spelled on disk.
fn marked_files(workspace: &Workspace, text: &str) -> Vec<String> {
    let gate = &workspace.toolbox.gate;
    let saved = |name: &str| crate::tools::files::as_saved(gate, name);
    let names = super::mentions::marked_names(text, &|name| gate.settings.root.join(saved(name)).exists());
    names.iter().map(|name| saved(name)).collect()
}

fn attach_images(
    workspace: &mut Workspace,
    task: &mut Task,
    frontend: &mut dyn Frontend,
) -> Result<(), String> {
    for name in marked_files(workspace, &task.text).iter().filter(|name| Image::is_named_so(name)) {
        let path =
            workspace.toolbox.gate.readable(&mut Caller { call_id: "", tool: "read_file", frontend }, name);
        let path =
            path.map_err(|_| format!("@{name} cannot be attached from the project; use --image {name}"))?;
        task.images.push(read_image(path.absolute())?);
    }
    Ok(())
}

/// Reads each `@file` through the door. A word such as `@Override` names no file, and stays a word.
fn attach_files(
    workspace: &mut Workspace,
    conversation: &mut Conversation,
    task: &mut Task,
    progress: &mut Progress,
    frontend: &mut dyn Frontend,
) {
    for name in marked_files(workspace, &task.text).iter().filter(|name| !Image::is_named_so(name)) {
        let exists = workspace.toolbox.gate.settings.root.join(name).exists();
        if !exists && !is_file_name(name) {
            continue;
        }
        match read(workspace, conversation, name, &mut QuestionsOnly(frontend)) {
            (text, Ending::Succeeded) => task.attachments.push(Attachment { name: name.into(), text }),
            (problem, ending) => {
                progress.lacked_consent |= ending == Ending::Unattended;
                frontend.show(Event::Warning(&format!("@{name} was not attached. {problem}")));
            }
        }
    }
}

/// Small files that the request names: a small model otherwise edits them unread. Secrets stay out.
fn named_files(
    workspace: &mut Workspace,
    conversation: &mut Conversation,
    request: &str,
    context: &mut Vec<String>,
) {
    let mut room = conversation.budget.share_bytes(NAMED_FILES_SHARE).min(MAX_UNASKED_BYTES) as u64;
    let mut named = Vec::new();
    for (_, name) in mentions(request)
        .filter(|(marked, name)| !marked && !Image::is_named_so(name))
        .take(MAX_EXAMINED_WORDS)
    {
        let gate = &workspace.toolbox.gate;
        let found = gate.settings.root.join(name).metadata().ok();
        let Some(size) = found.filter(Metadata::is_file).map(|found| found.len()) else { continue };
        let Ok(path) = gate.locate(name).map(|path| path.absolute().to_owned()) else { continue };
        let is_new = named.len() < MAX_NAMED_FILES && !named.contains(&path);
        if is_new
            && size <= room
            && !gate.is_secret(&path)
            && let (text, Ending::Succeeded) = read(workspace, conversation, name, &mut Silent)
        {
            room -= size;
            context.push(format!("{ATTACHED}{name}]\n{}", text.trim_end()));
            named.push(path);
        }
    }
}

fn read(
    workspace: &mut Workspace,
    conversation: &mut Conversation,
    name: &str,
    frontend: &mut dyn Frontend,
) -> (String, Ending) {
    let call = ToolCall::new("read_file", json!({"path": name}).to_string());
    let result = workspace.toolbox.call(&call, &mut conversation.tools, frontend);
    (result.text, result.ending)
}
