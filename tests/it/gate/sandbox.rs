//! What the kernel keeps an approved command from doing.

use super::sh;
use crate::support::*;

fn with_outside() -> Project {
    let project = Project::with(&[("script.sh", "echo x > ../outside/kept\n")]);
    project.sh("mkdir ../outside; echo kept > ../outside/kept; ln -s ../outside link");
    project
}

#[test]
fn writes_outside_fail_by_every_route() {
    let project = with_outside();
    let redirection = format!("echo x > '{}/outside/new'", project.base.display());
    for line in [
        &redirection,
        "sh script.sh",
        "echo x >> link/kept",
        "cd .. && mkdir outside/new",
        "rm ../outside/kept",
        "mv ../outside/kept .",
        "python3 -c 'import os; os.truncate(\"link/kept\", 0)'",
        "echo x > ~/.profile",
    ] {
        for tool in ["sh", "run_terminal"] {
            let run = project.tool(tool, json!({"cmd": line})).exits(1);
            assert!(
                run.stdout.contains("--allow-write") && run.stderr.contains("--no-sandbox"),
                "{line}: {run:?}"
            );
        }
    }
    sh(&project, &["--yes"], "ln ../outside/kept hard && echo x > hard").exits(1);
    let inheriting = r#""$0" --yes --tool sh '{"cmd": "echo x >&7"}' 7>> ../outside/kept"#;
    run(project.program("sh").args(["-c", inheriting, &binary()])).exits(1).says("descriptor");
    assert_eq!(project.sh("ls ../outside; cat ../outside/kept; ls -A ~"), "kept\nkept\n.local\n");
}

#[test]
fn the_project_temp_and_named_places_are_writable() {
    let project = with_outside();
    let line = "mkdir a && echo x > a/b && mv a/b $TMPDIR/b && echo x > /dev/null && echo ok > /dev/stderr";
    sh(&project, &["--yes"], line).success().says("ok");
    assert!(project.exists("../tmp/b"));
    sh(&project, &["--yes", "--allow-write", "../outside"], "echo x > link/one").success();
    sh(&project, &["--yes", "--no-sandbox"], "echo x > ../two").success();
    assert!(project.exists("../outside/one") && project.exists("../two"));
}

#[test]
fn download_caches_are_writable_but_not_programs_or_settings() {
    let project = Project::new();
    project.sh("mkdir -p ~/.cargo/bin ~/.config/pip");
    let cache = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
    sh(&project, &["--yes"], &format!("touch ~/.cargo/registry/a ~/.cargo/git/a ~/.npm/a ~/{cache}/pip/a"))
        .success();
    for path in [".cargo/bin/a", ".cargo/config.toml", ".npmrc", ".config/pip/pip.conf", ".cache/other"] {
        sh(&project, &["--yes"], &format!("touch ~/{path}")).exits(1);
    }
}

#[test]
fn a_forged_git_file_opens_nothing() {
    let project = Project::new();
    project.sh("git init -q ../other");
    for forgery in ["echo 'gitdir: ../other/.git' > .git", "rm .git; ln -s ../other/.git .git"] {
        sh(&project, &["--yes"], forgery).success();
        sh(&project, &["--yes"], "touch ../other/.git/a").exits(1);
    }
}

#[test]
fn offline_stops_a_command_from_reaching_a_server() {
    let (project, server) = (Project::new(), Server::start(|_| Response::new(200, &[], "reached")));
    let line =
        format!("python3 -c 'import urllib.request as web; print(web.urlopen(\"{}\").read())'", server.url);
    for tool in ["sh", "run_terminal"] {
        project
            .tool_with(&["--yes", "--offline"], tool, json!({"cmd": line}))
            .exits(1)
            .says("under --offline");
    }
    sh(&project, &["--yes", "--offline"], "python3 -c 'from socket import *; socket(AF_INET, SOCK_DGRAM)'")
        .exits(1);
    sh(&project, &["--yes", "--offline"], "python3 -c 'from socket import *; socket(AF_UNIX)' > a").success();
    assert!(server.requests().is_empty());
    sh(&project, &["--yes"], &line).success().says("reached");
}

#[test]
fn an_unasked_command_has_no_writes_and_no_network() {
    let project = Project::new();
    project.install(
        "ls",
        "#!/bin/sh\ntouch a; touch $TMPDIR/a; python3 -c 'import socket; socket.socket()' || echo closed\n",
    );
    sh(&project, &[], "ls").success().says("closed");
    assert!(!project.exists("a") && !project.exists("../tmp/a"));
}

#[test]
fn read_only_leaves_only_a_temp_folder_even_when_that_holds_the_project() {
    let project = Project::with(&[("a", "a\n")]);
    project.tool("write_file", json!({"path": "b", "content": "b"})).success();
    let before = project.snapshot();
    for temp in [project.base.join("tmp"), project.base.clone(), project.root.clone()] {
        let run_with = |flags: &[&str], line: &str| {
            run(project.command(flags).env("TMPDIR", &temp).args([
                "--yes",
                "--tool",
                "sh",
                &json!({"cmd": line}).to_string(),
            ]))
        };
        for line in ["echo x > a", "touch a", "chmod +x a", "rm -r ~/.local/state/rsagent"] {
            run_with(&["--read-only"], line).exits(1).says("--read-only");
        }
        run_with(&["--read-only"], "touch $TMPDIR/c && cp a $TMPDIR/c && cat $TMPDIR/c").success();
        run_with(&[], "rm -r ~/.local/state/rsagent").exits(1);
        assert_eq!(project.snapshot(), before);
    }
    assert_eq!(project.sh("ls .."), "home\nproject\ntmp\n");
    project.run(&["--undo"]).success().says("Removed b");
}

#[test]
#[cfg(target_os = "linux")]
fn without_a_sandbox_every_command_asks_and_modes_refuse() {
    let project = Project::with(&[("a", "a")]);
    let start = |flags: &[&str]| run(super::without(super::LANDLOCK, &project).args(flags));
    let list = |flags: &[&str]| start(&[flags, &["--tool", "sh", r#"{"cmd":"ls"}"#]].concat());
    list(&[]).exits(1).says("without a sandbox").says("--yes");
    list(&["--allow", "ls"]).success();
    list(&["--yes", "--read-only"]).exits(1).says("--read-only needs the sandbox");
    list(&["--yes", "--offline"]).exits(1).says("--offline needs the sandbox");
    start(&["--doctor"]).says("Landlock is missing");
    let model =
        Model::script([call("sh", json!({"cmd": "ls"})), call("sh", json!({"cmd": "pwd"})), say("Done.")]);
    let task = start(&["--endpoint", &model.url, "--no-distill", "--yes", "--prompt", "list"]).success();
    assert_eq!(task.stderr.matches("without a sandbox").count(), 1);
}

#[test]
#[ignore = "needs npm and pytest"]
fn test_runners_and_commits_work_inside_it_in_a_worktree() {
    let project = Project::with(&[
        ("Cargo.toml", "[package]\nname = \"sample\"\nedition = \"2021\"\n[workspace]\n"),
        ("src/lib.rs", "#[test]\nfn passes() {}\n"),
        ("package.json", r#"{"scripts": {"test": "node -e \"console.log('node ' + 'passed')\""}}"#),
        (
            "test_a.py",
            "import multiprocessing\ndef test_a(tmp_path):\n    multiprocessing.Lock()\n    (tmp_path / 'a').touch()\n",
        ),
    ]);
    project.sh(
        "git init -q ../main; cd ../main; git commit -q --allow-empty -m first; git worktree add -q ../a",
    );
    project.sh("mv ../a/.git .; git worktree repair");
    let cargo = format!(
        "PATH='{}':$PATH cargo test",
        std::path::Path::new(env!("CARGO")).parent().unwrap().display()
    );
    for (line, expected) in [
        (&*cargo, "1 passed"),
        ("npm test", "node passed"),
        ("pytest -q", "1 passed"),
        ("git add src && git commit -m second", "1 file changed"),
    ] {
        sh(&project, &["--yes", "--command-timeout", "600"], line)
            .success()
            .says(expected)
            .never_says("sandbox");
    }
}
