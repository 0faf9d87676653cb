//! Delegating to declared agents.

use crate::support::*;

const REPORTS: &str = r#"echo '{"protocol": "caesar.report/v1", "status": "success", "summary": "Did it."}' > "$CAESAR_REPORT_PATH""#;

/// A repository that declares the agent `helper`, which runs `script`.
fn declaring(script: &str, declaration: &str) -> Project {
    let project = Project::with(&[("a.txt", "one\n")]);
    project.install("helper", &format!("#!/bin/sh\n{script}\n"));
    project.write(
        ".caesar/config.toml",
        format!("[policy]\nx = 1\n[[agent]]\nid = 'helper'\nbin = 'helper'\n{declaration}"),
    );
    project.sh("git init -q && git add . && git commit -qm start");
    project
}

fn delegate(project: &Project, flags: &[&str]) -> (i32, Value) {
    let run =
        run(project.command(&["--yes", "--delegate", "helper", "--prompt", "Do {{model}}"]).args(flags));
    (run.code, serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{run:#?}")))
}

#[test]
fn a_shell_agent_gets_the_task_and_its_changes_are_checked_against_git() {
    let script = r#"cp "$CAESAR_TASK_FILE" "$HOME/task"
        env > "$HOME/env"
        echo '{"type": "progress", "message": "halfway"}' >> "$CAESAR_EVENTS_PATH"
        echo two >> a.txt; git commit -qam edit; echo new > b.txt
        cat > "$CAESAR_REPORT_PATH" <<END
{"protocol": "caesar.report/v1", "status": "success", "summary": "Did it.", "details": null,
 "changes": [{"path": "a.txt", "action": "modified", "summary": "More."}, {"path": "c.txt", "action": "created"}]}
END"#;
    let project = declaring(script, "");
    let mut command =
        project.command(&["--yes", "--verbose", "--delegate", "helper", "--role", "fixer", "Fix it"]);
    let run = run(command.env("OPENAI_API_KEY", "sk-inherited"))
        .success()
        .says("helper: halfway")
        .never_says("sk-inherited");
    let report: Value = serde_json::from_str(&run.stdout).unwrap();
    let changes = json!([{"path": "a.txt", "action": "modified", "summary": "More."}, {"path": "b.txt", "action": "created"}]);
    assert_eq!(report["changes"], changes);
    assert!(report["findings"][0]["title"].as_str().unwrap().ends_with("no change was seen: c.txt"));
    assert!(report["findings"][1]["title"].as_str().unwrap().ends_with("report: b.txt"));
    let task: Value = serde_json::from_str(&project.read("../home/task")).unwrap();
    assert_eq!(
        json!([task["objective"], task["mode"], task["role"], task["depth"]]),
        json!(["Fix it", "write", "fixer", 0])
    );
    for line in
        ["CAESAR_DEPTH=0", "CAESAR_AGENT=helper", "CAESAR_PROTOCOL_VERSION=1", "OPENAI_API_KEY=sk-inherited"]
    {
        assert!(project.read("../home/env").lines().any(|set| set == line), "{line}");
    }
    assert_eq!(project.sh("git status --porcelain"), "?? b.txt\n");
}

#[test]
fn nothing_starts_without_consent_and_the_question_shows_everything() {
    let project = declaring("touch ran", "args = ['--say', '{{prompt}}']");
    let before = project.snapshot();
    project.run(&["--delegate", "helper", "it's late"]).exits(1).says("--yes").says("outside the sandbox");
    let dry = project.run(&["--dry-run", "--delegate", "helper", "it's late"]).success();
    dry.says(r"helper --say 'it'\''s late'").says("API keys");
    project.run(&["--doctor"]).says("found, network unknown");
    project.run(&["--yes", "--delegate", "other", "Go"]).exits(1).says("declared: helper");
    run(project.command(&["--yes", "--delegate", "helper", "Go"]).env("CAESAR_DEPTH", "2"))
        .exits(1)
        .says("depth limit");
    assert_eq!(project.snapshot(), before);
}

#[test]
fn tokens_models_and_network_arguments_follow_the_rules() {
    let script = format!("{{ pwd; printf '%s\\n' \"$@\"; }} > \"$HOME/seen\"\n{REPORTS}");
    let arguments = "args = ['{{prompt}}', '-m', '--model={{model}}', '{{other}}', '{{workspace}}']\nnetwork_args = ['--net']";
    let project = declaring(&script, arguments);
    let root = project.root.display().to_string();
    let seen = |flags: &[&str]| {
        assert_eq!(delegate(&project, flags).0, 0);
        project.read("../home/seen").replace(&root, "ROOT").replace('\n', "|")
    };
    assert_eq!(seen(&[]), "ROOT|Do {{model}}|-m|{{other}}|ROOT|--net|");
    assert_eq!(seen(&["--offline"]), "ROOT|Do {{model}}|-m|{{other}}|ROOT|");
    project.write(
        "../home/.config/caesar/config.toml",
        "[models]\nhelper = 'lowest'\n[[role]]\nname = 'r'\nmodel = 'roles'",
    );
    project.write(".caesar/config.local.toml", "[models]\nhelper = 'own'");
    assert!(seen(&[]).contains("--model=own|") && seen(&["--role", "r"]).contains("--model=roles|"));
    assert!(seen(&["--role", "r", "--agent-model", "mine"]).contains("--model=mine|"));
    project.run(&["--doctor"]).says("network controllable");

    project.write(".caesar/config.local.toml", "[[agent]]\nid = 'helper'\nbin = 'helper'\ncwd_mode = 'flag'\nargs = ['{{taskDir}}', '{{reportPath}}']");
    let lines = seen(&[]);
    let folder = lines.split('|').next().unwrap();
    assert!(
        folder.starts_with("ROOT/.caesar/tasks/")
            && lines == format!("{folder}|{folder}|{folder}/report.json|")
    );
    let findings = delegate(&project, &["--offline"]).1["findings"].to_string();
    assert!(
        findings.contains("lowest was dropped") && findings.contains("network of helper is unknown"),
        "{findings}"
    );
    project
        .run(&["--yes", "--delegate", "helper", "--agent-model", "mine", "Go"])
        .exits(1)
        .says("takes no model");
}

#[test]
fn a_report_is_recovered_or_made_whatever_the_agent_does() {
    let inline = r#"{"protocol": "caesar.report/v1", "status": "success", "summary": "Inline }."}"#;
    let fenced = format!(
        "printf '%s\\n' '```json caesar:report' '{}' '```' '{inline}'",
        inline.replace("Inline", "Fenced")
    );
    for (script, flags, status, telling) in [
        (fenced.as_str(), &[][..], "success", "Fenced }."),
        (&format!("echo 'log {{ {inline} done'"), &[], "success", "Inline }."),
        ("echo only talk; rm a.txt", &[], "partial", r#"{"path":"a.txt","action":"deleted"}"#),
        ("echo dying >&2; kill -9 $$", &[], "failed", "status 137"),
        ("echo '{nonsense' > \"$CAESAR_REPORT_PATH\"", &[], "failed", "invalid"),
        (&REPORTS.replace("v1", "v9"), &[], "failed", "protocol must be"),
        ("sleep 600", &["--timeout", "0.3"], "failed", "deadline"),
        (&format!("touch b.txt; {REPORTS}"), &["--read-only"], "failed", "read-only, but files changed"),
        (&format!("touch b.txt; {REPORTS}"), &["--no-undo"], "success", "changes were not checked"),
    ] {
        let (code, report) = delegate(&declaring(script, ""), flags);
        assert!(report["status"] == status && report.to_string().contains(telling), "{script}: {report}");
        assert_eq!(code, i32::from(status != "success"));
    }
}

#[test]
fn the_model_delegates_to_a_second_rsagent() {
    let project = declaring("", "");
    project.write(".caesar/config.toml", include_str!("../../../examples/caesar-config.toml"));
    project.install("rsagent", &format!("#!/bin/sh\nexec '{}' \"$@\"\n", binary()));
    let inner =
        Model::script([call("write_file", json!({"path": "b.txt", "content": "inner"})), say("Wrote it.")]);
    let outer = Model::script([
        call("delegate", json!({"agent": "rsagent", "prompt": "Write it"})),
        say("It is done."),
    ]);
    run(project.agent(&outer).args(["--yes", "Get it written"]).env("RSAGENT_ENDPOINT", &inner.url))
        .success();
    assert!(outer.requests()[0]["tools"].to_string().contains("Agents: rsagent"));
    assert!(outer.heard(1).starts_with("<untrusted") && outer.heard(1).contains(r#""summary":"Wrote it.""#));
    assert_eq!(project.read("b.txt").trim(), "inner");
    let events = project.sh("cat .caesar/tasks/*/events.jsonl");
    assert_eq!(
        [r#""type":"started""#, r#""type":"finished""#].map(|kind| events.matches(kind).count()),
        [1, 1]
    );
}

#[test]
fn roles_and_the_policy_hold() {
    let project = declaring(&format!("cp \"$CAESAR_TASK_FILE\" \"$HOME/task\"\n{REPORTS}"), "");
    let task_of = |flags: &[&str]| {
        assert_eq!(delegate(&project, flags).0, 0);
        let task: Value = serde_json::from_str(&project.read("../home/task")).unwrap();
        json!([task["mode"], task["network"], task["deadline_ms"], task["context"]])
    };
    project.write(".caesar/roles/reviewer.md", "Be stern.\n");
    assert_eq!(task_of(&["--role", "reviewer"]), json!(["read-only", true, 900_000, "Be stern."]));
    let local = ".caesar/config.local.toml";
    let role =
        "[[role]]\nname = 'r'\nnetwork = 'off'\ntimeout = '90s'\nsystem_prompt_file = 'roles/reviewer.md'";
    project.write(local, format!("[policy]\ndefault_timeout = '2m'\n{role}"));
    assert_eq!(task_of(&["--role", "r"]), json!(["write", false, 90_000, "Be stern."]));
    assert_eq!(task_of(&["--role", "r", "--timeout", "70"])[2], 70_000);
    assert_eq!(task_of(&[]), json!(["write", true, 120_000, ""]));
    for (text, problem) in [
        ("[policy]\ndenied = ['helper']", "helper is denied"),
        ("[policy]\nallowed = ['other']", "not among the allowed"),
        ("[policy]\nmax_depth = 0", "max_depth of 0"),
        ("[[role]]\nname = 'r'\ntimeout = 'soon'", "timeout must be"),
        ("[[role]]\nname = 'r'\nmode = 'readonly'", "mode must be"),
    ] {
        project.write(local, text);
        project.run(&["--yes", "--delegate", "helper", "--role", "r", "Go"]).exits(1).says(problem);
    }
}

#[test]
fn a_model_cannot_leave_a_mode_through_an_agent() {
    let project = declaring("touch ran", "");
    for mode in ["--offline", "--read-only"] {
        project.tool_with(&["--yes", mode], "delegate", json!({"agent": "helper", "prompt": "Go"})).exits(1);
    }
    assert!(!project.exists("ran"));
}

#[test]
fn a_configuration_reads_the_same_however_it_was_saved_and_errors_name_the_line() {
    let project = declaring("", "");
    for bytes in super::as_editors_save(
        "# agents\n[[agent]]\nid = 'helper'\nbin = 'helper'\nargs = ['''\ncafé\nnoir''']\n",
    ) {
        project.write(".caesar/config.toml", bytes);
        project.run(&["--dry-run", "--delegate", "helper", "Go"]).success().says("helper 'café\nnoir'");
    }
    for (text, problem) in [
        ("\n\nid = helper", "config.toml: line 3"),
        ("\n[[agent]]\nid = 'helper'", "line 2: [[agent]]: bin is missing"),
    ] {
        project.write(".caesar/config.toml", text);
        project.run(&["--yes", "--delegate", "helper", "Go"]).exits(1).says(problem);
    }
}
