from collections.abc import Callable, Iterable
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from fastkd._core.tree import TreeCore
from fastkd._index.kernels import Kernel
from fastkd._input.arrays import Floats, Indices

@final
class Counting:
    n_parts: int
    def __init__(
        self,
        left: TreeCore,
        right: TreeCore,
        kernel: Kernel,
        radii: Floats,
        weights: tuple[Floats, Floats] | None,
        poll: Callable[[], None],
    ) -> None: ...
    def count(self, parts: range | None, poll: Callable[[], None]) -> None: ...
    def total(self) -> Floats | Indices: ...

def row_lists(indptr: Indices, indices: Indices, n_rows: int) -> NDArray[np.object_]: ...

@final
class Listing:
    n_leaves: int
    n_rows: int
    def __init__(
        self,
        left: TreeCore,
        right: TreeCore,
        kernel: Kernel,
        radius: float,
        later_rows_only: bool,
        with_distances: bool,
    ) -> None: ...
    def buffers(self, count: int, capacity: int) -> NDArray[np.int64]: ...
    def fill(
        self, leaves: range | None, buffer: NDArray[np.int64], poll: Callable[[], None]
    ) -> range | None: ...
    def allocate(self, ranges: Iterable[range | None]) -> tuple[Any, list[int]]: ...
    def write(
        self, rows: range | None, pairs: Any, first: int, poll: Callable[[], None]
    ) -> None: ...
    def lists(self) -> list[list[int]]: ...
    def keyed(self, values: Iterable[float] | None) -> Any: ...
