//! HTTP addresses.

use std::net::{IpAddr, Ipv6Addr};

use super::binary::hex_byte;
use crate::text::shorten;

/// Displays as the whole address.
#[derive(Clone, Debug, PartialEq)]
pub struct Url {
    pub https: bool,
    /// Lower case; an IPv6 address has no brackets.
    pub host: String,
    pub port: u16,
    /// The path and query, starting with `/`.
    pub target: String,
}

impl Url {
    /// Drops the fragment and escapes what may not go on the wire. Refuses `user:password@`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (text, credentials) = split_credentials(text.trim());
        let fault = |why: &str| format!("{:?} is not a usable address: {why}", shorten(&text, 200));
        if credentials.is_some() {
            return Err(fault("it holds a user name; send credentials in a header"));
        }
        let (scheme, rest) = text.split_once("://").unwrap_or_default();
        let https = scheme.eq_ignore_ascii_case("https");
        if !https && !scheme.eq_ignore_ascii_case("http") {
            return Err(fault("it must start with http:// or https://"));
        }
        let (authority, target) = split_authority(rest);
        let (host, port) = match authority.rsplit_once(':') {
            Some((host, port)) if !port.contains(']') => (host, port),
            _ => (authority, ""),
        };
        let port = match port.parse() {
            Ok(port @ 1..) => port,
            _ if port.is_empty() => default_port(https),
            _ => return Err(fault("the port must be a number from 1 to 65535")),
        };
        let in_name = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
        let host = match host.strip_prefix('[').and_then(|inside| inside.strip_suffix(']')) {
            Some(address) if address.parse::<Ipv6Addr>().is_ok() => address,
            None if !host.is_empty() && host.bytes().all(in_name) => host,
            _ => return Err(fault("the host must be an ASCII name or an IP address")),
        };
        Ok(Self { https, host: host.to_ascii_lowercase(), port, target: normal_target(target) })
    }

    /// Resolves a link or a `Location` against this address.
    pub fn join(&self, reference: &str) -> Result<Self, String> {
        let reference = reference.trim();
        if split_authority(reference).0.contains(':') {
            return Self::parse(reference);
        }
        if reference.starts_with("//") {
            return Self::parse(&format!("{}:{reference}", self.scheme()));
        }
        let path = self.path();
        let kept = match reference.bytes().next() {
            None | Some(b'#') => &self.target,
            Some(b'?') => path,
            Some(b'/') => "",
            Some(_) => path.trim_end_matches(|letter| letter != '/'),
        };
        Ok(Self { target: normal_target(&format!("{kept}{reference}")), ..self.clone() })
    }

    pub fn is_loopback(&self) -> bool {
        match self.host.parse::<IpAddr>() {
            Ok(address) => address.to_canonical().is_loopback(),
            Err(_) => self.host.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
        }
    }

    /// The target without its query.
    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }

    /// `host:port`, with the port even when it is the usual one.
    pub fn authority(&self) -> String {
        let (open, close) = if self.host.contains(':') { ("[", "]") } else { ("", "") };
        format!("{open}{}{close}:{}", self.host, self.port)
    }

    /// The address up to its path.
    pub fn origin(&self) -> String {
        let (authority, usual) = (self.authority(), format!(":{}", default_port(self.https)));
        format!("{}://{}", self.scheme(), authority.strip_suffix(&usual).unwrap_or(&authority))
    }

    fn scheme(&self) -> &'static str {
        if self.https { "https" } else { "http" }
    }
}

impl std::fmt::Display for Url {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}{}", self.origin(), self.target)
    }
}

fn default_port(https: bool) -> u16 {
    if https { 443 } else { 80 }
}

fn split_authority(text: &str) -> (&str, &str) {
    text.split_at(text.find(['/', '?', '#']).unwrap_or(text.len()))
}

/// The address without its `user:password@`, and that part decoded.
pub fn split_credentials(text: &str) -> (String, Option<String>) {
    let (scheme, rest) = text.split_at(text.find("://").map_or(0, |at| at + 3));
    match split_authority(rest).0.rfind('@') {
        Some(at) => (format!("{scheme}{}", &rest[at + 1..]), Some(percent_decode(&rest[..at]))),
        None => (text.into(), None),
    }
}

/// Without the fragment and dot segments, and in the characters that a request line allows.
fn normal_target(target: &str) -> String {
    let target = target.split('#').next().unwrap_or_default();
    let (path, query) = target.split_at(target.find('?').unwrap_or(target.len()));
    let mut segments = Vec::new();
    for segment in path.split('/').skip(1) {
        match segment {
            "." => {}
            ".." => drop(segments.pop()),
            _ => segments.push(segment),
        }
    }
    if path.ends_with("/.") || path.ends_with("/..") {
        segments.push("");
    }
    escape(&format!("/{}{query}", segments.join("/")), b"-._~!$%&'()*+,/:;=?@[]")
}

fn escape(text: &str, kept: &[u8]) -> String {
    let mut escaped = String::with_capacity(text.len());
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || kept.contains(&byte) {
            escaped.push(byte.into());
        } else {
            escaped.push_str(&format!("%{byte:02X}"));
        }
    }
    escaped
}

pub fn percent_encode(text: &str) -> String {
    escape(text, b"-._~")
}

/// A `%` that starts no escape stays as it is.
pub fn percent_decode(text: &str) -> String {
    let (mut bytes, mut rest) = (Vec::new(), text.as_bytes());
    while let [first, after @ ..] = rest {
        let escaped = if *first == b'%' { hex_byte(after) } else { None };
        bytes.push(escaped.unwrap_or(*first));
        rest = if escaped.is_some() { &after[2..] } else { after };
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The decoded pairs of a query string.
pub fn query_pairs(query: &str) -> Vec<(String, String)> {
    let decode = |text: &str| percent_decode(&text.replace('+', " "));
    let pairs = query.split('&').filter(|pair| !pair.is_empty());
    let pairs = pairs.map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    pairs.map(|(key, value)| (decode(key), decode(value))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_take_their_normal_form() {
        for (text, normal) in [
            (" HTTP://Example.ORG:80 ", "http://example.org/"),
            ("https://example.org:80?q=é a#top", "https://example.org:80/?q=%C3%A9%20a"),
            ("http://[::1]:8080/a/./b/../c\r\nX: y", "http://[::1]:8080/a/c%0D%0AX:%20y"),
            ("http://[::1]/@me", "http://[::1]/@me"),
        ] {
            assert_eq!(Url::parse(text).unwrap().to_string(), normal);
        }
        for bad in ["example.org", "file:///a", "http://", "http://a:0", "http://a:99999", "http://a\\b"] {
            assert!(Url::parse(bad).is_err(), "{bad}");
        }
        assert!(!Url::parse("http://me:secret@example.org").unwrap_err().contains("secret"));
    }

    #[test]
    fn links_resolve_as_in_a_browser() {
        let base = Url::parse("http://a/b/c/d?q").unwrap();
        for (link, whole) in [
            ("g", "http://a/b/c/g"),
            ("/g:h", "http://a/g:h"),
            ("//g", "http://g/"),
            ("?y", "http://a/b/c/d?y"),
            ("#s", "http://a/b/c/d?q"),
            ("..", "http://a/b/"),
            ("../../../g", "http://a/g"),
            ("https://z/", "https://z/"),
        ] {
            assert_eq!(base.join(link).unwrap().to_string(), whole);
        }
        assert!(base.join("mailto:me@example.org").is_err());
    }

    #[test]
    fn loopback_is_known_by_name_and_address() {
        let is_loopback = |host: &&str| Url::parse(&format!("http://{host}")).unwrap().is_loopback();
        let own = ["localhost", "app.localhost.", "127.8.0.1", "[::1]", "[::ffff:7f00:1]"];
        assert!(own.iter().all(is_loopback));
        assert!(!["localhost.org", "127.0.0.1.example.org", "0.0.0.0"].iter().any(is_loopback));
    }

    #[test]
    fn queries_survive_a_round_trip() {
        let query = format!("a={}&&b=1+2%2&c", percent_encode("é &=+%"));
        let expected = [("a", "é &=+%"), ("b", "1 2%2"), ("c", "")];
        assert_eq!(query_pairs(&query), expected.map(|(key, value)| (key.into(), value.into())));
    }

    #[test]
    fn a_damaged_address_is_refused_or_stable() {
        let samples = [&b"https://example.org:8443/a/../b?c=%41#d"[..], b"http://[::1]:80/", b"http://u:p@h"];
        crate::formats::mutation::each(&samples, 3000, |bytes| {
            let text = String::from_utf8_lossy(bytes);
            query_pairs(&text);
            if let Ok(url) = Url::parse(&text) {
                assert_eq!(Url::parse(&url.to_string()).as_ref(), Ok(&url));
                assert!(url.join(&text[4..]).is_err() || url.target.starts_with('/'));
            }
        });
    }
}
