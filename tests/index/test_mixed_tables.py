"""Gower's distance and nan_euclidean, straight from tables with text and gaps."""

import pickle

import definitions
import numpy as np
import pytest
from oracle import assert_same

import fastkd
from fastkd import NearestNeighbors

TOWNS = np.array(["Oslo", "Lima", "Pune", "", "unseen", "also unseen"], object)
CATEGORICAL = [1, 3]


def draw(n_rows, n_towns, seed):
    """Columns as lists with None for a gap, and the same table as numbers."""
    rng = np.random.default_rng(seed)
    numbers = rng.integers(0, [90, n_towns, 1000, 2], (n_rows, 4)) / [1, 1, 8, 1]
    values = [
        numbers[:, 0].astype(int),
        TOWNS[numbers[:, 1].astype(int)],
        numbers[:, 2],
        numbers[:, 3] > 0,
    ]
    gaps = rng.random(numbers.shape) < 0.15
    gaps[:, 0] &= ~gaps[:, 2]  # so that few rows share no column
    numbers[gaps] = np.nan
    columns = [np.where(gap, None, column).tolist() for column, gap in zip(values, gaps.T)]
    return dict(zip(["age", "town", "income", "member"], columns)), numbers


def pandas_frame(convert):
    return lambda columns: convert(pytest.importorskip("pandas").DataFrame(columns))


def polars_frame(convert):
    return lambda columns: convert(pl := pytest.importorskip("polars"), pl.DataFrame(columns))


FRAMES = {
    "pandas": pandas_frame(lambda frame: frame),
    "pandas objects": pandas_frame(lambda frame: frame.astype(object)),
    "pandas nullable": pandas_frame(lambda frame: frame.convert_dtypes()),
    "pandas categories": pandas_frame(lambda frame: frame.astype({"town": "category"})),
    "polars": polars_frame(lambda pl, frame: frame),
    "polars categories": polars_frame(lambda pl, frame: frame.cast({"town": pl.Categorical})),
    "pyarrow": lambda columns: pytest.importorskip("pyarrow").table(columns),
}
ARRAYS = {
    "lists": lambda columns: [list(row) for row in zip(*columns.values())],
    "objects": lambda columns: np.array(list(columns.values()), object).T,
}


@pytest.mark.parametrize("container", FRAMES | ARRAYS)
def test_gower_equals_its_definition(container):
    hold = (FRAMES | ARRAYS)[container]
    (X, rows), (Q, queries) = draw(200, 4, 0), draw(30, 6, 1)
    params = {"categorical": CATEGORICAL} if container in ARRAYS else None
    model = NearestNeighbors(metric="gower", metric_params=params).fit(hold(X))
    model = pickle.loads(pickle.dumps(model))
    true = definitions.gower(rows, queries, CATEGORICAL)
    definitions.check_model(model, hold(Q), true)
    for i in range(8):  # alone, a gap leaves its column without a type
        one = hold({name: column[i : i + 1] for name, column in Q.items()})
        assert model.kneighbors(one, 1)[0] == true[i].min()


def test_a_frames_numbers_may_be_listed_as_categories():
    hold = FRAMES["pandas"]
    X, rows = draw(60, 4, 0)
    true = definitions.gower(rows, rows, [0, *CATEGORICAL])
    for listed in ["age"], [0], [-4], [True, False, False, False]:
        model = NearestNeighbors(metric="gower", metric_params={"categorical": listed})
        definitions.check_model(model.fit(hold(X)), hold(X), true)
    frame = hold(X).astype({"age": "category"})
    definitions.check_model(NearestNeighbors(metric="gower").fit(frame), frame, true)


def test_text_beside_numbers_in_lists():
    model = NearestNeighbors(n_neighbors=2, metric="gower", metric_params={"categorical": [0]})
    model.fit([["a", 0.0], ["b", np.nan], ["nan", 4.0]])
    assert_same(model.kneighbors([["b", 3.0]]), ([[0, 0.625]], [[1, 2]]))


@pytest.mark.parametrize("container", FRAMES)
def test_nan_euclidean_takes_a_frames_nulls(container):
    X, rows = draw(60, 4, 0)
    frame = FRAMES[container]({**X, "town": X["member"]} if "categ" not in container else X)
    if "categ" in container:
        with pytest.raises(ValueError, match=r"text.*column 'town'"):
            NearestNeighbors(metric="nan_euclidean").fit(frame)
        return
    rows[:, 1] = rows[:, 3]
    model = NearestNeighbors(metric="nan_euclidean").fit(frame)
    definitions.check_model(model, frame, definitions.nan_euclidean(rows, rows))


def test_the_other_estimators_read_a_frame_alike():
    X, rows = draw(120, 4, 0)
    frame, y = FRAMES["pandas"](X), np.arange(120) % 3
    numeric = {"metric": "gower", "metric_params": {"categorical": CATEGORICAL}}
    for cv in None, 3:
        from_frame = fastkd.KNeighborsClassifierCV([1, 3, 5], cv, metric="gower").fit(frame, y)
        from_numbers = fastkd.KNeighborsClassifierCV([1, 3, 5], cv, **numeric).fit(rows, y)
        assert (from_frame.cv_scores_ == from_numbers.cv_scores_).all()
        assert (from_frame.predict(frame) == from_numbers.predict(rows)).all()
    editor = fastkd.EditedNearestNeighbors(metric="gower")
    kept, _ = editor.fit_resample(frame, y)
    assert kept.equals(
        frame.iloc[fastkd.EditedNearestNeighbors(**numeric).fit(rows, y).sample_indices_]
    )
    with pytest.raises(ValueError, match="would drop"):
        NearestNeighbors(**numeric).fit(from_frame)


def test_text_in_a_numeric_column_names_its_place():
    hold = FRAMES["pandas"]
    model = NearestNeighbors(n_neighbors=1, metric="gower").fit(
        hold({"a": ["x", "y"], "b": [1, 2]})
    )
    with pytest.raises(ValueError, match=r"'many' in row 1.*column 'b'"):
        model.kneighbors(hold({"a": ["x", "y"], "b": [1, "many"]}))


def test_stored_rows_come_back_with_their_categories():
    rows, listed = [["b", 0], [7, 1], [None, 4]], {"categorical": [0]}
    gower = {"metric": "gower", "metric_params": listed}
    tree = fastkd.neighbors.BallTree(rows, metric="gower", **listed)
    np.testing.assert_equal(tree.data.tolist(), [["b", 0], [7, 1], [np.nan, 4]])
    assert_same(tree.query(tree.data), (np.zeros((3, 1)), [[0], [1], [2]]))
    with pytest.raises(ValueError, match="categories cannot be sampled"):
        fastkd.KernelDensity(**gower).fit(rows).sample()

    pytest.importorskip("scipy")
    model = NearestNeighbors(**gower).fit(rows)
    graph = fastkd.radius_neighbors_graph(model, 0, include_self=True, **gower)
    assert graph.toarray().tolist() == np.eye(3).tolist()
