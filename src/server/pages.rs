//! The files of the two pages, which differ only in a style sheet and one attribute.

use std::borrow::Cow;

use super::Page;

macro_rules! scripts {
    ($($name:literal),*) => {
        &[$((concat!("/", $name, ".js"), include_str!(concat!("web/", $name, ".js")))),*]
    };
}

const SCRIPTS: &[(&str, &str)] = scripts!(
    "api",
    "app",
    "approval",
    "composer",
    "conversation",
    "dictation",
    "dom",
    "highlight",
    "markdown",
    "tabs"
);

/// The content type and text at `path`.
pub fn file(page: Page, path: &str) -> Option<(&'static str, Cow<'static, str>)> {
    let (skin, style) = match page {
        Page::Full => ("full", include_str!("web/full.css")),
        Page::Lean => ("lean", include_str!("web/lean.css")),
    };
    Some(match path {
        "/" => ("text/html; charset=utf-8", include_str!("web/index.html").replace("{skin}", skin).into()),
        "/styles.css" => ("text/css; charset=utf-8", [include_str!("web/base.css"), style].concat().into()),
        "/icon.svg" => ("image/svg+xml", include_str!("web/icon.svg").into()),
        _ => {
            let &(_, script) = SCRIPTS.iter().find(|(name, _)| *name == path)?;
            ("text/javascript; charset=utf-8", script.into())
        }
    })
}
