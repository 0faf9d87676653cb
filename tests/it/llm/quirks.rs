//! Servers that refuse what others demand.

use super::*;

/// Runs three steps against a server that refuses while `objects`, and gives the last request. The
/// server may refuse only once.
fn last_request(variables: &[(&str, &str)], status: u16, error: Value, objects: fn(&Value) -> bool) -> Value {
    let piece = |id: &str, name: &str| json!([{"id": id, "function": {"name": name, "arguments": "{}"}}]);
    let mut replies = [
        chunks(&[json!({"tool_calls": piece("functions.list_dir:0", "list_dir")})], "stop"),
        chunks(&[json!({"reasoning_content": "hm", "tool_calls": piece("call_2", "tree")})], "stop"),
        read_call(),
        say("Fine."),
    ]
    .into_iter();
    let model = Model::answering(move |request| match objects(request) {
        true => Response::json(status, error.clone()),
        false => replies.next().unwrap(),
    });
    ask_with(&["--endpoint", &model.url], variables).success().says("Fine.");
    assert_eq!(model.requests().len(), 5);
    model.requests().remove(4)
}

fn error(message: &str) -> Value {
    json!({"error": {"message": message}})
}

fn forbidden(place: Value) -> Value {
    let fault = json!({"loc": place, "msg": "Extra inputs are not permitted", "input": "stream tool_choice"});
    json!({"object": "error", "message": {"detail": [fault]}})
}

fn any_assistant(request: &Value, test: fn(&Value) -> bool) -> bool {
    messages(request).iter().any(|message| message["role"] == "assistant" && test(message))
}

#[test]
fn reasoning_is_replayed_or_dropped_as_the_server_demands() {
    let missing = error("Missing `reasoning_content` field in the assistant message at message index 2");
    let sent = last_request(&[], 400, missing, |request| {
        any_assistant(request, |turn| turn["reasoning_content"].is_null())
    });
    assert_eq!(
        [&sent["messages"][2]["reasoning_content"], &sent["messages"][4]["reasoning_content"]],
        ["", "hm"]
    );

    let extra = forbidden(json!(["body", "messages", 4, "assistant", "reasoning_content"]));
    let sent = last_request(&[], 422, extra, |request| request.to_string().contains("reasoning_content"));
    assert!(sent["stream"] == true && sent["tool_choice"] == "auto");
    assert_eq!(sent["messages"][3]["tool_call_id"], "functions.list_dir:0");
}

#[test]
fn ids_and_empty_content_change_only_on_demand() {
    let refusal = error("Tool call id was call_2 but must be a-z, A-Z, 0-9, with a length of 9.");
    let sent = last_request(&[], 400, refusal, |request| {
        any_assistant(request, |turn| turn["tool_calls"][0]["id"].as_str().unwrap().len() != 9)
    });
    assert_eq!(sent["messages"][2]["tool_calls"][0]["id"], sent["messages"][3]["tool_call_id"]);

    let refusal = error("messages: text content blocks must be non-empty");
    let sent =
        last_request(&[], 400, refusal, |request| any_assistant(request, |turn| turn["content"] == ""));
    assert_eq!(sent["messages"][2].get("content"), Some(&Value::Null));
}

#[test]
fn a_refused_field_is_renamed_or_dropped_for_good() {
    let tuned = [("OPENAI_MAX_TOKENS", "500"), ("OPENAI_TEMPERATURE", "0.1")];
    let refusal = error("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.");
    let sent = last_request(&tuned, 400, refusal, |request| request.get("max_tokens").is_some());
    assert!(sent["max_completion_tokens"] == 500 && sent["temperature"] == 0.1);

    let refusal = error("Unsupported value: 'temperature' does not support 0.1 with this model.");
    assert_eq!(
        last_request(&tuned, 400, refusal, |request| request.get("temperature").is_some())["max_tokens"],
        500
    );

    let refusal = forbidden(json!(["body", "stream_options", "include_usage"]));
    assert_eq!(
        last_request(&[], 422, refusal, |request| request.get("stream_options").is_some())["stream"],
        true
    );
}

#[test]
fn a_template_without_a_system_role_gets_the_prompt_as_the_users() {
    let refusal = error("Jinja Exception: System role not supported");
    let sent = last_request(&[], 500, refusal, |request| request["messages"][0]["role"] == "system");
    assert!(sent["messages"][0]["content"].as_str().unwrap().contains("Well?"));
    assert_eq!(sent["messages"][1]["role"], "assistant");
}

#[test]
fn opaque_parts_go_back_unchanged_and_only_to_their_host() {
    let (signature, details) = (json!({"google": {"thought_signature": "c2ln"}}), json!([{"data": "x"}]));
    let opening = json!({"id": "one", "function": {"name": "list_dir", "arguments": "{}"}});
    let deltas = [
        json!({"reasoning_details": details, "tool_calls": [opening]}),
        json!({"tool_calls": [{"extra_content": signature}]}),
    ];
    let (project, model) =
        (project(), Model::script([chunks(&deltas, "stop"), say("A."), say("B."), say("C.")]));
    project.ask(&model, &[], "Well?").success();
    project.ask(&model, &["--continue"], "And?").success();
    let elsewhere = model.url.replace("127.0.0.1", "localhost");
    project.ask(&model, &["--continue", "--endpoint", &elsewhere], "So?").success();
    let requests = model.requests();
    for request in &requests[1..3] {
        let turn = messages(request).iter().find(|message| message["tool_calls"].is_array()).unwrap();
        assert_eq!(
            (&turn["tool_calls"][0]["extra_content"], &turn["reasoning_details"]),
            (&signature, &details)
        );
    }
    let last = requests[3].to_string();
    assert!(last.contains("\"one\"") && !last.contains("c2ln") && !last.contains("reasoning_details"));
}

#[test]
fn turns_alternate_even_after_failed_tasks() {
    let model =
        Model::script([refuse(400, "no"), read_call(), refuse(400, "no"), chunks(&[], "stop"), say("Fine.")]);
    let project = project();
    project.ask(&model, &[], "First?").exits(1);
    project.ask(&model, &["--continue"], "Second?").exits(1);
    project.ask(&model, &["--continue"], "Third?").success();
    for request in model.requests() {
        let turns = messages(&request)[1..]
            .iter()
            .filter(|turn| turn["role"] != "tool" && turn["tool_calls"].is_null());
        for (position, turn) in turns.enumerate() {
            assert_eq!(turn["role"], ["user", "assistant"][position % 2], "{request:#}");
            assert_ne!(turn["content"], "");
        }
    }
}

#[test]
fn an_output_cap_that_overflows_is_lowered_first() {
    for (sizes, lowered) in [
        ("you requested 9068 tokens (1068 in the messages, 8000 in the completion)", 7124),
        ("you requested 8000 output tokens and your prompt contains at least 193 input tokens", 2000),
    ] {
        let overflow =
            refuse(400, &format!("This model's maximum context length is 8192 tokens. However, {sizes}"));
        let model = Model::script([overflow, say("Fine.")]);
        ask_with(&["--endpoint", &model.url], &[("OPENAI_MAX_TOKENS", "8000")]).success();
        let requests = model.requests();
        assert_eq!(
            (&requests[1]["max_tokens"], messages(&requests[1])),
            (&json!(lowered), messages(&requests[0]))
        );
    }
}

#[test]
fn an_overflow_inside_a_stream_is_an_overflow() {
    let message = "The input has 900 tokens, but the context length only supports 300 tokens.";
    let model =
        Model::answering(move |_| Response::sse(format!("event: error\ndata: {}\n\n", error(message))));
    project().ask(&model, &["--no-compact"], "Well?").exits(1).says("window of 300").never_says("retrying");
}

#[test]
fn calls_in_text_or_ending_the_reasoning_are_run() {
    let tagged =
        "Looking.\n<function=read_file>\n<parameter=path>\na.txt\n</parameter>\n</function>\n</tool_call>";
    let hermes =
        r#"I must read. <tool_call>{"name": "read_file", "arguments": {"path": "a.txt"}}</tool_call>"#;
    let comma = json!([{"function": {"name": "read_file<|channel|>commentary", "arguments": "{\"path\": \"a.txt\",}"}}]);
    for piece in
        [json!({"content": tagged}), json!({"reasoning_content": hermes}), json!({"tool_calls": comma})]
    {
        let model = Model::script([chunks(&[piece], "stop"), say("<think>so</think>\n\nFine.")]);
        assert_eq!(project().ask(&model, &[], "Well?").success().stdout, "Fine.\n");
        assert!(model.heard(1).contains("MARK"));
    }
}
