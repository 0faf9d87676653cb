//! What is written means in Excel what it seems to, and what is shown drops no meaning.

use super::{excel, part, python};
use crate::support::Project;

const SHEET: &str = "xl/worksheets/sheet1.xml";

#[test]
fn a_formula_that_spills_is_an_array_formula() {
    let project = Project::with(&[("a.csv", "k,n\na,1\nb,2\na,3\n")]);
    let script = "import a.csv\nset D2 =UNIQUE(A2:A4)\nset E2:E4 =B2:B4*2\nset F2:F3 =SUM(FILTER(B$2:B$4,A$2:A$4=A2))\nsave a.xlsx";
    excel(&project, script).success();
    let sheet = part(&project, "a.xlsx", SHEET);
    for stored in [
        r#"<c r="D2" cm="1"><f t="array" ref="D2">_xlfn.UNIQUE(A2:A4)</f>"#,
        r#"<f t="array" ref="E2:E4">B2:B4*2</f>"#,
        r#"<f t="array" ref="F3">SUM(_xlfn._xlws.FILTER(B$2:B$4,A$2:A$4=A3))</f>"#,
    ] {
        assert!(sheet.contains(stored), "no {stored} in {sheet}");
    }
    excel(&project, "open a.xlsx\nset G2 =SORT(B2:B4)\nsave").success();
    assert!(part(&project, "a.xlsx", "xl/metadata.xml").contains("XLDAPR"));
    assert_eq!(part(&project, "a.xlsx", "xl/metadata2.xml"), "");
    excel(&project, "open a.xlsx\nset E3 1").exits(1).says("E2:E4 is one array formula");
    excel(&project, "import a.csv\nset D2:D9 =SORT(A2:A9)\nclear D2:D9\nset D3 1").success();
}

#[test]
#[ignore = "needs openpyxl"]
fn a_table_grows_and_hidden_state_is_shown() {
    let project = Project::new();
    python(
        &project,
        "import openpyxl
from openpyxl.worksheet.table import Table, TableFormula
book = openpyxl.Workbook(); sheet = book.active
for row in [['k', 'n', 'twice'], ['a', 0.5, '=B2*2']]: sheet.append(row)
table = Table(displayName='T', ref='A1:C2'); table._initialise_columns(); sheet.add_table(table)
for column, name in zip(table.tableColumns, ['k', 'n', 'twice']): column.name = name
table.tableColumns[2].calculatedColumnFormula = TableFormula(attr_text='B2*2')
sheet.row_dimensions[2].hidden = sheet.column_dimensions['B'].hidden = True
sheet['B2'].number_format = '0%'; sheet['A2'].font = openpyxl.styles.Font(strike=True)
sheet['B2'].comment = openpyxl.comments.Comment('an estimate', 'me')
book.save('a.xlsx')",
    );
    let shown = excel(&project, "open a.xlsx\nread").success().says("row | A | B (hidden) | C");
    shown.says("\n2 (hidden) | a").says("[Struck out: A2]").says("as 0%: B2]").says("\"an estimate\": B2]");
    excel(&project, "open a.xlsx\nappend b | 2\nsave\nexport a.csv").success().says("hidden cells included");
    let script = "import openpyxl; sheet = openpyxl.load_workbook('a.xlsx').active; table = sheet.tables['T']
print(table.ref, table.autoFilter.ref, sheet['C3'].value)";
    assert_eq!(python(&project, script).trim(), "A1:C3 A1:C3 =B3*2");
}
