//! Who may ask: no other web page, and with a key only those who know it.

use std::hint::black_box;
use std::net::IpAddr;

use super::connection::Refusal;
use super::http::Head;

/// Refuses what a browser sends on behalf of another site.
pub fn check_origin(head: &Head, is_loopback: bool) -> Result<(), Refusal> {
    let host = match head.header("host") {
        Some(host) => host,
        None if head.is_http_1_0 => "localhost",
        None => return Err(Refusal::bad_request("The request has no Host header.")),
    };
    // A site can point its own name at 127.0.0.1. On other addresses the names are unknown, and the key guards.
    if is_loopback && !names_loopback(host) {
        return Err(Refusal::new(403, "This server answers only to localhost and loopback addresses."));
    }
    let is_elsewhere = |address: &str| {
        let rest = address.strip_prefix("http://").or_else(|| address.strip_prefix("https://"));
        !rest.and_then(|rest| rest.split('/').next()).is_some_and(|name| name.eq_ignore_ascii_case(host))
    };
    // Old browsers send no Sec-Fetch-Site, and no Origin with a GET: Referer is all that gives them away.
    if head.header("origin").is_some_and(is_elsewhere)
        || head.header("referer").is_some_and(is_elsewhere)
        || head.header("sec-fetch-site").is_some_and(|site| site != "same-origin" && site != "none")
    {
        let message = "Requests from another web page are refused. Type the address instead.";
        return Err(Refusal::new(403, message));
    }
    Ok(())
}

fn names_loopback(host: &str) -> bool {
    let name = match host.rsplit_once(':') {
        Some((name, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => name,
        _ => host,
    };
    let address = name.trim_matches(['[', ']']).parse::<IpAddr>();
    name.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}

/// A link in a mail, or in the model's own answer, passes `check_origin` but must not start a task.
pub fn check_not_a_link(head: &Head) -> Result<(), Refusal> {
    if head.header("sec-fetch-mode") == Some("navigate")
        || head.header("sec-fetch-dest").is_some_and(|destination| destination != "empty")
    {
        return Err(Refusal::new(403, "A link cannot start a task. Use curl, a client or the page."));
    }
    Ok(())
}

pub fn check_key(head: &Head, key: Option<&str>) -> Result<(), Refusal> {
    let Some(key) = key else { return Ok(()) };
    let authorization = head.header("authorization").and_then(|value| value.split_once(' '));
    let bearer = authorization.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let offered = [bearer.map(|(_, token)| token.trim()), head.header("x-api-key")];
    if offered.into_iter().flatten().any(|offered| equals_in_constant_time(offered, key)) {
        return Ok(());
    }
    Err(Refusal::new(401, "Send the key as `Authorization: Bearer KEY` or `X-API-Key: KEY`."))
}

/// The time depends on the length of `offered` alone.
fn equals_in_constant_time(offered: &str, key: &str) -> bool {
    let mut difference = offered.len() ^ key.len();
    for (left, right) in offered.bytes().zip(key.bytes().cycle()) {
        difference = black_box(difference | usize::from(left ^ right));
    }
    difference == 0
}
