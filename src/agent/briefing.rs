//! What the model is told of this project and this run. It follows the opening that all projects share.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::mentions::mentions;
use super::{Conversation, Workspace};
use crate::event::Silent;
use crate::formats::time::DateTime;
use crate::message::{Ending, ToolCall};
use crate::os::{self, cancel, clock};
use crate::text;

/// The first of these that a folder has holds its rules.
const RULES_FILES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
/// The parts of the window for all the standing rules, for a sub-folder's, and for the list of skills.
const RULES_SHARE: usize = 6;
const NESTED_RULES_SHARE: usize = 12;
const SKILLS_SHARE: usize = 40;
/// One file of rules, and all that it imports.
const MAX_RULES_FILES: usize = 20;
const SKILL_ABOUT_BYTES: usize = 300;
const GIT_STATUS_LIMIT: Duration = Duration::from_millis(500);
const GIT_STATUS_BYTES: usize = 600;

pub fn write(workspace: &Workspace, conversation: &Conversation) -> String {
    let mut sections = standing_rules(workspace, conversation);
    sections.extend(skill_list(workspace, conversation));
    sections.extend(conversation.settings["surroundings"].as_str().map(String::from));
    sections.extend(mode_rules(workspace));
    sections.extend(workspace.behaviour.instructions.iter().chain(&conversation.instructions).cloned());
    sections.join("\n\n")
}

/// Only what the user has laid down, for the solver.
pub fn rules(workspace: &Workspace, conversation: &Conversation) -> String {
    let mut sections = standing_rules(workspace, conversation);
    sections.extend(workspace.behaviour.instructions.iter().chain(&conversation.instructions).cloned());
    sections.join("\n\n")
}

fn today() -> String {
    text::head(&DateTime::from_seconds(clock::local(clock::now())).iso(), 10).into()
}

/// For a conversation that goes on after the day on which it began.
pub fn new_day(conversation: &Conversation) -> Option<String> {
    let note = format!("(Today is {}.)", today());
    let began_today = conversation.settings["surroundings"].as_str()?.contains(&today());
    (!began_today && !conversation.has_in_view(&note)).then_some(note)
}

/// The folder, the system, the date and the git state.
pub fn surroundings(workspace: &mut Workspace, conversation: &mut Conversation) -> String {
    let root = workspace.gate.settings.root.clone();
    // A small model would copy a whole path into its calls.
    let folder =
        if conversation.is_terse() { root.file_name().unwrap_or_default() } else { root.as_os_str() };
    let mut told = format!("(In {}, {}, {}", folder.display(), std::env::consts::OS, today());
    let git = os::project::folders(&root).swap_remove(0).join(".git");
    let head = os::read::text_file(&git.join("HEAD"), 1000).ok().flatten().unwrap_or_default();
    told.extend(head.trim().strip_prefix("ref: refs/heads/").map(|branch| format!(", git {branch}")));
    told.push(')');
    // Starting git would triple the time of a one-shot run, whose model can ask for the status if it needs it.
    if git.exists() && !conversation.is_terse() && !workspace.behaviour.is_one_shot {
        let call = ToolCall::new("git_status", "{}".into());
        let status =
            cancel::within(GIT_STATUS_LIMIT, || workspace.call(&call, &mut conversation.tools, &mut Silent));
        if status.ending == Ending::Succeeded {
            told += &format!("\ngit status at the start:\n{}", text::shorten(&status.text, GIT_STATUS_BYTES));
        }
    }
    told
}

pub fn mode_rules(workspace: &Workspace) -> Option<String> {
    let settings = &workspace.gate.settings;
    let rules = [
        (settings.read_only, "This session is read-only: change nothing."),
        (settings.dry_run, "This is a dry run: changes are only simulated, so go on as if they were made."),
        (settings.offline, "There is no network."),
        (std::env::consts::FAMILY == "windows", "Commands run in cmd.exe."),
    ];
    let mut rules: Vec<String> =
        rules.into_iter().filter(|(applies, _)| *applies).map(|(_, rule)| rule.into()).collect();
    for folder in &settings.added_folders {
        rules.push(match settings.root.strip_prefix(folder) {
            Ok(below) => format!("You may also work in {}.", "../".repeat(below.iter().count())),
            Err(_) => format!("You may also work in {}.", folder.display()),
        });
    }
    (!rules.is_empty()).then(|| rules.join(" "))
}

/// The user's and the project's own, where there is room. Any skill that matches a request is named beside it.
fn skill_list(workspace: &Workspace, conversation: &Conversation) -> Option<String> {
    let mut list = String::new();
    for skill in workspace.toolbox.skills.own() {
        let line = format!("\n{}: {}", skill.file, text::shorten(&skill.description, SKILL_ABOUT_BYTES));
        if list.len() + line.len() <= conversation.budget.share_bytes(SKILLS_SHARE) {
            list += &line;
        }
    }
    (!list.is_empty() && !conversation.is_terse())
        .then(|| format!("How-to guides, to read when one applies:{list}"))
}

/// The user's rules, then those from the repository's root down. The nearest are given room first.
fn standing_rules(workspace: &Workspace, conversation: &Conversation) -> Vec<String> {
    let folders = os::project::folders(&workspace.gate.settings.root);
    let (mut room, mut sections) = (conversation.budget.share_bytes(RULES_SHARE), Vec::new());
    let nearest_first = folders.iter().rev().enumerate();
    let in_project = nearest_first.map(|(up, folder)| (folder.clone(), Some(&*folders[0]), "../".repeat(up)));
    let of_user =
        os::fs::config_folder().map(|folder| (folder.clone(), None, format!("{}/", folder.display())));
    for (folder, project, shown) in in_project.chain(of_user) {
        if let Some(rules) = rules_in(workspace, &folder, project, &shown, room) {
            room = room.saturating_sub(rules.len());
            sections.insert(0, rules);
        }
    }
    sections
}

/// The rules of the sub-folders on the way to `path` that the model has not been shown.
pub fn nested_rules(workspace: &Workspace, conversation: &Conversation, path: &str) -> Vec<String> {
    let gate = &workspace.gate;
    let (root, limit) = (&gate.settings.root, conversation.budget.share_bytes(NESTED_RULES_SHARE));
    let Ok(path) = gate.locate(path) else { return Vec::new() };
    let mut sections = Vec::new();
    for folder in path.absolute().ancestors().take_while(|folder| folder.starts_with(root) && folder != root)
    {
        let shown = format!("{}/", folder.strip_prefix(root).unwrap_or(folder).display());
        if let Some(rules) = rules_in(workspace, folder, Some(root), &shown, limit)
            && !conversation.has_in_view(&rules)
        {
            sections.insert(0, rules);
        }
    }
    sections
}

fn rules_in(
    workspace: &Workspace,
    folder: &Path,
    project: Option<&Path>,
    shown: &str,
    limit: usize,
) -> Option<String> {
    let name = RULES_FILES.into_iter().find(|name| folder.join(name).is_file())?;
    let rules = with_imports(workspace, &folder.join(name), project, limit, &mut Vec::new())?;
    let whose = if project.is_some() { format!("project's {shown}") } else { "user's ".into() };
    let mut section = format!("The {whose}{name}:\n{}", text::head(&rules, limit).trim());
    if rules.len() > limit {
        section += &format!("\n[Cut. read_file {shown}{name} gives the rest.]");
    }
    (!rules.trim().is_empty()).then_some(section)
}

/// A file's text, then that of each file that it names as `@path` outside code. A project may come from anyone,
/// so neither a link nor an import brings a file from elsewhere into the prompt.
fn with_imports(
    workspace: &Workspace,
    file: &Path,
    project: Option<&Path>,
    limit: usize,
    seen: &mut Vec<PathBuf>,
) -> Option<String> {
    let path = os::fs::resolve(file).ok().filter(|path| path.is_file() && !seen.contains(path))?;
    let is_outside = project.is_some_and(|project| !path.starts_with(project));
    if is_outside || workspace.gate.is_secret(&path) || seen.len() == MAX_RULES_FILES {
        return None;
    }
    let mut bytes = Vec::new();
    // UTF-16 takes twice the bytes.
    std::fs::File::open(&path).ok()?.take(2 * limit as u64 + 8).read_to_end(&mut bytes).ok()?;
    seen.push(path);
    let mut rules = text::decode(&bytes).replace("\r\n", "\n");
    let prose: Vec<&str> =
        rules.split("```").step_by(2).flat_map(|part| part.split('`').step_by(2)).collect();
    for (_, name) in mentions(&prose.join(" ")).filter(|(is_marked, _)| *is_marked) {
        let target = os::fs::in_home(name).unwrap_or_else(|| file.with_file_name(name));
        if let Some(imported) = with_imports(workspace, &target, project, limit, seen) {
            rules += &format!("\n\nFrom {name}:\n{imported}");
        }
    }
    Some(rules)
}
