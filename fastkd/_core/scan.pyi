from collections.abc import Callable
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from fastkd._core.question import Question
from fastkd._core.transform import RowsCore
from fastkd._input.arrays import Floats, Points

CODE_BLOCK: int
FEWEST_AXES: int
MOST_AXES: int
MOST_LISTED: int
BYTES: int
FINE: int
COMPONENT_STEP: int
COMPONENT_SAMPLE: int

@final
class Screen:
    grid: tuple[Floats, float]
    can_pair: bool
    memory: NDArray[np.uint8]
    def __init__(
        self,
        source: RowsCore,
        norm: int,
        layout: int,
        most_bytes: int,
        components: NDArray[np.float32] | None = None,
        by_length: bool = False,
        saved: dict[str, Any] | None = None,
    ) -> None: ...
    def arguments(self) -> dict[str, Any]: ...
    def fill(self, start: int, stop: int) -> tuple[float, float]: ...
    def finish(self, errors: list[tuple[float, float]]) -> None: ...

@final
class Shortlists:
    def __init__(self, screen: Screen, capacity: int) -> None: ...
    def pair(self, i: int, j: int, n_parts: int, poll: Callable[[], None]) -> None: ...

def principal_components(
    rows: RowsCore, count: int, poll: Callable[[], None] | None
) -> tuple[NDArray[np.float32], Floats]: ...
def scan(
    rows: RowsCore,
    screen: Screen | None,
    question: Question,
    queries: Points,
    start: int,
    stop: int,
    poll: Callable[[], None],
    lists: Shortlists | None = None,
) -> int: ...
def inspect_points(array: Points) -> bool: ...
def screen_needs(question: Question) -> tuple[int | None, int, bool]: ...
