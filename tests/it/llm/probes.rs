//! What each kind of server says of its window and tools.

use super::*;

/// Serves these routes, and chats.
fn serve(routes: Value) -> Server {
    Server::start(move |request| match &routes[&request.target] {
        _ if request.target == "/v1/chat/completions" => say("Fine."),
        Value::Null => refuse(404, "not found"),
        Value::String(page) => Response::new(200, &[], page),
        document => Response::json(200, document.clone()),
    })
}

fn chats(server: &Server) -> Vec<Value> {
    let requests = server.requests().into_iter();
    requests.filter(|request| request.target.ends_with("completions")).map(|chat| chat.json()).collect()
}

fn props(window: usize, tools: bool) -> Value {
    json!({"default_generation_settings": {"n_ctx": window}, "chat_template_caps": {"supports_tools": tools}})
}

fn catalogue(mut entry: Value) -> Value {
    entry["id"] = "m".into();
    json!({"data": [{"id": "other", "owned_by": entry["owned_by"], "meta": {"n_ctx": 1}}, entry]})
}

#[test]
fn the_loaded_window_and_tool_support_are_read_from_each_server() {
    let studio = json!({"data": [{"id": "m", "max_context_length": 99999, "loaded_context_length": 7000}]});
    let trained = catalogue(json!({"owned_by": "llamacpp", "meta": {"n_ctx_train": 99999}}));
    for (routes, native) in [
        (json!({"/v1/models": trained, "/props": props(7000, false)}), false),
        (json!({"/props": props(0, false), "/props?model=m": props(7000, true)}), true),
        (json!({"/v1/models": catalogue(json!({"meta": {"n_ctx": 7000}}))}), true),
        (json!({"/props": {"error": "?"}, "/api/ps": {"error": "?"}, "/api/v0/models": studio}), true),
        (json!({"/v1/models": catalogue(json!({"owned_by": "vllm", "max_model_len": 7000}))}), true),
        (json!({"/v1/models": catalogue(json!({"context_length": 7000})), "/props": "<html>"}), true),
    ] {
        let server = serve(routes.clone());
        let flags = ["--endpoint", &server.url, "--model", "m", "--assist", "off"];
        assert_eq!(ask_with(&flags, &[]).success().stderr, "");
        assert_eq!(chats(&server)[0]["tools"].is_array(), native, "{routes}");
        // The doctor needs a catalogue.
        let mut routes = routes;
        routes.as_object_mut().unwrap().entry("/v1/models").or_insert(catalogue(json!({})));
        project().run(&["--doctor", "--model", "m", "--endpoint", &serve(routes).url]).says("7000 tokens");
    }
}

#[test]
fn probes_are_made_once_and_one_that_hangs_is_left() {
    let mut replies = [read_call(), say("Fine.")].into_iter();
    let server = Server::start(move |request| match request.method.as_str() {
        "GET" => Response::hang(),
        _ => replies.next().unwrap(),
    });
    assert_eq!(ask_with(&["--endpoint", &server.url, "--model", "m"], &[]).success().stderr, "");
    assert!(server.requests().len() <= 3);

    let model = Model::script([read_call(), say("Fine.")]);
    project().ask(&model, &[], "Well?").success();
    let targets: Vec<_> = model.server.requests().into_iter().map(|request| request.target).collect();
    assert!(targets.iter().skip_while(|target| !target.ends_with("completions")).count() == 2, "{targets:?}");
}

#[test]
fn only_llama_cpp_is_asked_for_progress() {
    let (llama, other) = (serve(json!({"/props": props(4096, true)})), serve(json!({})));
    for (server, asked) in [(llama, json!(true)), (other, Value::Null)] {
        ask_with(&["--endpoint", &server.url, "--model", "m"], &[]).success();
        assert_eq!(chats(&server)[0]["return_progress"], asked);
    }
}

#[test]
fn a_refusal_of_tools_turns_to_text() {
    let model = Model::script([refuse(400, "library/m does not support tools"), say("Fine.")]);
    project().ask(&model, &[], "Well?").success().says("Fine.");
    assert!(model.requests()[1].get("tools").is_none() && model.requests()[1].get("tool_choice").is_none());
}

#[test]
fn a_prompt_that_is_cut_behind_a_gateway_is_named_with_its_remedy() {
    for (words, counted, is_cut) in [(6000, 2050, true), (5, 30, false)] {
        let usage = json!({"choices": [], "usage": {"prompt_tokens": counted}});
        let model =
            Model::script([Response::sse(events(&[delta(json!({"content": "Fine."})), stop(), usage]))]);
        let project = project();
        let asked = run_with_input(
            project.agent(&model).args(["--stdin", "Well?"]),
            "word ".repeat(words).as_bytes(),
        );
        assert_eq!(asked.success().stderr.contains("OLLAMA_CONTEXT_LENGTH"), is_cut);
    }
}

fn doctor(server: &Server, flags: &[&str]) -> Run {
    project().run(&[&["--doctor", "--model", "m", "--endpoint", &server.url], flags].concat())
}

#[test]
fn the_size_comes_from_the_server_else_from_the_name() {
    let vllm = catalogue(json!({"owned_by": "vllm", "max_model_len": 7000, "root": "Qwen/Qwen3-30B-A3B"}));
    doctor(&serve(json!({"/v1/models": vllm})), &[])
        .says("30.0 billion parameters (from its name)")
        .says("4 at once");
    let studio = json!({
        "/v1/models": catalogue(json!({"owned_by": "organization_owner"})),
        "/api/v1/models": {"models": [{"key": "m", "params_string": "4.5B"}]},
    });
    doctor(&serve(studio), &[]).says("4.5 billion parameters (from /api/v1/models)");
}

#[test]
fn a_routers_cold_model_is_loaded_and_asked_about_again() {
    let mut entry = json!({"owned_by": "llamacpp", "status": {"value": "unloaded"}, "context_length": 99999});
    let router = Server::start(move |request| match request.target.as_str() {
        "/v1/models" => Response::json(200, catalogue(entry.clone())),
        "/props" => Response::json(200, props(0, false)),
        "/props?model=m" => {
            entry["meta"] = json!({"n_params": 3_075_098_624u64});
            Response::json(200, props(7000, true))
        }
        _ => say("Fine."),
    });
    let report = doctor(&router, &["--context", "50000"]);
    report.says("3.0 billion parameters (from /v1/models)").says("7000 tokens (from /props)");
}

#[test]
fn a_server_that_is_still_loading_is_found_and_waited_for() {
    for flags in [&[][..], &["--model", "m"]] {
        let mut asked = 0;
        let server = Server::start(move |request| {
            asked += 1;
            match request.target.as_str() {
                _ if asked < 5 => refuse(503, "Loading model"),
                "/v1/models" => Response::json(200, json!({"data": [{"id": "m", "owned_by": "llamacpp"}]})),
                "/props" => Response::json(200, props(7000, true)),
                _ => say("Fine."),
            }
        });
        assert_eq!(
            ask_with(flags, &[("RSAGENT_LOCAL_PORTS", &server.port.to_string())]).success().stderr,
            ""
        );
        assert_eq!(chats(&server)[0]["return_progress"], true);
    }
}

#[test]
fn llama_cpp_is_given_the_budget_of_a_thought() {
    for (flag, budget, switch) in [("off", 0, false), ("300", 300, true), ("low", 1024, true)] {
        let server = serve(json!({"/props": props(7000, true)}));
        ask_with(&["--endpoint", &server.url, "--model", "m", "--think", flag], &[]).success();
        let sent = &chats(&server)[0];
        assert_eq!(sent["thinking_budget_tokens"], budget);
        assert_eq!(sent["reasoning_budget_message"].is_string(), budget > 0);
        assert_eq!(sent["chat_template_kwargs"]["enable_thinking"], switch);
    }
}

#[test]
fn a_server_without_a_budget_is_asked_again_once_the_thought_has_spent_it() {
    let model =
        Model::script([chunks(&vec![json!({"reasoning_content": "so "}); 500], "stop"), say("Fine.")]);
    assert_eq!(project().ask(&model, &["--think", "100"], "Well?").success().stdout, "Fine.\n");
    assert_eq!(model.requests()[1]["chat_template_kwargs"]["enable_thinking"], false);
}

#[test]
fn a_server_that_ends_replies_at_a_cap_of_its_own_is_asked_for_more() {
    let model = Model::answering(|request| {
        let (written, reason) =
            if request["max_tokens"].as_u64() > Some(900) { (900, "stop") } else { (512, "length") };
        let end = json!({"choices": [{"finish_reason": reason}], "usage": {"prompt_tokens": 9, "completion_tokens": written}});
        Response::sse(events(&[delta(json!({"content": "word ".repeat(written)})), end]))
    });
    assert_eq!(project().ask(&model, &[], "Well?").success().stdout.matches("word").count(), 900);
}

const OPENING: &str = "shop.py\n```py\n";
const WRONG: &str = "def price(cups):\n    return cups * 4\n```";
const RIGHT: &str = "def price(cups):\n    return cups * 3\n```";

/// A stream whose pieces each have the index of their reply. Any but an opening ends its reply.
fn batch(pieces: &[(u64, &str)]) -> Response {
    let chunk = |&(index, text): &(u64, &str)| {
        let reason = (text != OPENING).then_some("stop");
        json!({"choices": [{"index": index, "delta": {"content": text}, "finish_reason": reason}]})
    };
    Response::sse(events(&pieces.iter().map(chunk).collect::<Vec<_>>()))
}

/// Has the solver mend a fault on a server that batches, and gives each `n` that it sent.
fn batches_until_mended(mut answer: impl FnMut(Option<u64>) -> Response + Send + 'static) -> Vec<u64> {
    let mut choices = [say(r#"{"is": "order", "do": "fix"}"#), say(r#"{"must give": "6"}"#)].into_iter();
    let server = Server::start(move |request| match request.target.as_str() {
        "/v1/models" => Response::json(200, catalogue(json!({"owned_by": "vllm", "max_model_len": 30_000}))),
        "/v1/chat/completions" => choices.next().unwrap_or_else(|| answer(request.json()["n"].as_u64())),
        _ => refuse(404, "not found"),
    });
    let project = Project::with(&[("shop.py", "def price(cups):\n    return cups * 2\n")]);
    let flags = ["--endpoint", &server.url, "--model", "m", "--yes", "--assist", "on", "--retry-delay", "1"];
    run(project.command(&flags).arg("price(2) gives 4, but it should be 6."))
        .success()
        .never_says("retrying");
    assert!(project.read("shop.py").contains("cups * 3"));
    chats(&server).iter().filter_map(|chat| chat["n"].as_u64()).collect()
}

#[test]
fn attempts_are_written_together_and_a_server_that_ignores_n_is_asked_again() {
    let mixed = [(0, OPENING), (2, OPENING), (9, "?"), (1, OPENING), (2, RIGHT), (1, WRONG), (0, WRONG)];
    let answer = move |count| batch(if count == Some(3) { &mixed } else { &[(0, OPENING), (0, WRONG)] });
    assert_eq!(batches_until_mended(answer), [4, 3]);
}

#[test]
fn a_server_that_refuses_n_is_asked_for_one_attempt_at_a_time() {
    for (status, message) in [
        (500, "Only one completion choice is allowed"),
        (400, "n must be 1 when using greedy sampling, got 4."),
    ] {
        let mut code = WRONG;
        let answer = move |count: Option<u64>| {
            if count.is_none() {
                return batch(&[(0, OPENING), (0, code)]);
            }
            code = RIGHT;
            refuse(status, message)
        };
        assert_eq!(batches_until_mended(answer), [4]);
    }
}
