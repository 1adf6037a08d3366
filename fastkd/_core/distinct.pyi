from typing import Any

import numpy as np
from numpy.typing import NDArray

def number_objects(items: list[Any], out: NDArray[np.int32]) -> NDArray[np.intp]: ...
def number_bytes(values: NDArray[np.uint8], out: NDArray[np.int32]) -> NDArray[np.intp]: ...
