//! The three audio routes.

use std::time::{Duration, SystemTime};

use super::{Served, client};
use crate::audio::{WAV, heard, install_splitter, transcriber};
use crate::support::{Model, Project, Response, Server, json, wait_until};

fn serve(project: &Project, whisper: &Server, ffmpeg: &str) -> Served {
    let flags = ["--api", "--retry-delay", "1", "--transcribe-endpoint", &whisper.url];
    Served::start(project.command(&flags).env("RSAGENT_FFMPEG", ffmpeg))
}

/// Gives the recording's route and its path.
fn start(served: &Served, kind: &str) -> (String, String) {
    let started = served.post(&format!("/api/audio/start?type={kind}"), b"").json();
    (format!("/api/audio/{}", started["id"].as_str().unwrap()), started["path"].as_str().unwrap().into())
}

#[test]
fn a_recording_is_appended_to_and_transcribed_even_after_a_restart() {
    let (project, whisper) = (Project::new(), transcriber([heard(" Bonjour. ")]));
    let served = serve(&project, &whisper, "no-ffmpeg");
    let (route, path) = start(&served, "audio/webm;codecs=opus");
    assert!(path.starts_with("recordings/rec_20") && path.ends_with(".webm") && path.len() == 42);
    assert_eq!(served.post(&route, b"\x1A\x45\xDF\xA3one").is(200), "");
    drop(served);

    let served = serve(&project, &whisper, "no-ffmpeg");
    served.send("POST", &route, &["Transfer-Encoding: chunked"], b"3\r\ntwo\r\n0\r\n\r\n").is(200);
    assert_eq!(project.bytes(&path), b"\x1A\x45\xDF\xA3onetwo");
    let mut reply = served.post(&format!("{route}/transcribe?lang=fr"), b"");
    reply.until("done");
    let transcript = path.replace("recordings", "transcripts").replace("webm", "txt");
    let done = json!({"type": "done", "path": transcript, "text": "Bonjour."});
    assert_eq!(reply.frames, [json!({"type": "progress", "part": 1, "total": 1}), done]);
    assert_eq!(project.read(&transcript), "Bonjour.");
    let sent = String::from_utf8_lossy(&whisper.requests()[0].body).into_owned();
    assert!(sent.contains("\"language\"\r\n\r\nfr\r\n") && sent.contains("filename=\"audio.webm\""));
}

#[test]
fn a_bad_upload_is_refused_and_adds_nothing() {
    let (project, whisper) = (Project::new(), transcriber([]));
    let served = serve(&project, &whisper, "no-ffmpeg");
    served.post("/api/audio/start?type=video/avi", b"").is(415);
    for unknown in ["rec_20260101_000000_abcdef", "..%2Fsecret", "x/transcribe"] {
        served.post(&format!("/api/audio/{unknown}"), b"").is(404);
    }
    let (route, path) = start(&served, "audio/wav");
    let empty = served.post(&format!("{route}/transcribe"), b"").until("error");
    assert!(empty["message"].as_str().unwrap().contains("no audio"));
    served.post(&route, WAV).is(200);
    served.send("POST", &route, &[&format!("Content-Length: {}", 100 << 20)], b"").is(413);
    let cut = client::request(served.port, "POST", &route, &["Content-Length: 99999"], &[0; 50_000]);
    cut.shutdown(std::net::Shutdown::Write).unwrap();
    client::Reply::read(cut).is(400);
    assert_eq!(project.bytes(&path), WAV);
}

#[test]
fn finished_parts_are_saved_when_one_fails_and_cancel_ends_the_wait() {
    let project = Project::new();
    install_splitter(&project, 2);
    let whisper =
        transcriber([heard("One."), Response::new(400, &[], "no"), Response::hang(), heard("Two.")]);
    let served = serve(&project, &whisper, "ffmpeg");
    let (route, _) = start(&served, "audio/wav");
    served.post(&route, WAV).is(200);
    let transcribe = || served.post(&format!("{route}/transcribe"), b"");
    let failed = transcribe().until("error");
    assert!(failed["message"].as_str().unwrap().contains("Part 2 of 2"));
    assert_eq!(project.read(failed["path"].as_str().unwrap()), "One.");

    let mut stuck = transcribe();
    wait_until("the second try", || whisper.requests().len() == 3);
    served.post("/api/cancel", b"").is(200);
    stuck.until("error");
    assert_eq!(transcribe().until("done")["text"], "One.\n\nTwo.");
}

#[test]
fn nothing_is_written_in_a_mode_that_forbids_it_or_through_a_link() {
    let (project, model) = (Project::new(), Model::script([]));
    for flag in ["--dry-run", "--read-only"] {
        let served = Served::api(&project, &model, &[flag]);
        assert!(served.post("/api/audio/start?type=audio/ogg", b"").is(403).contains(flag));
    }
    assert!(project.snapshot().is_empty());

    let whisper = transcriber([heard("Kept.")]);
    let served = serve(&project, &whisper, "no-ffmpeg");
    project.sh("mkdir ../outside && ln -s ../outside recordings && ln -s ../outside transcripts");
    served.post("/api/audio/start?type=audio/wav", b"").is(403);
    project.sh("rm recordings");
    let (route, _) = start(&served, "audio/wav");
    served.post(&route, WAV).is(200);
    assert_eq!(served.post(&format!("{route}/transcribe"), b"").until("error")["text"], "Kept.");
    assert_eq!(project.sh("ls ../outside"), "");
}

#[test]
fn only_our_own_old_recordings_are_pruned() {
    let names = ["rec_20200101_000000_abcdef.webm", "rec_20200102_000000_abcdef.webm", "interview.webm"];
    let (project, model) = (Project::new(), Model::script([]));
    for (name, days) in names.iter().zip([8, 6, 8]) {
        project.write(&format!("recordings/{name}"), "sound");
        let file = std::fs::File::open(project.path(&format!("recordings/{name}"))).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(days * 86_400)).unwrap();
    }
    for (keep, kept) in [("soon", [true; 3]), ("7", [false, true, true])] {
        let served = Served::start(project.agent(&model).arg("--api").env("CSAGENT_AUDIO_KEEP_DAYS", keep));
        start(&served, "audio/ogg");
        assert_eq!(names.map(|name| project.exists(&format!("recordings/{name}"))), kept);
    }
}
