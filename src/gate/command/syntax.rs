//! Splits a command line into its simple commands, without running or expanding anything.

mod bash;
mod wrappers;

pub use wrappers::{Invocation, invocations};

/// How deep substitutions, and shells within shells, may nest.
pub const MAX_DEPTH: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    Posix,
    Cmd,
}

impl Dialect {
    pub const NATIVE: Self = if std::path::MAIN_SEPARATOR == '/' { Self::Posix } else { Self::Cmd };
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Word {
    /// Without its quotes.
    pub text: String,
    /// It holds `*`, `?` or `[` outside quotes.
    pub is_wild: bool,
    /// Its value is only known when it runs: a variable, a substitution, `~` or braces.
    pub expands: bool,
    /// Where it ends in the line.
    pub end: usize,
}

/// What follows a simple command.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Joint {
    And,
    Background,
    #[default]
    Other,
}

#[derive(Clone, Debug, Default)]
pub struct Segment {
    pub words: Vec<Word>,
    /// The files that it writes, and those that it reads, through `>` and `<`.
    pub redirections: Vec<Word>,
    pub inputs: Vec<Word>,
    pub here_document: String,
    pub joint: Joint,
}

#[derive(Debug)]
pub struct Script {
    /// Those inside substitutions too.
    pub segments: Vec<Segment>,
    /// Nothing but literal words and wildcards, joined by `;`, `&&`, `||`, `|` or line breaks. Its only
    /// redirections are to `/dev/null` or between its own outputs.
    pub is_plain: bool,
}

/// `None` when it nests deeper than `MAX_DEPTH`.
pub fn parse(line: &str, dialect: Dialect) -> Option<Script> {
    let script = Script { segments: Vec::new(), is_plain: true };
    let mut parser = Parser { line, position: 0, dialect, script };
    parser.list(None, 0)?;
    Some(parser.script)
}

struct Parser<'a> {
    line: &'a str,
    position: usize,
    dialect: Dialect,
    script: Script,
}

impl Parser<'_> {
    fn peek(&self) -> Option<char> {
        self.line[self.position..].chars().next()
    }

    fn take(&mut self) -> Option<char> {
        let letter = self.peek()?;
        self.position += letter.len_utf8();
        Some(letter)
    }

    fn skip(&mut self, expected: &str) -> bool {
        let is_there = self.line[self.position..].starts_with(expected);
        self.position += if is_there { expected.len() } else { 0 };
        is_there
    }

    fn skip_blanks(&mut self) {
        let posix = self.dialect == Dialect::Posix;
        while self.skip(" ") || self.skip("\t") || self.skip(if posix { "\\\n" } else { "\r" }) {}
    }

    fn rest_of_line(&mut self) -> &str {
        let line = self.line[self.position..].split('\n').next().unwrap_or_default();
        self.position += line.len();
        line
    }

    /// Reads commands up to `closer` or the end.
    fn list(&mut self, closer: Option<char>, depth: usize) -> Option<()> {
        let (mut segment, posix) = (Segment::default(), self.dialect == Dialect::Posix);
        // Each delimiter, with the place that its command has or will have among the segments.
        let mut here_documents = Vec::new();
        if depth > MAX_DEPTH {
            return None;
        }
        loop {
            self.skip_blanks();
            let Some(letter) = self.peek() else { break };
            if Some(letter) == closer {
                self.take();
                break;
            }
            match letter {
                '#' if posix => drop(self.rest_of_line()),
                '<' | '>' if posix && (self.skip("<(") || self.skip(">(")) => {
                    let mut word = Word::default();
                    self.script.is_plain = false;
                    self.substitution(')', &mut word, depth)?;
                    segment.words.push(word);
                }
                _ if matches!(letter, '<' | '>') || posix && self.line[self.position..].starts_with("&>") => {
                    let operator = self.redirection(&mut segment);
                    let target = self.word(closer, depth)?;
                    let is_harmless = match operator {
                        ">&" => matches!(&*target.text, "1" | "2"),
                        "<" | ">" | ">>" | "&>" | "&>>" => {
                            target.text == if posix { "/dev/null" } else { "nul" }
                        }
                        _ => false,
                    };
                    self.script.is_plain &= is_harmless;
                    match operator {
                        _ if is_harmless => {}
                        "<<" | "<<-" => here_documents.push((target.text, self.script.segments.len())),
                        "<<<" => segment.here_document = target.text,
                        "<" | "<&" => segment.inputs.push(target),
                        _ => segment.redirections.push(target),
                    }
                }
                '(' => {
                    self.take();
                    self.script.is_plain = false;
                    self.finish(&mut segment);
                    self.list(Some(')'), depth + 1)?;
                }
                _ if self.ends_word(letter) => {
                    segment.joint = self.joint();
                    self.finish(&mut segment);
                    if letter == '\n' {
                        here_documents
                            .drain(..)
                            .for_each(|(delimiter, owner)| self.here_document(&delimiter, owner));
                    }
                }
                _ => segment.words.extend(bash::expand_braces(self.word(closer, depth)?)),
            }
        }
        self.finish(&mut segment);
        Some(())
    }

    fn finish(&mut self, segment: &mut Segment) {
        let segment = std::mem::take(segment);
        if !segment.words.is_empty() || !segment.redirections.is_empty() || !segment.inputs.is_empty() {
            self.script.segments.push(segment);
        }
    }

    fn joint(&mut self) -> Joint {
        if self.skip("&&") {
            return Joint::And;
        }
        if self.dialect == Dialect::Posix && self.skip("|&") {
            return Joint::Other;
        }
        let letter = self.take();
        let is_background = letter == Some('&') && self.dialect == Dialect::Posix;
        self.script.is_plain &= !is_background && letter != Some(')');
        if is_background { Joint::Background } else { Joint::Other }
    }

    /// Reads the operator.
    fn redirection(&mut self, segment: &mut Segment) -> &'static str {
        let start = self.position;
        // The `2` of `2>file` is a descriptor, not an argument.
        segment.words.pop_if(|word| word.end == start && word.text.bytes().all(|byte| byte.is_ascii_digit()));
        let operators = ["<<<", "<<-", "<<", "<&", "<>", "<", "&>>", "&>", ">>", ">&", ">|", ">"];
        let operator = operators.into_iter().find(|operator| self.skip(operator)).unwrap_or_default();
        self.skip_blanks();
        operator
    }

    fn here_document(&mut self, delimiter: &str, owner: usize) {
        let mut text = String::new();
        while self.peek().is_some() {
            let line = self.rest_of_line().to_owned();
            self.take();
            if line.trim_start_matches('\t') == delimiter {
                break;
            }
            text += &(line + "\n");
        }
        if let Some(segment) = self.script.segments.get_mut(owner) {
            segment.here_document = text;
        }
    }

    fn ends_word(&self, letter: char) -> bool {
        " \t\n&|()<>".contains(letter) || letter == if self.dialect == Dialect::Posix { ';' } else { '\r' }
    }

    fn word(&mut self, closer: Option<char>, depth: usize) -> Option<Word> {
        let (mut word, start, posix) = (Word::default(), self.position, self.dialect == Dialect::Posix);
        let (mut quote, mut has_brace) = (None, false);
        while let Some(letter) = self.peek() {
            if quote.is_none() && (self.ends_word(letter) || Some(letter) == closer) {
                break;
            }
            self.take();
            match (letter, quote) {
                _ if Some(letter) == quote => quote = None,
                ('"', None) => quote = Some(letter),
                ('\'', None) if posix => quote = Some(letter),
                (_, Some('\'')) => word.text.push(letter),
                ('\\', _) if posix => match self.take() {
                    Some('\n') => {}
                    Some(next) if quote.is_none() || "$`\"\\".contains(next) => word.text.push(next),
                    next => word.text.extend(['\\'].into_iter().chain(next)),
                },
                ('^', None) if !posix => word.text.extend(self.take()),
                ('`', _) if posix => self.substitution('`', &mut word, depth)?,
                ('$', None) if posix && self.skip("'") => {
                    word.expands = true;
                    self.position += bash::unescape(&self.line[self.position..], &mut word.text);
                }
                ('$', None) if posix && self.peek() == Some('"') => word.expands = true,
                ('$', _) if posix && self.skip("(") => self.substitution(')', &mut word, depth)?,
                _ => {
                    let is_bare = quote.is_none();
                    word.is_wild |= is_bare && "*?[".contains(letter);
                    has_brace |= is_bare && letter == '{';
                    word.expands |= match letter {
                        // Only where nothing can follow it is `$` itself, as at the end of a pattern.
                        '$' if posix => {
                            self.peek().is_some_and(|next| !self.ends_word(next) && Some(next) != quote)
                        }
                        '~' => posix && is_bare && self.position == start + 1,
                        '%' | '!' => !posix,
                        _ => false,
                    };
                    word.text.push(letter);
                }
            }
        }
        word.expands |= has_brace && (word.text.contains(',') || word.text.contains(".."));
        self.script.is_plain &= !word.expands && quote.is_none();
        word.end = self.position;
        Some(word)
    }

    fn substitution(&mut self, closer: char, word: &mut Word, depth: usize) -> Option<()> {
        word.expands = true;
        word.text.push('$');
        self.list(Some(closer), depth + 1)
    }
}

pub fn texts(words: &[Word]) -> Vec<&str> {
    words.iter().map(|word| &*word.text).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str, dialect: Dialect) -> Vec<String> {
        let joined = |segment: &Segment| texts(&segment.words).join("·");
        parse(line, dialect).unwrap().segments.iter().map(joined).collect()
    }

    #[test]
    fn lines_split_where_the_shell_splits_them() {
        for (line, expected) in [
            ("ls -l && rm 'a b'; x|y\nz", &["ls·-l", "rm·a b", "x", "y", "z"][..]),
            (r#"echo "a;\"b\n" c\ d s'u'do '' # e"#, &["echo·a;\"b\\n·c d·sudo·"]),
            ("make \\\n all 2>&1 >log", &["make·all"]),
            ("echo \"$(a `b`)\" c", &["b", "a·$", "echo·$·c"]),
            ("cat <<'END' >f\nsudo it's\nEND\nls", &["cat", "ls"]),
            ("(a; b) & c", &["a", "b", "c"]),
            ("mkdir a/{b,c{1,2}} {} x{y}", &["mkdir·a/b·a/c1·a/c2·{}·x{y}"]),
            (r#"a $'b\'; \x63\144\n' $"e"; f"#, &["a·b'; cd\n·e", "f"]),
            ("diff <(a) b &>log c |& d <<< e", &["a", "diff·$·b·c", "d"]),
        ] {
            assert_eq!(words(line, Dialect::Posix), expected, "{line}");
        }
        assert_eq!(
            words("type C:\\a;b \"c&d\" & d^el it's\r\n", Dialect::Cmd),
            ["type·C:\\a;b·c&d", "del·it's"]
        );
    }

    #[test]
    fn only_literal_lines_are_plain() {
        let is_plain = |line| parse(line, Dialect::Posix).unwrap().is_plain;
        for line in
            ["a *.rs | b", "grep \"x$\" '$y' z$", "git log HEAD~1 @{u}", "a || b", "a 2>&1 |& b &>/dev/null"]
        {
            assert!(is_plain(line), "{line}");
        }
        for line in [
            "a >f", "a <f", "a &", "a $b", "a \"$b\"", "a `b`", "a ~", "a {b,c}", "a 'b", "(a)", "a $'b'",
            "a $\\\nb",
        ] {
            assert!(!is_plain(line), "{line}");
        }
        assert!(!parse("echo %PATH%", Dialect::Cmd).unwrap().is_plain);
        assert!(parse(&"$(".repeat(100_000), Dialect::Posix).is_none());
    }

    #[test]
    fn any_text_parses_and_survives_quoting() {
        let sample =
            b"A=1 env sh -c \"x $(y `z`) 'q'\" <<-E 2>&1 | find . -exec a {} \\; # c\n\tE\n(b) ^& %c%";
        crate::formats::mutation::each(&[sample], 3000, |bytes| {
            let line = String::from_utf8_lossy(bytes);
            invocations(&line, Dialect::Posix);
            invocations(&line, Dialect::Cmd);
            assert_eq!(words(&crate::text::quote(&line), Dialect::Posix), [&*line]);
        });
    }
}
