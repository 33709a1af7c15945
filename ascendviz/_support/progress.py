"""One rule for progress: work shows it on stderr once it has taken two seconds."""

import os
from collections.abc import Iterable
from typing import Any

QUIET = "ASCENDVIZ_QUIET"  # set it to 1 where outputs are stored or compared


def progress_bar(
    name: str,
    unit: str,
    items: Iterable[Any] | None = None,
    total: int | None = None,
    shown: bool | None = None,
) -> Any:
    from tqdm import tqdm  # here, since it is slow to load

    shown = os.environ.get(QUIET) != "1" if shown is None else shown
    return tqdm(
        items,
        name,
        total,
        leave=False,
        unit=f" {unit}",
        unit_scale=items is None,
        delay=2,
        disable=not shown,
    )
