from collections.abc import Callable, Iterable
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from fastkd._index.engines.engine import Exclusion, Kernel
from fastkd._input.arrays import Floats, Indices, Points
from fastkd._input.sparse import SparseRows

MAX_ROWS: int
ROOT: int
L1: int
L2: int
LINF: int
LP: int
HAMMING: int
QUADRATIC: int

def supported_isas() -> list[str]: ...
def use_isa(name: str) -> None: ...
def isa_in_use() -> str: ...

class NotFiniteError(ValueError): ...

class DistanceOverflowError(ValueError):
    """Its one argument is the query's row."""

@final
class Question: ...

def ask_nearest(
    kernel: Kernel,
    exclusion: Exclusion,
    radius: float,
    eps: float,
    indices: Indices,
    distances: Floats | None,
    sort_keys: Floats | None,
) -> Question: ...
def ask_count(kernel: Kernel, exclusion: Exclusion, radii: Floats, counts: Indices) -> Question: ...
def ask_list(
    kernel: Kernel,
    exclusion: Exclusion,
    radii: Floats,
    indptr: Indices,
    by_row: bool,
    indices: Indices,
    distances: Floats | None,
) -> Question: ...

@final
class TreeCore:
    def __init__(self, source: Points) -> None: ...
    def grow(self, node: int, levels: int, poll: Callable[[], None]) -> bool: ...
    def finish(self, has_tiny: bool) -> None: ...
    @property
    def shape(self) -> tuple[int, int]: ...
    def search(
        self, question: Question, queries: Any, start: int, stop: int, poll: Callable[[], None]
    ) -> int: ...
    def points(self) -> Points: ...

CODE_BLOCK: int
FEWEST_AXES: int
MOST_AXES: int
BYTES: int
FINE: int
BY_ROW: int

@final
class Codes:
    def __init__(
        self,
        layout: int,
        norm: int,
        n_rows: int,
        dims: int,
        fit_grid: Callable[[int, int, float], tuple[Floats, float]],
        stretch: float = 1,
    ) -> None: ...
    @property
    def middle(self) -> int: ...
    @property
    def step(self) -> float: ...
    def clamp(self, array: Points) -> NDArray[np.float32]: ...
    def fill(self, images: Points, first_row: int) -> float: ...
    def finish(self, error: float) -> None: ...

def inspect_points(array: Points) -> bool: ...
def scan_needs(question: Question) -> tuple[int | None, int]: ...
def scan(
    points: Points,
    has_tiny: bool,
    codes: Codes | None,
    second_opinion: Codes | None,
    question: Question,
    queries: Points,
    images: Points,
    start: int,
    stop: int,
    poll: Callable[[], None],
) -> int: ...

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

class InvertedCore:
    def __init__(self, matrix: SparseRows, angular: bool, poll: Callable[[], None]) -> None: ...
    def search(
        self,
        question: Question,
        queries: SparseRows,
        start: int,
        stop: int,
        poll: Callable[[], None],
    ) -> None: ...

def select_from_matrix(
    question: Question, matrix: Points, start: int, stop: int, poll: Callable[[], None]
) -> None: ...
def select_from_graph(
    question: Question, graph: SparseRows, start: int, stop: int, poll: Callable[[], None]
) -> None: ...

FLAT: int
UNIT: int
CENTRED_UNIT: int
SPHERE: int
OUT_OF_RANGE: int
IRREVERSIBLE: int

@final
class MapCore:
    image_dims: int
    def __new__(
        cls,
        dims: int,
        divisors: Floats | None,
        centre: Floats | None,
        factors: Floats | None,
        matrix: Floats | None,
        projection: int,
    ) -> MapCore: ...
    def apply(
        self,
        points: Points,
        images: Floats,
        flags: Any,
        reversibly: bool = False,
        anchors: Floats | None = None,
    ) -> int: ...
    def restore(self, images: Points, anchors: Floats | None, points: Points) -> None: ...

def column_sums(points: Points, centre: Floats) -> Floats: ...
def quick_query(
    core: TreeCore, x: Any, k: Any, kernel: Kernel, bound: Any, poll: Callable[[], None]
) -> tuple[Any, Any] | None: ...
def quick_nearest(
    core: TreeCore, x: Any, k: int, kernel: Kernel, poll: Callable[[], None]
) -> tuple[Floats, Indices] | None: ...
def quick_build(data: Any, poll: Callable[[], None]) -> TreeCore | None: ...
def quick_within(
    core: TreeCore, x: Any, r: Any, kernel: Kernel, poll: Callable[[], None]
) -> tuple[Indices, Indices, Floats] | None: ...
def quick_lengths(
    core: TreeCore, x: Any, r: Any, kernel: Kernel, poll: Callable[[], None]
) -> Any: ...
def quick_ball(core: TreeCore, x: Any, r: Any, kernel: Kernel, poll: Callable[[], None]) -> Any: ...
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
