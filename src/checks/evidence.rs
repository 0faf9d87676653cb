//! How a task ended, and what was seen that says so. The last line, the exit code and `--json` all come from it.

use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    /// A check failed before the change and passes now.
    Verified,
    /// Text, settings, a rename or a refactoring: it parses, and no test got worse.
    SpelledOut,
    /// From a named source, with nothing changed.
    Answered,
    /// The change stays, but nothing shows that it does what was asked.
    Unproven,
    /// Nothing was changed, or nothing found out.
    Failed,
    /// A strong model's own check ran after its last edit. `after` says what it gave.
    Checked,
    /// A strong model ran no check after its last edit.
    Unchecked,
}

#[derive(Clone, Debug)]
pub struct Evidence {
    pub standing: Standing,
    /// One sentence, without its full stop.
    pub reason: String,
    /// The command or the example, and what it gave before and after the change. Empty where it did not run.
    pub check: String,
    pub before: String,
    pub after: String,
}

impl Evidence {
    pub fn new(standing: Standing, reason: impl Into<String>) -> Self {
        let (check, before, after) = Default::default();
        Self { standing, reason: reason.into(), check, before, after }
    }

    pub fn of_check(self, check: &str, before: &str, after: &str) -> Self {
        Self { check: check.into(), before: before.into(), after: after.into(), ..self }
    }

    /// The same check, which does not prove the change after all.
    pub fn unproven(self, reason: &str) -> Self {
        Self { standing: Standing::Unproven, reason: reason.into(), ..self }
    }

    pub fn is_success(&self) -> bool {
        !matches!(self.standing, Standing::Unproven | Standing::Failed)
    }

    /// For programs, and for people.
    fn names(&self) -> (&'static str, &'static str) {
        match self.standing {
            Standing::Verified => ("verified", "Verified"),
            Standing::SpelledOut => ("spelled_out", "Done as spelled out"),
            Standing::Answered => ("answered", "Answered"),
            Standing::Unproven => ("unproven", "Unproven"),
            Standing::Failed => ("failed", "Failed"),
            Standing::Checked => ("checked", "Checked after the last edit"),
            Standing::Unchecked => ("unchecked", "Not checked"),
        }
    }

    pub fn line(&self) -> String {
        format!("{}: {}.", self.names().1, self.reason)
    }

    pub fn to_json(&self) -> Value {
        let given = |text: &str| Value::from((!text.is_empty()).then_some(text));
        json!({
            "ending": self.names().0,
            "line": self.line(),
            "check": given(&self.check),
            "before": given(&self.before),
            "after": given(&self.after),
        })
    }
}
