"""One side of ``bench.compare``: this checkout's cases, on the fastkd of any built checkout.

It reads one request a line, as a JSON list of a method's name and its arguments, and replies on
one line.
"""

import importlib
import json
import pickle
import pkgutil
import re
import sys
import time
import zlib
from collections.abc import Iterator
from pathlib import Path

import fastkd
from bench import data, rows
from bench.cases import ROWS, Case
from bench.timing import Runner


class Worker:
    """Steps through the cases of one row after another, and times them on request."""

    def __init__(self, cpu_time: bool) -> None:
        self.clock = time.process_time if cpu_time else time.perf_counter
        self.cases: Iterator[Case] = iter(())
        self.case: Case | None = None
        self.runner: Runner | None = None

    def load(self, module: str) -> None:
        """Import a module of rows, which may need what this fastkd lacks."""
        importlib.import_module(f"{rows.__name__}.{module}")

    def open_row(self, row: str, pattern: str) -> None:
        """Begin a row, of which only the timed cases that match ``pattern`` count."""
        self.cases = iter(())
        cases = (case for case in ROWS[row].cases() if isinstance(case, Case))
        self.cases = (case for case in cases if re.search(pattern, case.name))

    def next_case(self) -> dict | None:
        """Move on to the row's next case, if it has one."""
        self.case = self.runner = None  # frees the last one's data first
        self.case = next(self.cases, None)
        return self.case and {"name": self.case.name, "target": self.case.baseline}

    def start(self) -> int:
        """Set the case up and run it once. The result is a checksum of its answer."""
        self.runner = Runner(self.case.ours, self.clock)
        answer, self.runner.answer = self.runner.answer, None
        return zlib.crc32(pickle.dumps(answer, protocol=5))

    def best_time(self, run_again: bool) -> float:
        """The case's best time so far."""
        if run_again:
            self.runner.sample()
        return self.runner.seconds


def row_modules() -> list[str]:
    """The names of the modules in ``bench/rows``."""
    return [module.name for module in pkgutil.iter_modules(rows.__path__)]


def main(checkout: str, settings: str) -> None:
    """Answer requests until the input ends."""
    if Path(fastkd.__file__).parents[1] != Path(checkout):
        sys.exit(f"fastkd was imported from {fastkd.__file__}, and not from {checkout}")
    cpu_time, folder = json.loads(settings)
    data.folder = folder and Path(folder)
    worker = Worker(cpu_time)
    replies, sys.stdout = sys.stdout, sys.stderr  # a case may print
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        try:
            reply = {"value": getattr(worker, method)(*arguments)}
        except Exception as error:  # an older fastkd may lack what a case uses
            reply = {"error": f"{type(error).__name__}: {error}".splitlines()[0]}
        print(json.dumps(reply), file=replies, flush=True)
