//! Judges what a simple command would read: only project files, something else, or a secret.

use std::path::{Path, PathBuf};

use super::forms::{self, ListedCommand, Match, Operands};
use super::shown;
use super::syntax::{Invocation, Word, texts};
use crate::gate::{Gate, paths, secrets};
use crate::os::{self, tree::Found, tree::Walk};
use crate::text::glob::Filter;

/// The files that one wildcard may stand for.
const MAX_MATCHES: usize = 10_000;

/// From the most to the least trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reading {
    /// A listed form, on project files.
    Harmless,
    /// Any other command, in which nothing points to a secret.
    Unknown,
    MaybeSecret,
}

impl Gate {
    /// Whether any command of a line could show a secret, behind whatever wrapper or `cd` it stands.
    pub(super) fn may_show_secret(&self, commands: &[Invocation], folder: &Path, is_sandboxed: bool) -> bool {
        let mut folder = folder.to_owned();
        let mut reader = |folder: &Path| {
            let mut permit = self.reading_permit();
            let is_safe = is_sandboxed && self.is_installed("git") && permit.disarm_git(folder).is_some();
            is_safe.then_some(permit)
        };
        for Invocation { program, arguments, redirections, inputs } in commands {
            let words = [&[Word { text: program.clone(), ..Word::default() }], &arguments[..]].concat();
            let is_secret = |file: &Word| secrets::reveals_secret(&from_folder(&folder, &file.text));
            if self.judge(&words, &folder) == Reading::MaybeSecret
                || redirections.iter().chain(inputs).any(is_secret)
                || program == "git" && shown::shows_secret(arguments, &folder, &mut reader)
            {
                return true;
            }
            if let ("cd" | "pushd", Some(target)) = (&**program, arguments.last()) {
                folder = from_folder(&folder, &target.text);
            }
        }
        false
    }

    pub(super) fn judge(&self, command: &[Word], folder: &Path) -> Reading {
        let words = texts(command);
        if words.is_empty() {
            return Reading::Unknown;
        }
        // The names that wildcards may stand for, beyond the words as they are written.
        let (mut matches, mut is_exact) = (Vec::new(), true);
        for word in command.iter().filter(|word| word.is_wild) {
            let expanded = expand(word, folder);
            is_exact &= expanded.is_some();
            matches.extend(expanded.into_iter().flatten().filter(|name| *name != word.text));
        }
        let matches = matches.iter().map(|name| &**name);
        let Match::Listed(mut usage) = forms::recognise(&words) else {
            let mut values = words.iter().copied().chain(matches).filter_map(|word| word.rsplit('=').next());
            let is_secret = |path: PathBuf| path.is_file() && secrets::reveals_secret(&path);
            let names_secret = values.any(|value| is_secret(from_folder(folder, value)));
            return if names_secret { Reading::MaybeSecret } else { Reading::Unknown };
        };
        let is_opaque = |word: &Word| word.is_wild && usage.form.operands == Operands::OneFile;
        let is_trusted = self.is_installed(words[0]) && !command.iter().any(is_opaque);
        let mut reading = if is_trusted && is_exact { Reading::Harmless } else { Reading::Unknown };
        if !is_exact && shows_content(&usage) {
            return Reading::MaybeSecret;
        }
        let searches_here = usage.has("r R recursive") || matches!(words[0], "rg" | "git");
        if usage.form.operands == Operands::Search && usage.paths.is_empty() && searches_here {
            usage.paths.push(".");
        }
        for path in &usage.paths {
            reading = reading.max(self.judge_path(&usage, path, folder));
        }
        for name in matches {
            // The program would take such a file's name as a flag.
            if name.starts_with('-') {
                return Reading::MaybeSecret;
            }
            reading = reading.max(self.judge_path(&usage, name, folder));
        }
        reading
    }

    /// False when the project could have supplied the program, through a folder on `PATH`.
    pub(in crate::gate) fn is_installed(&self, program: &str) -> bool {
        // A working folder such as `/` holds the system's programs without having supplied them.
        self.settings.root.parent().is_none()
            || os::process::find_program(program)
                .is_none_or(|path| path.is_absolute() && !self.is_inside(&path))
    }

    pub(in crate::gate) fn is_inside(&self, path: &Path) -> bool {
        os::fs::resolve(path).is_ok_and(|path| self.holds(&path))
    }

    fn judge_path(&self, usage: &ListedCommand, operand: &str, folder: &Path) -> Reading {
        let path = from_folder(folder, operand);
        let is_history = usage.form.operands == Operands::History;
        // git names an old version as `REVISION:PATH`.
        let in_history =
            || usage.name_length > 1 && operand.split(':').any(|name| secrets::is_secret(&folder.join(name)));
        if shows_content(usage)
            && (secrets::reveals_secret(&path)
                || in_history()
                || !is_history && may_reach_secret(usage, &path))
        {
            return Reading::MaybeSecret;
        }
        let is_own_output = os::fs::resolve(&path).is_ok_and(|path| path.starts_with(self.output_folder()));
        if is_own_output || self.is_inside(&path) { Reading::Harmless } else { Reading::Unknown }
    }
}

/// Where a word of a command leads, as far as `~` and `$HOME` go.
pub fn from_folder(folder: &Path, word: &str) -> PathBuf {
    let in_home = ["~/", "$HOME/", "${HOME}/"].iter().find_map(|home| word.strip_prefix(home));
    in_home.and_then(|rest| Some(os::fs::home_folder()?.join(rest))).unwrap_or_else(|| folder.join(word))
}

fn shows_content(usage: &ListedCommand) -> bool {
    !matches!(usage.form.operands, Operands::Text | Operands::Names | Operands::List | Operands::None)
}

/// Whether reading a folder's files could show a secret, or follow a link to who knows what.
fn may_reach_secret(usage: &ListedCommand, folder: &Path) -> bool {
    let follows_links = usage.has("R") || usage.form.operands != Operands::Search;
    let includes = usage.options.iter().filter(|(name, _)| *name == "include");
    let filters: Vec<_> =
        includes.map(|(_, pattern)| wildcard(pattern)).collect::<Option<_>>().unwrap_or_default();
    // With an `--exclude` beside it, grep also reads the files that neither option names.
    let reads_all = filters.is_empty() || usage.has("exclude");
    let is_read = |file: &Path| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        reads_all || filters.iter().any(|filter| filter.allows(&[&name]))
    };
    let is_risky = |Found { path, kind }| {
        if kind.is_symlink() {
            follows_links
        } else {
            !kind.is_dir() && secrets::is_secret(&path) && is_read(&path)
        }
    };
    let mut walk = Walk::new([folder], paths::MAX_WALKED_ENTRIES);
    folder.is_dir() && (walk.any(is_risky) || walk.is_cut_short)
}

/// A filter that matches at least the names that the shell's pattern does, where that is certain.
fn wildcard(pattern: &str) -> Option<Filter> {
    let is_simple = pattern.chars().all(|letter| letter.is_alphanumeric() || "*?._-".contains(letter));
    // To some shells `?` is one byte, and to others one character.
    is_simple.then(|| Filter::new(&pattern.replace('?', "*")))
}

/// The word itself and every path that it may stand for. `None` when that cannot be told.
pub fn expand(word: &Word, folder: &Path) -> Option<Vec<String>> {
    if !word.is_wild {
        return Some(vec![word.text.clone()]);
    }
    let mut found = vec![String::new()];
    for part in word.text.split_inclusive('/') {
        let pattern = part.trim_end_matches('/');
        if !pattern.contains(['*', '?', '[']) {
            found.iter_mut().for_each(|path| *path += part);
            continue;
        }
        // `--include=*.rs` is as good as literal, unless a file has such a name.
        let filter = wildcard(&pattern.replace('=', "?"))?;
        let mut longer = Vec::new();
        for path in &found {
            let Ok(entries) = folder.join(path).read_dir() else { continue };
            for name in entries.flatten().map(|entry| entry.file_name()).chain(["..".into()]) {
                let text = name.to_string_lossy();
                if (pattern.starts_with('.') || !text.starts_with('.')) && filter.allows(&[&text]) {
                    longer.push(format!("{path}{}{}", name.to_str()?, &part[pattern.len()..]));
                }
            }
            if longer.len() > MAX_MATCHES {
                return None;
            }
        }
        found = longer;
    }
    found.retain(|path| !path.is_empty());
    found.push(word.text.clone());
    Some(found)
}
