//! Seeded tasks of file tools and commands, with and without git and with kills. Undo must give every earlier
//! state exactly, and redo every later one.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::support::*;

const PROJECTS: u64 = 8;
const TASKS_IN_EACH: usize = 25;
const NAMES: [&str; 9] = ["a", "b", "c.txt", "d", "d/a", "d/e", "d/e/f", "g/é h", "lib/a"];

type State = BTreeMap<PathBuf, (u32, Vec<u8>)>;

pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }

    pub fn tool(&mut self) -> (&'static str, Value) {
        let (path, other) = (NAMES[self.below(NAMES.len())], NAMES[self.below(NAMES.len())]);
        let content = format!("text {}\n", self.below(1000));
        match self.below(6) {
            0 | 1 => ("write_file", json!({"path": path, "content": content})),
            2 => ("append_file", json!({"path": path, "content": content})),
            3 => ("delete_file", json!({"path": path})),
            4 => ("move_file", json!({"source": path, "destination": other})),
            _ => ("copy_file", json!({"source": path, "destination": other})),
        }
    }

    pub fn line(&mut self) -> String {
        let (path, other) = (NAMES[self.below(NAMES.len())], NAMES[self.below(NAMES.len())]);
        let (path, other, number) = (format!("'{path}'"), format!("'{other}'"), self.below(1000));
        let line = match self.below(14) {
            0 | 1 => format!("mkdir -p \"$(dirname {path})\"; echo text {number} > {path}"),
            2 => format!("sed -i.bak s/t/T/ {path}"),
            3 => format!("rm -rf {path}"),
            4 => format!("mv {path} {other}"),
            5 => format!("rm -rf {path}; mkdir -p {path}"),
            6 => format!("rm -rf {path}; ln -s nowhere{number} {path}"),
            7 => format!("ln {path} {other}"),
            8 => format!("perl -e 'chmod 0{}, $ARGV[0]' {path}", [700, 755, 750][number % 3]),
            9 => format!("printf '\\377\\0{number}' >> {path}"),
            10 => format!("cp -RP {path} copy{}", number % 3),
            11 => "git add a b; git commit -qm step".into(),
            12 => format!("git {} reset -q --hard", ["", "-C lib"][number % 2]),
            _ => "git checkout -q . ; git clean -qfd".into(),
        };
        format!("({line}) 2>/dev/null; true")
    }
}

/// Links are not followed, and git's own files are left out.
fn state(project: &Project) -> State {
    let (mut entries, mut folders) = (State::new(), vec![project.root.clone()]);
    while let Some(folder) = folders.pop() {
        for entry in
            fs::read_dir(folder).unwrap().map(Result::unwrap).filter(|entry| entry.file_name() != ".git")
        {
            let (path, metadata) = (entry.path(), entry.metadata().unwrap());
            let content = match fs::read_link(&path) {
                Ok(target) => target.into_os_string().into_encoded_bytes(),
                Err(_) => fs::read(&path).unwrap_or_default(),
            };
            folders.extend(metadata.is_dir().then(|| path.clone()));
            entries.insert(path, (metadata.permissions().mode(), content));
        }
    }
    entries
}

/// Kills it at some moment after it `has_begun`; then another start recovers.
pub fn kill_soon(
    project: &Project,
    command: &mut Command,
    random: &mut Random,
    has_begun: impl Fn() -> bool,
) {
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("its work", || has_begun() || child.try_wait().unwrap().is_some());
    std::thread::sleep(Duration::from_micros(random.below(12_000) as u64));
    child.kill().unwrap();
    child.wait().unwrap();
    project.run(&["--list-tools"]).success();
}

fn run_task(project: &Project, random: &mut Random) {
    let flags = ["--yes", "--no-memory", "--prompt", "work"];
    let (ending, mut steps) = (random.below(6), Vec::new());
    for _ in 0..3 + random.below(5) {
        // A command would outlive a kill from outside, and go on changing files.
        if ending == 0 || random.below(2) == 0 {
            let (name, arguments) = random.tool();
            let replaced = arguments.get("destination").unwrap_or(&arguments["path"]);
            steps.extend([("read_file", json!({"path": replaced})), (name, arguments)]);
        } else {
            steps.push(("sh", json!({"cmd": random.line()})));
        }
    }
    if ending == 1 {
        steps.push(("sh", json!({"cmd": format!("{}; {}", random.line(), crate::gate::KILL_RSAGENT)})));
    }
    let model = Model::script([calls(&steps), say("Done."), say("Done."), say("Done.")]);
    if ending == 0 {
        kill_soon(project, project.agent(&model).args(flags), random, || !model.requests().is_empty());
    } else {
        run(project.agent(&model).args(flags));
    }
}

/// Steps until nothing is left, and checks that each new state is the next one of `states`.
fn walk(project: &Project, flag: &str, states: &[&State], random: &mut Random) {
    let mut at = 0;
    loop {
        if random.below(4) == 0 {
            kill_soon(project, &mut project.command(&[flag, "--force"]), random, || true);
        } else if project.run(&[flag, "--force"]).success().stdout.starts_with("Nothing") {
            break;
        }
        // A killed step may have done nothing, and a task may have only moved HEAD.
        let now = state(project);
        if now != *states[at] {
            at += 1;
            assert_eq!(&now, states[at], "{flag}, step {at}");
        }
    }
    assert_eq!(at, states.len() - 1, "{flag}");
}

#[test]
fn two_hundred_random_tasks_are_undone_and_redone_exactly() {
    for seed in 0..PROJECTS {
        let random = &mut Random(seed);
        let project =
            Project::with(&[("a", "text\n"), ("b", "text\n"), ("d/a", "text\n"), ("lib/a", "text\n")]);
        if seed % 2 == 0 {
            project.sh("for top in lib .; do (cd $top; git init -q; git add a; git commit -qm first); done; git add d");
        } else {
            project.install("git", "#!/bin/sh\nexit 127\n");
        }
        let mut states = vec![state(&project)];
        for _ in 0..TASKS_IN_EACH {
            run_task(&project, random);
            states.push(state(&project));
        }
        states.dedup();
        assert!(states.len() > TASKS_IN_EACH / 2, "seed {seed} changed too little");
        walk(&project, "--undo", &states.iter().rev().collect::<Vec<_>>(), random);
        walk(&project, "--redo", &states.iter().collect::<Vec<_>>(), random);
    }
}
