//! The MCP client against a scripted server on stdio, and its flags and configuration.

mod conformance;
mod http;
mod real;

use crate::repl::pty::Terminal;
use crate::support::*;

const PLAIN: &str = "python3 notes.py";

fn project() -> Project {
    Project::with(&[("notes.py", include_str!("mcp/stdio_server.py"))])
}

fn call_on(project: &Project, server: &str, tool: &str, arguments: Value) -> Run {
    project.tool_with(&["--yes", "--mcp-stdio", server], tool, arguments)
}

/// The MCP tools in the output of `--list-tools`.
fn listed(run: &Run) -> Vec<Value> {
    let all: Vec<Value> = serde_json::from_str(&run.stdout).unwrap();
    let functions = all.into_iter().map(|mut tool| tool["function"].take());
    functions.filter(|function| function["name"].as_str().unwrap().starts_with("mcp_")).collect()
}

fn names(run: &Run) -> Vec<String> {
    listed(run).iter().map(|function| function["name"].as_str().unwrap().into()).collect()
}

#[test]
fn every_page_of_tools_is_listed_once_with_valid_names_and_reduced_schemas() {
    let run = project().run(&["--mcp-stdio", PLAIN, "--list-tools"]).success();
    let expected =
        "echo calendar_updateEvent fail die hang grow environment slow list_resources read_resource";
    assert_eq!(names(&run), expected.split(' ').map(|name| format!("mcp_{name}")).collect::<Vec<_>>());
    assert_eq!(
        listed(&run)[0]["parameters"],
        json!({"type": "object", "properties": {"text": {"type": "string"}}})
    );
}

#[test]
fn a_call_survives_log_lines_and_the_servers_own_requests() {
    let project = project();
    call_on(&project, PLAIN, "mcp_echo", json!({"text": "été"}))
        .success()
        .says("echo got été")
        .says("<untrusted");
    let heard: Vec<Value> =
        project.read("plain.log").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(heard[0]["method"], "server/discover");
    assert_eq!(heard[1]["params"]["capabilities"], json!({"elicitation": {}}));
    assert_eq!(heard[2]["error"]["code"], -32601);
    assert_eq!(heard[3]["method"], "notifications/initialized");
    assert_eq!(heard.last().unwrap()["result"], json!({}));
    call_on(&project, PLAIN, "mcp_calendar_updateEvent", json!({}))
        .success()
        .says("calendar.updateEvent got");
    call_on(&project, PLAIN, "mcp_fail", json!({})).exits(1).says("fail got");
}

#[test]
fn a_call_needs_consent_and_offline_starts_nothing() {
    let project = project();
    project
        .run(&["--offline", "--mcp-stdio", PLAIN, "--list-tools"])
        .success()
        .says("--offline")
        .never_says("mcp_echo");
    assert!(!project.exists("plain.log"));
    project.tool_with(&["--mcp-stdio", PLAIN], "mcp_echo", json!({})).exits(1).says("--yes");
    assert!(!project.read("plain.log").contains("tools/call"));
    project.tool_with(&["--mcp-stdio", PLAIN, "--allow-tool", "mcp_echo"], "mcp_echo", json!({})).success();
}

#[test]
fn resources_are_listed_and_read() {
    let project = project();
    call_on(&project, PLAIN, "mcp_list_resources", json!({})).success().says("note://1 | first");
    call_on(&project, PLAIN, "mcp_read_resource", json!({"uri": "note://1"})).success().says("buy quinces");
}

#[test]
fn versions_are_negotiated_both_ways() {
    let project = project();
    call_on(&project, "python3 notes.py stateless", "mcp_echo", json!({"text": "new"}))
        .success()
        .says("got new");
    assert!(project.read("stateless.log").contains("subscriptions/listen"));
    call_on(&project, "python3 notes.py ancient", "mcp_echo", json!({})).exits(1).says("1999-01-01");
    // One exits on the newest opening, one ignores it, and one answers it too late.
    for server in [
        "python3 notes.py touchy",
        "python3 notes.py deaf",
        "sh -c 'sleep 3; exec python3 notes.py stateless'",
    ] {
        call_on(&project, server, "mcp_echo", json!({"text": "on"})).success().says("got on");
    }
}

#[test]
fn a_servers_question_goes_to_the_user_or_is_declined() {
    let (project, server) = (project(), "python3 notes.py curious");
    call_on(&project, server, "mcp_echo", json!({})).success().says("nobody can be asked").says("'decline'");
    let model = Model::script([call("mcp_echo", json!({})), say("Ordered.")]);
    let terminal = Terminal::start(project.agent(&model).args(["--yes", "--mcp-stdio", server]), 100);
    terminal.enter("go", "which asks: How many?").prompts("Allow?").press("y\r");
    terminal.prompts("count (integer)\n?").press("lots\r").shows("does not fit");
    terminal.prompts("count (integer)\n?").press("12\r").shows("Ordered.");
    assert!(model.heard(1).contains("{'action': 'accept', 'content': {'count': 12}}"), "{}", model.heard(1));
}

#[test]
fn servers_that_are_missing_or_die_leave_the_others_working() {
    let project = project();
    let servers =
        ["no-such-program", "sh -c 'echo bad licence >&2; exit 3'", PLAIN, "python3 notes.py second"];
    let flags: Vec<&str> =
        servers.iter().flat_map(|server| ["--mcp-stdio", server]).chain(["--yes"]).collect();
    let echo = |tool: &str| call(tool, json!({"text": "on"}));
    let model = Model::script([
        echo("mcp_notes_die"),
        echo("mcp_notes_echo"),
        echo("mcp_notes_2_echo"),
        say("Done."),
    ]);
    let run = project.ask(&model, &flags, "go").success();
    run.says("`no-such-program` was not found").says("status 3").says("bad licence").says("on fire");
    assert!(model.heard(2).contains("exited with status 1") && model.heard(3).contains("echo got on"));
    assert_eq!(project.read("plain.log").matches("\"initialize\"").count(), 1);
}

#[test]
fn a_server_that_never_answers_is_given_up() {
    let project = project();
    let mut command = project.command(&["--mcp-stdio", "sleep 600", "--tool", "list_dir"]);
    run(command.env("RSAGENT_MCP_TIMEOUT", "1")).success().says("sleep, which did not answer in 1 s");
    run(command.env("RSAGENT_MCP_TIMEOUT", "soon")).exits(2).says("RSAGENT_MCP_TIMEOUT");
}

#[test]
fn a_silent_call_is_cancelled_and_not_repeated_but_progress_buys_time() {
    let (project, model) =
        (project(), Model::script([call("mcp_hang", json!({})), call("mcp_slow", json!({})), say("Done.")]));
    run(project.agent(&model).args(["--yes", "--mcp-stdio", PLAIN, "go"]).env("RSAGENT_MCP_TIMEOUT", "3"))
        .success();
    assert!(model.heard(1).contains("did not answer in 3 s") && model.heard(2).contains("slow got"));
    let log = project.read("plain.log");
    assert!(log.matches("\"hang\"").count() == 1 && log.contains("notifications/cancelled"));
}

#[test]
fn a_changed_list_reaches_the_next_request() {
    let (project, model) =
        (project(), Model::script([call("mcp_grow", json!({})), call("mcp_grown", json!({})), say("Done.")]));
    project.ask(&model, &["--yes", "--all-tools", "--mcp-stdio", PLAIN], "go").success();
    let offers = |index: usize| model.requests()[index]["tools"].to_string().contains("mcp_grown");
    assert!(!offers(0) && offers(1) && model.heard(2).contains("grown got"));
}

#[test]
fn tools_that_would_crowd_a_small_window_come_on_demand() {
    let offers = |context: &str| {
        let model = Model::script([call("enable_tools", json!({"group": "mcp_notes"})), say("Done.")]);
        project().ask(&model, &["--context", context, "--mcp-stdio", PLAIN], "go").success();
        let tools: Vec<String> =
            model.requests().iter().map(|request| request["tools"].to_string()).collect();
        assert!(model.requests()[1].to_string().contains("mcp_echo"));
        (tools[0].contains("mcp_echo"), tools[0].contains("mcp_notes"))
    };
    assert_eq!(offers("2048"), (false, true));
    assert!(offers("32000").0);
}

#[test]
fn a_servers_descendants_end_with_the_run() {
    let project = project();
    call_on(&project, "python3 notes.py parent", "mcp_echo", json!({})).success();
    let state = format!("/proc/{}/stat", project.read("helper.pid"));
    wait_until("the helper's end", || {
        std::fs::read_to_string(&state).map_or(true, |state| state.contains(") Z"))
    });
}

#[test]
fn the_repl_shows_servers_runs_prompts_and_keeps_them_alive_through_ctrl_c() {
    let replies = [
        say("Hello."),
        call("mcp_hang", json!({})),
        call("mcp_echo", json!({"text": "alive"})),
        say("Back."),
    ];
    let (project, model) = (project(), Model::script(replies));
    let terminal = Terminal::start(project.agent(&model).args(["--yes", "--mcp-stdio", PLAIN]), 100);
    terminal
        .enter("/mcp", "connected over stdio, protocol 2024-11-05: 8 tools, 1 prompt")
        .shows("/notes:greet WHO");
    terminal.enter("/greet", "`who` is missing").prompts(">").press("/no\t").prompts("> /notes:greet");
    terminal.press("Ada L.\r").shows("Hello.").enter("wait", "→ mcp_hang");
    assert!(model.heard(0).contains("Greet Ada L. warmly."));
    wait_until("the call", || project.read("plain.log").contains("\"hang\""));
    terminal.press("\x03").enter("again", "echo got alive");
    assert!(project.read("plain.log").contains("notifications/cancelled"));
}

#[test]
fn a_configuration_file_sets_arguments_environment_and_folder_however_it_was_saved() {
    let project = project();
    project.write("sub/.keep", "");
    let config = r#"{"mcpServers": { // ours
        "my notes": {"command": "python3", "args": ["../notes.py", "plain", "${COLOUR}", 7], "cwd": "sub",
                     "env": {"NOTES_TOKEN": "${VAULT}", "SHADE": "${UNSET:-pale}"},},
        "off": {"command": "false", "disabled": true}}}"#;
    let wide: Vec<u8> =
        format!("\u{FEFF}{config}").replace('\n', "\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [config.into(), wide] {
        project.write("servers.json", bytes);
        let mut command = project.command(&["--yes", "--tool", "mcp_environment"]);
        command.env("CSAGENT_MCP_CONFIG", "servers.json").env("OPENAI_API_KEY", "sk-model");
        let run = run(command.env("COLOUR", "teal").env("VAULT", "hunter2")).success();
        let run = run.says(r#"/sub", "args": ["teal", "7"]"#).says(r#""SHADE": "pale""#);
        run.says(r#""NOTES_TOKEN": "[secret]""#).never_says("hunter2").never_says("sk-model");
    }
}

#[test]
fn servers_come_from_the_users_settings_and_from_a_project_once_it_is_trusted() {
    let project = project();
    let own = "[mcp-servers.mine]\ncommand = 'python3'\nargs = ['notes.py', 'mine']\n[mcp-servers.broken]\nport = 1";
    project.write("../home/.config/rsagent/config.toml", own);
    let shared = r#"{"mcpServers": {"team": {"command": "python3", "args": ["notes.py", "team"], "env": {"KEY": "hunter2"}}}}"#;
    project.write(".mcp.json", shared);
    project.write(
        ".rsagent/config.toml",
        "[mcp-servers.more]\ncommand = 'python3'\nargs = ['notes.py', 'more']",
    );
    let list = || project.run(&["--yes", "--list-tools"]).success().never_says("hunter2");
    list()
        .says("mcp_echo")
        .says(".mcp.json is not trusted")
        .says("line 1: going on without the MCP server `broken`");
    assert!(project.exists("mine.log") && !project.exists("team.log") && !project.exists("more.log"));

    let mut terminal = Terminal::start(&mut project.command(&["--tool", "list_dir"]), 200);
    terminal.shows("MCP server more").prompts("Allow?").press("y\r");
    terminal.shows("MCP server team").prompts("Allow?").press("y\r");
    terminal.exits(0);
    list().says("mcp_team_echo").says("mcp_more_echo").says("mcp_mine_echo");
    for changed in [shared.replace("\"team\"]", "\"other\"]"), "{nonsense".into()] {
        project.write(".mcp.json", changed);
        list().says(".mcp.json").never_says("mcp_team_echo");
    }
}

#[test]
fn wrong_flags_and_files_name_their_cause() {
    let (project, server) = (Project::new(), Server::start(|_| Response::new(500, &[], "")));
    let refuses = |flags: &[&str], cause: &str| {
        run(project.command(flags).arg("--list-tools")).exits(2).says(cause).never_says("hunter2");
    };
    refuses(&["--mcp-header", "X-Key: hunter2"], "add --mcp URL");
    refuses(&["--mcp", &server.url, "--mcp-header", "Bearer hunter2"], "Name: value");
    refuses(&["--mcp", &server.url, "--mcp-header", "X-Key: hunter2\r\nHost: x"], "one line");
    refuses(&["--mcp", &server.url, "--mcp-header", "X-Key: ${NOT_SET}"], "NOT_SET");
    refuses(&["--mcp", &format!("ftp://127.0.0.1:{}/?token=hunter2", server.port)], "http");
    refuses(&["--mcp-stdio", "server 'open"], "quote");
    refuses(&["--mcp-config", "none.json"], "no such file");
    for (text, cause) in [
        ("{\"mcpServers\": {", "line 1"),
        ("[]", "mcpServers"),
        (r#"{"mcpServers": {"a": {}}}"#, "server `a`"),
        (r#"{"mcpServers": {"a": {"command": "x", "args": "y"}}}"#, "`args`"),
    ] {
        project.write("bad.json", text);
        refuses(&["--mcp-config", "bad.json"], cause);
    }
    assert!(server.requests().is_empty());
}
