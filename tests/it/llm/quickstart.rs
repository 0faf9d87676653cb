//! The branches of `examples/quickstart.sh`, with stand-ins for every program that builds or downloads.

use super::*;

const RSAGENT: &str = r#"#!/bin/sh
[ "$1" != --tool ] || exec "$REAL_RSAGENT" "$@"
echo "ran $* with $(cat)"
"#;
const CARGO: &str = r#"#!/bin/sh
[ "$1" != --version ] || { echo "cargo ${RUST:-1.200.0}"; exit; }
cat; echo "cargo $1"
mkdir -p target/release && cp "$(command -v fake-rsagent)" target/release/rsagent
"#;
const MICROMAMBA: &str = r#"#!/bin/sh
cat; echo "micromamba $*"
mkdir -p "$5/bin" && cp "$(command -v cargo)" "$5/bin/cargo" && cp "$5/bin/cargo" "$5/bin/llama-server"
"#;
const CURL: &str = r#"#!/bin/sh
while [ "$1" != -o ]; do shift; done
echo "curl $3"
case $3 in *"${BLOCKED:-nothing}"*) exit 22 ;; esac
echo "${CONTENT:-GGUF}" > "$2"
"#;
const PYTHON: &str = r#"#!/bin/sh
case $* in
    *venv*) mkdir -p "$4/bin" && cp "$0" "$4/bin/python" ;;
    *to_gguf.py*) test -f "$2/model.safetensors" && echo GGUF > "$3" ;;
esac
"#;

fn machine() -> Project {
    let project = Project::new();
    let stand_ins = [("fake-rsagent", RSAGENT), ("cargo", CARGO), ("micromamba", MICROMAMBA), ("curl", CURL)];
    for (name, script) in stand_ins.into_iter().chain([("python3", PYTHON), ("cc", "")]) {
        project.install(name, script);
    }
    // Only these real programs are in reach, so that nothing can be fetched.
    project.sh("for name in sh cat chmod cp cut dirname grep head mkdir mv rm sed uname; do \
                ln -s \"$(command -v $name)\" ../bin; done");
    project.write("my clone/Cargo.toml", include_str!("../../../Cargo.toml"));
    project.write("my clone/examples/quickstart.sh", include_str!("../../../examples/quickstart.sh"));
    project
}

fn start(project: &Project, arguments: &[&str], variables: &[(&str, &str)]) -> Run {
    let mut command = project.program("sh");
    command.arg("my clone/examples/quickstart.sh").args(arguments).env("PATH", project.base.join("bin"));
    command.env("REAL_RSAGENT", env!("CARGO_BIN_EXE_rsagent")).env("RSAGENT_LOCAL_PORTS", "none");
    run_with_input(command.envs(variables.iter().copied()), b"input")
}

#[test]
fn a_configured_or_running_model_needs_no_download() {
    let project = machine();
    let running = Model::script([]);
    let port = running.server.port.to_string();
    for variable in
        [("OPENAI_API_KEY", "key"), ("CSAGENT_ENDPOINT", "address"), ("RSAGENT_LOCAL_PORTS", &port)]
    {
        assert_eq!(start(&project, &["a b"], &[variable]).success().stdout, "ran a b with input\n");
    }
    for flag in ["--endpoint=address", "--model", "--help"] {
        start(&project, &[flag], &[]).success().says("cargo build");
    }
    assert!(!project.home.join(".cache").exists());
}

#[test]
fn with_no_model_it_says_what_it_gets_and_gets_it_once() {
    let project = machine();
    let first = start(&project, &["--yes"], &[]).success().says("2.5 GB").says("conda-forge llama.cpp");
    assert!(
        first.stdout.starts_with("ran --model /") && first.stdout.ends_with("Q4_K_M.gguf --yes with input\n")
    );
    assert_eq!(start(&project, &["--yes"], &[]).never_says("download").stdout, first.stdout);
}

#[test]
fn a_model_that_cannot_be_had_gives_way_to_a_converted_one() {
    for obstacle in [("BLOCKED", "Qwen"), ("CONTENT", "<html>")] {
        let project = machine();
        start(&project, &[], &[obstacle]).success().says("rsagent/SmolLM2-1.7B-Instruct.gguf with");
        start(&project, &[], &[]).success().says("SmolLM2").never_says("curl");
    }
    start(&machine(), &[], &[("BLOCKED", "resolve")]).exits(1).says("--model FILE.gguf");
}

#[test]
fn an_old_rust_is_replaced_and_homebrew_is_preferred() {
    let project = machine();
    project.install("brew", "#!/bin/sh\necho \"brew $*\"");
    start(&project, &[], &[("RUST", "1.63.0")])
        .success()
        .says("conda-forge rust>=1.")
        .says("brew install llama.cpp");
}
