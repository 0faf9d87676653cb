//! Pure parsers and writers. Nothing here knows of the agent or touches the system.

pub mod base64;
pub mod binary;
pub mod bundle;
pub mod charset;
pub mod csv;
pub mod deflate;
pub mod diff;
pub mod edit;
pub mod glob;
pub mod header_row;
pub mod html;
#[cfg(feature = "server")]
pub mod http;
#[cfg(feature = "office")]
pub mod ical;
pub mod json;
#[cfg(feature = "office")]
pub mod mail;
#[cfg(test)]
pub mod mutation;
pub mod oacp;
pub mod regex;
pub mod shell;
pub mod sse;
pub mod text;
pub mod time;
pub mod toml;
pub mod url;
pub mod words;
#[cfg(feature = "office")]
pub mod xlsx;
#[cfg(feature = "office")]
pub mod xml;
pub mod zip;
