//! sh and the terminals: output, status, time limits and what is left running.

use std::process::Stdio;

use crate::gate::sh;
use crate::support::*;

/// Starts a process that ignores SIGTERM, and writes its number to `pid`.
const STUBBORN: &str = "sh -c 'trap \"\" TERM; echo $$ > p; mv p pid; exec sleep 600'";

#[track_caller]
fn assert_ended(project: &Project) {
    let state = format!("ps -o stat= -p {} || true", project.read("pid").trim());
    wait_until("the child ends", || matches!(project.sh(&state).trim().chars().next(), None | Some('Z')));
}

/// The results of one conversation's calls.
fn results(project: &Project, flags: &[&str], steps: &[(&str, Value)]) -> Vec<String> {
    let model = Model::script(
        steps.iter().map(|(name, arguments)| call(name, arguments.clone())).chain([say("Done.")]),
    );
    project.ask(&model, &[flags, &["--no-memory"]].concat(), "work");
    (1..=steps.len()).map(|index| model.heard(index)).collect()
}

fn terminal(line: &str) -> (&'static str, Value) {
    ("run_terminal", json!({"cmd": line}))
}

#[test]
fn output_comes_in_order_and_then_the_status() {
    let project = Project::new();
    assert_eq!(
        sh(&project, &["--yes"], "echo a; echo b >&2; echo c").success().stdout,
        "a\nb\nc\n(exit status 0)\n"
    );
    sh(&project, &["--yes"], "touch a").success().says("OK");
    sh(&project, &["--yes"], "echo broken; exit 3").exits(1).says("broken\n(exit status 3)");
    sh(&project, &["--yes"], "no-such-program").exits(1).says("status 127").says("Check the program's name");
    sh(&project, &["--yes"], "./a").exits(1).says("chmod +x").never_says("sandbox");
    sh(&project, &["--yes"], "kill -9 $$").exits(1).says("status 137");
    sh(&project, &["--yes"], "printf 'caf\\351'").success().says("café");
    project.tool("run_command", json!({"command": "echo alias"})).success().says("alias");
}

#[test]
fn bad_commands_get_a_clear_error() {
    let project = Project::new();
    for (line, expected) in
        [(" ", "empty"), ("a\0b", "NUL"), ("echo 'a", "status 2"), (&"$(".repeat(99), "nests")]
    {
        sh(&project, &["--yes"], line).exits(1).says(expected);
    }
}

#[test]
fn long_output_keeps_its_two_ends() {
    let project = Project::new();
    let line = "echo first; yes é | head -c 60000000; echo last";
    for result in
        results(&project, &["--yes", "--context", "4096"], &[("sh", json!({"cmd": line})), terminal(line)])
    {
        assert!(result.starts_with("first\né\n") && result.contains("é\nlast\n(exit status 0)"), "{result}");
        assert!(result.contains("60000011 bytes") && result.len() < 6000 && !result.contains('\u{FFFD}'));
    }
}

#[test]
fn nothing_waits_on_a_background_child_an_editor_or_a_terminal() {
    let project = Project::new();
    let line = format!("{STUBBORN} & until test -e pid; do sleep 0.01; done; echo done");
    sh(&project, &["--yes"], &line).success().says("done").says("run_terminal");
    assert_ended(&project);
    let detached = "python3 -c 'import os, time\nif os.fork() == 0:\n os.setsid()\n while os.path.exists(\"pid\"): time.sleep(0.05)'";
    sh(&project, &["--yes"], detached).success();
    sh(&project, &["--yes"], "cat; read a < /dev/tty").exits(1).never_says("timed out");
    let mut command =
        project.command(&["--yes", "--tool", "sh", r#"{"cmd":"echo $GIT_EDITOR $PAGER $MINE; env"}"#]);
    command.env("GIT_EDITOR", "vi").env("PAGER", "less").env("MINE", "kept");
    run(command.env("OPENAI_API_KEY", "hunter2").env("RSAGENT_ENDPOINT_KEY", "hunter2"))
        .says("false cat kept")
        .never_says("hunter2");
}

#[test]
fn a_timeout_returns_the_output_so_far() {
    let project = Project::new();
    for line in ["sleep 600", "yes", "exec >&- 2>&-; sleep 600"] {
        sh(&project, &["--yes", "--command-timeout", "1"], line).exits(1).says("timed out after 1s");
    }
    sh(&project, &["--yes", "--command-timeout", "3"], "echo begun; sleep 600").exits(1).says("begun\n");
}

#[test]
fn a_signal_ends_every_descendant() {
    let regrouped = "python3 -c 'import os, sys; os.setpgid(0, 0); os.execvp(\"sh\", sys.argv[1:])'";
    for (signal, tool) in [("INT", "sh"), ("TERM", "sh"), ("HUP", "run_terminal")] {
        let project = Project::new();
        let arguments = json!({"cmd": format!("{regrouped} {STUBBORN} & wait")}).to_string();
        let mut command = project.command(&["--yes", "--tool", tool, &arguments]);
        let mut agent = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        wait_until("the child starts", || project.exists("pid"));
        project.sh(&format!("kill -{signal} {}", agent.id()));
        assert!(!agent.wait().unwrap().success());
        assert_ended(&project);
    }
}

#[test]
fn nothing_outlives_its_command_or_a_killed_rsagent() {
    let wait = "until test -e pid; do sleep 0.01; done";
    let daemon = if cfg!(target_os = "linux") { "env -i /usr/bin/setsid" } else { "" };
    for start in ["timeout 600", daemon] {
        let project = Project::new();
        sh(&project, &["--yes"], &format!("({start} {STUBBORN} >log 2>&1 &); {wait}")).success();
        assert_ended(&project);
        project.sh("rm pid");
        let arguments = json!({"cmd": format!("{start} {STUBBORN} >log 2>&1; touch after")}).to_string();
        let mut agent = project.command(&["--yes", "--tool", "sh", &arguments]).spawn().unwrap();
        wait_until("the child starts", || project.exists("pid"));
        agent.kill().unwrap();
        agent.wait().unwrap();
        assert_ended(&project);
        assert!(!project.exists("after"));
    }
}

#[test]
fn the_whole_of_long_output_can_be_searched_unasked_until_the_run_ends() {
    let (project, mut step) = (Project::new(), 0);
    project.install("build", "#!/bin/sh\nseq 50000; echo needle found; seq 50000\n");
    let mut file = String::new();
    let model = Model::answering(move |request| {
        step += 1;
        if let Some((_, rest)) = request.to_string().split_once("with grep in ") {
            file = rest.split(' ').next().unwrap().into();
        }
        match step {
            1 => call("sh", json!({"cmd": "build"})),
            2 => call("sh", json!({"cmd": format!("grep -n needle {file}")})),
            3 => call("search_files", json!({"pattern": "needle", "path": file})),
            _ => say("Done."),
        }
    });
    project.ask(&model, &["--allow", "build", "--no-memory"], "work").success();
    assert!(!model.heard(1).contains("needle") && model.heard(2).starts_with("50001:needle found"));
    assert!(model.heard(3).contains("needle found"), "{}", model.heard(3));
    assert_eq!(project.sh("ls -A . ../tmp"), ".:\n\n../tmp:\n");
}

#[test]
fn a_terminal_keeps_its_folder_and_variables_through_errors_and_timeouts() {
    let project = Project::with(&[("sub/a", "")]);
    let shows =
        |number: u32| terminal(&format!("echo \"{number} ${{PWD##*/}} $PLAIN $(sh -c 'echo $SHARED')\""));
    let results = results(
        &project,
        &["--yes"],
        &[
            terminal("cd sub; PLAIN=\"it's\"; export SHARED='a\nb'"),
            terminal("echo 'open"),
            terminal("cat; printf partial; exec > log; printf false >&2; false"),
            shows(1),
            ("run_terminal", json!({"cmd": "while :; do :; done", "timeoutMs": 200})),
            shows(2),
            terminal("exit 7"),
            shows(3),
            ("run_terminal", json!({"cmd": "echo \"[$PLAIN]\"; pwd", "session": "other"})),
            ("close_terminal", json!({})),
            shows(4),
            ("close_terminal", json!({"session": "absent"})),
        ],
    );
    let expected = [
        "OK",
        "exit status",
        "false\n(exit status 1)",
        "1 sub it's a b",
        "timed out",
        "2 sub it's a b",
        "status 7",
        "3 sub it's a b",
        "[]\n",
        "OK",
        "4 project\n",
        "other, default",
    ];
    for (result, expected) in results.iter().zip(expected) {
        assert!(result.contains(expected), "no {expected:?} in {results:#?}");
    }
}

#[test]
fn a_terminal_keeps_its_jobs_until_the_end() {
    let project = Project::new();
    let start = terminal(&format!("{STUBBORN} & until test -e pid; do sleep 0.01; done"));
    let results = results(&project, &["--yes"], &[start, terminal("kill -0 $(cat pid) && echo alive")]);
    assert!(results[1].starts_with("alive"), "{results:?}");
    assert_ended(&project);
}

#[test]
fn a_terminal_reads_unasked_only_inside_the_project() {
    let project = Project::with(&[("sub/a", "inside"), ("../outside", "hunter2")]);
    let steps = [terminal("cd sub"), terminal("cat a"), terminal("cd ../.."), terminal("cat outside")];
    let model = Model::script([calls(&steps), say("Done.")]);
    let run = project.ask(&model, &["--allow", "cd", "--json"], "work");
    run.says("inside").says("needs the user's consent").never_says("hunter2");
}

#[test]
fn terminals_are_limited() {
    let steps: Vec<_> = (0..9)
        .map(|number| ("run_terminal", json!({"cmd": "true", "session": number.to_string()})))
        .collect();
    let results = results(&Project::new(), &["--yes"], &steps);
    assert!(results[7].starts_with("OK") && results[8].contains("Too many terminals"), "{results:?}");
}
