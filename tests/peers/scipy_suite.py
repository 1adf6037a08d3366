"""SciPy's ``test_kdtree.py`` on ``fastkd.KDTree``. See ``plugin.py``."""

import scipy.spatial

import fastkd

TESTS = "scipy.spatial.tests.test_kdtree"

_NODES = "SciPy's internals: its tree's nodes, which fastkd does not expose"

EXCLUDED = {
    "test_kdtree_comparisons": _NODES,
    "test_ckdtree_view": _NODES,
    "test_kdtree_tree_access": _NODES,
    "test_kdtree_weights[*]": _NODES,
    "test_kdtree_duplicated_inputs[*]": _NODES,
    "test_ckdtree_parallel[*]": "SciPy's internals: it counts CPUs with os.cpu_count alone",
    "Test_vectorization_cKDTree::test_single_query": (
        "SciPy's internals: its cKDTree returns a Python int where its KDTree returns np.intp"
    ),
    "test_kdtree_attributes": "Deliberate: a tree owns its points, so .data is not the source",
    "test_kdtree_box_upper_bounds[*]": "Deliberate: points outside a periodic box are wrapped",
    "test_query_pairs_eps[*]": "Deliberate: radius searches stay exact whatever eps is",
}


def rebind():
    scipy.spatial.KDTree = fastkd.KDTree
    # The suite names its generated classes after the two types, so their names must differ.
    scipy.spatial.cKDTree = type("cKDTree", (fastkd.cKDTree,), {"__module__": "scipy.spatial"})
