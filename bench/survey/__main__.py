"""Time random jobs against the fastest peer, and list the worst first.

A batch of 1,000 queries or more should be twice as fast as any peer, and a smaller one as fast,
one-row calls aside. Each contender runs in a forked process, and a peer's is ended if it stalls.
"""

import argparse
import importlib
import itertools
import math
import multiprocessing
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bench import peers, results
from bench.cases import close
from bench.survey import contenders, radius
from bench.survey.draws import RADIUS_INTERFACES, Draw, draw
from bench.survey.variations import VARIATIONS
from bench.timing import MAX_ROUNDS, Runner, distribution, version

SECONDS_A_SAMPLE = 0.5  # a longer job is timed on its leading queries and scaled up
SECONDS_A_PEER = 15.0  # build included
HOPELESS = 4  # a peer this many times slower than the best so far is dropped early
CHECKED_ROWS = 8


class Outcome(NamedTuple):
    """A contender's time for the whole job, and its distances for the first queries."""

    seconds: float
    scaled: bool
    distances: Any


class Contender(NamedTuple):
    """A library, the rows that it indexes, and whether it has to for each batch."""

    library: peers.Library
    X: np.ndarray
    rebuilds: bool = False


def prepare(job: Draw) -> tuple[Contender, dict[str, Contender], list[np.ndarray]]:
    """fastkd, the peers that are installed, and the batches of queries."""
    X, batches = job.generate()
    options, labels = contenders.parameters(job, X), contenders.draw_labels(job, X)
    rng = np.random.default_rng([job.seed, job.number, 2])
    variation = VARIATIONS[job.variation](job, X, labels, rng)
    their_X, their_labels = X[variation.rows], None if labels is None else labels[variation.rows]
    ours = contenders.our_library(job, options, labels)
    rivals = contenders.rivals(job, X, options, their_labels)
    if job.interface in RADIUS_INTERFACES:
        r = radius.choose(job, options, their_X, batches)
        ours = radius.within(job, ours, r)
        rivals = {name: radius.within(job, library, r) for name, library in rivals.items()}
    theirs = {
        name: Contender(variation.theirs(library), their_X, variation.rebuilds)
        for name, library in rivals.items()
        if library and version(distribution(name))
    }
    return Contender(variation.ours(ours), X), theirs, batches


def time_job(job: Draw, contender: Contender, batches: Any, to_beat: float) -> Outcome:
    """Time ever longer leading parts of the batch, until it is whole or the answer is plain."""
    library, build = contender.library, peers.builder(contender.library, contender.X)
    batches = [library.convert(batch) for batch in batches]
    index, Q = build(), batches[0]
    module = importlib.import_module(library.module)
    distances = library.distances(library.query(index, Q[:CHECKED_ROWS], job.k))

    def search(queries: Any) -> Any:
        if library.predict:
            return library.predict(index, queries)
        return library.query(index, queries, job.k)

    def fit_and_search(points: Any) -> Any:
        return library.query(library.build(module, points), points[:rows], job.k)

    def cycling(call: Callable[[Any], Any], inputs: list[Any]) -> Runner:
        upcoming = itertools.cycle(inputs)
        return Runner(lambda: call(next(upcoming)))

    rows = min(32, len(Q))
    while True:
        runner = cycling(search, [batch[:rows] for batch in batches])
        hopeless = runner.seconds > 0.1 and runner.seconds * len(Q) / rows > HOPELESS * to_beat
        if rows == len(Q) or hopeless or runner.seconds > SECONDS_A_SAMPLE / 2:
            break
        affordable = int(rows * SECONDS_A_SAMPLE / runner.seconds)
        rows = min(len(Q), 8 * rows, affordable)
    remainder = runner.seconds * (len(Q) - rows) / rows
    if job.interface == "fit + kneighbors" and not hopeless:
        runner = cycling(fit_and_search, batches)
    runners = [runner, Runner(build)] if contender.rebuilds else [runner]
    for runner in runners * MAX_ROUNDS:
        if not hopeless and runner.spent < SECONDS_A_SAMPLE / 2:
            runner.sample()
    return Outcome(sum(each.seconds for each in runners) + remainder, rows < len(Q), distances)


def contained(seconds: float | None, *arguments: Any) -> Outcome | str:
    """``time_job`` in a child process, or the reason why it gave no result."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def child() -> None:
        warnings.simplefilter("ignore")
        try:
            sender.send(time_job(*arguments))
        except Exception as error:  # peers refuse some jobs, each in its own way
            sender.send(repr(error)[:100])

    process = context.Process(target=child)
    process.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(seconds) else "out of time"
    except EOFError:
        return "crashed"
    finally:
        process.kill()
        process.join()


def run(job: Draw) -> results.Result:
    """Race one job."""
    fastkd, rivals, batches = prepare(job)

    def attempt(contender: Contender, to_beat: float) -> Outcome | str:
        # Imported here, so that not every child has to.
        getattr(importlib.import_module(contender.library.module), "NearestNeighbors", None)
        seconds = None if contender is fastkd else SECONDS_A_PEER
        return contained(seconds, job, contender, batches, to_beat)

    ours = attempt(fastkd, math.inf)
    if isinstance(ours, str):
        raise SystemExit(f"fastkd failed on seed {job.seed}, {job}: {ours}")
    finished: dict[str, Outcome] = {}
    gave_up = {}
    for name, rival in rivals.items():
        best = min((outcome.seconds for outcome in finished.values()), default=math.inf)
        outcome = attempt(rival, best)
        (gave_up if isinstance(outcome, str) else finished)[name] = outcome
    # In float32, one less a cosine is off by about a millionth however small it is.
    offset = 1e-2 if job.metric in ("cosine", "correlation") else 0
    return {
        "row": "survey",
        "case": str(job),
        "target": (2 if job.batch >= 1000 else 1 if job.batch > 1 else None, None),
        "seconds": ours.seconds,
        "peers": {name: outcome.seconds for name, outcome in finished.items()},
        "differing": [
            n
            for n, got in finished.items()
            if not close(ours.distances + offset, got.distances + offset)
        ],
        "scaled": [name for name, outcome in finished.items() if outcome.scaled or ours.scaled],
        "gave_up": gave_up,
    }


def main() -> int:
    """Draw jobs until the time is up."""
    parser = argparse.ArgumentParser("python -m bench.survey", description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--minutes", type=float, default=5, help="start no job after this long")
    parser.add_argument("--only", type=int, nargs="+", metavar="N", help="run just these draws")
    parser.add_argument("--save", type=Path, metavar="JSON", help="write the results here")
    parser.add_argument("-v", "--verbose", action="store_true", help="show every peer's time")
    arguments = parser.parse_args()

    report = results.Report(arguments.save, arguments.verbose, width=110, seed=arguments.seed)
    deadline = time.monotonic() + 60 * arguments.minutes
    for number in arguments.only or itertools.count():
        report.add(run(draw(arguments.seed, number)))
        if time.monotonic() > deadline:
            break
    print(f"\nThe worst of {len(report.results)} draws, by ratio over floor")
    for result in results.worst_first(report.results)[:10]:
        report.show(result)
    return report.finish()


if __name__ == "__main__":
    raise SystemExit(main())
