//! save_attachment.

use super::names::{self, Claims};
use super::read;
use crate::gate::Change;
use crate::text::counted;
use crate::tools::{Arguments, Context, Outcome, untrusted};

pub fn save_attachment(arguments: &Arguments, context: &mut Context) -> Outcome {
    let path = context.readable(arguments.text("path"))?;
    let (mail, notes) = read::load_content(context.gate, &path)?;
    let (count, wanted) = (mail.attachments.len(), arguments.integer("index"));
    if count == 0 {
        return Err(format!("{path} has no attachments.").into());
    }
    if wanted.is_some_and(|index| !(1..=count as i64).contains(&index)) {
        let held = counted(count, "attachment");
        return Err(format!("{path} has {held}. Give an index from 1 to {count}, or none for all.").into());
    }
    let beside = format!("{}_attachments", names::split_extension(path.relative()).0);
    let folder = arguments.optional_text("destination").unwrap_or(&beside);
    let (mut claims, mut changes, mut lines) = (Claims::default(), Vec::new(), Vec::new());
    let numbered = (1..).zip(&mail.attachments);
    for (number, attachment) in numbered.filter(|(number, _)| wanted.is_none_or(|index| index == *number)) {
        let name = names::safe(&attachment.name, "attachment");
        let Some(bytes) = attachment.content() else {
            lines.push(format!(
                "{number}. {name} is not saved: it is a link, an object or an encrypted message"
            ));
            continue;
        };
        let target = claims.free_path(context.gate, folder, &name, |number| format!(" ({number})"))?;
        lines.push(format!("{number}. {target} ({})", counted(bytes.len(), "byte")));
        changes.push(Change::Write { path: target, bytes: bytes.into() });
    }
    let (saved, list) = (counted(changes.len(), "attachment"), lines.join("\n"));
    if changes.is_empty() {
        let advice = format!("Ask the user to open {path} in their mail program.");
        return Err(format!("nothing can be saved. {advice}\n{}", untrusted("mail", &list)).into());
    }
    context.apply(&format!("Save {saved} of {path}:\n{list}"), changes)?;
    Ok(format!("OK: saved {saved}.\n{}{notes}", untrusted("mail", &list)))
}
