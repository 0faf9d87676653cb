//! Which requests ask first, and the sending of a request and its redirects, each with consent.

use std::net::{IpAddr, Ipv4Addr};
use std::time::Instant;

use super::exchange::{Call, Reply, failure, parse_address};
use crate::formats::url::Url;
use crate::gate::{Effect, Failure};
use crate::os::{cancel, http};
use crate::tools::Context;

const MAX_REDIRECTS: usize = 10;
/// The most entries that each list keeps; the oldest go first.
const MAX_REMEMBERED: usize = 1000;

/// The hosts and addresses that need no further question.
#[derive(Default)]
pub struct Visits {
    /// Whole addresses, since a query string could carry anything to a known host.
    given: Vec<String>,
    /// Addresses from searches, which vouch for nothing private.
    found: Vec<String>,
    /// `host:port`, as approved for a public address and for a private one.
    public_hosts: Vec<String>,
    private_hosts: Vec<String>,
}

fn remember(list: &mut Vec<String>, entry: String) {
    if !list.contains(&entry) {
        list.drain(..list.len().saturating_sub(MAX_REMEMBERED - 1));
        list.push(entry);
    }
}

impl Visits {
    /// Notes the addresses in the user's own words.
    pub fn trust_addresses_in(&mut self, text: &str) {
        for word in text.split(|letter: char| letter.is_whitespace() || "<>\"`".contains(letter)) {
            let start =
                ["http://", "https://", "www.", "localhost:"].iter().filter_map(|mark| word.find(mark));
            let Some(address) = start.min().map(|start| &word[start..]) else { continue };
            // Closing punctuation may belong to the address or to the sentence.
            let bare = address.trim_end_matches(|letter| ".,;:!?)]'*»”’。".contains(letter));
            let with_bracket = address.get(..bare.len() + 1).filter(|longer| longer.ends_with(')'));
            for spelling in [address, bare].into_iter().chain(with_bracket).chain(bare.split("](").take(2)) {
                if let Ok((url, _)) = parse_address(spelling) {
                    self.trust(&url);
                }
            }
        }
    }

    pub(super) fn trust(&mut self, url: &Url) {
        remember(&mut self.given, url.to_string());
    }

    pub(super) fn note_found(&mut self, url: &Url) {
        remember(&mut self.found, url.to_string());
    }
}

/// Asks for `call` if it needs consent. `previous` is the address that redirected to it.
fn admit(context: &mut Context, call: &Call, previous: Option<&Url>) -> Result<(), Failure> {
    context.gate.permits(Effect::UsesNetwork)?;
    let (address, host) = (call.url.to_string(), call.url.authority());
    let visits = &context.state.web;
    let stays = previous.is_some_and(|previous| previous.authority() == host);
    if stays || call.only_reads() && (visits.given.contains(&address) || visits.private_hosts.contains(&host))
    {
        return Ok(());
    }
    let is_known =
        previous.is_some() || visits.found.contains(&address) || visits.public_hosts.contains(&host);
    let mut summary = call.describe();
    if let Some(previous) = previous {
        summary += &format!("\nThis is a redirect from {previous}");
    }
    let warning = format!("\n{} is on this machine or a private network", call.url.host);
    let is_plainly_private = call.url.is_loopback() || call.url.host.parse().is_ok_and(is_private);
    if !call.only_reads() {
        return context
            .consent(Effect::ActsOutside, &(summary + if is_plainly_private { &warning } else { "" }));
    }
    // Even looking a name up tells its owner something, so the question comes first.
    if !is_known && !is_plainly_private {
        context.consent(Effect::UsesNetwork, &summary)?;
        remember(&mut context.state.web.public_hosts, host.clone());
    }
    if is_plainly_private || http::resolve(&call.url).map_err(failure)?.into_iter().any(is_private) {
        context.consent(Effect::UsesNetwork, &(summary + &warning))?;
        remember(&mut context.state.web.private_hosts, host);
    }
    Ok(())
}

/// Whether the address is anything but a public one.
fn is_private(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => matches!(
            address.octets(),
            [0 | 10 | 127 | 224.., ..]
                | [100, 64..=127, ..]
                | [169, 254, ..]
                | [172, 16..=31, ..]
                | [192, 168, ..]
                | [192, 0, 0, _]
                | [198, 18 | 19, ..]
        ),
        IpAddr::V6(address) => match address.segments() {
            // NAT64 and 6to4 carry an IPv4 address.
            [0x64, 0xFF9B, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                is_private(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)).into())
            }
            [first, ..] => !(0x2000..0x4000).contains(&first),
        },
    }
}

impl Call {
    /// Any status but a redirect's is a reply. At most `limit` bytes of its body are kept.
    pub fn send(mut self, context: &mut Context, limit: usize) -> Result<Reply, Failure> {
        let (mut previous, mut time_left) = (None, self.total);
        for _ in 0..=MAX_REDIRECTS {
            admit(context, &self, previous.as_ref())?;
            let started = Instant::now();
            let exchanged = cancel::within(time_left, || self.exchange(context.caller.frontend, limit));
            time_left = time_left.saturating_sub(started.elapsed());
            let (reply, location) = exchanged.map_err(|error| match error {
                http::Error::Cancelled | http::Error::Silent(_) if !cancel::requested() => {
                    let waited = (self.total - time_left).as_millis() as u64;
                    format!("the request to {} timed out after {waited} ms.", self.url.origin()).into()
                }
                other => failure(other),
            })?;
            let Some(location) = location else { return Ok(reply) };
            self.redirect(reply.status, &location)?;
            previous = Some(reply.url);
        }
        Err(format!("there were over {MAX_REDIRECTS} redirects, the last to {}.", self.url.origin()).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_told_private_from_public() {
        let private = "127.0.0.2 0.0.0.0 10.1.2.3 172.31.0.1 192.168.1.1 169.254.1.1 100.64.0.1 255.255.255.255 \
            :: ::1 fd00::1 fe80::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:7f00:1::";
        let public = "203.0.113.7 172.32.0.1 100.128.0.1 2001:db8::1 ::ffff:203.0.113.7 64:ff9b::cb00:7107";
        for (addresses, expected) in [(private, true), (public, false)] {
            for address in addresses.split(' ') {
                assert_eq!(is_private(address.parse().unwrap()), expected, "{address}");
            }
        }
    }

    #[test]
    fn addresses_are_found_in_prose() {
        let mut visits = Visits::default();
        visits.trust_addresses_in(
            "See https://a.example/x?y=1, (http://b.example/C_(d)). Then [it](https://c.example/#top) or \
             www.d.example; not main.rs or <localhost:3000/é>",
        );
        let expected = [
            "https://a.example/x?y=1",
            "http://b.example/C_(d)",
            "https://c.example/",
            "https://www.d.example/",
            "http://localhost:3000/%C3%A9",
        ];
        for address in expected {
            assert!(visits.given.contains(&address.to_owned()), "{address} in {:?}", visits.given);
        }
        assert!(!visits.given.iter().any(|address| address.contains("main.rs")));
    }

    #[test]
    fn damaged_prose_gives_only_whole_addresses() {
        let prose = "Voir « https://a.example/é_(b) », [c](http://u:p@[::1]:8/?d=1) ou www.e.example。";
        crate::formats::mutation::each(&[prose.as_bytes()], 2000, |bytes| {
            let mut visits = Visits::default();
            visits.trust_addresses_in(&String::from_utf8_lossy(bytes));
            assert!(visits.given.iter().all(|address| Url::parse(address).is_ok()));
        });
    }
}
