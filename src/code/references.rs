//! Where a name is used, and which of those places mean one certain definition.

use std::ops::Range;

use super::source::Source;
use super::{
    Definition, Kind, Language, TokenKind, enclosing, has_word, is_word_letter, outline, word_places,
};
use crate::text::glob;
use crate::text::words::is_among;

/// A place where the name stands as code: not in a comment, and in a string only where that interpolates.
#[derive(Clone, Debug)]
pub struct Reference {
    pub bytes: Range<usize>,
    /// From 0.
    pub line: usize,
    /// What stands before its `.`, `::` or `->`. A bracket or a quote when that is no name.
    pub qualifier: Option<String>,
    /// The definition that it names in its head, or else the one that it stands in.
    pub within: Option<Definition>,
    pub is_definition: bool,
    /// A parameter, a keyword argument, a key or a local variable of that name.
    pub is_local: bool,
}

fn is_interpolated(language: Language, string: &str, at: usize) -> bool {
    let before = &string[..at];
    let hole = before.rfind('{').filter(|&open| !before[open..].contains('}'));
    match language {
        Language::Shell => before.ends_with(['$', '{', '(']),
        Language::Python => {
            hole.is_some()
                && string.split(['"', '\'']).next().is_some_and(|prefix| prefix.contains(['f', 'F']))
        }
        Language::Rust => before.ends_with('{') && !before.ends_with("{{"),
        Language::CSharp => hole.is_some() && string.starts_with(['$', '@']),
        _ => hole.is_some_and(|open| before[..open].ends_with(['$', '#'])) && !string.starts_with('\''),
    }
}

pub fn references(language: Language, text: &str, name: &str) -> Vec<Reference> {
    let source = Source::new(language, text);
    let (definitions, mut found) = (outline::definitions(&source), Vec::<Reference>::new());
    let (mut line, mut counted) = (0, 0);
    // The lines of the functions that have a variable of this name.
    let mut shadowed: Vec<Range<usize>> = Vec::new();
    for bytes in word_places(text, name) {
        line += text[std::mem::replace(&mut counted, bytes.start)..bytes.start].matches('\n').count();
        let index = source.tokens.partition_point(|token| token.span.end <= bytes.start);
        let Some(token) = source.tokens.get(index).filter(|token| token.span.start <= bytes.start) else {
            continue;
        };
        let is_export = || {
            let list = enclosing(&definitions, line).map_or(line, |inner| inner.head.start);
            source.lines[list].text.starts_with("__all__") && token.span.len() == name.len() + 2
        };
        // A mock names what it replaces as `'package.module.name'`.
        let is_dotted_path = || {
            let path = source.word(index).trim_matches(['"', '\'']);
            let is_path = path.split('.').all(|part| !part.is_empty() && part.chars().all(is_word_letter));
            language == Language::Python
                && is_path
                && path.ends_with(&format!(".{name}"))
                && source.word(index.wrapping_sub(2)) == "patch"
        };
        if token.kind == TokenKind::String
            && !is_interpolated(language, source.word(index), bytes.start - token.span.start)
            && !is_export()
            && !is_dotted_path()
        {
            continue;
        }
        let before = text[..bytes.start].trim_end();
        let qualifier = ["?.", ".", "::", "->"].iter().find_map(|sign| before.strip_suffix(sign));
        let is_arrow_type = before.ends_with("->") && !language.is_c();
        let is_import = is_among(source.word(source.lines[line].tokens.start), "from import")
            && language == Language::Python;
        let qualifier =
            qualifier.filter(|rest| !rest.ends_with('.') && !is_arrow_type && !is_import).map(|rest| {
                let word = &rest[rest.trim_end_matches(is_word_letter).len()..];
                String::from(if word.is_empty() { ")" } else { word })
            });
        let within = enclosing(&definitions, line);
        let is_first = found.last().is_none_or(|last| last.line != line || !last.is_definition);
        let is_definition = within.is_some_and(|inner| {
            inner.name == name
                && inner.head.contains(&line)
                && is_first
                && !inner.signature.starts_with("impl")
        });
        let (previous, next) = (source.word(index.wrapping_sub(1)), source.word(index + 1));
        let is_assigned = next == "=" && !matches!(source.word(index + 2), "=" | ">")
            || next == ":" && source.word(index + 2) == "=";
        let is_listed = is_among(previous, "( , {");
        let is_key = is_listed
            && (is_assigned && language == Language::Python
                || next == ":" && language != Language::Python && source.word(index + 2) != ":");
        let function =
            within.filter(|inner| inner.kind == Kind::Function && !is_definition && qualifier.is_none());
        let is_parameter = is_listed
            && function.is_some_and(|inner| inner.head.contains(&line))
            && is_among(next, ", ) : =")
            && !name.starts_with(char::is_uppercase);
        let declares = is_among(previous, "let var const mut for as")
            || is_assigned && !is_key && (language == Language::Python || next == ":");
        let is_global = |inner: &Definition| {
            let lines = source.texts(inner.lines.clone());
            lines.iter().any(|line| line.trim().starts_with("global ") && has_word(line, name))
        };
        if let Some(function) = function.filter(|inner| (is_parameter || declares) && !is_global(inner)) {
            shadowed.push(function.lines.clone());
        }
        let is_local = is_key && !is_definition || is_import && previous == "from";
        found.push(Reference { bytes, line, qualifier, within: within.cloned(), is_definition, is_local });
    }
    for reference in
        found.iter_mut().filter(|reference| reference.qualifier.is_none() && !reference.is_definition)
    {
        reference.is_local |= shadowed.iter().any(|lines| lines.contains(&reference.line));
    }
    found
}

struct File<'a> {
    path: &'a str,
    text: &'a str,
    references: Vec<Reference>,
}

impl File<'_> {
    fn definitions(&self) -> impl Iterator<Item = &Definition> {
        let heads = self.references.iter().filter(|reference| reference.is_definition);
        heads.filter_map(|reference| reference.within.as_ref())
    }
}

/// The names by which other files import this one.
fn module_names(path: &str) -> Vec<&str> {
    path.rsplit_once('.').map_or(path, |(stem, _)| stem).split('/').collect()
}

/// The new text of each of `files` (paths and texts) in which `old`, such as `total` or `Cart.total`, is renamed.
/// `is_in_scope` picks the files whose definition is meant. Its references change wherever they are.
pub fn renamed(
    files: &[(String, String)],
    old: &str,
    new: &str,
    is_in_scope: &dyn Fn(&str) -> bool,
) -> Result<Vec<(usize, String)>, String> {
    let name = super::own_name(old);
    let read = |(path, text): &'_ (String, String)| {
        if Language::of(path).is_code() { references(Language::of(path), text, name) } else { Vec::new() }
    };
    let files: Vec<File> =
        files.iter().map(|file| File { path: &file.0, text: &file.1, references: read(file) }).collect();
    let defined =
        || files.iter().flat_map(|file| file.definitions().map(move |definition| (file, definition)));
    let mut meant: Vec<(&File, &Definition)> =
        defined().filter(|(file, definition)| is_in_scope(file.path) && definition.is_named(old)).collect();
    if meant.iter().any(|(_, definition)| definition.full_name() == old) {
        meant.retain(|(_, definition)| definition.full_name() == old);
    }
    let is_meant = |file: &File, definition: &Definition| {
        meant.iter().any(|(home, known)| home.path == file.path && *known == definition)
    };
    let has_rival =
        defined().any(|(file, definition)| !is_meant(file, definition) && !definition.owner.is_empty());
    let owners: Vec<&str> = meant.iter().map(|(_, definition)| definition.nearest_owner()).collect();
    let mut changed = Vec::new();
    for (index, file) in files.iter().enumerate() {
        let language = Language::of(file.path);
        let mut places = Vec::new();
        for reference in &file.references {
            let is_renamed = match meant.iter().find(|(home, _)| home.path == file.path).or(meant.first()) {
                // A local variable or a field has no definition to go by.
                None => is_in_scope(file.path) && name == old,
                Some(_) if reference.is_definition => {
                    reference.within.as_ref().is_some_and(|own| is_meant(file, own))
                }
                Some((home, _)) if !Language::of(home.path).is_akin(language) => false,
                Some((home, definition)) if definition.owner.is_empty() => {
                    refers_to_global(file, reference, home)
                }
                Some(_) => {
                    refers_to_member(file, reference, &owners, has_rival).ok_or_else(|| {
                        format!("several classes define {name}, and I cannot tell whose is used at {}:{}. Use edit_file.", file.path, reference.line + 1)
                    })?
                }
            };
            places.extend(is_renamed.then(|| reference.bytes.clone()));
        }
        let has_references = !places.is_empty();
        let is_prose = language == Language::Markdown || meant.is_empty() && !language.is_code();
        if has_references || is_prose && is_in_scope(file.path) {
            let is_reference = |at: &Range<usize>| file.references.iter().any(|known| known.bytes == *at);
            places.extend(mentions(file, name).filter(|at| !is_reference(at)));
        }
        let clashes = |other: &Reference| {
            let definition = other.within.as_ref().filter(|_| other.is_definition);
            definition.is_some_and(|own| meant.iter().any(|(_, known)| own.owner == known.owner))
        };
        if has_references && references(language, file.text, new).iter().any(clashes) {
            return Err(format!("{} already defines {new}. Choose another name.", file.path));
        }
        let (mut text, mut copied) = (String::new(), 0);
        for at in word_places(file.text, name).filter(|at| places.contains(at)) {
            text.extend([&file.text[std::mem::replace(&mut copied, at.end)..at.start], new]);
        }
        changed.extend((copied > 0).then(|| (index, text + &file.text[copied..])));
    }
    Ok(changed)
}

/// In prose and comments, a plain word such as `parse` is the name only where it is written as code.
fn mentions<'a>(file: &'a File, name: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    let (language, is_plain) = (Language::of(file.path), name.chars().skip(1).all(char::is_lowercase));
    let mut strings = super::tokens(language, file.text);
    strings.retain(|token| {
        let is_docstring = file.text[token.span.clone()].starts_with("\"\"\"");
        token.kind == TokenKind::String && language.is_code() && !is_docstring
    });
    word_places(file.text, name).filter(move |at| {
        let (before, after) = (&file.text[..at.start], &file.text[at.end..]);
        let is_code = !is_plain || before.ends_with('`') || after.starts_with('(') && !before.ends_with('.');
        is_code && !strings.iter().any(|string| string.span.contains(&at.start))
    })
}

fn refers_to_global(file: &File, reference: &Reference, home: &File) -> bool {
    let modules = module_names(home.path);
    let is_import =
        |line: &&str| ["import", "require", "use", "include"].iter().any(|word| has_word(line, word));
    let names_home = |line: &str| {
        modules.last().is_some_and(|module| has_word(line, module))
            || is_among(glob::file_name(home.path), "__init__.py index.js index.ts mod.rs lib.rs")
            || line.contains("'..")
            || line.contains("'./'")
    };
    match reference.qualifier.as_deref() {
        _ if reference.is_local => false,
        Some(qualifier) => {
            let is_alias =
                file.text.lines().filter(is_import).any(|line| has_word(line, qualifier) && names_home(line));
            let is_mocked = file.text[reference.bytes.end..].starts_with(['"', '\'']);
            modules.contains(&qualifier)
                || is_among(qualifier, "exports crate super")
                || is_alias
                || is_mocked
        }
        None if file.path == home.path => true,
        None => {
            let name = &file.text[reference.bytes.clone()];
            let from_elsewhere = |line: &str| {
                has_word(line, name)
                    && !modules.iter().any(|module| has_word(line, module))
                    && !names_home(line)
                    && !line.contains("from . ")
            };
            !file.definitions().any(|own| own.owner.is_empty())
                && !file.text.lines().filter(is_import).any(from_elsewhere)
        }
    }
}

/// `None` when it may as well be a member of another class.
fn refers_to_member(file: &File, reference: &Reference, owners: &[&str], has_rival: bool) -> Option<bool> {
    let class = reference.within.as_ref().map_or(String::new(), Definition::full_name);
    let is_in_owner = owners.iter().any(|owner| has_word(&class, owner));
    let has_own = || file.definitions().any(|own| !own.owner.is_empty() && class.starts_with(&own.owner));
    let needs_qualifier = matches!(Language::of(file.path), Language::Python | Language::Rust | Language::Go)
        || Language::of(file.path).is_script();
    match reference.qualifier.as_deref() {
        None if reference.is_local => Some(false),
        // `@size.setter` stands in its class too.
        None => Some(is_in_owner && (!needs_qualifier || file.text[..reference.bytes.start].ends_with('@'))),
        Some("self" | "this" | "cls" | "Self") => Some(is_in_owner || !has_own()),
        Some(qualifier) if owners.iter().any(|owner| owner.eq_ignore_ascii_case(qualifier)) => Some(true),
        Some(_) => (!has_rival).then_some(true),
    }
}
