"""Pickles and saved files of each format still load, and give the answers that they gave then."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from round_trips import through_a_file

import fastkd
import fastkd.neighbors
from fastkd._storage.files import FILE_VERSION
from fastkd._storage.pickles import FORMAT_VERSION

# A file is named after its class, and after its case if it has one: KDTree-merged_integers.
PICKLES = Path(__file__).parents[1] / "pickles"
FILES = sorted(PICKLES.glob("format_*/*.pickle"))
SAVED = sorted(PICKLES.glob("file_*/*.fastkd"))
SHARDED = {"ShardedKNeighborsClassifier", "ShardedNearestNeighbors"}


def class_name(file):
    return file.stem.partition("-")[0]


def needed_package(file):
    if class_name(file) in SHARDED:
        return "dask.array"
    return "scipy" if "-sparse" in file.stem else None


def assert_same(answer, expected):
    if isinstance(expected, list | tuple) or getattr(expected, "dtype", None) == np.dtype(object):
        for parts in zip(answer, expected, strict=True):
            assert_same(*parts)
    elif np.asarray(expected).dtype.kind == "f":
        # Some metrics differ in their last bits between platforms.
        assert_allclose(answer, expected, rtol=1e-11, atol=1e-14)
    else:
        assert_equal(answer, expected)


def check(file):
    model, calls, attributes = pickle.loads(file.read_bytes())
    assert type(model).__name__ == class_name(file)
    assert calls or attributes
    check_model(model, calls, attributes)
    # Saving it again, in the current format, must not estimate or refuse anything either.
    check_model(pickle.loads(pickle.dumps(model)), calls, attributes)


def check_model(model, calls, attributes):
    for name, arguments, expected in calls:
        assert_same(getattr(model, name)(*arguments), expected)
    for name, expected in attributes.items():
        assert_same(getattr(model, name), expected)
    if hasattr(model, "get_params"):  # fails if a newer parameter has no value
        assert repr(type(model)(**model.get_params())) == repr(model)


def test_every_public_class_has_one():
    public = [getattr(home, name) for home in (fastkd, fastkd.neighbors) for name in home.__all__]
    classes = {value for value in public if isinstance(value, type)}
    pickled = PICKLES.glob(f"format_{FORMAT_VERSION}/*.pickle")
    assert set(map(class_name, pickled)) == {kind.__name__ for kind in classes} | SHARDED
    saved = PICKLES.glob(f"file_{FILE_VERSION}/*.fastkd")
    assert {type(fastkd.load(file)) for file in saved} == classes


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_a_saved_pickle(file):
    if package := needed_package(file):
        pytest.importorskip(package)
    check(file)


@pytest.mark.filterwarnings("ignore:The index in .* was laid out for another")
@pytest.mark.parametrize("file", SAVED, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_a_saved_file(file):
    """Its answers are those of the pickle that it was saved from, the first of its name."""
    twins = [each for each in FILES if each.stem == file.stem and each.parent.name != "format_1"]
    _, calls, attributes = pickle.loads(twins[0].read_bytes())
    for mmap in (False, True):
        check_model(model := fastkd.load(file, mmap=mmap), calls, attributes)
        check_model(through_a_file(model, mmap), calls, attributes)


def load(name):
    return pickle.loads((PICKLES / "format_1" / f"{name}.pickle").read_bytes())[0]


def test_an_unfitted_model_can_be_fitted():
    model = load("KNeighborsClassifier-unfitted")
    with pytest.raises(ValueError, match="not fitted"):
        model.predict([[0]])
    shares = model.fit([[0], [1], [2], [9]], [0, 1, 1, 0]).predict_proba([[1]])
    assert shares.tolist() == [[0.5, 0.5]]


def test_a_model_keeps_its_routing_requests():
    pytest.importorskip("sklearn")
    routing = load("KNeighborsClassifier-routing")._metadata_request
    assert routing.fit.requests["sample_weight"] is True
    assert routing.score.requests["sample_weight"] == "importance"


WITH_NUMPY_ALONE = """
import sys
sys.modules.update(sklearn=None, scipy=None)
from test_saved_pickles import FILES, check, needed_package
print(len([check(file) for file in FILES if not needed_package(file)]))
"""


def test_they_load_without_scikit_learn_or_scipy():
    pytest.importorskip("sklearn")  # or else the test above has shown it
    folders = [
        Path(__file__).parent,
        PICKLES.with_name("reference"),
        Path(fastkd.__file__).parents[1],
    ]
    paths = map(str, folders)
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}
    checked = subprocess.check_output([sys.executable, "-c", WITH_NUMPY_ALONE], env=env)
    assert int(checked) == sum(not needed_package(file) for file in FILES)
