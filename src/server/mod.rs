//! The HTTP front end: the API and the two pages.
//!
//! The agent stays on the main thread (`worker`). Each connection has a thread (`listener`, `routes`),
//! and the two sides meet only in the `hub`.

mod connection;
mod errands;
mod guard;
mod history;
mod http;
mod hub;
mod listener;
mod pages;
mod recordings;
mod routes;
mod sessions;
mod worker;

use std::io::Write;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::agent::Agent;
use crate::event::{Event, Frontend};
use crate::skills::Skill;
use crate::{gate, os};
pub use listener::addresses;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Page {
    Full,
    Lean,
}

#[derive(Clone, Debug)]
pub struct Settings {
    /// `None` under `--api`.
    pub page: Option<Page>,
    pub host: String,
    /// Those of `host`.
    pub addresses: Vec<IpAddr>,
    /// 0 takes a free port.
    pub port: u16,
    pub key: Option<String>,
    pub audio_keep_days: Option<String>,
    /// `--confirm-timeout`: how long a confirmation waits before it is declined.
    pub confirm_timeout: std::time::Duration,
}

impl Settings {
    pub fn is_loopback(&self) -> bool {
        self.addresses.iter().all(IpAddr::is_loopback)
    }
}

/// All that a connection's thread may use.
struct Server {
    settings: Settings,
    gate: gate::Settings,
    skills: Vec<Skill>,
    hub: hub::Hub,
}

/// Serves until a signal. `console` shows start-up messages.
pub fn serve(agent: &mut Agent, settings: &Settings, console: &mut dyn Frontend) -> Result<(), String> {
    let cannot_listen = |error: std::io::Error| {
        let advice = "Choose another with --port; --port 0 takes a free one.";
        format!("Cannot listen on {}, port {}: {error}. {advice}", settings.host, settings.port)
    };
    let sleeper = os::wake::Sleeper::new().map_err(cannot_listen)?;
    let (listeners, address) = listener::bind(&settings.addresses, settings.port).map_err(cannot_listen)?;
    let server = Arc::new(Server {
        settings: settings.clone(),
        gate: agent.gate().settings.clone(),
        skills: agent.skills().all().to_vec(),
        hub: hub::Hub::new(sessions::Sessions::load(agent)),
    });
    let connections = listener::accept(listeners, &server).map_err(cannot_listen)?;
    announce(settings, address);
    if let Err(message) = recordings::prune(&server.gate, server.settings.audio_keep_days.as_deref()) {
        console.show(Event::Warning(&message));
    }
    // The model's server may come up later: each task tries again.
    if let Err(message) = agent.connect(console)
        && !os::cancel::terminating()
    {
        console.show(Event::Warning(&message));
    }
    worker::work(agent, &server, sleeper, console);
    connections.let_streams_end();
    Ok(())
}

fn announce(settings: &Settings, address: SocketAddr) {
    let url = match settings.host.as_str() {
        "localhost" => format!("http://localhost:{}", address.port()),
        _ => format!("http://{address}"),
    };
    let what = if settings.page.is_some() { "The page" } else { "The API" };
    let _ = writeln!(std::io::stdout(), "{what} is at {url} (Ctrl-C stops it)");
    if settings.page.is_some() {
        os::process::open_on_desktop(url.as_ref());
    }
}

/// A panic aborts the process, so no lock is ever left poisoned.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
