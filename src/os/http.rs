//! The HTTP client: TLS roots, proxies, and waits that Ctrl-C can end. It follows no redirect.

mod connect;
mod proxy;
#[cfg(feature = "tls")]
mod tls;
mod transport;

use std::io::{self, Read};
use std::net::IpAddr;
use std::time::Duration;

use ureq::config::ConfigBuilder;
use ureq::typestate::AgentScope;
use ureq::{Agent, http};

use crate::formats::base64;
use crate::formats::url::Url;
use proxy::Proxy;

const MAX_HEADER_BYTES: usize = 48 << 10;

pub struct Request<'a> {
    pub method: &'a str,
    pub url: &'a Url,
    pub headers: &'a [(String, String)],
    pub body: &'a [u8],
    /// How long the server may stay silent.
    pub silence: Duration,
}

/// Any status is a response.
pub struct Response {
    pub status: u16,
    /// Reading fails on silence and on cancellation; `Error::from` tells which.
    pub body: Box<dyn Read>,
    headers: http::HeaderMap,
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        std::str::from_utf8(self.headers.get(name)?.as_bytes()).ok()
    }

    /// The headers whose values are text.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        let pairs = self.headers.iter();
        pairs.filter_map(|(name, value)| Some((name.as_str(), std::str::from_utf8(value.as_bytes()).ok()?)))
    }

    /// The whole body, or an error when it is over `limit` bytes.
    pub fn read_all(&mut self, limit: usize) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        self.body.by_ref().take((limit as u64).saturating_add(1)).read_to_end(&mut bytes)?;
        if bytes.len() > limit {
            return Err(Error::Failed(format!("the response is over the limit of {limit} bytes")));
        }
        Ok(bytes)
    }
}

/// Displays as a sentence with the cause and the next move.
#[derive(Clone, Debug)]
pub enum Error {
    Cancelled,
    Silent(String),
    /// Nothing accepted the connection.
    Unreachable(String),
    /// The connection broke; trying again may work.
    Dropped(String),
    Failed(String),
}

impl std::fmt::Display for Error {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(match self {
            Self::Cancelled => "the request was cancelled",
            Self::Silent(text) | Self::Unreachable(text) | Self::Dropped(text) | Self::Failed(text) => text,
        })
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    /// Our transport's errors cross ureq and rustls inside an `io::Error`.
    fn from(error: io::Error) -> Self {
        let ours = error.get_ref().and_then(|inner| inner.downcast_ref::<Self>());
        ours.cloned().unwrap_or_else(|| Self::Dropped(format!("the connection broke ({error})")))
    }
}

impl From<ureq::Error> for Error {
    fn from(error: ureq::Error) -> Self {
        match error {
            ureq::Error::Io(error) => error.into(),
            ureq::Error::Http(error) => Self::Failed(format!("the request cannot be sent: {error}")),
            ureq::Error::LargeResponseHeader(..) => {
                Self::Failed(format!("the response's headers are over {} KiB", MAX_HEADER_BYTES >> 10))
            }
            _ => Self::Dropped(format!("the exchange was not valid HTTP ({error})")),
        }
    }
}

struct Body {
    reader: ureq::BodyReader<'static>,
    silence: Duration,
}

impl Read for Body {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        transport::SILENCE.set(self.silence);
        self.reader.read(buffer)
    }
}

pub fn send(request: &Request) -> Result<Response, Error> {
    transport::SILENCE.set(request.silence);
    let (head, body) = exchange(request)?.into_parts();
    let body = Box::new(Body { reader: body.into_reader(), silence: request.silence });
    Ok(Response { status: head.status.as_u16(), body, headers: head.headers })
}

/// `send` for a request that may safely arrive twice. A server can close a kept connection just as we use
/// it again, as llama.cpp does after each stream. That is no fault, so a new one is tried at once.
pub fn send_repeatable(request: &Request) -> Result<Response, Error> {
    match send(request) {
        Err(Error::Dropped(_)) if transport::MAY_BE_STALE.get() => send(request),
        outcome => outcome,
    }
}

/// The addresses that `send` would connect to. `localhost` needs no resolver. There are none for a name
/// that only the proxy can resolve.
pub fn resolve(url: &Url) -> Result<Vec<IpAddr>, Error> {
    connect::look_up(url).or_else(|error| Proxy::for_url(url)?.map(|_| Vec::new()).ok_or(error))
}

/// Whether a header can be sent as it is: a plain name, and a value on one line.
pub fn is_header(name: &str, value: &str) -> bool {
    let is_in_name = |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
    !name.is_empty() && name.bytes().all(is_in_name) && !value.contains(char::is_control)
}

/// The value of an `Authorization` header for `user:password`.
pub fn basic_authorization(credentials: &str) -> String {
    let colon = if credentials.contains(':') { "" } else { ":" };
    format!("Basic {}", base64::encode(format!("{credentials}{colon}").as_bytes()))
}

type Exchange = Result<http::Response<ureq::Body>, Error>;

fn exchange(request: &Request) -> Exchange {
    thread_local! {
        // An agent keeps its connections open between the steps of a task.
        static PLAIN: Agent = transport::agent(configuration().build());
    }
    if request.url.https {
        #[cfg(feature = "tls")]
        return tls::exchange(request);
        #[cfg(not(feature = "tls"))]
        return Err(Error::Failed(
            "this build has no HTTPS: use an http:// address, or build with the `tls` feature".into(),
        ));
    }
    let login = Proxy::for_url(request.url)?.and_then(|proxy| proxy.authorization);
    Ok(PLAIN.with(|agent| run(agent, request, login))?)
}

fn configuration() -> ConfigBuilder<AgentScope> {
    Agent::config_builder()
        .proxy(None)
        .http_status_as_error(false)
        .max_redirects(0)
        .allow_non_standard_methods(true)
        .max_response_header_size(MAX_HEADER_BYTES)
        .input_buffer_size(transport::INPUT_BYTES)
        .output_buffer_size(transport::OUTPUT_BYTES)
        .user_agent(concat!("rsagent/", env!("CARGO_PKG_VERSION")))
}

fn run(
    agent: &Agent,
    request: &Request,
    proxy_login: Option<String>,
) -> Result<http::Response<ureq::Body>, ureq::Error> {
    let mut head = http::Request::builder().method(request.method).uri(request.url.to_string());
    let login = proxy_login.map(|login| ("Proxy-Authorization".to_owned(), login));
    for (name, value) in request.headers.iter().chain(&login) {
        head = head.header(name, value);
    }
    if request.body.is_empty() && !matches!(request.method, "POST" | "PUT" | "PATCH") {
        agent.run(head.body(())?)
    } else {
        agent.run(head.body(request.body)?)
    }
}
