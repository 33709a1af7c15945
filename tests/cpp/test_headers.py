"""Every call of `asc` is in the header, and each of its C++ forms reaches Python rightly."""

import inspect
import re

import numpy as np
import pytest

from ascendviz import asc, cpp
from ascendviz.cpp import derive, headers, table
from ascendviz.cpp.bridge import Bridge
from ascendviz.cpp.build import PACKAGE
from ascendviz.cpp.names import call_names, folded, language, methods
from ascendviz.cpp.spelling import spell

PREPARATION = """
using namespace AscendC;
using namespace ascendviz;
using T = float;
using Matrix = MatmulType<TPosition::GM, CubeFormat::ND, half>;
struct Examples {
    TPipe pipe;
    TBuf<> buffer;
    LocalTensor<T> local{TPosition::VECCALC, 0, 64};
    GlobalTensor<T> global;
    template <class Wanted> decltype(auto) of(int number) {
        if constexpr (std::is_base_of_v<Wanted, LocalTensor<T>>) return (local);
        else if constexpr (std::is_base_of_v<Wanted, GlobalTensor<T>>) return (global);
        else if constexpr (std::is_same_v<Wanted, Handle>) return (buffer);
        else if constexpr (std::is_same_v<Wanted, Address>) return global.GetPhyAddr();
        else if constexpr (std::is_same_v<Wanted, const char *>) return "text";
        else if constexpr (std::is_same_v<Wanted, Mask>) return number;
        else if constexpr (std::is_arithmetic_v<Wanted>) return Wanted(number);
        else return Wanted{};
    }
};
"""
OWNERS = {"LocalTensor": "e.local", "GlobalTensor": "e.global", "TPipe": "e.pipe"}


def template_arguments(parameters, type_name):
    required = [p for p in parameters if not p.default]
    given = [type_name if p.is_type else f"{p.type}({int('int' in p.type)})" for p in required]
    return f"<{', '.join(given)}>" if given else ""


def owner_of(python_name):
    name = python_name.partition(".")[0]
    if name in OWNERS:
        return OWNERS[name]
    parameters = headers.parse_parameters(table.CLASS_TEMPLATES.get(name, ""))
    brackets = template_arguments(parameters, "Matrix") or ("<>" if parameters else "")
    return f"{name}{brackets}()".replace("TPosition(0)", "TPosition::VECIN")


def statement(python_name, declaration):
    """A call in which each number says which parameter it is for."""
    variables, arguments = [], []
    for number, parameter in enumerate(declaration.parameters, 1):
        kind = "LocalTensor<T>" if "auto" in parameter.type else parameter.type
        if parameter.length:
            variables.append(f"{kind} v{number}[16] = {{}};")
        else:
            variables.append(f"auto &&v{number} = e.of<std::remove_cvref_t<{kind}>>({number});")
        arguments.append(f"v{number}")
    owner = f"{owner_of(python_name)}." if declaration.is_method else ""
    call = f"{owner}{declaration.name}{template_arguments(declaration.template, 'T')}"
    return f"{{ {' '.join(variables)} {call}({', '.join(arguments)}); }}"


def test_each_overload_reaches_its_python_parameters(monkeypatch):
    overloads = [
        (name, declaration)
        for name, function in headers.forwarded().items()
        for declaration in headers.declarations(name, function)
    ]
    body = "\n".join(statement(*overload) for overload in overloads)
    text = f"{PREPARATION}__global__ __vector__ void every(__gm__ T *x) {{ Examples e;\n"
    module = cpp.from_source(f"{text}e.global.SetGlobalBuffer(x);\n{body}\n}}")

    received, real_function = [], Bridge._function

    def recording(self, name, first):
        function = real_function(self, name, first)
        if inspect.isclass(function) or name.startswith("@"):
            return function
        return lambda *args, **kwargs: received.append((function, args, kwargs))

    monkeypatch.setattr(Bridge, "_function", recording)
    module.every[1](np.zeros(64, np.float32))
    received.pop()  # the TPipe's destructor
    assert len(received) == len(overloads) > 200
    for (name, declaration), (function, args, kwargs) in zip(overloads, received, strict=True):
        assert function is headers.forwarded()[name]
        form = headers.declarations(name, function)[declaration]
        bound = {folded(key): value for key, value in form.bind(*args, **kwargs).arguments.items()}
        for number, parameter in enumerate(declaration.parameters, 1):
            if parameter.name and parameter.type in ("int64_t", derive.COUNT, "Mask", "Scalar<T>"):
                assert bound[parameter.key] == number, declaration


def test_no_name_of_the_language_is_missing():
    written = " ".join(path.read_text("utf-8") for path in (PACKAGE / "include").rglob("*.h"))
    words = set(re.findall(r"\w+", written + " ".join(headers.generated().values())))
    only_in_python = {"ConstExpr", "DataType", "Field", "GlobalAddress", "Kernel", "KernelType"}
    only_in_python |= {"Struct", "StructField", "ceildiv", "jit", "number", "pointer_cast"}
    only_in_python |= {
        "property",
        "range",
        "static_range",
        "printf",
        "LocalTensorAuto",
        "array",
        "ShapeInfo",
    }
    for name, thing in language().items():
        if name in only_in_python or not callable(thing):
            continue
        assert spell(name) in words, name
        is_handle = inspect.isclass(thing) and not derive.is_struct(thing)
        for method in methods(thing) if is_handle and not derive.is_enum(thing) else ():
            assert call_names(method)[0] in words, method


def test_a_library_function_needs_no_row():
    def soften(
        dst: asc.LocalTensor,
        src: asc.LocalTensor,
        count: int | None = None,
        temp_buffer: asc.LocalTensor | None = None,
        is_reuse_source: bool = False,
    ) -> None: ...

    forms = headers.declarations("soften", soften)
    assert {tuple(p.name for p in form.parameters) for form in forms} == {
        ("dst", "src"),
        ("dst", "src", "count"),
        ("dst", "src", "tempBuffer"),
        ("dst", "src", "tempBuffer", "count"),
    }
    assert {tuple(map(str, form.template)) for form in forms} == {
        ("class T", "bool isReuseSource = false")
    }


@pytest.mark.parametrize(
    ("python", "in_cpp"),
    [
        ("deque", "DeQue"),
        ("asc.pipe_barrier(asc.PipeID.PIPE_V)", "PipeBarrier<PIPE_V>()"),
        ("asc.cross_core_set_flag(3, 2, asc.PipeID.PIPE_FIX)", "CrossCoreSetFlag<2, PIPE_FIX>(3)"),
        ("asc.DataCopyPadExtParams(asc.float16)", "DataCopyPadExtParams<half>()"),
        ("asc.sync_all(is_aiv_only=False)", "SyncAll<false>()"),
        ("pipe.init_buffer", "pipe.InitBuffer"),
        ("if asc.ascend_is_aic():", "if ASCEND_IS_AIC"),
        ("int32", "int32_t"),
        ("is_pad=True", "isPad = true"),
        ("reinterpret_cast(asc.uint16)", "ReinterpretCast<uint16_t>()"),
        ("asc.KernelType.AIC_ONLY", "KERNEL_TYPE_AIC_ONLY"),
    ],
)
def test_spelling(python, in_cpp):
    assert spell(python) == in_cpp
