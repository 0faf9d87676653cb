//! The documents of OACP, the file contract between an orchestrator and an agent.

pub mod declaration;
pub mod report;
pub mod task;

use serde_json::Value;

use super::time::DateTime;

/// The largest task, report or configuration file that is read.
pub const MAX_FILE_BYTES: u64 = 4 << 20;

pub fn timestamp(utc: i64) -> String {
    format!("{}Z", DateTime::from_seconds(utc).iso())
}

/// A list of texts, where an absent one is empty.
fn texts(value: &Value, key: &str) -> Result<Vec<String>, String> {
    let wrong = || format!("{key} must be a list of texts");
    match &value[key] {
        Value::Null => Ok(Vec::new()),
        Value::Array(items) => items.iter().map(|item| Ok(item.as_str().ok_or_else(wrong)?.into())).collect(),
        _ => Err(wrong()),
    }
}

/// A text, where an absent one is empty.
fn text(value: &Value, key: &str) -> Result<String, String> {
    let found = value[key].as_str().or(value[key].is_null().then_some(""));
    found.map(String::from).ok_or_else(|| format!("{key} must be a text"))
}

fn boolean(value: &Value, key: &str, default: bool) -> Result<bool, String> {
    let found = value[key].as_bool().or(value[key].is_null().then_some(default));
    found.ok_or_else(|| format!("{key} must be true or false"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damaged_documents_are_refused_or_come_out_valid() {
        let task = br#"{"protocol": "caesar.task/v1", "id": "t", "objective": "o", "mode": "write", "depth": 1, "constraints": ["c"]}"#;
        let report = br#"log {"protocol": "caesar.report/v1", "status": "partial", "summary": "s}", "findings": [{"severity": "low", "title": "t", "line": 3}]}"#;
        let configuration =
            b"[[agent]]\nid = 'a'\nbin = 'b'\nargs = ['{{prompt}}']\n[models]\na = 'm'\n[[role]]\nname = 'r'";
        crate::formats::mutation::each(&[task, report, configuration], 3000, |bytes| {
            let text = String::from_utf8_lossy(bytes);
            let document = crate::formats::json::parse_lenient(&text).unwrap_or_default();
            if let Ok(task) = task::Task::read(&document) {
                assert!(!task.prompt.is_empty());
            }
            if let Some(found) = report::find_in_output(&text) {
                assert_eq!(report::validate(&found), Ok(found));
            }
            let mut declarations = declaration::Declarations::default();
            let _ = declarations.add(&text);
            assert!(
                declarations.agents.iter().all(|agent| !agent.id.is_empty() && !agent.program.is_empty())
            );
        });
    }
}
