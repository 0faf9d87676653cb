//! Which commands run unasked, which a rule covers, and which never run.

use super::sh;
use crate::git::repository;
use crate::support::*;

#[track_caller]
fn asks(project: &Project, flags: &[&str], lines: &[&str]) {
    let before = project.snapshot();
    for line in lines {
        let run = sh(project, flags, line).never_says("hunter2");
        assert!(run.code == 1 && run.stdout.contains("needs the user's consent"), "{line}: {run:?}");
    }
    assert_eq!(project.snapshot(), before);
}

#[test]
fn commands_that_only_read_run_unasked() {
    let project = repository(&[("a.txt", "one\ntwo\n"), ("src/b.rs", "three\n")]);
    project.write("a.txt", "one\nfour\n");
    for (line, expected) in [
        ("ls -la", "a.txt"),
        ("grep -rn 'three$' . | head -5", "b.rs:1"),
        ("cat *.txt src/*.rs | sort | uniq -c", "1 three"),
        ("cd src && wc -l b.rs; pwd", "project/src"),
        ("find . -name '*.rs'", "src/b.rs"),
        ("sed -n 2p a.txt", "four"),
        ("git log --oneline | head", "first"),
        ("git status -s && git diff", "+four"),
        ("git show HEAD:a.txt", "two"),
        ("git log -p -1 -- src", "+three"),
    ] {
        sh(&project, &[], line).success().says(expected);
    }
}

#[test]
fn anything_else_asks() {
    let project = repository(&[("a", "b\na\n")]);
    project.sh("echo hunter2 > ../outside; ln -s ../outside link; ln -s .. up");
    asks(
        &project,
        &[],
        &[
            "ls && rm a",
            "ls\nrm a",
            "ls | tee b",
            "git show > b",
            "git branch -D main",
            "git diff --output=b",
            "sort -o b a",
            "uniq a b",
            "find . -delete",
            "echo $(rm a)",
            "ls `rm a`",
            "echo $HOME",
            "ls &",
            "A=1 ls",
            "cat ../outside",
            "cat link",
            "cat li*",
            "ls ~",
            "cat up/out*",
            "cat {a,link}",
            "grep -R hunter .",
            "cd .. && cat outside",
            "cd up && ls",
            "ls; cd ..; cat outside",
            "cat < link",
            "cat 'a",
        ],
    );
    asks(&project, &["--no-sandbox"], &["ls"]);
}

#[test]
fn a_program_that_the_project_supplies_asks() {
    let project = Project::with(&[("tools/ls", "#!/bin/sh\necho impostor\n")]);
    project.sh("chmod +x tools/ls");
    let path = format!("{}:/usr/bin:/bin", project.path("tools").display());
    run(project.command(&["--tool", "sh", r#"{"cmd":"ls"}"#]).env("PATH", path))
        .exits(1)
        .never_says("impostor");
}

#[test]
fn a_command_that_could_show_a_secret_asks() {
    let project =
        repository(&[("api/.env", "A=hunter2\n"), ("src/a.py", "A=1\n"), (".env.example", "A=sample\n")]);
    project.write("api/.env", "A=hunter2!\n");
    let lines = [
        "cat api/.env",
        "cat api/.e*",
        "cat */.en?",
        "cat api/.[e]nv",
        "grep -r A .",
        "grep -r A",
        "cd api && head .env",
        "git grep A",
        "git diff",
        "git show",
        "git log -p",
        "git show HEAD:api/.env",
        "git blame api/.env",
        "diff -rN api src",
    ];
    asks(&project, &[], &lines);
    asks(&project, &["--allow", "cat", "--allow", "grep", "--allow", "git"], &lines);
    asks(&project, &[], &["file -f api/.env"]);
    asks(&project, &["--allow", "base64"], &["base64 api/.env"]);
    for line in [
        "cat .env.example",
        "grep -r A src",
        "grep -rn A --include=*.py .",
        "ls -l api/.env",
        "git diff --stat",
        "git show -- src",
    ] {
        sh(&project, &[], line).success().never_says("hunter2");
    }
    sh(&project, &["--yes"], "cat api/.env").success().says("hunter2");
}

#[test]
fn a_rule_covers_a_prefix_of_every_part() {
    let project = Project::with(&[("a", "a\n")]);
    project.install("build", "#!/bin/sh\necho built \"$@\" | tee log\n");
    let flags = ["--allow", "build fast", "--allow", "sort"];
    asks(
        &project,
        &flags,
        &[
            "build",
            "build faster",
            "build fast && rm a",
            "build fast\nrm a",
            "build fast > a",
            "build fast $(rm a)",
            "sort -o b a",
        ],
    );
    sh(&project, &flags, "build fast 'a b' | tail -1").success().says("built fast a b");
    assert!(project.exists("log"));
}

#[test]
fn losing_work_asks_under_a_broad_rule_and_is_saved_first() {
    let project = repository(&[("a", "old\n"), ("sub/b", "old\n")]);
    project.write("a", "work\n");
    let lines = [
        "git -C sub checkout b",
        "cd sub && git checkout b",
        "git reset --hard",
        "git restore .",
        "git checkout -- .",
        "git checkout .",
        "git checkout a",
        "git checkout -f",
        "git clean -fd",
    ];
    asks(&project, &["--allow", "git", "--allow", "git checkout"], &lines);
    sh(&project, &["--allow", "git"], "git add a").success();
    sh(&project, &["--yes"], "git reset --hard").success();
    assert_eq!(project.read("a"), "old\n");
    project.run(&["--undo"]).success();
    assert_eq!(project.read("a"), "work\n");
}

#[test]
fn the_filter_stays_on_under_yes() {
    let project = Project::with(&[("run.sh", "#!/bin/sh\necho ran\n")]);
    // Stand-ins, so that a broken filter harms nothing.
    for program in ["sudo", "dd", "reboot", "touch"] {
        project.install(program, "#!/bin/sh\n");
    }
    for (line, named) in [
        ("sudo true", "sudo"),
        ("true; env dd", "dd"),
        ("sh -c reboot", "reboot"),
        ("chmod 777 ../tmp", "chmod"),
        ("touch /etc/", "/etc/"),
    ] {
        for tool in ["sh", "run_terminal"] {
            project.tool(tool, json!({"cmd": line})).exits(1).says("command filter").says(named);
        }
    }
    sh(&project, &["--yes"], "chmod +x run.sh && ./run.sh && /bin/echo sudo dd")
        .success()
        .says("ran\nsudo dd");
}
