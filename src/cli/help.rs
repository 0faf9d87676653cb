//! Help, the man page and shell completions, written from the flag table.

use super::flags::{self, Flag, SECTIONS};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
const ABOUT: &str = "a coding agent for any OpenAI-compatible model";
const USAGE: &str = "rsagent [FLAGS]            talk in the terminal\n\
                     rsagent [FLAGS] TASK...    do one task and print the answer";
const EXIT_CODES: &str = "Exit codes: 0 done, 1 failed or unfinished, 2 wrong usage, 130 interrupted.";

const EXAMPLES: &str = r#"  rsagent                                    talk in the terminal
  rsagent "Why does test_login fail?"        do one task and print the answer
  rsagent --mode auto "Fix the date bug"     ask only for what cannot be undone
  git diff | rsagent "Review this"           attach piped input
  rsagent --undo                             take back the last task's changes
  rsagent --model FILE.gguf                  run a model on this machine
  rsagent --doctor                           show which model was found"#;
/// What `--help` shows of the flags, in 40 lines with the rest.
const USUAL_FLAGS: &str = "mode yes allow read-only verify continue resume image json verbose endpoint model think \
                           context profile mcp ui acp doc help-all";

fn heading(flag: &Flag) -> String {
    format!("{} {}", flag.spellings().join(", "), flag.value).trim_end().into()
}

fn line(flag: &Flag) -> String {
    format!("  {:<28} {}\n", heading(flag), flag.help)
}

pub fn help() -> String {
    let usual: String = USUAL_FLAGS.split(' ').filter_map(flags::find).map(line).collect();
    format!("rsagent {VERSION}: {ABOUT}\n\n{EXAMPLES}\n\n{usual}\n{EXIT_CODES}\n")
}

pub fn all_flags() -> String {
    let mut text = format!("rsagent {VERSION}: {ABOUT}\n\n{USAGE}\n");
    for (section, flags) in SECTIONS {
        text += &format!("\n{section}:\n");
        text.extend(flags.iter().map(line));
    }
    text + &format!("\n{EXIT_CODES}\n")
}

pub fn man_page() -> String {
    let roff = |text: &str| text.replace('-', "\\-").replace('\'', "\\(aq");
    let mut page = format!(
        ".TH RSAGENT 1 \"\" \"rsagent {VERSION}\"\n.SH NAME\nrsagent \\- {}\n.SH SYNOPSIS\n.nf\n{USAGE}\n.fi\n.SH OPTIONS\n",
        roff(ABOUT)
    );
    for (section, flags) in SECTIONS {
        page += &format!(".SS {section}\n");
        let entry = |flag: &Flag| format!(".TP\n.B {}\n{}\n", roff(&heading(flag)), roff(flag.help));
        page.extend(flags.iter().map(entry));
    }
    page + &format!(".SH EXIT STATUS\n{EXIT_CODES}\n.SH SEE ALSO\n.B rsagent \\-\\-doc\n")
}

/// The words that a flag's value can be, when they are known.
fn choices(flag: &Flag) -> Option<String> {
    flag.value.contains('|').then(|| flag.value.replace('|', " "))
}

pub fn completions(shell: &str) -> String {
    match shell {
        "bash" => bash(),
        "zsh" => zsh(),
        _ => fish(),
    }
}

fn bash() -> String {
    let case = |flag: &Flag| Some(format!("        --{}) words='{}' ;;\n", flag.name(), choices(flag)?));
    let cases: String = flags::documented().filter_map(case).collect();
    let all = flags::documented().flat_map(Flag::spellings).collect::<Vec<_>>().join(" ");
    format!(
        "_rsagent() {{\n    local words=\n    case $3 in\n{cases}        *) [[ $2 == -* ]] && words='{all}' ;;\n    \
         esac\n    COMPREPLY=($(compgen -W \"$words\" -- \"$2\"))\n}}\ncomplete -o default -F _rsagent rsagent\n"
    )
}

fn zsh() -> String {
    let mut script = String::from("#compdef rsagent\n_arguments -s \\\n");
    for flag in flags::documented() {
        let help = flag.help.replace('\'', "'\\''").replace('[', "\\[").replace(']', "\\]");
        let value = match (flag.value, choices(flag)) {
            ("", _) => String::new(),
            (_, Some(choices)) => format!(":choice:({choices})"),
            (name @ ("FILE" | "DIR" | "PATH" | "NAME"), _) => format!(":{name}:_files"),
            (name, _) => format!(":{name}: "),
        };
        script.extend(flag.spellings().iter().map(|name| format!("    '*{name}[{help}]{value}' \\\n")));
    }
    script + "    '*:task:_files'\n"
}

fn fish() -> String {
    let line = |flag: &Flag| {
        let option = |name: &str| format!(" -{} {name}", if name.len() == 1 { 's' } else { 'l' });
        let names: String = flag.names().map(option).collect();
        let takes_value = if flag.value.is_empty() { "" } else { " -r" };
        let value = choices(flag).map_or(takes_value.into(), |choices| format!(" -x -a '{choices}'"));
        format!("complete -c rsagent{names}{value} -d '{}'\n", flag.help.replace('\'', "\\'"))
    };
    flags::documented().map(line).collect()
}
