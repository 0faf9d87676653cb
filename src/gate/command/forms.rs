//! The programs and flags that are known to only read, as data. Anything that is not listed asks.

use crate::text::words::is_among;

#[derive(Clone, Copy, PartialEq)]
pub enum Operands {
    /// Any words at all: none is a file that is opened.
    Text,
    /// Files of which only names and sizes show.
    Names,
    /// Files, and folders of files, whose content shows.
    Contents,
    /// At most one such file: a second would be written.
    OneFile,
    /// A pattern unless `-e` gave one, then such files.
    Search,
    /// A script that prints a range of lines, then such files.
    LineRange,
    /// Revisions and paths, of which git can show any version.
    History,
    /// Just the word `list`.
    List,
    None,
}

pub struct Form {
    /// The names of the program, or of the git subcommand.
    names: &'static str,
    /// As for getopt: `:` follows a letter that takes a value, `;` one whose value can only be attached.
    /// `#` allows a number, as in `-20`.
    short: &'static str,
    /// Without their dashes. `=` follows one whose value may be the next word.
    long: &'static str,
    pub operands: Operands,
}

const fn form(names: &'static str, short: &'static str, long: &'static str, operands: Operands) -> Form {
    Form { names, short, long, operands }
}

const PROGRAMS: &[Form] = &[
    form("echo pwd true false tr basename dirname which whoami uname", "", "", Operands::Text),
    form(
        "ls",
        "1aAcCdFghiklmnoprRsStuUvX",
        "all almost-all color human-readable recursive reverse sort=",
        Operands::Names,
    ),
    form("tree", "adfFhisL:I:P:", "dirsfirst gitignore noreport", Operands::Names),
    form("du", "abchkmsd:", "max-depth= exclude= summarize human-readable", Operands::Names),
    form("stat realpath readlink", "fc:", "format=", Operands::Names),
    // Not `-f`, with which it takes a file's lines for names, and prints them.
    form("file", "bi", "mime mime-type brief", Operands::Names),
    // Its options are words with one dash.
    form("find", "", "", Operands::Names),
    form("cat tac nl", "AabeEnstTuv", "number", Operands::Contents),
    form("head tail", "#qvc:n:", "lines= bytes=", Operands::Contents),
    form("wc", "clLmw", "lines words bytes chars", Operands::Contents),
    form("cut", "sb:c:d:f:", "delimiter= fields= characters=", Operands::Contents),
    form("sort", "bdfghMnrsuVk:t:", "reverse unique numeric-sort key=", Operands::Contents),
    form("uniq", "cdiu", "count", Operands::OneFile),
    form("diff cmp", "abBiNqrsuwyU:", "brief recursive unified color", Operands::Contents),
    form("comm md5sum sha1sum sha256sum shasum cksum", "123", "", Operands::Contents),
    form("sed", "n", "", Operands::LineRange),
    form(
        "grep egrep fgrep",
        "#abcEFGhHiIlLnoPqrRsvwxA:B:C:e:m:",
        "color colour count recursive ignore-case line-number fixed-strings extended-regexp invert-match word-regexp \
         only-matching files-with-matches include= exclude= exclude-dir= max-count=",
        Operands::Search,
    ),
    form(
        "rg",
        "cFHiIlnNoqsSUvwxA:B:C:e:g:m:t:T:",
        "color= count hidden ignore-case line-number fixed-strings no-heading files-with-matches glob= type= max-count=",
        Operands::Search,
    ),
];

const GIT_SUBCOMMANDS: &[Form] = &[
    form("status", "bszu;", "short branch porcelain long untracked-files ignored", Operands::Names),
    form(
        "log show diff",
        "#bipsuwzU;M;n:S:G:",
        "oneline graph all decorate no-decorate stat shortstat numstat summary name-only name-status patch no-patch \
         pretty format date abbrev-commit reverse follow merges no-merges first-parent author= grep= since= until= \
         after= before= max-count= skip= cached staged check quiet exit-code word-diff unified color no-color \
         diff-filter= ignore-all-space no-ext-diff",
        Operands::History,
    ),
    form("blame", "eswL:", "porcelain", Operands::Contents),
    form("grep", "cEFhiIlLnPvwA:B:C:e:", "count line-number ignore-case", Operands::Search),
    form("branch", "arv", "list all remotes verbose show-current no-color sort=", Operands::None),
    form("stash worktree", "", "", Operands::List),
    form("tag remote", "lv", "list verbose sort=", Operands::None),
    form(
        "ls-files ls-tree",
        "cdlmorstz",
        "cached modified others exclude-standard name-only",
        Operands::Names,
    ),
    form("shortlog", "ens", "all summary numbered", Operands::Names),
    form(
        "rev-parse rev-list merge-base describe",
        "",
        "abbrev-ref short verify show-toplevel git-dir is-inside-work-tree count tags always",
        Operands::Names,
    ),
];

const FIND_TESTS: &str =
    "! ( ) -a -and -o -or -not -empty -executable -prune -print -print0 -ls -depth -xdev";
const FIND_TESTS_WITH_VALUE: &str =
    "-name -iname -path -ipath -regex -iregex -type -size -mtime -mmin -perm -maxdepth -mindepth -printf";

/// A command in a listed form.
pub struct ListedCommand<'a> {
    pub form: &'static Form,
    /// How many words name the program and its subcommand.
    pub name_length: usize,
    /// Without their dashes, each with its value or an empty one.
    pub options: Vec<(&'a str, &'a str)>,
    /// The operands that name files.
    pub paths: Vec<&'a str>,
}

impl ListedCommand<'_> {
    pub fn has(&self, options: &str) -> bool {
        self.options.iter().any(|(name, _)| is_among(name, options))
    }
}

pub enum Match<'a> {
    Listed(ListedCommand<'a>),
    /// A listed program, with a flag or an operand that is not.
    OtherUse,
    Unlisted,
}

pub fn recognise<'a>(words: &[&'a str]) -> Match<'a> {
    let (forms, name_length) = match words {
        ["git", "--no-pager", _, ..] => (GIT_SUBCOMMANDS, 3),
        ["git", _, ..] => (GIT_SUBCOMMANDS, 2),
        [_, ..] => (PROGRAMS, 1),
        [] => return Match::Unlisted,
    };
    let name = words[name_length - 1];
    let Some(form) = forms.iter().find(|form| is_among(name, form.names)) else { return Match::Unlisted };
    let mut usage = ListedCommand { form, name_length, options: Vec::new(), paths: Vec::new() };
    let arguments = &words[name_length..];
    let understood = match form.operands {
        Operands::Text => Some(()),
        _ if name == "find" => read_find(&mut usage, arguments),
        _ => read_arguments(&mut usage, arguments).and_then(|()| keep_paths(&mut usage)),
    };
    understood.map_or(Match::OtherUse, |()| Match::Listed(usage))
}

fn read_find<'a>(usage: &mut ListedCommand<'a>, arguments: &[&'a str]) -> Option<()> {
    usage.paths.extend(arguments.iter().take_while(|word| !word.starts_with(['-', '!', '('])));
    let mut tests = arguments[usage.paths.len()..].iter();
    while let Some(test) = tests.next() {
        if is_among(test, FIND_TESTS_WITH_VALUE) {
            tests.next()?;
        } else if !is_among(test, FIND_TESTS) {
            return None;
        }
    }
    Some(())
}

fn read_arguments<'a>(usage: &mut ListedCommand<'a>, arguments: &[&'a str]) -> Option<()> {
    let mut words = arguments.iter().copied();
    while let Some(word) = words.next() {
        let awaits_value = if word == "--" {
            usage.paths.extend(&mut words);
            false
        } else if let Some(option) = word.strip_prefix("--") {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            let listed = usage.form.long.split(' ').find(|listed| listed.trim_end_matches('=') == name)?;
            usage.options.push((name, value));
            listed.ends_with('=') && name == option
        } else if let Some(letters) = word.strip_prefix('-').filter(|letters| !letters.is_empty()) {
            read_letters(usage, letters)?
        } else {
            usage.paths.push(word);
            false
        };
        if awaits_value {
            let value = words.next()?;
            usage.options.last_mut()?.1 = value;
            // BSD's programs stop reading options at the first operand, and take the rest as files.
            if !usage.paths.is_empty() && usage.form.operands == Operands::Contents {
                usage.paths.push(value);
            }
        }
    }
    Some(())
}

/// Tells whether the last letter's value is the next word.
fn read_letters<'a>(usage: &mut ListedCommand<'a>, letters: &'a str) -> Option<bool> {
    let short = usage.form.short;
    for (index, letter) in letters.char_indices() {
        if letter.is_ascii_digit() && short.starts_with('#') {
            continue;
        }
        if !letter.is_ascii_alphanumeric() {
            return None;
        }
        let (_, after) = short.split_once(letter)?;
        let (name, rest) = (&letters[index..=index], &letters[index + 1..]);
        if after.starts_with([':', ';']) {
            usage.options.push((name, rest));
            return Some(rest.is_empty() && after.starts_with(':'));
        }
        usage.options.push((name, ""));
    }
    Some(false)
}

/// Drops the operand that is a pattern or a script, and refuses operands that would do more than read.
fn keep_paths(usage: &mut ListedCommand) -> Option<()> {
    let is_listed = match usage.form.operands {
        Operands::List => usage.paths == ["list"],
        Operands::None => usage.paths.is_empty(),
        Operands::OneFile => usage.paths.len() <= 1,
        Operands::LineRange => {
            usage.paths.first()?.strip_suffix('p')?.chars().all(|letter| "0123456789,$".contains(letter))
        }
        _ => true,
    };
    let first_is_no_file = matches!(usage.form.operands, Operands::List | Operands::LineRange)
        || usage.form.operands == Operands::Search && !usage.has("e");
    if first_is_no_file && !usage.paths.is_empty() {
        usage.paths.remove(0);
    }
    is_listed.then_some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(line: &str) -> Option<String> {
        match recognise(&line.split(' ').collect::<Vec<_>>()) {
            Match::Listed(usage) => Some(usage.paths.join(" ")),
            _ => None,
        }
    }

    #[test]
    fn listed_forms_give_their_files() {
        for (line, expected) in [
            ("ls -la src", "src"),
            ("grep -rn --include *.rs -A 2 /api/ src tests", "src tests"),
            ("grep -e a b", "b"),
            ("head -20 -- -a", "-a"),
            ("sed -n 1,5p a", "a"),
            ("find src -name *.rs -type f", "src"),
            ("git --no-pager log --oneline -n 5 -U3 main", "main"),
            ("echo --- /etc", ""),
        ] {
            assert_eq!(paths(line).as_deref(), Some(expected), "{line}");
        }
    }

    #[test]
    fn flags_that_write_or_run_are_not_listed() {
        let lines = [
            "sort -o a",
            "sort -ro a",
            "sort --out=a",
            "uniq a b",
            "find . -delete",
            "find . -exec a ;",
            "find -L .",
            "sed -i 1p a",
            "sed -n 1w,p a",
            "git diff --output=a",
            "git diff -U --output=a",
            "git branch -D a",
            "git branch a",
            "git tag a",
            "rg --pre a b",
            "git -c a=b log",
            "git remote add a b",
            "tail -f a",
            "grep -f a",
            "tree -o a",
            "./ls",
            "git grep -O a",
            "git log --ext-diff",
            "ls -é",
        ];
        for line in lines {
            assert_eq!(paths(line), None, "{line}");
        }
        crate::formats::mutation::each(&lines.map(str::as_bytes), 300, |bytes| {
            paths(&String::from_utf8_lossy(bytes));
        });
    }
}
