//! Work whose cost must grow in proportion to its size: each is measured at one size and at ten times that.

use std::fs;

use serde_json::{Value, json};

use crate::Outcome;
use crate::measure::{Bench, Run};

fn at_two_sizes(bench: &Bench, size: usize, measure: impl Fn(usize) -> Outcome<Run>) -> Outcome<String> {
    let describe = |size: usize| -> Outcome<String> {
        bench.empty_project()?;
        let run = measure(size)?;
        Ok(format!(
            "{size} lines: {:.3} s, peak {:.1} MiB",
            run.time.as_secs_f64(),
            run.peak_kib as f64 / 1024.0
        ))
    };
    let size = bench.scaled(size).max(100);
    Ok(format!("{}; {}", describe(size)?, describe(size * 10)?))
}

fn edit(bench: &Bench, lines: usize, edits: Vec<Value>) -> Outcome<Run> {
    fs::write(
        bench.project.join("a.c"),
        (0..lines).map(|line| format!("    v{line} = 0;\n")).collect::<String>(),
    )?;
    let call = ("edit_file", json!({"path": "a.c", "edits": edits}));
    bench.run(&["--yes", "--context", "1000000"], &[call], "OK: edited", true)
}

pub fn many_edits(bench: &Bench) -> Outcome<String> {
    let one = |line| json!({"old_string": format!("v{line} = 0"), "new_string": format!("v{line} = 1")});
    at_two_sizes(bench, 1000, |lines| edit(bench, lines, (0..lines).step_by(10).map(one).collect()))
}

pub fn loose_edit(bench: &Bench) -> Outcome<String> {
    at_two_sizes(bench, 1000, |lines| {
        let text = |value| (0..lines).map(|line| format!("  v{line} = {value};\n")).collect::<String>();
        edit(bench, lines, vec![json!({"old_string": text(0), "new_string": text(1)})])
    })
}
