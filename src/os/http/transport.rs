//! The socket under ureq. ureq's own retries a read that a signal interrupts; ours waits in slices.

use std::cell::Cell;
use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use ureq::config::Config;
use ureq::http::Uri;
use ureq::unversioned::resolver::{ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, LazyBuffers, NextTimeout, Transport,
};

use super::proxy::Proxy;
use super::{Error, connect};
use crate::formats::url::Url;
use crate::os::cancel;

pub const INPUT_BYTES: usize = super::MAX_HEADER_BYTES + 1024;
pub const OUTPUT_BYTES: usize = 32 << 10;

thread_local! {
    /// The limit of the request now being served: a pooled connection outlives the one that opened it.
    pub static SILENCE: Cell<Duration> = const { Cell::new(Duration::MAX) };
    /// A connection has come from the pool, and nothing has arrived on it since.
    pub static MAY_BE_STALE: Cell<bool> = const { Cell::new(false) };
}

pub fn agent(configuration: Config) -> ureq::Agent {
    #[cfg(feature = "tls")]
    let connector = Dialer.chain(ureq::unversioned::transport::RustlsConnector::default());
    #[cfg(not(feature = "tls"))]
    let connector = Dialer;
    ureq::Agent::with_parts(configuration, connector, Dialer)
}

#[derive(Debug)]
struct Dialer;

impl Resolver for Dialer {
    /// The look-up waits for `connect`, which knows whether a proxy makes it needless.
    fn resolve(&self, _: &Uri, _: &Config, _: NextTimeout) -> Result<ResolvedSocketAddrs, ureq::Error> {
        Ok(self.empty())
    }
}

impl Connector for Dialer {
    type Out = Link;

    fn connect(&self, details: &ConnectionDetails, _: Option<()>) -> Result<Option<Link>, ureq::Error> {
        MAY_BE_STALE.set(false);
        let link =
            Url::parse(&details.uri.to_string()).map_err(Error::Failed).and_then(|url| Link::open(&url));
        Ok(Some(link.map_err(io::Error::other)?))
    }
}

#[derive(Debug)]
struct Socket {
    stream: TcpStream,
    /// The other end, as errors name it.
    peer: String,
}

impl Socket {
    fn wait(&mut self, operation: &mut dyn FnMut(&mut TcpStream) -> io::Result<usize>) -> io::Result<usize> {
        let (start, silence) = (Instant::now(), SILENCE.get());
        while !cancel::tick() {
            let error = match operation(&mut self.stream) {
                Err(error) => error,
                done => return done,
            };
            if !matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted) {
                let text = format!("the connection to {} broke ({error})", self.peer);
                return Err(io::Error::other(Error::Dropped(text)));
            }
            if start.elapsed() >= silence {
                let unit = if silence.subsec_millis() == 0 { ("s", 1000) } else { ("ms", 1) };
                let text =
                    format!("{} was silent for {} {}", self.peer, silence.as_millis() / unit.1, unit.0);
                return Err(io::Error::other(Error::Silent(text)));
            }
        }
        Err(io::Error::other(Error::Cancelled))
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.wait(&mut |stream| stream.read(buffer))
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.wait(&mut |stream| stream.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Debug)]
struct Link {
    socket: Socket,
    buffers: LazyBuffers,
    /// A proxy wants the whole address in a plain request's first line, where ureq writes only the path.
    origin_to_insert: Option<String>,
    reusable: bool,
}

impl Link {
    fn open(url: &Url) -> Result<Self, Error> {
        let proxy = Proxy::for_url(url)?;
        let peer = proxy.as_ref().map_or(url.authority(), Proxy::name);
        let stream = connect::open(proxy.as_ref().map_or(url, |proxy| &proxy.url), &peer, SILENCE.get())?;
        // macOS refuses these on a socket that the peer has already closed; the first write says so better.
        let _ = stream.set_nodelay(true);
        let _ = stream.set_read_timeout(Some(cancel::SLICE));
        let _ = stream.set_write_timeout(Some(cancel::SLICE));
        let (mut socket, mut origin_to_insert) = (Socket { stream, peer }, None);
        match proxy {
            Some(proxy) if url.https => proxy.tunnel(&mut socket, url)?,
            Some(_) => origin_to_insert = Some(url.origin()),
            None => {}
        }
        let buffers = LazyBuffers::new(INPUT_BYTES, OUTPUT_BYTES);
        Ok(Self { socket, buffers, reusable: origin_to_insert.is_none(), origin_to_insert })
    }
}

impl Transport for Link {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, _: NextTimeout) -> Result<(), ureq::Error> {
        let mut bytes = &self.buffers.output()[..amount];
        if let Some(origin) = self.origin_to_insert.take() {
            let (method, rest) = bytes.split_at(bytes.iter().position(|&byte| byte == b'/').unwrap_or(0));
            self.socket.write_all(&[method, origin.as_bytes()].concat())?;
            bytes = rest;
        }
        Ok(self.socket.write_all(bytes)?)
    }

    fn await_input(&mut self, _: NextTimeout) -> Result<bool, ureq::Error> {
        let amount = self.socket.read(self.buffers.input_append_buf())?;
        self.buffers.input_appended(amount);
        MAY_BE_STALE.set(MAY_BE_STALE.get() && amount == 0);
        Ok(amount > 0)
    }

    fn is_open(&mut self) -> bool {
        MAY_BE_STALE.set(true);
        let stream = &self.socket.stream;
        self.reusable
            && stream.set_nonblocking(true).is_ok()
            && stream.peek(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
            && stream.set_nonblocking(false).is_ok()
    }
}
