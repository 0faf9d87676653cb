//! What a feature brings: a function, a parameter or something else, and its name.

use serde_json::json;

use super::excerpt::Excerpt;
use super::talk::{literal, member, object, one_of};
use super::view::Aim;
use super::{Solver, request};
use crate::code::{self, Kind, Language};
use crate::gate::Failure;
use crate::text::glob::file_name;
use crate::tools::search;

const MAX_NAMES: usize = 80;
const KINDS: [&str; 5] = ["parameter", "option", "function", "method", "other"];

#[derive(Default)]
pub struct Novelty {
    /// Empty where it has none.
    pub name: String,
    pub is_function: bool,
    /// A function outside any class.
    pub is_free: bool,
    pub is_parameter: bool,
    pub is_exported: bool,
}

impl Solver<'_> {
    /// Whether the request has a name, written as code is, that the project's code lacks.
    pub fn coins_a_name(&self) -> bool {
        let is_code = |name: &&str| {
            let is_camel = name.starts_with(char::is_lowercase) && name.contains(char::is_uppercase);
            is_camel || name.contains('_') || self.calls(name)
        };
        let words = request::paths(&self.request).flat_map(code::identifiers).take(MAX_NAMES);
        words.filter(is_code).any(|name| self.lacks(name))
    }

    /// Whether the request names a function, and a `word=` that the project's code lacks.
    pub fn passes_a_new_argument(&self) -> bool {
        let is_new = |(name, _)| self.lacks(name);
        let is_named = |main: &Excerpt| self.names(main.own_name()) && self.function_at(main).is_some();
        request::options(&self.request).take(MAX_NAMES).any(is_new)
            && self.named_files().iter().all(|path| Language::of(path).is_code())
            && self.places(Aim::Functions, &self.request, &[]).first().is_some_and(is_named)
    }

    pub fn read_novelty(&mut self) -> Result<Novelty, Failure> {
        let words = request::paths(&self.request).flat_map(code::identifiers).take(MAX_NAMES);
        let mut names: Vec<&str> = words.chain([""]).collect();
        // `tidy_up(x)`, which the project has never heard of, can only be a new function.
        let is_coined = |name: &&str| code::words(name).len() > 1 && self.calls(name) && self.lacks(name);
        let kinds = if names.iter().any(is_coined) { &KINDS[2..4] } else { &KINDS };
        names.retain(|name| kinds.len() == KINDS.len() || is_coined(name));
        let schema = object(&[
            ("new", one_of(kinds)),
            ("name", one_of(&names)),
            ("export", json!({"type": "boolean"})),
        ]);
        let question = format!(
            "Is the new thing a {}? What is its name? Does the request say to export it?",
            kinds.join(", ")
        );
        let reply = self.aside(|solver| solver.choose(&question, &schema))?;
        let (name, kind) = (member(&reply, "name"), member(&reply, "new"));
        // A parameter may have any name, but a function that exists is not the new one.
        let is_function = ["function", "method"].contains(&&*kind);
        let is_taken = is_function && self.defines(&name) && !self.request.contains(&format!(" {name}("));
        let name = if is_taken { String::new() } else { name };
        // `Style.RESET` only uses a class.
        let is_a_class = |word: &str| {
            let is_defined =
                |found: &search::Use| found.is_definition && !found.text.contains(&format!("{word} ="));
            word.starts_with(char::is_uppercase)
                && !word.contains('.')
                && self.uses(word).iter().any(is_defined)
        };
        let names_a_class = request::paths(&self.request)
            .take(MAX_NAMES)
            .any(|word| is_a_class(word.strip_suffix(&format!(".{name}")).unwrap_or(word)));
        let packages = self.files.iter().filter_map(|path| path.strip_suffix("/__init__.py")).map(file_name);
        let mut forms = packages.flat_map(|package| [format!("{package}.{name}"), format!("from {package}")]);
        let is_shown_exported = self.request.contains(&format!("import {name}"))
            || forms.any(|form| self.request.contains(&form));
        Ok(Novelty {
            is_function: is_function && !name.is_empty(),
            is_free: kind == "function" && !name.is_empty() && !names_a_class,
            is_parameter: ["parameter", "option"].contains(&&*kind)
                && !name.is_empty()
                && !request::has_a_flag(&self.request),
            is_exported: reply["export"] == true || is_shown_exported,
            name,
        })
    }
}

impl Novelty {
    /// In GBNF, how the code must start. Left free, a model copies all that it sees, or puts a new parameter
    /// first and so breaks every call.
    pub fn start(&self, view: &[Excerpt]) -> String {
        let shown = view.iter().flat_map(|part| code::identifiers(&part.text));
        let is_keyword =
            |word: &&str| ["def", "fn"].contains(word) || self.is_free && ["function", "func"].contains(word);
        let head = match shown.into_iter().find(is_keyword) {
            Some(keyword) if self.is_function => {
                Some(literal(&format!("{keyword} {}", self.name)) + " [ (<]")
            }
            _ if self.is_parameter => {
                view.first().and_then(|main| self.head_with_parameter(main)).map(|head| literal(&head))
            }
            _ => None,
        };
        let margin = if self.is_free { "" } else { r"[ \t]{0,8}" };
        let before = format!(r#"{margin} ("@" line {margin})? ("pub " | "export ")? "async "?"#);
        head.map(|head| format!("{before} {head}")).unwrap_or_default()
    }

    fn head_with_parameter(&self, main: &Excerpt) -> Option<String> {
        let language = main.language();
        let definitions = code::outline(language, &main.text);
        let function = definitions
            .iter()
            .find(|found| found.kind == Kind::Function && main.name.ends_with(&found.name))?;
        let head = main.text.lines().nth(function.head.start)?.trim();
        let (listed, _) = head.rsplit_once(')')?;
        // Elsewhere it may belong in an object of options, or come after its type.
        let is_open = language == Language::Python && function.head.len() == 1 && !listed.contains('*');
        is_open.then(|| format!("{listed}{}{}", if listed.ends_with('(') { "" } else { ", " }, self.name))
    }
}
