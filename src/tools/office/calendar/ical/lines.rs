//! iCalendar's syntax: folded `NAME;PARAMETER=x:value` lines between `BEGIN` and `END`.

use crate::text;

const MAX_DEPTH: usize = 8;
const MAX_LINES: usize = 2_000_000;

/// Names are in upper case.
#[derive(Default, Hash)]
pub struct Component {
    pub name: String,
    properties: Vec<Property>,
    pub children: Vec<Component>,
}

#[derive(Hash)]
pub struct Property {
    name: String,
    parameters: String,
    pub value: String,
}

/// The file's `VCALENDAR`s. `notes` gets what was missing or guessed.
pub fn parse(bytes: &[u8], notes: &mut Vec<String>) -> Result<Vec<Component>, String> {
    let joined = unfold(bytes);
    if text::is_guessed(&joined) {
        notes.push(text::GUESS.into());
    }
    let text = text::decode(&joined);
    let lines =
        text.split(['\r', '\n']).filter_map(|line| Property::parse(line.trim_start_matches('\u{FEFF}')));
    // The file itself, then each component that is open.
    let (mut open, mut lines) = (vec![Component::default()], lines.enumerate().peekable());
    while let Some((count, property)) = lines.next() {
        if count == MAX_LINES {
            return Err(format!("it has more than {MAX_LINES} lines"));
        }
        if property.name != "BEGIN" && property.name != "END" {
            let innermost = open.len() - 1;
            open[innermost].properties.push(property);
            continue;
        }
        let name = property.value.trim().to_ascii_uppercase();
        // No component holds one of its own kind, so a second BEGIN also ends the first.
        let level = open.iter().rposition(|component| component.name == name).filter(|&level| level > 0);
        match (level, property.name == "END") {
            (Some(level), true) => close(&mut open, level, level + 1, notes),
            (Some(level), false) if name != "VCALENDAR" || !open[level].children.is_empty() => {
                close(&mut open, level, level, notes)
            }
            (None, true) if lines.peek().is_some() => {
                return Err("it is damaged: its BEGIN and END lines do not match".into());
            }
            _ => {}
        }
        if property.name == "BEGIN" {
            if open.len() > MAX_DEPTH {
                return Err(format!("it is nested more than {MAX_DEPTH} levels deep"));
            }
            open.push(Component { name, ..Component::default() });
        }
    }
    let is_content = |ended: &Component| ended.name == "VEVENT" || ended.name == "VCALENDAR";
    if open.len() > 1 && !open.iter().any(|outer| outer.children.iter().any(is_content)) {
        return Err("it is cut short before any event ends".into());
    }
    // An event that stops short may lack its end, its repetition or its cancellation.
    if let Some(level) = open.iter().position(|component| component.name == "VEVENT") {
        notes.push(super::left_out(&open[level].text("SUMMARY"), "the file is cut short inside it"));
        open.truncate(level);
    }
    close(&mut open, 1, 1, notes);
    let mut file = open.swap_remove(0);
    // Some programs write events with no calendar around them.
    if file.children.iter().any(|child| child.name == "VEVENT") {
        let (mut calendars, bare): (Vec<_>, _) =
            file.children.into_iter().partition(|child| child.name == "VCALENDAR");
        calendars.push(Component { children: bare, ..Component::default() });
        return Ok(calendars);
    }
    file.children.retain(|child| child.name == "VCALENDAR");
    if file.children.is_empty() {
        Err("it is not a calendar: BEGIN:VCALENDAR is missing".into())
    } else {
        Ok(file.children)
    }
}

/// Ends the open components from `level` on. Those from `unended` on had no END line.
fn close(open: &mut Vec<Component>, level: usize, unended: usize, notes: &mut Vec<String>) {
    for at in (level..open.len()).rev() {
        let done = open.remove(at);
        if at >= unended && notes.len() < super::MAX_NOTES {
            notes.push(format!("END:{} is missing, so more may have followed", text::head(&done.name, 20)));
        }
        open[at - 1].children.push(done);
    }
}

/// Joins bytes before decoding them, since a fold may fall inside a character.
fn unfold(bytes: &[u8]) -> Vec<u8> {
    let bytes = text::narrowed(bytes);
    let mut rest = bytes.trim_ascii_start();
    let mut joined = Vec::with_capacity(rest.len());
    while let [byte, after @ ..] = rest {
        rest = after;
        match (byte, after) {
            (b'\r' | b'\n', [b' ' | b'\t', after @ ..]) => {
                while joined.pop_if(|last| b"\r\n".contains(last)).is_some() {}
                rest = after;
            }
            _ => joined.push(*byte),
        }
    }
    joined
}

/// A test for `find` and `split` that accepts `wanted` outside double quotes.
fn unquoted(wanted: char) -> impl FnMut(char) -> bool {
    let mut is_quoted = false;
    move |letter| {
        is_quoted ^= letter == '"';
        letter == wanted && !is_quoted
    }
}

impl Property {
    fn parse(line: &str) -> Option<Self> {
        let (mut head, mut value) = line.split_once(unquoted(':'))?;
        // Exchange leaves `TZID=(UTC+01:00) Paris` unquoted.
        if head.contains("TZID=(") {
            (head, value) = line.rsplit_once(':')?;
        }
        let (name, parameters) = head.split_once(';').unwrap_or((head, ""));
        let name = name.trim().to_ascii_uppercase();
        Some(Self { name, parameters: parameters.into(), value: value.into() })
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        let mut pairs = self.parameters.split(unquoted(';')).filter_map(|pair| pair.split_once('='));
        pairs.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim_matches('"'))
    }
}

impl Component {
    pub fn all(&self, name: &'static str) -> impl Iterator<Item = &Property> {
        self.properties.iter().filter(move |property| property.name == name)
    }

    pub fn first(&self, name: &'static str) -> Option<&Property> {
        self.all(name).find(|property| !property.value.trim().is_empty())
    }

    /// Empty when it is absent.
    pub fn value(&self, name: &'static str) -> &str {
        self.first(name).map_or("", |property| property.value.trim())
    }

    /// `value`, unescaped and on one line.
    pub fn text(&self, name: &'static str) -> String {
        let (mut text, mut letters) = (String::new(), self.value(name).chars());
        while let Some(letter) = letters.next() {
            match (letter, letters.clone().next()) {
                ('\\', Some(escaped @ ('\\' | ',' | ';' | ':' | '"' | 'n' | 'N'))) => {
                    text.push(if escaped.is_alphabetic() { ' ' } else { escaped });
                    letters.next();
                }
                _ => text.push(letter),
            }
        }
        crate::tools::office::mail::message::one_line(&text)
    }
}
