"""SciPy's ``test_kdtree.py`` on ``fastkd.KDTree``. See ``plugin.py``."""

import scipy.spatial
from plugin import Reason, accepted

import fastkd

TESTS = "scipy.spatial.tests.test_kdtree"

_NODES = Reason(
    "SciPy's internals: its tree's nodes, which fastkd does not expose",
    AttributeError,
    "no attribute '(node|tree|size|_build_weights)'",
)

EXCLUDED = {
    "test_kdtree_comparisons": _NODES,
    "test_ckdtree_view": _NODES,
    "test_kdtree_tree_access": _NODES,
    "test_kdtree_weights[*]": _NODES,
    "test_kdtree_duplicated_inputs[*]": _NODES,
    "test_multithreaded_tree_access": _NODES,
    "test_immutable[*]": accepted("SciPy's internals: it expects .size and .tree to be read-only"),
    "test_ckdtree_parallel[*]": accepted(
        "SciPy's internals: it counts CPUs with os.cpu_count alone"
    ),
    "Test_vectorization_cKDTree::test_single_query": Reason(
        "SciPy's internals: its cKDTree returns a Python int where its KDTree returns np.intp",
        AssertionError,
        "^$|isinstance",
    ),
    "test_kdtree_attributes": Reason(
        "Deliberate: a tree owns its points, so .data is not the source",
        AssertionError,
        r"\) is array\(",
    ),
    "test_kdtree_box_upper_bounds[*]": accepted(
        "Deliberate: points outside a periodic box are wrapped"
    ),
    "test_query_pairs_eps[*]": Reason(
        "Deliberate: radius searches stay exact whatever eps is",
        AssertionError,
        "Items are not equal",
    ),
}


def rebind():
    scipy.spatial.KDTree = fastkd.KDTree
    # The suite names its generated classes after the two types, so their names must differ.
    scipy.spatial.cKDTree = type("cKDTree", (fastkd.cKDTree,), {"__module__": "scipy.spatial"})
