"""Loading C++, and giving a kernel its arguments."""

import struct

import numpy as np
import pytest
from cpp_sources import SOURCES, module

import ascendviz as av
from ascendviz import cpp

TILING = {"coreLength": 64, "tileLength": 32}
NESTED = {
    "flag": 1,
    "total": 2**40,
    "inner": [{"low": 0, "scale": 0}, {"low": -3, "scale": 0.5}],
    "mode": 1,
    "grid": [[0, 0], [7.5]],
}


def arrays(dtype=np.float32):
    return np.ones(64, dtype), np.full(64, 2, dtype), np.zeros(64, dtype)


@pytest.mark.parametrize("tiling", [TILING, struct.pack("II", 64, 32), np.uint32([64, 32])])
def test_a_tiling_in_gm(tiling):
    x, y, z = arrays()
    av.launch(module("twins").queued_add, 1, x, y, z=z, tiling=tiling, tiling_key=1)
    assert (z == 3).all()


@pytest.mark.parametrize("tiling", [TILING, struct.pack("II", 64, 32)])
def test_a_template_with_its_tiling_by_value(tiling):
    x, y, z = arrays(np.int32)
    module("twins")["add_as<int32_t>"][1](x, y, z, tiling)
    assert (z == 3).all()
    assert module("twins").add_as.instance("int32_t") is module("twins")["add_as<int32_t>"]


def test_a_tiling_with_a_base_class_structs_arrays_and_an_enum():
    z = np.zeros(6, np.float32)
    module("scalar").read_nested[1](NESTED, z)
    assert z.tolist() == [1, 2**40, -3, 0.5, 1, 7.5]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"flag": 256}, "tiling.flag is 256, which does not fit"),
        ({"total": 1.5}, "tiling.total must be a whole number"),
        ({"totl": 1}, "has no totl"),
        ({"inner": [{"low": 1}]}, r"tiling.inner\[0\] does not fit: the struct Inner needs scale"),
        ({"grid": [[1, 2, 3]]}, "a list of 1 to 2 values"),
    ],
)
def test_a_wrong_field_is_named(change, words):
    with pytest.raises((TypeError, ValueError), match=words):
        module("scalar").read_nested[1](NESTED | change, np.zeros(6, np.float32))


@pytest.mark.parametrize(
    ("kernel", "arguments", "words"),
    [
        ("add_as", (*arrays(), TILING), "is a template"),
        ("queued_add", arrays(), "tiling is missing"),
        ("queued_add", (*arrays(), 5), "tiling is a pointer"),
        ("scale", (*arrays()[:2], 1, 2.0), "x points to float16, but the array is float32"),
        ("scale", (*arrays(np.float16)[:2], 2**31, 2.0), "tiles is 2,147,483,648"),
        ("nothing", (), "The kernels are queued_add, sets_up_first"),
    ],
)
def test_wrong_arguments_are_refused(kernel, arguments, words):
    with pytest.raises((TypeError, ValueError, AttributeError), match=words):
        av.launch(getattr(module("twins"), kernel), 1, *arguments)


@pytest.mark.parametrize(
    ("tiling", "options", "words"),
    [
        (TILING, {}, "No tiling key was given, and the kernel has code only for 1, 2"),
        (TILING, {"tiling_key": 3}, "The tiling key is 3"),
        (b"1234", {"tiling_key": 1}, "has 8 bytes, but tiling holds only 4"),
        (None, {"tiling_key": 1}, "null pointer"),
    ],
)
def test_a_launch_that_would_do_nonsense_is_an_error(tiling, options, words):
    run = module("twins").queued_add[1](*arrays(), tiling, strict=False, **options)
    assert words in run.errors[0].message


def test_a_wrong_key_is_an_error_also_after_the_kernel_has_set_up_its_buffers():
    kernel, z = module("twins").sets_up_first, np.zeros(8, np.float32)
    assert "The tiling key is 2" in kernel[1](z, strict=False, tiling_key=2).errors[0].message
    assert not kernel[1](z, tiling_key=1).findings
    assert z.all()


def test_large_arrays_are_written_in_place_too():
    x, y, z = np.ones((3, 5 << 20), np.float32)
    module("twins").queued_add[1](x, y, z, TILING, tiling_key=1)
    assert (z[63], z[64], x.sum()) == (2, 1, x.size)


def test_the_tools_for_a_run_work():
    x = np.random.default_rng(0).random((6, 512)).astype(np.float16)
    run = module("twins").scale[1](x, np.zeros_like(x), 6, 2.0)
    assert av.explain(run).bound
    assert av.compare(run.array("z"), 2 * x)
    [wait] = [point.id for point in run.sync_points if "wait_flag MTE2_V" in point.id]
    broken = run.relaunch(drop=[wait])
    assert broken.errors[0].kind == "race"
    assert not av.compare(av.replay(broken).replayed.array("z"), 2 * x)
    for view in av.views.timeline, av.views.memory_map, av.views.knock_out:
        view(run)
    assert "Muls(held, held, factor, 512);" in av.views.viewer(run).fragment()


KERNEL = """#include "kernel_operator.h"
#include "value.h"
__global__ __aicore__ void put(__gm__ int32_t *z) { z[0] = VALUE * SCALE; }  // 值
"""


def stored(*files, **options):
    z = np.zeros(1, np.int32)
    cpp.load(*files, **options).put[1](z)
    return z[0]


def test_the_cache_follows_sources_headers_and_options(tmp_path, monkeypatch):
    source, common = tmp_path / "my 内核.cpp", tmp_path / "common dir"
    common.mkdir()
    source.write_text(KERNEL, encoding="utf-8")
    (common / "value.h").write_text("#define VALUE 1\n")
    options = {"include": [common], "defines": {"SCALE": 10}}
    assert stored(source, **options) == 10
    with monkeypatch.context() as patch:
        patch.setattr("subprocess.run", None)
        assert stored(source, **options) == 10
    (common / "value.h").write_text("#define VALUE 2\n")
    assert stored(source, **options) == 20
    (tmp_path / "value.h").write_text("#define VALUE 3\n")  # this one is found first
    assert stored(source, **options) == 30
    assert stored(source, include=common, defines={"SCALE": None}) == 3


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("gbk", "\n")])
def test_a_file_as_people_save_it(tmp_path, encoding, newline):
    (tmp_path / "value.h").write_text("#define VALUE z[1]\n")
    (tmp_path / "put.cpp").write_text(KERNEL, encoding=encoding, newline=newline)
    kernel = cpp.load(tmp_path / "put.cpp", defines={"SCALE": 1}).put
    [site] = kernel[1](np.zeros(1, np.int32), strict=False).errors[0].sites
    assert (site.line, site.text[:20]) == (3, "__global__ __aicore_")


def test_missing_files_are_named():
    with pytest.raises(FileNotFoundError, match=r"no file nothing\.cpp"):
        cpp.load("nothing.cpp")
    with pytest.raises(FileNotFoundError, match="no folder nowhere"):
        cpp.load(SOURCES / "twins.cpp", include=["nowhere"])
