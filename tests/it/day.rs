//! The log is the conversation: a restart changes neither the next request nor what is shown.

use crate::support::*;

const TASKS: usize = 30;
const STEPS: usize = 10;
pub const FLAGS: [&str; 3] = ["--yes", "--context", "16000"];

/// Thirty tasks, with the commands that change a conversation in between.
fn lines() -> Vec<String> {
    let mut lines = Vec::new();
    for task in 0..TASKS {
        lines.push(format!("Do job {task}."));
        lines.extend(
            match task {
                2 => &["/system Use tabs."][..],
                5 => &["/model other"],
                8 => &["/undo"],
                11 => &["/compact the file names"],
                14 => &["/mode plan"],
                15 => &["/mode ask"],
                18 => &["/skill precommit-review"],
                21 => &["/undo", "/redo", "/rename A long day"],
                24 => &["/rewind 24"],
                _ => &[],
            }
            .iter()
            .map(|line| line.to_string()),
        );
    }
    lines
}

/// Its calls have the same ids on every day.
fn worker() -> Model {
    let mut steps = 0;
    Model::answering(move |request| {
        if request.get("tools").is_none() {
            return say(&format!("The gist of {steps} steps."));
        }
        let (task, step) = (steps / STEPS, steps % STEPS);
        steps += 1;
        let path = format!("job{task}.txt");
        let (name, arguments) = match step {
            0 => ("write_file", json!({"path": path, "content": "first\n"})),
            1 => ("edit_file", json!({"path": path, "old_string": "first", "new_string": "second"})),
            2 if task % 7 == 0 => ("enable_tools", json!({"group": (["git", "web", "data"][task % 3])})),
            3 => ("read_file", json!({"path": format!("docs/absent{task}.md")})),
            9 => return say(&format!("Job {task} is over.")),
            _ => ("read_file", json!({"path": "big.txt", "start_line": step, "end_line": 20 + step})),
        };
        let function = json!({"name": name, "arguments": arguments.to_string()});
        let calls = json!([{"index": 0, "id": format!("call{steps:05}"), "function": function}]);
        chunks(&[json!({"content": "Some thought. ".repeat(30), "tool_calls": calls})], "tool_calls")
    })
}

/// `sit` starts a front end, gives it these lines, kills it, and returns what it would show on resuming.
pub fn restarts_change_nothing(sit: &dyn Fn(&Project, &Model, &[String]) -> String) {
    // Both days use one folder, since the model is told its name.
    let project = Project::new();
    let day = |lines_at_a_time: usize| {
        project.sh("rm -rf ./* \"$HOME\"/.local");
        project.write("big.txt", "a line with a few words\n".repeat(40));
        project.write("docs/AGENTS.md", "Write in the present tense.");
        let model = worker();
        lines().chunks(lines_at_a_time).for_each(|lines| drop(sit(&project, &model, lines)));
        let chats = model.server.requests().into_iter().filter(|sent| sent.target.ends_with("/completions"));
        (
            chats.map(|chat| String::from_utf8(chat.body).unwrap()).collect::<Vec<_>>(),
            sit(&project, &model, &[]),
        )
    };
    let ((requests, view), (restarted_requests, restarted_view)) = (day(usize::MAX), day(1));
    for (number, (unbroken, restarted)) in requests.iter().zip(&restarted_requests).enumerate() {
        assert_eq!(unbroken, restarted, "request {number}");
    }
    assert_eq!(requests.len(), restarted_requests.len());
    assert!(requests.len() >= TASKS * STEPS + 3, "fewer than three summaries in {} requests", requests.len());
    // An undo names the folder of its copies by the time.
    let without_time =
        |view: &str| view.lines().filter_map(|line| line.split("/kept/").next()).collect::<String>();
    assert_eq!(without_time(&view), without_time(&restarted_view));
    assert!(view.contains("Job 29 is over.") && view.contains("+second"), "{view}");
    let last = requests.last().unwrap();
    assert!(last.contains("\"model\":\"other\"") && last.contains("Use tabs.") && last.contains("Do job 0."));
    assert!(
        !last.contains("Do job 23.")
            && !project.logs().contains("Do job 23.")
            && !project.exists("job23.txt")
    );
    assert!(requests[9 * STEPS..].iter().any(|request| request.contains("undid the task \\\"Do job 8.")));
}

#[test]
fn in_the_terminal() {
    restarts_change_nothing(&|project, model, lines| {
        let mut command = project.agent(model);
        let run =
            run_with_input(command.args(FLAGS).arg("--continue"), lines.join("\n").as_bytes()).success();
        let replayed = run.stderr.split_once("ended with:").unwrap_or_default().1;
        format!("{}{replayed}", run.stdout)
    });
}

#[test]
fn a_stop_after_any_entry_keeps_all_that_was_sent() {
    let project = Project::with(&[("big.txt", &"a line\n".repeat(40)), ("docs/AGENTS.md", "Be brief.")]);
    let model = worker();
    run_with_input(project.agent(&model).args(FLAGS), b"Do job 0.\n").success();
    let (file, sent) = (project.log_files().remove(0), model.requests());
    let whole = std::fs::read_to_string(&file).unwrap();
    let ends = whole.match_indices('\n').map(|(end, _)| end + 1);
    // A crash can also leave a part of a line.
    for end in ends.flat_map(|end| [end].into_iter().chain((end % 7 == 0).then(|| end - 9))) {
        std::fs::write(&file, &whole[..end]).unwrap();
        let model = Model::script([say("Going on."), say("Still here.")]);
        for _ in 0..1 + usize::from(!whole[..end].ends_with('\n')) {
            project.ask(&model, &[&FLAGS[..], &["--continue"]].concat(), "Go on").success();
        }
        let next = model.requests().pop().unwrap();
        crate::context::assert_well_formed(&next, "Go on");
        assert_eq!(next["messages"].to_string().matches("Go on").count(), model.requests().len());
        let is_reply =
            |line: &&str| line.starts_with("{\"message\":{\"role\":\"assistant\"") && line.ends_with('\n');
        if let Some(last) = whole[..end].split_inclusive('\n').filter(is_reply).count().checked_sub(1) {
            let (before, after) =
                (sent[last]["messages"].as_array().unwrap(), next["messages"].as_array().unwrap());
            assert!(after.starts_with(before) && next["tools"] == sent[last]["tools"], "cut at {end}");
        }
    }
}
