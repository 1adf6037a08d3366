"""Run another library's own tests, from its installed wheel, on fastkd's classes.

A suite is a module in this folder that defines

- ``TESTS``, the names of the peer's test modules, with spaces between them;
- optionally ``IRRELEVANT``, parts of the names of tests that would run none of fastkd's code;
- ``rebind()``, which puts fastkd's classes under the peer's public names before collection;
- ``EXCLUDED``, a dict from ``fnmatch`` patterns of test names (``Class::test[id]``) to a
  ``Reason`` each.

Excluded tests still run, and must fail in the way that their reason states. So the list can hide
neither a test that would pass nor a wrong answer.
To run a suite and see its counts: ``python tests/peers/plugin.py scipy_suite [pytest options]``.
"""

import importlib
import os
import subprocess
import sys
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import pytest


class Reason(NamedTuple):
    """Why a test fails, with the error that it must raise and a pattern in that error's message."""

    why: str
    raises: type[BaseException]
    message: str


def accepted(why):
    """The reason of a test that expects an error, which fastkd has no cause to raise."""
    return Reason(why, pytest.fail.Exception, "DID NOT RAISE")


class Exclusions:
    """The pytest plugin that marks a suite's excluded tests."""

    def __init__(self, reasons):
        self.reasons = reasons

    def pytest_collection_modifyitems(self, items):
        for item in items:
            name = item.nodeid.partition("::")[2]
            for pattern, reason in self.reasons.items():
                if fnmatchcase(name, pattern.replace("[", "[[]")):
                    raises = pytest.RaisesExc(reason.raises, match=reason.message)
                    item.add_marker(
                        pytest.mark.xfail(reason=reason.why, raises=raises, strict=True)
                    )


def run(suite_name, package, releases):
    """Run a suite in a process of its own, where rebinding harms no other test."""
    import fastkd

    version = pytest.importorskip(package).__version__
    if ".".join(version.split(".")[:2]) not in releases:
        pytest.skip(f"the list of exclusions was not made for {package} {version}")

    paths = [str(Path(fastkd.__file__).parents[1]), *filter(None, [os.getenv("PYTHONPATH")])]
    done = subprocess.run(
        [sys.executable, __file__, suite_name],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(paths)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout[-8000:] + done.stderr[-2000:]


def main(suite_name, *options):
    suite = importlib.import_module(suite_name)
    suite.rebind()
    # The peer's tests run under pytest's defaults, not under this project's settings.
    settings = ["-c", os.devnull, "-p", "no:cacheprovider", "-q", "--disable-warnings"]
    settings += ["-k", " and ".join(f"not {part}" for part in getattr(suite, "IRRELEVANT", ()))]
    return pytest.main(
        [*settings, "--pyargs", *suite.TESTS.split(), *options], [Exclusions(suite.EXCLUDED)]
    )


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
