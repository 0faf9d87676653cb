//! What was set by flags, variables and settings files, before any default applies.

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use lexopt::Arg;

use super::flags;
use crate::os;

/// A year: longer waits would overflow the clock's arithmetic.
const MAX_SECONDS: f64 = 31_536_000.0;

/// Setting the first forgets what a weaker source said of the second. A key belongs to its endpoint.
const OVERRIDES: [(&str, &str); 4] =
    [("endpoint", "key-variable"), ("verbose", "quiet"), ("mem", "no-memory"), ("code-model", "model")];

#[derive(Clone, PartialEq)]
pub enum Source {
    /// With its name and the line.
    File(String),
    Variable,
    Flag,
}

/// A flag's long name, its value and where that came from.
pub type Setting = (&'static str, String, Source);

#[derive(Clone, Default)]
pub struct Options {
    /// The weakest first.
    pub flags: Vec<Setting>,
    pub words: Vec<String>,
    /// A profile may come twice: from the user's file, then from the project's.
    pub profiles: Vec<(String, Vec<Setting>)>,
    pub mcp_servers: Vec<crate::mcp::Table>,
}

/// `RSAGENT_<name>`, else `CSAGENT_<name>`.
pub fn variable(name: &str) -> Option<String> {
    os::variable(&format!("RSAGENT_{name}")).or_else(|| os::variable(&format!("CSAGENT_{name}")))
}

pub fn openai_base() -> Option<String> {
    os::variable("OPENAI_API_BASE").or_else(|| os::variable("OPENAI_BASE_URL"))
}

pub fn check_choice(flag: &flags::Flag, value: &str) -> Result<(), String> {
    if flag.value.contains('|') && !flag.value.split('|').any(|choice| choice == value) {
        return Err(format!("takes {}, not {value:?}", flag.value.replace('|', " or ")));
    }
    Ok(())
}

impl Options {
    pub fn parse(arguments: impl Iterator<Item = OsString>) -> Result<Self, String> {
        let text = |word: OsString| word.into_string().map_err(|word| format!("{word:?} is not UTF-8 text"));
        let mut parser = lexopt::Parser::from_args(arguments);
        let mut options = Self::default();
        while let Some(argument) = parser.next().map_err(|error| error.to_string())? {
            let (name, dashes) = match argument {
                Arg::Long(name) => (name.to_owned(), "--"),
                Arg::Short(letter) => (letter.to_string(), "-"),
                Arg::Value(word) if word == "/?" => ("help".into(), ""),
                Arg::Value(word) => {
                    options.words.push(text(word)?);
                    continue;
                }
            };
            let Some(flag) = flags::find(&name) else {
                let near = flags::nearest(&name);
                let near = near.map(|near| format!("; did you mean --{near}?")).unwrap_or_default();
                return Err(format!("unknown flag {dashes}{name}{near}"));
            };
            let value = match flag.value {
                "" if flag.name() == "doc" => {
                    options.words.extend(parser.optional_value().map(text).transpose()?);
                    String::new()
                }
                // An id is one word, which tells it from a prompt.
                "" if flag.name() == "resume" => {
                    let is_id = |word: &std::ffi::OsStr| {
                        word.to_str().is_some_and(|word| !word.starts_with('-') && !word.contains(' '))
                    };
                    let id = parser.optional_value().or_else(|| parser.try_raw_args()?.next_if(is_id));
                    id.map(text).transpose()?.unwrap_or_default()
                }
                "" => String::new(),
                wanted => {
                    text(parser.value().map_err(|_| format!("{dashes}{name} needs a value: {wanted}"))?)?
                }
            };
            check_choice(flag, &value).map_err(|problem| format!("{dashes}{name} {problem}"))?;
            options.flags.push((flag.name(), value, Source::Flag));
        }
        Ok(options)
    }

    /// Adds settings that beat those so far.
    pub fn overlay(&mut self, settings: &[Setting]) {
        for (stronger, weaker) in OVERRIDES {
            if settings.iter().any(|(name, ..)| *name == stronger) {
                self.forget(weaker);
            }
        }
        for setting in settings {
            let is_switch = flags::find(setting.0).is_some_and(|flag| flag.value.is_empty());
            if is_switch && setting.1 == "false" {
                self.forget(setting.0)
            } else {
                self.flags.push(setting.clone())
            }
        }
    }

    pub fn forget(&mut self, name: &str) {
        self.flags.retain(|(flag, ..)| *flag != name);
    }

    /// How to name a setting in a message about its value.
    pub fn label(&self, name: &str) -> String {
        match self.flags.iter().rfind(|(flag, ..)| *flag == name) {
            Some((.., Source::File(place))) => format!("{place}: {name}"),
            _ => format!("--{name}"),
        }
    }

    pub fn all(&self, name: &str) -> Vec<String> {
        debug_assert_eq!(flags::find(name).map(flags::Flag::name), Some(name), "it is not in the table");
        self.flags.iter().filter(|(flag, ..)| *flag == name).map(|(_, value, _)| value.clone()).collect()
    }

    pub fn has(&self, name: &str) -> bool {
        !self.all(name).is_empty()
    }

    /// Whether the command line set it.
    pub fn is_typed(&self, name: &str) -> bool {
        self.flags.iter().any(|(flag, _, source)| *flag == name && *source == Source::Flag)
    }

    pub fn is_orchestrated(&self) -> bool {
        ["oacp", "task-file", "out", "cwd"].iter().any(|flag| self.has(flag))
    }

    /// The last value: a later flag beats an earlier one.
    pub fn text(&self, name: &str) -> Option<String> {
        self.all(name).pop()
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.text(name).map(PathBuf::from)
    }

    pub fn number(&self, name: &str, range: RangeInclusive<u32>) -> Result<Option<u32>, String> {
        let Some(value) = self.text(name) else { return Ok(None) };
        let number = value.trim().parse().ok().filter(|number| range.contains(number));
        let (least, most) = range.into_inner();
        number.map(Some).ok_or_else(|| {
            format!("{} takes a whole number from {least} to {most}, not {value:?}", self.label(name))
        })
    }

    pub fn seconds(&self, name: &str, default: u64) -> Result<Duration, String> {
        let Some(value) = self.text(name) else { return Ok(Duration::from_secs(default)) };
        let seconds =
            value.trim().parse::<f64>().ok().filter(|seconds| seconds.is_finite() && *seconds > 0.0);
        let duration = seconds.map(|seconds| Duration::from_secs_f64(seconds.min(MAX_SECONDS)));
        duration
            .ok_or_else(|| format!("{} takes a number of seconds above 0, not {value:?}", self.label(name)))
    }

    /// `--prompt` and the bare words after it.
    pub fn prompt(&self) -> Option<String> {
        let parts: Vec<String> = self.text("prompt").into_iter().chain(self.words.iter().cloned()).collect();
        (!parts.is_empty()).then(|| parts.join(" "))
    }
}
