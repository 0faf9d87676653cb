//! group_msg_by_sender.

use std::collections::{BTreeMap, BTreeSet};

use super::message::Address;
use super::names::{self, Claims};
use super::read;
use crate::gate::{Change, Failure, Gate, ProjectPath};
use crate::text::counted;
use crate::tools::{Arguments, Context, Outcome, files, untrusted};

const MAX_MAILS: usize = 10_000;

pub fn group_msg_by_sender(arguments: &Arguments, context: &mut Context) -> Outcome {
    let by_email = match arguments.text("group_by").to_ascii_lowercase().as_str() {
        "" | "name" => false,
        "email" => true,
        _ => return Err("group_by must be name or email.".into()),
    };
    let renames = arguments.boolean("rename").unwrap_or(true);
    let gate = &*context.gate;
    let directory = gate.locate(arguments.optional_text("directory").unwrap_or("."))?;
    let mut folders = Folders::in_directory(gate, &directory)?;
    let (mut claims, mut changes) = (Claims::default(), Vec::new());
    let (mut plan, mut left) = (String::new(), String::new());
    for name in std::mem::take(&mut folders.mails) {
        let from = gate.locate(&format!("./{directory}/{name}"))?;
        let (mail, notes) = match read::load(gate, &from) {
            Ok(loaded) => loaded,
            Err(Failure::Error(reason)) => {
                left += &format!("\nLeft in place: {reason}");
                continue;
            }
            Err(failure) => return Err(failure),
        };
        let folder = format!("./{directory}/{}", folders.for_sender(&folder_name(&mail.from, by_email)));
        let (stem, extension) = names::split_extension(&name);
        let name = if renames { names::plain(stem, "mail") + extension } else { name.clone() };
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

fn folder_name(sender: &Address, by_email: bool) -> String {
    let (name, email) = (names::plain(&sender.name, ""), names::plain(&sender.email.to_lowercase(), ""));
    let prefers_email = by_email || !name.is_ascii() || sender.name.contains('\u{FFFD}');
    let choices = if prefers_email { [email, name] } else { [name, email] };
    choices.into_iter().find(|choice| !choice.is_empty()).unwrap_or_else(|| "unknown_sender".into())
}

/// What the directory holds, and the folders that the plan adds to it.
struct Folders<'a> {
    gate: &'a Gate,
    directory: &'a ProjectPath,
    mails: BTreeSet<String>,
    /// By name in lower case: the folder's own spelling, or `None` for what is not a folder.
    entries: BTreeMap<String, Option<String>>,
}

impl<'a> Folders<'a> {
    fn in_directory(gate: &'a Gate, directory: &'a ProjectPath) -> Result<Self, Failure> {
        files::inspect(directory)?.ok_or_else(|| files::list::missing(gate, directory))?;
        let (mut mails, mut entries) = (BTreeSet::new(), BTreeMap::new());
        let listing =
            directory.absolute().read_dir().map_err(|error| files::cannot_read(directory, error))?;
        for entry in listing.flatten() {
            let (Ok(name), Ok(kind)) = (entry.file_name().into_string(), entry.file_type()) else { continue };
            let key = name.to_lowercase();
            if kind.is_file() && matches!(names::split_extension(&key).1, ".msg" | ".eml") {
                mails.insert(name.clone());
            }
            entries.insert(key, kind.is_dir().then_some(name));
        }
        if mails.len() > MAX_MAILS {
            return Err(format!("{directory} has more than {MAX_MAILS} mails. Split it first.").into());
        }
        Ok(Self { gate, directory, mails, entries })
    }

    /// One folder for all spellings of a sender, with a suffix where a file or a protected place has the name.
    fn for_sender(&mut self, name: &str) -> String {
        let (mut candidate, mut number) = (name.to_owned(), 1);
        let is_protected = |name: &str| self.gate.is_protected(&self.directory.absolute().join(name));
        loop {
            match self.entries.entry(candidate.to_lowercase()).or_insert(Some(candidate)) {
                // When the whole directory is protected, the gate refuses the plan.
                Some(folder) if !is_protected(folder) || is_protected("") => return folder.clone(),
                _ => number += 1,
            }
            candidate = name.to_owned() + &names::underscored(number);
        }
    }
}
