//! The structure of `src/`: imports point down the layers, and no two modules import each other.

use std::collections::BTreeSet;
use std::path::Path;

/// From the top. A module may import those of its own line and of later lines.
const LAYERS: [&str; 9] = [
    "main cli",
    "terminal server acp oacp",
    "agent",
    "solve",
    "tools",
    "checks code llm memory routing skills mcp gate",
    "message event",
    "os formats text",
    "build",
];

type Module = Vec<String>;

/// Each file's module, and its code without comments and unit tests.
fn read_sources(folder: &Path, parent: &[String], sources: &mut Vec<(Module, String)>) {
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let module = if name == "mod" { parent.to_vec() } else { [parent, &[name]].concat() };
        if path.is_dir() {
            read_sources(&path, &module, sources);
        } else if path.extension().is_some_and(|ending| ending == "rs") && !path.ends_with("tests.rs") {
            let text = std::fs::read_to_string(&path).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
            sources.push((
                module,
                code.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n"),
            ));
        }
    }
}

/// Adds each path of `text`, which starts with one such as `super::a::{b, c::D}`, and gives what follows it.
fn read_paths<'a>(text: &'a str, mut path: Module, paths: &mut Vec<Module>) -> &'a str {
    if let Some(mut rest) = text.strip_prefix('{') {
        loop {
            rest = read_paths(rest.trim_start(), path.clone(), paths);
            rest = &rest[rest.find([',', '}']).unwrap()..];
            if let Some(after) = rest.strip_prefix('}') {
                return after;
            }
            rest = &rest[1..];
        }
    }
    let (word, rest) =
        text.split_at(text.find(|letter: char| !letter.is_alphanumeric() && letter != '_').unwrap());
    match word {
        "crate" => path.clear(),
        "super" => drop(path.pop()),
        _ => path.push(word.into()),
    }
    match rest.strip_prefix("::") {
        Some(rest) => read_paths(rest, path, paths),
        None => {
            paths.push(path);
            rest
        }
    }
}

/// Who imports whom, named where their paths part: `a::b::x` importing `a::c::y` is `a::b` importing `a::c`.
/// A module and its own parts may use each other.
fn imports() -> BTreeSet<(String, String)> {
    let (mut sources, mut imports) = (Vec::new(), BTreeSet::new());
    read_sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &[], &mut sources);
    for (module, code) in &sources {
        let mut paths = Vec::new();
        for (start, _) in code.match_indices("crate::").chain(code.match_indices("super::")) {
            if !code[..start].ends_with(':') {
                read_paths(&code[start..], module.clone(), &mut paths);
            }
        }
        for path in paths {
            let Some(fork) = module.iter().zip(&path).position(|(own, other)| own != other) else { continue };
            if sources.iter().any(|(known, _)| *known == path[..=fork]) {
                imports.insert((module[..=fork].join("::"), path[..=fork].join("::")));
            }
        }
    }
    assert!(imports.contains(&("cli".into(), "agent".into())));
    assert!(imports.contains(&("llm::ask".into(), "llm::body".into())));
    imports
}

#[test]
fn imports_point_down_the_layers() {
    let layer = |module: &str| {
        let found = LAYERS.iter().position(|layer| layer.split(' ').any(|name| name == module));
        found.unwrap_or_else(|| panic!("{module} has no layer"))
    };
    let mut upward = imports();
    upward.retain(|(from, to)| !from.contains("::") && layer(to) < layer(from));
    assert!(upward.is_empty(), "{upward:#?}");
}

#[test]
fn no_two_modules_import_each_other() {
    let imports = imports();
    let circles: Vec<_> = imports
        .iter()
        .filter(|(from, to)| from < to && imports.contains(&(to.clone(), from.clone())))
        .collect();
    assert!(circles.is_empty(), "{circles:?}");
}
