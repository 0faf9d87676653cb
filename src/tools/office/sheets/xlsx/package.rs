//! The zip of parts that a workbook is. A part that is never edited is written back byte for byte.

use std::io::Cursor;

use super::sheet::Sheet;
use crate::formats::zip::{self, Entry};
use crate::text::Encoding;
use crate::tools::office::sheets::xml::{self, Element};

const MAX_EXPANDED_BYTES: u64 = 512 << 20;
/// How every namespace of the format starts.
pub const SCHEMAS: &str = "http://schemas.openxmlformats.org";
const CONTENT_TYPES: &str = "[Content_Types].xml";

/// A sort of part that we add: its relationship's kind, its path without `.xml`, and its content type.
pub struct Sort(&'static str, &'static str, &'static str);

pub const WORKBOOK: Sort = Sort("officeDocument", "xl/workbook", "spreadsheetml.sheet.main");
pub const WORKSHEET: Sort = Sort("worksheet", "xl/worksheets/sheet", "spreadsheetml.worksheet");
pub const STYLES: Sort = Sort("styles", "xl/styles", "spreadsheetml.styles");
pub const METADATA: Sort = Sort("sheetMetadata", "xl/metadata", "spreadsheetml.sheetMetadata");
pub const DRAWING: Sort = Sort("drawing", "xl/drawings/drawing", "drawing");
pub const CHART: Sort = Sort("chart", "xl/charts/chart", "drawingml.chart");

pub struct Relationship {
    pub id: String,
    /// The last word of its type, such as `worksheet`.
    pub kind: String,
    pub part: String,
}

#[derive(Default)]
pub struct Package {
    original: Vec<u8>,
    entries: Vec<Entry>,
    edited: Vec<(String, Element)>,
    expanded: u64,
    /// The ISO "strict" dialect has other namespaces than the parts that we would add.
    is_strict: bool,
}

/// The part that lists `owner`'s relationships, and the folder that their targets start from.
fn relationships_part(owner: &str) -> (String, &str) {
    let (folder, file) = owner.split_at(owner.rfind('/').map_or(0, |slash| slash + 1));
    (format!("{folder}_rels/{file}.rels"), folder)
}

fn resolve(folder: &str, target: &str) -> String {
    let folder = if target.starts_with('/') { "" } else { folder };
    let mut steps = Vec::new();
    for step in folder.split('/').chain(target.split('/')) {
        match step {
            "" | "." => {}
            ".." => drop(steps.pop()),
            _ => steps.push(step),
        }
    }
    steps.join("/")
}

/// Lets `element` point to a relationship, whichever prefixes its document declares.
pub fn link(element: &mut Element, id: &str) {
    element.set("xmlns:r", &format!("{SCHEMAS}/officeDocument/2006/relationships")).set("r:id", id);
}

impl Package {
    pub fn new() -> Result<Self, String> {
        let types = format!(
            "<Types xmlns=\"{SCHEMAS}/package/2006/content-types\">\
             <Default Extension=\"rels\" ContentType=\"application/vnd.openxmlformats-package.relationships+xml\"/>\
             <Default Extension=\"xml\" ContentType=\"application/xml\"/></Types>"
        );
        Ok(Self { edited: vec![(CONTENT_TYPES.into(), xml::parse(&types)?)], ..Self::default() })
    }

    pub fn open(original: Vec<u8>) -> Result<Self, String> {
        let entries = zip::entries(&mut Cursor::new(&original[..]))?;
        let mut package = Self { original, entries, ..Self::default() };
        package.is_strict =
            package.has("_rels/.rels") && package.text("_rels/.rels")?.contains("//purl.oclc.org/");
        Ok(package)
    }

    pub fn is_new(&self) -> bool {
        self.entries.is_empty()
    }

    fn entry(&self, part: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.name.eq_ignore_ascii_case(part))
    }

    fn edited_index(&self, part: &str) -> Option<usize> {
        self.edited.iter().position(|(name, _)| name.eq_ignore_ascii_case(part))
    }

    pub fn has(&self, part: &str) -> bool {
        self.entry(part).is_some() || self.edited_index(part).is_some()
    }

    /// A part as it is in the file.
    pub fn text(&mut self, part: &str) -> Result<String, String> {
        let entry = self.entry(part).ok_or_else(|| format!("its part {part} is missing"))?.clone();
        self.expanded = self.expanded.saturating_add(entry.size);
        if self.expanded > MAX_EXPANDED_BYTES {
            return Err(format!("it expands past the limit of {} MiB", MAX_EXPANDED_BYTES >> 20));
        }
        let bytes = zip::content(&mut Cursor::new(&self.original[..]), &entry)?;
        match Encoding::detect(&bytes) {
            (wide @ Encoding::Utf16 { .. }, _) => Ok(wide.decode(&bytes).into()),
            _ => String::from_utf8(bytes).map_err(|_| format!("its part {part} is not valid UTF-8")),
        }
    }

    pub fn read(&mut self, part: &str) -> Result<Element, String> {
        match self.edited_index(part) {
            Some(index) => Ok(self.edited[index].1.clone()),
            None => xml::parse(&self.text(part)?).map_err(|cause| format!("{part}: {cause}")),
        }
    }

    pub fn edit(&mut self, part: &str) -> Result<&mut Element, String> {
        let index = self.edited_index(part).unwrap_or(self.edited.len());
        if index == self.edited.len() {
            let root = self.read(part)?;
            self.edited.push((part.into(), root));
        }
        Ok(&mut self.edited[index].1)
    }

    /// Those of a part, or with an empty name of the package.
    pub fn relationships(&mut self, owner: &str) -> Result<Vec<Relationship>, String> {
        let (list, folder) = relationships_part(owner);
        let list = if self.has(&list) { self.read(&list)? } else { Element::default() };
        let relationship = |element: &Element| Relationship {
            id: element.get("Id"),
            kind: element.get("Type").rsplit('/').next().unwrap_or_default().into(),
            part: resolve(folder, &element.get("Target")),
        };
        Ok(list.elements().map(relationship).collect())
    }

    /// Adds a part that `owner` points to. Its name gets a number if it is taken.
    pub fn add(&mut self, owner: &str, sort: &Sort, markup: &str) -> Result<Relationship, String> {
        let &Sort(kind, stem, content_type) = sort;
        if self.is_strict {
            return Err("this is a Strict Open XML workbook; save it as an ordinary .xlsx first".into());
        }
        let unused = |name: &dyn Fn(u32) -> String, is_taken: &dyn Fn(&str) -> bool| {
            (1..).map(name).find(|name| !is_taken(name)).unwrap_or_default()
        };
        // Readers expect `sheet1.xml` but `styles.xml`: parts in a folder of their own are always numbered.
        let is_numbered = stem.matches('/').count() > 1;
        let name = |number| {
            if is_numbered || number > 1 { format!("{stem}{number}.xml") } else { format!("{stem}.xml") }
        };
        let part = unused(&name, &|part| self.has(part));
        let taken = self.relationships(owner)?;
        let id = unused(&|number| format!("rId{number}"), &|id| taken.iter().any(|other| other.id == id));
        let (list, folder) = relationships_part(owner);
        if !self.has(&list) {
            let empty = format!("<Relationships xmlns=\"{SCHEMAS}/package/2006/relationships\"/>");
            self.edited.push((list.clone(), xml::parse(&empty)?));
        }
        let target = part.strip_prefix(folder).map_or_else(|| format!("/{part}"), Into::into);
        let relationship = self.edit(&list)?.add("Relationship").set("Id", &id).set("Target", &target);
        relationship.set("Type", &format!("{SCHEMAS}/officeDocument/2006/relationships/{kind}"));
        let declared = self.edit(CONTENT_TYPES)?.add("Override").set("PartName", &format!("/{part}"));
        declared
            .set("ContentType", &format!("application/vnd.openxmlformats-officedocument.{content_type}+xml"));
        self.edited.push((part.clone(), xml::parse(markup)?));
        Ok(Relationship { id, kind: kind.into(), part })
    }

    /// Removes the parts of one kind that `owner` points to.
    pub fn remove(&mut self, owner: &str, kind: &str) -> Result<(), String> {
        let relationships = self.relationships(owner)?;
        for Relationship { id, part, .. } in relationships.iter().filter(|found| found.kind == kind) {
            self.edit(&relationships_part(owner).0)?.children.retain(|child| child.get("Id") != *id);
            let declared = &mut self.edit(CONTENT_TYPES)?.children;
            declared.retain(|child| !resolve("", &child.get("PartName")).eq_ignore_ascii_case(part));
            self.entries.retain(|entry| !entry.name.eq_ignore_ascii_case(part));
        }
        Ok(())
    }

    pub fn write(&self, sheets: &[Sheet], target: &mut dyn zip::Target) -> Result<(), String> {
        let mut writer = zip::Writer::new(target);
        let added = self.edited.iter().map(|(name, _)| name).filter(|name| self.entry(name).is_none());
        let added: Vec<Entry> = added.map(|name| Entry::new(name, 0o644, 0, 0)).collect();
        for entry in self.entries.iter().chain(&added) {
            let sheet =
                sheets.iter().find(|sheet| sheet.is_edited && sheet.part.eq_ignore_ascii_case(&entry.name));
            if let Some(sheet) = sheet {
                writer.add(entry.clone(), &mut |sink| sheet.write(sink))?;
            } else if let Some(index) = self.edited_index(&entry.name) {
                let mut text = String::from(xml::DECLARATION);
                self.edited[index].1.write(&mut text);
                writer.add(entry.clone(), &mut |sink| sink(text.as_bytes()))?;
            } else {
                writer.copy(&mut Cursor::new(&self.original[..]), entry)?;
            }
        }
        writer.finish()
    }
}
