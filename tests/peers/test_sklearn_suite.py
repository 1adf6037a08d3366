"""scikit-learn's tests of its neighbours estimators pass on fastkd's."""

import plugin
import pytest


def test_scikit_learns_own_tests():
    pytest.importorskip("sklearn")
    plugin.run("sklearn_suite")
