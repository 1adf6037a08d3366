from collections.abc import Callable
from typing import Any

from fastkd._core.forest import ForestCore
from fastkd._core.tree import TreeCore
from fastkd._index.kernels import Kernel
from fastkd._input.arrays import Floats, Indices

_Core = TreeCore | ForestCore

def quick_add(
    forest: ForestCore, x: Any, period: Floats | None, poll: Callable[[], None]
) -> tuple[ForestCore, Any] | None: ...
def quick_query(
    core: _Core,
    x: Any,
    k: Any,
    kernel: Kernel,
    bound: Any,
    poll: Callable[[], None],
    mask: Any = None,
) -> tuple[Any, Any] | None: ...
def quick_nearest(
    core: _Core, x: Any, k: int, kernel: Kernel, poll: Callable[[], None]
) -> tuple[Floats, Indices] | None: ...
def quick_build(data: Any, poll: Callable[[], None]) -> TreeCore | None: ...
def quick_within(
    core: _Core,
    x: Any,
    r: Any,
    kernel: Kernel,
    poll: Callable[[], None],
    by_row: bool = False,
    distances: bool = True,
) -> tuple[Indices, Indices, Floats] | None: ...
def quick_lengths(core: _Core, x: Any, r: Any, kernel: Kernel, poll: Callable[[], None]) -> Any: ...
def quick_ball(core: _Core, x: Any, r: Any, kernel: Kernel, poll: Callable[[], None]) -> Any: ...
