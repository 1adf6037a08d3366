"""Files saved in each pickle format still load, and give the answers that they gave then."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

import fastkd
from fastkd.pickling import FORMAT_VERSION

FILES = sorted(Path(__file__).parent.glob("pickles/format_*/*.pickle"))
SHARDED = {"ShardedKNeighborsClassifier", "ShardedNearestNeighbors"}


def assert_same(answer, expected):
    if isinstance(expected, list | tuple):
        for parts in zip(answer, expected, strict=True):
            assert_same(*parts)
    elif np.asarray(expected).dtype.kind == "f":
        # Some metrics differ in their last bits between platforms.
        assert_allclose(answer, expected, rtol=1e-11, atol=1e-14)
    else:
        assert_equal(answer, expected)


def check(file):
    model, calls, attributes = pickle.loads(file.read_bytes())
    assert type(model).__name__ == file.stem
    assert calls or attributes
    for name, arguments, expected in calls:
        assert_same(getattr(model, name)(*arguments), expected)
    for name, expected in attributes.items():
        assert_same(getattr(model, name), expected)
    if hasattr(model, "get_params"):  # fails if a newer parameter has no value
        assert repr(type(model)(**model.get_params())) == repr(model)


def test_every_public_class_has_one():
    public = [getattr(fastkd, name) for name in fastkd.__all__]
    classes = {value.__name__ for value in public if isinstance(value, type)}
    saved = {file.stem for file in FILES if file.parent.name == f"format_{FORMAT_VERSION}"}
    assert saved == classes | SHARDED


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_a_saved_pickle(file):
    if file.stem in SHARDED:
        pytest.importorskip("dask.array")
    check(file)


WITH_NUMPY_ALONE = """
import sys
sys.modules.update(sklearn=None, scipy=None)
from test_saved_pickles import FILES, SHARDED, check
print(len([check(file) for file in FILES if file.stem not in SHARDED]))
"""


def test_they_load_without_scikit_learn_or_scipy():
    pytest.importorskip("sklearn")  # or else the test above has shown it
    paths = [str(Path(__file__).parent), str(Path(fastkd.__file__).parents[1])]
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}
    checked = subprocess.check_output([sys.executable, "-c", WITH_NUMPY_ALONE], env=env)
    assert int(checked) == sum(file.stem not in SHARDED for file in FILES)
