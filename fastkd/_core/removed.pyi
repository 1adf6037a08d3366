from typing import final

from fastkd._input.arrays import Bools

@final
class Reading:
    @property
    def flags(self) -> Bools: ...

@final
class Removed:
    @property
    def count(self) -> int: ...
    def read(self) -> Reading: ...
