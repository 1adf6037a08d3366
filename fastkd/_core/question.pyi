from typing import final

from fastkd._index.engines.engine import Exclusion, Kernel
from fastkd._input.arrays import Floats, Indices

L1: int
L2: int
LINF: int
LP: int
HAMMING: int
QUADRATIC: int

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
