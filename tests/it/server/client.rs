//! An HTTP client that can send anything, and reads a stream frame by frame.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use crate::support::Value;

pub fn connect(port: u16, bytes: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    stream.write_all(bytes).unwrap();
    stream
}

/// Adds Host and Content-Length unless `headers` has its own.
pub fn request(port: u16, method: &str, target: &str, headers: &[&str], body: &[u8]) -> TcpStream {
    let has = |name: &str| headers.iter().any(|header| header.starts_with(name));
    let mut head = format!("{method} {target} HTTP/1.1\r\n");
    if !has("Host") {
        head += &format!("Host: localhost:{port}\r\n");
    }
    if !has("Content-Length") && !has("Transfer-Encoding") {
        head += &format!("Content-Length: {}\r\n", body.len());
    }
    head.extend(headers.iter().map(|header| format!("{header}\r\n")));
    connect(port, &[head.as_bytes(), b"\r\n", body].concat())
}

/// The Content-Type header and the body.
pub fn form(fields: &[(&str, &[u8])]) -> (&'static str, Vec<u8>) {
    let mut body = Vec::new();
    for (name, content) in fields {
        body.extend(format!("--edge\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n").bytes());
        body.extend([content, &b"\r\n"[..]].concat());
    }
    body.extend(b"--edge--\r\n");
    ("Content-Type: multipart/form-data; boundary=edge", body)
}

pub struct Reply {
    pub status: u16,
    pub head: String,
    /// Every frame read so far.
    pub frames: Vec<Value>,
    reader: BufReader<TcpStream>,
}

impl Reply {
    pub fn read(stream: TcpStream) -> Self {
        let (mut reader, mut head) = (BufReader::new(stream), String::new());
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(reader.read_line(&mut head).unwrap(), 0, "the head is cut short: {head}");
        }
        Self { status: head[9..12].parse().unwrap(), head, frames: Vec::new(), reader }
    }

    pub fn text(mut self) -> String {
        let mut text = String::new();
        self.reader.read_to_string(&mut text).unwrap();
        text
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.is(200)).unwrap()
    }

    /// Checks the status and gives the body.
    #[track_caller]
    pub fn is(self, expected: u16) -> String {
        let (status, text) = (self.status, self.text());
        assert_eq!(status, expected, "{text}");
        text
    }

    /// Reads on to the next frame of this type. The server never splits a frame between chunks.
    #[track_caller]
    pub fn until(&mut self, kind: &str) -> Value {
        loop {
            let mut line = String::new();
            let is_open = self.reader.read_line(&mut line).unwrap() > 0;
            assert!(is_open, "no {kind} frame after {}{:#?}", self.head, self.frames);
            let Some(json) = line.strip_prefix("data: ") else { continue };
            let frame: Value = serde_json::from_str(json).unwrap();
            self.frames.push(frame.clone());
            if frame["type"] == kind {
                return frame;
            }
        }
    }

    /// The types read so far, with a run of the same type counted once.
    pub fn kinds(&self) -> Vec<&str> {
        let mut kinds: Vec<&str> = self.frames.iter().map(|frame| frame["type"].as_str().unwrap()).collect();
        kinds.dedup();
        kinds
    }
}
