//! A reply's body as text, in the character set that it declares.

use super::exchange::Reply;
use crate::formats::html::{self, Token, Tokens};
use crate::os::iconv;
use crate::text;

/// How far into a page its `<meta>` and `<base>` are looked for.
const HEAD_BYTES: usize = 8192;

/// `text`, with HTML laid out as prose and its links made whole.
pub fn readable(reply: &Reply) -> Result<String, String> {
    let source = text(reply)?;
    if !is_html(reply) {
        return Ok(source);
    }
    let base =
        head_attributes(&reply.body, "base", "href").first().and_then(|href| reply.url.join(href).ok());
    let base = base.as_ref().unwrap_or(&reply.url);
    Ok(html::to_text(&source, &|href| base.join(href).map_or_else(|_| href.into(), |url| url.to_string())))
}

/// A byte order mark beats the header, which beats a `<meta>`; with none of them the bytes decide.
pub fn text(reply: &Reply) -> Result<String, String> {
    let body = &reply.body[..];
    if text::is_binary(body) || body.starts_with(b"%PDF-") {
        return Err(format!("the body is binary ({} bytes); download_file saves it", body.len()));
    }
    let has_mark = text::Encoding::detect(body).1 > 0;
    let declared =
        if has_mark { None } else { charset_in(&reply.content_type).or_else(|| meta_charset(reply)) };
    let Some(label) = declared else {
        let note = if text::is_guessed(body) { format!("\n[Note: {}.]", text::GUESS) } else { String::new() };
        return Ok(text::decode(body).into_owned() + &note);
    };
    match (iconv::decode(&label, body), str::from_utf8(body)) {
        (Ok(text), _) => Ok(text),
        (_, Ok(text)) => Ok(text.into()),
        _ => Err(format!("reading {:?} text needs an iconv program that knows it", text::head(&label, 40))),
    }
}

fn meta_charset(reply: &Reply) -> Option<String> {
    let [names, types] = ["charset", "content"].map(|name| head_attributes(&reply.body, "meta", name));
    let label = names.into_iter().chain(types.iter().filter_map(|content| charset_in(content))).next()?;
    // A tag that could be read as ASCII is not in UTF-16, whatever it says.
    (is_html(reply) && !label.starts_with(['u', 'U'])).then_some(label)
}

fn is_html(reply: &Reply) -> bool {
    let start = reply.body[..reply.body.len().min(512)].to_ascii_lowercase();
    let start = text::decode(&start);
    let has_html_tag = start.contains("<html") || start.contains("<!doctype html");
    reply.content_type.contains("html") || reply.content_type.is_empty() && has_html_tag
}

fn charset_in(content_type: &str) -> Option<String> {
    let lower = content_type.to_ascii_lowercase();
    let label = lower.split_once("charset=")?.1.split(';').next()?.trim_matches([' ', '"', '\'']);
    (!label.is_empty()).then(|| label.into())
}

/// The values that one attribute has on one kind of tag near the top of a page.
fn head_attributes(body: &[u8], name: &str, attribute: &str) -> Vec<String> {
    let head = text::decode(&body[..body.len().min(HEAD_BYTES)]);
    let value = |token| match token {
        Token::Open(tag) if tag.name == name => {
            Some(tag.attribute(attribute)).filter(|value| !value.is_empty())
        }
        _ => None,
    };
    Tokens(&head).filter_map(value).collect()
}
