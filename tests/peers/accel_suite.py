"""Other libraries' own tests, unedited, under ``fastkd.accel``. See ``plugin.py``.

``python tests/peers/accel_suite.py`` runs all of ``WHOLE``, which takes some minutes, and says how
many of the searches ran on fastkd. Give it pytest's arguments to run others.
"""

import os
import sys

import pytest
from plugin import Exclusions, Reason, accepted

import fastkd.accel
from fastkd.accel import _report

WHOLE = [
    "scipy.spatial.tests.test_kdtree",
    "scipy.interpolate.tests.test_ndgriddata",
    "sklearn.neighbors",
    "sklearn.cluster",
    "sklearn.manifold",
    "sklearn.semi_supervised",
    "sklearn.impute",
    "imblearn.under_sampling",
    "imblearn.over_sampling",
    "imblearn.combine",
]

EXCLUDED = {
    "test_ckdtree_parallel[*]": accepted(
        "SciPy's internals: it counts CPUs with os.cpu_count alone"
    ),
    "test_k_and_radius_neighbors_duplicates[*]": Reason(
        "The order of ties: of three equal rows, the last one's neighbour is row 0 and not row 1",
        AssertionError,
        r"\[2, 0\]: 0 \(ACTUAL\), 1 \(DESIRED\)",
    ),
    "test_tsne_with_different_distance_metrics[barnes_hut-cosine-*]": Reason(
        "The original's rounding: it wants the very bits of cosine distances computed in float32",
        AssertionError,
        "Arrays are not equal",
    ),
}


def main(arguments):
    fastkd.accel.install(verbose=True)
    settings = ["-c", os.devnull, "-p", "no:cacheprovider", "-q", "--disable-warnings"]
    status = pytest.main([*settings, "--pyargs", *arguments], [Exclusions(EXCLUDED)])
    ours = sum(count for line, count in _report.counts.items() if line.endswith("on fastkd"))
    print(f"{ours} of {_report.counts.total()} searches ran on fastkd")
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or WHOLE))
