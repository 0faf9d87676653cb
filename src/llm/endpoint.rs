//! Which server to talk to, and with which key.

use std::time::Duration;

use serde_json::Value;

use super::secrets::Secrets;
use super::{Provider, Settings, items};
use crate::formats::url::{Url, split_credentials};
use crate::os::http::{self, Error, Response};
use crate::os::{self, cancel};

const ENDPOINT_KEY: &str = "RSAGENT_ENDPOINT_KEY";
const OPENAI_KEY: &str = "OPENAI_API_KEY";
/// Those whose key alone is enough to start, in the order that they are tried: the host, its path, the variable.
const PROVIDERS: [(Provider, &str, &str, &str); 4] = [
    (Provider::Albert, "albert.api.etalab.gouv.fr", "/v1", "ALBERT_API_KEY"),
    (Provider::OpenAi, "api.openai.com", "/v1", OPENAI_KEY),
    (Provider::Anthropic, "api.anthropic.com", "/v1", "ANTHROPIC_API_KEY"),
    (Provider::OpenRouter, "openrouter.ai", "/api/v1", "OPENROUTER_API_KEY"),
];

/// Ollama, llama.cpp, LM Studio and vLLM.
const LOCAL_PORTS: &str = "11434,8080,1234,8000";
const PORT_LIMIT: Duration = Duration::from_secs(1);
pub const MAX_DOCUMENT_BYTES: usize = 16 << 20;

const NO_MODEL: &str = "no model was found. Any one of these gives one:
  start Ollama, llama.cpp, LM Studio or vLLM on this machine
  rsagent --model FILE.gguf      runs that file with llama-server
  rsagent --endpoint URL         any OpenAI-compatible server (key: RSAGENT_ENDPOINT_KEY)
  set OPENAI_API_KEY, ANTHROPIC_API_KEY, OPENROUTER_API_KEY or ALBERT_API_KEY
See `rsagent --doc models`.";

pub struct Endpoint {
    pub base: String,
    /// The address as it was given.
    pub url: Url,
    /// The given base, while our guess that it lacks `/v1` is unconfirmed.
    unversioned: Option<String>,
    pub authorization: Option<String>,
    /// Where the key came from, or where to put one.
    pub key_variable: &'static str,
    pub secrets: Secrets,
    pub has_answered: bool,
}

impl Endpoint {
    pub fn find(settings: &Settings) -> Result<Self, String> {
        let (given, openai_base) = (settings.endpoint.as_deref(), settings.openai_base.as_deref());
        let is_set = |variable: &str| os::variable(variable).is_some();
        let Some(mut endpoint) = Self::configured(given, openai_base, &is_set)? else {
            let ports = settings.local_ports.as_deref().unwrap_or(LOCAL_PORTS);
            return Self::search_loopback(ports).ok_or_else(|| NO_MODEL.into());
        };
        let variable = settings.key_variable.unwrap_or(endpoint.key_variable);
        endpoint.key_variable = variable;
        if endpoint.authorization.is_none()
            && let Some(key) = os::variable(variable)
        {
            if !key.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
                return Err(format!("{variable} holds a character that no key has; copy the key again"));
            }
            endpoint.authorization = Some(format!("Bearer {key}"));
        }
        Ok(endpoint)
    }

    fn configured(
        given: Option<&str>,
        openai_base: Option<&str>,
        is_set: &dyn Fn(&str) -> bool,
    ) -> Result<Option<Self>, String> {
        let (endpoint, key_variable) = if let Some(address) = given {
            let endpoint = Self::at(address)?;
            let may_have_own_key = endpoint.url.https && !is_set(ENDPOINT_KEY);
            let own = PROVIDERS.iter().find(|(_, host, ..)| may_have_own_key && *host == endpoint.url.host);
            (endpoint, own.map_or(ENDPOINT_KEY, |(.., key)| key))
        } else if let Some(address) = openai_base {
            (Self::at(address)?, OPENAI_KEY)
        } else if let Some((_, host, path, key)) = PROVIDERS.iter().find(|(.., key)| is_set(key)) {
            (Self::at(&format!("{host}{path}"))?, *key)
        } else {
            return Ok(None);
        };
        Ok(Some(Self { key_variable, ..endpoint }))
    }

    /// The first server that has a model, else the first that is a model server at all.
    fn search_loopback(ports: &str) -> Option<Self> {
        let mut empty_server = None;
        for port in ports.split(',').filter_map(|port| port.trim().parse::<u16>().ok()) {
            let Ok(mut endpoint) = Self::at(&format!("localhost:{port}/v1")) else { continue };
            let list = endpoint.get("/v1/models", PORT_LIMIT);
            let is_loading = list["error"]["message"] == "Loading model";
            if is_loading || items(&list["data"]).iter().any(|model| model["id"].is_string()) {
                return Some(endpoint);
            }
            if list["object"] == "list" {
                empty_server.get_or_insert(endpoint);
            }
        }
        empty_server
    }

    /// Takes an address with or without its scheme, `/v1` or `/chat/completions`.
    pub fn at(address: &str) -> Result<Self, String> {
        let (address, credentials) = split_credentials(address.trim());
        let url = if address.contains("://") {
            Url::parse(&address)?
        } else {
            let url = Url::parse(&format!("https://{address}"))?;
            let is_public = url.port == 443 && !url.is_loopback();
            if is_public { url } else { Url::parse(&format!("http://{address}"))? }
        };
        let path = url.path().trim_end_matches('/');
        let whole_route = path.strip_suffix("/chat/completions");
        let given = format!("{}{}", url.origin(), whole_route.unwrap_or(path));
        let is_version = |segment: &str| matches!(segment.as_bytes(), [b'v', b'0'..=b'9', ..]);
        let (base, unversioned) = match whole_route.is_some() || path.split('/').any(is_version) {
            true => (given, None),
            false => (format!("{given}/v1"), Some(given)),
        };
        let authorization = credentials.as_deref().map(http::basic_authorization);
        let encoded = authorization.iter().map(|value| value.trim_start_matches("Basic ").into());
        let password = credentials.iter().filter_map(|pair| Some(pair.split_once(':')?.1.into()));
        let secrets = Secrets::with(encoded.chain(password).collect());
        Ok(Self {
            base,
            url,
            unversioned,
            authorization,
            key_variable: ENDPOINT_KEY,
            secrets,
            has_answered: false,
        })
    }

    pub fn provider(&self) -> Provider {
        PROVIDERS.iter().find(|(_, host, ..)| *host == self.url.host).map_or(Provider::Other, |row| row.0)
    }

    pub fn auth_headers(&self) -> Vec<(String, String)> {
        self.authorization.iter().map(|value| ("Authorization".into(), value.clone())).collect()
    }

    /// Asks a route under the base: a POST when there is a body.
    pub fn send(&mut self, route: &str, body: &[u8], silence: Duration) -> Result<Response, Error> {
        // Azure wants its `api-version` on every route.
        let route = format!("{route}{}", &self.url.target[self.url.path().len()..]);
        let response = self.send_to(&format!("{}{route}", self.base), body, silence)?;
        if response.status == 200 {
            self.unversioned = None;
        }
        if let (404 | 405, Some(given)) = (response.status, self.unversioned.clone())
            && let Ok(second) = self.send_to(&format!("{given}{route}"), body, silence)
            && !matches!(second.status, 404 | 405)
            && !second.header("content-type").is_some_and(|kind| kind.contains("html"))
        {
            (self.base, self.unversioned) = (given, None);
            return Ok(second);
        }
        Ok(response)
    }

    /// Asks a route of the server's own, beside `/v1`.
    pub fn send_own(&mut self, route: &str, body: &[u8], silence: Duration) -> Result<Response, Error> {
        let root = self.base.strip_suffix("/v1").unwrap_or(&self.base);
        self.send_to(&format!("{root}{route}"), body, silence)
    }

    /// The status and JSON of such a route, if it answers within `limit`.
    pub fn ask(&mut self, route: &str, body: Option<Value>, limit: Duration) -> Option<(u16, Value)> {
        let body = body.map(|body| body.to_string()).unwrap_or_default();
        cancel::within(limit, || {
            let mut response = self.send_own(route, body.as_bytes(), Duration::MAX).ok()?;
            let bytes = response.read_all(MAX_DOCUMENT_BYTES).ok()?;
            Some((response.status, serde_json::from_slice(&bytes).unwrap_or_default()))
        })
    }

    /// The JSON alone, or null.
    pub fn get(&mut self, route: &str, limit: Duration) -> Value {
        self.ask(route, None, limit).unwrap_or_default().1
    }

    fn send_to(&mut self, address: &str, body: &[u8], silence: Duration) -> Result<Response, Error> {
        let url = Url::parse(address).map_err(Error::Failed)?;
        let mut headers = self.auth_headers();
        if !body.is_empty() {
            headers.push(("Content-Type".into(), "application/json".into()));
        }
        // Anthropic's catalogue belongs to its own API, which has other headers.
        if body.is_empty() && self.provider() == Provider::Anthropic {
            let key = self.authorization.iter().filter_map(|value| value.strip_prefix("Bearer "));
            headers = key.map(|key| ("X-Api-Key".into(), key.into())).collect();
            headers.push(("Anthropic-Version".into(), "2023-06-01".into()));
        }
        let method = if body.is_empty() { "GET" } else { "POST" };
        let response =
            http::send_repeatable(&http::Request { method, url: &url, headers: &headers, body, silence })?;
        self.has_answered = true;
        Ok(response)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_write_an_address_gives_its_base() {
        for (given, base) in [
            ("api.openai.com", "https://api.openai.com/v1"),
            ("localhost:11434", "http://localhost:11434/v1"),
            ("box:8000/v1/", "http://box:8000/v1"),
            ("https://me:word@a.org/compatible-mode/v1", "https://a.org/compatible-mode/v1"),
            ("https://a.org/v1beta/openai/", "https://a.org/v1beta/openai"),
            ("https://a.org/api/chat/completions?api-version=1", "https://a.org/api"),
        ] {
            assert_eq!(Endpoint::at(given).unwrap().base, base);
        }
    }

    #[test]
    fn a_providers_key_goes_only_to_that_provider() {
        let all = "ALBERT_API_KEY OPENAI_API_KEY ANTHROPIC_API_KEY OPENROUTER_API_KEY";
        let both = "OPENAI_API_KEY RSAGENT_ENDPOINT_KEY";
        for (given, set, base, key) in [
            (None, all, "https://albert.api.etalab.gouv.fr/v1", "ALBERT_API_KEY"),
            (None, "OPENAI_API_KEY", "https://api.openai.com/v1", OPENAI_KEY),
            (None, "ANTHROPIC_API_KEY", "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
            (None, "OPENROUTER_API_KEY", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
            (None, "OPENAI_BASE_URL ALBERT_API_KEY", "https://base.test/v1", OPENAI_KEY),
            (Some("openrouter.ai/api"), all, "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
            (Some("api.openai.com"), all, "https://api.openai.com/v1", OPENAI_KEY),
            (Some("api.openai.com"), both, "https://api.openai.com/v1", ENDPOINT_KEY),
            (Some("http://api.openai.com"), all, "http://api.openai.com/v1", ENDPOINT_KEY),
            (Some("api.openai.com.a.test"), all, "https://api.openai.com.a.test/v1", ENDPOINT_KEY),
            (Some("https://a.test"), all, "https://a.test/v1", ENDPOINT_KEY),
        ] {
            let openai_base = set.contains("OPENAI_BASE_URL").then_some("base.test");
            let endpoint =
                Endpoint::configured(given, openai_base, &|name| set.contains(name)).unwrap().unwrap();
            assert_eq!((endpoint.base.as_str(), endpoint.key_variable), (base, key));
        }
    }
}
