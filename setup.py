"""Builds the extension modules. Everything else is in pyproject.toml.

Every ``fastkd/_core/NAME.pyx`` is a module. If there is a folder ``csrc/NAME``, that module alone
links it, along with the small folders that all kernels share.
"""

import hashlib
import os
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from glob import glob
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")
SHARED_FOLDERS = ["base", "collect", "metric"]

# These follow the user's flags, and so override them. A fused multiply-add would change the last
# bits of distances from one platform to the next.
MSVC_FLAGS = ["/std:c11", "/fp:precise"]
GCC_FLAGS = [
    "-std=c11",
    "-O2",
    "-g0",
    "-fno-fast-math",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fvisibility=hidden",
]
# Linking with -Ofast or either option that these cancel adds code that makes the whole process
# flush denormals to zero on import.
GCC_LINK_FLAGS = ["-O2", "-fno-fast-math", "-fno-unsafe-math-optimizations"]


def c_files(module: str) -> list[str]:
    """The C that a module links."""
    if module == "call":
        folders = ["base"]
    else:
        folders = [module, *SHARED_FOLDERS] if Path("csrc", module).is_dir() else []
    return [file for folder in folders for file in sorted(glob(f"csrc/{folder}/*.c"))]


class Build(build_ext):
    """Compiles each C file once, and side by side. Setuptools would do neither."""

    def build_extensions(self) -> None:
        is_msvc = self.compiler.compiler_type == "msvc"
        flags, link_flags = (MSVC_FLAGS, []) if is_msvc else (GCC_FLAGS, GCC_LINK_FLAGS)

        def compile_file(file: str) -> str:
            return self.compiler.compile(
                [file], self.build_temp, include_dirs=["csrc"], extra_postargs=flags
            )[0]

        linked = [c_files(module.name.rpartition(".")[2]) for module in self.extensions]
        files = sorted({file for files in linked for file in files})
        self.compiler.compile([])  # MSVC sets itself up on first use, which two threads must not do
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            objects = dict(zip(files, pool.map(compile_file, files)))
        for module, files in zip(self.extensions, linked):
            module.extra_objects = [objects[file] for file in files]
            module.extra_compile_args = flags
            module.extra_link_args = link_flags
        self.parallel = True
        super().build_extensions()


def layout_sources() -> list[str]:
    """Every file that could have a say in what a saved index's layout means."""
    patterns = ["csrc/**/*.[ch]", "fastkd/_core/*.p[xy][dx]", "fastkd/_index/**/*.py"]
    return sorted(file.as_posix() for pattern in patterns for file in Path().glob(pattern))


def source_hash() -> str:
    """Saved layouts serve only builds with the same hash, so there is no version to forget."""
    text = "".join(Path(file).read_text("utf-8") for file in layout_sources())
    return f"0x{hashlib.sha256(text.encode()).hexdigest()[:16]}ULL"


def extension(source: Path) -> Extension:
    macros = [("Py_LIMITED_API", "0x030B0000")] if STABLE_ABI else []
    depends = [*glob("csrc/**/*.h", recursive=True), *c_files(source.stem)]
    if source.stem == "signature":
        macros, depends = [*macros, ("KD_SOURCE_HASH", source_hash())], layout_sources()
    return Extension(
        f"fastkd._core.{source.stem}",
        [source.as_posix()],
        include_dirs=["csrc"],
        depends=depends,
        define_macros=macros,
        py_limited_api=STABLE_ABI,
    )


setup(
    ext_modules=cythonize(
        [extension(source) for source in sorted(Path("fastkd/_core").glob("*.pyx"))],
        build_dir="build/cython",
        compiler_directives={
            "language_level": 3,
            "freethreading_compatible": True,
            "auto_pickle": False,
        },
    ),
    cmdclass={"build_ext": Build},
    options={"bdist_wheel": {"py_limited_api": "cp311"}} if STABLE_ABI else {},
)
