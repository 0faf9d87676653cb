"""Prints seeded recurrence rules as JSON, each with its occurrences according to python-dateutil."""

import json
import random
import sys
from datetime import datetime, timedelta
from itertools import islice, takewhile

from dateutil.rrule import rrulestr

WEEKDAYS = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"]
LISTED = 40
generator = random.Random(5545)


def some(values: list[int] | list[str]) -> str:
    return ",".join(str(value) for value in generator.sample(values, generator.randint(1, 3)))


def parts(frequency: str) -> list[str]:
    """Only choices that recur: dateutil searches to the year 9999 for those that do not."""
    weekdays = f"BYDAY={some(WEEKDAYS)}"
    month_days = f"BYMONTHDAY={some([1, 2, 13, 15, 28, 30, 31, -1, -2])},10"
    months = f"BYMONTH={some(list(range(1, 13)))}"
    placed = f"BYDAY={some([place + day for day in WEEKDAYS for place in ['1', '2', '4', '-1', '-2']])}"
    choices = [[], [weekdays]]
    if frequency == "WEEKLY":
        choices += [[weekdays, months]]
    if frequency == "DAILY":
        choices += [[months], [month_days]]
    if frequency in ("MONTHLY", "YEARLY"):
        choices += [
            [month_days],
            [placed],
            [weekdays, month_days],
            [weekdays, f"BYSETPOS={some([1, 2, -1, -3])}"],
        ]
    if frequency == "YEARLY":
        weeks = f"BYWEEKNO={some([1, 2, 20, 52, 53, -1])}"
        choices += [
            [months],
            [months, placed],
            [weeks, weekdays],
            [f"BYYEARDAY={some([1, 60, 366, -1, -306])}"],
        ]
    clock = [f"BYHOUR={some(list(range(24)))}", f"BYMINUTE={some([0, 15, 30, 45])}"]
    intervals = [1, 1, 11, 13] if frequency in ("HOURLY", "MINUTELY") else [1, 1, 2, 3, 5]
    common = [
        f"FREQ={frequency}",
        f"INTERVAL={generator.choice(intervals)}",
        f"WKST={generator.choice(WEEKDAYS)}",
    ]
    return common + generator.choice(choices) + [part for part in clock if generator.random() < 0.2]


def case() -> dict[str, object]:
    rule = parts(generator.choice(["YEARLY", "MONTHLY", "WEEKLY", "DAILY"] * 3 + ["HOURLY", "MINUTELY"]))
    seed = datetime(2020, 1, 1) + timedelta(minutes=generator.randrange(4_000_000))
    # The standard asks for a start that is itself an occurrence.
    start = rrulestr(";".join(rule), dtstart=seed)[0]
    reach = timedelta(days=3 if rule[0] in ("FREQ=HOURLY", "FREQ=MINUTELY") else 360)
    until = start + reach * generator.random() * 3
    rule += generator.choice(
        [[], [], [f"COUNT={generator.randint(1, 60)}"], [f"UNTIL={until:%Y%m%dT%H%M%S}"]]
    )
    first = start + timedelta(days=int(reach.days * generator.choice([0, 0, 0.5, 1.1, 3])))
    found = takewhile(
        lambda time: time < first + reach, rrulestr(";".join(rule), dtstart=start).xafter(first, inc=True)
    )
    return {
        "event": f"DTSTART:{start:%Y%m%dT%H%M%S}\nRRULE:{';'.join(rule)}",
        "arguments": {"start": first.isoformat(), "end": (first + reach).isoformat(), "max_items": LISTED},
        "starts": [time.isoformat(timespec="minutes") for time in islice(found, LISTED)],
    }


print(json.dumps([case() for _ in range(int(sys.argv[1]))]))
