"""SciPy's own tests of its kd-tree pass on fastkd's."""

import plugin
import pytest


def test_scipys_own_suite():
    pytest.importorskip("scipy")
    plugin.run("scipy_suite")
