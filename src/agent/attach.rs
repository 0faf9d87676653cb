//! The message that opens a task: the user's words, and what the model would otherwise have to ask for.

use std::io::Read;
use std::path::Path;

use serde_json::json;

use super::review::Progress;
use super::session::ATTACHED;
use super::stream::Silent;
use super::{Agent, Attachment, Task};
use crate::event::{Approval, Consent, Event, Frontend};
use crate::formats::text;
use crate::gate::Caller;
use crate::message::{Image, Message, Role, ToolCall};
use crate::tools::{Ending, Toolbox, search};

/// Comes before the user's words when something else does.
pub const TASK_LABEL: &str = "Task: ";

const LISTED_FILES: usize = 20;
const LISTING_BYTES: usize = 240;
const MAX_NAMED_FILES: usize = 4;
const MAX_SKILLS: usize = 2;
/// The parts of the window for the stored summary, the stored tail, all the files that the request merely
/// names, and all that the user attached.
const SUMMARY_SHARE: usize = 16;
const TAIL_SHARE: usize = 12;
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

/// The words of a text, without the punctuation around them. `@"two words"` is one.
fn mentions(text: &str) -> impl Iterator<Item = (bool, &str)> {
    let quoted = text.split("@\"").skip(1).filter_map(|rest| Some((true, rest.split_once('"')?.0)));
    let plain = text.split_whitespace().filter(|word| !word.starts_with("@\"")).map(|word| {
        let word = word.trim_start_matches(|letter| "\"'`([«“".contains(letter));
        let word = word.trim_end_matches(|letter| "\"'`)]»”.,;:!?".contains(letter));
        word.strip_prefix('@').map_or((false, word), |name| (true, name))
    });
    quoted.chain(plain).filter(|(_, name)| !name.is_empty())
}

/// The words that look like a file's name.
pub fn file_names(text: &str) -> impl Iterator<Item = &str> {
    let has_extension = |name: &&str| {
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        extension.starts_with(char::is_alphabetic) && extension.chars().all(char::is_alphanumeric)
    };
    mentions(text).map(|(_, name)| name).filter(has_extension)
}

/// Lets the gate ask about a file, without showing the read as a step of the model's.
struct Unseen<'a>(&'a mut dyn Frontend);

impl Frontend for Unseen<'_> {
    fn show(&mut self, _: Event) {}

    fn approve(&mut self, approval: &Approval) -> Consent {
        self.0.approve(approval)
    }
}

impl Agent {
    /// Picks the model and puts the task's message in view.
    pub(super) fn begin(
        &mut self,
        mut task: Task,
        progress: &mut Progress,
        frontend: &mut dyn Frontend,
    ) -> Result<(), String> {
        self.toolbox.state.web.trust_addresses_in(&task.text);
        self.attach_images(&mut task, frontend)?;
        let marker = if task.attachments.is_empty() { "" } else { ATTACHED };
        if let Some(notice) =
            self.route(&format!("{}{marker}", task.text), !task.images.is_empty(), frontend)?
        {
            frontend.show(Event::Notice(&notice));
        }
        for group in Toolbox::groups_needed_by(&task.text) {
            self.session.enable_group(group);
        }
        self.prepare(frontend)?;
        let mut context = self.background(&task.text, frontend);
        let mut stored = task.text.clone();
        self.attach_files(&mut task, progress, frontend);
        let limit = self.budget.share_bytes(ATTACHMENTS_SHARE) / task.attachments.len().max(1);
        for Attachment { name, text } in &task.attachments {
            if text.len() > limit {
                frontend.show(Event::Warning(&format!(
                    "{name} is too long for the window; its middle was left out"
                )));
            }
            let block = format!("{ATTACHED}{name}]\n{}", text::clip_middle(text, limit).trim_end());
            stored += &format!("\n\n{block}");
            context.push(block);
        }
        context.extend(self.named_files(&task.text));
        context.push(format!("{TASK_LABEL}{}", task.text));
        let text = if context.len() > 1 || self.text_mode { context.join("\n\n") } else { task.text.clone() };

        let memory = self.session.open_memory(frontend);
        self.frame.opening.iter().take(1).for_each(|system| memory.record(system, frontend));
        memory.record(&Message::new(Role::User, stored), frontend);
        self.session.task = Some((self.session.messages.len(), task.text));
        self.session.messages.push(Message { images: task.images, ..Message::new(Role::User, text) });
        Ok(())
    }

    /// What is known of the project and of earlier runs, and the skills that fit the request.
    fn background(&mut self, request: &str, frontend: &mut dyn Frontend) -> Vec<String> {
        let mut context = Vec::new();
        let unasked = |share: usize| self.budget.share_bytes(share).min(MAX_UNASKED_BYTES);
        let is_first_task = self.session.task.is_none();
        if !std::mem::replace(&mut self.session.started, true) {
            let resumable = self.budget.usable().saturating_sub(self.frame.estimate) * 2;
            let memory = self.session.open_memory(frontend);
            let summary = memory.summary(unasked(SUMMARY_SHARE));
            self.session.messages =
                memory.recent(if self.behaviour.resume { resumable } else { unasked(TAIL_SHARE) });
            context.extend((!summary.is_empty()).then_some(summary));
        }
        if is_first_task {
            context.extend(self.listing());
        }
        for skill in self.toolbox.skills.matching(request).into_iter().take(MAX_SKILLS) {
            let mention = format!(
                "A guide, if you need one: {} ({})",
                skill.file,
                text::shorten(&skill.description, 120)
            );
            context.extend((!self.session.has_in_view(&mention)).then_some(mention));
        }
        context
    }

    fn listing(&self) -> Option<String> {
        let (files, mut more) = search::project_files(&self.toolbox.gate, LISTED_FILES);
        let mut listing = String::from("Files:");
        for file in &files {
            more |= listing.len() + file.len() > LISTING_BYTES;
            if listing.len() + file.len() <= LISTING_BYTES {
                listing += &format!(" {file}");
            }
        }
        (!files.is_empty()).then(|| listing + if more { " and more" } else { "" })
    }

    fn attach_images(&mut self, task: &mut Task, frontend: &mut dyn Frontend) -> Result<(), String> {
        for (_, name) in mentions(&task.text).filter(|(marked, name)| *marked && is_image(name)) {
            let path = self.toolbox.gate.readable(&mut Caller { tool: "read_file", frontend }, name);
            let path =
                path.map_err(|_| format!("@{name} cannot be attached from the project; use --image {name}"))?;
            task.images.push(read_image(path.absolute())?);
        }
        Ok(())
    }

    /// Reads each `@file` through the door. A word such as `@Override` names no file, and stays a word.
    fn attach_files(&mut self, task: &mut Task, progress: &mut Progress, frontend: &mut dyn Frontend) {
        for (_, name) in mentions(&task.text).filter(|(marked, name)| *marked && !is_image(name)) {
            let exists = self.toolbox.gate.settings.root.join(name).exists();
            if !exists && file_names(name).next().is_none() {
                continue;
            }
            match self.read(name, &mut Unseen(frontend)) {
                (text, Ending::Succeeded) => task.attachments.push(Attachment { name: name.into(), text }),
                (problem, ending) => {
                    progress.lacked_consent |= ending == Ending::Unattended;
                    frontend.show(Event::Warning(&format!("@{name} was not attached. {problem}")));
                }
            }
        }
    }

    /// Small files that the request names: a small model otherwise edits them unread. Secrets stay out.
    fn named_files(&mut self, request: &str) -> Vec<String> {
        let mut room = self.budget.share_bytes(NAMED_FILES_SHARE).min(MAX_UNASKED_BYTES) as u64;
        let (mut blocks, mut seen) = (Vec::new(), Vec::new());
        for (_, name) in mentions(request).filter(|(marked, _)| !marked).take(1000) {
            let gate = &self.toolbox.gate;
            let Some(size) = gate
                .settings
                .root
                .join(name)
                .metadata()
                .ok()
                .filter(|found| found.is_file())
                .map(|found| found.len())
            else {
                continue;
            };
            let is_plain = gate.locate(name).is_ok_and(|path| !gate.is_secret(path.absolute()));
            if is_plain && size <= room && !seen.contains(&name) && seen.len() < MAX_NAMED_FILES {
                seen.push(name);
                if let (text, Ending::Succeeded) = self.read(name, &mut Silent) {
                    room -= size;
                    blocks.push(format!("{ATTACHED}{name}]\n{}", text.trim_end()));
                }
            }
        }
        blocks
    }

    fn read(&mut self, name: &str, frontend: &mut dyn Frontend) -> (String, Ending) {
        let call = ToolCall::new("read_file", json!({"path": name}).to_string());
        self.toolbox.call(&call, &mut self.connection, frontend)
    }
}

fn is_image(name: &str) -> bool {
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    ["png", "jpg", "jpeg", "gif", "webp"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}
