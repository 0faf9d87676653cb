//! CSV as people save it.

use super::{excel, part, rows};
use crate::support::Project;

#[track_caller]
fn imported(csv: impl AsRef<[u8]>, options: &str) -> Vec<String> {
    let project = Project::new();
    project.write("my data.csv", csv);
    rows(&project, &format!("import my data.csv {options}\nread"))
}

#[test]
fn every_way_of_saving_a_table_gives_the_same_cells() {
    let tabs = "\u{FEFF}day\tname\tsum\r\n15-Jan-26\tCafé\t1234.5\r\n03-Feb-26\tThé\t-2\r\n";
    let utf16: Vec<u8> = tabs.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for csv in [
        "day,name,sum\n2026-01-15,Café,1234.5\n2026-02-03,Thé,-2".as_bytes(),
        "day, name, sum\n1/15/2026, Café, \"$1,234.50\"\n2/3/2026, Thé, ($2.00)\n".as_bytes(),
        b"\r\nday;name;sum;\r\n15/01/26;Caf\xE9;1\xA0234,50 \x80;\r\n;;;\r\n\r\n03/02/26;Th\xE9;-2,00 \x80;\r\n",
        "sep=|\rday|name|sum\r15.01.2026|Café|1.234,5\r3 févr. 2026|Thé|−2\r".as_bytes(),
        "```csv\nday,name,sum\n2026-01-15,Café,1234.5\n2026-02-03,Thé,-2\n```\n".as_bytes(),
        &utf16,
    ] {
        let expected = ["1 | day | name | sum", "2 | 2026-01-15 | Café | 1234.5", "3 | 2026-02-03 | Thé | -2"];
        assert_eq!(imported(csv, ""), expected, "{}", String::from_utf8_lossy(csv));
    }
}

#[test]
fn an_assumed_encoding_is_named_and_can_be_overruled() {
    let project = Project::new();
    project.write("a.csv", b"a;b\n\xA4;1\n");
    excel(&project, "import a.csv").success().says("read as windows-1252").says("encoding=NAME");
    excel(&project, "import a.csv encoding=latin9\nread").success().says("2 | € | 1").never_says("read as");
    project.write("b.csv", b"a;b\rCaf\x8E;Th\x82\r");
    excel(&project, "import b.csv encoding=macintosh\nread").success().says("Café");
    excel(&project, "import b.csv encoding=cp850\nread").success().says("Thé");
    project.install("iconv", "#!/bin/sh\necho \"$2\"");
    excel(&project, "import a.csv encoding=shift_jis\nread").success().says("1 | cp932");
    excel(&project, "import a.csv encoding=--help").exits(1).says("not the name of a character set");
}

#[test]
fn text_and_identifiers_stay_text() {
    let csv = "zip,card,phone,note,version,kept\n01000,4111111111111111,+33612345678,=cmd|x,1.10,=\"12\"\n\
        75001,12,+33698765432,MARCH1,1.2.3,\"a\r\nb\"\n";
    let expected = [
        r#"2 | "01000" | "4111111111111111" | "+33612345678" | "=cmd\|x" | "1.10" | "12""#,
        r#"3 | "75001" | "12" | "+33698765432" | MARCH1 | "1.2.3" | a\nb"#,
    ];
    assert_eq!(imported(csv, "")[1..], expected);
    assert_eq!(imported("a,b\n1,2\n", "text=B")[1], "2 | 1 | \"2\"");

    let project = Project::with(&[("a.csv", "a\n=1+1\n <b>&\u{1}_x0041_\n")]);
    excel(&project, "import a.csv\nsave a.xlsx").success();
    let sheet = part(&project, "a.xlsx", "xl/worksheets/sheet1.xml");
    assert!(!sheet.contains("<f>") && sheet.contains("> &lt;b&gt;&amp;_x0001__x005F_x0041_<"), "{sheet}");
}

#[test]
fn what_reads_two_ways_follows_the_file_or_is_reported() {
    assert_eq!(imported("a\tb\n1.234\t2,5\n", "")[1], "2 | 1234 | 2.5");
    assert_eq!(imported("a,b\n01/02/2026,13/02/2026\n", "")[1], "2 | 2026-02-01 | 2026-02-13");
    assert_eq!(imported("a,b\n01/02/2026,x\n", "dates=mdy")[1], "2 | 2026-01-02 | x");
    assert_eq!(imported("a;b\n1.234;x\n", "decimal=,")[1], "2 | 1234 | x");
    for (csv, note, cell) in [
        ("a,b\n01/02/2026,x\n", "01/02/2026 is ambiguous and stays text", "| \"01/02/2026\" |"),
        ("a;b\n1.234;x\n", "1.234 is ambiguous and stays text", "| \"1.234\" |"),
        ("a;b\n01/02/2026;x\n", "was read with dates=dmy", "| 2026-02-01 |"),
        ("a;b\n1,234;x\n", "was read with decimal=,", "| 1.234 |"),
        ("a;b\n13/01/2026;x\n01/13/2026;x\n01/02/2026;x\n", "stays text", "| \"01/02/2026\" |"),
        ("a,b\nx,1\nTOTAL :,1\n", "Row 3 looks like a total", "| TOTAL : | 1"),
        ("a,b\nx,y,z\nu,v\n", "Row 2 has more fields than the header", "| y | z"),
        ("a,b\n1,x\n2,x\nabout 3,x\n", "A a (number; 1 as text, first A4)", "| about 3 |"),
    ] {
        excel(&Project::with(&[("a.csv", csv)]), "import a.csv\nread").success().says(note).says(cell);
    }
}

#[test]
fn title_rows_are_kept_and_the_header_is_found_below_them() {
    for title in ["Sales, by region\n\n", "Sales;;\nYear;2026;\n", "Made on:;2026-01-31\nBy;Accounts\n"] {
        let project =
            Project::with(&[("a.csv", &format!("{title}Region;Q1;Q2\nNorth;1,5;2\n\nSouth;3;4\n"))]);
        excel(&project, "import a.csv\nheader\nsave a.xlsx").success().says("header in row 3, then 2 rows");
        assert!(part(&project, "a.xlsx", "xl/worksheets/sheet1.xml").contains("<autoFilter ref=\"A3:C5\"/>"));
        excel(&project, "open a.xlsx\nset D2:D =B2+C2").exits(1).says("the data starts in row 4");
    }
    for csv in [";Q1;Q2\nNorth;a;b\n", "Region;2025;2026\nNorth;1;2\n", "a;b;c\n1;2;\n1;2;3\n"] {
        excel(&Project::with(&[("a.csv", csv)]), "import a.csv").success().says("header in row 1");
    }
}

#[test]
fn a_second_import_overwrites_nothing() {
    let project = Project::with(&[("a.csv", "x\n1\n"), ("b.csv", "y\n2\n")]);
    let script = "import a.csv\nimport b.csv\nimport b.csv sheet=Third\nimport a.csv at Third!C2\nsheets";
    excel(&project, script).success().says("Sheet1 (A1:A2), b (A1:A2), Third (A1:C3). Current: Third");
    excel(&project, &format!("{script}\nimport b.csv sheet=Third")).says("cells in A1:C3 are still there");
}

#[test]
fn a_csv_that_cannot_be_read_names_the_cause() {
    for (csv, cause) in [
        (String::new(), "holds no rows"),
        ("a,b\n1,\"2\n".into(), "line 2: a quote is opened"),
        ("PK\x03\x04\0\0".into(), "not a text file"),
        ("x".repeat(40_000), "A1 would pass Excel's limit"),
        ("x,".repeat(17_000), "16384 columns"),
    ] {
        excel(&Project::with(&[("a.csv", &csv)]), "import a.csv").exits(1).says(cause);
    }
}
