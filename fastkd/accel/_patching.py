"""Changes to other libraries that can be undone, and can wait until a library is imported."""

import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from importlib import import_module
from importlib.machinery import ModuleSpec
from typing import Any


def replace(undo: ExitStack, owner: Any, name: str, value: object) -> None:
    """Set an attribute of a class or module, until ``undo`` is closed."""
    if name in vars(owner):
        undo.callback(setattr, owner, name, vars(owner)[name])
    else:
        undo.callback(delattr, owner, name)
    setattr(owner, name, value)


def insert_base(undo: ExitStack, kind: type, base: type) -> None:
    """Put the methods of ``base`` before those that ``kind`` inherits, until ``undo`` is closed."""
    undo.callback(setattr, kind, "__bases__", kind.__bases__)
    kind.__bases__ = (base, *kind.__bases__)


def after_import(undo: ExitStack, actions: Mapping[str, Callable[[], None]]) -> None:
    """Call each module's action once it is imported, which may be now.

    Importing the libraries here would cost a second, in programs that may never use them.
    """
    watcher = _ImportWatcher({name: actions[name] for name in actions if name not in sys.modules})
    imported = [name for name in actions if name not in watcher.actions]
    sys.meta_path.insert(0, watcher)
    undo.callback(watcher.stop)
    for name in imported:
        if sys.modules[name] is not None:  # which is how a program forbids a module
            import_module(name)  # waits, if another thread is still importing it
            actions[name]()


class _ImportWatcher:
    """A finder for ``sys.meta_path``, which leaves the finding to the others."""

    def __init__(self, actions: dict[str, Callable[[], None]]) -> None:
        self.actions = actions

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name in self.actions:
            for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
                if (spec := finder.find_spec(name, path, target)) and spec.loader:
                    spec.loader = _LoaderWithAction(spec.loader, self.actions)  # type: ignore[assignment]
                    return spec
        return None

    def stop(self) -> None:
        self.actions.clear()
        if self in sys.meta_path:
            sys.meta_path.remove(self)


class _LoaderWithAction:
    """Stands for a module's loader until the module runs, and then calls its action."""

    def __init__(self, loader: Any, actions: dict[str, Callable[[], None]]) -> None:
        self._loader, self._actions = loader, actions

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        if action := self._actions.pop(module.__name__, None):
            action()
