//! The mail tools. Every program that they start here is a fake, unless the test says that it needs one.

#[path = "../../src/tools/office/mail/message/fixture.rs"]
mod fixture;

use fixture::{compound_file, file, numbers, recipient, report, stream, text, winmail};

use crate::support::*;

/// Makes `sendmail` keep its arguments in `../arguments` and its input in `../sent.eml`.
pub fn install_sendmail(project: &Project) {
    project.install("sendmail", "#!/bin/sh\necho \"$@\" > ../arguments\ncat > ../sent.eml\n");
}

/// Runs a tool with consent and these variables.
pub fn tool_in(project: &Project, variables: &[(&str, &str)], name: &str, arguments: Value) -> Run {
    run(project.command(&["--yes", "--tool", name, &arguments.to_string()]).envs(variables.iter().copied()))
}

/// The path of the one file in a folder.
pub fn only_file(project: &Project, folder: &str) -> String {
    let names = project.sh(&format!("ls {folder}"));
    assert_eq!(names.lines().count(), 1, "{names}");
    format!("{folder}/{}", names.trim())
}

/// A mail file as Python's `email` package reads it, which must find no defect.
pub fn read_by_python(project: &Project, path: &str) -> Value {
    let script = r#"
import email, email.policy, json, sys
with open(sys.argv[1], "rb") as file:
    mail = email.message_from_binary_file(file, policy=email.policy.strict)
assert not any(value.defects for value in mail.values())
parts = [part for part in mail.walk() if not part.is_multipart()]
print(json.dumps({
    "headers": {name: str(value) for name, value in mail.items()},
    "texts": {part.get_content_subtype(): part.get_content() for part in parts if not part.get_filename()},
    "files": {part.get_filename(): list(part.get_payload(decode=True)) for part in parts if part.get_filename()},
}))"#;
    serde_json::from_str(&run(project.program("python3").args(["-c", script, path])).success().stdout)
        .unwrap()
}

fn with_mail(name: &str, bytes: impl AsRef<[u8]>) -> Project {
    let project = Project::new();
    project.write(name, bytes);
    project
}

fn japanese() -> Vec<u8> {
    compound_file(vec![numbers(32, &[(0x3FF1_0003, 1041)]), stream(0x0037_001E, b"\x93\xFA\x96\x7B")])
}

#[test]
fn a_msg_is_shown_whole_and_as_untrusted() {
    let project = with_mail("a.msg", report());
    let expected = "<untrusted source=\"mail\">\nFrom: Zoé Müller <zoe@example.org>\nTo: Al <al@example.org>\n\
        Cc: Cy <cy@example.org>\nDate: 2026-03-09T14:00:00+00:00\nSubject: Réunion 你好\nAttachments:\n\
        1. report.pdf (5000 bytes)\n2. Fwd: a_b.eml (embedded message)\n\nFirst line\nSecond line\n\n\
        --- Embedded message 2 ---\nFrom: (none)\nSubject: Fwd: a/b\nAttachments:\n1. in.txt (2 bytes)\n\n\
        Inner text\n--- End of message 2 ---\n</untrusted>\n";
    for tool in ["read_msg", "read_file"] {
        assert_eq!(project.tool_with(&[], tool, json!({"path": "a.msg"})).success().stdout, expected);
    }
    tool_in(&project, &[("TZ", "NST3:30")], "read_msg", json!({"path": "a.msg"}))
        .says("2026-03-09T10:30:00-03:30");
}

#[test]
fn a_body_falls_back_to_html_and_then_rtf() {
    let project = with_mail(
        "a.eml",
        "Subject: x\nContent-Type: text/html\n\n<style>p{}</style><p>Caf&eacute;<ul><li>one",
    );
    project.tool("read_msg", json!({"path": "a.eml"})).says("\n\nCafé\n\n- one\n");
    let rtf = [&[0; 8][..], b"MELA", &[0; 4], br"{\rtf1\ansi\ansicpg1252 Caf\'e9\par noir}"].concat();
    project.write("b.msg", compound_file(vec![numbers(32, &[]), stream(0x1009_0102, &rtf)]));
    project.tool("read_msg", json!({"path": "b.msg"})).says("\n\nCafé\nnoir\n");
}

#[test]
fn a_long_mail_is_paged_and_many_recipients_follow_its_body() {
    let mut entries = vec![numbers(32, &[]), text(0x0037, "Long"), text(0x1000, "ébcdefghij")];
    entries.extend((0..200).map(|index| recipient(index, 1, "", &format!("user{index}@example.org"))));
    let project = with_mail("a.msg", compound_file(entries));
    let first = project.tool("read_msg", json!({"path": "a.msg", "max_chars": 4}));
    first.says("To: 200, given after the body\nSubject: Long\n\nébcd\n").says("offset 4.");
    let rest = project.tool("read_msg", json!({"path": "a.msg", "offset": 4}));
    rest.says(">\nefghij\n\nTo: user0@").says("user199@example.org").never_says("offset");
}

#[test]
fn other_character_sets_go_through_iconv_or_are_reported() {
    let project = with_mail("a.msg", japanese());
    let without = tool_in(&project, &[("PATH", "/nonexistent")], "read_msg", json!({"path": "a.msg"}));
    without.success().says("cp932 is not decoded").says("iconv is not installed");
    project.install("iconv", "#!/bin/sh\necho \"converted $*\"\n");
    project
        .tool("read_msg", json!({"path": "a.msg"}))
        .says("Subject: converted -f cp932 -t UTF-8")
        .never_says("Note");
    project.install("iconv", "#!/bin/sh\n[ \"$1\" = -c ] && echo partly\nexit 1\n");
    project.tool("read_msg", json!({"path": "a.msg"})).says("partly").says("not valid cp932");
}

#[test]
#[ignore = "needs iconv"]
fn the_real_iconv_knows_the_labels_that_we_give_it() {
    let project = with_mail("a.msg", japanese());
    project.tool("read_msg", json!({"path": "a.msg"})).says("Subject: 日本\n");
    project.write("b.eml", "Subject: =?gb2312?B?xOO6ww==?= =?ks_c_5601-1987?B?x9E=?= =?koi8-r?B?xME=?= =?iso-2022-jp?B?GyRCRnwbKEI=?=\n");
    project.tool("read_msg", json!({"path": "b.eml"})).says("Subject: 你好한да日\n");
}

#[test]
fn unreadable_mail_gets_a_clear_error() {
    let project = Project::new();
    for (bytes, expected) in [
        (report()[..3000].to_vec(), "damaged or cut short"),
        (compound_file(vec![numbers(32, &[]), text(0x001A, "IPM.Note.SMIME")]), "is encrypted"),
        (b"Content-Type: application/pkcs7-mime\n\nMIAG".to_vec(), "is encrypted"),
        (b"Subject: x\n\n-----BEGIN PGP MESSAGE-----\n".to_vec(), "is encrypted"),
        (b"%PDF-1.7".to_vec(), "neither an Outlook .msg nor an .eml"),
    ] {
        project.write("a.msg", bytes);
        project.tool("read_msg", json!({"path": "a.msg"})).exits(1).says(expected);
    }
    std::fs::File::create(project.path("a.msg")).unwrap().set_len(101 << 20).unwrap();
    project.tool("read_msg", json!({"path": "a.msg"})).exits(1).says("100 MiB");
    project.tool("read_msg", json!({"path": "../a.msg"})).exits(1).says("outside the working folder");
}

#[test]
fn attachments_get_safe_names_and_replace_nothing() {
    let files =
        [file(0, "../../a.txt", b"1"), file(1, "A.txt", b"2"), file(2, ".git", b"3"), file(3, "", b"4")];
    let project = with_mail("in/m.msg", compound_file([numbers(32, &[])].into_iter().chain(files).collect()));
    project.write("in/m_attachments/a.txt", "mine");
    project.tool("save_attachment", json!({"path": "in/m.msg"})).success().says("OK: saved 4 attachments");
    for (name, content) in
        [("a.txt", "mine"), ("a (2).txt", "1"), ("A (3).txt", "2"), ("git", "3"), ("attachment", "4")]
    {
        assert_eq!(project.read(&format!("in/m_attachments/{name}")), content);
    }
    project.write("Inbox.mbox/mbox", project.bytes("in/m.msg"));
    project
        .tool("save_attachment", json!({"path": "Inbox.mbox/mbox"}))
        .says("Inbox.mbox/mbox_attachments/a.txt");
    project.tool("save_attachment", json!({"path": "in/m.msg", "index": 5})).exits(1).says("from 1 to 4");
    project
        .tool("save_attachment", json!({"path": "in/m.msg", "destination": ".."}))
        .exits(1)
        .says("outside");
}

#[test]
fn an_embedded_message_is_saved_as_a_standard_mail() {
    let project = with_mail("a.msg", report());
    project.tool("save_attachment", json!({"path": "a.msg", "index": 2, "destination": "out"})).success();
    let mail = read_by_python(&project, &only_file(&project, "out"));
    assert_eq!(
        (&mail["headers"]["Subject"], &mail["files"]),
        (&json!("Fwd: a/b"), &json!({"in.txt": b"in"}))
    );
}

fn inbox() -> Project {
    let project = Project::with(&[
        ("in/Réunion été.eml", "From: ZOE MULLER <Zoe@example.org>\n\n1"),
        ("in/Reunion_ete.eml", "From: Zoé Müller <zoe@example.org>\n\n2"),
        ("in/Zoe_Muller/Reunion_ete.eml", "sorted before"),
        ("in/c.eml", "From: 山田 <yamada@example.org>\n\n"),
        ("in/d.eml", "From: \"../Al\" <al@example.org>\n\n"),
        ("in/Al", "a file with the folder's name"),
        ("in/e.eml", "Subject: no sender\n\n"),
        ("in/broken.msg", "not a mail"),
    ]);
    project.write("in/Q3 plan.MSG", report());
    project
}

#[test]
fn grouping_loses_nothing_and_can_be_undone() {
    let project = inbox();
    let before = project.snapshot();
    let plan = project.tool_with(&["--dry-run"], "group_msg_by_sender", json!({"directory": "in"}));
    assert_eq!(plan.stdout.matches(" -> ").count(), 6, "{plan:?}");
    project.tool_with(&[], "group_msg_by_sender", json!({"directory": "in"})).says("Declined");
    assert_eq!(project.snapshot(), before);
    project
        .tool("group_msg_by_sender", json!({"directory": "in"}))
        .success()
        .says("Left in place: cannot read in/broken.msg");
    let expected = "in/Al\nin/Al_2/d.eml\nin/Zoe_Muller/Q3_plan.MSG\nin/Zoe_Muller/Reunion_ete.eml\nin/Zoe_Muller/Reunion_ete_2.eml\n\
        in/Zoe_Muller/Reunion_ete_3.eml\nin/broken.msg\nin/unknown_sender/e.eml\nin/yamada@example.org/c.eml\n";
    assert_eq!(project.sh("find in -type f | sort"), expected);
    assert_eq!(project.read("in/Zoe_Muller/Reunion_ete.eml"), "sorted before");
    project.run(&["--undo"]).success();
    assert_eq!(project.snapshot(), before);
}

#[test]
fn a_denied_mail_stays_and_the_others_are_grouped() {
    let project = inbox();
    let flags = ["--yes", "--deny-path", "c.eml"];
    project
        .tool_with(&flags, "group_msg_by_sender", json!({"directory": "in"}))
        .success()
        .says("Left in place");
    assert_eq!(project.sh("ls in/c.eml in/unknown_sender/*"), "in/c.eml\nin/unknown_sender/e.eml\n");
}

#[test]
fn grouping_by_address_can_keep_the_names() {
    let project = inbox();
    project
        .tool("group_msg_by_sender", json!({"directory": "in", "group_by": "email", "rename": false}))
        .success();
    assert_eq!(project.sh("ls in/zoe@example.org"), "Q3 plan.MSG\nReunion_ete.eml\nRéunion été.eml\n");
    project.tool("group_msg_by_sender", json!({})).success().says("nothing to do");
}

#[test]
fn python_reads_a_draft_as_it_was_asked_for() {
    let project = with_mail("résumé \"1\".bin", [0, 255, 10]);
    install_sendmail(&project);
    let (subject, body) =
        ("Très long sujet 漢字, ".repeat(5) + "fin", format!("{}\n.\nend = here \nbye", "é".repeat(900)));
    let arguments = json!({
        "to": "Müller, Zoé <zoe@example.org>; b@example.org", "cc": "c@example.org", "bcc": "d@example.org",
        "subject": subject, "body": body, "bodyHtml": "<b>Hi</b>", "attachments": ["résumé \"1\".bin"],
    });
    let draft = tool_in(&project, &[("RSAGENT_MAIL_FROM", "Me <me@example.org>")], "send_email", arguments);
    draft.success().says("Nothing was sent").says("no desktop");
    let mail = read_by_python(&project, &only_file(&project, "drafts"));
    for (name, value) in [
        ("X-Unsent", "1"),
        ("From", "Me <me@example.org>"),
        ("To", "\"Müller, Zoé\" <zoe@example.org>, b@example.org"),
        ("Bcc", "d@example.org"),
        ("Subject", &subject),
    ] {
        assert_eq!(mail["headers"][name], value);
    }
    assert_eq!(mail["texts"], json!({"plain": body + "\n", "html": "<b>Hi</b>\n"}));
    assert_eq!(mail["files"], json!({"résumé \"1\".bin": [0, 255, 10]}));
    assert!(!project.exists("../sent.eml"));
}

#[test]
fn a_draft_opens_on_a_desktop_unless_it_is_only_saved() {
    let project = Project::new();
    project.install("xdg-open", "#!/bin/sh\necho \"$1\" >> ../opened\n");
    for only_saves in [true, false] {
        let arguments = json!({"to": "a@example.org", "subject": "Hi", "saveToDrafts": only_saves});
        tool_in(&project, &[("DISPLAY", "fake")], "send_email", arguments).success();
    }
    let opened = project.read("../opened");
    assert!(opened.lines().count() == 1 && opened.ends_with("_Hi_2.eml\n"), "{opened}");
}

#[test]
fn sending_reaches_blind_copies_without_naming_them() {
    let project = Project::new();
    install_sendmail(&project);
    let arguments = json!({"to": "a@example.org", "bcc": "d@example.org", "subject": "Hi\r\nBcc: e@example.org", "body": ".", "send": true});
    tool_in(
        &project,
        &[("RSAGENT_SENDMAIL", "sendmail -a work"), ("EMAIL", "me@example.org")],
        "send_email",
        arguments,
    )
    .success()
    .says("OK: sent");
    assert_eq!(project.read("../arguments"), "-a work -f me@example.org -i -- a@example.org d@example.org\n");
    let mail = read_by_python(&project, "../sent.eml");
    assert_eq!((&mail["headers"]["Bcc"], &mail["headers"]["X-Unsent"]), (&Value::Null, &Value::Null));
    assert_eq!(
        (&mail["headers"]["Subject"], &mail["texts"]["plain"]),
        (&json!("Hi  Bcc: e@example.org"), &json!(".\n"))
    );
    assert!(project.snapshot().is_empty());
}

#[test]
fn the_approval_lists_everyone_and_flags_attachments() {
    let project = Project::with(&[("notes.txt", "n"), (".env", "KEY=1"), ("../outside.txt", "o")]);
    install_sendmail(&project);
    project.sh("ln -s ../outside.txt link.txt");
    for send in [true, false] {
        let arguments = json!({
            "to": "a@example.org, b@example.org", "cc": "c@example.org", "bcc": "d@example.org", "subject": "Hi",
            "body": "The text", "attachments": ["notes.txt; .env", "link.txt"], "send": send,
        });
        (project.tool_with(&["--dry-run"], "send_email", arguments))
            .says("To: a@example.org\nTo: b@example.org\nCc: c@example.org\nBcc: d@example.org\n")
            .says("Attachment: notes.txt (1 byte)\nAttachment: .env (5 bytes) [may hold secrets]\n")
            .says("outside.txt (1 byte) [outside the project]\n\nThe text");
    }
    // Consent to the tool is not consent to read a secret unseen.
    let arguments = json!({"to": "a@example.org", "subject": "Hi", "attachments": [".env"], "send": true});
    project.tool_with(&["--allow-tool", "send_email"], "send_email", arguments).says("Declined");
    assert!(!project.exists("../sent.eml") && !project.exists("drafts"));
}

#[test]
fn nothing_is_sent_without_consent_or_with_a_bad_argument() {
    let project = Project::new();
    install_sendmail(&project);
    let arguments = json!({"to": "a@example.org", "subject": "Hi", "send": true});
    for (flags, expected) in [
        (&[][..], "Declined"),
        (&["--yes", "--offline"], "--offline"),
        (&["--yes", "--read-only"], "--read-only"),
    ] {
        project.tool_with(flags, "send_email", arguments.clone()).says(expected);
    }
    for (name, value, expected) in [
        ("cc", json!("b@example.org\nBcc: e@example.org"), "not a mail address"),
        ("to", json!("-X/tmp/log@example.org"), "not a mail address"),
        ("to", json!(""), "nobody to send it to"),
        ("attachments", json!(["missing.pdf"]), "cannot attach missing.pdf"),
        ("attachments", json!(["."]), "not a regular file"),
        ("saveToDrafts", json!(true), "contradict"),
    ] {
        let mut arguments = arguments.clone();
        arguments[name] = value;
        project.tool("send_email", arguments).exits(1).says(expected);
    }
    tool_in(&project, &[("RSAGENT_SENDMAIL", "./none")], "send_email", arguments.clone())
        .exits(1)
        .says("names no program");
    assert!(!project.exists("../sent.eml"));
    project.install("sendmail", "#!/bin/sh\necho 'relay denied' >&2\nexit 69\n");
    project.tool("send_email", arguments).exits(1).says("(exit 69): relay denied");
}

fn read_eml(bytes: impl AsRef<[u8]>) -> Run {
    with_mail("a.eml", bytes.as_ref()).tool("read_msg", json!({"path": "a.eml"})).success()
}

fn with_file(name: &str, encoding: &str, content: &[u8]) -> Vec<u8> {
    let start = format!(
        "Subject: x\nContent-Type: multipart/mixed; boundary=b\n\n--b\n\nHello\n--b\n\
         Content-Type: application/octet-stream; name={name}\nContent-Transfer-Encoding: {encoding}\n\n"
    );
    [start.as_bytes(), content, b"\n--b--\n"].concat()
}

#[test]
fn a_missing_boundary_hides_nothing_that_is_whole() {
    let mail = with_file("a.bin", "base64", b"AAECAwQF");
    read_eml(&mail[..mail.len() - 6])
        .says("Hello")
        .says("a.bin (6 bytes)")
        .says("closing boundary is missing");
    read_eml(&mail[..mail.len() - 9]).says("Hello").says("\"a.bin\" is cut short").never_says("bytes)");
    read_eml("Subject: x\nContent-Type: multipart/mixed; boundary=b\n\nNo parts after all")
        .says("No parts after all");
}

#[test]
fn common_wrappers_are_opened() {
    let project = with_mail("a.eml", with_file("winmail.dat", "binary", &winmail()));
    project.tool("read_msg", json!({"path": "a.eml"})).says("Rich café").never_says("winmail");
    project.tool("save_attachment", json!({"path": "a.eml"})).success();
    assert_eq!(project.read("a_attachments/résumé 2026.txt"), "the file");
    read_eml(with_file("winmail.dat", "binary", &winmail()[..70]))
        .says("1. winmail.dat")
        .says("was not opened");
    read_eml(with_file("old.eml", "7bit", b"Subject: Inner\n\nForwarded")).says("Forwarded");
    read_eml("18\nSubject: x\n\nApple\n<?xml?><plist/>").says("Apple").never_says("plist");
    let separator = "From a@example.org Mon Mar  9 14:00:00 2026\nFrom: a@example.org\n";
    let mailbox =
        [separator.as_bytes(), &with_file("a", "7bit", b"1"), b"\n", separator.as_bytes(), b"\nSecond"];
    read_eml(mailbox.concat()).says("Second").says("This is a mailbox");

    let project = with_mail("a.eml", b"Subject: x\n\nSee\nbegin 644 cat.txt\n$0V%T<P``\n`\nend\nBye");
    project.tool("save_attachment", json!({"path": "a.eml"})).success();
    assert_eq!(project.read("a_attachments/cat.txt"), "Cats");
    let as_part = with_file("cat.txt", "x-uuencode", b"begin 644 cat.txt\r\n$0V%T<P``\r\n`\r\nend\r\n");
    let project = with_mail("a.eml", &as_part);
    project.tool("save_attachment", json!({"path": "a.eml"})).success();
    assert_eq!(project.read("a_attachments/cat.txt"), "Cats");
}

#[test]
fn a_guess_at_a_body_or_a_name_is_said() {
    for mail in
        [&b"Subject: x\n\ncaf\xE9"[..], b"Subject: caf\xE9\n\nx", b"Content-Type: a/b; name=caf\xE9\n\nx"]
    {
        read_eml(mail).says("café").says("read as windows-1252");
    }
}

#[test]
fn a_winmail_has_the_properties_of_a_msg() {
    let words = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<u8>>();
    let properties = [
        &words(&[4])[..],
        // A named property, which is of no use, after its GUID and number.
        &words(&[0x8000_0003, 0, 0, 0, 0, 0, 1, 1]),
        &words(&[0x3FDE_0003, 28605]),
        &words(&[0x0C1A_001E, 1, 3]),
        b"Al\0\0",
        &words(&[0x1013_0102, 1, 4]),
        b"<p>\xA4",
    ]
    .concat();
    let header = words(&[0x0006_9003, properties.len() as u32]);
    read_eml([&b"\x78\x9F\x3E\x22\x01\0\x01"[..], &header, &properties, &[0, 0]].concat())
        .says("From: Al\n")
        .says("\n€\n");
}
