"""Write a fitted example of each public class, as a pickle with its answers and as a saved file.

Run it for each new class or format version: ``python tests/pickles/write.py``. It keeps existing
files, since they stand for those that users have saved.
"""

import pickle
from pathlib import Path

import dask.array as da
import numpy as np
from scipy.sparse import csr_array

import fastkd
import fastkd.dask
import fastkd.neighbors
from fastkd._storage.files import FILE_VERSION
from fastkd._storage.pickles import FORMAT_VERSION

rng = np.random.default_rng(0)
X, Q = rng.random((24, 3)), rng.random((6, 3))
y = np.digitize(X[:, 0], [0.5, 0.8])
WORDS = np.array(["low", "middle", "high"])[y]
WEIGHTS = np.arange(24) % 4
BLOCKS = da.from_array(X, (10, 3))
DYNAMIC = fastkd.DynamicKDTree(X[:20], boxsize=1)
DYNAMIC.remove([3, *DYNAMIC.add(X[20:])[:2]])

# Between them they hold each kind of learned state.
MODELS = [
    DYNAMIC,
    fastkd.KDTree(X.astype(np.float32), boxsize=[1, 0, 2]),
    fastkd.NearestNeighbors(metric="mahalanobis").fit(X),
    fastkd.KNeighborsTransformer(metric="haversine").fit(X[:, :2]),
    fastkd.KNeighborsClassifier(class_weight="balanced", class_k="proportional").fit(X, WORDS),
    fastkd.KNeighborsRegressor(weights="distance", standardize=True).fit(X, X[:, :2], WEIGHTS),
    fastkd.RadiusNeighborsClassifier(0.3, outlier_label="most_frequent").fit(X, np.c_[y, y > 0]),
    fastkd.RadiusNeighborsRegressor(0.2, metric="cosine").fit(X, X[:, 0]),
    fastkd.KNeighborsClassifierCV([3, 5], class_weight={2: 3}).fit(X, y, WEIGHTS),
    fastkd.KNeighborsRegressorCV(cv=3, p=3, metric_params={"w": [4, 1, 0]}).fit(X, X[:, 0]),
    fastkd.KNNImputer(add_indicator=True).fit(np.where(X < 0.2, np.nan, X)),
    fastkd.RadiusNeighborsTransformer(radius=0.4, p=1).fit(X),
    fastkd.LocalOutlierFactor(4, contamination=0.2, novelty=True).fit(X),
    fastkd.KernelDensity(bandwidth="scott", kernel="exponential").fit(X, sample_weight=WEIGHTS),
    fastkd.neighbors.BallTree(X, metric="seuclidean", sample_weight=WEIGHTS, V=[1, 2, 3]),
    fastkd.DANNClassifier(neighborhood_size=12).fit(X, WORDS),
    fastkd.DANNSubspace(2, neighborhood_size=12).fit(X, y),
    fastkd.WAkNNClassifier(3).fit(X * (X > 0.3), y),
    fastkd.ReliefF(2, n_neighbors=2).fit(X, y),
    fastkd.CondensedNearestNeighbors().fit(X, y),
    fastkd.EditedNearestNeighbors().fit(X, y),
    fastkd.dask.ShardedNearestNeighbors(metric="seuclidean").fit(BLOCKS),
    fastkd.dask.ShardedKNeighborsClassifier().fit(BLOCKS, WORDS, WEIGHTS),
]
# More examples, by the name of their case.
CASES = {
    "neighbors": fastkd.neighbors.KDTree(X, p=3),
    "groups_and_nan": fastkd.KDTree(np.where(X < 0.05, np.nan, X), groups=WORDS, nan_policy="omit"),
    "updated": fastkd.KNeighborsClassifier(class_weight={"low": 2})
    .fit(X[:20], WORDS[:20].astype(object), WEIGHTS[:20], y[:20])
    .partial_fit(X[20:], ["new"] * 4, groups=y[20:])
    .remove([1, 22]),
    "scan": fastkd.NearestNeighbors(algorithm="brute").fit(X.astype(np.float16)),
    "bits": fastkd.NearestNeighbors(metric="jaccard").fit(X > 0.5),
    "gower": fastkd.NearestNeighbors(metric="gower", metric_params={"categorical": [0]}).fit(X),
    "sparse": fastkd.NearestNeighbors(metric="cosine").fit(csr_array(X * (X > 0.3))),
}
# The first group that a class has are the methods to ask, with these arguments.
QUESTIONS = [
    {"query": (3,), "kernel_density": (0.5,)},
    {"query": (3,)},
    {"score_samples": ()},
    {"predict": (), "predict_proba": ()},
    {"predict": ()},
    {"kneighbors": ()},
    {"radius_neighbors": ()},
    {"transform": ()},
]


def example(model):
    """A model, some calls to it with their answers, and what its attributes hold."""
    queries = Q[:, : getattr(model, "n_features_in_", 3)]
    questions = next((q for q in QUESTIONS if all(hasattr(model, name) for name in q)), {})
    calls = [
        (name, (queries, *others), getattr(model, name)(queries, *others))
        for name, others in questions.items()
    ]
    learned = [name for name in getattr(model, "__dict__", ()) if name.endswith("_")]
    return model, calls, {name: getattr(model, name) for name in learned}


def write(name, model):
    """The file is saved from the stored pickle, whose answers therefore serve for both."""
    pickled = Path(__file__).with_name(f"format_{FORMAT_VERSION}") / f"{name}.pickle"
    saved = Path(__file__).with_name(f"file_{FILE_VERSION}") / f"{name}.fastkd"
    for file in (pickled, saved):
        file.parent.mkdir(exist_ok=True)
    if not pickled.exists():
        pickled.write_bytes(pickle.dumps(example(model), protocol=4))
    if not (saved.exists() or name.startswith("Sharded")):
        fastkd.save(pickle.loads(pickled.read_bytes())[0], saved)


if __name__ == "__main__":
    for model in MODELS:
        write(type(model).__name__, model)
    for case, model in CASES.items():
        write(f"{type(model).__name__}-{case}", model)
