//! Cell styles. An existing one is never changed: a new look is a copy with one thing altered.

use super::package::SCHEMAS;
use super::value::{DATE, Spelling};
use crate::tools::office::sheets::xml::Element;

/// Excel's own limit.
const MAX_STYLES: usize = 64_000;
const FIRST_CUSTOM_FORMAT: u32 = 164;
const ORDER: &str = "numFmts fonts fills borders cellStyleXfs cellXfs";
const FONT_ORDER: &str = "b i strike condense extend outline shadow u vertAlign sz color";
const BORDER_ORDER: &str = "start end left right top bottom";

/// One aspect of a cell's look. Colours are `AARRGGBB`.
#[derive(Clone, PartialEq)]
pub enum Look {
    Format(String),
    /// `b` or `i`, on or off.
    Emphasis(&'static str, bool),
    Size(u32),
    Color(String),
    /// Empty for none.
    Fill(String),
    Border(&'static str),
    Align(&'static str),
}

/// What a number format makes of a number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    General,
    /// With the decimals, and the other characters around the digits.
    Number {
        decimals: usize,
        extra: usize,
    },
    /// Zeros in front up to this length, as for postal codes.
    Padded(usize),
    Date,
    DateTime,
    Time,
    Duration,
}

pub struct Styles {
    pub root: Element,
    pub is_edited: bool,
    shapes: Vec<Shape>,
    /// A style, a look, and the style that they gave.
    derived: Vec<(u32, Look, u32)>,
}

pub fn template() -> String {
    let plain = "<xf numFmtId=\"0\" fontId=\"0\" fillId=\"0\" borderId=\"0\"";
    format!(
        "<styleSheet xmlns=\"{SCHEMAS}/spreadsheetml/2006/main\"><fonts count=\"1\"><font><sz val=\"11\"/>\
         <name val=\"Calibri\"/><family val=\"2\"/></font></fonts><fills count=\"2\"><fill>\
         <patternFill patternType=\"none\"/></fill><fill><patternFill patternType=\"gray125\"/></fill></fills>\
         <borders count=\"1\"><border/></borders><cellStyleXfs count=\"1\">{plain}/></cellStyleXfs>\
         <cellXfs count=\"1\">{plain} xfId=\"0\"/></cellXfs><cellStyles count=\"1\">\
         <cellStyle name=\"Normal\" xfId=\"0\" builtinId=\"0\"/></cellStyles></styleSheet>"
    )
}

/// The first section of a format code in lower case, without what is shown as it is, and how long that was.
fn placeholders(code: &str) -> (String, usize) {
    let (mut kept, mut literal, mut letters) = (String::new(), 0, code.chars());
    while let Some(letter) = letters.next() {
        match letter {
            ';' => break,
            '"' => literal += letters.by_ref().take_while(|&letter| letter != '"').count(),
            '\\' | '_' | '*' => literal += letters.next().map_or(0, |_| 1),
            '[' => {
                match letters.by_ref().take_while(|&letter| letter != ']').collect::<String>().as_bytes() {
                    [b'h' | b'H' | b's', ..] | [b'm'] | [b'm', b'm'] => kept.push('['),
                    _ => literal += 1,
                }
            }
            _ => kept.push(letter.to_ascii_lowercase()),
        }
    }
    (kept, literal)
}

impl Shape {
    pub fn of(code: &str) -> Self {
        let (code, literal) = placeholders(code);
        let (has_day, has_time) = (code.contains(['y', 'd']), code.contains(['h', 's']));
        if code.contains("general") || code.contains('@') || code.is_empty() {
            Self::General
        } else if code.contains('[') {
            Self::Duration
        } else if has_time {
            if has_day { Self::DateTime } else { Self::Time }
        } else if has_day || code.contains('m') {
            Self::Date
        } else if code.len() > 1 && literal == 0 && code.bytes().all(|byte| byte == b'0') {
            Self::Padded(code.len())
        } else {
            let decimals = code.split_once('.').map_or(0, |(_, fraction)| fraction.matches('0').count());
            Self::Number { decimals, extra: literal + if code.contains('%') { 3 } else { 0 } }
        }
    }

    /// The formats that a file names by number alone.
    fn built_in(id: u32) -> Self {
        match id {
            0 | 49 => Self::General,
            14..=17 | 27..=31 | 34..=36 | 50..=58 => Self::Date,
            18..=21 | 32 | 33 | 45 | 47 => Self::Time,
            22 => Self::DateTime,
            46 => Self::Duration,
            _ => Self::Number { decimals: 2, extra: 2 },
        }
    }
}

/// Checks a typed format code, since Excel calls a workbook with a bad one damaged.
pub fn is_format_code(code: &str) -> bool {
    let letters = placeholders(code).0.replace("am/pm", "");
    let has_digits = letters.contains(['0', '#', '?']);
    let is_known = |letter: char| {
        !letter.is_ascii_alphabetic() || if has_digits { "e" } else { "ymdhs" }.contains(letter)
    };
    code.len() < 256
        && code.matches('"').count().is_multiple_of(2)
        && code.matches('[').count() == code.matches(']').count()
        && letters.contains(['0', '#', '?', '@', 'y', 'm', 'd', 'h', 's'])
        && letters.chars().all(is_known)
}

impl Styles {
    pub fn new(root: Element) -> Result<Self, String> {
        let read = |format: &Element| (format.number("numFmtId"), Shape::of(&format.get("formatCode")));
        let formats: Vec<_> = root.list("numFmts").map(read).collect();
        if formats.len().max(root.list("cellXfs").count()) > MAX_STYLES + 2000 {
            return Err("it has more styles than Excel allows".into());
        }
        let shape = |style: &Element| {
            let id = style.number("numFmtId").unwrap_or(0);
            let custom = formats.iter().find(|(known, _)| *known == Some(id));
            custom.map_or(Shape::built_in(id), |&(_, shape)| shape)
        };
        let shapes = root.list("cellXfs").map(shape).collect();
        Ok(Self { root, is_edited: false, shapes, derived: Vec::new() })
    }

    /// The code of a format that the file spells out.
    fn custom_code(&self, id: Option<u32>) -> Option<String> {
        Some(self.root.list("numFmts").find(|format| format.number("numFmtId") == id)?.get("formatCode"))
    }

    pub fn shape(&self, style: u32) -> Shape {
        self.shapes.get(style as usize).copied().unwrap_or(Shape::General)
    }

    /// What a style says about a value beyond the value itself: its unit or scale, or that it is struck out.
    pub fn meaning(&self, style: u32) -> Vec<String> {
        let Some(element) = self.root.list("cellXfs").nth(style as usize) else { return Vec::new() };
        let code = match element.number("numFmtId") {
            Some(9 | 10) => "0%".into(),
            id => self.custom_code(id).unwrap_or_default(),
        };
        let has_unit = code.contains(['%', '"', '$', '€', '£', '¥']) || code.ends_with(',');
        let font = self.root.list("fonts").nth(element.number("fontId").unwrap_or(0) as usize);
        let mut meaning = Vec::new();
        if has_unit && matches!(self.shape(style), Shape::Number { .. }) || code == ";;;" {
            meaning.push(format!("Shown in Excel as {}", crate::text::shorten(&code, 40)));
        }
        let strike = font.and_then(|font| font.child("strike"));
        if strike.is_some_and(|strike| !matches!(&*strike.get("val"), "0" | "false")) {
            meaning.push("Struck out".into());
        }
        meaning
    }

    /// Empty for the general format and for the built-in formats of numbers.
    pub fn format_code(&self, style: u32) -> String {
        match self.custom_code(self.item("cellXfs", "xf", style).number("numFmtId")) {
            Some(code) => code,
            None if matches!(self.shape(style), Shape::Date | Shape::DateTime) => DATE.into(),
            None => String::new(),
        }
    }

    /// The style that is `style` but for `look`.
    pub fn with(&mut self, style: u32, look: &Look) -> Result<u32, String> {
        if let Some(&(.., known)) = self.derived.iter().rfind(|(from, how, _)| *from == style && how == look)
        {
            return Ok(known);
        }
        if self.shapes.len() >= MAX_STYLES {
            return Err(format!("the workbook has reached Excel's limit of {MAX_STYLES} styles"));
        }
        self.is_edited = true;
        if self.shapes.is_empty() {
            // Style 0 is every plain cell's, so the new look must not take its place.
            self.intern("cellXfs", self.root.sibling("xf"));
            self.shapes.push(Shape::General);
        }
        let (mut record, mut shape) = (self.item("cellXfs", "xf", style), self.shape(style));
        match look {
            Look::Format(code) => {
                shape = Shape::of(code);
                record.set_number("numFmtId", self.format_id(code)).set("applyNumberFormat", "1");
            }
            Look::Emphasis(name, is_on) => self.alter(&mut record, "font", &|font| {
                font.remove(name);
                if *is_on {
                    font.ensure(name, FONT_ORDER);
                }
            }),
            Look::Size(points) => self.alter(&mut record, "font", &|font| {
                font.ensure("sz", FONT_ORDER).set_number("val", *points);
            }),
            Look::Color(color) => self.alter(&mut record, "font", &|font| {
                font.remove("color");
                font.ensure("color", FONT_ORDER).set("rgb", color);
            }),
            Look::Fill(color) => self.alter(&mut record, "fill", &|fill| {
                fill.children.clear();
                let pattern = fill.add("patternFill").set("patternType", "none");
                if !color.is_empty() {
                    pattern.set("patternType", "solid").add("fgColor").set("rgb", color);
                }
            }),
            Look::Border(weight) => self.alter(&mut record, "border", &|border| {
                for side in BORDER_ORDER.split(' ').skip(2) {
                    border.ensure(side, BORDER_ORDER).set("style", weight);
                }
            }),
            Look::Align(side) => {
                record.set("applyAlignment", "1").ensure("alignment", "").set("horizontal", side);
            }
        }
        let result = self.intern("cellXfs", record);
        self.shapes.resize(self.shapes.len().max(result as usize + 1), shape);
        self.derived.push((style, look.clone(), result));
        Ok(result)
    }

    /// `style`, with the format that a spelling asks for unless it already has one of that sort.
    pub fn suited(&mut self, style: u32, spelling: Spelling) -> Result<u32, String> {
        let is_kept = match self.shape(style) {
            Shape::General => false,
            Shape::Number { .. } | Shape::Padded(_) => !matches!(spelling, Spelling::Date(_)),
            _ => true,
        };
        let code = spelling.format_code();
        if is_kept || code.is_empty() { Ok(style) } else { self.with(style, &Look::Format(code)) }
    }

    fn item(&self, list: &str, name: &str, index: u32) -> Element {
        self.root.list(list).nth(index as usize).cloned().unwrap_or_else(|| self.root.sibling(name))
    }

    /// Points `record` to an altered copy of its font, fill or border.
    fn alter(&mut self, record: &mut Element, name: &str, change: &dyn Fn(&mut Element)) {
        let (list, pointer) = (format!("{name}s"), format!("{name}Id"));
        let mut item = self.item(&list, name, record.number(&pointer).unwrap_or(0));
        change(&mut item);
        record.set_number(&pointer, self.intern(&list, item));
        record.set(&format!("apply{}{}", name[..1].to_ascii_uppercase(), &name[1..]), "1");
    }

    /// The index of `item` in a list, to which it is added if need be.
    fn intern(&mut self, list: &str, item: Element) -> u32 {
        let list = self.root.ensure(list, ORDER);
        let known = list.elements().position(|other| *other == item);
        known.unwrap_or_else(|| {
            let index = list.elements().count();
            list.set_number("count", index as u32 + 1).children.push(item);
            index
        }) as u32
    }

    fn format_id(&mut self, code: &str) -> u32 {
        let mut id = FIRST_CUSTOM_FORMAT;
        for format in self.root.list("numFmts") {
            let taken = format.number("numFmtId").unwrap_or(0);
            if format.get("formatCode") == code {
                return taken;
            }
            id = id.max(taken.saturating_add(1));
        }
        let mut format = self.root.sibling("numFmt");
        format.set_number("numFmtId", id).set("formatCode", code);
        self.intern("numFmts", format);
        id
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_dates_from_numbers_that_mention_date_letters() {
        for (code, shape) in [
            ("[$-40C]d\\ mmmm\\ yyyy;@", Shape::Date),
            ("dd/mm/yy hh:mm", Shape::DateTime),
            ("h:mm AM/PM", Shape::Time),
            ("[hh]:mm:ss", Shape::Duration),
            ("General", Shape::General),
            ("00000", Shape::Padded(5)),
            ("[Red]0.0 \"days\"", Shape::Number { decimals: 1, extra: 5 }),
        ] {
            assert_eq!(Shape::of(code), shape, "{code}");
        }
    }
}
