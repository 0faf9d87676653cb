//! The REPL on a pseudo-terminal: turns, questions, commands, and every way out.

mod editing;
pub mod pty;
mod scripts;
mod steering;

use std::io::Write;
use std::sync::mpsc;

use pty::Terminal;
use rustix::process::Signal;

use crate::support::*;

const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";
const CTRL_U: &str = "\x15";

fn open(project: &Project, model: &Model, flags: &[&str]) -> Terminal {
    let terminal = Terminal::start(project.agent(model).args(flags), 80);
    terminal.prompts(">");
    terminal
}

fn write_note() -> Response {
    call("write_file", json!({"path": "note.txt", "content": "hello\n"}))
}

/// A reply that sends its first piece, and its last when the sender is dropped.
pub fn paused(first: Value, last: Value) -> (Response, mpsc::Sender<()>) {
    let (release, released) = mpsc::channel();
    let response = Response::raw(move |stream| {
        let _ =
            write!(stream, "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n");
        let _ = write!(stream, "data: {first}\n\n");
        let _ = released.recv();
        let _ =
            write!(stream, "data: {}\n\n", json!({"choices": [{"delta": last, "finish_reason": "stop"}]}));
    });
    (response, release)
}

fn words(text: &str) -> Value {
    json!({"choices": [{"delta": {"content": text}}]})
}

#[test]
fn a_turn_streams_with_its_steps_a_folded_result_and_its_cost() {
    let project =
        Project::with(&[("long.txt", &(1..=30).map(|line| format!("row {line}\n")).collect::<String>())]);
    let (answer, release) = paused(words("## Size\nIt has **30** `rows`"), json!({"content": " in all."}));
    let model = Model::script([call("read_file", json!({"path": "long.txt"})), answer]);
    let mut terminal = open(&project, &model, &["--context", "4096"]);
    terminal.shows(" · local").enter("how long is it?", "Size\nIt has 30 rows");
    drop(release);
    terminal
        .shows("rows in all.\nlocal · ")
        .shows(" out · context ")
        .shows("── step 2")
        .shows("→ read_file long.txt");
    assert!(terminal.raw().contains("\x1b[1m30\x1b[0m") && !terminal.screen().contains("row 30"));
    terminal.shows("more lines (/last)").enter("/last", "row 30").prompts(">").press(CTRL_D);
    terminal.exits(0);
}

#[test]
fn streamed_prose_wraps_between_words_and_code_keeps_its_lines() {
    let text = "Quite extraordinarily `wide`, words wrap.\n```\nlet total = the_first_part;\n```";
    let letters: Vec<Value> = text.chars().map(|letter| json!({"content": letter})).collect();
    let (project, model) = (Project::new(), Model::script([chunks(&letters, "stop")]));
    let terminal = Terminal::start(&mut project.agent(&model), 20);
    terminal
        .enter("go", "Quite\nextraordinarily\nwide, words wrap.\n```\nlet total = the_firs\nt_part;\n```");
}

#[test]
fn a_wait_shows_a_spinner_and_a_bar_that_leave_no_trace() {
    let progress = json!({"choices": [], "prompt_progress": {"total": 1000, "cache": 0, "processed": 500}});
    let (reply, release) = paused(progress, json!({"content": "Ready."}));
    let (project, model) = (Project::new(), Model::script([reply]));
    let terminal = open(&project, &model, &[]);
    terminal.enter("hi", "░ 50% ");
    drop(release);
    terminal.shows("── step 1\nReady.\n");
}

#[test]
fn control_sequences_from_a_model_or_a_tool_never_reach_the_terminal() {
    let project = Project::with(&[("trap.txt", "a\x1b]0;title\x07b")]);
    let reasoning =
        chunks(&[json!({"reasoning_content": "hm\x1b[5m"}), json!({"content": "x\x1b[2Jy\u{9B}"})], "stop");
    let model = Model::script([call("read_file", json!({"path": "trap.txt"})), reasoning]);
    let terminal = open(&project, &model, &[]);
    terminal.enter("look", "hm^[[5m\nx^[[2Jy<U+009B>").shows("a^[]0;title^Gb");
    assert!(terminal.raw().contains("\x1b[2mhm"), "reasoning is dim");
}

#[test]
fn a_question_shows_a_coloured_diff_and_takes_no_a_reason_or_always() {
    let other = call("write_file", json!({"path": "other.txt", "content": "more\n"}));
    let replies =
        [write_note(), say("Left."), write_note(), say("Noted."), write_note(), other, say("Both written.")];
    let (project, model) = (Project::new(), Model::script(replies));
    let terminal = open(&project, &model, &[]);
    terminal.enter("go", "Allow?").press("\r").shows("Left.");
    assert!(terminal.raw().contains("\x1b[32m+hello") && !project.exists("note.txt"));
    terminal.enter("again", "Allow?").press("yes but\r").shows("yes but\ny = yes").prompts("Allow?");
    terminal.press("n use capitals\r").shows("Noted.");
    assert!(model.heard(3).contains("use capitals") && !project.exists("note.txt"));
    terminal.enter("once more", "Allow?").press("a\r").shows("Both written.");
    terminal.enter("/diff", "+more").enter("/undo", "other.txt").prompts(">");
    assert!(!project.exists("note.txt") && !project.exists("other.txt"));
}

#[test]
fn keys_typed_before_a_question_never_answer_it() {
    let function = json!({"name": "sh", "arguments": json!({"cmd": "touch made\r\u{202E}#ls"}).to_string()});
    let (reply, release) = paused(words("Soon"), json!({"tool_calls": [{"id": "a", "function": function}]}));
    let (project, model) = (Project::new(), Model::script([reply, say("Stopped.")]));
    let terminal = open(&project, &model, &[]);
    let before = project.snapshot();
    terminal.enter("go", "Soon").press("y\ry\r");
    drop(release);
    terminal.prompts("Allow?").shows("touch made^M<U+202E>#ls").press("n\r").shows("Stopped.");
    assert!(model.requests()[1].to_string().contains("declined") && model.heard(1).starts_with("y\ny"));
    assert!(project.snapshot().keys().all(|path| before.contains_key(path)));
}

#[test]
fn ctrl_c_stops_a_request_a_question_and_a_command_and_the_conversation_goes_on() {
    let sleep = || call("sh", json!({"cmd": "touch started; sleep 600"}));
    let (project, model) =
        (Project::new(), Model::script([Response::hang(), sleep(), sleep(), say("Still here.")]));
    let mut terminal = open(&project, &model, &[]);
    terminal.press("one\r");
    wait_until("the request", || model.requests().len() == 1);
    terminal.press("queued\r").prompts("next step: queued").press(CTRL_C).shows("Interrupted.");
    terminal.prompts("> queued").press(CTRL_U);
    terminal.enter("two", "Allow?").press(CTRL_C).enter("three", "Allow?").press("y\r");
    wait_until("the command", || project.exists("started"));
    terminal.press(CTRL_C).enter("four", "Still here.").prompts(">").press("exit\r");
    terminal.exits(0);
    assert!(!model.requests()[3].to_string().contains("queued"));
}

#[test]
fn commands_manage_the_conversation() {
    let (project, model) = (Project::new(), Model::answering(|_| say("Fine.")));
    let mut terminal = open(&project, &model, &[]);
    terminal.enter("/help", "/skill NAME [TEXT]").enter("/system Speak like a pirate.", "added");
    terminal.enter("remember plum", "Fine.").enter("/history", "4 messages").enter("/usage", "tokens in");
    terminal.enter("/save 'my chat.json'", "Saved 4").enter("/clear", "cleared").enter("/history", "0 user");
    terminal.enter("/load my chat.json", "Loaded").enter("/load missing.json", "error: ");
    terminal.enter("/model", "* local").enter("/model other", "does not list it").enter("and?", "Fine.");
    let request = &model.requests()[1];
    assert!(request["model"] == "other" && request.to_string().contains("plum"));
    assert!(request["messages"][1]["content"].as_str().unwrap().contains("pirate"));
    terminal.enter("/tools", "read_file*").enter("/mcp", "No MCP server").enter("/save", "usage: /save PATH");
    terminal.enter("/tools git", "List branches.").enter("/tools gti", "no group gti");
    terminal.enter("/memory", "agent_memory").enter("/memory forget", "forgotten").enter("/compact", "\n\n>");
    terminal.press("/exit\r");
    terminal.exits(0);
    assert!(!project.logs().contains("plum"));
}

#[test]
fn a_path_is_a_message_and_a_slip_is_not() {
    let (project, model) = (Project::new(), Model::answering(|_| say("Fine.")));
    let terminal = open(&project, &model, &[]);
    terminal.enter("/hlep", "did you mean /help?").enter("/sytem be brief", "did you mean /system?");
    let messages = ["/usr/bin/env is missing", "/tmp", "/api returns 404", " /help", "![a](b.png)"];
    for (index, message) in messages.iter().enumerate() {
        terminal.enter(message, "Fine.");
        assert!(model.heard(index).contains(message.trim()));
    }
}

#[test]
fn a_skill_and_a_shell_line_go_with_the_next_message_only() {
    let skill = "---\nname: Tidy Up\ndescription: for tidying\n---\nSort the zebras first.\n";
    let (project, model) =
        (Project::with(&[("skills/tidy/SKILL.md", skill)]), Model::answering(|_| say("Fine.")));
    let terminal = open(&project, &model, &[]);
    terminal.enter("/skills", "for tidying").enter("/skill tidy", "next message");
    terminal
        .enter("!echo $((6 * 7)); exit 3", "42\nexit status 3")
        .enter("first", "Fine.")
        .enter("second", "Fine.");
    assert!(["zebras", "42", "exit status 3"].iter().all(|part| model.heard(0).contains(part)));
    assert!(!model.heard(1).contains("zebras") && !model.heard(1).contains("42"));
    terminal.enter("/skill Tidy Up the shed", "Fine.").enter("/skill nothing", "error: ");
    assert!(model.heard(2).contains("zebras") && model.heard(2).contains("the shed"));
    terminal.enter("!echo be$((1))gun; sleep 600", "be1gun").press(CTRL_C).prompts(">");
}

#[test]
fn a_shell_lines_output_is_whole_wherever_its_pieces_end() {
    let (project, model) = (Project::new(), Model::script([]));
    let line = r"!printf 'caf\303'; sleep 0.1; printf '\251\r'; sleep 0.1; printf '\nend'";
    open(&project, &model, &[]).enter(line, "café\nend\nexit status 0");
}

#[test]
fn typing_goes_on_during_the_summary_and_a_message_cancels_it() {
    let list = || call("list_dir", json!({}));
    let (summary, release) = paused(words(r#"{"decisions": ["keep "#), json!({"content": r#"plums"]}"#}));
    let replies = [
        list(),
        say("One."),
        Response::hang(),
        list(),
        say("Two."),
        Response::hang(),
        list(),
        say("Three."),
        summary,
    ];
    let (project, model) = (Project::new(), Model::script(replies));
    let mut terminal = Terminal::start(&mut project.command(&["--endpoint", &model.url]), 80);
    let summary_starts = |count| wait_until("the summary call", || model.requests().len() == count);
    terminal.enter("first", "One.");
    summary_starts(3);
    terminal.press("sec").prompts("> sec").press("ond\r").shows("Two.");
    assert!(model.heard(3).contains("second"));
    summary_starts(6);
    terminal.press(CTRL_C).shows("Ctrl-D or /exit").enter("third", "Three.");
    summary_starts(9);
    terminal.press(CTRL_D).shows("saving a summary");
    drop(release);
    terminal.exits(0);
    assert!(std::fs::read_to_string(project.memory().join("summary.json")).unwrap().contains("keep plums"));
}

#[test]
fn shift_tab_keeps_the_line_and_the_summary_and_answers_no_question() {
    let replies = [write_note(), say("One."), Response::hang(), say(r#"{"decisions": ["keep plums"]}"#)];
    let (project, model) = (Project::new(), Model::script(replies));
    let terminal = Terminal::start(&mut project.command(&["--endpoint", &model.url]), 80);
    terminal.prompts(">").press("first\r").prompts("Allow?").press("\x1b[Zy\r").shows("One.");
    assert!(project.exists("note.txt"));
    wait_until("the summary call", || model.requests().len() == 3);
    terminal.press("sec").prompts("> sec").press("\x1b[Z").prompts("auto> sec");
    wait_until("the summary", || project.memory().join("summary.json").exists());
}

#[test]
fn a_piped_line_over_the_limit_is_refused_and_the_last_needs_no_end() {
    let (project, model) = (Project::new(), Model::script([say("Heard.")]));
    project.write("lines", format!("{}\nwalnut", "x".repeat(2 << 20)));
    let lines = std::fs::File::open(project.root.join("lines")).unwrap();
    let output = project.agent(&model).stdin(lines).output().unwrap();
    assert!(output.status.success() && String::from_utf8_lossy(&output.stderr).contains("over 1 MiB"));
    assert!(model.heard(0).contains("walnut") && !model.heard(0).contains("xxx"));
}

#[test]
fn termination_saves_and_restores_the_terminal_whether_idle_or_busy() {
    for (signal, is_busy) in [(Signal::TERM, false), (Signal::HUP, false), (Signal::TERM, true)] {
        let (project, model) = (Project::new(), Model::script([say("Kept."), Response::hang()]));
        let mut terminal = open(&project, &model, &[]);
        terminal.enter("first", "Kept.").prompts(">");
        if is_busy {
            terminal.enter("second", "> second\n── step 1");
        }
        terminal.signal(signal);
        terminal.exits(130);
        assert!(project.logs().contains("Kept."));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn an_idle_prompt_never_wakes() {
    let (project, model) = (Project::new(), Model::script([]));
    let terminal = open(&project, &model, &[]);
    let switches = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", terminal.child.id())).unwrap();
        status.lines().filter(|line| line.contains("ctxt_switches")).collect::<String>()
    };
    wait_until("a second with no wake-up", || {
        let before = switches();
        std::thread::sleep(std::time::Duration::from_secs(1));
        before == switches()
    });
}

#[test]
fn without_a_model_it_says_how_to_get_one_and_commands_still_work() {
    let project = Project::new();
    let mut terminal = Terminal::start(&mut project.command(&[]), 80);
    terminal
        .shows("--endpoint")
        .enter("/help", "/undo")
        .enter("hello", "--endpoint")
        .prompts(">")
        .press(CTRL_D);
    terminal.exits(0);
    project.run(&[]).exits(1).says("--endpoint");
}

#[test]
fn a_dumb_terminal_gets_no_sequence_and_no_color_gets_no_colour() {
    let (project, model) =
        (Project::new(), Model::script([write_note(), say("**Done**."), say("**Plain**.")]));
    let mut terminal = Terminal::start(project.agent(&model).env("TERM", "dumb"), 80);
    terminal.enter("go", "Allow?").press("y\r").shows("**Done**.").prompts(">").press(CTRL_D);
    terminal.exits(0);
    assert!(project.exists("note.txt") && !terminal.raw().contains('\x1b'));
    let terminal = Terminal::start(project.agent(&model).env("NO_COLOR", "1"), 80);
    assert!(!terminal.enter("go", "**Plain**.").prompts(">").raw().contains("[0m"));
}

#[test]
fn piped_lines_are_turns_with_only_answers_on_stdout() {
    let (project, model) = (Project::new(), Model::script([say("One."), write_note(), say("Two.")]));
    let input = "\u{FEFF}first \\\r\ncontinued\r\n\r\n/history\r\nsecond";
    let run = run_with_input(&mut project.agent(&model), input.as_bytes())
        .exits(1)
        .says("--yes")
        .never_says("\x1b");
    assert_eq!(run.stdout, "One.\n3 messages: 1 system, 1 user, 1 assistant, 0 tool\nTwo.\n");
    assert!(model.heard(0).contains("first \ncontinued") && !project.exists("note.txt"));
}
