"""DANN and its subspace, against the per-query definitions."""

import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastkd import DANNClassifier, DANNSubspace, KNeighborsClassifier


def standardized(X, like=None):
    like = X if like is None else like
    return (X - like.mean(axis=0)) / like.std(axis=0, ddof=1)


def noisy_rings(n, dims, n_classes, seed=0):
    rng = np.random.default_rng(seed)
    X = standardized(rng.normal(size=(n, dims)) @ (np.eye(dims) + 0.2))
    radii = np.hypot(X[:, 0], X[:, -1]) + rng.normal(0, 0.2, n)
    return X, radii.argsort().argsort() * n_classes // n, rng.normal(size=(40, dims))


def naive_shares(X, y, Q, k, size, **options):
    neighbors = [naive.dann_neighbors(X, y, query, k, size, **options) for query in Q]
    return np.array([naive.shares(y[rows], y.max() + 1) for rows in neighbors])


@pytest.mark.parametrize("within", ["diagonal", "full"])
@pytest.mark.parametrize(
    ("dims", "n_classes", "size", "epsilon", "n_iter"),
    [
        (6, 2, 50, 1.0, 1),
        (1, 2, 20, 1.0, 1),
        (3, 40, 12, 0.01, 1),  # more classes than neighbours
        (12, 3, 8, 0.5, 1),  # W is singular, so the floor decides
        (5, 3, 40, 2.0, 3),
        (4, 2, 1, 1.0, 1),  # the only weight vanishes
        (4, 2, 300, 1.0, 2),  # every row
    ],
)
def test_equals_the_definition(isa, within, dims, n_classes, size, epsilon, n_iter):
    X, y, Q = noisy_rings(300, dims, n_classes)
    model = DANNClassifier(7, size, epsilon, within, n_iter).fit(X, y)
    expected = naive_shares(X, y, Q, 7, size, epsilon=epsilon, within=within, n_iter=n_iter)
    assert_allclose(model.predict_proba(Q), expected)
    assert_array_equal(model.predict(Q), expected.argmax(axis=1))


def test_a_query_on_a_pile_weighs_the_pile_equally():
    X, y, _ = noisy_rings(200, 3, 3)
    X[:30] = X[0]
    X = standardized(X)
    model = DANNClassifier(45, 20).fit(X, y)
    assert_allclose(model.predict_proba(X[:1]), naive_shares(X, y, X[:1], 45, 20))


@pytest.mark.parametrize("within", ["diagonal", "full"])
@pytest.mark.parametrize("scale", [1e-170, 1e-3, 1e160])
def test_the_floor_does_not_depend_on_units(within, scale):
    X, y, Q = noisy_rings(200, 6, 3)
    X[:, 2], Q[:, 2] = X[:, 2] > 0, Q[:, 2] > 0  # constant in many neighbourhoods
    model = DANNClassifier(neighborhood_size=10, within=within)
    expected = model.fit(X, y).predict_proba(Q)
    assert_array_equal(model.fit(X * scale, y).predict_proba(Q * scale), expected)
    units = scale * 10.0 ** np.arange(6)
    expected = model.set_params(standardize=True).fit(X, y).predict_proba(Q)
    assert_array_equal(model.fit(X * units, y).predict_proba(Q * units), expected)


@pytest.mark.parametrize("marker", [-3.4e38, 1e300])
def test_a_no_data_row_costs_the_others_nothing(marker):
    X, y, Q = noisy_rings(300, 4, 2)
    model = DANNClassifier(neighborhood_size=30)
    expected = model.fit(X, y).predict_proba(Q)
    model.fit(np.vstack([X, np.full(4, marker)]), np.append(y, 0))
    assert_array_equal(model.predict_proba(Q), expected)


def test_a_feature_that_is_mostly_rounding_dust_keeps_its_deviation():
    X, y, _ = noisy_rings(300, 4, 2)
    X[:, 1] = np.where(X[:, 1] > 1, 1, X[:, 1] * 1e-12)
    X, Q = standardized(X), standardized(X)[::8]
    assert_allclose(DANNClassifier(7, 30).fit(X, y).predict_proba(Q), naive_shares(X, y, Q, 7, 30))


@pytest.mark.parametrize("within", ["diagonal", "full"])
def test_batches_and_threads_do_not_change_the_answer(within):
    X, y, Q = noisy_rings(400, 5, 12)
    X, Q = X.round(), Q.round()
    model = DANNClassifier(9, 15, within=within).fit(X, y)
    one_by_one = np.vstack([model.predict_proba([query]) for query in Q])
    assert_array_equal(model.predict_proba(Q), one_by_one)
    many = model.set_params(n_jobs=2).predict_proba(np.tile(Q, (100, 1)))
    assert_array_equal(many, np.tile(one_by_one, (100, 1)))


def test_a_ball_in_a_shell():
    rng = np.random.default_rng(0)

    def draw(n):
        X = rng.normal(size=(130 * n, 10))
        squares = (X**2).sum(axis=1)
        shell = X[n:][(squares[n:] > 22.4) & (squares[n:] < 40)][:n]
        return np.vstack([X[:n], shell]), np.repeat([0, 1], n)

    errors = []
    for _ in range(5):
        (X, y), (Q, truth) = draw(250), draw(500)
        X, Q = standardized(X), standardized(Q, X)
        models = DANNClassifier(neighborhood_size=50), KNeighborsClassifier()
        errors.append([1 - model.fit(X, y).score(Q, truth) for model in models])
    assert_allclose(np.mean(errors, axis=0), [0.145, 0.375], atol=0.025)


@pytest.mark.parametrize(("dims", "n_classes", "size"), [(5, 2, 30), (3, 9, 6), (1, 2, 120)])
def test_the_subspace_equals_the_definition(dims, n_classes, size):
    X, y, Q = noisy_rings(120, dims, n_classes)
    X *= np.arange(1, dims + 1)
    subspace = DANNSubspace(neighborhood_size=size).fit(X, y)
    components, eigenvalues = subspace.components_, subspace.eigenvalues_
    expected = naive.mean_between_scatter(X, y, size)
    assert_allclose(components.T * eigenvalues @ components, expected, atol=1e-12)
    assert_allclose(components @ components.T, np.eye(dims), atol=1e-12)
    assert_array_equal(eigenvalues, np.sort(eigenvalues)[::-1])
    assert_allclose(DANNSubspace(1, size).fit(X, y).transform(Q), Q @ components[:1].T)
    for scale in 1e-170, 1e160:
        assert_allclose(subspace.fit(X * scale, y).components_, components, atol=1e-9)


@pytest.fixture
def sphere(data_folder):
    data = np.load(data_folder / "dann_sphere4.npz")
    X, y, n = data["X"], data["y"], data["n_train"]
    X = standardized(X, X[:n])
    return X[:n], y[:n], X[n:], y[n:]


def test_the_authors_recorded_errors(sphere):
    X, y, Q, truth = sphere
    errors = [
        (DANNClassifier(5, 50, epsilon).fit(X, y).predict(Q) != truth).sum()
        for epsilon in (0.001, 0.01, 0.1, 0.5, 1, 2, 3, 4, 5)
    ]
    assert errors == [147, 119, 99, 93, 92, 100, 102, 103, 106]
    assert (KNeighborsClassifier().fit(X, y).predict(Q) != truth).sum() == 146


def test_the_subspace_finds_the_spheres_four_dimensions(sphere):
    X, y, Q, truth = sphere
    subspace = DANNSubspace(4, 100).fit(X, y)
    assert subspace.eigenvalues_[:5].round(3).tolist() == [0.082, 0.072, 0.065, 0.048, 0.014]
    model = DANNClassifier(5, 50).fit(subspace.transform(X), y)
    assert (model.predict(subspace.transform(Q)) != truth).sum() == pytest.approx(40, abs=4)


def test_sonar_by_leave_one_out(data_folder):
    data = np.load(data_folder / "sonar.npz")
    X, y = standardized(data["X"]), data["y"]
    errors = sum(
        DANNClassifier().fit(np.delete(X, row, 0), np.delete(y, row)).predict(X[[row]])[0] != y[row]
        for row in range(len(X))
    )
    assert errors == 16
    assert (KNeighborsClassifier().fit(X, y).predict(None) != y).sum() == 37
