"""Builds the extension modules. Everything else is in pyproject.toml."""

import os
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from glob import glob

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")

# A fused multiply-add would change the last bits of distances from one platform to the next.
if sys.platform == "win32":
    FLAGS = ["/std:c11", "/fp:precise"]
else:
    FLAGS = [
        "-std=c11",
        "-O2",
        "-g0",
        "-ffp-contract=off",
        "-fno-math-errno",
        "-fvisibility=hidden",
    ]


class ParallelBuild(build_ext):
    """Compiles one module's files side by side. Setuptools does that only for whole modules."""

    def build_extensions(self) -> None:
        compile_files = self.compiler.compile
        compile_files([])  # MSVC sets itself up on first use, which two threads must not do
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            self.compiler.compile = lambda files, **options: list(
                pool.map(lambda file: compile_files([file], **options)[0], files)
            )
            self.parallel = True
            super().build_extensions()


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
        compiler_directives={
            "language_level": 3,
            "freethreading_compatible": True,
            "auto_pickle": False,
        },
    ),
    cmdclass={"build_ext": ParallelBuild},
    options={"bdist_wheel": {"py_limited_api": "cp311"}} if STABLE_ABI else {},
)
