//! An XML tree that writes back what it read: prefixes, attributes and comments stay as they were.
//!
//! Names are matched without their prefix. Document types, and so entity expansion, are refused.

const MAX_DEPTH: usize = 100;
/// Elements held at once; those handed to a stream do not count.
const MAX_ELEMENTS: usize = 2_000_000;
pub const DECLARATION: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\" standalone=\"yes\"?>\n";

/// An element, or with no name a run of text or a comment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Element {
    name: String,
    /// As written: an element's attributes, each after a space, or the text itself.
    markup: String,
    pub children: Vec<Element>,
}

pub fn parse(text: &str) -> Result<Element, String> {
    parse_streaming(text, "", &mut |_| Ok(()))
}

/// Hands the children of `container` to `each` instead of keeping them.
pub fn parse_streaming(
    text: &str,
    container: &str,
    each: &mut dyn FnMut(Element) -> Result<(), String>,
) -> Result<Element, String> {
    if text.contains('\0') {
        return Err("the XML holds a zero byte".into());
    }
    // Each open element, with how many were held before it.
    let mut open: Vec<(Element, usize)> = Vec::new();
    let (mut rest, mut held) = (text, 0);
    loop {
        let offset = text.len() - rest.len();
        let malformed = || format!("the XML is malformed or cut short at byte {offset}");
        let (token, after) = rest.split_at(token_length(rest).ok_or_else(malformed)?);
        rest = after;
        let (finished, held_before) = match token.as_bytes() {
            [b'<', b'/', ..] => {
                let name = token[2..token.len() - 1].trim_ascii_end();
                let (mut element, before) =
                    open.pop().filter(|top| top.0.name == name).ok_or_else(malformed)?;
                if element.children.len() > 1 && element.elements().next().is_some() {
                    element
                        .children
                        .retain(|child| !child.name.is_empty() || !child.markup.trim_ascii().is_empty());
                }
                (element, before)
            }
            [b'<', second, ..] if !matches!(second, b'!' | b'?') => {
                let inside = &token[1..token.len() - 1];
                let tag = inside.strip_suffix('/').unwrap_or(inside);
                let (name, markup) =
                    tag.split_at(tag.bytes().position(|byte| byte <= b' ').unwrap_or(tag.len()));
                let element = Element { name: name.into(), ..Element::raw(markup.trim_ascii_end()) };
                if name.is_empty() {
                    return Err(malformed());
                } else if tag.len() < inside.len() {
                    (element, held)
                } else if open.len() < MAX_DEPTH {
                    open.push((element, held));
                    continue;
                } else {
                    return Err(format!("the XML is nested deeper than the limit of {MAX_DEPTH}"));
                }
            }
            _ if open.is_empty() => continue,
            _ => (Element::raw(token), held),
        };
        held += 1;
        match open.last_mut() {
            None => return Ok(finished),
            Some((parent, _)) if parent.is(container) => {
                held = held_before;
                each(finished)?;
            }
            Some((parent, _)) if held <= MAX_ELEMENTS => parent.children.push(finished),
            _ => return Err(format!("the XML has more than the limit of {MAX_ELEMENTS} elements")),
        }
    }
}

/// The length of the first tag, comment or run of text.
fn token_length(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    if bytes.first()? != &b'<' {
        return bytes.iter().position(|&byte| byte == b'<');
    }
    if matches!(bytes.get(1)?, b'!' | b'?') {
        let kinds = [("<!--", "-->"), ("<![CDATA[", "]]>"), ("<?", "?>")];
        let (start, end) = kinds.iter().find(|(start, _)| text.starts_with(start))?;
        return Some(start.len() + text[start.len()..].find(end)? + end.len());
    }
    let (mut index, mut quote) = (1, 0);
    loop {
        match *bytes.get(index)? {
            b'>' if quote == 0 => return Some(index + 1),
            byte @ (b'"' | b'\'') if quote == 0 => quote = byte,
            byte if byte == quote => quote = 0,
            _ => {}
        }
        index += 1;
    }
}

/// Text that is safe between tags and in an attribute. Characters that XML cannot hold are replaced.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '"' => escaped.push_str("&quot;"),
            '\r' => escaped.push_str("&#13;"),
            '\n' | '\t' => escaped.push(letter),
            ..' ' | '\u{FFFE}' | '\u{FFFF}' => escaped.push(char::REPLACEMENT_CHARACTER),
            _ => escaped.push(letter),
        }
    }
    escaped
}

fn unescape(markup: &str) -> String {
    if !markup.bytes().any(|byte| byte == b'&' || byte == b'\r') {
        return markup.into();
    }
    let markup = markup.replace("\r\n", "\n");
    let mut pieces = markup.split('&');
    let mut text = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let known = piece.split_once(';').and_then(|(name, rest)| Some((entity(name)?, rest)));
        let (letter, rest) = known.unwrap_or(('&', piece));
        text.push(letter);
        text.push_str(rest);
    }
    text
}

fn entity(name: &str) -> Option<char> {
    let named = [("amp", '&'), ("lt", '<'), ("gt", '>'), ("quot", '"'), ("apos", '\'')];
    let Some(number) = name.strip_prefix('#') else {
        return named.iter().find(|(known, _)| *known == name).map(|&(_, letter)| letter);
    };
    let (digits, radix) = number.strip_prefix('x').map_or((number, 10), |digits| (digits, 16));
    char::from_u32(u32::from_str_radix(digits, radix).ok()?)
}

/// Whether `name` is `local`, with or without a prefix.
fn has_local_name(name: &str, local: &str) -> bool {
    name.strip_suffix(local)
        .is_some_and(|prefix| prefix.is_empty() || prefix.ends_with(':') && prefix != "xmlns:")
}

impl Element {
    /// Markup that is written as it is.
    pub fn raw(markup: &str) -> Self {
        Self { markup: markup.into(), ..Self::default() }
    }

    /// An empty element with this one's prefix.
    pub fn sibling(&self, local: &str) -> Self {
        Self { name: format!("{}{local}", self.prefix()), ..Self::default() }
    }

    /// With its colon, or empty.
    pub fn prefix(&self) -> &str {
        &self.name[..self.name.find(':').map_or(0, |colon| colon + 1)]
    }

    pub fn is(&self, local: &str) -> bool {
        !self.name.is_empty() && has_local_name(&self.name, local)
    }

    /// The attributes as written, each after a space.
    pub fn attributes(&self) -> &str {
        &self.markup
    }

    /// Where an attribute starts, where its value starts, and where its closing quote is.
    fn locate(&self, local: &str) -> Option<(usize, usize, usize)> {
        let bytes = self.markup.as_bytes();
        let mut start = 0;
        loop {
            let quote = start + bytes[start..].iter().position(|&byte| byte == b'"' || byte == b'\'')?;
            let end = quote + 1 + bytes[quote + 1..].iter().position(|&byte| byte == bytes[quote])?;
            if has_local_name(self.markup[start..quote].trim_ascii().strip_suffix('=')?.trim_ascii(), local) {
                return Some((start, quote + 1, end));
            }
            start = end + 1;
        }
    }

    /// The attribute's value; empty when it is absent.
    pub fn get(&self, local: &str) -> String {
        self.locate(local).map(|(_, start, end)| unescape(&self.markup[start..end])).unwrap_or_default()
    }

    pub fn number(&self, local: &str) -> Option<u32> {
        self.locate(local).and_then(|(_, start, end)| self.markup[start..end].parse().ok())
    }

    pub fn is_true(&self, local: &str) -> bool {
        matches!(&*self.get(local), "1" | "true")
    }

    /// Removes an attribute and gives its value.
    pub fn take(&mut self, local: &str) -> String {
        let Some((start, value, end)) = self.locate(local) else { return String::new() };
        let value = unescape(&self.markup[value..end]);
        self.markup.drain(start..=end);
        value
    }

    pub fn set(&mut self, name: &str, value: &str) -> &mut Self {
        let (start, _, end) = self.locate(name).unwrap_or((self.markup.len(), 0, self.markup.len()));
        let after = self.markup.get(end + 1..).unwrap_or_default();
        self.markup = format!("{} {name}=\"{}\"{after}", &self.markup[..start], escape(value));
        self
    }

    pub fn set_number(&mut self, name: &str, value: u32) -> &mut Self {
        self.set(name, &value.to_string())
    }

    pub fn elements(&self) -> impl Iterator<Item = &Self> {
        self.children.iter().filter(|child| !child.name.is_empty())
    }

    pub fn child(&self, local: &str) -> Option<&Self> {
        self.children.iter().find(|child| child.is(local))
    }

    /// The elements inside the child called `local`.
    pub fn list(&self, local: &str) -> impl Iterator<Item = &Self> + use<'_> {
        self.child(local).map_or(&[][..], |list| &list.children).iter().filter(|child| !child.name.is_empty())
    }

    pub fn add(&mut self, local: &str) -> &mut Self {
        self.insert(self.children.len(), local)
    }

    fn insert(&mut self, index: usize, local: &str) -> &mut Self {
        self.children.insert(index, self.sibling(local));
        &mut self.children[index]
    }

    /// Finds a child, or adds it where a schema wants it. `order` lists the schema's names, with spaces.
    pub fn ensure(&mut self, local: &str, order: &str) -> &mut Self {
        if let Some(index) = self.children.iter().position(|child| child.is(local)) {
            return &mut self.children[index];
        }
        let comes_before =
            |child: &Self| order.split(' ').take_while(|&name| name != local).any(|name| child.is(name));
        self.insert(self.children.iter().rposition(comes_before).map_or(0, |index| index + 1), local)
    }

    pub fn remove(&mut self, local: &str) {
        self.children.retain(|child| !child.is(local));
    }

    /// The text directly inside.
    pub fn text(&self) -> String {
        let mut text = String::new();
        for Self { markup, .. } in self.children.iter().filter(|child| child.name.is_empty()) {
            match markup.strip_prefix("<![CDATA[") {
                Some(literal) => text.push_str(literal.strip_suffix("]]>").unwrap_or(literal)),
                None if markup.starts_with('<') => {}
                None => text.push_str(&unescape(markup)),
            }
        }
        text
    }

    pub fn set_text(&mut self, text: &str) {
        self.children = vec![Self::raw(&escape(text))];
    }

    pub fn write(&self, output: &mut String) {
        if self.name.is_empty() {
            return output.push_str(&self.markup);
        }
        let is_empty = self.children.is_empty();
        append(output, &["<", &self.name, &self.markup, if is_empty { "/>" } else { ">" }]);
        if !is_empty {
            self.children.iter().for_each(|child| child.write(output));
            append(output, &["</", &self.name, ">"]);
        }
    }
}

/// Several times quicker than `write!`, which matters once a cell.
pub fn append(output: &mut String, pieces: &[&str]) {
    for piece in pieces {
        if !piece.is_empty() {
            output.push_str(piece);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = "<x:a xmlns:id=\"u\" r:id = 'a>b' n=\"7\"><!-- note --><x:b> </x:b>\
        <x:d>1 &lt; 2&#xA;<![CDATA[<&>]]></x:d><other:e k=\"&amp;\"/></x:a>";

    fn written(element: &Element) -> String {
        let mut text = String::new();
        element.write(&mut text);
        text
    }

    #[test]
    fn writes_back_what_it_read() {
        let root = parse(&format!("{DECLARATION}{SAMPLE}")).unwrap();
        assert_eq!(written(&root), SAMPLE);
        assert_eq!((&*root.get("id"), root.number("n")), ("a>b", Some(7)));
        assert_eq!(root.child("b").unwrap().text(), " ");
        assert_eq!(root.child("d").unwrap().text(), "1 < 2\n<&>");
    }

    #[test]
    fn additions_take_the_prefix_and_the_schemas_place() {
        let mut root = parse("<x:a n=\"1\" m=\"2\">\n <x:b/>\n <x:d/>\n</x:a>").unwrap();
        root.set("n", "\"<").ensure("c", "b c d").set_text("&\u{1}");
        assert_eq!(
            written(&root),
            "<x:a n=\"&quot;&lt;\" m=\"2\"><x:b/><x:c>&amp;\u{FFFD}</x:c><x:d/></x:a>"
        );
    }

    #[test]
    fn refuses_what_is_cut_crossed_deep_or_has_a_document_type() {
        for text in ["", "<a>", "<a><b></a></b>", "<a b=\"/>", "<!DOCTYPE a><a/>", "<></>"] {
            assert!(parse(text).unwrap_err().contains("malformed"), "{text}");
        }
        assert!(parse(&"<a>".repeat(10_000)).unwrap_err().contains("deeper"));
    }

    #[test]
    fn survives_damage() {
        crate::formats::mutation::each(&[SAMPLE.as_bytes()], 4000, |bytes| {
            if let Ok(mut root) = parse(&String::from_utf8_lossy(bytes)) {
                root.take("id");
                root.set("n", "8").elements().for_each(|child| drop(child.text()));
            }
        });
    }
}
