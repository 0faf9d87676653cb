//! What an editor's menus choose: the mode and the model.

use serde_json::{Value, json};

use super::session::Session;
use super::wire::{Error, INVALID_PARAMS};
use crate::agent::commands;
use crate::event::Silent;
use crate::gate::Mode;

pub const MODE: &str = "mode";
const MODEL: &str = "model";
/// The model's value when routing chooses.
const ROUTED: &str = "auto";
const MAX_MODELS: usize = 1000;

/// Asks the endpoint once. One that is down or has no catalogue leaves only the models that we know of.
pub fn list_models(session: &mut Session) {
    let listed = session.agent.client(&mut Silent).and_then(|client| client.models()).unwrap_or_default();
    let usable = listed.iter().filter(|model| model.usable && model.id != ROUTED);
    session.models = usable.map(|model| model.id.clone()).take(MAX_MODELS).collect();
}

pub fn all(session: &Session) -> Value {
    let modes =
        Mode::ALL.map(|mode| json!({"value": mode.name(), "name": mode.name(), "description": mode.about()}));
    let routed = json!({"value": ROUTED, "name": ROUTED, "description": "chosen for each message"});
    let forced = session.agent.forced_model();
    let unlisted = forced.filter(|forced| !session.models.iter().any(|id| id == forced));
    let ids = session.models.iter().map(String::as_str).chain(unlisted);
    let models: Value = [routed].into_iter().chain(ids.map(|id| json!({"value": id, "name": id}))).collect();
    json!([
        select(MODE, "Mode", session.agent.mode().name(), modes.into_iter().collect()),
        select(MODEL, "Model", forced.unwrap_or(ROUTED), models),
    ])
}

fn select(id: &str, name: &str, current: &str, options: Value) -> Value {
    json!({"id": id, "name": name, "category": id, "type": "select", "currentValue": current, "options": options})
}

/// The modes again, for editors that came before config options.
pub fn modes(session: &Session) -> Value {
    let modes =
        Mode::ALL.map(|mode| json!({"id": mode.name(), "name": mode.name(), "description": mode.about()}));
    json!({"currentModeId": session.agent.mode().name(), "availableModes": modes.as_slice()})
}

/// After a slash command that has changed the mode or the model.
pub fn tell_changes(session: &mut Session, before: &Value) {
    let now = all(session);
    if now != *before {
        session.editor.update("current_mode_update", json!({"currentModeId": now[0]["currentValue"]}));
        session.editor.update("config_option_update", json!({"configOptions": now}));
    }
}

pub fn set(session: &mut Session, option: &str, value: &str) -> Result<(), Error> {
    let offered = all(session);
    let menu = offered.as_array().into_iter().flatten().filter(|menu| menu["id"] == option);
    if !menu.filter_map(|menu| menu["options"].as_array()).flatten().any(|choice| choice["value"] == value) {
        return Err(Error(INVALID_PARAMS, format!("{value} is not a choice for the option {option}")));
    }
    commands::run(&mut session.agent, &format!("/{option} {value}"), &[], &mut session.editor).transpose()?;
    Ok(())
}
