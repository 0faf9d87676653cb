//! Names that every model server accepts, for servers and their tools.

use crate::text;

const MAX_SERVER_NAME: usize = 24;
const MAX_TOOL_NAME: usize = 64;
/// Programs that only start the server, so that their argument names it better.
const LAUNCHERS: [&str; 16] = [
    "npx", "uvx", "uv", "node", "bun", "bunx", "deno", "pnpm", "yarn", "python", "python3", "py", "dotnet",
    "java", "docker", "cmd",
];

type IsTaken<'a> = &'a dyn Fn(&str) -> bool;

/// Runs of anything but `A-Za-z0-9-` become one `_`.
pub fn clean(name: &str) -> String {
    let plain = text::strip_accents(name);
    let parts = plain.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-');
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("_")
}

pub fn of_program(words: &[String]) -> &str {
    let is_plumbing = |word: &&String| {
        word.starts_with('-')
            || ["/c", "run", "dlx", "exec"].contains(&word.as_str())
            || LAUNCHERS.contains(&stem(word))
    };
    words.iter().find(|word| !is_plumbing(word)).or(words.first()).map_or("", |word| stem(word))
}

/// The file's name without its extension, or the package's without its version.
fn stem(path: &str) -> &str {
    let name = path.rsplit(['/', '\\']).next().unwrap_or(path);
    name.split_once('@').or(name.rsplit_once('.')).map_or(name, |(stem, _)| stem)
}

pub fn for_server(name: &str, is_taken: IsTaken) -> String {
    let cleaned = clean(name);
    let short = text::head(&cleaned, MAX_SERVER_NAME).trim_end_matches('_');
    unique(if short.is_empty() { "server" } else { short }, MAX_SERVER_NAME, is_taken)
}

/// `server` is given when there are several.
pub fn for_tool(server: Option<&str>, tool: &str, is_taken: IsTaken) -> String {
    let prefix = server.map_or("mcp_".into(), |server| format!("mcp_{server}_"));
    let mut name = prefix.clone() + &clean(tool);
    if name.len() > MAX_TOOL_NAME || name == prefix {
        let hash = format!("{:08x}", text::stable_hash(tool.as_bytes()) as u32);
        name = format!("{}_{hash}", text::head(&name, MAX_TOOL_NAME - 1 - hash.len()).trim_end_matches('_'));
    }
    unique(&name, MAX_TOOL_NAME, is_taken)
}

fn unique(name: &str, max: usize, is_taken: IsTaken) -> String {
    let numbered = (2..).map(|number| {
        let suffix = format!("_{number}");
        format!("{}{suffix}", text::head(name, max - suffix.len()))
    });
    std::iter::once(name.to_owned()).chain(numbered).find(|name| !is_taken(name)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_is_named_after_its_program() {
        for (line, name) in [
            ("npx -y @modelcontextprotocol/server-filesystem@2.1 .", "server-filesystem"),
            ("uv run /srv/notes.py", "notes"),
            (r"cmd /c C:\tools\Base.exe --fast", "Base"),
            ("/usr/bin/python3", "python3"),
        ] {
            assert_eq!(of_program(&line.split(' ').map(String::from).collect::<Vec<_>>()), name);
        }
        assert_eq!(for_server("数据", &|_| false), "server");
    }

    #[test]
    fn tool_names_are_valid_distinct_and_stable() {
        let long = |end: &str| for_tool(None, &("x".repeat(70) + end), &|_| false);
        assert!(long("a").len() == 64 && long("a") != long("b") && long("a") == long("a"));
        assert_ne!(for_tool(None, "查询", &|_| false), for_tool(None, "删除", &|_| false));
    }
}
