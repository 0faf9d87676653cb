//! The line editor, as seen on the screen.

use std::os::unix::fs::PermissionsExt;

use super::pty::Terminal;
use super::{CTRL_C, CTRL_D, open};
use crate::support::*;

const UP: &str = "\x1b[A";
const LEFT: &str = "\x1b[D";

fn agreeable() -> Model {
    Model::answering(|_| say("Fine."))
}

#[test]
fn cursor_and_word_keys_edit_the_line() {
    let (project, model) = (Project::new(), agreeable());
    let terminal = open(&project, &model, &[]);
    terminal.press("one two thre").press("\x1b[1;5D\x17").prompts("> one thre");
    terminal.press("\x05e\x01\x1b[3~O\x1bf \x19\x7f").prompts("> One two three");
    terminal.press(CTRL_C).prompts(">").enter("kept", "Fine.");
    assert!(model.requests().len() == 1 && !model.heard(0).contains("three"));
}

#[test]
fn wide_and_accented_text_wraps_with_the_cursor_in_its_cell() {
    let (project, model) = (Project::new(), agreeable());
    let terminal = Terminal::start(&mut project.agent(&model), 20);
    terminal.prompts(">").press("한글中文日本語ABC漢e\u{301}").prompts("> 한글中文日本語ABC\n漢e\u{301}");
    terminal.until("the cursor after the accent", |screen| screen.cursor_column == 3);
    terminal.press(&LEFT.repeat(3)).until("the cursor on C", |screen| screen.cursor_column == 18);
    terminal.press("\x7f").prompts("> 한글中文日本語AC漢\ne\u{301}");
    assert_eq!(terminal.screen().matches("한글").count(), 1);
}

#[test]
fn a_resize_wraps_the_line_anew() {
    let (project, model) = (Project::new(), agreeable());
    let mut terminal = open(&project, &model, &[]);
    let line = "0123456789".repeat(5);
    terminal.press(&line).prompts(&format!("> {line}"));
    terminal.resize(40);
    terminal.until("a redraw", |_| terminal.raw().contains("\x1b[J")).press("!");
    terminal.prompts(&format!("/help lists the commands.\n> {}\n{}!", &line[..38], &line[38..]));
}

#[test]
fn a_paste_is_one_message_with_or_without_marks() {
    let (project, model) = (Project::new(), agreeable());
    let terminal = open(&project, &model, &[]);
    let tall: String = (0..100).map(|line| format!("line {line}\r\n")).collect();
    terminal.press(&format!("\x1b[200~{tall}/exit\r\tend\x1b[201~")).shows("  /exit\n      end");
    assert!(model.requests().is_empty() && !terminal.screen().contains("line 5\n"));
    terminal.press("\r").shows("Fine.").shows("> line 0\n  line 1\n");
    assert!(model.heard(0).contains("line 98\nline 99\n/exit\n\tend"));
    terminal.enter("a\tb\r\r\tc\r/usr/lib", "Fine.");
    terminal
        .prompts(">")
        .press("first\x1b\rsecond\\")
        .shows("second\\")
        .press("\r")
        .prompts("  second")
        .press("third\r");
    wait_until("the third message", || model.requests().len() == 3);
    assert!(
        model.heard(1).contains("a\tb\n\n\tc\n/usr/lib") && model.heard(2).contains("first\nsecond\nthird")
    );
}

#[test]
fn a_paste_over_the_limit_is_refused_and_the_line_stays() {
    let (project, model) = (Project::new(), agreeable());
    let terminal = open(&project, &model, &[]);
    terminal
        .press(&format!("see\x1b[200~{}\x1b[201~", "x\r".repeat(600_000)))
        .shows("over 1 MiB")
        .prompts("> see");
}

#[test]
fn history_is_private_lasts_and_can_be_searched() {
    let (project, model) = (Project::new(), agreeable());
    let mut first = open(&project, &model, &[]);
    first.enter("un été chaud", "Fine.").enter("un autre été", "Fine.").enter("last", "Fine.");
    first.enter(" unsaved", "Fine.").prompts(">").press(CTRL_D);
    first.exits(0);
    let file = project.home.join(".local/state/rsagent/history");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let second = open(&project, &model, &[]);
    second.press("draft").press(UP).prompts("> last").press("\x1b[B").prompts("> draft");
    second
        .press("\x12ete")
        .prompts("search `ete`: un autre été")
        .press("\x12")
        .prompts("search `ete`: un été chaud");
    second
        .press("\x07")
        .prompts("> draft")
        .press("\x12zz")
        .shows("no match")
        .press("\x7f\x7fchaud\r")
        .shows("Fine.");
    assert!(model.heard(4).contains("un été chaud"));
}

#[test]
fn tab_completes_commands_their_arguments_and_paths() {
    let project = Project::with(&[("src/main.rs", ""), ("src/mail.rs", ""), ("my notes.txt", "rhubarb")]);
    let model = agreeable();
    let terminal = open(&project, &model, &[]);
    terminal.press("/mem\t").prompts("> /memory").press("f\t").prompts("> /memory forget");
    terminal.press("\x15/sk\t").prompts("> /skill").press("\t").shows("/skills");
    terminal.press("\x15read s\t").prompts("> read src/").press("\t").prompts("> read src/mai");
    terminal.press("\t").shows("mail.rs  main.rs").press("\x15see @my\t").prompts("> see @\"my notes.txt\"");
    terminal.press("\r").shows("Fine.");
    assert!(model.heard(0).contains("rhubarb"));
}
