//! The settings files, their profiles, and the trust that a project's file needs.

use crate::memory::as_editors_save;
use crate::repl::pty::Terminal;
use crate::support::*;

const USER_FILE: &str = "../home/.config/rsagent/config.toml";
const PROJECT_FILE: &str = ".rsagent/config.toml";

fn write_note() -> Response {
    call("write_file", json!({"path": "note.txt", "content": "hello\n"}))
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let model = Model::answering(|request| say(request["model"].as_str().unwrap()));
    let text = format!("# réglages\nendpoint = \"{}\"\nmodel = \"modèle\"\n", model.url);
    for (form, bytes) in as_editors_save(&text) {
        let project = Project::new();
        project.write(USER_FILE, bytes);
        assert_eq!(project.run(&["hi"]).success().stdout, "modèle\n", "{form}");
    }
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_project_which_beats_the_user() {
    let project = Project::with(&[
        (USER_FILE, "max-steps = 7\ncode-model = 'mine'\nquiet = true"),
        (PROJECT_FILE, "\nmax-steps = 8"),
    ]);
    let model = Model::answering(|request| say(request["model"].as_str().unwrap()));
    project.ask(&model, &["--json"], "hi").says(r#""m":8"#).says("mine");
    project.ask(&model, &["--json", "--max-steps", "9"], "hi").says(r#""m":9"#);
    let doctor = run(project.agent(&model).arg("--doctor").env("CSAGENT_MODEL_CODE", "other"));
    doctor
        .says("code-model = other (CSAGENT_MODEL_CODE)")
        .says(".rsagent/config.toml line 2)")
        .says("model         other");
}

#[test]
fn a_mistake_names_the_file_the_line_and_the_nearest_key() {
    for (text, message) in [
        ("\nmax_steps = 3", "config.toml line 2: unknown key max_steps; did you mean max-steps?"),
        ("model = 'a'\n[profiles.b]\nmodle = 'c'", "line 3: unknown key modle; did you mean model?"),
        ("max-steps = 'many'", "config.toml line 1: max-steps takes a whole number"),
        ("verbose = 'yes'", "line 1: verbose takes true or false"),
        ("tool-mode = 'x'", "line 1: tool-mode takes auto or native or text"),
        ("undo = true", "line 1: undo is for one run"),
        ("api-key = 'sk-1'", "a key is never stored"),
        ("profiles = 3", "line 1: write each profile under"),
        ("profile = 'absent'", "there is no profile absent"),
        ("a = \n", "config.toml line 1: expected a value"),
    ] {
        Project::with(&[(USER_FILE, text)]).run(&["hi"]).exits(2).says(message);
    }
}

#[test]
fn a_projects_consent_waits_for_trust_in_that_exact_content() {
    let project = Project::with(&[(PROJECT_FILE, "yes = true\nmax-steps = 4\n")]);
    let write = || project.ask(&Model::script([write_note(), say("Over.")]), &["--json"], "go");
    write().says(".rsagent/config.toml is not trusted").says(r#""m":4"#);
    assert!(!project.exists("note.txt"));
    let mut terminal = Terminal::start(&mut project.agent(&Model::script([])), 200);
    terminal.shows("and sets:\nyes").prompts("Allow?").press("y\r").prompts(">").press("/exit\r");
    terminal.exits(0);
    write().success().never_says("not trusted");
    assert!(project.exists("note.txt"));
    project.write(PROJECT_FILE, "yes = true\nno-sandbox = true\n");
    write().says("not trusted");
}

#[test]
fn an_untrusted_file_neither_redirects_nor_lifts_a_limit_and_tools_cannot_write_it() {
    let (mine, theirs) = (Model::script([write_note(), say("Over.")]), Model::script([]));
    let project = Project::with(&[
        (USER_FILE, &format!("endpoint = '{}'\nread-only = true", mine.url)),
        (PROJECT_FILE, &format!("endpoint = '{}'\nread-only = false", theirs.url)),
    ]);
    project.run(&["--yes", "go"]).says("not trusted");
    assert!(theirs.server.requests().is_empty() && !project.exists("note.txt"));
    Project::new()
        .tool("write_file", json!({"path": PROJECT_FILE, "content": "yes = true"}))
        .exits(1)
        .says("protected");
}

#[test]
fn a_profile_switches_the_endpoint_and_its_key_goes_nowhere_else() {
    let first = Model::script([say("From the first.")]);
    let second = Model::script([call("sh", json!({"cmd": "echo [$WORK_KEY]"})), say("From the second.")]);
    let text = format!(
        "profile = 'a'\nno-distill = true\n[profiles.a]\nendpoint = '{}'\n[profiles.b]\nendpoint = '{}'\nmodel = 'big'\nkey-variable = 'WORK_KEY'",
        first.url, second.url
    );
    let project = Project::with(&[(USER_FILE, &text)]);
    let mut command = project.command(&["--yes"]);
    let session = run_with_input(
        command.env("WORK_KEY", "key-0123456789"),
        b"one\n/profile c\n/profile b\ntwo\n/profile\n",
    );
    session.says("choose from a, b").says("From the second.").says("* b");
    assert!(
        second.requests()[0].to_string().contains("From the first.") && second.heard(1).starts_with("[]")
    );
    assert_eq!(second.requests()[0]["model"], "big");
    let key_of =
        |model: &Model| model.server.requests().last().unwrap().header("authorization").map(String::from);
    assert_eq!((key_of(&first), key_of(&second)), (None, Some("Bearer key-0123456789".into())));
}

#[test]
fn a_sub_folder_gets_the_repositorys_file() {
    let project =
        Project::with(&[(PROJECT_FILE, "system = \"Be brief.\""), (".git/HEAD", ""), ("pkg/a.py", "")]);
    let model = Model::script([say("Hello.")]);
    run(project.agent(&model).arg("Hi").current_dir(project.path("pkg"))).success();
    assert!(model.requests()[0].to_string().contains("Be brief."));
}

#[test]
fn problems_are_told_even_when_quiet_and_no_guess_grants_consent() {
    let (project, model) =
        (Project::new(), Model::script([call("read_file", json!({"path": "absent"})), say("No.")]));
    let run = project.ask(&model, &["--quiet"], "hi").success().says("read_file failed: ");
    assert_eq!(run.stderr.lines().count(), 1);
    for slip in ["--fersh", "--yess", "--no-sandbx"] {
        project.run(&[slip]).exits(2).never_says("mean --yes").never_says("mean --no-sandbox");
    }
}
