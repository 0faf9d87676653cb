//! The download and build caches in which commands may write. None holds a program on `PATH`, or settings.

use std::path::PathBuf;

use super::mentions;
use crate::os::fs::{self, folder_named_by};

/// Each row has:
/// - the programs that use the cache;
/// - the variables that can move its folder;
/// - its usual folder: beneath the user's cache folder, unless it starts with `~/`;
/// - the writable parts of that folder, when not all of it is. A name that does not end in `/` is a file.
const CACHES: &[(&str, &str, &str, &str)] = &[
    ("cargo", "CARGO_HOME", "~/.cargo", "registry/ git/ .package-cache .package-cache-mutate .global-cache"),
    ("npm npx", "npm_config_cache NPM_CONFIG_CACHE", "~/.npm", ""),
    ("yarn", "YARN_CACHE_FOLDER", "yarn", ""),
    ("pnpm", "", "pnpm", ""),
    ("pnpm", "PNPM_HOME", "~/.local/share/pnpm", "store/"),
    ("pip", "PIP_CACHE_DIR", "pip", ""),
    ("uv uvx", "UV_CACHE_DIR", "uv", ""),
    ("poetry", "POETRY_CACHE_DIR", "pypoetry", ""),
    ("go", "GOCACHE", "go-build", ""),
    ("go", "GOPATH", "~/go", "pkg/mod/ pkg/sumdb/"),
    ("go", "GOMODCACHE", "~/go/pkg/mod", ""),
    ("mvn mvnw", "", "~/.m2", "repository/ wrapper/"),
    (
        "gradle gradlew",
        "GRADLE_USER_HOME",
        "~/.gradle",
        "caches/ daemon/ native/ notifications/ workers/ wrapper/ .tmp/",
    ),
    ("ccache", "CCACHE_DIR", "ccache", ""),
];

/// A rule needs its place to exist, so a cache is made when the line names its program.
pub fn for_line(line: &str) -> Vec<PathBuf> {
    let mut places = Vec::new();
    for (programs, variables, usual, parts) in CACHES {
        let usual = || {
            if usual.starts_with('~') { fs::in_home(usual) } else { Some(fs::cache_folder()?.join(usual)) }
        };
        let named = variables.split_whitespace().find_map(folder_named_by);
        let Some(folder) = named.or_else(usual) else { continue };
        let is_used = mentions(line, programs);
        for part in parts.split(' ') {
            let place = folder.join(part);
            if is_used && (part.is_empty() || part.ends_with('/')) {
                let _ = std::fs::create_dir_all(&place);
            } else if is_used {
                let _ = std::fs::File::create_new(&place);
            }
            places.push(place);
        }
    }
    places
}
