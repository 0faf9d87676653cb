//! Answers come from looking. The program looks and shows the result, and the model only words it.

use super::excerpt::{self, Excerpt};
use super::places::Aim;
use super::{Solution, Solver, figures};
use crate::checks::{Example, Observed, Standing};
use crate::code::{self, Language};
use crate::gate::Failure;
use crate::text;
use crate::tools::{UNTRUSTED_RULE, search};

const SENTENCE_TOKENS: usize = 80;
const EXPLANATION_TOKENS: usize = 400;
const EXPLAINED_BYTES: usize = 1400;
/// How much of a result the model reads, and how much the user gets.
const WORDED_BYTES: usize = 500;
pub const SHOWN_BYTES: usize = 8000;
pub const MAX_LINE_BYTES: usize = 200;
const MAX_BARE_LINES: usize = 5;
const MAX_USES_BESIDE: usize = 5;
const UNSEEN_FIGURE: &str = "the model gave a figure that nothing I read holds";
const UNKNOWN: &str = "UNKNOWN";

pub fn not_found(cause: &str) -> Solution {
    Solution::failed(format!("I could not find out: {cause}"))
}

/// Such as `KeyError`.
pub fn is_compound(name: &str) -> bool {
    name.is_ascii() && name.chars().skip(1).any(char::is_uppercase) && name.contains(char::is_lowercase)
}

fn use_line(found: &search::Use) -> String {
    format!("\nIn {}: {}", found.within, text::shorten(&found.text, MAX_LINE_BYTES))
}

impl Solver<'_> {
    /// The model's words, unless they hold a figure that neither `seen` nor the request does.
    fn word(
        &mut self,
        seen: &str,
        instruction: &str,
        max_tokens: usize,
    ) -> Result<Result<String, String>, Failure> {
        let question =
            format!("{seen}\n\n{instruction} {}", text::clip_middle(&self.request, EXPLAINED_BYTES));
        let answer = self.talk.word((self.connection, self.frontend), question.trim_start(), max_tokens)?;
        // Some put the word before an answer that is drawn from the code all the same.
        let is_from_code = |rest: &&str| {
            rest.split('`')
                .skip(1)
                .step_by(2)
                .any(|cited| seen.contains(cited) && !self.request.contains(cited))
        };
        let answer =
            answer.strip_prefix(&format!("{UNKNOWN}: ")).filter(is_from_code).unwrap_or(&answer).to_owned();
        let is_no_answer = answer.is_empty()
            || answer.contains(UNKNOWN) && !self.request.contains(UNKNOWN)
            || answer
                .lines()
                .next()
                .is_some_and(|first| first.trim_end_matches('.').eq_ignore_ascii_case(UNKNOWN))
            || answer.starts_with("{\"is\"");
        let known = format!("{seen}\n{}\n{}", self.request, self.task.background);
        Ok(match figures::unseen(&answer, &known) {
            _ if is_no_answer => Err("what I read does not say".into()),
            Some(_) => Err(UNSEEN_FIGURE.into()),
            None => Ok(answer),
        })
    }

    /// A look-up's result is the answer. The model's sentence comes before it when it is true to it.
    pub(super) fn word_result(&mut self, source: &str, result: &str) -> Result<Solution, Failure> {
        let separator = if result.contains('\n') { "\n" } else { " " };
        let shown = |limit: usize| format!("{source}:{separator}{}", text::shorten(result, limit));
        let instruction = "Answer in words:";
        let sentence = self.word(&shown(WORDED_BYTES), instruction, SENTENCE_TOKENS)?.unwrap_or_default();
        let is_made_up =
            |name: &str| is_compound(name) && !result.contains(name) && !self.request.contains(name);
        let sentence = if code::identifiers(&sentence).any(is_made_up) { "" } else { &sentence };
        let answer = format!("{}\n\n{}", sentence.lines().next().unwrap_or_default(), shown(SHOWN_BYTES));
        Ok(Solution::new(answer.trim(), Standing::Answered, format!("from {source}")))
    }

    /// What a call gives is best found out by making it.
    pub(super) fn try_out(&mut self) -> Result<Solution, Failure> {
        self.find_subject();
        let Some(example) = self.shown_calls().into_iter().next() else { return self.explain() };
        let seen = self.observe(&example, &[])?;
        let Some(seen) = seen.filter(|seen| seen.error.is_empty() || seen.is_projects_error) else {
            return self.explain();
        };
        self.word_run(&example, &seen)
    }

    /// For a question that gives a function and a value, but no call.
    pub(super) fn try_a_value(&mut self) -> Result<Solution, Failure> {
        let view = excerpt::pack(&mut self.places(Aim::Reading, &self.request.clone(), &[]), WORDED_BYTES);
        let language = Language::of(view.first().map_or("", |main| &main.path));
        match self.written_call(&view, language)? {
            Some((example, seen)) => self.word_run(&example, &seen),
            None => self.explain(),
        }
    }

    fn word_run(&mut self, example: &Example, seen: &Observed) -> Result<Solution, Failure> {
        let code = excerpt::show(&excerpt::pack(
            &mut self.places(Aim::Reading, &self.request, &seen.executed),
            WORDED_BYTES,
        ));
        let (source, result) = (format!("a run of `{}`", example.label()), format!("It {}", seen.told()));
        let sentence =
            self.word(&format!("{code}\n\n{source}: {result}"), "Answer in words:", SENTENCE_TOKENS * 2)?;
        let answer = format!("{}\n\n{source}: {result}", sentence.unwrap_or_default());
        Ok(Solution::new(answer.trim(), Standing::Answered, format!("from {source}")))
    }

    pub(super) fn explain(&mut self) -> Result<Solution, Failure> {
        if !self.task.attachments.is_empty() {
            return self.explain_attachments();
        }
        let excerpts =
            excerpt::pack(&mut self.places(Aim::Reading, &self.request.clone(), &[]), EXPLAINED_BYTES);
        let seen = match excerpts.is_empty() {
            true => format!("Files: {}", search::shape(self.gate, EXPLAINED_BYTES / 4)),
            false => excerpt::show(&excerpts) + &self.uses_beside(&excerpts[0]),
        };
        let mentions = self.mentions();
        let (mark, seen) = (self.talk.mark(), seen + &mentions);
        let mut answer =
            self.word(&seen, &format!("Answer in words, or say {UNKNOWN}:"), EXPLANATION_TOKENS)?;
        // It gives up too readily on the very definition that the question names.
        let named = excerpts
            .first()
            .filter(|main| main.name.split('.').any(|name| code::has_word(&self.request, name)));
        if let (Err(_), Some(main)) = (&answer, named) {
            self.talk.rewind(mark);
            if let Some((example, seen)) = self.written_call(&excerpts, Language::of(&main.path))? {
                return self.word_run(&example, &seen);
            }
            answer = self.word(&seen, "Answer in words:", EXPLANATION_TOKENS)?;
        }
        let answer = match answer {
            Ok(answer) => answer + &mentions,
            Err(cause) => return Ok(not_found(&cause)),
        };
        // A count from a few lines of a log would pass for one of the whole.
        let is_glimpse = |part: &Excerpt| {
            part.path.ends_with(".log")
                && self.read(&part.path).is_some_and(|all| all.lines().count() > part.lines.len())
        };
        if excerpts.first().is_some_and(is_glimpse) && figures::unseen(&answer, &self.request).is_some() {
            return Ok(not_found(
                "I read only a few lines of that log; ask for a script that counts in all of it",
            ));
        }
        // The line that has most of the answer's words lets the user judge it.
        let said = code::words(&answer);
        let in_common = |text: &str| code::words(text).iter().filter(|word| said.contains(word)).count();
        let holder =
            excerpts.iter().rev().max_by_key(|part| in_common(&format!("{} {}", part.path, part.text)));
        let source = holder.map_or("the list of files".into(), Excerpt::address);
        let line = holder.and_then(|part| part.text.lines().rev().max_by_key(|line| in_common(line)));
        let quoted = line.map(|line| format!(": {}", line.trim())).unwrap_or_default();
        Ok(Solution::new(
            format!("{answer}\n\n({source}{quoted})"),
            Standing::Answered,
            format!("from {source}"),
        ))
    }

    /// The few lines that use a foreign name of the request, such as `KeyError`. An excerpt would hold only some.
    fn mentions(&self) -> String {
        let mut lines = String::new();
        for name in code::identifiers(&self.request).filter(|name| is_compound(name)).take(MAX_USES_BESIDE) {
            let mut uses = search::uses(self.gate, name);
            uses.retain(|found| !code::is_test(&found.path));
            if uses.len() <= MAX_USES_BESIDE && uses.iter().all(|found| !found.is_definition) {
                lines.extend(uses.iter().filter(|found| !found.within.is_empty()).map(use_line));
            }
        }
        lines
    }

    /// Where a short definition that the request names is used, since a question about it is mostly about that.
    fn uses_beside(&self, place: &Excerpt) -> String {
        let name = place.name.rsplit('.').next().unwrap_or_default();
        let is_use = |found: &search::Use| {
            !found.is_definition && !found.within.is_empty() && !code::is_test(&found.path)
        };
        let is_wanted = code::has_word(&self.request, name) && place.lines.len() <= MAX_BARE_LINES;
        let uses = if is_wanted { search::uses(self.gate, name) } else { Vec::new() };
        uses.iter().filter(|found| is_use(found)).take(MAX_USES_BESIDE).map(use_line).collect()
    }

    /// The answer stands alone, since a script may use it as it is.
    fn explain_attachments(&mut self) -> Result<Solution, Failure> {
        let attachments = &self.task.attachments;
        let room = self.task.room / attachments.len();
        let seen: Vec<String> = attachments
            .iter()
            .map(|(name, content)| format!("[Attached {name}]\n{}", text::clip_middle(content, room)))
            .collect();
        let names: Vec<&str> = attachments.iter().map(|(name, _)| *name).collect();
        Ok(match self.word(&seen.join("\n\n"), "Answer in words:", EXPLANATION_TOKENS)? {
            Ok(answer) => Solution::new(answer, Standing::Answered, format!("from {}", names.join(", "))),
            Err(cause) => not_found(&cause),
        })
    }

    pub(super) fn chat(&mut self) -> Result<Solution, Failure> {
        if !self.named_files().is_empty() || !self.task.attachments.is_empty() {
            return self.explain();
        }
        Ok(match self.word("", "Answer in words:", EXPLANATION_TOKENS)? {
            Ok(answer) => Solution::new(
                answer,
                Standing::Answered,
                "from the model's own knowledge; nothing was looked up",
            ),
            Err(cause) => not_found(&cause),
        })
    }

    /// For a change that plan mode or `--read-only` forbids.
    pub(super) fn propose(&mut self) -> Result<Solution, Failure> {
        let excerpts =
            excerpt::pack(&mut self.places(Aim::Reading, &self.request.clone(), &[]), EXPLAINED_BYTES);
        let question = format!(
            "{}\n\nChange nothing yet. Say in a short numbered plan what to change.",
            excerpt::show(&excerpts)
        );
        let plan = self.talk.word((self.connection, self.frontend), &question, EXPLANATION_TOKENS)?;
        let source = excerpts.first().map_or("the request".into(), Excerpt::address);
        Ok(Solution::new(
            plan,
            Standing::Answered,
            format!("a plan from {source}, with nothing changed or tried"),
        ))
    }

    /// Gives a success the form of `--output-schema`.
    pub(super) fn shape(&mut self, solution: Solution) -> Result<Solution, Failure> {
        let Some(schema) = self.task.schema.filter(|_| solution.evidence.is_success()) else {
            return Ok(solution);
        };
        let result =
            format!("{}\n{}", text::clip_middle(&solution.answer, self.task.room), solution.evidence.line());
        let question = format!("The result:\n{result}\n\nGive it as JSON that fits this schema: {schema}");
        let answer =
            self.talk.fill_in((self.connection, self.frontend), &question, schema, EXPLANATION_TOKENS)?;
        Ok(match figures::unseen(&answer, &format!("{result}\n{}", self.request)) {
            Some(_) if solution.evidence.standing == Standing::Answered => not_found(UNSEEN_FIGURE),
            _ => Solution { answer, ..solution },
        })
    }

    /// What a tool read.
    pub(super) fn word_reading(&mut self, source: &str, read: &str) -> Result<Solution, Failure> {
        let seen = format!("{}\n{UNTRUSTED_RULE}", text::clip_middle(read, self.task.room));
        Ok(match self.word(&seen, &format!("Answer in words, or say {UNKNOWN}:"), EXPLANATION_TOKENS)? {
            Ok(answer) => {
                Solution::new(format!("{answer}\n\n({source})"), Standing::Answered, format!("from {source}"))
            }
            Err(cause) => not_found(&cause),
        })
    }
}
