//! Work for the tools that no edit replaces: the model picks a family, and then each call under its schema.

use serde_json::{Value, json};

use super::talk::{member, object, one_of};
use super::{Solution, Solver, request};
use crate::checks::Standing;
use crate::gate::{Effect, Failure};
use crate::message::Ending;
use crate::tools::{Entry, Group, search};
use crate::{code, text};

const MAX_CALLS: usize = 6;
const RESULT_BYTES: usize = 700;
const LISTED_BYTES: usize = 200;
const MAX_SHEET_NAME_BYTES: usize = 31;
const EXCEL: &str = "excel_command";
const WORKBOOK_QUESTION: &str = "What is the sheet's name? If the request gives none, say Sheet1. What does it want: a copy \
    of the table, with a header and numbers; a chart; a formula that it spells out; or a format of money or dates?";
const ROWS_QUESTION: &str = "Does it say nothing about the rows, or \"sort them\", \"add a total\", \"format the numbers\", \
    \"colour them\" or \"leave some out\"?";
const DONE: &str = "done";

/// The family of tools that writes such a file, if it is no plain text.
pub fn family_for(path: &str) -> Option<&'static str> {
    let families = [
        (".xlsx", Group::Office),
        (".zip", Group::Archive),
        (".ics", Group::Calendar),
        (".eml", Group::Mail),
    ];
    let (_, family) = families.into_iter().find(|(ending, _)| path.to_lowercase().ends_with(ending))?;
    Some(family.name())
}

impl Solver<'_> {
    pub fn use_tools(&mut self) -> Result<Solution, Failure> {
        let target = self.file_for_a_tool();
        let target = target.as_deref();
        if let Some(solution) = self.use_a_workbook(target)? {
            return Ok(solution);
        }
        let known = target.and_then(family_for).or(self.family_of_named_file()).map(String::from);
        let tools = self.choose_family(known)?;
        let described: Vec<String> = tools.iter().map(Entry::short_form).collect();
        let call_of =
            |tool: &Entry| object(&[("name", one_of(&[&tool.name])), ("arguments", tool.schema.clone())]);
        let mut calls: Vec<Value> = tools.iter().map(call_of).collect();
        // It would make up a path.
        let files = match self.named_files().is_empty() {
            true => format!("Files: {}\n", search::shape(self.gate, LISTED_BYTES)),
            false => String::new(),
        };
        let mut question = format!(
            "{files}Tools:\n{}\n\nMake one call, as {{\"name\": …, \"arguments\": {{…}}}}, for: {}",
            described.join("\n"),
            self.request
        );
        let (mut made, mut read, mut fault, mut has_acted) = (Vec::new(), String::new(), None, false);
        for _ in 0..MAX_CALLS {
            let call = self.choose(&question, &json!({"anyOf": calls}))?;
            let Some(tool) = tools.iter().find(|tool| call["name"] == *tool.name) else { break };
            if made.contains(&call) {
                break;
            }
            let result = self.call(&tool.name, call["arguments"].clone())?;
            fault = (result.ending == Ending::Failed).then(|| format!("{}: {}", tool.name, result.text));
            if fault.is_none() {
                read = result.text.clone();
                has_acted |= !matches!(tool.effect, Effect::Reads | Effect::UsesNetwork);
            }
            made.push(call);
            // Offered another call, a model unpacks what it has just packed.
            if fault.is_none() && tool.name == "zip" {
                break;
            }
            let next = match target.filter(|path| self.file_named(path).is_none()) {
                Some(path) => format!("{path} does not exist yet. Make the next call."),
                None if fault.is_some() => "Correct the call.".into(),
                None => {
                    calls.truncate(tools.len());
                    calls.push(object(&[("name", one_of(&[DONE]))]));
                    format!("Make the next call, or reply {{\"name\": \"{DONE}\"}}.")
                }
            };
            question = format!("{}\n\n{next}", text::clip_middle(&result.text, RESULT_BYTES));
        }
        let mut used: Vec<String> = made.iter().map(|call| member(call, "name")).collect();
        used.dedup();
        has_acted |= !self.gate.changed_files().is_empty();
        let missing =
            target.filter(|path| self.file_named(path).is_none()).map(|path| format!("{path} was not made"));
        let shortfall = fault.or(missing).or(made.is_empty().then(|| "the model called no tool".into()));
        Ok(match shortfall {
            Some(cause) => {
                let standing = if has_acted { Standing::Unproven } else { Standing::Failed };
                let cause = cause.lines().next().unwrap_or_default().trim_end_matches('.');
                Solution::new("", standing, text::shorten(cause, RESULT_BYTES))
            }
            None if has_acted && made.iter().all(|call| self.is_dictated(&call["arguments"])) => {
                Solution::new(read, Standing::SpelledOut, format!("{} succeeded", used.join(", ")))
            }
            None if has_acted => {
                let reason =
                    format!("{} ran, and nothing checked that it did all that you asked", used.join(", "));
                Solution::new(read, Standing::Unproven, reason)
            }
            None => self.word_reading(&used.join(", "), &read)?,
        })
    }

    /// Whether the request gives all the words of a call's arguments, and says no more about which files it means.
    fn is_dictated(&self, arguments: &Value) -> bool {
        let asked = self.request.to_lowercase();
        let texts: Vec<&str> =
            arguments.as_object().into_iter().flatten().filter_map(|(_, value)| value.as_str()).collect();
        let given = code::words(&texts.join(" "));
        // Such as "drafts" in "zip notes, but not the drafts".
        let picks_a_file = |folder: &&str| {
            let folder = format!("{}/", folder.trim_start_matches("./").trim_end_matches('/'));
            let inner = self
                .files
                .iter()
                .filter_map(|path| if folder == "./" { Some(&**path) } else { path.strip_prefix(&folder) });
            inner
                .flat_map(code::words)
                .any(|word| word.len() > 3 && asked.contains(&word) && !given.contains(&word))
        };
        given.iter().all(|word| code::has_word(&asked, word)) && !texts.iter().any(picks_a_file)
    }

    /// The two commonest jobs need no script. Into one of its own, a model copies the examples' formulas.
    fn use_a_workbook(&mut self, target: Option<&str>) -> Result<Option<Solution>, Failure> {
        let has_the_tool = self.toolbox.entries(self.gate).iter().any(|entry| entry.name == EXCEL);
        let ([source], true) = (&self.named_files()[..], has_the_tool) else { return Ok(None) };
        let [is_workbook, is_csv] = [".xlsx", ".csv"].map(|ending| source.to_lowercase().ends_with(ending));
        if is_workbook && self.gate.is_read_only() {
            let read = self.call("read_file", json!({"path": source}))?;
            return self.word_reading(source, &read.text).map(Some);
        }
        let Some(target) = target.filter(|target| is_csv && target.to_lowercase().ends_with(".xlsx")) else {
            return Ok(None);
        };
        let words = request::phrases(&self.request);
        let is_a_name = |word: &&str| {
            word.len() <= MAX_SHEET_NAME_BYTES && !word.contains(['.', '"', '/', '\\', '[', ']'])
        };
        let names: Vec<&str> = ["Sheet1"].into_iter().chain(words.filter(is_a_name)).collect();
        let schema =
            object(&[("sheet", one_of(&names)), ("wants", one_of(&["copy", "chart", "formula", "format"]))]);
        let reply = self.aside(|solver| solver.choose(WORKBOOK_QUESTION, &schema))?;
        if reply["wants"] != "copy" {
            return Ok(None);
        }
        let command =
            format!("import \"{source}\" sheet=\"{}\"\nheader\nsave \"{target}\"", member(&reply, "sheet"));
        let mut solution =
            self.order(EXCEL, json!({"command": command}), &format!("{target} holds the rows of {source}"))?;
        let wishes =
            ["nothing", "sort them", "add a total", "format the numbers", "colour them", "leave some out"];
        if solution.evidence.is_success() && self.look_again(ROWS_QUESTION, "it says", &wishes)? != "nothing"
        {
            let reason = format!("{target} is a plain copy of {source}, and you seem to ask for more");
            solution.evidence = solution.evidence.unproven(&reason);
        }
        Ok(Some(solution))
    }

    /// A workbook or the like that the request names, and that does not exist yet.
    pub fn file_for_a_tool(&self) -> Option<String> {
        let is_new = |name: &&str| family_for(name).is_some() && self.file_named(name).is_none();
        request::paths(&self.request).find(is_new).map(String::from)
    }

    pub fn family_of_named_file(&self) -> Option<&'static str> {
        self.named_files().iter().find_map(|path| family_for(path))
    }

    fn choose_family(&mut self, known: Option<String>) -> Result<Vec<Entry>, Failure> {
        let mut entries = self.toolbox.entries(self.gate);
        entries.retain(|entry| !entry.is_core());
        let families = self.toolbox.groups(self.gate);
        let with_tools = |family: &String| {
            let tools =
                entries.iter().filter(|entry| entry.group == *family).map(|entry| entry.name.as_str());
            format!("{family} ({})", tools.take(2).collect::<Vec<_>>().join(", "))
        };
        let listed: Vec<String> = families.iter().map(with_tools).collect();
        let question = format!("Which family of tools does that need: {}?", listed.join(", "));
        let family = match known.filter(|family| families.contains(family)) {
            Some(family) => family,
            None => self.pick_aside(&question, "family", &families)?,
        };
        entries.retain(|entry| entry.group == family);
        if entries.is_empty() {
            return Err("the model chose no family of tools; name the tool in your request".into());
        }
        Ok(entries.into_iter().map(Entry::without_advanced_parameters).collect())
    }
}
