from collections.abc import Callable, Iterable
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from fastkd._core.tree import TreeCore
from fastkd._index.engines.engine import Kernel
from fastkd._input.arrays import Floats, Indices

def count_shells(
    left: TreeCore,
    right: TreeCore,
    kernel: Kernel,
    radii: Floats,
    weights: tuple[Floats, Floats] | None,
    poll: Callable[[], None],
) -> Floats | Indices: ...
def row_lists(indptr: Indices, indices: Indices, n_rows: int) -> NDArray[np.object_]: ...

@final
class Listing:
    def __init__(
        self,
        left: TreeCore,
        right: TreeCore,
        kernel: Kernel,
        radius: float,
        later_rows_only: bool,
        with_distances: bool,
        poll: Callable[[], None],
    ) -> None: ...
    def fill(self, capacity: int) -> bool: ...
    def array(self) -> Any: ...
    def lists(self) -> list[list[int]]: ...
    def keyed(self, values: Iterable[float] | None) -> Any: ...
