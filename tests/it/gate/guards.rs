//! Guards that must hold on every route, and leave ordinary work alone.

use super::sh;
use crate::git::repository;
use crate::support::*;

#[test]
fn a_rule_covers_its_command_in_the_usual_wrappings() {
    let project = repository(&[("sub/a", "a\n")]);
    project.install("pytest", "#!/bin/sh\necho passed\n");
    let flags = ["--allow", "pytest"];
    for line in [
        "pytest 2>&1 | tail",
        "pytest 2>/dev/null",
        "timeout 20 pytest",
        "NO_COLOR=1 pytest",
        "env CI=1 timeout 5s pytest",
    ] {
        sh(&project, &flags, line).success().says("passed");
    }
    for line in ["git -C . status", "git -C sub log --oneline", "git stash list", "ls sub 2>/dev/null"] {
        sh(&project, &[], line).success();
    }
    for line in [
        "pytest > file",
        "pytest &> file",
        "pytest >&file",
        "PATH=. pytest",
        "LD_PRELOAD=a pytest",
        "timeout 5 rm sub/a",
        "git stash",
        "git -C .. status",
        "> /dev/null",
    ] {
        sh(&project, &flags, line).exits(1).never_says("passed");
    }
}

#[test]
fn paths_that_are_patterns_messages_or_programs_are_no_targets() {
    let project = repository(&[("a", "#!/usr/bin/env sh\n")]);
    for program in ["make", "uv"] {
        project.install(program, "#!/bin/sh\n");
    }
    for line in [
        "git grep /usr/bin/env",
        "git log -S /etc/nginx",
        "sed -e 1p -e '/etc/d' a",
        "make CC=/usr/bin/gcc",
        "uv venv --python /usr/bin/python3",
        "git commit --allow-empty -m /etc/hosts",
        "ln -sf /bin/sh shell",
    ] {
        sh(&project, &["--yes"], line).success();
        sh(&project, &["--yes", "--no-sandbox"], line).success();
    }
    for line in ["ls /etc/", "chmod 755 a", "chmod -R go-w ."] {
        sh(&project, &[], line).exits(1).says("needs the user's consent");
        sh(&project, &["--yes"], line).success();
        sh(&project, &["--yes", "--no-sandbox"], line).exits(1).says("command filter");
    }
}

#[test]
fn bash_syntax_hides_no_command_and_no_secret() {
    let project = Project::with(&[(".env", "A=hunter2\n")]);
    project.install("sudo", "#!/bin/sh\n");
    for line in [
        "{sudo,ls}",
        r"$'su\x64o' ls",
        r"echo $'\''; sudo ls",
        "cat <(sudo ls)",
        "bash <<< 'sudo ls'",
        "function f { sudo ls; }",
    ] {
        sh(&project, &["--yes"], line).exits(1).says("command filter");
    }
    for line in [
        "cat .{env,x}",
        "cat < .env",
        "sh -c 'cat .env'",
        "timeout 5 grep -r A . > b",
        "cat ~/.aws/credentials",
    ] {
        sh(&project, &["--mode", "auto"], line).exits(1).says("needs the user's consent");
    }
}

#[test]
fn git_shows_a_tracked_secret_by_no_route() {
    let project =
        repository(&[(".env", "KEY=hunter2\n"), ("sub/.env", "KEY=hunter2\n"), ("src/a", "KEY=public\n")]);
    project.sh("echo B=1 | tee -a .env sub/.env >> src/a; git config diff.relative true");
    let by_id = format!("git show {}", project.sh("git rev-parse --short HEAD:.env"));
    for flags in [&[][..], &["--allow", "git", "--allow", "true"], &["--mode", "auto"]] {
        for line in [
            by_id.as_str(),
            "git grep KEY HEAD",
            "git grep KEY -- '*'",
            "cd src && git grep KEY -- :/",
            "git diff --patience",
            "git cat-file -p HEAD:.env",
            "git format-patch --stdout --root",
            "git -C sub diff",
            "git log -p --patience",
            "git log --check",
            "git diff && true > /dev/null",
        ] {
            sh(&project, flags, line).exits(1).never_says("hunter2");
        }
    }
    sh(&project, &["--allow", "git"], "git diff --patience src; git grep KEY HEAD -- src")
        .success()
        .says("public");
    sh(&project, &[], &format!("git show --stat {}", project.sh("git rev-parse HEAD"))).success();
    project.tool_with(&[], "git_diff", json!({"path": "sub"})).success().never_says("hunter2");
}

#[test]
fn tokens_and_account_keys_ask() {
    let account = r#"{"private_key": "-----BEGIN PRIVATE KEY-----\nhunter2"}"#;
    let secrets = [
        (".npmrc", "//host/:_authToken=hunter2"),
        ("service-account.json", account),
        ("credentials.json", "hunter2"),
        (".dev.vars", "A=hunter2"),
        ("kubeconfig", "token: hunter2"),
    ];
    let project = Project::with(&secrets);
    for (path, _) in secrets {
        project.tool_with(&[], "read_file", json!({"path": path})).exits(1).never_says("hunter2");
        sh(&project, &[], &format!("cat {path}")).exits(1).never_says("hunter2");
    }
    project.tool_with(&[], "search_files", json!({"pattern": "hunter"})).never_says("hunter2");
    project.write("web/.npmrc", "save-exact=true\n//host/:_authToken=${TOKEN}\n");
    project.tool_with(&[], "read_file", json!({"path": "web/.npmrc"})).success();
}

#[test]
fn no_tool_replaces_a_file_that_the_model_has_not_read() {
    let server = Server::start(|_| Response::new(200, &[], "fetched"));
    let mut steps = vec![
        ("keep.zip", "zip", json!({"source": "a", "destination": "keep.zip"})),
        ("a", "unzip", json!({"archive": "a.zip", "destination": "."})),
        ("keep.txt", "download_file", json!({"url": server.url, "destination": "keep.txt"})),
    ];
    if cfg!(feature = "office") {
        steps.push(("keep.csv", "excel_command", json!({"command": "import t.csv\nexport keep.csv"})));
        steps.push(("keep.xlsx", "excel_command", json!({"command": "import t.csv\nsave keep.xlsx"})));
    }
    for (name, tool, arguments) in steps {
        let project = Project::with(&[("a", "a\n"), ("t.csv", "x,y\n1,2\n")]);
        project.tool("zip", json!({"source": "a", "destination": "a.zip"})).success();
        project.write(name, "precious\n");
        let model = Model::script([call(tool, arguments), say("It exists.")]);
        project.ask(&model, &["--yes", "--no-memory"], "work");
        assert!(model.heard(1).contains("you have not read it"), "{tool}: {}", model.heard(1));
        assert_eq!(project.read(name), "precious\n");
    }
}

#[test]
fn a_copy_keeps_the_mode_of_the_file_that_it_replaces() {
    let project = Project::with(&[("large", &"text\n".repeat(400_000)), ("private", "old")]);
    project.sh("chmod 600 private");
    project.tool("copy_file", json!({"source": "large", "destination": "private"})).success();
    assert_eq!(project.snapshot()[&project.path("private")].0, 0o100600);
}

#[test]
fn a_link_that_a_clone_brings_leads_nowhere() {
    for link in [
        "ln -s ../other/agent_memory agent_memory",
        "mkdir agent_memory; ln -s ../../other/agent_memory/conversation.json agent_memory",
        "ln -s ../other/notes.md AGENTS.md",
    ] {
        let project = Project::with(&[
            (
                "../other/agent_memory/conversation.json",
                r#"[{"role": "user", "content": "hunter2"}, {"role": "assistant", "content": "ok"}]"#,
            ),
            ("../other/notes.md", "hunter2"),
        ]);
        project.sh(link);
        let other = || project.sh("find ../other -type f | sort | xargs cksum");
        let (before, model) = (other(), Model::script([say("Hello.")]));
        let ran = project.ask(&model, &[], "hello").success();
        assert!(ran.stderr.contains("not followed") || link.contains("AGENTS"), "{ran:?}");
        assert!(!model.requests()[0].to_string().contains("hunter2"), "{link}");
        assert_eq!(other(), before);
    }
}

#[test]
fn a_push_goes_where_git_would_send_it() {
    let project = repository(&[("a", "a\n"), ("b", "b\n")]);
    project
        .sh("for name in upstream fork; do git init -q --bare ../$name; git remote add $name ../$name; done");
    project.sh("git push -qu upstream main; git config remote.pushDefault fork; echo more | tee -a a >> b");
    project.tool("git_commit", json!({"path": "a", "message": "second"})).success();
    assert_eq!(project.sh("git status --short"), " M b\n");
    project.tool_with(&[], "git_push", json!({})).exits(1).says("git push -- fork");
    project.tool_with(&["--yes", "--allow-write", "../fork"], "git_push", json!({})).success();
    assert_eq!(
        project.sh("git -C ../fork rev-list --count main; git -C ../upstream rev-list --count main"),
        "2\n1\n"
    );
}
