//! Text files that `build.rs` packed into the binary. They are unpacked when one is first needed.

use std::sync::OnceLock;

use super::deflate;

pub static MANUAL: Bundle = Bundle::new(include_bytes!(concat!(env!("OUT_DIR"), "/manual.bundle")));
#[cfg(feature = "server")]
pub static WEB: Bundle = Bundle::new(include_bytes!(concat!(env!("OUT_DIR"), "/web.bundle")));

pub struct Bundle {
    packed: &'static [u8],
    unpacked: OnceLock<String>,
}

impl Bundle {
    const fn new(packed: &'static [u8]) -> Self {
        Self { packed, unpacked: OnceLock::new() }
    }

    pub fn file(&self, name: &str) -> Option<&str> {
        let mut parts = self.unpacked.get_or_init(|| unpack(self.packed).unwrap_or_default()).split('\0');
        loop {
            let (found, text) = (parts.next()?, parts.next()?);
            if found == name {
                return Some(text);
            }
        }
    }
}

fn unpack(mut packed: &[u8]) -> Option<String> {
    String::from_utf8(deflate::inflated(&mut packed, usize::MAX).ok()?).ok()
}
