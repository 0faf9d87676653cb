//! Which model answers a message, decided without a model call.

use std::path::PathBuf;

use crate::event::Frontend;

/// From the flags. This module reads its own variables.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub model: Option<String>,
    pub code_model: Option<String>,
    pub chat_model: Option<String>,
    pub vision_model: Option<String>,
    pub no_route: bool,
    pub rules_folder: Option<PathBuf>,
    pub language: Option<String>,
}

/// What the choice depends on.
pub struct Turn<'a> {
    pub text: &'a str,
    pub has_image: bool,
    /// The tools that the previous turn used.
    pub previous_tools: &'a [String],
    /// The endpoint is Albert, so its built-in model names apply.
    pub on_albert: bool,
}

pub struct Choice {
    /// `None` for the endpoint's default model.
    pub model: Option<String>,
    /// The profile and the reason in the user's language; `None` when there was nothing to choose from.
    pub notice: Option<String>,
}

pub struct Router {
    settings: Settings,
}

impl Router {
    pub fn new(settings: Settings) -> Self {
        Self { settings }
    }

    /// The rules folder, whether or not it exists.
    pub fn folder(&self) -> PathBuf {
        "LLMRoutingRules".into()
    }

    /// Forces one model, as `--model` does; `None` routes again.
    pub fn force(&mut self, model: Option<String>) {
        self.settings.model = model;
    }

    /// Reloads changed files first. `usable` is asked only about a chat model that would be chosen.
    pub fn choose(
        &mut self,
        _turn: &Turn,
        _usable: &mut dyn FnMut(&str) -> bool,
        _frontend: &mut dyn Frontend,
    ) -> Choice {
        Choice { model: self.settings.model.clone(), notice: None }
    }

    /// After a daily-quota refusal of `model`: the model to use for the next hour, if any.
    pub fn fall_back(&mut self, _model: &str, _on_albert: bool) -> Option<String> {
        None
    }

    /// For `--explain-routing`.
    pub fn explain(&mut self, _turn: &Turn, _frontend: &mut dyn Frontend) -> String {
        todo!()
    }

    /// For `--init-routing`: writes the files that are missing and says which.
    pub fn write_defaults(&self) -> Result<String, String> {
        todo!()
    }
}
