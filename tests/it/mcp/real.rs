//! The MCP client against the protocol's own reference servers.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use super::{call_on, names};
use crate::support::*;

#[test]
#[ignore = "needs @modelcontextprotocol/server-filesystem"]
fn the_filesystem_server_reads_writes_and_refuses() {
    let (project, server) = (Project::with(&[("in.txt", "déjà vu")]), "mcp-server-filesystem .");
    call_on(&project, server, "mcp_read_text_file", json!({"path": project.path("in.txt")}))
        .success()
        .says("déjà vu");
    call_on(&project, server, "mcp_write_file", json!({"path": project.path("out.txt"), "content": "漢"}))
        .success();
    assert_eq!(project.read("out.txt"), "漢");
    call_on(&project, server, "mcp_list_directory", json!({"path": project.home})).exits(1).says("denied");
}

#[test]
#[ignore = "needs @modelcontextprotocol/server-everything"]
fn the_everything_server_gives_tools_resources_and_prompts() {
    let replies = [
        calls(&[
            ("mcp_get-sum", json!({"a": 2, "b": "40"})),
            ("mcp_get-tiny-image", json!({})),
            ("mcp_get-structured-content", json!({"location": "Chicago"})),
            ("mcp_trigger-long-running-operation", json!({"duration": 0.2, "steps": 2})),
            ("mcp_list_resources", json!({})),
            ("mcp_read_resource", json!({"uri": "demo://resource/dynamic/text/7"})),
        ]),
        say("Done."),
    ];
    let (project, model) = (Project::new(), Model::script(replies));
    let mut command = project.agent(&model);
    command.args(["--yes", "--mcp-stdio", "mcp-server-everything"]);
    run_with_input(&mut command, b"/mcp\n/args-prompt Lyon\n").success().says("protocol 2025-11-25");
    assert!(model.heard(0).contains("weather in Lyon"));
    let results = model.requests()[1]["messages"].to_string();
    for part in ["is 42", "[image/png", "humidity", "operation completed", "{resourceId}", "Resource 7"] {
        assert!(results.contains(part), "no {part:?} in {results}");
    }
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
#[ignore = "needs the Python package mcp"]
fn a_python_sdk_server_works_over_http_with_either_kind_of_reply_and_statelessly() {
    let project = Project::with(&[("kitchen.py", include_str!("sdk_server.py"))]);
    for kind in ["sse", "json", "stateless"] {
        let mut server = Running(
            project.program("python3").args(["kitchen.py", kind]).stdout(Stdio::piped()).spawn().unwrap(),
        );
        let port = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let flags = ["--yes", "--mcp", &format!("http://127.0.0.1:{port}/mcp")];
        let listing = run(project.command(&flags).arg("--list-tools")).success().never_says("$ref");
        assert_eq!(names(&listing), ["mcp_cook", "mcp_list_resources", "mcp_read_resource"]);
        project
            .tool_with(&flags, "mcp_cook", json!({"order": {"dish": "rice", "portions": 3}}))
            .success()
            .says("750");
        project
            .tool_with(&flags, "mcp_read_resource", json!({"uri": "menu://today"}))
            .success()
            .says("leek soup");
        project.tool_with(&flags, "mcp_read_resource", json!({"uri": "menu://never"})).exits(1);
        let model = Model::script([say("Boil it.")]);
        run_with_input(project.agent(&model).args(flags), b"/recipe rice\n").success();
        assert!(model.heard(0).contains("Write a recipe for rice."));
    }
}
