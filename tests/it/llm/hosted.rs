//! What hosted providers tell, demand and charge for.

use super::*;

/// A provider with this one model in its catalogue.
fn provider(entry: Value, mut answer: impl FnMut(&Value) -> Response + Send + 'static) -> Model {
    let server = Server::start(move |request| match request.target.as_str() {
        "/v1/chat/completions" => answer(&request.json()),
        "/v1/models" => Response::json(200, json!({"data": [entry]})),
        _ => refuse(404, "not found"),
    });
    Model { url: format!("{}/v1", server.url), server }
}

#[test]
fn the_window_comes_from_the_catalogue_else_from_the_family() {
    for (entry, window) in [
        (json!({"id": "claude-x", "max_input_tokens": 1_000_000, "max_tokens": 128_000}), "1000000"),
        (json!({"id": "m", "context_length": 9000, "top_provider": {"context_length": 7000}}), "7000"),
        (json!({"id": "m", "capabilities": {"limits": {"max_prompt_tokens": 7000}}}), "7000"),
        (json!({"id": "gpt-4o-mini"}), "128000"),
        (json!({"id": "models/gemini-3-flash"}), "1000000"),
        (json!({"id": "gpt-4o-mini", "context_window": 7000}), "7000"),
        (json!({"id": "gpt-4o-mini", "owned_by": "llamacpp"}), "32768"),
    ] {
        let model = provider(entry, |_| say("Fine."));
        project().run(&["--doctor", "--endpoint", &model.url]).says(&format!("{window} tokens"));
    }
}

#[test]
fn an_overflow_corrects_the_familys_window() {
    let model = provider(json!({"id": "gpt-4o"}), |_| refuse(400, "maximum context length is 300 tokens"));
    project().ask(&model, &["--no-compact"], "Well?").exits(1).says("window of 300");
}

#[test]
fn reasoning_is_turned_off_when_tools_need_it() {
    let message = "Function tools with reasoning_effort are not supported for gpt-5.6 in /v1/chat/completions. \
                   To use function tools, use /v1/responses or set reasoning_effort to 'none'.";
    for flags in [&[][..], &["--request-field", "reasoning_effort=\"high\""]] {
        let mut replies = [read_call(), say("Fine.")].into_iter();
        let model = Model::answering(move |request| match request["reasoning_effort"] == "none" {
            true => replies.next().unwrap(),
            false => Response::json(400, json!({"error": {"message": message, "param": "reasoning_effort"}})),
        });
        project().ask(&model, flags, "Well?").success().says("reasoning_effort is now");
        assert_eq!(model.requests().len(), 3);
    }
}

#[test]
fn geminis_details_name_the_quota_and_the_wait() {
    let exhausted = |quota: &str, delay: &str| {
        let details = json!([
            {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": quota}]},
            {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay},
        ]);
        let error = json!({"code": 429, "message": "You exceeded your current quota.", "details": details});
        Response::json(429, json!([{"error": error}]))
    };
    let model = Model::script([exhausted("GenerateRequestsPerDayPerProjectPerModel-FreeTier", "9s")]);
    project().ask(&model, &[], "Well?").exits(1).says("PerDay").never_says("retrying");
    let model =
        Model::script([exhausted("GenerateRequestsPerMinutePerProjectPerModel", "0.2s"), say("Fine.")]);
    project().ask(&model, &[], "Well?").success().says("retrying in 0.2");
}

#[test]
fn reasoning_goes_back_under_the_name_that_it_came_with() {
    for (used, other) in [("reasoning", "reasoning_content"), ("reasoning_content", "reasoning")] {
        let calls = json!([{"id": "one", "function": {"name": "list_dir", "arguments": "{}"}}]);
        let model =
            Model::script([chunks(&[json!({used: "hm", "tool_calls": calls})], "stop"), say("Fine.")]);
        project().ask(&model, &[], "Well?").success();
        let turn = &model.requests()[1]["messages"][2];
        assert_eq!((&turn[used], &turn[other]), (&json!("hm"), &Value::Null));
    }
}

#[test]
fn the_cache_is_asked_for_where_it_must_be() {
    for (entry, expected) in [
        (json!({"id": "anthropic/claude-sonnet"}), json!({"type": "ephemeral"})),
        (json!({"id": "m", "pricing": {"input_cache_write": "0.00000375"}}), json!({"type": "ephemeral"})),
        (json!({"id": "m", "pricing": {"prompt": "0.000003"}}), Value::Null),
    ] {
        let model = provider(entry, |_| say("Fine."));
        project().ask(&model, &[], "Well?").success();
        assert_eq!(model.requests()[0]["cache_control"], expected);
    }
}

#[test]
fn a_gateway_gets_its_own_switch_and_none_for_a_model_without_one() {
    for (mut entry, sent) in [
        (json!({"supported_parameters": ["tools", "reasoning"]}), json!({"effort": "none"})),
        (
            json!({"supported_parameters": ["tools", "reasoning"], "reasoning": {"mandatory": true}}),
            json!({"effort": "low"}),
        ),
        (json!({"supported_parameters": ["tools"]}), Value::Null),
    ] {
        entry["id"] = "m".into();
        let model = provider(entry, |_| say("Fine."));
        project().ask(&model, &["--think", "off"], "Well?").success();
        assert_eq!(
            (&model.requests()[0]["reasoning"], model.requests()[0].get("chat_template_kwargs")),
            (&sent, None)
        );
    }
}
