"""The same numbers in each library's container. A test is skipped where the library is absent."""

import numpy as np
import pytest

FRAME_LIBRARIES = ("pandas", "polars", "pyarrow")


def frame(library, columns):
    """A frame of ``columns``, which maps names to values."""
    module = pytest.importorskip(library)
    return module.table(columns) if library == "pyarrow" else module.DataFrame(columns)


def frame_of_rows(library, X):
    """A frame whose columns are named x0, x1 and so on."""
    return frame(library, {f"x{i}": np.ascontiguousarray(column) for i, column in enumerate(X.T)})


def column_of_vectors(library, X):
    """One column that holds a row of ``X`` in each cell."""
    module = pytest.importorskip(library)
    if library == "pyarrow":
        return module.FixedSizeListArray.from_arrays(module.array(X.ravel()), X.shape[1])
    return module.Series(list(X) if library == "pandas" else X)
