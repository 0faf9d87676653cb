//! Excel workbooks: opening, adding sheets and saving. What we do not understand is kept as it was.

mod arrays;
mod chart;
mod dates;
mod edit;
mod formula;
mod functions;
pub mod import;
mod layout;
mod package;
pub mod range;
mod sheet;
pub mod styles;
pub mod typed;
pub mod value;
mod view;

pub use chart::Chart;
pub use edit::CellInput;

use self::package::{Package, Relationship, SCHEMAS};
use self::sheet::{MAX_CELLS, Sheet, Table, range_of};
use self::styles::Styles;
use super::xml;
use crate::formats::zip;

const MAX_SHEETS: usize = 2000;
/// The schema's order of a workbook's children, as far as the last that we add.
const WORKBOOK_ORDER: &str = "fileVersion fileSharing workbookPr workbookProtection bookViews sheets \
    functionGroups externalReferences definedNames calcPr";
/// How the container of encrypted and pre-2007 workbooks starts.
const COMPOUND_FILE: &[u8] = b"\xD0\xCF\x11\xE0";

pub struct Workbook {
    pub sheets: Vec<Sheet>,
    pub is_unsaved: bool,
    /// The number of the day 1970-01-01.
    pub epoch: i64,
    package: Package,
    part: String,
    styles: Styles,
    styles_part: String,
    shared_texts: Vec<String>,
    /// The file asked to be computed on opening, so a stored 0 may be no result.
    has_placeholders: bool,
    /// The file defines names that a formula may use.
    has_names: bool,
    /// For each sheet, what changed since stale results were last dropped.
    changes: Vec<edit::Changes>,
}

fn part_of_kind(relationships: &[Relationship], kind: &str) -> Option<String> {
    relationships.iter().find(|found| found.kind == kind).map(|found| found.part.clone())
}

fn check_sheet_name(name: &str) -> Result<(), String> {
    let is_forbidden = |letter: char| letter.is_control() || "[]:*?/\\".contains(letter);
    let fits = (1..=31).contains(&name.encode_utf16().count());
    if fits && !name.contains(is_forbidden) && name.trim_matches('\'') == name {
        return Ok(());
    }
    Err("a sheet's name has 1 to 31 characters, none of []:*?/\\, and no ' at either end".into())
}

impl Workbook {
    /// With one empty sheet.
    pub fn new() -> Result<Self, String> {
        let mut package = Package::new()?;
        let markup = format!(
            "<workbook xmlns=\"{SCHEMAS}/spreadsheetml/2006/main\"><bookViews><workbookView/></bookViews></workbook>"
        );
        package.add("", &package::WORKBOOK, &markup)?;
        let mut workbook = Self::load(package)?;
        workbook.add_sheet("Sheet1")?;
        workbook.is_unsaved = false;
        Ok(workbook)
    }

    pub fn open(bytes: Vec<u8>) -> Result<Self, String> {
        if bytes.starts_with(COMPOUND_FILE) {
            let stream: Vec<u8> = "EncryptedPackage".bytes().flat_map(|byte| [byte, 0]).collect();
            return Err(match bytes.windows(stream.len()).any(|window| window == stream) {
                true => "it is encrypted (password-protected); save a copy without the password",
                false => "it is in the old .xls format, or password-protected; save a copy as a plain .xlsx",
            }
            .into());
        }
        if !bytes.starts_with(b"PK") {
            return Err("it is not an .xlsx workbook; if it is a CSV, use import".into());
        }
        let workbook = Self::load(Package::open(bytes)?)?;
        if workbook.sheets.is_empty() { Err("it has no sheets".into()) } else { Ok(workbook) }
    }

    fn load(mut package: Package) -> Result<Self, String> {
        const OTHER_FORMAT: &str = "it is not an .xlsx workbook; save a copy in that format";
        let part = part_of_kind(&package.relationships("")?, "officeDocument");
        let part = part.filter(|part| !part.ends_with(".bin")).ok_or(OTHER_FORMAT)?;
        let root = Some(package.read(&part)?).filter(|root| root.is("workbook")).ok_or(OTHER_FORMAT)?;
        let relationships = package.relationships(&part)?;
        let styles_part = match part_of_kind(&relationships, "styles") {
            Some(found) => found,
            None => package.add(&part, &package::STYLES, &styles::template())?.part,
        };
        let mut shared_texts = Vec::new();
        if let Some(texts) = part_of_kind(&relationships, "sharedStrings").filter(|texts| package.has(texts))
        {
            let read = xml::parse_streaming(&package.text(&texts)?, "sst", &mut |item| {
                if item.is("si") {
                    shared_texts.push(sheet::rich_text(&item));
                }
                if shared_texts.len() > MAX_CELLS { Err(sheet::too_many_cells()) } else { Ok(()) }
            });
            read.map_err(|cause| format!("{texts}: {cause}"))?;
        }
        let flag = |child, name| root.child(child).is_some_and(|child| child.is_true(name));
        let mut workbook = Self {
            sheets: Vec::new(),
            is_unsaved: false,
            epoch: if flag("workbookPr", "date1904") { dates::EPOCH_1904 } else { dates::EPOCH_1900 },
            styles: Styles::new(package.read(&styles_part)?)?,
            package,
            part,
            styles_part,
            shared_texts,
            has_placeholders: flag("calcPr", "fullCalcOnLoad"),
            has_names: root.list("definedNames").any(|name| !name.get("name").starts_with("_xlnm.")),
            changes: Vec::new(),
        };
        for listed in root.list("sheets") {
            let (name, id) = (listed.get("name"), listed.get("id"));
            let part = relationships.iter().find(|found| found.id == id).map_or("", |found| &found.part);
            let mut sheet = workbook.load_sheet(part).map_err(|cause| format!("sheet {name}: {cause}"))?;
            (sheet.name, sheet.is_hidden) = (name, listed.get("state").ends_with("idden"));
            workbook.sheets.push(sheet);
        }
        Ok(workbook)
    }

    fn check_sheet_count(&self) -> Result<(), String> {
        if self.sheets.len() < MAX_SHEETS { Ok(()) } else { Err(format!("the limit is {MAX_SHEETS} sheets")) }
    }

    fn load_sheet(&mut self, part: &str) -> Result<Sheet, String> {
        self.check_sheet_count()?;
        // Old macro modules are listed as sheets without a part.
        if part.is_empty() {
            return Ok(Sheet::default());
        }
        let mut sheet = Sheet::parse(&self.package.text(part)?, MAX_CELLS.saturating_sub(self.cell_count()))?;
        sheet.part = part.into();
        for Relationship { kind, part, .. } in self.package.relationships(part)? {
            if kind == "table" {
                let table = self.package.read(&part)?;
                let Some(range) = range_of(&table) else { continue };
                let has_header = table.number("headerRowCount") != Some(0);
                let has_totals = table.number("totalsRowCount").is_some_and(|count| count > 0);
                sheet.tables.push(Table { part, range, has_header, has_totals });
            } else if kind == "comments" && self.package.has(&part) {
                for comment in self.package.read(&part)?.list("commentList") {
                    sheet.comments.extend(range_of(comment).zip(comment.child("text").map(sheet::rich_text)));
                }
            }
        }
        Ok(sheet)
    }

    fn cell_count(&self) -> usize {
        self.sheets.iter().map(|sheet| sheet.cell_count).sum()
    }

    pub fn find_sheet(&self, name: &str) -> Option<usize> {
        let name = name.to_lowercase();
        self.sheets.iter().position(|sheet| sheet.name.to_lowercase() == name)
    }

    pub fn required_sheet(&self, name: &str) -> Result<usize, String> {
        let missing = || format!("there is no sheet {name}; the sheets are {}", self.list_sheets());
        self.find_sheet(name).ok_or_else(missing)
    }

    /// Each sheet's name with the range that it uses.
    pub fn list_sheets(&self) -> String {
        let describe = |sheet: &Sheet| {
            let used = sheet.used().map_or("empty".into(), |used| used.to_string());
            format!("{} ({used}{})", sheet.name, if sheet.is_hidden { ", hidden" } else { "" })
        };
        self.sheets.iter().map(describe).collect::<Vec<_>>().join(", ")
    }

    /// Adds a sheet at the end, printed one page wide, and gives its index.
    pub fn add_sheet(&mut self, name: &str) -> Result<usize, String> {
        check_sheet_name(name)?;
        self.check_sheet_count()?;
        let markup = format!(
            "<worksheet xmlns=\"{SCHEMAS}/spreadsheetml/2006/main\"><sheetPr><pageSetUpPr fitToPage=\"1\"/></sheetPr>\
             <sheetFormatPr defaultRowHeight=\"15\"/><sheetData/>\
             <pageSetup fitToHeight=\"0\" orientation=\"landscape\"/></worksheet>"
        );
        let added = self.package.add(&self.part, &package::WORKSHEET, &markup)?;
        let list = self.package.edit(&self.part)?.ensure("sheets", WORKBOOK_ORDER);
        let highest_id = list.elements().filter_map(|sheet| sheet.number("sheetId")).max().unwrap_or(0);
        let listed = list.add("sheet").set("name", name).set_number("sheetId", highest_id.saturating_add(1));
        package::link(listed, &added.id);
        let mut sheet = Sheet::parse(&markup, 0)?;
        (sheet.name, sheet.part, self.is_unsaved) = (name.into(), added.part, true);
        self.sheets.push(sheet);
        Ok(self.sheets.len() - 1)
    }

    /// The sheet of that name, added if need be. A new workbook's unused first sheet takes the name instead.
    pub fn ensure_sheet(&mut self, name: &str) -> Result<usize, String> {
        if let Some(index) = self.find_sheet(name) {
            return Ok(index);
        }
        let is_unused = matches!(&self.sheets[..], [only] if !only.is_edited && only.name == "Sheet1");
        if !(self.package.is_new() && is_unused) {
            return self.add_sheet(name);
        }
        check_sheet_name(name)?;
        self.package.edit(&self.part)?.ensure("sheets", WORKBOOK_ORDER).ensure("sheet", "").set("name", name);
        (self.sheets[0].name, self.is_unsaved) = (name.into(), true);
        Ok(0)
    }

    pub fn write(&mut self, target: &mut dyn zip::Target) -> Result<(), String> {
        self.drop_stale_results()?;
        if self.styles.is_edited {
            *self.package.edit(&self.styles_part)? = self.styles.root.clone();
        }
        self.package.write(&self.sheets, target)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::range::Range;
    use super::styles::Look;
    use super::*;
    use crate::formats::mutation;

    const CSV: &str = "Title\n\nday;amount;code\n13/03/2026;1 234,50 €;007\n01/02/2026;\"1,234\";=x\n";
    const SHEET: &str = "<worksheet><cols><col min=\"1\" max=\"9\" width=\"5\" style=\"1\"/></cols><sheetData>\
        <row r=\"1\" s=\"1\" customFormat=\"1\"><c r=\"A1\" t=\"s\"><v>0</v></c><c t=\"inlineStr\"><is><r><t>_x000A_</t>\
        </r></is></c></row><row><c r=\"A2\" s=\"1\"><v>45000.5</v></c><c r=\"B2\"><f t=\"shared\" si=\"0\" ref=\"B2:B3\">\
        A2*2</f><v>2</v></c></row><row r=\"3\"><c r=\"B3\"><f t=\"shared\" si=\"0\"/><v>4</v></c><c r=\"C3\">\
        <f t=\"array\" ref=\"C3:C4\">B2:B3</f><v>2</v></c></row></sheetData></worksheet>";

    fn saved(workbook: &mut Workbook) -> Result<Vec<u8>, String> {
        let mut file = Cursor::new(Vec::new());
        workbook.write(&mut file).map(|()| file.into_inner())
    }

    fn imported(text: &str) -> Result<Workbook, String> {
        let mut workbook = Workbook::new()?;
        import::Import::new(text, Range::A1, &import::Options::default(), workbook.epoch)?
            .fill(&mut workbook, 0)?;
        Ok(workbook)
    }

    fn exercise(workbook: &mut Workbook) -> Result<Vec<u8>, String> {
        workbook.view(0, Range::ALL, 1000);
        workbook.export(0, Range { bottom: 5, right: 5, ..Range::ALL }, ',', ".", &mut |_| Ok(()))?;
        workbook.set(0, Range::cell(2, 2), &CellInput::Text("new".into()))?;
        workbook.restyle(0, Range::cell(2, 1), &Look::Format("0.00".into()))?;
        workbook.filter(0, workbook.table(0))?;
        saved(workbook)
    }

    #[test]
    fn whatever_is_imported_reads_back_the_same() {
        mutation::each(&[CSV.as_bytes()], 150, |bytes| {
            if let Ok(mut workbook) = imported(&crate::text::decode(bytes)) {
                let again = Workbook::open(saved(&mut workbook).unwrap()).unwrap();
                assert_eq!(again.view(0, Range::ALL, 9999), workbook.view(0, Range::ALL, 9999));
            }
        });
    }

    #[test]
    fn survives_a_damaged_sheet() {
        mutation::each(&[SHEET.as_bytes()], 2000, |bytes| {
            if let Ok(sheet) = Sheet::parse(&String::from_utf8_lossy(bytes), MAX_CELLS) {
                let mut workbook = imported(CSV).unwrap();
                let part = workbook.sheets[0].part.clone();
                workbook.sheets[0] = sheet;
                workbook.sheets[0].part = part;
                let _ = exercise(&mut workbook);
            }
        });
    }

    #[test]
    fn survives_damage_to_any_part() {
        let file = saved(&mut imported(CSV).unwrap()).unwrap();
        let entries = zip::entries(&mut Cursor::new(&file)).unwrap();
        for damaged in &entries {
            let text = Package::open(file.clone()).unwrap().text(&damaged.name).unwrap();
            mutation::each(&[text.as_bytes()], 80, |bytes| {
                let mut copy = Cursor::new(Vec::new());
                let mut writer = zip::Writer::new(&mut copy);
                for entry in &entries {
                    match entry.name == damaged.name {
                        true => writer.add(entry.clone(), &mut |sink| sink(bytes)).unwrap(),
                        false => writer.copy(&mut Cursor::new(&file), entry).unwrap(),
                    }
                }
                writer.finish().unwrap();
                let _ = Workbook::open(copy.into_inner()).and_then(|mut workbook| exercise(&mut workbook));
            });
        }
    }
}
