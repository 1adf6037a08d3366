"""Judging and printing results. A result is a plain dict, as saved in JSON."""

import datetime
import os
import platform
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from bench.timing import distribution, version

Result = dict[str, Any]

PEERS = (
    "scipy",
    "pykdtree",
    "napf",
    "flannrust",
    "scikit-learn",
    "scikit-learn-intelex",
    "faiss-cpu",
    "sparse-dot-topn",
    "imbalanced-learn",
)
FAILURES = ("WRONG", "BELOW FLOOR", "OVER LIMIT")


def describe_machine() -> dict[str, Any]:
    """The hardware and versions that a run's figures belong to."""
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return {
        "date": datetime.date.today().isoformat(),
        "cpu": f"{model[1] if model else platform.processor()}, {os.cpu_count()} CPUs",
        "system": f"{platform.system()} {platform.machine()}, Python {platform.python_version()}",
        "versions": {name: version(name) for name in ("fastkd", "numpy", *PEERS)},
    }


def machine_lines(machine: dict[str, Any]) -> list[str]:
    """``describe_machine()`` in words."""
    versions = (f"{name} {number or 'absent'}" for name, number in machine["versions"].items())
    return [f"{machine['cpu']}; {machine['system']}; {machine['date']}", ", ".join(versions)]


class Comparison(NamedTuple):
    """Our time against one peer's."""

    case: str
    peer: str
    seconds: float
    peer_seconds: float
    floor: float | None
    goal: float | None
    verdict: str

    @property
    def ratio(self) -> float:
        """How many times as fast fastkd is."""
        return self.peer_seconds / self.seconds


def comparisons(result: Result) -> Iterator[Comparison]:
    """The comparison with the fastest peer, then with each that has a target of its own."""
    times = result.get("peers", {})
    # One peer's agreement vouches for our answer; several of them are inexact on some data.
    wrong = len(times) == len(result.get("differing", ()))
    groups = [(result["case"], list(times), result.get("target"))]
    for name, target in result.get("against", {}).items():
        members = [peer for peer in times if distribution(peer) == name]
        groups.append((f"{result['case']}, against {name}", members, target))
    for case, members, target in groups:
        if not members:
            continue
        peer = min(members, key=times.get)
        floor, goal = target
        ratio = times[peer] / result["seconds"]
        if wrong:
            verdict = "WRONG"
        elif floor and ratio < floor:
            verdict = "BELOW FLOOR"
        else:
            verdict = "goal" if goal and ratio >= goal else "floor" if floor else ""
        label = peer + "*" * (peer in result["differing"]) + "~" * (peer in result["scaled"])
        yield Comparison(case, label, result["seconds"], times[peer], floor, goal, verdict)


def figure_verdict(result: Result) -> str:
    """Whether a measurement of fastkd alone is within its limit."""
    if result["limit"] is None:
        return ""
    return "ok" if result["value"] <= result["limit"] else "OVER LIMIT"


def failed(result: Result) -> bool:
    """Whether a result is wrong, or misses a floor or a limit."""
    if "value" in result:
        return figure_verdict(result) in FAILURES
    return any(comparison.verdict in FAILURES for comparison in comparisons(result))


def number(value: float | None) -> str:
    """Three significant digits, without an exponent."""
    return "-" if value is None else f"{float(f'{value:.3g}'):,.10g}"


def duration(seconds: float) -> str:
    """A time in the unit that suits it."""
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{number(seconds * scale)} {unit}"


_COLUMNS = "  {:<56} {:>9} {:>9} {:<24} {:>7} {:>5} {:>5}  {}"
HEADER = _COLUMNS.format("case", "fastkd", "peer", "", "ratio", "floor", "goal", "reached")
LEGEND = "* the peer's answer differs from ours; ~ timed on part of the job and scaled up"


def lines(result: Result, every_peer: bool = False) -> Iterator[str]:
    """A result as rows of the printed table."""
    if "value" in result:
        limit = "" if result["limit"] is None else f", limit {number(result['limit'])}"
        measured = f"{number(result['value']):>9} {result['unit']}{limit}"
        yield f"  {result['case']:<56} {measured:<64}  {figure_verdict(result)}"
        return
    if not result["peers"]:
        yield f"  {result['case']:<56} {duration(result['seconds']):>9} no peer, so unchecked"
    for one in comparisons(result):
        times = duration(one.seconds), duration(one.peer_seconds)
        ratios = f"{number(one.ratio)}x", number(one.floor), number(one.goal)
        yield _COLUMNS.format(one.case, *times, one.peer, *ratios, one.verdict)
    if every_peer:
        for peer, seconds in result["peers"].items():
            yield f"{'':69}{duration(seconds):>9} {peer}{'*' * (peer in result['differing'])}"
