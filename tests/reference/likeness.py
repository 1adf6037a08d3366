"""Comparing two libraries' results, whatever their shape."""

import numpy as np


def assert_alike(found, expected, rtol=1e-9):
    """The same types, dtypes and shapes throughout, and the same values up to rounding."""
    assert type(found) is type(expected)
    if hasattr(expected, "toarray"):
        found, expected = found.toarray(), expected.toarray()
    if isinstance(expected, np.ndarray):
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        if expected.dtype != object:
            np.testing.assert_allclose(found, expected, rtol=rtol, atol=100 * rtol)
            return
        found, expected = list(found.flat), list(expected.flat)
    if isinstance(expected, list | tuple):
        for ours, theirs in zip(found, expected, strict=True):
            assert_alike(ours, theirs, rtol)
    elif isinstance(expected, float):
        np.testing.assert_allclose(found, expected, rtol=rtol)
    else:
        assert found == expected
