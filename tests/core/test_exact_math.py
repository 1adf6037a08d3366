"""The kernels refuse to compile under options that would make them inexact."""

import shutil
import subprocess
from pathlib import Path

import pytest

HEADER = Path(__file__).parents[2] / "csrc" / "base" / "compiler.h"
pytestmark = pytest.mark.skipif(
    not (HEADER.exists() and shutil.which("cc")), reason="needs the sources and a C compiler"
)


def complaints(*options):
    command = ["cc", "-std=c11", f"-I{HEADER.parents[1]}", "-fsyntax-only", *options, HEADER]
    return subprocess.run(command, capture_output=True, text=True).stderr


@pytest.mark.parametrize("option", ["-ffast-math", "-Ofast", "-ffinite-math-only"])
def test_fast_math_stops_the_build_unless_it_is_cancelled(option):
    assert "wrong answers" in complaints(option)
    assert "wrong answers" not in complaints(option, "-O2", "-fno-fast-math")
