//! Parsers and writers that several modules share. Nothing here knows of the agent or touches the system.

pub mod base64;
pub mod binary;
pub mod bundle;
pub mod csv;
pub mod deflate;
pub mod gzip;
pub mod header_row;
pub mod html;
pub mod json;
pub mod lines;
#[cfg(test)]
pub mod mutation;
pub mod oacp;
pub mod sse;
pub mod time;
pub mod toml;
pub mod url;
pub mod zip;
