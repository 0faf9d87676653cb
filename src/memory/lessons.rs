//! Lessons, as `semantic.json` keeps them: a call that failed for a lasting cause, and the one that then worked.

use serde_json::{Value, json};

use super::one_line;
use crate::formats::json::text_of;
use crate::message::Work;
use crate::os;
use crate::text;

const MAX_LESSONS: usize = 200;
const MAX_RECALLED: usize = 3;
/// A success teaches something about an error of the same tool at most this many steps back.
const SOLUTION_STEPS: usize = 5;
/// A hand-written lesson is cut to this when it is recalled.
const MAX_LINE_BYTES: usize = 500;
const MAX_QUERY_BYTES: usize = 4000;
const MAX_ARGUMENT_BYTES: usize = 160;
const SOLUTION: &str = "solution";

/// Words that a request and a lesson share by chance: grammar, and our own wording of calls and errors.
const COMMON_WORDS: &str = "the and for with that this then from not are was has have does did can you what \
    which into its all any but how now use please there such les des une est pas que qui dans pour sur avec \
    file files fichier folder path cmd command content pattern source destination old_string new_string \
    error failed worked exit status code line lines run read tool exist found";

/// Failures that lie in the project or the machine, and so would meet another task too. A failing test or a
/// misplaced edit belongs to its own task.
const CAUSES: [(&str, &[&str]); 4] = [
    ("permission", &["permission denied", "not permitted"]),
    (
        "not-found",
        &["not found", "no such", "not exist", "no module named", "no rule to make", "missing script"],
    ),
    ("timeout", &["timed out", "stopped after"]),
    ("syntax", &["usage:", "unknown option", "unrecognized", "invalid option", "unexpected argument"]),
];

/// One call and its outcome.
pub struct Step<'a> {
    pub work: Work,
    pub tool: &'a str,
    pub arguments: &'a str,
    pub result: &'a str,
    pub failed: bool,
}

struct OpenError {
    tool: String,
    arguments: String,
    step: usize,
    summary: String,
    cause: &'static str,
    /// How many telling words of `arguments` the best success since has shared.
    best_likeness: usize,
    solution_id: String,
}

#[derive(Default)]
pub struct Lessons {
    entries: Vec<Value>,
    /// The keywords of each entry, kept because they are compared before every model call.
    keywords: Vec<Vec<u64>>,
    /// Of the running task.
    steps: usize,
    open_error: Option<OpenError>,
}

impl Lessons {
    pub(super) fn new(entries: Vec<Value>) -> Self {
        Self { keywords: entries.iter().map(keywords_of).collect(), entries, ..Self::default() }
    }

    /// Newest last, a line each.
    pub(super) fn lines(&self) -> Vec<String> {
        self.entries.iter().map(line).collect()
    }

    /// The new or repeated lesson that this step teaches, if any.
    pub(super) fn learn(&mut self, step: &Step) -> Option<Value> {
        self.steps += 1;
        self.open_error.take_if(|error| self.steps - error.step > SOLUTION_STEPS);
        if step.work == Work::Files {
            return None;
        }
        // Keys go first, because cutting the texts could leave half of one.
        let arguments = super::scrub(step.arguments);
        if step.failed {
            self.open_error = describe(step, arguments, self.steps);
            return None;
        }
        // When the same call works again, the task has mended its cause, and nothing is left to learn.
        self.open_error.take_if(|error| error.arguments == arguments);
        let error = self.open_error.as_mut().filter(|error| error.tool == step.tool)?;
        // A model often looks around before it tries again, so a call more like the failed one takes the
        // place of an earlier success.
        let words = telling_words(&arguments);
        let likeness = telling_words(&error.arguments).iter().filter(|word| words.contains(word)).count();
        if likeness <= error.best_likeness {
            return None;
        }
        error.best_likeness = likeness;
        let summary =
            format!("{} Then this worked: {}", error.summary, one_line(&arguments, MAX_ARGUMENT_BYTES));
        let is_repeated = |entry: &&Value| {
            entry.is_object() && without_digits(summary_of(entry)).eq(without_digits(&summary))
        };
        let time = super::timestamp();
        let mut lesson = self.entries.iter().find(is_repeated).cloned().unwrap_or_else(|| {
            json!({
                "id": error.solution_id,
                "type": SOLUTION,
                "summary": "",
                "tags": [SOLUTION, error.cause, if step.work == Work::Shell { "shell" } else { "general" }],
                "createdAt": time,
                "context": {"tool": step.tool, "step": self.steps.to_string()},
                "count": 0,
            })
        });
        lesson["summary"] = summary.into();
        lesson["count"] = count(&lesson).saturating_add(1).into();
        lesson["lastSeen"] = time.into();
        Some(lesson)
    }

    /// The lessons that share one rare word with `query`, or two common ones. Best first.
    pub fn recall(&self, query: &str) -> Vec<String> {
        if self.entries.is_empty() {
            return Vec::new();
        }
        let mut scores = vec![0; self.entries.len()];
        for word in &telling_words(query) {
            let holders: Vec<usize> =
                (0..scores.len()).filter(|&index| self.keywords[index].binary_search(word).is_ok()).collect();
            let is_rare = holders.len() <= (scores.len() / 10).max(4);
            holders.into_iter().for_each(|index| scores[index] += 1 + u64::from(is_rare));
        }
        let mut lines: Vec<String> = Vec::new();
        while lines.len() < MAX_RECALLED {
            let rank = |&index: &usize| {
                (scores[index], self.entries[index]["type"] == SOLUTION, last_seen(&self.entries[index]))
            };
            let Some(best) = (0..scores.len()).filter(|&index| scores[index] >= 2).max_by_key(rank) else {
                break;
            };
            scores[best] = 0;
            let line = line(&self.entries[best]);
            // A solution begins with its error, which then needs no line of its own.
            if !lines.iter().any(|shown| shown.starts_with(&line)) {
                lines.push(line);
            }
        }
        lines
    }
}

/// Makes `lesson` the newest one, whether or not it was there. In a full list, the rarest and oldest goes.
pub fn merge(entries: &mut Vec<Value>, lesson: Value) {
    let is_same =
        |entry: &Value| *entry == lesson || (entry["id"].is_string() && entry["id"] == lesson["id"]);
    entries.retain(|entry| !is_same(entry));
    let worth = |&index: &usize| (count(&entries[index]), last_seen(&entries[index]));
    if entries.len() >= MAX_LESSONS
        && let Some(least) = (0..entries.len()).min_by_key(worth)
    {
        entries.remove(least);
    }
    entries.push(lesson);
}

/// `None` when the failure has none of the `CAUSES`.
fn describe(step: &Step, arguments: String, number: usize) -> Option<OpenError> {
    let result = super::scrub(step.result.trim().trim_start_matches("Error: "));
    // Tools name the cause first, and programs last.
    let (start, end) = (text::head(&result, 90), text::tail(&result, 90));
    let excerpt = if result.len() > 185 { format!("{start} … {end}") } else { result };
    let lower = excerpt.to_ascii_lowercase();
    let (cause, _) = CAUSES.iter().find(|(_, signs)| signs.iter().any(|sign| lower.contains(sign)))?;
    let summary =
        format!("{} {} failed: {excerpt}", text::head(step.tool, 64), text::shorten(&arguments, 80));
    let (tool, summary) = (step.tool.into(), one_line(&summary, 297));
    Some(OpenError { tool, arguments, step: number, summary, cause, best_likeness: 0, solution_id: guid() })
}

fn guid() -> String {
    let hex = format!("{:016x}{:016x}", os::random(), os::random());
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
}

/// A user may write a lesson as a bare string.
fn summary_of(entry: &Value) -> &str {
    text_of(entry.get("summary").unwrap_or(entry))
}

pub fn line(entry: &Value) -> String {
    one_line(summary_of(entry), MAX_LINE_BYTES)
}

fn count(entry: &Value) -> u64 {
    entry["count"].as_u64().unwrap_or(1)
}

fn last_seen(entry: &Value) -> &str {
    text_of(&entry["lastSeen"]).max(text_of(&entry["createdAt"]))
}

fn without_digits(text: &str) -> impl Iterator<Item = u8> {
    text.bytes().filter(|byte| !byte.is_ascii_digit())
}

/// The tool's name is left out: having used the same tool does not make a lesson relevant.
fn keywords_of(entry: &Value) -> Vec<u64> {
    let tool = text::stable_hash(text_of(&entry["context"]["tool"]).as_bytes());
    let mut words = keywords(text::head(summary_of(entry), MAX_LINE_BYTES));
    words.retain(|&word| word != tool);
    words
}

/// The sorted hashes of a text's words. A file's extension alone tells little, and is left out.
fn keywords(source: &str) -> Vec<u64> {
    let folded = if source.is_ascii() { source.to_ascii_lowercase() } else { text::fold(source) };
    let mut hashes = Vec::new();
    for name in folded.split(|letter: char| !letter.is_alphanumeric() && !matches!(letter, '_' | '.')) {
        let name = name.trim_matches('.');
        let stem = name.rsplit_once('.').filter(|(_, extension)| extension.len() <= 4);
        let words = stem.map_or(name, |(stem, _)| stem).split('.');
        for word in words.chain(stem.map(|_| name)).filter(|word| word.len() >= 3) {
            let hash = text::stable_hash(word.as_bytes());
            if let Err(place) = hashes.binary_search(&hash) {
                hashes.insert(place, hash);
            }
        }
    }
    hashes
}

fn telling_words(source: &str) -> Vec<u64> {
    let (mut words, common) = (keywords(&text::clip_middle(source, MAX_QUERY_BYTES)), keywords(COMMON_WORDS));
    words.retain(|word| common.binary_search(word).is_err());
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What these commands, with their errors, leave in the list.
    fn learnt(commands: &[(&str, &str)]) -> Vec<Value> {
        let (mut lessons, mut stored) = (Lessons::default(), Vec::new());
        for (command, error) in commands {
            let arguments = &json!({"cmd": command}).to_string();
            let step =
                Step { work: Work::Shell, tool: "sh", arguments, result: error, failed: !error.is_empty() };
            lessons.learn(&step).into_iter().for_each(|lesson| merge(&mut stored, lesson));
        }
        stored
    }

    #[test]
    fn an_error_and_its_remedy_come_back_as_one_line_for_a_related_request() {
        let failed = ("python report.py --daily", "Error: python: not found");
        let stored = learnt(&[failed, ("ls report.py", ""), ("python3 report.py --daily", ""), ("ls", "")]);
        assert_eq!((stored.len(), &stored[0]["tags"]), (1, &json!(["solution", "not-found", "shell"])));
        let lessons = Lessons::new(stored);
        assert!(
            lessons.recall("Run the report")[0].ends_with(r#"worked: {"cmd":"python3 report.py --daily"}"#)
        );
        assert!(lessons.recall("Read the file setup.py and fix the error").is_empty());
    }

    #[test]
    fn what_would_not_help_another_task_is_no_lesson() {
        let (missing, wait) = (("make docs", "No such file"), ("pwd", ""));
        assert!(learnt(&[missing]).is_empty());
        assert!(learnt(&[missing, ("make docs", "")]).is_empty());
        assert!(learnt(&[missing, wait, wait, wait, wait, wait, ("make -C docs", "")]).is_empty());
        assert!(learnt(&[("pytest tests", "1 failed"), ("pytest tests/a.py", "")]).is_empty());
    }

    #[test]
    fn the_rarest_oldest_lesson_goes_first() {
        let lesson = |id: usize| json!({"id": id.to_string(), "count": 1 + usize::from(id == 0)});
        let mut stored = Vec::new();
        (0..=MAX_LESSONS).for_each(|id| merge(&mut stored, lesson(id)));
        assert_eq!((stored.len(), &stored[..2]), (MAX_LESSONS, &[lesson(0), lesson(2)][..]));
    }
}
