//! Workbooks that other programs wrote.

use super::{excel, part, python, rows};
use crate::support::{Project, json};

const RICH_TEXT: &str =
    "<x:is><x:r><x:rPr><x:b/></x:rPr><x:t>rich</x:t></x:r><x:r><x:t> text</x:t></x:r></x:is>";
const AFTER_THE_CELLS: &str = "<x:mergeCells><x:mergeCell ref=\"A6:B6\"/></x:mergeCells>\
    <x:dataValidations><x:dataValidation sqref=\"A2\" type=\"whole\"/></x:dataValidations>\
    <x:drawing r:id=\"rId1\"/><x:tableParts><x:tablePart r:id=\"rId2\"/></x:tableParts>\
    <x:extLst><x:ext uri=\"{1}\"><new:thing a='1'/></x:ext></x:extLst></x:worksheet>";

/// Writes `book.xlsx` with a prefixed sheet, 1904 dates, shared and array formulas, a table and a drawing.
fn project() -> Project {
    let base = "http://schemas.openxmlformats.org";
    let (main, links) =
        (format!("{base}/spreadsheetml/2006/main"), format!("{base}/officeDocument/2006/relationships"));
    let relationships = |targets: &[(&str, &str)]| {
        let line = |(index, (kind, target))| {
            format!("<Relationship Id=\"rId{index}\" Type=\"{links}/{kind}\" Target=\"{target}\"/>")
        };
        let lines: String = (1..).zip(targets.iter().copied()).map(line).collect();
        format!("<Relationships xmlns=\"{base}/package/2006/relationships\">{lines}</Relationships>")
    };
    let workbook = format!(
        r#"<workbook xmlns="{main}" xmlns:r="{links}"><workbookPr date1904="1"/><sheets>
        <sheet name="Data" sheetId="1" r:id="rId1"/><sheet name="Sums" sheetId="7" state="hidden" r:id="rId2"/>
        </sheets></workbook>"#
    );
    let data = format!(
        r#"<x:worksheet xmlns:x="{main}" xmlns:r="{links}" xmlns:new="urn:new"><x:cols>
        <x:col min="1" max="5" width="12.5" new:c="1"/></x:cols><x:sheetData>
        <x:row r="1" ht="30" new:r="1"><x:c r="A1" t="s"><x:v>0</x:v></x:c><x:c t="inlineStr">{RICH_TEXT}</x:c>
        <x:c s="1" new:m="1"><x:v>42735</x:v></x:c></x:row>
        <x:row r="2"><x:c r="A2"><x:v>1.1000000000000001</x:v></x:c>
        <x:c r="B2"><x:f t="shared" ref="B2:B4" si="0">A2*2</x:f><x:v>2.2</x:v></x:c>
        <x:c r="C2"><x:f t="array" ref="C2:C3">A2:A3</x:f><x:v>1.1</x:v></x:c></x:row>
        <x:row r="3"><x:c r="A3"><x:v>2</x:v></x:c><x:c r="B3"><x:f t="shared" si="0"/><x:v>4</x:v></x:c>
        <x:c r="C3"><x:v>2</x:v></x:c></x:row>
        <x:row r="4"><x:c r="A4"><x:v>3</x:v></x:c><x:c r="B4"><x:f t="shared" si="0"/><x:v>6</x:v></x:c></x:row>
        </x:sheetData>{AFTER_THE_CELLS}"#
    );
    let sums = format!(
        r#"<worksheet xmlns="{main}"><sheetData><row><c><f>B1+1</f><v>3.2</v></c><c><f>Data!B2</f><v>2.2</v></c>
        <c><f>Data!A4</f><v>3</v></c><c t="str"><f>named</f><v>old</v></c></row></sheetData></worksheet>"#
    );
    let styles = format!(
        r#"<styleSheet xmlns="{main}"><fonts><font><u/><name val="Arial"/></font></fonts><cellXfs><xf/>
        <xf numFmtId="14"><protection locked="0"/></xf></cellXfs><dxfs><dxf/></dxfs></styleSheet>"#
    );
    let parts = [
        ("worksheet", "worksheets/data.xml"),
        ("worksheet", "/xl/worksheets/sheet1.xml"),
        ("styles", "styles.xml"),
        ("sharedStrings", "texts.xml"),
        ("calcChain", "calcChain.xml"),
    ];
    let project = Project::with(&[
        ("b/[Content_Types].xml", "<Types><Override PartName=\"/xl/calcChain.xml\"/></Types>"),
        ("b/_rels/.rels", &relationships(&[("officeDocument", "xl/workbook.xml")])),
        ("b/xl/workbook.xml", &workbook),
        ("b/xl/_rels/workbook.xml.rels", &relationships(&parts)),
        ("b/xl/worksheets/data.xml", &data),
        (
            "b/xl/worksheets/_rels/data.xml.rels",
            &relationships(&[("drawing", "../art.xml"), ("table", "../table.xml")]),
        ),
        ("b/xl/worksheets/sheet1.xml", &sums),
        ("b/xl/styles.xml", &styles),
        ("b/xl/texts.xml", "<sst><si><t>R&amp;D</t><rPh><t>hint</t></rPh></si></sst>"),
        ("b/xl/calcChain.xml", "<calcChain/>"),
        ("b/xl/art.xml", "<wsDr><pic><cNvPr id=\"4\"/></pic></wsDr>"),
        ("b/xl/table.xml", "<table ref=\"H1:I3\"/>"),
        ("b/xl/unknown.bin", "not <xml"),
    ]);
    pack(&project);
    project
}

fn pack(project: &Project) {
    python(project, "import shutil; shutil.move(shutil.make_archive('book', 'zip', 'b'), 'book.xlsx')");
}

#[test]
fn read_file_shows_values_formulas_and_iso_dates() {
    let view = project().tool("read_file", json!({"path": "book.xlsx"})).success();
    view.says("Sheets: Data (A1:C4), Sums (A1:D1, hidden)")
        .says(
            "1 | R&D | rich text | 2021-01-01\n2 | 1.1 | 2.2 (=A2*2) | 1.1 (=A2:A3)\n3 | 2 | 4 (=A3*2) | 2\n",
        )
        .says("| old (=named)");
}

#[test]
fn an_edit_keeps_what_we_do_not_understand() {
    let project = project();
    excel(&project, "open book.xlsx\nbold C1\nwidth B 20\nchart bar A2:B4\nsheet More\nsave new.xlsx")
        .success();
    let part = |name: &str| part(&project, "new.xlsx", &format!("xl/{name}"));
    for name in ["unknown.bin", "texts.xml", "table.xml", "calcChain.xml", "worksheets/sheet1.xml"] {
        assert_eq!(part(name), project.read(&format!("b/xl/{name}")));
    }
    for (name, kept) in [
        ("worksheets/data.xml", RICH_TEXT),
        ("worksheets/data.xml", AFTER_THE_CELLS),
        ("worksheets/data.xml", r#"<x:row r="1" ht="30" new:r="1">"#),
        ("worksheets/data.xml", r#"<x:c r="C1" s="2" new:m="1">"#),
        ("worksheets/data.xml", r#"<x:col min="3" max="5" width="12.5" new:c="1"/>"#),
        ("worksheets/data.xml", "<x:v>1.1000000000000001</x:v>"),
        ("worksheets/data.xml", r#"<x:f t="shared" si="0"/><x:v>4</x:v>"#),
        ("styles.xml", r#"<font><b/><u/><name val="Arial"/></font>"#),
        ("styles.xml", r#"applyFont="1"><protection locked="0"/></xf></cellXfs><dxfs><dxf/>"#),
        ("art.xml", r#"<pic><cNvPr id="4"/></pic><xdr:oneCellAnchor"#),
        ("workbook.xml", r#"name="More" sheetId="8""#),
    ] {
        assert!(part(name).contains(kept), "no {kept} in {}", part(name));
    }
}

#[test]
fn a_change_drops_the_results_that_depend_on_it() {
    let project = project();
    excel(&project, "open book.xlsx\nset A2 10\nset C1 2021-01-02\nsave").success();
    let expected = [
        "1 | R&D | rich text | 2021-01-02",
        "2 | 10 | =A2*2 (not computed) | =A2:A3 (not computed)",
        "3 | 2 | 4 (=A3*2) | (not computed)",
        "4 | 3 | 6 (=A4*2)",
        "1 | =B1+1 (not computed) | =Data!B2 (not computed) | 3 (=Data!A4) | =named (not computed)",
    ];
    assert_eq!(rows(&project, "open book.xlsx\nread\nread Sums A1:D1"), expected);
    assert!(part(&project, "book.xlsx", "xl/workbook.xml").contains("fullCalcOnLoad=\"1\""));
    for name in ["xl/calcChain.xml", "[Content_Types].xml", "xl/_rels/workbook.xml.rels"] {
        assert!(!part(&project, "book.xlsx", name).contains("calcChain"), "{name}");
    }
}

#[test]
fn overwriting_a_shared_formula_leaves_the_others_theirs() {
    let project = project();
    excel(&project, "open book.xlsx\nset B2 0\nsave").success();
    assert!(part(&project, "book.xlsx", "xl/worksheets/data.xml").contains("<x:f>A4*2</x:f><x:v>6</x:v>"));
}

#[test]
fn changes_that_excel_would_call_damage_are_refused() {
    let project = project();
    for (cell, cause) in [
        ("C3", "array formula"),
        ("H1", "header of an Excel table"),
        ("B6", "value is in A6"),
        ("A6:B6", "value is in A6"),
    ] {
        excel(&project, &format!("open book.xlsx\nset {cell} 1")).exits(1).says(cause);
    }
    excel(&project, "open book.xlsx\nclear C2:C3\nset C3 1\nset A6 title\nclear A6:B6").success();
    project.write("a.csv", "a,b\n");
    excel(&project, "open book.xlsx\nimport a.csv at A6").exits(1).says("value is in A6");
}

#[test]
fn a_file_that_cannot_be_read_names_the_cause() {
    let project = project();
    let refused = |cause: &str| project.tool("read_file", json!({"path": "book.xlsx"})).exits(1).says(cause);
    let whole = project.bytes("book.xlsx");
    let encrypted = [
        b"\xD0\xCF\x11\xE0".to_vec(),
        "EncryptedPackage".encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for (bytes, cause) in [
        (&whole[..whole.len() / 2], "cut short"),
        (&encrypted.concat(), "password"),
        (&encrypted[0], "old .xls"),
        (b"a,b\n1,2\n", "use import"),
    ] {
        project.write("book.xlsx", bytes);
        refused(cause);
    }
    for (sheet, cause) in [
        ("<worksheet><sheetData><row>".to_string(), "sheet Data: the XML is malformed"),
        ("<!DOCTYPE a [<!ENTITY b 'c'>]><worksheet/>".into(), "malformed"),
        ("<a>".repeat(5000), "nested deeper"),
        ("<worksheet><sheetData><row r='9999999'/></sheetData></worksheet>".into(), "no row 9999999"),
    ] {
        project.write("b/xl/worksheets/data.xml", sheet);
        pack(&project);
        refused(cause);
    }
    python(
        &project,
        "import zipfile\nwith zipfile.ZipFile('book.xlsx', 'w') as z:\n z.writestr('_rels/.rels', 'x')\n z.filelist[0].file_size = 1 << 30",
    );
    refused("limit of 512 MiB");
}

#[test]
#[ignore = "needs openpyxl"]
fn openpyxl_finds_its_own_features_after_our_edit() {
    let project = Project::new();
    let make = "import openpyxl
from openpyxl.comments import Comment
book = openpyxl.Workbook(); sheet = book.active
sheet.append(['a', 'b']); sheet.append([1, '=A2*2']); sheet.merge_cells('D1:E1')
sheet['A1'].comment = Comment('note', 'me'); sheet['A2'].number_format = '0.000'
sheet['B1'].hyperlink = 'https://example.org/'; book.save('a.xlsx')";
    python(&project, make);
    excel(&project, "open a.xlsx\nset A2 5\nfill A2 yellow\nfilter A1:B2\nchart line A1:B2\nread\nsave")
        .success()
        .says("=A2*2 (not computed)");
    let check = "import openpyxl
sheet = openpyxl.load_workbook('a.xlsx').active; cell = sheet['A2']
print(cell.value, cell.number_format, cell.fill.fgColor.rgb, sheet['A1'].comment.text, sheet.merged_cells,
      sheet['B1'].hyperlink.target, len(sheet._charts))";
    assert_eq!(python(&project, check), "5 0.000 FFFFFF00 note D1:E1 https://example.org/ 1\n");
}
