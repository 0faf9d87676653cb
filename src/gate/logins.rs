//! The user's keys and logins outside the project, which a command that nobody approved cannot read.

use std::path::PathBuf;

use super::mentions;
use crate::os::fs::{self, folder_named_by};
use crate::text::words::is_among;

/// The programs that need a login, then its places in the home folder.
const LOGINS: &[(&str, &str)] = &[
    ("git ssh scp sftp rsync", ".ssh"),
    ("git gpg", ".gnupg"),
    ("git", ".git-credentials .config/git/credentials"),
    ("git curl pip uv go", ".netrc"),
    ("git gh", ".config/gh"),
    ("git glab", ".config/glab-cli"),
    ("aws terraform", ".aws .s3cfg .boto"),
    ("az terraform", ".azure"),
    ("gcloud gsutil terraform", ".config/gcloud"),
    ("terraform", ".terraformrc .terraform.d/credentials.tfrc.json"),
    ("kubectl helm", ".kube"),
    ("docker podman", ".docker/config.json .dockercfg .config/containers/auth.json"),
    ("npm npx pnpm yarn", ".npmrc .yarnrc.yml"),
    ("twine uv poetry", ".pypirc .config/pypoetry/auth.toml"),
    ("cargo", ".cargo/credentials .cargo/credentials.toml"),
    ("gem bundle", ".gem/credentials"),
    ("composer", ".config/composer/auth.json .composer/auth.json"),
    ("psql mysql", ".pgpass .my.cnf"),
    ("vault", ".vault-token"),
    ("hf", ".cache/huggingface/token .cache/huggingface/stored_tokens"),
    (
        "",
        ".password-store .local/share/keyrings Library/Keychains .config/rclone .config/sops .oci .config/doctl",
    ),
    ("", ".claude/.credentials.json .codex/auth.json .bash_history .zsh_history"),
    ("", ".mozilla .config/google-chrome .config/chromium"),
];
/// These programs do not start when they cannot read their settings, so a line that names them always may.
const NEEDED_TO_START: &[(&str, &str)] = &[
    ("mvn mvnw", ".m2/settings.xml .m2/settings-security.xml"),
    ("gradle gradlew", ".gradle/gradle.properties"),
];
/// Variables that name a login in another place.
const MOVED_BY: &str =
    "KUBECONFIG AWS_SHARED_CREDENTIALS_FILE GOOGLE_APPLICATION_CREDENTIALS GNUPGHOME GH_CONFIG_DIR";
/// The first word of a variable that holds a service's login, when it is a secret at all.
const SERVICES: &str =
    "AWS AZURE ARM GOOGLE GCP GITHUB GH GITLAB NPM NODE CARGO TWINE PYPI UV HF DOCKER VAULT";

/// Those that exist, with links resolved: the ones to hide from `line`, and the ones that it may read. With
/// `is_allowed`, the user has allowed its programs, and so their logins.
pub fn places(line: &str, is_allowed: bool) -> [Vec<PathBuf>; 2] {
    let [mut hidden, mut open] = [Vec::new(), Vec::new()];
    for (table, may_open) in [(LOGINS, is_allowed), (NEEDED_TO_START, true)] {
        for (programs, places) in table {
            let list = if may_open && mentions(line, programs) { &mut open } else { &mut hidden };
            list.extend(places.split(' ').filter_map(|place| Some(fs::home_folder()?.join(place))));
        }
    }
    let moved = MOVED_BY.split(' ').filter_map(folder_named_by);
    if is_allowed {
        open.extend(moved);
    } else {
        hidden.extend(moved);
        hidden.extend(folder_named_by("CARGO_HOME").map(|home| home.join("credentials.toml")));
    }
    hidden.extend(fs::config_folder().map(|folder| folder.join("config.toml")));
    // The state folder holds conversations, and undo's copies of secret files.
    hidden.extend(fs::state_folder());
    [fs::resolve_existing(&hidden), fs::resolve_existing(&open)]
}

/// Whether a setting or a variable of this name is likely to be a secret.
pub fn is_secret_setting(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    ["SECRET", "PASSW", "CREDENTIAL"].iter().any(|part| name.contains(part))
        || ["KEY", "TOKEN", "PASS", "_AUTH", "_PAT"].iter().any(|ending| name.ends_with(ending))
}

/// The variables that hold a login to a cloud, a registry or an API.
pub fn variables() -> Vec<String> {
    let is_login = |name: &String| {
        is_secret_setting(name)
            && (name.ends_with("_API_KEY") || is_among(name.split('_').next().unwrap_or_default(), SERVICES))
    };
    std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()).filter(is_login).collect()
}
