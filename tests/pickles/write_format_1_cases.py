"""Write models that release 0.1.0 fitted, but that a later one would refuse or fit differently.

They must load all the same, with the answers that they gave then. Run it with 0.1.0 on the path.
A file is named after its class and its case, and existing files are kept.
"""

import pickle
import warnings
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import sklearn
from scipy import sparse

import fastkd
import fastkd.dask
from fastkd import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors

rng = np.random.default_rng(1)
X, Q = rng.random((24, 3)), rng.random((6, 3))
y = np.digitize(X[:, 0], [0.5, 0.8])
# Each method, with the arguments that follow the queries.
METHODS = {
    "query": (3,),
    "kneighbors": (),
    "radius_neighbors": (),
    "predict": (),
    "predict_proba": (),
    "transform": (),
}


def with_first_row(values):
    return np.r_[[np.broadcast_to(values, 3)], X[1:]]


def refused_rows():
    degrees = np.c_[X[:, 0], 100 + 10 * X[:, 1]]
    yield "degrees", NearestNeighbors(metric="haversine").fit(degrees), Q[:, :2]
    yield "degrees", KNeighborsClassifier(metric="haversine").fit(np.float32(degrees), y), Q[:, :2]
    merged = 1_700_000_000_000_000_000 + 100 * np.arange(24)[:, None]
    yield "merged_integers", fastkd.KDTree(merged), merged[::4]
    yield "merged_integers", KNeighborsClassifier().fit(merged, y), merged[::4]


def changed_estimates():
    rows, weights = with_first_row([-9999, 0, 0]), np.arange(24) % 4
    for case, parameters in {
        "standardize": {"standardize": True},
        "variances": {"metric": "seuclidean"},
        "covariance": {"metric": "mahalanobis"},
    }.items():
        yield f"weight_0_{case}", KNeighborsRegressor(**parameters).fit(rows, y, weights), Q
    model = fastkd.KNeighborsClassifierCV((1, 3), cv=2, standardize=True)
    yield "weight_0_standardize", model.fit(rows, y, weights), Q
    model = fastkd.dask.ShardedKNeighborsClassifier(standardize=True)
    yield "weight_0_standardize", model.fit(da.from_array(rows, (10, 3)), y, weights), Q

    start = 1.4e9 + 3.15e8 * np.r_[X[:, 0], Q[:, 0]]
    times = np.c_[start, start + 30 * np.r_[X[:, 1], Q[:, 1]]]
    yield "timestamps", NearestNeighbors(metric="mahalanobis").fit(times[:24]), times[24:]

    for name, marker in {"1e10": 1e10, "1e30": 1e30}.items():
        rows, case = with_first_row([marker, 0.5, 0.5]), f"marker_{name}"
        yield case, fastkd.DANNClassifier(neighborhood_size=12).fit(rows, y), Q
        yield case, fastkd.DANNSubspace(2, neighborhood_size=12).fit(rows, y), Q
        yield case, fastkd.ReliefF(2, n_neighbors=2).fit(rows, y), Q
        yield case, NearestNeighbors(metric="mahalanobis").fit(rows), Q
        rows, case = with_first_row(marker), f"marker_row_{name}"
        yield case, fastkd.DANNClassifier(neighborhood_size=24, standardize=True).fit(rows, y), Q
        yield case, NearestNeighbors(metric="mahalanobis").fit(rows), Q


def other_states():
    yield "default_ks", fastkd.KNeighborsRegressorCV().fit(X, rng.random(24)), Q
    yield "range_of_ks", fastkd.KNeighborsClassifierCV(range(1, 6, 2)).fit(X, y), Q

    rows = sparse.csr_array(X * (X > 0.4))
    yield "sparse_cosine", NearestNeighbors(metric="cosine", radius=0.5).fit(rows), Q
    model = KNeighborsClassifier(standardize=True)
    yield "sparse_weight_0", model.fit(rows, y, np.arange(24) % 4), Q
    yield "sparse", fastkd.WAkNNClassifier(3).fit(rows, y), Q
    distances = np.abs(np.r_[X, Q][:, None] - X).sum(axis=2)
    model = KNeighborsClassifier(metric="precomputed")
    yield "precomputed", model.fit(distances[:24], y), distances[24:]
    model, graph = (
        NearestNeighbors(metric="precomputed"),
        fastkd.KNeighborsTransformer(n_neighbors=8),
    )
    yield "sparse_precomputed", model.fit(graph.fit_transform(X)), distances[24:]

    rows, queries = X * (np.arange(24) % 3 > 0)[:, None], np.r_[Q, np.zeros((1, 3))]
    yield "zero_rows", NearestNeighbors(n_neighbors=20, metric="cosine").fit(rows), queries
    wide = np.float32(np.tile(rows, 3) * rng.random((24, 9)))  # stored only as their images
    yield "zero_rows_float32", NearestNeighbors(metric="cosine").fit(wide), np.tile(queries, 3)

    yield "frame", KNeighborsClassifier().fit(pd.DataFrame(X, columns=[*"abc"]), y), Q
    with sklearn.config_context(enable_metadata_routing=True):
        model = KNeighborsClassifier().set_fit_request(sample_weight=True)
        yield "routing", model.set_score_request(sample_weight="importance").fit(X, y), Q


def example(model, queries):
    """A model, some calls to it with their answers, and what its attributes hold."""
    methods = {name: others for name, others in METHODS.items() if hasattr(model, name)}
    calls = [(name, (queries, *others)) for name, others in methods.items()]
    if "kneighbors" in methods and not isinstance(model, fastkd.dask.ShardedKNeighborsClassifier):
        calls.append(("kneighbors", (None,)))
    answered = [(name, arguments, getattr(model, name)(*arguments)) for name, arguments in calls]
    learned = [name for name in getattr(model, "__dict__", ()) if name.endswith("_")]
    return model, answered, {name: getattr(model, name) for name in learned}


def write(case, model, *answers):
    file = Path(__file__).with_name("format_1") / f"{type(model).__name__}-{case}.pickle"
    if not file.exists():
        file.write_bytes(pickle.dumps((model, *answers), protocol=4))


if __name__ == "__main__":
    assert fastkd.__version__ == "0.1.0"
    warnings.simplefilter("ignore")
    for case, model, queries in (*refused_rows(), *changed_estimates(), *other_states()):
        write(case, *example(model, queries))
    unfitted = KNeighborsClassifier(3, metric="manhattan", class_weight={0: 2})
    write("unfitted", unfitted, [], unfitted.get_params())
