//! Undo and redo, each time from a new process.

mod faults;
mod git;
mod model;
mod random;
mod saves;

use super::{sh, write};
use crate::support::*;

fn edit(path: &str, old: &str, new: &str) -> (&'static str, Value) {
    ("edit_file", json!({"path": path, "old_string": old, "new_string": new}))
}

fn store_of(project: &Project) -> String {
    let fold = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100000001B3);
    let name = project.root.as_os_str().as_encoded_bytes().iter().fold(0xCBF29CE484222325, fold);
    format!("../home/.local/state/rsagent/undo/{name:016x}")
}

/// The folder that a report names for what was replaced.
fn kept_folder(report: &str) -> &str {
    report.lines().find_map(|line| Some(line.split_once("replaced are in ")?.1)).expect(report)
}

fn task(project: &Project, steps: &[(&str, Value)]) {
    project.ask(&Model::script([calls(steps), say("Done.")]), &["--yes", "--no-memory"], "work").success();
}

#[test]
fn a_whole_task_is_shown_and_restored_with_bytes_and_modes() {
    let project = Project::with(&[("gone", "gone\n"), ("moved", "moved\n"), ("replaced", "replaced\n")]);
    project.write("script", b"caf\xE9\r\none\r\n");
    project.sh("chmod 751 script; chmod 400 gone; chmod 640 replaced; ln -s script link");
    let before = project.snapshot();
    task(
        &project,
        &[
            edit("script", "one", "two"),
            edit("script", "two", "three"),
            ("write_file", json!({"path": "new/deep/file", "content": "fresh\n"})),
            ("delete_file", json!({"path": "gone"})),
            ("delete_file", json!({"path": "link"})),
            edit("moved", "moved", "shifted"),
            ("read_file", json!({"path": "replaced"})),
            ("move_file", json!({"source": "moved", "destination": "replaced"})),
        ],
    );
    assert!(project.read("replaced") == "shifted\n" && !project.exists("link"));
    // A task that changes nothing leaves the last one that did.
    task(&project, &[("sh", json!({"cmd": "ls"}))]);
    let shown = run_with_input(project.agent(&Model::script([])).args(["--no-memory"]), b"/diff\n");
    let shown =
        shown.says("-one").says("+three").never_says("two").says("+fresh").says("-gone").says("+shifted");
    shown.says("-replaced");
    project.run(&["--undo"]).success().says("Restored script").says("Removed new/deep/file");
    assert_eq!(project.snapshot(), before);
    assert!(project.path("link").is_symlink());
    project.run(&["--undo"]).success().says("Nothing to undo");
}

#[test]
fn only_the_last_task_is_undone_and_nothing_else_is_touched() {
    let project = Project::new();
    write(&project, "first").success();
    write(&project, "folder/second").success();
    project.write("folder/mine", "the user's");
    project.run(&["--undo", "--dry-run"]).exits(1);
    assert!(project.exists("folder/second"));
    project.run(&["--undo"]).success();
    assert_eq!(project.sh("find . -type f | sort"), "./first\n./folder/mine\n");
}

#[test]
fn a_command_is_undone_and_redone_task_by_task() {
    let project = Project::with(&[("a", "old\n"), ("folder/b", "b\n")]);
    write(&project, "KEEP.md").success();
    let before = project.snapshot();
    let model = Model::script([
        call("sh", json!({"cmd": "sed -i s/old/new/ a; mv folder/b c; rm -r folder"})),
        say("Done."),
    ]);
    let ran = project.ask(&model, &["--yes", "--no-memory"], "tidy up").success();
    assert_eq!(
        ran.stderr,
        "Changed 2 files: a, c (was folder/b). Not checked: nothing ran after the last edit.\n"
    );
    let after = project.snapshot();
    project.run(&["--undo"]).success().says("Undone: tidy up").says("Restored a");
    assert_eq!(project.snapshot(), before);
    project.run(&["--redo"]).success();
    assert_eq!(project.snapshot(), after);
    project.run(&["--redo"]).success().says("Nothing to redo");
    project.run(&["--undo"]).success();
    write(&project, "other").success();
    project.run(&["--redo"]).success().says("Nothing to redo");
}

#[test]
fn a_conflict_changes_nothing_until_forced_and_redo_brings_back_what_was_replaced() {
    let project = Project::with(&[("a", "old\n"), ("b", "old\n"), ("c", "old\n"), ("d", "old\n")]);
    sh(&project, &["--yes"], "sed -i s/old/new/ a b; rm c d").success();
    project.sh("echo now > a; echo again > c; mkdir d; echo inner > d/e; echo mine > other");
    let edited = project.snapshot();
    project
        .run(&["--undo"])
        .exits(1)
        .says("a has changed since")
        .says("c has changed")
        .says("d/e")
        .says("--force");
    assert_eq!(project.snapshot(), edited);
    project.run(&["--undo", "--force"]).success();
    assert_eq!(project.sh("cat a b c d other"), "old\nold\nold\nold\nmine\n");
    project.run(&["--redo"]).success();
    assert_eq!(project.snapshot(), edited);
}

#[test]
fn what_the_user_saves_while_the_model_thinks_is_not_undone() {
    let project = Project::with(&[("a", "old\n")]);
    let (mine, mut step) = (project.path("mine"), 0);
    let model = Model::answering(move |_| {
        step += 1;
        std::fs::write(&mine, step.to_string()).unwrap();
        if step < 3 { call("sh", json!({"cmd": format!("echo {step} >> a")})) } else { say("Done.") }
    });
    project.ask(&model, &["--yes", "--no-memory"], "work").success();
    project.run(&["--undo"]).success();
    assert_eq!(project.sh("cat a mine"), "old\n3");
}

#[test]
fn a_job_that_writes_after_its_call_is_covered() {
    let project = Project::with(&[("a", "old\n")]);
    let (before, root, mut step) = (project.snapshot(), project.root.clone(), 0);
    let model = Model::answering(move |_| {
        step += 1;
        if step == 1 {
            return call("run_terminal", json!({"cmd": "(until [ -e ../go ]; do sleep 0.01; done; rm a) &"}));
        }
        std::fs::write(root.join("../go"), "").unwrap();
        wait_until("the job", || !root.join("a").exists());
        say("Done.")
    });
    project.ask(&model, &["--yes", "--no-memory"], "work").success().says("a (deleted)");
    project.run(&["--undo"]).success();
    assert_eq!(project.snapshot(), before);
}

#[test]
fn ignored_files_are_covered_whatever_happens_to_the_rules() {
    let project =
        Project::with(&[(".gitignore", "out/\n*.log\n"), ("out/a", "a\n"), ("out/b", "b\n"), ("src", "s\n")]);
    let line = "echo src > .gitignore; echo more >> out/a; echo more >> out/b";
    task(&project, &[edit("out/a", "a", "z"), ("sh", json!({"cmd": line}))]);
    project.run(&["--undo"]).success().never_says("src");
    assert_eq!(project.sh("cat .gitignore out/a out/b src"), "out/\n*.log\na\nb\ns\n");
}

#[test]
fn rewind_returns_files_conversation_or_both() {
    let project = Project::new();
    let append = |word: &str| [call("sh", json!({"cmd": format!("echo {word} >> a")})), say("Done.")];
    let model = Model::script(
        [append("one"), append("two"), append("three")].into_iter().flatten().chain([say("Yes.")]),
    );
    let lines = "first\nsecond\nthird\n/rewind\n/diff 2\n/rewind 3 conversation\n!cp a ../three\n/rewind 1 files\n\
                 !ls > ../none\n/rewind 2\nfourth\n";
    let ran = run_with_input(project.agent(&model).args(["--yes", "--no-memory"]), lines.as_bytes());
    ran.success().says("second (1 file)").says("+two").never_says("+three");
    assert_eq!(project.sh("cat ../three ../none a"), "one\ntwo\nthree\none\n");
    let last = model.requests().pop().unwrap()["messages"].to_string();
    assert!(last.contains("echo one") && last.contains("fourth") && !last.contains("echo two"), "{last}");
}

#[test]
fn a_task_that_only_reads_stores_nothing_and_a_home_folder_is_not_copied() {
    let project = Project::with(&[("a", "a\n")]);
    task(&project, &[("sh", json!({"cmd": "cat a"})), ("read_file", json!({"path": "a"}))]);
    assert_eq!(project.sh("ls -A ~"), "");
    project.sh("echo private > ~/diary");
    let in_home = |flags: &[&str]| run(project.command(flags).current_dir(&project.home));
    in_home(&["--yes", "--tool", "sh", r#"{"cmd": "rm diary"}"#])
        .exits(1)
        .says("cannot be undone")
        .says("protects");
    in_home(&["--yes", "--no-undo", "--tool", "sh", r#"{"cmd": "cp diary b"}"#]).success();
    assert_eq!(project.sh("grep -rl private ~/.local | wc -l").trim(), "0");
    in_home(&["--undo"]).exits(1).says("not recorded");
}

#[test]
fn old_tasks_and_their_contents_are_pruned() {
    let project = Project::new();
    for number in 0..52 {
        project.tool("write_file", json!({"path": "a", "content": format!("version {number}.")})).success();
    }
    project.sh("cd ~/.local/state/rsagent/undo/*; [ $(ls tasks | wc -l) = 50 ]; touch -t 202001010000 tasks/*0[3-9].done");
    write(&project, "b").success();
    project.sh(
        "cd ~/.local/state/rsagent/undo/*; [ $(ls tasks | wc -l) = 44 ] && ! grep -r 'version 5\\.' objects",
    );
    for _ in 0..44 {
        project.run(&["--undo"]).success().says("Undone");
    }
    assert_eq!(project.read("a"), "version 8.");
}

#[test]
fn another_project_is_pruned_only_once_it_has_been_out_of_use() {
    let project = Project::with(&[("other/a", "")]);
    let store = format!("{}.checkpoints", store_of(&project));
    let prune_from_elsewhere = || {
        project.sh("rm -f ~/.local/state/rsagent/undo/*/swept");
        let arguments = json!({"path": "a", "content": "a", "append": true}).to_string();
        let mut command = project.command(&["--yes", "--tool", "write_file", &arguments]);
        project.write(&format!("{store}/swept"), "");
        project.sh(&format!("touch -t 202001010000 {store}/swept"));
        run(command.current_dir(project.path("other"))).success();
    };
    write(&project, "b").success();
    project.sh(&format!("touch -t 202001010000 {store}/lock"));
    let report = project.run(&["--undo"]).success().stdout;
    prune_from_elsewhere();
    assert!(project.exists(&format!("{}/b", kept_folder(&report))));
    project.sh(&format!("touch -t 202001010000 {store}/lock"));
    prune_from_elsewhere();
    assert!(!project.exists(&store));
}

#[test]
fn the_journal_of_version_1_still_restores() {
    let project = Project::with(&[("a", "new\n"), ("d/n", "n\n"), ("m2", "moved\n")]);
    project.sh("chmod 644 a d/n m2");
    let stored = |file: &str| format!("{}/{file}", store_of(&project));
    project.write(&stored("69505087121000"), "old\n");
    project.write(&stored("86632655314566"), "gone\n");
    project.write(
        &stored("journal.jsonl"),
        r#"{"version":1,"task":"a2843fec4d0e3e60"}
{"copy":69505087121000,"mode":420,"path":"a","left":"644 4 6f894d034236e4a1"}
{"folder":true,"path":"d","left":"755 4096 18f49177aed434c2"}
{"new":true,"path":"d/n","left":"644 2 697ab5cc20abee61"}
{"copy":86632655314566,"mode":416,"path":"gone","left":""}
{"link":"a","path":"link","left":""}
{"from":"m","path":"m2","left":"644 6 afb7d3817a2edbae"}
"#,
    );
    write(&project, "later").success();
    project.run(&["--undo"]).success().says("Removed later");
    project.run(&["--undo"]).success();
    assert_eq!(project.sh("ls; cat a gone m; readlink link"), "a\ngone\nlink\nm\nold\ngone\nmoved\na\n");
    assert_eq!(project.snapshot()[&project.path("gone")].0, 0o100640);
}

#[test]
fn the_checkpoints_of_version_2_still_undo_and_redo() {
    let project = Project::with(&[("a", "new\n"), ("made", "made\n")]);
    project.sh("chmod 644 a made");
    let stored = |file: &str| format!("{}.checkpoints/{file}", store_of(&project));
    for content in ["old", "new", "gone", "made", "later"] {
        let id = project.sh(&format!("echo {content} | git hash-object --stdin"));
        project.write(&stored(&format!("objects/{}", id.trim())), format!("{content}\n"));
    }
    let tasks: [(&str, &[u8]); 2] = [
        ("tasks/0000000001.done", include_bytes!("undo/version2.done")),
        ("tasks/0000000002.undone", include_bytes!("undo/version2.undone")),
    ];
    for (name, bytes) in tasks {
        // Each entry is 104 bytes, which give the length of its path, and then that path. They were made in /tmp/v2.
        let (header, mut rest) = bytes.split_at(bytes.iter().position(|byte| *byte == b'\n').unwrap() + 1);
        let mut moved = header.to_vec();
        while !rest.is_empty() {
            let (entry, later) = rest.split_at(104 + usize::from(rest[56]));
            let path =
                [project.root.as_os_str().as_encoded_bytes(), &entry[104 + "/tmp/v2".len()..]].concat();
            moved.extend([&entry[..56], &(path.len() as u64).to_le_bytes(), &entry[64..104], &path].concat());
            rest = later;
        }
        project.write(&stored(name), moved);
    }
    project.run(&["--redo"]).success();
    assert_eq!(project.read("a"), "later\n");
    project.run(&["--undo"]).success();
    project.run(&["--undo"]).success().says("moved git's HEAD");
    assert_eq!(project.sh("ls; cat a gone"), "a\ngone\nold\ngone\n");
}

#[test]
fn a_folder_that_became_a_link_is_not_followed() {
    let project = Project::with(&[("folder/a", "old\n")]);
    write(&project, "folder/a").success();
    project.sh("mv folder ../elsewhere; ln -s ../elsewhere folder");
    project.run(&["--undo"]).exits(1);
    assert_eq!(project.read("../elsewhere/a"), "new\n");
}

#[test]
fn a_file_too_large_to_copy_is_moved_back_or_put_aside() {
    let project = Project::new();
    std::fs::File::create(project.path("large")).unwrap().set_len(65 << 20).unwrap();
    project.tool("move_file", json!({"source": "large", "destination": "moved"})).success();
    project.run(&["--undo"]).success();
    project
        .tool_with(&["--mode", "auto"], "delete_file", json!({"path": "large"}))
        .success()
        .says("are kept in");
    project.run(&["--undo"]).success();
    assert_eq!(project.sh("ls; wc -c < large").split_whitespace().collect::<Vec<_>>(), ["large", "68157440"]);
}

#[test]
fn with_no_home_a_change_still_works_and_says_so() {
    let project = Project::new();
    let mut command = project.command(&["--yes", "--tool", "write_file", r#"{"path":"a","content":"a"}"#]);
    run(command.env_remove("HOME")).success().says("cannot be undone");
    assert!(project.exists("a"));
}
