from collections.abc import Callable
from typing import Any

from fastkd._core.tree import TreeCore
from fastkd._index.kernels import Kernel
from fastkd._input.arrays import Floats, Indices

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
