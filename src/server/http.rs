//! The server's side of HTTP/1.1: request heads, chunk sizes and forms.

use crate::formats::url;
use crate::text;

const MAX_HEADERS: usize = 100;
const MAX_FORM_FIELDS: usize = 64;

/// A request line and its headers.
#[derive(Debug, Default)]
pub struct Head {
    pub method: String,
    pub path: String,
    pub query: Vec<(String, String)>,
    pub is_http_1_0: bool,
    /// With lower-case names.
    headers: Vec<(String, String)>,
}

#[derive(Debug, PartialEq)]
pub enum Framing {
    Length(u64),
    Chunked,
}

impl Head {
    pub fn parse(bytes: &[u8]) -> Result<Self, &'static str> {
        // A key with accents comes as UTF-8 from curl, and as Latin-1 from Python.
        let text = text::decode_piece(bytes);
        let mut lines = text.lines().skip_while(|line| line.is_empty());
        let words: Vec<&str> = lines.next().unwrap_or_default().split(' ').collect();
        let [method, target, version @ ("HTTP/1.0" | "HTTP/1.1")] = words[..] else {
            return Err("This is not an HTTP/1.1 request line. Write a space in an address as %20.");
        };
        if !target.starts_with('/') {
            return Err("The request's target must start with a slash.");
        }
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let mut head = Self {
            method: method.into(),
            path: path.into(),
            query: url::query_pairs(query),
            is_http_1_0: version == "HTTP/1.0",
            headers: Vec::new(),
        };
        for line in lines.take_while(|line| !line.is_empty()) {
            let (name, value) = split_header(line).ok_or("A header is not of the form `Name: value`.")?;
            // With two values, a proxy and this server could each believe a different one.
            let is_decisive = ["host", "origin", "content-length", "transfer-encoding"].contains(&&*name);
            if is_decisive && head.header(&name).is_some() {
                return Err("Host, Origin, Content-Length and Transfer-Encoding may each appear only once.");
            }
            if head.headers.len() == MAX_HEADERS {
                return Err("The request has too many headers.");
            }
            head.headers.push((name, value.into()));
        }
        Ok(head)
    }

    /// `name` is in lower case.
    pub fn header(&self, name: &str) -> Option<&str> {
        find(&self.headers, name)
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        find(&self.query, name)
    }

    pub fn framing(&self) -> Result<Framing, &'static str> {
        match (self.header("transfer-encoding"), self.header("content-length")) {
            (None, None) => Ok(Framing::Length(0)),
            (None, Some(length)) => {
                number(length, 10).map(Framing::Length).ok_or("Content-Length is not a number.")
            }
            (Some(coding), None) if coding.eq_ignore_ascii_case("chunked") => Ok(Framing::Chunked),
            _ => Err("Send either Content-Length or `Transfer-Encoding: chunked`."),
        }
    }
}

fn find<'a>(pairs: &'a [(String, String)], name: &str) -> Option<&'a str> {
    pairs.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
}

fn split_header(line: &str) -> Option<(String, &str)> {
    let (name, value) = line.split_once(':')?;
    let is_token = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_graphic());
    is_token.then(|| (name.to_ascii_lowercase(), value.trim()))
}

fn number(digits: &str, radix: u32) -> Option<u64> {
    // Rust takes a sign, and HTTP does not.
    if digits.starts_with('+') { None } else { u64::from_str_radix(digits, radix).ok() }
}

/// The size in a chunk's first line.
pub fn chunk_size(line: &[u8]) -> Option<u64> {
    number(std::str::from_utf8(line).ok()?.split(';').next()?.trim(), 16)
}

/// A content type in lower case, without its parameters.
pub fn media_type(value: &str) -> String {
    value.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

/// The value of `; name=value` in a header. A quoted value may hold semicolons.
fn header_parameter<'a>(header: &'a str, name: &str) -> Option<&'a str> {
    let mut quoted = false;
    let pieces = header.split(|letter| {
        quoted ^= letter == '"';
        letter == ';' && !quoted
    });
    let mut pairs = pieces.filter_map(|piece| piece.split_once('='));
    pairs
        .find(|(key, _)| key.trim().eq_ignore_ascii_case(name))
        .map(|(_, value)| value.trim().trim_matches('"'))
}

#[derive(Debug, PartialEq)]
pub struct Field {
    pub name: String,
    pub content: Vec<u8>,
}

impl Field {
    /// `curl -F prompt=<file` sends a file in whichever encoding it was saved.
    pub fn text(&self) -> String {
        text::decode(&self.content).replace("\r\n", "\n")
    }
}

pub const MULTIPART: &str = "multipart/form-data";
pub const URL_ENCODED: &str = "application/x-www-form-urlencoded";

/// The fields of a `MULTIPART` or `URL_ENCODED` body.
pub fn form_fields(content_type: &str, body: &[u8]) -> Result<Vec<Field>, &'static str> {
    const TOO_MANY: &str = "The form has too many fields.";
    const CUT: &str = "The form is cut short, or its boundary is not the one in Content-Type.";
    if media_type(content_type) == URL_ENCODED {
        if body.iter().filter(|&&byte| byte == b'&').count() >= MAX_FORM_FIELDS {
            return Err(TOO_MANY);
        }
        let pairs = url::query_pairs(&text::decode(body)).into_iter();
        return Ok(pairs.map(|(name, value)| Field { name, content: value.into() }).collect());
    }
    let boundary = header_parameter(content_type, "boundary").filter(|text| (1..=200).contains(&text.len()));
    let delimiter = format!("\r\n--{}", boundary.ok_or("Content-Type names no boundary.")?).into_bytes();
    let (_, mut rest) = split_at(body, &delimiter[2..]).ok_or(CUT)?;
    let mut fields = Vec::new();
    while !rest.starts_with(b"--") {
        if fields.len() == MAX_FORM_FIELDS {
            return Err(TOO_MANY);
        }
        let (part, after) = split_at(rest, &delimiter).ok_or(CUT)?;
        let (headers, content) = split_at(part, b"\r\n\r\n").unwrap_or((part, &[]));
        let headers = String::from_utf8_lossy(headers);
        let disposition =
            headers.lines().filter_map(split_header).find(|(name, _)| name == "content-disposition");
        let name = disposition.and_then(|(_, value)| header_parameter(value, "name")).unwrap_or_default();
        fields.push(Field { name: name.into(), content: content.into() });
        rest = after;
    }
    Ok(fields)
}

/// What comes before and after the first `separator`.
fn split_at<'a>(bytes: &'a [u8], separator: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    let matches = |window: &[u8]| window[0] == separator[0] && window == separator;
    let start = bytes.windows(separator.len()).position(matches)?;
    Some((&bytes[..start], &bytes[start + separator.len()..]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::mutation;

    const HEAD: &[u8] =
        b"POST /api/chat?prompt=caf%C3%A9+noir HTTP/1.1\r\nHOST: localhost:5050\r\nContent-Length: 12\r\n\r\n";
    const FORM_TYPE: &str = "Multipart/Form-Data; charset=utf-8; boundary=\"a;b\"";
    const FORM: &[u8] = b"preamble\r\n--a;b\r\nContent-Disposition: form-data; name=prompt\r\n\r\none\r\ntwo\
        \r\n--a;b\r\ncontent-disposition: form-data; filename=\"x; name=y\"; name=\"image\"\r\n\
        Content-Type: image/png\r\n\r\n\x89PNG--a;b\r\n\r\n--a;b--\r\n";

    #[test]
    fn a_head_gives_its_parts() {
        let head = Head::parse(HEAD).unwrap();
        assert_eq!((&*head.method, &*head.path), ("POST", "/api/chat"));
        assert_eq!(head.parameter("prompt"), Some("café noir"));
        assert_eq!(head.header("host"), Some("localhost:5050"));
        assert_eq!(head.framing(), Ok(Framing::Length(12)));
        assert!(Head::parse(b"\r\nGET / HTTP/1.0\n\n").unwrap().is_http_1_0);
    }

    #[test]
    fn an_ambiguous_head_is_refused() {
        for headers in [
            "Host: a\r\nhost: b",
            "Host : a",
            "Host: a\r\n folded: b",
            "Content-Length: +1",
            "Content-Length: 99999999999999999999",
            "Content-Length: 1\r\nTransfer-Encoding: chunked",
            "Transfer-Encoding: gzip",
        ] {
            let head = Head::parse(format!("GET / HTTP/1.1\r\n{headers}\r\n\r\n").as_bytes());
            assert!(head.and_then(|head| head.framing()).is_err(), "{headers}");
        }
        assert_eq!((chunk_size(b"1A;name=x\r\n"), chunk_size(b"\r\n")), (Some(26), None));
    }

    #[test]
    fn both_kinds_of_form_give_their_fields() {
        let fields = form_fields(FORM_TYPE, FORM).unwrap();
        assert_eq!((&*fields[0].name, &*fields[0].text()), ("prompt", "one\ntwo"));
        assert_eq!(fields[1..], [Field { name: "image".into(), content: b"\x89PNG--a;b\r\n".into() }]);
        assert!(form_fields(FORM_TYPE, &FORM[..FORM.len() - 6]).is_err());
        assert_eq!(form_fields(URL_ENCODED, b"task=&prompt=a%26b").unwrap()[1].text(), "a&b");
    }

    #[test]
    fn damaged_requests_never_panic() {
        mutation::each(&[HEAD, FORM, b"1a;x\r\n"], 3000, |bytes| {
            let _ = (Head::parse(bytes).map(|head| head.framing()), chunk_size(bytes));
            let _ = (form_fields(URL_ENCODED, bytes), form_fields(&String::from_utf8_lossy(bytes), FORM));
            let fields = form_fields(FORM_TYPE, bytes).unwrap_or_default();
            assert!(fields.iter().map(|field| field.content.len()).sum::<usize>() <= bytes.len());
        });
    }
}
