from typing import Any, final

from fastkd._input.arrays import Floats, Points

FLAT: int
UNIT: int
CENTRED_UNIT: int
SPHERE: int
OUT_OF_RANGE: int
IRREVERSIBLE: int

@final
class MapCore:
    image_dims: int
    def __new__(
        cls,
        dims: int,
        divisors: Floats | None,
        centre: Floats | None,
        factors: Floats | None,
        matrix: Floats | None,
        projection: int,
    ) -> MapCore: ...
    def apply(
        self,
        points: Points,
        images: Floats,
        flags: Any,
        reversibly: bool = False,
        anchors: Floats | None = None,
    ) -> int: ...
    def restore(self, images: Points, anchors: Floats | None, points: Points) -> None: ...

def column_sums(points: Points, centre: Floats) -> Floats: ...
