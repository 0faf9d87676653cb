//! A script as lines, and the command that each means.

use super::Session;
use super::commands::{self, COMMANDS, Command};
use super::line::{Line, find_bare, locate};
use super::xlsx::range::Corner;
use crate::text;
use crate::text::words::is_among;

/// Words that may stand before a command's name: `add chart`, `set column width`.
const LEADING: &str = "add new create set list select use insert apply make number column show font auto";

/// `B2 = 5` or `B2: 5`.
fn is_assignment(text: &str) -> bool {
    text.split_once(['=', ':']).is_some_and(|(cell, _)| Corner::is_address(cell.trim()))
}

/// The length of a `;`, `&&` or written-out `\n` that another command follows. An assignment counts only
/// after one, since `Q1: good` may be part of a text.
fn joint(text: &str, after_assignment: bool) -> Option<usize> {
    let joint = [";", "&&", "\\n"].into_iter().find(|joint| text.starts_with(joint))?;
    let rest = text[joint.len()..].trim_start();
    let next = rest.split([' ', ';', '(', '\\']).next()?;
    let is_command = COMMANDS.iter().any(|command| command.name() == next);
    (is_command || after_assignment && is_assignment(rest)).then_some(joint.len())
}

/// The commands of a script, without comments, code fences and list marks.
pub fn split(script: &str) -> Vec<&str> {
    let mut lines = Vec::new();
    for line in script.lines() {
        let line = line.trim();
        let unnumbered = line.trim_start_matches(|letter: char| letter.is_ascii_digit());
        let mut rest =
            [". ", ") ", "- ", "* "].iter().find_map(|mark| unnumbered.strip_prefix(mark)).unwrap_or(line);
        if rest.starts_with('#') || rest.starts_with("//") || rest.starts_with("```") {
            continue;
        }
        if rest.starts_with('`') {
            rest = rest.trim_matches('`');
        }
        let assigns = is_assignment(rest);
        while let Some(end) = find_bare(rest, &|text| joint(text, assigns).is_some()) {
            lines.push(rest[..end].trim());
            rest = &rest[end + joint(&rest[end..], assigns).unwrap_or(1)..];
        }
        lines.push(rest.trim());
    }
    lines.retain(|line| !line.is_empty());
    lines
}

/// Whether `set Width 5` fills a column of that name. In `set width B 5`, cells and a width follow instead.
fn fills_a_column(session: &Session, arguments: &str) -> bool {
    let (target, value) = Line::new(arguments).assignment();
    let names_cells = |word: &str| matches!(locate(session, word), Ok(Some(_)));
    session.workbook.column_named(session.sheet, target).is_some()
        && !value.split_once(' ').is_some_and(|(first, _)| names_cells(first))
}

pub fn parse<'a>(whole: &'a str, session: Option<&Session>) -> Result<(&'static Command, Line<'a>), String> {
    let verb = |text: &'a str| {
        let (word, rest) =
            text.split_at(text.find([' ', '\t', '_', '-', '(', ':', ';']).unwrap_or(text.len()));
        (word, rest.strip_prefix(['_', '-', ':', ';']).unwrap_or(rest).trim_start())
    };
    let (mut name, mut text) = verb(whole);
    let mut after = (name, text);
    let is_plain_set =
        name.eq_ignore_ascii_case("set") && session.is_some_and(|open| fills_a_column(open, text));
    while !is_plain_set && is_among(&after.0.to_ascii_lowercase(), LEADING) {
        // `new sheet_list.xlsx` names a file.
        if after.1.contains(".xls") && is_among(&after.0.to_ascii_lowercase(), "new create") {
            break;
        }
        after = verb(after.1);
        if commands::find(after.0).is_some() {
            (name, text) = after;
        }
    }
    if is_assignment(whole) {
        (name, text) = ("set", whole);
    } else if is_among(&name.to_ascii_lowercase(), "bar line") {
        (name, text) = ("chart", whole);
    }
    // `import_csv("a.csv");`, but not `append (12)`, which is a negative number.
    let is_call = whole.split_once('(').is_some_and(|(head, _)| !head.contains([' ', '=', ':']));
    if is_call && let Some((_, arguments)) = text.split_once('(') {
        text = arguments.trim_end_matches(';').strip_suffix(')').unwrap_or(arguments).trim();
    }
    let command = commands::find(name).ok_or_else(|| {
        let nearest = text::nearest(name, COMMANDS.iter().map(Command::name)).and_then(commands::find);
        let hint = nearest.map(|command| format!(" Did you mean: {}", command.example)).unwrap_or_default();
        format!("unknown command; this is not PowerShell or Python.{hint}\n{}", commands::help())
    })?;
    Ok((command, Line::new(text)))
}

#[cfg(test)]
mod tests {
    use super::super::Workbook;
    use super::*;

    #[test]
    fn splits_commands_but_not_values() {
        let script =
            "```\n# plan\n1. new; set A1 =SI(B1;\"a; save\";2) && bold A1\\nsave x\n- set A2 a; Q1: b\n```";
        assert_eq!(
            split(script),
            ["new", "set A1 =SI(B1;\"a; save\";2)", "bold A1", "save x", "set A2 a; Q1: b"]
        );
    }

    #[test]
    fn finds_the_command_behind_other_wordings() {
        for (text, name, rest) in [
            ("OPEN a.xlsx;", "open", "a.xlsx"),
            ("import_csv(\"a.csv\")", "import", "\"a.csv\""),
            ("add sheet Q1 sales", "sheet", "Q1 sales"),
            ("list_sheets", "sheets", ""),
            ("set column width A 20", "width", "A 20"),
            ("new sheet_list.xlsx", "new", "sheet_list.xlsx"),
            ("B2 = 5", "set", "B2 = 5"),
            ("bar chart A B", "chart", "bar chart A B"),
        ] {
            let (command, line) = parse(text, None).unwrap();
            assert_eq!((command.name(), line.text), (name, rest));
        }
    }

    #[test]
    fn survives_damage() {
        let session = Session::new(Workbook::new().unwrap(), None);
        let script = "import \"a b.csv\" sep=; at 'S 1'!B2; add chart bar A title: \"x\"\nset(A1, 'l''été' | =F(\"|\"))";
        crate::formats::mutation::each(&[script.as_bytes()], 2000, |bytes| {
            for (_, mut line) in split(&String::from_utf8_lossy(bytes))
                .into_iter()
                .flat_map(|text| parse(text, Some(&session)))
            {
                let _ = (line.assignment(), line.option("sep at"), line.tail("title"), line.file());
                let _ = (line.place(&session), line.finish());
            }
        });
    }
}
