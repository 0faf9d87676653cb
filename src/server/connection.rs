//! One request and its response on one socket, with a limit on every size and wait.

use std::io::ErrorKind::{Interrupted, TimedOut, UnexpectedEof, WouldBlock};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use ureq::http::StatusCode;

use super::http::{self, Framing, Head};

/// Large, because a GET carries its whole prompt in the address.
const MAX_HEAD_BYTES: usize = 256 << 10;
const MAX_CHUNK_LINE_BYTES: u64 = 1024;
const HEAD_TIME: Duration = Duration::from_secs(10);
const BODY_TIME: Duration = Duration::from_secs(600);
/// How long a client may send nothing, or take nothing.
const SILENCE: Duration = Duration::from_secs(30);
const DRAIN_TIME: Duration = Duration::from_secs(5);

const COMMON_HEADERS: &str = "Connection: close\r\nCache-Control: no-store\r\n\
    X-Content-Type-Options: nosniff\r\nReferrer-Policy: same-origin\r\n\
    Cross-Origin-Resource-Policy: same-origin\r\nCross-Origin-Opener-Policy: same-origin\r\n\
    Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self' blob:; connect-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'\r\n";
pub const PLAIN_TEXT: &str = "text/plain; charset=utf-8";

/// A status, and the cause and next move for the response's body.
#[derive(Debug)]
pub struct Refusal(pub u16, pub String);

impl Refusal {
    pub fn new(status: u16, message: &str) -> Self {
        Self(status, message.into())
    }

    pub fn bad_request(message: &str) -> Self {
        Self::new(400, message)
    }

    fn unreadable(error: io::Error) -> Self {
        match error.kind() {
            TimedOut | WouldBlock => Self::new(408, "The request came too slowly."),
            _ => Self::bad_request("The request is cut short."),
        }
    }
}

/// Shared with the listener, which closes one when there are too many.
pub struct Socket {
    pub stream: TcpStream,
    /// It started a task and streams its frames, so it is the last to be closed.
    pub carries_task: AtomicBool,
    pub closed: AtomicBool,
}

/// Whether a client that has sent its whole request is still there. Only a read tells at once.
pub fn is_open(stream: &TcpStream) -> bool {
    let _ = stream.set_read_timeout(Some(Duration::from_millis(1)));
    match stream.peek(&mut [0]) {
        Ok(length) => length > 0,
        Err(error) => matches!(error.kind(), WouldBlock | TimedOut | Interrupted),
    }
}

/// A timeout for each read would let a client drip bytes for ever.
struct UntilDeadline<'a> {
    stream: &'a TcpStream,
    deadline: Instant,
}

impl Read for UntilDeadline<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.deadline.saturating_duration_since(Instant::now());
        if left.is_zero() {
            return Err(TimedOut.into());
        }
        self.stream.set_read_timeout(Some(left.min(SILENCE)))?;
        self.stream.read(buffer)
    }
}

pub struct Connection<'a> {
    pub socket: &'a Socket,
    pub head: Head,
    /// What goes in `Allow` when the method is refused.
    pub allowed_methods: &'static str,
    reader: BufReader<UntilDeadline<'a>>,
}

impl<'a> Connection<'a> {
    pub fn new(socket: &'a Socket) -> Self {
        let stream = &socket.stream;
        let _ = (stream.set_nodelay(true), stream.set_write_timeout(Some(SILENCE)));
        let reader = BufReader::new(UntilDeadline { stream, deadline: Instant::now() + HEAD_TIME });
        Self { socket, head: Head::default(), allowed_methods: "", reader }
    }

    pub fn read_head(&mut self) -> Result<(), Refusal> {
        let mut bytes = Vec::new();
        while !bytes.ends_with(b"\n\r\n") && !bytes.ends_with(b"\n\n") {
            if bytes.len() >= MAX_HEAD_BYTES {
                let cause = format!("The headers are over {} KiB.", MAX_HEAD_BYTES >> 10);
                return Err(Refusal(431, cause + " Send a long prompt as a POST form."));
            }
            bytes.extend(self.read_line((MAX_HEAD_BYTES - bytes.len()) as u64)?);
        }
        self.head = Head::parse(&bytes).map_err(Refusal::bad_request)?;
        Ok(())
    }

    fn read_line(&mut self, limit: u64) -> Result<Vec<u8>, Refusal> {
        let mut line = Vec::new();
        match (&mut self.reader).take(limit).read_until(b'\n', &mut line) {
            Ok(0) => Err(Refusal::unreadable(UnexpectedEof.into())),
            Ok(_) => Ok(line),
            Err(error) => Err(Refusal::unreadable(error)),
        }
    }

    /// Passes the body to `sink` as it arrives. Past `limit` bytes, refuses with `too_large`.
    pub fn copy_body(&mut self, sink: &mut dyn Write, limit: u64, too_large: &str) -> Result<(), Refusal> {
        self.reader.get_mut().deadline = Instant::now() + BODY_TIME;
        let framing = self.head.framing().map_err(Refusal::bad_request)?;
        if matches!(framing, Framing::Length(length) if length > limit) {
            return Err(Refusal::new(413, too_large));
        }
        if self.head.header("expect").is_some_and(|value| value.eq_ignore_ascii_case("100-continue")) {
            self.write(b"HTTP/1.1 100 Continue\r\n\r\n");
        }
        if let Framing::Length(length) = framing {
            return self.copy_exactly(sink, length);
        }
        let malformed = || Refusal::bad_request("A chunk of the body is malformed.");
        let mut room = limit;
        loop {
            let size = http::chunk_size(&self.read_line(MAX_CHUNK_LINE_BYTES)?).ok_or_else(malformed)?;
            if size == 0 {
                return Ok(());
            }
            room = room.checked_sub(size).ok_or_else(|| Refusal::new(413, too_large))?;
            self.copy_exactly(sink, size)?;
            if self.read_line(2)? != b"\r\n" {
                return Err(malformed());
            }
        }
    }

    pub fn read_body(&mut self, limit: usize, too_large: &str) -> Result<Vec<u8>, Refusal> {
        let mut body = Vec::new();
        self.copy_body(&mut body, limit as u64, too_large).map(|()| body)
    }

    fn copy_exactly(&mut self, sink: &mut dyn Write, mut left: u64) -> Result<(), Refusal> {
        let mut buffer = [0; 16 << 10];
        while left > 0 {
            let size = left.min(buffer.len() as u64);
            let piece = &mut buffer[..size as usize];
            self.reader.read_exact(piece).map_err(Refusal::unreadable)?;
            sink.write_all(piece)
                .map_err(|error| Refusal(500, format!("Cannot store the upload: {error}")))?;
            left -= size;
        }
        Ok(())
    }

    /// False when the client has gone.
    fn write(&self, bytes: &[u8]) -> bool {
        (&self.socket.stream).write_all(bytes).is_ok()
    }

    fn send(&self, status: u16, content_type: &str, headers: &str, body: &str) {
        let reason =
            StatusCode::from_u16(status).ok().and_then(|code| code.canonical_reason()).unwrap_or_default();
        let body = if self.head.method == "HEAD" { "" } else { body };
        let head = format!("HTTP/1.1 {status} {reason}\r\nContent-Type: {content_type}\r\n{headers}");
        self.write(format!("{head}{COMMON_HEADERS}\r\n{body}").as_bytes());
    }

    pub fn respond(&self, content_type: &str, body: &str) {
        self.send(200, content_type, &format!("Content-Length: {}\r\n", body.len()), body);
    }

    pub fn refuse(&self, Refusal(status, message): &Refusal) {
        let mut headers = format!("Content-Length: {}\r\n", message.len());
        match status {
            401 => headers.push_str("WWW-Authenticate: Bearer\r\n"),
            405 => headers.push_str(&format!("Allow: {}\r\n", self.allowed_methods)),
            _ => {}
        }
        self.send(*status, PLAIN_TEXT, &headers, message);
    }

    /// Chunked, because Python's `requests` holds back lines of any other body until its buffer is full.
    pub fn begin_stream(&self) {
        let framing = if self.head.is_http_1_0 { "" } else { "Transfer-Encoding: chunked\r\n" };
        self.send(200, "text/event-stream", &format!("{framing}X-Accel-Buffering: no\r\n"), "");
    }

    /// An empty text ends the stream. False when the client has gone.
    pub fn stream(&self, text: &str) -> bool {
        if self.head.is_http_1_0 {
            return self.write(text.as_bytes());
        }
        self.write(format!("{:x}\r\n{text}\r\n", text.len()).as_bytes())
    }

    /// Closing with input unread would reset the connection, and the client could lose the response.
    pub fn finish(mut self) {
        let _ = self.socket.stream.shutdown(Shutdown::Write);
        self.socket.carries_task.store(false, Relaxed);
        self.reader.get_mut().deadline = Instant::now() + DRAIN_TIME;
        while self.reader.read_exact(&mut [0; 16 << 10]).is_ok() {}
    }
}
