from typing import Any, final

from fastkd._core.removed import Removed
from fastkd._core.tree import TreeCore
from fastkd._input.arrays import Indices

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
