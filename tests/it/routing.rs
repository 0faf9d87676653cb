//! Which model gets a message, and the files that change it.

use std::sync::mpsc;

use crate::memory::as_editors_save;
use crate::support::*;

const MODELS: [&str; 6] = ["--code-model", "coder", "--chat-model", "talker", "--vision-model", "seer"];
const RULES: &str = "LLMRoutingRules/rules.json";

fn explain(project: &Project, flags: &[&str], text: &str) -> Run {
    run(project.command(flags).args(["--explain-routing", text])).success()
}

#[track_caller]
fn routes(project: &Project, text: &str, expected: &str) {
    let run = explain(project, &MODELS, text);
    assert!(run.stdout.contains(expected) && run.stderr.is_empty(), "{text}: {run:?}");
}

/// A server that lists `names` and answers from the request.
fn catalogue(names: &[&str], mut answer: impl FnMut(&Value) -> Response + Send + 'static) -> Model {
    let list = json!({"data": names.iter().map(|name| json!({"id": name})).collect::<Value>()});
    let server = Server::start(move |request| match request.target.as_str() {
        "/v1/chat/completions" => answer(&request.json()),
        "/v1/models" => Response::json(200, list.clone()),
        _ => Response::new(404, &[], ""),
    });
    Model { url: format!("{}/v1", server.url), server }
}

fn models_asked(model: &Model) -> Vec<Value> {
    model.requests().iter().map(|request| request["model"].clone()).collect()
}

#[test]
fn keywords_choose_in_french_and_english() {
    let project = Project::new();
    for (text, expected) in [
        ("What does `ls` do?", "code → coder (code or an attachment)"),
        ("Explain src/cart, please", "code → coder (file \"src/cart\")"),
        ("Que fait main.RS ?", "code → coder (file \"main.RS\")"),
        ("Why does cart.py:12 complain?", "code → coder (file \"cart.py:12\")"),
        ("CRÉE une page d'actualités", "code → coder (action word \"cree\")"),
        ("Les actualités de Python", "chat → talker (web word \"actualit*\")"),
        ("What is the latest version of Rust?", "chat → talker (web word \"latest version\")"),
        ("Explique cette fonction", "code → coder (code word \"fonction\")"),
        ("Summarise https://example.org/docs/fix.html", "chat → talker (no sign of code)"),
        ("Is 90 km/h fast, e.g. on 01/02/2026 and/or later?", "chat → talker"),
        ("C'est quoi un préfixe ?", "chat → talker"),
    ] {
        routes(&project, text, expected);
    }
}

#[test]
fn acting_on_the_computer_goes_to_the_code_model_and_general_questions_do_not() {
    let project = Project::new();
    for text in [
        "open in Edge browser",
        "Open the news site in Firefox",
        "Ouvre Chrome",
        "Peux-tu ouvrir le navigateur ?",
        "Envoie un email à Paul avec le résumé",
        "Écris un courriel à Marie",
        "Send Paul an e-mail with the summary",
        "Transcris l'enregistrement de la réunion",
        "Make a transcript of the meeting recording",
        "Ferme la fenêtre",
        "Close the window",
        "Qu'ai-je dans mon agenda demain ?",
    ] {
        routes(&project, text, "code → coder");
    }
    for text in [
        "Comment fonctionne la photosynthèse ?",
        "Explique le fonctionnement du Sénat",
        "How does photosynthesis work?",
        "Quel est le programme du bac ?",
        "Quel temps fait-il à Lyon ?",
    ] {
        routes(&project, text, "chat → talker");
    }
}

#[test]
fn the_first_request_has_the_tools_and_the_skill_that_the_task_needs() {
    let (watch, planning) = (Some("tech-watch-intelligence"), Some("po-planning"));
    for (text, tool, skill) in [
        ("Donne-moi la veille cybersécurité de la semaine.", "web_search", watch),
        ("Fais-moi une veille sur l'IA", "web_search", watch),
        ("Give me this week's cybersecurity briefing", "web_search", watch),
        ("Corrige le code que je viens de copier.", "read_clipboard", None),
        ("Explique ce que j'ai copié", "read_clipboard", None),
        ("Fix the code I just copied", "read_clipboard", None),
        (
            "Construis un backlog et une feuille de route à partir des notes et des e-mails de ce dossier.",
            "read_file",
            planning,
        ),
        ("Turn these notes into a roadmap", "read_file", planning),
        ("Quelle est la météo à Paris ?", "web_search", None),
        ("Quel temps fera-t-il demain ?", "web_search", None),
        ("What's the weather in Oslo?", "web_search", None),
        ("Quelles sont les actualités ?", "web_search", None),
        ("What is in the news today?", "web_search", None),
        ("Transcris l'enregistrement de la réunion", "transcribe_audio", None),
        #[cfg(feature = "office")]
        ("Envoie un e-mail à Paul avec le résumé", "send_email", None),
    ] {
        let model = Model::answering(|_| say("Bien."));
        Project::new().ask(&model, &[], text);
        assert!(model.requests()[0].to_string().contains(tool), "{text}");
        let heard = model.heard(0);
        assert_eq!(
            [watch, planning]
                .into_iter()
                .flatten()
                .find(|name| heard.contains(&format!("need one: skills/{name}"))),
            skill,
            "{text}"
        );
    }
}

#[test]
fn flags_variables_and_files_apply_in_that_order() {
    let project = Project::with(&[("LLMRoutingRules/models.json", r#"{"code": null, "chat": "from-file"}"#)]);
    let with = |flags: &[&str], variables: &[(&str, &str)]| {
        run(project.command(flags).args(["--explain-routing", "Hello"]).envs(variables.iter().copied()))
            .success()
    };
    let both = [("CSAGENT_MODEL_CHAT", "from-cs"), ("RSAGENT_MODEL_CHAT", "from-rs")];
    with(&[], &[]).says("chat → from-file");
    with(&[], &both[..1]).says("chat → from-cs");
    with(&[], &both).says("chat → from-rs");
    with(&["--chat-model", "from-flag"], &both).says("chat → from-flag");
    with(&["--model", "only"], &both).says("only (forced by --model)");
    with(&["--no-route"], &[]).says("routing is off");
    with(&[], &[("CSAGENT_ROUTING", "No")]).says("routing is off");
    with(&["--lang", "fr"], &[("CSAGENT_LANG", "en")])
        .says("Routage : chat → from-file (aucun signe de code)");
    with(&[], &[("LANG", "fr_FR.UTF-8")]).says("Routage");
    with(&["--rules", "elsewhere"], &[]).says("no rules folder elsewhere").says("no separate chat model");
    project.write("team/models.json", r#"{"chat": "from-team"}"#);
    with(&[], &[("CSAGENT_ROUTING_RULES", "team")]).says("from-team");
}

#[test]
fn rules_apply_in_order_and_all_their_conditions_hold() {
    let rules = json!({"_about": "ours", "rules": [
        {"name": "off", "enabled": false, "contains": "poem", "use": "vision"},
        {"name": "poems", "contains": ["poème", "poem*"], "not_contains": "python", "use": "bard", "_why": 1},
        {"name": "both", "contains_all": ["red fox", "dog"], "max_words": 6, "use": "Vision"},
        {"starts_with": ["tradui*"], "min_words": 3, "use": "chat"},
    ]});
    let project = Project::with(&[(RULES, &rules.to_string())]);
    routes(&project, "Fix these POEMS", "Routing: bard (rule \"poems\")");
    routes(&project, "Un poeme", "bard");
    routes(&project, "A poem in Python", "code word");
    routes(&project, "The dog and the red fox", "vision → seer (rule \"both\")");
    routes(&project, "The dog and the quick red fox", "no sign of code");
    routes(&project, "Traduisez ce fichier", "chat → talker (rule \"#4\")");
    routes(&project, "Traduisez main.c", "code → coder");
    explain(&project, &[], "Traduisez ce fichier").says("but no chat model is named");
}

#[test]
fn files_give_the_same_result_however_they_were_saved() {
    let files = [
        ("models.json", "{\n  // ours\n  \"chat\": \"modèle\",\n}\n"),
        (
            "keywords.json",
            "{\n \"code_words\": [\"pâté\",],\n \"action_words\": {\"remove\": [\"CRÉE\"]},\n}\n",
        ),
        (
            "rules.json",
            "/* ours */ {\"rules\": [\n{\"name\": \"é\", \"contains\": \"été\", \"use\": \"x\"},\n]}",
        ),
    ];
    for form in 0..7 {
        let project = Project::new();
        for (name, text) in files {
            project.write(&format!("LLMRoutingRules/{name}"), &as_editors_save(text)[form].1);
        }
        for (text, expected) in
            [("Cree un conte", "chat → modèle"), ("Du pate", "pâté"), ("ETE", "rule \"é\"")]
        {
            assert_eq!(explain(&project, &[], text).says(expected).stderr, "");
        }
    }
}

#[test]
fn a_fault_names_its_file_and_place_and_the_defaults_stay() {
    let too_many = json!({"rules": vec![json!({"contains": "zebra", "use": "x"}); 201]}).to_string();
    for (name, text, place) in [
        ("rules.json", "{\"rules\": [\n{\"use\" \"x\"}]}", "line 2"),
        (
            "rules.json",
            r#"{"rules": [{"name": "n", "min_words": 1, "contain": "a", "use": "x"}]}"#,
            "(n) contain",
        ),
        ("rules.json", r#"{"rules": [{"use": "x", "contains": []}]}"#, "rules[0] (#1): it needs a condition"),
        ("rules.json", r#"{"rules": [{"contains": "fix"}]}"#, "rules[0] (#1) use"),
        ("rules.json", &too_many, "the first 200"),
        ("keywords.json", r#"{"action_words": {"remove": [1]}}"#, "action_words.remove"),
        ("keywords.json", r#"{"follow_up_max_words": 51}"#, "1 to 50"),
        ("models.json", r#"{"cod": "x"}"#, "cod: unknown key"),
        ("models.json", "[]", "expected an object"),
        ("models.json", &" ".repeat(300_000), "256 KiB"),
    ] {
        let project = Project::with(&[(&format!("LLMRoutingRules/{name}"), text)]);
        let run =
            explain(&project, &MODELS, "Fix it").says("code → coder (action word").says(name).says(place);
        assert_eq!(run.stderr.lines().count(), 1);
    }
}

#[test]
fn init_writes_working_files_and_replaces_none() {
    let project = Project::with(&[("LLMRoutingRules/models.json", "{\"chat\": \"mine\"}")]);
    project.run(&["--init-routing"]).success().says("rules.json").never_says("models.json");
    assert!(project.read("LLMRoutingRules/README.md").starts_with("# Routing"));
    assert_eq!(explain(&project, &[], "Translate this").says("chat → mine (no sign").stderr, "");
    project.write(RULES, project.read(RULES).replace("false", "true"));
    project.write("LLMRoutingRules/keywords.json", project.read("LLMRoutingRules/keywords.defaults.json"));
    routes(&project, "Translate this", "rule \"translations\"");
    let before = project.snapshot();
    project.run(&["--init-routing"]).success().says("already there");
    assert_eq!(project.snapshot(), before);
}

#[test]
fn a_conversation_is_routed_message_by_message() {
    let mut replies = [call("list_dir", json!({})), say("Empty.")].into_iter();
    let model = catalogue(&["coder", "talker"], move |_| replies.next().unwrap_or_else(|| say("Fine.")));
    let input = b"What is in this folder?\nok, and why?\nok, and why?\n/model coder\nHello\n";
    let session = run_with_input(Project::new().agent(&model).args(MODELS), input).success();
    session.says("follow-up to work with tools").says("chat → talker");
    assert_eq!(models_asked(&model), ["coder", "coder", "coder", "talker", "coder"]);
}

#[test]
fn files_are_read_again_when_they_change_and_warn_once() {
    let project = Project::with(&[(RULES, "{ broken")]);
    let (edit, edits) = mpsc::channel();
    for text in [None, Some(r#"{"rules": [{"contains": "hello", "use": "greeter"}]}"#), Some("")] {
        edit.send(text).unwrap();
    }
    let rules = project.path(RULES);
    let model = Model::answering(move |_| {
        if let Ok(Some(text)) = edits.try_recv() {
            std::fs::write(&rules, text).unwrap();
        }
        say("Hi.")
    });
    let session = run_with_input(&mut project.agent(&model), "Hello\n".repeat(4).as_bytes()).success();
    assert_eq!(models_asked(&model), ["local", "local", "greeter", "local"]);
    assert_eq!((session.stdout + &session.stderr).matches("rules.json").count(), 1);
}

#[test]
fn an_image_goes_to_vision_and_a_missing_chat_model_yields() {
    let project = Project::new();
    project.write("a.png", b"\x89PNG\r\n\x1a\n");
    let model = catalogue(&["coder", "seer"], |_| say("Fine."));
    project.ask(&model, &[&MODELS[..], &["--no-route", "--image", "a.png"]].concat(), "Fix this").success();
    project
        .ask(&model, &[&MODELS[..], &["--verbose"]].concat(), "Hello")
        .success()
        .says("talker is not available");
    assert_eq!(models_asked(&model), ["seer", "coder"]);
}

#[test]
fn a_spent_daily_quota_falls_back_and_stays_there() {
    let refusal = || Response::json(429, json!({"detail": "1000 requests per day exceeded (remaining: 0)."}));
    let answer = move |request: &Value| if request["model"] == "spare" { say("Fine.") } else { refusal() };
    let project = Project::new();
    let model = catalogue(&["coder", "talker"], answer);
    let mut command = project.agent(&model);
    run_with_input(command.args(MODELS).env("CSAGENT_FALLBACK_MODEL", "spare"), b"Hello\nHello again\n")
        .success();
    assert_eq!(models_asked(&model), ["talker", "spare", "spare"]);
    // Only Albert falls back unasked.
    project.ask(&model, &MODELS, "Hello").exits(1);
    assert_eq!(models_asked(&model)[3..], ["talker"]);
    let model = catalogue(&["only"], answer);
    let mut command = project.command(&["--endpoint", &model.url]);
    run_with_input(command.env("CSAGENT_FALLBACK_MODEL", "spare"), b"Hello\nHello again\n").success();
    assert_eq!(models_asked(&model), ["only", "spare", "spare"]);
}

#[test]
fn a_chat_model_is_found_without_ollamas_tag() {
    let model = catalogue(&["coder:latest", "talker:latest"], |_| say("Fine."));
    Project::new().ask(&model, &MODELS, "Hello").success();
    assert_eq!(models_asked(&model), ["talker"]);
    run_with_input(&mut Project::new().agent(&model), b"/model coder\n")
        .says("Using coder")
        .never_says("not list");
}
