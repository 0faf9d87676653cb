//! The one table of languages, and what a path says about its file.

use crate::text::words::is_among;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Language {
    Python,
    JavaScript,
    TypeScript,
    Rust,
    Go,
    Java,
    CSharp,
    C,
    Cpp,
    Ruby,
    Shell,
    /// Other languages with `//` comments and braces.
    Curly,
    /// Other languages with `#` comments.
    Hash,
    /// Languages with `--` comments.
    Dashes,
    Json,
    /// Also INI files, which have the same sections and keys.
    Toml,
    Yaml,
    /// Also reStructuredText, whose headings are underlined in the same way.
    Markdown,
    Plain,
}

pub(super) struct Grammar {
    language: Language,
    /// The endings of its files and the tags of its fences. The first is the usual tag.
    names: &'static str,
    pub comment: &'static str,
    /// The keywords that define a function, and those that define something with members.
    pub functions: &'static str,
    pub types: &'static str,
}

const fn row(
    language: Language,
    names: &'static str,
    comment: &'static str,
    functions: &'static str,
    types: &'static str,
) -> Grammar {
    Grammar { language, names, comment, functions, types }
}

/// In the order of `Language`.
#[rustfmt::skip]
static GRAMMARS: [Grammar; 19] = [
    row(Language::Python, "python py pyi pyw python3", "#", "def", "class"),
    row(Language::JavaScript, "javascript js mjs cjs jsx", "//", "function", "class"),
    row(Language::TypeScript, "typescript ts mts cts tsx", "//", "function", "class interface enum type namespace"),
    row(Language::Rust, "rust rs", "//", "fn macro_rules", "struct enum union trait impl mod type"),
    row(Language::Go, "go golang", "//", "func", "type"),
    row(Language::Java, "java", "//", "", "class interface enum record"),
    row(Language::CSharp, "csharp cs c#", "//", "", "class interface enum record struct"),
    row(Language::C, "c", "//", "", "struct enum union"),
    row(Language::Cpp, "cpp cc cxx c++ h hh hpp hxx", "//", "", "class struct enum union"),
    row(Language::Ruby, "ruby rb rake gemspec", "#", "def", "class module"),
    row(Language::Shell, "sh bash zsh shell", "#", "function", ""),
    row(Language::Curly, "kotlin kt kts scala swift php dart zig groovy", "//", "fun func function def fn",
        "class interface enum struct object trait protocol extension"),
    row(Language::Hash, "perl pl pm r elixir ex exs julia jl nim", "#", "sub def defp function proc", "defmodule"),
    row(Language::Dashes, "lua sql hs elm", "--", "function", ""),
    row(Language::Json, "json jsonc ipynb", "//", "", ""),
    row(Language::Toml, "toml ini cfg env properties", "#", "", ""),
    row(Language::Yaml, "yaml yml", "#", "", ""),
    row(Language::Markdown, "markdown md mdx rst", "", "", ""),
    row(Language::Plain, "text", "", "", ""),
];

impl Language {
    /// From a file's path or a fence's tag.
    pub fn of(path: &str) -> Self {
        let ending = path.rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
        let found = GRAMMARS.iter().find(|grammar| is_among(&ending, grammar.names));
        found.map_or(Self::Plain, |grammar| grammar.language)
    }

    pub(super) fn grammar(self) -> &'static Grammar {
        &GRAMMARS[self as usize]
    }

    /// A programming language, not data or prose.
    pub fn is_code(self) -> bool {
        !matches!(self, Self::Json | Self::Toml | Self::Yaml | Self::Markdown | Self::Plain)
    }

    /// For a fence. Empty for a family of languages.
    pub fn tag(self) -> &'static str {
        let is_family = matches!(self, Self::Curly | Self::Hash | Self::Dashes);
        if is_family { "" } else { self.grammar().names.split(' ').next().unwrap_or_default() }
    }

    pub(super) fn is_script(self) -> bool {
        matches!(self, Self::JavaScript | Self::TypeScript)
    }

    pub(super) fn is_c(self) -> bool {
        matches!(self, Self::C | Self::Cpp)
    }

    /// Whether code in one language can stand in, or refer to, a file of the other.
    pub fn is_akin(self, other: Self) -> bool {
        self == other || self.is_script() && other.is_script() || self.is_c() && other.is_c()
    }

    /// A statement goes on until its `;` or its `}`, however it is indented.
    pub(super) fn needs_semicolons(self) -> bool {
        matches!(self, Self::Rust | Self::Java | Self::CSharp | Self::C | Self::Cpp)
    }

    pub(super) fn has_braces(self) -> bool {
        self.grammar().comment == "//" || self == Self::Shell
    }

    /// Brackets need not pair in a shell's `case`, and Ruby has too many kinds of literal to be sure.
    pub(super) fn pairs_brackets(self) -> bool {
        self == Self::Python || self.grammar().comment == "//"
    }

    /// Functions of one name are told apart by their parameters.
    pub(super) fn has_overloads(self) -> bool {
        matches!(self, Self::Java | Self::CSharp | Self::Cpp)
    }
}

/// Whether a file holds tests, by the usual names of such files and their folders.
pub fn is_test(path: &str) -> bool {
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let is_test_folder = |folder: &str| {
        is_among(folder, "test tests Tests spec specs __tests__ testdata") || folder.ends_with(".Tests")
    };
    folders.split('/').any(is_test_folder)
        || stem.split(['_', '.', '-']).any(|word| is_among(word, "test tests spec conftest"))
        || stem.ends_with("Test")
        || stem.ends_with("Tests")
}
