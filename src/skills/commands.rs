//! Markdown files that become slash commands.

use std::path::Path;

use super::catalog;
use crate::os;
use crate::text::words::split_word;

const PROJECT_FOLDERS: [&str; 2] = [".rsagent/commands", ".claude/commands"];
const MAX_COMMANDS: usize = 200;
const MAX_DEPTH: usize = 4;
/// Links can make a few folders into millions.
const MAX_FOLDERS: usize = 200;

pub struct Command {
    /// With its slash: `/deploy`, or `/web:deploy` for `web/deploy.md` when another has the short name.
    pub name: String,
    full_name: String,
    pub about: String,
    text: String,
}

/// The project's, nearest first, then the user's. The first of a name counts.
pub fn commands(root: &Path) -> Vec<Command> {
    let mut places = Vec::new();
    for base in os::project::folders(root).into_iter().rev() {
        places.extend(PROJECT_FOLDERS.map(|folder| (base.clone(), folder, true)));
    }
    places.extend(os::fs::config_folder().map(|base| (base, "commands", false)));
    places.extend(os::fs::home_folder().map(|base| (base, ".claude/commands", false)));
    let mut found: Vec<Command> = Vec::new();
    for (base, folder, is_project) in places {
        let project = is_project.then_some(base.as_path());
        for file in markdown_files(&base.join(folder)) {
            let Ok(Some(source)) = super::read(&base, &format!("{folder}/{file}"), project) else {
                continue;
            };
            let stem = file.trim_end_matches(".md").replace(' ', "-");
            let full_name = format!("/{}", stem.replace('/', ":"));
            let short_name = format!("/{}", stem.rsplit('/').next().unwrap_or_default());
            let is_free = |name: &String| !found.iter().any(|known| known.is_called(name));
            if found.len() == MAX_COMMANDS || !is_free(&full_name) {
                continue;
            }
            let name = if is_free(&short_name) { short_name } else { full_name.clone() };
            let text = without_front_matter(&source);
            let mut about = catalog::parse_front_matter(&source, &name, file).description;
            if about.is_empty() {
                about = text.lines().next().unwrap_or_default().into();
            }
            found.push(Command { name, full_name, about, text });
        }
    }
    found
}

/// Relative to `top`, the least deep first.
fn markdown_files(top: &Path) -> Vec<String> {
    let (mut files, mut folders) = (Vec::new(), vec![String::new()]);
    for next in 0..MAX_FOLDERS {
        let Some(folder) = folders.get(next).cloned() else { break };
        for path in super::names_in(&top.join(&folder)).iter().map(|name| format!("{folder}{name}")) {
            if path.ends_with(".md") {
                files.push(path);
            } else if folder.matches('/').count() < MAX_DEPTH && top.join(&path).is_dir() {
                folders.push(path + "/");
            }
        }
    }
    files
}

fn without_front_matter(source: &str) -> String {
    catalog::split_front_matter(source).1.join("\n").trim().into()
}

/// Words, of which quotes make one.
fn split_arguments(mut typed: &str) -> Vec<&str> {
    let mut arguments = Vec::new();
    while !typed.is_empty() {
        let quoted = ['"', '\''].into_iter().find_map(|quote| typed.strip_prefix(quote)?.split_once(quote));
        let (argument, rest) = quoted.unwrap_or(split_word(typed));
        arguments.push(argument);
        typed = rest.trim_start();
    }
    arguments
}

impl Command {
    pub fn is_called(&self, name: &str) -> bool {
        self.name == name || self.full_name == name
    }

    /// The message that it stands for, with what was `typed` after its name.
    pub fn expand(&self, typed: &str) -> String {
        let arguments = split_arguments(typed.trim());
        // Claude Code first counted from `$1`, and later from `$0`.
        let first = usize::from(!self.text.contains("$0"));
        let argument = |index: usize| arguments.get(index).copied().unwrap_or_default();
        let (mut pieces, mut is_filled) = (self.text.split('$'), false);
        let mut message = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let indexed = piece.strip_prefix("ARGUMENTS[").and_then(|rest| rest.split_once(']'));
            let after_digits = piece.trim_start_matches(|letter: char| letter.is_ascii_digit());
            let (value, rest) = if let Some((Ok(index), rest)) = indexed.map(|(at, rest)| (at.parse(), rest))
            {
                (argument(index), rest)
            } else if let Some(rest) = piece.strip_prefix("ARGUMENTS") {
                (typed.trim(), rest)
            } else if piece.len() == after_digits.len() + 1 {
                (argument(usize::from(piece.as_bytes()[0] - b'0') - first), after_digits)
            } else {
                message += &format!("${piece}");
                continue;
            };
            message += &format!("{value}{rest}");
            is_filled = true;
        }
        if is_filled { message } else { format!("{message}\n\n{}", typed.trim()).trim_end().into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_are_filled_in_once() {
        for (source, typed, expected) in [
            ("--- \ndescription: x\n---  \nFix $1 in $2.", "bug 'two words'", "Fix bug in two words."),
            ("$0 then $1, $2", "a b", "a then b, "),
            ("$ARGUMENTS[1]: $ARGUMENTS", "a $1", "$1: a $1"),
            ("It costs $20 in $HOME", "really", "It costs $20 in $HOME\n\nreally"),
            ("---\nA rule, and no front matter", "", "---\nA rule, and no front matter"),
        ] {
            let (name, full_name, about) = Default::default();
            let command = Command { name, full_name, about, text: without_front_matter(source) };
            assert_eq!(command.expand(typed), expected);
        }
    }
}
