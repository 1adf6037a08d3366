"""What a ``KDTree`` shows of its points."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastkd import KDTree


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.uint8, np.int32])
def test_data_is_float64_as_in_scipy(dtype):
    X = (100 + np.random.default_rng(0).random((5000, 3)) * 20).astype(dtype)
    tree, exact = KDTree(X), X.astype(np.float64)
    assert_array_equal(tree.data, exact, strict=True)
    assert_array_equal(tree.data.mean(axis=0), exact.mean(axis=0))
    assert not tree.data.flags.writeable
