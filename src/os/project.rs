//! Where a project begins, and where the user's state for it is kept.

use std::path::{Path, PathBuf};

use super::fs;
use crate::text;

/// The folders from the repository's root down to `folder`; only `folder` outside a repository.
pub fn folders(folder: &Path) -> Vec<PathBuf> {
    // A repository of dotfiles does not make the whole home one project.
    let home = fs::home_folder().and_then(|home| home.canonicalize().ok());
    let is_too_high =
        |above: &Path| above.parent().is_none() || home.as_deref() == Some(above) || is_ceiling(above);
    let mut folders = Vec::new();
    for above in folder.ancestors().take_while(|above| *above == folder || !is_too_high(above)) {
        folders.insert(0, above.to_owned());
        if above.join(".git").exists() {
            return folders;
        }
    }
    vec![folder.into()]
}

/// Whether git is told to look for no repository here or further up.
pub fn is_ceiling(folder: &Path) -> bool {
    let ceilings = std::env::var_os("GIT_CEILING_DIRECTORIES").unwrap_or_default();
    std::env::split_paths(&ceilings).any(|ceiling| ceiling == folder)
}

/// A folder of the user's own for what is kept about `path`. It may not exist yet.
pub fn state_folder(path: &Path) -> Option<PathBuf> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let hash = text::stable_hash(path.as_os_str().as_encoded_bytes());
    Some(fs::state_folder()?.join("projects").join(format!("{}-{hash:016x}", text::head(&name, 40))))
}

/// With its links resolved.
pub fn existing_folder(path: &Path) -> Result<PathBuf, String> {
    let resolved =
        std::path::absolute(path).and_then(|path| fs::resolve(&path)).ok().filter(|folder| folder.is_dir());
    resolved.ok_or_else(|| format!("{} is not a folder; check the path", path.display()))
}
