"""Turning ``fastkd.accel`` on and off: imports, the command line, workers and pickles."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fastkd.accel

neighbors = pytest.importorskip("sklearn.neighbors")
spatial = pytest.importorskip("scipy.spatial")
interpolate = pytest.importorskip("scipy.interpolate")

X = np.random.default_rng(0).random((100, 3))


def python(*arguments, cwd):
    paths = [str(Path(fastkd.__file__).parents[1]), *filter(None, [os.getenv("PYTHONPATH")])]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}
    return subprocess.run(
        [sys.executable, *arguments], cwd=cwd, env=environment, capture_output=True, text=True
    )


def test_uninstall_restores_everything():
    from joblib.parallel import LokyBackend, MultiprocessingBackend

    modules = [spatial, interpolate._ndgriddata, neighbors._base, neighbors._classification]
    classes = [value for module in modules for value in vars(module).values()]
    classes = [value for value in classes if isinstance(value, type)]
    classes += [LokyBackend, MultiprocessingBackend]

    def state():
        owners = [{name: id(value) for name, value in vars(x).items()} for x in modules + classes]
        return owners, [kind.__mro__ for kind in classes], list(sys.meta_path)

    before = state()
    for _ in range(2):
        fastkd.accel.install()
        fastkd.accel.install()
        assert state() != before
        fastkd.accel.uninstall()
        assert state() == before
        fastkd.accel.uninstall()


def test_an_untested_release_is_left_alone(monkeypatch, capsys):
    monkeypatch.setattr("sklearn.__version__", "9.0.0")
    fastkd.accel.install(verbose=True)
    neighbors.NearestNeighbors().fit(X).kneighbors()
    spatial.KDTree(X).query(X)
    assert capsys.readouterr().err.splitlines() == [
        "fastkd.accel: sklearn.neighbors runs on the original code: release 9.0.0 is untested",
        "fastkd.accel: scipy.KDTree.query ran on fastkd",
    ]


def test_the_ipython_extension():
    original = spatial.cKDTree
    fastkd.accel.load_ipython_extension(None)
    assert spatial.cKDTree is not original
    fastkd.accel.unload_ipython_extension(None)
    assert spatial.cKDTree is original


@pytest.mark.parametrize("program", [["folder/script.py"], ["-m", "folder.script"]])
def test_a_program_keeps_its_arguments_and_its_exit_status(tmp_path, program):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder" / "script.py").write_text(
        "import os, sys\n"
        "print(__name__, sys.argv, os.path.realpath(sys.path[0]), 'scipy' in sys.modules)\n"
        "sys.exit(3)\n"
    )
    command = [*program, "-v", "--", "-m", "a b", "--help"]
    done, expected = (python(*way, *command, cwd=tmp_path) for way in (["-m", "fastkd.accel"], []))
    assert (done.returncode, done.stdout, done.stderr) == (3, expected.stdout, "")


def test_a_missing_script(tmp_path):
    done = python("-m", "fastkd.accel", "absent.py", cwd=tmp_path)
    assert done.returncode == 2
    assert "cannot open 'absent.py'" in done.stderr


def test_libraries_that_are_imported_later_and_joblibs_workers(tmp_path):
    (tmp_path / "script.py").write_text(
        """
import fastkd.accel
from joblib import Parallel, delayed
from scipy.interpolate import griddata
from sklearn.neighbors import LocalOutlierFactor

def search():
    from scipy.spatial import KDTree
    tree = KDTree([[0], [1]])
    tree.query_pairs(1)
    return bool(vars(tree))

griddata([[0, 0], [1, 1]], [1, 2], [[0, 1]], method="nearest")
LocalOutlierFactor(1).fit([[0], [1], [3]])
print(Parallel(2)(delayed(search)() for _ in range(2)))
fastkd.accel.uninstall()
print(Parallel(2)(delayed(search)() for _ in range(2)))
"""
    )
    done = python("-m", "fastkd.accel", "-v", "script.py", cwd=tmp_path)
    assert done.stdout.splitlines() == ["[True, True]", "[False, False]"], done.stderr
    for search in ("KDTree.query", "LocalOutlierFactor.kneighbors", "KDTree.query_pairs"):
        assert f"{search} ran on fastkd" in done.stderr


class WithAttributes(spatial.KDTree):
    def __getstate__(self):
        return super().__getstate__(), vars(self)

    def __setstate__(self, state):
        super().__setstate__(state[0])
        vars(self).update(state[1])


@pytest.mark.parametrize("protocol", [2, pickle.HIGHEST_PROTOCOL])
def test_pickles_are_the_originals(protocol):
    def job():
        models = [
            neighbors.LocalOutlierFactor(algorithm=algorithm).fit(X)
            for algorithm in ("kd_tree", "ball_tree", "brute")
        ]
        trees = [spatial.KDTree(X), WithAttributes(X), interpolate.NearestNDInterpolator(X, X).tree]
        return pickle.dumps((models, trees), protocol)

    def answers(stored):
        models, trees = pickle.loads(stored)
        found = [model.kneighbors(X)[1] for model in models] + [tree.indices for tree in trees]
        return [type(tree) for tree in trees], [array.tolist() for array in found]

    expected = answers(job())
    fastkd.accel.install()
    stored = job()
    fastkd.accel.uninstall()
    assert b"fastkd" not in stored.replace(b"_fastkd_companion", b"")  # a key, which holds None
    assert answers(stored) == expected
