"""SciPy's own tests of its kd-tree pass on fastkd's."""

import plugin


def test_scipys_own_suite():
    plugin.run("scipy_suite", "scipy", releases=["1.17", "1.18"])
