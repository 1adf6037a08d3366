"""The promises that concern the whole process: threads, forks, signals, memory and imports.

A fault of these kinds would hang or kill the test run, so most run in a child. Its time limit only
turns a hang into a failure.
"""

import os
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import numpy as np
import oracle
import pytest

import fastkd
from fastkd import KDTree, _core
from fastkd._index.engines.tree import Tree
from fastkd._index.request import NEAREST, Answer, Request

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="relies on Linux's memory limits")
SANITIZED = "san" in os.getenv("LD_PRELOAD", "")
PRELUDE = """
import numpy as np
from fastkd import KDTree
rng = np.random.default_rng(0)
"""


def python(script, prelude=PRELUDE, **environment):
    return subprocess.run(
        [sys.executable, "-c", prelude + textwrap.dedent(script)],
        cwd=Path(fastkd.__file__).parents[1],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=240,
        check=False,
    )


def assert_succeeds(script):
    done = python(script)
    assert done.returncode == 0, done.stderr


def test_other_threads_run_during_a_build_and_a_query():
    # With this switch interval, the counting thread runs only while the main one releases the GIL.
    assert_succeeds("""
        import sys, threading, time
        data, ticks = rng.random((300_000, 3)), []
        def count():
            while True:
                ticks.append(None)
                time.sleep(1e-4)
        sys.setswitchinterval(1000)
        threading.Thread(target=count, daemon=True).start()
        def lets_others_run(call):
            before = len(ticks)
            call()
            return len(ticks) > before + 3
        tree = KDTree(data)
        assert any(lets_others_run(lambda: KDTree(data)) for _ in range(20))
        assert any(lets_others_run(lambda: tree.query(data)) for _ in range(20))
    """)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_builds_and_queries_on_threads():
    assert_succeeds("""
        import os
        data = rng.random((100_000, 3))
        tree = KDTree(data, workers=2)
        expected = tree.query(data, 2, workers=2)
        if (child := os.fork()) == 0:
            trees = tree, KDTree(data, workers=2)
            os._exit(not all(np.array_equal(t.query(data, 2, workers=2), expected) for t in trees))
        assert os.waitpid(child, 0)[1] == 0
    """)


@pytest.mark.skipif(sys.platform == "win32", reason="needs setitimer")
def test_ctrl_c_ends_a_search_that_would_take_hours():
    assert_succeeds("""
        import signal
        data = rng.random((200_000, 24), np.float32)
        tree = KDTree(data)
        expected = tree.query(data[:2], 3)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for search in (
            lambda: tree.query(data, 5, p=2.5),
            lambda: tree.query(data, 5, p=2.5, workers=3),
            lambda: tree.query_self(40, p=2.5, workers=2),
            lambda: tree.query_within(data, 1, p=2.5),
            lambda: tree.query_pairs(1, p=2.5),
            lambda: tree.sparse_distance_matrix(tree, 0.5, p=2.5, output_type="dict"),
            lambda: tree.count_neighbors(tree, [1, 2], p=2.5),
            lambda: tree.count_neighbors(tree, 1, p=2.5, workers=2),
            lambda: tree.query_pairs(1, p=2.5, workers=2),
            lambda: [KDTree(data).n for _ in range(10**6)],
            lambda: [KDTree(data, workers=2).n for _ in range(10**6)],
        ):
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.08)
                search()
            except KeyboardInterrupt:
                assert np.array_equal(tree.query(data[:2], 3), expected)
            else:
                raise AssertionError("the search finished")
    """)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and setitimer")
def test_an_estimator_on_threads_survives_ctrl_c_and_a_fork():
    assert_succeeds("""
        import os, signal, sys
        sys.modules["sklearn"] = None  # slow to import
        from fastkd import KNeighborsClassifier
        data = rng.random((100_000, 24), np.float32)
        model = KNeighborsClassifier(p=2.5, n_jobs=2).fit(data, data[:, 0] > 0.5)
        expected = model.predict(data[:8])
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            model.predict(np.broadcast_to(data[0] + 1, (10**8, 24)))
            raise AssertionError("the search finished")
        except KeyboardInterrupt:
            pass
        if (child := os.fork()) == 0:
            os._exit(not np.array_equal(model.predict(data[:8]), expected))
        assert os.waitpid(child, 0)[1] == 0
    """)


def test_a_small_stack_suffices_for_powers_of_two_along_each_axis():
    assert_succeeds("""
        import threading
        from concurrent.futures import ThreadPoolExecutor
        data = np.concatenate([2.0 ** power * np.eye(24) for power in range(-500, 500)])
        def search():
            tree = KDTree(data)
            assert tree.query(data[::500], 40)[1][:, 0].tolist() == list(range(0, len(data), 500))
            assert len(tree.query_ball_point(np.zeros(24), np.inf)) == len(data)
            assert KDTree(np.eye(20, 40_000)).query(np.eye(1, 40_000, 7), 2)[1].tolist() == [[7, 0]]
        threading.stack_size(256 * 1024)
        ThreadPoolExecutor(1).submit(search).result()
    """)


LIMIT_MEMORY = """
        import os, resource
        statm = os.open("/proc/self/statm", os.O_RDONLY)
        def allow(extra):
            # A file object would need a buffer, for which there may be no memory left.
            used = int(os.pread(statm, 100, 0).split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (used + extra, resource.RLIM_INFINITY))
"""
needs_limits = pytest.mark.skipif(SANITIZED, reason="sanitizers abort at an address-space limit")


@linux_only
@needs_limits
def test_a_result_too_large_is_a_memory_error():
    assert_succeeds(f"""{LIMIT_MEMORY}
        data = rng.random((200_000, 2), np.float32)
        tree = KDTree(data)
        allow(2**27)
        for search in (
            lambda: tree.query(data, 10**6),
            lambda: tree.query(data[0], 2**40),
            lambda: tree.query_within(data, 2),
            lambda: tree.query_ball_point(data[:100], 2),
            lambda: tree.query_ball_tree(tree, 2),
            lambda: tree.query_pairs(2),
            lambda: tree.sparse_distance_matrix(tree, 2, output_type="dict"),
        ):
            try:
                search()
            except MemoryError:
                assert tree.query(data[5]) == (0, 5)
            else:
                raise AssertionError("the search finished")
        assert tree.count_neighbors(tree, 2) == 200_000**2
    """)


@linux_only
@needs_limits
def test_memory_may_run_out_at_any_step():
    assert_succeeds(f"""{LIMIT_MEMORY}
        data = rng.random((60_000, 3))
        tree = KDTree(data)
        searches = (
            lambda: KDTree(data).query(data[:9], 2),
            lambda: tree.query(data),
            lambda: tree.query(data[0], 50_000),
            lambda: tree.query_within(data[:1], 9),
            lambda: [KDTree(data[:2]).sparse_distance_matrix(tree, 0.5, output_type="ndarray")],
            lambda: tree.count_neighbors(tree, [0, 0.01], weights=data[:, 0]),
        )
        ballast = []
        for search in searches:
            expected, failures = search(), 0
            while True:
                # Memory that the allocator holds in reserve must go first.
                allow(0)
                try:
                    while True:
                        ballast.append(np.empty(2**13))
                except MemoryError:
                    allow(failures * 2**17)
                try:
                    answer = search()
                    break
                except MemoryError:
                    failures += 1
            allow(2**30)
            assert failures and all(map(np.array_equal, answer, expected))
    """)


@linux_only
@needs_limits
def test_counting_keeps_no_pairs():
    # The limit is on the whole process, so it holds for what C allocates too.
    assert_succeeds(f"""{LIMIT_MEMORY}
        data = rng.random((20_000, 2))
        tree = KDTree(data)
        allow(2**23)
        pairs = tree.count_neighbors(tree, 0.5)
        assert pairs > 20 * 2**23
        assert tree.count_neighbors(tree, [0.1, 0.5], weights=np.ones(len(data)))[1] == pairs
        assert tree.query_ball_point(data, 0.5, return_length=True).sum() == pairs
    """)


def test_too_many_rows_are_refused_before_they_are_read():
    with pytest.raises(ValueError, match=r"2,?147,?483,?647"):
        KDTree(np.broadcast_to(np.uint8(0), (2**31, 1000)))


@linux_only
def test_offsets_beyond_32_bits():
    # The files are holes but for their last rows, and only those are searched.
    def hollow(dtype):
        with tempfile.TemporaryFile() as file:
            return np.memmap(file, dtype, "w+", shape=(n, 40))

    n, rng = 2**27, np.random.default_rng(0)
    data, queries = rng.random((300, 40)), hollow(np.float32)
    queries[-20:] = rng.random((20, 40))
    distances, indices = hollow(np.float64), hollow(np.intp)
    question = _core.Question(Request(NEAREST, queries, 40), Answer(indices, distances))
    Tree(data)._search(question, queries, n - 20, n, lambda: None)
    assert queries.size > 2**32
    oracle.assert_same((distances[-20:], indices[-20:]), oracle.nearest(data, queries[-20:], 40))


def test_the_lazy_packages_need_no_import_of_their_own():
    assert_succeeds("""
        import fastkd
        assert fastkd.neighbors.BallTree([[0], [5]]).query([[4]])[1] == 1
        assert fastkd.methods.ReliefF is fastkd.ReliefF
    """)


def test_search_imports_no_other_package():
    assert_succeeds("""
        import pickle, sys
        tree = pickle.loads(pickle.dumps(KDTree([[0], [1]])))
        assert tree.query([1]) == (0, 1) and tree.query_pairs(1) == {(0, 1)}
        assert not {"scipy", "sklearn", "pandas", "dask", "tqdm"} & sys.modules.keys()
        assert "fastkd._index.metrics" not in sys.modules  # which only the estimators need
    """)


@pytest.mark.parametrize("name", ["portable", "avx2", "neon", "sse9"])
def test_forcing_an_instruction_set(name):
    done = python("import fastkd; fastkd.show_config()", prelude="", FASTKD_ISA=name)
    if name in _core.supported_isas():
        assert name in done.stdout
    else:
        assert done.returncode == 1
        message = done.stderr.splitlines()[-1]
        assert all(word in message for word in ("FASTKD_ISA", name, "portable"))
