//! The files of the two pages, which differ only in a style sheet and one attribute.

use std::borrow::Cow;

use super::Page;
use crate::formats::bundle::WEB;

/// The content type and text at `path`.
pub fn file(page: Page, path: &str) -> Option<(&'static str, Cow<'static, str>)> {
    let (skin, style) = match page {
        Page::Full => ("full", "full.css"),
        Page::Lean => ("lean", "lean.css"),
    };
    Some(match path.strip_prefix('/')? {
        "" => ("text/html; charset=utf-8", WEB.file("index.html")?.replace("{skin}", skin).into()),
        "styles.css" => {
            ("text/css; charset=utf-8", [WEB.file("base.css")?, WEB.file(style)?].concat().into())
        }
        name @ "icon.svg" => ("image/svg+xml", WEB.file(name)?.into()),
        name if name.ends_with(".js") => ("text/javascript; charset=utf-8", WEB.file(name)?.into()),
        _ => return None,
    })
}
