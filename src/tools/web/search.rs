//! web_search: DuckDuckGo's HTML results, or a SearXNG server's JSON.

use super::exchange::{Call, Reply};
use super::{MAX_PAGE_BYTES, NOTICE_BYTES, page};
use crate::formats::html::{self, Token, Tokens};
use crate::formats::json;
use crate::formats::url::{self, Url};
use crate::text::shorten;
use crate::text::words::is_among;
use crate::tools::{Arguments, Context, Outcome, untrusted};

const DUCKDUCKGO: &str = "https://html.duckduckgo.com/html/";
const DEFAULT_RESULTS: usize = 5;
const MAX_RESULTS: usize = 10;
const MAX_TITLE_BYTES: usize = 120;
const MAX_SNIPPET_BYTES: usize = 300;

#[derive(Default)]
struct Hit {
    title: String,
    address: String,
    snippet: String,
}

pub fn web_search(arguments: &Arguments, context: &mut Context) -> Outcome {
    let query = arguments.text("query").trim();
    if query.is_empty() {
        return Err("query is empty. Give the words to search for.".into());
    }
    let server = context.settings.search_url.clone();
    let call = search_call(server.as_deref().unwrap_or(DUCKDUCKGO), query)
        .map_err(|cause| format!("RSAGENT_SEARCH_URL: {cause}"))?;
    let host = call.url.host.clone();
    context.state.web.trust(&call.url);
    let hits = parse(&call.send(context, MAX_PAGE_BYTES)?).map_err(|cause| {
        let remedy = match server {
            Some(_) => "RSAGENT_SEARCH_URL must name a SearXNG server with `json` among its search formats",
            None => "Try later, or set RSAGENT_SEARCH_URL to a SearXNG server",
        };
        format!("the search failed: {host} {cause}. {remedy}.")
    })?;

    let wanted = arguments.positive("maxResults").unwrap_or(DEFAULT_RESULTS);
    let one_line = |part: &str| part.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut listed = String::new();
    let usable = hits.iter().filter_map(|hit| Some((hit, Url::parse(&hit.address).ok()?)));
    for (index, (hit, url)) in usable.take(wanted.min(MAX_RESULTS)).enumerate() {
        let (title, snippet) = (one_line(&hit.title), one_line(&hit.snippet));
        let (title, snippet) = (shorten(&title, MAX_TITLE_BYTES), shorten(&snippet, MAX_SNIPPET_BYTES));
        let entry = format!("{}. {title}\n{url}\n{snippet}\n\n", index + 1);
        if index > 0 && listed.len() + entry.len() + NOTICE_BYTES > context.output_limit {
            break;
        }
        listed += &entry;
        // A search server of the user's own vouches for the other pages of its machine.
        if url.host == host { context.state.web.trust(&url) } else { context.state.web.note_found(&url) }
    }
    if listed.is_empty() {
        return Ok("No results. Try fewer or other words.".into());
    }
    Ok(untrusted("web search", listed.trim_end()))
}

/// The server's address may stop before `/search`, and may carry settings of its own.
fn search_call(server: &str, query: &str) -> Result<Call, String> {
    let mut call = Call::get(server)?;
    let (path, settings) = call.url.target.split_once('?').unwrap_or((&call.url.target, ""));
    let is_kept = |pair: &&str| !pair.is_empty() && !pair.starts_with("q=") && !pair.starts_with("format=");
    let settings: String = settings.split('&').filter(is_kept).map(|pair| format!("&{pair}")).collect();
    let (path, query) = (path.trim_end_matches('/'), url::percent_encode(query));
    if path.ends_with("/html") {
        // DuckDuckGo's own form is posted; a search in the address is answered with a puzzle.
        call.url.target = format!("{path}/");
        (call.method, call.body, call.is_search) = ("POST".into(), format!("q={query}{settings}"), true);
        call.add_header("Content-Type", "application/x-www-form-urlencoded")?;
    } else {
        let base = path.strip_suffix("/search").unwrap_or(path);
        call.url.target = format!("{base}/search?q={query}&format=json{settings}");
    }
    Ok(call)
}

/// No hits only when the server says so. The error continues a sentence about the server.
fn parse(reply: &Reply) -> Result<Vec<Hit>, String> {
    match (reply.status, page::text(reply).unwrap_or_default()) {
        (200, body) if body.trim_start().starts_with('{') => from_searxng(&body),
        (200, body) => from_duckduckgo(&body),
        // DuckDuckGo sends its puzzle with a 202.
        (status @ (202 | 403 | 418 | 429), _) => return Err(format!("blocked the request (HTTP {status})")),
        (status, _) => return Err(format!("answered HTTP {status}")),
    }
    .map_err(String::from)
}

const UNRECOGNISED: &str = "sent a page that is not recognised as search results";

fn from_searxng(body: &str) -> Result<Vec<Hit>, &'static str> {
    let answer = json::parse_lenient(body).map_err(|_| UNRECOGNISED)?;
    let results = answer["results"].as_array().ok_or(UNRECOGNISED)?;
    if results.is_empty() && !answer["unresponsive_engines"][0].is_null() {
        return Err("found nothing because its engines are blocked or down");
    }
    let hit = |result: &serde_json::Value| {
        let [title, address, snippet] =
            ["title", "url", "content"].map(|name| result[name].as_str().unwrap_or_default().into());
        Hit { title, address, snippet }
    };
    Ok(results.iter().map(hit).collect())
}

fn from_duckduckgo(body: &str) -> Result<Vec<Hit>, &'static str> {
    let (mut hits, mut verdict): (Vec<Hit>, _) = (Vec::new(), Err(UNRECOGNISED));
    // The element whose text is being gathered, and whether that is a title.
    let mut inside: Option<(String, bool)> = None;
    for token in Tokens(body) {
        match (token, &inside, hits.last_mut()) {
            (Token::Open(tag), ..) => {
                let classes = tag.attribute("class");
                if classes.contains("anomaly-modal") {
                    return Err("blocked the request with a puzzle");
                } else if is_among("result__a", &classes) {
                    hits.push(Hit { address: unwrapped(&tag.attribute("href")), ..Hit::default() });
                    inside = Some((tag.name, true));
                } else if is_among("result__snippet", &classes) {
                    inside = Some((tag.name, false));
                } else if is_among("no-results", &classes) || is_among("result--no-result", &classes) {
                    verdict = Ok(Vec::new());
                }
            }
            (Token::Close(closed), Some((name, _)), _) if closed == *name => inside = None,
            (Token::Text(words), Some((_, is_title)), Some(hit)) => {
                *if *is_title { &mut hit.title } else { &mut hit.snippet } += &html::decode_entities(words);
            }
            _ => {}
        }
    }
    // Advertisements go through a counter of clicks.
    hits.retain(|hit| hit.address.starts_with("http") && !hit.address.contains("duckduckgo.com/y.js"));
    if hits.is_empty() { verdict } else { Ok(hits) }
}

/// The address behind DuckDuckGo's own redirect.
fn unwrapped(href: &str) -> String {
    let pairs = url::query_pairs(href.split_once("/l/?").map_or("", |(_, query)| query));
    pairs.into_iter().find(|(name, _)| name == "uddg").map_or_else(|| href.into(), |(_, address)| address)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_page_gives_hits_or_an_error() {
        let page =
            b"<div><a class=\"result__a\" href=\"//d.example/l/?uddg=https%3A%2F%2Fa.example&amp;r=1\">A \
                     <b>b</b></a><a class=\"result__snippet\">c &amp; d</a></div>";
        let answer = br#"{"results": [{"title": "A", "url": "https://a.example", "content": null}]}"#;
        crate::formats::mutation::each(&[page, answer], 2000, |bytes| {
            let body = String::from_utf8_lossy(bytes);
            assert!(!from_duckduckgo(&body).is_ok_and(|hits| hits.is_empty()));
            assert!(from_searxng(&body).is_err() || body.contains("results"));
        });
    }
}
