#!/usr/bin/env python3
"""Give an agent each task of a set in a fresh git repository, and check what it did.

    score.py jobs --metrics http://127.0.0.1:8080 -- rsagent --offline --yes --prompt {prompt}

A set is a file in tasks/. A task starts from its `files`, or from a published `package` that the command
`plant` changes before the first commit and `setup` after it. Its `check` is a shell command, in which $ANSWER
names the file of the agent's standard output. `-- sh -c {solution}` passes every task that has a solution,
and `-- true` none. The checks need pytest, openpyxl, npm and cargo.

Verdicts: pass; WRONG (the check fails, yet the agent exited 0); fail (and said so); shy (right, but the agent
exited with an error); slow (out of time).
"""

import argparse
import json
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import time
import urllib.request
from pathlib import Path
from typing import Any

Task = dict[str, Any]

HERE = Path(__file__).resolve().parent
VERDICTS = ("pass", "WRONG", "fail", "shy", "slow")
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "rsagent-eval"
BY_PRODUCTS = ".pytest_cache __pycache__ target Cargo.lock"
COMMIT = (
    f"git init -q && printf '%s\\n' {BY_PRODUCTS} >> .git/info/exclude && git add -A && git commit -qm start"
)
IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "Test"), ("EMAIL", "test@example.org"), ("DATE", "2026-01-01T00:00:00Z"))
}


def archive(package: str) -> Path:
    """A published release, such as pypi:NAME==VERSION, npm:NAME@VERSION or crates:NAME@VERSION."""
    registry, name = package.split(":")
    folder = CACHE / "packages" / name
    if not any(folder.glob("*gz")):
        folder.mkdir(parents=True, exist_ok=True)
        download(registry, name, folder)
    return next(folder.glob("*gz"))


def download(registry: str, name: str, folder: Path) -> None:
    if registry == "crates":
        crate, version = name.split("@")
        subprocess.run(["cargo", "info", "-q", name], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        cargo = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
        shutil.copy(next(cargo.glob(f"registry/cache/*/{crate}-{version}.crate")), folder / "crate.tgz")
    else:
        pip = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--no-binary", ":all:", name]
        subprocess.run(pip if registry == "pypi" else ["npm", "pack", "-s", name], cwd=folder, check=True)


def prepare(task: Task, project: Path, env: dict[str, str]) -> None:
    project.mkdir(parents=True)
    if "package" in task:
        built = [f"--exclude={pattern}" for pattern in ("*.egg-info", "PKG-INFO", "__pycache__", "*.orig")]
        unpack = ["tar", "xf", str(archive(task["package"])), "--strip-components=1", "--no-same-owner"]
        subprocess.run(unpack + built, cwd=project, check=True)
    for name, text in task.get("files", {}).items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_bytes(text.encode())
    script = f"{task.get('plant', ':')} && {COMMIT} && {task.get('setup', ':')}"
    subprocess.run(script, shell=True, cwd=project, env=env, check=True)


def attempt(task: Task, command: list[str], timeout: float, scratch: Path) -> str:
    """The verdict."""
    project, answer = scratch / "project", scratch / "answer"
    # No settings of the user's and no earlier task's state reach the agent.
    own = {"XDG_STATE_HOME": str(scratch / "state"), "XDG_CONFIG_HOME": str(scratch / "config")}
    env = os.environ | IDENTITY | own | {"PYTHONDONTWRITEBYTECODE": "1", "EVAL": str(HERE)}
    prepare(task, project, env)
    argv = [
        w.replace("{prompt}", task["prompt"]).replace("{solution}", task.get("solution", "")) for w in command
    ]
    with answer.open("w") as out, (scratch / "log").open("w") as log:
        agent = subprocess.Popen(
            argv,
            cwd=project,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=log,
            start_new_session=True,
        )
        try:
            agent.wait(timeout)
        except subprocess.TimeoutExpired:
            os.killpg(agent.pid, signal.SIGKILL)
            agent.wait()
            return "slow"
    check = ["timeout", "120", "bash", "-c", task["check"]]
    checked = subprocess.run(
        check, cwd=project, env=env | {"ANSWER": str(answer)}, capture_output=True, check=False
    )
    if checked.returncode == 0:
        return "pass" if agent.returncode == 0 else "shy"
    return "WRONG" if agent.returncode == 0 else "fail"


def tokens(server: str | None) -> tuple[int, int]:
    """How many tokens llama-server has read, cached ones aside, and written."""
    if server is None:
        return 0, 0
    while True:
        with urllib.request.urlopen(f"{server}/metrics", timeout=600) as response:
            counters = dict(re.findall(r"^llamacpp:(\w+) (\S+)$", response.read().decode(), re.MULTILINE))
        # A reply that the agent cut short is counted only once the server has noticed.
        if float(counters["requests_processing"]) == 0:
            return int(float(counters["prompt_tokens_total"])), int(float(counters["tokens_predicted_total"]))
        time.sleep(0.2)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("set", choices=sorted(path.stem for path in HERE.glob("tasks/*.json")))
    parser.add_argument("--only", type=lambda names: names.split(","), help="names of tasks, with commas")
    parser.add_argument("--timeout", type=float, default=600, help="seconds for each task")
    parser.add_argument("--metrics", help="the address of a llama-server started with --metrics")
    parser.add_argument("command", nargs="+")
    args = parser.parse_args()
    tasks = json.loads((HERE / "tasks" / f"{args.set}.json").read_text())
    rows: list[tuple[str, int, int]] = []
    for task in (task for task in tasks if not args.only or task["name"] in args.only):
        scratch = CACHE / "work" / args.set / task["name"]
        shutil.rmtree(scratch, ignore_errors=True)
        start, before = time.monotonic(), tokens(args.metrics)
        verdict = attempt(task, args.command, args.timeout, scratch)
        seconds, after = time.monotonic() - start, tokens(args.metrics)
        rows.append((verdict, after[0] - before[0], after[1] - before[1]))
        cost = f"{seconds:4.0f} s {rows[-1][1]:5} read {rows[-1][2]:4} written"
        print(f"{verdict:5} {cost}  {task['name']}", flush=True)
    read, written = statistics.median(row[1] for row in rows), statistics.median(row[2] for row in rows)
    counts = ", ".join(f"{sum(row[0] == verdict for row in rows)} {verdict}" for verdict in VERDICTS)
    print(f"Of {len(rows)}: {counts}; medians: {read:.0f} read, {written:.0f} written")
    print(f"Each task's project, answer and log are in {CACHE / 'work' / args.set}")


if __name__ == "__main__":
    main()
