//! Answers come from looking. The program looks and shows the result, and the model only words it.

use super::excerpt::{self, Excerpt};
use super::project::is_inner_use;
use super::view::Aim;
use super::{Solution, Solver, figures, request};
use crate::checks::{Example, Observed, Spot, Standing};
use crate::code;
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
const ONLY_A_GLIMPSE: &str = "I read only a few lines of that log; ask for a script that counts in all of it";
const UNKNOWN: &str = "UNKNOWN";
const IN_WORDS: &str = "Answer in words:";
const IN_WORDS_IF_KNOWN: &str = "Answer in words, or say UNKNOWN:";

/// An answer, or why there is none.
type Worded = Result<String, &'static str>;

/// A call, and what it gave.
type Ran = (Example, Observed);

fn told(runs: &[Ran]) -> String {
    let lines =
        runs.iter().map(|(example, seen)| format!("a run of `{}`: It {}", example.label(), seen.told()));
    lines.collect::<Vec<_>>().join("\n")
}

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
    fn word(&mut self, seen: &str, instruction: &str, max_tokens: usize) -> Result<Worded, Failure> {
        let question =
            format!("{seen}\n\n{instruction} {}", text::clip_middle(&self.request, EXPLAINED_BYTES));
        let answer = self.say(question.trim_start(), max_tokens)?;
        // Some put the word before an answer that is drawn from the code all the same.
        let is_cited = |cited: &str| seen.contains(cited) && !self.request.contains(cited);
        let is_from_code = |rest: &&str| rest.split('`').skip(1).step_by(2).any(is_cited);
        let answer = answer.strip_prefix(&format!("{UNKNOWN}: ")).filter(is_from_code).unwrap_or(&answer);
        let first_line = answer.lines().next().unwrap_or_default().trim_end_matches('.');
        let gives_up = first_line.eq_ignore_ascii_case(UNKNOWN)
            || answer.contains(UNKNOWN) && !self.request.contains(UNKNOWN);
        let is_from_the_menu = answer.starts_with("{\"is\"");
        if answer.is_empty() || gives_up || is_from_the_menu {
            return Ok(Err("what I read does not say"));
        }
        let known = format!("{seen}\n{}\n{}", self.request, self.task.background);
        Ok(if figures::unseen(answer, &known).is_some() { Err(UNSEEN_FIGURE) } else { Ok(answer.into()) })
    }

    /// The places that a question is about, as many as fit `room`.
    fn reading(&self, executed: &[Spot], room: usize) -> Vec<Excerpt> {
        excerpt::pack(&mut self.places(Aim::Reading, &self.request, executed), room)
    }

    /// A look-up's result is the answer. The model's sentence comes before it when it is true to it.
    pub fn word_result(&mut self, source: &str, result: &str) -> Result<Solution, Failure> {
        let separator = if result.contains('\n') { "\n" } else { " " };
        let shown = |limit: usize| format!("{source}:{separator}{}", text::shorten(result, limit));

        let sentence = self.word(&shown(WORDED_BYTES), IN_WORDS, SENTENCE_TOKENS)?.unwrap_or_default();
        let is_made_up =
            |name: &str| is_compound(name) && !result.contains(name) && !self.request.contains(name);
        let sentence = if code::identifiers(&sentence).any(is_made_up) { "" } else { &sentence };
        let answer = format!("{}\n\n{}", sentence.lines().next().unwrap_or_default(), shown(SHOWN_BYTES));
        Ok(Solution::answered(&answer, source))
    }

    /// What a call gives is best found out by making it.
    pub fn try_out(&mut self) -> Result<Solution, Failure> {
        self.find_subject();
        let mut runs = Vec::new();
        for example in self.shown_calls() {
            runs.extend(self.run_for_an_answer(example)?);
        }
        let Some((first, _)) = runs.first().cloned() else { return self.explain() };
        // In "what does `f(1)` give, and `g`?", the model would make up the second half.
        for name in self.functions_that_did_not_run(&runs) {
            let call = format!("{name}{}", first.call.trim_start_matches(|letter| letter != '('));
            match self.run_for_an_answer(Example { sources: self.sources(&call), call, ..first.clone() })? {
                Some(run) => runs.push(run),
                None => {
                    return Ok(Solution {
                        answer: told(&runs),
                        ..not_found(&format!("give a call of {name} too"))
                    });
                }
            }
        }
        self.word_runs(&runs)
    }

    /// `None` if it is the call itself that is wrong.
    fn run_for_an_answer(&mut self, example: Example) -> Result<Option<Ran>, Failure> {
        let seen =
            self.observe(&example, &[])?.filter(|seen| seen.error.is_empty() || seen.is_projects_error);
        Ok(seen.map(|seen| (example, seen)))
    }

    fn functions_that_did_not_run(&self, runs: &[Ran]) -> Vec<String> {
        let has_run = |found: &search::Use| {
            let is_it = |spot: &Spot| spot.path == found.path && spot.line.abs_diff(found.line) <= 1;
            runs.iter().any(|(_, seen)| seen.executed.iter().any(is_it))
        };
        let is_left = |name: &&str| {
            let is_idle = |found: &search::Use| {
                found.is_definition && found.text.contains(&format!("{name}(")) && !has_run(found)
            };
            let is_written = runs.iter().any(|(example, _)| code::has_word(&example.text(), name));
            !is_written && self.is_called_by_name(name) && self.uses(name).iter().any(is_idle)
        };
        code::identifiers(&self.request).filter(is_left).take(MAX_USES_BESIDE).map(String::from).collect()
    }

    /// For a question that gives a function and a value, but no call.
    pub fn try_a_value(&mut self) -> Result<Solution, Failure> {
        match self.written_call(&self.reading(&[], WORDED_BYTES))? {
            Some(run) => self.word_runs(&[run]),
            None => self.explain(),
        }
    }

    fn word_runs(&mut self, runs: &[Ran]) -> Result<Solution, Failure> {
        let code = excerpt::show(&self.reading(&runs[0].1.executed, WORDED_BYTES));
        let calls: Vec<String> = runs.iter().map(|(example, _)| format!("`{}`", example.label())).collect();
        let (source, result) = (format!("a run of {}", calls.join(" and ")), told(runs));
        let sentence = self.word(&format!("{code}\n\n{result}"), IN_WORDS, SENTENCE_TOKENS * 2)?;
        Ok(Solution::answered(&format!("{}\n\n{result}", sentence.unwrap_or_default()), &source))
    }

    pub fn explain(&mut self) -> Result<Solution, Failure> {
        if !self.task.attachments.is_empty() {
            return self.explain_attachments();
        }
        let excerpts = self.reading(&[], EXPLAINED_BYTES);
        let (seen, uses) = match excerpts.first() {
            None => (format!("Files: {}", search::shape(self.gate, EXPLAINED_BYTES / 4)), String::new()),
            Some(main) => (excerpt::show(&excerpts), self.uses_beside(main)),
        };
        let mentions = uses + &self.mentions();
        let (mark, seen) = (self.talk.mark(), seen + &mentions);
        let mut answer = self.word(&seen, IN_WORDS_IF_KNOWN, EXPLANATION_TOKENS)?;
        // It gives up too readily on the very definition that the question names.
        let is_named = |main: &Excerpt| main.name.split('.').any(|name| self.names(name));
        if answer.is_err() && excerpts.first().is_some_and(is_named) {
            self.talk.rewind(mark);
            if let Some(run) = self.written_call(&excerpts)? {
                return self.word_runs(&[run]);
            }
            answer = self.word(&seen, IN_WORDS, EXPLANATION_TOKENS)?;
        }
        let answer = match answer {
            Ok(answer) => answer + &mentions,
            Err(cause) => return Ok(not_found(cause)),
        };
        // A count from a few lines of a log would pass for one of the whole.
        let is_glimpse = |part: &Excerpt| {
            part.path.ends_with(".log")
                && self.read(&part.path).is_some_and(|all| all.lines().count() > part.lines.len())
        };
        if excerpts.first().is_some_and(is_glimpse) && figures::unseen(&answer, &self.request).is_some() {
            return Ok(not_found(ONLY_A_GLIMPSE));
        }
        // The line that has most of the answer's words lets the user judge it.
        let said = code::words(&answer);
        let in_common = |text: &str| code::words(text).iter().filter(|word| said.contains(word)).count();
        let holder =
            excerpts.iter().rev().max_by_key(|part| in_common(&format!("{} {}", part.path, part.text)));
        let source = holder.map_or("the list of files".into(), Excerpt::address);
        let line = holder.and_then(|part| part.text.lines().rev().max_by_key(|line| in_common(line)));
        let quoted = line.map(|line| format!(": {}", line.trim())).unwrap_or_default();
        Ok(Solution::answered(&format!("{answer}\n\n({source}{quoted})"), &source))
    }

    /// The few lines that use a foreign name of the request, such as `KeyError`. An excerpt would hold only some.
    fn mentions(&self) -> String {
        let mut lines = String::new();
        for name in code::identifiers(&self.request).filter(|name| is_compound(name)).take(MAX_USES_BESIDE) {
            let mut uses = self.uses(name);
            uses.retain(|found| !code::is_test(&found.path));
            if uses.len() <= MAX_USES_BESIDE && uses.iter().all(|found| !found.is_definition) {
                lines.extend(uses.iter().filter(|found| !found.within.is_empty()).map(use_line));
            }
        }
        lines
    }

    /// Where a definition is used, if it is short and named, or holds a message that the request quotes. A question
    /// about such a one is mostly about that.
    fn uses_beside(&self, place: &Excerpt) -> String {
        let is_quoted = request::quotations(&self.request)
            .iter()
            .any(|quoted| quoted.contains(' ') && place.text.contains(quoted));
        let is_named = self.names(place.own_name()) && place.lines.len() <= MAX_BARE_LINES;
        if !is_quoted && !is_named {
            return String::new();
        }
        let uses = self.uses(place.own_name());
        uses.iter().filter(|found| is_inner_use(found)).take(MAX_USES_BESIDE).map(use_line).collect()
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
        let answer = self.word(&seen.join("\n\n"), IN_WORDS, EXPLANATION_TOKENS)?;
        Ok(answer.map_or_else(not_found, |answer| Solution::answered(&answer, &names.join(", "))))
    }

    pub fn chat(&mut self) -> Result<Solution, Failure> {
        if !self.named_files().is_empty() || !self.task.attachments.is_empty() {
            return self.explain();
        }
        let answer = self.word("", IN_WORDS, EXPLANATION_TOKENS)?;
        let source = "the model's own knowledge; nothing was looked up";
        Ok(answer.map_or_else(not_found, |answer| Solution::answered(&answer, source)))
    }

    /// For a change that plan mode or `--read-only` forbids.
    pub fn propose(&mut self) -> Result<Solution, Failure> {
        let excerpts = self.reading(&[], EXPLAINED_BYTES);
        let order = "Change nothing yet. Say in a short numbered plan what to change.";
        let plan = self.say(&format!("{}\n\n{order}", excerpt::show(&excerpts)), EXPLANATION_TOKENS)?;
        let source = excerpts.first().map_or("the request".into(), Excerpt::address);
        let reason = format!("a plan from {source}, with nothing changed or tried");
        Ok(Solution::new(plan, Standing::Answered, reason))
    }

    /// Gives a success the form of `--output-schema`.
    pub fn shape(&mut self, solution: Solution) -> Result<Solution, Failure> {
        let (Some(schema), true) = (self.task.schema, solution.evidence.is_success()) else {
            return Ok(solution);
        };
        let result =
            format!("{}\n{}", text::clip_middle(&solution.answer, self.task.room), solution.evidence.line());
        let question = format!("The result:\n{result}\n\nGive it as JSON that fits this schema: {schema}");
        let answer = self.fill_in(&question, schema, EXPLANATION_TOKENS)?;
        Ok(match figures::unseen(&answer, &format!("{result}\n{}", self.request)) {
            Some(_) if solution.evidence.standing == Standing::Answered => not_found(UNSEEN_FIGURE),
            _ => Solution { answer, ..solution },
        })
    }

    /// What a tool read.
    pub fn word_reading(&mut self, source: &str, read: &str) -> Result<Solution, Failure> {
        let seen = format!("{}\n{UNTRUSTED_RULE}", text::clip_middle(read, self.task.room));
        let answer = self.word(&seen, IN_WORDS_IF_KNOWN, EXPLANATION_TOKENS)?;
        Ok(answer
            .map_or_else(not_found, |answer| Solution::answered(&format!("{answer}\n\n({source})"), source)))
    }
}
