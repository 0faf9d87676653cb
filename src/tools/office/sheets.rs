//! excel_command and close_excel: the open workbooks, and running a script on one of them.

mod cells;
mod commands;
mod files;
mod line;
mod looks;
mod script;
mod xlsx;
mod xml;

use crate::gate::{Effect, Failure, ProjectPath};
use crate::os::cancel;
use crate::text;
use crate::tools::{Arguments, Context, Group, Kind, Outcome, Tool, optional, required};
use xlsx::Workbook;
use xlsx::range::Range;

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "excel_command",
        group: Group::Office,
        about: "Work on an .xlsx, one command a line: open F.xlsx, new, import F.csv, read, set B2 VALUE, \
            set D2:D =B2*C2, format D euro, header, chart bar A D, save F.xlsx, help.",
        parameters: &[required("command", Kind::Text, ""), optional("session", Kind::Text, "").advanced()],
        effect: Effect::Reads,
        short_form: "excel_command(command): a script with one command a line, such as \
            {\"command\": \"import sales.csv sheet=Sales\\nheader\\nsave sales.xlsx\"}. Others: open F.xlsx, read, set B2 VALUE, \
            set D2:D =B2*C2, format D euro, chart bar A D",
        run: excel_command,
        ..Tool::USUAL
    },
    Tool {
        name: "close_excel",
        group: Group::Office,
        about: "Close the workbook.",
        parameters: &[optional("session", Kind::Text, "").advanced()],
        effect: Effect::Reads,
        run: close_excel,
        ..Tool::USUAL
    },
];

const MAX_SESSIONS: usize = 8;
const MAX_LINES: usize = 1000;
/// Kept free in the output for the lines around a view.
const OUTPUT_MARGIN: usize = 300;

/// The open workbooks, by session name.
#[derive(Default)]
pub struct Workbooks(Vec<(String, Session)>);

struct Session {
    workbook: Workbook,
    sheet: usize,
    /// Where `save` writes, and what was there when we last looked.
    file: Option<(ProjectPath, Option<files::Stamp>)>,
    /// Closing was refused once, and nothing else has been asked since.
    is_warned: bool,
}

impl Session {
    fn new(workbook: Workbook, file: Option<(ProjectPath, Option<files::Stamp>)>) -> Self {
        let sheet = workbook.sheets.iter().position(|sheet| !sheet.is_hidden).unwrap_or(0);
        Self { workbook, sheet, file, is_warned: false }
    }

    fn name(&self) -> &str {
        self.file.as_ref().map_or("the new workbook", |(path, _)| path.relative())
    }
}

/// What a command works on.
struct Desk<'a, 'b> {
    session: Option<Session>,
    context: &'a mut Context<'b>,
    /// The bytes that this command may show.
    room: usize,
}

impl Desk<'_, '_> {
    fn session(&mut self) -> Result<&mut Session, String> {
        self.session.as_mut().ok_or_else(no_workbook)
    }

    fn close(&mut self) -> Outcome {
        let Some(session) = &mut self.session else { return Ok("No workbook is open.".into()) };
        let name = session.name().to_string();
        if session.workbook.is_unsaved && !std::mem::replace(&mut session.is_warned, true) {
            let advice = "Run save first, or close again to discard them";
            return Err(format!("{name} has unsaved changes. {advice}").into());
        }
        let discarded = if session.workbook.is_unsaved { "; its unsaved changes were discarded" } else { "" };
        self.session = None;
        Ok(format!("Closed {name}{discarded}."))
    }

    fn run_line(&mut self, text: &str) -> Outcome {
        let (command, mut line) = script::parse(text, self.session.as_ref())?;
        if let Some(session) = self.session.as_mut().filter(|_| command.name() != "close") {
            session.is_warned = false;
        }
        let outcome = (command.run)(self, &mut line);
        let Err(Failure::Error(cause)) = outcome else { return outcome };
        let cause = cause.trim_end_matches(['.', '?']);
        Err(format!("{cause}.\nSyntax: {}\nExample: {}", command.syntax, command.example).into())
    }

    fn run_script(&mut self, script: &str) -> Outcome {
        let lines = script::split(script);
        if lines.len() > MAX_LINES {
            let advice = "for much data, write a CSV and import it";
            return Err(format!("a call holds at most {MAX_LINES} lines; {advice}").into());
        }
        let mut output = String::new();
        for (index, text) in lines.iter().enumerate() {
            if cancel::tick() {
                return Err(Failure::Cancelled);
            }
            self.room =
                self.context.output_limit.saturating_sub(output.len() + OUTPUT_MARGIN).max(OUTPUT_MARGIN);
            match self.run_line(text) {
                Ok(said) if said.is_empty() => {}
                Ok(said) => output = output + "\n" + &said,
                Err(Failure::Error(cause)) => {
                    let progress = match index {
                        0 => "",
                        _ if self.context.in_conversation => {
                            "\nThe lines before it are done; send only the rest again."
                        }
                        _ => "\nThe lines before it ran.",
                    };
                    let (number, text) = (index + 1, text::shorten(text, 80));
                    return Err(format!("line {number} ({text}): {cause}{progress}{output}").into());
                }
                Err(other) => return Err(other),
            }
        }
        if lines.is_empty() {
            return Err(format!("there is no command.\n{}", commands::help()).into());
        }
        let reminder = match self.session.as_ref().filter(|session| session.workbook.is_unsaved) {
            None => "",
            Some(_) if !self.context.in_conversation => {
                "\nThe unsaved changes are discarded: end the command with save FILE.xlsx"
            }
            Some(_) => "\nUnsaved until you run: save FILE.xlsx",
        };
        Ok(format!("OK{output}{reminder}"))
    }
}

fn no_workbook() -> String {
    "no workbook is open; start with open FILE.xlsx, import FILE.csv or new".into()
}

/// Lends the named session to `work`, and keeps whichever it leaves open.
fn with_session(
    arguments: &Arguments,
    context: &mut Context,
    work: &dyn Fn(&mut Desk) -> Outcome,
) -> Outcome {
    let name = arguments.optional_text("session").unwrap_or("default");
    let open = &mut context.state.workbooks.0;
    let session = open.iter().position(|(other, _)| other == name).map(|index| open.remove(index).1);
    if open.len() >= MAX_SESSIONS {
        let names = open.iter().map(|(name, _)| &**name).collect::<Vec<_>>().join(", ");
        return Err(format!("{MAX_SESSIONS} sessions are open; use or close one of {names}").into());
    }
    let mut desk = Desk { session, context, room: 0 };
    let outcome = work(&mut desk);
    desk.context.state.workbooks.0.extend(desk.session.map(|session| (name.into(), session)));
    outcome
}

fn excel_command(arguments: &Arguments, context: &mut Context) -> Outcome {
    with_session(arguments, context, &|desk| desk.run_script(arguments.text("command")))
}

fn close_excel(arguments: &Arguments, context: &mut Context) -> Outcome {
    with_session(arguments, context, &|desk| Ok(format!("OK: {}", desk.close()?)))
}

/// read_file's view of an `.xlsx` file.
pub fn text_view(path: &ProjectPath, context: &mut Context) -> Outcome {
    let workbook = files::load(context.gate, path)?;
    let mut view =
        format!("Workbook {path} (for excel_command: open {path}). Sheets: {}", workbook.list_sheets());
    let filled: Vec<usize> =
        (0..workbook.sheets.len()).filter(|&index| workbook.sheets[index].used().is_some()).collect();
    for (shown, &index) in filled.iter().enumerate() {
        let room = context.output_limit.saturating_sub(view.len() + OUTPUT_MARGIN);
        if room == 0 && shown > 0 {
            view += "\n\n[The other sheets are not shown; excel_command reads them.]";
            break;
        }
        let share = (room / (filled.len() - shown)).max(room.min(OUTPUT_MARGIN));
        view += &format!("\n\n{}", workbook.view(index, Range::ALL, share));
    }
    Ok(view)
}
