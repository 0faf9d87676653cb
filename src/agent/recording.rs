//! The front end through which a task runs. It passes everything on, logs what was shown, and notes what each
//! call really did.

use crate::event::{Approval, Consent, Event, FileAction, Frontend};
use crate::memory::{Log, view};
use crate::message::Ending;
use crate::text::{self, diff};

/// Of one file's change. `/diff` shows all of it.
const MAX_DIFF_BYTES: usize = 64 << 10;

/// What one call did, as its events tell.
#[derive(Default)]
pub struct Effects {
    pub changed_a_file: bool,
    /// The files that a file tool has written.
    pub edited: Vec<String>,
    /// The command that ran, and its exit code if it has ended.
    pub command: Option<(String, Option<i32>)>,
}

pub struct Recording<'a> {
    /// `None` outside a task, where what is shown is no part of the conversation.
    log: Option<Log>,
    frontend: &'a mut dyn Frontend,
    /// Of the latest call.
    pub effects: Effects,
    /// An action was declined because there was nobody to ask.
    pub lacked_consent: bool,
}

impl<'a> Recording<'a> {
    pub fn new(log: Option<Log>, frontend: &'a mut dyn Frontend) -> Self {
        Self { log, frontend, effects: Effects::default(), lacked_consent: false }
    }

    fn write_to_log(&mut self, event: Event) {
        let Some(log) = &self.log else { return };
        if let Some(entry) = view::entry(event) {
            log.append(&entry);
        }
        // Once the user has seen a task end, no power cut may take it.
        if let Event::Done { .. } | Event::Error(_) = event {
            log.sync();
        }
        if let Some(warning) = log.take_warning() {
            self.frontend.show(Event::Warning(&warning));
        }
    }
}

impl Frontend for Recording<'_> {
    fn show(&mut self, event: Event) {
        self.write_to_log(event);
        self.frontend.show(event);
        match event {
            Event::Call { .. } => self.effects = Effects::default(),
            Event::CommandRun { command, exit_code } => {
                self.effects.command = Some((command.into(), exit_code))
            }
            Event::FileChanged { path, action, diff, .. } => {
                self.effects.changed_a_file = true;
                // A command's changes come without a diff.
                let Some(diff) = diff else { return };
                if action != FileAction::Deleted {
                    self.effects.edited.push(path.into());
                }
                let whole = diff::render(std::slice::from_ref(diff));
                self.show(Event::Diff(&text::clip_middle(&whole, MAX_DIFF_BYTES)));
            }
            Event::Result { ending: Ending::Unattended, .. } => self.lacked_consent = true,
            _ => {}
        }
    }

    fn approve(&mut self, approval: &Approval) -> Consent {
        let consent = self.frontend.approve(approval);
        self.lacked_consent |= consent == Consent::NobodyToAsk;
        self.show(Event::Decided { approved: matches!(consent, Consent::Yes | Consent::Always) });
        consent
    }

    fn ask(&mut self, question: &str) -> Option<String> {
        self.frontend.ask(question)
    }

    fn take_wish_to_keep(&mut self) -> bool {
        self.frontend.take_wish_to_keep()
    }

    fn can_ask(&self) -> bool {
        self.frontend.can_ask()
    }

    fn take_messages(&mut self) -> Vec<String> {
        self.frontend.take_messages()
    }

    fn allows_more_steps(&mut self, taken: usize) -> bool {
        self.frontend.allows_more_steps(taken)
    }
}
