//! The flag table, from which parsing, help, completions and the man page all come.

/// The flags that make a run something other than a conversation.
pub const ACTIONS: &str =
    "tool list-tools undo redo doctor init-routing explain-routing delegate acp oacp api ui leanui";

pub struct Flag {
    /// The long name, then other spellings; one letter is a short flag.
    names: &'static str,
    /// The value's placeholder, or nothing for a switch.
    pub value: &'static str,
    pub help: &'static str,
    /// What follows `RSAGENT_` or `CSAGENT_` in the name of the variable that stands in for it.
    pub variable: &'static str,
    pub scope: Scope,
}

/// Which settings files may set a flag.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    /// The user's, and a project's once it is trusted: it may grant consent, start a program or redirect a request.
    Trusted,
    Anywhere,
    CommandLine,
}

impl Flag {
    const fn harmless(self) -> Self {
        Self { scope: Scope::Anywhere, ..self }
    }

    const fn typed_only(self) -> Self {
        Self { scope: Scope::CommandLine, ..self }
    }

    const fn or_variable(self, variable: &'static str) -> Self {
        Self { variable, ..self }
    }

    pub fn name(&self) -> &'static str {
        self.names().next().unwrap_or_default()
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.names.split(' ')
    }

    /// Every name with its dashes.
    pub fn spellings(&self) -> Vec<String> {
        self.names().map(|name| format!("{}{name}", if name.len() == 1 { "-" } else { "--" })).collect()
    }
}

const fn flag(names: &'static str, value: &'static str, help: &'static str) -> Flag {
    Flag { names, value, help, variable: "", scope: Scope::Trusted }
}

pub fn documented() -> impl Iterator<Item = &'static Flag> {
    SECTIONS.iter().flat_map(|(_, flags)| *flags)
}

/// The flag that a mistyped name may stand for. Never one that grants consent, which must not be taken on a guess.
pub fn nearest(name: &str) -> Option<&'static str> {
    let consents = SECTIONS.iter().filter(|(title, _)| *title == "Consent").flat_map(|(_, flags)| *flags);
    let grants: Vec<&str> = consents.filter(|flag| flag.scope == Scope::Trusted).map(Flag::name).collect();
    crate::text::nearest(name, documented().map(Flag::name).filter(|name| !grants.contains(name)))
}

pub fn find(name: &str) -> Option<&'static Flag> {
    documented().find(|flag| flag.names().any(|known| known == name))
}

#[rustfmt::skip]
pub const SECTIONS: &[(&str, &[Flag])] = &[
    ("Run", &[
        flag("prompt", "TEXT", "Do one task and print the answer; bare words do the same").typed_only(),
        flag("stdin", "", "Wait for piped input, however long it takes").typed_only(),
        flag("image", "FILE", "Attach an image (repeatable)").typed_only(),
        flag("verify", "COMMAND", "Succeed only when this check passes"),
        flag("after-edit", "COMMAND", "Run this after edits, on {files}; the model hears a failure"),
        flag("max-steps", "N", "Stop after this many steps (500; a script's: 30)").harmless(),
        flag("max-tokens", "N", "Stop before the run has used this many tokens").harmless(),
        flag("system", "TEXT", "Add an instruction (repeatable)").harmless(),
        flag("output-schema", "FILE", "Answer in JSON that fits this schema").typed_only(),
        flag("verbose", "", "Show steps, calls and results on stderr").harmless(),
        flag("quiet q", "", "Show only problems, a line each").harmless(),
        flag("json", "", "Print one JSON event a line").typed_only(),
        flag("tool", "NAME", "Run one tool with no model: --tool NAME 'JSON'"),
        flag("list-tools", "", "Print every tool's schema"),
    ]),
    ("Consent", &[
        flag("mode", "ask|auto|plan", "Ask first (ask), do what can be undone, or only plan"),
        flag("yes y auto-approve", "", "Approve everything; the sandbox and the filter stay on"),
        flag("allow", "PREFIX", "Approve commands that start so (repeatable)"),
        flag("allow-tool", "NAME", "Approve this tool (repeatable)"),
        flag("deny", "PREFIX", "Never run such commands, in any mode (repeatable)").harmless(),
        flag("deny-path", "PATTERN", "Never read or change such files, in any mode (repeatable)").harmless(),
        flag("no-undo", "", "Take no checkpoint before commands, and protect nothing from them"),
        flag("allow-write", "DIR", "Let commands write there too (repeatable)"),
        flag("add-dir", "DIR", "Open another folder to the tools (repeatable)"),
        flag("dry-run", "", "Really read, but only simulate effects").harmless(),
        flag("read-only", "", "Change nothing").harmless(),
        flag("offline", "", "Contact nothing but the model").harmless(),
        flag("online", "", "Undo an earlier --offline"),
        flag("no-sandbox", "", "Run commands without the kernel sandbox"),
        flag("command-timeout", "SECONDS", "End every command after this long").harmless(),
        flag("undo", "", "Take back the last task's changes, commands included"),
        flag("redo", "", "Bring back what --undo took"),
        flag("force", "", "With --undo or --redo: replace later changes too").typed_only(),
    ]),
    ("Model", &[
        flag("endpoint", "URL", "An OpenAI-compatible server").or_variable("ENDPOINT"),
        flag("key-variable", "NAME", "The variable that holds that server's key"),
        flag("profile", "NAME", "Use [profiles.NAME] of config.toml").or_variable("PROFILE"),
        flag("model", "NAME", "Use this model; FILE.gguf starts llama-server on it"),
        flag("tool-mode", "auto|native|text", "How tools reach the model (auto)").harmless(),
        flag("assist", "auto|on|off", "Help a small model find, edit and check (auto)").harmless(),
        flag("budget", "SECONDS", "Start no attempt of a small model's after this time (240)").harmless(),
        flag("stronger-model", "NAME", "It takes over when a small model's attempts run out"),
        flag("think", "WHEN", "off, on, low, medium, high, or a budget in tokens").harmless(),
        flag("all-tools", "", "Offer every tool from the start").harmless(),
        flag("context", "TOKENS", "The context window: set with Ollama or a GGUF file").harmless(),
        flag("no-compact", "", "Never shorten the conversation").harmless(),
        flag("request-field", "KEY=JSON", "Add a field to each request (repeatable)"),
        flag("timeout", "SECONDS", "Give up on a silent server or a delegated agent (900)").harmless(),
        flag("max-retries", "N", "Attempts for each request, in all (6)").harmless(),
        flag("retry-delay", "MS", "The first pause between attempts; it doubles (1000)").harmless(),
    ]),
    ("Routing", &[
        flag("code-model", "NAME", "The model for work on files").or_variable("MODEL_CODE"),
        flag("chat-model", "NAME", "The model for conversation").or_variable("MODEL_CHAT"),
        flag("vision-model", "NAME", "The model for images").or_variable("VISION_MODEL"),
        flag("no-route", "", "Always use the code model").harmless(),
        flag("rules", "DIR", "The routing rules (LLMRoutingRules)").or_variable("ROUTING_RULES"),
        flag("init-routing", "", "Write the routing files"),
        flag("explain-routing", "TEXT", "Say which model this message would get, and why"),
        flag("lang", "fr|en", "The language of routing messages").or_variable("LANG").harmless(),
    ]),
    ("Memory", &[
        flag("mem session", "DIR", "Keep memory there, not in your state folder"),
        flag("continue", "", "Go on with the latest conversation").typed_only(),
        flag("resume", "", "Go back to a conversation: --resume [ID]").typed_only(),
        flag("fresh", "", "Start without the summary of earlier work").harmless(),
        flag("no-distill", "", "Do not update the summary").harmless(),
        flag("no-memory", "", "Read and write no memory").harmless(),
    ]),
    ("More tools", &[
        flag("mcp mcp-url", "URL", "An MCP server over HTTP (repeatable)"),
        flag("mcp-header", "HEADER", "'Name: value' for the --mcp before it, else for all"),
        flag("mcp-stdio", "COMMAND", "An MCP server to start (repeatable)"),
        flag("mcp-config", "FILE", "MCP servers from an mcpServers file").or_variable("MCP_CONFIG"),
        flag("calendar", "PATH", "The calendar: an .ics file, a folder or a URL"),
        flag("transcribe-endpoint", "URL", "The speech-to-text server, if it is another"),
    ]),
    ("Server", &[
        flag("api", "", "Serve the HTTP API"),
        flag("ui", "", "Serve the web page"),
        flag("leanui", "", "Serve the terminal-like page"),
        flag("port p", "N", "The port (5050); 0 takes a free one"),
        flag("host", "NAME", "The address to listen on (localhost)"),
        flag("api-key", "KEY", "The key that clients must send").or_variable("API_KEY").typed_only(),
        flag("confirm-timeout", "SECONDS", "Decline a confirmation after this long (300)"),
    ]),
    ("Other agents", &[
        flag("acp", "", "Serve an editor over the Agent Client Protocol"),
        flag("oacp", "", "Do the task in $CAESAR_TASK_FILE and write a report"),
        flag("task-file", "FILE", "The task; implies --oacp").typed_only(),
        flag("out", "FILE", "Where the report goes; implies --oacp").typed_only(),
        flag("cwd", "DIR", "The workspace; implies --oacp").typed_only(),
        flag("delegate", "ID", "Give --prompt to a declared agent and print its report"),
        flag("agent-model", "NAME", "The model of that agent").typed_only(),
        flag("role", "NAME", "The role of that agent").typed_only(),
    ]),
    ("Help", &[
        flag("doctor", "", "Check the set-up, with a fix for each problem"),
        flag("doc", "", "Print the manual: --doc [TOPIC]").typed_only(),
        flag("completions", "bash|zsh|fish", "Print a shell's completions").typed_only(),
        flag("man", "", "Print the man page").typed_only(),
        flag("version V", "", "Print the version").typed_only(),
        flag("help h", "", "Print examples and the usual flags").typed_only(),
        flag("help-all", "", "Print every flag").typed_only(),
    ]),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_flag_has_help_and_names_of_its_own() {
        for flag in documented() {
            assert!(!flag.help.is_empty());
            let finds_it = |name| std::ptr::eq(find(name).unwrap().help, flag.help);
            assert!(flag.names().all(finds_it), "{}", flag.name());
        }
    }
}
