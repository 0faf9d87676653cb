//! A loopback HTTP server that answers from a closure and keeps every request.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// The path and query.
    pub target: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    fn read(stream: &TcpStream) -> Option<Self> {
        let mut reader = BufReader::new(stream);
        let mut lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let first = lines.next()?;
        let mut words = first.split(' ').map(String::from);
        let headers = lines.filter_map(|line| line.split_once(':').map(|(k, v)| (k.into(), v.trim().into())));
        let mut request = Self {
            method: words.next()?,
            target: words.next()?,
            headers: headers.collect(),
            body: Vec::new(),
        };
        request.body.resize(request.header("content-length").map_or(0, |length| length.parse().unwrap()), 0);
        reader.read_exact(&mut request.body).ok()?;
        Some(request)
    }
}

/// Writes the whole response; the connection closes when it returns.
pub struct Response(Box<dyn FnOnce(&mut TcpStream) + Send>);

impl Response {
    pub fn raw(write: impl FnOnce(&mut TcpStream) + Send + 'static) -> Self {
        Self(Box::new(write))
    }

    pub fn new(status: u16, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Self {
        let body = body.as_ref();
        let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head = format!(
            "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}\r\n{headers}\r\n",
            body.len()
        );
        let bytes = [head.as_bytes(), body].concat();
        Self::raw(move |stream| drop(stream.write_all(&bytes)))
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::new(status, &[("Content-Type", "application/json")], body.to_string())
    }

    pub fn sse(body: impl AsRef<[u8]>) -> Self {
        Self::new(200, &[("Content-Type", "text/event-stream")], body)
    }

    /// Says nothing until the client goes away.
    pub fn hang() -> Self {
        Self::raw(|stream| drop(stream.read(&mut [0])))
    }
}

pub struct Server {
    /// `http://127.0.0.1:PORT`.
    pub url: String,
    pub port: u16,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    pub fn start(answer: impl FnMut(&Request) -> Response + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let requests = Arc::new(Mutex::new(Vec::new()));
        let (log, answer) = (requests.clone(), Arc::new(Mutex::new(answer)));
        std::thread::spawn(move || {
            for mut stream in listener.incoming().map_while(Result::ok) {
                let (log, answer) = (log.clone(), answer.clone());
                std::thread::spawn(move || {
                    let Some(request) = Request::read(&stream) else { return };
                    log.lock().unwrap().push(request.clone());
                    let response = answer.lock().unwrap()(&request);
                    response.0(&mut stream);
                });
            }
        });
        Self { url: format!("http://127.0.0.1:{port}"), port, requests }
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}
