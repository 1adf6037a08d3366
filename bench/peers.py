"""Each library's way to find nearest neighbours. Every contender answers with distances.

Peers keep their default settings, and get any shortcut that their users know: ``cKDTree`` without
its wrapper, squared distances, float32 copies made beforehand.
"""

import functools
from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from bench.cases import Case, Timed


class Library(NamedTuple):
    """How to build an index, query it for ``k`` neighbours, and read distances from the result."""

    module: str
    build: Callable[[Any, np.ndarray], Any]
    query: Callable[[Any, np.ndarray, int], Any]
    distances: Callable[[Any], np.ndarray] = lambda result: result[0]
    convert: Callable[[np.ndarray], np.ndarray] = lambda points: points
    predict: Callable[[Any, np.ndarray], Any] | None = None  # for a classifier


def _roots(result: Any) -> np.ndarray:
    return np.sqrt(np.maximum(result[0], 0))


def as_floats(points: np.ndarray) -> np.ndarray:
    """``points`` in a type that the peers compute in."""
    return points if points.itemsize >= 4 else points.astype(np.float32)


def _query(tree: Any, queries: np.ndarray, k: int) -> Any:
    return tree.query(queries, k)


def _flat_index(faiss: Any, points: np.ndarray) -> Any:
    index = faiss.IndexFlatL2(points.shape[1])
    index.add(points)
    return index


def estimator(module: str, labels: np.ndarray | None = None, **parameters: Any) -> Library:
    """A scikit-learn style ``NearestNeighbors``, or a classifier if there are ``labels``."""
    name = "NearestNeighbors" if labels is None else "KNeighborsClassifier"
    return Library(
        module,
        lambda library, X: getattr(library, name)(**parameters).fit(X, labels),
        lambda model, Q, k, **filters: model.kneighbors(Q, k, **filters),
        convert=lambda X: X if module == "fastkd" or X.dtype == bool else as_floats(X),
        predict=None if labels is None else lambda model, Q: model.predict(Q),
    )


OUR_TREE = Library("fastkd", lambda library, X: library.KDTree(X), _query)
OUR_ESTIMATOR = estimator("fastkd")

TREES = {
    "scipy": Library("scipy.spatial", lambda library, X: library.cKDTree(X), _query),
    "pykdtree": Library(
        "pykdtree.kdtree",
        lambda library, X: library.KDTree(X),
        lambda tree, Q, k: tree.query(Q, k, sqr_dists=True),
        _roots,
        as_floats,
    ),
    "napf": Library(
        "napf",
        lambda library, X: library.KDT(X),
        lambda tree, Q, k: tree.knn_search(Q, k),
        _roots,
        as_floats,
    ),
    "flannrust": Library(
        "flannrust", lambda library, X: library.KDTree(X), _query, _roots, as_floats
    ),
    "flannrust l2_simple": Library(
        "flannrust",
        lambda library, X: library.KDTree(X, metric="l2_simple"),
        _query,
        _roots,
        as_floats,
    ),
}

KIDDO = {
    "kiddo": Library("bench.kiddo", lambda library, X: library.KDTree(X), _query, _roots, as_floats)
}

SCANS = {
    "scikit-learn brute": estimator("sklearn.neighbors", algorithm="brute"),
    "scikit-learn-intelex brute": estimator("sklearnex.neighbors", algorithm="brute", n_jobs=1),
    "faiss-cpu": Library(
        "faiss",
        _flat_index,
        lambda index, Q, k: index.search(Q, k),
        _roots,
        lambda points: points.astype(np.float32),
    ),
}

TREE_ESTIMATORS = {
    "scikit-learn kd_tree": estimator("sklearn.neighbors", algorithm="kd_tree"),
    "scikit-learn-intelex kd_tree": estimator("sklearnex.neighbors", algorithm="kd_tree", n_jobs=1),
}


def builder(library: Library, X: np.ndarray) -> Callable[[], Any]:
    """A function that builds an index, with importing and converting already done."""
    return functools.partial(library.build, import_module(library.module), library.convert(X))


def query(
    library: Library, index: Callable[[], Any], Q: np.ndarray, k: int, rows: int = 0
) -> Timed:
    """Time a query of ``index()``, which is built beforehand; only the first ``rows``, if given."""
    Q, share = (Q[:rows], rows / len(Q)) if 0 < rows < len(Q) else (Q, 1.0)
    return Timed(
        lambda ready: library.query(*ready, k),
        setup=lambda: (index(), library.convert(Q)),
        answer=library.distances,
        share=share,
    )


def build_and_query(library: Library, X: np.ndarray, Q: np.ndarray, k: int) -> Timed:
    """Time a build followed by a query."""
    return Timed(
        lambda ready: library.query(ready[0](), ready[1], k),
        setup=lambda: (builder(library, X), library.convert(Q)),
        answer=library.distances,
    )


class Indexes:
    """Every library's index of ``X``, each built on first use and shared between cases."""

    def __init__(
        self, X: np.ndarray, peers: dict[str, Library] = TREES, ours: Library = OUR_TREE
    ) -> None:
        self.peers, self.ours = peers, ours
        self.built = functools.cache(lambda library: builder(library, X)())

    def case(self, name: str, Q: np.ndarray, k: int, peer_rows: int = 0, **options: Any) -> Case:
        """The case of querying them, where the peers may answer only the first ``peer_rows``."""

        def contender(library: Library, rows: int) -> Timed:
            return query(library, lambda: self.built(library), Q, k, rows)

        peers = {peer: contender(library, peer_rows) for peer, library in self.peers.items()}
        return Case(name, contender(self.ours, 0), peers, **options)
