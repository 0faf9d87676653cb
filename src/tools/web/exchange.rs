//! One request and its reply, within a limit of size.

use std::io::Read;
use std::time::Duration;

use crate::event::{Event, Frontend};
use crate::formats::url::{self, Url};
use crate::gate::Failure;
use crate::os::{cancel, http};
use crate::text::words::is_among;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const READ_BYTES: u64 = 64 << 10;
/// Any other header might be a credential, so it stays behind when a redirect leaves the server.
const HARMLESS_HEADERS: &str = "accept accept-language content-type range user-agent";
/// These describe the bytes on the wire, which are the client's business.
const WIRE_HEADERS: &str = "accept-encoding connection content-length transfer-encoding";

pub struct Call {
    pub method: String,
    pub url: Url,
    pub headers: Vec<(String, String)>,
    pub body: String,
    /// A query to the search server, which changes nothing whatever its method.
    pub is_search: bool,
    /// How long the server may stay silent, and how long all may take, questions apart.
    pub silence: Duration,
    pub total: Duration,
}

pub struct Reply {
    /// Where the redirects ended.
    pub url: Url,
    pub status: u16,
    /// One `name: value` a line.
    pub headers: String,
    pub content_type: String,
    pub body: Vec<u8>,
    /// The body went on past the limit.
    pub is_cut: bool,
}

pub fn failure(error: http::Error) -> Failure {
    match error {
        http::Error::Cancelled => Failure::Cancelled,
        other => other.to_string().into(),
    }
}

/// An address, whose scheme may be left out, and the `user:password` that it held.
pub fn parse_address(text: &str) -> Result<(Url, Option<String>), String> {
    let (text, credentials) = url::split_credentials(text.trim());
    let is_local = |url: &Url| url.is_loopback() || url.host.parse::<std::net::IpAddr>().is_ok();
    let url = match Url::parse(&format!("http://{text}")) {
        Ok(url) if !text.contains("://") && is_local(&url) => url,
        Ok(url) if !text.contains("://") && url.host.contains('.') => Url::parse(&format!("https://{text}"))?,
        _ => Url::parse(&text)?,
    };
    Ok((url, credentials))
}

impl Call {
    pub fn get(address: &str) -> Result<Self, String> {
        let (url, credentials) = parse_address(address)?;
        let login = credentials.map(|login| ("Authorization".into(), http::basic_authorization(&login)));
        let (headers, timeout) = (login.into_iter().collect(), DEFAULT_TIMEOUT);
        Ok(Self {
            method: "GET".into(),
            url,
            headers,
            body: String::new(),
            is_search: false,
            silence: timeout,
            total: timeout,
        })
    }

    pub fn add_header(&mut self, name: &str, value: &str) -> Result<(), String> {
        if !http::is_header(name, value) {
            return Err(format!(
                "the header {name:?} is not valid: it needs a plain name and a one-line value."
            ));
        }
        if !is_among(&name.to_ascii_lowercase(), WIRE_HEADERS) {
            self.headers.push((name.into(), value.into()));
        }
        Ok(())
    }

    pub fn only_reads(&self) -> bool {
        self.is_search || matches!(self.method.as_str(), "GET" | "HEAD")
    }

    /// All that will be sent, for the user to approve.
    pub fn describe(&self) -> String {
        let mut text = format!("{} {}", self.method, self.url);
        for (name, value) in &self.headers {
            text += &format!("\n{name}: {value}");
        }
        if self.body.is_empty() { text } else { format!("{text}\n\n{}", self.body) }
    }

    /// The reply, and where it redirects to.
    pub fn exchange(
        &self,
        frontend: &mut dyn Frontend,
        limit: usize,
    ) -> Result<(Reply, Option<String>), http::Error> {
        frontend.show(Event::Waiting(&self.url.host));
        let (url, body, silence) = (&self.url, self.body.as_bytes(), self.silence);
        let headers = &[&self.headers[..], &[("Accept-Encoding".into(), "identity".into())]].concat();
        let mut response = http::send(&http::Request { method: &self.method, url, headers, body, silence })?;
        let is_redirect = matches!(response.status, 301 | 302 | 303 | 307 | 308);
        let location = if is_redirect { response.header("location").map(String::from) } else { None };
        let mut reply = Reply {
            url: url.clone(),
            status: response.status,
            headers: response.headers().map(|(name, value)| format!("{name}: {value}\n")).collect(),
            content_type: response.header("content-type").unwrap_or_default().to_ascii_lowercase(),
            body: Vec::new(),
            is_cut: false,
        };
        let total = response.header("content-length").and_then(|length| length.parse().ok());
        while location.is_none() && !reply.is_cut {
            if response.body.by_ref().take(READ_BYTES).read_to_end(&mut reply.body)? == 0 {
                break;
            }
            // A fast and endless body never waits, so nothing else would notice.
            if cancel::requested() {
                return Err(http::Error::Cancelled);
            }
            reply.is_cut = reply.body.len() > limit;
            reply.body.truncate(limit);
            if reply.body.len() as u64 >= READ_BYTES {
                frontend.show(Event::Progress { label: "downloading", done: reply.body.len() as u64, total });
            }
        }
        Ok((reply, location))
    }

    pub fn redirect(&mut self, status: u16, location: &str) -> Result<(), String> {
        let next =
            self.url.join(location).map_err(|cause| format!("a redirect cannot be followed: {cause}"))?;
        let is_upgrade = next.host == self.url.host && next.https && (self.url.port, next.port) == (80, 443);
        if next.origin() != self.url.origin() && !is_upgrade {
            self.headers.retain(|(name, _)| is_among(&name.to_ascii_lowercase(), HARMLESS_HEADERS));
        }
        if status == 303 && !self.only_reads() || status < 303 && self.method == "POST" {
            self.method = "GET".into();
            self.body.clear();
            self.headers.retain(|(name, _)| !name.eq_ignore_ascii_case("content-type"));
        }
        self.url = next;
        Ok(())
    }
}
