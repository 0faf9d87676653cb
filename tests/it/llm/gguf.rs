//! `--model FILE.gguf`, with a stand-in for llama-server.

use std::process::Stdio;

use super::*;

/// Logs more than a pipe holds, loads for a while, wants its key, and answers with its arguments.
const LLAMA_SERVER: &str = r#"#!/usr/bin/env python3
import http.server, json, os, sys, time
arguments = sys.argv[1:]
with open("pid.part", "w") as file:
    file.write(str(os.getpid()))
os.rename("pid.part", "pid")
print("log line\n" * 30000, file=sys.stderr, flush=True)
behaviour = open(arguments[1]).read()
if behaviour == "broken":
    sys.exit("error loading model: bad tensor")
arguments.append("slots " + os.environ["LLAMA_ARG_N_PARALLEL"])
polls = 0

class Handler(http.server.BaseHTTPRequestHandler):
    def reply(self, status: int, value: object) -> None:
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

    def do_GET(self) -> None:
        global polls
        polls += 1
        self.reply(503 if polls < 3 or behaviour == "slow" else 200, {"data": [{"id": "m.gguf"}]})

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        assert self.headers["Authorization"] == "Bearer " + os.environ["LLAMA_API_KEY"]
        if self.path.startswith("/slots/0"):
            saved = os.path.join(arguments[arguments.index("--slot-save-path") + 1], body["filename"])
            if self.path.endswith("=save"):
                open(saved, "w").write("what was read")
            else:
                arguments.append("restored " + open(saved).read())
            return self.reply(200, {})
        open("asked", "w").close()
        if behaviour == "silent":
            time.sleep(600)
        if behaviour == "crashing":
            print("out of memory", flush=True)
            os._exit(3)
        self.reply(200, {"choices": [{"message": {"content": " ".join(arguments)}}]})

http.server.HTTPServer(("127.0.0.1", int(arguments[arguments.index("--port") + 1])), Handler).serve_forever()
"#;

const ASK: [&str; 5] = ["--no-memory", "--model", "m.gguf", "--prompt", "Well?"];

fn kit(behaviour: &str) -> Project {
    let project = Project::with(&[("m.gguf", behaviour)]);
    project.install("llama-server", LLAMA_SERVER);
    project
}

fn assert_stops(project: &Project) {
    let is_alive = format!("kill -0 {}", project.read("pid"));
    wait_until("the server's end", || run(project.program("sh").args(["-c", &is_alive])).code != 0);
}

#[test]
fn a_gguf_file_is_served_on_loopback_for_the_run() {
    let project = kit("fine");
    let answered = run(project.command(&ASK).args(["--context", "5000", "--verbose"])).success();
    answered.says("loading m.gguf").says("m.gguf --host 127.0.0.1").says("--jinja -c 5000");
    assert_stops(&project);
}

#[test]
fn there_are_four_slots_unless_the_user_chooses_otherwise() {
    let project = kit("fine");
    project.run(&ASK).success().says("slots 4");
    run(project.command(&ASK).env("LLAMA_ARG_N_PARALLEL", "1")).success().says("slots 1");
}

#[test]
fn what_the_server_read_is_restored_unless_it_is_stale_or_damaged() {
    let project = kit("fine");
    project.run(&ASK).success();
    project.sh("test ! -e ~/.cache/rsagent/prompts");
    let remembering = &ASK[1..];
    project.run(remembering).success().never_says("restored");
    project.run(remembering).success().says("restored what was read");
    run(project.command(remembering).args(["--context", "5000"])).success().never_says("restored");
    let modes =
        project.sh("cd ~/.cache/rsagent/prompts && stat -c %a . * && for f in *; do echo x >> $f; done");
    assert_eq!(modes, "700\n600\n600\n");
    project.run(remembering).success().never_says("restored");
}

#[test]
fn llama_server_is_found_beside_the_binary() {
    let project = kit("fine");
    project
        .sh(&format!("mkdir kit && mv ../bin/llama-server kit && (ln '{0}' kit || cp '{0}' kit)", binary()));
    run(project.program("kit/rsagent").args(ASK)).success().says("-c 8192");
}

#[test]
fn each_failure_names_its_cause() {
    kit("broken").run(&ASK).exits(1).says("bad tensor");
    run(kit("crashing").command(&ASK).args(["--retry-delay", "200"]))
        .exits(1)
        .says("status 3")
        .says("out of memory");
    Project::new().run(&ASK).exits(1).says("cannot read the model file");
    run(kit("fine").command(&ASK).env("PATH", "")).exits(1).says("install llama.cpp");
}

#[test]
fn a_signal_stops_the_server_while_it_loads_or_thinks() {
    for (behaviour, sign, signal) in
        [("slow", "pid", "INT"), ("silent", "asked", "TERM"), ("silent", "asked", "HUP")]
    {
        let project = kit(behaviour);
        let mut child = project.command(&ASK).stderr(Stdio::null()).spawn().unwrap();
        wait_until(sign, || project.exists(sign));
        project.sh(&format!("kill -{signal} {}", child.id()));
        assert!(!child.wait().unwrap().success());
        assert_stops(&project);
    }
}

#[test]
#[cfg(feature = "acp")]
fn an_editors_sessions_share_one_server() {
    let project = Project::with(&[("m.gguf", "fine")]);
    project.install("llama-server", LLAMA_SERVER);
    let mut command = project.command(&["--no-distill", "--model", "m.gguf"]);
    let mut client = crate::acp::Client::start(&mut command, json!({}));
    let first = client.open(&project.root, json!([]));
    let pid = project.read("pid");
    let second = client.open(&project.root, json!([]));
    for session in [&first, &second] {
        assert!(client.prompt(session, "Well?").contains("--port"));
    }
    assert_eq!(project.read("pid"), pid);
    client.leave();
    wait_until("the server's end", || !std::path::Path::new("/proc").join(&pid).exists());
}
