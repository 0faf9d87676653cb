//! Ollama's own API, from a stand-in that loads, refuses and streams as its source does.

use super::*;

const GIB: u64 = 1 << 30;

#[derive(Clone)]
struct Machine {
    /// Its own choice of window.
    usual: u64,
    /// The largest windows that fit the GPU, and the memory.
    on_gpu: u64,
    in_memory: u64,
    shown: Value,
}

fn machine() -> Machine {
    let info = json!({"general.architecture": "q", "q.context_length": 40_000, "general.parameter_count": 30_000_000_000u64});
    let parameters = "temperature     0.6\ntop_p           0.95\nstop            \"<|end|>\"";
    let shown =
        json!({"capabilities": ["completion", "tools"], "model_info": info, "parameters": parameters});
    Machine { usual: 4096, on_gpu: 0, in_memory: u64::MAX, shown }
}

fn lines(messages: &[Value], last: Value) -> Response {
    let lines = messages.iter().map(|message| json!({"message": message, "done": false})).chain([last]);
    Response::new(200, &[], lines.map(|line| format!("{line}\n")).collect::<String>())
}

fn done() -> Value {
    json!({"message": {"content": ""}, "done": true, "done_reason": "stop", "prompt_eval_count": 9, "eval_count": 2})
}

fn fine() -> Response {
    lines(&[json!({"content": "Fi"}), json!({"content": "ne."})], done())
}

impl Machine {
    fn serve(self, replies: impl IntoIterator<Item = Response>) -> Server {
        let (mut replies, mut loaded) = (replies.into_iter().collect::<Vec<_>>().into_iter(), json!([]));
        Server::start(move |request| match request.target.as_str() {
            "/v1/models" => Response::json(200, json!({"data": [{"id": "m:latest", "owned_by": "library"}]})),
            "/api/ps" => Response::json(200, json!({"models": loaded})),
            "/api/show" => Response::json(200, self.shown.clone()),
            "/api/chat" => {
                let body = request.json();
                let window = body["options"]["num_ctx"].as_u64().unwrap_or(self.usual).min(40_000);
                if window > self.in_memory {
                    let error = "model requires more system memory (9 GiB) than is available (5 GiB)";
                    return Response::json(500, json!({"error": error}));
                }
                let on_gpu = if window <= self.on_gpu { 4 * GIB } else { self.on_gpu.min(1) * GIB };
                loaded = json!([{"name": "m:latest", "context_length": window, "size": 4 * GIB, "size_vram": on_gpu}]);
                if messages(&body).is_empty() {
                    lines(&[], done())
                } else {
                    replies.next().unwrap_or_else(fine)
                }
            }
            _ => refuse(404, "not found"),
        })
    }

    fn thinking(mut self, template: &str) -> Self {
        self.shown["capabilities"] = json!(["completion", "tools", "thinking"]);
        self.shown["template"] = template.into();
        self
    }
}

fn chats(server: &Server) -> Vec<Value> {
    let requests = server.requests().into_iter().filter(|request| request.target == "/api/chat");
    requests.map(|request| request.json()).filter(|body| !messages(body).is_empty()).collect()
}

fn ask(server: &Server, flags: &[&str]) -> Run {
    ask_with(&[&["--endpoint", &server.url], flags].concat(), &[])
}

#[test]
fn the_window_is_the_one_needed_as_far_as_the_model_and_the_memory_allow() {
    for (machine, flags, window) in [
        (machine(), &[][..], 16_384),
        (machine(), &["--context", "32768"], 32_768),
        (machine(), &["--context", "99999"], 40_000),
        (Machine { usual: 36_000, ..machine() }, &[], 36_000),
        (Machine { in_memory: 9000, ..machine() }, &[], 8192),
        (Machine { in_memory: 9000, ..machine() }, &["--context", "32768"], 8192),
        (Machine { on_gpu: 99_999, ..machine() }, &[], 32_768),
        (Machine { on_gpu: 20_000, ..machine() }, &[], 16_384),
        (Machine { on_gpu: 5000, ..machine() }, &[], 8192),
    ] {
        let server = machine.clone().serve([]);
        assert_eq!(ask(&server, flags).success().stdout, "Fine.\n");
        assert_eq!(chats(&server)[0]["options"], json!({"num_ctx": window}), "{flags:?}");
        let cold = machine.serve([]);
        let report = project().run(&[&["--doctor", "--endpoint", &cold.url], flags].concat());
        report.says(&format!("{window} tokens (from")).says("temperature 0.6, top_p 0.95 (from /api/show)");
    }
}

#[test]
fn a_second_run_does_not_load_the_model_again() {
    let server = Machine { on_gpu: 20_000, ..machine() }.serve([]);
    ask(&server, &[]).success();
    let earlier = server.requests().len();
    ask(&server, &[]).success();
    assert_eq!(
        server.requests()[earlier..].iter().filter(|request| request.target == "/api/chat").count(),
        1
    );
}

#[test]
fn a_prompt_is_never_cut_without_a_word() {
    let too_long = || Response::json(400, json!({"error": "the input length exceeds the context length"}));
    let server = machine().serve([too_long(), too_long()]);
    ask(&server, &["--no-compact"]).exits(1).says("does not fit");
    assert_eq!([&chats(&server)[0]["truncate"], &chats(&server)[0]["shift"]], [false, false]);

    let server = Machine { in_memory: 4096, ..machine() }.serve([]);
    let project = project();
    let mut command = project.command(&["--endpoint", &server.url, "--context", "32768", "--stdin", "Well?"]);
    run_with_input(&mut command, "word ".repeat(9000).as_bytes()).success();
    assert!(chats(&server)[0].to_string().matches("word").count() < 4096);
}

#[test]
fn calls_thoughts_and_the_users_fields_take_ollamas_shape() {
    let call = |path| json!({"function": {"index": 0, "name": "read_file", "arguments": {"path": path}}});
    let calling = [
        json!({"thinking": "hm"}),
        json!({"tool_calls": [call("a.txt")]}),
        json!({"tool_calls": [call("b")]}),
    ];
    let server = machine().serve([lines(&calling, done())]);
    let fields = ["top_k=20", "keep_alive=\"1h\"", "stop=[\"END\"]", "max_tokens=900"];
    ask(&server, &fields.map(|field| ["--request-field", field]).concat()).success().says("Fine.");
    let second = &chats(&server)[1];
    let options = json!({"top_k": 20, "stop": ["END", "<|end|>"], "num_predict": 900, "num_ctx": 16_384});
    assert_eq!((&second["options"], &second["keep_alive"]), (&options, &json!("1h")));
    let [.., turn, found, missing] = messages(second) else { panic!("{second}") };
    assert_eq!(
        (&turn["thinking"], &turn["tool_calls"][1]["function"]["arguments"]),
        (&json!("hm"), &json!({"path": "b"}))
    );
    assert!(found["content"].as_str().unwrap().contains("MARK") && missing["tool_name"] == "read_file");
}

#[test]
fn a_failure_in_mid_reply_is_no_answer() {
    let half = [json!({"content": "Half"})];
    let died = json!({"error": "an error was encountered while running the model: unexpected EOF"});
    let server = machine().serve([lines(&half, died), lines(&half, json!({"message": {}, "done": false}))]);
    assert_eq!(ask(&server, &[]).success().says("unexpected EOF").stdout, "Fine.\n");

    // Through a gateway that has only `/v1`.
    let chunk = |text| json!({"system_fingerprint": "fp_ollama", "choices": [{"delta": {"content": text}}]});
    let model = Model::script([
        Response::sse(events(&[chunk("Half"), chunk("")]) + "data: [DONE]\n\n"),
        say("Fine."),
    ]);
    assert_eq!(ask(&model.server, &[]).success().stdout, "Fine.\n");
}

#[test]
fn the_switch_goes_only_to_a_model_that_heeds_it() {
    for (machine, flag, sent) in [
        (machine(), "on", Value::Null),
        (
            machine().thinking("{{ if not $.Think }}<think></think>{{ end }}{{ .Thinking }}"),
            "off",
            false.into(),
        ),
        (machine().thinking("{{ if $.IsThinkSet }}{{ .Thinking }}{{ end }}<think>"), "off", true.into()),
        (machine().thinking("{{ .Prompt }}"), "high", true.into()),
    ] {
        let server = machine.serve([]);
        ask(&server, &["--think", flag]).success();
        assert_eq!(chats(&server)[0]["think"], sent);
    }
}

#[test]
fn a_thought_that_has_spent_its_budget_is_closed() {
    let endless = lines(&vec![json!({"thinking": "so "}); 500], done());
    let server = machine().thinking("{{ .Think }}").serve([endless]);
    assert_eq!(ask(&server, &["--think", "100"]).success().stdout, "Fine.\n");
    let second = &chats(&server)[1];
    let thought = messages(second).last().unwrap()["thinking"].as_str().unwrap();
    assert!((100..150).contains(&thought.matches("so").count()));
}

#[test]
fn a_cloud_model_has_the_window_that_it_reports() {
    let mut cloud = machine();
    cloud.shown["remote_host"] = "https://cloud.test".into();
    let server = cloud.serve([]);
    project().run(&["--doctor", "--endpoint", &server.url]).says("40000 tokens (from /api/show)");
    ask(&server, &[]).success();
    assert_eq!(chats(&server).iter().map(|chat| chat["options"].clone()).collect::<Vec<_>>(), [json!({})]);
}
