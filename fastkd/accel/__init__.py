"""Run the neighbour searches of scikit-learn and SciPy on fastkd, in code that cannot be edited.

Nothing else in fastkd imports this package, and importing it changes nothing.
"""

from fastkd.accel._install import install, uninstall

__all__ = ["install", "uninstall"]


def load_ipython_extension(shell: object) -> None:
    """What ``%load_ext fastkd.accel`` calls."""
    install()


def unload_ipython_extension(shell: object) -> None:
    """What ``%unload_ext fastkd.accel`` calls."""
    uninstall()
