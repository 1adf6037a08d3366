"""Locks that let one thread at a time change a model. Readers take none."""

import os
import threading
import weakref

_locks: weakref.WeakSet[threading.Lock] = weakref.WeakSet()


def writers_lock() -> threading.Lock:
    """A lock that is free in a forked child, where the thread that held it does not exist.

    An update takes effect in one step, so the child has a whole model either way.
    """
    _locks.add(lock := threading.Lock())
    return lock


_lock_by_model: weakref.WeakValueDictionary[int, threading.Lock] = weakref.WeakValueDictionary()
_looking_up = writers_lock()


def lock_of(model: object) -> threading.Lock:
    """The lock of a model that keeps none itself. It exists while a thread holds or awaits it."""
    with _looking_up:
        return _lock_by_model.setdefault(id(model), threading.Lock())


def _release_all() -> None:
    _lock_by_model.clear()
    for lock in _locks:
        if lock.locked():
            lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_release_all)
