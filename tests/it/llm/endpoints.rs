//! Which server is asked, with which key and model.

use super::*;

const KEY: &str = "sk-0123456789abcdef";

fn greeter() -> Model {
    Model::answering(|_| say("Hello."))
}

fn keys_seen(model: &Model) -> Vec<Option<String>> {
    let mut keys: Vec<_> = model
        .server
        .requests()
        .iter()
        .map(|request| request.header("authorization").map(String::from))
        .collect();
    keys.dedup();
    keys
}

#[test]
fn the_first_source_of_an_endpoint_wins() {
    let names = ["RSAGENT_ENDPOINT", "CSAGENT_ENDPOINT", "OPENAI_API_BASE", "OPENAI_BASE_URL"];
    let loser = greeter();
    for first in 0..names.len() {
        let winner = greeter();
        let mut variables: Vec<_> = names[first..].iter().map(|&name| (name, loser.url.as_str())).collect();
        ask_with(&["--endpoint", &winner.url], &variables).success();
        variables[0].1 = &winner.server.url;
        ask_with(&[], &variables).success().says("Hello.");
        assert_eq!(winner.requests().len(), 2);
    }
    assert!(loser.server.requests().is_empty());
}

#[test]
fn a_key_goes_only_where_it_was_meant() {
    let (plain, keyed, based) = (greeter(), greeter(), greeter());
    ask_with(&["--endpoint", &plain.url], &[("OPENAI_API_KEY", KEY), ("ALBERT_API_KEY", KEY)]).success();
    ask_with(&["--endpoint", &keyed.url], &[("RSAGENT_ENDPOINT_KEY", &format!(" {KEY}\r\n"))]).success();
    ask_with(&[], &[("OPENAI_API_BASE", &based.url), ("OPENAI_API_KEY", KEY)]).success();
    assert_eq!(keys_seen(&plain), [None]);
    assert_eq!(keys_seen(&keyed), [Some(format!("Bearer {KEY}"))]);
    assert_eq!(keys_seen(&based), keys_seen(&keyed));
    let odd_key = [("RSAGENT_ENDPOINT_KEY", "sk-é\nx")];
    ask_with(&["--endpoint", &plain.url], &odd_key).exits(1).says("RSAGENT_ENDPOINT_KEY").never_says("sk-");
}

#[test]
fn a_login_in_the_address_is_sent_and_never_shown() {
    let model = Model::script([refuse(400, "no")]);
    ask_with(&["--endpoint", &model.url.replace("//", "//me:p%40ssword@")], &[])
        .exits(1)
        .never_says("ssword");
    assert_eq!(keys_seen(&model), [Some("Basic bWU6cEBzc3dvcmQ=".into())]);
}

#[test]
fn a_401_names_the_variable_and_an_echoed_key_is_hidden() {
    let server = Server::start(|_| refuse(401, &format!("Incorrect key: {KEY}")));
    ask_with(&["--endpoint", &server.url], &[]).exits(1).says("401").says("set RSAGENT_ENDPOINT_KEY");
    let variables = [("OPENAI_API_BASE", &*server.url), ("OPENAI_API_KEY", KEY), ("OPENAI_MODEL", "m")];
    ask_with(&[], &variables).exits(1).says("Incorrect key").says("OPENAI_API_KEY").never_says(KEY);

    let model =
        Model::script([chunks(&[json!({"content": &KEY[..9]}), json!({"content": &KEY[9..]})], "stop")]);
    let echoed = ask_with(&["--json", "--endpoint", &model.url], &[("RSAGENT_ENDPOINT_KEY", KEY)]);
    echoed.success().says("[hidden key]").never_says(&KEY[..9]);
}

#[test]
fn a_base_that_has_no_v1_works_too() {
    let server = Server::start(|request| match request.target.as_str() {
        "/api/chat/completions?api-version=1" => say("Hello."),
        _ => refuse(404, "no such route"),
    });
    let address = format!("{}/api?api-version=1", server.url);
    ask_with(&["--endpoint", &address, "--model", "m"], &[]).success().says("Hello.");
    ask_with(&["--endpoint", &server.url], &[]).exits(1).says("404").says("--model");
}

#[test]
fn the_port_search_passes_over_what_is_not_a_model_server() {
    let (closed, _held) = closed_port();
    let page = Server::start(|_| Response::new(200, &[], "<html>"));
    let empty = Server::start(|_| Response::json(200, json!({"object": "list", "data": null})));
    let model = greeter();
    let ports = format!("{closed},{}, {},{}", page.port, empty.port, model.server.port);
    ask_with(&[], &[("RSAGENT_LOCAL_PORTS", &ports), ("RSAGENT_ENDPOINT_KEY", KEY)]).success().says("Hello.");
    assert_eq!(keys_seen(&model), [None]);
    ask_with(&[], &[("RSAGENT_LOCAL_PORTS", &empty.port.to_string())]).exits(1).says("ollama pull");
    ask_with(&[], &[]).exits(1).says("--model FILE.gguf").says("--endpoint").says("OPENAI_API_KEY");
}

#[test]
fn with_no_model_named_the_only_or_loaded_one_is_taken() {
    let serve = |models: Value, loaded: Value| {
        Server::start(move |request| match request.target.as_str() {
            "/v1/models" => Response::json(200, json!({"data": models})),
            "/api/ps" => Response::json(200, json!({"models": loaded})),
            "/v1/chat/completions" => say(&format!("I am {}.", request.json()["model"])),
            _ => refuse(404, ""),
        })
    };
    let ask = |server: Server| ask_with(&["--endpoint", &server.url], &[]);
    let two = json!([{"id": "one"}, {"id": "text-embed"}, {"id": "two"}]);
    ask(serve(json!([{"id": "text-embed"}, {"id": "one"}]), json!([]))).success().says("I am \"one\"");
    ask(serve(two.clone(), json!([{"name": "text-embed"}, {"name": "two"}]))).success().says("I am \"two\"");
    ask(serve(two, json!([]))).exits(1).says("--model NAME: one, two");
}

#[test]
fn only_configured_options_are_sent() {
    let model = greeter();
    ask_with(&["--endpoint", &model.url], &[]).success();
    let variables = [("OPENAI_MODEL", "mine"), ("OPENAI_TEMPERATURE", "0,5"), ("OPENAI_MAX_TOKENS", "300")];
    let fields =
        ["--request-field", "top_k=20", "--request-field", "stream_options=null", "--endpoint", &model.url];
    ask_with(&fields, &variables).success();
    let [plain, tuned] = &model.requests()[..] else { panic!("two requests") };
    let keys: Vec<_> = plain.as_object().unwrap().keys().collect();
    assert_eq!(keys, ["model", "stream", "stream_options", "tool_choice", "tools", "messages"]);
    let sent = ["model", "temperature", "max_tokens", "top_k", "tool_choice"].map(|key| tuned[key].clone());
    assert_eq!(json!(sent), json!(["mine", 0.5, 300, 20, "auto"]));
    assert!(tuned.get("stream_options").is_none());
    ask_with(&["--endpoint", &model.url], &[("OPENAI_MAX_TOKENS", "many")])
        .exits(1)
        .says("OPENAI_MAX_TOKENS");
}
