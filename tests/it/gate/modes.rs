//! Auto and plan mode, and rights that are granted on the spot.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use super::sh;
use crate::git::repository;
use crate::repl::pty::Terminal;
use crate::support::*;

const AUTO: &[&str] = &["--mode", "auto"];

fn fetch(server: &Server) -> String {
    format!("python3 -c 'import urllib.request as web; print(web.urlopen(\"{}\").read())'", server.url)
}

#[test]
fn auto_does_unasked_what_can_be_undone() {
    let project = repository(&[("a", "old\n"), ("b", "b\n")]);
    project.tool_with(AUTO, "delete_file", json!({"path": "b"})).success();
    sh(&project, AUTO, "for word in $(echo new); do sed -i s/old/$word/ a; done; sleep 9 & kill $!")
        .success();
    project.tool_with(AUTO, "run_terminal", json!({"cmd": "echo more >> a"})).success();
    project.tool_with(AUTO, "git_commit", json!({"message": "second"})).success();
    assert_eq!(project.sh("git show HEAD:a; ls"), "new\nmore\na\n");
}

#[test]
fn auto_still_asks_for_the_rest() {
    let project = repository(&[("a", "a\n"), (".env", "A=hunter2\n")]);
    let asks = |flags: &[&str], tool: &str, arguments: Value| {
        project
            .tool_with(flags, tool, arguments)
            .exits(1)
            .says("needs the user's consent")
            .never_says("hunter2")
    };
    for line in ["git push", "cat .env > b"] {
        asks(AUTO, "sh", json!({"cmd": line}));
    }
    asks(AUTO, "git_fetch", json!({}));
    asks(AUTO, "read_file", json!({"path": ".env"}));
    asks(AUTO, "delete_file", json!({"path": ".env"}));
    asks(AUTO, "move_file", json!({"source": ".env", "destination": "b"}));
    asks(&["--mode", "auto", "--no-sandbox"], "sh", json!({"cmd": "touch b"}));
}

#[test]
fn an_auto_command_reaches_no_server_socket_or_process() {
    let (project, server) = (Project::new(), Server::start(|_| Response::new(200, &[], "reached")));
    let name = format!("rsagent-test-{}", std::process::id());
    let path = std::env::temp_dir().join(&name);
    let _named = UnixListener::bind(&path).unwrap();
    let _abstract = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    let connect =
        |address: &str| format!("python3 -c 'from socket import *; socket(AF_UNIX).connect(\"{address}\")'");
    let mut lines = vec![fetch(&server), connect(path.to_str().unwrap()), connect(&format!("\\0{name}"))];
    let doctor = project.run(&["--doctor"]).stdout;
    if !(1..6).any(|version| doctor.contains(&format!("Landlock (version {version})"))) {
        lines.push(format!("kill -0 {}", std::process::id()));
    }
    for line in &lines {
        sh(&project, AUTO, line).exits(1).says("under auto mode");
        sh(&project, &["--yes", "--read-only"], line).exits(1).says("under --read-only");
        sh(&project, &["--yes"], line).success();
    }
    std::fs::remove_file(path).unwrap();
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_command_that_lacked_the_network_or_a_folder_runs_again_once_approved() {
    let (project, server) = (Project::new(), Server::start(|_| Response::new(200, &[], "reached")));
    project.sh("mkdir ../outside");
    let lines = [
        ("sh", fetch(&server)),
        ("run_terminal", "echo x > ../outside/a".into()),
        ("sh", "touch ../outside/b".into()),
    ];
    let steps = lines.map(|(tool, line)| call(tool, json!({"cmd": line})));
    let model = Model::script(steps.into_iter().chain([say("All done.")]));
    let terminal = Terminal::start(project.agent(&model).args(["--no-memory", "--mode", "auto"]), 200);
    terminal.prompts("auto>").press("work\r").shows("again with the network").prompts("Allow?").press("y\r");
    terminal.shows("let it write in").prompts("Allow?").press("a\r").shows("All done.");
    assert!(model.heard(1).contains("reached"));
    assert_eq!(project.sh("ls ../outside"), "a\nb\n");
}

#[test]
fn a_plan_changes_nothing_and_is_carried_out_once_accepted() {
    let project = Project::with(&[("a", "old\n")]);
    let edit = || call("edit_file", json!({"path": "a", "old_string": "old", "new_string": "new"}));
    let command = call("sh", json!({"cmd": "echo more >> a"}));
    let model = Model::script([edit(), command, say("1. Replace old."), edit(), say("All done.")]);
    let terminal = Terminal::start(project.agent(&model).args(["--no-memory", "--yes"]), 100);
    terminal.prompts(">").press("\x1b[Z").prompts("auto>").press("\x1b[Z").prompts("plan>");
    terminal.press("modernise it\r").shows("Carry out this plan?").prompts("Allow?");
    assert_eq!(project.read("a"), "old\n");
    terminal.press("a\r").shows("All done.").prompts("auto>").press("/mode ask\r").prompts(">");
    assert_eq!(project.read("a"), "new\n");
    assert!(model.heard(0).contains("plan") && model.heard(1).contains("Plan mode is on"));
    let requests = model.requests();
    let (planning, working) =
        (requests[2]["messages"].as_array().unwrap(), requests[3]["messages"].as_array().unwrap());
    assert!(working.starts_with(planning) && requests[2]["tools"] == requests[3]["tools"]);
}
