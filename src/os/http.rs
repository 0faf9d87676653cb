//! The HTTP client: TLS roots, proxies, and waits that Ctrl-C can end. It follows no redirect.

use std::io::Read;
use std::time::Duration;

use crate::formats::url::Url;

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
    /// Reading fails on silence and on cancellation.
    pub body: Box<dyn Read>,
}

impl Response {
    pub fn header(&self, _name: &str) -> Option<&str> {
        todo!()
    }

    /// The whole body, or an error when it is over `limit` bytes.
    pub fn read_all(&mut self, _limit: usize) -> Result<Vec<u8>, Error> {
        todo!()
    }
}

/// Displays as a sentence with the cause and the next move.
#[derive(Debug)]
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
    fn fmt(&self, _out: &mut std::fmt::Formatter) -> std::fmt::Result {
        todo!()
    }
}

pub fn send(_request: &Request) -> Result<Response, Error> {
    todo!()
}

/// The addresses that `send` would connect to. `localhost` needs no resolver.
pub fn resolve(_url: &Url) -> Result<Vec<std::net::IpAddr>, Error> {
    todo!()
}
