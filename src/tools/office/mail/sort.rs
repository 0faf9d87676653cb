//! group_msg_by_sender.

use std::collections::BTreeMap;

use super::message::Address;
use super::names::{self, Claims};
use super::read;
use crate::gate::{Change, Failure, Gate, ProjectPath};
use crate::text::counted;
use crate::tools::files::walk::{Entry, MAX_FOLDER_ENTRIES, Walker};
use crate::tools::{Arguments, Context, Outcome, files, untrusted};

const MAX_MAILS: usize = 10_000;

/// What the directory holds or will hold, by name in lower case: a folder's own spelling, or `None` for a file.
type Taken = BTreeMap<String, Option<String>>;

pub fn group_msg_by_sender(arguments: &Arguments, context: &mut Context) -> Outcome {
    let by_email = match arguments.text("group_by").to_ascii_lowercase().as_str() {
        "" | "name" => false,
        "email" => true,
        _ => return Err("group_by must be name or email.".into()),
    };
    let renames = arguments.boolean("rename").unwrap_or(true);
    let gate = &*context.gate;
    let directory = gate.locate(arguments.optional_text("directory").unwrap_or("."))?;
    files::inspect(&directory)?.ok_or_else(|| files::list::missing(gate, &directory))?;
    let start = Entry::start(&directory);
    let entries = Walker::new(gate, &start).children(&start, MAX_FOLDER_ENTRIES);
    let entries = entries.map_err(|error| files::cannot_read(&directory, error))?;
    let mails: Vec<&Entry> = entries.iter().filter(|entry| is_mail(entry)).collect();
    if mails.len() > MAX_MAILS {
        return Err(format!("{directory} has more than {MAX_MAILS} mails. Split it first.").into());
    }
    let mut taken = Taken::new();
    for entry in &entries {
        taken.insert(entry.name().to_lowercase(), entry.is_folder.then(|| entry.name().into()));
    }
    let (mut claims, mut changes) = (Claims::default(), Vec::new());
    let (mut plan, mut left) = (String::new(), String::new());
    for name in mails.into_iter().map(Entry::name) {
        let loaded = gate
            .locate(&format!("./{directory}/{name}"))
            .and_then(|from| Ok((read::load(gate, &from)?, from)));
        let ((mail, notes), from) = match loaded {
            Ok(loaded) => loaded,
            Err(Failure::Error(reason) | Failure::Blocked(reason)) => {
                left += &format!("\nLeft in place: {reason}");
                continue;
            }
            Err(failure) => return Err(failure),
        };
        let folder = usable_folder(gate, &directory, &folder_name(&mail.from, by_email), &mut taken);
        let (stem, extension) = names::split_extension(name);
        let name = if renames { names::plain(stem, "mail") + extension } else { name.into() };
        let to = claims.free_path(gate, &folder, &name, names::underscored)?;
        plan += &format!("\n{from} -> {to}");
        if mail.from.name.contains('\u{FFFD}') {
            plan += &notes;
        }
        changes.push(Change::Move { from, to });
    }
    if changes.is_empty() && left.is_empty() {
        return Ok(format!("OK: nothing to do: {directory} has no .msg or .eml files at its top level."));
    }
    if changes.is_empty() {
        return Err(format!("no mail in {directory} can be read.{left}").into());
    }
    let moved = counted(changes.len(), "mail");
    context.apply(&format!("Move {moved} into folders by sender:{plan}{left}"), changes)?;
    Ok(format!("OK: moved {moved}.{left}\n{}", untrusted("mail", plan.trim_start())))
}

fn is_mail(entry: &Entry) -> bool {
    entry.is_file && matches!(names::split_extension(&entry.name().to_lowercase()).1, ".msg" | ".eml")
}

fn folder_name(sender: &Address, by_email: bool) -> String {
    let (name, email) = (names::plain(&sender.name, ""), names::plain(&sender.email.to_lowercase(), ""));
    let prefers_email = by_email || !name.is_ascii() || sender.name.contains('\u{FFFD}');
    let choices = if prefers_email { [email, name] } else { [name, email] };
    choices.into_iter().find(|choice| !choice.is_empty()).unwrap_or_else(|| "unknown_sender".into())
}

/// One folder for all spellings of a sender, with a suffix where a file or a protected place has the name.
fn usable_folder(gate: &Gate, directory: &ProjectPath, name: &str, taken: &mut Taken) -> String {
    let (mut candidate, mut number) = (name.to_owned(), 1);
    let is_protected = |name: &str| gate.is_protected(&directory.absolute().join(name));
    loop {
        match taken.entry(candidate.to_lowercase()).or_insert(Some(candidate)) {
            // When the whole directory is protected, the gate refuses the plan.
            Some(folder) if !is_protected(folder) || is_protected("") => {
                return format!("./{directory}/{folder}");
            }
            _ => number += 1,
        }
        candidate = name.to_owned() + &names::underscored(number);
    }
}
