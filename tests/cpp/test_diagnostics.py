"""Compile errors, and names that are not modelled."""

import numpy as np
import pytest

import ascendviz as av
from ascendviz import cpp


def kernel(body, before=""):
    return (
        f"using namespace AscendC; {before}\n"
        "__global__ __aicore__ void k(GM_ADDR x) {\n"
        "    LocalTensor<float> t(TPosition::VECCALC, 0, 64);\n"
        f"    {body}\n"
        "}"
    )


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("Addd(t, t, t, 64);", "undeclared identifier 'Addd'"),
        ("Add(t, t, 64);", "Add(dst, src0, src1, count)"),
        ("struct S {} s; Gather(t, t, s, 0, 8);", "no member named 'send'"),
        ("LocalTensor<DTYPE_X> u;", "-DDTYPE_X=half"),
        ("GET_TILING_DATA(data, x);", "REGISTER_TILING_DEFAULT"),
        ("#if ORIG_DTYPE_Y == DT_FLOAT\n#endif", "-DDTYPE_Y=half"),
        ('#include "mine.h"', "give its folder with -I"),
    ],
)
def test_an_error_starts_at_the_users_line(body, words):
    with pytest.raises(cpp.CompileError) as caught:
        cpp.from_source(kernel(body))
    first, quoted, *_ = str(caught.value).splitlines()
    assert first.startswith("kernel.cpp:4: ")
    assert quoted.strip() == body.splitlines()[0]
    assert words in str(caught.value)
    assert not isinstance(caught.value, av.NotModelled)


def test_all_missing_names_come_in_one_report():
    own = "void Digamma(int) {} template <class T> void Never(T t) { Lgamma(t, t); }"
    body = "LoadData3DParamsV2 p; LoadImageToLocal(t, p); AscendC::IBSet(t); Digamma(1);"
    with pytest.raises(av.NotModelled, match="not modelled") as caught:
        cpp.from_source(kernel(body, own))
    assert caught.value.names == ["IBSet", "Lgamma", "LoadData3DParamsV2", "LoadImageToLocal"]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("LocalTensor<int4b_t> u(TPosition::VECCALC, 0, 8);", "int4b_t is not modelled"),
        (
            "Fixpipe<float, float, CFG_NZ>(GlobalTensor<float>(), t, {16, 16, 16, 16, false});",
            "config other than CFG_ROW_MAJOR is not modelled",
        ),
    ],
)
def test_what_is_met_while_running_is_not_modelled_at_its_line(body, words):
    with pytest.raises(av.NotModelled, match=f"{words}.\n    k:4  "):
        cpp.from_source(kernel(body)).k[1](np.zeros(8, np.float32))
