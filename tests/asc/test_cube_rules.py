"""The ranges, memories and alignments that the cube's instructions are held to."""

import pytest
from cube_kernels import altered

from ascendviz import asc
from ascendviz.model.findings import NotModelled

# From hicann/asc-devkit's pages DataCopy_GMToL1_ND2NZ, LoadData_2D, Mmad and Fixpipe_L0CToGM.
RANGES = {
    "data_copy": {
        "nd_num": (0, 4095), "n_value": (0, 16384), "d_value": (0, 65535),
        "src_nd_matrix_stride": (0, 65535), "src_d_value": (1, 65535),
        "dst_nz_c0_stride": (1, 16384), "dst_nz_n_stride": (1, 16384),
        "dst_nz_matrix_stride": (0, 65535),
    },
    "load_data": {
        "start_index": (0, 65535), "repeat_times": (0, 255), "src_stride": (0, 65535),
        "dst_gap": (0, 65535),
    },
    "mmad": {"m": (0, 4095), "n": (0, 4095), "k": (0, 4095)},
    "fixpipe": {
        "n_size": (0, 4095), "m_size": (0, 8192), "src_stride": (0, 65535),
        "dst_stride": (1, 2**32 - 1),
    },
}  # fmt: skip


@pytest.mark.parametrize(("name", "field"), [(n, f) for n in RANGES for f in RANGES[n]])
def test_a_field_is_held_to_its_published_range(name, field):
    low, high = RANGES[name][field]
    for value in low - 1, high + 1:
        [error] = altered(name, **{field: value}).errors
        assert f"{field} is {value:,}; it must be {low} to {high:,}" in error.message
    assert altered(name, **{field: 16.0}).errors[0].kind == "bad_argument"


@pytest.mark.parametrize(
    ("name", "changes", "says"),
    [
        ("data_copy", {"dst": ("A2", asc.half, 0)}, "must be in L1"),
        ("data_copy", {"dst": ("A1", asc.half, 8)}, "32-byte boundary"),
        ("data_copy", {"dst": ("A1", asc.float32, 0)}, "no float32 form"),
        ("data_copy", {"dst": ("A1", asc.int64, 0), "src": ("GM", asc.int64, 0)}, "not int64"),
        ("data_copy", {"n_value": 300}, "tensor ends at 4096"),
        ("data_copy", {"src_d_value": 1000}, "x has shape"),
        ("load_data", {"dst": ("B1", asc.half, 0)}, "must be in L0A or L0B"),
        ("load_data", {"src": ("B2", asc.half, 0)}, "must be in L1"),
        ("load_data", {"dst": ("A2", asc.half, 16)}, "512-byte boundary"),
        ("load_data", {"src": ("A1", asc.half, 8)}, "32-byte boundary"),
        ("load_data", {"src": ("A1", asc.int8, 0)}, "operands of one type"),
        ("load_data", {"sid": 1}, "sid is reserved"),
        ("load_data", {"start_index": 16}, "tensor ends at 4096"),
        (
            "load_data",
            {"dst": ("A2", asc.int8, 0), "src": ("A1", asc.int8, 0), "if_transpose": True},
            "16 bits, not int8",
        ),
        ("mmad", {"fm": ("B2", asc.half, 0)}, "must be in L0A"),
        ("mmad", {"filter": ("A2", asc.half, 0)}, "must be in L0B"),
        ("mmad", {"dst": ("A1", asc.float32, 0)}, "must be in L0C"),
        ("mmad", {"dst": ("CO1", asc.half, 0)}, "It takes float32"),
        ("mmad", {"fm": ("A2", asc.bfloat16, 0)}, "operands of one type"),
        ("mmad", {"dst": ("CO1", asc.float32, 128)}, "1024-byte boundary"),
        ("mmad", {"fm": ("A2", asc.half, 128)}, "512-byte boundary"),
        ("mmad", {"filter": ("B2", asc.half, 128)}, "512-byte boundary"),
        ("mmad", {"k": 257}, "tensor ends at 4096"),
        ("fixpipe", {"src": ("A1", asc.float32, 0)}, "must be in L0C"),
        ("fixpipe", {"src": ("CO1", asc.float32, 8)}, "64-byte boundary"),
        ("fixpipe", {"dst": ("GM", asc.half, 0)}, "NoQuant writes float32"),
        ("fixpipe", {"quant_pre": asc.QuantModes.F322BF16}, "writes bfloat16"),
        ("fixpipe", {"quant_pre": 9}, "quant_pre is 9"),
        ("fixpipe", {"dst_stride": 15}, "rows of 16 elements overlap"),
    ],
)
def test_a_broken_rule_is_named(name, changes, says):
    assert not altered(name).errors
    assert says in altered(name, **changes).errors[0].message


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("data_copy", {"nd_num": 0}),
        ("data_copy", {"n_value": 0, "dst_nz_c0_stride": 0}),
        ("data_copy", {"d_value": 0, "src_d_value": 0}),
        ("load_data", {"repeat_times": 0, "if_transpose": True}),
        *(("mmad", {size: 0}) for size in "mnk"),
        ("fixpipe", {"m_size": 0}),
        ("fixpipe", {"n_size": 0, "dst_stride": 0}),
    ],
)
def test_a_size_of_zero_touches_nothing(name, changes):
    run = altered(name, **changes)
    assert not run.findings
    assert not any(op.reads or op.writes or op.transfer for op in run.ops)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("data_copy", {"src": ("B1", asc.half, 0)}),
        ("load_data", {"src": ("GM", asc.half, 0)}),
        ("load_data", {"addr_mode": 1}),
        ("fixpipe", {"dst": ("A1", asc.half, 0)}),
        ("fixpipe", {"is_channel_split": True}),
    ],
)
def test_what_is_not_modelled_says_so(name, changes):
    with pytest.raises(NotModelled, match="modelled"):
        altered(name, **changes)
