from collections.abc import Callable
from typing import final

from fastkd._core.tree import TreeCore
from fastkd._input.arrays import Floats, Indices, Points

@final
class CellsCore:
    def __init__(
        self,
        core: TreeCore,
        points: Points,
        wide: bool,
        scale: float,
        owners: Indices,
        keys: Floats,
    ) -> None: ...
    def claim(self, sites: Indices, poll: Callable[[], None]) -> int: ...
