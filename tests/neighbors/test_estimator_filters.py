"""Filtered searches and votes equal those of a model that was fitted on the visible rows."""

import pickle

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastkd

rng = np.random.default_rng(0)
X, queries = rng.integers(-2, 3, (240, 3)).astype(float), rng.integers(-2, 3, (25, 3)).astype(float)
X[:3], queries[0] = 0, 0
y, weights = rng.integers(3, size=240), rng.integers(4, size=240).astype(float)
# Some groups have fewer rows than k.
groups = np.minimum(rng.geometric(0.4, 240), 9)
chosen, mask = rng.choice(groups[weights > 0], 25), rng.random(240) < 0.4
chosen[:2] = np.unique(groups[weights > 0])[-2:]


def _forms(kind):
    """The parameters, training rows and queries that lead to one kind of engine."""
    if kind == "precomputed":
        return {"metric": kind}, oracle.distances(X, X), oracle.distances(X, queries)
    if kind == "sparse":
        return {}, pytest.importorskip("scipy.sparse").csr_array(X), queries
    return {"metric" if kind == "cosine" else "algorithm": kind}, X, queries


@pytest.mark.parametrize("kind", ["kd_tree", "brute", "sparse", "precomputed", "cosine"])
def test_searches_and_graphs(kind):
    pytest.importorskip("scipy")
    parameters, training, asked = _forms(kind)
    model = fastkd.NearestNeighbors(n_neighbors=8, radius=1, **parameters)
    model = pickle.loads(pickle.dumps(model.fit(training, groups=groups)))
    # The unfiltered order, which other tests check.
    ranked, order = model.kneighbors(asked, 240)
    distances = np.take_along_axis(ranked, order.argsort(axis=1), axis=1)
    for filters, allowed in [
        ({"in_group": chosen, "mask": mask}, (groups == chosen[:, None]) & ~mask),
        ({"not_in_group": chosen}, groups != chosen[:, None]),
        ({"mask": np.ones(240, bool)}, np.zeros((25, 240), bool)),
    ]:
        found, rows = oracle.first_allowed(distances, allowed, 8, order)
        oracle.assert_same(model.kneighbors(asked, **filters), (found, rows))
        graph = model.kneighbors_graph(asked, mode="distance", **filters)
        assert_array_equal(np.diff(graph.indptr), (rows < 240).sum(axis=1))
        assert_array_equal(graph.indices, rows[rows < 240])
        assert_array_equal(graph.data, found[rows < 240])
        near = allowed & (distances <= 1)
        assert_array_equal(model.radius_neighbors_graph(asked, **filters).toarray(), near)
        lists = model.radius_neighbors(asked, return_distance=False, **filters)
        assert_array_equal(np.concatenate(lists), near.nonzero()[1])
    assert (groups[model.kneighbors(not_in_group=groups)[1]] != groups[:, None]).all()
    with pytest.raises(ValueError, match="n_neighbors <= n_samples_fit"):
        model.kneighbors(asked, 241, mask=mask)


@pytest.mark.parametrize(
    "weighting", ["uniform", "distance", lambda d: 1 / (1 + d - d.min(1)[:, None])]
)
@pytest.mark.parametrize(
    ("kind", "method", "targets"),
    [
        (fastkd.KNeighborsClassifier, "predict", y),
        (fastkd.KNeighborsClassifier, "predict_proba", np.c_[y, y % 2]),
        (fastkd.KNeighborsRegressor, "predict", np.c_[y, X[:, 0]]),
    ],
)
def test_votes_use_what_there_is(kind, method, targets, weighting):
    model = kind(8, weights=weighting).fit(X, targets, weights, groups)
    predicted = getattr(model, method)(queries, in_group=chosen)
    counts = []
    for i, group in enumerate(chosen):
        visible = weights * (groups == group)
        counts.append(min(8, np.count_nonzero(visible)))
        alone = getattr(kind(counts[-1], weights=weighting).fit(X, targets, visible), method)
        expected = alone(queries[[i]])
        if isinstance(expected, list):
            assert_allclose([p[i, :2] for p in predicted], [e[0, :2] for e in expected])
        else:
            assert_allclose(predicted[i], expected[0])
    assert min(counts) < max(counts) == 8


def test_a_vote_with_no_row_names_its_query():
    many, labels = np.tile(queries, (2000, 1)), np.ones(50_000, int)
    labels[43_210] = 99
    with pytest.raises(ValueError, match="Query 43210 has no neighbour"):
        fastkd.KNeighborsClassifier().fit(X, y, groups=groups).predict(many, in_group=labels)


def test_a_large_batch_is_not_settled_by_hidden_rows():
    points = np.random.default_rng(0).random((2000, 2))
    left, many = points[:, 0] < 0.5, np.random.default_rng(1).random((100_000, 2))
    model = fastkd.KNeighborsClassifier().fit(points, left, groups=left)
    assert model.predict(many).any()
    assert not model.predict(many, mask=left).any()
    assert model.predict_proba(many, in_group=True)[:, 1].all()
    wanted = np.arange(100_000) % 2 == 0
    assert_array_equal(model.predict(np.zeros_like(many), in_group=wanted), wanted)


def test_radius_estimators_keep_their_rule():
    model = fastkd.RadiusNeighborsClassifier(9, outlier_label=0)
    model.fit([[0], [1], [2]], [0, 1, 2], groups=["a", "b", "c"])
    assert model.predict([[0]] * 3, in_group=["c", "b", "z"]).tolist() == [2, 1, 0]
    assert model.predict_proba([[0]], mask=[True, False, False]).tolist() == [[0, 0.5, 0.5]]
    regressor = fastkd.RadiusNeighborsRegressor(9).fit([[0], [1]], [3, 5], groups=[1, 1])
    with pytest.warns(UserWarning, match="no neighbors"):
        assert_array_equal(regressor.predict([[0], [0]], not_in_group=[1, 2]), [np.nan, 4])


def test_an_overridden_search_gets_the_filters_or_fails():
    class Passing(fastkd.KNeighborsRegressor):
        def kneighbors(self, X=None, n_neighbors=None, return_distance=True, **filters):
            return super().kneighbors(np.negative(X), n_neighbors, return_distance, **filters)

    class Unaware(fastkd.KNeighborsRegressor):
        def kneighbors(self, X=None, n_neighbors=None, return_distance=True):
            return super().kneighbors(X, n_neighbors, return_distance)

    expected = (
        fastkd.KNeighborsRegressor(8).fit(X, y, groups=groups).predict(-queries, in_group=chosen)
    )
    assert_array_equal(
        Passing(8).fit(X, y, groups=groups).predict(queries, in_group=chosen), expected
    )
    with pytest.raises(TypeError, match="mask"):
        Unaware().fit(X, y).predict(queries, mask=mask)


def test_a_sparse_graph_is_padded_only_under_a_filter():
    pytest.importorskip("scipy")
    graph = fastkd.KNeighborsTransformer(n_neighbors=2).fit_transform([[0], [1], [3], [9]])
    model = fastkd.NearestNeighbors(n_neighbors=2, metric="precomputed").fit(
        graph, groups=[0, 0, 1, 1]
    )
    assert model.kneighbors(graph[:1], in_group=1)[1].tolist() == [[2, 4]]


@pytest.mark.parametrize("kind", ["kd_tree", "sparse", "precomputed"])
@pytest.mark.parametrize("name", ["KNeighborsClassifier", "KNeighborsRegressor"])
def test_leave_one_group_out_is_pooled(kind, name):
    parameters, training, _ = _forms(kind)
    model = getattr(fastkd, name + "CV")([1, 4, 9], **parameters).fit(training, y, weights, groups)
    for k, score in zip(model.ks_, model.cv_scores_, strict=True):
        predicted = np.empty(240)
        for group in np.unique(groups):
            held = groups == group
            plain = getattr(fastkd, name)(k).fit(X[~held], y[~held], weights[~held])
            predicted[held] = plain.predict(X[held])
        variance = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)
        merits = predicted == y if "Class" in name else 1 - (predicted - y) ** 2 / variance
        assert score == pytest.approx(np.average(merits, weights=weights))


def test_leave_one_group_out_needs_rows_outside_the_largest_group():
    with pytest.raises(ValueError, match="from 1 to 2"):
        fastkd.KNeighborsRegressorCV([3]).fit(X[:9], y[:9], groups=[0] * 7 + [1, 2])
    with pytest.raises(ValueError, match="one sample or group"):
        fastkd.KNeighborsRegressorCV().fit(X, y, groups=np.zeros(240))


@pytest.mark.parametrize("name", ["KNeighborsClassifier", "KNeighborsRegressorCV"])
def test_groups_may_be_routed_to_a_splitter_alone(name):
    sklearn = pytest.importorskip("sklearn")
    from sklearn.model_selection import GroupKFold, cross_val_score
    from sklearn.pipeline import make_pipeline

    last = getattr(fastkd, name)([3] if "CV" in name else 3, metric="precomputed")
    model = make_pipeline(fastkd.KNeighborsTransformer(), last)
    expected = cross_val_score(model, X, y, groups=groups, cv=GroupKFold(2))
    with sklearn.config_context(enable_metadata_routing=True):
        routed = cross_val_score(model, X, y, params={"groups": groups}, cv=GroupKFold(2))
    assert_array_equal(routed, expected)


def test_shards_refuse_filters():
    pytest.importorskip("dask.array")
    sharded = pytest.importorskip("fastkd.dask").ShardedKNeighborsClassifier()
    with pytest.raises(ValueError, match="sharded"):
        sharded.fit(X, y, groups=groups)
    for method in "kneighbors", "kneighbors_graph", "predict", "predict_proba":
        with pytest.raises(ValueError, match="sharded"):
            getattr(sharded.fit(X, y), method)(queries, mask=mask)
