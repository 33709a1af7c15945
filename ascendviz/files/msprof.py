"""Reading the traces that ``msprof op simulator`` writes.

There are two forms. In the merged file, an event's `pid` is a core's name and its `tid` a pipe's.
In one core's file, `pid` is a number that stands for a pipe, and only the path names the core.
"""

import math
import re
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np

from ascendviz.files.trace import BAR, Kind, Lane, Trace
from ascendviz.model.record import NONE, Role

#: msprof's lanes, in the order in which data flows, and our names for them. Others keep their own.
PIPE_OF = {
    "SCALAR": "S",
    "SCALARLDST": "S",
    "MTE2": "MTE2",
    "MTE1": "MTE1",
    "CUBE": "M",
    "VECTOR": "V",
    "FIXP": "FIX",
    "MTE3": "MTE3",
}
#: In one core's file, unless the file names the lane itself.
LANE_OF_PID = {
    10: "SCALAR",
    20: "SCALARLDST",
    30: "VECTOR",
    40: "CUBE",
    50: "MTE1",
    60: "MTE2",
    70: "MTE3",
    80: "FIXP",
    90: "FLOWCTRL",
    100: "ALL",
    110: "CACHEMISS",
    120: "USERMARK",
}
ROLE_OF = {
    "SET_FLAG": Role.SET,
    "set_event": Role.SET,
    "WAIT_FLAG": Role.WAIT,
    "wait_event": Role.WAIT,
    "BAR": Role.BARRIER,
}
NOT_INSTRUCTIONS = ("cache_time", "ccu_time")
_CORE_NAME = re.compile(r"core\d+\.[a-z]+core\d+")
Event = dict[str, Any]


class _Instruction(NamedTuple):
    start_us: float
    end_us: float
    lane: Lane
    kind: Kind


def files_in(folder: Path) -> list[Path]:
    """The merged trace of the one profile in `folder`, or else the traces of its cores."""
    found = sorted(folder.rglob("trace.json"))
    per_core = [file for file in found if _CORE_NAME.fullmatch(file.parent.name)]
    merged = [file for file in found if file not in per_core]
    profiles = {file.parent for file in merged} | {file.parent.parent for file in per_core}
    if len(profiles) != 1:
        listed = "".join(f"\n  {profile}" for profile in sorted(profiles))
        raise ValueError(
            f"{folder} holds {len(profiles)} profiles with a trace.json, not one.{listed}"
        )
    return merged or per_core


def trace_from(title: str, events: Mapping[Path, list[Event]]) -> Trace:
    """One trace from the events of some files."""
    instructions = [each for file in events for each in _instructions(file, events[file])]
    instructions.sort(key=lambda each: (each.start_us, each.end_us))
    lanes = sorted({each.lane for each in instructions}, key=_lane_order)
    kinds = list(dict.fromkeys(each.kind for each in instructions))
    lane_number = {lane: number for number, lane in enumerate(lanes)}
    kind_number = {kind: number for number, kind in enumerate(kinds)}

    bars = np.zeros(len(instructions), BAR)
    bars["lane"] = [lane_number[each.lane] for each in instructions]
    bars["kind"] = [kind_number[each.kind] for each in instructions]
    bars["match"] = _matches(instructions)
    bars["start"] = [each.start_us for each in instructions]
    bars["end"] = bars["ready"] = [each.end_us for each in instructions]
    return Trace(title, lanes, kinds, bars, is_estimate=False)


def _instructions(file: Path, events: list[Event]) -> Iterator[_Instruction]:
    """An instruction is one event of phase X, or a pair of phases B (begin) and E (end)."""
    named = {e["pid"]: e["args"]["name"] for e in events if e.get("name") == "process_name"}
    lane_names = LANE_OF_PID | named
    ends = {_pair_key(e): _time(file, e, "ts") for e in events if e["ph"] == "E"}
    in_path = _CORE_NAME.search(file.name) or _CORE_NAME.search(file.parent.name)
    own_core = in_path[0] if in_path else "core"
    for event in events:
        if event["ph"] not in ("X", "B") or event["name"] in NOT_INSTRUCTIONS:
            continue
        start, pid = _time(file, event, "ts"), event["pid"]
        if event["ph"] == "X":
            end = start + _time(file, event, "dur")
        else:
            end = ends.get(_pair_key(event), start)
        if not -math.inf < start <= end < math.inf:
            raise ValueError(f"In {file}, {event['name']} runs from {start} to {end}.")
        if isinstance(pid, str):
            core, lane = pid, str(event["tid"])
        else:
            core, lane = own_core, str(lane_names.get(pid, pid))
        yield _Instruction(start, end, (core, PIPE_OF.get(lane, lane)), _kind(file, event))


def _time(file: Path, event: Event, field: str) -> float:
    time = event[field]
    if not isinstance(time, int | float):
        raise ValueError(f"In {file}, {event['name']} has {field} {time!r}, which is no number.")
    return time


def _pair_key(event: Event) -> Hashable:
    return event["pid"], event["tid"], event["name"], event.get("id")


def _kind(file: Path, event: Event) -> Kind:
    name, args = str(event["name"]), event.get("args") or {}
    innermost_call = str(args.get("code") or "").partition("\n")[0]
    return Kind(
        name,
        ROLE_OF.get(name, Role.WORK),
        label=name,
        # Only the file's name, since its folder often has the user's name in it.
        source=PureWindowsPath(innermost_call).name,
        detail=str(args.get("detail") or ""),
        size_bytes=_size_bytes(file, name, args.get("process_bytes")),
    )


def _size_bytes(file: Path, name: str, given: Any) -> int:
    """msprof writes a size as text, but a file that another program has saved may have 256.0."""
    if given in (None, "", "NA"):
        return 0
    with suppress(ValueError):
        if (size := float(given)).is_integer():
            return max(int(size), 0)  # 0 means that the size is not known
    raise ValueError(f"In {file}, {name} has process_bytes {given!r}, which is no whole number.")


def _lane_order(lane: Lane) -> tuple[list[int | str], int, str]:
    """By core, with core2 before core10, and then by pipe as data flows."""
    core, pipe = lane
    # Splitting puts text at the even places and digits at the odd ones.
    parts = [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", core))]
    return parts, [*PIPE_OF.values(), pipe].index(pipe), pipe


def _matches(instructions: list[_Instruction]) -> list[int]:
    """For each wait, its set. On one core, the n-th wait for a flag matches its n-th set."""
    sets: dict[tuple[str, str], deque[int]] = defaultdict(deque)
    waits = []
    for number, instruction in enumerate(instructions):
        core, _ = instruction.lane
        flag = core, instruction.kind.detail
        if instruction.kind.role == Role.SET:
            sets[flag].append(number)
        elif instruction.kind.role == Role.WAIT:
            waits.append((number, flag))
    matches = [NONE] * len(instructions)
    for number, flag in waits:
        if sets[flag]:
            matches[number] = sets[flag].popleft()
    return matches
