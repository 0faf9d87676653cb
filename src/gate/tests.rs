//! What needs a scripted user, or a failure in mid-change. `tests/it/gate.rs` drives the real binary.

use std::fs;

use super::*;
use crate::event::Event;

struct User {
    answer: Box<dyn FnMut() -> Consent>,
    /// The summary, diff and "always" of each question.
    asked: Vec<String>,
}

impl Frontend for User {
    fn show(&mut self, _event: Event) {}

    fn approve(&mut self, approval: &Approval) -> Consent {
        self.asked.push(format!(
            "{}\n{}{:?}",
            approval.summary,
            crate::text::diff::render(approval.diffs),
            approval.always
        ));
        (self.answer)()
    }
}

struct Scene {
    base: PathBuf,
    gate: Gate,
    user: User,
}

impl Scene {
    fn new(answer: Consent) -> Self {
        let base = std::env::temp_dir().join(format!("rsagent-gate-{:x}", os::random()));
        let root = base.join("project");
        fs::create_dir_all(&root).unwrap();
        fs::write(root.join("a"), "old\n").unwrap();
        let gate = Gate::new(Settings { root, undo_folder: Some(base.join("undo")), ..Settings::default() });
        Self { base, gate, user: User { answer: Box::new(move || answer.clone()), asked: Vec::new() } }
    }

    fn path(&self, name: &str) -> ProjectPath {
        self.gate.locate(name).unwrap()
    }

    fn write(&self, name: &str) -> Change<'static> {
        Change::Write { path: self.path(name), bytes: b"new\n".into() }
    }

    fn apply(&mut self, tool: &str, changes: Vec<Change>) -> Result<(), Failure> {
        let caller = &mut Caller { call_id: "", tool, frontend: &mut self.user };
        let applied = self.gate.apply(caller, "Change", changes);
        self.gate.end_call(caller);
        applied
    }

    fn undo(&mut self) -> String {
        self.gate.end_task(&mut self.user);
        self.gate.undo(Tasks::Latest(None), false, &mut self.user).unwrap().report
    }

    /// Whether the line made the gate ask.
    fn asks(&mut self, line: &str) -> bool {
        let (before, root) = (self.user.asked.len(), self.gate.settings.root.clone());
        let request = Request { line, folder: &root, in_terminal: false, shell_is_open: false };
        let _ =
            self.gate.command(&mut Caller { call_id: "", tool: "sh", frontend: &mut self.user }, &request);
        self.user.asked.len() > before
    }

    #[track_caller]
    fn holds_only(&self, text: &str) {
        assert_eq!(self.gate.settings.root.read_dir().unwrap().count(), 1);
        assert_eq!(fs::read_to_string(self.path("a").absolute()).unwrap(), text);
    }
}

impl Drop for Scene {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.base);
    }
}

#[test]
fn no_shows_the_diff_first_and_carries_the_reason() {
    let mut scene = Scene::new(Consent::No("later".into()));
    let result = scene.apply("write_file", vec![scene.write("a"), scene.write("b/c")]);
    assert!(matches!(result, Err(Failure::Declined(reason)) if reason == "later"));
    assert!(scene.user.asked.len() == 1 && scene.user.asked[0].contains("-old\n+new\n"));
    scene.holds_only("old\n");
}

#[test]
fn always_covers_one_kind_of_change_or_one_prefix() {
    let mut scene = Scene::new(Consent::Always);
    for tool in ["edit_file", "edit_file", "write_file"] {
        scene.apply(tool, vec![scene.write("a")]).unwrap();
    }
    assert!(scene.user.asked.len() == 1 && scene.user.asked[0].contains("creating and editing files"));
    // The same tool asks again to delete, and for a secret.
    scene.apply("edit_file", vec![Change::Delete { path: scene.path("a") }]).unwrap();
    scene.apply("edit_file", vec![scene.write(".env")]).unwrap();
    assert!(
        scene.user.asked[1].contains("moving and deleting files") && scene.user.asked[2].ends_with("None")
    );
    assert!(scene.asks("cargo test --all") && scene.user.asked[3].contains("starting `cargo test`"));
    assert!(!scene.asks("cargo test a"));
    for line in ["cargo publish", "cargo test > a", "cargo test > a", "git clean -fd", "git clean -fd"] {
        assert!(scene.asks(line), "{line}");
    }
}

#[test]
fn a_file_saved_during_the_question_is_not_overwritten() {
    let mut scene = Scene::new(Consent::Yes);
    let file = scene.path("a");
    scene.user.answer =
        Box::new(move || fs::write(file.absolute(), "the user's\n").map(|()| Consent::Yes).unwrap());
    assert!(scene.apply("write_file", vec![scene.write("a")]).is_err());
    scene.holds_only("the user's\n");
}

#[test]
fn a_late_failure_takes_back_every_earlier_change() {
    let mut scene = Scene::new(Consent::Yes);
    let failing = [
        Change::Stream { path: scene.path("x/y"), mode: None, produce: Box::new(|_| Err("bad data".into())) },
        Change::Move { from: scene.path("missing"), to: scene.path("x/y") },
        scene.write("b"),
    ];
    for last in failing {
        let moved = Change::Move { from: scene.path("a"), to: scene.path("d/a") };
        // The second write makes a new file under the name that the original must get back.
        let changes = vec![scene.write("a"), scene.write("b/c/d"), moved, scene.write("a"), last];
        let result = scene.apply("unzip", changes);
        assert!(matches!(result, Err(Failure::Error(reason)) if reason.ends_with("Nothing was changed.")));
        scene.holds_only("old\n");
    }
    assert!(scene.undo().starts_with("Nothing to undo"));
}

#[test]
fn thousands_of_changes_apply_and_undo() {
    let mut scene = Scene::new(Consent::Yes);
    let changes = (0..3000).map(|number| scene.write(&format!("{}/{number}", number % 7))).collect();
    scene.apply("unzip", changes).unwrap();
    assert!(scene.undo().contains("and 2960 more"));
    scene.holds_only("old\n");
}

#[test]
fn workspace_consent_stops_at_the_edge_of_the_sandbox() {
    let mut scene = Scene::new(Consent::NobodyToAsk);
    scene.gate.settings.workspace_consent = true;
    scene.apply("write_file", vec![scene.write(".env")]).unwrap();
    assert!(!scene.asks("make > log") && !scene.asks("git stash push"));
    for line in
        ["git push", "make && env git -C . push", "sh -c 'git push'", "git -c alias.p=push p", "cat .env"]
    {
        assert!(scene.asks(line), "{line}");
    }
    let mut caller = Caller { call_id: "", tool: "send_email", frontend: &mut scene.user };
    assert!(matches!(scene.gate.consent(&mut caller, Effect::ActsOutside, ""), Err(Failure::Unattended)));
    scene.gate.settings.no_sandbox = true;
    assert!(scene.asks("make"));
}
