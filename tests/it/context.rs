//! The budget and compaction.

use crate::support::*;

fn tokens(request: &Value) -> usize {
    (request["messages"].to_string().len() + request["tools"].to_string().len()) / 4
}

pub fn assert_well_formed(request: &Value, task: &str) {
    let messages = request["messages"].as_array().unwrap();
    assert!(request["messages"].to_string().contains(task), "the task is gone");
    assert_eq!(messages.iter().filter(|message| message["role"] == "system").count(), 1);
    let mut open = Vec::new();
    for message in messages {
        match message["tool_call_id"].as_str() {
            Some(id) => drop(
                open.remove(open.iter().position(|known| *known == id).expect("a result without a call")),
            ),
            None => assert!(open.is_empty(), "a call without a result"),
        }
        open.extend(
            message["tool_calls"].as_array().into_iter().flatten().map(|call| call["id"].as_str().unwrap()),
        );
    }
}

/// Reads `steps` files one by one, refusing any request over `window` tokens with `refusal`.
fn reader(steps: usize, window: usize, refusal: fn(usize) -> Response) -> (Project, Model) {
    let project = Project::new();
    (0..steps).for_each(|step| {
        project.write(&format!("f{step}.txt"), format!("word{step} and some more text\n").repeat(40))
    });
    let mut step = 0;
    let model = Model::answering(move |request| match request.get("tools") {
        _ if tokens(request) > window => refusal(tokens(request)),
        None => say("The gist so far."),
        _ if step == steps => say("All read."),
        _ => {
            step += 1;
            call("read_file", json!({"path": format!("f{}.txt", step - 1)}))
        }
    });
    (project, model)
}

fn llama_refusal(counted: usize) -> Response {
    let message = "the request exceeds the available context size";
    let error = json!({"message": message, "type": "exceed_context_size_error", "n_prompt_tokens": counted, "n_ctx": 4096});
    Response::json(400, json!({"error": error}))
}

fn sizeless_refusal(_: usize) -> Response {
    Response::json(400, json!({"error": {"message": "Too long.", "code": "context_length_exceeded"}}))
}

#[test]
fn two_hundred_steps_finish_in_a_window_of_4096_learnt_from_a_refusal() {
    for refusal in [llama_refusal, sizeless_refusal] {
        let (project, model) = reader(200, 4096, refusal);
        assert_eq!(
            project.ask(&model, &["--max-steps", "201"], "Read them all").success().stdout,
            "All read.\n"
        );
        let requests = model.requests();
        requests.iter().for_each(|request| assert_well_formed(request, "Read them all"));
        assert!(requests.iter().filter(|request| tokens(request) > 4096).count() <= 2);
        assert!(project.logs().contains("word100 and"));
    }
}

#[test]
fn a_known_window_never_overflows_and_the_cache_mostly_holds() {
    let (project, model) = reader(100, 4096, llama_refusal);
    project.ask(&model, &["--max-steps", "101", "--context", "4096"], "Read them all").success();
    let requests = model.requests();
    assert_eq!(requests.len(), 101);
    let messages = |request: &Value| request["messages"].as_array().unwrap().clone();
    let breaks =
        requests.windows(2).filter(|pair| !messages(&pair[1]).starts_with(&messages(&pair[0]))).count();
    assert!((1..=25).contains(&breaks), "{breaks}");
    assert!(requests[100].to_string().contains("Summary of the earlier steps"));
}

#[test]
fn on_a_larger_window_the_model_writes_the_summary() {
    let (project, model) = reader(150, 10_000, sizeless_refusal);
    project.ask(&model, &["--max-steps", "151", "--context", "10000"], "Read them all").success();
    assert!(model.requests().last().unwrap().to_string().contains("The gist so far."));
}

#[test]
fn no_compact_fails_clearly_instead() {
    let (project, model) = reader(30, 4096, llama_refusal);
    project.ask(&model, &["--no-compact"], "Read them all").exits(1).says("--no-compact").says("4096");
}

#[test]
fn one_step_or_attachment_too_large_is_cut_but_the_task_is_not() {
    let (project, _) = reader(20, 4096, llama_refusal);
    let reads: Vec<_> = (0..20).map(|step| ("read_file", json!({"path": format!("f{step}.txt")}))).collect();
    let mut replies = vec![say("Done."), calls(&reads)];
    let model = Model::answering(move |request| match tokens(request) {
        counted @ 4097.. => llama_refusal(counted),
        _ => replies.pop().unwrap(),
    });
    let input = "a piped line\n".repeat(3000);
    run_with_input(project.agent(&model).args(["--prompt", "Sum it up"]), input.as_bytes()).success();
    assert_well_formed(model.requests().last().unwrap(), "Sum it up");

    let strict = Model::answering(|request| llama_refusal(tokens(request)));
    project.ask(&strict, &[], &"many words ".repeat(3000)).exits(1).says("does not fit");
}

/// The limits are 700 and 1,300 tokens. SmolLM2's tokenizer takes over three bytes of this JSON for each.
#[test]
fn the_first_request_stays_small() {
    for (mode, max_tokens) in [("text", 700), ("native", 1300)] {
        let project = Project::with(&[("README.md", "# Shop\n"), ("src/a.py", ""), ("src/b.py", "")]);
        let model = Model::script([say("Hello.")]);
        project.ask(&model, &["--tool-mode", mode], "Say hello in one line.").success();
        let request = &model.requests()[0];
        let bytes = format!("{}{}", request["messages"], request["tools"]).len();
        assert!(bytes <= 3 * max_tokens, "{mode}: {bytes} bytes");
    }
}

#[test]
fn a_summary_that_is_a_call_gives_way_to_the_list_of_steps() {
    let project = Project::new();
    let mut step = 0;
    let model = Model::answering(move |request| match request.get("tools") {
        None => say("<tool_call>{\"name\": \"sh\", \"arguments\": {\"cmd\": \"stray\"}}</tool_call>"),
        _ if step == 28 => say("Read."),
        _ => {
            step += 1;
            let function = json!({"name": "read_file", "arguments": format!("{{\"path\": \"f{step}\"}}")});
            let calls = json!([{"index": 0, "id": format!("call{step:05}"), "function": function}]);
            chunks(&[json!({"content": "Some words. ".repeat(200), "tool_calls": calls})], "tool_calls")
        }
    });
    project.ask(&model, &["--yes", "--context", "12000"], "Read them").success();
    let requests = model.requests();
    assert!(requests.iter().any(|request| request.get("tools").is_none()), "no summary was asked for");
    assert!(requests.iter().all(|request| !request.to_string().contains("stray")));
}

#[test]
fn eighty_requirements_the_plan_and_the_changed_files_outlast_three_compactions() {
    let project = Project::with(&[("big.txt", &"a line with a few words\n".repeat(200))]);
    let requirements: Vec<String> = (1..=80)
        .map(|number| format!("{number}. The field f{number} is checked against rule {}.", number * 7))
        .collect();
    let (mut step, mut summaries) = (0, 0);
    let model = Model::answering(move |request| {
        step += 1;
        let plan = json!({"plan": [{"step": "Check every field", "status": "in_progress"}]});
        match (request.get("tools"), step) {
            (None, _) => {
                summaries += 1;
                say("The gist.")
            }
            (_, 1) => {
                calls(&[("update_plan", plan), ("write_file", json!({"path": "fields.py", "content": "x"}))])
            }
            (_, 2) => say("Begun."),
            _ if summaries == 3 => say("Finished."),
            _ => {
                let function = json!({"name": "read_file", "arguments": json!({"path": "big.txt", "start_line": step}).to_string()});
                let calls = json!([{"index": 0, "id": format!("call{step:05}"), "function": function}]);
                chunks(&[json!({"content": "Some words. ".repeat(2000), "tool_calls": calls})], "tool_calls")
            }
        }
    });
    let input = format!("{}\nGo on.\n", requirements.join("\\\n"));
    run_with_input(project.agent(&model).args(["--yes", "--context", "64000"]), input.as_bytes())
        .says("Finished.");
    let last = model.requests().pop().unwrap();
    assert_well_formed(&last, "Go on.");
    let messages = last["messages"].to_string();
    assert!(requirements.iter().all(|requirement| messages.matches(requirement).count() == 1), "{messages}");
    assert!(messages.contains("[>] Check every field") && messages.contains("changed so far: fields.py"));
}

#[test]
fn the_summariser_sees_all_that_fits_and_what_the_user_wants_kept() {
    let text: String = (0..3000).map(|line| format!("line {line} of the file\n")).collect();
    let project = Project::with(&[("big.txt", &text)]);
    let read = call("read_file", json!({"path": "big.txt", "start_line": 1, "end_line": 2000}));
    let model =
        Model::script([read, say(&"It is long. ".repeat(100)), say("Yes."), say("The gist."), say("Fine.")]);
    let flags = ["--context", "200000"];
    run_with_input(project.agent(&model).args(flags), b"Read it\nSure?\n/compact the line numbers\n")
        .says("Compacted");
    let asked = model.requests()[3].to_string();
    assert!(asked.contains("above all: the line numbers"));
    assert!((0..2000).all(|line| asked.contains(&format!("line {line} of the file"))));
    project.ask(&model, &[&flags[..], &["--continue"]].concat(), "More").success();
    let resumed = model.requests()[4].to_string();
    assert!(resumed.contains("The gist.") && resumed.contains("Read it") && !resumed.contains("line 7 of"));
}

#[test]
fn the_list_of_tools_stays_fixed_and_a_strong_model_is_told_more() {
    for (window, is_strong) in [("32000", false), ("200000", true)] {
        let project = Project::new();
        let model =
            Model::script([say("A plan."), call("enable_tools", json!({"group": "web"})), say("Done.")]);
        let input = b"Hello\n/mode ask\nNow commit it\n";
        run_with_input(project.agent(&model).args(["--context", window, "--mode", "plan"]), input).success();
        let requests = model.requests();
        for pair in requests.windows(2) {
            let messages = |request: &Value| request["messages"].as_array().unwrap().clone();
            assert!(
                pair[0]["tools"] == pair[1]["tools"] && messages(&pair[1]).starts_with(&messages(&pair[0]))
            );
        }
        let first = requests[0].to_string();
        let told = ["update_plan", "git_commit", "Never weaken a test"].map(|part| first.contains(part));
        assert_eq!(told, [is_strong; 3]);
        assert!(
            !first.contains("po-planning"),
            "a built-in skill is named only beside a request that fits it"
        );
    }
}
