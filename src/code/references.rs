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
    /// Its function has a parameter or a variable of that name.
    is_shadowed: bool,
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

/// Whether a Python string is an item of `__all__`, or the `'package.module.name'` that a mock replaces.
fn is_naming_string(source: &Source, index: usize, name: &str, statement: usize) -> bool {
    let path = source.word(index).trim_matches(['"', '\'']);
    let is_export = source.lines[statement].text.starts_with("__all__") && path == name;
    let is_mocked = source.word(index.wrapping_sub(2)) == "patch"
        && path.ends_with(&format!(".{name}"))
        && path.chars().all(|letter| is_word_letter(letter) || letter == '.');
    source.language == Language::Python && (is_export || is_mocked)
}

/// The qualifier of the name that follows `before`. In `a..b` and in `-> Cart` there is none.
fn qualifier(language: Language, before: &str) -> Option<String> {
    let signs: &[&str] = if language.is_c() { &[".", "::", "->"] } else { &["?.", ".", "::"] };
    let rest = signs.iter().find_map(|sign| before.trim_end().strip_suffix(sign))?;
    let word = &rest[rest.trim_end_matches(is_word_letter).len()..];
    (!rest.ends_with('.')).then(|| String::from(if word.is_empty() { ")" } else { word }))
}

/// An `impl` and a constructor only repeat the name of their type.
fn defines(language: Language, definition: &Definition, name: &str) -> bool {
    let is_constructor = language.has_overloads() && definition.nearest_owner() == name;
    definition.name == name && !is_constructor && !definition.signature.starts_with("impl")
}

/// Whether the name at a token is a keyword argument, as in `f(name=1)`, or a key, as in `{name: 1}`.
fn is_key(source: &Source, index: usize) -> bool {
    let sign = if source.language == Language::Python { "=" } else { ":" };
    let is_listed = is_among(source.word(index.wrapping_sub(1)), "( , {");
    is_listed && source.word(index + 1) == sign && source.word(index + 2) != sign
}

/// Whether the name at a token makes a parameter or a variable of `function`.
fn declares(source: &Source, index: usize, function: &Definition) -> bool {
    let word = |distance: isize| source.word(index.wrapping_add_signed(distance));
    let (is_python, head) = (source.language == Language::Python, source.tokens_in(&function.head));
    // A short function has its body on the line of its head.
    let opens_body = |at: usize| {
        source.sign(at) == b'{' || source.spelling(at..at + 2) == "=>" || is_python && source.sign(at) == b':'
    };
    let is_parameter = head.contains(&index)
        && !source.outermost(head.start..index).any(opens_body)
        && is_among(word(-1), "( , {")
        && is_among(word(1), ", ) : =")
        && !word(0).starts_with(char::is_uppercase);
    // In `&mut Cart`, C's `const Cart`, a cast's `as Cart` and Go's `for limit > 0`, the name is only used.
    let follows_keyword = match word(-1) {
        "let" | "var" => true,
        "for" => source.language != Language::Go || word(1) == ",",
        "mut" | "const" => !is_among(word(-2), "& *") && word(-3) != "'" && !source.language.is_c(),
        previous => previous == "as" && is_python,
    };
    // So it is in the pattern of `let Shape::Circle(radius)`, and as the type in `cart: Cart = None`.
    let is_pattern = is_among(word(1), "( {") || source.spelling(index + 1..index + 3) == "::";
    let is_type = is_among(word(-1), ": |") && source.line_of(index - 1) == source.line_of(index);
    let is_assigned = is_python && word(1) == "=" && word(2) != "=" && !is_type && !is_key(source, index);
    is_parameter
        || follows_keyword && !is_pattern
        || is_assigned
        || source.spelling(index + 1..index + 3) == ":="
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
        let within = enclosing(&definitions, line);
        if token.kind == TokenKind::String
            && !is_interpolated(language, source.word(index), bytes.start - token.span.start)
            && !is_naming_string(&source, index, name, within.map_or(line, |inner| inner.head.start))
        {
            continue;
        }
        let is_import = language == Language::Python
            && is_among(source.word(source.lines[line].tokens.start), "from import");
        let qualifier = if is_import { None } else { qualifier(language, &text[..bytes.start]) };
        let is_first = found.last().is_none_or(|last| last.line != line || !last.is_definition);
        let is_definition = is_first
            && within.is_some_and(|inner| inner.head.contains(&line) && defines(language, inner, name));
        let makes_global = |line: &&str| line.trim().starts_with("global ") && has_word(line, name);
        if let Some(function) = within.filter(|inner| inner.kind == Kind::Function)
            && !is_definition
            && qualifier.is_none()
            && declares(&source, index, function)
            && !source.texts(function.lines.clone()).iter().any(makes_global)
        {
            shadowed.push(function.lines.clone());
        }
        let is_module = is_import && source.word(index.wrapping_sub(1)) == "from";
        // Other files call `module.exports = { total: total }` by its key.
        let is_export = within.is_some_and(|inner| inner.name == "exports") && source.word(index + 2) == name;
        let is_local = is_key(&source, index) && !is_definition && !is_export || is_module;
        found.push(Reference {
            bytes,
            line,
            qualifier,
            within: within.cloned(),
            is_definition,
            is_local,
            is_shadowed: false,
        });
    }
    for reference in &mut found {
        let is_bare = reference.qualifier.is_none() && !reference.is_definition;
        reference.is_shadowed = is_bare && shadowed.iter().any(|lines| lines.contains(&reference.line));
        reference.is_local |= reference.is_shadowed;
    }
    found
}

struct File<'a> {
    path: &'a str,
    text: &'a str,
    references: Vec<Reference>,
}

impl<'a> File<'a> {
    fn new(path: &'a str, text: &'a str, name: &str) -> Self {
        let language = Language::of(path);
        Self {
            path,
            text,
            references: if language.is_code() { references(language, text, name) } else { Vec::new() },
        }
    }

    fn definitions(&self) -> impl Iterator<Item = &Definition> {
        let heads = self.references.iter().filter(|reference| reference.is_definition);
        heads.filter_map(|reference| reference.within.as_ref())
    }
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
    let files: Vec<File> = files.iter().map(|(path, text)| File::new(path, text, name)).collect();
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
            // A variable of the new name would hide the renamed function from the code beside it.
            let is_hidden = |own: &Reference| {
                own.qualifier.is_none() && own.within == other.within && places.contains(&own.bytes)
            };
            definition.is_some_and(|own| meant.iter().any(|(_, known)| own.owner == known.owner))
                || other.is_shadowed && file.references.iter().any(is_hidden)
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
    // The names by which other files import its file.
    let modules: Vec<&str> =
        home.path.rsplit_once('.').map_or(home.path, |(stem, _)| stem).split('/').collect();
    let is_import =
        |line: &&str| ["import", "require", "use", "include"].iter().any(|word| has_word(line, word));
    let names_home = |line: &str| {
        modules.last().is_some_and(|module| has_word(line, module))
            || is_among(glob::file_name(home.path), "__init__.py index.js index.ts mod.rs lib.rs")
            || line.contains("'..")
            || line.contains("'./'")
    };
    let name = &file.text[reference.bytes.clone()];
    if reference.is_local {
        return false;
    }
    match reference.qualifier.as_deref() {
        Some(qualifier) => {
            let is_alias =
                file.text.lines().filter(is_import).any(|line| has_word(line, qualifier) && names_home(line));
            let is_mocked = file.text[reference.bytes.end..].starts_with(['"', '\'']);
            let is_constructor = qualifier == name && Language::of(file.path).is_c();
            modules.contains(&qualifier)
                || is_among(qualifier, "exports crate super")
                || is_alias
                || is_mocked
                || is_constructor
        }
        None if file.path == home.path => true,
        None => {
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
