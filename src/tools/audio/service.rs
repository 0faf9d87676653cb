//! The `/audio/transcriptions` endpoint: which one, with which key, and one request to it.

use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use crate::event::Frontend;
use crate::formats::url::Url;
use crate::gate::{Effect, Failure, Gate};
use crate::llm::Connection;
use crate::os::{self, http};
use crate::text;
use crate::tools::{Settings, web};

const ROUTE: &str = "/audio/transcriptions";
const OPENAI_MODEL: &str = "gpt-transcribe";
/// A CPU can take longer than the audio lasts, and says nothing meanwhile.
const SILENCE: Duration = Duration::from_secs(1200);
const MAX_REPLY_BYTES: usize = 8 << 20;
const MAX_ATTEMPTS: u32 = 3;
const MAX_RETRY_DELAY: Duration = Duration::from_secs(70);

pub struct Service {
    url: Url,
    model: String,
    authorization: Vec<(String, String)>,
    attempts: u32,
    retry_delay: Duration,
    pub(super) ffmpeg: String,
}

/// Why an attempt failed.
struct Setback {
    failure: Failure,
    /// `None` when another attempt would fail too; else the least that the server asks to wait.
    retry_after: Option<Duration>,
}

/// Takes a base address with or without `/v1`, or a whole route such as whisper.cpp's `/inference`.
fn route_at(endpoint: &str) -> Result<Url, String> {
    let mut url = Url::parse(endpoint)?;
    let (path, query) = url.target.split_at(url.target.find('?').unwrap_or(url.target.len()));
    url.target = match path.trim_end_matches('/') {
        "" => format!("/v1{ROUTE}{query}"),
        path if path.ends_with(ROUTE) || path.ends_with("/inference") => format!("{path}{query}"),
        path => format!("{path}{ROUTE}{query}"),
    };
    Ok(url)
}

impl Service {
    pub fn find(
        settings: &Settings,
        gate: &Gate,
        model: &mut Connection,
        frontend: &mut dyn Frontend,
    ) -> Result<Self, Failure> {
        let (attempts, retry_delay) =
            (model.settings.max_attempts.min(MAX_ATTEMPTS), model.settings.retry_delay);
        let chosen = settings.transcribe_endpoint.as_deref().map(route_at).transpose();
        let chosen = chosen.map_err(|cause| format!("--transcribe-endpoint: {cause}"))?;
        // A model file's own server would take long to start, and cannot be the chosen one.
        let client = match (&chosen, &model.settings.model_file) {
            (Some(_), Some(_)) => Err(String::new()),
            _ => model.client(frontend),
        };
        let own = client.and_then(|client| Ok((route_at(client.endpoint())?, client.auth_headers())));
        let (url, mut authorization) = match (chosen, own) {
            (None, own) => own?,
            (Some(url), Ok((own, key))) if url.origin() == own.origin() => (url, key),
            // Another server never gets the model's key.
            (Some(url), _) => {
                gate.permits(Effect::UsesNetwork)?;
                (url, Vec::new())
            }
        };
        if settings.transcribe_endpoint.is_some()
            && let Some(key) = &settings.transcribe_key
        {
            authorization = vec![("Authorization".into(), format!("Bearer {key}"))];
        }
        let usual = if url.host == "api.openai.com" { OPENAI_MODEL } else { "openai/whisper-large-v3" };
        let model = settings.transcribe_model.clone().unwrap_or_else(|| usual.into());
        Ok(Self { url, model, authorization, attempts, retry_delay, ffmpeg: settings.ffmpeg.clone() })
    }

    /// The text of one file, trying again when the server is busy.
    pub(super) fn send(&self, file: &Path, language: Option<&str>) -> Result<String, Failure> {
        let boundary = format!("rsagent{:016x}{:016x}", os::random(), os::random());
        let body = self.form(&boundary, file, language)?;
        let mut headers = self.authorization.clone();
        headers.push(("Content-Type".into(), format!("multipart/form-data; boundary={boundary}")));
        let (url, headers, body) = (&self.url, &headers, &body);
        let request = http::Request { method: "POST", url, headers, body, silence: SILENCE };
        let mut attempt = 1;
        loop {
            let wait = match self.attempt(&request) {
                Ok(text) => return Ok(text),
                Err(Setback { retry_after: Some(wait), .. }) if attempt < self.attempts => wait,
                Err(setback) => return Err(setback.failure),
            };
            if !os::cancel::sleep(wait.max(self.retry_delay.saturating_mul(attempt)).min(MAX_RETRY_DELAY)) {
                return Err(Failure::Cancelled);
            }
            attempt += 1;
        }
    }

    fn form(&self, boundary: &str, file: &Path, language: Option<&str>) -> Result<Vec<u8>, String> {
        let audio =
            std::fs::read(file).map_err(|error| format!("Cannot read {}: {error}.", file.display()))?;
        // Servers go by the name's ending, and the user's own name for the file is none of their business.
        let (extension, kind) = match audio[..] {
            [b'R', b'I', b'F', b'F', ..] => ("wav", "wav"),
            [b'O', b'g', b'g', b'S', ..] => ("ogg", "ogg"),
            [0x1A, 0x45, 0xDF, 0xA3, ..] => ("webm", "webm"),
            [_, _, _, _, b'f', b't', b'y', b'p', ..] => ("m4a", "mp4"),
            _ => ("mp3", "mpeg"),
        };
        let opening = format!("--{boundary}\r\nContent-Disposition: form-data; name=");
        let mut before = String::new();
        // That model ignores the usual field without a word.
        let language_field = if self.model.ends_with(OPENAI_MODEL) { "languages[]" } else { "language" };
        for (name, value) in
            [("model", Some(&*self.model)), ("response_format", Some("json")), (language_field, language)]
        {
            before.extend(value.map(|value| format!("{opening}\"{name}\"\r\n\r\n{value}\r\n")));
        }
        before += &format!(
            "{opening}\"file\"; filename=\"audio.{extension}\"\r\nContent-Type: audio/{kind}\r\n\r\n"
        );
        Ok([before.as_bytes(), &audio, format!("\r\n--{boundary}--\r\n").as_bytes()].concat())
    }

    fn attempt(&self, request: &http::Request) -> Result<String, Setback> {
        let broken = |error: http::Error| Setback {
            retry_after: matches!(error, http::Error::Dropped(_)).then_some(Duration::ZERO),
            failure: web::failure(error),
        };
        let mut response = http::send(request).map_err(broken)?;
        let body = response.read_all(MAX_REPLY_BYTES).map_err(broken)?;
        let (status, mut body) = (response.status, String::from_utf8_lossy(&body).trim().to_owned());
        let reply = serde_json::from_str::<Value>(&body);
        let is_plain = response.header("content-type").is_some_and(|kind| kind.starts_with("text/plain"));
        match (status, reply.as_ref().map(|reply| reply["text"].as_str())) {
            (200, Ok(Some(text))) => return Ok(text.trim().into()),
            (200, Err(_)) if is_plain => return Ok(body),
            _ => {}
        }
        // Some servers quote the key that they refuse.
        for key in self.authorization.iter().filter_map(|(_, value)| value.rsplit(' ').next()) {
            body = body.replace(key, "[key]");
        }
        let advice = match status {
            401 | 403 => "Check the key: --transcribe-endpoint takes its own from RSAGENT_TRANSCRIBE_KEY.",
            429 => "Try again later.",
            _ => "Check --transcribe-endpoint, which names a Whisper server, and RSAGENT_TRANSCRIBE_MODEL.",
        };
        let (host, port, said) = (&self.url.host, self.url.port, text::shorten(&body, 300));
        let wait = response.header("retry-after").and_then(|seconds| seconds.parse().ok()).unwrap_or(0);
        Err(Setback {
            failure: format!("{host}:{port} gave no transcript (HTTP {status}: {said}). {advice}").into(),
            retry_after: matches!(status, 408 | 429 | 500 | 502..=504).then(|| Duration::from_secs(wait)),
        })
    }
}
