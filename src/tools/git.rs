//! The git tools. Each runs `git` with its arguments as words, so that no shell reads them.

use std::path::PathBuf;
use std::process::Command;

use super::shell::{self, EndedCommand};
use super::{Arguments, Context, Group, Kind, Outcome, Parameter, Tool, optional, required};
use crate::gate::Effect::{self, ActsOutside, ChangesFiles, RunsProgram};
use crate::gate::command::syntax::{self as words, Dialect};
use crate::gate::{Failure, Permit, disarming_flags};
use crate::os::process::{self, End};
use crate::text;

const DEFAULT_COMMITS: i64 = 20;
const MAX_COMMITS: i64 = 100;
/// The longest list of files or commits that is read for an approval.
const MAX_LIST_BYTES: usize = 4 << 20;

/// By default git replaces an ignored file, such as local settings, of which it has no copy.
const KEEP_IGNORED: &str = "--no-overwrite-ignore";

const PATH: Parameter = optional("path", Kind::Text, "").advanced();
const STAGED: Parameter = optional("staged", Kind::Boolean, "");
const COUNT: Parameter = optional("count", Kind::Integer, "");
const SPEC: Parameter = optional("spec", Kind::Text, "files; default all");
const MESSAGE: Parameter = required("message", Kind::Text, "");
const BRANCH: Parameter = required("branch", Kind::Text, "");

const fn tool(
    name: &'static str,
    about: &'static str,
    parameters: &'static [Parameter],
    effect: Effect,
    run: fn(&Arguments, &mut Context) -> Outcome,
) -> Tool {
    Tool { name, group: Group::Git, about, parameters, effect, run, ..Tool::USUAL }
}

// A fetch both changes the repository and uses the network, and only `ActsOutside` is hidden by both modes.
pub const TOOLS: &[Tool] = &[
    tool("git_status", "List changed files.", &[PATH], RunsProgram, status),
    tool("git_diff", "Show changes.", &[PATH, STAGED], RunsProgram, diff),
    tool("git_log", "List recent commits.", &[PATH, COUNT], RunsProgram, log),
    tool("git_branch", "List branches.", &[PATH], RunsProgram, branch),
    tool("git_add", "Stage files.", &[PATH, SPEC], ChangesFiles, add),
    tool("git_commit", "Commit what is staged, else all changes.", &[PATH, MESSAGE], ChangesFiles, commit),
    tool("git_checkout", "Switch to an existing branch or commit.", &[PATH, BRANCH], ChangesFiles, checkout),
    tool("git_fetch", "Fetch from the remote.", &[PATH], ActsOutside, fetch),
    tool("git_pull", "Pull, fast-forward only.", &[PATH], ActsOutside, pull),
    tool("git_push", "Push this branch.", &[PATH], ActsOutside, push),
];

/// Where git runs.
struct Repository {
    folder: PathBuf,
    /// The file, as git must be told it, when `path` gave one instead of a folder.
    file: Option<String>,
    /// ` in FOLDER` for an approval, or nothing for the working folder.
    place: String,
}

/// git would take a name such as `[id].tsx` for a pattern, which also stands for `i.tsx`.
fn literal(name: &str) -> String {
    let is_special = name.contains(['*', '?', '[']) || name.starts_with(':');
    if is_special { format!(":(literal){name}") } else { name.into() }
}

impl Repository {
    fn open(arguments: &Arguments, context: &Context) -> Result<Self, Failure> {
        if process::find_program("git").is_none() {
            return Err("git is not installed. Install it, for example with `apt install git`.".into());
        }
        let path = context.gate.locate(arguments.text("path"))?;
        let (folder, file) = match path.relative().rsplit_once('/') {
            _ if path.absolute().is_dir() => (path.relative(), None),
            Some((folder, file)) => (folder, Some(file)),
            None => (".", Some(path.relative())),
        };
        let place = if folder == "." { String::new() } else { format!(" in {folder}") };
        let absolute = context.gate.settings.root.join(folder);
        if !absolute.is_dir() {
            return Err(format!("There is no folder {folder}.").into());
        }
        Ok(Self { folder: absolute, file: file.map(literal), place })
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut git = process::command("git");
        git.args(["-c", "color.ui=never", "-c", "core.quotePath=false", "-c", "advice.detachedHead=false"]);
        // Paths that leave secrets out are given from the top of the repository.
        git.args(["-c", "diff.relative=false"]);
        git.args(arguments).current_dir(&self.folder);
        git
    }

    fn run(&self, context: &mut Context, permit: &Permit, words: &[&str]) -> Result<EndedCommand, Failure> {
        shell::run(context, permit, self.command(words), context.settings.command_timeout)
    }

    /// The whole output of a question to git.
    fn query(&self, context: &Context, permit: &Permit, arguments: &[&str]) -> Result<String, Failure> {
        let mut child =
            permit.spawn(self.command(arguments)).map_err(|error| format!("Cannot start git: {error}."))?;
        let finished = child.finish(&[], context.settings.command_timeout, MAX_LIST_BYTES);
        let complaint = text::decode_piece(&finished.stderr);
        match finished.end {
            End::Exited(0) if finished.stdout.len() < MAX_LIST_BYTES => {
                Ok(text::decode_piece(&finished.stdout).into())
            }
            End::Exited(0) => Err("Too many files have changed. Add what is generated to .gitignore.".into()),
            End::Exited(_) => Err(complaint.lines().next().unwrap_or("git failed.").into()),
            End::TimedOut => Err("git timed out; --command-timeout sets the limit.".into()),
            End::Cancelled => Err(Failure::Cancelled),
        }
    }

    fn reader(&self, context: &mut Context, line: &str) -> Result<Permit, Failure> {
        context.gate.git_reader(&mut context.caller, line, &self.folder)
    }

    /// Runs a reading subcommand on `file` or on everything, and says `nothing` when it prints nothing.
    fn read(&self, context: &mut Context, arguments: &[&str], nothing: &str) -> Outcome {
        let line = format!("git {}", arguments[0]);
        let permit = self.reader(context, &line)?;
        let arguments = [&arguments[..1], disarming_flags(arguments[0]), &arguments[1..]].concat();
        let ended = self.run(context, &permit, &self.narrowed(&arguments))?;
        let success = if ended.output.is_empty() { nothing } else { "" };
        ended.report_with(context, &permit, &line, success)
    }

    fn narrowed<'a>(&'a self, arguments: &[&'a str]) -> Vec<&'a str> {
        arguments.iter().copied().chain(self.file.iter().flat_map(|file| ["--", file])).collect()
    }

    /// Asks, showing the commands and `details`, then runs them up to the first that fails.
    fn change(&self, context: &mut Context, effect: Effect, commands: &[&[&str]], details: &str) -> Outcome {
        let spelled = |command: &&[&str]| {
            command.iter().fold("git".to_owned(), |line, word| line + " " + &text::quote(word))
        };
        let lines: Vec<String> = commands.iter().map(spelled).collect();
        let line = lines.join(" && ");
        let summary = format!("{line}{}\n{details}", self.place);
        let permit = context.gate.git_writer(&mut context.caller, effect, &line, summary.trim_end())?;
        let mut report = String::new();
        for (command, line) in commands.iter().zip(&lines) {
            report = self.run(context, &permit, command)?.report_with(context, &permit, line, "")?;
        }
        Ok(if report.is_empty() { format!("OK: {line}") } else { format!("OK: {report}") })
    }
}

fn status(arguments: &Arguments, context: &mut Context) -> Outcome {
    let report =
        Repository::open(arguments, context)?.read(context, &["status", "--short", "--branch"], "")?;
    Ok(if report.contains('\n') { report } else { report + "\nNo changes." })
}

fn diff(arguments: &Arguments, context: &mut Context) -> Outcome {
    let repository = Repository::open(arguments, context)?;
    let is_staged = arguments.boolean("staged") == Some(true);
    let permit = repository.reader(context, "git diff")?;
    let mut diff = [&["diff"], disarming_flags("diff")].concat();
    diff.extend(is_staged.then_some("--cached"));
    let names = [&diff[..], &["--no-renames", "--name-only", "-z"]].concat();
    let changed = repository.query(context, &permit, &repository.narrowed(&names))?;
    match (changed.is_empty(), is_staged) {
        (true, true) => return Ok("Nothing is staged.".into()),
        (true, false) => {
            return Ok("No unstaged changes to tracked files. Try staged=true, or git_status.".into());
        }
        (false, _) => {}
    }
    let top =
        repository.folder.ancestors().find(|above| above.join(".git").exists()).unwrap_or(&repository.folder);
    let is_hidden = |name: &&str| !name.is_empty() && context.gate.is_secret(&top.join(name));
    let secrets: Vec<_> = changed.split('\0').filter(is_hidden).collect();
    let excluded: Vec<_> = secrets.iter().map(|name| format!(":(top,exclude,literal){name}")).collect();
    diff.extend(["--", repository.file.as_deref().unwrap_or(":/")]);
    diff.extend(excluded.iter().map(String::as_str));
    let left_out = if secrets.is_empty() {
        String::new()
    } else {
        format!("Not shown, as it may hold secrets: {}", secrets.join(", "))
    };
    repository.run(context, &permit, &diff)?.report_with(context, &permit, "git diff", &left_out)
}

fn log(arguments: &Arguments, context: &mut Context) -> Outcome {
    let count = arguments.integer("count").unwrap_or(DEFAULT_COMMITS).clamp(1, MAX_COMMITS);
    let count = format!("--max-count={count}");
    // Without `--ignore-missing`, a repository with no commit is an error.
    let log = ["log", "--oneline", "--decorate", &count, "--ignore-missing", "HEAD"];
    Repository::open(arguments, context)?.read(context, &log, "No commits.")
}

fn branch(arguments: &Arguments, context: &mut Context) -> Outcome {
    let repository = Repository { file: None, ..Repository::open(arguments, context)? };
    repository.read(context, &["branch", "--list", "--no-column"], "No branches yet: commit first.")
}

fn add(arguments: &Arguments, context: &mut Context) -> Outcome {
    let repository = Repository::open(arguments, context)?;
    let specs = match arguments.optional_text("spec") {
        None => repository.file.iter().cloned().collect(),
        Some(spec) if repository.folder.join(spec).exists() => vec![literal(spec)],
        // Several names, as they would be typed in a shell.
        Some(spec) => match words::parse(spec, Dialect::NATIVE) {
            Some(script) if script.is_plain && !script.segments.is_empty() => {
                script.segments.into_iter().flat_map(|segment| segment.words).map(|word| word.text).collect()
            }
            _ => vec![spec.into()],
        },
    };
    let mut add = vec!["add", "--all", "--verbose"];
    add.extend((!specs.is_empty()).then_some("--"));
    add.extend(specs.iter().map(String::as_str));
    repository.change(context, ChangesFiles, &[&add], "")
}

fn commit(arguments: &Arguments, context: &mut Context) -> Outcome {
    let (repository, message) = (Repository::open(arguments, context)?, arguments.text("message"));
    if message.trim().is_empty() {
        return Err("The message is empty. Say what changed.".into());
    }
    let permit = repository.reader(context, "git status")?;
    let status = [&["status", "--porcelain", "--untracked-files=all"], disarming_flags("status")].concat();
    let changes = repository.query(context, &permit, &status)?;
    let staged: Vec<_> = changes.lines().filter(|line| !line.starts_with([' ', '?'])).collect();
    let commit = repository.narrowed(&["commit", "--message", message]);
    let is_conflict = |state: &str| state.contains('U') || state == "AA" || state == "DD";
    if changes.lines().filter_map(|line| line.get(..2)).any(is_conflict) {
        Err(format!("There are conflicts. Resolve them, then git_add the files:\n{changes}").into())
    } else if repository.file.is_some() {
        repository.change(context, ChangesFiles, &[&repository.narrowed(&["add"]), &commit], "")
    } else if !staged.is_empty() {
        repository.change(context, ChangesFiles, &[&commit], &format!("Staged:\n{}", staged.join("\n")))
    } else if !changes.is_empty() {
        let details = format!("Nothing is staged, so this commits all changes:\n{changes}");
        repository.change(context, ChangesFiles, &[&["add", "--all"], &commit], &details)
    } else {
        Err("There is nothing to commit.".into())
    }
}

fn checkout(arguments: &Arguments, context: &mut Context) -> Outcome {
    let branch = arguments.text("branch").trim();
    if branch.is_empty() || branch.starts_with('-') {
        return Err(format!("{branch:?} is not a branch or a commit. git_branch lists the branches.").into());
    }
    // The `--` keeps a file of that name from being reset instead.
    let checkout = ["checkout", KEEP_IGNORED, branch, "--"];
    Repository::open(arguments, context)?.change(context, ChangesFiles, &[&checkout], "")
}

fn fetch(arguments: &Arguments, context: &mut Context) -> Outcome {
    Repository::open(arguments, context)?.change(context, ChangesFiles, &[&["fetch", "--prune"]], "")
}

/// In two steps, since `git pull` does not take `KEEP_IGNORED`.
fn pull(arguments: &Arguments, context: &mut Context) -> Outcome {
    let merge = ["merge", "--ff-only", KEEP_IGNORED, "@{upstream}"];
    Repository::open(arguments, context)?.change(context, ChangesFiles, &[&["fetch"], &merge], "")
}

fn push(arguments: &Arguments, context: &mut Context) -> Outcome {
    let repository = Repository::open(arguments, context)?;
    let permit = repository.reader(context, "git branch")?;
    let format =
        "--format=%(HEAD)%00%(refname)%00%(upstream:remotename)%00%(upstream:remoteref)%00%(push:remotename)";
    let branches = repository.query(context, &permit, &["for-each-ref", format, "refs/heads"])?;
    let current = branches.lines().find_map(|line| line.strip_prefix("*\0")).unwrap_or_default();
    let [branch, followed, upstream, chosen] = current.split('\0').collect::<Vec<_>>()[..] else {
        return Err("There is no branch to push. Commit on a branch first.".into());
    };
    let remotes = repository.query(context, &permit, &["remote"])?;
    let is_known = |name: &str| remotes.lines().any(|known| known == name);
    let is_new = !is_known(followed);
    let remote = match remotes.lines().collect::<Vec<_>>()[..] {
        // git has weighed the branch's pushRemote, remote.pushDefault and the upstream.
        _ if !chosen.is_empty() && chosen != "." => chosen,
        _ if !is_new => followed,
        [only] => only,
        [] => return Err("There is no remote to push to. Ask the user to add one.".into()),
        _ => "origin",
    };
    // A branch made from origin/main follows it, but pushing there is rarely what its author means.
    if remote == followed && upstream != branch {
        let cause =
            format!("{branch} follows {upstream}, which has another name. Ask the user where to push.");
        return Err(cause.into());
    }
    // An explicit refspec, so that no configured one can force the push or add other branches.
    let refspec = format!("{branch}:{branch}");
    let mut push = vec!["push"];
    push.extend(is_new.then_some("--set-upstream").into_iter().chain(["--", remote, &refspec]));
    let unpushed = format!("--remotes={remote}");
    let count = format!("--max-count={MAX_COMMITS}");
    let log = ["log", "--oneline", &count, "HEAD", "--not", &unpushed, "--"];
    let commits = repository.query(context, &permit, &log)?;
    repository.change(context, ActsOutside, &[&push], &commits)
}
