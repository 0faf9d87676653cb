//! Before a command runs unasked, all that it could destroy is in a checkpoint or out of its reach.

use super::{UNSHARE, sh, without};
use crate::git::repository;
use crate::repl::pty::Terminal;
use crate::support::*;

const AUTO: &[&str] = &["--mode", "auto"];

/// An emulator's process has threads, which rules namespaces out.
fn has_namespaces(project: &Project) -> bool {
    let trial = project.program("unshare").args(["-Urm", "true"]).output();
    let is_emulated = std::env::var("BINARY_UNDER_TEST").is_ok_and(|binary| binary.ends_with("qemu"));
    !is_emulated && trial.is_ok_and(|trial| trial.status.success())
}

/// With a folder and a file that are ignored and too large to copy.
fn with_large_data() -> Project {
    let project = repository(&[(".gitignore", "data/\n*.bin\n"), ("src/a", "a\n")]);
    project.write("data/notes", "only copy\n");
    project.sh("truncate -s 70M data/set model.bin");
    project
}

#[track_caller]
fn assert_data_is_whole(project: &Project) {
    assert_eq!(project.sh("cat data/notes; cat data/set model.bin | wc -c"), "only copy\n146800640\n");
}

#[test]
fn ignored_files_and_repositories_come_back_whatever_deleted_them() {
    for line in [
        "git clean -ffdx",
        "rm -rf data app.db .rsagent vendor",
        "echo notes >> .gitignore; rm notes",
        "mv app.db other",
        "find . -mindepth 1 -delete",
        "find .git/objects -type f -delete; rm a",
        "for file in $(find . -type f); do python3 -c 'import os, sys; os.chmod(sys.argv[1], 0o600)' $file; : > $file; done",
    ] {
        let project = repository(&[(".gitignore", ".env\n*.db\ndata/\nvendor\n"), ("a", "a\n")]);
        for name in [".env", "app.db", "data/deep/set", "notes", "vendor/lib/b", ".rsagent/skills/mine.md"] {
            project.write(name, format!("the only {name}\n"));
        }
        project.sh("cd vendor/lib; git init -q; git add .; git commit -qm first; git gc -q");
        project.write("../script", line);
        let before = project.snapshot();
        sh(&project, AUTO, "sh ../script").success();
        assert_ne!(project.snapshot(), before, "{line}");
        project.run(&["--undo"]).success();
        assert_eq!(project.snapshot(), before, "{line}");
    }
}

#[test]
fn a_project_that_borrows_from_git_survives_the_loss_of_its_objects() {
    let project = Project::new();
    project.sh("for n in $(seq 17); do yes $n | head -c 1100000 > f$n; done; git init -q; git add .; git commit -qm first");
    let before = project.snapshot();
    sh(&project, AUTO, "find . -mindepth 1 -delete").success();
    project.run(&["--undo"]).success();
    assert!(project.snapshot() == before);
}

#[test]
fn what_a_build_makes_is_left_out_unless_git_tracks_it() {
    let project = repository(&[(".gitignore", "build/\ndist/\n"), ("obj/source", "s\n")]);
    for name in ["build/x", "dist/x", "node_modules/x", "env/pyvenv.cfg", "out/CACHEDIR.TAG"] {
        project.write(name, "x\n");
    }
    project.sh("git config core.splitIndex true; git add -f dist; git commit -qm more; git update-index --split-index");
    sh(&project, AUTO, "rm -r build dist node_modules env out obj").success();
    project.run(&["--undo"]).success();
    assert_eq!(project.sh("ls"), "dist\nobj\n");
}

#[test]
fn large_data_is_out_of_reach_while_the_rest_works() {
    let project = with_large_data();
    if !has_namespaces(&project) {
        return drop(sh(&project, AUTO, "touch b").exits(1).says("cannot be undone"));
    }
    sh(&project, AUTO, "cat data/notes > b && mkdir c && mv b c && git add . && git commit -qm second")
        .success();
    for line in
        ["git clean -fdx", "rm -rf data", "echo > model.bin", "mv data elsewhere", "cd data && rm notes"]
    {
        for flags in [AUTO, &["--yes"]] {
            sh(&project, flags, line).exits(1).says("which undo does not cover");
        }
    }
    project.tool_with(AUTO, "sh", json!({"cmd": "rm notes", "cwd": "data"})).exits(1);
    assert_data_is_whole(&project);
    let model = Model::script([call("sh", json!({"cmd": "rm model.bin"})), say("All done.")]);
    let terminal = Terminal::start(project.agent(&model).args(["--no-memory", "--mode", "auto"]), 200);
    terminal.prompts("auto>").press("work\r").shows("That cannot be undone").prompts("Allow?");
    terminal.press("y\r").shows("All done.");
    assert!(!project.exists("model.bin"));
}

#[test]
fn without_namespaces_auto_asks_and_yes_protects() {
    let project = with_large_data();
    let start = |flags: &[&str], line: &str| {
        run(without(UNSHARE, &project).args(flags).args(["--tool", "sh", &json!({"cmd": line}).to_string()]))
    };
    start(AUTO, "touch src/b").exits(1).says("data, model.bin cannot be undone").says("consent");
    start(&["--yes"], "cp data/notes src/b; touch $TMPDIR/c").success();
    for line in ["git clean -fdx data", "echo > model.bin", "mv data elsewhere"] {
        start(&["--yes"], line).exits(1).says("--no-undo");
    }
    start(&["--yes", "--no-sandbox"], "rm -r data").exits(1).says("--no-undo");
    assert_data_is_whole(&project);
    start(&["--yes", "--no-undo"], "rm -r data").success();
}

#[test]
fn yes_says_what_is_not_covered_before_the_task_starts() {
    let (project, model) = (with_large_data(), Model::script([say("Hello.")]));
    project.ask(&model, &["--yes", "--no-memory"], "hi").success().says("data, model.bin cannot be undone");
}

#[test]
fn a_denied_path_is_closed_to_scripts_with_or_without_namespaces() {
    let project = repository(&[(".gitignore", "private/\n"), ("src/lock", "kept\n")]);
    project.write("private/plan", "hunter2\n");
    project.write("src/tax.pdf", "hunter2\n");
    project
        .write("../script", "cat private/* src/*.pdf; rm -r private src/*.pdf; echo x > src/lock; echo ran");
    let flags = ["--yes", "--deny-path", "private/", "--deny-path", "*.pdf", "--deny-path", "src/lock"];
    for mut command in [project.command(&[]), without(UNSHARE, &project)] {
        let before = project.snapshot();
        run(command.args(flags).args(["--tool", "sh", r#"{"cmd": "sh ../script"}"#]))
            .says("ran")
            .never_says("hunter2");
        assert_eq!(project.snapshot(), before);
    }
}
