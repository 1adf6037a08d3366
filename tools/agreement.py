"""Show that platforms agree to the byte, and load each other's pickles and saved files.

``agreement.py write NAME`` fits models on seeded data, and saves them with their answers.
``agreement.py check NAME...`` compares what each named platform saved with this one's answers.
"""

import hashlib
import pickle
import sys
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np

import fastkd

rng = np.random.default_rng(0)
LOW, HIGH = rng.random((20_000, 3)), rng.random((2000, 40), np.float32)
GRID = rng.integers(6, size=(2000, 4))  # full of ties
LABELS = rng.integers(5, size=2000)


def fit() -> dict:
    """Models that cover both dtypes, both algorithms, and every metric that is exact."""
    models = {"tree": fastkd.KDTree(LOW), "periodic": fastkd.KDTree(LOW, boxsize=1)}
    models["dynamic"] = dynamic = fastkd.DynamicKDTree(LOW[:15_000])
    dynamic.remove(dynamic.add(LOW[15_000:])[::3] - 9000)
    for metric in ("euclidean", "manhattan", "chebyshev", "hamming"):
        for algorithm in ("kd_tree", "brute"):
            for name, X in (("high", HIGH), ("grid", GRID)):
                model = fastkd.KNeighborsClassifier(7, metric=metric, algorithm=algorithm)
                models[metric, algorithm, name] = model.fit(X, LABELS)
    return models


def digest(models: dict) -> str:
    """A hash of the bytes of every distance, index and label that the models answer."""
    arrays = []
    for key, model in models.items():
        if isinstance(model, fastkd.KDTree | fastkd.DynamicKDTree):
            queries = LOW[:1000] * 0.999
            arrays += model.query_within(queries, 0.05)
            for k, p in ((1, 2), (10, 2), (100, 2), (10, 1), (10, np.inf)):
                arrays += model.query(queries, k, p=p)
        else:
            queries = (HIGH if key[2] == "high" else GRID)[:100] / 2
            arrays += [*model.kneighbors(queries), model.predict(queries)]
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:16]


def load_files(name: str, keys: Iterable, mmap: bool) -> dict:
    """The models that a platform saved. Only a scan's screens may have to be built again."""
    models = {}
    for number, key in enumerate(keys):
        with warnings.catch_warnings(action="ignore" if "brute" in key else "error"):
            models[key] = fastkd.load(f"{name}-{number}.fastkd", mmap=mmap)
    return models


def main(command: str, *names: str) -> None:
    """Run ``write`` or ``check``."""
    fastkd.show_config()
    models = fit()
    ours = digest(models)
    for name in names:
        file = Path(f"{name}.pickle")
        if command == "write":
            file.write_bytes(pickle.dumps((models, ours)))
            for number, model in enumerate(models.values()):
                fastkd.save(model, f"{name}-{number}.fastkd")
            continue
        loaded, theirs = pickle.loads(file.read_bytes())
        files = [digest(load_files(name, loaded, mmap)) for mmap in (False, True)]
        reloaded = [digest(loaded), *files]
        print(f"here {ours}, on {name} {theirs}; its pickles, files and maps here", *reloaded)
        if {theirs, *reloaded} != {ours}:
            sys.exit("The answers differ")


if __name__ == "__main__":
    main(*sys.argv[1:])
