"""Any sequence of adds, removals, filters, files and pickles answers as a brute force does.

Each test draws a history at random, keeps its own list of every row, and asks after each step.
"""

import copy
import pickle

import combinations as tables
import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from round_trips import ROUND_TRIPS

import fastkd

N_STEPS = 14


class History:
    """Every row that was ever added, and which are live."""

    def __init__(self, seed, widths, prepare=lambda rows: rows):
        self.rng, self.prepare = np.random.default_rng(seed), prepare
        self.width, self.values = self.pick(widths), self.pick(tables.VALUES.values())
        self.dtypes = [self.pick(tables.DTYPES) for _ in range(self.pick([1, 1, 2]))]
        self.X, self.live = np.empty((0, self.width)), np.empty(0, bool)

    def pick(self, options):
        return list(options)[self.rng.integers(len(options))]

    def draw(self, count):
        rows = self.prepare(self.values(self.rng, (count, self.width)))
        rows[self.rng.random(count) < 0.05] = 0
        return rows.astype(self.pick(self.dtypes))

    def add(self, count):
        rows = self.draw(count)
        self.X, self.live = np.vstack([self.X, rows]), np.append(self.live, np.ones(count, bool))
        return rows

    def remove(self):
        """One row, the oldest, the newest, a region, a random share, or all."""
        ids = np.flatnonzero(self.live)
        some = self.rng.integers(len(ids) + 1)
        left, shuffled = ids[self.X[ids, 0] < 1], self.rng.permutation(ids)
        gone = self.pick(
            [shuffled[:1], shuffled[:9], ids[: some // 2], ids[-5:], left, shuffled[:some], ids]
        )
        self.live[gone] = False
        return gone


def check_tree(history, tree, boxsize):
    X, live, pick = history.X, history.live, history.pick
    ids = np.flatnonzero(live)
    assert (len(tree), tree.n) == (len(ids), len(X))
    assert_array_equal(tree.ids, ids)
    assert_array_equal(tree.points(ids[::-1]), oracle.wrap(X, boxsize or 0)[ids[::-1]])

    # A shortcut takes the smaller batches, unless there are two workers.
    Q, p, k = history.draw(pick([1, 1, 5])), pick([2, 2, 1, np.inf]), pick([1, 2, 7, 40])
    options, known = {"p": p, "workers": pick([1, 2])}, {"boxsize": boxsize, "mask": ~live}
    reported = oracle.nearest(X, Q, 30, p, **known)[0].ravel()
    radius = float(pick(reported))
    bound = pick([np.inf, radius])
    found = tree.query(Q, k, distance_upper_bound=bound, **options)
    expected = oracle.nearest(X, Q, k, p, upper_bound=bound, **known)
    oracle.assert_same([array.reshape(-1, k) for array in found], expected)
    hits = oracle.within(X, Q, radius, p, **known)
    oracle.assert_same(tree.query_within(Q, radius, **options), hits)
    lists = [sorted(rows.tolist()) for rows in np.split(hits[1], hits[0][1:-1])]
    assert tree.query_ball_point(Q, radius, **options).tolist() == lists
    assert tree.query_ball_point(Q[0], radius, return_length=True, **options) == len(lists[0])
    if boxsize is None:
        inside = ((Q[0] - 1.0 <= X) & (Q[0] + 0.0 >= X)).all(axis=1) & live
        assert_array_equal(tree.query_box(Q[0] - 1.0, Q[0]).indices, np.flatnonzero(inside))


@pytest.mark.parametrize("seed", range(12))
def test_of_a_dynamic_tree(seed, isa):
    history = History([seed, *isa.encode()], [1, 2, 3, 7])
    pick, boxsize = history.pick, history.pick([None, None, 2.5])
    tree = fastkd.DynamicKDTree(history.add(pick([0, 1, 3000])), boxsize)
    for _ in range(N_STEPS):
        step = pick(["add", "add", "add singly", "remove", "remove", "store"])
        first = len(history.X)
        if step == "add":
            ids = tree.add(history.add(pick([0, 3, 40, 300, 2100])))
        elif step == "add singly":
            ids = [tree.add(pick([row, row.tolist()])) for row in history.add(pick([1, 70]))]
        elif step == "remove":
            ids = tree.remove(history.remove()) or []
        else:
            tree, ids = pick(ROUND_TRIPS.values())(tree), []
        assert_array_equal(ids, np.arange(first, len(history.X)))
        check_tree(history, tree, boxsize)


class Training(History):
    """A history whose rows have targets, weights and groups."""

    def __init__(self, seed, metric, sparse):
        super().__init__(seed, metric.widths, metric.prepare)
        self.hold = tables.SPARSE["csr"] if sparse else np.asarray
        self.y, self.weights, self.groups = np.empty(0, int), np.empty(0), np.empty(0, int)
        self.is_weighted = self.pick([False, True])

    def batch(self, count):
        """Arguments for ``partial_fit``. New classes, groups and scales of weights keep coming."""
        rng, is_first = self.rng, not len(self.X)
        y = rng.choice(rng.integers(9, size=3), count)
        groups = rng.choice(rng.integers(6, size=2), count)
        weights = None
        if self.is_weighted and self.pick([False, True, True]):
            weights = rng.integers(is_first, 4, count) * self.pick([0.1, 1, 2.0**40])
        self.y, self.groups = np.append(self.y, y), np.append(self.groups, groups)
        self.weights = np.append(self.weights, np.ones(count) if weights is None else weights)
        return {"X": self.hold(self.add(count)), "y": y, "sample_weight": weights, "groups": groups}

    def filters(self, n_queries):
        """Some keywords, and a (queries, rows) matrix of the rows that they allow."""
        chosen, mask = self.rng.integers(7, size=n_queries), self.rng.random(len(self.X)) < 0.5
        same = chosen[:, None] == self.groups
        keywords, allowed = self.pick(
            [
                ({}, same | True),
                ({}, same | True),
                ({"mask": mask}, ~mask & (same | True)),
                ({"in_group": chosen}, same),
                ({"not_in_group": chosen, "mask": mask}, ~same & ~mask),
            ]
        )
        return keywords, allowed & self.live & (self.weights > 0)


def check_estimator(history, model, metric, n_first):
    """The definition gives the distances, and a new fit that learns the same, their bits."""
    X, visible = history.X, history.live & (history.weights > 0)
    Q = history.draw(history.pick([1, 4]))
    queries, k = history.hold(Q), min(history.pick([1, 3, 20]), int(visible.sum()))
    assert model.n_samples_fit_ == len(X)
    if not k:
        with pytest.raises(ValueError, match="n_neighbors"):
            model.predict(queries)
        return
    keywords, allowed = history.filters(len(Q))
    true = metric.distances(X, Q.astype(np.float64), np.arange(len(X)) < n_first)
    allowed &= ~np.isnan(true)
    distances, rows = model.set_params(n_neighbors=k).kneighbors(queries, **keywords)
    assert_allclose(distances, oracle.first_allowed(true, allowed, k)[0], 1e-9, 1e-7)
    if metric.exact_power is not None and history.hold is np.asarray:
        order = oracle.keys(X, Q, metric.exact_power).argsort(axis=1, kind="stable")
        assert_array_equal(rows, oracle.first_allowed(true, allowed, k, order)[1])

    new = type(model)(**model.get_params())
    new.fit(history.hold(X), history.y, history.weights * history.live, history.groups)
    if len({pickle.dumps(each._state.index.metric) for each in (model, new)}) == 1:
        oracle.assert_same((distances, rows), new.kneighbors(queries, **keywords))
        if (rows[:, 0] < len(X)).all():
            method = "predict_proba" if hasattr(new, "classes_") else "predict"
            votes = [getattr(each, method)(queries, **keywords) for each in (model, new)]
            assert_array_equal(*votes)


VOTERS = [
    (fastkd.KNeighborsRegressor, {}),
    (fastkd.KNeighborsClassifier, {}),
    (fastkd.KNeighborsClassifier, {"class_weight": "balanced", "class_k": "proportional"}),
    (fastkd.KNeighborsClassifier, {"class_weight": dict(enumerate(np.arange(1, 10) / 3))}),
]
ENGINES = [
    (name, engine)
    for name, metric in tables.METRICS.items()
    for engine in ("kd_tree", "brute", "sparse")
    if engine != "sparse" or (metric.takes_sparse and tables.SPARSE)
]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("name", "engine"), ENGINES)
def test_of_an_estimator(name, engine, seed):
    metric = tables.METRICS[name]
    history = Training([seed, *f"{name} {engine}".encode()], metric, engine == "sparse")
    pick, n_first = history.pick, history.pick([60, 1400])
    estimator, parameters = pick(VOTERS)
    algorithm = "auto" if engine == "sparse" else engine
    model = estimator(algorithm=algorithm, **parameters, **metric.parameters)
    model.partial_fit(**history.batch(n_first))
    for _ in range(N_STEPS // 2):
        step = pick(["add", "add", "add", "remove", "remove", "store", "branch"])
        if step == "add":
            model.partial_fit(**history.batch(pick([1, 20, 550])))
        elif step == "remove":
            model.remove(history.remove())
        elif step == "store":
            model = pick(ROUND_TRIPS.values())(model)
        else:  # a copy shares the state, and its updates must not show in the original
            other = copy.deepcopy(history)
            copy.copy(model).remove(other.remove()).partial_fit(**other.batch(5))
        check_estimator(history, model, metric, n_first)
