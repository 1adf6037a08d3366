"""Initialising SciPy's compiled tree with every row in one leaf."""

from typing import Any

import numpy as np
from scipy.spatial._ckdtree import cKDTree as Compiled

from fastkd.accel._deferred import ONE_LEAF

_MANY_ROWS, _FEW_COLUMNS = 2048, 6
# Places in the state that the compiled tree pickles.
_NODES, _DATA, _N_ROWS, _INDICES = 0, 1, 2, 7


def initialize(tree: Any, data: Any, copy_data: bool, boxsize: Any) -> None:
    """Do what the constructor does with a huge leaf size, and raise what it raises.

    The constructor finds the bounds with ``np.amax(data, axis=0)``, which on many narrow rows takes
    longer than building fastkd's tree. So their state is put together from two quick trees: one on
    a single column has the leaf, and one on the two corners has the bounds and checks them.
    """
    rows = np.asarray(data, np.float64, order="C")
    if rows.ndim != 2 or len(rows) < _MANY_ROWS or not 0 < rows.shape[1] <= _FEW_COLUMNS:
        Compiled.__init__(tree, rows, ONE_LEAF, False, copy_data, False, boxsize)
        return
    corners = np.transpose([(column.min(), column.max()) for column in rows.T])
    bounds = Compiled(corners, ONE_LEAF, boxsize=boxsize)
    leaf = Compiled(np.zeros((len(rows), 1)), ONE_LEAF, False, False, False)

    if copy_data:
        rows = rows.copy()
    if not bounds.data.flags.writeable:  # since SciPy 1.18
        rows = rows.view()
        rows.flags.writeable = False
    state = list(bounds.__getstate__())
    state[_NODES], state[_INDICES] = leaf.__getstate__()[_NODES], leaf.indices
    state[_DATA], state[_N_ROWS] = rows, len(rows)
    Compiled.__setstate__(tree, tuple(state))
