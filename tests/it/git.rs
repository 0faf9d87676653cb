//! The git tools, on repositories and remotes made on disk.

use crate::gate::sh;
use crate::support::*;

/// A project whose files are the one commit of `main`.
pub fn repository(files: &[(&str, &str)]) -> Project {
    let project = Project::with(files);
    project.sh("git init -q -b main && git add -A && git commit -qm first");
    project
}

fn unasked(project: &Project, name: &str, arguments: Value) -> Run {
    project.tool_with(&[], name, arguments)
}

#[test]
fn reading_needs_no_consent_in_any_mode() {
    let project = repository(&[("a", "one\n"), ("sub/é b", "one\n")]);
    unasked(&project, "git_status", json!({})).success().says("## main\nNo changes.");
    unasked(&project, "git_diff", json!({})).success().says("No unstaged changes");
    project.sh("echo two > a; git commit -qam second; git branch other; echo three > a; git add a; echo four > 'sub/é b'");
    let before = project.snapshot();
    for flags in [&[][..], &["--read-only"], &["--offline"], &["--dry-run"]] {
        project.tool_with(flags, "git_status", json!({})).success().says("M  a").says("sub/é b");
        project.tool_with(flags, "git_diff", json!({})).success().says("+four").never_says("three");
        project.tool_with(flags, "git_log", json!({"count": 1})).success().says("second").never_says("first");
        project.tool_with(flags, "git_branch", json!({})).success().says("* main\n  other");
    }
    unasked(&project, "git_diff", json!({"staged": true, "path": "sub"})).success().says("+three");
    unasked(&project, "git_diff", json!({"path": "a"})).success().never_says("four");
    unasked(&project, "git_log", json!({"path": "sub/é b", "count": -5})).success().says("first");
    assert_eq!(project.snapshot(), before);
}

#[test]
fn bad_places_get_a_clear_error() {
    let project = Project::new();
    for name in
        ["git_status", "git_diff", "git_log", "git_branch", "git_add", "git_fetch", "git_pull", "git_push"]
    {
        let run = project.tool(name, json!({})).exits(1);
        assert!(
            run.stdout.to_lowercase().contains("not a git repository") && run.stdout.len() < 400,
            "{run:?}"
        );
        project.tool(name, json!({"path": ".."})).exits(1).says("outside");
    }
    project.sh("git init -q");
    unasked(&project, "git_log", json!({})).success().says("No commits");
    project.tool("git_commit", json!({"message": "a"})).exits(1).says("nothing to commit");
    project.tool("git_commit", json!({"message": " "})).exits(1).says("empty");
    project.tool("git_push", json!({})).exits(1).says("no branch");
    run(project.command(&["--tool", "git_status", "{}"]).env("PATH", &project.home))
        .exits(1)
        .says("not installed");
}

#[test]
fn a_repository_cannot_make_a_read_start_a_program() {
    let project = repository(&[("a", "one\n"), (".gitattributes", "a diff=odd filter=odd\n")]);
    project.sh(
        "git init -q inner && cd inner && cp ../a ../.gitattributes . && git add -A && git commit -qm inner",
    );
    project.sh("git add inner 2>/dev/null && git commit -qm inner && echo two > a && echo two > inner/a");
    let program =
        project.install("odd", "#!/bin/sh\necho STARTED >&2; echo STARTED; cat\n").display().to_string();
    for key in [
        "core.fsmonitor",
        "core.pager",
        "diff.external",
        "diff.odd.textconv",
        "diff.odd.command",
        "filter.odd.clean",
    ] {
        project.sh(&format!("git config {key} {program}"));
    }
    project.sh(&format!(
        "cd inner; echo 'a filter=own' > .gitattributes; git config filter.own.clean {program}"
    ));
    project.sh("git config filter.odd.required true");
    for name in ["git_status", "git_diff", "git_log", "git_branch"] {
        unasked(&project, name, json!({})).success().never_says("STARTED");
    }
    for line in [
        "git status",
        "git diff",
        "git log -p",
        "git show HEAD~1",
        "git blame a",
        "git ls-files -m",
        "cd inner && git diff",
    ] {
        sh(&project, &[], line).success().never_says("STARTED");
    }
    assert!(project.sh("git diff 2>&1; true").contains("STARTED"));
}

#[test]
fn a_diff_leaves_secrets_out() {
    let project = repository(&[("a", "one\n"), ("api/.env", "A=1\n")]);
    project.sh("echo two > a; echo A=hunter2 > api/.env");
    unasked(&project, "git_diff", json!({})).success().says("+two").says("api/.env").never_says("hunter2");
    unasked(&project, "git_diff", json!({"path": "api/.env"})).success().never_says("hunter2");
}

#[test]
fn a_commit_takes_what_is_staged_or_else_offers_everything() {
    let project = repository(&[("a", "one\n")]);
    project.sh("echo two > a; touch b 'c d' ./--force");
    let before = project.snapshot();
    for (name, arguments) in [("git_add", json!({})), ("git_commit", json!({"message": "no"}))] {
        unasked(&project, name, arguments).exits(1).says("--yes");
    }
    let plan = project.tool_with(&["--dry-run"], "git_commit", json!({"message": "no"}));
    plan.says("all changes").says(" M a").says("?? b");
    assert_eq!(project.snapshot(), before);
    project.tool("git_add", json!({"spec": "--force"})).success();
    project.tool("git_add", json!({"spec": "b 'c d'"})).success().says("OK");
    project.tool("git_add", json!({"spec": "--all"})).exits(1).says("did not match");
    project
        .tool_with(&["--allow", "git commit"], "git_commit", json!({"message": "--amend $(a)"}))
        .success()
        .says("OK");
    assert_eq!(project.sh("git log --format=%s; git status -s"), "--amend $(a)\nfirst\n M a\n");
    project.tool("git_commit", json!({"message": "rest"})).success();
    assert_eq!(project.sh("git status -s"), "");
}

#[test]
fn checkout_switches_and_never_resets_a_file() {
    let project = repository(&[("a", "one\n")]);
    project.sh("git branch other; echo work > a");
    for branch in ["a", ".", "-f", "--orphan=x", "absent", ""] {
        project.tool("git_checkout", json!({"branch": branch})).exits(1);
    }
    unasked(&project, "git_checkout", json!({"branch": "other"})).exits(1).says("--yes");
    project.tool("git_checkout", json!({"branch": "other"})).success().says("OK");
    assert_eq!(project.sh("git branch --show-current; cat a"), "other\nwork\n");
}

#[test]
fn checkout_and_pull_never_replace_an_ignored_file() {
    let project = repository(&[(".gitignore", "local\n")]);
    project.sh("git checkout -qb other; echo theirs > local; git add -f local; git commit -qm second");
    project.sh("git checkout -q main; git branch -qu other; echo mine > local");
    project.tool("git_checkout", json!({"branch": "other"})).exits(1).says("local");
    project.tool("git_pull", json!({})).exits(1).says("local");
    assert_eq!(project.read("local"), "mine\n");
}

#[test]
fn push_fetch_and_pull_never_force_or_merge() {
    let project = repository(&[("a", "one\n")]);
    project.tool("git_push", json!({})).exits(1).says("no remote");
    project.sh("git init -q --bare -b main ../remote; git remote add origin ../remote");
    let push = || project.tool_with(&["--yes", "--allow-write", "../remote"], "git_push", json!({}));
    unasked(&project, "git_push", json!({})).exits(1).says("--yes");
    project.tool("git_push", json!({})).exits(1).says("--allow-write");
    push().success().says("OK");
    project
        .sh("git clone -q ../remote ../peer; cd ../peer; echo two > a; git commit -qam second; git push -q");
    for name in ["git_fetch", "git_pull", "git_push"] {
        for mode in ["--offline", "--read-only"] {
            project.tool_with(&["--yes", mode], name, json!({})).exits(1).says(mode);
        }
    }
    project.tool("git_fetch", json!({})).success();
    unasked(&project, "git_status", json!({})).says("behind 1");
    project.tool("git_pull", json!({})).success();
    assert_eq!(project.read("a"), "two\n");
    project.sh("git commit -q --amend -m rewritten; git config remote.origin.push +main:main");
    push().exits(1).says("rejected");
    project.tool("git_pull", json!({})).exits(1).says("fast-forward");
    project.sh("git checkout -qb feature origin/main");
    push().exits(1).says("another name");
    assert_eq!(project.sh("git -C ../remote log --format=%s"), "second\nfirst\n");
}

#[test]
fn a_server_that_wants_a_password_gets_no_prompt() {
    let server = Server::start(|_| Response::new(401, &[("WWW-Authenticate", "Basic realm=\"a\"")], ""));
    let project = repository(&[("a", "one\n")]);
    project.sh(&format!("git remote add origin {}/a.git", server.url));
    project.tool("git_fetch", json!({})).exits(1).says("prompts disabled");
}

#[test]
fn commits_work_in_a_worktree_and_a_sub_folder_and_hooks_stay_in_the_sandbox() {
    let project = repository(&[("sub/a", "one\n")]);
    project.sh("git worktree add -q ../tree");
    let hook =
        project.install("hook", &format!("#!/bin/sh\ntouch '{}/escaped'; true\n", project.base.display()));
    project.sh(&format!("ln -s {} .git/hooks/pre-commit", hook.display()));
    for folder in ["../tree", "sub"] {
        let tool = |name: &str, arguments: Value| {
            run(project
                .command(&["--yes", "--tool", name, &arguments.to_string()])
                .current_dir(project.path(folder)))
        };
        tool("sh", json!({"cmd": "touch b && git add b && git commit -m second"})).success();
        project.write(&format!("{folder}/b"), "more");
        tool("git_commit", json!({"message": "third"})).success();
        // A sub-folder is part of its repository; another worktree is not.
        tool("sh", json!({"cmd": format!("touch '{}/c'", project.root.display())}))
            .exits((folder != "sub").into());
    }
    assert_eq!(project.sh("git rev-list --count tree; git rev-list --count main"), "3\n3\n");
    assert!(!project.exists("../escaped"));
}

#[test]
fn a_files_name_is_no_pattern() {
    for arguments in [json!({"path": "[id].tsx"}), json!({"spec": "[id].tsx"})] {
        let project = repository(&[("[id].tsx", "old"), ("i.tsx", "old")]);
        project.sh("echo new | tee *.tsx");
        project.tool("git_add", arguments).success();
        assert_eq!(project.sh("git diff --cached --name-only"), "[id].tsx\n");
    }
}
