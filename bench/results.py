"""Judging and printing results. A result is a plain dict, as saved in JSON."""

import datetime
import json
import os
import platform
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from bench.timing import distribution, version
from fastkd import _core

Result = dict[str, Any]

PEERS = (
    "scipy",
    "pykdtree",
    "napf",
    "flannrust",
    "kiddo",
    "scikit-learn",
    "scikit-learn-intelex",
    "faiss-cpu",
    "sparse-dot-topn",
    "rdkit",
    "gower",
    "imbalanced-learn",
)
FAILURES = ("WRONG", "BELOW FLOOR", "OVER LIMIT")
LEGEND = "* the peer's answer differs from ours; ~ timed on part of the job and scaled up"


def describe_machine() -> dict[str, Any]:
    """The hardware and versions that a run's figures belong to."""
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return {
        "date": datetime.date.today().isoformat(),
        "cpu": f"{model[1] if model else platform.processor()}, {os.cpu_count()} CPUs",
        "isa": _core.isa_in_use(),
        "system": f"{platform.system()} {platform.machine()}, Python {platform.python_version()}",
        "versions": {name: version(name) for name in ("fastkd", "numpy", *PEERS)},
    }


def machine_lines(machine: dict[str, Any]) -> list[str]:
    """``describe_machine()`` in words."""
    versions = (f"{name} {number or 'absent'}" for name, number in machine["versions"].items())
    return ["{cpu}, {isa} kernels; {system}; {date}".format(**machine), ", ".join(versions)]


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

    @property
    def failed(self) -> bool:
        """Whether the answer is wrong or the floor is missed."""
        return self.verdict in FAILURES


def _marked(peer: str, result: Result) -> str:
    return peer + "*" * (peer in result["differing"]) + "~" * (peer in result["scaled"])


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
        label = _marked(peer, result)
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
    return any(comparison.failed for comparison in comparisons(result))


def number(value: float | None, digits: int = 3) -> str:
    """A few significant digits, without an exponent."""
    return "-" if value is None else f"{float(f'{value:.{digits}g}'):,.10g}"


def duration(seconds: float) -> str:
    """A time in the unit that suits it."""
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{number(seconds * scale)} {unit}"


def worst_first(results: list[Result]) -> list[Result]:
    """The results that have a floor, by how far they stand above it."""

    def margins(result: Result) -> list[float]:
        return [one.ratio / one.floor for one in comparisons(result) if one.floor]

    return sorted(filter(margins, results), key=lambda result: min(margins(result)))


class Report:
    """Prints results as they arrive, and saves after each so that Ctrl-C loses nothing."""

    def __init__(self, path: Path | None, every_peer: bool, width: int = 60, **notes: Any) -> None:
        self.path, self.every_peer, self.width = path, every_peer, width
        self.results: list[Result] = []
        self.run = {"machine": describe_machine(), **notes, "results": self.results}
        print(*machine_lines(self.run["machine"]), "", sep="\n")
        self._line("case", "fastkd", "peer", "", "ratio", "floor", "goal", "reached")

    def add(self, result: Result) -> None:
        """Record and print a result."""
        self.results.append(result)
        self.show(result)
        if self.path:
            self.path.write_text(json.dumps(self.run, indent=1) + "\n")

    def show(self, result: Result) -> None:
        """Print a result."""
        if "value" in result:
            limit = "" if result["limit"] is None else f", limit {number(result['limit'])}"
            measured = f"{number(result['value']):>9} {result['unit'] + limit:<60}"
            print(f"  {result['case']:<{self.width}} {measured}  {figure_verdict(result)}")
            return
        if not result["peers"]:
            self._line(result["case"], duration(result["seconds"]), "", "no peer, so unchecked")
        for one in comparisons(result):
            times = duration(one.seconds), duration(one.peer_seconds)
            ratios = f"{number(one.ratio)}x", number(one.floor), number(one.goal)
            self._line(one.case, *times, one.peer, *ratios, one.verdict)
        if self.every_peer:
            for peer, seconds in result["peers"].items():
                self._line("", "", duration(seconds), _marked(peer, result))
            for peer, reason in result.get("gave_up", {}).items():
                self._line("", "", "-", f"{peer}: {reason}")

    def finish(self) -> int:
        """Print the legend, and return the exit status."""
        print(f"\n{LEGEND}")
        return int(any(map(failed, self.results)))

    def _line(self, case: str, *cells: str) -> None:
        layout = "{:>9} {:>9} {:<30} {:>7} {:>5} {:>5}  {}"
        print(f"  {case:<{self.width}} {layout.format(*cells, *[''] * 7)}".rstrip(), flush=True)
