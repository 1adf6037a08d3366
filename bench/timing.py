"""Timing the contenders of one case, side by side."""

import functools
import gc
import importlib.metadata
import math
import time
from collections.abc import Callable, Iterable
from typing import Any

from bench import kiddo
from bench.cases import Case, Contender, Timed

MAX_ROUNDS = 7
SECONDS_EACH = 1.0  # a contender that has used this much is not run again
# The first runs get more: a virtual machine can take half a second to hand over fresh memory.
FIRST_ROUNDS, FIRST_ROUNDS_SHARE = 3, 5
STILL_IN_THE_RACE = 1.5  # nor is a peer this many times slower than the fastest
SHORTEST_SAMPLE = 0.005  # quicker calls are timed in a loop


def distribution(peer: str) -> str:
    """The PyPI name in a peer's name."""
    return peer.split()[0]


@functools.cache
def version(name: str) -> str | None:
    """The installed version of a distribution, if any."""
    if name == "fastkd":  # usually run from a checkout, which has no metadata
        return importlib.import_module(name).__version__
    if name == "kiddo":  # a Rust crate
        return kiddo.version()
    try:
        return importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        return None


class Runner:
    """A contender that is set up, with its answer and its best time so far."""

    def __init__(
        self, contender: Contender, clock: Callable[[], float] = time.perf_counter
    ) -> None:
        timed = contender if isinstance(contender, Timed) else Timed(contender)
        self.call: Callable[[], Any] = (
            functools.partial(timed.run, timed.setup()) if timed.setup else timed.run
        )
        self.share = timed.share
        self.clock = clock
        self.seconds = math.inf
        self.spent = 0.0
        self.loops = 1
        self.answer = timed.answer(self.sample())

    def sample(self) -> Any:
        """Time one more run, with the garbage collector off as in ``timeit``."""
        gc.disable()
        try:
            start = self.clock()
            for _ in range(self.loops):
                result = self.call()
            elapsed = self.clock() - start
        finally:
            gc.enable()
        each = elapsed / self.loops
        self.spent += elapsed
        self.seconds = min(self.seconds, each / self.share)
        self.loops = math.ceil(SHORTEST_SAMPLE / each)
        return result


def race(case: Case, peers: Iterable[str], seconds_each: float = SECONDS_EACH) -> dict[str, Any]:
    """Our best time and each peer's, and the peers whose answer fails the case's check."""
    ours = Runner(case.ours)
    rivals, differing = {}, []
    for name in peers:
        rival = rivals[name] = Runner(case.peers[name])
        expected = ours.answer if rival.share == 1 else ours.answer[: len(rival.answer)]
        if not case.check(expected, rival.answer):
            differing.append(name)
        rival.answer = None

    # Taking turns spreads any drift in the machine's speed over all contenders.
    for finished in range(1, MAX_ROUNDS):
        fastest = min((rival.seconds for rival in rivals.values()), default=math.inf)
        runners = [ours]
        for name, rival in rivals.items():
            # A short first run may have been mostly warming up, so it rules nobody out.
            warming_up = finished == 1 and rival.spent < seconds_each / 5
            singled_out = distribution(name) in case.against
            if warming_up or singled_out or rival.seconds < STILL_IN_THE_RACE * fastest:
                runners.append(rival)
        budget = seconds_each * (FIRST_ROUNDS_SHARE if finished < FIRST_ROUNDS else 1)
        for runner in runners:
            if runner.spent < budget:
                runner.sample()

    return {
        "seconds": ours.seconds,
        "peers": {name: rival.seconds for name, rival in rivals.items()},
        "differing": differing,
        "scaled": [name for name, rival in rivals.items() if rival.share < 1],
    }
