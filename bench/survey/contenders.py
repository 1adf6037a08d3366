"""Who can do a drawn job, and how."""

import numpy as np

from bench import peers
from bench.peers import Library
from bench.survey.draws import POWERS, Draw

_FAISS_METRICS = {"manhattan": "METRIC_L1", "chebyshev": "METRIC_Linf", "minkowski": "METRIC_Lp"}


def _with_power(library: Library, p: float) -> Library:
    return library._replace(query=lambda tree, Q, k: tree.query(Q, k, p=p))


def _on_unit_sphere(library: Library) -> Library:
    """Cosine distance by a Euclidean search, with the normalising left untimed."""
    return library._replace(
        convert=lambda X: library.convert(X / np.linalg.norm(X, axis=1, keepdims=True)),
        distances=lambda result: library.distances(result) ** 2 / 2,
    )


def _trees(metric: str) -> dict[str, Library]:
    if metric == "euclidean":
        return dict(peers.TREES)
    if metric == "cosine":
        return {name: _on_unit_sphere(library) for name, library in peers.TREES.items()}
    found = {}
    if metric == "manhattan":
        for name, build in (
            ("flannrust", lambda library, X: library.KDTree(X, metric="l1")),
            ("napf", lambda library, X: library.KDT(X, metric=1)),
        ):
            found[name] = Library(name, build, peers.TREES[name].query)
    if metric in POWERS:
        found["scipy"] = _with_power(peers.TREES["scipy"], POWERS[metric])
    return found


def _faiss(metric: str) -> dict[str, Library]:
    flat = peers.SCANS["faiss-cpu"]
    if metric not in _FAISS_METRICS:
        found = {"euclidean": flat, "cosine": _on_unit_sphere(flat)}.get(metric)
        return {"faiss-cpu": found} if found else {}
    power = POWERS[metric] if metric == "minkowski" else 1

    def build(faiss, X):
        index = faiss.IndexFlat(X.shape[1], getattr(faiss, _FAISS_METRICS[metric]))
        index.metric_arg = power
        index.add(X)
        return index

    return {"faiss-cpu": flat._replace(build=build, distances=lambda got: got[0] ** (1 / power))}


def contenders(job: Draw, X: np.ndarray) -> tuple[Library, dict[str, Library]]:
    """Our way and the peers' ways, the likeliest winners first.

    ``KDTree.query`` meets the other trees, ``predict`` the other classifiers, and ``kneighbors``
    every library that can search under the metric.
    """
    if job.interface == "KDTree.query":
        return _with_power(peers.OUR_TREE, POWERS[job.metric]), _trees(job.metric)

    options = {"n_neighbors": job.k, "metric": job.metric}
    if job.metric == "minkowski":
        options["p"] = POWERS["minkowski"]
    elif job.metric == "seuclidean":
        options["metric_params"] = {"V": X.var(axis=0, dtype=float, ddof=1)}
    elif job.metric == "mahalanobis":
        options["metric_params"] = {"VI": np.linalg.inv(np.atleast_2d(np.cov(X.T)))}
    labels = None
    if job.interface == "predict":  # in regions, as real labels are, or else scattered
        in_regions = np.digitize(X[:, 0], np.quantile(X[:, 0], [0.25, 0.5, 0.75]))
        labels = in_regions if job.number % 3 else np.arange(len(X)) % 4

    def estimator(module: str, **more: object) -> Library:
        return peers.estimator(module, labels, **options, **more)

    trees, scans = (_trees(job.metric), _faiss(job.metric)) if labels is None else ({}, {})
    kinds = {"brute": scans}
    if job.metric not in ("cosine", "correlation"):
        kinds["kd_tree" if job.metric in POWERS else "ball_tree"] = trees
    for algorithm, group in kinds.items():
        if job.metric in (*POWERS, "cosine"):  # for the others it calls scikit-learn
            group[f"scikit-learn-intelex {algorithm}"] = estimator(
                "sklearnex.neighbors", algorithm=algorithm, n_jobs=1
            )
        group[f"scikit-learn {algorithm}"] = estimator("sklearn.neighbors", algorithm=algorithm)
    return estimator("fastkd"), trees | scans if job.d < 16 else scans | trees
