from collections.abc import Callable
from typing import TypeAlias

from fastkd._core.tree import TreeCore
from fastkd._input.arrays import Floats, Indices, Points

_Settings: TypeAlias = tuple[str, float, int, float, bool, float, float, float]

PROFILES: tuple[str, ...]

def sum_in_tree(
    settings: _Settings,
    core: TreeCore,
    weights: Floats,
    queries: Points,
    log_sums: Floats,
    poll: Callable[[], None],
) -> None: ...
def sum_lists(
    settings: _Settings,
    distances: Floats,
    weights: Floats | None,
    indptr: Indices,
    log_sums: Floats,
    poll: Callable[[], None],
) -> None: ...
