"""WAkNN, against a version that recomputes every similarity for every trial."""

import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastkd import WAkNNClassifier

STARTS = {
    "idf": lambda X, y: naive.idf(X),
    "uniform": lambda X, y: np.ones(X.shape[1]),
    "mutual_information": naive.mutual_information,
}


@pytest.fixture(params=["dense", "sparse"])
def container(request):
    if request.param == "dense":
        return np.asarray
    return pytest.importorskip("scipy.sparse").coo_array


def documents(n, n_words=14, seed=0):
    """Three topics, each fond of one word. The amounts are real, so similarities do not tie."""
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=n)
    present = rng.random((n, n_words)) < np.where(np.arange(n_words) == y[:, None], 0.9, 0.4)
    present[:, -2:] = True, False
    return present * rng.lognormal(size=(n, n_words)), y


@pytest.mark.parametrize("init", STARTS)
@pytest.mark.parametrize(("n", "k", "signed"), [(60, 4, False), (40, 13, False), (40, 9, True)])
def test_sweeps_equal_the_definition(container, init, n, k, signed):
    """With 40 rows and k = 13 the shortlists hold every row, which is the authors' method."""
    X, y = documents(n)
    if signed:
        X *= np.random.default_rng(0).choice([-1, 1], X.shape)
    X[5] *= X[5] == X[5, -2]  # a row of one word

    def objective(weights):
        return naive.waknn_objective(X * weights, y, k, naive.most_similar_others(X * weights, k))

    weights = STARTS[init](X, y)
    history = [objective(weights)]
    for _ in range(2):
        swept = naive.waknn_sweep(X, y, weights, k, 3 * k)
        if objective(swept) > history[-1]:
            weights = swept
            history.append(objective(swept))

    model = WAkNNClassifier(k, init, max_iter=2, validation_fraction=0).fit(container(X), y)
    assert len(history) > 1
    assert_array_equal(model.objective_history_, history)
    assert_allclose(model.feature_weights_, weights, atol=1e-15)


def test_votes_by_summed_similarity(container):
    (X, y), (Q, _) = documents(80), documents(30, seed=1)
    Q[::2, :6] *= -1
    Q[0] = 0
    model = WAkNNClassifier(30).fit(container(X), y)
    similarities = naive.cosines(Q * model.feature_weights_, X * model.feature_weights_)
    expected = []
    for similarity in similarities:
        rows = naive.smallest(-similarity, 30)
        expected.append(
            naive.shares(y[rows], 3, similarity[rows].clip(0) if similarity.max() > 0 else None)
        )
    for queries in Q, container(Q):
        assert_allclose(model.predict_proba(queries), expected, atol=1e-12)
        assert_array_equal(model.predict(queries), np.argmax(expected, axis=1))


def test_sweeps_that_help_held_out_rows_are_adopted():
    X = np.random.default_rng(0).normal(size=(1600, 12))
    y = X[:, 0] * X[:, 1] > 0
    start, tuned = (WAkNNClassifier(max_iter=n).fit(X[:800], y[:800]) for n in (0, 5))
    assert set(tuned.feature_weights_.argsort()[-2:]) == {0, 1}
    assert tuned.score(X[800:], y[800:]) > start.score(X[800:], y[800:]) + 0.1


def test_sweeps_that_only_overfit_are_discarded(container):
    X, y = documents(300, 60)
    model = WAkNNClassifier().fit(container(X), np.random.default_rng(1).permutation(y))
    assert model.objective_history_[-1] > 1.5 * model.objective_history_[0]
    assert model.best_iter_ == 0
    assert_allclose(model.feature_weights_, naive.idf(X))


def test_auto_does_not_take_a_stray_zero_for_a_rare_word():
    X, y = np.random.default_rng(0).random((20, 3)), np.arange(20) % 2
    X[::4, 0] = 0
    assert_array_equal(WAkNNClassifier(max_iter=0).fit(X, y).feature_weights_, 1)


def test_auto_takes_a_start_that_is_clearly_better():
    X, y = documents(600, 100)
    model = WAkNNClassifier(max_iter=0).fit(X, y)
    assert model.init_ == "mutual_information"
    assert_allclose(model.feature_weights_, naive.mutual_information(X, y), atol=1e-15)


@pytest.mark.parametrize("scale", [2.0**-560, 2.0**1015])
def test_scale_does_not_matter(container, scale):
    X, y = documents(60)
    model = WAkNNClassifier(4, validation_fraction=0)
    expected = model.fit(container(X), y).feature_weights_
    assert_array_equal(model.fit(container(X * scale), y).feature_weights_, expected)


def test_untidy_sparse_input_gives_the_clean_result():
    sparse = pytest.importorskip("scipy.sparse")
    X, y = documents(60)
    rows, columns = np.tile(np.indices(X.shape).reshape(2, -1), 2)  # twice each, zeros too
    untidy = sparse.coo_array((X[rows, columns] / 2, (rows, columns)))
    model = WAkNNClassifier(4, validation_fraction=0)
    assert_allclose(model.fit(untidy, y).feature_weights_, model.fit(X, y).feature_weights_)


@pytest.mark.parametrize(("init", "accuracy"), [("idf", 0.763), ("mutual_information", 0.402)])
def test_the_starts_on_newsgroups(data_folder, init, accuracy):
    X = pytest.importorskip("scipy.sparse").load_npz(data_folder / "news20_counts.npz")
    labels = np.load(data_folder / "news20_labels.npz")
    y, n = labels["y"], labels["n_train"]
    model = WAkNNClassifier(init=init, max_iter=0).fit(X[:n], y[:n])
    assert model.score(X[n:], y[n:]) == pytest.approx(accuracy, abs=0.002)
