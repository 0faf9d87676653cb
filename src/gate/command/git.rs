//! What the gate knows about git: which uses lose work, and how to read a repository without running the
//! programs that its configuration names.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::syntax::{Word, texts};
use crate::gate::{Gate, Permit};
use crate::os::{self, process::End};
use crate::text::words::is_among;

const PROBE_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_PROBE_BYTES: usize = 2 << 20;

/// The settings with a fixed name that make git start a program while it reads.
const DISARMED: &str = "'core.fsmonitor=' 'core.hooksPath=/dev/null' 'log.showSignature=false' 'diff.submodule=short' \
                        'status.submoduleSummary=false'";
/// The last parts of the others, whose middle the repository chooses.
const PROGRAM_SETTINGS: &str = "clean smudge process required driver program";

/// Each subcommand that can lose work, with the short flags and the beginnings of words that make it do so.
const RISKY: &[(&str, &str, &str)] = &[
    ("reset", "", "--h --k --me"),
    ("checkout", "fpB", "--f --ou --th --pa"),
    ("switch", "fC", "--f --di"),
    ("rm", "f", "--f"),
    ("stash", "", "drop clear"),
    ("branch", "CdDfM", "--de --forc"),
    ("push", "df", "--de --for --mi --pru + :"),
    ("worktree", "f", "--f"),
    ("reflog", "", "expire delete"),
];
const ALWAYS_RISKY: &str = "restore clean checkout-index read-tree update-ref filter-branch prune";

/// git's arguments, as in `git -C app log -p`: its own options, the subcommand, and the words that follow.
pub struct GitUse<'a> {
    /// The options and the subcommand.
    pub start: &'a [Word],
    pub name: &'a str,
    pub words: Vec<&'a str>,
}

impl<'a> GitUse<'a> {
    /// With no subcommand, the name is empty.
    pub fn of(arguments: &'a [Word]) -> Self {
        let mut count = 0;
        while let Some(option) = arguments.get(count).filter(|word| word.text.starts_with('-')) {
            let has_value = is_among(&option.text, "-C -c --git-dir --work-tree --namespace --config-env");
            count += if has_value { 2 } else { 1 };
        }
        let (start, words) = arguments.split_at(arguments.len().min(count + 1));
        Self { start, name: arguments.get(count).map_or("", |name| &name.text), words: texts(words) }
    }

    /// Where git works when it is started in `folder`.
    pub fn folder(&self, folder: &Path) -> PathBuf {
        let moves = self.start.windows(2).filter(|pair| pair[0].text == "-C");
        moves.fold(folder.to_owned(), |folder, pair| folder.join(&pair[1].text))
    }

    /// Whether it discards work or history.
    fn discards(&self, folder: &Path) -> bool {
        let Self { name, words, .. } = self;
        let is_flagged = RISKY.iter().filter(|(risky, ..)| risky == name).any(|(_, letters, beginnings)| {
            words.iter().any(|word| {
                let is_short = word.starts_with('-') && !word.starts_with("--");
                is_short && word.contains(|letter| letters.contains(letter))
                    || beginnings.split(' ').any(|beginning| word.starts_with(beginning))
            })
        });
        is_flagged || is_among(name, ALWAYS_RISKY) || *name == "checkout" && self.checks_out_paths(folder)
    }

    fn checks_out_paths(&self, folder: &Path) -> bool {
        let operands = self.words.iter().copied().filter(|word| !word.starts_with('-') || *word == "--");
        let may_be_path =
            |word: &str| word.contains(['*', '?', '[', ':', '$']) || self.folder(folder).join(word).exists();
        let names_paths = match operands.collect::<Vec<_>>()[..] {
            [] | [_, "--"] => false,
            [operand] => may_be_path(operand),
            _ => true,
        };
        // After `-b` come a new branch and its start.
        names_paths && self.words[0] != "-b"
    }

    pub fn pushes(&self) -> bool {
        let is_unknown = self.start.iter().any(|word| word.expands || word.text.starts_with("alias."));
        is_among(self.name, "push send-pack send-email")
            || is_among(self.name, "subtree lfs") && self.words.contains(&"push")
            || is_unknown
    }
}

/// Whether the command, started in `folder`, is a use of git that no broader rule covers.
pub fn is_risky(command: &[Word], folder: &Path) -> bool {
    let [program, arguments @ ..] = command else { return false };
    let git = GitUse::of(arguments);
    // A setting can define an alias for anything.
    let configures = git.start.iter().any(|word| word.text == "-c" || word.text.starts_with("--config"));
    let writes_file = arguments.iter().any(|word| word.text.starts_with("--output"));
    program.text == "git" && (configures || writes_file || git.discards(folder))
}

/// The flags that keep a reading subcommand from starting a diff program, or git again in a submodule, whose
/// configuration is its own.
pub fn disarming_flags(subcommand: &str) -> &'static [&'static str] {
    match subcommand {
        "status" => &["--ignore-submodules=dirty"],
        "diff" => &["--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty"],
        "log" | "show" => &["--no-ext-diff", "--no-textconv"],
        "blame" => &["--no-textconv"],
        _ => &[],
    }
}

impl Permit {
    /// Runs git for the gate's own needs. `None` unless all of its output is there.
    pub(super) fn probe(&self, arguments: &[&str], folder: &Path) -> Option<(String, i32)> {
        let mut git = os::process::command("git");
        git.args(arguments).current_dir(folder);
        let finished = self.spawn(git).ok()?.finish(&[], PROBE_TIMEOUT, MAX_PROBE_BYTES);
        let End::Exited(code) = finished.end else { return None };
        (finished.stdout.len() < MAX_PROBE_BYTES)
            .then(|| (String::from_utf8_lossy(&finished.stdout).into(), code))
    }

    /// Blanks every setting of the repository at `folder` that names a program. `None` if that is not certain.
    pub(in crate::gate) fn disarm_git(&mut self, folder: &Path) -> Option<()> {
        let (listed, code) =
            self.probe(&["config", "--list", "--name-only", "--show-scope", "-z"], folder)?;
        let (mut settings, mut fields) = (String::from(DISARMED), listed.split('\0'));
        while let (Some(scope), Some(name)) = (fields.next(), fields.next()) {
            if !is_among(scope, "system global") && is_among(name.rsplit('.').next()?, PROGRAM_SETTINGS) {
                if name.contains(['\'', '=', char::REPLACEMENT_CHARACTER]) {
                    return None;
                }
                settings += &format!(" '{name}='");
            }
        }
        // The user's own settings by this route, such as `safe.directory`, stay in force.
        // So do those blanked for another repository of the same line.
        let earlier = self.environment.iter().rfind(|(name, _)| *name == "GIT_CONFIG_PARAMETERS");
        let earlier = earlier.map(|(_, settings)| settings.to_string_lossy().into_owned());
        let inherited = earlier.or_else(|| os::variable("GIT_CONFIG_PARAMETERS"));
        let inherited = inherited.map(|inherited| inherited + " ").unwrap_or_default();
        self.environment.push(("GIT_CONFIG_PARAMETERS", (inherited + &settings).into()));
        // A partial clone would fetch through whatever transport it names.
        self.environment.extend([("GIT_ALLOW_PROTOCOL", "none".into()), ("GIT_OPTIONAL_LOCKS", "0".into())]);
        (code == 0).then_some(())
    }
}

impl Gate {
    /// The repository's own folder when it is not beneath the working folder: in a worktree, a submodule or a
    /// sub-folder.
    pub(in crate::gate) fn git_folder(&self) -> Option<PathBuf> {
        let root = &self.settings.root;
        let mut folders =
            root.ancestors().take_while(|above| above == root || !os::project::is_ceiling(above));
        let top = folders.find(|folder| folder.join(".git").exists())?;
        let entry = top.join(".git");
        let named = |file: &Path, prefix: &str| {
            let text = os::read::text_file(file, MAX_PROBE_BYTES as u64).ok()??;
            let path = text.lines().find_map(|line| line.trim().strip_prefix(prefix))?;
            os::fs::resolve(&file.parent()?.join(path)).ok()
        };
        // A command can write `.git` as a file or a link to anywhere, so the repository must point back.
        let repository = match named(&entry, "gitdir: ") {
            None if entry.is_symlink() => return None,
            None => entry,
            Some(own) if named(&own.join("config"), "worktree = ").as_deref() == Some(top) => own,
            Some(own) if named(&own.join("gitdir"), "")? == entry => {
                own.parent().filter(|parent| parent.ends_with("worktrees"))?.parent()?.into()
            }
            Some(_) => return None,
        };
        Some(repository)
            .filter(|repository| repository.join("objects").is_dir() && repository.join("HEAD").is_file())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gate::command::syntax::{Dialect, parse};

    #[test]
    fn commands_that_lose_work_are_risky() {
        let words =
            |line: &str| parse(&format!("git {line}"), Dialect::Posix).unwrap().segments.remove(0).words;
        let risky = |line: &str| is_risky(&words(line), ".".as_ref());
        let losing = [
            "reset --hard a",
            "-C . reset --har",
            "restore .",
            "checkout -- a",
            "checkout .",
            "checkout -qf",
            "checkout a b",
            "clean -fd",
            "switch --discard-changes a",
            "stash drop",
            "branch -D a",
            "push origin +a",
            "-c alias.a=b a",
            "checkout '*.c'",
        ];
        for line in losing {
            assert!(risky(line), "{line}");
        }
        for line in [
            "reset a",
            "checkout main",
            "checkout main --",
            "checkout -b a main",
            "commit -c a",
            "stash",
            "push -u origin a",
            "-C",
            "",
        ] {
            assert!(!risky(line), "{line}");
        }
    }
}
