//! Flags, help and the manual.

use crate::support::*;

#[test]
fn wrong_usage_exits_2_and_names_the_way_out() {
    let project = Project::new();
    for (arguments, advice) in [
        (&["--promt", "x"][..], "did you mean --prompt?"),
        (&["--endpoint"], "needs a value"),
        (&["--max-steps", "many", "x"], "whole number"),
        (&["--timeout", "0", "x"], "above 0"),
        (&["--tool-mode", "xml", "x"], "auto or native or text"),
        (&["--request-field", "top_k", "x"], "KEY=JSON"),
        (&["--undo", "--doctor"], "choose one"),
        (&["--mem", ".", "x"], "folder of its own"),
        (&["--doc", "safty"], "did you mean safety?"),
        (&["--prompt", " "], "empty"),
        (&["-p", "fix the bug"], "rsagent \"TEXT\""),
        (&["--force", "x"], "goes with --undo or --redo"),
    ] {
        assert_eq!(project.run(arguments).exits(2).says(advice).stdout, "");
    }
}

#[test]
fn bare_words_are_the_prompt() {
    let model = Model::script([say("Hi.")]);
    let run = run(Project::new().agent(&model).args(["/api", "fails", "--request-field=top_k=20"])).success();
    assert!(run.stdout == "Hi.\n" && model.heard(0).ends_with("/api fails"));
    assert_eq!(model.requests()[0]["top_k"], 20);
}

#[test]
#[cfg(feature = "office")]
fn every_tool_of_csagent_is_listed_with_a_schema() {
    let names = "read_file write_file edit_file read_json list_dir tree search_files copy_file move_file delete_file \
        zip unzip sh run_terminal close_terminal parse_output git_status git_diff git_log git_branch git_add git_fetch \
        git_commit git_pull git_push git_checkout web_search fetch_url http_request download_file read_msg \
        save_attachment group_msg_by_sender send_email read_calendar create_appointment excel_command close_excel \
        transcribe_audio read_clipboard write_clipboard switch_model list_models enable_tools";
    let tools: Vec<Value> =
        serde_json::from_str(&Project::new().run(&["--list-tools"]).success().stdout).unwrap();
    assert_eq!(tools.len(), 49);
    for name in names.split(' ') {
        let tool = tools.iter().find(|tool| tool["function"]["name"] == name).expect(name);
        assert!(tool["type"] == "function" && tool["function"]["parameters"]["properties"].is_object());
    }
}

#[test]
fn one_tool_runs_with_no_model_and_leaves_no_memory() {
    let project = Project::with(&[("a.txt", "text\n")]);
    let before = project.snapshot();
    assert_eq!(project.tool_with(&[], "read_file", json!({"path": "a.txt"})).success().stdout, "text\n");
    project.run(&["--tool", "read_file", "{path"]).exits(1).says("Call it as read_file(path");
    project.run(&["--tool", "nothing_like_it"]).exits(1).says("no tool named");
    project.tool_with(&[], "delete_file", json!({"path": "a.txt"})).exits(1).says("--yes");
    assert_eq!(project.snapshot(), before);
}

fn flags_in(text: &str) -> Vec<&str> {
    let words = text.split(|letter: char| !letter.is_ascii_lowercase() && letter != '-');
    words.filter(|word| word.starts_with("--") && !word.ends_with('-')).collect()
}

#[test]
fn the_manual_is_whole_and_tells_of_every_flag() {
    let project = Project::new();
    let index = project.run(&["--doc"]).success().stdout;
    let topics: Vec<&str> = index.lines().skip(2).filter_map(|line| line.split_whitespace().next()).collect();
    assert_eq!(
        topics.len(),
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/manual")).unwrap().count()
    );
    let manual: String = topics.iter().map(|topic| project.run(&["--doc", topic]).success().stdout).collect();
    let help = project.run(&["--help-all"]).success().stdout;
    for flag in help.lines().filter_map(|line| flags_in(line).first().copied()) {
        assert!(flags_in(&manual).contains(&flag), "the manual never mentions {flag}");
    }
    assert_eq!(
        project.run(&["--version"]).success().stdout,
        concat!("rsagent ", env!("CARGO_PKG_VERSION"), "\n")
    );
}

#[test]
fn a_heading_of_the_manual_is_a_topic_too() {
    let project = Project::new();
    let skills = project.run(&["--doc", "skills"]).success();
    skills.says("# Skills, from --doc projects").says("SKILL.md").never_says("More folders");
    project.run(&["--doc", "Limits"]).success().says("from --doc web").says("from --doc archives");
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/manual")).unwrap() {
        for cited in std::fs::read_to_string(entry.unwrap().path()).unwrap().split("--doc ").skip(1) {
            let topic = cited.split(|letter: char| !letter.is_ascii_lowercase()).next().unwrap();
            if !topic.is_empty() && topic != "airgap" {
                project.run(&["--doc", topic]).success();
            }
        }
    }
}

#[test]
fn help_fits_a_screen_and_starts_with_examples() {
    let project = Project::new();
    let (help, all) =
        (project.run(&["--help"]).success().stdout, project.run(&["--help-all"]).success().stdout);
    assert!(help.lines().count() <= 40 && help.lines().nth(2).unwrap().starts_with("  rsagent "), "{help}");
    assert!(flags_in(&help).iter().all(|flag| flags_in(&all).contains(flag)) && help.contains("--help-all"));
    assert_eq!(project.run(&["/?"]).success().stdout, help);
}

#[test]
fn bash_completes_flags_and_their_choices() {
    let project = Project::new();
    project.write("rsagent.bash", project.run(&["--completions", "bash"]).success().stdout);
    let complete = |words: &str| {
        project.sh(&format!("bash -c '. ./rsagent.bash; _rsagent rsagent {words}; echo ${{COMPREPLY[*]}}'"))
    };
    assert_eq!(complete("--dry rsagent"), "--dry-run\n");
    assert_eq!(complete("n --tool-mode"), "native\n");
}

#[test]
#[ignore = "needs zsh, fish and groff"]
fn the_other_shells_and_groff_accept_what_is_generated() {
    let project = Project::new();
    for shell in ["zsh", "fish"] {
        project.write(shell, project.run(&["--completions", shell]).success().stdout);
    }
    assert!(project.sh("zsh -c '_arguments() { print -l -- $@ }; . ./zsh'").contains("*--yes[Approve"));
    assert!(project.sh("fish -c 'source fish; complete -C \"rsagent --dry\"'").starts_with("--dry-run"));
    project.write("page", project.run(&["--man"]).success().stdout);
    let rendered = project.sh("groff -man -ww -Tascii -P-cbou page 2>&1");
    assert!(rendered.contains("--dry-run") && !rendered.contains("warning"), "{rendered}");
}

#[test]
fn doctor_reports_the_set_up_with_fixes() {
    let model = Model::script([]);
    let run = Project::new().run(&["--doctor", "--endpoint", &model.url]).success();
    run.says(&model.url)
        .says("local")
        .says("fix: give the real window with --context")
        .says("native")
        .says("sandbox");
    Project::new().run(&["--doctor"]).exits(1).says("--endpoint").says("sandbox");
}
