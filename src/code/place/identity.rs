//! Which of the file's definitions a model's definition is: one with its name, owner and role, or none.

use super::{Parsed, Task, overlap, prefer};
use crate::code::{Definition, Kind, Language, has_word, identifiers};
use crate::text::words::is_among;

/// The words of a signature before the name.
fn modifiers(definition: &Definition) -> &str {
    definition.signature.split(definition.name.as_str()).next().unwrap_or_default()
}

/// What tells namesakes of one owner apart: a getter from a setter, `impl Debug` from `impl Display`.
fn role(language: Language, definition: &Definition) -> Vec<&str> {
    let head = definition.signature.split(" where ").next().unwrap_or_default();
    match language {
        Language::Rust if definition.kind == Kind::Type && has_word(head, "impl") => {
            // Paths, lifetimes and parameters such as `T` may be spelled in other ways.
            let is_type = |word: &&str| {
                word.len() > 1 && !head.contains(&format!("{word}::")) && !head.contains(&format!("'{word}"))
            };
            if has_word(head, "for") { identifiers(head).filter(is_type).collect() } else { vec!["impl"] }
        }
        Language::JavaScript | Language::TypeScript => identifiers(modifiers(definition))
            .filter(|word| is_among(word, "get set static interface namespace type"))
            .collect(),
        Language::Ruby => identifiers(modifiers(definition)).filter(|word| *word == "self").collect(),
        _ => Vec::new(),
    }
}

/// The decorators that make one of several variants: `@size.setter`, `@overload`, `#[cfg(unix)]`.
fn variant(definition: &Definition) -> Vec<&String> {
    let is_variant = |decorator: &&String| {
        let name = decorator.split('(').next().unwrap_or_default();
        identifiers(name).last().is_some_and(|word| is_among(word, "setter deleter register overload cfg"))
    };
    definition.decorators.iter().filter(is_variant).collect()
}

/// The types of its parameters, where each is written before its name.
fn parameter_types(definition: &Definition) -> Vec<String> {
    let list =
        definition.signature.split_once('(').map_or("", |(_, rest)| rest.split(')').next().unwrap_or(rest));
    let type_of = |parameter: &str| {
        let declared = parameter.split('=').next().unwrap_or_default().trim();
        let without_name = declared.trim_end_matches(crate::code::is_word_letter);
        (if without_name.is_empty() { declared } else { without_name }).replace("final ", "").replace(' ', "")
    };
    list.split(',').map(type_of).collect()
}

impl Parsed<'_> {
    fn body_words(&self, definition: &Definition) -> Vec<&str> {
        let tokens = self.source.tokens_in(&(definition.head.start..definition.lines.end));
        let body = self.source.outermost(tokens.clone()).find(|&index| self.source.sign(index) == b'{');
        (body.unwrap_or(tokens.end)..tokens.end).map(|index| self.source.word(index)).collect()
    }

    /// Whether its own head says that it is a member of something. `None` when the head cannot tell.
    pub(super) fn is_method(&self, definition: &Definition) -> Option<bool> {
        let parameters = definition.signature.split_once('(').map_or("", |(_, rest)| rest);
        let takes_self =
            identifiers(parameters.split([',', ')']).next()?).any(|word| is_among(word, "self cls"));
        let is_static = || definition.decorators.iter().any(|decorator| decorator == "@staticmethod");
        match self.source.language {
            _ if definition.kind != Kind::Function => None,
            Language::Python => Some(takes_self || is_static()),
            Language::Rust => (takes_self || has_word(&definition.signature, "Self")).then_some(true),
            Language::JavaScript | Language::TypeScript => Some(
                !identifiers(modifiers(definition))
                    .any(|word| is_among(word, "function const let var exports prototype")),
            ),
            Language::Java | Language::CSharp => Some(true),
            _ => None,
        }
    }

    /// The owner that its head names, as Go's receiver does.
    fn written_owner<'a>(&self, definition: &'a Definition) -> Option<&'a str> {
        let is_written = !definition.owner.is_empty() || self.source.language == Language::Go;
        (definition.parent.is_none() && is_written).then_some(&definition.owner)
    }
}

impl Task<'_> {
    /// Whether `new` can be a version of `known`, wherever that stands.
    fn is_version(&self, known: &Definition, new: &Definition) -> bool {
        let language = self.file.source.language;
        let is_same_kind = (known.kind == Kind::Type) == (new.kind == Kind::Type);
        if known.name != new.name || !is_same_kind || role(language, known) != role(language, new) {
            return false;
        }
        let is_declaration = |side: &Parsed, definition| {
            language == Language::TypeScript && side.body_words(definition).is_empty()
        };
        let is_marked_overload = variant(new)
            .iter()
            .any(|decorator| decorator.ends_with("overload") || decorator.ends_with("register"));
        let is_overload = is_marked_overload
            || new.kind == Kind::Function
                && (is_declaration(&self.piece, new) || is_declaration(&self.file, known));
        let has_same_parameters = || {
            // The same body with other types is a corrected signature.
            let body = self.piece.body_words(new);
            parameter_types(known) == parameter_types(new)
                || !body.is_empty() && self.file.body_words(known) == body
        };
        // TOML's `[[table]]` is one more each time.
        !new.signature.starts_with("[[")
            && (new.decorators.is_empty() || variant(known) == variant(new))
            && (!is_overload || known.signature == new.signature)
            && (!language.has_overloads() || new.kind != Kind::Function || has_same_parameters())
            && self.piece.written_owner(new).is_none_or(|owner| known.nearest_owner() == owner)
    }

    /// Whether the main shown lines are this definition, or a part of it, rather than a whole class or file.
    pub(super) fn is_singled_out(&self, known: &Definition) -> bool {
        let is_beside =
            |other: &Definition| other.kind != Kind::Value && !overlap(&other.lines, &known.lines);
        self.shown.first().is_some_and(|main| {
            overlap(main, &known.lines)
                && !self.file.definitions.iter().any(|other| is_beside(other) && overlap(&other.lines, main))
        })
    }

    /// The index of the definition that `new` is a version of, among `candidates`. `is_bare` says that the piece
    /// does not show what it stands in.
    pub(super) fn identify(
        &self,
        new: &Definition,
        mut candidates: Vec<usize>,
        is_bare: bool,
    ) -> Result<Option<usize>, String> {
        let known = |index: usize| &self.file.definitions[index];
        let is_indented = self.piece.source.lines[new.head.start].indent > 0;
        candidates.retain(|&index| self.is_version(known(index), new));
        if is_bare {
            let is_local =
                |index: usize| known(index).parent.is_some_and(|parent| known(parent).kind == Kind::Function);
            let is_shown = |index: usize| self.is_shown(&known(index).lines);
            let is_alike = |index: usize| self.can_stand_as(known(index), new);
            candidates.retain(|&index| {
                self.is_singled_out(known(index)) || is_alike(index) && (!is_local(index) || is_shown(index))
            });
            prefer(&mut candidates, is_alike);
            prefer(&mut candidates, |index| self.is_singled_out(known(index)));
            prefer(&mut candidates, |index| known(index).is_named_in_full(self.request));
            prefer(&mut candidates, |index| has_word(self.request, known(index).nearest_owner()));
            prefer(&mut candidates, is_shown);
        }
        let members = |side: &Parsed, outer: &Definition| -> Vec<String> {
            let is_inside =
                |inner: &&Definition| inner.parent.is_some_and(|at| side.definitions[at] == *outer);
            side.definitions.iter().filter(is_inside).map(|inner| inner.name.clone()).collect()
        };
        if candidates.len() > 1 {
            let theirs = members(&self.piece, new);
            prefer(&mut candidates, |index| {
                members(&self.file, known(index)).iter().any(|name| theirs.contains(name))
            });
            prefer(&mut candidates, |index| known(index).signature == new.signature);
            prefer(&mut candidates, |index| known(index).decorators == new.decorators);
            prefer(&mut candidates, |index| self.is_singled_out(known(index)));
            prefer(&mut candidates, |index| known(index).parent.is_none() && !is_indented);
        }
        let is_bare_function = is_bare && new.kind == Kind::Function;
        let is_for_another = |&index: &usize| self.unless_meant_for_another(index, new) == Ok(None);
        match candidates[..] {
            [] => Ok(None),
            [only] if is_bare_function => self.unless_meant_for_another(only, new),
            _ if is_bare_function && candidates.iter().all(is_for_another) => Ok(None),
            [only] => Ok(Some(only)),
            // Any `impl` of a type can take a new method.
            [first, ..] if new.kind == Kind::Type && self.file.source.language == Language::Rust => {
                Ok(Some(first))
            }
            [first, second, ..] => Err(format!(
                "Which {}: {} at line {} or {} at line {}? Send it with the line that it stands under, or as a diff.",
                new.name,
                known(first).full_name(),
                known(first).head.start + 1,
                known(second).full_name(),
                known(second).head.start + 1,
            )),
        }
    }

    /// Whether `new`, which came without what it stands in, suits the place of `known`.
    fn can_stand_as(&self, known: &Definition, new: &Definition) -> bool {
        match (self.piece.is_method(new), self.file.is_method(known)) {
            (Some(theirs), Some(ours)) => return theirs == ours || known.signature == new.signature,
            (Some(true), None) => return known.parent.is_some(),
            _ => {}
        }
        let is_indented = self.piece.source.lines[new.head.start].indent > 0;
        if new.kind == Kind::Function || is_indented || known.parent.is_none() {
            return true;
        }
        // `port = 1` at the margin is a table's key only if the request names it, and no other table.
        let is_other =
            |other: &Definition| other.kind == Kind::Section && !overlap(&other.lines, &known.lines);
        new.kind != Kind::Section
            && self.is_shown(&known.lines)
            && has_word(self.request, &new.name)
            && !self
                .file
                .definitions
                .iter()
                .any(|other| is_other(other) && has_word(self.request, &other.name))
    }

    /// A bare `__repr__` is not Cat's when the request is about Dog, which has none.
    fn unless_meant_for_another(&self, index: usize, new: &Definition) -> Result<Option<usize>, String> {
        let (definitions, known) = (&self.file.definitions, &self.file.definitions[index]);
        let Some(owner) =
            known.parent.map(|parent| &definitions[parent]).filter(|owner| owner.kind == Kind::Type)
        else {
            return Ok(Some(index));
        };
        let lacks_it = |class: &Definition| {
            !definitions.iter().any(|member| member.name == new.name && member.owner == class.full_name())
        };
        let is_rival = |class: &&Definition| {
            class.kind == Kind::Type
                && has_word(self.request, &class.name)
                && lacks_it(class)
                && !has_word(&known.owner, &class.name)
                && !(has_word(&class.signature, &owner.name) && self.is_singled_out(known))
        };
        let Some(rival) = definitions.iter().find(is_rival).filter(|_| !known.is_named_in_full(self.request))
        else {
            return Ok(Some(index));
        };
        match (self.is_singled_out(known), has_word(self.request, &owner.name)) {
            (false, false) => Ok(None),
            (true, _) if !has_word(self.request, &new.name) => Ok(Some(index)),
            _ => Err(format!(
                "Is {} for {} or for {}? Send it under its class's first line.",
                new.name, owner.name, rival.name
            )),
        }
    }

    /// The class that a new method goes into, when the piece does not say.
    pub(super) fn home(&self, new: &Definition) -> Result<Option<usize>, String> {
        let (definitions, language) = (&self.file.definitions, self.file.source.language);
        let takes_methods = |class: &Definition| {
            class.kind == Kind::Type && (language != Language::Rust || role(language, class) == ["impl"])
        };
        let mut classes: Vec<usize> =
            (0..definitions.len()).filter(|&index| takes_methods(&definitions[index])).collect();
        let has_it = |index: usize| {
            definitions.iter().any(|member| member.parent == Some(index) && member.name == new.name)
        };
        prefer(&mut classes, |index| has_word(self.request, &definitions[index].name));
        prefer(&mut classes, |index| has_it(index) == language.has_overloads());
        prefer(&mut classes, |index| {
            self.shown.first().is_some_and(|main| overlap(main, &definitions[index].lines))
        });
        let around = classes.clone();
        prefer(&mut classes, |index| {
            self.shown.first().is_some_and(|main| main.len() < definitions[index].lines.len())
                && !around.iter().any(|&inner| definitions[inner].parent == Some(index))
        });
        if classes.iter().any(|&other| definitions[other].name != definitions[classes[0]].name) {
            return Err(format!("Which class is {} for? Send it under its class's first line.", new.name));
        }
        Ok(classes.first().copied())
    }
}
