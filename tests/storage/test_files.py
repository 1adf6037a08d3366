"""``save`` and ``load``: what survives, what is refused, and what a failure leaves."""

import datetime
import decimal
import errno
import json
import os
import pickle
import stat
import sys
import uuid
import warnings
import weakref
import zipfile

import numpy as np
import oracle
import pytest
from numpy.testing import assert_array_equal
from round_trips import through_a_file

import fastkd
from fastkd import _core
from fastkd._index import layouts
from fastkd._index.engines import screens
from fastkd._index.engines import tree as tree_engine
from fastkd._storage import archive

rng = np.random.default_rng(0)
X, Q, WIDE = rng.random((500, 3)), rng.random((20, 3)), rng.random((3000, 48), np.float32)
y = rng.integers(3, size=500)
LOW_RANK = np.float32(rng.random((9000, 6)) @ rng.random((6, 128)))
either_way = pytest.mark.parametrize("mmap", [False, True], ids=["read", "mapped"])


@pytest.fixture
def path(tmp_path):
    fastkd.save(fastkd.KDTree(X), tmp_path / "model")
    return tmp_path / "model"


def rewrite(path, change):
    """Let ``change(header, arrays)`` alter a file, which then gets valid checksums."""
    with path.open("rb") as file:
        reader = archive.Reader(file, mapped=False)
        header, arrays = reader.header(), [reader.array(i) for i in range(reader.n_arrays)]
    change(header, arrays)
    archive.write(str(path), header, arrays)


def state_in(header):
    return header["content"]["model"][2]["dict"]


def test_standard_tools_read_it(path):
    with zipfile.ZipFile(path) as file:
        assert file.testzip() is None
        number = state_in(json.loads(file.read("header.json")))["data"]["array"]
    with np.load(path) as arrays:
        assert_array_equal(arrays[str(number)], X)


def test_equal_models_make_equal_files(path):
    fastkd.save(fastkd.load(path), other := path.with_name("other"))
    assert other.read_bytes() == path.read_bytes()


@either_way
@pytest.mark.parametrize(
    "build",
    [
        lambda: fastkd.KDTree(X, boxsize=1, groups=y),
        lambda: fastkd.KDTree(np.where(X < 0.01, np.nan, X), nan_policy="omit"),
        lambda: fastkd.KDTree(X[:0]),
        lambda: fastkd.DynamicKDTree(X),
        lambda: fastkd.KNeighborsClassifier(metric="cosine").fit(X, y, X[:, 0] > 0.1),
        lambda: fastkd.KNeighborsRegressor(standardize=True).fit(X, y).remove([1, 2]),
    ],
)
def test_a_tree_is_not_built_again(build, mmap, path, monkeypatch):
    fastkd.save(model := build(), path)
    monkeypatch.setattr(tree_engine.Tree, "__init__", None)
    method = "query" if hasattr(model, "query") else "kneighbors"
    oracle.assert_same(getattr(fastkd.load(path, mmap=mmap), method)(Q), getattr(model, method)(Q))


@either_way
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "cosine"])
@pytest.mark.parametrize("kind", ["plain", "heavy tails", "low rank"])
def test_a_scan_s_screens_are_not_built_again(kind, metric, mmap, isa, path, monkeypatch):
    rows = {"plain": WIDE, "heavy tails": 1 / (WIDE + 1e-4), "low rank": LOW_RANK}[kind]
    fastkd.save(model := fastkd.NearestNeighbors(algorithm="brute", metric=metric).fit(rows), path)
    expected = model.kneighbors(rows[:20] * 1.01)
    monkeypatch.setattr(screens, "filled", None)
    loaded = fastkd.load(path, mmap=mmap)
    (built,) = loaded._state.index.engine.screens._built.values()
    assert built.best(5)
    oracle.assert_same(loaded.kneighbors(rows[:20] * 1.01), expected)


@pytest.mark.parametrize("other", _core.supported_isas())
def test_a_file_answers_under_each_instruction_set(isa, other, tmp_path):
    models = [fastkd.NearestNeighbors(algorithm=name).fit(WIDE) for name in ("kd_tree", "brute")]
    for model in models:
        fastkd.save(model, tmp_path / model.algorithm)
    _core.use_isa(other)
    expected = oracle.nearest(WIDE, WIDE[:9] / 2, 5)
    for path, mmap in ((path, mmap) for path in tmp_path.iterdir() for mmap in (False, True)):
        with warnings.catch_warnings(action="error" if isa == other or not mmap else "ignore"):
            oracle.assert_same(fastkd.load(path, mmap=mmap).kneighbors(WIDE[:9] / 2), expected)


def test_another_build_s_layout_is_built_again(path, monkeypatch):
    rewrite(path, lambda header, arrays: arrays[-1].fill(255))
    monkeypatch.setattr(layouts, "ANY_PROCESSOR", "a later release")
    with warnings.catch_warnings(action="error"):
        read = fastkd.load(path)
    with pytest.warns(UserWarning, match="builds its own copy"):
        mapped = fastkd.load(path, mmap=True)
    for tree in (read, mapped):
        oracle.assert_same(tree.query(Q, 3), oracle.nearest(X, Q, 3))


@either_way
@pytest.mark.parametrize(
    "labels",
    [
        np.array(["b", "é\ud800", ""], object),
        np.array([2**70, -1, True], object),
        np.array([b"\xff", b"a", b""], object),
        np.array([np.str_("a"), np.str_(""), "c"], object),
        np.fromiter([(1, "a"), (1, "b"), (0,)], object),
        np.array([datetime.date(2020, 1, day) for day in (1, 2, 3)]),
        np.array([datetime.datetime(2020, 1, 1, hour, tzinfo=datetime.UTC) for hour in (1, 2, 3)]),
        np.array([decimal.Decimal(text) for text in ("1", "2.0", "3")]),
        np.array([uuid.UUID(int=number) for number in range(3)]),
        np.array([1, 2, 3], "datetime64[D]"),
        np.array([1, 2, 3], ">i2"),
    ],
    ids=lambda labels: type(labels[0]).__name__,
)
def test_labels_and_the_keys_of_dicts_survive(labels, mmap):
    model = fastkd.KNeighborsClassifier(class_weight={labels[0]: 2.5}).fit(X, labels[y])
    loaded = through_a_file(model, mmap)
    assert list(map(repr, loaded.predict(X))) == list(map(repr, model.predict(X)))
    assert repr(loaded.class_weight) == repr(model.class_weight)


def test_an_unfitted_model_keeps_its_parameters():
    model = fastkd.KNeighborsClassifierCV(range(1, 9, 2), p=np.inf, n_jobs=np.int64(2))
    assert repr(through_a_file(model)) == repr(model)


def test_routing_survives_without_a_pickle(path, monkeypatch):
    sklearn = pytest.importorskip("sklearn")
    with sklearn.config_context(enable_metadata_routing=True):
        fastkd.save(fastkd.KNeighborsClassifier().set_fit_request(sample_weight="size"), path)
    monkeypatch.setattr(pickle, "loads", None)
    assert fastkd.load(path).get_metadata_routing().fit.requests["sample_weight"] == "size"


class Subclass(fastkd.KDTree):
    pass


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (
            fastkd.KNeighborsClassifier(weights=np.exp).fit(X, y),
            "cannot hold <ufunc.* in 'weights'",
        ),
        (Subclass(X), "own classes"),
        ("model", "got a builtins.str"),
    ],
)
def test_what_is_not_data_is_refused(model, message, path):
    with pytest.raises(TypeError, match=message):
        fastkd.save(model, path)
    assert fastkd.load(path).n == len(X)


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file_and_nothing_else(error, path, monkeypatch):
    def fail(descriptor):
        raise error

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(error), match=f"space left.*{path.name}'" if error.args else None):
        fastkd.save(fastkd.KDTree(Q), path)
    assert (path.read_bytes(), os.listdir(path.parent)) == (before, [path.name])


def test_a_write_that_the_system_cuts_short(path):
    resource, before = pytest.importorskip("resource"), path.read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (WIDE.nbytes, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            fastkd.save(fastkd.KDTree(WIDE), path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (path.read_bytes(), os.listdir(path.parent)) == (before, [path.name])


@pytest.mark.skipif(sys.platform == "win32", reason="Windows does not replace a mapped file")
def test_replacing_keeps_maps_links_and_permissions(path):
    mapped = fastkd.load(path, mmap=True)
    path.chmod(0o640)
    (link := path.with_name("link")).symlink_to(path)
    fastkd.save(fastkd.KDTree(Q), link)
    oracle.assert_same(mapped.query(Q, 3), oracle.nearest(X, Q, 3))
    assert (link.is_symlink(), path.stat().st_mode & 0o777, fastkd.load(path).n) == (
        True,
        0o640,
        20,
    )


def test_mapping_may_rewind_the_file_as_on_windows(path, monkeypatch):
    def rewinding(descriptor, *arguments, original=archive.mmap.mmap, **keywords):
        os.lseek(descriptor, 0, os.SEEK_SET)
        return original(descriptor, *arguments, **keywords)

    fastkd.save(fastkd.KDTree(X[:2]), path)  # small enough for one buffer
    monkeypatch.setattr(archive.mmap, "mmap", rewinding)
    oracle.assert_same(fastkd.load(path, mmap=True).query(Q, 2), oracle.nearest(X[:2], Q, 2))


def test_a_read_only_file_may_be_kept_as_on_windows(path, monkeypatch):
    def unless_read_only(function):
        def call(*names):
            if not os.stat(names[-1]).st_mode & stat.S_IWRITE:
                raise PermissionError(errno.EACCES, "Access is denied")
            function(*names)

        return call

    path.chmod(stat.S_IREAD)
    for name in ("replace", "remove"):
        monkeypatch.setattr(os, name, unless_read_only(getattr(os, name)))
    with pytest.raises(PermissionError, match=path.name):
        fastkd.save(fastkd.KDTree(Q), path)
    assert (fastkd.load(path).n, os.listdir(path.parent)) == (len(X), [path.name])


def test_only_a_regular_file_is_replaced(tmp_path):
    with pytest.raises(IsADirectoryError):
        fastkd.save(fastkd.KDTree(Q), tmp_path)
    with pytest.raises(FileNotFoundError, match="absent"):
        fastkd.load(tmp_path / "absent")


def test_any_changed_byte_is_noticed(path):
    fastkd.save(fastkd.KDTree([[1.0]]), path)
    whole = path.read_bytes()
    for place in range(len(whole)):
        path.write_bytes(
            whole[:place] + bytes([whole[place] ^ 1 << place % 8]) + whole[place + 1 :]
        )
        with pytest.raises(ValueError, match="is damaged"):
            fastkd.load(path)


@either_way
def test_a_truncated_or_foreign_file(path, mmap):
    whole = path.read_bytes()
    for content in (b"", whole[:100], whole[:-40], whole[:-1], pickle.dumps(fastkd.KDTree(X))):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="model is damaged, or is not a fastkd file"):
            fastkd.load(path, mmap=mmap)


def test_headers_that_claim_huge_sizes(path):
    whole = path.read_bytes()
    path.write_bytes(whole.replace(b"(500, 3), }" + b" " * 12, b"(500000000000000, 3), }"))
    with pytest.raises(ValueError, match=r"claims shape \(500000000000000, 3\)"):
        fastkd.load(path, mmap=True)
    size = whole.rindex(b"PK\1\2") + 24  # of the last member, in the zip's directory
    path.write_bytes(whole[:size] + b"\xfe\xff\xff\xff" + whole[size + 4 :])
    with pytest.raises(ValueError, match="does not fit"):
        fastkd.load(path)


@either_way
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header, _: header.update(fastkd_file=2), "load it with that or later"),
        (
            lambda header, _: header["content"].update(model=["os", "system", {"dict": {}}]),
            "os.sys",
        ),
        (lambda header, _: state_in(header).update(fastkd_format=1), "format 1"),
        (lambda header, _: state_in(header).update(attributes={"dict": {"_core": None}}), "_core"),
        (lambda _, arrays: arrays[-1].fill(0), "row numbers or splits are impossible"),
        (lambda _, arrays: arrays.append(arrays.pop()[:-64]), "expected an array of"),
    ],
)
def test_content_with_valid_checksums_is_still_checked(change, message, mmap, path, monkeypatch):
    def watching(descriptor, original=archive._map):
        maps.append(weakref.ref(mapped := original(descriptor)))
        return mapped

    rewrite(path, change)
    maps = []
    monkeypatch.setattr(archive, "_map", watching)
    with pytest.raises(ValueError, match=message) as refusal:
        fastkd.load(path, mmap=mmap)
    # While the caller holds the error, Windows must let it replace the file.
    assert [reference() for reference in maps] == [None] * mmap, refusal
