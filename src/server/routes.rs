//! The table of routes, and what each does on its connection's thread.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde_json::{Value, json};

use super::connection::{Connection, PLAIN_TEXT, Refusal};
use super::errands::Errand;
use super::http::{self, Field};
use super::hub::{Feed, Job, Replay};
use super::recordings::{self, Recording};
use super::{Server, guard, history, pages};
use crate::agent::commands::back::Direction;
use crate::agent::{self, Task};
use crate::event::Consent;
use crate::gate::Mode;
use crate::message::Image;
use crate::skills::Skill;
use crate::{memory, skills};

const MAX_PROMPT_BYTES: usize = 1 << 20;
const MAX_CONFIRM_BYTES: usize = 64 << 10;
/// A quiet stream gets a comment this often, which finds a vanished client and keeps a proxy from hanging up.
const HEARTBEAT: Duration = Duration::from_secs(10);

enum Response {
    Json(Value),
    Text(&'static str),
    /// The handler has sent frames.
    Streamed,
}

const OK: Response = Response::Text("ok");

type Handled = Result<Response, Refusal>;
type Handler = fn(&Server, &mut Connection) -> Handled;

/// The methods, the path under `/api/` with `*` for a recording's id, and the handler. The first match wins.
const ROUTES: &[(&str, &str, Handler)] = &[
    ("GET, POST", "chat", chat),
    ("POST", "confirm", confirm),
    ("POST", "cancel", cancel),
    ("GET, HEAD", "health", health),
    ("GET", "skills", skills),
    ("GET", "history", history),
    ("GET", "events", events),
    ("POST", "message", message),
    ("GET, POST", "conversations", conversations),
    ("GET", "stored", |server, connection| errand(server, connection, Errand::ListStored)),
    ("POST", "resume", resume),
    ("GET", "tasks", |server, connection| errand(server, connection, Errand::ListTasks)),
    ("GET", "diff", diff),
    ("POST", "undo", |server, connection| cross(server, connection, Direction::Undo)),
    ("POST", "redo", |server, connection| cross(server, connection, Direction::Redo)),
    ("POST", "mode", mode),
    ("GET", "commands", commands),
    ("POST", "command", command),
    ("POST", "audio/start", start_recording),
    ("POST", "audio/*", append_audio),
    ("POST", "audio/*/transcribe", transcribe),
];

pub fn answer(server: &Server, connection: &mut Connection) -> Result<(), Refusal> {
    connection.read_head()?;
    let head = &connection.head;
    guard::check_origin(head, server.settings.is_loopback())?;
    // A browser cannot send a key for a page's own files, and they hold nothing of the user's.
    if let Some((content_type, text)) = server.settings.page.and_then(|page| pages::file(page, &head.path)) {
        check_method(connection, "GET, HEAD")?;
        connection.respond(content_type, &text);
        return Ok(());
    }
    guard::check_key(head, server.settings.key.as_deref())?;
    let segments: Vec<&str> = head.path.strip_prefix("/api/").unwrap_or_default().split('/').collect();
    let matches = |pattern: &str| {
        pattern.split('/').count() == segments.len()
            && pattern.split('/').zip(&segments).all(|(wanted, &segment)| wanted == "*" || wanted == segment)
    };
    let Some(&(methods, _, handle)) = ROUTES.iter().find(|(_, pattern, _)| matches(pattern)) else {
        return Err(Refusal::new(404, "There is no such route. `rsagent --doc api` lists them."));
    };
    check_method(connection, methods)?;
    match handle(server, connection)? {
        Response::Json(value) => connection.respond("application/json", &value.to_string()),
        Response::Text(text) => connection.respond(PLAIN_TEXT, text),
        Response::Streamed => {}
    }
    Ok(())
}

fn check_method(connection: &mut Connection, methods: &'static str) -> Result<(), Refusal> {
    connection.allowed_methods = methods;
    if methods.split(", ").any(|method| method == connection.head.method) {
        return Ok(());
    }
    Err(Refusal(405, format!("This route takes {methods}.")))
}

fn checked_session(name: Option<&str>) -> Result<&str, Refusal> {
    let name = name.unwrap_or_default();
    if name.is_empty() || memory::is_id(name) {
        return Ok(name);
    }
    Err(Refusal::bad_request("A session's name is up to 64 letters, digits, `_` and `-`."))
}

fn chat(server: &Server, connection: &mut Connection) -> Handled {
    guard::check_not_a_link(&connection.head)?;
    let fields = if connection.head.method == "POST" { read_form(connection)? } else { Vec::new() };
    let parameter = |name: &str| {
        let field = fields.iter().find(|field| field.name == name);
        field.map(Field::text).or_else(|| connection.head.parameter(name).map(String::from))
    };
    let text = parameter("prompt").filter(|text| !text.trim().is_empty());
    let text = text.ok_or_else(|| Refusal::bad_request("Missing `prompt`: say what the agent should do."))?;
    if text.len() > MAX_PROMPT_BYTES {
        let advice = "Save it in the project and name it as @file.";
        return Err(Refusal(413, format!("The prompt is over {} MiB. {advice}", MAX_PROMPT_BYTES >> 20)));
    }
    let session = checked_session(parameter("session").as_deref())?.to_owned();
    let with_details = parameter("details").is_some_and(|value| value == "true");
    let mut task = Task { text, ..Task::default() };
    // A form whose file input was left alone has an empty `image`.
    for field in fields.into_iter().filter(|field| field.name == "image" && !field.content.is_empty()) {
        let status = if field.content.len() > Image::MAX_BYTES { 413 } else { 415 };
        let image = Image::from_bytes(&field.content);
        task.images.push(image.map_err(|cause| Refusal(status, format!("Cannot attach it: {cause}.")))?);
    }
    run(server, connection, Job::Chat { session, task }, with_details)
}

fn read_form(connection: &mut Connection) -> Result<Vec<Field>, Refusal> {
    let content_type = connection.head.header("content-type").unwrap_or_default().to_owned();
    if ![http::MULTIPART, http::URL_ENCODED].contains(&&*http::media_type(&content_type)) {
        return Err(Refusal(415, format!("Send a form: {} with a `prompt` field.", http::MULTIPART)));
    }
    let too_large = format!("The form is too large: an image may have {} MiB.", Image::MAX_BYTES >> 20);
    let body = connection.read_body(Image::MAX_BYTES + 2 * MAX_PROMPT_BYTES, &too_large)?;
    http::form_fields(&content_type, &body).map_err(Refusal::bad_request)
}

fn run(server: &Server, connection: &Connection, job: Job, with_details: bool) -> Handled {
    let feed = server.hub.submit(job)?;
    connection.socket.carries_task.store(true, Relaxed);
    connection.begin_stream();
    follow(connection, &feed, 0, with_details);
    Ok(Response::Streamed)
}

/// Streams a feed to its end. The job goes on if the client leaves: it may still confirm, or come back.
fn follow(connection: &Connection, feed: &Feed, mut position: usize, with_details: bool) {
    let socket = connection.socket.stream.try_clone().map(Arc::new);
    if let Ok(socket) = &socket {
        feed.attach(socket);
    }
    loop {
        let before = position;
        let (events, ended) = feed.read(&mut position, with_details, HEARTBEAT);
        let text = if position == before && !ended { ": waiting\n\n" } else { &events };
        if !text.is_empty() && !connection.stream(text) {
            return;
        }
        if ended {
            connection.stream("");
            return;
        }
    }
}

fn confirm(server: &Server, connection: &mut Connection) -> Handled {
    let body = connection.read_body(MAX_CONFIRM_BYTES, "The body should be just `true` or `false`.")?;
    let head = &connection.head;
    let consent = match (crate::text::decode(&body).trim(), head.parameter("always")) {
        ("true", Some("true")) => Consent::Always,
        ("true", _) => Consent::Yes,
        _ => Consent::No(head.parameter("reason").unwrap_or_default().trim().into()),
    };
    server.hub.answer(head.parameter("id"), consent).map(|()| OK)
}

fn cancel(server: &Server, connection: &mut Connection) -> Handled {
    server.hub.cancel(connection.head.parameter("session")).map(|()| OK)
}

fn read_text(connection: &mut Connection) -> Result<String, Refusal> {
    let body = connection.read_body(MAX_PROMPT_BYTES, "The message is over 1 MiB.")?;
    let text = crate::text::decode(&body).trim().replace("\r\n", "\n");
    if text.is_empty() {
        return Err(Refusal::bad_request("The body is empty: it is the message."));
    }
    Ok(text)
}

fn message(server: &Server, connection: &mut Connection) -> Handled {
    let text = read_text(connection)?;
    server.hub.add_message(checked_session(connection.head.parameter("session"))?, text).map(|()| OK)
}

/// A POST renames a conversation, or opens or closes its tab.
fn conversations(server: &Server, connection: &mut Connection) -> Handled {
    let head = &connection.head;
    let open = head.parameter("open").map(|value| value == "true");
    if head.method == "POST" {
        let name = checked_session(head.parameter("session"))?;
        server.hub.with_sessions(|sessions| {
            head.parameter("title").inspect(|title| sessions.rename(name, title));
            open.inspect(|is_open| sessions.set_tab(name, *is_open));
        });
    }
    Ok(Response::Json(server.hub.overview(head.method == "POST" || open == Some(true))))
}

fn errand(server: &Server, connection: &Connection, errand: Errand) -> Handled {
    let is_for_main = matches!(errand, Errand::ListStored | Errand::Resume(_));
    let session =
        if is_for_main { "" } else { checked_session(connection.head.parameter("session"))? }.into();
    let (feed, mut position) = (server.hub.submit(Job::Errand { session, errand })?, 0);
    loop {
        if let Some(mut last) = history::frames(&feed.read(&mut position, false, HEARTBEAT).0).last() {
            let value = Response::Json(last["value"].take());
            return last["message"].as_str().map_or(Ok(value), |message| Err(Refusal::new(422, message)));
        }
    }
}

fn resume(server: &Server, connection: &mut Connection) -> Handled {
    let id = connection.head.parameter("id").filter(|id| !id.is_empty());
    let id = id.ok_or_else(|| Refusal::bad_request("Missing `id`: GET /api/stored lists them."))?;
    errand(server, connection, Errand::Resume(id.into()))
}

fn named_task(connection: &Connection) -> Result<Option<u64>, Refusal> {
    let task = connection.head.parameter("task").map(str::parse).transpose();
    task.map_err(|_| Refusal::bad_request("`task` is an id that GET /api/tasks lists."))
}

fn diff(server: &Server, connection: &mut Connection) -> Handled {
    errand(server, connection, Errand::Diff(named_task(connection)?))
}

fn cross(server: &Server, connection: &Connection, direction: Direction) -> Handled {
    let is_forced = connection.head.parameter("force") == Some("true");
    errand(server, connection, Errand::Undo { task: named_task(connection)?, is_forced, direction })
}

fn mode(server: &Server, connection: &mut Connection) -> Handled {
    let mode = connection.head.parameter("name").and_then(Mode::named);
    let mode = mode.ok_or_else(|| Refusal::bad_request("The modes are ask, auto and plan."))?;
    errand(server, connection, Errand::Command(format!("/mode {}", mode.name()))).map(|_| OK)
}

fn command(server: &Server, connection: &mut Connection) -> Handled {
    let line = read_text(connection)?;
    errand(server, connection, Errand::Command(line))
}

/// The user's own, and with `all=true` the built-in ones before them.
fn commands(server: &Server, connection: &mut Connection) -> Handled {
    let mut rows = Vec::new();
    if connection.head.parameter("all") == Some("true") {
        let built_in = agent::commands::built_in().into_iter();
        rows.extend(built_in.map(|row| json!({"name": row.name, "usage": row.usage, "about": row.about})));
    }
    let own = skills::commands(&server.gate.root);
    rows.extend(own.iter().map(|command| json!({"name": command.name, "about": command.about})));
    Ok(Response::Json(rows.into()))
}

fn health(server: &Server, _: &mut Connection) -> Handled {
    let gate = &server.gate;
    let modes = [
        ("yes", gate.yes),
        ("dry-run", gate.dry_run),
        ("read-only", gate.read_only),
        ("offline", gate.offline),
    ];
    Ok(Response::Json(json!({
        "status": "ok",
        "version": env!("CARGO_PKG_VERSION"),
        "busy": server.hub.is_busy(),
        "folder": gate.root.to_string_lossy(),
        "modes": modes.iter().filter(|(_, is_on)| *is_on).map(|(name, _)| *name).collect::<Vec<_>>(),
    })))
}

fn skills(server: &Server, _: &mut Connection) -> Handled {
    let mut rows = Vec::new();
    for Skill { name, version, description, file } in &server.skills {
        rows.push(json!({"name": name, "version": version, "description": description, "file": file}));
    }
    Ok(Response::Json(rows.into()))
}

fn history(server: &Server, connection: &mut Connection) -> Handled {
    let session = checked_session(connection.head.parameter("session"))?;
    let replay = server.hub.replay(session);
    let messages = history::messages(&replay.past);
    Ok(Response::Json(json!({"session": session, "running": replay.rest.is_some(), "messages": messages})))
}

/// A conversation's frames so far, then those of its running task: all that a reloaded page needs.
fn events(server: &Server, connection: &mut Connection) -> Handled {
    let Replay { mut past, rest } = server.hub.replay(checked_session(connection.head.parameter("session"))?);
    past += &history::as_event(&history::frame("replayed", json!({"running": rest.is_some()})));
    connection.begin_stream();
    connection.stream(&past);
    match rest {
        Some((feed, position)) => follow(connection, &feed, position, true),
        None => drop(connection.stream("")),
    }
    Ok(Response::Streamed)
}

fn start_recording(server: &Server, connection: &mut Connection) -> Handled {
    let recording = Recording::start(&server.gate, connection.head.parameter("type").unwrap_or_default())?;
    // A faulty setting was reported at start-up.
    let _ = recordings::prune(&server.gate, server.settings.audio_keep_days.as_deref());
    Ok(Response::Json(json!({"id": recording.id, "path": recording.path.relative()})))
}

fn named_recording(server: &Server, connection: &Connection) -> Result<Recording, Refusal> {
    Recording::find(&server.gate, connection.head.path.split('/').nth(3).unwrap_or_default())
}

fn append_audio(server: &Server, connection: &mut Connection) -> Handled {
    named_recording(server, connection)?.append(connection).map(|()| Response::Text(""))
}

fn transcribe(server: &Server, connection: &mut Connection) -> Handled {
    let recording = named_recording(server, connection)?;
    let language = connection.head.parameter("lang").map(String::from);
    run(server, connection, Job::Transcribe { recording, language }, false)
}
