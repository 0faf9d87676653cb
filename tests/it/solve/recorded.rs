//! What SmolLM3-3B really replied to the scored tasks. Given those replies, each task must still end as it did.

use std::process::Command;

use super::*;

/// By set and task.
const REPLIES: &str = include_str!("recorded.json");

fn replay(set: &str) {
    // No attempt at these passed, and the first is enough to show what the user then gets.
    let is_unsolved = set == "fixes";
    let recorded: Value = serde_json::from_str(REPLIES).unwrap();
    let cache = Project::new();
    for (task, replies) in recorded[set].as_object().unwrap() {
        let model =
            Model::script(replies.as_array().unwrap().iter().map(|reply| say(reply.as_str().unwrap())));
        let mut score = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/eval/score.py"));
        score.env("XDG_CACHE_HOME", &cache.base).args([set, "--only", task, "--"]);
        score.arg(binary()).args(SOLVER).args(["--endpoint", &model.url, "--model", "m"]);
        score.args(["--budget", if is_unsolved { "0" } else { "240" }]);
        let verdict = run(score.args(["--prompt", "{prompt}"])).success().stdout;
        let log =
            std::fs::read_to_string(cache.base.join(format!("rsagent-eval/work/{set}/{task}/log"))).unwrap();
        let (score, told) =
            if is_unsolved { ("0 WRONG, 1 fail", "Reproduced:\n```") } else { ("1 pass", "") };
        assert!(verdict.contains(score) && log.contains(told), "{task}: {verdict} {log}");
    }
}

#[test]
fn chores() {
    replay("chores");
}

#[test]
#[ignore = "needs pytest, openpyxl, and pip and npm to fetch the packages"]
fn tasks_in_published_packages() {
    ["everyday-held", "everyday-fresh", "everyday-more", "jobs", "fixes"].into_iter().for_each(replay);
}
