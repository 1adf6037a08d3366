"""Print the real-data figures of docs/guide.md: ``python -m bench.guide FOLDER [SECTION ...]``."""

import argparse
from pathlib import Path

import numpy as np
from scipy.sparse import load_npz
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import f1_score, precision_score, recall_score
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bench import data
from fastkd import (
    CondensedNearestNeighbors,
    DANNClassifier,
    DANNSubspace,
    EditedNearestNeighbors,
    KNeighborsClassifier,
    KNeighborsClassifierCV,
    ReliefF,
    WAkNNClassifier,
)


def load(name):
    """Training rows and labels, then test rows and labels, by the customary split."""
    if name == "news20":
        arrays = data.real("news20_labels") | {"X": load_npz(data.path("news20_counts.npz"))}
    else:
        arrays = data.real(name)
    X, y = arrays["X"], arrays["y"]
    n = arrays.get("n_train", len(y))
    return X[:n], y[:n], X[n:], y[n:]


def errors(model, X, y, Q, truth, **fit_arguments):
    """The number of errors on the test rows, or by leave-one-out if there are none."""
    if not len(truth):
        return int((cross_val_predict(model, X, y, cv=LeaveOneOut()) != y).sum())
    return int((model.fit(X, y, **fit_arguments).predict(Q) != truth).sum())


def mislabel(y, chance):
    """``y`` with each label replaced by a random one at the given ``chance``."""
    rng = np.random.default_rng(0)
    return np.where(rng.random(len(y)) < chance, rng.choice(y, len(y)), y)


def letter_with_noise_columns():
    """``letter`` beside 16 more columns, each a shuffled copy of one of its own."""
    X, y, Q, truth = load("letter")
    rng = np.random.default_rng(0)
    X, Q = (np.hstack([rows, rng.permuted(rows, axis=0)]) for rows in (X, Q))
    return X, y, Q, truth


def tfidf(X, Q):
    transformer = TfidfTransformer().fit(X)
    transformer.idf_ -= 1  # the plain logarithm, which gives the commonest words no weight
    return transformer.transform(X), transformer.transform(Q)


def by_similarity(k, **parameters):
    return KNeighborsClassifier(
        k, metric="cosine", weights=lambda distances: (1 - distances).clip(1e-12), **parameters
    )


def choosing_k():
    yield "data", "errors at k = 5", "chosen k", "errors"
    X, y, Q, truth = load("letter")
    for name, split in {
        "shuttle": load("shuttle"),
        "letter": (X, y, Q, truth),
        "letter, 40% random labels": (X, mislabel(y, 0.4), Q, truth),
    }.items():
        chosen = errors(model := KNeighborsClassifierCV(), *split)
        yield name, errors(KNeighborsClassifier(), *split), model.n_neighbors_, chosen


def standardize():
    yield "data", "errors raw", "standardised"
    X, y, Q, truth = load("letter")
    units = np.append(100, np.ones(15))
    for name, split in {
        "letter, first column times 100": (X * units, y, Q * units, truth),
        **{name: load(name) for name in ("letter", "shuttle", "sonar")},
    }.items():
        yield name, *(errors(KNeighborsClassifier(standardize=s), *split) for s in (False, True))


IMBALANCE_REMEDIES = {}, {"class_weight": "balanced"}, {"class_k": "proportional"}


def rare_event():
    yield "shuttle, k = 25", "recall", "precision"
    X, y, Q, truth = load("shuttle")
    rare = np.bincount(y).argsort()[:4]
    y, truth = np.isin(y, rare), np.isin(truth, rare)
    for remedy in IMBALANCE_REMEDIES:
        predicted = KNeighborsClassifier(25, **remedy).fit(X, y).predict(Q)
        yield remedy, recall_score(truth, predicted), precision_score(truth, predicted)


def unequal_classes():
    X, y, Q, truth = load("news20")
    sizes = np.geomspace(499, 19, 20).round().astype(int)
    kept = np.sort(np.hstack([np.flatnonzero(y == c)[:size] for c, size in enumerate(sizes)]))
    yield "news20, k = 30", "macro F1, 499 to 19 rows a class", "all rows"
    splits = [(*tfidf(X[rows], Q), y[rows]) for rows in (kept, slice(None))]
    for remedy in IMBALANCE_REMEDIES:
        predictions = (by_similarity(30, **remedy).fit(X, y).predict(Q) for X, Q, y in splits)
        yield remedy, *(f1_score(truth, labels, average="macro") for labels in predictions)


def sample_weight():
    yield (
        "weight of every other row of letter",
        "errors if half its labels are random",
        "if none is",
    )
    X, y, Q, truth = load("letter")
    doubted = np.arange(len(y)) % 2 == 1
    for weight in 1, 0.5, 0.2, 0:
        weights = np.where(doubted, weight, 1)
        yield (
            weight,
            *(
                errors(KNeighborsClassifier(), X, labels, Q, truth, sample_weight=weights)
                for labels in (mislabel(y, 0.5 * doubted), y)
            ),
        )


def editing():
    yield "letter", "rows", "1-NN errors", "rows, 20% random labels", "1-NN errors"
    X, y, Q, truth = load("letter")
    noisy = mislabel(y, 0.2)
    for method in None, "wilson", "repeated", "tomek":
        cells = []
        for labels in y, noisy:
            sampler = EditedNearestNeighbors(method=method)
            kept = sampler.fit_resample(X, labels) if method else (X, labels)
            cells += len(kept[0]), errors(KNeighborsClassifier(1), *kept, Q, truth)
        yield method, *cells
    chosen = (errors(KNeighborsClassifierCV(), X, labels, Q, truth) for labels in (y, noisy))
    yield "no editing, k chosen", len(X), next(chosen), len(X), next(chosen)


def relieff():
    yield "data", "features kept", "errors with all", "with those"
    for name, split, count in [
        ("letter with noise columns", letter_with_noise_columns(), 16),
        ("dann_sphere4", load("dann_sphere4"), 4),
        ("letter", load("letter"), 12),
        ("letter", load("letter"), 6),
    ]:
        selecting = make_pipeline(ReliefF(count), KNeighborsClassifier())
        yield name, count, errors(KNeighborsClassifier(), *split), errors(selecting, *split)


def dann():
    yield "data, standardised", "5-NN errors", "DANN", "neighborhood_size=50", 'within="full"'
    models = [
        KNeighborsClassifier(),
        DANNClassifier(),
        DANNClassifier(neighborhood_size=50),
        DANNClassifier(within="full"),
    ]
    for name in "dann_sphere4", "sonar", "letter", "shuttle":
        split = load(name)
        yield name, *(errors(make_pipeline(StandardScaler(), model), *split) for model in models)


def subspace():
    yield "data, standardised", "components", "DANN errors"
    for name, count in ("dann_sphere4", 4), ("dann_sphere4", 2), ("letter", 8):
        model = make_pipeline(StandardScaler(), DANNSubspace(count), DANNClassifier())
        yield name, count, errors(model, *load(name))


def waknn():
    yield "data", "parameters", "start", "sweeps adopted", "objective", "accuracy"
    news, letter = load("news20"), letter_with_noise_columns()
    for name, (X, y, Q, truth), parameters in [
        ("news20", news, {}),
        ("news20", news, {"max_iter": 0}),
        ("news20", news, {"validation_fraction": 0}),
        ("news20", news, {"init": "mutual_information", "max_iter": 0}),
        ("news20, log1p", (news[0].log1p(), news[1], news[2].log1p(), news[3]), {}),
        ("letter with noise columns", letter, {"init": "uniform", "max_iter": 0}),
        ("letter with noise columns", letter, {}),
    ]:
        model = WAkNNClassifier(**parameters).fit(X, y)
        history = model.objective_history_.tolist()
        yield name, parameters, model.init_, model.best_iter_, history, model.score(Q, truth)


def condensing():
    yield "data", "method", "rows", "1-NN errors"
    X, y, Q, truth = load("letter")
    noisy = mislabel(y, 0.2)
    for name, (rows, labels, *test) in {
        "shuttle": load("shuttle"),
        "letter": (X, y, Q, truth),
        "letter, 20% random labels": (X, noisy, Q, truth),
        "the same, edited": (*EditedNearestNeighbors().fit_resample(X, noisy), Q, truth),
    }.items():
        for method in None, "fcnn", "hart":
            sampler = CondensedNearestNeighbors(method)
            kept = sampler.fit_resample(rows, labels) if method else (rows, labels)
            yield name, method, len(kept[0]), errors(KNeighborsClassifier(1), *kept, *test)


SECTIONS = {
    section.__name__: section
    for section in (
        choosing_k, standardize, rare_event, unequal_classes, sample_weight, editing,
        relieff, dann, subspace, waknn, condensing,
    )
}  # fmt: skip


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.guide", description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of data sets")
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; default all")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"no section is called {', '.join(sorted(unknown))}")
    data.folder = arguments.folder
    for name in arguments.sections or SECTIONS:
        print(f"\n{name}")
        for cells in SECTIONS[name]():
            texts = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
            print("|", " | ".join(texts), "|", flush=True)


if __name__ == "__main__":
    main()
