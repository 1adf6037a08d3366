"""The binding: take buffers, release the GIL, call C, and turn a status into an exception.

Each module links the folder of ``csrc`` that has its name, if there is one. Those that are not
imported here serve only the estimators, which import them when they load.
"""

from importlib.util import find_spec

if find_spec("fastkd._core.call") is None:
    raise ImportError(
        "fastkd's compiled kernels are missing, so this is probably a source checkout. Build them "
        "with `python -m pip install -e .` in the checkout, or leave its directory to import an "
        "installed fastkd."
    )

from fastkd._core.bits import BitsCore
from fastkd._core.call import (
    MAX_ROWS,
    flush_denormals,
    isa_in_use,
    keep_denormals,
    restore_float_mode,
    supported_isas,
    use_isa,
)
from fastkd._core.cells import CellsCore
from fastkd._core.errors import DistanceOverflowError, NotFiniteError, RowError
from fastkd._core.forest import SMALLEST_TREE, ForestCore
from fastkd._core.formula import FormulaCore
from fastkd._core.join import Counting, Listing, row_lists
from fastkd._core.lists import as_ragged, in_order
from fastkd._core.merge import merge_into
from fastkd._core.part import Part
from fastkd._core.precomputed import select_from_graph, select_from_matrix
from fastkd._core.question import (
    BOX,
    COUNT,
    HAMMING,
    INNER,
    L1,
    L2,
    LINF,
    LIST,
    LP,
    NEAREST,
    QUADRATIC,
    Question,
)
from fastkd._core.scan import (
    BYTES,
    CODE_BLOCK,
    COMPONENT_SAMPLE,
    COMPONENT_STEP,
    FEWEST_AXES,
    FINE,
    MOST_AXES,
    MOST_LISTED,
    Screen,
    Shortlists,
    inspect_points,
    principal_components,
    scan,
    screen_needs,
)
from fastkd._core.shortcuts import (
    quick_add,
    quick_ball,
    quick_build,
    quick_lengths,
    quick_nearest,
    quick_query,
    quick_within,
)
from fastkd._core.signature import SOURCE_HASH
from fastkd._core.sparse import InvertedCore
from fastkd._core.transform import (
    CENTRED_UNIT,
    NO_DIRECTION,
    OUT_OF_RANGE,
    SPHERE,
    TINY,
    UNIT,
    UNNORMALISED,
    MapCore,
    RowsCore,
    column_sums,
)
from fastkd._core.tree import ROOT, TreeCore
