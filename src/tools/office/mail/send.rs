//! send_email: a draft to review, or a mail handed to a sendmail-compatible program.

use std::io::Write;
use std::process::Command;
use std::time::Duration;

use super::message::{Address, Attachment, MAX_BYTES, Mail, address, compose, one_line};
use super::{names, read};
use crate::gate::{Change, Effect, Failure, ProjectPath};
use crate::os::process::{self, End};
use crate::os::{self, clock};
use crate::text::{self, counted};
use crate::tools::{Arguments, Context, MailSettings, Outcome};

const SEND_TIMEOUT: Duration = Duration::from_secs(120);
/// They make Outlook and Thunderbird open the file for editing.
const DRAFT_HEADERS: &str =
    "X-Unsent: 1\r\nX-Mozilla-Draft-Info: internal/draft; vcard=0; receipt=0; DSN=0; uuencode=0\r\n";

pub fn send_email(arguments: &Arguments, context: &mut Context) -> Outcome {
    let [sends, only_saves] = ["send", "saveToDrafts"].map(|name| arguments.boolean(name) == Some(true));
    if sends && only_saves {
        return Err("send and saveToDrafts contradict each other. Give one of them.".into());
    }
    let effect = if sends { Effect::ActsOutside } else { Effect::ChangesFiles };
    context.gate.permits(effect)?;
    let [to, cc, bcc] = ["to", "cc", "bcc"].map(|name| address::parse_list(arguments.text(name)));
    let mut mail = Mail { to: to?, cc: cc?, bcc: bcc?, ..new_mail(arguments, &context.settings.mail)? };
    mail.html = arguments.text("bodyHtml").into();
    mail.settle_body();
    if sends && mail.recipients().iter().all(|(_, people)| people.is_empty()) {
        return Err("there is nobody to send it to. Give an address in to.".into());
    }
    let mut outline = outline(&mail);
    let listed = arguments.value("attachments").as_array().into_iter().flatten();
    for entry in listed.filter_map(|entry| entry.as_str()) {
        let is_list = !context.gate.spelled_out(entry)?.exists();
        let paths = entry.split(|letter| is_list && letter == ';').map(str::trim);
        for path in paths.filter(|path| !path.is_empty()) {
            outline += &attach(&mut mail, path, effect, context)?;
        }
    }
    // Both forms are shown, as a reader may see either.
    let content = [outline.as_str(), &mail.body, &mail.html].join("\n\n");
    if sends {
        let transport = Transport::find(&context.settings.mail)?;
        context.consent(effect, format!("Send this mail with {}:\n{content}", transport.name).trim_end())?;
        transport.send(mail, None)?;
        return Ok(format!("OK: sent.\n{outline}"));
    }
    let now = clock::now();
    let path = names::dated_path(context.gate, "drafts", clock::local(now), &mail.subject, "eml")?;
    // A stream has no diff: the summary says more than encoded MIME would.
    let produce = Box::new(|file: &mut std::fs::File| {
        file.write_all(compose::write(&mail, DRAFT_HEADERS, None).as_bytes())
            .map_err(|error| error.to_string())
    });
    let summary =
        format!("Write the draft {path}{}:\n{content}", if only_saves { "" } else { " and open it" });
    context.apply(summary.trim_end(), vec![Change::Stream { path: path.clone(), mode: None, produce }])?;
    Ok(format!("OK: saved the draft {path}{}. Nothing was sent.\n{outline}", open_unless(only_saves, &path)))
}

/// A mail from the user, dated now, with the call's `subject` and `body`.
pub fn new_mail(arguments: &Arguments, settings: &MailSettings) -> Result<Mail, String> {
    let from = match &settings.from {
        Some(from) => address::parse_list(from).map_err(|error| format!("RSAGENT_MAIL_FROM: {error}"))?,
        None => address::parse_list(settings.usual_address.as_deref().unwrap_or("")).unwrap_or_default(),
    };
    Ok(Mail {
        from: from.into_iter().next().unwrap_or_default(),
        date: Some(clock::now()),
        subject: one_line(arguments.text("subject")),
        body: arguments.text("body").into(),
        ..Mail::default()
    })
}

/// A line for the sender, each recipient and the subject.
pub fn outline(mail: &Mail) -> String {
    let mut outline = String::new();
    for (role, people) in mail.people() {
        for person in people.iter().filter(|person| **person != Address::default()) {
            outline += &format!("{role}: {person}\n");
        }
    }
    outline + "Subject: " + &mail.subject
}

/// Opens the file for review, and gives the words that say how that went.
pub fn open_unless(only_saves: bool, path: &ProjectPath) -> &'static str {
    match only_saves {
        true => "",
        false if process::open_on_desktop(path.absolute().as_os_str()) => " and opened it for review",
        false => " (there is no desktop to open it on)",
    }
}

/// Adds the file, and gives its line for the approval.
fn attach(mail: &mut Mail, path: &str, effect: Effect, context: &mut Context) -> Result<String, Failure> {
    // The mail's own approval flags the file. When that will not be shown, the gate must judge it.
    if context.gate.covers(context.caller.tool, effect) {
        context.gate.readable_anywhere(&mut context.caller, path)?;
    }
    let named = context.gate.spelled_out(path)?;
    let cannot = |error| format!("cannot attach {path}: {error}.");
    let real = os::fs::resolve(&named).map_err(cannot)?;
    let taken: usize = mail.attachments.iter().flat_map(|earlier| &earlier.bytes).map(Vec::len).sum();
    let bytes = read::regular_file(&real, MAX_BYTES, taken).map_err(cannot)?;
    let inside = real.strip_prefix(&context.gate.settings.root).ok();
    let is_secret = context.gate.is_secret(&real) || context.gate.is_secret(&named);
    let line = format!(
        "\nAttachment: {} ({}){}{}",
        one_line(&inside.unwrap_or(&real).to_string_lossy()),
        counted(bytes.len(), "byte"),
        if inside.is_none() { " [outside the project]" } else { "" },
        if is_secret { " [may hold secrets]" } else { "" },
    );
    let name = one_line(&named.file_name().unwrap_or_default().to_string_lossy());
    mail.attachments.push(Attachment::file(name, bytes));
    Ok(line)
}

/// A name for a mail or an appointment that no other will have.
pub fn unique_id() -> String {
    format!("{:016x}{:016x}@rsagent", os::random(), os::random())
}

/// The program that takes a mail on its input, and recipients as arguments.
pub struct Transport {
    pub name: String,
    command: Command,
}

impl Transport {
    pub fn find(settings: &MailSettings) -> Result<Self, String> {
        let chosen = &settings.sendmail;
        let candidates: Vec<(&str, &str)> = match &chosen {
            // A path may have spaces in it, so each space is tried as the start of the arguments.
            Some(line) => {
                let splits = line.match_indices(' ').map(|(at, _)| line.split_at(at));
                [(line.as_str(), "")].into_iter().chain(splits).collect()
            }
            None => vec![("sendmail", ""), ("msmtp", ""), ("/usr/sbin/sendmail", "")],
        };
        for (name, arguments) in candidates {
            if let Some(program) = process::find_program(name.trim_matches(['"', '\''])) {
                let mut command = process::command(program);
                command.args(arguments.split_whitespace());
                return Ok(Self { name: name.into(), command });
            }
        }
        let cause = if chosen.is_some() {
            "RSAGENT_SENDMAIL names no program"
        } else {
            "there is no sendmail or msmtp, and RSAGENT_SENDMAIL is not set"
        };
        Err(format!("nothing was sent: {cause}. Call again without send, and the user can send the file."))
    }

    pub fn send(self, mut mail: Mail, invitation: Option<&str>) -> Result<(), String> {
        let Self { name, mut command } = self;
        if !mail.from.email.is_empty() {
            command.args(["-f", &mail.from.email]);
        }
        command
            .args(["-i", "--"])
            .args(mail.recipients().iter().flat_map(|(_, people)| *people).map(|person| &person.email));
        // Not every program removes this header, so blind copies are only arguments.
        mail.bcc.clear();
        // These programs take the system's line ends, and some would double a carriage return.
        let message = compose::write(&mail, &format!("Message-ID: <{}>\r\n", unique_id()), invitation)
            .replace('\r', "");
        let run = process::run(command, message.as_bytes(), SEND_TIMEOUT, 500)
            .map_err(|error| format!("nothing was sent: cannot run {name}: {error}."))?;
        match run.end {
            End::Exited(0) => Ok(()),
            End::Exited(code) => Err(format!(
                "{name} refused the mail (exit {code}): {}\nCall again without send, and the user can send the file.",
                text::decode(&[run.stderr, run.stdout].concat()).trim()
            )),
            End::TimedOut | End::Cancelled => Err(format!(
                "{name} was stopped before it ended, so the mail may or may not have gone. Ask the user before sending again."
            )),
        }
    }
}
