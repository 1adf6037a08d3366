"""What a ``KDTree`` shows of its points."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastkd import KDTree, neighbors


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.uint8, np.int32])
def test_data_is_float64_as_in_scipy(dtype):
    X = (100 + np.random.default_rng(0).random((5000, 3)) * 20).astype(dtype)
    tree, exact = KDTree(X), X.astype(np.float64)
    assert_array_equal(tree.data, exact, strict=True)
    assert_array_equal(tree.data.mean(axis=0), exact.mean(axis=0))
    assert not tree.data.flags.writeable


@pytest.mark.parametrize("options", [{}, {"boxsize": 11}, {"nan_policy": "omit"}])
def test_a_tree_that_is_initialised_again_has_only_the_new_points(options):
    def observe(tree):
        found = [tree.query([0.5], 2, workers=workers)[1].tolist() for workers in (1, 2)]
        return found, tree.data.ravel().tolist(), tree.maxes.tolist()

    tree = KDTree([[0], [np.nan if "nan_policy" in options else 9]], **options)
    observe(tree)
    tree.__init__(np.array([[10.0], [0.0], [3.0]]))
    assert observe(tree) == ([[1, 2], [1, 2]], [10, 0, 3], [10])

    with pytest.raises(ValueError, match="groups"):
        tree.__init__([[1]], groups=[0, 1])
    assert observe(tree) == ([[1, 2], [1, 2]], [10, 0, 3], [10])


def test_so_has_a_tree_with_scikit_learns_interface():
    def observe(tree):
        return tree.data.tolist(), tree.kernel_density([[0]], 1, "tophat").round(9).tolist()

    tree = neighbors.KDTree([[0]])
    assert observe(tree) == ([[0]], [0.5])
    tree.__init__([[5]])
    assert observe(tree) == ([[5]], [0])
