//! Finds the programs that a line runs, behind keywords, assignments, `env`, `find -exec` and `sh -c`.

use super::{Dialect, MAX_DEPTH, Segment, Word, parse, texts};
use crate::text::words::is_among;

/// Words after which, past any options, comes another command.
const WRAPPERS: &str = "! { if then elif else while until do time exec command builtin env nice ionice nohup setsid \
                        stdbuf timeout xargs watch busybox call start coproc function";
/// The options of those whose value is a separate word that does not begin with a digit.
const OPTIONS_WITH_VALUE: &str = "-u -s -a -d -C -E -I exist defined";
const SHELLS: &str = "sh bash dash zsh ksh ash";
/// Text that shells within shells may add up to, as a multiple of the line's length.
const MAX_GROWTH: usize = 32;

#[derive(Debug)]
pub struct Invocation {
    /// In lower case, without its folder or `.exe`. Empty for a command that only assigns or redirects.
    pub program: String,
    pub arguments: Vec<Word>,
    pub redirections: Vec<Word>,
    pub inputs: Vec<Word>,
}

/// Every command in the line, in order. `None` when it nests too deep to tell.
pub fn invocations(line: &str, dialect: Dialect) -> Option<Vec<Invocation>> {
    let mut finder = Finder { dialect, found: Vec::new(), budget: line.len().saturating_mul(MAX_GROWTH) };
    finder.line(line, 0)?;
    Some(finder.found)
}

struct Finder {
    dialect: Dialect,
    found: Vec<Invocation>,
    budget: usize,
}

impl Finder {
    fn line(&mut self, line: &str, depth: usize) -> Option<()> {
        self.budget = self.budget.checked_sub(line.len())?;
        let script = parse(line, self.dialect)?;
        script.segments.iter().try_for_each(|segment| self.command(&segment.words, segment, depth))
    }

    fn command(&mut self, words: &[Word], segment: &Segment, depth: usize) -> Option<()> {
        if depth > MAX_DEPTH {
            return None;
        }
        let words = &words[self.wrapping_words(words)..];
        let program = words.first().map(|word| self.program_name(&word.text)).unwrap_or_default();
        let mut arguments = words.get(1..).unwrap_or_default();
        let find = |is_it: &dyn Fn(&str) -> bool| arguments.iter().position(|word| is_it(&word.text));
        if is_among(&program, SHELLS) {
            match find(&|flag| flag.starts_with('-') && !flag.starts_with("--") && flag.contains('c')) {
                Some(flag) => {
                    let script = arguments[flag..].iter().find(|word| !word.text.starts_with('-'));
                    self.line(script.map_or("", |script| &script.text), depth + 1)?;
                    arguments = &[];
                }
                None => self.line(&segment.here_document, depth + 1)?,
            }
        } else if is_among(&program, "cmd powershell pwsh") {
            if let Some(flag) = find(&|flag| is_among(&flag.to_lowercase(), "/c /k -c -command")) {
                self.line(&texts(&arguments[flag + 1..]).join(" "), depth + 1)?;
                arguments = &[];
            }
        } else if program == "eval" {
            self.line(&texts(std::mem::take(&mut arguments)).join(" "), depth + 1)?;
        } else if program == "find" {
            let mut parts = arguments.split(|word| is_among(&word.text, "-exec -execdir -ok -okdir"));
            arguments = parts.next().unwrap_or_default();
            parts.try_for_each(|inner| self.command(inner, &Segment::default(), depth + 1))?;
        }
        self.found.push(Invocation {
            program,
            arguments: arguments.into(),
            redirections: segment.redirections.clone(),
            inputs: segment.inputs.clone(),
        });
        Some(())
    }

    /// How many words come before the program.
    fn wrapping_words(&self, words: &[Word]) -> usize {
        let (mut count, mut wrapper) = (0, String::new());
        while let Some(Word { text, .. }) = words.get(count) {
            let (name, is_wrapped) = (self.program_name(text), !wrapper.is_empty());
            let is_assignment = text.split_once('=').is_some_and(|(name, _)| !name.contains('/'));
            let is_option = text.starts_with(|first: char| first == '-' || first.is_ascii_digit())
                || self.dialect == Dialect::Cmd
                    && (text.is_empty() || text.starts_with('/') || name == "not");
            if wrapper == "command" && is_among(text, "-v -V") {
                // It only looks the name up.
                return count - 1;
            } else if is_among(&name, WRAPPERS) {
                // The name of a function comes before its body.
                count += usize::from(name == "function");
                wrapper = name;
            } else if is_wrapped && is_among(text, OPTIONS_WITH_VALUE) {
                count += 1;
            } else if !(is_assignment || is_wrapped && is_option) {
                break;
            }
            count += 1;
        }
        count.min(words.len())
    }

    fn program_name(&self, word: &str) -> String {
        let word = word.to_lowercase();
        if self.dialect == Dialect::Posix {
            return word.rsplit('/').next().unwrap_or_default().into();
        }
        let name = word.rsplit(['\\', '/']).next().unwrap_or_default().trim_start_matches('@');
        name.trim_end_matches(".exe").trim_end_matches(".com").into()
    }
}
