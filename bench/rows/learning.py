"""Classifying, choosing k, and streaming a file that is far larger than the working set."""

import functools
import tempfile
import threading
import time
from importlib import import_module
from pathlib import Path

import numpy as np

import fastkd
from bench import data, peers
from bench.cases import Case, Figure, Target, Timed, close, mostly_equal, row
from bench.rows.limits import STATUS, in_new_process, resident

K = 5


def noisy_classes(X, n_classes):
    """Slabs along the first axis, whose borders overlap."""
    blurred = X[:, 0] + np.random.default_rng(2).normal(0, 0.05, len(X))
    return (np.clip(blurred, 0, 0.999) * n_classes).astype(np.int64)


def majority(labels):
    """Each row's commonest label and the lowest of equals, by NumPy's quickest way for small k."""
    columns = np.ascontiguousarray(labels.T)
    counts = sum((columns == column).view(np.int8) for column in columns)
    return 255 - (counts.astype(np.int16) * 256 + (255 - columns)).max(axis=0) % 256


def with_estimator(module, X, y, Q, **parameters):
    return Timed(
        lambda estimator: estimator(K, **parameters).fit(X, y).predict(Q),
        setup=lambda: import_module(module).KNeighborsClassifier,
    )


def with_tree(library, X, y, Q):
    def classify(ready):
        build, labels = ready
        return majority(labels.take(library.query(build(), Q, K)[1]))

    return Timed(classify, setup=lambda: (peers.builder(library, X), y.astype(np.uint8)))


def classifying(name, X, y, Q):
    rivals = {
        "scikit-learn": with_estimator("sklearn.neighbors", X, y, Q),
        "scikit-learn-intelex": with_estimator("sklearnex.neighbors", X, y, Q, n_jobs=1),
        **{f"{peer} + NumPy vote": with_tree(tree, X, y, Q) for peer, tree in peers.TREES.items()},
    }
    ours = with_estimator("fastkd", X, y, Q)
    return Case(name, ours, rivals, mostly_equal(0.999), against={"scikit-learn": Target(20, 50)})


@row("classify", floor=6, goal=15)
def classify():
    X, Q = data.uniform(1_000_000, 3), data.uniform(1_000_000, 3, seed=1)
    yield classifying("fit + predict, 1M x 3, 1M queries, 4 classes", X, noisy_classes(X, 4), Q)
    if cities := data.real("geonames_cities500"):
        rng = np.random.default_rng(0)
        order = rng.permutation(len(cities["y"]))
        X, y = cities["X"][order], cities["y"][order]
        Q = rng.choice(X, 1_000_000) + rng.normal(0, 0.1, (1_000_000, 2))
        yield classifying("fit + predict, geonames, 1M queries near towns, 246 classes", X, y, Q)


def same_code(name, job, estimator, check=close, **parameters):
    """``job(model)`` with only the import changed."""

    def using(module):
        def unfitted():
            return getattr(import_module(module), estimator)(**parameters)

        return Timed(job, setup=unfitted)

    rivals = {"scikit-learn": using("sklearn.neighbors")}
    if not estimator.startswith("Radius") and estimator != "KNeighborsTransformer":
        rivals["scikit-learn-intelex"] = using("sklearnex.neighbors")
    return Case(name, using("fastkd"), rivals, check)


@row("estimators", floor=2)
def estimators():
    X, Q = data.uniform(100_000, 3), data.uniform(100_000, 3, seed=1)
    y = noisy_classes(X, 4)
    words = np.array(["forest", "meadow", "river", "settlement"])[y]
    radius = 0.042  # about 30 neighbours

    def predicting(y, n=None, method="predict"):
        return lambda model: getattr(model.fit(X[:n], y[:n]), method)(Q[:n])

    classifier = {"estimator": "KNeighborsClassifier", "check": mostly_equal(0.999)}
    yield same_code("fit + predict, 150 x 3", predicting(y, 150), **classifier)
    yield same_code("fit + predict, 100k x 3, string labels", predicting(words), **classifier)
    yield same_code(
        "fit + predict_proba, 100k x 3, weights=distance",
        predicting(y, method="predict_proba"),
        "KNeighborsClassifier",
        weights="distance",
    )
    yield same_code("regressor, 100k x 3", predicting(X.sum(axis=1)), "KNeighborsRegressor")
    yield same_code(
        "radius classifier, 100k x 3",
        predicting(y),
        "RadiusNeighborsClassifier",
        mostly_equal(0.999),
        radius=radius,
        outlier_label=0,
    )
    yield same_code(
        "graph of the 15 nearest, 100k x 3",
        lambda model: model.fit_transform(X).data,
        "KNeighborsTransformer",
        n_neighbors=15,
    )


def choosing(name, X, y, tolerance, scoring=None):
    ks = range(1, 31)

    def grid_search():
        from sklearn.model_selection import GridSearchCV
        from sklearn.neighbors import KNeighborsClassifier

        return GridSearchCV(KNeighborsClassifier(), {"n_neighbors": ks}, cv=5, scoring=scoring)

    theirs = Timed(
        lambda search: search.fit(X, y).cv_results_["mean_test_score"], setup=grid_search
    )
    return Case(
        f"30 values, 5 folds, {name}",
        Timed(
            lambda chooser: chooser.fit(X, y).cv_scores_,
            setup=lambda: fastkd.KNeighborsClassifierCV(ks, cv=5, scoring=scoring),
        ),
        {"scikit-learn GridSearchCV": theirs},
        functools.partial(np.allclose, rtol=0, atol=tolerance),
    )


@row("choosing k", floor=100, goal=400)
def choosing_k():
    X = data.uniform(50_000, 3)
    yield choosing("50k x 3", X, noisy_classes(X, 4), tolerance=1e-12)
    for scoring in "roc_auc", "neg_log_loss":
        yield choosing(f"50k x 3, {scoring}", X, noisy_classes(X, 2), 1e-12, scoring)
    if letter := data.real("letter"):
        # scikit-learn breaks this data's many ties in another order.
        yield choosing("letter", letter["X"].astype(np.float64), letter["y"], tolerance=0.005)


def stream(n_rows, block=1_000_000):
    """Classify a memory map: the peak MB beyond model and output, and its time a row over 1M's."""
    X = data.uniform(1_000_000, 3)
    model = fastkd.KNeighborsClassifier(K).fit(X, noisy_classes(X, 4).astype(np.uint8))
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "queries")
        with file.open("wb") as writer:
            for seed in range(n_rows // block):
                data.uniform(block, 3, np.float32, seed + 1).tofile(writer)
        queries = np.memmap(file, np.float32, "r", shape=(n_rows, 3))
        # Linux keeps no peak of the memory that no file backs, so it has to be sampled.
        samples, done = [resident("RssAnon")], threading.Event()

        def watch():
            while not done.wait(0.01):
                samples.append(resident("RssAnon"))

        def seconds_a_row(rows):
            start = time.perf_counter()
            model.predict(rows)
            return (time.perf_counter() - start) / len(rows)

        threading.Thread(target=watch, daemon=True).start()
        short = [seconds_a_row(queries[i * block :][:block]) for i in range(5)]
        long = seconds_a_row(queries)
        done.set()
    return (max(samples) - samples[0] - n_rows) / 1e6, long / np.median(short)


@row("streaming")
def streaming():
    if STATUS.exists():
        result = functools.partial(in_new_process, stream, 100_000_000)
        name = "predict on a memory map of 100M x 3"
        yield Figure(f"{name}, beyond model and output", lambda: result()[0], "MB", 300)
        yield Figure(f"{name}, time a row", lambda: result()[1], "times that of 1M rows", 1.1)
