"""Updates whose rows or labels have another type than the first ones, or hold categories."""

import copy
import pickle

import numpy as np
import oracle
import pytest
from allocations import peak_bytes
from numpy.testing import assert_array_equal
from round_trips import ROUND_TRIPS

from fastkd import KNeighborsClassifier, NearestNeighbors

GOWER = {"metric": "gower", "metric_params": {"categorical": [0]}}


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "hamming", "canberra"])
@pytest.mark.parametrize("width", [3, 130])
def test_signed_bytes_join_unsigned_ones(metric, width):
    rng = np.random.default_rng(0)
    first = rng.integers(256, size=(30, width)).astype(np.uint8)
    more = rng.integers(-128, 128, (30, width)).astype(np.int8)
    rows = np.vstack([first, more]).astype(float)
    model = NearestNeighbors(metric=metric).fit(first).partial_fit(more)
    expected = NearestNeighbors(metric=metric).fit(rows).kneighbors(rows)
    oracle.assert_same(model.kneighbors(rows), expected)


@pytest.mark.parametrize(
    ("first", "more", "kind"),
    [
        (np.uint64([1, 2]), [3], "u"),
        (np.uint64([2**63 + 1, 2**63 + 2]), [3], "u"),
        (np.uint64([2**63 + 1, 2**63 + 2]), [-2], "O"),
        ([2**60 + 1, 2**60 + 2], [3.0], "i"),
        (np.uint8([1, 2]), [-3.0], "f"),
        ([2**60 + 1, 2**60 + 2], np.array([2.0**60]), "i"),
    ],
)
def test_labels_of_two_types_stay_exact(first, more, kind):
    model = KNeighborsClassifier(1).fit([[0], [1]], first).partial_fit([[2]], more)
    found = model.predict([[0], [1], [2]])
    assert (found.tolist(), found.dtype.kind) == ([*np.asarray(first).tolist(), *more], kind)


@pytest.mark.parametrize(
    ("first", "more"), [([["a", "b"]], [["a", "longer"]]), (np.uint8([[1, 2]]), [[1, 300]])]
)
def test_a_wider_label_in_a_later_output_is_predicted_whole(first, more):
    model = KNeighborsClassifier(1).fit([[0]], first).partial_fit([[1]], more)
    assert model.predict([[1]]).tolist() == more


@pytest.mark.skipif(not hasattr(np.dtypes, "StringDType"), reason="needs NumPy 2")
@pytest.mark.parametrize("dtypes", ["TU", "UT"])
def test_labels_may_be_both_kinds_of_string(dtypes):
    model = KNeighborsClassifier(1).fit([[0]], np.array(["a"], dtypes[0]))
    model.partial_fit([[1], [2]], np.array(["a", "longer"], dtypes[1]))
    assert model.predict([[0], [1], [2]]).tolist() == ["a", "a", "longer"]


def test_class_weight_may_name_a_class_that_is_only_announced():
    model = KNeighborsClassifier(3, class_weight={"rare": 6})
    model.partial_fit([[0], [1]], ["usual"] * 2, classes=["rare", "usual"])
    assert model.class_weight == {"rare": 6}
    assert model.partial_fit([[2]], ["rare"]).predict_proba([[0]]).tolist() == [[0.75, 0.25]]

    several = KNeighborsClassifier(1, class_weight=[{1: 6}, {5: 2}])
    several.partial_fit([[0]], [[0, 4]], classes=[[0, 1], [4, 5]])
    assert several.predict([[0]]).tolist() == [[0, 4]]

    listed = KNeighborsClassifier(1, class_weight=[{1: 6}]).partial_fit([[0]], [0], classes=[0, 1])
    assert listed.classes_.tolist() == [0, 1]

    misspelt = KNeighborsClassifier(class_weight={"rear": 6})
    with pytest.raises(ValueError, match="rear"):
        misspelt.partial_fit([[0]], ["usual"], classes=["rare", "usual"])
    assert not hasattr(misspelt, "classes_")


@pytest.mark.parametrize("hold", [list, np.array])
def test_a_few_numbers_are_looked_up_among_categories(hold):
    model = KNeighborsClassifier(1, **GOWER).fit([[10, 0], [20, None], ["other", 1]], [0, 1, 2])
    oracle.assert_same(model.kneighbors(hold([[20, 1]])), ([[0.0]], [[1]]))
    # The category "other" is stored as 2, but a query's 2 is unseen.
    oracle.assert_same(model.kneighbors(hold([[2, 1]])), ([[0.5]], [[2]]))
    assert model.predict(hold([[20, 1]])).tolist() == [1]


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.float16, np.int64])
def test_added_numbers_are_looked_up_among_categories(dtype):
    model = NearestNeighbors(**GOWER).fit([[10, 0], [20, 1], ["other", 1]])
    model.partial_fit(np.array([[20, 0], [1, 0]], dtype))
    oracle.assert_same(model.kneighbors([[20, 0], [1, 0]], 1), ([[0.0], [0.0]], [[3], [4]]))


@pytest.mark.parametrize("trip", ROUND_TRIPS)
@pytest.mark.parametrize("removed", [[0], [0, 1, 3]])
def test_a_removed_rows_category_is_not_stored(trip, removed):
    rows = [["secret", 0], ["b", 1], [None, 2], ["c", 4]]
    model = NearestNeighbors(n_neighbors=4 - len(removed), **GOWER).fit(rows).remove(removed)
    distances, indices = model.kneighbors(rows)
    assert "secret".encode("utf-32-le") not in pickle.dumps(model)
    for each in (model, ROUND_TRIPS[trip](model)):
        oracle.assert_same(each.kneighbors(rows), (distances, indices))
    assert_array_equal(each.partial_fit(rows[:1]).kneighbors(rows[:1], 1), [[[0]], [[4]]])


def test_too_few_rows_are_blamed_on_the_removal():
    with pytest.raises(ValueError, match="1 training rows that were removed"):
        NearestNeighbors(n_neighbors=2).fit([[0], [1]]).remove(0).kneighbors([[0]])


def test_explain_refuses_to_divide_by_an_inner_product():
    model = KNeighborsClassifier(1, metric="inner_product").fit([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match="may be negative"):
        model.set_params(weights="distance").explain([[1]])


def test_a_loaded_model_may_be_without_weight_between_updates():
    model = KNeighborsClassifier(1, class_weight={0: 3}).fit([[0]], [0], [2]).remove(0)
    model = pickle.loads(pickle.dumps(model)).partial_fit([[1]], [0], sample_weight=[0])
    assert model.partial_fit([[2]], [1]).predict([[0]]).tolist() == [1]


def named(numbers):
    """Rows of a category and a number."""
    return np.array([[f"c{number:06}", number % 7] for number in numbers], object)


@pytest.mark.parametrize(
    ("parameters", "label"),
    [({}, lambda row: row), ({"class_weight": {0: 2}}, lambda row: row - 100)],
    ids=["new classes", "listed weights"],
)
def test_small_calls_take_no_pass_over_the_categories_or_classes(parameters, label):
    n = 30_000
    model = KNeighborsClassifier(1, **GOWER, **parameters).fit(named(range(n)), np.arange(n))

    def step(row):
        return model.partial_fit(named([row]), [label(row)]).predict(named([row]))

    step(n), step(n + 1)  # which make the spare room
    for row in range(n + 2, n + 6):
        predicted, peak = peak_bytes(lambda: step(row))  # noqa: B023
        assert predicted == label(row)
        assert peak < 2 * n


def test_copies_learn_their_own_categories_and_classes():
    first = KNeighborsClassifier(1, **GOWER).fit(named([0, 7]), [10, 20])
    first.partial_fit(named([14]), [30])
    models = [first, copy.copy(first), copy.copy(first)]
    added = [([21, 28], [40, 50]), ([28, 35], [45, 5]), ([], [])]
    for turn in range(2):
        for model, (rows, y) in zip(models[:2], added):
            model.partial_fit(named([rows[turn]]), [y[turn]])
    queries = named(range(0, 49, 7))
    for model, (rows, y) in zip(models, added):
        expected = KNeighborsClassifier(1, **GOWER).fit(named([0, 7, 14, *rows]), [10, 20, 30, *y])
        oracle.assert_same(model.kneighbors(queries, 3), expected.kneighbors(queries, 3))
        assert_array_equal(model.classes_, expected.classes_)
        assert_array_equal(model.predict(queries), expected.predict(queries))
