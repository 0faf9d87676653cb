//! macOS: the command runs under `sandbox-exec`, with a profile made for it.

use std::ffi::OsString;
use std::io;
use std::process::Command;

use super::Sandbox;

const PROGRAM: &str = "/usr/bin/sandbox-exec";

pub fn availability() -> Result<String, String> {
    // It also fails inside another sandbox, which only a trial shows.
    let trial = Command::new(PROGRAM).args(["-p", "(version 1)(allow default)", "/usr/bin/true"]).output();
    match trial {
        Ok(output) if output.status.success() => Ok("sandbox-exec".into()),
        _ => Err(format!("{PROGRAM} is missing or cannot start")),
    }
}

pub fn confine(command: &mut Command, sandbox: &Sandbox) -> io::Result<()> {
    let mut wrapped = Command::new(PROGRAM);
    let mut profile = String::from("(version 1)(allow default)(deny file-write*)");
    profile += r#"(allow file-write-data (literal "/dev/null") (subpath "/dev/fd"))"#;
    if !sandbox.writable.is_empty() {
        profile += r#"(allow file-write* (regex #"^/dev/(zero|u?random|ptmx|dtracehelper|tty(s[0-9]+)?)$"))"#;
    }
    // The last rule that matches decides.
    let lists = [
        ("allow file-write*", &sandbox.writable),
        ("deny file-write*", &sandbox.unwritable),
        ("deny file-read-data", &sandbox.unreadable),
    ];
    let rules = lists.into_iter().flat_map(|(rule, places)| places.iter().map(move |place| (rule, place)));
    for (index, (rule, place)) in rules.enumerate() {
        // As a parameter, no path can be read as part of the profile.
        profile += &format!(r#"({rule} (subpath (param "PLACE{index}")))"#);
        let mut definition = OsString::from(format!("PLACE{index}="));
        definition.push(place);
        wrapped.arg("-D").arg(definition);
    }
    if !sandbox.network {
        profile += "(deny network*)";
        if sandbox.other_processes {
            profile += "(allow network* (local unix-socket) (remote unix-socket))";
        }
    }
    if !sandbox.other_processes {
        profile += "(deny signal)(allow signal (target same-sandbox))";
    }
    wrapped.args(["-p", &profile, "--"]).arg(command.get_program()).args(command.get_args());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => wrapped.env(name, value),
            None => wrapped.env_remove(name),
        };
    }
    if let Some(folder) = command.get_current_dir() {
        wrapped.current_dir(folder);
    }
    *command = wrapped;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_stay_out_of_the_profile_and_the_environment_carries_over() {
        let mut command = Command::new("ls");
        command.arg("-l").env_remove("KEY").current_dir("/work");
        confine(&mut command, &Sandbox { writable: vec!["/a\")".into()], ..Sandbox::default() }).unwrap();
        let words: Vec<_> = command.get_args().map(|word| word.to_str().unwrap()).collect();
        assert_eq!([&words[..3], &words[4..]].concat(), ["-D", "PLACE0=/a\")", "-p", "--", "ls", "-l"]);
        assert!(words[3].contains("(deny network*)") && !words[3].contains("/a\""));
        assert_eq!(command.get_envs().collect::<Vec<_>>(), [("KEY".as_ref(), None)]);
        assert_eq!(command.get_current_dir(), Some("/work".as_ref()));
        assert!(cfg!(target_os = "macos") || availability().is_err());
    }
}
