//! What the model is told of the project: its rules, commands, skills and pictures.

use crate::support::*;

const PICTURE: &[u8] = b"\x89PNG\r\n\x1a\n\0\0";

#[test]
fn the_opening_is_the_same_bytes_in_every_project() {
    for mode in ["native", "text"] {
        let request = |project: &Project, flags: &[&str]| {
            let model = Model::script([say("Hi.")]);
            project.ask(&model, &[&["--tool-mode", mode], flags].concat(), "hi").success();
            let mut request = model.requests().remove(0);
            let last = request["messages"].as_array_mut().unwrap().pop().unwrap();
            (request, last.to_string())
        };
        let other = Project::with(&[("AGENTS.md", "Use tabs.")]);
        other.sh("git init -qb trunk");
        let ((plain, _), (opening, told)) =
            (request(&Project::new(), &[]), request(&other, &["--system", "Be terse."]));
        assert_eq!(plain, opening);
        for fact in ["Use tabs.", "Be terse.", "project, ", std::env::consts::OS, ", 20", "git trunk"] {
            assert!(told.contains(fact), "{fact} in {told}");
        }
    }
}

#[test]
fn a_conversation_with_room_opens_with_the_git_status_and_a_one_shot_run_does_not() {
    for (flags, is_told) in [(&[][..], true), (&["--tool-mode", "text"], false), (&["--stdin", "hi"], false)]
    {
        let (project, model) = (Project::with(&[("new.txt", "")]), Model::script([say("Hi.")]));
        project.sh("git init -qb trunk");
        run_with_input(project.agent(&model).args(flags), b"hi").success();
        let told = model.requests()[0].to_string();
        assert!(told.contains("git trunk"), "{told}");
        assert_eq!(told.contains("?? new.txt"), is_told, "{flags:?}: {told}");
    }
}

#[test]
fn rules_come_from_the_user_the_root_down_and_a_folder_that_work_touches() {
    let project = Project::with(&[
        ("../home/.config/rsagent/AGENTS.md", "RULE-1"),
        (".git/HEAD", ""),
        ("AGENTS.md", "RULE-2"),
        ("CLAUDE.md", "UNUSED"),
        ("pkg/CLAUDE.md", "RULE-3"),
        ("pkg/web/AGENTS.md", "RULE-4"),
        ("pkg/web/a.js", "1"),
    ]);
    let model = Model::script([
        call("read_file", json!({"path": "web/a.js"})),
        call("list_dir", json!({"path": "web"})),
        say("Seen."),
    ]);
    run(project.agent(&model).arg("look").current_dir(project.path("pkg"))).success();
    let last = model.requests()[2].to_string();
    let rules: Vec<&str> = last.match_indices("RULE-").map(|(at, _)| &last[at + 5..at + 6]).collect();
    assert_eq!(rules, ["1", "2", "3", "4"]);
    assert!(!last.contains("UNUSED") && !model.heard(0).contains("RULE-4"));
}

#[test]
fn markdown_files_become_commands() {
    let project = Project::with(&[("../home/.config/rsagent/commands/greet.md", "Say hello to")]);
    let source = "---\ndescription: look for défauts\n---\nReview $ARGUMENTS, and only $ARGUMENTS.\n";
    for (form, bytes) in crate::memory::as_editors_save(source) {
        project.write(".claude/commands/review.md", bytes);
        let model = Model::answering(|_| say("Fine."));
        run_with_input(&mut project.agent(&model), b"/help\n/greet Ada\n/review it\n")
            .success()
            .says("look for défauts");
        assert!(model.heard(0).ends_with("Say hello to\n\nAda"));
        assert_eq!(model.heard(1), "Review it, and only it.", "{form}");
    }
}

#[test]
fn skills_of_the_home_are_listed_with_their_use_and_their_scripts_can_be_read() {
    let project = Project::new();
    for number in 0..10 {
        let source =
            format!("---\nname: s{number}\ndescription: when case {number} arises\n---\nRun scripts/go.py");
        project.write(&format!("../home/.agents/skills/s{number}/SKILL.md"), source);
    }
    project.write("../home/.agents/skills/s9/scripts/go.py", "print('went')");
    let script = project.home.join(".agents/skills/s9/scripts/go.py");
    let read = |path: &str| call("read_file", json!({"path": path}));
    let model = Model::script([
        read("skills/s9/SKILL.md"),
        read("skills/s9/scripts/go.py"),
        read(script.to_str().unwrap()),
        say("Seen."),
    ]);
    project.ask(&model, &["--context", "200000"], "hi").success();
    assert!(
        (0..10).all(|number| model.heard(0).contains(&format!("s{number}/SKILL.md: when case {number}")))
    );
    assert!(model.heard(1).contains("/home/.agents/skills/s9]"));
    assert_eq!([model.heard(2), model.heard(3)], ["print('went')"; 2]);
}

#[test]
fn a_picture_that_is_read_is_shown_and_stays_in_view() {
    let project = Project::new();
    project.write("shot.png", PICTURE);
    let model = Model::script([call("read_file", json!({"path": "shot.png"})), say("A cat."), say("Black.")]);
    run_with_input(&mut project.agent(&model), b"what is in shot.png?\nwhat colour?\n").success();
    let shown: Vec<bool> =
        model.requests().iter().map(|request| request.to_string().contains("data:image/png")).collect();
    assert_eq!(shown, [false, true, true]);
}

#[test]
fn a_model_that_refuses_a_picture_goes_on_without_it() {
    let project = Project::new();
    project.write("shot.png", PICTURE);
    let model = Model::answering(|request| match request.to_string() {
        text if text.contains("image_url") => Response::json(400, json!({"error": {"message": "no images"}})),
        text if text.contains("picture is left out") => say("I cannot see it."),
        _ => call("read_file", json!({"path": "shot.png"})),
    });
    project.ask(&model, &[], "look").success().says("cannot see it").says("without the pictures");
}

#[test]
fn claude_codes_commands_and_imports_work_as_it_lays_them_out() {
    let project = Project::with(&[
        (".claude/commands/web/fix.md", "--- \ndescription: Fix\n--- \nFix issue $1 as $2."),
        ("../home/.claude/commands/mine.md", "Mine: $ARGUMENTS"),
        (".claude/skills/ship/SKILL.md", "Tag it first."),
        ("CLAUDE.md", "See @docs/style.md, not `@docs/code.md`, @.env or @../outside.md."),
        ("docs/style.md", "Use tabs. @more.md @../CLAUDE.md"),
        ("docs/more.md", "Wrap at 80."),
        ("docs/code.md", "UNWANTED"),
        (".env", "UNWANTED"),
        ("../outside.md", "UNWANTED"),
    ]);
    for (prompt, expected) in [
        ("/fix 12 'a bug'", "Task: Fix issue 12 as a bug."),
        ("/web:fix 1 2", "Task: Fix issue 1 as 2."),
        ("/mine a b", "Task: Mine: a b"),
        ("/ship now", "Tag it first."),
    ] {
        let model = Model::script([say("Done.")]);
        project.ask(&model, &[], prompt).success();
        let heard = model.requests()[0].to_string();
        assert!([expected, "Use tabs.", "Wrap at 80."].iter().all(|part| heard.contains(part)), "{heard}");
        assert!(!heard.contains("UNWANTED"));
    }
}
