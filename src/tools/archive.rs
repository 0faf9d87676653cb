//! zip and unzip: which files go in, and where they may come out.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{File, Metadata};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::files::{Cancellable, source};
use super::{Arguments, Context, Group, Kind, Outcome, Tool, files, required};
use crate::formats::zip::{self, Entry, MAX_ENTRIES};
use crate::gate::{Change, Effect, Failure, Gate, ProjectPath};
use crate::os::{self, cancel, clock, iconv, tree::Walk};
use crate::text::{self, glob};

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "zip",
        group: Group::Archive,
        about: "Pack a file, a folder or a pattern such as *.txt into a .zip.",
        parameters: &[required("source", Kind::Text, ""), required("destination", Kind::Text, "")],
        effect: Effect::ChangesFiles,
        run: pack,
        ..Tool::USUAL
    },
    Tool {
        name: "unzip",
        group: Group::Archive,
        about: "Extract a .zip into a folder.",
        parameters: &[
            required("archive", Kind::Text, ""),
            required("destination", Kind::Text, ""),
            source::ENCODING,
        ],
        effect: Effect::ChangesFiles,
        run: unpack,
        ..Tool::USUAL
    },
];

/// Any archive may expand to this much; a larger one to `MAX_RATIO` times its size, up to `MAX_EXPANSION`.
const FREE_EXPANSION: u64 = 512 << 20;
const MAX_RATIO: u64 = 100;
const MAX_EXPANSION: u64 = 16 << 30;
const NAMES_SHOWN: usize = 10;

/// A line that lists the first names, or nothing when there are none.
fn listing(label: &str, names: &[String]) -> String {
    let shown = names[..names.len().min(NAMES_SHOWN)].join(", ");
    match names.len() {
        0 => String::new(),
        1..=NAMES_SHOWN => format!("\n{label}: {shown}"),
        count => format!("\n{label}: {shown} and {} more", count - NAMES_SHOWN),
    }
}

fn totals(entries: &mut dyn Iterator<Item = &Entry>) -> String {
    let ordinary = entries.filter(|entry| !entry.is_folder());
    let (count, bytes) = ordinary.fold((0, 0), |(count, bytes), entry| (count + 1, bytes + entry.size));
    format!("{} ({bytes} bytes)", text::counted(count, "file"))
}

/// What an archive will hold.
#[derive(Default)]
struct Plan {
    /// By name, so that the same tree always gives the same archive.
    entries: BTreeMap<String, (Entry, PathBuf)>,
    secrets: Vec<String>,
    left_out: Vec<String>,
}

impl Plan {
    fn add(&mut self, gate: &Gate, name: String, path: PathBuf, metadata: &Metadata) {
        if metadata.is_file() && gate.is_secret(&path) {
            self.secrets.push(name.clone());
        }
        let since_1970 =
            metadata.modified().ok().and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
        let utc = since_1970.map_or(0, |elapsed| elapsed.as_secs().min(u32::MAX.into()) as i64);
        let entry = Entry::new(&name, os::fs::mode(metadata), clock::local(utc), metadata.len());
        self.entries.insert(name, (entry, path));
    }

    fn add_folder(&mut self, gate: &Gate, source: &ProjectPath, archive: &Path) -> Result<(), Failure> {
        let mut walk = Walk::new([source.absolute()], usize::MAX);
        while let Some(found) = walk.next() {
            if cancel::tick() || self.entries.len() > MAX_ENTRIES {
                break;
            }
            let name = os::fs::relative(&found.path, source.absolute()).into_owned();
            match packable(gate, found.path) {
                Err(reason) => {
                    walk.skip_folder();
                    self.left_out.push(format!("{name} ({reason})"));
                }
                Ok((path, _)) if path == archive => {}
                Ok((path, metadata)) if metadata.is_dir() => self.add(gate, name + "/", path, &metadata),
                Ok((path, metadata)) => self.add(gate, name, path, &metadata),
            }
        }
        if let Some((folder, error)) = walk.unreadable {
            let inner = os::fs::relative(&folder, source.absolute());
            return Err(format!("cannot read {source}/{inner}: {error}").into());
        }
        Ok(())
    }

    /// The files that a pattern or a list chooses. None, if a name in the list does not exist.
    fn add_matches(&mut self, gate: &Gate, list: &str, archive: &ProjectPath) -> Result<(), Failure> {
        let parts: Vec<&str> = list.split([',', ' ']).filter(|part| !part.is_empty()).collect();
        let is_known =
            |part: &&str| part.contains('*') || gate.locate(part).is_ok_and(|path| path.absolute().exists());
        if !parts.iter().all(is_known) {
            return Ok(());
        }
        let filter = glob::Filter::new(&parts.join(","));
        let is_chosen = |name: &String| filter.allows(&[name]) && name != archive.relative();
        let names = files::walk::sources(gate).map(|file| file.relative);
        for name in names.filter(is_chosen).take(MAX_ENTRIES + 1) {
            match packable(gate, gate.locate(&name)?.absolute().into()) {
                Ok((path, metadata)) => self.add(gate, name, path, &metadata),
                Err(reason) => self.left_out.push(format!("{name} ({reason})")),
            }
        }
        for part in parts.iter().filter(|part| !part.contains('*')) {
            let filter = glob::Filter::new(part);
            if !self.entries.keys().any(|name| filter.allows(&[name])) {
                self.left_out.push(format!("{part} (ignored, secret, a link or in a hidden folder)"));
            }
        }
        Ok(())
    }

    fn write(&self, target: &mut File) -> Result<(), String> {
        let mut writer = zip::Writer::new(target);
        for (name, (entry, path)) in &self.entries {
            writer.add(entry.clone(), &mut |sink| zip::pour(&mut Cancellable::open(path, name)?, sink))?;
        }
        writer.finish()
    }
}

/// The file or folder to pack for this path, or why there is none.
fn packable(gate: &Gate, mut path: PathBuf) -> Result<(PathBuf, Metadata), &'static str> {
    let name = path.to_str().ok_or("its name is not UTF-8")?;
    if path.is_symlink() {
        path = gate.locate(name).map_err(|_| "a link out of the project")?.absolute().into();
        // Folders could form a cycle, and a secret would travel under a harmless name.
        if !path.is_file() || gate.is_secret(&path) {
            return Err("a link, not to an ordinary file");
        }
    }
    match path.metadata() {
        _ if gate.is_protected(&path) => Err("protected"),
        Ok(metadata) if metadata.is_file() || metadata.is_dir() => Ok((path, metadata)),
        _ => Err("not an ordinary file"),
    }
}

fn pack(arguments: &Arguments, context: &mut Context) -> Outcome {
    let source = context.gate.locate(arguments.text("source"))?;
    let archive = context.gate.locate(arguments.text("destination"))?;
    if archive == source || archive.absolute().is_dir() {
        let stem = source.relative().replace('.', "_");
        return Err(format!("the destination must be another file, such as {stem}.zip").into());
    }
    let mut plan = Plan::default();
    if source.absolute().exists() {
        let (path, metadata) = packable(context.gate, source.absolute().into())
            .map_err(|reason| format!("cannot zip {source}: {reason}"))?;
        if metadata.is_dir() {
            plan.add_folder(context.gate, &source, archive.absolute())?;
        } else {
            plan.add(context.gate, glob::file_name(source.relative()).into(), path, &metadata);
        }
    } else {
        plan.add_matches(context.gate, source.relative(), &archive)?;
        if plan.entries.is_empty() {
            return Err(files::list::missing(context.gate, &source));
        }
    }
    if cancel::requested() {
        return Err(Failure::Cancelled);
    }
    if plan.entries.len() > MAX_ENTRIES {
        return Err(format!("{source} has more than {MAX_ENTRIES} entries; zip it in parts").into());
    }
    // With no approval to name them in, secrets are asked about as they are for reading.
    if context.gate.covers(context.caller.tool, Effect::ChangesFiles) && !context.gate.settings.dry_run {
        for name in &plan.secrets {
            context.readable(&plan.entries[name].1.to_string_lossy())?;
        }
    }
    let totals = totals(&mut plan.entries.values().map(|(entry, _)| entry));
    // Every secret is named, however many there are.
    let secrets = if plan.secrets.is_empty() { "" } else { "\nIncludes likely secrets: " };
    let notes = format!("{secrets}{}{}", plan.secrets.join(", "), listing("Left out", &plan.left_out));
    let replacing = if archive.absolute().exists() { ", replacing it" } else { "" };
    let summary = format!("{totals} from {source} into {archive}{replacing}{notes}");
    let produce = Box::new(|target: &mut File| plan.write(target));
    let change = Change::Stream { path: archive, mode: None, produce };
    files::replace(context, &format!("Zip {summary}"), vec![change])?;
    Ok(format!("OK: zipped {summary}"))
}

/// Where an entry goes. Refuses one that would land outside `folder`, by its name or through a link.
fn place(gate: &Gate, folder: &ProjectPath, name: &str) -> Result<ProjectPath, Failure> {
    let has_drive = matches!(name.as_bytes(), [letter, b':', ..] if letter.is_ascii_alphabetic());
    let climbs = name.starts_with('/') || has_drive || name.split('/').any(|part| part == "..");
    let found = if climbs { None } else { gate.locate(&format!("./{folder}/{name}")).ok() };
    found.filter(|path| path.absolute().starts_with(folder.absolute())).ok_or_else(|| {
        let name = text::shorten(name, 200);
        Failure::Blocked(format!("the entry {name:?} would leave {folder}, so nothing was extracted"))
    })
}

fn extract(archive: &mut Cancellable, entry: &Entry, target: &mut File) -> Result<(), String> {
    zip::extract(archive, entry, &mut |piece| target.write_all(piece).map_err(|error| error.to_string()))?;
    let utc = entry.modified - clock::local_offset(entry.modified);
    // Some file systems keep no times, and the content is what matters.
    let _ = target.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(utc.unsigned_abs()));
    Ok(())
}

/// Reads the unlabelled names in that encoding, all in one run of iconv.
fn rename(entries: &mut [Entry], label: &str) -> Result<(), String> {
    let saved: Vec<&[u8]> = entries.iter().filter_map(|entry| entry.unlabelled_name.as_deref()).collect();
    let names = iconv::decode(label, &saved.join(&0))?;
    if names.contains(|letter| matches!(letter, '\u{80}'..='\u{9F}' | '\u{FFFD}'))
        || names.split('\0').count() != saved.len().max(1)
    {
        return Err("they are not valid in it".into());
    }
    let unlabelled = entries.iter_mut().filter(|entry| entry.unlabelled_name.is_some());
    for (entry, name) in unlabelled.zip(names.split('\0')) {
        entry.name = name.replace('\\', "/");
    }
    Ok(())
}

fn unpack(arguments: &Arguments, context: &mut Context) -> Outcome {
    let archive = context.readable(arguments.text("archive"))?;
    let folder = context.gate.locate(arguments.optional_text("destination").unwrap_or("."))?;
    let size = files::existing_file(context.gate, &archive)?.len();
    if folder.absolute().is_file() {
        return Err(format!("{folder} is a file; the destination must be a folder").into());
    }
    let mut file = Cancellable::open(archive.absolute(), archive.relative())?;
    let mut entries = zip::entries(&mut file).map_err(|cause| format!("cannot read {archive}: {cause}"))?;
    let mut notes = String::new();
    let is_guessed =
        |entry: &Entry| entry.unlabelled_name.as_ref().is_some_and(|name| str::from_utf8(name).is_err());
    if let Some(label) = source::named_encoding(arguments) {
        rename(&mut entries, label)
            .map_err(|cause| format!("cannot read the names in {archive} as {label}: {cause}"))?;
    } else if entries.iter().any(is_guessed) {
        notes += "\nSome names are not UTF-8 and were read as cp437. If they look wrong, unzip with encoding set, \
            such as cp866, gbk or shift_jis.";
    }
    if zip::lacks_end(&mut file) {
        notes += "\nThe archive's end record is missing, but all of its entries are there.";
    }
    let expanded = entries.iter().fold(0, |sum: u64, entry| sum.saturating_add(entry.size));
    let limit = size.saturating_mul(MAX_RATIO).clamp(FREE_EXPANSION, MAX_EXPANSION);
    if expanded > limit {
        let (expanded, limit) = (expanded >> 20, limit >> 20);
        let cause = format!("{archive} would expand to {expanded} MiB, past its limit of {limit} MiB");
        return Err(format!("{cause}, so nothing was extracted").into());
    }

    let file = &RefCell::new(file);
    let (mut changes, mut replaced, mut left_out) = (Vec::new(), Vec::new(), Vec::new());
    let (mut names, mut extracted) = (BTreeSet::new(), Vec::new());
    for entry in &entries {
        if cancel::tick() {
            return Err(Failure::Cancelled);
        }
        let path = place(context.gate, &folder, &entry.name)?;
        if entry.is_link() || context.gate.is_protected(path.absolute()) {
            left_out.push(format!("{path} ({})", if entry.is_link() { "a link" } else { "protected" }));
        } else if entry.is_folder() {
            if !path.absolute().is_dir() {
                changes.push(Change::MakeFolder { path });
            }
        } else if path == folder || path.absolute().is_dir() || !names.insert(path.to_string()) {
            return Err(
                format!("{path} is a folder or is twice in {archive}, so nothing was extracted").into()
            );
        } else {
            if path.absolute().exists() {
                replaced.push(path.to_string());
            }
            extracted.push(entry);
            let mode = Some(entry.mode & 0o777).filter(|&mode| mode != 0);
            let produce = Box::new(move |target: &mut File| extract(&mut file.borrow_mut(), entry, target));
            changes.push(Change::Stream { path, mode, produce });
        }
    }
    let left_out = listing("Left out", &left_out);
    if changes.is_empty() {
        return Err(format!("{archive} holds nothing to extract{left_out}").into());
    }
    let (totals, replaced) = (totals(&mut extracted.into_iter()), listing("Replacing", &replaced));
    let summary = format!("{totals} from {archive} into {folder}{replaced}{left_out}{notes}");
    files::replace(context, &format!("Extract {summary}"), changes)?;
    let names: Vec<String> = names.into_iter().collect();
    Ok(format!("OK: extracted {summary}{}", listing("Files", &names)))
}
