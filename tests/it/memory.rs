//! What is kept between runs, and what the next run does with it.

mod faults;

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

const FILES: [&str; 4] = ["conversation.json", "exact.json", "semantic.json", "summary.json"];

/// Of the folder that `--mem notes` names.
fn stored(project: &Project, name: &str) -> Value {
    serde_json::from_str(&project.read(&format!("notes/{name}"))).unwrap()
}

/// Runs one question without tools, and gives the messages that the model was sent.
fn chat(project: &Project, flags: &[&str], prompt: &str) -> (Run, String) {
    let model = Model::script([say("Noted.")]);
    let run = project.ask(&model, flags, prompt).success();
    (run, model.requests()[0]["messages"].to_string())
}

/// Types into the REPL, with the summary on.
fn converse(project: &Project, model: &Model, flags: &[&str], lines: &str) -> Run {
    run_with_input(project.command(&["--endpoint", &model.url, "--yes"]).args(flags), lines.as_bytes())
        .success()
}

/// The text as each editor may save it.
pub fn as_editors_save(text: &str) -> [(&'static str, Vec<u8>); 7] {
    let crlf = text.replace('\n', "\r\n");
    let marked = format!("\u{FEFF}{crlf}");
    [
        ("UTF-8", text.into()),
        ("CRLF", crlf.clone().into()),
        ("BOM", marked.clone().into()),
        ("UTF-16 LE", marked.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("UTF-16 BE", marked.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("UTF-16 without a mark", crlf.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("Windows-1252", crlf.chars().map(|letter| u8::try_from(letter).unwrap()).collect()),
    ]
}

/// A folder as CsAgent leaves it, in the order of `FILES`.
fn csagent_files() -> [Value; 4] {
    let time = "2025-11-02T09:15:00.1234567+01:00";
    let call =
        json!({"id": "c1", "type": "function", "function": {"name": "sh", "arguments": "{\"cmd\":\"ls\"}"}});
    [
        json!([
            {"role": "system", "content": "You are CsAgent."},
            {"role": "user", "content": "[SESSION CONTEXT] stale summary"},
            {"role": "user", "content": [{"type": "text", "text": "Où est le café ?"}], "mine": [1]},
            {"role": "assistant", "content": null, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c1", "content": "kitchen.txt"},
            {"role": "user", "content": "[MEMORY] stale lessons"},
            {"role": "observer", "content": "not a role of ours"},
            {"role": "assistant", "content": "À la cuisine."},
        ]),
        json!([{"step": 1, "type": "success", "content": "kitchen.txt", "toolName": "sh", "ts": time}]),
        json!([{
            "id": "0f8fad5b-d9cb-469f-a165-70867728950e", "type": "solution",
            "summary": "gradlew a été réparé",
            "tags": ["solution", "other", "shell"], "createdAt": time, "context": null, "mine": 1,
        }]),
        json!({"decisions": ["thé à midi"], "pending": ["old task"], "created_at": time, "mine": 2}),
    ]
}

#[test]
fn the_next_conversation_starts_from_the_summary_and_a_script_does_not() {
    let project = Project::with(&[("a.txt", "alpha\n")]);
    let summary =
        "decisions: keep the Greek names\nconstraints: none\npending: add beta\nfailed_approaches: none";
    let read = call("read_file", json!({"path": "a.txt"}));
    let model = Model::script([read, say("It says alpha."), say(summary), say("Hi."), say("Hi.")]);
    converse(&project, &model, &[], "What is in there?\n");
    let messages = |index: usize| model.requests()[index]["messages"].as_array().unwrap().clone();
    assert!(messages(2).starts_with(&messages(1)), "the summary call reuses the cached prefix");
    converse(&project, &model, &[], "And now?\n/clear\nAnd now?\n");
    assert!(model.heard(3).contains("keep the Greek names") && !model.heard(3).contains("alpha"));
    assert!(!model.heard(4).contains("Greek") && !chat(&project, &[], "Hello").1.contains("Greek"));
    assert_eq!(project.snapshot().len(), 1, "nothing of ours is in the project");
}

#[test]
fn a_failed_command_and_its_remedy_are_recalled_when_relevant_until_they_are_rewound() {
    let project = Project::with(&[("tools/invoices.sh", "echo 12")]);
    let script = || {
        let [wrong, right] =
            ["sh invoices.sh", "sh tools/invoices.sh"].map(|line| call("sh", json!({"cmd": line})));
        Model::script([wrong, right, say("12"), say("decisions: count invoices by script")])
    };
    let recalls = |prompt: &str| chat(&project, &[], prompt).1.contains("Then this worked");
    project.ask(&script(), &["--yes"], "Count them").success();
    assert!(!recalls("How many invoices are there?"), "scripts are independent");
    converse(&project, &script(), &[], "Count them, says the heron\n");
    assert!(recalls("How many invoices are there?") && !recalls("What is the capital of Peru?"));

    converse(&project, &script(), &["--continue"], "/rewind 1\n");
    assert!(!recalls("How many invoices are there?"));
    assert_eq!(project.sh("grep -rl 'heron\\|by script' \"$HOME\" || true"), "");
}

#[test]
fn a_renamed_project_keeps_its_memory() {
    let project = Project::new();
    // Without the time of a folder's making, a rename cannot be told from a new folder.
    if project.root.metadata().unwrap().created().is_err() {
        return;
    }
    chat(&project, &[], "Remember the heron");
    let (model, renamed) = (Model::script([say("Yes.")]), project.base.join("renamed"));
    std::fs::rename(&project.root, &renamed).unwrap();
    run(project.agent(&model).current_dir(&renamed).args(["--continue", "Well?"])).success();
    assert!(model.requests()[0].to_string().contains("heron"));
    std::fs::create_dir(&project.root).unwrap();
    assert!(!chat(&project, &["--continue"], "Well?").1.contains("heron"));
}

/// Copies the memory that a release left, oldest conversation first.
fn with_fixture(folder: &str) -> Project {
    let project = Project::new();
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/memory/named_conversations");
    project.sh(&format!(
        "cp -R '{fixture}' {folder} && touch -t 202601010000 {folder}/conversations/a01ace71.jsonl"
    ));
    project
}

#[test]
fn memory_with_named_conversations_opens_whole_in_the_project_or_where_it_is_named() {
    for (folder, flags) in [("agent_memory", &[][..]), ("notes", &["--mem", "notes"])] {
        let project = with_fixture(folder);
        let before = project.snapshot();
        let resume = |how: &[&str]| chat(&project, &[flags, how].concat(), "And the invoices?");
        let (run, heard) = resume(&["--continue"]);
        assert_eq!(run.stderr.contains("agent_memory/ was copied to"), flags.is_empty());
        for kept in ["Answer in French.", "Count the invoices", "It says 12.", "Then this worked"] {
            assert!(heard.contains(kept) && !heard.contains("plums"), "{kept} in {heard}");
        }
        for (id, kept) in [("a01a", "plums"), ("nuts", "walnuts"), ("all", "It says 12.")] {
            let (run, heard) = resume(&["--resume", id]);
            assert!(heard.contains(kept) && run.stderr.is_empty(), "{id}: {run:?}");
        }
        assert!(!resume(&["--resume", "all"]).1.contains("plums"), "what was cleared stays cleared");
        converse(&project, &Model::script([]), flags, "/memory\n")
            .says("Conversations: 5, lessons: 2")
            .says("add totals");
        assert!(folder == "notes" || project.snapshot() == before);
    }
}

#[test]
fn memory_from_before_named_conversations_opens_whole_with_its_journal() {
    let project = with_fixture("agent_memory");
    project.sh("rm -r agent_memory/conversations agent_memory/sessions/nuts/conversations");
    let journal =
        [json!({"message": {"role": "user", "content": "unfolded"}}), json!({"lesson": "Use pnpm here"})];
    project
        .write("agent_memory/journal.jsonl", format!("{}\n{}\n{{\"message\":{{\"ro", journal[0], journal[1]));
    let (_, heard) = chat(&project, &["--continue"], "Is it npm or pnpm?");
    assert!(["It says 12.", "unfolded", "Use pnpm here"].iter().all(|kept| heard.contains(kept)), "{heard}");
    assert!(
        chat(&project, &["--resume", "nuts"], "More").1.contains("walnuts")
            && project.logs().contains("plums")
    );
}

#[test]
fn a_long_history_is_compacted_when_it_is_resumed() {
    let project = Project::new();
    let role = |number: usize| ["user", "assistant"][number % 2];
    let history =
        (0..10_000).map(|number| json!({"role": role(number), "content": format!("message {number}.")}));
    project.write("agent_memory/conversation.json", history.collect::<Value>().to_string());
    let (_, heard) = chat(&project, &["--context", "4096", "--continue"], "First");
    assert!(heard.contains("message 9999.") && !heard.contains("message 5001."));
    assert!(project.logs().contains("message 5001."));
}

#[test]
fn a_csagent_folder_works_however_an_editor_saved_it_and_keeps_its_layout() {
    let files = csagent_files();
    let texts = files.each_ref().map(|content| format!("{content:#}\n"));
    let with_slips =
        |text: &String| format!("// mine\n{}", text.replace("\n]", ",\n]").replace("\n}", ",\n}"));
    let mut forms: Vec<_> =
        (0..7).map(|form| texts.each_ref().map(|text| as_editors_save(text)[form].clone())).collect();
    forms.push(texts.each_ref().map(|text| ("comments and commas", with_slips(text).into_bytes())));
    for form in forms {
        let project = Project::new();
        for (name, (_, bytes)) in FILES.iter().zip(&form) {
            project.write(&format!("notes/{name}"), bytes);
        }
        let model =
            Model::script([call("list_dir", json!({"path": "absent"})), say("No."), say("pending: new")]);
        converse(&project, &model, &["--mem", "notes", "--continue"], "Is gradlew there?\n")
            .never_says("warning");
        let heard = model.requests()[0].to_string();
        for kept in ["Où est le café ?", "À la cuisine.", "gradlew a été réparé"] {
            assert!(heard.contains(kept), "{}: {kept} in {heard}", form[0].0);
        }
        assert!(!heard.contains("stale") && !heard.contains("You are CsAgent"));
        let after = FILES.map(|name| stored(&project, name));
        assert_eq!((&after[0][0]["role"], &after[0][8]["content"]), (&json!("system"), &json!("No.")));
        assert_eq!([&after[1][0]["toolName"], &after[1][1]["type"]], ["sh", "error"]);
        assert_eq!(
            (&after[2][0], &after[3]["mine"], &after[3]["pending"]),
            (&files[2][0], &json!(2), &json!(["new"]))
        );
        assert!(project.read("notes/conversations/all.jsonl").contains("not a role of ours"));
        assert!(chat(&project, &["--mem", "notes"], "Hello").1.contains("thé à midi"));
    }
}

#[test]
fn what_csagent_adds_to_a_named_folder_becomes_a_conversation() {
    let project = Project::new();
    chat(&project, &["--mem", "notes"], "About plums");
    project
        .write("notes/conversation.json", project.read("notes/conversation.json").replace("plums", "figs"));
    assert!(chat(&project, &["--mem", "notes", "--continue"], "More").1.contains("figs"));
    chat(&project, &["--mem", "notes"], "Hello");
    assert_eq!(project.path("notes/conversations").read_dir().unwrap().count(), 3);
}

#[test]
fn the_folder_is_private_and_hidden_from_git_and_searches() {
    let project = Project::new();
    project.sh("git init -q");
    chat(&project, &["--mem", "notes.json"], "The password is swordfish");
    assert_eq!(project.sh("git status --porcelain"), "");
    for entry in std::fs::read_dir(project.path("notes")).unwrap().map(|entry| entry.unwrap().path()) {
        for path in [entry, project.path("notes")] {
            assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
        }
    }
    let search = project.tool_with(&["--mem", "notes"], "search_files", json!({"pattern": "swordfish"}));
    search.never_says("conversation.json");
    assert!(!project.exists("agent_memory"));
}

#[test]
fn a_folder_that_holds_other_files_keeps_them_in_git() {
    let project = Project::with(&[("docs/guide.md", "mine")]);
    project.sh("git init -q");
    chat(&project, &["--mem", "docs"], "Hello");
    assert_eq!(project.sh("git status --porcelain --untracked-files"), "?? docs/guide.md\n");
}

#[test]
fn some_modes_leave_every_byte_alone() {
    let project = Project::new();
    chat(&project, &["--no-memory"], "Hello");
    assert!(project.snapshot().is_empty() && !project.home.join(".local").exists());
    chat(&project, &["--mem", "notes"], "About plums");
    let before = project.snapshot();
    for (flag, reads) in [("--no-memory", false), ("--read-only", true), ("--dry-run", true)] {
        let (_, heard) = chat(&project, &["--mem", "notes", flag, "--continue"], "Hello");
        assert_eq!(heard.contains("plums"), reads, "{flag}");
        assert_eq!(project.snapshot(), before, "{flag}");
    }
}

#[test]
fn keys_never_reach_the_files() {
    let key = "sk-0123456789abcdef";
    // Whichever length a text is cut to, one of these keys lies across the cut.
    let project = Project::with(&[("dump.txt", &format!("{key} ").repeat(40))]);
    let model = Model::script([
        calls(&[
            ("sh", json!({"cmd": format!("cat dump.txt {key}")})),
            ("sh", json!({"cmd": "cat dump.txt"})),
        ]),
        say(key),
        say(&format!("decisions: use {key}")),
    ]);
    let mut command = project.command(&["--endpoint", &model.url, "--mem", "notes", "--yes"]);
    run_with_input(command.env("OPENAI_API_KEY", key), format!("My key is {key}\n").as_bytes()).success();
    assert!(FILES.iter().all(|name| project.read(&format!("notes/{name}")).contains("[hidden key]")));
    assert_eq!(project.sh("grep -rl sk-0 notes || true"), "");
}

#[test]
fn slash_memory_shows_and_forgets() {
    let project = Project::new();
    for (name, content) in FILES.iter().zip(csagent_files()) {
        project.write(&format!("agent_memory/{name}"), content.to_string());
    }
    let model = Model::script([]);
    run_with_input(project.agent(&model).arg("--no-memory"), b"/memory forget\n").exits(1).says("is off");
    let session = converse(&project, &model, &[], "/memory\n/memory forget\n/exit\n");
    session.says("Conversations: 1, lessons: 1").says("thé à midi").says("gradlew");
    converse(&project, &model, &[], "/memory\n").says("Conversations: 0, lessons: 0").never_says("midi");
}

#[test]
fn slash_load_reads_a_cagent_history_and_slash_save_replaces_only_conversations() {
    let history = json!([
        {"role": "system", "content": "You are cagent."},
        {"role": "system", "content": "Answer in French."},
        {"role": "user", "content": "Un café ?"},
        {"role": "assistant", "content": null, "tool_calls": [
            {"id": "c1", "function": {"name": "run_command", "arguments": "{\"command\": "}},
        ]},
    ]);
    let project = Project::with(&[("package.json", "{\"name\": \"shop\"}")]);
    project.write("history.json", &as_editors_save(&format!("{history:#}"))[3].1);
    let model = Model::script([say("Oui.")]);
    let input = b"/load absent.json\n/load history.json\nAlors ?\n/save history.json\n/save package.json\n";
    run_with_input(&mut project.agent(&model), input).says("no such file").says("not a saved conversation");
    for text in [model.requests()[0].to_string(), project.read("history.json")] {
        assert!(
            ["Answer in French.", "Un café ?", "outcome is unknown"].iter().all(|kept| text.contains(kept))
        );
    }
    assert_eq!(project.read("package.json"), "{\"name\": \"shop\"}");
}
