//! Undo in repositories: it restores what git discards, reads git's objects, and takes git's own state back.

use super::sh;
use crate::git::repository;
use crate::support::*;

#[test]
fn work_that_git_discards_comes_back() {
    let conflict = "git checkout -qb side; echo side > src/b.txt; git commit -qam side; git checkout -q main; \
                    echo main > src/b.txt; git commit -qam main; git merge side; true";
    for (setup, line) in [
        ("true", "cd src && git checkout b.txt"),
        ("true", "git -C src checkout b.txt"),
        ("echo new > n; git add -N n", "git reset --hard"),
        ("echo new > n", "git stash -u && git stash drop"),
        (conflict, "git reset --hard"),
        (conflict, "git merge --abort"),
        (
            "git init -q lib; cd lib; echo a > a; git add a; git commit -qm a; echo work > a",
            "git -C lib reset --hard",
        ),
    ] {
        let project = repository(&[("src/b.txt", "old\n")]);
        project.sh(setup);
        project.write("src/b.txt", "work\n");
        let files = || project.sh("find . -name .git -prune -o -type f -print | sort | xargs tail -n 9");
        let state = || (files(), project.sh("git status --short --branch; git for-each-ref; git stash list"));
        let before = state();
        sh(&project, &["--yes"], line).success();
        assert_ne!(files(), before.0, "{line}");
        project.run(&["--undo"]).success();
        assert_eq!(state(), before, "{line}");
    }
}

#[test]
fn commits_branches_and_stashes_go_back_and_forth() {
    for line in [
        "echo new > a; git commit -qam second",
        "git checkout -qb side; git rm -q a; git commit -qm gone",
        "git stash pop",
        "git stash clear; git branch -D old; git reflog expire --expire=now --all; git gc -q --prune=now",
    ] {
        let project = repository(&[("a", "old\n")]);
        project.sh("git checkout -qb old; git commit -q --allow-empty -m only; git checkout -q main; echo mine > a; git stash -q");
        let state =
            || project.sh("git status -sb; git log --all --patch; git stash list; git fsck --no-dangling");
        let before = state();
        sh(&project, &["--mode", "auto"], line).success();
        let after = state();
        project.run(&["--undo"]).success().says("Restored the git repository");
        assert_eq!(state(), before, "{line}");
        project.run(&["--redo"]).success();
        assert_eq!(state(), after, "{line}");
    }
}

#[test]
fn a_repository_that_the_user_has_gone_on_with_stays_as_it_is() {
    let project = repository(&[("a", "old\n")]);
    sh(&project, &["--yes"], "echo new > a; git commit -qam second").success();
    project.sh("echo mine > b; git add b; git commit -qm third");
    project.run(&["--undo", "--force"]).success().says("other hands: .git");
    assert_eq!(project.sh("git log --format=%s; git status -s"), "third\nsecond\nfirst\n M a\n");
}

#[test]
fn changed_hooks_and_configuration_are_warned_of_and_undone() {
    let project = repository(&[("a", "a\n")]);
    let before = project.read(".git/config");
    let line = "mkdir -p .git/hooks; echo true > .git/hooks/pre-commit; git config core.pager more";
    sh(&project, &["--yes"], line)
        .success()
        .says(".git/config, .git/hooks/pre-commit, which can make git run");
    project.run(&["--undo"]).success();
    assert!(project.read(".git/config") == before && !project.exists(".git/hooks/pre-commit"));
    sh(&project, &["--yes"], "git init -q new").success().never_says("warning");
    project.run(&["--undo"]).success();
    assert!(!project.exists("new"));
}

#[test]
fn a_large_project_borrows_from_git_without_running_it() {
    let project = Project::with(&[
        (".gitignore", "forced\n"),
        ("forced", "tracked\n"),
        (".gitattributes", "crlf eol=crlf\n"),
    ]);
    project.write("crlf", "one\r\ntwo\r\n");
    let lines: String = (0..300).map(|line| format!("line {line}\n")).collect();
    for number in 0..2100 {
        project.write(&format!("many/{number}"), "");
    }
    for number in 0..20 {
        project.write(&format!("text/{number}"), format!("{lines}{number}\n"));
    }
    project.sh(
        "git init -q; git add -f .; git commit -qm first; git gc -q; echo loose > text/loose; git add text",
    );
    let files = || project.sh("cksum forced crlf text/*");
    let before = files();
    project.install("git", "#!/bin/sh\ntouch \"$HOME/ran\"; exit 1\n");
    sh(&project, &["--yes"], "touch new").success();
    assert_eq!(project.sh("grep -rl 'line 7' ~/.local | wc -l").trim(), "0");
    // The packs go too, by a route that the gate cannot see beforehand.
    project.write("../script", "rm -rf forced crlf text .git/objects/pack");
    sh(&project, &["--yes"], "sh ../script").success();
    project.sh("rm -rf .git");
    project.run(&["--undo"]).success();
    assert_eq!(files(), before);
    assert!(!project.exists("../home/ran"));
}
