//! Files that are never seen half written, paths with their links resolved, and the user's own folders.

mod inode;

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, Write};
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

pub use inode::{Inode, attributes, flush_file_system, set_attributes, set_owner};

/// The links that one path may pass through, as on Linux.
const MAX_LINKS: usize = 40;
pub const TEMPORARY_PREFIX: &str = ".rsagent-";
const PRIVATE_MODE: u32 = 0o600;
/// The mode of a new file, before the user's mask.
const PUBLIC_MODE: u32 = 0o666;

/// Writes beside the target and renames, keeping its mode and any link to it. Makes no parent folders.
pub fn write_atomic(path: &Path, bytes: &[u8]) -> io::Result<()> {
    replace(path, bytes, None)
}

/// `write_atomic` for a file that only the user may read.
pub fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    replace(path, bytes, Some(PRIVATE_MODE))
}

fn replace(path: &Path, bytes: &[u8], mode: Option<u32>) -> io::Result<()> {
    // A rename would replace a device or a pipe instead of writing to it.
    if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
        return fs::write(path, bytes);
    }
    let target = if path.is_symlink() { resolve(path)? } else { path.to_owned() };
    let (temporary, mut file) = create_beside(&target, mode)?;
    let written = file.write_all(bytes);
    drop(file);
    written.and_then(|()| fs::rename(&temporary, &target)).inspect_err(|_| drop(fs::remove_file(&temporary)))
}

/// An unused name in the folder of `target`.
pub fn name_beside(target: &Path) -> PathBuf {
    target.with_file_name(format!("{TEMPORARY_PREFIX}{}{:08x}.tmp", process_tag(), super::random() as u32))
}

/// Marks this process's temporary files, so that a later one can clear them and no others.
pub fn process_tag() -> String {
    static TAG: std::sync::OnceLock<u32> = std::sync::OnceLock::new();
    format!("{:08x}", TAG.get_or_init(|| super::random() as u32))
}

pub fn is_temporary(name: &std::ffi::OsStr) -> bool {
    let name = name.as_encoded_bytes();
    name.starts_with(TEMPORARY_PREFIX.as_bytes()) && name.ends_with(b".tmp")
}

/// An empty file that can take the place of `target`: with its owner and attributes, and with `mode` or else
/// its mode.
pub fn create_beside(target: &Path, mode: Option<u32>) -> io::Result<(PathBuf, File)> {
    let (path, old) = (name_beside(target), fs::symlink_metadata(target).ok().filter(Metadata::is_file));
    let mode = mode.or(old.as_ref().map(self::mode));
    let first_mode = if mode.is_some() { PRIVATE_MODE } else { PUBLIC_MODE };
    let file = creating_with(first_mode).read(true).write(true).create_new(true).open(&path)?;
    if let Some(old) = old {
        set_owner(&path, Inode::of(&old).owner);
        set_attributes(&path, &attributes(target));
    }
    if let Some(mode) = mode {
        // FAT and some network file systems have no modes.
        let _ = set_mode(&path, mode);
    }
    Ok((path, file))
}

#[cfg(unix)]
fn creating_with(mode: u32) -> OpenOptions {
    let mut options = File::options();
    options.mode(mode);
    options
}

/// A Windows file takes its access list from its folder.
#[cfg(windows)]
fn creating_with(_mode: u32) -> OpenOptions {
    File::options()
}

/// Makes the folder, with its parents, for the user alone.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    builder.mode(0o700);
    builder.recursive(true).create(path)
}

/// Makes a private folder that git does not list, so that a workspace's diff holds only the work.
pub fn create_ignored_folder(folder: &Path) -> io::Result<()> {
    create_private_folder(folder)?;
    fs::write(folder.join(".gitignore"), "*\n")
}

/// Opens for appending, creating the file for the user alone.
pub fn open_private_append(path: &Path) -> io::Result<File> {
    creating_with(PRIVATE_MODE).create(true).append(true).open(path)
}

/// The Unix permission bits, or the usual ones on a system without them.
pub fn mode(metadata: &Metadata) -> u32 {
    #[cfg(unix)]
    return metadata.mode() & 0o7777;
    #[cfg(windows)]
    match (metadata.is_dir(), metadata.permissions().readonly()) {
        (true, _) => 0o755,
        (false, true) => 0o444,
        (false, false) => 0o644,
    }
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    #[cfg(unix)]
    let permissions = fs::Permissions::from_mode(mode);
    #[cfg(windows)]
    let permissions = {
        let mut permissions = fs::metadata(path)?.permissions();
        permissions.set_readonly(mode & 0o200 == 0);
        permissions
    };
    fs::set_permissions(path, permissions)
}

/// The reverse of `as_encoded_bytes`. On Windows, only for a name that is valid Unicode.
pub fn path_from_bytes(bytes: &[u8]) -> PathBuf {
    #[cfg(unix)]
    return <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into();
    #[cfg(windows)]
    String::from_utf8_lossy(bytes).into_owned().into()
}

/// What the folder holds, as far as that can be read.
pub fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    folder.read_dir().into_iter().flatten().flatten()
}

/// The part of `path` beneath `folder`, with `/` separators.
pub fn relative<'a>(path: &'a Path, folder: &Path) -> std::borrow::Cow<'a, str> {
    let tail = path.as_os_str().as_encoded_bytes().get(folder.as_os_str().len()..).unwrap_or_default();
    let name = String::from_utf8_lossy(tail.strip_prefix(&[std::path::MAIN_SEPARATOR as u8]).unwrap_or(tail));
    if std::path::MAIN_SEPARATOR == '/' { name } else { name.replace('\\', "/").into() }
}

/// Takes out `.` and `..` without looking at the disk.
pub fn resolve_lexically(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir { _ = resolved.pop() } else { resolved.push(part) }
    }
    resolved
}

pub fn create_link(target: &Path, link: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(target, link);
    #[cfg(windows)]
    std::os::windows::fs::symlink_file(target, link)
}

/// The absolute path with every link, `.` and `..` resolved. Its last parts need not exist.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut resolved = if path.is_absolute() { PathBuf::new() } else { std::env::current_dir()? };
    follow(&mut resolved, path, &mut 0)?;
    Ok(resolved)
}

/// Those of the paths that exist, resolved.
pub fn resolve_existing(paths: &[PathBuf]) -> Vec<PathBuf> {
    paths.iter().filter(|path| path.exists()).filter_map(|path| resolve(path).ok()).collect()
}

fn follow(resolved: &mut PathBuf, path: &Path, links: &mut usize) -> io::Result<()> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = resolved.pop(),
            Component::Prefix(_) | Component::RootDir => resolved.push(component),
            Component::Normal(name) => {
                resolved.push(name);
                let Ok(target) = fs::read_link(&resolved) else {
                    respell(resolved);
                    continue;
                };
                *links += 1;
                if *links > MAX_LINKS {
                    return Err(io::Error::other("its links form a loop"));
                }
                resolved.pop();
                follow(resolved, &target, links)?;
            }
        }
    }
    Ok(())
}

/// Gives an existing path its true spelling, where other cases and short names reach the same file.
fn respell(path: &mut PathBuf) {
    if !cfg!(target_os = "linux")
        && let Ok(real) = fs::canonicalize(&path)
    {
        // cmd.exe cannot work in a folder that is spelled with the verbatim prefix.
        let plain = real.to_str().and_then(|text| text.strip_prefix(r"\\?\"));
        *path = plain.filter(|plain| !plain.starts_with("UNC")).map_or(real.clone(), PathBuf::from);
    }
}

pub fn home_folder() -> Option<PathBuf> {
    folder_named_by(if cfg!(windows) { "USERPROFILE" } else { "HOME" })
}

/// What a path that starts with `~/` means.
pub fn in_home(path: &str) -> Option<PathBuf> {
    Some(home_folder()?.join(path.strip_prefix("~/")?))
}

pub fn resolved_home() -> Option<PathBuf> {
    resolve(&home_folder()?).ok()
}

/// The variable's value, when that is an absolute path.
pub fn folder_named_by(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute())
}

fn user_folder(variable: &str, windows_variable: &str, under_home: &str) -> Option<PathBuf> {
    folder_named_by(variable)
        .or_else(|| folder_named_by(windows_variable).filter(|_| cfg!(windows)))
        .or_else(|| Some(home_folder()?.join(under_home)))
}

/// rsagent's folder for undo data and input history (`$XDG_STATE_HOME/rsagent`). It may not exist yet.
pub fn state_folder() -> Option<PathBuf> {
    Some(user_folder("XDG_STATE_HOME", "LOCALAPPDATA", ".local/state")?.join("rsagent"))
}

/// rsagent's folder for the user's skills (`$XDG_CONFIG_HOME/rsagent`). It may not exist.
pub fn config_folder() -> Option<PathBuf> {
    Some(user_folder("XDG_CONFIG_HOME", "APPDATA", ".config")?.join("rsagent"))
}

/// The folder in which the user's programs keep their caches.
pub fn cache_folder() -> Option<PathBuf> {
    let under_home = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
    user_folder("XDG_CACHE_HOME", "LOCALAPPDATA", under_home)
}
