"""Write a fitted example of each public class, with its answers, in the current pickle format.

Run it once for each format version: ``python tests/pickles/write.py``. It keeps existing files,
since they stand for those that users have saved.
"""

import pickle
from pathlib import Path

import dask.array as da
import numpy as np

import fastkd
import fastkd.dask
from fastkd._storage.pickles import FORMAT_VERSION

rng = np.random.default_rng(0)
X, Q = rng.random((24, 3)), rng.random((6, 3))
y = np.digitize(X[:, 0], [0.5, 0.8])
WORDS = np.array(["low", "middle", "high"])[y]
WEIGHTS = np.arange(24) % 4
BLOCKS = da.from_array(X, (10, 3))

# Between them they hold each kind of learned state.
MODELS = [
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
    fastkd.DANNClassifier(neighborhood_size=12).fit(X, WORDS),
    fastkd.DANNSubspace(2, neighborhood_size=12).fit(X, y),
    fastkd.WAkNNClassifier(3).fit(X * (X > 0.3), y),
    fastkd.ReliefF(2, n_neighbors=2).fit(X, y),
    fastkd.CondensedNearestNeighbors().fit(X, y),
    fastkd.EditedNearestNeighbors().fit(X, y),
    fastkd.dask.ShardedNearestNeighbors(metric="seuclidean").fit(BLOCKS),
    fastkd.dask.ShardedKNeighborsClassifier().fit(BLOCKS, WORDS, WEIGHTS),
]
# The first group that a class has are the methods to ask, with these arguments.
QUESTIONS = [
    {"query": (3,)},
    {"predict": (), "predict_proba": ()},
    {"predict": ()},
    {"kneighbors": ()},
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


if __name__ == "__main__":
    folder = Path(__file__).with_name(f"format_{FORMAT_VERSION}")
    folder.mkdir(exist_ok=True)
    for model in MODELS:
        file = folder / f"{type(model).__name__}.pickle"
        if not file.exists():
            file.write_bytes(pickle.dumps(example(model), protocol=4))
