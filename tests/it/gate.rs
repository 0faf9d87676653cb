//! The gate: paths, consent, protected places and the way files are replaced.

mod commands;
#[cfg(target_os = "linux")]
mod cover;
mod guards;
#[cfg(target_os = "linux")]
mod modes;
mod sandbox;
mod secrets;
mod undo;

use crate::support::*;

pub fn sh(project: &Project, flags: &[&str], line: &str) -> Run {
    project.tool_with(flags, "sh", json!({"cmd": line}))
}

/// A command's parent is its keeper, and rsagent is the keeper's.
pub const KILL_RSAGENT: &str = "kill -9 $(cut -d' ' -f4 /proc/$PPID/stat)";

/// Starts its other arguments on a kernel that seems to lack the system call whose numbers the first one gives, for
/// x86-64 and for the other processors.
const WITHOUT_CALL: &str = r#"
import ctypes, os, struct, sys
number = int(sys.argv[1].split()[os.uname().machine != "x86_64"])
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, number), (6, 0, 0, 0x50026), (6, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
library = ctypes.CDLL(None)
assert library.prctl(38, 1, 0, 0, 0) == 0
assert library.prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
os.execv(sys.argv[2], sys.argv[2:])
"#;
const LANDLOCK: &str = "444 444";
const UNSHARE: &str = "272 97";

fn without(call: &str, project: &Project) -> std::process::Command {
    let mut command = project.program("python3");
    command.args(["-c", WITHOUT_CALL, call, &binary()]);
    command
}

fn write(project: &Project, path: &str) -> Run {
    project.tool("write_file", json!({"path": path, "content": "new\n"}))
}

#[test]
fn file_tools_stay_inside_after_links_are_resolved() {
    let project = Project::with(&[("sub/a", "inside\n")]);
    project.sh("echo private > ../outside; ln -s .. up; ln -s ../outside file; ln -s ../absent dangling; ln -s loop loop");
    project.sh("mkdir ../project-twin; ln -s sub inner");
    let absolute = project.base.join("outside").display().to_string();
    for path in [
        "../outside",
        "up/outside",
        "file",
        "dangling",
        "no/../../outside",
        "../project-twin/a",
        "~/a",
        &absolute,
    ] {
        write(&project, path).exits(1).says("outside the working folder");
        project.tool_with(&[], "read_file", json!({"path": path})).exits(1).never_says("private");
    }
    for path in ["up/outside", "file", "/proc/self/status"] {
        project.tool("read_file", json!({"path": path})).exits(1).says("outside the working folder");
    }
    project.tool("read_file", json!({"path": "../outside"})).success().says("private");
    for (tool, arguments) in
        [("list_dir", json!({"path": ".."})), ("search_files", json!({"path": "..", "pattern": "priv"}))]
    {
        project.tool_with(&[], tool, arguments.clone()).exits(1).says("needs the user's consent");
        project.tool(tool, arguments).success().says("../outside");
    }
    write(&project, "loop").exits(1).says("loop");
    write(&project, "a\0b").exits(1).says("not a valid path");
    assert_eq!(project.sh("cat ../outside; ls .."), "private\nhome\noutside\nproject\nproject-twin\ntmp\n");
    for path in ["inner/a", "up/project/sub/a", &project.path("sub/a").display().to_string()] {
        project.tool("read_file", json!({"path": path})).success().says("inside");
    }
    project.tool("delete_file", json!({"path": "file"})).success();
    assert!(!project.exists("file") && project.exists("../outside"));
}

#[test]
fn a_declined_simulated_or_forbidden_action_leaves_the_tree_identical() {
    let project = Project::with(&[("a", "old\n")]);
    let before = project.snapshot();
    for (name, arguments) in [
        ("write_file", json!({"path": "new/b", "content": "x"})),
        ("edit_file", json!({"path": "a", "old_string": "old", "new_string": "new"})),
        ("copy_file", json!({"source": "a", "destination": "b"})),
        ("move_file", json!({"source": "a", "destination": "b"})),
        ("delete_file", json!({"path": "a"})),
        ("sh", json!({"cmd": "rm a"})),
        ("run_terminal", json!({"cmd": "rm a"})),
    ] {
        project.tool_with(&[], name, arguments.clone()).exits(1).says("--yes");
        project.tool_with(&["--yes", "--dry-run"], name, arguments.clone()).success().says("simulated");
        project.tool_with(&["--yes", "--read-only"], name, arguments).exits(1).says("--read-only");
        assert_eq!(project.snapshot(), before, "{name}");
    }
    sh(&project, &["--dry-run"], "cat a").success().says("old");
}

#[test]
fn allow_tool_approves_that_tool_alone() {
    let project = Project::with(&[("a", "old\n")]);
    let flags = ["--allow-tool", "write_file"];
    project.tool_with(&flags, "write_file", json!({"path": "b", "content": "x"})).success();
    project.tool_with(&flags, "delete_file", json!({"path": "a"})).exits(1);
    assert!(project.exists("a") && project.exists("b"));
}

#[test]
fn protected_places_refuse_every_change() {
    let project = Project::with(&[(".git/config", "kept"), ("a", "a")]);
    project.sh("ln -s .git door");
    for path in [
        ".git/config",
        "door/hooks/x",
        "sub/.GIT/x",
        ".caesar/config.toml",
        "agent_memory/x",
        "LLMRoutingRules/x",
    ] {
        write(&project, path).exits(1).says("protected");
        project.tool("move_file", json!({"source": "a", "destination": path})).exits(1).says("protected");
    }
    project.tool("delete_file", json!({"path": ".git/config"})).exits(1).says("protected");
    project
        .tool("move_file", json!({"source": ".git/config", "destination": "b"}))
        .exits(1)
        .says("protected");
    assert_eq!(project.read(".git/config"), "kept");
    write(&project, ".gitignore").success();
    write(&project, ".github/ci.yml").success();
}

#[test]
fn secrets_ask_under_any_name() {
    let key = "-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2\n";
    let project = Project::with(&[(".env", "A=hunter2"), (".env.example", "A=sample"), ("deploy", key)]);
    project.write("ca.pem", "-----BEGIN CERTIFICATE-----\nsample\n");
    project.sh("ln -s .env notes.txt");
    for path in [".env", "notes.txt", "deploy"] {
        project.tool_with(&[], "read_file", json!({"path": path})).exits(1).never_says("hunter2");
        project.tool("read_file", json!({"path": path})).success().says("hunter2");
    }
    for path in [".env.example", "ca.pem"] {
        project.tool_with(&[], "read_file", json!({"path": path})).success().says("sample");
    }
    for tool in ["copy_file", "move_file"] {
        project
            .tool_with(&["--allow-tool", tool], tool, json!({"source": ".env", "destination": "b"}))
            .exits(1);
    }
    assert!(!project.exists("b"));
    project.tool_with(&["--dry-run"], "delete_file", json!({"path": ".env"})).success().never_says("hunter2");
}

#[test]
fn a_write_keeps_modes_and_links() {
    let project =
        Project::with(&[("script", "old\n"), ("twin", "old\n"), ("shared", "old\n"), ("locked", "old\n")]);
    project.sh("chmod 750 script; ln -s script link; ln twin other; ln shared ../store; chmod 444 locked");
    for path in ["link", "twin", "shared"] {
        write(&project, path).success();
    }
    write(&project, "locked").exits(1).says("read-only");
    assert!(project.path("link").is_symlink());
    assert_eq!(project.snapshot()[&project.path("script")], (0o100750, b"new\n".into()));
    // A name outside the project keeps the old content.
    assert_eq!(project.sh("cat other shared ../store locked"), "new\nnew\nold\nold\n");
    assert_eq!(project.snapshot().len(), 6);
}

#[test]
fn only_regular_files_are_replaced() {
    let project = Project::with(&[("folder/a", "a")]);
    project.sh("mkfifo pipe");
    write(&project, "folder").exits(1).says("folder");
    write(&project, "folder/a/b").exits(1).says("is a file");
    write(&project, "pipe").exits(1).says("regular file");
}

#[test]
fn the_safety_page_fits_one_screen() {
    let page = Project::new().run(&["--doc", "safety"]).success().stdout;
    assert!(page.lines().count() <= 24 && page.lines().all(|line| line.chars().count() <= 80), "{page}");
}
