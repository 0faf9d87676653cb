//! Undo on a full disk, after a kill, beside another process, and for what a file has beside its bytes.

use std::os::unix::fs::MetadataExt;

use super::{edit, sh, task, write};
use crate::support::*;

/// No file may grow past 32 KiB, as if the disk were full.
fn on_full_disk(project: &Project, flags: &[&str]) -> Run {
    run(project
        .program("sh")
        .args(["-c", "trap '' XFSZ; ulimit -f 64; exec \"$@\"", "sh", &binary()])
        .args(flags))
}

#[test]
fn with_no_room_for_the_original_nothing_changes() {
    let project = Project::with(&[("a", "small\n"), ("large", &"text\n".repeat(50_000))]);
    let before = project.snapshot();
    for (tool, arguments) in [("delete_file", r#"{"path":"large"}"#), ("sh", r#"{"cmd":"rm large"}"#)] {
        on_full_disk(&project, &["--yes", "--tool", tool, arguments]).exits(1).says("cannot be saved");
        assert_eq!(project.snapshot(), before);
    }
    sh(&project, &["--yes"], "rm a large").success();
    on_full_disk(&project, &["--undo"]).exits(1).says("Nothing was changed");
    assert!(project.snapshot().is_empty());
    project.run(&["--undo"]).success();
    assert_eq!(project.snapshot(), before);
}

#[test]
#[ignore = "needs unshare, and leave to use it"]
fn a_task_that_filled_the_disk_is_undone() {
    let project = Project::new();
    let script = r#"
        mount -t tmpfs -o size=4m none "$PWD" && cd "$PWD" && mkdir home project && cd project || exit 9
        export HOME="$PWD/../home"; echo old > a
        "$0" --yes --tool sh '{"cmd": "echo new > a; cat /dev/zero > filler"}'
        "$0" --undo; ls; cat a; find "$HOME" -name filler -size +1000k | wc -l"#;
    let ran = run(project.program("unshare").args(["-Urm", "sh", "-c", script, &binary()]));
    ran.success().says("No space left").says("Removed filler").says("\na\nold\n1\n");
}

#[test]
fn a_task_killed_in_a_command_is_recovered_at_the_next_start() {
    let project = Project::with(&[("a", "old\n"), ("b", "old\n")]);
    let before = project.snapshot();
    let steps =
        [edit("a", "old", "new"), ("sh", json!({"cmd": format!("rm b; {}", crate::gate::KILL_RSAGENT)}))];
    project.ask(&Model::script([calls(&steps)]), &["--yes", "--no-memory"], "work").exits(-1);
    project.run(&["--list-tools"]).success();
    project.write("mine", "kept");
    project.run(&["--undo"]).success().says("killed");
    project.sh("rm mine");
    assert_eq!(project.snapshot(), before);
}

#[test]
fn a_kill_among_temporary_files_loses_nothing_and_leaves_no_litter() {
    let project = Project::new();
    for number in 0..300 {
        project.write(&format!("f{number}"), "old\n");
    }
    project.tool("zip", json!({"source": ".", "destination": "all.zip"})).success();
    project.sh("ln f0 twin; for file in f*; do echo new > $file; done");
    let before = project.snapshot();
    let kill_midway = |flags: &[&str]| {
        let mut child = project.command(flags).stdout(std::process::Stdio::null()).spawn().unwrap();
        let has_litter = || {
            project
                .root
                .read_dir()
                .unwrap()
                .flatten()
                .any(|file| file.path().extension() == Some("tmp".as_ref()))
        };
        while !has_litter() && child.try_wait().unwrap().is_none() {}
        child.kill().unwrap();
        child.wait().unwrap();
        project.run(&["--list-tools"]).success();
        assert!(!has_litter());
    };
    let unzip = ["--yes", "--tool", "unzip", r#"{"archive": "all.zip", "destination": "."}"#];
    kill_midway(&unzip);
    if project.snapshot() != before {
        project.run(&["--undo"]).success();
    }
    assert_eq!(project.snapshot(), before);
    project.run(&unzip).success();
    let after = project.snapshot();
    kill_midway(&["--undo"]);
    if project.snapshot() == after {
        project.run(&["--undo"]).success();
    }
    assert_eq!(project.snapshot(), before);
}

#[test]
fn two_processes_keep_a_record_each() {
    let project = std::sync::Arc::new(Project::with(&[("a", "a\n"), ("b", "old\n")]));
    let (other, mut step) = (std::sync::Arc::downgrade(&project), 0);
    let model = Model::answering(move |_| {
        step += 1;
        match step {
            1 => call("delete_file", json!({"path": "a"})),
            2 => {
                write(&other.upgrade().unwrap(), "c").success();
                calls(&[edit("b", "old", "new")])
            }
            _ => say("Done."),
        }
    });
    project.ask(&model, &["--yes", "--no-memory"], "work").success();
    project.run(&["--undo"]).success();
    assert_eq!(project.sh("cat a b c"), "a\nold\nnew\n");
    project.run(&["--undo"]).success().says("Removed c");
}

#[test]
fn hard_links_owners_and_attributes_come_back() {
    let project = Project::with(&[("a", "old\n"), ("c", "old\n")]);
    // Only root can give a file away.
    project.sh("ln a b; ln c d; chown 1234:1234 a c 2>/dev/null; true");
    let tagged = rustix::fs::setxattr(project.path("a"), "user.tag", b"red", rustix::fs::XattrFlags::empty());
    let owner = project.path("a").metadata().unwrap().uid();
    task(
        &project,
        &[edit("a", "old", "new"), ("delete_file", json!({"path": "a"})), ("sh", json!({"cmd": "rm c"}))],
    );
    assert_eq!(project.read("b"), "new\n");
    project.run(&["--undo"]).success();
    assert_eq!(project.sh("cat a b c d"), "old\n".repeat(4));
    for name in ["a", "b", "c", "d"] {
        let found = project.path(name).metadata().unwrap();
        assert_eq!((found.nlink(), found.uid()), (2, owner), "{name}");
    }
    let read = rustix::fs::getxattr(project.path("a"), "user.tag", &mut [0u8; 3]);
    assert_eq!(read.is_ok(), tagged.is_ok());
}

#[test]
fn a_damaged_copy_is_refused_and_nothing_changes() {
    let project = Project::with(&[("a", "first\n"), ("b", "second\n")]);
    sh(&project, &["--yes"], "rm a b").success();
    project.sh("echo Second > $(grep -l second ~/.local/state/rsagent/undo/*/objects/*)");
    project.run(&["--undo"]).exits(1).says("damaged");
    assert!(project.snapshot().is_empty());
}
