"""What ran where, for ``-v``. Nothing is recorded unless that was asked for."""

import sys
from collections import Counter

#: How often each line of the report applied, or None when there is no report.
counts: Counter[str] | None = None
_said: set[str] = set()


def is_verbose() -> bool:
    """Whether a report is being kept."""
    return counts is not None


def start() -> None:
    """Keep a report, until ``finish``."""
    global counts
    if counts is None:
        counts = Counter()


def finish() -> None:
    """Print the totals, and stop."""
    global counts
    totals, counts = counts, None
    if totals is not None:
        lines = [f"{count:9,} x {line}" for line, count in totals.most_common()]
        _print("\n".join(["in this process:", *lines]) if lines else "this process made no search")
    _said.clear()


def say(message: str) -> None:
    """Print a line of the report, unless it has been printed."""
    if counts is not None and message not in _said:
        _said.add(message)
        _print(message)


def record(searcher: object, method: str, refusal: object = None) -> None:
    """Note that a method ran on fastkd, or the error or the words that say why it did not."""
    if (totals := counts) is not None:
        kind = type(searcher)
        place = "fastkd" if refusal is None else f"the original code: {refusal}"
        line = f"{kind.__module__.partition('.')[0]}.{kind.__name__}.{method} ran on {place}"
        totals[line] += 1
        say(line)


def _print(message: str) -> None:
    print(f"fastkd.accel: {message}", file=sys.stderr)
