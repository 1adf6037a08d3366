from typing import Any, final

from numpy.typing import NDArray

from fastkd._core.tree import TreeCore
from fastkd._input.arrays import Indices, Points

@final
class Frontier:
    def __init__(self, tree: TreeCore, points: Points, labels: NDArray[Any]) -> None: ...
    def next_round(self, sites: Indices) -> Indices: ...
