//! Pages, raw requests, downloads and searches.

mod consent;
mod exchange;
mod page;
mod search;

use std::time::Duration;

pub use consent::Visits;
pub use exchange::failure;
use exchange::{Call, Reply};

use super::Kind::{Boolean, Integer, Object, Text};
use super::{Arguments, Context, Group, Outcome, Parameter, Tool, data, optional, required, untrusted};
use crate::gate::{Change, Effect, Failure};
use crate::message::Work;
use crate::text::{self, glob};

const MAX_PAGE_BYTES: usize = 5 << 20;
const MAX_DOWNLOAD_BYTES: usize = 20 << 20;
const DEFAULT_CHARACTERS: usize = 20_000;
const MAX_CHARACTERS: usize = 100_000;
const MAX_TIMEOUT_MS: usize = 120_000;
const MAX_DOWNLOAD_TIME: Duration = Duration::from_secs(600);
/// How much is quoted of a response's headers, and of the body that comes with an error.
const MAX_QUOTED_BYTES: usize = 600;
/// Kept free in a result for its status line and notices.
const NOTICE_BYTES: usize = 200;

const URL: Parameter = required("url", Text, "");
const METHOD: Parameter = optional("method", Text, "");
const HEADERS: Parameter = optional("headers", Object, "");
const BODY: Parameter = optional("body", Text, "");
const TIMEOUT: Parameter = optional("timeoutMs", Integer, "");

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "web_search",
        group: Group::Web,
        about: "Search the web",
        parameters: &[required("query", Text, ""), optional("maxResults", Integer, "")],
        effect: Effect::UsesNetwork,
        work: Work::Browsing,
        run: search::web_search,
        ..Tool::USUAL
    },
    Tool {
        name: "fetch_url",
        group: Group::Web,
        about: "Read a web page as text",
        parameters: &[URL, optional("maxChars", Integer, ""), optional("start", Integer, "")],
        effect: Effect::UsesNetwork,
        work: Work::Browsing,
        run: fetch_url,
        ..Tool::USUAL
    },
    Tool {
        name: "http_request",
        group: Group::Web,
        about: "Send an HTTP request",
        parameters: &[URL, METHOD, HEADERS, BODY, TIMEOUT],
        effect: Effect::UsesNetwork,
        run: http_request,
        ..Tool::USUAL
    },
    Tool {
        name: "download_file",
        group: Group::Web,
        about: "Save a URL to a file",
        parameters: &[
            URL,
            required("destination", Text, ""),
            METHOD,
            HEADERS,
            BODY,
            TIMEOUT,
            optional("json_path", Text, "keep only this part, like a.b[0]"),
            optional("pretty", Boolean, ""),
        ],
        // It both writes and uses the network, and this is the one effect that both modes forbid.
        effect: Effect::ActsOutside,
        work: Work::Files,
        run: download_file,
        ..Tool::USUAL
    },
];

/// The body at an address that the user gave, so only a redirect to a private address asks.
/// The address may be a secret: an error quotes neither it nor the server's page, which often repeats it.
#[cfg(feature = "office")]
pub fn fetch_bytes(context: &mut Context, url: &str, limit: usize) -> Result<Vec<u8>, Failure> {
    let call = Call::get(url).map_err(|_| "it is not a usable https or webcal address")?;
    context.state.web.trust(&call.url);
    let mut reply = call.send(context, limit)?;
    if reply.status >= 300 {
        reply.body.clear();
    }
    whole_body(reply, limit)
}

fn fetch_url(arguments: &Arguments, context: &mut Context) -> Outcome {
    let reply = successful(Call::get(arguments.text("url"))?.send(context, MAX_PAGE_BYTES)?)?;
    let page = page::readable(&reply)?;
    let wanted = arguments.positive("maxChars").unwrap_or(DEFAULT_CHARACTERS).min(MAX_CHARACTERS);
    let start = arguments.positive("start").unwrap_or(0);
    let total = page.chars().count();
    let Some((from, _)) = page.char_indices().nth(start) else {
        return match total {
            0 => Ok(format!("[{} has no text. It may need a browser.]", reply.url)),
            _ => Err(format!("the page has only {total} characters.").into()),
        };
    };
    let source = reply.url.to_string();
    let source = text::shorten(&source, NOTICE_BYTES);
    let room = context.output_limit.saturating_sub(NOTICE_BYTES + source.len());
    let shown: String = text::head(&page[from..], room).chars().take(wanted).collect();
    let (mut result, end) = (untrusted(&source, &shown), start + shown.chars().count());
    if end < total {
        result +=
            &format!("\n[Cut at character {end} of {total}. To read on, call fetch_url with start {end}.]");
    } else if reply.is_cut {
        result += &format!("\n[Only the first {} MiB of the page were read.]", MAX_PAGE_BYTES >> 20);
    }
    Ok(result)
}

fn http_request(arguments: &Arguments, context: &mut Context) -> Outcome {
    let reply = call_from(arguments)?.send(context, MAX_PAGE_BYTES)?;
    let headers = text::shorten(&reply.headers, MAX_QUOTED_BYTES.max(context.output_limit / 8));
    let body = page::text(&reply).unwrap_or_else(|cause| format!("[{cause}]"));
    let room = context.output_limit.saturating_sub(NOTICE_BYTES + headers.len());
    let shown = text::head(&body, room.min(MAX_CHARACTERS));
    let message = untrusted(&reply.url.origin(), format!("{headers}\n{shown}").trim_end());
    let is_cut = shown.len() < body.len() || reply.is_cut;
    let notice = if is_cut { "\n[The body is cut. download_file saves all of it.]" } else { "" };
    Ok(format!("HTTP {}\n{message}{notice}", reply.status))
}

fn download_file(arguments: &Arguments, context: &mut Context) -> Outcome {
    let mut call = call_from(arguments)?;
    if arguments.integer("timeoutMs").is_none() {
        call.total = MAX_DOWNLOAD_TIME;
    }
    let destination = arguments.text("destination");
    let mut path = context.gate.locate(destination)?;
    if destination.ends_with('/') || path.absolute().is_dir() {
        let name = crate::formats::url::percent_decode(call.url.path());
        let name = Some(glob::file_name(&name)).filter(|name| !name.is_empty());
        let name = name.ok_or_else(|| format!("{path} is a folder. Add the file's name to destination."))?;
        path = context.gate.locate(&format!("{path}/{name}"))?;
    }
    let summary = format!("save {} as {path}", call.url);
    let mut bytes = whole_body(call.send(context, MAX_DOWNLOAD_BYTES)?, MAX_DOWNLOAD_BYTES)?;
    let (query, is_pretty) = (arguments.text("json_path"), arguments.boolean("pretty") == Some(true));
    if is_pretty || !query.is_empty() {
        let document = data::parse_json(&text::decode(&bytes))
            .map_err(|cause| format!("nothing was saved: json_path and pretty need JSON, but {cause}"))?;
        let part = data::select(&document.json, query)?;
        bytes = if is_pretty { data::indented(&part) + "\n" } else { format!("{part}\n") }.into();
    }
    let size = text::counted(bytes.len(), "byte");
    super::files::replace(context, &summary, vec![Change::Write { path: path.clone(), bytes }])?;
    Ok(format!("OK: saved {size} to {path}."))
}

fn call_from(arguments: &Arguments) -> Result<Call, Failure> {
    let mut call = Call::get(arguments.text("url"))?;
    call.method = arguments.optional_text("method").unwrap_or("GET").trim().to_ascii_uppercase();
    if call.method.is_empty() || !call.method.bytes().all(|byte| byte.is_ascii_alphabetic()) {
        return Err("method must be a word such as GET or POST.".into());
    }
    for (name, value) in arguments.value("headers").as_object().into_iter().flatten() {
        call.add_header(name, &value.as_str().map_or_else(|| value.to_string(), String::from))?;
    }
    call.body = arguments.text("body").into();
    if !call.body.is_empty() && call.only_reads() {
        return Err(format!("a {} request has no body. Set method, such as POST.", call.method).into());
    }
    let has_type = call.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type"));
    if !call.body.is_empty() && !has_type {
        call.add_header("Content-Type", "application/json")?;
    }
    if let Some(timeout) = arguments.positive("timeoutMs") {
        call.silence = Duration::from_millis(timeout.min(MAX_TIMEOUT_MS) as u64);
        call.total = call.silence;
    }
    Ok(call)
}

fn successful(reply: Reply) -> Result<Reply, Failure> {
    if (200..300).contains(&reply.status) {
        return Ok(reply);
    }
    let mut cause = format!("{} answered HTTP {}.", reply.url.origin(), reply.status);
    if let Some(page) = page::readable(&reply).ok().filter(|page| !page.is_empty()) {
        cause += &format!("\n{}", untrusted(&reply.url.origin(), &text::shorten(&page, MAX_QUOTED_BYTES)));
    }
    Err(cause.into())
}

fn whole_body(reply: Reply, limit: usize) -> Result<Vec<u8>, Failure> {
    let reply = successful(reply)?;
    if reply.is_cut {
        return Err(format!("the response is over the limit of {} MiB.", limit >> 20).into());
    }
    Ok(reply.body)
}
