//! Listening sockets, and a bounded number of threads for their connections.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use super::connection::{Connection, Socket};
use super::{Server, lock, routes};
use crate::os::cancel::SLICE;

/// One more closes the oldest, so that stalled clients can lock nobody out.
const MAX_CONNECTIONS: usize = 64;
/// A closed connection's thread can take a moment to notice.
const MAX_THREADS: usize = 4 * MAX_CONNECTIONS;
const LAST_FRAME_WAIT: Duration = Duration::from_secs(1);

/// `localhost` needs no resolver, and means both loopback addresses since clients may try either.
pub fn addresses(host: &str) -> Result<Vec<IpAddr>, String> {
    if host.eq_ignore_ascii_case("localhost") {
        return Ok(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]);
    }
    match (host.trim_matches(['[', ']']), 0).to_socket_addrs() {
        Ok(found) => Ok(found.map(|address| address.ip()).collect()),
        Err(error) => Err(format!("--host {host} is not an address of this machine: {error}")),
    }
}

/// Listens on one port of each address. Only the first address must work, and it is returned.
pub fn bind(addresses: &[IpAddr], port: u16) -> io::Result<(Vec<TcpListener>, SocketAddr)> {
    let (&first, others) = addresses.split_first().ok_or(io::ErrorKind::AddrNotAvailable)?;
    let mut listeners = vec![TcpListener::bind(SocketAddr::new(first, port))?];
    let bound = listeners[0].local_addr()?;
    for &other in others {
        listeners.extend(TcpListener::bind(SocketAddr::new(other, bound.port())));
    }
    Ok((listeners, bound))
}

/// The sockets that have a thread, oldest first.
#[derive(Default)]
pub struct Connections(Mutex<Vec<Arc<Socket>>>);

pub fn accept(listeners: Vec<TcpListener>, server: &Arc<Server>) -> io::Result<Arc<Connections>> {
    let connections = Arc::new(Connections::default());
    for listener in listeners {
        let (connections, server) = (connections.clone(), server.clone());
        spawn(Box::new(move || {
            loop {
                match listener.accept() {
                    Ok((stream, _)) => connections.serve(stream, &server),
                    // Out of descriptors, most likely: wait for a connection to end.
                    Err(_) => thread::sleep(SLICE),
                }
            }
        }))?;
    }
    Ok(connections)
}

/// Takes a box so that the thread machinery is compiled once.
fn spawn(work: Box<dyn FnOnce() + Send>) -> io::Result<()> {
    thread::Builder::new().spawn(work).map(drop)
}

impl Connections {
    fn serve(self: &Arc<Self>, stream: TcpStream, server: &Arc<Server>) {
        let socket = Arc::new(Socket { stream, carries_task: AtomicBool::new(false), closed: false.into() });
        if !self.admit(&socket) {
            return;
        }
        let (connections, server, served) = (self.clone(), server.clone(), socket.clone());
        let started = spawn(Box::new(move || {
            let mut connection = Connection::new(&served);
            if let Err(refusal) = routes::answer(&server, &mut connection) {
                connection.refuse(&refusal);
            }
            connection.finish();
            connections.remove(&served);
        }));
        if started.is_err() {
            self.remove(&socket);
        }
    }

    fn admit(&self, socket: &Arc<Socket>) -> bool {
        let mut sockets = lock(&self.0);
        if sockets.len() >= MAX_THREADS {
            return false;
        }
        let open = || sockets.iter().filter(|socket| !socket.closed.load(Relaxed));
        if open().count() >= MAX_CONNECTIONS
            && let Some(oldest) = open().min_by_key(|socket| socket.carries_task.load(Relaxed))
        {
            oldest.closed.store(true, Relaxed);
            let _ = oldest.stream.shutdown(Shutdown::Both);
        }
        sockets.push(socket.clone());
        true
    }

    fn remove(&self, socket: &Arc<Socket>) {
        lock(&self.0).retain(|other| !Arc::ptr_eq(other, socket));
    }

    /// Before the process exits, gives a cancelled task's client the time to hear so.
    pub fn let_streams_end(&self) {
        let start = Instant::now();
        let is_streaming = || lock(&self.0).iter().any(|socket| socket.carries_task.load(Relaxed));
        while is_streaming() && start.elapsed() < LAST_FRAME_WAIT {
            thread::sleep(SLICE);
        }
    }
}
