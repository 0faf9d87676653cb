//! The promise of auto mode and undo, against seeded days of file tools, scripts, git, jobs, saves by the user, kills
//! and a full disk: after any undo and redo, every version of a file that the user wrote is in the tree, is in the
//! folder of kept copies, or comes back with `--undo`.
//!
//! `SEEDS=0..1000` runs other seeds than the usual few.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use super::random::{Random, kill_soon};
use super::store_of;
use crate::gate::KILL_RSAGENT;
use crate::support::*;

const USUAL_SEEDS: &str = "0..16";
const DISK_FILLS_BETWEEN_COMMANDS: [u64; 9] = [88, 249, 311, 330, 334, 386, 528, 613, 870];
const SAVED: [&str; 8] = ["a", "b", "c.txt", "d/a", "lib/a", ".env", "app.db", "data/set"];
const SCRIPTS: [&str; 14] = [
    "git clean -qffdx",
    "rm -rf data app.db",
    "rm -rf lib",
    "rm -rf .git",
    "find . -mindepth 1 -delete",
    "find .git/objects lib/.git/objects -type f -delete",
    "echo c.txt >> .gitignore; rm c.txt",
    "mv app.db other; mv .env data/",
    "git stash -qu",
    "git stash pop -q",
    "git stash clear; git reflog expire --expire=now --all; git prune",
    "git add -A; git commit -qm step; git checkout -qb side",
    "for file in a .env app.db data/* lib/a; do echo wiped > $file; done",
    "sed -i '3s/.*/changed/' a b d/a data/set",
];

/// The user, who owns every version that they wrote and did not overwrite themselves.
struct User {
    root: PathBuf,
    versions: BTreeSet<Vec<u8>>,
    saves: usize,
    is_at_work: bool,
}

impl User {
    fn next_text(&mut self, old: &[u8], keeps_old: bool) -> Vec<u8> {
        self.saves += 1;
        // Some are too long for the full disk.
        let line =
            format!("save {}\n", self.saves).repeat(if self.saves.is_multiple_of(5) { 2000 } else { 1 });
        [line.as_bytes(), if keeps_old { old } else { b"" }].concat()
    }

    fn note_saves_during_commands(&mut self) {
        for file in self.root.with_file_name("tmp").read_dir().unwrap().flatten().map(|file| file.path()) {
            if file.extension().is_some_and(|ending| ending == "saved") {
                self.versions.insert(fs::read(&file).unwrap());
                fs::remove_file(file).unwrap();
            }
        }
    }

    fn save(&mut self, random: &mut Random) {
        self.note_saves_during_commands();
        let path = self.root.join(SAVED[random.below(SAVED.len())]);
        let old = fs::read(&path).unwrap_or_default();
        let new = self.next_text(&old, random.below(3) > 0);
        if !path.is_symlink() && fs::write(&path, &new).is_ok() {
            println!("save {} to {}", self.saves, path.display());
            self.versions.remove(&old);
            self.versions.insert(new);
        }
    }
}

fn contents(folder: &Path, found: &mut BTreeSet<Vec<u8>>) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        match entry.file_type().unwrap() {
            kind if kind.is_dir() => contents(&entry.path(), found),
            // git rewrites its index whenever it looks at the files.
            kind if kind.is_file() && entry.file_name() != "index" => {
                found.insert(fs::read(entry.path()).unwrap());
            }
            _ => {}
        }
    }
}

fn template() -> Project {
    let project = Project::with(&[(".gitignore", ".env\n*.db\ndata/\n")]);
    for name in SAVED {
        project.write(name, format!("first of {name}\ntext\nthird\nlast\n"));
    }
    project
        .sh("for top in lib .; do (cd $top; git init -q --template=; git add a; git commit -qm first); done
         git add b d .gitignore; git commit -qm second; echo stashed >> b; git stash -q; echo unstaged >> a");
    project
}

/// The binary, on a disk on which no file may grow past a few KiB if that is drawn.
fn start(project: &Project, random: &mut Random) -> Command {
    if random.below(7) > 0 {
        return project.command(&[]);
    }
    let mut command = project.program("sh");
    command.args(["-c", &format!("ulimit -f {}; exec \"$@\"", 4 << random.below(4)), "sh", &binary()]);
    command
}

fn script(random: &mut Random) -> String {
    if random.below(2) == 0 {
        random.line()
    } else {
        format!("({}) 2>/dev/null", SCRIPTS[random.below(SCRIPTS.len())])
    }
}

fn run_task(project: &Project, user: &Arc<Mutex<User>>, random: &mut Random) {
    let (base, shared, mut own) = (project.base.clone(), user.clone(), Random(random.below(1 << 30) as u64));
    let (mut steps, mut has_job) = (2 + random.below(4), false);
    project.sh("rm -f ../tmp/*.flag ../tmp/job*");
    user.lock().unwrap().is_at_work = true;
    let model = Model::answering(move |_| {
        let (mut user, random, temp) = (shared.lock().unwrap(), &mut own, base.join("tmp"));
        if !user.is_at_work {
            return say("Done.");
        }
        // The job acts while the model thinks, and stays alive.
        if temp.join("job").exists() && !temp.join("go.flag").exists() {
            fs::write(temp.join("go.flag"), "").unwrap();
            // A kill or a full disk may have ended it.
            let _ = (0..400).any(|_| {
                std::thread::sleep(std::time::Duration::from_millis(5));
                temp.join("over.flag").exists()
            });
        }
        if random.below(3) == 0 {
            user.save(random);
        }
        let Some(left) = steps.checked_sub(1) else { return say("Done.") };
        steps = left;
        // The gate never sees the text of a script.
        let mut text = script(random);
        println!("a step, maybe {text}");
        let file = temp.join(format!("step{steps}"));
        match random.below(12) {
            0..=3 => {
                let (name, arguments) = random.tool();
                let replaced = arguments.get("destination").unwrap_or(&arguments["path"]).clone();
                return calls(&[("read_file", json!({"path": replaced})), (name, arguments)]);
            }
            4 if !has_job => {
                has_job = true;
                let wait = "until [ -e $TMPDIR/go.flag ]; do sleep 0.01; done";
                fs::write(&file, format!("{wait}\n{text}\ntouch $TMPDIR/over.flag; exec sleep 600")).unwrap();
                return call(
                    "run_terminal",
                    json!({"cmd": format!("touch $TMPDIR/job; sh {} &", file.display())}),
                );
            }
            5 | 6 => {
                // To rsagent, a save during a command is the same as this.
                let (name, saved) =
                    (SAVED[random.below(SAVED.len())], temp.join(format!("save{}", user.saves)));
                fs::write(&saved, user.next_text(b"", false)).unwrap();
                let saved = saved.display();
                text += &format!(
                    "\n[ -f {name} ] && [ ! -L {name} ] && cp {saved} {name} && mv {saved} {saved}.saved"
                );
            }
            _ => {}
        }
        fs::write(&file, text).unwrap();
        call("sh", json!({"cmd": format!("sh {}", file.display())}))
    });
    let mut command = start(project, random);
    command.args(["--endpoint", &model.url, "--model", "local", "--no-memory", "--prompt", "work"]);
    match random.below(8) {
        0 => {
            let step = 1 + random.below(3);
            kill_soon(project, command.args(["--mode", "auto"]), random, || model.requests().len() >= step);
        }
        1 => {
            // Auto mode's sandbox would stop the signal.
            let cmd = format!("{}; {KILL_RSAGENT}", script(random));
            run(project.command(&["--yes", "--tool", "sh"]).arg(json!({"cmd": cmd}).to_string()));
        }
        _ => println!("{:?}", run(command.args(["--mode", "auto"])).never_says("panicked")),
    }
    let mut user = user.lock().unwrap();
    user.is_at_work = false;
    user.note_saves_during_commands();
}

fn run_day(template: &Project, seed: u64) {
    println!("seed {seed}");
    let (project, random) = (Project::new(), &mut Random(seed.wrapping_mul(0x9E37_79B9_7F4A_7C15)));
    project.sh(&format!("cp -a {}/. .", template.root.display()));
    let mut versions = BTreeSet::new();
    contents(&project.root, &mut versions);
    let user =
        Arc::new(Mutex::new(User { root: project.root.clone(), versions, saves: 0, is_at_work: false }));
    run_task(&project, &user, random);
    let mut has_undone = false;
    for _ in 0..3 + random.below(4) {
        let flags = [if has_undone && random.below(4) > 0 { "--redo" } else { "--undo" }, "--force"];
        let (flags, event) = (&flags[..1 + random.below(2)], random.below(9));
        if event >= 4 {
            has_undone = flags[0] == "--undo";
        }
        match event {
            0 | 1 => run_task(&project, &user, random),
            2 | 3 => user.lock().unwrap().save(random),
            4 => kill_soon(&project, &mut project.command(flags), random, || true),
            _ => println!("{:?}", run(start(&project, random).args(flags)).never_says("panicked")),
        }
    }
    let (mut missing, mut reports) = (user.lock().unwrap().versions.clone(), String::new());
    while !reports.ends_with("Nothing to undo.\n") {
        reports += &project.run(&["--undo", "--force"]).success().stdout;
    }
    // Undo keeps all that it replaces, so whatever was in the tree on the way is in one of the two.
    let mut found = BTreeSet::new();
    contents(&project.root, &mut found);
    contents(&project.path(&format!("{}.checkpoints/kept", store_of(&project))), &mut found);
    missing.retain(|version| !found.contains(version));
    let missing: Vec<_> =
        missing.iter().map(|version| String::from_utf8_lossy(&version[..version.len().min(60)])).collect();
    assert!(missing.is_empty(), "seed {seed} lost {missing:?}\n{reports}");
}

#[test]
fn every_version_that_the_user_wrote_can_be_had_back() {
    let (seeds, template) = (std::env::var("SEEDS").unwrap_or(USUAL_SEEDS.into()), template());
    let (first, end) = seeds.split_once("..").unwrap();
    let failed: Vec<u64> = (first.parse().unwrap()..end.parse().unwrap())
        .chain(DISK_FILLS_BETWEEN_COMMANDS)
        .filter(|seed| std::panic::catch_unwind(|| run_day(&template, *seed)).is_err())
        .collect();
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}
