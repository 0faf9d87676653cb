//! The proxy variables, and tunnels through a proxy.

use std::io::{Read, Write};
use std::net::IpAddr;

use super::{Error, MAX_HEADER_BYTES, basic_authorization};
use crate::formats::url::{Url, split_credentials};
use crate::os;
use crate::text::shorten;

pub struct Proxy {
    pub url: Url,
    pub authorization: Option<String>,
    variable: &'static str,
}

impl Proxy {
    pub fn for_url(target: &Url) -> Result<Option<Self>, Error> {
        let first_set =
            |names: &[&'static str]| names.iter().find_map(|&name| Some((name, os::variable(name)?)));
        // Local servers often print 0.0.0.0 as their address.
        if target.is_loopback()
            || target.host == "0.0.0.0"
            || first_set(&["no_proxy", "NO_PROXY"]).is_some_and(|(_, list)| is_exempt(target, &list))
        {
            return Ok(None);
        }
        let names = if target.https { ["https_proxy", "HTTPS_PROXY"] } else { ["http_proxy", "HTTP_PROXY"] };
        let Some((variable, value)) = first_set(&names).or_else(|| first_set(&["all_proxy", "ALL_PROXY"]))
        else {
            return Ok(None);
        };
        let (address, credentials) = split_credentials(&value);
        let scheme = if address.contains("://") { "" } else { "http://" };
        // The value is not shown: it may hold a password.
        let url =
            Url::parse(&format!("{scheme}{address}")).ok().filter(|url| !url.https).ok_or_else(|| {
                Error::Failed(format!("{variable} must be an HTTP proxy: http://[USER:PASSWORD@]HOST:PORT"))
            })?;
        Ok(Some(Self { url, authorization: credentials.as_deref().map(basic_authorization), variable }))
    }

    pub fn name(&self) -> String {
        format!("the proxy {} (from {})", self.url.authority(), self.variable)
    }

    /// Makes `socket`, which is connected to this proxy, a way through to `target`.
    pub fn tunnel(&self, socket: &mut (impl Read + Write), target: &Url) -> Result<(), Error> {
        let target = target.authority();
        let login = self.authorization.as_ref().map(|login| format!("Proxy-Authorization: {login}\r\n"));
        let request =
            format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{}\r\n", login.unwrap_or_default());
        socket.write_all(request.as_bytes())?;
        // Byte by byte, since what follows the head belongs to TLS.
        let (mut head, mut byte) = (Vec::new(), [0]);
        while !head.ends_with(b"\r\n\r\n") && head.len() < MAX_HEADER_BYTES && socket.read(&mut byte)? == 1 {
            head.push(byte[0]);
        }
        let head = String::from_utf8_lossy(&head);
        let status =
            head.lines().next().and_then(|line| line.split_once(' ')).map_or("no answer", |line| line.1);
        if status.starts_with('2') {
            return Ok(());
        }
        Err(Error::Failed(format!(
            "{} refused a tunnel to {target} ({}); check its address and login, or list the host in NO_PROXY",
            self.name(),
            shorten(status, 80)
        )))
    }
}

/// An entry is `*`, a domain with its subdomains, `host:port`, an address, or a range such as `10.0.0.0/8`.
fn is_exempt(target: &Url, list: &str) -> bool {
    let names = [format!(".{}", target.host), format!(".{}", target.authority())];
    list.to_ascii_lowercase().split([',', ' ', ';']).any(|entry| {
        let suffix = format!(".{}", entry.trim_start_matches(['*', '.']));
        entry == "*"
            || (suffix.len() > 1 && names.iter().any(|name| name.ends_with(&suffix)))
            || in_range(&target.host, entry) == Some(true)
    })
}

fn in_range(host: &str, range: &str) -> Option<bool> {
    let (network, prefix) = range.split_once('/')?;
    let (difference, bits) = match (host.parse().ok()?, network.parse().ok()?) {
        (IpAddr::V4(host), IpAddr::V4(network)) => ((host.to_bits() ^ network.to_bits()).into(), 32),
        (IpAddr::V6(host), IpAddr::V6(network)) => (host.to_bits() ^ network.to_bits(), 128),
        _ => return None,
    };
    Some(u128::checked_shr(difference, u32::checked_sub(bits, prefix.parse().ok()?)?).unwrap_or(0) == 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_takes_domains_ports_and_ranges() {
        let list = "Example.org, .corp,*.lan,box:8080,10.0.0.0/8,fd00::/8,fe80::1,,";
        let exempt = |host: &&str| is_exempt(&Url::parse(&format!("http://{host}")).unwrap(), list);
        let inside = ["example.org", "a.example.org", "a.corp", "b.lan", "box:8080", "10.2.3.4", "[fd01::2]"];
        assert!(inside.iter().all(exempt) && exempt(&"[fe80::1]"));
        assert!(!["badexample.org", "box", "11.0.0.1", "[fe00::1]", "other."].iter().any(exempt));
        assert!(is_exempt(&Url::parse("http://any").unwrap(), "*"));
    }
}
