"""Every example in the docstrings, the README and the manual runs, and prints what it shows."""

import doctest
import importlib.util
import inspect
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import pytest

import fastkd

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]
PACKAGES = ["fastkd", "fastkd.spatial", "fastkd.neighbors", "fastkd.methods", "fastkd.accel"]
PACKAGES += ["fastkd.dask"] if importlib.util.find_spec("dask") else []
# The summary starts on the first line, and an extended summary and "See Also" are optional.
MATTERS_OF_TASTE = {"GL01", "ES01", "SA01"}
OPTIONAL = {"dask", "imblearn", "matplotlib", "pandas", "polars", "scipy", "sklearn", "tqdm"}
OPTIONAL |= {"scanpy", "umap"}


def check(examples):
    """Run doctests. From the first that needs an absent optional package, they are skipped."""
    for test in examples:
        report = []
        runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
        failed = runner.run(test, out=report.append).failed
        for package in re.findall(r"No module named '(\w+)'", "".join(report[:1])):
            if package in OPTIONAL:
                pytest.skip(f"needs {package}")
        assert not failed, "".join(report)


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    """Examples may write files and draw plots."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")


def public_objects():
    """Each public name, and each method that fastkd itself gives a public class, by its path."""
    found = {}
    for package in PACKAGES:
        for name in importlib.import_module(package).__all__:
            value = getattr(sys.modules[package], name)
            found.setdefault(value, f"{package}.{name}")
            for method, function in inspect.getmembers(value, inspect.isfunction):
                if not method.startswith("_") and function.__module__.startswith("fastkd."):
                    found.setdefault(inspect.unwrap(function), f"{package}.{name}.{method}")
    return list(found.values())


@pytest.mark.parametrize("path", public_objects())
def test_a_docstring_has_an_example_that_runs(path):
    text = inspect.getdoc(pkgutil.resolve_name(path))
    examples = doctest.DocTestParser().get_doctest(text, {}, path, None, 0)
    assert examples.examples or pkgutil.resolve_name(path).__module__.startswith("fastkd._compat")
    check([examples])


@pytest.mark.parametrize("path", public_objects())
def test_a_docstring_is_whole(path):
    validation = pytest.importorskip("numpydoc.validate")
    errors = validation.validate(path)["errors"]
    assert [error for error in errors if error[0] not in MATTERS_OF_TASTE] == []
    assert "$" not in inspect.getdoc(pkgutil.resolve_name(path))
    assert all(
        len(str(p)) < 120 for p in inspect.signature(pkgutil.resolve_name(path)).parameters.values()
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_pages(page):
    # A blank line in place of each fence ends the expected output there.
    text = re.sub(r"^ *```.*$", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE)
    check([doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)])


def test_the_index_lists_every_public_name():
    words = set(re.findall(r"\w+", (ROOT / "docs" / "api.md").read_text(encoding="utf-8")))
    names = {path.rpartition(".")[2] for path in public_objects()}
    assert names - words <= {"get_params", "set_params"}


def test_the_example_classifies_well():
    script = ROOT / "examples" / "classify.py"
    code = f"import runpy; runpy.run_path({str(script)!r}, run_name='__main__')"
    beside_package = Path(fastkd.__file__).parents[1]
    output = subprocess.check_output([sys.executable, "-c", code], cwd=beside_package, text=True)
    irises, generated = map(float, re.findall(r"accuracy ([\d.]+)%", output))
    assert irises > 90
    assert generated > 98
    assert 20 < int(re.search(r"(\d+)% are petals", output)[1]) < 28
