//! Finding a host and connecting to it. The standard library's `connect` cannot be interrupted.

use std::cell::RefCell;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use super::Error;
use crate::formats::url::Url;
use crate::os::cancel;

const CONNECT_LIMIT: Duration = Duration::from_secs(30);
/// For an address that has others after it, such as IPv6 on a network that drops it.
const FALLBACK_DELAY: Duration = Duration::from_secs(3);
const LOOK_UP_LIFE: Duration = Duration::from_secs(30);

pub fn look_up(url: &Url) -> Result<Vec<IpAddr>, Error> {
    thread_local! {
        // So that the addresses which a caller has just checked are the ones that it reaches.
        static LAST: RefCell<Option<(String, Instant, Vec<IpAddr>)>> = const { RefCell::new(None) };
    }
    if let Ok(address) = url.host.parse() {
        return Ok(vec![address]);
    }
    if url.is_loopback() {
        return Ok(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]);
    }
    if let Some((host, time, addresses)) = LAST.with_borrow(Clone::clone)
        && host == url.host
        && time.elapsed() < LOOK_UP_LIFE
    {
        return Ok(addresses);
    }
    let found = (url.host.as_str(), url.port).to_socket_addrs().map_err(|error| {
        Error::Unreachable(format!("cannot find {} ({error}); check the name and the network", url.host))
    })?;
    let addresses: Vec<_> = found.map(|address| address.ip()).collect();
    LAST.set(Some((url.host.clone(), Instant::now(), addresses.clone())));
    Ok(addresses)
}

pub fn open(url: &Url, peer: &str, limit: Duration) -> Result<TcpStream, Error> {
    let addresses = look_up(url)?;
    let deadline = Instant::now() + limit.min(CONNECT_LIMIT);
    let mut first_error = None;
    for (index, &address) in addresses.iter().enumerate() {
        let is_last = index + 1 == addresses.len();
        let deadline = if is_last { deadline } else { deadline.min(Instant::now() + FALLBACK_DELAY) };
        match connect(SocketAddr::new(address, url.port), deadline) {
            Ok(stream) => return Ok(stream),
            Err(_) if cancel::requested() => return Err(Error::Cancelled),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    let cause = first_error.map_or(ErrorKind::NotFound, |error| error.kind());
    Err(Error::Unreachable(format!(
        "cannot connect to {peer} ({cause}); check the address and that it is up"
    )))
}

fn connect(address: SocketAddr, deadline: Instant) -> io::Result<TcpStream> {
    let stream = system::begin(address)?;
    while !cancel::tick() {
        let settled = system::wait_writable(&stream);
        if let Some(error) = stream.take_error()? {
            return Err(error);
        }
        if settled {
            stream.set_nonblocking(false)?;
            return Ok(stream);
        }
        if Instant::now() >= deadline {
            break;
        }
    }
    Err(ErrorKind::TimedOut.into())
}

/// Berkeley sockets, which differ between systems in little but their numbers.
#[allow(unsafe_code)]
mod system {
    use std::ffi::c_int;
    #[cfg(unix)]
    use std::os::fd::{AsRawFd, FromRawFd};
    #[cfg(windows)]
    use std::os::windows::io::{AsRawSocket, FromRawSocket};

    use super::*;
    use crate::os::poll::{self, Handle, Watch};

    const LINUX: bool = cfg!(any(target_os = "linux", target_os = "android"));
    const AF_INET: u8 = 2;
    const AF_INET6: u8 = by_system(10, 23, if cfg!(target_os = "freebsd") { 28 } else { 30 }) as u8;
    /// With `SOCK_CLOEXEC` where that exists.
    const SOCK_STREAM: c_int = by_system(0o2000001, 1, 1);
    const IN_PROGRESS: c_int = by_system(115, 10035, 36);

    const fn by_system(linux: c_int, windows: c_int, bsd: c_int) -> c_int {
        match (LINUX, cfg!(windows)) {
            (true, _) => linux,
            (_, true) => windows,
            _ => bsd,
        }
    }

    /// A `sockaddr_in` or `sockaddr_in6`.
    #[repr(C, align(4))]
    struct Address([u8; 28]);

    #[cfg_attr(windows, link(name = "ws2_32"))]
    unsafe extern "system" {
        fn socket(family: c_int, kind: c_int, protocol: c_int) -> Handle;
        fn connect(handle: Handle, address: *const Address, length: u32) -> c_int;
    }

    #[cfg(unix)]
    fn handle(stream: &TcpStream) -> Handle {
        stream.as_raw_fd()
    }

    #[cfg(windows)]
    fn handle(stream: &TcpStream) -> Handle {
        stream.as_raw_socket() as Handle
    }

    fn new_socket(family: u8) -> io::Result<TcpStream> {
        // The standard library starts Winsock at its first use of the network.
        #[cfg(windows)]
        drop(std::net::UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)));
        // SAFETY: the call takes plain numbers.
        let handle = unsafe { socket(family.into(), SOCK_STREAM, 0) };
        if handle == !0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the socket is open and nothing else owns it.
        #[cfg(unix)]
        let stream = unsafe { TcpStream::from_raw_fd(handle) };
        // SAFETY: the socket is open and nothing else owns it.
        #[cfg(windows)]
        let stream = unsafe { TcpStream::from_raw_socket(handle as _) };
        // A copy is never inherited by a child.
        if LINUX { Ok(stream) } else { stream.try_clone() }
    }

    /// A non-blocking socket that has started to connect.
    pub fn begin(target: SocketAddr) -> io::Result<TcpStream> {
        let mut address = Address([0; 28]);
        let (family, length) = if target.is_ipv4() { (AF_INET, 16) } else { (AF_INET6, 28) };
        let start = if LINUX || cfg!(windows) { u16::from(family).to_ne_bytes() } else { [length, family] };
        address.0[..2].copy_from_slice(&start);
        address.0[2..4].copy_from_slice(&target.port().to_be_bytes());
        match target.ip() {
            IpAddr::V4(host) => address.0[4..8].copy_from_slice(&host.octets()),
            IpAddr::V6(host) => address.0[8..24].copy_from_slice(&host.octets()),
        }
        let stream = new_socket(family)?;
        stream.set_nonblocking(true)?;
        // SAFETY: the socket is open, and `address` holds at least `length` bytes.
        let failed = unsafe { connect(handle(&stream), &address, length.into()) } != 0;
        let error = io::Error::last_os_error();
        if failed && error.raw_os_error() != Some(IN_PROGRESS) { Err(error) } else { Ok(stream) }
    }

    /// Waits one slice at most for the connection to succeed or fail.
    pub fn wait_writable(stream: &TcpStream) -> bool {
        let watch = Watch { handle: handle(stream), wanted: poll::WRITABLE, happened: 0 };
        poll::wait(&mut [watch], cancel::SLICE)
    }
}
