"""Sparse rows and precomputed distances, against dense brute force."""

import pickle
import subprocess
import sys

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import assert_same
from searching import Index

from fastkd._index import threads
from fastkd._index.searchers import transformed

sparse = pytest.importorskip("scipy.sparse")
seeds = st.integers(0, 2**32)


def documents(rng, n, d, length, skew, whole=True):
    """Dense rows with about ``length`` entries, whose columns' frequencies fall as rank**-skew."""
    odds = np.arange(1.0, d + 1) ** -skew
    present = rng.random((n, d)) < odds * (length / odds.sum())
    return present * (rng.integers(-2, 4, (n, d)) if whole else rng.standard_normal((n, d)))


def corpus(seed, whole=True):
    """Rows and queries that between them use the panel, the sweep and the gathering."""
    rng = np.random.default_rng(seed)
    n, d = rng.choice([1, 31, 33, 400, 2500]), rng.choice([1, 6, 150])
    both = documents(rng, n + 20, d, rng.choice([0.5, 2, 8]), rng.choice([0, 1.2]), whole)
    return rng, both[:n].astype(float), both[n:].astype(float)


def cosine_distances(X, Q):
    X, Q = (A / np.maximum(np.linalg.norm(A, axis=1, keepdims=True), 1e-300) for A in (X, Q))
    return 1 - Q @ X.T


@given(seeds, st.sampled_from([1, 5, 40]))
def test_whole_numbers_equal_the_oracle_bit_for_bit(isa, seed, k):
    rng, X, Q = corpus(seed)
    hidden = rng.random(len(X)) < 0.3 if seed % 2 else None
    own_rows = rng.integers(0, len(X), len(Q)) if seed % 3 else None
    index, queries = Index(sparse.csr_array(X), hidden=hidden), sparse.csr_array(Q)
    excluded = {"mask": hidden, "own_rows": own_rows}
    assert_same(index.nearest(queries, k, own_rows=own_rows), oracle.nearest(X, Q, k, **excluded))
    radii, by_row = np.sqrt(rng.integers(0, 12, len(Q))), bool(seed % 5)
    hits = index.within(queries, radii, own_rows=own_rows, by_row=by_row)
    assert_same(hits, oracle.within(X, Q, radii, by_row=by_row, **excluded))


@given(seeds, st.sampled_from(["cosine", "euclidean", "sqeuclidean"]))
def test_real_numbers_have_one_accurate_answer(isa, seed, metric):
    _, X, Q = corpus(seed, whole=False)
    index, queries = Index(sparse.csr_matrix(X), metric), sparse.csr_matrix(Q)
    distances, indices = index.nearest(queries, len(X))
    if metric == "cosine":
        matrix, atol = cosine_distances(X, Q), 2e-15
    else:
        matrix, atol = oracle.keys(X, Q) if metric == "sqeuclidean" else oracle.distances(X, Q), 0
    np.testing.assert_allclose(distances, np.sort(matrix), 1e-13, atol)
    np.testing.assert_allclose(distances, np.take_along_axis(matrix, indices, 1), 1e-13, atol)
    k = min(4, len(X))
    assert_same(index.nearest(queries, k, workers=2), (distances[:, :k], indices[:, :k]))
    assert_same(index.nearest(Q[7:8], k), (distances[7:8, :k], indices[7:8, :k]))
    inside = distances <= distances[:, k - 1 : k]
    assert_same(
        index.within(queries, distances[:, k - 1])[1:], (indices[inside], distances[inside])
    )


@pytest.mark.parametrize("k", [1, 5])
def test_piles_of_identical_rows(isa, k):
    X = np.eye(4)[np.random.default_rng(0).integers(0, 4, (300, 2))].reshape(300, 8)
    rows = sparse.csr_array(X)
    for hidden in None, np.arange(300) < 100:
        for own_rows in None, np.arange(300):
            answer = Index(rows, hidden=hidden).nearest(rows, k, own_rows=own_rows)
            assert_same(answer, oracle.nearest(X, X, k, mask=hidden, own_rows=own_rows))


@pytest.mark.parametrize("n", [6, 3000])
def test_rows_with_nothing_in_common_tie_at_one_under_cosine(n):
    X = sparse.diags_array(np.random.default_rng(0).random(n) * (np.arange(n) != 1)).tocsr()
    index = Index(X, "cosine")
    distances, indices = index.nearest(X[[4, 1]], 4)
    assert indices.tolist() == [[4, 0, 1, 2], [0, 1, 2, 3]]
    assert distances.tolist() == [[0, 1, 1, 1], [1, 1, 1, 1]]
    assert index.count(X[[4, 1]], 1.0).tolist() == [n, n]


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_near_duplicates_and_large_offsets(metric):
    rng = np.random.default_rng(0)
    X = documents(rng, 1, 60, 20, 0, whole=False) * (1 + 1e-10 * rng.random((200, 60)))
    if metric == "euclidean":
        X[:, 0] += 1.7e9
    answer = Index(sparse.csr_array(X), metric).nearest(sparse.csr_array(X), 5)
    assert not answer[0][:, 0].any()
    assert_same(answer, Index(X, metric).nearest(X, 5))


@given(seeds, st.sampled_from(["cosine", "euclidean"]), st.sampled_from([1, 7, 70]))
def test_the_float32_sketch_loses_no_neighbour(isa, seed, metric, k):
    rng = np.random.default_rng(seed)
    n, d = rng.choice([200, 1500, 4300]), 40
    # Copies of a few rows, which differ by about as little as float32 can tell, or not at all.
    originals = documents(rng, rng.choice([3, 50]), d, 6, rng.choice([0, 1]), whole=False)
    both = originals[rng.integers(0, len(originals), n + 6)]
    both *= 1 + rng.choice([0, 1e-8, 1e-6, 1e-3]) * rng.standard_normal(both.shape)
    both *= 10.0 ** (rng.choice([0, 3, 25]) * rng.uniform(-1, 1, [(d,), (n + 6, 1)][seed % 2]))
    if seed % 3 == 0:
        both[:-2, [2, 5, 30]] = rng.random((n + 4, 3)) + np.array([2020, -1.7e9, 0.5])
    X, Q = both[:n], np.vstack([both[n:], documents(rng, 4, d, 3, 0, whole=False)])
    index = Index(sparse.csr_array(X), metric)
    distances, indices = index.nearest(Q, n)  # with k = n, the sketch can rule nothing out
    if metric == "euclidean":
        np.testing.assert_allclose(distances, np.sort(oracle.distances(X, Q)), 1e-13)
    assert_same(index.nearest(Q, k), (distances[:, :k], indices[:, :k]))
    radii = distances[:, k]
    np.testing.assert_array_equal(index.count(Q, radii), (distances <= radii[:, None]).sum(axis=1))


@pytest.mark.parametrize("scale", [2.0**-1000, 2.0**-565, 2.0**505, 2.0**1000])
@pytest.mark.parametrize("length", [1, 8])
def test_any_uniform_scale(scale, length):
    X = documents(np.random.default_rng(0), 600, 200, length, 0)
    scaled = sparse.csr_array(X * scale)
    distances, indices = oracle.nearest(X, X[:20], 5)
    index = Index(scaled)
    assert_same(index.nearest(scaled[:20], 5), (distances * scale, indices))
    assert_same(index.within(scaled[:20], 3 * scale)[:2], oracle.within(X, X[:20], 3)[:2])
    unscaled = Index(sparse.csr_array(X), "cosine").nearest(X[:20], 5)
    assert_same(Index(scaled, "cosine").nearest(scaled[:20], 5), unscaled)


@pytest.mark.parametrize("odd", [1e-200, 1e155, -1.7e308])
@pytest.mark.parametrize("length", [1, 8])
def test_one_extreme_row_changes_no_other_distance(odd, length):
    X = documents(np.random.default_rng(0), 600, 200, length, 0, whole=False)
    X, Q = X[X.any(axis=1)], X[X.any(axis=1)][:20]
    extreme = np.eye(200)[:2].sum(axis=0) * odd + 50 * np.eye(200)[5]
    index = Index(sparse.csr_array(np.vstack([X, extreme])))
    assert_same(index.nearest(Q, 5), Index(sparse.csr_array(X)).nearest(Q, 5))
    assert_same(index.nearest([extreme], 1), ([[0.0]], [[len(X)]]))


def messy_forms(X):
    """``X`` in every format, and with entries shuffled, split in two, or stored as zero."""
    rng = np.random.default_rng(0)
    rows, columns = np.nonzero((X != 0) | (rng.random(X.shape) < 0.1))
    values = np.concatenate([X[rows, columns] - 1, np.ones(len(rows))])
    rows, columns = np.tile(rows, 2), np.tile(columns, 2)
    yield sparse.coo_array((values, (rows, columns)), X.shape)
    order = np.lexsort((rng.random(len(rows)), rows))
    indptr = np.searchsorted(rows[order], np.arange(len(X) + 1))
    for dtype in np.int32, np.int64:
        messy = sparse.csr_array((values[order], columns[order], indptr), X.shape)
        messy.indices, messy.indptr = messy.indices.astype(dtype), messy.indptr.astype(dtype)
        messy.has_canonical_format = True
        yield messy
    for form in "csc", "lil", "dok", "bsr", "dia":
        yield sparse.csr_matrix(X).asformat(form)
    for dtype in np.int8, np.float32:
        yield sparse.csr_array(X.astype(dtype))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_messy_input_gives_the_clean_answer_and_is_left_alone(metric):
    X = documents(np.random.default_rng(1), 40, 12, 2, 0.5).astype(float)
    clean = Index(sparse.csr_array(X), metric).nearest(sparse.csr_array(X), 6)
    for messy in messy_forms(X):
        before = pickle.dumps(messy)
        assert_same(Index(messy, metric).nearest(messy, 6), clean)
        assert pickle.dumps(messy) == before


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("metric", ["minkowski", "l2", "sqeuclidean", "cosine"])
def test_sparse_and_dense_mix(metric, standardize, monkeypatch):
    monkeypatch.setattr(transformed, "_VALUES_PER_DENSE_CHUNK", 200)
    X = documents(np.random.default_rng(2), 60, 30, 8, 0.5, whole=False)
    X[:, 3], X[:, 4] = 0.1, 0
    own_rows, forms = np.arange(len(X)), (np.asarray, sparse.csr_array)
    dense = Index(X, metric, standardize=standardize)
    distances, indices = dense.nearest(X, 4, own_rows=own_rows)
    radii = distances[:, 1:3].mean(axis=1)
    for fit in forms:
        index = Index(fit(X), metric, standardize=standardize)
        for ask in forms:
            found, rows = index.nearest(ask(X), 4, own_rows=own_rows)
            np.testing.assert_allclose(found, distances, 1e-12)
            np.testing.assert_array_equal(rows, indices)
            hits = index.within(ask(X), radii, own_rows=own_rows)
            assert_same(hits[:2], (2 * np.arange(len(X) + 1), indices[:, :2].ravel()))
            assert index.nearest(ask(X[:0]), 4)[0].shape == (0, 4)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_long_rows_among_many_columns(isa, metric):
    X = documents(np.random.default_rng(5), 40, 20_000, 900, 0, whole=False)
    distances, indices = Index(sparse.csr_array(X), metric).nearest(sparse.csr_array(X[:5]), 6)
    expected = Index(X, metric).nearest(X[:5], 6)
    np.testing.assert_allclose(distances, expected[0], 1e-12)
    np.testing.assert_array_equal(indices, expected[1])


def test_columns_beyond_int32_take_no_memory():
    def wide(columns):
        return sparse.csr_array(([3.0, 4.0, 12.0], columns, [0, 2, 3]), (2, 2**40))

    index = Index(wide([7, 2**39, 2**35]))
    distances, indices = index.nearest(wide([7, 2**33, 2**40 - 1]), 1)
    assert_same((distances, indices), (np.sqrt([[32.0], [169.0]]), [[0], [0]]))


def test_the_index_owns_its_rows_and_pickles_them_plainly():
    X = sparse.csr_array(documents(np.random.default_rng(3), 50, 20, 4, 1).astype(float))
    original = X.copy()
    index = Index(X, "cosine", standardize=True)
    answer = index.nearest(original, 3)
    X.data[:], X.indices[:], index.data().data[:] = 1, 0, 1
    content = pickle.dumps(index)
    assert b"scipy" not in content
    for each in index, pickle.loads(content):
        assert_same(each.nearest(original, 3), answer)
        assert (each.data() != original).nnz == 0
    state = index.state()
    state["rows"]["columns"] = state["rows"]["columns"] + 20
    with pytest.raises(ValueError, match="damaged"):
        Index.from_state(state)


@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
@pytest.mark.parametrize("column", [-1, 10**6])
def test_indices_outside_the_shape_are_refused(form, column):
    X = sparse.csr_array(np.eye(3)).asformat(form)
    (X.row if form == "coo" else X.indices)[1] = column
    with pytest.raises(ValueError, match=r"damaged|index"):
        Index(X)


def test_refusals():
    X = sparse.csr_array(np.eye(3))
    for arguments in {"metric": "canberra"}, {"metric": "jaccard"}, {"metric": "minkowski", "p": 3}:
        with pytest.raises(ValueError, match="not valid for sparse input"):
            Index(X, **arguments)
        with pytest.raises(ValueError, match="not valid for sparse input"):
            Index(np.eye(3), **arguments).nearest(X, 1)
    with pytest.raises(ValueError, match="Complex data"):
        Index(X * 1j)
    with pytest.raises(ValueError, match="X has 2 features"):
        Index(X).nearest(X[:, :2], 1)
    with pytest.raises(ValueError, match=r"NaN.*row 12\b"):
        Index(X).nearest(sparse.csr_array(np.diag([1, 0, np.nan])), 1, first_row=10)
    with pytest.raises(ValueError, match="overflow"):
        Index(X * 1.7e308).nearest(X * -1.7e308, 1)


@pytest.mark.parametrize("metric", ["cosine", "precomputed"])
def test_a_long_search_can_be_interrupted(metric, monkeypatch):
    X = np.random.default_rng(6).random((2500, 2500 if metric == "precomputed" else 40))
    X = X if metric == "precomputed" else sparse.csr_array(X)
    index, polls = Index(X, metric), []
    expected = index.nearest(X[:2], 3)

    def poll():
        polls.append(None)
        if len(polls) == 2:  # the first comes before the call into C
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(threads, "poll", poll)
        index.nearest(X, 2500)
    assert_same(index.nearest(X[:2], 3), expected)


def test_dense_input_imports_no_scipy():
    program = (
        "import sys; sys.modules['sklearn'] = None; from fastkd import NearestNeighbors;"
        "model = NearestNeighbors(metric='mahalanobis').fit([[1, 2], [3, 1], [0, 0]]);"
        "model.kneighbors([[1, 1]], 1);"
        "sys.exit('scipy' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_newsgroups_distances_equal_scikit_learns(data_folder):
    text = pytest.importorskip("sklearn.feature_extraction.text")
    neighbors = pytest.importorskip("sklearn.neighbors")
    counts = sparse.load_npz(data_folder / "news20_counts.npz")
    n_train = int(np.load(data_folder / "news20_labels.npz")["n_train"])
    weighted = text.TfidfTransformer().fit(counts[:n_train]).transform(counts)
    X, Q = weighted[:n_train], weighted[n_train::10]
    expected, _ = neighbors.NearestNeighbors(metric="cosine").fit(X).kneighbors(Q, 10)
    np.testing.assert_allclose(Index(X, "cosine").nearest(Q, 10)[0], expected, 0, 1e-13)


@given(seeds, st.sampled_from([1, 5, 40]), st.sampled_from([np.float32, np.float64]))
def test_precomputed_matrix(isa, seed, k, dtype):
    rng = np.random.default_rng(seed)
    X, Q = rng.integers(0, 5, (rng.integers(1, 100), 2)), rng.integers(0, 5, (9, 2))
    hidden, own_rows = rng.random(len(X)) < 0.2, rng.integers(0, len(X), len(Q))
    index = Index(oracle.distances(X, X, 1), "precomputed", hidden=hidden)
    matrix = oracle.distances(X, Q, 1).astype(dtype)
    matrix[matrix == 0] = -0.0
    excluded = {"mask": hidden, "own_rows": own_rows}
    assert_same(index.nearest(matrix, k, own_rows=own_rows), oracle.nearest(X, Q, k, 1, **excluded))
    assert_same(index.within(matrix, 2, own_rows=own_rows), oracle.within(X, Q, 2, 1, **excluded))


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil"])
def test_precomputed_graph(form):
    X = np.random.default_rng(4).integers(0, 6, (150, 2))
    indptr, indices, distances = oracle.within(X, X, 4, 1)
    graph = sparse.csr_array((distances, indices, indptr), (150, 150), copy=True).asformat(form)
    index, own_rows = pickle.loads(pickle.dumps(Index(graph, "precomputed"))), np.arange(150)
    assert_same(index.nearest(graph, 8), oracle.nearest(X, X, 8, 1))
    answer = index.nearest(index.data(), 8, own_rows=own_rows)
    assert_same(answer, oracle.nearest(X, X, 8, 1, own_rows=own_rows))
    assert_same(index.within(graph, np.inf), (indptr, indices, distances))
    assert_same(index.within(graph, 1, by_row=True), oracle.within(X, X, 1, 1, by_row=True))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, -1e-40])
def test_a_bad_distance_is_found_in_any_column(isa, bad, dtype):
    index = Index(np.zeros((70, 70)), "precomputed")
    for column in range(70):
        matrix = np.ones((3, 70), dtype)
        matrix[2, column] = bad
        with pytest.raises(ValueError, match=r"(Negative|NaN).*row 2"):
            index.nearest(matrix, 1)
    with pytest.raises(ValueError, match=r"(Negative|NaN).*row 2"):
        Index(matrix[:, -3:], "precomputed")


def test_precomputed_refusals():
    matrix = np.array([[0, 2, 0], [2, 0, 3], [0, 3, 0]])
    graph = sparse.csr_array(matrix)
    index = Index(graph, "precomputed")
    with pytest.raises(ValueError, match=r"2 neighbors per samples are required.* only 1"):
        index.nearest(graph, 2)
    with pytest.raises(ValueError, match=r"only 0.*row 0"):
        Index(graph, "precomputed", hidden=np.array([False, True, False])).nearest(graph, 1)
    for form in np.asarray, sparse.csr_array:
        with pytest.raises(ValueError, match=r"Negative values.*row 11"):
            index.nearest(form(matrix * [[1], [-1], [1]]), 1, first_row=10)
        with pytest.raises(ValueError, match=r"NaN.*row 2"):
            index.within(form(matrix * [[1], [1], [np.nan]]), 1)
        with pytest.raises(ValueError, match="must be square"):
            Index(form(matrix[:2]), "precomputed")
        with pytest.raises(ValueError, match="X has 2 features"):
            index.nearest(form(matrix[:, :2]), 1)
    with pytest.raises(TypeError, match="explicit zeros"):
        index.nearest(graph.todok(), 1)
