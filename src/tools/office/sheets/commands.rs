//! The command table, from which dispatch, help and the syntax in errors all come.

use super::line::Line;
use super::{Desk, cells, files, looks};
use crate::tools::Outcome;

pub struct Command {
    /// It starts with the command's name.
    pub syntax: &'static str,
    pub example: &'static str,
    /// Other names that people and models try.
    aliases: &'static str,
    pub run: fn(&mut Desk, &mut Line) -> Outcome,
}

const fn command(
    syntax: &'static str,
    example: &'static str,
    aliases: &'static str,
    run: fn(&mut Desk, &mut Line) -> Outcome,
) -> Command {
    Command { syntax, example, aliases, run }
}

pub const COMMANDS: &[Command] = &[
    command("open FILE.xlsx", "open report.xlsx", "load", files::open),
    command("new [FILE.xlsx]", "new report.xlsx", "create", files::new),
    command(
        "import FILE.csv [at CELL] [sheet=NAME] [sep=;] [decimal=,] [dates=dmy|mdy] [text=A,C] [encoding=cp1251]",
        "import sales.csv",
        "",
        files::import,
    ),
    command("export FILE.csv [RANGE] [sep=;]", "export totals.csv A1:C9", "", files::export),
    command("sheets", "sheets", "list worksheets", cells::sheets),
    command("sheet NAME", "sheet Summary", "worksheet addsheet select use", cells::sheet),
    command("read [RANGE]", "read A1:D20", "get show print view", cells::read),
    command("set RANGE VALUE [| VALUE...]", "set D2:D =B2*C2", "write put formula value", cells::set),
    command("append VALUE [| VALUE...]", "append Total | | =SUM(C2:C)", "row add", cells::append),
    command("clear RANGE", "clear B2:B9", "", cells::clear),
    command(
        "format RANGE integer|decimal|percent|euro|dollar|date|datetime|time|text|CODE",
        "format C:D #,##0.00",
        "numfmt numberformat style",
        looks::format,
    ),
    command("bold RANGE [off]", "bold A1:D1", "", looks::bold),
    command("italic RANGE [off]", "italic A2", "", looks::italic),
    command("size RANGE POINTS", "size A1 16", "fontsize", looks::size),
    command("fill RANGE COLOR", "fill A1:D1 lightblue", "background bg", looks::fill),
    command("color RANGE COLOR", "color A1:D1 #1F4E78", "colour fontcolor", looks::color),
    command("align RANGE left|center|right", "align B center", "", looks::align),
    command("border RANGE [thin|medium|thick|none]", "border A1:D9", "borders", looks::border),
    command("width COLUMNS [NUMBER|auto]", "width A:C 18", "widths autofit colwidth", looks::width),
    command("freeze [ROWS|CELL|off]", "freeze 1", "", looks::freeze),
    command("filter [RANGE|off]", "filter A1:D9", "autofilter filters", looks::filter),
    command("header [RANGE]", "header", "", looks::header),
    command(
        "chart bar|line RANGE... [at CELL] [title TEXT]",
        "chart bar A C title Sales",
        "graph plot",
        looks::chart,
    ),
    command("save [FILE.xlsx]", "save report.xlsx", "saveas", files::save),
    command("close", "close", "quit exit", |desk, _| desk.close()),
    command("help", "help", "?", |_, _| Ok(help())),
];

impl Command {
    pub fn name(&self) -> &'static str {
        self.syntax.split(' ').next().unwrap_or_default()
    }
}

pub fn find(word: &str) -> Option<&'static Command> {
    let is_word = |name: &str| !name.is_empty() && name.eq_ignore_ascii_case(word);
    COMMANDS.iter().find(|command| is_word(command.name()) || command.aliases.split(' ').any(is_word))
}

pub fn help() -> String {
    let lines: Vec<&str> = COMMANDS.iter().map(|command| command.syntax).collect();
    format!(
        "Commands, one a line:\n{}\nRANGE is B2, A1:D9, C:E, 1:3, E2:E (to the last row), Sheet2!A1 or a column's \
         header. VALUE is a text, 12.5, 2026-03-09 or =SUM(B2:B9).",
        lines.join("\n")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_in_the_manual_and_its_example_calls_it() {
        for command in COMMANDS {
            assert!(
                include_str!("../../../manual/spreadsheets.md").contains(&format!("`{}", command.name()))
            );
            assert_eq!(super::super::script::parse(command.example, None).unwrap().0.name(), command.name());
        }
    }
}
