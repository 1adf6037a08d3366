from typing import Any, final

from fastkd._core.removed import Removed
from fastkd._core.tree import TreeCore
from fastkd._input.arrays import Indices

SMALLEST_TREE: int

@final
class Part:
    content: Any
    tree: TreeCore | None
    n_rows: int
    first: int
    ids: Indices | None
    n_live: int
    removed: Removed | None
    def __init__(
        self, content: Any, tree: TreeCore | None, n_rows: int, ids: Indices | None, keeps_ids: bool
    ) -> None: ...
    def renumber(self, indices: Indices, padding: int) -> None: ...

@final
class ForestCore:
    parts: tuple[Part, ...]
    n_rows: int
    n_live: int
    dims: int
    def __init__(self, parts: tuple[Part, ...], n_rows: int, dims: int) -> None: ...
    @property
    def shape(self) -> tuple[int, int]: ...
    def n_kept(self, n_new: int, smallest: int) -> int: ...
    def locate(self, ids: Indices) -> list[Indices]: ...
    def parts_without(self, ids: Indices) -> list[Part]: ...
