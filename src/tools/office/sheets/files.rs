//! The commands that read and write files.

use std::io::{BufWriter, Write};
use std::path::Path;

use super::line::{Line, Place};
use super::xlsx::Workbook;
use super::xlsx::import::{Import, Options};
use super::xlsx::range::Range;
use super::xlsx::typed::Convention;
use super::{Desk, Session, no_workbook};
use crate::gate::{Change, Failure, Gate, ProjectPath};
use crate::os;
use crate::text;
use crate::text::words::is_among;
use crate::tools::{Outcome, files};

const MAX_FILE_BYTES: usize = 100 << 20;
/// Rows times columns; a stray cell in a far corner must not fill the disk with separators.
const MAX_EXPORTED_CELLS: u64 = 100_000_000;

/// A file's size and time, which show whether someone else has changed it.
pub type Stamp = (u64, u64);

fn stamp(path: &ProjectPath) -> Option<Stamp> {
    os::read::stamp(path.absolute())
}

fn extension(name: &str) -> String {
    Path::new(name).extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

fn is_csv(name: &str) -> bool {
    matches!(&*extension(name), "csv" | "tsv" | "txt")
}

pub fn load(gate: &Gate, path: &ProjectPath) -> Result<Workbook, Failure> {
    let bytes = files::load(gate, path, MAX_FILE_BYTES)?;
    Ok(Workbook::open(bytes).map_err(|cause| format!("cannot open {path}: {cause}"))?)
}

fn required_file(line: &mut Line) -> Result<String, String> {
    line.file().ok_or("the file's name is missing".into())
}

impl Desk<'_, '_> {
    /// The open workbook, when it has unsaved changes and `path` is its file. Refuses to leave another.
    fn unsaved_at(&mut self, path: Option<&ProjectPath>) -> Result<Option<&mut Session>, String> {
        match self.session.as_mut().filter(|session| session.workbook.is_unsaved) {
            Some(session) if session.file.as_ref().map(|(own, _)| own) != path => Err(format!(
                "{} has unsaved changes; save or close it first, or name another session",
                session.name()
            )),
            same => Ok(same),
        }
    }

    fn as_saved(&self, name: &str) -> String {
        files::as_saved(self.context.gate, name)
    }

    /// Where a workbook called `name` goes. Its kind cannot change, since Excel checks the extension.
    fn workbook_path(&self, name: &str, kind: &str) -> Result<ProjectPath, Failure> {
        match &*extension(name) {
            "" => self.context.gate.locate(&self.as_saved(&format!("{name}.{kind}"))),
            same if same == kind => self.context.gate.locate(&self.as_saved(name)),
            _ => Err(format!("the name must end in .{kind}").into()),
        }
    }
}

pub fn open(desk: &mut Desk, line: &mut Line) -> Outcome {
    let name = required_file(line)?;
    if is_csv(&name) {
        desk.unsaved_at(None)?;
        return import_file(desk, line, &name, true);
    }
    line.finish()?;
    let path = desk.context.readable(&desk.as_saved(&name))?;
    if desk.unsaved_at(Some(&path))?.is_some() {
        return Ok(format!("{path} is already open, with unsaved changes."));
    }
    let seen = stamp(&path);
    let workbook = load(desk.context.gate, &path)?;
    let said = format!("Opened {path}. Sheets: {}", workbook.list_sheets());
    desk.session = Some(Session::new(workbook, Some((path, seen))));
    Ok(said)
}

pub fn new(desk: &mut Desk, line: &mut Line) -> Outcome {
    let path = line.file().map(|name| desk.workbook_path(&name, "xlsx")).transpose()?;
    line.finish()?;
    let said = match desk.unsaved_at(path.as_ref())? {
        Some(_) => "Started again; the unsaved changes were discarded.",
        None if path.as_ref().is_some_and(|path| path.absolute().exists()) => {
            "That file exists, and save will replace it; open edits it instead."
        }
        None => "",
    };
    desk.session = Some(Session::new(Workbook::new()?, path.map(|path| (path.clone(), stamp(&path)))));
    Ok(said.into())
}

fn separator(line: &mut Line) -> Result<Option<char>, String> {
    let Some(typed) = line.option("sep separator delimiter") else { return Ok(None) };
    match &*typed {
        "tab" | "\\t" => Ok(Some('\t')),
        "semicolon" | ";" => Ok(Some(';')),
        "comma" | "," => Ok(Some(',')),
        "|" | ":" | " " | "\t" => Ok(typed.chars().next()),
        _ => Err("sep is one of , ; | : and tab".into()),
    }
}

/// Reads an option that chooses a convention. `spellings` lists the words for each.
fn convention(line: &mut Line, name: &str, spellings: [&str; 2]) -> Result<Option<Convention>, String> {
    let [american, european] = spellings;
    match line.option(name).map(|typed| typed.to_ascii_lowercase()) {
        None => Ok(None),
        Some(typed) if is_among(&typed, american) => Ok(Some(Convention::American)),
        Some(typed) if is_among(&typed, european) => Ok(Some(Convention::European)),
        Some(_) => Err(format!("{name} is one of {american} {european}")),
    }
}

fn decimal_mark(line: &mut Line) -> Result<Option<Convention>, String> {
    convention(line, "decimal", [". point dot", ", comma"])
}

/// An unused sheet name made from a file's.
fn sheet_name(workbook: &Workbook, file: &str) -> String {
    let stem = Path::new(file).file_stem().unwrap_or_default().to_string_lossy();
    let stem = stem.replace(|letter: char| !letter.is_alphanumeric() && !"- ".contains(letter), "_");
    let name = |number| {
        format!("{}{}", text::head(&stem, 26), if number > 1 { format!("_{number}") } else { String::new() })
    };
    (1..).map(name).find(|name| workbook.find_sheet(name).is_none()).unwrap_or_default()
}

pub fn import(desk: &mut Desk, line: &mut Line) -> Outcome {
    let name = required_file(line)?;
    import_file(desk, line, &name, false)
}

fn import_file(desk: &mut Desk, line: &mut Line, name: &str, starts_anew: bool) -> Outcome {
    let (numbers, dates) = (decimal_mark(line)?, convention(line, "dates", ["mdy", "dmy"])?);
    let mut options = Options { separator: separator(line)?, numbers, dates, text_columns: Vec::new() };
    for column in line.option("text").iter().flat_map(|list| list.split(',')) {
        options.text_columns.push(Range::parse(column).ok_or("text= takes column letters, such as A,C")?);
    }
    let (named_sheet, encoding) = (line.option("sheet"), line.option("encoding charset"));
    let path = desk.context.readable(&desk.as_saved(name))?;
    if matches!(&*extension(name), "xlsx" | "xlsm") {
        return Err(format!("{path} is not a text file; a workbook is opened with open").into());
    }
    let (csv, note) =
        files::source::load_text(desk.context.gate, &path, MAX_FILE_BYTES, encoding.as_deref())?;

    let mut fresh = None;
    let session = match &mut desk.session {
        Some(session) if !starts_anew => session,
        _ => fresh.insert(Session::new(Workbook::new()?, None)),
    };
    let place = line.place_after_at(session)?.or(line.place(session)?);
    line.finish()?;
    let (workbook, at) = (&mut session.workbook, place.map_or(Range::A1, |(_, at)| at));
    let import = Import::new(text::unfenced(&csv), at, &options, workbook.epoch)
        .map_err(|cause| format!("cannot import {path}: {cause}"))?;
    session.sheet = match (named_sheet, place) {
        (Some(name), _) => workbook.ensure_sheet(&name)?,
        (None, Some((sheet, _))) => sheet,
        (None, None) if workbook.sheets[session.sheet].used().is_none() => session.sheet,
        (None, None) => workbook.add_sheet(&sheet_name(workbook, name))?,
    };
    // A shorter file over a longer one leaves old rows that would pass for its own.
    let leftover = workbook.sheets[session.sheet].used().filter(|&used| !import.range.contains(used));
    let mut said = format!("Imported {path} into {}", import.fill(workbook, session.sheet)?);
    if let (Some(used), None) = (leftover, place) {
        said += &format!(
            "\nThe sheet's other cells in {used} are still there; to replace all, clear {used} first"
        );
    }
    if !note.is_empty() {
        said += &format!("\n{}", note.replace("call again with encoding set", "import with encoding=NAME"));
    }
    if fresh.is_some() {
        desk.session = fresh;
    }
    Ok(said)
}

pub fn export(desk: &mut Desk, line: &mut Line) -> Outcome {
    // The range may come first, where it must not pass for the start of the file's name.
    let first = line.text.split(' ').next().filter(|first| first.contains(':') && !first.contains('.'));
    let place = if first.is_some() { line.place(desk.session()?)? } else { None };
    let name = required_file(line)?;
    export_file(desk, line, &name, place)
}

fn export_file(desk: &mut Desk, line: &mut Line, name: &str, place: Option<Place>) -> Outcome {
    if !is_csv(name) {
        return Err("the name must end in .csv, .tsv or .txt; save writes a workbook".into());
    }
    let separator = separator(line)?.unwrap_or(if extension(name) == "tsv" { '\t' } else { ',' });
    let has_commas = decimal_mark(line)?.map_or(separator == ';', |mark| mark == Convention::European);
    let session = desk.session.as_mut().ok_or_else(no_workbook)?;
    let named = line.option("sheet").map(|name| session.workbook.required_sheet(&name));
    let (sheet, asked) = place.or(line.place(session)?).unwrap_or((session.sheet, Range::ALL));
    line.finish()?;
    let (workbook, sheet) = (&mut session.workbook, named.transpose()?.unwrap_or(sheet));
    let range = workbook.sheets[sheet].used_of(asked).ok_or("there is nothing there to export")?;
    if range.area() > MAX_EXPORTED_CELLS {
        return Err(
            format!("{range} is more than the limit of {MAX_EXPORTED_CELLS} cells; name a range").into()
        );
    }
    workbook.drop_stale_results()?;
    let (path, mut uncomputed) = (desk.context.gate.locate(&files::as_saved(desk.context.gate, name))?, 0);
    let exported = &workbook.sheets[sheet];
    let has_hidden = exported.rows.range(range.top..=range.bottom).any(|(_, row)| row.is_hidden)
        || (range.left..=range.right).any(|column| exported.hides_column(column));
    let what = format!(
        "{}!{range} to {path}{}{}",
        exported.name,
        if path.absolute().exists() { ", replacing it" } else { "" },
        if has_hidden { ", hidden cells included" } else { "" }
    );
    let produce = Box::new(|file: &mut std::fs::File| {
        let (mut file, failed) = (BufWriter::new(file), |error: std::io::Error| error.to_string());
        let decimal_mark = if has_commas { "," } else { "." };
        uncomputed = workbook.export(sheet, range, separator, decimal_mark, &mut |line| {
            file.write_all(line).map_err(failed)
        })?;
        file.flush().map_err(failed)
    });
    let change = Change::Stream { path, mode: None, produce };
    files::replace(desk.context, &format!("Export {what}"), vec![change])?;
    let mut said = format!("Exported {what}.");
    if uncomputed > 0 {
        said += &format!(" Written as text, since not computed: {}.", text::counted(uncomputed, "formula"));
    }
    Ok(said)
}

pub fn save(desk: &mut Desk, line: &mut Line) -> Outcome {
    let (own, seen) = desk.session()?.file.clone().unzip();
    let path = match line.file() {
        Some(name) if is_csv(&name) => return export_file(desk, line, &name, None),
        Some(name) => {
            let kind = own.as_ref().map(|own| extension(own.relative())).unwrap_or_default();
            desk.workbook_path(&name, if is_among(&kind, "xlsm xltx xltm") { &kind } else { "xlsx" })?
        }
        None => {
            desk.context.gate.locate(own.as_ref().ok_or("the workbook has no file name yet")?.relative())?
        }
    };
    line.finish()?;
    let (now, is_own) = (stamp(&path), own.as_ref() == Some(&path));
    if is_own && now.is_some() && now != seen.flatten() {
        return Err(format!("{path} has changed on disk since it was opened; save under another name").into());
    }
    let session = desk.session.as_mut().ok_or_else(no_workbook)?;
    let replacing = if now.is_some() { ", replacing it" } else { "" };
    let what = format!("{path}{replacing}. Sheets: {}", session.workbook.list_sheets());
    let produce = Box::new(|file: &mut std::fs::File| session.workbook.write(file));
    let (summary, changes) =
        (format!("Save {what}"), vec![Change::Stream { path: path.clone(), mode: None, produce }]);
    if is_own {
        desk.context.apply(&summary, changes)?;
    } else {
        files::replace(desk.context, &summary, changes)?;
    }
    session.workbook.is_unsaved = false;
    session.file = Some((path.clone(), stamp(&path)));
    Ok(format!("Saved {what}"))
}
