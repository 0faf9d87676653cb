//! The calendar tools.

use crate::mail::{install_sendmail, only_file, read_by_python, tool_in};
use crate::support::*;

const PARIS: (&str, &str) = ("TZ", "CET-1CEST,M3.5.0,M10.5.0/3");
const REVIEW: &str = "SUMMARY:Review\nDTSTART:20990309T140000Z\nDTEND:20990309T150000Z";

fn calendar(events: &[&str]) -> String {
    let events: String = events.iter().map(|event| format!("BEGIN:VEVENT\n{event}\nEND:VEVENT\n")).collect();
    format!("BEGIN:VCALENDAR\nVERSION:2.0\n{events}END:VCALENDAR\n").replace('\n', "\r\n")
}

fn with_events(events: &[&str]) -> Project {
    Project::with(&[("work.ics", &calendar(events))])
}

/// The lines between the markers.
#[track_caller]
fn listed(run: Run) -> Vec<String> {
    run.success()
        .stdout
        .lines()
        .skip(2)
        .take_while(|line| *line != "</untrusted>")
        .map(String::from)
        .collect()
}

fn starts(run: Run) -> Vec<String> {
    listed(run).iter().map(|line| line.split(' ').nth(1).unwrap().into()).collect()
}

fn march() -> Value {
    json!({"start": "2099-03-09", "end": "2099-03-12"})
}

#[test]
fn events_are_listed_in_local_time_with_their_overlaps() {
    let project = with_events(&[
        &format!("{REVIEW}\nLOCATION:Room 2\\, east"),
        "SUMMARY:Dentist\nDTSTART:20990309T143000Z\nDURATION:PT1H",
        "SUMMARY:Next\nDTSTART:20990309T153000Z\nDURATION:PT9H",
        "SUMMARY:Free\nDTSTART:20990309T160000Z\nDURATION:PT1H\nTRANSP:TRANSPARENT",
        "SUMMARY:Trip\nDTSTART;VALUE=DATE:20990308\nDTEND;VALUE=DATE:20990311",
        "SUMMARY:Over\nDTSTART;VALUE=DATE:20990308",
        "SUMMARY:Last\nDTSTART:20990312T235900",
        "SUMMARY:Late\nDTSTART:20990312T230000Z",
    ]);
    let run = tool_in(&project, &[PARIS], "read_calendar", march())
        .says("Today is ")
        .says("6 events in Mon 2099-03-09 to 2099-03-12");
    let expected = [
        "Sun 2099-03-08 to 2099-03-10 all day Trip",
        "Mon 2099-03-09T15:00 to 16:00 Review | at Room 2, east | overlaps \"Dentist\"",
        "Mon 2099-03-09T15:30 to 16:30 Dentist | overlaps \"Review\"",
        "Mon 2099-03-09T16:30 to 2099-03-10T01:30 Next",
        "Mon 2099-03-09T17:00 to 18:00 Free",
        "Thu 2099-03-12T23:59 Last",
    ];
    assert_eq!(listed(run), expected);
}

#[test]
fn the_default_period_is_a_week_and_a_long_list_says_how_to_go_on() {
    let project = with_events(&["SUMMARY:Daily\nDTSTART:20000101T120000\nRRULE:FREQ=DAILY"]);
    assert_eq!(listed(project.tool("read_calendar", json!({}))).len(), 7);
    assert_eq!(listed(project.tool("read_calendar", json!({"start": "tomorrow", "end": "+2d"}))).len(), 2);
    let run =
        project.tool("read_calendar", json!({"start": "2028-01-01", "end": "2028-12-31", "max_items": 2}));
    assert_eq!(listed(run.says("364 more").says("start 2028-01-03T12:00")).len(), 2);
    for (start, end, expected) in [
        ("2028-01-01", "2029-01-01", "366 days"),
        ("2028-01-02", "2028-01-01", "end must be after start"),
        ("03/09/2026", "", "Write YYYY-MM-DD"),
    ] {
        project.tool("read_calendar", json!({"start": start, "end": end})).exits(1).says(expected);
    }
}

#[test]
fn a_query_finds_words_anywhere_and_shows_details() {
    let meeting = "SUMMARY:Réunion\nDTSTART:20990310T090000Z\nDESCRIPTION:Bring\\nthe plan\nATTENDEE;CN=Zoé:mailto:z@example.org";
    let run = with_events(&[REVIEW, meeting])
        .tool("read_calendar", json!({"start": "2099-03-09", "query": "ZOE reunion"}));
    assert_eq!(
        listed(run),
        ["Tue 2099-03-10T09:00 Réunion", "  People: Zoé <z@example.org>", "  Details: Bring the plan"]
    );
}

#[test]
fn outlook_and_common_zones_are_known_without_zone_files() {
    let zones = [
        "Romance Standard Time",
        "\"Pacific Standard Time (Mexico)\"",
        "/vendor.example/2005/Australia/Sydney",
        "UTC",
    ];
    let events = zones.map(|zone| format!("DTSTART;TZID={zone}:20260715T120000"));
    let project = with_events(&events.each_ref().map(String::as_str));
    let run =
        tool_in(&project, &[("TZDIR", "/nonexistent")], "read_calendar", json!({"start": "2026-07-15"}));
    assert_eq!(starts(run), ["2026-07-15T02:00", "2026-07-15T10:00", "2026-07-15T12:00", "2026-07-15T19:00"]);
}

#[test]
#[ignore = "needs tzdata"]
fn the_systems_zones_are_used_with_their_history() {
    // In 2005, American summer time began in April.
    let project = with_events(&["DTSTART;TZID=America/Detroit:20050327T120000\nRRULE:FREQ=WEEKLY;COUNT=2"]);
    let run = tool_in(
        &project,
        &[("TZ", ":Asia/Kolkata")],
        "read_calendar",
        json!({"start": "2005-03-01", "end": "2005-05-01"}),
    );
    assert_eq!(starts(run), ["2005-03-27T22:30", "2005-04-03T21:30"]);
}

#[test]
fn a_path_beats_the_setting_which_beats_the_project() {
    let project = Project::new();
    project.tool("read_calendar", march()).exits(1).says("no .ics file").says("--calendar");
    for (name, title) in [("deep/a.ICS", "Project"), ("b.txt", "Named"), ("../own/c.ics", "Own")] {
        project.write(name, calendar(&[&REVIEW.replace("Review", title)]));
    }
    project.tool("read_calendar", march()).says("Project").never_says("Named");
    for setting in ["../own", "../own/c.ics"] {
        project
            .tool_with(&["--calendar", setting], "read_calendar", march())
            .says("Own")
            .never_says("Project");
    }
    let named = project.tool_with(
        &["--calendar", "../own"],
        "read_calendar",
        json!({"start": "2099-03-09", "path": "b.txt"}),
    );
    named.says("Named").never_says("Own");
    project
        .tool("read_calendar", json!({"path": "../own/c.ics"}))
        .exits(1)
        .says("outside the working folder");
}

#[test]
fn a_calendar_is_fetched_unless_offline_and_its_address_stays_private() {
    let server = Server::start(|request| match request.target.as_str() {
        "/token.ics" => Response::new(200, &[], calendar(&[REVIEW])),
        "/token.icsy" => Response::new(302, &[("Location", "webcal://localhost/token.icsy")], ""),
        _ => Response::new(404, &[], "No calendar has that token"),
    });
    let (project, address) = (Project::new(), format!("{}/token.ics", server.url));
    project
        .tool_with(&["--calendar", &address, "--offline"], "read_calendar", march())
        .exits(1)
        .says("--offline");
    assert!(server.requests().is_empty());
    project.tool_with(&["--calendar", &address], "read_calendar", march()).success().says("Review");
    for (wrong, cause) in [
        (format!("{address}x"), "404"),
        (format!("{address}y"), "redirect"),
        (address.replace("http://", "ftp://me:token@"), "not a usable"),
    ] {
        project
            .tool_with(&["--calendar", &wrong], "read_calendar", march())
            .exits(1)
            .says(cause)
            .never_says("token");
    }
}

#[test]
fn a_calendar_reads_the_same_however_it_was_saved() {
    let text = calendar(&[&REVIEW.replace("Review", "Café")]);
    let wide: Vec<u8> = format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let (before, after) = text.split_once('é').unwrap();
    let around = |middle: &[u8]| [before.as_bytes(), middle, after.as_bytes()].concat();
    let project = Project::new();
    for bytes in [
        wide,
        around(b"\xE9"),
        around(b"\xC3\r\n \xA9"),
        text.replace('\n', "").into(),
        format!("\u{FEFF}{text}\n").into(),
    ] {
        project.write("a.ics", bytes);
        let mut lines = listed(project.tool("read_calendar", march()));
        lines.retain(|line| !line.contains("read as windows-1252"));
        assert_eq!(lines, ["Mon 2099-03-09T14:00 to 15:00 Café"]);
    }
}

#[test]
fn a_broken_calendar_is_an_error_alone_and_a_note_beside_others() {
    let project = Project::new();
    for (text, expected) in [
        (&calendar(&[REVIEW])[..80], "cut short"),
        ("<html>Sign in</html>", "not a calendar"),
        (&"BEGIN:VCALENDAR\n".repeat(20), "8 levels"),
        (&calendar(&["DTSTART:20990230"]), "\"20990230\" is not a date"),
    ] {
        project.write("bad.ics", text);
        project.tool("read_calendar", march()).exits(1).says(expected);
    }
    std::fs::File::create(project.path("bad.ics")).unwrap().set_len(65 << 20).unwrap();
    project.write("good.ics", calendar(&[REVIEW]));
    project
        .tool("read_calendar", march())
        .success()
        .says("Review")
        .says("Note: cannot read bad.ics")
        .says("64 MiB");
}

#[test]
fn an_appointment_is_read_back_and_warns_of_overlaps() {
    let project = with_events(&[REVIEW]);
    let arguments = json!({"subject": "Lunch; late", "start": "2099-03-09 15:30", "duration_minutes": 45});
    let create = || tool_in(&project, &[PARIS], "create_appointment", arguments.clone()).success();
    create().says("overlaps 1 event").says("15:00 to 16:00 Review");
    create().says("appointments/2099-03-09_Lunch_late_2.ics").says("overlaps 2 events");
    let run = project.tool(
        "read_calendar",
        json!({"start": "2099-03-09", "path": "appointments/2099-03-09_Lunch_late.ics"}),
    );
    assert_eq!(listed(run), ["Mon 2099-03-09T14:30 to 15:15 Lunch; late"]);
    let after = project
        .tool("create_appointment", json!({"subject": "After", "start": "2099-03-09T15:15", "end": "15:45"}));
    after.success().says("15:15 to 15:45").never_says("Warning");
    project
        .tool("create_appointment", json!({"subject": "Old", "start": "2001-03-09T15:15"}))
        .says("in the past");
}

#[test]
fn an_all_day_appointment_includes_its_last_day_in_any_zone() {
    for end in ["2099-03-10", "2099-03-11T00:00"] {
        let project = Project::new();
        let arguments = json!({"subject": "Trip", "start": "2099-03-09", "end": end, "all_day": true});
        tool_in(&project, &[("TZ", "NZST-12")], "create_appointment", arguments)
            .says("2099-03-09 to 2099-03-10 all day");
        let written = project.read(&only_file(&project, "appointments"));
        assert!(
            written.contains("DTSTART;VALUE=DATE:20990309\r\nDTEND;VALUE=DATE:20990311\r\n"),
            "{written}"
        );
    }
}

#[test]
fn invitations_go_only_with_send_and_consent() {
    let project = Project::new();
    install_sendmail(&project);
    let mut arguments = json!({"subject": "Plan", "start": "2099-03-09T14:00", "attendees": "a@example.org; B <b@example.org>", "send": true});
    project
        .tool_with(&["--dry-run"], "create_appointment", arguments.clone())
        .says("To: a@example.org\nTo: B <b@example.org>\n");
    project.tool_with(&[], "create_appointment", arguments.clone()).says("Declined");
    project
        .tool_with(&["--yes", "--offline"], "create_appointment", arguments.clone())
        .exits(1)
        .says("--offline");
    for (name, value, expected) in [
        ("attendees", json!(""), "send needs attendees"),
        ("end", json!("2099-03-09T13:00"), "end must be after start"),
        ("duration_minutes", json!(i64::MAX), "must be from 0"),
    ] {
        let mut arguments = arguments.clone();
        arguments[name] = value;
        project.tool("create_appointment", arguments).exits(1).says(expected);
    }
    assert!(project.snapshot().is_empty());
    arguments["send"] = json!(false);
    project.tool("create_appointment", arguments.clone()).says("No invitation was sent");
    assert!(!project.exists("../sent.eml"));
    arguments["send"] = json!(true);
    tool_in(&project, &[("RSAGENT_MAIL_FROM", "me@example.org")], "create_appointment", arguments)
        .says("invitations were sent");
    assert_eq!(project.read("../arguments"), "-f me@example.org -i -- a@example.org b@example.org\n");
    let request = read_by_python(&project, "../sent.eml")["texts"]["calendar"].to_string();
    assert!(
        request.contains("METHOD:REQUEST") && request.contains("ORGANIZER:mailto:me@example.org"),
        "{request}"
    );
}

#[test]
#[ignore = "needs Python's icalendar"]
fn icalendar_reads_an_appointment_as_it_was_asked_for() {
    let project = Project::new();
    let body = format!("a;b,c\\d\nEND:VEVENT\nATTENDEE:mailto:e@example.org\n{}", "漢é".repeat(60));
    let arguments = json!({
        "subject": "Réunion, suite", "start": "2099-07-09T14:00", "location": "Salle; 2", "body": body,
        "attendees": "\"Doe; Jo: HR\" <jo@example.org>", "reminder_minutes": 15,
    });
    tool_in(&project, &[PARIS], "create_appointment", arguments).success();
    let script = r#"
import icalendar, json, sys
with open(sys.argv[1], "rb") as file:
    (event,) = icalendar.Calendar.from_ical(file.read()).walk("VEVENT")
assert not event.errors
(alarm,) = event.walk("VALARM")
texts = [event[name] for name in ("SUMMARY", "LOCATION", "DESCRIPTION", "ATTENDEE")]
print(json.dumps(texts + [event["ATTENDEE"].params["CN"], event.end.isoformat(), alarm.TRIGGER.total_seconds()]))"#;
    let path = only_file(&project, "appointments");
    let read: Value =
        serde_json::from_str(&run(project.program("python3").args(["-c", script, &path])).success().stdout)
            .unwrap();
    assert_eq!(
        read,
        json!([
            "Réunion, suite",
            "Salle; 2",
            body,
            "mailto:jo@example.org",
            "Doe; Jo: HR",
            "2099-07-09T13:00:00+00:00",
            -900.0
        ])
    );
    assert!(project.read(&path).lines().all(|line| line.len() <= 75));
}

#[test]
#[ignore = "needs Python's dateutil"]
fn rules_expand_as_dateutil_expands_them() {
    let project = Project::new();
    let cases =
        run(project.program("python3").args(["-c", include_str!("calendar/dateutil_rules.py"), "1000"]));
    let cases: Vec<Value> = serde_json::from_str(&cases.success().stdout).unwrap();
    assert_eq!(cases.len(), 1000);
    for case in cases {
        project.write("a.ics", calendar(&[case["event"].as_str().unwrap()]));
        assert_eq!(
            json!(starts(project.tool("read_calendar", case["arguments"].clone()))),
            case["starts"],
            "{case}"
        );
    }
}

#[test]
fn a_missing_end_or_a_wrapper_hides_no_whole_event() {
    let (one, two) = (calendar(&[REVIEW]), calendar(&[REVIEW, "SUMMARY:Lunch\nDTSTART:20990309T120000Z"]));
    let invitation = format!(
        "Subject: x\nContent-Type: text/calendar\nContent-Transfer-Encoding: quoted-printable\n\n{}",
        one.replace(':', "=3A")
    );
    let project = Project::with(&[("work.ics", &one)]);
    project.tool("zip", json!({"source": "work.ics", "destination": "a.zip"})).success();
    for (bytes, note) in [
        (one.replace("END:VCALENDAR\r\n", "").into_bytes(), "END:VCALENDAR is missing"),
        (one.replace("END:VCALENDAR\r\n", "END:VCAL").into(), "END:VCALENDAR is missing"),
        (two.replacen("END:VEVENT\r\n", "", 1).into(), "END:VEVENT is missing"),
        (two[..two.len() - 30].into(), "\"Lunch\" is left out, since the file is cut short"),
        (format!("BEGIN:VEVENT\n{REVIEW}\nEND:VEVENT\n").into(), ""),
        ([b"X:\xE9\r\n", one.as_bytes()].concat(), "read as windows-1252"),
        (invitation.into(), ""),
        (project.bytes("a.zip"), ""),
    ] {
        project.write("given", bytes);
        let arguments = json!({"path": "given", "start": "2099-03-09", "end": "2099-03-10"});
        project.tool("read_calendar", arguments).success().says("Review").says(note);
    }
}

#[test]
fn a_broken_calendar_in_a_zip_hides_no_other() {
    let project = Project::with(&[("export/a.ics", ""), ("export/b.ics", &calendar(&[REVIEW]))]);
    project.tool("zip", json!({"source": "export", "destination": "a.zip"})).success();
    let run = project.tool("read_calendar", json!({"path": "a.zip", "start": "2099-03-09"}));
    run.success().says("Review").says("cannot read one calendar of a.zip");
}

#[test]
fn a_cut_list_never_advises_the_call_that_gave_it() {
    let project = with_events(&["SUMMARY:A\nDTSTART:20990309", "SUMMARY:B\nDTSTART:20990309"]);
    let run = project.tool("read_calendar", json!({"start": "2099-03-09", "max_items": 1}));
    run.success().says("1 more").says("a higher max_items").never_says("with start");
}

#[test]
fn the_search_for_calendars_enters_ignored_folders_but_no_denied_place() {
    let project = Project::with(&[(".gitignore", "own/\n")]);
    for (name, title) in [("own/a.ics", "Ignored"), ("private/b.ics", "Denied"), ("c.ics", "Denied")] {
        project.write(name, calendar(&[&REVIEW.replace("Review", title)]));
    }
    let flags = ["--yes", "--deny-path", "private", "--deny-path", "c.ics"];
    let appointment = json!({"subject": "New", "start": "2099-03-09T14:00"});
    for (tool, arguments) in [("read_calendar", march()), ("create_appointment", appointment)] {
        project.tool_with(&flags, tool, arguments).success().says("Ignored").never_says("Denied");
    }
}
