"""Fixtures for the tests of ``fastkd.accel``, whose reference is the unpatched library."""

import pytest

import fastkd.accel
from fastkd.accel import _install, _report


@pytest.fixture(autouse=True)
def tested_releases():
    """On other releases nothing is patched."""
    for library, releases in _install.TESTED_RELEASES.items():
        if ".".join(pytest.importorskip(library).__version__.split(".")[:2]) not in releases:
            pytest.skip(f"this release of {library} is not accelerated")
    yield
    fastkd.accel.uninstall()


@pytest.fixture
def places():
    """A function that gives the places where searches have run since it was last called."""

    def take():
        found = {line.partition(" ran on ")[2].partition(":")[0] for line in _report.counts}
        _report.counts.clear()
        return found

    return take


@pytest.fixture
def both(places):
    """A function that runs a job without the patches and with them, and checks where it ran."""

    def run(job, place="fastkd"):
        expected = job()
        fastkd.accel.install(verbose=True)
        found = job()
        assert places() == {place}
        fastkd.accel.uninstall()
        return found, expected

    return run
