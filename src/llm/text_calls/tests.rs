use super::*;

fn is_tool(name: &str) -> bool {
    ["read_file", "write_file", "tree", "answer", "sh"].contains(&name)
}

/// The prose, then each call, or its name and `!` when it has a fault.
fn written(text: &str, expected: bool) -> Option<String> {
    let found = recover(text, expected, &is_tool)?;
    let calls = found.calls.iter().map(|call| match call.fault {
        Some(_) => format!("{}!", call.name),
        None => format!("{}{}", call.name, call.arguments),
    });
    Some(found.prose.clone() + &calls.collect::<String>())
}

const READ: &str = r#"read_file{"path":"a"}"#;

const MARKUP: [&str; 20] = [
    r#"<|tool_call>call:read_file{path:<|"|>a<|"|>}<tool_call|>"#,
    r#"<TOOLCALL>[{"name": "read_file", "arguments": {"path": "a"}}]</TOOLCALL>"#,
    r#"<|START_ACTION|>[{"tool_call_id": "0", "tool_name": "read_file", "parameters": {"path": "a"}}]<|END_ACTION|>"#,
    r#"<|tools_prefix|>[{"read_file": {"path": "a"}}]<|tools_suffix|>"#,
    "<tool_call>\n{\"name\":\"read_file\",\"arguments\":{\"path\":\"a\"}}\n</tool_call>",
    "<function=read_file>\n<parameter=path>\na\n</parameter>\n</function>\n</tool_call>",
    "<tool_call>\n<function=read_file>\n<parameter=path>\na\n</function>\n</tool_call>",
    r#"<function=read_file>{"path": "a"}</function>"#,
    r#"<|python_tag|>{"type": "function", "name": "read_file", "parameters": {"path": "a"}}<|eom_id|>"#,
    r#"[TOOL_CALLS]read_file[ARGS]{"path":"a"}"#,
    r#"[TOOL_CALLS]read_file{"path":"a"}"#,
    r#"[TOOL_CALLS]read_file[CALL_ID]a1b2c3d4e[ARGS]{"path":"a"}"#,
    r#"[TOOL_CALLS] [{"name": "read_file", "arguments": {"path": "a"}, "id": "a1"}]"#,
    r#"<|start|>assistant<|channel|>commentary to=functions.read_file <|constrain|>json<|message|>{"path":"a"}<|call|>"#,
    r#"<|tool_calls_section_begin|><|tool_call_begin|>functions.read_file:0<|tool_call_argument_begin|>{"path":"a"}<|tool_call_end|>"#,
    "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>read_file\n```json\n{\"path\":\"a\"}\n```<｜tool▁call▁end｜>",
    "<tool_call>read_file\n<arg_key>path</arg_key>\n<arg_value>a</arg_value>\n</tool_call>",
    r#"<minimax:tool_call><invoke name="read_file"><parameter name="path">a</parameter></invoke></minimax:tool_call>"#,
    r#"<|tool_call_start|>[read_file(path="a")]<|tool_call_end|>"#,
    r#"<|tool_call|>[{"name": "read_file", "arguments": "{\"path\": \"a\"}"}]"#,
];

#[test]
fn every_familys_markup_is_a_call_even_after_prose() {
    for text in MARKUP {
        assert_eq!(written(text, false).as_deref(), Some(READ), "{text}");
        assert_eq!(
            written(&format!("Let me look.\n{text}\n{text}"), false),
            Some(format!("Let me look.{READ}{READ}"))
        );
        assert!(recover(text, true, &is_tool).unwrap().markup);
    }
    assert_eq!(
        written(r#"commentary to=functions.weather json{"a":1}"#, false).unwrap(),
        r#"weather{"a":1}"#
    );
}

#[test]
fn a_value_keeps_all_that_it_quotes() {
    let value = "\n a </parameter> b\n</function>\n<tool_call>{\"name\":\"sh\"}\n";
    let tagged = format!("<function=write_file><parameter=content>\n{value}\n</parameter></function>");
    let object = serde_json::json!({"name": "write_file", "parameters": {"content": value}}).to_string();
    for text in [tagged, object] {
        assert_eq!(
            written(&text, false),
            Some(format!("write_file{}", serde_json::json!({"content": value})))
        );
    }
}

#[test]
fn bare_json_is_a_call_only_as_the_whole_reply() {
    let object = r#"{"name": "read_file", "arguments": {"path": "a"}}"#;
    for text in [
        object.into(),
        format!("```json\n{object}\n```\n"),
        format!("[{object}]"),
        "[read_file(path='a')]".into(),
    ] {
        assert_eq!(written(&text, false).as_deref(), Some(READ), "{text}");
    }
    for text in [
        &format!("A call looks like this:\n```json\n{object}\n```"),
        &format!("{object} is what a call looks like."),
        &format!("Write `<tool_call>{object}</tool_call>`"),
        &format!("Hermes models write <tool_call>{object}</tool_call> when they call."),
        &format!("Like so:\n```xml\n<tool_call>\n{object}\n</tool_call>\n```"),
        "The <tool_call> tag opens a call.",
        r#"{"name": "weather", "arguments": {}}"#,
        r#"{"name": "tree", "height": 3}"#,
        r#"{"name": "tree", "parameters": {"type": "object", "properties": {}}}"#,
        r#"{"answer": 42}"#,
    ] {
        assert_eq!(written(text, false), None, "{text}");
    }
}

#[test]
fn a_small_models_forms_are_taken_when_a_call_is_expected() {
    for text in [
        r#"{"name": "read_file", "path": "a"}"#,
        r#"{"thought": "look", "tool": "read_file", "args": {'path': 'a',}}}"#,
        r#"{"arguments": {"path": "a"}, "name": "read_file"}"#,
        r#"{"tool_calls": [{"type": "function", "function": {"name": "read_file", "arguments": {"path": "a"}}}]}"#,
        r#"{"read_file": {"path": "a"}}"#,
        r#"{"name": "read_file", "arguments": {"path": "a"}"#,
        "```json\n{\"name\": \"read_file\", \"arguments\": {\"path\": \"a\"}\n```",
        r#"`read_file(path = "a")`"#,
        r#"read_file({"path": "a"})"#,
        "```python\nread_file(path: '''a''')\n```",
        r#"read_file {"path": "a"}"#,
    ] {
        assert_eq!(written(text, true).as_deref(), Some(READ), "{text}");
        assert_eq!(
            written(&format!("First {{this: one}}:\n{text}\nThen more."), true),
            Some(format!("First {{this: one}}:\nThen more.{READ}"))
        );
    }
    for (text, calls) in [
        ("{\"name\": \"tree\"}\n{\"name\": \"cat\", \"arguments\": {}}", "tree{}cat{}"),
        (r#"read_file("a", end_line=2)"#, r#"read_file{"0":"a","end_line":2}"#),
        (r#"{"answer": "42"}"#, r#"answer{"0":"42"}"#),
        (r#"{"name": "sh", "arguments": {"cmd": "echo "hi""}}"#, r#"sh{"cmd":"echo \"hi\""}"#),
    ] {
        assert_eq!(written(text, true).as_deref(), Some(calls));
    }
    for text in [
        r#"It holds {"name": "Ada", "age": 3}."#,
        r#"I used read_file(path="a") for it."#,
        "tree(root)",
        "sh: not found",
    ] {
        assert_eq!(written(text, true), None, "{text}");
    }
}

#[test]
fn no_cut_call_runs_with_less_than_its_whole_arguments() {
    let whole = r#"write_file{"path":"a","edits":[{"x":"}}"}],"content":"b c"}"#;
    let object = format!(r#"{{"name": "write_file", "arguments": {}}}"#, &whole[10..]);
    let flat = format!(r#"{{"name": "write_file", {}"#, &whole[11..]);
    let syntax = r#"write_file(path="a", edits=[{"x":"}}"}], content="b c")"#;
    let samples = [(&*object, whole), (&flat, whole), (syntax, whole)]
        .into_iter()
        .chain(MARKUP.map(|text| (text, READ)));
    for (text, whole) in samples {
        for (end, _) in text.char_indices() {
            let found = recover(&text[..end], true, &is_tool).map(|found| found.calls).unwrap_or_default();
            for call in found.iter().filter(|call| call.fault.is_none()) {
                assert_eq!(format!("{}{}", call.name, call.arguments), whole, "{}", &text[..end]);
            }
        }
    }
    for cut in [&object[..50], &flat[..40], &syntax[..20], "<function=write_file><parameter=path>a"] {
        let calls = recover(cut, true, &is_tool).unwrap().calls;
        assert!(
            calls[0].name == "write_file" && calls[0].fault.as_ref().unwrap().contains("cut off"),
            "{cut}"
        );
    }
    assert_eq!(written(r#"{"name": "sh", "arguments": {"cmd": ls -l}}"#, true).as_deref(), Some("sh!"));
}

#[test]
fn damaged_text_gives_only_calls_that_can_be_replayed() {
    let mut samples = MARKUP.map(str::as_bytes).to_vec();
    samples.push(b"So:\n```json\n{\"name\": \"tree\", \"args\": {\"a\": [1]}\n```\nsh(cmd='''x''', 2)");
    crate::formats::mutation::each(&samples, 6000, |bytes| {
        for expected in [false, true] {
            let found = recover(&String::from_utf8_lossy(bytes), expected, &is_tool);
            for call in found.iter().flat_map(|found| &found.calls) {
                assert!(serde_json::from_str::<Value>(&call.arguments).unwrap().is_object());
            }
        }
    });
}
