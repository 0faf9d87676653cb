//! Whether a git command would show the content of a secret file, from the working tree or from history.

use std::path::Path;

use super::forms::{self, Match};
use super::git::{GitUse, disarming_flags};
use super::syntax::Word;
use crate::gate::{Permit, secrets, undo};
use crate::text::words::is_among;

/// Subcommands that print content, and cannot be asked beforehand for the names of the files.
const PRINTS_CONTENT: &str = "cat-file annotate format-patch diff-tree diff-index diff-files range-diff archive \
                              fast-export whatchanged difftool unpack-file";
/// Subcommands that print content only when given one of these words.
const PRINTS_ON_REQUEST: [(&str, &str); 2] = [
    ("stash reflog", "-p -u --patch"),
    ("status commit add checkout reset restore", "-v -vv --verbose -p --patch"),
];
/// The shortest form of an object's id that git accepts.
const MIN_ID_DIGITS: usize = 4;
/// The beginnings of the flags with which a log shows changes. `--check` shows each line that ends in a blank.
const PATCH_FLAGS: [&str; 11] =
    ["-p", "-u", "-U", "-L", "-c", "--pat", "--cc", "--check", "--word", "--color-w", "--unified"];

/// `reader` can run git safely; without one, any tracked secret counts.
pub fn shows_secret(
    arguments: &[Word],
    folder: &Path,
    reader: &mut dyn FnMut(&Path) -> Option<Permit>,
) -> bool {
    let git = GitUse::of(arguments);
    let (name, words, folder) = (git.name, &git.words, git.folder(folder));
    let tracks_secret = || undo::tracked_files(&folder).iter().any(|file| secrets::is_secret(file));
    let names_secret =
        || words.iter().flat_map(|word| word.split(':')).any(|name| is_secret_name(name, &folder));
    if !is_among(name, "diff log show grep") {
        let is_asked = |(names, flags): &(&str, &str)| {
            is_among(name, names) && words.iter().any(|word| is_among(word, flags))
        };
        let prints = is_among(name, PRINTS_CONTENT) || PRINTS_ON_REQUEST.iter().any(is_asked);
        return prints && (names_secret() || tracks_secret());
    }
    // A file can be named by its id, as in `git show 0c2999c`, and git cannot say which file that is.
    let is_id = |word: &&&str| {
        name != "log" && word.len() >= MIN_ID_DIGITS && word.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    for id in words.iter().filter(is_id) {
        let kind = reader(&folder).and_then(|reader| reader.probe(&["cat-file", "-t", id], &folder));
        if kind.is_none_or(|(kind, _)| kind.trim() == "blob") && tracks_secret() {
            return true;
        }
    }
    let is_patch_flag =
        |word: &&str| PATCH_FLAGS.iter().any(|flag| word.starts_with(flag)) && !word.starts_with("--pretty");
    let only_lists = match forms::recognise(&[&["git", name], &words[..]].concat()) {
        Match::Listed(_) if name == "grep" => false,
        Match::Listed(usage) => {
            (name == "log" || usage.has("stat shortstat numstat name-only name-status s no-patch quiet"))
                && !usage.has("p u U patch unified word-diff check")
        }
        _ => name == "log" && !words.iter().any(is_patch_flag),
    };
    if only_lists {
        return false;
    }
    let is_literal = !arguments.iter().any(|word| word.expands)
        && git.start.iter().all(|word| !word.text.starts_with("--git") && word.text != "-c");
    let (true, Some(reader)) = (is_literal, reader(&folder)) else {
        return names_secret() || tracks_secret();
    };
    let (flags, paths) = words.split_at(words.iter().position(|word| *word == "--").unwrap_or(words.len()));
    let changes_listing = |word: &&str| {
        is_among(word, "-s --no-patch --name-status --check -h -q --ext-diff") || word.starts_with("-O")
    };
    let flags: Vec<_> = flags.iter().copied().filter(|word| !changes_listing(word)).collect();
    let renames: &[&str] = if name == "grep" { &[] } else { &["--no-renames"] };
    let listing = [&[name, "--name-only", "-z"], renames, disarming_flags(name), &flags, paths].concat();
    // In a log, the first name of each commit follows a line break; grep puts a revision before each name.
    let is_secret =
        |field: &str| is_secret_name(field.rsplit(['\n', ':']).next().unwrap_or_default(), &folder);
    match reader.probe(&listing, &folder) {
        Some((names, 0 | 1)) => names.split('\0').any(is_secret) || name != "grep" && names_secret(),
        Some(_) => names_secret() || tracks_secret(),
        None => true,
    }
}

/// git gives some names from the top of the repository, and some from the current folder.
fn is_secret_name(name: &str, folder: &Path) -> bool {
    let found = folder.ancestors().map(|above| above.join(name)).find(|path| path.is_file());
    !name.is_empty() && secrets::is_secret(&found.unwrap_or_else(|| folder.join(name)))
}
