//! The solver's exchange with the model. Each question extends the one before, so the server reads it once.

use serde_json::{Map, Value, json};

use super::excerpt::VIEW_BYTES;
use super::{Solver, request};
use crate::event::{Event, Frontend};
use crate::formats::json;
use crate::gate::Failure;
use crate::llm::{self, Sampling, Usage};
use crate::message::{Message, Role};
use crate::{code, text};

/// The rules, and then earlier turns, since a small model copies a pattern far better than it follows a rule.
const OPENING: &str = include_str!("opening.txt");
const CHOICE_TOKENS: usize = 200;
/// Words after the last code block are a commentary once they are this long and name no file.
const MAX_COMMENTARY_BYTES: usize = 200;
const VARIED_TEMPERATURE: f64 = 0.8;
/// After so many choices, a model would go on in JSON.
const WORDS: &str = r#"root ::= "\n"? [^{\n ] [^\x00]*"#;
/// Long enough to say something. Left free, a model gives only the name of the file.
const ONE_LINE: &str = r#"root ::= "\n"? [^{`\n ] [^\n]{24} [^\n]* "\n"?"#;
const CODE_LINE: &str = r#"line ::= ("`"? [^`\n] [^\n]*)? "\n""#;
const PLAN_TOKENS: usize = 70;
const BYTES_PER_TOKEN: usize = 3;

/// The same bytes for every task and project.
pub fn opening() -> Vec<Message> {
    let roles = [Role::System].into_iter().chain([Role::User, Role::Assistant].into_iter().cycle());
    let text = OPENING.replace("\r\n", "\n");
    roles.zip(text.trim_end().split("\n---\n")).map(|(role, text)| Message::new(role, text)).collect()
}

/// The schema of an object that has all these members but those whose name ends in `?`.
pub fn object(members: &[(&str, Value)]) -> Value {
    let properties: Map<String, Value> =
        members.iter().map(|(name, schema)| (name.trim_end_matches('?').into(), schema.clone())).collect();
    let required: Vec<&str> =
        members.iter().map(|(name, _)| *name).filter(|name| !name.ends_with('?')).collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

pub fn one_of<T: AsRef<str>>(choices: &[T]) -> Value {
    json!({"type": "string", "enum": choices.iter().map(AsRef::as_ref).collect::<Vec<_>>()})
}

pub fn any_text() -> Value {
    json!({"type": "string"})
}

/// A member of a reply as text, whatever type a server without grammars let through.
pub fn member(reply: &Value, name: &str) -> String {
    match &reply[name] {
        Value::String(text) => text.trim().into(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

pub struct Talk {
    turns: Vec<Message>,
    /// Counts the varied draws, so that no two have the same seed.
    draws: usize,
    pub usage: Usage,
}

/// The form of a reply with code, and where a model that runs on is stopped.
pub struct Shape {
    grammar: Option<String>,
    max_tokens: usize,
    /// It ends with its first function. A model would go on to invent the rest of the file.
    pub is_one_function: bool,
}

impl Shape {
    pub fn free(max_tokens: usize) -> Self {
        Self { grammar: None, max_tokens, is_one_function: false }
    }

    /// One block with no words before or after it. `body` is in GBNF, where `line` is any line of code.
    pub fn block(opening: &str, body: &str, max_tokens: usize) -> Self {
        let ending = if opening.contains("````") { r"[^\x00]*".into() } else { format!(r#"{body} "```""#) };
        let grammar = format!("root ::= \"\\n\"? {} {ending}\n{CODE_LINE}", literal(opening));
        Self { grammar: Some(grammar), ..Self::free(max_tokens) }
    }
}

/// The text of the reply's last block of code, if that is whole.
pub fn code_of(reply: &str) -> Option<String> {
    code::blocks(reply).pop().filter(|block| block.is_closed).map(|block| block.text)
}

/// GBNF writes a text as JSON does.
pub fn literal(text: &str) -> String {
    Value::from(text.replace(|letter: char| letter.is_control() && !letter.is_whitespace(), "")).to_string()
}

/// How a reply is to be written.
#[derive(Clone, Copy, Default)]
struct Form<'a> {
    schema: Option<&'a Value>,
    grammar: Option<&'a str>,
    max_tokens: usize,
    /// With none, one reply, the likeliest.
    varied: usize,
    is_code: bool,
    is_one_function: bool,
}

/// Shows the model's progress, but not replies that are meant for the program.
struct Unheard<'a>(&'a mut dyn Frontend);

impl Frontend for Unheard<'_> {
    fn show(&mut self, event: Event) {
        if !matches!(event, Event::Delta(_)) {
            self.0.show(event);
        }
    }
}

impl Talk {
    pub fn new() -> Self {
        Self { turns: opening(), draws: 0, usage: Usage::default() }
    }

    /// A point to which `rewind` returns.
    pub fn mark(&self) -> usize {
        self.turns.len()
    }

    pub fn rewind(&mut self, mark: usize) {
        self.turns.truncate(mark);
    }

    /// Makes a question and its reply part of the exchange.
    pub fn keep(&mut self, question: &str, reply: &str) {
        self.turns.extend([Message::new(Role::User, question), Message::new(Role::Assistant, reply)]);
    }
}

impl Solver<'_> {
    /// Runs `work` with the exchange as it was at `mark`. Afterwards the exchange is as it is now.
    pub fn apart<T>(&mut self, mark: usize, work: impl FnOnce(&mut Self) -> T) -> T {
        let later = self.talk.turns.split_off(mark);
        let result = work(self);
        self.talk.turns.splice(mark.., later);
        result
    }

    /// Runs `work`, whose questions the exchange does not keep.
    pub fn aside<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.apart(self.talk.mark(), work)
    }

    /// A reply in the form of `schema`, or null. The exchange keeps it.
    pub fn choose(&mut self, question: &str, schema: &Value) -> Result<Value, Failure> {
        let reply = self.fill_in(question, schema, CHOICE_TOKENS)?;
        let object = reply.find('{').and_then(|start| json::parse_start(&reply[start..]).ok());
        Ok(object.map(|(value, _)| value).unwrap_or_default())
    }

    /// The same, as it was written.
    pub fn fill_in(&mut self, question: &str, schema: &Value, max_tokens: usize) -> Result<String, Failure> {
        self.converse(question, Form { schema: Some(schema), max_tokens, ..Form::default() })
    }

    /// The text that the model gives as `key`.
    pub fn type_in(&mut self, question: &str, key: &str) -> Result<String, Failure> {
        Ok(member(&self.choose(question, &object(&[(key, any_text())]))?, key))
    }

    /// The one of `answers` that it gives as `key`. A server without grammars may let another through.
    pub fn pick(
        &mut self,
        question: &str,
        key: &str,
        answers: &[impl AsRef<str>],
    ) -> Result<String, Failure> {
        Ok(member(&self.choose(question, &object(&[(key, one_of(answers))]))?, key))
    }

    pub fn pick_aside(
        &mut self,
        question: &str,
        key: &str,
        answers: &[impl AsRef<str>],
    ) -> Result<String, Failure> {
        self.aside(|solver| solver.pick(question, key, answers))
    }

    /// The same about the request alone. With its first choice in view, the model would only repeat that.
    pub fn look_again(&mut self, question: &str, key: &str, answers: &[&str]) -> Result<String, Failure> {
        self.look_at(&self.request.clone(), question, (key, one_of(answers)))
    }

    /// The value of `key` in a reply about `words` of the request alone.
    pub fn look_at(
        &mut self,
        words: &str,
        question: &str,
        (key, value): (&str, Value),
    ) -> Result<String, Failure> {
        let question = format!("The request was: {}\n\n{question}", text::clip_middle(words, VIEW_BYTES));
        let reply =
            self.apart(opening().len(), |solver| solver.choose(&question, &object(&[(key, value)])))?;
        Ok(member(&reply, key))
    }

    pub fn say(&mut self, question: &str, max_tokens: usize) -> Result<String, Failure> {
        self.converse(question, Form { grammar: Some(WORDS), max_tokens, ..Form::default() })
    }

    fn converse(&mut self, question: &str, form: Form) -> Result<String, Failure> {
        let reply = self.ask(question, form)?.pop().unwrap_or_default();
        self.talk.keep(question, &reply);
        Ok(reply)
    }

    /// One line of words, which the exchange keeps.
    pub fn plan(&mut self, question: &str, is_varied: bool) -> Result<(), Failure> {
        let varied = usize::from(is_varied);
        let form = Form { grammar: Some(ONE_LINE), max_tokens: PLAN_TOKENS, varied, ..Form::default() };
        let reply = self.ask(question, form)?.pop().unwrap_or_default();
        self.talk.keep(question, reply.lines().next().unwrap_or_default());
        Ok(())
    }

    /// Replies with code: the likeliest one, or as many varied ones as the server writes together.
    pub fn write(&mut self, question: &str, shape: &Shape, is_varied: bool) -> Result<Vec<String>, Failure> {
        let together = self.connection.client(self.frontend)?.capabilities(self.task.model).replies_at_once();
        let form = Form {
            grammar: shape.grammar.as_deref(),
            max_tokens: shape.max_tokens,
            varied: if is_varied { together } else { 0 },
            is_code: true,
            is_one_function: shape.is_one_function,
            schema: None,
        };
        self.ask(question, form)
    }

    fn ask(&mut self, question: &str, form: Form) -> Result<Vec<String>, Failure> {
        let Self { talk, connection, frontend, task, .. } = self;
        let question = Message::new(Role::User, question);
        let messages: Vec<&Message> = talk.turns.iter().chain([&question]).collect();
        let estimated_tokens =
            messages.iter().map(|message| message.text.len()).sum::<usize>() / (BYTES_PER_TOKEN + 1);
        let spent = talk.usage.input.saturating_add(talk.usage.output).saturating_add(estimated_tokens);
        let left = task.tokens_left.map(|left| left.saturating_sub(spent));
        if left == Some(0) {
            return Err("stopped before passing the token limit; allow more with --max-tokens".into());
        }
        let varied = Sampling { temperature: VARIED_TEMPERATURE, seed: talk.draws + 1 };
        talk.draws += form.varied;
        let cut = |reply: &str| if form.is_one_function { end_of_first_function(reply) } else { None };
        let is_complete = |reply: &str| has_turned_to_commentary(reply) || cut(reply).is_some();
        let request = llm::Request {
            model: task.model,
            messages: &messages,
            max_tokens: Some(form.max_tokens),
            sampling: Some(if form.varied > 0 { varied } else { Sampling::default() }),
            reply_schema: form.schema,
            grammar: form.grammar,
            may_think: form.is_code,
            estimated_tokens,
            is_complete: form.is_code.then_some(&is_complete),
            max_spent: left.filter(|left| *left < form.max_tokens),
            retry: true,
            ..llm::Request::default()
        };
        frontend.show(Event::Waiting(if form.is_code { "writing" } else { "thinking" }));
        let drawn =
            connection.client(*frontend)?.replies(&request, form.varied.max(1), &mut Unheard(*frontend));
        let mut replies = Vec::new();
        for reply in drawn.map_err(|error| failure(error, estimated_tokens))? {
            let output = reply.message.text.len() / BYTES_PER_TOKEN;
            talk.usage.add(reply.usage.unwrap_or(Usage {
                input: estimated_tokens,
                output,
                ..Usage::default()
            }));
            let text = reply.message.text.trim();
            // Some replies close their block twice.
            let whole = text.strip_suffix("\n```").filter(|rest| rest.ends_with("\n```")).unwrap_or(text);
            replies.push(cut(text).map_or(whole.into(), |end| format!("{}\n```", text[..end].trim_end())));
        }
        Ok(replies)
    }
}

fn failure(error: llm::Error, tokens: usize) -> Failure {
    match error {
        llm::Error::Cancelled => Failure::Cancelled,
        llm::Error::Failed(cause) | llm::Error::DailyQuota(cause) | llm::Error::ToolsRefused(cause) => {
            cause.into()
        }
        llm::Error::Overflow { .. } | llm::Error::NoToolSupport => Failure::Error(format!(
            "the request (about {tokens} tokens) does not fit the model's context window; shorten it, or start \
             the server with a larger window"
        )),
    }
}

/// Where something else starts beside the function that opens the reply's block.
fn end_of_first_function(reply: &str) -> Option<usize> {
    let (mut end, mut margin) = (reply.find("```")?, None);
    let mut lines = reply[end..].split_inclusive('\n');
    end += lines.next()?.len();
    for line in lines.take_while(|line| !line.starts_with("```")) {
        let (depth, code) = (code::indentation(line).len(), line.trim());
        match margin {
            None if code.starts_with('@') => {}
            // Without a grammar, the block may start with anything.
            None if !code.contains('(') || code.starts_with("class ") => return None,
            None => margin = Some(depth),
            Some(margin)
                if depth <= margin
                    && code.starts_with(|first| code::is_word_letter(first) || first == '@') =>
            {
                return Some(end);
            }
            Some(_) => {}
        }
        end += line.len();
    }
    None
}

fn has_turned_to_commentary(reply: &str) -> bool {
    let Some((_, after)) = reply.rsplit_once("\n```").filter(|(_, after)| after.len() > MAX_COMMENTARY_BYTES)
    else {
        return false;
    };
    let blocks = code::blocks(reply);
    let is_written =
        |name: &str| blocks.iter().any(|block| block.path.as_ref().is_some_and(|path| path.ends_with(name)));
    let announces_a_file = request::file_names(after).any(|name| !is_written(name));
    blocks.last().is_some_and(|block| block.is_closed) && !announces_a_file
}
