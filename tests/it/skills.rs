//! Finding skills, mentioning them, and whether the built-in ones are true to the tools.

use crate::memory::as_editors_save;
use crate::support::*;

const INDEX: &str = "# Skills\n\n| Skill | Version | Use when | File |\n|---|---|---|---|\n\
    | Déploiement | 2.0 | mise en production, préproduction | `skills/ship.md` |\n";

/// What the model is sent for a request on a small window.
fn heard(project: &Project, request: &str) -> (Run, String) {
    let model = Model::script([say("Fine.")]);
    let run = project.ask(&model, &["--context", "4096", "--no-memory"], request).success();
    (run, model.requests()[0]["messages"].to_string())
}

fn open(project: &Project, file: &str) -> Run {
    project.tool("read_file", json!({"path": file}))
}

/// Runs the lines in the REPL, and gives what it showed and what the model was sent.
fn repl(project: &Project, lines: &str) -> (Run, String) {
    let model = Model::answering(|_| say("Fine."));
    let run = run_with_input(&mut project.agent(&model), lines.as_bytes());
    (run, Value::from(model.requests()).to_string())
}

fn write_user_file(project: &Project, name: &str, text: &str) {
    let path = project.home.join(".config/rsagent/skills").join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, text).unwrap();
}

/// The calls in a built-in skill's code blocks.
fn examples(stem: &str) -> Vec<(String, Value)> {
    let text =
        std::fs::read_to_string(format!("{}/src/skills/builtin/{stem}.md", env!("CARGO_MANIFEST_DIR")))
            .unwrap();
    let lines = text.split("```").skip(1).step_by(2).flat_map(|block| block.trim().lines());
    let calls = lines.map(|line| line.split_once(' ').unwrap());
    calls.map(|(name, arguments)| (name.into(), serde_json::from_str(arguments).unwrap())).collect()
}

/// Has a model follow the examples, all of which must succeed.
fn follow(project: &Project, stem: &str) {
    let steps = examples(stem).into_iter().map(|(name, arguments)| call(&name, arguments));
    let run = project.ask(&Model::script(steps.chain([say("Fine.")])), &["--yes", "--json"], "Go").success();
    assert_eq!(run.stdout.matches("\"e\":false").count(), examples(stem).len(), "{run:#?}");
}

#[test]
fn a_small_window_hears_only_of_matching_skills() {
    let project = Project::new();
    assert!(!heard(&project, "Set the port to 90").1.contains("skills/"));
    let (_, request) = heard(&project, "Review my changes before I commit");
    assert_eq!(request.matches("skills/").count(), 1);
    assert!(request.contains("skills/precommit-review.md") && !request.contains("conflict marks"));
    open(&project, "skills/precommit-review.md").success().says("conflict marks");
    let index = open(&project, "skills/INDEX.md").success();
    assert_eq!(index.stdout.matches("| 1.0 |").count(), if cfg!(feature = "office") { 11 } else { 8 });
}

#[test]
fn declarations_give_the_same_result_however_they_were_saved() {
    let front_matter =
        "---\nname: étiquettes\ndescription: >\n  Imprimer des\n  codes-barres\n---\nUse the Zebra.\n";
    for ((form, index), (_, skill)) in as_editors_save(INDEX).into_iter().zip(as_editors_save(front_matter)) {
        let project = Project::with(&[("skills/ship.md", "Ship on Tuesdays.")]);
        project.write("skills/INDEX.md", index);
        project.write(".claude/skills/labels/SKILL.md", skill);
        let (run, request) = heard(&project, "Lance le deploiement des etiquettes");
        assert_eq!(run.stderr, "", "{form}");
        assert!(request.contains("skills/ship.md (mise en production, préproduction)"), "{form}: {request}");
        assert!(request.contains(".claude/skills/labels/SKILL.md (Imprimer des codes-barres)"), "{form}");
    }
}

#[test]
fn the_project_beats_the_user_who_beats_the_built_in_skills() {
    let project = Project::with(&[("skills/ship/SKILL.md", "The project's way.")]);
    write_user_file(&project, "ship/SKILL.md", "The user's way.");
    write_user_file(&project, "scoping/SKILL.md", "---\nname: task framing\n---\nThe user's framing.");
    write_user_file(&project, "scoping/checklist.md", "Ask why.");
    let (run, requests) =
        repl(&project, "/skills\n/skill SHIP now\n/skill Task Framing now\n/skill nonsense\n");
    run.says("failure-recovery")
        .never_says("a vague request")
        .says("no skill \"nonsense\"")
        .says("po-planning");
    assert!(
        requests.contains("The project's way.") && requests.contains("The user's framing."),
        "{requests}"
    );
    assert!(!requests.contains("The user's way."));
    open(&project, "skills/scoping/checklist.md").success().says("Ask why.");
}

#[test]
fn a_faulty_declaration_names_its_cause_and_reveals_no_other_file() {
    let rows = "| Up | 1 | x | ../outside.md |\n| Link | 1 | x | skills/link.md |\n\
        | Short | skills/short.md |\n| Env | 1 | x | skills/env.md |\n| Gone | 1 | x | skills/gone.md |\n";
    let project =
        Project::with(&[("skills/INDEX.md", rows), ("../outside.md", "hidden"), (".env", "hidden")]);
    project.sh("ln -s ../../outside.md skills/link.md && ln -s ../.env skills/env.md");
    let (run, requests) = repl(&project, "/skill up go\n/skill link go\n/skill env go\n/skill gone go\n");
    run.says("INDEX.md line 3").says("not a .md or .txt file inside").says("skills/gone.md is missing");
    assert_eq!(requests, "[]");
    write_user_file(&project, "../private.md", "hidden");
    open(&project, "skills/../private.md").exits(1).never_says("hidden");
}

#[test]
fn the_general_examples_run() {
    let project = Project::with(&[("photos/a.jpg", "a")]);
    project.sh("git init -q && git add . && git commit -qm Start");
    follow(&project, "precommit-review");
    follow(&project, "safe-batch-file-operations");
    assert!(project.exists("photos-backup.zip"));
    // These reach the web, so they are only checked against the schemas.
    let tools: Vec<Value> = serde_json::from_str(&project.run(&["--list-tools"]).success().stdout).unwrap();
    for (name, arguments) in examples("tech-watch-intelligence") {
        let tool = &tools.iter().find(|tool| tool["function"]["name"] == name).unwrap()["function"];
        assert!(
            arguments
                .as_object()
                .unwrap()
                .keys()
                .all(|key| tool["parameters"]["properties"][key].is_object())
        );
    }
}

#[cfg(feature = "office")]
#[test]
fn the_office_examples_run() {
    let project = Project::with(&[
        ("sales.csv", "Date;Produit;Quantité;Prix\n13/03/2026;Thé;2;3,50\n14/03/2026;Café;1;4,20\n"),
        ("inbox/offer.eml", "From: Ann Lee <ann@example.org>\r\nSubject: Offer\r\n\r\nHello\r\n"),
    ]);
    follow(&project, "export-report-builder");
    open(&project, "report.xlsx").success().says("=C3*D3").says("=SUM(E2:E3)");
    follow(&project, "csv-handling");
    assert!(project.read("sales-clean.csv").contains("2026-03-13,Thé,2,3.5"));
    follow(&project, "msg-organize-by-sender");
    assert!(project.exists("inbox/Ann_Lee/offer.eml"));
}

#[test]
fn a_link_inside_the_project_works_from_a_sub_folder_too() {
    let project = Project::with(&[("shared/ship/SKILL.md", "Ship on Tuesdays."), ("sub/a.txt", "")]);
    project.sh("git init -q && mkdir -p .claude/skills && ln -s ../../shared/ship .claude/skills/ship");
    let model = Model::script([say("Fine.")]);
    let asked = run(project.agent(&model).current_dir(project.path("sub")).arg("/skill ship now"));
    asked.success().never_says("warning");
    assert!(model.heard(0).contains("Ship on Tuesdays."));
}

#[test]
fn links_that_loop_among_the_commands_are_not_followed_for_ever() {
    let project = Project::with(&[(".claude/commands/greet.md", "Say hello.")]);
    project.sh("for number in $(seq 100); do ln -s . .claude/commands/link$number; done");
    assert!(repl(&project, "/greet\n").1.contains("Say hello."));
}
