//! The front end through which a task runs: it passes everything on, and logs what was shown.

use crate::event::{Approval, Consent, Event, Frontend};
use crate::memory::{Log, view};
use crate::text::{self, diff};

/// Of one file's change. `/diff` shows all of it.
const MAX_DIFF_BYTES: usize = 64 << 10;

pub struct Recording<'a> {
    pub log: Log,
    pub frontend: &'a mut dyn Frontend,
}

impl Frontend for Recording<'_> {
    fn show(&mut self, event: Event) {
        if let Some(entry) = view::entry(event) {
            self.log.append(&entry);
        }
        // Once the user has seen a task end, no power cut may take it.
        if let Event::Done { .. } | Event::Error(_) = event {
            self.log.sync();
        }
        if let Some(warning) = self.log.take_warning() {
            self.frontend.show(Event::Warning(&warning));
        }
        self.frontend.show(event);
        if let Event::FileChanged { diff: Some(diff), .. } = event {
            let whole = diff::render(std::slice::from_ref(diff));
            self.show(Event::Diff(&text::clip_middle(&whole, MAX_DIFF_BYTES)));
        }
    }

    fn approve(&mut self, approval: &Approval) -> Consent {
        let consent = self.frontend.approve(approval);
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
