"""Traces out and in. The msprof fixtures are written here, from the format's description."""

import json
from pathlib import Path

import numpy as np
import pytest
from kernels import doubling

import ascendviz as av
from ascendviz.files import trace_files
from ascendviz.files.trace import BLAMED, CRITICAL, Kind, trace_of
from ascendviz.model.record import Role

RELEASED = Path(__file__).parents[1] / "data" / "release_0_1_0" / "trace.json"
FLAG = {"detail": "PIPE:MTE2,TRIGGERPIPE:VEC,FLAGID:0,"}


def document(*events):
    return json.dumps({"profilingType": "op", "displayTimeUnit": "ns", "traceEvents": events})


def merged(name="MOV_OUT_TO_UB"):
    def at(tid, name, ts, **rest):
        return {"pid": "core0.veccore1", "tid": tid, "name": name, "ts": ts, **rest}

    where = {"code": "/home/someone/add.cpp:31\n/home/someone/add.cpp:9", "process_bytes": "4096"}
    return document(
        {"ph": "M", "name": "process_sort_index", "pid": "core0.cubecore0", "tid": "NA"},
        at("VECTOR", "VADD", 7, ph="X", dur=4),
        at("MTE2", name, 1, ph="X", dur=4, args=where),
        at("MTE2", name, 3, ph="X", dur=4, args=where),
        at("MTE2", "cache_time", 0, ph="X", dur=50),
        at("MTE2", "SET_FLAG", 7, ph="B", id=1, args=FLAG),
        at("MTE2", "SET_FLAG", 7, ph="E", id=1),
        at("VECTOR", "WAIT_FLAG", 7, ph="E", id=1),
        at("VECTOR", "WAIT_FLAG", 2, ph="B", id=1, args=FLAG),
        at("VECTOR", "flow", 7, ph="t", id=1),
        at("PUSHQ", "NEW", 1, ph="X", dur=1),
    )


PER_CORE = document(
    {"ph": "X", "pid": 60, "tid": 1, "name": "MOV", "ts": 2, "dur": 3},
    {"ph": "X", "pid": 60, "tid": 2, "name": "MOV", "ts": 4, "dur": 3},
    {"ph": "X", "pid": 20, "tid": 1, "name": "LD", "ts": 11, "dur": 1},
    {"ph": "s", "pid": "60", "tid": "1", "name": "flow", "ts": 4, "id": "1"},
    {"ph": "M", "pid": 60, "name": "process_name", "args": {"name": "MTE2"}},
)


def load(text, tmp_path, encoding="utf-8"):
    (tmp_path / "trace.json").write_text(text, encoding)
    return av.load_trace(tmp_path / "trace.json")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_merged_trace(encoding, tmp_path):
    trace = load(merged(), tmp_path, encoding)
    shares = {pipe: share for (_, pipe), share in trace.busy_shares().items()}
    assert (trace.span_us, shares) == ((1, 11), {"MTE2": 0.6, "V": 0.4, "PUSHQ": 0.1})
    (wait,) = trace.bars[trace.roles == Role.WAIT]
    assert (wait["start"], wait["end"], trace.roles[wait["match"]]) == (2, 7, Role.SET)
    assert ("add.cpp:31", 4096) in {(kind.source, kind.size_bytes) for kind in trace.kinds}


@pytest.mark.parametrize(
    ("written", "size"),
    [("256", 256), ("256.0", 256), ('"256.0"', 256), ("2.56e2", 256), ("null", 0), ('""', 0)],
)
def test_a_size_however_it_is_written(written, size, tmp_path):
    trace = load(merged().replace('"4096"', written), tmp_path)
    assert max(kind.size_bytes for kind in trace.kinds) == size


def test_a_folder_gives_its_merged_trace_or_else_its_cores_in_order(tmp_path):
    simulator = tmp_path / "OPPROF_1" / "simulator"
    for core in "core10.veccore0", "core2.veccore0":
        (simulator / core).mkdir(parents=True)
        (simulator / core / "trace.json").write_text(PER_CORE)
    trace = av.load_trace(tmp_path)
    assert trace.cores == ["core2.veccore0", "core10.veccore0"]
    assert list(trace.busy_shares().values()) == [0.1, 0.5, 0.1, 0.5]
    (simulator / "trace.json").write_text(merged())
    assert av.load_trace(tmp_path).cores == ["core0.veccore1"]
    (tmp_path / "OPPROF_2").mkdir()
    (tmp_path / "OPPROF_2" / "trace.json").write_text(merged())
    with pytest.raises(ValueError, match="2 profiles"):
        av.load_trace(tmp_path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (merged()[:300], "cut short"),
        ("", "not JSON"),
        (merged().replace('"ts": 7', '"ts": "7"'), "has ts '7', which is no number"),
        (RELEASED.read_text().replace("[0.25]", "[null]"), "not a finite number"),
        (merged().replace('"4096"', "2.5"), "process_bytes 2.5"),
        (merged().replace('"4096"', '"4 KB"'), "process_bytes '4 KB'"),
        (RELEASED.read_text().replace('"bar": [1,', '"bar": [-1,'), "no such lane"),
        (RELEASED.read_text().replace('"format": 1', '"format": 2'), "has format 2"),
        ("[{}]", "PyTorch"),
        ('{"a": 1}', "no traceEvents"),
        ('{"traceEvents": []}', "neither"),
        (document(), "no instructions"),
        (document({"ph": "X", "name": "A", "pid": "c", "tid": "V"}), "damaged event"),
        (document({"ph": "X", "name": "A", "pid": "c", "tid": "V", "ts": 2, "dur": -1}), "2 to 1"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_file_gets_its_cause(text, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        load(text, tmp_path)


def test_the_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(trace_files, "MOST_BYTES", 100)
    with pytest.raises(ValueError, match="the limit"):
        load(merged(), tmp_path)


def runs():
    clean = doubling()
    op = av.ops.online_max_sum
    yield from (clean, op.simulate(**op.example("tiny"))[1])
    yield from (clean.relaunch(drop=point.id) for point in clean.sync_points[:3])


def test_a_saved_run_loads_back_the_same(tmp_path):
    for run in runs():
        av.save_trace(run, tmp_path / "run.json")
        ours, loaded = vars(trace_of(run)), vars(av.load_trace(tmp_path / "run.json"))
        assert ours.pop("bars").tobytes() == loaded.pop("bars").tobytes()
        assert ours == loaded


def test_a_trace_saved_by_the_first_release_loads_whole(tmp_path):
    trace = av.load_trace(RELEASED)
    # These figures are what that release gave for the run, before it was saved.
    assert repr(trace) == "<trace of scale: 30 instructions in 8 lanes>"
    assert (trace.span_us, trace.arrivals) == ((0, 0.27175675675675676), (0.25,))
    assert trace.busy_shares()["core 1", "MTE3"] == pytest.approx(0.50273495773)
    marks, matched = trace.bars["marks"], trace.bars["match"] >= 0
    assert [np.count_nonzero(bits) for bits in (marks & CRITICAL, marks & BLAMED, matched)] == [
        6,
        8,
        10,
    ]
    assert trace.kinds[9] == Kind(
        name="data_copy",
        role=Role.WORK,
        label="queue",
        source="scale.py:10  asc.data_copy(tile, x_gm[start:], 64)",
        detail="queue[0:64] (slot 1)",
        size_bytes=256,
        slot=1,
    )
    av.save_trace(trace, tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == json.loads(RELEASED.read_text())
    assert av.views.timeline(trace)._repr_png_()


def test_saved_slices_nest_and_every_arrow_has_both_ends_as_perfetto_requires(tmp_path):
    for run in runs():
        av.save_trace(run, tmp_path / "run.json")
        events = json.loads((tmp_path / "run.json").read_text())["traceEvents"]
        for tid in {event["tid"] for event in events}:
            own = [(e["ts"], e["dur"]) for e in events if e["tid"] == tid and e.get("dur")]
            start, length = np.rint(np.reshape(sorted(own), (-1, 2)).T * 1000)
            assert (start[1:] >= (start + length)[:-1]).all()
        starts = {e["bind_id"]: e["ts"] for e in events if e.get("flow_out")}
        assert all(starts[e["bind_id"]] <= e["ts"] for e in events if e.get("flow_in"))


def test_names_stay_text_in_pictures_and_pages(tmp_path):
    name = "</script><b>$\\frac$"
    trace = load(merged(name).replace("PUSHQ", "$\\\\frac$"), tmp_path)
    assert av.views.timeline({"$\\frac$": trace, "model": doubling()})._repr_png_()
    av.views.viewer({name: trace}).save(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert (page.count("</script>"), "<b>" in page) == (1, False)
