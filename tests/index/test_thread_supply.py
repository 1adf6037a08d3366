"""fastkd uses the processors that the process may use, and the threads that it can get."""

import os
import subprocess
import sys
import threading

import numpy as np
import pytest
from numpy.testing import assert_equal

import fastkd

rng = np.random.default_rng(0)
X = rng.random((100_000, 2))
y = (X[:, 0] > 0.5).astype(int)
JOBS = {
    "tree": lambda n: fastkd.KDTree(X, workers=n).query(X, workers=n),
    "radius": lambda n: tuple(fastkd.KDTree(X).query_within(X, 1e-3, workers=n)),
    "vote": lambda n: fastkd.KNeighborsClassifier(n_jobs=n).fit(X[:999], y[:999]).predict(X),
    "scan": lambda n: (
        fastkd.NearestNeighbors(algorithm="brute", n_jobs=n).fit(X[:999]).kneighbors(X[:20_000])
    ),
}


@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
@pytest.mark.parametrize("available", [0, 1])
def test_work_goes_on_when_a_thread_cannot_start(monkeypatch, job, available):
    start, attempts = threading.Thread.start, []

    def start_if_available(thread):
        attempts.append(thread)
        if len(attempts) > available:
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", start_if_available)
    assert_equal(job(4), job(1))
    assert len(attempts) > available


COUNT_THREADS = """
import threading, numpy as np, fastkd
start, started = threading.Thread.start, []
threading.Thread.start = lambda thread: (started.append(thread), start(thread))
X = np.random.default_rng(0).random((100_000, 2))
for workers in (-1, 2):
    fastkd.KDTree(X, workers=workers).query(X, workers=workers)
    print(len(started))
"""


def test_every_processor_means_those_that_joblib_counts():
    # joblib takes the least of this variable, the container's quota and the affinity mask.
    env = {**os.environ, "LOKY_MAX_CPU_COUNT": "1"}
    output = subprocess.check_output([sys.executable, "-c", COUNT_THREADS], env=env)
    with_every_processor, with_two = map(int, output.split())
    assert with_every_processor == 0 < with_two
