//! TLS, proxies and connections. The `.test` hosts exist only behind the tests' own proxies.

use std::io::{BufRead, BufReader, Read, Write};

use super::*;

/// The lines of a request's head; none when the client has gone.
fn read_request(stream: &mut dyn Read) -> Vec<String> {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    reader.read_exact(&mut vec![0; length.unwrap_or(0)]).unwrap();
    head
}

/// Answers every request on one connection, and gives their heads.
fn converse(stream: &mut (impl Read + Write)) -> Vec<Vec<String>> {
    let body = events(&[delta(json!({"content": "Hello."})), stop()]) + "data: [DONE]\n\n";
    let mut heads = Vec::new();
    while let head @ [_, ..] = &read_request(stream)[..] {
        heads.push(head.to_vec());
        let reply = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        let _ = stream.write_all(reply.as_bytes());
    }
    heads
}

#[test]
fn localhost_reaches_either_loopback_over_one_connection() {
    let (refused_on_ipv4, _held) = closed_port();
    // A machine without IPv6 cannot bind the second.
    for listener in [("127.0.0.1", 0), ("::1", refused_on_ipv4)].into_iter().flat_map(TcpListener::bind) {
        let address = format!("localhost:{}/v1", listener.local_addr().unwrap().port());
        let server = std::thread::spawn(move || converse(&mut listener.accept().unwrap().0));
        ask_with(&["--endpoint", &address, "--model", "m"], &[]).success().says("Hello.");
        assert!(server.join().unwrap().len() > 1);
    }
}

#[test]
fn a_server_that_is_not_there_fails_at_once() {
    let (port, _held) = closed_port();
    let address = format!("127.0.0.1:{port}");
    ask_with(&["--endpoint", &address, "--model", "m"], &[]).exits(1).says(&address).never_says("retrying");
    ask_with(&["--endpoint", "ftp://a"], &[]).says("http://");
}

#[test]
fn a_plain_request_goes_through_the_proxy_with_its_login() {
    let proxy = Server::start(|_| say("Hello."));
    let variables =
        [("http_proxy", &*format!("me:p%40ssword@127.0.0.1:{}", proxy.port)), ("NO_PROXY", "other.test")];
    ask_with(&["--endpoint", "http://model.test/v1", "--model", "m"], &variables).success().says("Hello.");
    let chat = proxy.requests().pop().unwrap();
    assert_eq!(chat.target, "http://model.test/v1/chat/completions");
    assert_eq!(chat.header("proxy-authorization"), Some("Basic bWU6cEBzc3dvcmQ="));
}

#[test]
fn loopback_is_never_proxied() {
    let (proxy, model) = (Server::start(|_| refuse(503, "")), Model::answering(|_| say("Hello.")));
    let variables = ["http_proxy", "HTTP_PROXY", "ALL_PROXY"].map(|name| (name, proxy.url.as_str()));
    for address in [model.url.clone(), model.url.replace("127.0.0.1", "localhost")] {
        ask_with(&["--endpoint", &address], &variables).success();
    }
    assert!(proxy.requests().is_empty());
}

#[test]
fn a_faulty_proxy_is_named_without_its_password() {
    let (port, _held) = closed_port();
    for scheme in ["http", "socks5"] {
        let proxy = format!("{scheme}://me:hunter2@127.0.0.1:{port}");
        let failed = ask_with(&["--endpoint", "http://model.test"], &[("HTTP_PROXY", &proxy)]);
        failed.exits(1).says("HTTP_PROXY").never_says("hunter2");
    }
}

#[cfg(not(feature = "tls"))]
#[test]
fn a_build_without_tls_says_so() {
    let (port, _held) = closed_port();
    ask_with(&["--endpoint", &format!("https://127.0.0.1:{port}")], &[]).exits(1).says("`tls` feature");
}

#[cfg(feature = "tls")]
mod tls {
    use std::sync::{Arc, mpsc};

    use rustls::{ServerConfig, ServerConnection, StreamOwned};

    use super::*;

    struct Secure {
        port: u16,
        pem: String,
        der: Vec<u8>,
        /// The heads of each connection's requests.
        heard: mpsc::Receiver<Vec<Vec<String>>>,
    }

    /// With `as_proxy`, each connection starts with a request for a tunnel.
    fn secure(host: &str, as_proxy: bool) -> Secure {
        let made = rcgen::generate_simple_self_signed([host.to_owned()]).unwrap();
        let key = made.signing_key.serialize_der().try_into().unwrap();
        #[allow(deprecated, reason = "it picks ring, the only provider in the build")]
        let builder = ServerConfig::builder().with_no_client_auth();
        let config = Arc::new(builder.with_single_cert(vec![made.cert.der().clone()], key).unwrap());
        let (listener, (sender, heard)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
        let port = listener.local_addr().unwrap().port();
        std::thread::spawn(move || {
            for mut socket in listener.incoming().map_while(Result::ok) {
                let mut heads = Vec::new();
                if as_proxy {
                    heads.push(read_request(&mut socket));
                    let _ = socket.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n");
                }
                heads.extend(converse(&mut StreamOwned::new(
                    ServerConnection::new(config.clone()).unwrap(),
                    socket,
                )));
                let _ = sender.send(heads);
            }
        });
        Secure { port, pem: made.cert.pem(), der: made.cert.der().to_vec(), heard }
    }

    fn ask_trusting(address: &str, roots: &[u8], variables: &[(&str, &str)]) -> Run {
        let folder = Project::new();
        folder.write("roots", roots);
        let path = folder.path("roots");
        let variables = [variables, &[("SSL_CERT_FILE", path.to_str().unwrap())]].concat();
        ask_with(&["--endpoint", address, "--model", "m"], &variables)
    }

    #[test]
    fn ssl_cert_file_is_trusted_however_it_was_saved() {
        let server = secure("localhost", false);
        let address = format!("https://localhost:{}/v1", server.port);
        let from_notepad = format!("\u{FEFF}{}", server.pem.trim().replace('\n', "\r\n"));
        let from_powershell: Vec<u8> = from_notepad.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let bundle = format!("# two roots\n{}\n{}", secure("other.test", false).pem, server.pem);
        for roots in [bundle.as_bytes(), from_notepad.as_bytes(), &from_powershell, &server.der] {
            ask_trusting(&address, roots, &[]).success().says("Hello.");
        }
        ask_trusting(&address, b"nothing", &[]).exits(1).says("SSL_CERT_FILE").says("no certificate");
    }

    #[test]
    fn a_bad_certificate_stops_the_request_and_says_why() {
        let (server, plain) = (secure("localhost", false), TcpListener::bind("127.0.0.1:0").unwrap());
        let address = format!("https://localhost:{}/v1", server.port);
        ask_with(&["--endpoint", &address], &[]).exits(1).says("UnknownIssuer").says("SSL_CERT_FILE");
        let other_name = address.replace("localhost", "127.0.0.1");
        ask_trusting(&other_name, &server.der, &[])
            .exits(1)
            .says("check the host name")
            .never_says("retrying");
        assert!(server.heard.try_iter().all(|heads| heads.is_empty()));

        let address = format!("https://{}", plain.local_addr().unwrap());
        std::thread::spawn(move || {
            let (mut socket, _) = plain.accept().unwrap();
            socket.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").unwrap();
            socket.read_to_end(&mut Vec::new())
        });
        ask_with(&["--endpoint", &address], &[]).exits(1).says("use http://");
    }

    #[test]
    fn a_remote_host_is_reached_through_a_tunnel_and_gets_no_providers_key() {
        let server = secure("model.test", true);
        let proxy = format!("http://me:word@127.0.0.1:{}", server.port);
        let variables = [("HTTPS_PROXY", proxy.as_str()), ("ALBERT_API_KEY", "sk-albert")];
        let answered = ask_trusting("https://model.test", &server.der, &variables).success();
        answered.never_says("sk-albert");
        let heads = server.heard.recv().unwrap();
        let tunnel = [
            "CONNECT model.test:443 HTTP/1.1",
            "Host: model.test:443",
            "Proxy-Authorization: Basic bWU6d29yZA==",
        ];
        assert_eq!(heads[0], tunnel);
        assert!(!heads[1].concat().to_lowercase().contains("authorization"));

        let refusing = Server::start(|_| Response::new(407, &[], ""));
        let refused = ask_with(&["--endpoint", "https://model.test"], &[("https_proxy", &refusing.url)]);
        refused.exits(1).says("407").says("https_proxy");
    }
}
