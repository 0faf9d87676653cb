//! sh's folder, time and background, and the folders that the tools can reach.

use crate::support::*;

#[test]
fn an_argument_is_honoured_or_refused() {
    let project = Project::with(&[("build/a", ""), ("web/build/b", "")]);
    project
        .tool("bash", json!({"command": "rm -r build", "workdir": "web", "description": "clean"}))
        .success();
    assert!(project.exists("build/a") && !project.exists("web/build"));
    project.tool("sh", json!({"cmd": "rm -r build", "cwd": "absent"})).exits(1).says("not a folder");
    project.tool("sh", json!({"cmd": "rm -r build", "dry_run": true})).exits(1).says("no parameter dry_run");
    project.tool("delete_file", json!({"path": "build/a", "in": "web"})).exits(1).says("no parameter in");
    assert!(project.exists("build/a"));
    project.tool("shell", json!({"command": ["bash", "-lc", "echo $((1 + 1))"]})).says("2\n");
    project.tool("shell", json!({"command": ["echo", "a  $b"]})).says("a  $b\n");
}

#[test]
fn bash_runs_the_line_and_output_is_plain() {
    let project = Project::with(&[("x", "NAME=sourced")]);
    let line = r"mkdir -p app/{src,tests}; source ./x; for n in {0..100}; do printf '\r\e[32m%d%%\e[0m' $n; done; echo; echo $NAME";
    assert_eq!(project.tool("sh", json!({"cmd": line})).success().stdout, "100%\nsourced\n(exit status 0)\n");
    assert!(project.exists("app/tests"));
}

#[test]
fn a_slow_command_becomes_a_job_only_in_a_conversation_without_a_chosen_limit() {
    let slow = || {
        call(
            "sh",
            json!({"cmd": "echo begun; until [ -e go ]; do sleep 0.1; done; echo over; exit 3", "timeout": 1}),
        )
    };
    let job = |id: u8, action: &str| call("job", json!({"id": id, "action": action}));
    let server = call("sh", json!({"cmd": "sleep 600 &", "background": true}));
    let model = Model::script([
        slow(),
        call("sh", json!({"cmd": "touch go"})),
        job(1, "wait"),
        server,
        job(2, "stop"),
        job(3, "read"),
        say("Over."),
    ]);
    run_with_input(Project::new().agent(&model).arg("--yes"), b"go\n").success();
    assert!(
        model.heard(1).starts_with("begun\n(still running as job 1") && model.heard(1).contains("\"job\"")
    );
    assert!(model.heard(3).starts_with("Error: over\n(job 1: exit status 3)"));
    assert!(model.heard(5).starts_with("(job 2: stopped)") && model.heard(6).contains("no job 3"));
    for flags in [&["go"][..], &["--command-timeout", "0.5"]] {
        let model = Model::script([slow(), say("Over.")]);
        run_with_input(Project::new().agent(&model).arg("--yes").args(flags), b"go\n").success();
        assert!(model.heard(1).contains("timed out"), "{flags:?}");
    }
}

#[test]
fn a_small_model_is_not_told_of_the_new_parameters() {
    for (flags, is_told) in
        [(["--context", "4096"], false), (["--tool-mode", "text"], false), (["--context", "100000"], true)]
    {
        let model = Model::script([say("Hi.")]);
        Project::new().ask(&model, &flags, "hi").success();
        assert_eq!(model.requests()[0].to_string().contains("cwd"), is_told, "{flags:?}");
    }
}

#[test]
fn the_repository_and_added_folders_can_be_reached() {
    let project = Project::with(&[
        (".git/HEAD", ""),
        ("tests/x.py", "checks"),
        ("pkg/a.py", ""),
        ("../lib/b.txt", "beside"),
    ]);
    run(project
        .command(&["--tool", "read_file", r#"{"path": "../tests/x.py"}"#])
        .current_dir(project.path("pkg")))
    .success()
    .says("checks");
    let beside = json!({"path": "../lib/b.txt"});
    project.tool_with(&[], "read_file", beside.clone()).exits(1).never_says("beside");
    project.tool_with(&["--add-dir", "../lib"], "read_file", beside.clone()).success().says("beside");
    let model = Model::script([call("read_file", beside), say("Seen.")]);
    run_with_input(&mut project.agent(&model), b"/add-dir absent\n/add-dir ../lib\nlook\n")
        .success()
        .says("not a folder");
    assert!(model.heard(0).contains("also work in") && model.heard(1) == "1\tbeside");
}
