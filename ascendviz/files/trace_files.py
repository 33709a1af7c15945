"""Traces as Chrome trace-event JSON: saving ours for Perfetto, and loading ours or msprof's."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ascendviz.files import msprof
from ascendviz.files.trace import BAR, Kind, Trace, trace_of
from ascendviz.model.record import NONE, Role
from ascendviz.model.run import Run

MOST_BYTES = 256 << 20
FORMAT = 1
NS_PER_US = 1000
Json = dict[str, Any]


def save_trace(run: Run | Trace, path: str | os.PathLike[str]) -> None:
    """Write a run as JSON that Perfetto and `load_trace` read."""
    trace = run if isinstance(run, Trace) else trace_of(run)
    header = {
        "format": FORMAT,
        "title": trace.title,
        "lanes": trace.lanes,
        "kinds": trace.kinds,
        "is_estimate": trace.is_estimate,
        "arrivals": trace.arrivals,
    }
    metadata = json.dumps({"ascendviz": header})
    events = ",\n".join(map(json.dumps, _events(trace)))  # one to a line, for a text editor
    text = f'{{"displayTimeUnit": "ns", "metadata": {metadata},\n"traceEvents": [\n{events}\n]}}\n'
    Path(path).write_text(text, encoding="utf-8")


def _events(trace: Trace) -> Iterator[Json]:
    # Each core is a process and each pipe a thread. Perfetto needs all their ids to be different.
    pid_of = {core: 1 + number for number, core in enumerate(trace.cores)}
    threads = []
    for number, (core, pipe) in enumerate(trace.lanes):
        thread = {"pid": pid_of[core], "tid": 1 + len(pid_of) + number}
        threads.append(thread)
        yield {"ph": "M", "name": "process_name", **thread, "args": {"name": core}}
        yield {"ph": "M", "name": "thread_name", **thread, "args": {"name": pipe}}

    is_set = (trace.roles == Role.SET).tolist()
    awaited = set(trace.bars["match"].tolist())
    for number, bar in enumerate(trace.bars.tolist()):
        lane, kind_number, match, _marks, start_us, end_us, _ready = bar
        kind = trace.kinds[kind_number]
        # Whole nanoseconds, or rounding would make neighbouring bars overlap in Perfetto.
        start, end = round(start_us * NS_PER_US), round(end_us * NS_PER_US)
        event = _slice(kind.name, start, end) | threads[lane]
        if is_set[number] and number in awaited:
            event |= {"bind_id": number + 1, "flow_out": True}
        elif match != NONE and is_set[match]:
            # An arrow ends where its slice starts, so it gets one at the end of the wait.
            yield _slice("flag", end, end) | threads[lane] | {"bind_id": match + 1, "flow_in": True}
        args = {"source": kind.source, "detail": kind.detail, "bytes": kind.size_bytes, "bar": bar}
        yield event | {"args": args}


def _slice(name: str, start_ns: int, end_ns: int) -> Json:
    duration_ns = end_ns - start_ns
    return {"ph": "X", "name": name, "ts": start_ns / NS_PER_US, "dur": duration_ns / NS_PER_US}


def load_trace(path: str | os.PathLike[str]) -> Trace:
    """Read a saved run, or an msprof trace: a merged file, a core's file, or their folder.

    The files may hold 256 MiB in all.
    """
    path = Path(path)
    files = msprof.files_in(path) if path.is_dir() else [path]
    if (size := sum(file.stat().st_size for file in files)) > MOST_BYTES:
        raise ValueError(
            f"{path} holds {size / 2**20:,.0f} MiB of trace, and the limit is {MOST_BYTES >> 20}. "
            f"Load one core's trace.json."
        )
    documents = {file: _read_document(file) for file in files}
    try:
        if _is_ours(first := documents[files[0]]):
            return _saved_trace(first)
        events = {file: document["traceEvents"] for file, document in documents.items()}
        trace = msprof.trace_from(path.name, events)
    except (KeyError, TypeError, AttributeError, IndexError, OverflowError) as error:
        raise ValueError(f"{path} has a damaged event: {type(error).__name__}: {error}.") from None
    if not len(trace.bars):
        raise ValueError(f"{path} has no instructions in it.")
    return trace


def _read_document(file: Path) -> Json:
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
    if document.get("profilingType") != "op" and not _is_ours(document):
        raise ValueError(
            f"{file} is a trace, but from neither `msprof op simulator` nor ascendviz."
        )
    return document


def _is_ours(document: Json) -> bool:
    metadata = document.get("metadata")
    return isinstance(metadata, dict) and "ascendviz" in metadata


def _saved_trace(document: Json) -> Trace:
    header = document["metadata"]["ascendviz"]
    if header["format"] != FORMAT:
        raise ValueError(
            f"This trace has format {header['format']!r}, and this ascendviz reads format {FORMAT}."
        )
    arguments = (event.get("args", {}) for event in document["traceEvents"])
    bars = np.array([tuple(args["bar"]) for args in arguments if "bar" in args], BAR)
    lanes = [(core, pipe) for core, pipe in header["lanes"]]
    kinds = [_saved_kind(Kind(*fields)) for fields in header["kinds"]]
    for column, least, end in (
        ("lane", 0, len(lanes)),
        ("kind", 0, len(kinds)),
        ("match", NONE, len(bars)),
    ):
        if np.any((bars[column] < least) | (bars[column] >= end)):
            raise IndexError(f"no such {column}")
    arrivals = tuple(header["arrivals"])
    times = [*(bars[column] for column in ("start", "end", "ready")), np.array(arrivals)]
    if not all(each.dtype.kind in "if" and np.isfinite(each).all() for each in times):
        raise TypeError("a time is not a finite number")
    return Trace(header["title"], lanes, kinds, bars, header["is_estimate"], arrivals)


def _saved_kind(kind: Kind) -> Kind:
    """JSON has no enums, and some programs write every number as a float."""
    return kind._replace(role=Role(kind.role), size_bytes=int(kind.size_bytes), slot=int(kind.slot))
