"""Every example in the docstrings, the README and the manual runs, and prints what it shows."""

import doctest
import importlib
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
MODULES = [module.name for module in pkgutil.walk_packages(fastkd.__path__, "fastkd.")]
OPTIONAL = {"dask", "imblearn", "matplotlib", "pandas", "polars", "scipy", "sklearn", "tqdm"}


def check(examples):
    """Run doctests. Those that need an optional package that is absent are skipped."""
    for test in examples:
        report = []
        runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
        failed = runner.run(test, out=report.append).failed
        for package in re.findall(r"No module named '(\w+)'", "".join(report)):
            if package in OPTIONAL:
                pytest.skip(f"needs {package}")
        assert not failed, "".join(report)


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    """Examples may write files and draw plots."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")


@pytest.mark.parametrize("name", ["fastkd", *MODULES])
def test_docstrings(name):
    if name == "fastkd.dask":
        pytest.importorskip("dask")
    check(doctest.DocTestFinder().find(importlib.import_module(name), globs={}))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_pages(page):
    # A blank line in place of each fence ends the expected output there.
    text = re.sub(r"^ *```.*$", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE)
    check([doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)])


@pytest.mark.parametrize("name", fastkd.__all__)
def test_the_reference_names_every_parameter_and_method(name):
    public = getattr(fastkd, name)
    methods = [method for method in dir(public) if not re.match("_|set_|get_metadata", method)]
    words = set(re.findall(r"\w+", (ROOT / "docs" / "api.md").read_text(encoding="utf-8")))
    assert not {name, *inspect.signature(public).parameters, *methods} - words


def test_the_example_classifies_well():
    script = ROOT / "examples" / "classify.py"
    code = f"import runpy; runpy.run_path({str(script)!r}, run_name='__main__')"
    beside_package = Path(fastkd.__file__).parents[1]
    output = subprocess.check_output([sys.executable, "-c", code], cwd=beside_package, text=True)
    irises, generated = map(float, re.findall(r"accuracy ([\d.]+)%", output))
    assert irises > 90
    assert generated > 98
