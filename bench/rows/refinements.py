"""Thinning a training set, and the other refinements at a size that is no toy."""

import time
from functools import partial

import numpy as np

import fastkd
from bench import data
from bench.cases import Case, Figure, Target, Timed, mostly_equal, row

EDITING = Target(floor=5, goal=15)
CONDENSED_ROWS = 16_000  # imbalanced-learn needs a minute or more for all of shuttle
MINUTE = 60


def kept_rows(sampler, X, y):
    """The numbers of the rows that ``sampler`` keeps."""
    sampler.fit_resample(X, y)
    return sampler.sample_indices_


def imbalanced_learn(name, X, y, **parameters):
    def setup():
        from imblearn import under_sampling

        return getattr(under_sampling, name)(**parameters)

    return {"imbalanced-learn": Timed(lambda sampler: kept_rows(sampler, X, y), setup)}


@row("thinning", floor=100, goal=1000)
def thinning():
    for name in "letter", "shuttle":
        if dataset := data.real(name):
            n = dataset["n_train"]
            # The peer is up to five times slower on the stored integers.
            yield from thinning_cases(name, dataset["X"][:n].astype(float), dataset["y"][:n])


def thinning_cases(name, X, y):
    few, labels = X[:CONDENSED_ROWS], y[:CONDENSED_ROWS]

    def is_consistent(kept, _theirs):
        # imbalanced-learn condenses each class against the rarest alone, so it is no oracle.
        return fastkd.KNeighborsClassifier(1).fit(X[kept], y[kept]).score(few, labels) == 1

    def agree_but_for_ties(ours, theirs):
        return len(np.setxor1d(ours, theirs)) <= 0.01 * len(X)

    yield Case(
        f"condense {name}" + (f", first {data.count(len(few))} rows" if len(few) < len(X) else ""),
        partial(kept_rows, fastkd.CondensedNearestNeighbors(), few, labels),
        imbalanced_learn("CondensedNearestNeighbour", few, labels, random_state=0),
        is_consistent,
    )
    for method, peer, parameters in [
        ("wilson", "EditedNearestNeighbours", {"kind_sel": "mode"}),
        ("tomek", "TomekLinks", {}),
    ]:
        yield Case(
            f"edit {name}, {method}",
            partial(kept_rows, fastkd.EditedNearestNeighbors(method=method), X, y),
            imbalanced_learn(peer, X, y, sampling_strategy="all", **parameters),
            agree_but_for_ties,
            EDITING,
        )


def log_of_events(rows_a_time):
    """Noise with random labels. Unless this is None, the first column is a rising time."""
    X = data.gaussian(100_000, 3).copy()
    if rows_a_time:
        X[:, 0] = 1.7e9 + np.arange(len(X)) // rows_a_time * 86_400
    return X, np.random.default_rng(1).integers(2, size=len(X))


@row("refinements")
def refinements():
    X, Q = data.gaussian(100_000, 10), data.gaussian(10_000, 10, seed=1)
    y = (np.square(X[:, :4]).sum(axis=1) > 3.36).astype(int)  # half inside a 4-d ball
    model = fastkd.DANNClassifier(neighborhood_size=50)
    yield Case(
        "DANN, 100k x 10, 10k queries",
        lambda: model.fit(X, y).predict(Q),
        {"numpy per query": Timed(lambda: [dann(X, y, query) for query in Q[:200]], share=0.02)},
        mostly_equal(1),
        Target(floor=50, goal=None),
    )
    yield seconds_to_fit(
        "ReliefF, 100k x 20, every row", fastkd.ReliefF(3, n_samples=None), checkerboard
    )
    for method in "fcnn", "hart":
        sampler = fastkd.CondensedNearestNeighbors(method)
        yield seconds_to_fit(f"condense 1M x 3, 10% noise, {method}", sampler, noisy_octants)
        for name, rows_a_time in ("timestamp", 1), ("date", 30):
            yield Case(
                f"condense 100k x 3, the first column a {name}, {method}",
                partial(kept_rows, sampler, *log_of_events(rows_a_time)),
                {"fastkd on noise": partial(kept_rows, sampler, *log_of_events(None))},
                lambda ours, theirs: 0.9 < len(ours) / len(theirs) < 1.1,
                Target(floor=0.3, goal=1),
            )
    if data.path("news20_counts.npz"):
        yield seconds_to_fit("WAkNN, all of news20", fastkd.WAkNNClassifier(), newsgroups)


def seconds_to_fit(name, estimator, load):
    def measure():
        X, y = load()
        start = time.perf_counter()
        estimator.fit(X, y)
        return time.perf_counter() - start

    return Figure(name, measure, "s", limit=MINUTE)


def dann(X, y, query, size=50, k=5):
    """DANN's label for one query among standardised rows, with epsilon = 1."""
    offsets = X - query
    squares = np.einsum("ij,ij->i", offsets, offsets)
    near = np.argpartition(squares, size - 1)[:size]
    weights = (1 - (squares[near] / squares[near].max()) ** 1.5) ** 3
    weights /= weights.sum()
    members = (y[near] == np.unique(y[near][weights > 0])[:, None]) * weights
    shares = members.sum(axis=1)
    means = members @ X[near] / shares[:, None]
    within = np.einsum("ci,cij->j", members, (X[near] - means[:, None]) ** 2)
    inverse = 1 / np.maximum(within, 1e-4)
    directions = (means - shares @ means) * inverse
    form = np.square(offsets @ directions.T) @ shares + np.square(offsets) @ inverse
    return np.bincount(y[np.argpartition(form, k - 1)[:k]]).argmax()


def checkerboard():
    X = data.uniform(100_000, 20)
    return X, (X[:, :3] > 0.5).sum(axis=1) % 2


def noisy_octants():
    X = data.uniform(1_000_000, 3)
    rng = np.random.default_rng(1)
    return X, np.where(
        rng.random(len(X)) < 0.1, rng.integers(8, size=len(X)), (X > 0.5) @ [1, 2, 4]
    )


def newsgroups():
    from scipy.sparse import load_npz

    return load_npz(data.path("news20_counts.npz")), data.real("news20_labels")["y"]
