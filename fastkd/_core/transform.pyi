from typing import final

from fastkd._input.arrays import Array, Floats, Points

UNNORMALISED: int
UNIT: int
CENTRED_UNIT: int
SPHERE: int
OUT_OF_RANGE: int
NO_DIRECTION: int
TINY: int

@final
class MapCore:
    image_dims: int
    n_scales: int
    is_identity: bool
    def __new__(
        cls,
        dims: int,
        divisors: Floats | None = None,
        centre: Floats | None = None,
        factors: Floats | None = None,
        matrix: Floats | None = None,
        normalisation: int = ...,
    ) -> MapCore: ...
    def to_unit_length(self) -> MapCore: ...
    def of_columns(self, columns: Array) -> MapCore: ...
    def apply(self, points: Points, images: Floats, flags: Array) -> int: ...
    def find_scales(self, points: Array, scales: Floats, flags: Array) -> int: ...

@final
class RowsCore:
    points: Array
    map: MapCore | None
    scales: Floats | None
    places: Array | None
    shape: tuple[int, int]
    has_tiny: bool
    def __new__(
        cls,
        points: Array,
        map: MapCore | None = None,
        scales: Floats | None = None,
        has_tiny: bool = False,
    ) -> RowsCore: ...
    def view(self, rows: Array) -> RowsCore: ...
    def read(self, images: Floats) -> None: ...
    def lengths(self) -> Floats: ...

def column_sums(points: Points, centre: Floats) -> Floats: ...
