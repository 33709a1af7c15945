"""`printf` and `dump_tensor`."""

import numpy as np
import pytest

import ascendviz as av
from ascendviz import asc


def launch(body, **options):
    """Load 0 to 15 into a tile of 24, with no flag after it, and call ``body(tile, x_gm)``."""

    @asc.jit(auto_sync=False)
    def kernel(x):
        x_gm = asc.GlobalTensor()
        x_gm.set_global_buffer(x)
        tile = asc.LocalTensor(asc.float32, asc.TPosition.VECIN, 64, 24)
        asc.data_copy(tile, x_gm, 16)
        body(tile, x_gm)

    return av.launch(kernel, 1, np.arange(16, dtype=np.float32), strict=False, **options)


@pytest.mark.parametrize(
    ("desc", "values", "text"),
    [
        ("%d%% of %s\n", (-5, "UB"), "-5% of UB\n"),
        ("%u %lu %x %p", (-1, 7, 255, 32), "4294967295 7 ff 0x20"),
        ("%f|%6.2f|%-3d|", (1, np.float16(0.5), True), "1.000000|  0.50|1  |"),
    ],
)
def test_printf_is_cs(desc, values, text, capsys):
    assert launch(lambda *_: asc.printf(desc, *values)).findings == []
    assert capsys.readouterr().out == text


def test_printf_of_run_time_values(capsys):
    def body(_, x_gm):
        asc.printf("%d %.1f", asc.number(3, asc.int32), x_gm.get_value(2))

    launch(body)
    assert capsys.readouterr().out == "3 2.0"


def test_a_dump_in_a_shape(capsys):
    launch(lambda tile, _: asc.dump_tensor(tile[8:], 5, 10, asc.ShapeInfo((2, 4))))
    heading, *rows = capsys.readouterr().out.splitlines()
    assert heading.startswith(
        "DumpTensor: desc=5, addr=96, data_type=float32, position=UB, dump_size=10 (core 0, test_"
    )
    assert rows == ["[[ 8.,  9., 10., 11.],", " [12., 13., 14., 15.]]", "[nan, nan]"]


def test_a_dump_of_gm(capsys):
    launch(lambda _, x_gm: asc.dump_tensor(x_gm[14:], 0, 2))
    heading, values = capsys.readouterr().out.splitlines()
    assert ("addr=56" in heading, "position=GM" in heading, values) == (True, True, "[14., 15.]")


def test_a_dump_with_no_values(capsys):
    def body(tile, _):
        asc.muls(tile, tile, 2.0, 16)
        asc.dump_tensor(tile, 0, 2)

    launch(body, values=False)
    assert "not computed" in capsys.readouterr().out


def test_a_dump_hides_no_race_and_takes_no_time():
    def double(tile, _):
        asc.muls(tile, tile, 2.0, 16)

    def dump_and_double(tile, _):
        asc.dump_tensor(tile, 0, 16)
        double(tile, _)

    plain, dumped = launch(double), launch(dump_and_double)
    assert [finding.kind for finding in dumped.findings] == ["race"]
    assert dumped.core_ends_us == plain.core_ends_us


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (lambda tile, _: asc.dump_tensor(tile, 0, 25), "out_of_bounds"),
        (lambda _, x_gm: asc.dump_tensor(x_gm, 0, 17), "out_of_bounds"),
        (lambda tile, _: asc.dump_tensor(tile[1:], 0, 1), "misaligned"),
        (lambda *_: asc.printf("%d %d", 1), "bad_argument"),
        (lambda *_: asc.printf("%d", 1.5), "bad_argument"),
        (lambda *_: asc.printf("%y", 1), "bad_argument"),
    ],
)
def test_a_wrong_call_is_a_finding(body, kind):
    assert [finding.kind for finding in launch(body).findings] == [kind]
