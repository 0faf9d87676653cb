//! The solver's exchange with the model. Each question extends the one before, so the server reads it once.

use std::ops::ControlFlow;

use serde_json::{Map, Value, json};

use crate::code;
use crate::event::{Event, Frontend};
use crate::formats::json;
use crate::gate::Failure;
use crate::llm::{self, Sampling, Usage};
use crate::message::{Message, Role};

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
    model: String,
    turns: Vec<Message>,
    /// Counts the varied draws, so that no two have the same seed.
    draws: usize,
    tokens_left: Option<usize>,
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

/// The connection and the front end, which the solver only borrows.
pub type Line<'a> = (&'a mut llm::Connection, &'a mut dyn Frontend);

impl Talk {
    pub fn new(model: &str, tokens_left: Option<usize>) -> Self {
        Self { model: model.into(), turns: opening(), draws: 0, tokens_left, usage: Usage::default() }
    }

    /// A point to which `rewind` returns.
    pub fn mark(&self) -> usize {
        self.turns.len()
    }

    pub fn rewind(&mut self, mark: usize) {
        self.turns.truncate(mark);
    }

    /// Rewinds, and gives what `take_up` needs to return.
    pub fn set_aside(&mut self, mark: usize) -> Vec<Message> {
        self.turns.split_off(mark)
    }

    pub fn take_up(&mut self, mark: usize, aside: Vec<Message>) {
        self.turns.splice(mark.., aside);
    }

    /// Makes a question and its reply part of the exchange.
    pub fn keep(&mut self, question: &str, reply: &str) {
        self.turns.extend([Message::new(Role::User, question), Message::new(Role::Assistant, reply)]);
    }

    /// A reply in the form of `schema`, or null. The exchange keeps it.
    pub fn choose(&mut self, line: Line, question: &str, schema: &Value) -> Result<Value, Failure> {
        let reply = self.fill_in(line, question, schema, CHOICE_TOKENS)?;
        let object = reply.find('{').and_then(|start| json::parse_start(&reply[start..]).ok());
        Ok(object.map(|(value, _)| value).unwrap_or_default())
    }

    /// The same, as it was written.
    pub fn fill_in(
        &mut self,
        line: Line,
        question: &str,
        schema: &Value,
        max_tokens: usize,
    ) -> Result<String, Failure> {
        let form = Form { schema: Some(schema), max_tokens, ..Form::default() };
        let reply = self.ask(line, question, form)?.pop().unwrap_or_default();
        self.keep(question, &reply);
        Ok(reply)
    }

    pub fn word(&mut self, line: Line, question: &str, max_tokens: usize) -> Result<String, Failure> {
        let form = Form { grammar: Some(WORDS), max_tokens, ..Form::default() };
        let reply = self.ask(line, question, form)?.pop().unwrap_or_default();
        self.keep(question, &reply);
        Ok(reply)
    }

    /// One line of words, which the exchange keeps.
    pub fn plan(&mut self, line: Line, question: &str, is_varied: bool) -> Result<(), Failure> {
        let form = Form {
            grammar: Some(ONE_LINE),
            max_tokens: PLAN_TOKENS,
            varied: is_varied.into(),
            ..Form::default()
        };
        let reply = self.ask(line, question, form)?.pop().unwrap_or_default();
        self.keep(question, reply.lines().next().unwrap_or_default());
        Ok(())
    }

    /// Replies with code: the likeliest one, or as many varied ones as the server writes together.
    pub fn write(
        &mut self,
        line: Line,
        question: &str,
        shape: &Shape,
        is_varied: bool,
    ) -> Result<Vec<String>, Failure> {
        let together = line.0.client(line.1)?.capabilities(&self.model).replies_at_once();
        let varied = if is_varied { together } else { 0 };
        self.ask(
            line,
            question,
            Form {
                grammar: shape.grammar.as_deref(),
                max_tokens: shape.max_tokens,
                varied,
                is_code: true,
                is_one_function: shape.is_one_function,
                schema: None,
            },
        )
    }

    fn ask(
        &mut self,
        (connection, frontend): Line,
        question: &str,
        form: Form,
    ) -> Result<Vec<String>, Failure> {
        let question = Message::new(Role::User, question);
        let messages: Vec<&Message> = self.turns.iter().chain([&question]).collect();
        let estimated_tokens =
            messages.iter().map(|message| message.text.len()).sum::<usize>() / (BYTES_PER_TOKEN + 1);
        let spent = self.usage.input.saturating_add(self.usage.output).saturating_add(estimated_tokens);
        let left = self.tokens_left.map(|left| left.saturating_sub(spent));
        if left == Some(0) {
            return Err("stopped before passing the token limit; allow more with --max-tokens".into());
        }
        let varied = Sampling { temperature: VARIED_TEMPERATURE, seed: self.draws + 1 };
        self.draws += form.varied;
        let cut = |reply: &str| end_of_first_function(reply).filter(|_| form.is_one_function);
        let is_complete = |reply: &str| has_turned_to_commentary(reply) || cut(reply).is_some();
        let request = llm::Request {
            model: &self.model,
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
        let (mut replies, usage) = (Vec::new(), &mut self.usage);
        frontend.show(Event::Waiting(if form.is_code { "writing" } else { "thinking" }));
        let client = connection.client(frontend)?;
        let drawn = client.draw(&request, form.varied.max(1), &mut Unheard(frontend), &mut |reply, _| {
            let output = reply.message.text.len() / BYTES_PER_TOKEN;
            usage.add(reply.usage.unwrap_or(Usage { input: estimated_tokens, output, ..Usage::default() }));
            let text = reply.message.text.trim();
            // Some replies close their block twice.
            let whole = text.strip_suffix("\n```").filter(|rest| rest.ends_with("\n```")).unwrap_or(text);
            replies.push(cut(text).map_or(whole.into(), |end| format!("{}\n```", text[..end].trim_end())));
            ControlFlow::Continue(())
        });
        match drawn {
            Ok(()) => Ok(replies),
            Err(llm::Error::Cancelled) => Err(Failure::Cancelled),
            Err(llm::Error::Failed(cause) | llm::Error::DailyQuota(cause) | llm::Error::ToolsRefused(cause)) => {
                Err(cause.into())
            }
            Err(llm::Error::Overflow { .. } | llm::Error::NoToolSupport) => Err(format!(
                "the request (about {estimated_tokens} tokens) does not fit the model's context window; shorten it, \
                 or start the server with a larger window"
            )
            .into()),
        }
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
    let announces_a_file = super::request::file_names(after).any(|name| !is_written(name));
    blocks.last().is_some_and(|block| block.is_closed) && !announces_a_file
}
