//! excel_command, close_excel and read_file on workbooks.

mod existing;
mod import;
mod meaning;

use crate::files::converse;
use crate::support::{Project, Run, Value, json, run};

const SALES: &str = "Date;Produit;Quantité;Prix\n15/01/2026;Café;1 200;4,50 €\n02/02/2026;Thé;85;6,20 €\n";
const REPORT: &str = "import ventes.csv\nset E1 Total\nset E2:E =C2*D2\nformat E euro\nheader\nborder A:E\n\
    chart bar B E title \"Ventes & marges\"\nchart line Date Quantité at G30\nwidth B 25\n\
    append Total | | =SOMME(C2:C) | | =SUM(E2:E)\nsave rapport.xlsx";

fn excel(project: &Project, script: &str) -> Run {
    project.tool("excel_command", json!({"command": script}))
}

fn step(script: &str) -> (&'static str, Value) {
    ("excel_command", json!({"command": script}))
}

/// The rows that a script's `read` shows.
#[track_caller]
fn rows(project: &Project, script: &str) -> Vec<String> {
    let output = excel(project, script).success().stdout;
    output
        .lines()
        .filter(|line| line.starts_with(|first: char| first.is_ascii_digit()))
        .map(Into::into)
        .collect()
}

fn python(project: &Project, script: &str) -> String {
    run(project.program("python3").env("PYTHONUTF8", "1").args(["-c", script])).success().stdout
}

/// One part of a workbook, after checking that all of its XML is well formed.
fn part(project: &Project, file: &str, name: &str) -> String {
    let script = format!(
        "import zipfile, xml.dom.minidom as dom\nbook = zipfile.ZipFile('{file}')\n\
         for name in book.namelist():\n if name.endswith(('.xml', '.rels')): dom.parseString(book.read(name))\n\
         print(book.read('{name}').decode() if '{name}' in book.namelist() else '', end='')"
    );
    python(project, &script)
}

#[test]
fn a_french_csv_becomes_a_report() {
    let project = Project::with(&[("ventes.csv", SALES)]);
    excel(&project, REPORT).success().says("Saved rapport.xlsx").never_says("nsaved");
    let view = project.tool("read_file", json!({"path": "rapport.xlsx"})).success();
    view.says("2 | 2026-01-15 | Café | 1200 | 4.5 | =C2*D2 (not computed)")
        .says("3 | 2026-02-02 | Thé | 85 | 6.2 | =C3*D3 (not computed)")
        .says("4 | Total | | =SUM(C2:C3) (not computed)");
    let sheet = part(&project, "rapport.xlsx", "xl/worksheets/sheet1.xml");
    assert!(sheet.contains("state=\"frozen\"") && sheet.contains("<autoFilter ref=\"A1:E3\"/>"), "{sheet}");
    let chart = part(&project, "rapport.xlsx", "xl/charts/chart1.xml");
    assert!(["!$E$1<", "!$B$2:$B$3<", "!$E$2:$E$3<"].iter().all(|cells| chart.contains(cells)), "{chart}");
    assert!(part(&project, "rapport.xlsx", "xl/charts/chart2.xml").contains("formatCode=\"yyyy-mm-dd\""));
}

#[test]
fn a_title_without_quotes_keeps_its_commas() {
    let project = Project::with(&[("ventes.csv", SALES)]);
    excel(&project, "import ventes.csv\nchart bar B, C, title North, south , and west\nsave a.xlsx")
        .success();
    let chart = part(&project, "a.xlsx", "xl/charts/chart1.xml");
    assert!(chart.contains(">North, south , and west<"), "{chart}");
}

#[test]
fn a_column_may_have_the_name_of_a_command() {
    let project = Project::with(&[("a.csv", "Item,Width,Size,Color\nbox,1,2,blue\n")]);
    let script =
        "import a.csv\nset Width 5\nset Size M\nset Color dark red\nset width Item 33\nread\nsave a.xlsx";
    assert_eq!(rows(&project, script)[1], "2 | box | 5 | M | dark red");
    let sheet = part(&project, "a.xlsx", "xl/worksheets/sheet1.xml");
    assert!(sheet.contains("width=\"33"), "{sheet}");
}

#[test]
#[ignore = "needs openpyxl"]
fn openpyxl_reads_what_we_write() {
    let project = Project::with(&[("ventes.csv", SALES)]);
    excel(&project, &format!("{REPORT}\nsheet Notes\nset A1 \"=007\" | true | 14:30 | a<b\nsave")).success();
    let script = "import openpyxl
book = openpyxl.load_workbook('rapport.xlsx'); sheet = book.active; head = sheet['A1']
print([str(cell.value) for cell in sheet[2]], sheet['E2'].number_format)
print(head.font.b, head.fill.fgColor.rgb, head.border.top.style, sheet.freeze_panes, sheet.auto_filter.ref)
print(sheet.column_dimensions['B'].width, [type(chart).__name__ for chart in sheet._charts])
print([(str(cell.value), cell.data_type) for cell in book['Notes'][1]])";
    let expected = "['2026-01-15 00:00:00', 'Café', '1200', '4.5', '=C2*D2'] #,##0.00\" €\"
True FF1F4E78 thin A2 A1:E3
25.0 ['BarChart', 'LineChart']
[('=007', 's'), ('True', 'b'), ('14:30:00', 'd'), ('a<b', 's')]\n";
    assert_eq!(python(&project, script), expected);
}

#[test]
fn values_are_understood_however_a_model_words_the_line() {
    let project = Project::new();
    let script = "```\n1. create workbook\n2. add sheet \"Q1 sales\"\nset_cell A1 Name | l'été | \"a | b\"\n\
        set A2:C2 [\"x\", 2, 3.5]\nA3 = 5; B3: 12,5\nset(C3, \"007\")\nset A4=A3*2\nset C4 to 7\nset 'Q1 sales'!B4 = Total\n\
        add row y, 2026-03-09, 15%\nformat A1:C1 bold\nfill header light blue\nset column width A:B 20\n\
        freeze header row\nautofit\nread range A1:C9\n```";
    let expected = [
        "1 | Name | l'été | a \\| b",
        "2 | x | 2 | 3.5",
        "3 | 5 | 12.5 | \"007\"",
        "4 | =A3*2 (not computed) | Total | 7",
        "5 | y | 2026-03-09 | 0.15",
    ];
    assert_eq!(rows(&project, script), expected);
    excel(&project, "new\nset A1 \"=SUM(B:B)\"").success().says("a formula takes no quotes");
}

#[test]
fn a_value_is_not_taken_for_wording() {
    let project = Project::with(&[("ventes.csv", SALES)]);
    let script = "new\nappend (12) | (13)\n`set A2 x`\nset B2 use `ls`\nset A3 = A1&B1\nread";
    assert_eq!(rows(&project, script), ["1 | -12 | -13", "2 | x | use `ls`", "3 | =A1&B1 (not computed)"]);
    excel(&project, "new\nset A1 \"a\" and \"b\"\nread").says(r#""a" and "b""#);
    excel(&project, "new\nsheet \"new hires\"\nsheet x\nsheet new hires\nsheets").says("Current: new hires");
    let other = "import ventes.csv\nsheet Other\nchart bar Sheet1!B1:B3";
    excel(&project, &format!("{other} Prix")).success();
    excel(&project, &format!("{other} Other!C1:C3")).exits(1).says("from one sheet");
}

#[test]
fn every_error_shows_the_right_syntax_and_writes_nothing() {
    let project = Project::with(&[("ventes.csv", SALES)]);
    for (line, cause, syntax) in [
        ("$ws.Cells.Item(1,1) = 5", "unknown command", "set RANGE VALUE"),
        ("frmat A1 euro", "Did you mean: format", "format RANGE"),
        ("set A0 5", "cell is missing", "set RANGE VALUE"),
        ("set Sheet1 A1 5", "cell is missing", "set RANGE VALUE"),
        ("set A1", "value is missing", "set RANGE VALUE"),
        ("set A1 =SUM(B1", "unfinished", "set RANGE VALUE"),
        ("set C9 =SUM(C:C)", "its own cell", "set RANGE VALUE"),
        ("set E2:E =Quantité*Prix", "Quantité is not a cell", "set RANGE VALUE"),
        ("set E2 =C2 x D2", "lacks an operator", "set RANGE VALUE"),
        ("set A1 =Other!A1", "no sheet Other", "set RANGE VALUE"),
        ("set A1 01/02/2026", "reads two ways", "set RANGE VALUE"),
        ("set A1:B1 1 | 2 | 3", "2 cells, for 3 values", "set RANGE VALUE"),
        ("set A1:Z999999 1", "limit of 2000000 cells", "set RANGE VALUE"),
        ("set XFD1 1 | 2", "edge of the sheet", "set RANGE VALUE"),
        ("format A1 pretty", "not a number format", "format RANGE integer|"),
        ("fill A1 mauve", "lightblue", "fill RANGE COLOR"),
        ("bold A1 very", "very is not understood", "bold RANGE [off]"),
        ("width A 999", "from 1 to 255", "width COLUMNS"),
        ("chart pie B C", "no pie chart", "chart bar|line"),
        ("chart bar A B", "no numbers", "chart bar|line"),
        ("set E2 =C2=>1", "misplaced >", "set RANGE VALUE"),
        ("sheet a/b", "none of", "sheet NAME"),
        ("save", "no file name", "save [FILE.xlsx]"),
        ("save a.pdf", "must end in .xlsx", "save [FILE.xlsx]"),
        ("import vente.csv", "ventes.csv", "import FILE.csv"),
        ("new other.xlsx", "unsaved changes", "new [FILE.xlsx]"),
    ] {
        let script = format!("import ventes.csv\n{line}\nsave out.xlsx");
        excel(&project, &script).exits(1).says("line 2").says(cause).says(syntax);
    }
    assert_eq!(project.snapshot().len(), 1);
    excel(&project, "read A1").exits(1).says("no workbook is open");
    excel(&project, "help").success().says("chart bar|line RANGE");
}

#[test]
fn only_saving_and_exporting_ask() {
    let project = Project::with(&[("ventes.csv", SALES)]);
    let attempt =
        |flags: &[&str], script: &str| project.tool_with(flags, "excel_command", json!({"command": script}));
    for flags in [&[][..], &["--read-only"]] {
        attempt(flags, "import ventes.csv\nbold 1\nread").success().says("Café").says("unsaved changes");
        attempt(flags, "import ventes.csv\nsave a.xlsx").exits(1);
        attempt(flags, "import ventes.csv\nexport a.csv").exits(1);
    }
    attempt(&["--dry-run"], "import ventes.csv\nsave a.xlsx").says("Save a.xlsx");
    attempt(&["--yes"], "import ventes.csv\nsave ../a.xlsx").exits(1);
    assert!(project.snapshot().len() == 1 && !project.exists("../a.xlsx"));
}

#[test]
fn sessions_last_between_calls_and_closing_warns_of_unsaved_changes() {
    let project = Project::new();
    let other = |script: &str| ("excel_command", json!({"command": script, "session": "other"}));
    let steps = [
        step("new a.xlsx\nset A1 first"),
        other("new\nset A1 second"),
        ("close_excel", json!({})),
        step("open a.xlsx\nread\nsave"),
        ("close_excel", json!({"session": "default"})),
        other("close"),
        ("close_excel", json!({"session": "other"})),
        step("read"),
    ];
    let expected = [
        "Unsaved until you run: save",
        "OK",
        "Error: a.xlsx has unsaved changes",
        "1 | first\nSaved a.xlsx",
        "OK: Closed a.xlsx.",
        "has unsaved changes",
        "its unsaved changes were discarded",
        "no workbook is open",
    ];
    for (result, expected) in converse(&project, &["--yes"], &steps).iter().zip(expected) {
        assert!(result.contains(expected), "no {expected:?} in {result:?}");
    }
}

#[test]
fn a_file_that_changed_meanwhile_is_not_overwritten() {
    let project = Project::new();
    let steps =
        [step("new a.xlsx\nset A1 1\nsave"), ("sh", json!({"cmd": "echo theirs > a.xlsx"})), step("save")];
    assert!(converse(&project, &["--yes"], &steps)[2].contains("changed on disk"));
    assert_eq!(project.read("a.xlsx"), "theirs\n");
}

#[test]
fn an_export_keeps_text_as_text() {
    let project =
        Project::with(&[("in.csv", "a,b,c\n=cmd|x,-1.5,007\n@SUM(1),2,\"x;=y \"\"z\"\"\"\n+é,3,-\n")]);
    excel(&project, "import in.csv\nset D1 =B2*2\nexport out.csv\nexport A2:B2 to fr.csv sep=;")
        .success()
        .says("1 formula");
    let expected = "\u{FEFF}a,b,c,'=B2*2 (not computed)\r\n'=cmd|x,-1.5,007,\r\n\
        '@SUM(1),2,\"x;=y \"\"z\"\"\",\r\n'+é,3,-,\r\n";
    assert_eq!(project.read("out.csv"), expected);
    assert_eq!(project.read("fr.csv"), "'=cmd|x;-1,5\r\n");
}

#[test]
fn a_long_read_stops_at_a_row_and_says_how_to_go_on() {
    let project = Project::new();
    let output =
        excel(&project, "new\nset A1:C20000 some text\nread").success().never_says("bytes cut").stdout;
    let (shown, hint) = output.split_once("\n[More with excel_command: read 'Sheet1'!A").unwrap();
    let last: u32 = shown.lines().last().unwrap().split(' ').next().unwrap().parse().unwrap();
    assert!(hint.starts_with(&format!("{}:C20000]", last + 1)), "{hint}");
}
