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
    let ollama = |capabilities: Value| {
        let loaded =
            json!([{"name": "x", "context_length": 1}, {"name": "m:latest", "context_length": 7000}]);
        json!({"/api/ps": {"models": loaded}, "/api/show": {"capabilities": capabilities}})
    };
    let studio = json!({"data": [{"id": "m", "max_context_length": 99999, "loaded_context_length": 7000}]});
    let trained = catalogue(json!({"owned_by": "llamacpp", "meta": {"n_ctx_train": 99999}}));
    for (routes, native) in [
        (json!({"/v1/models": trained, "/props": props(7000, false)}), false),
        (json!({"/props": props(0, false), "/props?model=m": props(7000, true)}), true),
        (json!({"/v1/models": catalogue(json!({"meta": {"n_ctx": 7000}}))}), true),
        (ollama(json!(["completion"])), false),
        (ollama(json!(["completion", "tools"])), true),
        (json!({"/props": {"error": "?"}, "/api/ps": {"error": "?"}, "/api/v0/models": studio}), true),
        (json!({"/v1/models": catalogue(json!({"owned_by": "vllm", "max_model_len": 7000}))}), true),
        (json!({"/v1/models": catalogue(json!({"context_length": 7000})), "/props": "<html>"}), true),
    ] {
        let server = serve(routes.clone());
        let flags = ["--endpoint", &server.url, "--model", "m"];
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

/// An Ollama whose model is not loaded yet, and which counts every prompt as `counted` tokens.
fn cold_ollama(can_preload: bool, counted: usize) -> Server {
    let mut loaded = json!([]);
    Server::start(move |request| {
        let route = request.target.as_str();
        if route.ends_with("completions") || (can_preload && route == "/api/generate") {
            loaded = json!([{"name": "m", "context_length": 4096}]);
        }
        let usage = json!({"choices": [], "usage": {"prompt_tokens": counted}});
        match route {
            "/v1/models" => Response::json(200, json!({"data": [{"id": "m", "owned_by": "library"}]})),
            "/api/ps" => Response::json(200, json!({"models": loaded})),
            "/v1/chat/completions" => {
                Response::sse(events(&[delta(json!({"content": "Fine."})), stop(), usage]))
            }
            _ => refuse(404, ""),
        }
    })
}

#[test]
fn ollamas_silent_truncation_is_named_with_its_remedy() {
    let ask = |server: &Server, words: usize| {
        let project = project();
        let mut command = project.command(&["--no-memory", "--endpoint", &server.url, "--stdin", "Well?"]);
        run_with_input(&mut command, "word ".repeat(words).as_bytes()).success()
    };
    for counted in [4096, 2050] {
        ask(&cold_ollama(false, counted), 6000).says("truncated").says("OLLAMA_CONTEXT_LENGTH");
    }
    ask(&cold_ollama(false, 30), 5).never_says("OLLAMA_CONTEXT_LENGTH");
    let loads_first = cold_ollama(true, 3000);
    ask(&loads_first, 6000).says("OLLAMA_CONTEXT_LENGTH");
    assert!(chats(&loads_first).iter().all(|chat| chat.to_string().matches("word").count() < 3000));
}
