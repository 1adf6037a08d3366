"""Features drawn together give the answers of a brute force.

A draw picks one entry from each table of ``combinations.py``. The model's ranking of every row is
checked against the metric's definition first. Every other answer must then follow from that
ranking exactly, whatever the container, the batch, the threads or the round trip.
"""

import combinations as tables
import densities
import naive_votes
import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from round_trips import ROUND_TRIPS

import fastkd.neighbors

N_DRAWS = 100
N_DISTINCT_QUERIES = 8  # a large batch repeats these, which keeps the brute force cheap
MOST_HITS = 200_000
N_CLASSES = 3


class Draw:
    """One combination of features, with its rows. A failure prints the choices."""

    def __init__(self, seed, metrics):
        self.rng = rng = np.random.default_rng(seed)
        self.choices = {}
        self.metric = metric = self.pick("metric", metrics)
        shape = self.pick("rows", [60, 150]), self.pick("columns", metric.widths)
        values, dtype = self.pick("values", tables.VALUES), self.pick("dtype", tables.DTYPES)
        rows = metric.prepare(values(rng, (shape[0] + N_DISTINCT_QUERIES, shape[1]))).astype(dtype)
        rows[1], rows[2], rows[-1], rows[-2] = rows[0], 0, rows[0], 0  # repeats and zero vectors
        self.X, self.Q = rows[: shape[0]], rows[shape[0] :]
        self.y = rng.permutation(np.arange(len(self.X)) % N_CLASSES)
        self.sample_weight = None
        self.k, self.workers = self.pick("k", tables.KS), self.pick("threads", [1, 1, 2])

        batch_size = self.pick("batch", tables.BATCH_SIZES)
        self.leave_out = batch_size is None
        if self.leave_out:
            self.Q, self.batch = self.X, np.arange(len(self.X))
        else:
            self.batch = rng.integers(len(self.Q), size=batch_size)[: metric.most_queries]

    def pick(self, name, options):
        keys = list(options)
        self.choices[name] = key = keys[self.rng.integers(len(keys))]
        print(f"{name}: {key}")
        return options[key] if isinstance(options, dict) else key

    def pick_containers(self, takes_sparse):
        """Queries are frames exactly when the training rows are, or names would be missing."""
        arrays = tables.ARRAYS | (tables.SPARSE if takes_sparse else {})
        self.hold_rows = self.pick("rows in", arrays | tables.FRAMES)
        is_frame = self.choices["rows in"] in tables.FRAMES
        self.hold_queries = self.pick("queries in", tables.FRAMES if is_frame else arrays)

    def pick_radius(self, ranking):
        radius = self.pick("radius", tables.RADII)(self.rng, ranking[0][0])
        if not self.leave_out:
            self.batch = self.batch[: MOST_HITS // max(1, (ranking[0] <= radius).sum(axis=1).max())]
        return radius

    def pick_filters(self, groups):
        """Keywords for the drawn batch, and which rows they allow each distinct query."""
        filters, allowed = {}, np.ones((len(self.Q), len(self.X)), bool)
        if hidden_share := self.pick("hidden share", tables.HIDDEN_SHARES):
            filters["mask"] = self.rng.random(len(self.X)) < hidden_share
            allowed &= ~filters["mask"]
        for keyword, test in ("in_group", np.equal), ("not_in_group", np.not_equal):
            labels = self.rng.choice(groups, len(self.Q))
            if (kind := self.pick(keyword, [None, "one", "each"])) == "one":
                labels[:] = filters[keyword] = labels[0]
            elif kind == "each":
                filters[keyword] = labels[self.batch]
            allowed &= test(groups, labels[:, None]) if kind else True
        return filters, allowed

    @property
    def visible(self):
        return np.ones(len(self.X), bool) if self.sample_weight is None else self.sample_weight > 0

    def queries(self, batch=None):
        """The drawn batch, or the queries numbered in ``batch``, in the drawn container."""
        if self.leave_out:
            return None
        return self.hold_queries(self.Q[self.batch if batch is None else batch])


def checked_ranking(draw, distances, rows):
    """A ranking of the visible rows for each distinct query, after checking it by brute force."""
    X, Q = draw.X.astype(np.float64), draw.Q.astype(np.float64)
    own_rows = np.arange(len(X)) if draw.leave_out else None
    true = draw.metric.distances(X, Q, draw.visible)
    true[:, ~draw.visible] = np.inf
    if draw.leave_out:
        np.fill_diagonal(true, np.inf)
    assert (np.diff(distances) >= 0).all()
    assert (np.diff(np.sort(rows)) > 0).all()
    assert_allclose(distances, np.take_along_axis(true, rows, axis=1), 1e-9, 1e-9)
    assert_allclose(distances, np.sort(true)[:, : rows.shape[1]], 1e-9, 1e-9)
    if draw.metric.exact_power is not None and draw.choices["rows in"] not in tables.SPARSE:
        filters = {"mask": ~draw.visible, "own_rows": own_rows}
        _, order = oracle.nearest(X, Q, rows.shape[1], draw.metric.exact_power, **filters)
        oracle.assert_same((distances, rows), (np.take_along_axis(true, order, axis=1), order))
    return distances, rows


def fitted(draw, estimator, groups=None, **parameters):
    """A model that has made the drawn round trip, and the ranking that it gave before that."""
    draw.pick_containers(draw.metric.takes_sparse)
    algorithm = draw.pick("algorithm", ["auto", "kd_tree", "brute"])
    parameters |= draw.metric.parameters | {"algorithm": algorithm}
    training = [draw.hold_rows(draw.X)]
    if hasattr(estimator, "predict"):
        draw.sample_weight = draw.pick("sample weights", tables.SAMPLE_WEIGHTS)(
            draw.rng, len(draw.X)
        )
        training += [draw.y, draw.sample_weight]
    # The radius estimators have no ``kneighbors``, so this model ranks the rows for them all.
    ranker = fastkd.KNeighborsRegressor(algorithm=algorithm, **draw.metric.parameters)
    ranker.fit(training[0], draw.y, draw.sample_weight)
    queries = draw.queries(np.arange(len(draw.Q)))
    ranking = checked_ranking(
        draw, *ranker.kneighbors(queries, draw.visible.sum() - draw.leave_out)
    )
    model = estimator(n_jobs=draw.workers, **parameters).fit(*training, groups=groups)
    # test_histories.py filters updated models.
    if groups is None and not draw.leave_out and draw.pick("updated", [False, False, True]):
        model = with_removed_copies(draw, model, training)
    return draw.pick("round trip", ROUND_TRIPS)(model), ranking


def with_removed_copies(draw, model, training):
    """Add the rows again and remove the copies, which the index then holds but must not find."""
    model.partial_fit(**dict(zip(["X", "y", "sample_weight"], training)))
    return model.remove(len(draw.X) + np.arange(len(draw.X)))


def neighbors_within(draw, ranking, radius):
    """Each distinct query's distances and rows within the radius, nearest first."""
    distances, rows = ranking
    if draw.leave_out and not draw.visible.all():
        # A hidden row is a query too, and has one candidate more than the ranking lists.
        draw.batch = draw.batch[draw.visible]
    return [(d[d <= radius], r[d <= radius]) for d, r in zip(distances, rows)]


def check_lists(draw, expected, indptr, rows, distances):
    assert_array_equal(np.diff(indptr), [len(expected[i][1]) for i in draw.batch])
    assert_array_equal(rows, np.concatenate([expected[i][1] for i in draw.batch]))
    assert_array_equal(distances, np.concatenate([expected[i][0] for i in draw.batch]))


def check_votes(draw, model, neighbors):
    """``neighbors`` has the distances and rows of each distinct query."""
    # With ``X=None`` every row is a query, and voting on a few by hand is enough.
    checked = [i for i in np.unique(draw.batch)[:N_DISTINCT_QUERIES] if len(neighbors[i][1])]
    is_classifier = hasattr(model, "predict_proba")
    vote = naive_votes.class_scores if is_classifier else naive_votes.mean
    predictions = model.predict(draw.queries())
    found = model.predict_proba(draw.queries()) if is_classifier else predictions
    for i in checked:
        distances, rows = neighbors[i]
        expected = np.array(vote(draw.y, rows, distances, model.weights, draw.sample_weight), float)
        places = i if draw.leave_out else draw.batch == i
        assert_allclose(found[places], np.broadcast_to(expected, found[places].shape), 1e-9, 1e-12)
        if is_classifier:
            assert (expected[predictions[places]] > expected.max() - 1e-12).all()
    lonely = [i for i in np.unique(draw.batch) if not len(neighbors[i][1])]
    places = lonely if draw.leave_out else np.isin(draw.batch, lonely)
    assert (predictions[places] == 0).all() if is_classifier else np.isnan(found[places]).all()


def ask_nearest(draw):
    model, (distances, rows) = fitted(draw, fastkd.NearestNeighbors, n_neighbors=draw.k)
    expected = distances[draw.batch, : draw.k], rows[draw.batch, : draw.k]
    oracle.assert_same(model.kneighbors(draw.queries()), expected)
    assert_array_equal(model.kneighbors(draw.queries(), return_distance=False), expected[1])


def ask_within(draw):
    model, ranking = fitted(draw, fastkd.NearestNeighbors)
    radius = draw.pick_radius(ranking)
    expected = neighbors_within(draw, ranking, radius)
    nearest_first = draw.pick("sorted", [True, False])
    if not nearest_first:
        expected = [(distances[rows.argsort()], np.sort(rows)) for distances, rows in expected]
    distances, rows = model.radius_neighbors(draw.queries(), radius, sort_results=nearest_first)
    indptr = np.cumsum([0, *map(len, rows)])
    check_lists(draw, expected, indptr, np.concatenate(rows), np.concatenate(distances))


def ask_nearest_vote(draw):
    estimator = draw.pick("estimator", [fastkd.KNeighborsClassifier, fastkd.KNeighborsRegressor])
    weights = draw.pick("weights", draw.metric.weights or tables.WEIGHTS)
    model, (distances, rows) = fitted(draw, estimator, n_neighbors=draw.k, weights=weights)
    check_votes(draw, model, list(zip(distances[:, : draw.k], rows[:, : draw.k])))
    why = model.explain(draw.queries())
    assert_array_equal(why.indices, rows[draw.batch, : draw.k])
    if estimator is fastkd.KNeighborsRegressor:
        assert_allclose((why.shares * why.targets).sum(axis=1), model.predict(draw.queries()))
        lowest = np.where(why.shares > 0, why.targets, np.inf).min(axis=1)
        assert_array_equal(model.predict_quantiles(draw.queries(), 0)[:, 0], lowest)
    else:
        shares = (why.shares * (why.targets == 0)).sum(axis=1)
        assert_allclose(shares, model.predict_proba(draw.queries())[:, 0])


def ask_settled_vote(draw):
    if not draw.leave_out:
        draw.batch = draw.rng.integers(len(draw.Q), size=8200)[: draw.metric.most_queries]
        if draw.pick("in runs", [True, False]):
            draw.batch.sort()
    weights = draw.pick("weights", tables.WEIGHTS)
    model, ranking = fitted(draw, fastkd.KNeighborsClassifier, n_neighbors=draw.k, weights=weights)
    check_votes(draw, model, list(zip(*(part[:, : draw.k] for part in ranking))))


def ask_radius_vote(draw):
    parameters = {"weights": draw.pick("weights", draw.metric.weights or tables.WEIGHTS)}
    if draw.pick("classify", [True, False]):
        model, ranking = fitted(
            draw, fastkd.RadiusNeighborsClassifier, outlier_label=0, **parameters
        )
    else:
        model, ranking = fitted(draw, fastkd.RadiusNeighborsRegressor, **parameters)
    model.set_params(radius=draw.pick_radius(ranking))
    check_votes(draw, model, neighbors_within(draw, ranking, model.radius))


def ask_filtered(draw):
    groups = draw.pick("groups", tables.GROUPS)(draw.rng, len(draw.X))
    model, (distances, rows) = fitted(draw, fastkd.NearestNeighbors, groups, n_neighbors=draw.k)
    radius = draw.pick_radius((distances, rows))
    filters, allowed = draw.pick_filters(groups)
    allowed = np.take_along_axis(allowed, rows, axis=1)
    found = model.kneighbors(draw.queries(), **filters)
    first = np.argsort(~allowed, axis=1, kind="stable")[:, : draw.k]
    padded = np.where(allowed, distances, np.inf), np.where(allowed, rows, len(draw.X))
    oracle.assert_same(found, [np.take_along_axis(a, first, axis=1)[draw.batch] for a in padded])
    near = allowed & (distances <= radius)
    expected = [(d[inside], r[inside]) for d, r, inside in zip(distances, rows, near)]
    distances, rows = model.radius_neighbors(draw.queries(), radius, sort_results=True, **filters)
    indptr = np.cumsum([0, *map(len, rows)])
    check_lists(draw, expected, indptr, np.concatenate(rows), np.concatenate(distances))


def ask_tree(draw):
    draw.pick_containers(takes_sparse=False)
    groups, p = draw.pick("groups", tables.GROUPS)(draw.rng, len(draw.X)), draw.metric.exact_power
    nan_policy = draw.pick("nan_policy", ["raise", "omit"])
    rows = draw.hold_rows(draw.X)
    tree = fastkd.KDTree(rows, workers=draw.workers, groups=groups, nan_policy=nan_policy)
    tree = draw.pick("round trip", ROUND_TRIPS)(tree)
    options = {"p": p, "workers": draw.workers}
    if draw.leave_out:
        expected = oracle.nearest(draw.X, draw.X, draw.k, p, own_rows=draw.batch)
        oracle.assert_same(tree.query_self(draw.k, **options), expected)
        return
    ranking = oracle.nearest(draw.X, draw.Q, len(draw.X), p)
    radius = draw.pick_radius(ranking)
    filters = {"mask": draw.pick("mask", {"none": None, "some": draw.y == 0})}
    bound = draw.pick("upper bound", [np.inf, radius])
    found = tree.query(draw.queries(), draw.k, distance_upper_bound=bound, **options, **filters)
    expected = oracle.nearest(draw.X, draw.Q, draw.k, p, upper_bound=bound, **filters)
    oracle.assert_same([a.reshape(-1, draw.k) for a in found], [a[draw.batch] for a in expected])
    expected = neighbors_within(draw, ranking, radius)
    ascending = [sorted(rows.tolist()) for _, rows in expected]
    dynamic = fastkd.DynamicKDTree(draw.hold_rows(draw.X[:45]))
    dynamic.add(draw.hold_rows(draw.X[45:]))
    dynamic.remove(dynamic.add(draw.Q))
    for each in (tree, draw.pick("its round trip", ROUND_TRIPS)(dynamic)):
        check_lists(draw, expected, *each.query_within(draw.queries(), radius, **options))
        lists = each.query_ball_point(draw.queries(), radius, **options)
        assert list(lists) == [ascending[i] for i in draw.batch]
    filters, allowed = draw.pick_filters(groups)
    inside = allowed & (draw.Q[:, None] <= draw.X).all(axis=2)
    boxes = tree.query_box(draw.queries(), [np.inf] * tree.m, draw.workers, **filters)
    assert_array_equal(np.diff(boxes.indptr), inside.sum(axis=1)[draw.batch])
    assert_array_equal(boxes.indices, inside[draw.batch].nonzero()[1])
    asking = fastkd.KDTree(draw.Q)
    assert asking.query_ball_tree(tree, radius, **options) == ascending
    assert asking.count_neighbors(tree, radius, **options) == sum(map(len, ascending))


def ask_outliers(draw):
    model, ranking = fitted(draw, fastkd.NearestNeighbors)
    detector = fastkd.LocalOutlierFactor(draw.k, novelty=True, n_jobs=draw.workers)
    detector.set_params(algorithm=model.algorithm, **draw.metric.parameters)
    detector = draw.pick("second round trip", ROUND_TRIPS)(detector.fit(draw.hold_rows(draw.X)))
    training, found = detector.kneighbors(), [part[:, : draw.k] for part in ranking]
    # Piles of equal rows take their density from the padding, which may shrink with the distances.
    expected = densities.outlier_factors(training, found, detector._fitted().learned["padding"])
    assert_allclose(-detector.score_samples(draw.queries()), expected[draw.batch], 1e-6)


def ask_ball_tree(draw):
    draw.leave_out, draw.batch = False, draw.batch[:500]
    draw.pick_containers(takes_sparse=False)
    parameters, n_rows = draw.metric.parameters, len(draw.X)
    metric = {"p": parameters["p"]} if "p" in parameters else {}
    metric |= {
        "metric": parameters.get("metric", "minkowski"),
        **parameters.get("metric_params", {}),
    }
    weights = draw.pick("sample weights", tables.SAMPLE_WEIGHTS)(draw.rng, n_rows)
    tree = fastkd.neighbors.BallTree(draw.hold_rows(draw.X), sample_weight=weights, **metric)
    distances, rows = checked_ranking(draw, *tree.query(draw.queries(slice(None)), n_rows))
    if not callable(metric["metric"]):  # which a file cannot hold
        tree = draw.pick("round trip", ROUND_TRIPS)(tree)
    radius = draw.pick_radius((distances,))
    counts = (distances <= radius).sum(axis=1)[draw.batch]
    assert_array_equal(tree.query_radius(draw.queries(), radius, count_only=True), counts)
    assert tree.two_point_correlation(draw.queries(), radius) == counts.sum()

    kernel, width = draw.pick("kernel", list(densities.LOG_KERNELS)), distances.mean() * 0.83 + 0.01
    by_row = np.take_along_axis(distances, rows.argsort(axis=1), axis=1)
    expected = densities.log_densities(by_row, draw.X.shape[1], kernel, width, weights)
    found = tree.kernel_density(draw.queries(), width, kernel, rtol=0, return_log=True)
    assert_allclose(found - np.log(tree.sum_weight), expected[draw.batch], atol=1e-7)


DISTANCES = {name: row for name, row in tables.METRICS.items() if name != "inner_product"}
UNSCALED = {name: row for name, row in DISTANCES.items() if "standardize" not in row.parameters}
TREE_METRICS = {name: tables.METRICS[name] for name in ("euclidean", "manhattan", "chebyshev")}
#: Each question, with the metrics that it can be asked under.
QUESTIONS = {
    ask_nearest: tables.METRICS,
    ask_within: tables.METRICS,
    ask_nearest_vote: tables.METRICS,
    ask_radius_vote: tables.METRICS,
    ask_filtered: tables.METRICS,
    ask_tree: TREE_METRICS,
    ask_outliers: DISTANCES,
    ask_ball_tree: UNSCALED,
}


@pytest.mark.filterwarnings("ignore:One or more samples have no neighbors")
@pytest.mark.parametrize("seed", range(N_DRAWS))
@pytest.mark.parametrize("ask", QUESTIONS)
def test_a_draw(ask, seed):
    ask(Draw([seed, *ask.__name__.encode()], QUESTIONS[ask]))


#: For each threshold that the few rows of a draw do not cross, a value that they do.
THRESHOLDS = {
    "engines.copies._MOST_SHARE": np.inf,
    "engines.copies._MOST_SHARE_IF_LIKELY": np.inf,
    "engines.copies._FEWEST_ROWS_AT_ONCE": 25,
    "engines.engine._FEWEST_REPEATING": 9,
    "engines.engine._REPEATS_NANOSECONDS": 0,
    "engines.engine._FREE_DRAFT": 64,
    "engines.engine.Engine.rows_at_once": 8,
    "engines.bits.Bits.rows_at_once": 8,
    "engines.scan._MOST_KEPT_VALUES": 0,
    "forest._MOST_KEPT_VALUES": 0,
}


@pytest.mark.filterwarnings("ignore:One or more samples have no neighbors")
@pytest.mark.parametrize("seed", range(N_DRAWS // 3))
@pytest.mark.parametrize("ask", [ask_nearest, ask_within, ask_filtered])
def test_a_draw_on_the_paths_of_a_large_index(ask, seed, monkeypatch):
    for name, value in THRESHOLDS.items():
        monkeypatch.setattr(f"fastkd._index.{name}", value)
    monkeypatch.setattr(tables, "KS", [1, 1, 5])
    monkeypatch.setattr(tables, "BATCH_SIZES", [None, 9, 410, 2049])
    ask(Draw([seed, *ask.__name__.encode(), 1], QUESTIONS[ask]))


@pytest.mark.parametrize("seed", range(N_DRAWS // 2))
def test_a_draw_that_settles(seed, always_settling, monkeypatch):
    monkeypatch.setattr("fastkd.neighbors._large_batches.seem_to_repeat", lambda _: False)
    names = "euclidean", "manhattan", "chebyshev", "cosine", "mahalanobis", "haversine"
    ask_settled_vote(Draw(seed, {name: tables.METRICS[name] for name in names}))
