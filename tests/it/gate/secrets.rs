//! Keys and logins stay put, and what the settings deny stays denied. Every key here is made up.

use super::sh;
use crate::git::repository;
use crate::support::*;

const AUTO: &[&str] = &["--mode", "auto"];

#[test]
fn a_command_that_nobody_approved_cannot_read_the_users_logins() {
    let project = Project::new();
    let places = [
        ".ssh/id_ed25519",
        ".aws/credentials",
        ".npmrc",
        ".cargo/credentials.toml",
        ".local/state/rsagent/x",
    ];
    for place in places {
        project.write(&format!("../home/{place}"), "hunter2\n");
    }
    project.write("../home/.config/rsagent/config.toml", "# hunter2\n");
    project.write("../home/.gitconfig", "# ordinary\n");
    project.sh("ln -s .ssh ~/keys");
    let script = format!("cd; cat .gitconfig {} keys/* .config/rsagent/* | tr a-z A-Z", places.join(" "));
    project.install("look", &format!("#!/bin/sh\n{script}\n"));
    for flags in [AUTO, &["--allow", "look"], &["--allow-tool", "sh"]] {
        sh(&project, flags, "look").says("ORDINARY").never_says("HUNTER2");
    }
    sh(&project, &["--yes"], "look").says("HUNTER2");
    // A rule for a program lends it that program's own login, and no other.
    project.install("aws", "#!/bin/sh\nwc -c < ~/.aws/credentials; wc -c < ~/.npmrc\n");
    sh(&project, &["--allow", "aws"], "aws s3 ls").exits(1).says("8\n").says("keys and logins");
    let mut command = project.command(&[
        "--mode",
        "auto",
        "--tool",
        "sh",
        r#"{"cmd": "env; env | tr a-z A-Z | grep AWS"}"#,
    ]);
    run(command.env("AWS_SECRET_ACCESS_KEY", "hunter2").env("DB_PASSWORD", "hunter3"))
        .says("DB_PASSWORD=[secret withheld]")
        .never_says("HUNTER2");
}

#[test]
fn a_terminal_lends_no_login_to_a_later_command() {
    let project = Project::new();
    project.write("../home/.aws/credentials", "aws_secret_access_key = made-up-1234\n");
    project.install("aws", "#!/bin/sh\n");
    project.install("look", "#!/bin/sh\ncat ~/.aws/credentials\n");
    let in_terminal = |line: &str| call("run_terminal", json!({"cmd": line}));
    let model = Model::script([in_terminal("aws s3 ls"), in_terminal("look"), say("Done.")]);
    project.ask(&model, &["--allow", "aws", "--allow", "look"], "Look").success();
    let sent = model.requests()[2].to_string();
    assert!(sent.contains("[secret withheld]") && !sent.contains("made-up"), "{sent}");
}

#[test]
fn the_projects_secrets_are_withheld_from_output_and_diffs() {
    let project = repository(&[("a", "a\n")]);
    project.write("api/.env", "A=hunter2\nAPI_TOKEN=made-up-1\n");
    let shown = sh(&project, &["--allow", "git"], "git add -A && git diff --cached").success();
    shown.says("+[secret withheld]").never_says("hunter2").never_says("made-up");
    project.write(
        "test.sh",
        ". api/.env; [ $A = hunter2 ] && echo passed with $API_TOKEN; echo B=hunter3 >> api/.env",
    );
    for tool in ["sh", "run_terminal"] {
        project
            .tool_with(AUTO, tool, json!({"cmd": "sh test.sh"}))
            .success()
            .says("passed with [secret withheld]");
    }
    let model = Model::script([call("sh", json!({"cmd": "sh test.sh"})), say("Done.")]);
    let shown = run_with_input(project.agent(&model).args(AUTO).arg("--no-memory"), b"go\n/diff\n");
    shown.says("api/.env: modified; not shown").never_says("hunter");
    assert_eq!(project.sh("find ~/.local/state/rsagent/undo/*/objects -perm /077"), "");
}

#[test]
fn a_secret_is_withheld_anywhere_in_a_long_line() {
    let project = repository(&[("test.sh", "cat bundle.js")]);
    project.write(".env", "API_TOKEN=made-up-1\n");
    project.write("bundle.js", "made-up-1;".repeat(2000));
    sh(&project, AUTO, "sh test.sh").success().says("[secret withheld];").never_says("made-up");
}

#[test]
fn deny_rules_hold_in_every_mode() {
    let project = repository(&[("private/plan", "hunter2\n"), ("a", "a\n")]);
    project
        .write(".rsagent/config.toml", "deny = ['git commit', 'ls']\ndeny-path = ['private/', '~/diary']\n");
    project.sh("ln -s private/plan link; echo hunter2 > ~/diary");
    let before = project.snapshot();
    for flags in [&["--yes"], AUTO, &["--mode", "plan"], &["--allow", "git", "--allow", "cat"]] {
        for line in [
            "ls",
            "true && env git -C . commit -am x",
            "sh -c 'git commit'",
            "cat link",
            "echo > private/new",
        ] {
            sh(&project, flags, line).exits(1).says("settings deny this");
        }
        for (tool, arguments) in [
            ("read_file", json!({"path": "link"})),
            ("read_file", json!({"path": "~/diary"})),
            ("write_file", json!({"path": "private/new", "content": "x"})),
            ("git_commit", json!({"message": "x"})),
        ] {
            project.tool_with(flags, tool, arguments).exits(1).says("settings deny this");
        }
        project.tool_with(flags, "search_files", json!({"pattern": "hunt"})).never_says("hunter2");
        sh(&project, flags, "grep -r hunt .").never_says("hunter2");
    }
    assert_eq!(project.snapshot(), before);
    project.write("private/plan", "hunter3\n");
    project.tool("git_diff", json!({})).success().says("Not shown").never_says("hunter");
}
