"""Settings and fixtures that all the tests share."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from fastkd import _core

# The examples of one test may share the `isa` fixture, which holds no state of theirs.
settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
# `pytest --hypothesis-profile=thorough` draws many more examples, and new ones on each run.
settings.register_profile(
    "thorough", settings.get_profile("quick"), derandomize=False, max_examples=2000
)
settings.load_profile("quick")


@pytest.fixture(params=_core.supported_isas())
def isa(request):
    """Run the test once on each instruction set that this CPU has."""
    before = _core.isa_in_use()
    _core.use_isa(request.param)
    yield request.param
    _core.use_isa(before)


@pytest.fixture(scope="session")
def data_folder():
    """The folder of real data sets in ``$FASTKD_DATA``; the test is skipped without it."""
    if "FASTKD_DATA" not in os.environ:
        pytest.skip("FASTKD_DATA does not name a folder of data sets")
    return Path(os.environ["FASTKD_DATA"])


@pytest.fixture
def always_settling(monkeypatch):
    """Try to prove the votes of any 8,192 queries or more, whether or not that saves time."""
    monkeypatch.setattr("fastkd.neighbors._large_batches._LEAST_WORK", 0)
    monkeypatch.setattr("fastkd.neighbors._settler.Settler._worth", lambda *_: 1e6)
