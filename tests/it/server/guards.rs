//! Keys, other web pages, and clients that are slow or wrong.

use std::io::{Read, Write};

use super::client::{self, Reply};
use super::{Served, write_note};
use crate::support::{Model, Project, say};

const ROUTES: [(&str, &str); 10] = [
    ("GET", "/api/chat?prompt=go"),
    ("POST", "/api/chat"),
    ("POST", "/api/confirm"),
    ("POST", "/api/cancel"),
    ("GET", "/api/skills"),
    ("GET", "/api/health"),
    ("GET", "/api/history"),
    ("GET", "/api/events"),
    ("POST", "/api/audio/start?type=audio/webm"),
    ("POST", "/api/audio/rec_20260101_000000_abcdef/transcribe"),
];

#[test]
fn an_open_host_needs_a_key() {
    let project = Project::new();
    for flags in [&["--api"][..], &["--ui"], &["--api", "--api-key", " "]] {
        project.run(&[flags, &["--host", "0.0.0.0", "--port", "0"]].concat()).exits(2).says("--api-key");
    }
}

#[test]
fn with_a_key_every_route_needs_it() {
    let (project, model) = (Project::new(), Model::script([]));
    let served = Served::start(project.agent(&model).arg("--api").env("CSAGENT_API_KEY", "sesame"));
    for (method, target) in ROUTES {
        for wrong in
            ["Accept: */*", "X-API-Key: sesam", "X-API-Key: sesamesesame", "Authorization: Basic sesame"]
        {
            let reply = served.send(method, target, &[wrong], b"");
            assert!(reply.head.contains("WWW-Authenticate: Bearer\r\n"));
            assert!(!reply.is(401).contains("sesame"));
        }
    }
    for right in ["Authorization: Bearer sesame", "authorization: bearer sesame", "X-API-Key: sesame"] {
        served.send("GET", "/api/health", &[right], b"").is(200);
    }
    assert!(model.requests().is_empty());
}

#[test]
fn another_page_can_neither_start_nor_approve() {
    let (project, model) = (Project::new(), Model::script([write_note(), say("Written.")]));
    let served = Served::start(project.agent(&model).arg("--ui"));
    for link in ["Sec-Fetch-Mode: navigate", "Sec-Fetch-Dest: image"] {
        served.send("GET", "/api/chat?prompt=go", &["Sec-Fetch-Site: same-origin", link], b"").is(403);
    }
    let mut reply = served.get("/api/chat?prompt=go");
    reply.until("confirm");
    for foreign in [
        "Host: other.example",
        "Host: localhost.other.example:5050",
        "Host: 127.0.0.1.other.example",
        "Origin: https://other.example",
        "Origin: http://localhost:1",
        "Origin: null",
        "Referer: https://other.example/page",
        "Sec-Fetch-Site: cross-site",
        "Sec-Fetch-Site: same-site",
    ] {
        for (method, target) in ROUTES.into_iter().chain([("GET", "/"), ("OPTIONS", "/api/confirm")]) {
            let refusal = served.send(method, target, &[foreign], b"true");
            assert!(!refusal.head.contains("Access-Control"));
            refusal.is(403);
        }
    }
    assert!(!project.exists("note.txt") && !project.exists("recordings"));
    for host in ["Host: [::1]:5050", "Host: LOCALHOST", "Host: 127.0.0.1:8000"] {
        served.send("GET", "/api/health", &[host], b"").is(200);
    }
    let own = format!("Origin: {}", served.url);
    served.send("POST", "/api/confirm", &[&own, "Sec-Fetch-Site: same-origin"], b"true").is(200);
    reply.until("done");
}

#[test]
fn a_wrong_request_is_told_why() {
    let (project, model) = (Project::new(), Model::script([]));
    let served = Served::api(&project, &model, &[]);
    let raw = |bytes: &[u8]| Reply::read(client::connect(served.port, bytes));
    raw(b"\x16\x03\x01 not http\r\n\r\n").is(400);
    raw(b"GET /api/health HTTP/1.1\r\n\r\n").is(400);
    raw(b"GET /api/health HTTP/1.0\r\n\r\n").is(200);
    served.get("/api/nothing").is(404);
    served.get("/../Cargo.toml").is(404);
    assert!(served.get("/api/confirm").head.contains("Allow: POST\r\n"));
    assert_eq!(served.send("HEAD", "/api/health", &[], b"").is(200), "");
    assert!(served.get(&format!("/api/chat?prompt={}", "a".repeat(300 << 10))).is(431).contains("POST"));
    served.send("POST", "/api/confirm", &["Content-Length: 18446744073709551615"], b"").is(413);
    served.send("POST", "/api/confirm", &["Transfer-Encoding: chunked"], b"ffffffffffffffff\r\n").is(413);
    served.send("POST", "/api/confirm", &["Transfer-Encoding: chunked"], b"4\r\ntrue!!0\r\n\r\n").is(400);
}

#[test]
fn a_body_may_wait_for_continue_and_come_in_chunks() {
    let (project, model) = (Project::new(), Model::script([say("Heard.")]));
    let served = Served::api(&project, &model, &[]);
    let headers = [
        "Content-Type: application/x-www-form-urlencoded",
        "Transfer-Encoding: chunked",
        "Expect: 100-continue",
    ];
    let mut stream = client::request(served.port, "POST", "/api/chat", &headers, b"");
    let mut interim = [0; 25];
    stream.read_exact(&mut interim).unwrap();
    assert_eq!(&interim, b"HTTP/1.1 100 Continue\r\n\r\n");
    stream.write_all(b"a\r\nprompt=wal\r\n3;x=y\r\nnut\r\n0\r\n\r\n").unwrap();
    Reply::read(stream).until("done");
    assert!(model.heard(0).contains("walnut"));
}

#[test]
fn stalled_clients_block_nobody() {
    let (project, model) = (Project::new(), Model::script([write_note(), say("Written.")]));
    let served = Served::api(&project, &model, &[]);
    let mut reply = served.get("/api/chat?prompt=go");
    reply.until("confirm");
    let starts = [
        &b""[..],
        b"GET /api/hea",
        b"POST /api/confirm HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\ntrue",
    ];
    let stalled: Vec<_> = (0..90).map(|index| client::connect(served.port, starts[index % 3])).collect();
    served.get("/api/health").is(200);
    drop(stalled);
    assert!(!project.exists("note.txt"));
    served.post("/api/confirm", b"true").is(200);
    assert_eq!(reply.until("done")["answer"], "Written.");
}

#[test]
fn a_client_that_reads_nothing_does_not_hold_up_its_task() {
    let long = "word".repeat(1 << 19);
    let (project, model) = (Project::new(), Model::script([say(&long)]));
    let served = Served::api(&project, &model, &["--no-memory"]);
    let mut unread = served.get("/api/chat?prompt=go");
    crate::support::wait_until("the task's end", || served.get("/api/health").json()["busy"] == false);
    assert!(unread.until("done")["answer"] == long);
}
