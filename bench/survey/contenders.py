"""Who can do a drawn job, and how."""

from functools import partial
from typing import Any

import numpy as np

from bench import peers
from bench.peers import Library
from bench.survey.draws import POWERS, TREE_INTERFACES, Draw

# faiss's name for a metric, and how its result becomes a distance.
_FAISS_METRICS = {
    "sqeuclidean": ("L2", np.asarray),
    "manhattan": ("L1", np.asarray),
    "chebyshev": ("Linf", np.asarray),
    "minkowski": ("Lp", np.cbrt),
    "p=0.5": ("Lp", np.square),
    "inner_product": ("INNER_PRODUCT", np.negative),
    "canberra": ("Canberra", np.asarray),
    "braycurtis": ("BrayCurtis", np.asarray),
    "nan_euclidean": ("NaNEuclidean", np.sqrt),
}
_EXPONENTS = {"minkowski": POWERS["minkowski"], "p=0.5": 0.5}
_FOR_BALL_TREES = (
    *("seuclidean", "mahalanobis", "haversine", "canberra", "hamming"),
    *("jaccard", "dice", "rogerstanimoto", "sokalsneath"),
)


def _with_power(library: Library, p: float) -> Library:
    return library._replace(query=lambda tree, Q, k, **filters: tree.query(Q, k, p=p, **filters))


def _on_unit_sphere(library: Library) -> Library:
    """Cosine distance by a Euclidean search, with the normalising left untimed."""

    def convert(X):
        X = peers.as_floats(X)
        return library.convert(X / np.maximum(np.linalg.norm(X, axis=1, keepdims=True), 1e-30))

    return library._replace(convert=convert, distances=lambda got: library.distances(got) ** 2 / 2)


def _squared(library: Library) -> Library:
    return library._replace(distances=lambda got: library.distances(got) ** 2)


def _trees(metric: str) -> dict[str, Library]:
    if metric == "euclidean":
        return dict(peers.TREES)
    if adapt := {"cosine": _on_unit_sphere, "sqeuclidean": _squared}.get(metric):
        return {name: adapt(library) for name, library in peers.TREES.items()}
    found = {}
    if metric == "manhattan":
        for name, build in (
            ("flannrust", lambda library, X: library.KDTree(X, metric="l1")),
            ("napf", lambda library, X: library.KDT(X, metric=1)),
        ):
            found[name] = Library(name, build, peers.TREES[name].query, convert=peers.as_floats)
    if metric in POWERS:
        found["scipy"] = _with_power(peers.TREES["scipy"], POWERS[metric])
    return found


def _faiss(job: Draw) -> dict[str, Library]:
    flat = peers.SCANS["faiss-cpu"]

    def filled(index, X):
        index.add(X)
        return index

    def under_metric(faiss, X):
        index = faiss.IndexFlat(job.d, getattr(faiss, "METRIC_" + _FAISS_METRICS[job.metric][0]))
        index.metric_arg = _EXPONENTS.get(job.metric, 0)
        return filled(index, X)

    if job.metric == "hamming" and job.dtype == "bool":
        found = flat._replace(
            build=lambda faiss, X: filled(faiss.IndexBinaryFlat(8 * X.shape[1]), X),
            distances=lambda got: got[0] / job.d,
            convert=partial(np.packbits, axis=1),
        )
    elif job.metric in _FAISS_METRICS:
        to_distances = _FAISS_METRICS[job.metric][1]
        found = flat._replace(build=under_metric, distances=lambda got: to_distances(got[0]))
    else:
        found = {"euclidean": flat, "cosine": _on_unit_sphere(flat)}.get(job.metric)
    return {"faiss-cpu": found} if found else {}


def _from_matrix(module: str, distances: Any) -> Library:
    """Selecting from a matrix of ``distances(module, X, Q)``."""

    def search(built, Q, k):
        parts = np.array_split(Q, 1 + len(Q) * len(built[1]) // 2**24)
        found = [nearest(distances(*built, part), k) for part in parts]
        return [np.concatenate(arrays) for arrays in zip(*found)]

    def nearest(matrix, k):
        rows = np.argpartition(matrix, k - 1)[:, :k]
        values = np.take_along_axis(matrix, rows, 1)
        order = np.argsort(values)
        return np.take_along_axis(values, order, 1), np.take_along_axis(rows, order, 1)

    return Library(module, lambda library, X: (library, X), search, convert=peers.as_floats)


def _gower(job: Draw, X: np.ndarray) -> Library:
    """Gower's distance from SciPy's, with the scaling left untimed. The gower package is slower."""
    n, ranges = job.n_categories, np.ptp(X, axis=0)

    def matrix(scipy, X, Q):
        numbers = scipy.cdist(Q[:, n:], X[:, n:], "cityblock")
        return (numbers + (n and n * scipy.cdist(Q[:, :n], X[:, :n], "hamming"))) / job.d

    scale = np.where(ranges > 0, ranges, 1)
    return _from_matrix("scipy.spatial.distance", matrix)._replace(convert=lambda X: X / scale)


def parameters(job: Draw, X: np.ndarray) -> dict[str, Any]:
    """What an estimator needs to know of the job's metric."""
    if job.metric in _EXPONENTS:
        return {"metric": "minkowski", "p": _EXPONENTS[job.metric]}
    learn = {
        "seuclidean": lambda: {"V": X.var(axis=0, dtype=float, ddof=1)},
        "mahalanobis": lambda: {"VI": np.linalg.inv(np.atleast_2d(np.cov(X.T)))},
        "gower": lambda: {"categorical": list(range(job.n_categories))},
    }
    return {"metric": job.metric, "metric_params": learn.get(job.metric, lambda: None)()}


def draw_labels(job: Draw, X: np.ndarray) -> np.ndarray | None:
    """For a classifier: in regions, as real labels are, or else scattered."""
    if job.interface != "predict":
        return None
    column = X[:, 0].astype(float)
    in_regions = np.digitize(column, np.quantile(column, [0.25, 0.5, 0.75]))
    return in_regions if job.number % 3 else np.arange(len(X)) % 4


def our_library(job: Draw, options: dict[str, Any], labels: np.ndarray | None) -> Library:
    """Our way, for an estimator with these ``options``."""
    if job.interface in TREE_INTERFACES:
        return _with_power(peers.OUR_TREE, POWERS[job.metric])
    return peers.estimator("fastkd", labels, n_neighbors=job.k, **options)


def rivals(job: Draw, X: np.ndarray, options: dict[str, Any], labels: Any) -> dict[str, Library]:
    """The peers' ways, the likeliest winners first.

    A ``KDTree`` meets the other trees, ``predict`` the other classifiers, and the estimators'
    searches every library that can search under the metric. No classifier has ``inner_product`` or
    ``gower``, so there ``predict`` meets a search with no vote.
    """
    if job.interface in TREE_INTERFACES:
        return _trees(job.metric)
    trees, scans = (_trees(job.metric), _faiss(job)) if labels is None else ({}, {})
    if job.metric == "inner_product":
        product = _from_matrix("numpy", lambda _, X, Q: -Q @ X.T)
        return _faiss(job) | {"numpy": product}
    if job.metric == "gower":
        return {"scipy": _gower(job, X)}

    kinds = {"brute": scans}
    if job.metric in (*POWERS, *_FOR_BALL_TREES):
        kinds["kd_tree" if job.metric in POWERS else "ball_tree"] = trees
    estimator = partial(peers.estimator, labels=labels, n_neighbors=job.k, **options)
    for algorithm, group in kinds.items():
        if job.metric in (*POWERS, "cosine"):  # for the others it calls scikit-learn
            group[f"scikit-learn-intelex {algorithm}"] = estimator(
                "sklearnex.neighbors", algorithm=algorithm, n_jobs=1
            )
        group[f"scikit-learn {algorithm}"] = estimator("sklearn.neighbors", algorithm=algorithm)
    return trees | scans if job.d < 16 else scans | trees
