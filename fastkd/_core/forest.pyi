from typing import final

from fastkd._core.part import Part
from fastkd._input.arrays import Indices

SMALLEST_TREE: int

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
