"""The ladder's solutions. Each is written once, in ``data/ladder``, and is both shown and run.

Solutions share helpers. A listing has the helpers' text in place of the line that imports them, so
that it can be pasted into one cell.
"""

import linecache
import re
from typing import Any

from ascendviz.resources import folder

_IMPORT = {".py": r"^from (\w+) import .*\n", ".cpp": r'^#include "(\w+)\.h"\n'}
_HELPERS = {".py": ".py", ".cpp": ".h"}


def listing(name: str, suffix: str) -> str:
    """The whole solution of a rung, in the language of `suffix`: ``.py`` or ``.cpp``."""
    parts: dict[str, str] = {}

    def gather(file: str) -> None:
        text = (folder("data") / "ladder" / file).read_text(encoding="utf-8")
        for helper in re.findall(_IMPORT[suffix], text, re.M):
            if helper != "ascendviz":
                gather(helper + _HELPERS[suffix])
        parts[file] = re.sub(_IMPORT[suffix], "", text, flags=re.M).strip()

    gather(name + suffix)
    if suffix == ".cpp":
        return "\n\n".join(parts.values()) + "\n"
    body, imports = "\n\n\n".join(parts.values()), r"^from ascendviz\..*\n+"
    heading = ["from ascendviz import asc", *map(str.strip, re.findall(imports, body, re.M))]
    return "\n".join(heading) + "\n\n\n" + re.sub(imports, "", body, flags=re.M) + "\n"


def answer_in(source: str, name: str) -> tuple[Any, Any]:
    """The kernel and the tiling function that a Python listing defines."""
    file = f"<solution of {name}>"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    names: dict[str, Any] = {}
    exec(compile(source, file, "exec"), names)
    return names[name], names[f"{name}_tiling"]
