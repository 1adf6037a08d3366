"""Builds the extension modules. Everything else is in pyproject.toml."""

import sys
import sysconfig
from glob import glob

from Cython.Build import cythonize
from setuptools import Extension, setup

STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")

# A fused multiply-add would change the last bits of distances from one platform to the next.
if sys.platform == "win32":
    FLAGS = ["/std:c11", "/fp:precise"]
else:
    FLAGS = ["-std=c11", "-O2", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fvisibility=hidden"]


def extension(source: str, kernels: list[str], depends: list[str]) -> Extension:
    return Extension(
        source.removesuffix(".pyx").replace("\\", "/").replace("/", "."),
        [source, *sorted(kernels)],
        include_dirs=["csrc"],
        depends=depends,
        extra_compile_args=FLAGS,
        define_macros=[("Py_LIMITED_API", "0x030B0000")] if STABLE_ABI else [],
        py_limited_api=STABLE_ABI,
    )


core = extension(
    "fastkd/_core.pyx", glob("csrc/**/*.c", recursive=True), glob("csrc/**/*.h", recursive=True)
)
setup(
    ext_modules=cythonize(
        [core, *(extension(source, [], []) for source in glob("fastkd/learn/*.pyx"))],
        build_dir="build/cython",
        compiler_directives={"language_level": 3, "freethreading_compatible": True, "auto_pickle": False},
    ),
    options={"bdist_wheel": {"py_limited_api": "cp311"}} if STABLE_ABI else {},
)
