//! Packs the manual and the web pages with our own deflate, for `formats::bundle` to unpack.

#[allow(dead_code, unused_imports, reason = "only the compressor is used here")]
mod formats {
    pub mod deflate;
}

use std::path::Path;
use std::{env, fs, io};

const BUNDLES: [(&str, &str); 2] = [("src/manual", "manual.bundle"), ("src/server/web", "web.bundle")];

fn main() -> io::Result<()> {
    let out = env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?;
    for (folder, bundle) in BUNDLES {
        println!("cargo::rerun-if-changed={folder}");
        fs::write(Path::new(&out).join(bundle), pack(folder)?)?;
    }
    Ok(())
}

/// Each file's name and text, each followed by a zero byte, as one deflate stream.
fn pack(folder: &str) -> io::Result<Vec<u8>> {
    let mut names =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
    // Editors and file managers leave hidden files behind.
    names.retain(|name| !name.as_encoded_bytes().starts_with(b"."));
    names.sort();
    let (mut deflater, mut packed) = (formats::deflate::Deflater::new(), Vec::new());
    for name in names {
        let text = fs::read_to_string(Path::new(folder).join(&name))?.replace("\r\n", "\n");
        deflater.write(format!("{}\0{text}\0", name.display()).as_bytes(), &mut packed);
    }
    deflater.finish(&mut packed);
    Ok(packed)
}
