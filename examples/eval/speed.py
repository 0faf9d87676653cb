#!/usr/bin/env python3
"""Time two builds of rsagent on one server: four attempts at a function of 40 lines, and a spelled-out edit.

    speed.py http://127.0.0.1:8080/v1 OLD_BINARY NEW_BINARY

The function's test cannot be passed, so every attempt fails. A run is timed until its fourth attempt is
told, or until it ends. Each build first does another task, so that the server holds its requests' opening.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

INVOICE = """def invoice_total(lines, customer):
    subtotal = 0
    weight = 0
    for line in lines:
        if line["quantity"] <= 0:
            raise ValueError("a quantity must be positive")
        price = line["price"] * line["quantity"]
        if line["quantity"] >= 100:
            price = price * 0.85
        elif line["quantity"] >= 10:
            price = price * 0.95
        subtotal += price
        weight += line.get("weight", 0) * line["quantity"]
    discount = 0
    if customer.get("member"):
        discount = subtotal * 0.03
    if customer.get("voucher"):
        discount += min(customer["voucher"], subtotal - discount)
    net = subtotal - discount
    if weight == 0:
        shipping = 0
    elif weight < 2:
        shipping = 4.5
    elif weight < 20:
        shipping = 9.0
    else:
        shipping = 9.0 + (weight - 20) * 0.4
    if net > 200 and customer.get("country") == "FR":
        shipping = 0
    rates = {"FR": 0.2, "DE": 0.19, "ES": 0.21}
    rate = rates.get(customer.get("country"), 0)
    if customer.get("exempt"):
        rate = 0
    tax = (net + shipping) * rate
    total = net + shipping + tax
    if customer.get("credit"):
        total -= customer["credit"]
    if total < 0:
        total = 0
    return round(total, 2)
"""
TEST = """from invoice import invoice_total


def test_total():
    lines = [{"price": 12.5, "quantity": 10, "weight": 0.3}]
    assert invoice_total(lines, {"country": "DE", "member": True}) == 141.07
"""
WARM_UP = ({"app.ini": "port = 80\n"}, "In app.ini, change port to 81.")
TASKS = {
    "an edit": ({"settings.py": "DEBUG = False\nTIMEOUT = 30\n"}, "In settings.py, change TIMEOUT to 90."),
    "four attempts": ({"invoice.py": INVOICE, "test_invoice.py": TEST}, "The tests fail. Fix invoice.py."),
}


def seconds(binary: str, endpoint: str, files: dict[str, str], prompt: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder, "project")
        project.mkdir()
        for name, text in files.items():
            (project / name).write_text(text)
        env = os.environ | {"XDG_STATE_HOME": f"{folder}/state", "XDG_CONFIG_HOME": f"{folder}/config"}
        flags = ["--endpoint", endpoint, "--offline", "--yes", "--no-memory", "--json", "--prompt", prompt]
        start = time.monotonic()
        with subprocess.Popen(
            [binary, *flags],
            cwd=project,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
        ) as agent:
            if any('"Attempt 4 (' in event for event in agent.stdout or []):
                agent.terminate()
        return time.monotonic() - start


def main() -> None:
    endpoint, *binaries = sys.argv[1:]
    times = []
    for binary in map(os.path.abspath, binaries):
        seconds(binary, endpoint, *WARM_UP)
        times.append([seconds(binary, endpoint, *task) for task in TASKS.values()])
    for name, old, new in zip(TASKS, *times, strict=True):
        print(f"{name}: {old:.1f} s, then {new:.1f} s ({new / old:.0%})")


if __name__ == "__main__":
    main()
