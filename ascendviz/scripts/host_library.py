"""The stand-in for pyasc's ``asc.lib.host``. Its platform object is our `Chip`."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from ascendviz.asc.adv import host_tiling
from ascendviz.chip import Chip


def host_names(current_chip: Callable[[], Chip]) -> dict[str, Any]:
    """The module's names. A script may choose its chip after importing it."""
    return {name: getattr(host_tiling, name) for name in host_tiling.__all__} | {
        "PlatformAscendC": Chip,
        "PlatformAscendCManager": SimpleNamespace(get_instance=lambda *_: current_chip()),
        "get_ascendc_platform": current_chip,
    }
