//! Files that are likely to hold a secret, and consent to read them.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::{Caller, Effect, Failure, Gate, ProjectPath, ask, paths};
use crate::event::Consent;
use crate::os;
use crate::text::words::is_among;

const SECRET_NAMES: &str = ".envrc .netrc _netrc .pgpass .pypirc .git-credentials .htpasswd .dockercfg .s3cfg .my.cnf \
    .vault-token credentials.json credentials.toml secrets.json secrets.toml secrets.yaml secrets.yml";
/// Names that are secret only in their own folder.
const SECRET_PATHS: [&str; 5] =
    [".aws/credentials", ".cargo/credentials", ".kube/config", ".docker/config.json", "gh/hosts.yml"];
const SECRET_ENDINGS: &str =
    ".env .key .p12 .pfx .jks .keystore .ppk _rsa _dsa _ecdsa _ed25519 kubeconfig .tfstate _credentials.json";
const SECRET_BEGINNINGS: &str = ".env. .env- .env_ .dev.vars id_rsa id_ecdsa id_ed25519 kubeconfig.y";
/// Endings that make any of those public.
const PUBLIC_ENDINGS: [&str; 7] = ["example", "sample", "template", ".dist", ".defaults", ".pub", ".md"];
/// Enough of a PEM file to reach a key that follows a chain of certificates.
const PEM_BYTES: u64 = 64 * 1024;
/// A cloud account's key file is no larger.
const MAX_KEY_FILE_BYTES: u64 = 8 * 1024;
const FIRST_LINE_BYTES: u64 = 64;

impl Gate {
    /// `locate`, and asks first when the file is likely to hold a secret.
    pub fn readable(&mut self, caller: &mut Caller, path: &str) -> Result<ProjectPath, Failure> {
        let located = self.locate(path)?;
        if reveals_secret(&self.spelled_out(path)?) {
            let summary = format!("Read {located}, which may hold secrets");
            self.consent_to_secret(caller, located.absolute(), &summary)?;
        }
        Ok(located)
    }

    /// A file or folder to show to the model. Outside the project that asks, but a link that leads out is refused,
    /// since a clone could have brought it.
    pub fn viewable(&mut self, caller: &mut Caller, path: &str) -> Result<ProjectPath, Failure> {
        let spelled_out = self.spelled_out(path)?;
        let real = paths::resolve(path, &spelled_out)?;
        // rsagent's own keys can be read in /proc.
        if self.holds(&real)
            || self.holds(&os::fs::resolve_lexically(&spelled_out))
            || real.starts_with("/proc")
        {
            return self.readable(caller, path);
        }
        let absolute = self.readable_anywhere(caller, path)?;
        self.name(path, absolute)
    }

    /// `readable` for a file that may lie outside the working folder, which asks as well.
    pub fn readable_anywhere(&mut self, caller: &mut Caller, path: &str) -> Result<PathBuf, Failure> {
        let spelled_out = self.spelled_out(path)?;
        let absolute = paths::resolve(path, &spelled_out)?;
        self.refuse_denied(path, &absolute)?;
        let is_at_hand = self.holds(&absolute) || absolute.starts_with(self.output_folder());
        if reveals_secret(&spelled_out) {
            let summary = format!("Read {}, which may hold secrets", absolute.display());
            self.consent_to_secret(caller, &absolute, &summary)?;
        } else if !is_at_hand && !self.covers(caller.tool, Effect::Reads) {
            ask(caller, &format!("Read {}, outside the working folder", absolute.display()), &[], None)?;
        }
        Ok(absolute)
    }

    /// Judges by name, so that a search can afford to ask about every file.
    pub fn is_secret(&self, absolute: &Path) -> bool {
        is_secret(absolute) || self.is_denied(absolute)
    }

    /// `is_secret` for one file that is about to be shown, which is also judged by its first line.
    pub fn reveals_secret(&self, absolute: &Path) -> bool {
        reveals_secret(absolute) || self.is_denied(absolute)
    }

    pub(super) fn consent_to_secret(
        &mut self,
        caller: &mut Caller,
        file: &Path,
        summary: &str,
    ) -> Result<(), Failure> {
        // A rule for another tool is about its changes; read_file asks about nothing else.
        let is_covered =
            self.covers("read_file", Effect::Reads) || self.grants.secrets.iter().any(|open| open == file);
        if !is_covered && ask(caller, summary, &[], Some("this file"))? == Consent::Always {
            self.grants.secrets.push(file.into());
        }
        Ok(())
    }
}

pub(super) fn is_secret(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    if name.ends_with(".pem") {
        let start = start_of(path, PEM_BYTES);
        return start.contains("PRIVATE KEY") || !start.contains("-----BEGIN ");
    }
    let is_named_so = is_among(&name, SECRET_NAMES)
        || SECRET_ENDINGS.split(' ').any(|ending| name.ends_with(ending))
        || SECRET_BEGINNINGS.split(' ').any(|beginning| name.starts_with(beginning))
        || SECRET_PATHS.iter().any(|secret| path.ends_with(secret));
    // `.env` is also a usual name for a Python environment's folder.
    is_named_so && !PUBLIC_ENDINGS.iter().any(|ending| name.ends_with(ending)) && !path.is_dir()
        || name.ends_with("key") && starts_as_private_key(path)
        || is_among(&name, ".npmrc .yarnrc .yarnrc.yml") && holds_token(path)
        || name.ends_with(".json") && is_key_file(path)
}

/// A package manager's settings are usually public, and may name a variable for the token. A file that is only
/// in git's history cannot be looked at.
fn holds_token(path: &Path) -> bool {
    let is_token = |line: &str| {
        ["_auth", "_password", "npmAuth"].iter().any(|key| line.contains(key)) && !line.contains("${")
    };
    !path.exists() || start_of(path, PEM_BYTES).lines().any(is_token)
}

fn is_key_file(path: &Path) -> bool {
    let is_small = path.metadata().is_ok_and(|found| found.len() <= MAX_KEY_FILE_BYTES);
    let text = if is_small { start_of(path, MAX_KEY_FILE_BYTES) } else { String::new() };
    text.contains("PRIVATE KEY-----") || text.contains("\"installed\"") && text.contains("\"client_secret\"")
}

/// `is_secret` for one file that is about to be read: also by what a link leads to, and by its first line.
pub(super) fn reveals_secret(path: &Path) -> bool {
    is_secret(path)
        || os::fs::resolve(path).is_ok_and(|target| is_secret(&target))
        || starts_as_private_key(path)
}

fn starts_as_private_key(path: &Path) -> bool {
    is_private_key(&start_of(path, FIRST_LINE_BYTES))
}

pub(super) fn is_private_key(text: &str) -> bool {
    text.starts_with("-----BEGIN ") && text.contains("PRIVATE KEY")
}

fn start_of(path: &Path, length: u64) -> String {
    let mut bytes = Vec::new();
    // Opening a named pipe would block.
    if path.is_file() {
        let _ = std::fs::File::open(path).and_then(|file| file.take(length).read_to_end(&mut bytes));
    }
    crate::text::decode(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_tell_secrets_from_their_examples() {
        for name in
            [".env", "api/.ENV.local", "prod.env", "id_rsa", "id_ed25519.old", "tls.key", "a.pem", ".netrc"]
        {
            assert!(is_secret(Path::new(name)), "{name}");
        }
        for name in [".env.example", ".env.local.sample", "id_rsa.pub", "environment.py", "keys.rs", "monkey"]
        {
            assert!(!is_secret(Path::new(name)), "{name}");
        }
    }
}
