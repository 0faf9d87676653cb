//! The project files that the user has trusted. A copy of each is kept, so that any change asks again.

use std::path::Path;

use crate::event::{Consent, Event, Frontend, confirm};
use crate::os;

/// Whether the user trusts `file` with this `content`. Asks if need be, showing `powers`: what the file
/// would do. `--yes` does not answer. After a no, warns that those are skipped.
pub fn obtain(file: &Path, content: &str, powers: &str, frontend: &mut dyn Frontend) -> bool {
    let record = format!("{}\n{}", file.display(), content.replace("\r\n", "\n"));
    let copy = os::project::state_folder(file).map(|folder| folder.join("trusted"));
    if copy.as_ref().is_some_and(|copy| std::fs::read(copy).is_ok_and(|kept| kept == record.as_bytes())) {
        return true;
    }
    let summary = format!("Trust {}? It came with the project, and sets:\n{powers}", file.display());
    if !matches!(confirm("A project's file", &summary, frontend), Consent::Yes | Consent::Always) {
        let powers = powers.trim_end().replace('\n', "; ");
        frontend.show(Event::Warning(&format!(
            "{} is not trusted, so this is skipped: {}. To trust it, start rsagent there in a terminal.",
            file.display(),
            crate::text::shorten(&powers, 300)
        )));
        return false;
    }
    if let Some(Err(error)) = copy.map(|copy| super::write_private(&copy, &record)) {
        let warning = format!("cannot remember your answer ({error}), so the next run asks again");
        frontend.show(Event::Warning(&warning));
    }
    true
}
