//! /permissions: the rules that give consent ahead, and taking one back.

use super::Console;
use crate::agent::Agent;
use crate::agent::commands::{Outcome, Reply};
use crate::memory::permissions::Permissions;

struct Rule {
    is_tool: bool,
    text: String,
    holds: &'static str,
}

pub fn permissions(agent: &mut Agent, typed: &str, _: &mut Console) -> Outcome {
    let settings = agent.gate().settings.clone();
    let mut kept = Permissions::of_project(&settings.root)?;
    let grants = &agent.tool_state().grants;
    let mut rules: Vec<Rule> = Vec::new();
    for (holds, tools, commands) in [
        ("kept for this project", &kept.tools, &kept.commands),
        ("from a flag or a settings file", &settings.allow_tools, &settings.allow_commands),
        ("for this conversation", &grants.tools, &grants.commands),
    ] {
        for (is_tool, text) in
            tools.iter().map(|tool| (true, tool)).chain(commands.iter().map(|command| (false, command)))
        {
            if !rules.iter().any(|rule| rule.is_tool == is_tool && rule.text == *text) {
                rules.push(Rule { is_tool, text: text.clone(), holds });
            }
        }
    }
    if typed.is_empty() {
        let row = |(index, rule): (usize, &Rule)| {
            (
                (index + 1).to_string(),
                format!(
                    "{} `{}`, {}",
                    if rule.is_tool { "always" } else { "commands starting" },
                    rule.text,
                    rule.holds
                ),
            )
        };
        let last = if settings.yes {
            "--yes approves everything."
        } else if rules.is_empty() {
            "There is no rule."
        } else {
            "/permissions remove N takes one back."
        };
        return Ok(Reply::Table(rules.iter().enumerate().map(row).collect(), last));
    }
    let index =
        typed.strip_prefix("remove").and_then(|number| number.trim().parse::<usize>().ok()?.checked_sub(1));
    let rule = index
        .and_then(|index| rules.get(index))
        .ok_or("usage: /permissions remove N, with a number from /permissions")?;
    let remove = |tools: &mut Vec<String>, commands: &mut Vec<String>| {
        let list = if rule.is_tool { tools } else { commands };
        list.extract_if(.., |text| *text == rule.text).count() > 0
    };
    if remove(&mut kept.tools, &mut kept.commands) {
        kept.save(&settings.root)?;
    }
    let settings = &mut agent.gate().settings;
    remove(&mut settings.allow_tools, &mut settings.allow_commands);
    let grants = &mut agent.tool_state().grants;
    remove(&mut grants.tools, &mut grants.commands);
    Ok(Reply::Text(format!("`{}` asks again.", rule.text)))
}
