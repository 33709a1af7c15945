"""Traces as Chrome trace-event JSON: ours, for Perfetto, and those of ``msprof op simulator``."""

import json
import os
import re
from collections import defaultdict, deque
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from ascendviz.files.trace import BAR, Kind, Trace, trace_of
from ascendviz.model.record import NONE, Role
from ascendviz.model.run import Run

MOST_BYTES = 256 << 20
FORMAT = 1
# msprof's lanes, in the order in which data flows, and our names for them. Others keep their own.
PIPE_OF = {"SCALAR": "S", "SCALARLDST": "S", "MTE2": "MTE2", "MTE1": "MTE1", "CUBE": "M"}
PIPE_OF |= {"VECTOR": "V", "FIXP": "FIX", "MTE3": "MTE3"}
LANE_OF_PID = ["SCALAR", "SCALARLDST", "VECTOR", "CUBE", "MTE1", "MTE2", "MTE3", "FIXP"]
LANE_OF_PID += ["FLOWCTRL", "ALL", "CACHEMISS", "USERMARK"]
ROLE_OF = {"SET_FLAG": Role.SET, "WAIT_FLAG": Role.WAIT, "BAR": Role.BARRIER}
ROLE_OF |= {"set_event": Role.SET, "wait_event": Role.WAIT}
_CORE = re.compile(r"core\d+\.[a-z]+core\d+")


def save_trace(run: Run | Trace, path: str | os.PathLike[str]) -> None:
    """Write a run as JSON that Perfetto and `load_trace` read."""
    trace = run if isinstance(run, Trace) else trace_of(run)
    header = {"format": FORMAT, **{k: v for k, v in vars(trace).items() if k != "bars"}}
    with Path(path).open("w", encoding="utf-8") as file:
        file.write(f'{{"displayTimeUnit": "ns", "metadata": {json.dumps({"ascendviz": header})},\n')
        file.write('"traceEvents": [\n' + ",\n".join(map(json.dumps, _events(trace))) + "\n]}\n")


def _events(trace: Trace) -> Iterator[dict[str, Any]]:
    cores = {core: number + 1 for number, core in enumerate(trace.cores)}
    places = [
        {"pid": cores[core], "tid": len(cores) + 1 + n} for n, (core, _) in enumerate(trace.lanes)
    ]
    for place, (core, pipe) in zip(places, trace.lanes, strict=True):
        yield {"ph": "M", "name": "process_name", **place, "args": {"name": core}}
        yield {"ph": "M", "name": "thread_name", **place, "args": {"name": pipe}}
    # Whole nanoseconds, or rounding would make neighbouring bars overlap in Perfetto.
    starts, ends = (np.rint(trace.bars[name] * 1000).tolist() for name in ("start", "end"))
    sets = set(trace.bars["match"].tolist())
    for number, (bar, start, end) in enumerate(zip(trace.bars.tolist(), starts, ends, strict=True)):
        lane, kind, match = bar[0], trace.kinds[bar[1]], bar[2]
        args = {"source": kind.source, "detail": kind.detail, "bytes": kind.size_bytes, "bar": bar}
        event = {"ph": "X", "name": kind.name, "ts": start / 1000, "dur": (end - start) / 1000}
        if kind.role == Role.SET and number in sets:
            event |= {"bind_id": number + 1, "flow_out": True}
        elif match != NONE and trace.kinds[trace.bars["kind"][match]].role == Role.SET:
            # An arrow ends where its slice starts, so it gets one at the end of the wait.
            arrow = {"ts": end / 1000, "dur": 0, "bind_id": match + 1, "flow_in": True}
            yield {"ph": "X", "name": "flag", **places[lane], **arrow}
        yield event | places[lane] | {"args": args}


def load_trace(path: str | os.PathLike[str]) -> Trace:
    """Read a saved run, or an msprof trace: a merged file, a core's file, or their folder.

    The files may hold 256 MiB in all.
    """
    path = Path(path)
    files = _files_in(path) if path.is_dir() else [path]
    if (size := sum(file.stat().st_size for file in files)) > MOST_BYTES:
        raise ValueError(
            f"{path} holds {size / 2**20:,.0f} MiB of trace, and the limit is {MOST_BYTES >> 20}. "
            f"Load one core's trace.json."
        )
    documents = {file: _document(file) for file in files}
    try:
        if header := documents[files[0]].get("metadata", {}).get("ascendviz"):
            return _saved_run(header, documents[files[0]]["traceEvents"])
        rows = [row for file, document in documents.items() for row in _msprof_rows(file, document)]
    except (KeyError, TypeError, AttributeError, IndexError) as error:
        raise ValueError(f"{path} has a damaged event: {type(error).__name__}: {error}.") from None
    if not rows:
        raise ValueError(f"{path} has no instructions in it.")
    return _from_rows(path.name, rows)


def _files_in(folder: Path) -> list[Path]:
    found = sorted(folder.rglob("trace.json"))
    places = {f.parent.parent if _CORE.fullmatch(f.parent.name) else f.parent for f in found}
    if len(places) != 1:
        listed = "".join(f"\n  {place}" for place in sorted(places))
        raise ValueError(
            f"{folder} holds {len(places)} profiles with a trace.json, not one.{listed}"
        )
    return [file for file in found if not _CORE.fullmatch(file.parent.name)] or found


def _document(file: Path) -> dict[str, Any]:
    try:
        document = json.loads(file.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{file} is not JSON, or has been cut short: {error}.") from None
    if isinstance(document, list):
        raise ValueError(
            f"{file} is a bare list of events, as PyTorch's profiler writes. It has no pipes; "
            f"use the trace.json of `msprof op simulator`."
        )
    if not isinstance(document, dict) or "traceEvents" not in document:
        raise ValueError(f"{file} has no traceEvents, so it is not a trace.")
    if (
        document.get("profilingType") != "op"
        and "ascendviz" not in str(document.get("metadata"))[:99]
    ):
        raise ValueError(
            f"{file} is a trace, but from neither `msprof op simulator` nor ascendviz."
        )
    return document


def _saved_run(header: dict[str, Any], events: list[dict[str, Any]]) -> Trace:
    if header["format"] != FORMAT:
        raise ValueError(f"This trace has format {header['format']}. Upgrade ascendviz to read it.")
    bars = np.array([tuple(e["args"]["bar"]) for e in events if "bar" in e.get("args", {})], BAR)
    lanes = [(core, pipe) for core, pipe in header["lanes"]]
    kinds = [Kind(name, Role(role), *rest) for name, role, *rest in header["kinds"]]
    for name, count in ("lane", len(lanes)), ("kind", len(kinds)), ("match", len(bars)):
        if bars[name].max(initial=NONE) >= count:
            raise IndexError(f"no such {name}")
    return Trace(
        header["title"], lanes, kinds, bars, header["is_estimate"], tuple(header["arrivals"])
    )


Row = tuple[float, float, tuple[str, str], Kind]  # start, end, lane and kind


def _msprof_rows(file: Path, document: dict[str, Any]) -> Iterator[Row]:
    events = document["traceEvents"]
    lanes = {10 * (number + 1): name for number, name in enumerate(LANE_OF_PID)}
    lanes |= {e["pid"]: e["args"]["name"] for e in events if e.get("name") == "process_name"}
    ends = {(e["pid"], e["tid"], e["name"], e.get("id")): e["ts"] for e in events if e["ph"] == "E"}
    named = _CORE.search(file.name) or _CORE.search(file.parent.name)
    for event in events:
        if event["ph"] not in ("X", "B") or event["name"] in ("cache_time", "ccu_time"):
            continue
        pid, name, args = event["pid"], str(event["name"]), event.get("args", {})
        if isinstance(pid, str):  # a merged file
            core, lane = pid, str(event["tid"])
        else:
            core, lane = named[0] if named else "core", str(lanes.get(pid, pid))
        end = ends.get((pid, event["tid"], name, event.get("id")), event["ts"])
        end = event["ts"] + event["dur"] if event["ph"] == "X" else end
        if not -np.inf < event["ts"] <= end < np.inf:
            raise ValueError(f"In {file}, {name} runs from {event['ts']} to {end}.")
        source = PureWindowsPath(
            str(args.get("code", "")).partition("\n")[0]
        ).name  # no home folder
        size = int(
            str(args.get("process_bytes")) if str(args.get("process_bytes")).isdigit() else 0
        )
        kind = Kind(
            name, ROLE_OF.get(name, Role.WORK), name, source, str(args.get("detail", "")), size
        )
        yield event["ts"], end, (core, PIPE_OF.get(lane, lane)), kind


def _from_rows(title: str, rows: list[Row]) -> Trace:
    def place(lane: tuple[str, str]) -> tuple[Any, ...]:
        known = [*PIPE_OF.values(), lane[1]]
        return re.sub(r"\d+", lambda n: n[0].zfill(9), lane[0]), known.index(lane[1]), lane[1]

    rows.sort(key=lambda row: row[:2])
    lanes = {
        lane: number for number, lane in enumerate(sorted({row[2] for row in rows}, key=place))
    }
    kinds = {kind: number for number, kind in enumerate(dict.fromkeys(row[3] for row in rows))}
    bars = np.array(
        [(lanes[lane], kinds[kind], NONE, 0, a, b, b) for a, b, lane, kind in rows], BAR
    )
    sets: dict[tuple[str, str], deque[int]] = defaultdict(deque)
    for role in Role.SET, Role.WAIT:  # the n-th wait matches the n-th set with the same detail
        for number, (_, _, (core, _), kind) in enumerate(rows):
            if kind.role == role == Role.SET:
                sets[core, kind.detail].append(number)
            elif kind.role == role and sets[core, kind.detail]:
                bars["match"][number] = sets[core, kind.detail].popleft()
    return Trace(title, list(lanes), list(kinds), bars, is_estimate=False)
