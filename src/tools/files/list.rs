//! Lists of files: list_dir, tree, the project's shape, and the paths most like a missing one.

use super::walk::{Entry, MAX_FOLDER_ENTRIES, Walker};
use crate::gate::{Failure, Gate, ProjectPath};
use crate::text::{self, glob};
use crate::tools::files::{self, blocks};
use crate::tools::{Arguments, Context, Outcome};

const MAX_LISTED: usize = 500;
/// Kept free in a result for the notice that ends a partial listing.
const NOTICE_BYTES: usize = 160;
/// How many entries a quick look at the project takes in.
const MAX_SURVEYED: usize = 3000;
const MAX_SUGGESTIONS: usize = 3;
const MAX_EXAMPLES: usize = 8;

pub fn list_dir(arguments: &Arguments, context: &mut Context) -> Outcome {
    let path = context.viewable(arguments.optional_text("path").unwrap_or("."))?;
    listing(context, &path, arguments.boolean("recursive") == Some(true))
}

/// Each line is a path that other tools take as it is.
pub fn listing(context: &Context, path: &ProjectPath, is_recursive: bool) -> Outcome {
    let depth = if is_recursive { usize::MAX } else { 1 };
    list(context, path, depth, &|entry| Some(entry.relative.clone()))
}

pub fn tree(arguments: &Arguments, context: &mut Context) -> Outcome {
    let path = context.viewable(arguments.optional_text("path").unwrap_or("."))?;
    let depth = arguments.integer("depth").and_then(|depth| usize::try_from(depth).ok());
    let line = |entry: &Entry| {
        let is_built = entry.is_folder && ["bin", "obj"].contains(&entry.name());
        let is_shown = !entry.is_ignored && (!is_built || entry.relative.ends_with("src/bin"));
        is_shown.then(|| "  ".repeat(entry.depth - 1) + entry.name())
    };
    list(context, &path, depth.unwrap_or(usize::MAX).max(1), &line)
}

/// Hides dot entries, and does not go into ignored folders or those for which `line` gives nothing.
fn list(
    context: &Context,
    path: &ProjectPath,
    depth: usize,
    line: &dyn Fn(&Entry) -> Option<String>,
) -> Outcome {
    let found = files::inspect(path)?.ok_or_else(|| missing(context.gate, path))?;
    if !found.is_dir() {
        return Ok(format!("{path} is a file of {} bytes. read_file shows it.", found.len()));
    }
    let (mut pending, mut listed, mut count) = (vec![Entry::start(path)], String::new(), 0);
    let (mut walker, mut hidden) = (Walker::new(context.gate, &pending[0]), 0);
    while let Some(entry) = pending.pop() {
        if blocks::is_cancelled() {
            return Err(Failure::Cancelled);
        }
        if entry.depth > 0 {
            let Some(line) = line(&entry) else { continue };
            if count == MAX_LISTED || listed.len() + line.len() + NOTICE_BYTES > context.output_limit {
                return Ok(format!(
                    "{listed}[… {count} entries shown, and there are more. List one folder, or call search_files \
                     with a file's name.]"
                ));
            }
            listed += &line;
            listed += if entry.is_folder { "/\n" } else { "\n" };
            count += 1;
        }
        if entry.is_folder && entry.depth < depth && !entry.is_ignored {
            match walker.children(&entry, MAX_FOLDER_ENTRIES) {
                Ok(children) => {
                    hidden += children.len();
                    pending.extend(children.into_iter().rev().filter(|child| !child.name().starts_with('.')));
                }
                Err(error) if entry.depth == 0 => return Err(files::cannot_read(path, error)),
                Err(_) => listed += "[this folder cannot be read]\n",
            }
        }
    }
    Ok(match (count, hidden) {
        (0, 0) => format!("[{path} is empty]"),
        (0, _) => format!("[{path} holds only hidden or ignored entries]"),
        _ => listed,
    })
}

/// The first entries that are not ignored, shallow ones first, and whether there may be more.
fn survey(gate: &Gate) -> (Vec<Entry>, bool) {
    let (mut entries, mut seen, mut next) = (vec![Entry::root(gate)], 0, 0);
    let mut walker = Walker::new(gate, &entries[0]);
    while next < entries.len() && seen < MAX_SURVEYED {
        if entries[next].is_folder {
            let children = walker.children(&entries[next], MAX_SURVEYED - seen).unwrap_or_default();
            seen += children.len();
            entries.extend(children.into_iter().filter(|child| !child.is_ignored));
        }
        next += 1;
    }
    entries.remove(0);
    (entries, seen >= MAX_SURVEYED)
}

/// The error for a path that does not exist, with the paths most like it.
pub fn missing(gate: &Gate, path: &ProjectPath) -> Failure {
    let stem = |name: &str| name.rsplit_once('.').map_or(name, |(stem, _)| stem).to_owned();
    let name = text::fold(text::head(glob::file_name(path.relative()), 100));
    let (entries, has_more) = survey(gate);
    let mut scored: Vec<(usize, &Entry)> = Vec::new();
    for entry in &entries {
        let other = text::fold(entry.name());
        let distance = text::edit_distance(&name, &other);
        if distance <= stem(&name).len().div_ceil(3) || stem(&name) == stem(&other) {
            let folder_distance = text::edit_distance(text::head(path.relative(), 200), &entry.relative);
            scored.push((distance * 1000 + folder_distance, entry));
        }
    }
    let mut nearest = Vec::new();
    while let Some(best) = (0..scored.len()).min_by_key(|&index| scored[index].0)
        && nearest.len() < MAX_SUGGESTIONS
    {
        nearest.push(scored.remove(best).1.relative.as_str());
    }
    let files = entries.iter().filter(|entry| entry.is_file && !entry.is_private(gate));
    let files: Vec<&str> = files.take(MAX_EXAMPLES + 1).map(|entry| &*entry.relative).collect();
    let next_move = if !nearest.is_empty() {
        format!("Did you mean {}?", nearest.join(" or "))
    } else if !has_more && (1..=MAX_EXAMPLES).contains(&files.len()) {
        format!("The project's files are: {}", files.join(", "))
    } else {
        "list_dir shows what exists.".into()
    };
    format!("{path} does not exist. {next_move}").into()
}

/// The project in `max_bytes`: every file of a small one, else its top folders and then its top files.
pub fn shape(gate: &Gate, max_bytes: usize) -> String {
    let (mut entries, has_more) = survey(gate);
    entries.retain(|entry| !entry.is_file || !entry.is_private(gate));
    let files = || entries.iter().filter(|entry| entry.is_file).map(|entry| entry.relative.clone());
    if !has_more && files().map(|path| path.len() + 1).sum::<usize>() <= max_bytes {
        return files().collect::<Vec<_>>().join(" ");
    }
    let top = || entries.iter().filter(|entry| entry.depth == 1 && !entry.name().starts_with('.'));
    let folder = |entry: &Entry| {
        // `src/` says less than `src/shop/`.
        let mut path = format!("{}/", entry.relative);
        loop {
            let mut inside =
                entries.iter().filter(|inner| inner.relative.strip_prefix(&path) == Some(inner.name()));
            match (inside.next(), inside.next()) {
                (Some(only), None) if only.is_folder => path = format!("{}/", only.relative),
                _ => return path,
            }
        }
    };
    let folders = top().filter(|entry| entry.is_folder).take(MAX_LISTED).map(folder);
    let mut shape = String::new();
    for path in folders.chain(top().filter(|entry| entry.is_file).map(|entry| entry.relative.clone())) {
        if shape.len() + path.len() < max_bytes {
            shape += &format!("{path} ");
        }
    }
    shape + "and more"
}

/// The one file that a missing path can mean: the same name with a dot before it, or deeper in the project.
pub fn only_meaning(gate: &Gate, path: &ProjectPath) -> Option<String> {
    let (folder, name) =
        path.relative().split_at(path.relative().len() - glob::file_name(path.relative()).len());
    let (dotted, ending) = (format!("{folder}.{name}"), format!("/{path}"));
    let (entries, has_more) = survey(gate);
    let is_meant =
        |entry: &Entry| entry.is_file && (entry.relative == dotted || entry.relative.ends_with(&ending));
    let mut fitting = entries.into_iter().filter(is_meant);
    match (fitting.next(), fitting.next()) {
        (Some(only), None) if !has_more || only.relative == dotted => Some(only.relative),
        _ => None,
    }
}
