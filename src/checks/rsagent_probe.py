"""Reports from inside Python: as a pytest plugin, as a unittest runner, or on one example.

It runs on the project's own interpreter, so it keeps to what Python 3.8 has.
"""

from __future__ import annotations

import ast
import builtins
import contextlib
import importlib.util
import io
import itertools
import json
import os
import reprlib
import signal
import sys
import traceback
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, Tuple  # noqa: UP035

ROOT = os.getcwd() + os.sep
MAX_TRACED_EVENTS = 20000
EXAMPLE_SECONDS = 8
# Values that say nothing of where they came from.
COMMONPLACE = ("", "None", "True", "False", "0", "1", "''", "[]", "{}", "()")
USUAL_MODULES = (
    "datetime",
    "collections",
    "itertools",
    "functools",
    "decimal",
    "fractions",
    "pathlib",
    "copy",
    "io",
)
# A pytest that a test starts is no part of this run.
os.environ.pop("PYTEST_PLUGINS", None)

tests: dict[str, list[str]] = {}
Place = Tuple[str, int]  # noqa: UP006
# The functions that the running test or example has executed, each with its last values.
executed: dict[Place, str] = {}
first_failure: dict[Place, str] = {}
runs: dict[str, Counter[Place]] = {"passed": Counter(), "failed": Counter()}
events = itertools.count()


class Call(NamedTuple):
    """One that has ended. Values are kept as text, since they may change later."""

    place: Place
    depth: int
    arguments: list[str]
    variables: str
    result: str


open_calls: list[list[str]] = []
ended_calls: list[Call] = []
suspects: set[Place] = set()


def suspicion(place: Place) -> float:
    """Ochiai's measure: high for a function that the failing tests execute, and few others."""
    if place in suspects:
        return 1.5
    failed, passed = runs["failed"][place], runs["passed"][place]
    return float(failed / (failed + passed) ** 0.5) if failed else 1.0


def report(**fields: Any) -> None:
    spots = [[*place, values, suspicion(place)] for place, values in (first_failure or executed).items()]
    os.write(1, b"\n")
    with open(1, "w", closefd=False) as out:
        print("rsagent-probe", json.dumps({**fields, "executed": spots}), file=out)


def in_project(path: str) -> bool:
    return path.startswith(ROOT) and "site-packages" not in path


def is_plain(value: Any) -> bool:
    """Whether showing it runs none of the project's code."""
    if type(value) in (list, tuple, set, dict):
        parts = value.items() if isinstance(value, dict) else value
        return all(is_plain(part) for part in itertools.islice(parts, 8))
    return (
        value is None or type(value) in (str, bytes, int, float, bool) or type(value).__module__ == "datetime"
    )


def shown(value: Any) -> str:
    """Nothing, unless it is plain."""
    with contextlib.suppress(RecursionError):
        if is_plain(value):
            return reprlib.repr(value)
    return ""


def blame(wrong: str, right: str) -> None:
    """Suspects the function that made the wrong result, and the last that was given the right one."""
    maker = None
    for call in reversed(ended_calls if wrong not in COMMONPLACE else []):
        if maker and call.depth <= maker.depth:
            break
        # Those above it only passed the result on.
        maker = call if call.result == wrong else maker
    takers = [call for call in ended_calls if right not in COMMONPLACE and right in call.arguments]
    if takers:
        deepest = max(reversed(takers), key=lambda call: call.depth)
        suspects.add(deepest.place)
        executed[deepest.place] = deepest.variables
        # It was given both values and kept the wrong one, which the other function only fetched.
        if any(call.place == deepest.place and wrong in call.arguments for call in ended_calls):
            return
    if maker:
        suspects.add(maker.place)
        executed[maker.place] = f"{maker.variables}, and it returns {wrong}".lstrip(", ")


def trace(frame: Any, event: str, result: Any) -> None:
    code = frame.f_code
    if event not in ("call", "return") or code.co_name[0] == "<" or not in_project(code.co_filename):
        return
    caller = frame.f_back
    while caller is not None and "importlib._bootstrap" not in caller.f_code.co_filename:
        caller = caller.f_back
    if caller is not None:
        return
    place = (code.co_filename[len(ROOT) :].replace(os.sep, "/"), code.co_firstlineno)
    executed.setdefault(place, "")
    variables = {name: shown(value) for name, value in frame.f_locals.items()}
    if event == "call":
        open_calls.append(list(variables.values()))
    elif open_calls:
        plain = [f"{name} = {value}" for name, value in variables.items() if value]
        executed[place] = ", ".join(plain[:8])
        ended_calls.append(Call(place, len(open_calls), open_calls.pop(), executed[place], shown(result)))
    if next(events) > MAX_TRACED_EVENTS:
        sys.setprofile(None)


def limit_time(seconds: int) -> None:
    """Ends an endless loop with a traceback. Only the processor's time counts, so a test may wait."""

    def stop(*_: Any) -> None:
        raise KeyboardInterrupt if __name__ == "__main__" else TimeoutError("it never ends: an endless loop")

    if hasattr(signal, "setitimer") and (seconds or signal.getitimer(signal.ITIMER_VIRTUAL)[0]):
        signal.signal(signal.SIGVTALRM, stop)
        signal.setitimer(signal.ITIMER_VIRTUAL, seconds)


def pytest_addoption(parser: Any) -> None:
    """Many projects' settings ask for coverage, and pytest would run no test without its plugin."""
    if "RSAGENT_IS_FOUND" in os.environ and importlib.util.find_spec("pytest_cov") is None:
        for name in ("cov", "cov-report", "cov-config", "cov-fail-under", "cov-context"):
            parser.addoption(f"--{name}", nargs="?")
        for name in ("cov-branch", "cov-append", "no-cov-on-fail"):
            parser.addoption(f"--{name}", action="store_true")


def pytest_runtest_setup() -> None:
    limit_time(int(os.environ.get("RSAGENT_TEST_SECONDS", "0")))
    if "RSAGENT_TRACE" in os.environ:
        global events
        events = itertools.count()
        for record in (executed, open_calls, ended_calls):
            record.clear()
        sys.setprofile(trace)


def pytest_runtest_teardown() -> None:
    limit_time(0)
    if "RSAGENT_TRACE" in os.environ:
        sys.setprofile(None)


def pytest_runtest_logreport(report: Any) -> None:
    has_failed = tests.get(report.nodeid, ["", ""])[1] == "failed"
    if not has_failed and (report.when == "call" or not report.passed):
        has_reason = report.skipped and isinstance(report.longrepr, tuple)
        detail = report.longrepr[2].replace("Skipped: ", "") if has_reason else report.longreprtext
        tests[report.nodeid] = [report.nodeid, report.outcome, "" if hasattr(report, "wasxfail") else detail]
        runs.get(report.outcome, Counter()).update(list(executed))
        if report.nodeid == os.environ.get("RSAGENT_TRACE"):
            first_failure.update(executed)


def pytest_collectreport(report: Any) -> None:
    name = report.nodeid
    if not report.passed:
        tests[name] = [name, "broken" if report.failed else "skipped", report.longreprtext]
    elif not report.result and os.path.isfile(name) and b"\nassert " in Path(name).read_bytes():
        # A file of bare assertions has passed by loading.
        tests[name] = [name, "passed", ""]


def pytest_sessionfinish(session: Any) -> None:
    if session.exitstatus == 5 and tests:
        session.exitstatus = 0


def pytest_unconfigure(config: Any) -> None:
    if not hasattr(config, "workerinput"):
        sys.stdout.flush()
        report(tests=list(tests.values()))


def run_unittest() -> None:
    import unittest

    class Result(unittest.TestResult):
        def startTest(self, test: Any) -> None:
            super().startTest(test)
            tests[test.id()] = [test.id(), "passed", ""]

    result = Result()
    # Discovery enters only packages, so each other folder of tests is a start of its own.
    for folder in (".", "src", "test", "tests"):
        if os.path.isdir(folder) and (folder == "." or not Path(folder, "__init__.py").exists()):
            unittest.TestLoader().discover(folder).run(result)
    for outcome, cases in (("skipped", result.skipped), ("failed", result.failures + result.errors)):
        for case, detail in cases:
            name = getattr(case, "test_case", case).id()
            tests[name] = [name, "broken" if "_FailedTest" in name else outcome, detail]
    sys.stdout.flush()
    report(tests=list(tests.values()))
    sys.exit(not result.wasSuccessful())


def module_names(path: str) -> list[str]:
    """A file's packages, the outermost first, and then the file itself."""
    parts = Path(path).with_suffix("").parts
    start = len(parts) - 1
    while start > 0 and Path(*parts[:start], "__init__.py").exists():
        start -= 1
    sys.path.append(str(Path(ROOT, *parts[:start])))
    return [".".join(parts[start : end + 1]) for end in range(start, len(parts)) if parts[end] != "__init__"]


class Names(dict):  # type: ignore[type-arg]
    """The example's variables. A name that it lacks is imported from the project or Python's library."""

    def __init__(self, source: str, paths: list[str]) -> None:
        super().__init__(__name__="example")
        self.source = source
        self.modules = [name for path in paths for name in module_names(path)]
        self.imports = ""

    def statements(self, name: str) -> Iterator[str]:
        own = [f"from {module} import {name}" for module in self.modules]
        is_used_as_module = f"{name}." in self.source and f"{name}(" not in self.source
        yield from [f"import {name}", *own] if is_used_as_module else own
        yield from (f"from {module} import {name}" for module in USUAL_MODULES)
        yield f"import {name}"

    def __missing__(self, name: str) -> Any:
        if hasattr(builtins, name):
            return getattr(builtins, name)
        for statement in self.statements(name):
            found: dict[str, Any] = {}
            with contextlib.suppress(ImportError):
                exec(statement, found)
                # A package's module often has the name of its main function.
                if f"{name}(" in self.source and not callable(found[name]):
                    continue
                self.imports += f"{statement}\n"
                self[name] = found[name]
                return found[name]
        raise KeyError(name)


def expectation(text: str, names: Names) -> tuple[bool, Any]:
    """Whether the text is a value in Python, and that value."""
    try:
        if "(" in text or text[:1].isupper():
            return True, eval(text, names)
        return True, ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
    except Exception:
        return False, None


def run_example() -> None:
    spec = json.loads(Path(__file__).with_name("example.json").read_bytes())
    setup, call, expected = spec["setup"], spec["call"], spec["expected"]
    names, printed = Names(f"{setup}\n{call}", spec["sources"]), io.StringIO()
    is_value, wanted = expectation(expected, names)
    wants_error = isinstance(wanted, type) and issubclass(wanted, BaseException)
    limit_time(EXAMPLE_SECONDS)
    sys.setprofile(trace)
    try:
        with contextlib.redirect_stdout(printed):
            exec(compile(setup, "<example>", "exec"), names)
            value = eval(call, names)
            if isinstance(value, Iterator):
                value = list(itertools.islice(value, 100))
    except BaseException as error:
        sys.setprofile(None)
        frames = traceback.extract_tb(error.__traceback__)
        inside = [frame for frame in frames if in_project(frame.filename)]
        told = (
            "an endless loop" if isinstance(error, KeyboardInterrupt) else f"{type(error).__name__}: {error}"
        )
        if inside:
            told += f"\n{inside[-1].filename[len(ROOT) :]}:{inside[-1].lineno}: {inside[-1].line}"
        passes = wants_error and isinstance(error, wanted)
        report(passes=passes, error=told, in_project=bool(inside), imports=names.imports)
        return
    sys.setprofile(None)
    if value is None and printed.getvalue():
        value = printed.getvalue().rstrip("\n")
    is_equal = is_value and value == wanted and isinstance(value, bool) == isinstance(wanted, bool)
    # In a sentence, 14 may mean "14", and '1.5.0' a version.
    reads_the_same = expected in (str(value), repr(value)) or is_value and wanted == str(value) != repr(value)
    # It may also name a result by what that holds.
    is_held = isinstance(wanted, (dict, list)) and any(
        is_plain(held) and held == wanted for held in getattr(value, "__dict__", {}).values()
    )
    blame(shown(value), shown(wanted))
    is_held = is_held and shown(wanted) not in COMMONPLACE
    passes = not expected or is_equal is True or reads_the_same or is_held
    report(passes=passes, value=repr(value), imports=names.imports)


if __name__ == "__main__":
    run_unittest() if sys.argv[1] == "unittest" else run_example()
