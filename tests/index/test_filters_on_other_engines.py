"""Filters on rows of bits, under a formula and under a function, with and without a subset."""

import combinations
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastkd import NearestNeighbors
from fastkd._index.engines import bits, formula


@pytest.mark.parametrize("subset_time", [0, np.inf])
@pytest.mark.parametrize("name", ["yule", "hamming on bits", "packed dice", "gower", "a function"])
def test_filters_pick_from_the_whole_ranking(monkeypatch, name, subset_time):
    for engine in bits.Bits, formula.Formula:
        monkeypatch.setattr(engine, "subset_time", lambda self, n_rows: subset_time)
    metric, rng = combinations.METRICS[name], np.random.default_rng(0)
    X = metric.prepare(rng.integers(4, size=(1200, metric.widths[0])) * 1.0)
    groups, asked, mask = rng.integers(3, size=1200), np.arange(9) % 4, rng.random(1200) < 0.9
    model = NearestNeighbors(**metric.parameters)
    ranking = model.fit(X, groups=groups).kneighbors(X[:9], 1200)[1]
    for filters, allowed in [
        ({"mask": mask}, ~mask[ranking]),
        ({"in_group": asked}, groups[ranking] == asked[:, None]),
        (
            {"not_in_group": asked, "mask": mask},
            (groups[ranking] != asked[:, None]) & ~mask[ranking],
        ),
    ]:
        expected = [[*rows[kept], *[1200] * 5][:5] for rows, kept in zip(ranking, allowed)]
        assert_array_equal(model.kneighbors(X[:9], **filters)[1], expected)
