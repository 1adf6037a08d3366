"""Loading the kernels, and choosing their instruction set."""

import os
import platform

import numpy as np

from fastkd import _core

__version__ = "0.2.0"

try:
    _core.use_isa(os.environ.get("FASTKD_ISA") or _core.supported_isas()[-1])
except ValueError as error:
    raise ImportError(f"FASTKD_ISA cannot be honoured: {error}") from None


def show_config() -> None:
    """Print fastkd's version, the instruction set in use, and the platform.

    Examples
    --------
    >>> import fastkd
    >>> fastkd.show_config()
    fastkd ...
    instruction set: ...
    """
    print(f"fastkd {__version__}")
    print(f"instruction set: {_core.isa_in_use()} (available: {', '.join(_core.supported_isas())})")
    print(f"Python {platform.python_version()}, NumPy {np.__version__}, {platform.machine()}")
