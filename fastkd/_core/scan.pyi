from collections.abc import Callable
from typing import final

import numpy as np
from numpy.typing import NDArray

from fastkd._core.question import Question
from fastkd._input.arrays import Floats, Points

CODE_BLOCK: int
FEWEST_AXES: int
MOST_AXES: int
BYTES: int
FINE: int
COMPONENT_STEP: int
COMPONENT_SAMPLE: int

@final
class ScanCore:
    def __init__(self, points: Points, has_tiny: bool) -> None: ...
    @property
    def points(self) -> Points: ...
    @property
    def shape(self) -> tuple[int, int]: ...
    def principal_components(
        self, count: int, poll: Callable[[], None]
    ) -> tuple[NDArray[np.float32], Floats]: ...
    def search(
        self,
        screen: Screen | None,
        question: Question,
        queries: Points,
        start: int,
        stop: int,
        poll: Callable[[], None],
    ) -> int: ...

@final
class Screen:
    grid: tuple[Floats, float]
    def __init__(
        self, owner: ScanCore, norm: int, layout: int, components: NDArray[np.float32] | None = None
    ) -> None: ...
    def fill(self, start: int, stop: int) -> tuple[float, float]: ...
    def finish(self, errors: list[tuple[float, float]]) -> None: ...

def inspect_points(array: Points) -> bool: ...
def screen_needs(question: Question) -> tuple[int | None, int]: ...
