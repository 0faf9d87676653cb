//! Commands that never run, whatever the flags. It catches accidents; the sandbox is what holds.

use std::path::{Path, PathBuf};

use super::reading;
use super::syntax::{Dialect, Invocation, Word};
use crate::gate::Gate;
use crate::os;
use crate::text::words::is_among;

/// The programs; the arguments of which the ban needs one, unless there are none; and the reason.
type Ban = (&'static str, &'static str, &'static str);

const POSIX_BANS: &[Ban] = &[
    ("sudo doas su pkexec", "", "it raises privileges"),
    (
        "chmod",
        "",
        "only project files, named in full, may have their mode changed, and without a sandbox only by +x",
    ),
    ("dd mkfs", "", "it can overwrite a disk"),
    ("shutdown reboot halt poweroff", "", "it stops the machine"),
    ("systemctl", "reboot halt poweroff", "it stops the machine"),
];

const CMD_BANS: &[Ban] = &[
    ("runas sudo", "", "it raises privileges"),
    ("takeown icacls cacls", "", "it changes permissions"),
    ("attrib", "-r -s -h", "it changes permissions"),
    ("format diskpart bcdedit", "", "it can overwrite a disk"),
    ("shutdown reboot", "", "it stops the machine"),
    ("del erase", "/f /s", "it deletes by force or in bulk"),
    ("rd rmdir", "/s", "it deletes by force or in bulk"),
    ("reg", "add delete import", "it changes the registry"),
    ("net", "user localgroup share use", "it changes accounts or shares"),
];

/// Programs that change every file that they name, and those that change only the last.
const CHANGE_ALL: &str = "rm rmdir mv touch mkdir tee truncate shred unlink chown chgrp";
const CHANGE_LAST: &str = "cp ln install rsync";
/// Options whose value is a pattern, a script or a message.
const TEXT_OPTIONS: &str = "-e -m -S -G --regexp --expression --message -path -name -regex";

const POSIX_FOLDERS: &[&str] = &["/etc/", "/bin/", "/usr/bin/"];
const CMD_FOLDERS: &[&str] = &["\\windows\\system32\\", "\\windows\\system\\", "\\program files\\"];

impl Gate {
    /// Why the commands, started in `folder`, must not run.
    pub(in crate::gate) fn refusal(
        &self,
        commands: &[Invocation],
        dialect: Dialect,
        folder: &Path,
        is_sandboxed: bool,
    ) -> Option<String> {
        // Unknown after a `cd` to a variable.
        let mut folder = Some(folder.to_owned());
        for command in commands {
            if let Some(reason) = banned(command, dialect)
                && !self.is_ordinary_chmod(command, &folder, is_sandboxed)
            {
                return Some(reason);
            }
            for word in targets(command, is_sandboxed) {
                if let Some(system) = self.system_folder(&word.text, dialect, folder.as_deref()) {
                    return Some(format!("{} is in the system folder {system}", word.text));
                }
            }
            if is_among(&command.program, "cd pushd") {
                let is_literal = |word: &&Word| !word.expands && !word.is_wild && word.text != "-";
                let target = command.arguments.last().filter(is_literal);
                folder = folder.zip(target).map(|(folder, target)| folder.join(&target.text));
            }
        }
        None
    }

    fn is_ordinary_chmod(&self, command: &Invocation, folder: &Option<PathBuf>, is_sandboxed: bool) -> bool {
        let is_flag = |word: &&Word| is_sandboxed && is_among(&word.text, "-R -v -f -c --");
        let arguments = &command.arguments[command.arguments.iter().take_while(is_flag).count()..];
        let ("chmod", [mode, files @ ..], Some(folder)) = (&*command.program, arguments, folder) else {
            return false;
        };
        // No mode that makes a program run as its owner.
        let is_octal = mode.text.trim_start_matches('0').len() <= 3
            && mode.text.bytes().all(|byte| byte.is_ascii_digit());
        let is_usual = is_octal || mode.text.chars().all(|letter| "ugoa+-=rwxX,".contains(letter));
        let is_project_file = |path: &String| {
            let resolved = os::fs::resolve(&folder.join(path));
            resolved.is_ok_and(|path| self.holds(&path) && !self.is_protected(&path))
        };
        (is_sandboxed && is_usual || mode.text.trim_start_matches(['u', 'g', 'o', 'a']) == "+x")
            && !files.is_empty()
            && files.iter().all(|file| {
                let is_literal = !file.expands && !file.text.starts_with(['-', '{']);
                is_literal
                    && reading::expand(file, folder).is_some_and(|paths| paths.iter().all(is_project_file))
            })
    }

    fn system_folder(&self, word: &str, dialect: Dialect, folder: Option<&Path>) -> Option<&'static str> {
        if dialect == Dialect::Cmd {
            let path = word.to_lowercase().replace('/', "\\") + "\\";
            return CMD_FOLDERS.iter().copied().find(|system| path.contains(system));
        }
        let word = word.split_once('=').map_or(word, |(_, value)| value);
        // Links are left alone: /bin is often one, and so is /etc on macOS.
        let path = os::fs::resolve_lexically(&folder.unwrap_or(&self.settings.root).join(word));
        let is_path = !word.contains(char::is_whitespace) && !path.starts_with(&self.settings.root);
        let path = path.to_string_lossy().to_lowercase() + "/";
        POSIX_FOLDERS.iter().copied().find(|system| is_path && path.starts_with(system))
    }
}

fn banned(command: &Invocation, dialect: Dialect) -> Option<String> {
    let bans = if dialect == Dialect::Posix { POSIX_BANS } else { CMD_BANS };
    let program = if command.program.starts_with("mkfs.") { "mkfs" } else { &command.program };
    let (_, arguments, reason) = bans.iter().find(|(programs, ..)| is_among(program, programs))?;
    if arguments.is_empty() {
        return Some(format!("`{program}` is never run: {reason}"));
    }
    // cmd.exe lets switches touch, as in `/s/q`.
    let spaced: String =
        command.arguments.iter().map(|word| format!(" {}", word.text.replace('/', " /"))).collect();
    let argument = arguments.split(' ').find(|argument| is_among(argument, &spaced.to_lowercase()))?;
    Some(format!("`{program} {argument}` is never run: {reason}"))
}

/// The words that may name a file which the command acts on. Under a sandbox, only those that it plainly changes:
/// reading is no accident, and the kernel refuses the rest.
fn targets(command: &Invocation, is_sandboxed: bool) -> Vec<&Word> {
    let (program, arguments) = (&*command.program, &command.arguments);
    let has = |start: &str| arguments.iter().any(|word| word.text.starts_with(start));
    let changes_last = is_among(program, CHANGE_LAST);
    let changes_all = is_among(program, CHANGE_ALL) || program == "sed" && has("-i") || has("-delete");
    let mut named = without_texts(command);
    if changes_last && (is_sandboxed || program == "ln") {
        named.drain(..named.len().saturating_sub(1));
    } else if !changes_last && !changes_all {
        // `CC=/usr/bin/gcc` and `--python /usr/bin/python3` name a program to run.
        let is_program = |word: &Word| word.text.contains("/bin/") && !word.text.ends_with('/');
        let may_act_on_files = !is_sandboxed && !is_among(program, "echo printf export git");
        named.retain(|word| may_act_on_files && !is_program(word));
    }
    named.extend(&command.redirections);
    if !is_sandboxed {
        named.extend(&command.inputs);
    }
    named
}

/// The arguments that are no pattern, script or message, as `/etc/` is in `grep /etc/ src`.
fn without_texts(Invocation { program, arguments, .. }: &Invocation) -> Vec<&Word> {
    let is_text = |index: usize| index > 0 && is_among(&arguments[index - 1].text, TEXT_OPTIONS);
    let starts_with_pattern =
        is_among(program, "grep egrep fgrep rg sed awk") && !(0..arguments.len()).any(is_text);
    let pattern = arguments.iter().position(|word| starts_with_pattern && !word.text.starts_with('-'));
    let kept = (0..arguments.len()).filter(|index| Some(*index) != pattern && !is_text(*index));
    kept.map(|index| &arguments[index]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gate::Settings;
    use crate::gate::command::syntax::invocations;

    fn refusal(line: &str, dialect: Dialect) -> Option<String> {
        let gate = Gate::new(Settings { root: "/project".into(), ..Settings::default() });
        gate.refusal(&invocations(line, dialect).unwrap(), dialect, &gate.settings.root, false)
    }

    #[test]
    fn posix_commands_are_judged_by_their_words() {
        let refused = [
            "sudo ls",
            "ls\nSUDO x",
            "a && /usr/bin/sudo x",
            "s'u'do x",
            "A=1 env -u B nice -n 5 dd",
            "echo $(reboot)",
            "sh -ec 'mkfs.ext4 x'",
            "bash <<E\nshutdown\nE",
            "if a; then sudo b; fi",
            "find . -exec chmod +x {} +",
            "eval 'sudo x'",
            "ls | xargs -I {} chmod 777 {}",
            "chmod -R +x a",
            "chmod +x ../a",
            "chmod +x $A",
            "cd .. && chmod +x a",
            "chmod u+xs a",
            "cat /etc/passwd",
            "echo x >/etc/x",
            "rm -r //usr/./bin",
            "cp a ../bin/ls",
            "x --file=/etc/a",
            "grep a /etc/hosts",
        ];
        for line in refused {
            assert!(refusal(line, Dialect::Posix).is_some(), "{line}");
        }
        let passed = [
            "git add .",
            "echo sudo /etc/x",
            "git commit -m 'reboot dd'",
            "grep -r /etc/ src",
            "ls etc/ target/bin/x",
            "/bin/ls",
            "/usr/bin/env /usr/bin/python3 a.py",
            "CC=/usr/bin/gcc make",
            "chmod +x a.sh b/*.sh",
            "cd b && chmod u+x ../a",
            "cat >a <<E\n#!/bin/sh\nsudo x\nE",
            "command -v sudo",
            "ddgr x",
            "sh -c '/bin/ls'",
            "find . -exec /bin/ls {} +",
        ];
        for line in passed {
            assert_eq!(refusal(line, Dialect::Posix), None, "{line}");
        }
    }

    #[test]
    fn cmd_commands_are_judged_by_their_words() {
        let refused = [
            "RunAs.exe x",
            "dir & rd /S/Q a",
            "del /f a",
            "attrib -r a",
            "cmd /c \"reg add x\"",
            "net user a",
            "format c:",
            "if exist a rmdir /s a",
            "copy a C:\\Windows\\System32\\a",
            "echo x > \"C:/Program Files/a\"",
        ];
        for line in refused {
            assert!(refusal(line, Dialect::Cmd).is_some(), "{line}");
        }
        for line in [
            "del a",
            "git log --format=x",
            "reg query x",
            "\"C:\\Program Files\\Git\\git.exe\" log",
            "dotnet format",
        ] {
            assert_eq!(refusal(line, Dialect::Cmd), None, "{line}");
        }
    }
}
