//! A server's error in any of its shapes, what it means, and what the user can do about it.

use std::io::Read;
use std::time::{Duration, UNIX_EPOCH};

use serde_json::Value;

use super::endpoint::Endpoint;
use super::secrets::Secrets;
use super::{items, text_of, token_count};
use crate::formats::time;
use crate::os::http;
use crate::text::shorten;

const MAX_READ_BYTES: u64 = 256 << 10;
const MAX_SHOWN_BYTES: usize = 1024;

#[derive(Debug, PartialEq)]
pub enum Meaning {
    Overflow,
    NoToolSupport,
    /// The model wrote a call that the server could not parse.
    BadCall,
    DailyQuota,
    /// Trying again may work.
    Passing,
    Lasting,
}

const BAD_CALL: &str =
    "error parsing tool call|failed to parse tool call|tool_use_failed|failed to parse input at";
const NO_TOOLS: &str = "does not support tools|support tool use|enable-auto-tool-choice|requires --jinja|\
    tools are not supported|tools is not supported|tool use is not supported|tool calling is not supported|\
    does not support function calling|does not support tool calling|function calling is not";
const OVERFLOW: &str = "context_length_exceeded|exceed_context_size|context length|context size|context window|\
    context limit|maximum context|prompt is too long|prompt too long|input is too long|input too long|\
    tokens exceed|token limit|too many tokens|maximum number of tokens|range of input length|\
    maximum model length|max_model_len|reduce the length|no user query found|request_too_large";
const BEFORE_WINDOW: &str = "context length is|context size|only supports|context length of only|\
    context length of|context window of|context window is|model length of|limit of|token limit|\
    tokens allowed|tokens >|should be [1,";
const BEFORE_PROMPT: &str = "resulted in|request|input has|request has|prompt contains|keep the first|\
    too long|input token count";
const OUTPUT_SHARE: &str = "output tokens|in the completion|in the output|max_tokens|max_completion_tokens";
const DAILY: &str = "per day|per-day|per_day|perday|daily|par jour";
const NO_CREDIT: &str = "insufficient_quota|insufficient balance";
const MANY_TOOLS: &str =
    "array_above_max_length|array too long|maximum number of|too many|at most|maximum tools";
const BEFORE_MAX_TOOLS: &str = "maximum length|number of items is|at most|maximum is|limit is";
/// What OpenAI and Groq take.
const USUAL_MAX_TOOLS: usize = 128;
const SCHEMAS: &str = "schema|parameters|grammar";
const TEMPLATE: &str = "jinja|template|roles must alternate|must be at the beginning";

pub struct Refusal {
    status: u16,
    in_stream: bool,
    message: String,
    /// The message with the error's code, type and parameter, in lower case: what phrases are matched in.
    words: String,
    window: Option<usize>,
    prompt: Option<usize>,
    pub retry_after: Option<Duration>,
}

impl Refusal {
    pub fn from_response(response: &mut http::Response, secrets: &Secrets) -> Self {
        let mut bytes = Vec::new();
        // The status is worth telling even when the body breaks off.
        let _ = response.body.by_ref().take(MAX_READ_BYTES).read_to_end(&mut bytes);
        let text = match response.header("location") {
            Some(location) => format!("moved to {location}"),
            None => String::from_utf8_lossy(&bytes).into_owned(),
        };
        let body = serde_json::from_str(text.trim_start_matches("data:")).unwrap_or(Value::String(text));
        let refusal = Self::new(Some(response.status), &body, secrets);
        let retry_after = response.header("retry-after").and_then(retry_after).or(refusal.retry_after);
        Self { retry_after, ..refusal }
    }

    /// With no `status`, the error came inside a successful response.
    pub fn new(status: Option<u16>, body: &Value, secrets: &Secrets) -> Self {
        // Gemini wraps its error in an array.
        let body = body.get(0).unwrap_or(body);
        let error = if body["error"].is_object() { &body["error"] } else { body };
        let mut message = message_of(error);
        if message.is_empty() {
            message = body.to_string();
        }
        // OpenRouter keeps the provider's own words apart.
        message = format!("{message} {}", text_of(&error["metadata"]["raw"]));
        // Gemini names the quota that ran out, and the time to wait, in typed details.
        let details = items(&error["details"]);
        for violation in details.iter().flat_map(|detail| items(&detail["violations"])) {
            message += &format!(" {}", text_of(&violation["quotaId"]));
        }
        let delay = details.iter().find_map(|detail| detail["retryDelay"].as_str()?.strip_suffix('s'));
        let message = secrets.hide_in_error(&message).split_whitespace().collect::<Vec<_>>().join(" ");
        let labels = ["code", "type", "param"].map(|key| text_of(&error[key])).join(" ");
        let code = error["code"].as_u64().filter(|code| (400..600).contains(code)).map(|code| code as u16);
        let unstated = if labels.contains("invalid") { 400 } else { 500 };
        Self {
            status: status.or(code).unwrap_or(unstated),
            in_stream: status.is_none(),
            words: format!("{message} {labels}").to_lowercase(),
            message,
            window: token_count(&error["n_ctx"]),
            prompt: token_count(&error["n_prompt_tokens"]),
            retry_after: delay.and_then(retry_after),
        }
    }

    /// Whether the error has one of these `|`-separated phrases.
    pub fn says(&self, phrases: &str) -> bool {
        phrases.split('|').any(|phrase| self.words.contains(phrase))
    }

    /// Whether the error has `field` as a whole word.
    pub fn names(&self, field: &str) -> bool {
        self.words.split(|letter: char| !letter.is_alphanumeric() && letter != '_').any(|word| word == field)
    }

    /// Whether the request's form may be at fault. llama.cpp answers 500 for that too.
    pub fn may_be_about_form(&self) -> bool {
        matches!(self.status, 400 | 422)
            || (self.status == 500 && self.says("unsupported|not supported|jinja"))
    }

    pub fn may_pass(&self) -> bool {
        matches!(self.status, 408 | 429 | 500 | 502..)
    }

    pub fn meaning(&self) -> Meaning {
        match self.status {
            401..=403 => Meaning::Lasting,
            429 if self.says(DAILY) => Meaning::DailyQuota,
            429 if self.says(NO_CREDIT) => Meaning::Lasting,
            429 => Meaning::Passing,
            // First, because this error quotes whatever the model wrote.
            _ if self.says(BAD_CALL) => Meaning::BadCall,
            _ if self.says(NO_TOOLS) => Meaning::NoToolSupport,
            _ if self.says(OVERFLOW) || self.status == 413 => Meaning::Overflow,
            _ if self.may_pass() && !self.says(TEMPLATE) => Meaning::Passing,
            _ => Meaning::Lasting,
        }
    }

    pub fn window(&self) -> Option<usize> {
        self.window.or_else(|| self.number_after(BEFORE_WINDOW))
    }

    /// `None` for vLLM's "at least", which is only the limit plus one.
    pub fn prompt(&self) -> Option<usize> {
        let share =
            self.words.split_once(" in the messages").and_then(|(before, _)| before.rsplit('(').next());
        self.prompt.or_else(|| leading_number(share?)).or_else(|| self.number_after(BEFORE_PROMPT))
    }

    /// How many tools a request may offer, when it had too many.
    pub fn max_tools(&self) -> Option<usize> {
        let has_too_many = self.names("tools") && self.says(MANY_TOOLS);
        has_too_many.then(|| self.number_after(BEFORE_MAX_TOOLS).unwrap_or(USUAL_MAX_TOOLS))
    }

    pub fn is_loading(&self) -> bool {
        self.status == 503 && self.says("loading model")
    }

    /// Whether a model could not be loaded for want of memory. Its process may only be known to have died.
    pub fn lacks_memory(&self) -> bool {
        self.says("memory|alloc|has terminated")
    }

    /// Older llama.cpp has slots but takes no `n`, and vLLM takes none at a temperature of 0.
    pub fn is_about_batches(&self) -> bool {
        self.names("n") || self.says("one completion choice")
    }

    pub fn is_about_schemas(&self) -> bool {
        self.says(SCHEMAS)
    }

    /// Whether the overflow counts the room asked for the reply.
    pub fn counts_output(&self) -> bool {
        self.says(OUTPUT_SHARE)
    }

    fn number_after(&self, phrases: &str) -> Option<usize> {
        phrases.split('|').find_map(|phrase| self.words.split(phrase).skip(1).find_map(leading_number))
    }

    /// The status and the server's message.
    pub fn summary(&self, endpoint: &Endpoint) -> String {
        let what =
            if self.in_stream { "failed in mid-reply".into() } else { format!("answered {}", self.status) };
        let colon = if self.message.is_empty() { "" } else { ": " };
        format!("{} {what}{colon}{}", endpoint.base, shorten(&self.message, MAX_SHOWN_BYTES))
    }

    /// The summary, and what to do.
    pub fn describe(&self, endpoint: &Endpoint) -> String {
        let advice = match self.status {
            _ if self.status == 402 || self.says(NO_CREDIT) => "check the account's credit",
            404 | 405 => "check the address (--endpoint) and the model's name (--model)",
            429 => "wait for the quota, or choose another model with --model",
            _ if self.meaning() == Meaning::BadCall => "try --tool-mode text, or another model",
            _ if self.says(TEMPLATE) => "the model's chat template refused the request; try --tool-mode text",
            500.. => "try again later, and see the server's log",
            _ => "check --model and any --request-field; `rsagent --doctor` shows the set-up",
        };
        self.describe_with(endpoint, advice)
    }

    /// `advice` is for when neither the key nor a redirect is at fault.
    pub fn describe_with(&self, endpoint: &Endpoint, advice: &str) -> String {
        let variable = endpoint.key_variable;
        let advice = match self.status {
            300..=399 => "give that address to --endpoint".into(),
            401 | 403 if endpoint.authorization.is_none() => format!("set {variable} to this server's key"),
            401 | 403 => format!("check the key in {variable}, and its rights"),
            407 => "put the proxy's login in HTTP_PROXY: http://USER:PASSWORD@HOST:PORT".into(),
            _ => advice.to_owned(),
        };
        format!("{}\nWhat to do: {advice}.", self.summary(endpoint))
    }
}

/// The text of a message that may be a string, an object around one, or a list of validation faults.
fn message_of(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts.iter().map(message_of).collect::<Vec<_>>().join("; "),
        _ if value["loc"].is_array() => {
            let place: Vec<_> = items(&value["loc"]).iter().filter_map(Value::as_str).collect();
            format!("{}: {}", place.join("."), text_of(&value["msg"]))
        }
        _ => {
            let inner =
                ["message", "detail", "error"].iter().map(|&key| &value[key]).find(|part| !part.is_null());
            inner.map(message_of).unwrap_or_default()
        }
    }
}

fn leading_number(text: &str) -> Option<usize> {
    let digits = text.trim_start_matches([' ', '(', ':']).chars().filter(|&letter| letter != ',');
    token_count(&digits.take_while(char::is_ascii_digit).collect::<String>().parse::<u64>().ok()?.into())
}

/// Seconds, or a date such as `Wed, 21 Oct 2015 07:28:00 GMT`.
fn retry_after(header: &str) -> Option<Duration> {
    if let Ok(Value::Number(seconds)) = serde_json::from_str(header) {
        return Duration::try_from_secs_f64(seconds.as_f64()?).ok();
    }
    let then = Duration::from_secs(time::parse_rfc822(header)?.try_into().ok()?);
    Some(then.saturating_sub(UNIX_EPOCH.elapsed().ok()?))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn refusal(status: u16, body: Value) -> Refusal {
        Refusal::new(Some(status), &body, &Secrets::default())
    }

    /// The window, the prompt, and the message that gives them.
    const OVERFLOWS: [&str; 11] = [
        "60160|60179|request (60179 tokens) exceeds the available context size (60160 tokens)",
        "4097|4294|This model's maximum context length is 4097 tokens. However, your messages resulted in \
         4294 tokens.",
        "196608||This model's maximum context length is 196608 tokens. However, you requested 16384 output \
         tokens and your prompt contains at least 180225 input tokens",
        "4096|568|maximum context length is 4096 tokens. However, you requested 6616 tokens (568 in the \
         messages, 6048 in the completion)",
        "30000|31430|Input does not fit in context length. The input has 31430 tokens, but the context \
         length only supports 30000 tokens.",
        "4096|5000|Trying to keep the first 5000 tokens when context the overflows. However, the model is \
         loaded with context length of only 4096 tokens",
        "272000||Input tokens exceed the configured limit of 272,000 tokens.",
        "200000|210000|prompt is too long: 210000 tokens > 200000 maximum",
        "8192|9000|The input token count (9000) exceeds the maximum number of tokens allowed (8192).",
        "||Context size has been exceeded",
        "||no user query found in messages",
    ];

    #[test]
    fn an_overflow_is_known_in_any_wording_shape_and_status() {
        for row in OVERFLOWS {
            let [window, prompt, message] = row.split('|').collect::<Vec<_>>()[..] else { panic!("{row}") };
            for (status, body) in [
                (400, json!({"error": {"message": message, "code": null}})),
                (400, json!([{"error": {"message": message, "code": 400}}])),
                (400, json!({"object": "error", "message": message})),
                (422, json!({"detail": message})),
                (500, json!({"error": message})),
            ] {
                let found = refusal(status, body);
                assert_eq!(found.meaning(), Meaning::Overflow, "{message}");
                assert_eq!((found.window(), found.prompt()), (window.parse().ok(), prompt.parse().ok()));
            }
        }
    }

    #[test]
    fn an_overflows_words_in_another_error_make_no_overflow() {
        let meaning = |status, message: &str| refusal(status, json!({"error": message})).meaning();
        assert_eq!(meaning(429, "Too many tokens, please wait"), Meaning::Passing);
        assert_eq!(
            meaning(500, "error parsing tool call: raw='{\"a\": \"context length\"}]'"),
            Meaning::BadCall
        );
    }

    #[test]
    fn retry_after_takes_seconds_and_dates() {
        assert_eq!(retry_after("1.5"), Some(Duration::from_millis(1500)));
        assert_eq!(retry_after("Wed, 21 Oct 2015 07:28:00 GMT"), Some(Duration::ZERO));
        assert!(retry_after("Fri, 01 Jan 2200 00:00:00 GMT").unwrap() > Duration::from_secs(1 << 30));
        assert_eq!(retry_after("-1").or(retry_after("1e99")).or(retry_after("soon")), None);
    }

    #[test]
    fn damaged_errors_give_only_plausible_sizes() {
        let samples = [OVERFLOWS[3].as_bytes(), b"Wed, 21 Oct 2015 07:28:00 GMT"];
        crate::formats::mutation::each(&samples, 2000, |bytes| {
            let text = String::from_utf8_lossy(bytes);
            retry_after(&text);
            let found = refusal(400, json!({"error": text}));
            assert!(
                found.window().into_iter().chain(found.prompt()).all(|size| (1..1 << 28).contains(&size))
            );
        });
    }
}
