"""Ways to take a model to another that must give the same answers."""

import copy
import pickle
import sys
import tempfile
from functools import partial
from pathlib import Path

import pytest

import fastkd


def through_a_file(model, mmap=False):
    """A file cannot hold functions, so a ``weights`` function is set again after loading."""
    if callable(getattr(model, "metric", None)):
        with pytest.raises(TypeError, match="holds only data"):
            fastkd.save(model, "never written")
        return model
    if callable(weights := getattr(model, "weights", None)):
        plain = copy.copy(model).set_params(weights="uniform")
        return through_a_file(plain, mmap).set_params(weights=weights)
    # Windows cannot delete a mapped file.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=sys.platform == "win32") as folder:
        fastkd.save(model, path := Path(folder, "model"))
        return fastkd.load(path, mmap=mmap)


ROUND_TRIPS = {
    "none": lambda model: model,
    "pickle": lambda model: pickle.loads(pickle.dumps(model)),
    "deepcopy": copy.deepcopy,
    "file": through_a_file,
    "mapped file": partial(through_a_file, mmap=True),
}
