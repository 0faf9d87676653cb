//! The Python client in `examples/python`, against the real binary.

use super::{PNG, Served, write_note};
use crate::support::{Model, Project, Response, json, run, say};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/python");

const SCRIPT: &str = r#"
import os, sys, time
from rsagent_client import AgentError, Client

def failure(action):
    try:
        action()
    except (AgentError, ZeroDivisionError) as error:
        return error
    raise AssertionError("it did not fail")

assert failure(Client(sys.argv[1], "wrong").health).status == 401
client = Client(sys.argv[1] + "/", "sesame")
assert "sesame" not in repr(client) and client.skills()[0]["name"]

events = []
assert client.ask("look", image="a.png", session="art", on_event=events.append) == "Un café."
assert "".join(event.data for event in events if event.type == "delta") == "Un café."
assert [message["content"] for message in client.history("art")] == ["look", "Un café."]

assert client.ask("write") == "Declined." and not os.path.exists("note.txt")
assert isinstance(failure(lambda: client.ask("write", confirm=lambda _: 1 / 0)), ZeroDivisionError)
while client.health()["busy"]:
    time.sleep(0.01)
assert client.ask("write", confirm=lambda question: "+hello" in question.diff) == "Written."
assert os.path.exists("note.txt") and not client.confirm(True) and not client.cancel()
assert "out of credit" in str(failure(lambda: client.ask("fail")))
"#;

#[test]
fn the_client_asks_confirms_and_reports_failures() {
    let project = Project::new();
    project.write("a.png", PNG);
    let refusal = Response::json(400, json!({"error": {"message": "out of credit"}}));
    let model = Model::script([
        say("Un café."),
        write_note(),
        say("Declined."),
        write_note(),
        write_note(),
        say("Written."),
        refusal,
        say("From the command line."),
    ]);
    let served = Served::api(&project, &model, &["--api-key", "sesame"]);
    let python = |arguments: &[&str]| {
        let mut python = project.program("python3");
        run(python.arg("-B").args(arguments).env("PYTHONPATH", FOLDER).env("RSAGENT_API_KEY", "sesame"))
    };
    python(&["-c", SCRIPT, &served.url]).success();
    assert!(model.heard(0).contains("data:image/png"));
    python(&["-m", "rsagent_client", "--url", &served.url, "hello"]).success().says("From the command line.");
}
