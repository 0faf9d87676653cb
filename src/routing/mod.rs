//! Which model answers a message, decided without a model call.

mod files;
mod keywords;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use files::Files;
use keywords::{FOLLOW_UP_MAX_WORDS, List};

use crate::event::{Event, Frontend};
use crate::message::Work;
use crate::text;
use crate::text::words::Words;

const FOLDER: &str = "LLMRoutingRules";
const FALLBACK_TIME: Duration = Duration::from_secs(3600);
/// Only this much of a message is looked at.
const MAX_MESSAGE_BYTES: usize = 16 << 10;

const PROFILES: [&str; 3] = ["code", "chat", "vision"];
const MODELS_ON_ALBERT: [&str; 3] = ["deepseek-v4-flash", "openweight-large", "gemma-4-31b-it"];
const CODE: usize = 0;
const CHAT: usize = 1;
const VISION: usize = 2;

/// In English, then in French.
type Phrase = [&'static str; 2];

#[derive(Clone, Copy)]
enum Language {
    English,
    French,
}

impl Language {
    fn say(self, phrase: Phrase) -> &'static str {
        phrase[self as usize]
    }

    /// The phrase, with `detail` in place of its `{}`.
    fn fill(self, phrase: Phrase, detail: &str) -> String {
        self.say(phrase).replace("{}", &text::shorten(detail, 200))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub model: Option<String>,
    pub code_model: Option<String>,
    pub chat_model: Option<String>,
    pub vision_model: Option<String>,
    pub no_route: bool,
    pub rules_folder: Option<PathBuf>,
    pub language: Option<String>,
    pub fallback_model: Option<String>,
    /// `OPENAI_MODEL`, which stands in for Albert's code and chat models.
    pub named_default: Option<String>,
}

/// What the choice depends on.
pub struct Turn<'a> {
    pub text: &'a str,
    pub has_image: bool,
    /// Something is attached, or there is no message yet.
    pub needs_code_model: bool,
    /// What the tools of the previous turn did.
    pub previous_work: &'a [Work],
    /// The endpoint is Albert, so its built-in model names apply.
    pub on_albert: bool,
}

pub struct Choice {
    /// `None` for the endpoint's default model.
    pub model: Option<String>,
    /// The profile and the reason in the user's language; `None` when there was nothing to choose from.
    pub notice: Option<String>,
}

struct Decision {
    /// `None` when a model was named directly.
    profile: Option<usize>,
    model: Option<String>,
    reason: String,
    /// Every message gets this model, so that saying why would be noise.
    is_foregone: bool,
}

pub struct Router {
    settings: Settings,
    language: Language,
    files: Files,
    /// Each model whose daily quota ran out, and when.
    exhausted: Vec<(String, Instant)>,
    looked_for_folder: bool,
}

impl Router {
    pub fn new(settings: Settings) -> Self {
        let is_french =
            settings.language.as_ref().is_some_and(|name| name.to_ascii_lowercase().starts_with("fr"));
        let language = if is_french { Language::French } else { Language::English };
        Self { settings, language, files: Files::default(), exhausted: Vec::new(), looked_for_folder: false }
    }

    /// The rules folder, whether or not it exists.
    pub fn folder(&self) -> PathBuf {
        let existing = |folder: PathBuf| folder.is_dir().then_some(folder);
        (self.settings.rules_folder.clone())
            .or_else(|| existing(FOLDER.into()))
            .or_else(|| existing(std::env::current_exe().ok()?.with_file_name(FOLDER)))
            .unwrap_or_else(|| FOLDER.into())
    }

    /// Forces one model, as `--model` does; `None` routes again.
    pub fn force(&mut self, model: Option<String>) {
        self.settings.model = model;
    }

    pub fn forced(&self) -> Option<&str> {
        self.settings.model.as_deref()
    }

    /// Reloads changed files first. `usable` is asked only about a chat model that would be chosen.
    pub fn choose(
        &mut self,
        turn: &Turn,
        usable: &mut dyn FnMut(&str) -> bool,
        frontend: &mut dyn Frontend,
    ) -> Choice {
        self.refresh(frontend);
        let mut decision = self.decide(turn);
        if let (Some(CHAT), Some(chat)) = (decision.profile, &decision.model)
            && !usable(chat)
        {
            decision = self.by_profile(CODE, turn, ["{} is not available", "{} n'est pas disponible"], chat);
        }
        if let Some(spent) = &decision.model
            && let Some(fallback) = self.stand_in(spent, turn.on_albert)
        {
            let reason = ["the daily quota of {} is used up", "le quota quotidien de {} est épuisé"];
            decision = self.by_name(&fallback, reason, spent);
        }
        Choice { notice: (!decision.is_foregone).then(|| self.describe(&decision)), model: decision.model }
    }

    /// The model that takes the place of one whose daily quota is used up.
    pub fn stand_in(&self, model: &str, on_albert: bool) -> Option<String> {
        if self.is_exhausted(model) { self.fallback_model(on_albert) } else { None }
    }

    fn refresh(&mut self, frontend: &mut dyn Frontend) {
        let folder = self.folder();
        let mut warnings = self.files.refresh(&folder, self.language);
        let is_first_look = !std::mem::replace(&mut self.looked_for_folder, true);
        if is_first_look && self.settings.rules_folder.is_some() && !folder.is_dir() {
            let missing = [
                "There is no rules folder {}; --init-routing makes it.",
                "Le dossier de règles {} n'existe pas ; --init-routing le crée.",
            ];
            warnings.push(self.language.fill(missing, &folder.to_string_lossy()));
        }
        warnings.iter().for_each(|warning| frontend.show(Event::Warning(warning)));
    }

    /// The first test that holds decides.
    fn decide(&self, turn: &Turn) -> Decision {
        let foregone = |decision| Decision { is_foregone: true, ..decision };
        if let Some(model) = &self.settings.model {
            return foregone(self.by_name(model, ["forced by --model", "imposé par --model"], ""));
        }
        if turn.has_image {
            let reason = ["the message has an image", "le message contient une image"];
            let decision = self.by_profile(VISION, turn, reason, "");
            return Decision { is_foregone: decision.profile != Some(VISION), ..decision };
        }
        if self.settings.no_route {
            return foregone(self.by_profile(CODE, turn, ["routing is off", "le routage est désactivé"], ""));
        }
        let message = text::head(turn.text, MAX_MESSAGE_BYTES);
        let word_count =
            message.split_whitespace().filter(|word| word.contains(char::is_alphanumeric)).count();
        let words = Words::new(message);
        if let Some(rule) = self.files.rules.iter().find(|rule| rule.matches(&words, word_count)) {
            let reason = ["rule \"{}\"", "règle « {} »"];
            return match PROFILES.iter().position(|profile| profile.eq_ignore_ascii_case(&rule.target)) {
                Some(profile) => self.by_profile(profile, turn, reason, &rule.name),
                None => self.by_name(&rule.target, reason, &rule.name),
            };
        }
        let chat = self.model_of(CHAT, turn.on_albert);
        if chat.is_none() || chat == self.model_of(CODE, turn.on_albert) {
            let reason = ["there is no separate chat model", "il n'y a pas de modèle de discussion distinct"];
            return foregone(self.by_profile(CODE, turn, reason, ""));
        }
        let (profile, reason, detail) = self.by_keywords(message, word_count, turn);
        self.by_profile(profile, turn, reason, &detail)
    }

    fn by_keywords(&self, message: &str, word_count: usize, turn: &Turn) -> (usize, Phrase, String) {
        let (keywords, prose) = (&self.files.keywords, keywords::without_addresses(message));
        let words = Words::new(&prose);
        let find = |lists: &[List]| keywords.find(lists, &words);
        let is_short = word_count <= keywords.follow_up_max_words.unwrap_or(FOLLOW_UP_MAX_WORDS);
        let mut tools = turn.previous_work.iter().filter(|&&work| work != Work::Setup).peekable();
        if is_short && tools.peek().is_some() && find(&[List::FollowUpStarters]).is_some() {
            if tools.all(|&work| work == Work::Browsing) {
                (CHAT, ["follow-up to a web search", "suite d'une recherche web"], String::new())
            } else {
                (CODE, ["follow-up to work with tools", "suite d'un travail avec des outils"], String::new())
            }
        } else if message.contains('`') || message.contains("[Attached") || turn.needs_code_model {
            (CODE, ["code or an attachment", "du code ou une pièce jointe"], String::new())
        } else if let Some(file) = keywords.find_file(&prose) {
            (CODE, ["file \"{}\"", "fichier « {} »"], file.into())
        } else if let Some(word) = find(&[List::ActionWords]) {
            (CODE, ["action word \"{}\"", "mot d'action « {} »"], word)
        } else if let Some(word) = find(&[List::WebWords, List::WebStems, List::WebPhrases]) {
            (CHAT, ["web word \"{}\"", "mot du web « {} »"], word)
        } else if let Some(word) = find(&[List::CodeWords, List::CodeStems]) {
            (CODE, ["code word \"{}\"", "mot de code « {} »"], word)
        } else {
            (CHAT, ["no sign of code", "aucun signe de code"], String::new())
        }
    }

    /// A profile without a model yields to the code profile.
    fn by_profile(&self, profile: usize, turn: &Turn, reason: Phrase, detail: &str) -> Decision {
        let mut reason = self.language.fill(reason, detail);
        let (mut profile, mut model) = (profile, self.model_of(profile, turn.on_albert));
        if model.is_none() && profile != CODE {
            let unnamed = [", but no {} model is named", ", mais aucun modèle {} n'est nommé"];
            reason += &self.language.fill(unnamed, PROFILES[profile]);
            (profile, model) = (CODE, self.model_of(CODE, turn.on_albert));
        }
        Decision { profile: Some(profile), model, reason, is_foregone: false }
    }

    fn by_name(&self, model: &str, reason: Phrase, detail: &str) -> Decision {
        let reason = self.language.fill(reason, detail);
        Decision { profile: None, model: Some(model.into()), reason, is_foregone: false }
    }

    fn model_of(&self, profile: usize, on_albert: bool) -> Option<String> {
        let Settings { code_model, chat_model, vision_model, .. } = &self.settings;
        ([code_model, chat_model, vision_model][profile].clone())
            .or_else(|| self.files.models[profile].clone())
            .or_else(|| self.settings.named_default.clone().filter(|_| on_albert && profile != VISION))
            .or_else(|| on_albert.then(|| MODELS_ON_ALBERT[profile].into()))
    }

    fn describe(&self, decision: &Decision) -> String {
        let default = ["the endpoint's default model", "le modèle par défaut du serveur"];
        let model = decision.model.as_deref().unwrap_or(self.language.say(default));
        let profile = decision.profile.map_or(String::new(), |profile| format!("{} → ", PROFILES[profile]));
        format!("{} {profile}{model} ({})", self.language.say(["Routing:", "Routage :"]), decision.reason)
    }

    fn is_exhausted(&self, model: &str) -> bool {
        self.exhausted.iter().any(|(spent, since)| spent == model && since.elapsed() < FALLBACK_TIME)
    }

    fn fallback_model(&self, on_albert: bool) -> Option<String> {
        let named =
            self.settings.fallback_model.clone().or_else(|| self.model_of(CODE, true).filter(|_| on_albert));
        named.filter(|model| !is_off(model) && !self.is_exhausted(model))
    }

    /// After a daily-quota refusal of `model`: the model to use for the next hour, if any.
    pub fn fall_back(&mut self, model: &str, on_albert: bool) -> Option<String> {
        self.exhausted.push((model.into(), Instant::now()));
        self.fallback_model(on_albert)
    }

    /// For `--explain-routing`.
    pub fn explain(&mut self, turn: &Turn, frontend: &mut dyn Frontend) -> String {
        self.refresh(frontend);
        self.describe(&self.decide(turn))
    }

    /// For `--init-routing`: writes the files that are missing and says which.
    pub fn write_defaults(&self) -> Result<String, String> {
        let folder = self.folder();
        let shown = folder.display();
        let written =
            files::write_missing(&folder).map_err(|error| format!("cannot write in {shown}: {error}"))?;
        let outcome = match written.is_empty() {
            true => ["every file is already there", "tous les fichiers existent déjà"],
            false => ["wrote {}", "fichiers écrits : {}"],
        };
        Ok(format!("{shown}: {}.", self.language.fill(outcome, &written.join(", "))))
    }
}

pub fn is_off(value: &str) -> bool {
    ["off", "0", "false", "no", "none"].iter().any(|word| value.eq_ignore_ascii_case(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn router(named_default: Option<String>) -> Router {
        Router::new(Settings { named_default, ..Settings::default() })
    }

    fn decide(router: &Router, text: &str, previous_work: &[Work]) -> Option<String> {
        router
            .decide(&Turn { needs_code_model: false, text, has_image: false, previous_work, on_albert: true })
            .model
    }

    #[test]
    fn albert_has_its_own_models_and_falls_back_to_the_code_one() {
        assert_eq!(decide(&router(Some("mine".into())), "Bonjour", &[]).unwrap(), "mine");
        let mut router = router(None);
        assert_eq!(decide(&router, "Bonjour", &[]).unwrap(), "openweight-large");
        assert_eq!(decide(&router, "Corrige le bogue", &[]).unwrap(), "deepseek-v4-flash");
        assert_eq!(router.fall_back("openweight-large", true).unwrap(), "deepseek-v4-flash");
        assert_eq!(router.fall_back("deepseek-v4-flash", true), None);
    }

    #[test]
    fn a_follow_up_stays_with_the_kind_of_work_before_it() {
        let router = router(None);
        let tools = [Work::Setup, Work::Browsing, Work::Browsing, Work::Shell];
        assert_eq!(decide(&router, "Et pour Python ?", &tools[..3]).unwrap(), "openweight-large");
        assert_eq!(decide(&router, "Oui, vas-y", &tools).unwrap(), "deepseek-v4-flash");
        assert_eq!(decide(&router, "Qui était Molière ?", &tools).unwrap(), "openweight-large");
    }
}
