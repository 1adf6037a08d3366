from collections.abc import Callable
from typing import final

from fastkd._core.tree import TreeCore
from fastkd._input.arrays import Array, Floats, Points

MOST_COLUMNS: int
LARGEST_K: int
RUN: int
UNSETTLED: int

def enclose_runs(queries: Points, norm: int, scale: float) -> tuple[Floats, Array]: ...

@final
class VoteCore:
    def __init__(
        self,
        core: TreeCore,
        labels: Array,
        n_classes: int,
        norm: int,
        largest: float,
        k: int,
        quorum: int,
        equal_votes: bool,
        poll: Callable[[], None],
    ) -> None: ...
    def settle(
        self,
        points: Points,
        radii: Array | None,
        order: Array,
        scale: float,
        worth: float,
        winners: Array,
        shares: Floats | None,
        poll: Callable[[], None],
    ) -> None: ...
