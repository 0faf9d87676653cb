//! HTML as readable text.

/// Links are kept as `[text](address)`; `resolve` turns each `href` into the address to show.
pub fn to_text(_html: &str, _resolve: &dyn Fn(&str) -> String) -> String {
    todo!()
}

pub fn decode_entities(_text: &str) -> String {
    todo!()
}
