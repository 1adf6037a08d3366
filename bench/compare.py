"""Timing this checkout against another, such as the last release: ``python -m bench --against``.

Both run this checkout's cases, each in a process of its own, and take turns so that any drift in
the machine's speed falls on both. No peer runs, and figures such as memory are left out.
"""

import contextlib
import itertools
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from bench import data
from bench.cases import Target
from bench.results import duration, number
from bench.worker import row_modules

HERE = Path(__file__).resolve().parents[1]
# The cases come from here, and so are found before the other checkout goes on the path.
START_WORKER = """
import sys, bench
sys.path.insert(0, sys.argv[1])
from bench.worker import main
main(*sys.argv[1:])
"""
NO_SLOWER = Target(1 / 1.05, None)  # for a case with no target of its own
# A case that reaches its floor stops after these rounds or these seconds. One that misses it is
# given longer, since the cause may be a burst of other work on the machine.
ROUNDS, SECONDS, SECONDS_IF_MISSED = 3, 0.5, 3.0


class CaseError(Exception):
    """What a checkout raised when it tried a case."""


class Side:
    """A process that runs cases on one checkout's fastkd. See ``bench/worker.py``."""

    def __init__(self, checkout: Path, cpu_time: bool) -> None:
        settings = json.dumps([cpu_time, data.folder and str(data.folder.resolve())])
        self.process = subprocess.Popen(
            [sys.executable, "-c", START_WORKER, checkout.resolve(), settings],
            cwd=HERE,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def ask(self, *request: Any) -> Any:
        """Call a method of the worker."""
        print(json.dumps(request), file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        if not line:
            sys.exit(f"The process for {self.process.args[3]} has died.")
        reply = json.loads(line)
        if "error" in reply:
            raise CaseError(reply["error"])
        return reply["value"]


class Timing(NamedTuple):
    """One case's best times here and in the other checkout."""

    name: str
    seconds: float
    other_seconds: float
    target: Target
    same_answer: bool

    @property
    def ratio(self) -> float:
        """How many times as fast this checkout is."""
        return self.other_seconds / self.seconds

    @property
    def missed(self) -> bool:
        """Whether the ratio is below its floor."""
        return self.ratio < (self.target.floor or 0)

    def __str__(self) -> str:
        verdict = "SLOWER" if self.missed else ""
        if self.target != NO_SLOWER:
            verdict = "floor {}, goal {}".format(*map(number, self.target))
            verdict += ": BELOW FLOOR" * self.missed
        times = f"{duration(self.seconds):>9} {duration(self.other_seconds):>9}"
        mark = " " if self.same_answer else "*"
        return f"  {self.name:<70} {times} {self.ratio:>7.2f}x{mark} {verdict}".rstrip()


def time_case(ours: Side, other: Side, name: str, target: Target) -> Timing:
    """Run the case that both sides have come to, in turns, until its ratio is clear."""
    same_answer = other.ask("start") == ours.ask("start")
    began = time.monotonic()
    for finished in itertools.count(1):
        # The side that goes second finds the memory that the first has just freed.
        order = (ours, other) if finished % 2 == 0 else (other, ours)
        best = {side: side.ask("best_time", finished > 1) for side in order}
        timing = Timing(name, best[ours], best[other], target, same_answer)
        if timing.missed:
            settled = finished >= ROUNDS and time.monotonic() - began > SECONDS_IF_MISSED
        else:
            settled = finished >= ROUNDS or finished * sum(best.values()) > SECONDS
        if settled:
            return timing


def time_row(ours: Side, other: Side, row: str, pattern: str) -> Iterator[Timing | str]:
    """Each case's timing, or why it has none. An error of this checkout's own is raised."""
    ours.ask("open_row", row, pattern)
    seen = set()
    try:
        other.ask("open_row", row, pattern)
    except CaseError:
        yield f"{row}: the other checkout cannot import this row"
        return
    while case := ours.ask("next_case"):
        try:
            if other.ask("next_case") != case:
                raise CaseError("it has other cases")
        except CaseError as error:
            yield f"{row}, from {case['name']} on: {error}"
            return
        # "NAME, against PEER" is the job NAME again, with another rival.
        job = case["name"].partition(", against ")[0]
        if job not in seen:
            seen.add(job)
            try:
                yield time_case(ours, other, case["name"], Target(*case["target"] or NO_SLOWER))
            except CaseError as error:
                ours.ask("start")  # raises if the error was this checkout's
                yield f"{row}, {case['name']}: {error}"


def compare(checkout: Path, rows: list[str], pattern: str, cpu_time: bool) -> int:
    """Print the ratio of each matching case, and return the exit status."""
    ours, other = Side(HERE, cpu_time), Side(checkout, cpu_time)
    timings, untimed, broken = [], [], []
    print(f"  {'case':<70} {'here':>9} {'there':>9} {'ratio':>8}")
    with ours.process, other.process:
        for module in row_modules():
            ours.ask("load", module)
            with contextlib.suppress(CaseError):  # reported with each of its rows
                other.ask("load", module)
        for row in rows:
            print(row, flush=True)
            try:
                for outcome in time_row(ours, other, row, pattern):
                    (timings if isinstance(outcome, Timing) else untimed).append(outcome)
                    print(outcome if isinstance(outcome, Timing) else f"  {outcome}", flush=True)
            except CaseError as error:
                broken.append(f"  {row}: {error}")
    missed = [timing for timing in timings if timing.missed]
    print(f"\n{len(timings)} cases timed. * marks an answer that differs in some bit.")
    for heading, lines in {
        f"{checkout} cannot run": [f"  {reason}" for reason in untimed],
        "Cut short by an error here": broken,
        "More than 5% slower, or below a floor": missed,
    }.items():
        if lines:
            print(f"{heading}:", *lines, sep="\n")
    return int(bool(missed or broken))
