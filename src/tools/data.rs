//! read_json and parse_output: structured text as JSON, or the part of it that a query names.

mod compact;
mod parse;
mod query;

pub use compact::indented;
use parse::Document;
pub use parse::{parse_json, records};
pub use query::select;

use super::Kind::Text;
use super::files::source::{self, ENCODING};
use super::{Arguments, Context, Group, Outcome, Parameter, Tool, optional, required};
use crate::gate::{Effect, Failure};
use crate::text;

const MAX_FILE_BYTES: usize = 20 << 20;
const MAX_OUTPUT_BYTES: usize = 512_000;
/// Kept free in a result for the notice that ends a cut value.
const NOTICE_BYTES: usize = 500;

const QUERY: Parameter = optional("query", Text, "like a.b[0]");

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "read_json",
        group: Group::Data,
        about: "Read a JSON file or a part of it",
        parameters: &[required("path", Text, ""), QUERY, ENCODING],
        effect: Effect::Reads,
        run: read_json,
        ..Tool::USUAL
    },
    Tool {
        name: "parse_output",
        group: Group::Data,
        about: "Turn text or a file into JSON",
        parameters: &[
            optional("output", Text, "the text"),
            optional("path", Text, ""),
            optional("format", Text, "json, keyvalue or csv"),
            QUERY,
            ENCODING,
        ],
        effect: Effect::Reads,
        run: parse_output,
        ..Tool::USUAL
    },
];

fn read_json(arguments: &Arguments, context: &mut Context) -> Outcome {
    let path = arguments.text("path");
    let (text, note) = file_text(context, path, arguments)?;
    let document =
        parse_json(&text).or_else(|cause| parse::parse_cut_json(&text).ok_or(format!("{path}: {cause}")))?;
    answer(&document, &note, arguments, context)
}

fn parse_output(arguments: &Arguments, context: &mut Context) -> Outcome {
    let (text, note) = match (arguments.optional_text("output"), arguments.optional_text("path")) {
        (Some(output), _) if output.len() > MAX_OUTPUT_BYTES => {
            return Err(format!("output is over {MAX_OUTPUT_BYTES} bytes. Save it and give its path.").into());
        }
        (Some(output), _) => (output.trim_start_matches('\u{FEFF}').into(), String::new()),
        (None, Some(path)) => file_text(context, path, arguments)?,
        (None, None) => return Err("output is empty. Give the text to parse, or the path of a file.".into()),
    };
    let document = match parse::parse(&text, arguments.text("format")) {
        // Whoever gave the text itself can see what is whole of it.
        Err(cause) if arguments.optional_text("output").is_none() => {
            parse::parse_cut_json(&text).ok_or(cause)?
        }
        parsed => parsed?,
    };
    answer(&document, &note, arguments, context)
}

fn file_text(context: &mut Context, path: &str, arguments: &Arguments) -> Result<(String, String), Failure> {
    let path = context.readable(path)?;
    source::load_text(context.gate, &path, MAX_FILE_BYTES, source::named_encoding(arguments))
}

fn answer(document: &Document, note: &str, arguments: &Arguments, context: &mut Context) -> Outcome {
    let mut shown = fitted(&select(&document.json, arguments.text("query"))?, context.output_limit);
    if let Some(first) = document.skipped.first() {
        let (count, first) = (text::counted(document.skipped.len(), "line"), text::shorten(first, 80));
        shown = source::with_note(context, shown, &format!("{count} not taken as data, from: {first}"));
    }
    shown = source::with_note(context, shown, document.cut.as_deref().unwrap_or_default());
    Ok(source::with_note(context, shown, note))
}

/// Indented while that is short, since spaces cost as much as words.
fn fitted(json: &str, limit: usize) -> String {
    if json.len() > limit {
        let (start, outline) = (text::head(json, limit.saturating_sub(NOTICE_BYTES)), query::outline(json));
        return format!("{start}\n[… cut: it is {outline}. Ask for one part with query, like a.b[0].]");
    }
    let indented = (json.len() <= limit / 4).then(|| indented(json));
    indented.filter(|indented| indented.len() <= limit / 4).unwrap_or(json.into())
}
