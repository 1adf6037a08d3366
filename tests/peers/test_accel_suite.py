"""A quick part of other libraries' own tests passes under ``fastkd.accel``, and runs on fastkd."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import fastkd
from fastkd.accel._install import TESTED_RELEASES

QUICK = {
    "scipy": ["spatial.tests.test_kdtree", "interpolate.tests.test_ndgriddata"],
    "sklearn": ["neighbors.tests.test_graph", "cluster.tests.test_dbscan"],
    "imblearn": ["under_sampling._prototype_selection.tests.test_edited_nearest_neighbours"],
}


def test_a_quick_part_of_their_suites():
    for library in QUICK:
        release = ".".join(pytest.importorskip(library).__version__.split(".")[:2])
        if release not in TESTED_RELEASES.get(library, [release]):
            pytest.skip(f"{library} {release} is not accelerated")
    modules = [f"{library}.{module}" for library in QUICK for module in QUICK[library]]
    paths = [str(Path(fastkd.__file__).parents[1]), *filter(None, [os.getenv("PYTHONPATH")])]
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("accel_suite.py"), *modules],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(paths)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout[-8000:] + done.stderr[-2000:]
    ours, total = map(int, re.search(r"(\d+) of (\d+) searches", done.stdout).groups())
    assert ours > 0.9 * total
