"""What DANN, WAkNN, ReliefF and the samplers all owe their users."""

import pickle
import signal
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastkd import (
    CondensedNearestNeighbors,
    DANNClassifier,
    DANNSubspace,
    EditedNearestNeighbors,
    ReliefF,
    WAkNNClassifier,
)

CLASSIFIERS = [DANNClassifier, WAkNNClassifier]
TRANSFORMERS = [DANNSubspace, ReliefF]
SAMPLERS = [CondensedNearestNeighbors, EditedNearestNeighbors]
REFINEMENTS = CLASSIFIERS + TRANSFORMERS + SAMPLERS

X = np.random.default_rng(0).integers(-50, 50, size=(90, 4)).astype(float)
y = np.where(X[:, 0] > X[:, 1], "over", "under")


def outcome(model, queries=X):
    for method in "predict_proba", "transform":
        if hasattr(model, method):
            return getattr(model, method)(queries)
    return model.sample_indices_


@pytest.mark.parametrize("kind", REFINEMENTS)
def test_scikit_learns_checks(kind):
    checks = pytest.importorskip("sklearn.utils.estimator_checks")
    checks.check_estimator(kind(), on_skip=None)
    checks.check_dataframe_column_names_consistency(kind.__name__, kind())
    if kind in TRANSFORMERS:
        checks.check_transformer_get_feature_names_out(kind.__name__, kind())
        checks.check_set_output_transform(kind.__name__, kind())


@pytest.mark.parametrize("kind", REFINEMENTS)
def test_dtype_layout_and_threads_do_not_matter(kind):
    expected = outcome(kind().fit(X, y))
    for same in X.tolist(), X.astype(np.int8), np.asfortranarray(X, ">f4"):
        assert_array_equal(outcome(kind(n_jobs=2).fit(same, y), same), expected)


@pytest.mark.parametrize("kind", REFINEMENTS)
def test_a_pickle_holds_no_layout_and_the_model_owns_its_data(kind):
    source = X.copy()
    model = kind().fit(source, y)
    expected = outcome(model)
    source[:] = 0
    saved = pickle.dumps(model)
    assert b"Tree" not in saved
    assert_array_equal(outcome(pickle.loads(saved)), expected)
    assert_array_equal(outcome(model), expected)


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("damage", [lambda codes: codes + 10**6, lambda codes: codes[:5]])
def test_damaged_labels_in_a_pickle_are_refused(kind, damage):
    model = kind().fit(X, y)
    state = model.__getstate__()
    (classes,) = state["fitted"]["classes"]
    classes["labels"] = damage(classes["labels"])
    with pytest.raises((ValueError, IndexError)):
        model.__setstate__(state)
        model.predict(X)


@pytest.mark.parametrize("kind", REFINEMENTS)
def test_a_failed_fit_names_the_row_and_loses_nothing(kind):
    model = kind().fit(X, y)
    expected = outcome(model)
    holed = X[:50, :3].copy()
    holed[37, 1] = np.nan
    with pytest.raises(ValueError, match="row 37"):
        model.fit(holed, np.arange(50) % 3)
    assert_array_equal(outcome(model), expected)


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_a_bad_query_is_named_whatever_its_chunk(kind):
    queries = np.tile(X, (30, 1))
    queries[2500, 0] = np.inf
    pytest.importorskip("tqdm")
    with pytest.raises(ValueError, match="row 2500"):
        kind(verbose=True).fit(X, y).predict(queries)


@pytest.mark.parametrize("kind", REFINEMENTS)
def test_verbose_shows_a_bar_and_changes_nothing(kind, capsys):
    pytest.importorskip("tqdm")
    expected = outcome(kind().fit(X, y))
    assert not capsys.readouterr().err
    assert_array_equal(outcome(kind(verbose=True).fit(X, y)), expected)
    assert "/s]" in capsys.readouterr().err


def test_one_class():
    same = np.full(len(X), "only")
    for kind in CLASSIFIERS:
        assert_array_equal(kind().fit(X, same).predict(X), same)
    for kind in TRANSFORMERS:
        with pytest.raises(ValueError, match="only one class"):
            kind().fit(X, same)
    assert len(CondensedNearestNeighbors().fit(X, same).sample_indices_) == 1
    assert len(EditedNearestNeighbors().fit(X, same).sample_indices_) == len(X)


def test_a_class_of_one_row():
    labels = np.append("alone", y[1:])
    for kind in CLASSIFIERS:
        assert kind(1).fit(X, labels).predict(X[:1]) == "alone"
    for kind in SAMPLERS:
        assert 0 in kind().fit(X, labels).sample_indices_


def test_a_constant_feature_is_ignored():
    padded = np.column_stack([X, np.full(len(X), 1e9 + 0.1)])
    for kind in DANNClassifier, *SAMPLERS:
        assert_array_equal(outcome(kind().fit(padded, y), padded), outcome(kind().fit(X, y)))
    assert ReliefF().fit(padded, y).feature_importances_[-1] == 0
    assert_allclose(DANNSubspace(4).fit(padded, y).components_[:, -1], 0, atol=1e-12)


@pytest.mark.parametrize("value", [0.0, 3.0])
def test_identical_rows_with_conflicting_labels(value):
    pile, labels = np.full((30, 3), value), np.arange(30) % 2
    for kind in CLASSIFIERS:
        assert_allclose(kind(5).fit(pile, labels).predict_proba(pile[:1]), [[0.6, 0.4]])
    assert not DANNSubspace().fit(pile, labels).eigenvalues_.any()
    assert not ReliefF().fit(pile, labels).feature_importances_.any()


@pytest.mark.parametrize("n", [1, 2, 3, 20])
@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_every_row_may_vote(kind, n):
    shares = kind(n).fit(np.ones((n, 2)), np.arange(n)).predict_proba([[2, 2]])
    assert_allclose(shares, np.full((1, n), 1 / n))


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (DANNClassifier, "n_neighbors", 91),
        (DANNClassifier, "neighborhood_size", 91),
        (DANNClassifier, "neighborhood_size", 0),
        (DANNClassifier, "epsilon", 0),
        (DANNClassifier, "epsilon", np.inf),
        (DANNClassifier, "within", "scalar"),
        (DANNClassifier, "n_iter", 0),
        (DANNSubspace, "n_components", 5),
        (WAkNNClassifier, "n_neighbors", 91),
        (WAkNNClassifier, "init", "tf"),
        (WAkNNClassifier, "max_iter", -1),
        (WAkNNClassifier, "validation_fraction", 1),
        (ReliefF, "n_features_to_select", 5),
        (ReliefF, "n_neighbors", 2.5),
        (ReliefF, "n_samples", 0),
        (CondensedNearestNeighbors, "method", "cnn"),
        (EditedNearestNeighbors, "method", "all"),
        (EditedNearestNeighbors, "metric", "precomputed"),
        (EditedNearestNeighbors, "n_neighbors", 90),
    ],
)
def test_a_bad_parameter_is_named(kind, name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        kind(**{name: value}).fit(X, y)


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_a_parameter_spoilt_after_fitting_is_named(kind):
    with pytest.raises(ValueError, match="n_neighbors"):
        kind().fit(X, y).set_params(n_neighbors=91).predict(X)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
@pytest.mark.parametrize("kind", [WAkNNClassifier, *TRANSFORMERS, *SAMPLERS])
def test_an_interrupted_fit_loses_nothing(kind):
    model = kind(**{"n_samples": None} if kind is ReliefF else {}).fit(X, y)
    expected = outcome(model)
    noise = np.random.default_rng(0).random((200_000, 24), np.float32)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.15)
            model.fit(noise, np.arange(len(noise)) % 2)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert_array_equal(outcome(model), expected)


WITHOUT_PEERS = """
import pickle, sys
sys.modules.update(sklearn=None, scipy=None)
X, y, models = pickle.load(sys.stdin.buffer)
pickle.dump([type(model)(**model.get_params()).fit(X, y) for model in models], sys.stdout.buffer)
for model in models:
    for method in "predict", "transform":
        assert not hasattr(model, method) or len(getattr(model, method)(X)) == len(X)
"""


def test_fitting_and_pickles_need_neither_scikit_learn_nor_scipy():
    models = [kind().fit(X, y) for kind in REFINEMENTS]
    refitted = subprocess.check_output(
        [sys.executable, "-c", WITHOUT_PEERS], input=pickle.dumps((X, y, models))
    )
    for theirs, ours in zip(pickle.loads(refitted), models, strict=True):
        assert_array_equal(outcome(theirs), outcome(ours))
