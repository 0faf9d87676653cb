//! What SmolLM3-3B really replied to the scored tasks. Given those replies, each task must still pass its check.

use std::process::Command;

use super::*;

/// By set and task.
const REPLIES: &str = include_str!("recorded.json");

fn replay(set: &str) {
    let recorded: Value = serde_json::from_str(REPLIES).unwrap();
    let cache = Project::new();
    for (task, replies) in recorded[set].as_object().unwrap() {
        let model = script(replies.as_array().unwrap().iter().map(|reply| say(reply.as_str().unwrap())));
        let mut score = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/eval/score.py"));
        score.env("XDG_CACHE_HOME", &cache.base).args([set, "--only", task, "--"]);
        score.arg(binary()).args(SOLVER).args(["--endpoint", &model.url, "--model", "m"]);
        let verdict = run(score.args(["--prompt", "{prompt}"])).success().stdout;
        let log = std::fs::read_to_string(cache.base.join(format!("rsagent-eval/work/{set}/{task}/log")));
        assert!(verdict.contains("Of 1: 1 pass"), "{task}: {verdict} {log:?}");
    }
}

#[test]
fn chores() {
    replay("chores");
}

#[test]
#[ignore = "needs pytest, openpyxl, and pip and npm to fetch the packages"]
fn tasks_in_published_packages() {
    ["everyday-2", "everyday-3", "everyday-4", "jobs", "fixes"].into_iter().for_each(replay);
}
