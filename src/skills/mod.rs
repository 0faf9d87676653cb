//! How-to files: the built-in ones, the user's and the project's.

mod builtin;
mod catalog;
mod commands;

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use builtin::{BUILTINS, Builtin};
pub use commands::{Command, commands};

use crate::event::{Event, Frontend};
use crate::os;
use crate::text;
use crate::text::words::{self, Words};

const INDEX: &str = "skills/INDEX.md";
/// Where `NAME/SKILL.md` folders are looked for; other agents use the last two.
const FOLDERS: [&str; 3] = ["skills", ".agents/skills", ".claude/skills"];
const MAX_FILE_BYTES: u64 = 256 << 10;
const MAX_SKILLS: usize = 200;
const MAX_REQUEST_BYTES: usize = 4000;

/// Words of a skill's description that most requests could hold.
const COMMON_WORDS: &str = "when whenever user users asks asked wants needs need using used uses this \
    that these with from into about what which should have their them they your other also before after \
    skill task tasks file files folder project code function value line lines text work working make \
    making write writing read reading edit editing create creating change changes changing update rename \
    delete list error quand lorsque pour dans avec utiliser utilisateur demande fichier projet cette \
    faire";

#[derive(Clone, Debug)]
pub struct Skill {
    pub name: String,
    pub version: String,
    pub description: String,
    /// What read_file takes to open it, such as `skills/csv-handling.md`.
    pub file: String,
}

impl Skill {
    /// The file's name without its extension, or the folder's name for a `SKILL.md`.
    pub fn stem(&self) -> &str {
        let path = self.file.strip_suffix("/SKILL.md").or(self.file.rsplit_once('.').map(|(stem, _)| stem));
        path.and_then(|path| path.rsplit('/').next()).unwrap_or_default()
    }

    fn is_called(&self, name: &str) -> bool {
        let name = words::pattern(name);
        name.is_some() && (words::pattern(&self.name) == name || words::pattern(self.stem()) == name)
    }

    /// The group of tools without which it cannot be followed.
    pub fn group(&self) -> Option<&'static str> {
        self.builtin()?.group
    }

    /// The built-in skill that this one is, or replaces.
    fn builtin(&self) -> Option<&'static Builtin> {
        BUILTINS.iter().find(|own| self.name.eq_ignore_ascii_case(own.name) || self.stem() == own.stem)
    }
}

pub struct Skills {
    root: PathBuf,
    /// The other folders that hold a `skills` folder, each with the project that it came with, if any.
    elsewhere: Vec<(PathBuf, Option<PathBuf>)>,
    /// The project's, then the user's, then the built-in ones.
    all: Vec<Skill>,
    /// How many of them are not built in.
    own_count: usize,
}

impl Skills {
    pub fn load(root: &Path, frontend: &mut dyn Frontend) -> Self {
        let mut elsewhere = Vec::new();
        for above in os::project::folders(root).iter().rev().skip(1) {
            elsewhere
                .extend(["", ".agents", ".claude"].map(|folder| (above.join(folder), Some(above.clone()))));
        }
        let in_home =
            os::fs::home_folder().into_iter().flat_map(|home| [home.join(".agents"), home.join(".claude")]);
        elsewhere.extend(os::fs::config_folder().into_iter().chain(in_home).map(|base| (base, None)));
        let mut skills =
            Self { root: root.into(), elsewhere: elsewhere.clone(), all: Vec::new(), own_count: 0 };
        skills.discover(root, &FOLDERS, Some(root), frontend);
        for (base, project) in &elsewhere {
            skills.discover(base, &FOLDERS[..1], project.as_deref(), frontend);
        }
        skills.own_count = skills.all.len();
        for Builtin { name, stem, description, .. } in BUILTINS {
            if !skills.all[..skills.own_count].iter().any(|own| own.is_called(name) || own.is_called(stem)) {
                let [name, version, description] = [name, builtin::VERSION, description].map(String::from);
                skills.all.push(Skill { name, version, description, file: format!("skills/{stem}.md") });
            }
        }
        skills
    }

    fn discover(
        &mut self,
        base: &Path,
        folders: &[&str],
        project: Option<&Path>,
        frontend: &mut dyn Frontend,
    ) {
        let mut warn = |warning: String| frontend.show(Event::Warning(&warning));
        let mut problems = Vec::new();
        let mut read =
            |file: &str| read(base, file, project).map_err(|problem| problems.push(problem)).ok()?;
        let (mut found, faulty_lines) = catalog::parse_index(&read(INDEX).unwrap_or_default());
        if let Some(line) = faulty_lines.first() {
            let index = base.join(INDEX).display().to_string();
            warn(format!("{index} line {line} is ignored: a row is Skill | Version | Use when | File."));
        }
        // A link in the index is naturally written relative to the index.
        for skill in &mut found {
            if !skill.file.starts_with("skills/") && base.join("skills").join(&skill.file).is_file() {
                skill.file.insert_str(0, "skills/");
            }
        }
        for folder in folders {
            for name in names_in(&base.join(folder)) {
                let file = format!("{folder}/{name}/SKILL.md");
                if found.len() <= MAX_SKILLS
                    && let Some(source) = read(&file)
                {
                    found.push(catalog::parse_front_matter(&source, &name, file));
                }
            }
        }
        if found.len() > MAX_SKILLS {
            problems.push(format!("only the first {MAX_SKILLS} skills of {} are used", base.display()));
        }
        problems.into_iter().for_each(|problem| warn(format!("Skills: {problem}.")));
        for skill in found.into_iter().take(MAX_SKILLS) {
            let is_same =
                |known: &Skill| known.name.eq_ignore_ascii_case(&skill.name) || known.file == skill.file;
            if !self.all.iter().any(is_same) {
                self.all.push(skill);
            }
        }
    }

    pub fn all(&self) -> &[Skill] {
        &self.all
    }

    /// Those that are not built in.
    pub fn own(&self) -> &[Skill] {
        &self.all[..self.own_count]
    }

    /// The skills that a request plainly calls for, best first. Most requests match none.
    pub fn matching(&self, request: &str) -> Vec<&Skill> {
        let request = Words::new(&without_file_names(text::head(request, MAX_REQUEST_BYTES)));
        let has_any = |choices: &str| choices.split_ascii_whitespace().any(|phrase| request.has(phrase));
        let holds = |trigger: &&str| trigger.split('&').all(has_any);
        let (mut named, mut others) = (Vec::new(), Vec::new());
        for (index, skill) in self.all.iter().enumerate() {
            if request.has(&skill.name) || request.has(skill.stem()) {
                named.push(skill);
            } else if skill.builtin().is_some_and(|builtin| builtin.triggers.iter().any(holds))
                || index < self.own_count && describes(skill, &request)
            {
                others.push(skill);
            }
        }
        named.extend(others);
        named
    }

    /// A skill's text, by its name or its file's stem, without case. The error lists the names.
    pub fn text(&self, name: &str) -> Result<String, String> {
        let starts = |whole: &str| Words::new(whole).starts_with(name);
        let starting: Vec<&Skill> =
            self.all.iter().filter(|skill| starts(&skill.name) || starts(skill.stem())).collect();
        let only_one = starting.first().copied().filter(|_| starting.len() == 1);
        let Some(skill) = self.all.iter().find(|skill| skill.is_called(name)).or(only_one) else {
            let names: Vec<&str> = self.all.iter().map(Skill::stem).collect();
            return Err(format!("there is no skill \"{name}\"; choose from {}", names.join(", ")));
        };
        let found = read(&self.root, &skill.file, Some(&self.root))?.or_else(|| self.text_at(&skill.file));
        found.ok_or_else(|| format!("{} is missing; write it, or correct its row in {INDEX}", skill.file))
    }

    /// The text behind a `file` that is not in the project: a built-in or a user's skill.
    pub fn text_at(&self, file: &str) -> Option<String> {
        let file = file.trim_start_matches("./");
        if file == INDEX {
            let row = |Skill { name, version, description, file }: &Skill| {
                format!("| {name} | {version} | {description} | {file} |\n")
            };
            let rows: String = self.all.iter().map(row).collect();
            return Some(format!("| Skill | Version | Use when | File |\n|---|---|---|---|\n{rows}"));
        }
        let stem = file.strip_prefix("skills/")?.strip_suffix(".md");
        let users = self.elsewhere.iter().find_map(|(base, project)| {
            if !is_skill_file(file) {
                return self.companion(&base.join(file));
            }
            let mut text = read(base, file, project.as_deref()).ok()??;
            let folder = file.strip_suffix("/SKILL.md").map(|folder| base.join(folder));
            if let Some(folder) = folder.filter(|folder| names_in(folder).len() > 1) {
                text += &format!("\n[This skill's files are in {}]", folder.display());
            }
            Some(text)
        });
        users.or_else(|| Some(BUILTINS.iter().find(|builtin| Some(builtin.stem) == stem)?.text.into()))
    }

    /// A text file in the folder of a skill that lies outside the working folder, such as its script.
    pub fn companion(&self, path: &Path) -> Option<String> {
        let is_skills = |folder: &&Path| {
            self.elsewhere.iter().any(|(base, _)| folder.parent() == Some(&base.join("skills")))
        };
        let folder = path.ancestors().find(is_skills).filter(|folder| folder.join("SKILL.md").is_file())?;
        let (folder, target) = (folder.canonicalize().ok()?, path.canonicalize().ok()?);
        let is_hidden = target.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        if is_hidden || !target.starts_with(folder) {
            return None;
        }
        os::read::text_file(&target, MAX_FILE_BYTES).ok()?.filter(|text| !text.contains('\0'))
    }
}

/// In order.
fn names_in(folder: &Path) -> BTreeSet<String> {
    let entries = os::fs::entries(folder);
    // Collecting would add a sort to the binary.
    let mut names = BTreeSet::new();
    names.extend(entries.filter_map(|entry| entry.file_name().into_string().ok()));
    names
}

fn is_skill_file(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    path.ends_with(".md") || path.ends_with(".txt")
}

/// A skill's text goes to the model unasked, so it must be a text file under `base`. A project may come
/// from anyone, so its links must stay inside it; the user's own may lead anywhere.
fn read(base: &Path, file: &str, project: Option<&Path>) -> Result<Option<String>, String> {
    let path = base.join(file);
    let Ok(target) = path.canonicalize() else { return Ok(None) };
    let is_plain = Path::new(file).components().all(|part| matches!(part, Component::Normal(_)));
    let stays_inside =
        project.is_none_or(|project| project.canonicalize().is_ok_and(|top| target.starts_with(top)));
    if !is_plain || !stays_inside || !is_skill_file(&target.to_string_lossy()) {
        return Err(format!("{file} is not a .md or .txt file inside {}", project.unwrap_or(base).display()));
    }
    os::read::text_file(&target, MAX_FILE_BYTES)
        .map_err(|error| format!("cannot read {}: {error}", path.display()))
}

/// Keeps only the extension of each file's name: fixing a typo in ROADMAP.md is no planning.
fn without_file_names(request: &str) -> String {
    let words = request.split_whitespace().filter_map(|word| {
        word.trim_end_matches(|letter: char| !letter.is_alphanumeric()).rsplit('.').next()
    });
    words.collect::<Vec<_>>().join(" ")
}

/// Whether the request holds two telling words of the skill's description, or one of a very short one.
fn describes(skill: &Skill, request: &Words) -> bool {
    let about = Words::new(&format!("{} {}", skill.name, skill.description));
    let is_common =
        |word: &str| COMMON_WORDS.split_ascii_whitespace().any(|common| stem(common) == stem(word));
    let mut telling: Vec<&str> = Vec::new();
    for word in about.iter().filter(|word| word.len() >= 4 && !is_common(word)).map(stem) {
        if !telling.contains(&word) {
            telling.push(word);
        }
    }
    let shared = telling.iter().filter(|&&word| request.iter().any(|asked| stem(asked) == word)).count();
    shared >= if telling.len() <= 4 { 1 } else { 2 }
}

/// What "deploys", "deploying" and "deployment" have in common.
fn stem(word: &str) -> &str {
    let endings = ["ments", "ment", "ing", "ed", "er", "es", "e", "s"];
    endings.iter().find_map(|ending| word.strip_suffix(ending).filter(|stem| stem.len() >= 4)).unwrap_or(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn skills(own: &[(&str, &str)]) -> Skills {
        let skill = |name: &str, stem: &str, description: &str| Skill {
            name: name.into(),
            version: String::new(),
            description: description.into(),
            file: format!("skills/{stem}.md"),
        };
        let mut all: Vec<Skill> =
            own.iter().map(|(name, description)| skill(name, name, description)).collect();
        all.extend(BUILTINS.iter().map(|builtin| skill(builtin.name, builtin.stem, builtin.description)));
        Skills { root: PathBuf::new(), elsewhere: Vec::new(), all, own_count: own.len() }
    }

    const OWN: [(&str, &str); 2] = [
        ("ship", "Use when the user wants to deploy the project to staging or roll back a release"),
        ("release-notes", "writing the changelog"),
    ];

    #[test]
    fn ordinary_requests_match_nothing() {
        for request in [
            "Set the retry count to 5 in config.yaml",
            "Fix the spelling in ROADMAP.md and CHANGELOG.md.",
            "Rename the function parse to load in all files",
            "Read build.log and tell me the error",
            "Show the commit message of HEAD",
            "How many rows does data.csv have?",
            "Write a function that sorts a list of emails",
            "Delete all the blank lines in a.txt",
            "Run the tests and verify that they pass",
            "Which plan is the default in pricing.json?",
            "Quelle est la version du projet ?",
            "Corrige la faute dans rapport.md",
        ] {
            assert!(skills(&OWN).matching(request).is_empty(), "{request}");
        }
    }

    #[test]
    fn a_plain_need_finds_its_skill() {
        let skills = skills(&OWN);
        for (request, stem) in [
            ("Fais une veille technologique sur Rust", "tech-watch-intelligence"),
            #[cfg(feature = "office")]
            ("Crée un rapport Excel à partir de ventes.csv", "export-report-builder"),
            #[cfg(feature = "office")]
            ("Clean up contacts.csv", "csv-handling"),
            #[cfg(feature = "office")]
            ("Trie les mails par expéditeur", "msg-organize-by-sender"),
            ("Review my changes", "precommit-review"),
            ("Improve the app, I don't know where to start", "task-framing"),
            ("Plan the migration to Postgres", "plan-then-execute"),
            ("Do a final verification", "final-verification"),
            ("The build keeps failing", "failure-recovery"),
            ("Rename all the photos by date", "safe-batch-file-operations"),
            ("Prioritise the backlog", "po-planning"),
            ("Start a deployment to staging", "ship"),
            ("Update the changelog", "release-notes"),
        ] {
            let found: Vec<&str> = skills.matching(request).into_iter().map(Skill::stem).collect();
            assert_eq!(found, [stem], "{request}");
        }
    }

    #[test]
    fn each_built_in_text_agrees_with_its_row_and_suits_a_small_window() {
        for Builtin { name, text, .. } in BUILTINS {
            assert!(text.starts_with(&format!("# {name}\n\n**Version:** {}\n", builtin::VERSION)), "{name}");
            assert!(text.len() < 1200, "{name}");
        }
    }
}
