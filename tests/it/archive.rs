//! zip and unzip, checked against Python's `zipfile`.

use crate::support::{Project, Run, json, run};

fn python(project: &Project, script: &str) -> String {
    let script = format!("import zipfile, io, os\nfrom zipfile import ZipFile, ZipInfo\n{script}");
    run(project.program("python3").env("PYTHONUTF8", "1").args(["-W", "ignore", "-c", &script]))
        .success()
        .stdout
}

fn zip(project: &Project, source: &str) -> Run {
    project.tool("zip", json!({"source": source, "destination": "a.zip"}))
}

fn unzip(project: &Project) -> Run {
    project.tool("unzip", json!({"archive": "a.zip", "destination": "out"}))
}

fn names(project: &Project) -> String {
    python(project, "z = ZipFile('a.zip'); assert z.testzip() is None; print(*z.namelist(), end='')")
}

#[track_caller]
fn assert_refused(project: &Project, cause: &str) {
    let before = project.snapshot();
    unzip(project).exits(1).says(cause);
    assert!(project.snapshot() == before, "something was left behind");
}

#[test]
fn python_reads_what_zip_writes_and_unzip_restores_it() {
    let project =
        Project::with(&[("site/été 漢.txt", "déjà"), ("site/bin/run", "#!/bin/sh"), ("site/void", "")]);
    project.sh(
        "chmod 750 site/bin/run; mkdir site/empty; seq 60000 > site/long; touch -t 202603091400 site/long",
    );
    zip(&project, "site").success().says("OK: zipped 4 files");
    assert_eq!(names(&project), "bin/ bin/run empty/ long void été 漢.txt");
    let facts = "z = ZipFile('a.zip'); long = z.getinfo('long')
print(oct(z.getinfo('bin/run').external_attr >> 16), long.date_time, long.compress_size * 2 < long.file_size,
      z.read('long') == open('site/long', 'rb').read())";
    assert_eq!(python(&project, facts), "0o100750 (2026, 3, 9, 14, 0, 0) True True\n");
    unzip(&project).success().says("OK: extracted 4 files");
    project.sh("diff -r site out");
    let facts = "print(oct(os.stat('out/bin/run').st_mode), int(os.stat('out/long').st_mtime))";
    assert_eq!(python(&project, facts), "0o100750 1773064800\n");
}

#[test]
fn unzip_reads_zip64_data_descriptors_and_windows_names() {
    let project = Project::new();
    let script = r"
class Pipe(io.RawIOBase):
    data = b''
    def write(self, piece): Pipe.data += bytes(piece); return len(piece)
zipfile.ZIP64_LIMIT = zipfile.ZIP_FILECOUNT_LIMIT = 1
with ZipFile(Pipe(), 'w', zipfile.ZIP_DEFLATED) as z:
    z.comment = b'made for a test'
    with z.open('wide.txt', 'w', force_zip64=True) as entry: entry.write(b'wide ' * 50000)
    z.writestr('docs\\cafX.txt', 'stored', zipfile.ZIP_STORED)
assert b'PK\x06\x06' in Pipe.data and b'PK\x07\x08' in Pipe.data
open('a.zip', 'wb').write(Pipe.data.replace(b'cafX', b'caf\x82'))";
    python(&project, script);
    project.write("out/wide.txt", "old");
    unzip(&project).success().says("Replacing: out/wide.txt");
    assert!(project.read("out/wide.txt") == "wide ".repeat(50_000));
    assert_eq!(project.read("out/docs/café.txt"), "stored");
}

/// An archive of one file whose name is `表示.txt` in Shift-JIS, where the first letter ends in a backslash.
fn japanese_archive() -> Project {
    let project = Project::new();
    python(
        &project,
        "with ZipFile('a.zip', 'w') as z: z.writestr('XXXX.txt', 'text')\n\
        data = open('a.zip', 'rb').read(); open('a.zip', 'wb').write(data.replace(b'XXXX', b'\\x95\\x5C\\x8E\\xA6'))",
    );
    project
}

#[test]
fn a_guess_at_the_names_is_said_and_invents_no_folder() {
    let project = japanese_archive();
    unzip(&project).success().says("read as cp437");
    assert_eq!(project.read("out/ò_Äª.txt"), "text");
}

#[test]
#[ignore = "needs iconv"]
fn names_are_read_in_a_named_encoding() {
    let project = japanese_archive();
    let unzip_as = |label: &str| {
        project.tool("unzip", json!({"archive": "a.zip", "destination": "out", "encoding": label}))
    };
    unzip_as("euc-jp").exits(1).says("not valid");
    unzip_as("Shift-JIS").success().never_says("cp437");
    assert_eq!(project.read("out/表示.txt"), "text");
}

#[test]
fn an_archive_that_lacks_only_its_end_record_is_extracted() {
    let project = Project::new();
    python(&project, "with ZipFile('a.zip', 'w') as z: z.writestr('a', '1'); z.writestr('b', '2')");
    let whole = project.bytes("a.zip");
    project.write("a.zip", &whole[..whole.len() - 22 - 47]);
    assert_refused(&project, "cut short");
    project.write("a.zip", &whole[..whole.len() - 22]);
    unzip(&project).success().says("2 files").says("end record is missing");
}

#[test]
fn an_entry_that_leaves_the_destination_stops_everything() {
    let project = Project::with(&[("src/main.c", "kept")]);
    project.sh("mkdir out; ln -s ../src out/link");
    for name in ["../x", "a/../../x", "..\\\\x", "/x", "C:/x", "link/main.c"] {
        python(
            &project,
            &format!("with ZipFile('a.zip', 'w') as z: z.writestr('ok', '1'); z.writestr('{name}', '2')"),
        );
        assert_refused(&project, "would leave out");
    }
}

#[test]
fn a_bad_archive_leaves_nothing_half_extracted() {
    let project = Project::new();
    let make =
        "with ZipFile('a.zip', 'w') as z:\n z.writestr('d/first', 'fine'); z.writestr('last', 'payload')\n ";
    for (damage, cause) in [
        ("z.getinfo('last').CRC ^= 1", "last: its CRC"),
        ("z.getinfo('last').file_size = 3", "past its stated size"),
        ("z.getinfo('last').file_size = 600 << 20", "limit of 512 MiB"),
        ("z.getinfo('last').flag_bits |= 1", "encrypted"),
        ("z.getinfo('last').compress_type = 12", "method 12"),
        ("z.writestr('last', 'again')", "twice"),
        ("z.writestr('last/child', 'under a file')", "last"),
    ] {
        python(&project, &format!("{make}{damage}"));
        assert_refused(&project, cause);
    }
    project.write("a.zip", &project.bytes("a.zip")[..90]);
    assert_refused(&project, "cut short");
    project.sh("rm a.zip");
    assert_refused(&project, "a.zip does not exist");
}

#[test]
fn unzip_makes_no_links_setuid_files_or_protected_entries() {
    let project = Project::new();
    let script = "with ZipFile('a.zip', 'w') as z:
    for name, mode in ('link', 0o120777), ('tool', 0o104755), ('.git/config', 0o100644):
        info = ZipInfo(name); info.external_attr = mode << 16; z.writestr(info, '..')";
    python(&project, script);
    let result = project.tool("unzip", json!({"archive": "a.zip", "destination": "."}));
    result.success().says("Left out: link (a link), .git/config (protected)");
    assert!(!project.exists("link") && !project.exists(".git"));
    assert_eq!(python(&project, "print(oct(os.stat('tool').st_mode))"), "0o100755\n");
}

#[test]
fn zip_names_secrets_and_leaves_out_what_is_not_the_projects() {
    let project = Project::with(&[("a.txt", "a"), (".env", "KEY=1"), (".git/config", ""), ("a.zip", "old")]);
    project.sh(
        "echo private > ../outside; ln -s ../outside far; ln -s a.txt near; ln -s . loop; ln -s .env alias",
    );
    project.sh("mkfifo pipe");
    let arguments = json!({"source": ".", "destination": "a.zip"});
    project.tool_with(&["--allow-tool", "zip"], "zip", arguments.clone()).exits(1).says(".env");
    assert_eq!(project.read("a.zip"), "old");
    project.tool_with(&["--dry-run"], "zip", arguments).says("Includes likely secrets: .env");
    zip(&project, ".").success().says("secrets: .env").says(".git (protected)").says("far (a link out of");
    assert_eq!(names(&project), ".env a.txt near");
    zip(&project, ".git").exits(1).says("protected");
    zip(&project, "far").exits(1);
    zip(&project, "missing").exits(1).says("missing does not exist");
    zip(&project, "a.zip").exits(1).says("another file");
}

#[test]
fn both_ask_first() {
    let project = Project::with(&[("docs/a.txt", "a")]);
    zip(&project, "docs/a.txt").success();
    assert_eq!(names(&project), "a.txt");
    let before = project.snapshot();
    project.tool_with(&[], "zip", json!({"source": "docs", "destination": "b.zip"})).exits(1);
    project.tool_with(&[], "unzip", json!({"archive": "a.zip", "destination": "out"})).exits(1);
    assert!(project.snapshot() == before);
}

#[test]
fn a_pattern_or_a_list_chooses_the_files() {
    let files = [("a.csv", "1"), ("old/b.CSV", "2"), ("c.json", "3"), ("d.txt", "4")];
    for (source, packed) in [("*.csv", "a.csv old/b.CSV"), ("c.json, d.txt", "c.json d.txt")] {
        let project = Project::with(&files);
        zip(&project, source).success();
        assert_eq!(names(&project), packed);
    }
    let project = Project::with(&[("a.csv", "1"), (".vscode/b.json", "2")]);
    zip(&project, "a.csv, .vscode/b.json").success().says("Left out: .vscode/b.json");
    for source in ["a.csv e.csv", "*.pdf"] {
        zip(&Project::with(&files), source).exits(1).says("does not exist");
    }
}
