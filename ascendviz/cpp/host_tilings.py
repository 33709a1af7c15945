"""What a program's matmul_tiling objects ask for, through include/tiling/tiling_api.h."""

import ctypes

from ascendviz.asc.adv import TCubeTiling, host_tiling
from ascendviz.chip import Chip


class HostTilings:
    """The part of `program.Host` that keeps those objects. C++ knows each by its number."""

    def __init__(self, chip: Chip) -> None:
        self._chip = chip
        self._planners: list[host_tiling.MatmulApiTiling] = []

    def _serve_new_matmul_tiling(self, kind: str) -> int:
        self._planners.append(getattr(host_tiling, kind)(self._chip))
        return len(self._planners) - 1

    def _serve_matmul_tiling(self, number: int, index: int, method: str, *arguments: int) -> int:
        result = getattr(self._planners[number], method)(*arguments)
        return int(result[index] if isinstance(result, tuple) else result or 0)

    def _serve_get_matmul_tiling(self, number: int, address: int) -> int:
        tiling = TCubeTiling()
        status = self._planners[number].get_tiling(tiling)
        fields = [getattr(tiling, name) for name in TCubeTiling._fields]
        (ctypes.c_int32 * len(fields)).from_address(address)[:] = fields
        return status
