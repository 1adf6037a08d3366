"""Which libraries are patched and when, and how joblib's worker processes come to do the same."""

import atexit
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial, wraps
from importlib import import_module
from typing import Any

from fastkd.accel import _deferred, _report
from fastkd.accel._patching import after_import, replace

#: The patches rest on private details. Add a release once ``tests/accel`` and the quick part of
#: ``tests/peers/accel_suite.py`` pass with it.
TESTED_RELEASES = {
    "scipy": ("1.14", "1.15", "1.16", "1.17", "1.18"),
    "sklearn": ("1.6", "1.7", "1.8", "1.9"),
}
#: For a module of another library, the modules here whose ``patch`` must follow its import.
_PATCHES = {
    "scipy.spatial": ("_scipy_trees",),
    "sklearn.neighbors": ("_sklearn_trees", "_sklearn_estimators"),
}

_lock = threading.RLock()
_undo: ExitStack | None = None


def install(verbose: bool = False) -> None:
    """Run the searches of scikit-learn's neighbours and of SciPy's kd-trees on fastkd.

    It works before or after those libraries are imported, and reaches the worker processes of
    joblib. The original code runs whatever fastkd would refuse, and any untested release.

    Parameters
    ----------
    verbose : bool, default=False
        Whether to say on standard error what runs where: at the first search of each kind, and in
        a table at the end. A second call can turn this on, and changes nothing else.

    Examples
    --------
    >>> import fastkd.accel
    >>> from scipy.interpolate import griddata
    >>> fastkd.accel.install()
    >>> griddata([[0, 0], [4, 4]], [10, 20], [[3, 3]], method="nearest")
    array([20.])
    >>> fastkd.accel.uninstall()
    """
    global _undo
    with _lock:
        if verbose:
            _report.start()
            atexit.register(_report.finish)
        if _undo is not None:
            return
        _undo = undo = ExitStack()
        replace(undo, _deferred, "is_installed", True)
        actions = {name: partial(_patch_if_tested, undo, name) for name in _PATCHES}
        after_import(undo, {**actions, "joblib": partial(_patch_joblib, undo)})


def uninstall() -> None:
    """Restore the original code, on which the objects that were made meanwhile keep working.

    Those that are still alive build the trees that they had put off, which takes as long as it
    would have taken at first.

    Examples
    --------
    >>> import fastkd.accel
    >>> from scipy.spatial import KDTree
    >>> fastkd.accel.install()
    >>> tree = KDTree([[0, 0], [3, 4]])
    >>> fastkd.accel.uninstall()
    >>> tree.query([3, 3])[0]
    1.0
    """
    _restore()
    _report.finish()


def _restore() -> None:
    global _undo
    with _lock:
        if _undo is not None:
            _deferred.release_all()
            undo, _undo = _undo, None
            undo.close()


def _patch_if_tested(undo: ExitStack, module: str) -> None:
    library = module.partition(".")[0]
    version = sys.modules[library].__version__
    if ".".join(version.split(".")[:2]) not in TESTED_RELEASES[library]:
        _report.say(f"{module} runs on the original code: release {version} is untested")
        return
    for name in _PATCHES[module]:
        import_module(f"{__package__}.{name}").patch(undo)


def _patch_joblib(undo: ExitStack) -> None:
    backends = sys.modules["joblib.parallel"]
    for backend in (backends.LokyBackend, backends.MultiprocessingBackend):
        name = "submit" if hasattr(backend, "submit") else "apply_async"  # before joblib 1.5
        replace(undo, backend, name, _submitting_accelerated(getattr(backend, name)))


def _submitting_accelerated(original: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(original)
    def submit(self: Any, func: Callable[[], Any], *args: Any, **kwargs: Any) -> Any:
        task = partial(_run_accelerated, func, _report.is_verbose())
        return original(self, task, *args, **kwargs)

    return submit


def _run_accelerated(task: Callable[[], Any], verbose: bool) -> Any:
    """Run a task in a worker. Workers are reused, so the patches last only as long as the task."""
    if _undo is not None:  # a forked worker inherits them
        return task()
    (_report.start if verbose else _report.finish)()
    install()
    try:
        return task()
    finally:
        _restore()
