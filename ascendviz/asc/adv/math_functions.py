"""Element-wise library functions. Each is a formula in float32, applied a batch at a time.

The rules are from hicann/asc-devkit: ``Sigmoid.md``, ``Tanh.md``, ``Erf.md``, ``Log.md`` and
``Power.md``.
"""

from collections.abc import Callable
from functools import partial

from ascendviz.asc import vector
from ascendviz.asc.adv.composing import LibraryCall, batches, library_call, size_of
from ascendviz.asc.dtypes import FLOATS, float32, int32
from ascendviz.asc.enums import RoundMode
from ascendviz.asc.tensors import LocalTensor
from ascendviz.model.findings import BadArgument, NotModelled

Step = Callable[..., None]  # takes an instruction and its operands, and adds the batch's count
Operand = LocalTensor | float
_BATCH_STEP = 16  # elements that fill whole blocks, in float16 too
_HUGE = 3e38
# erf(x) is close to x * P(x²) / Q(x²). We fitted these by least squares, up to x = 3.92.
_ERF_P = (2.11063023e-06, 0.000284821391, 0.00364237795, 0.0523769632, 0.187173506, 1.12837915)
_ERF_Q = (3.87151719e-05, 0.00113770874, 0.014720028, 0.112823602, 0.499211164, 1.0)


def sigmoid(
    dst: LocalTensor,
    src: LocalTensor,
    count: int | None = None,
    temp_buffer: LocalTensor | None = None,
    is_reuse_source: bool = False,
) -> None:
    """``dst = 1 / (1 + exp(-src))``, for float16 and float32. An extension."""
    with library_call("sigmoid", temp_buffer) as call:
        _evaluate(call, _sigmoid, 1, count, dst, src=src)


def tanh(
    dst: LocalTensor,
    src: LocalTensor,
    count: int | None = None,
    temp_buffer: LocalTensor | None = None,
    is_reuse_source: bool = False,
) -> None:
    """``dst = (exp(2 * src) - 1) / (exp(2 * src) + 1)``, for float16 and float32."""
    with library_call("tanh", temp_buffer) as call:
        _evaluate(call, _tanh, 1, count, dst, src=src)


def erf(
    dst: LocalTensor,
    src: LocalTensor,
    count: int | None = None,
    temp_buffer: LocalTensor | None = None,
    is_reuse_source: bool = False,
) -> None:
    """The error function, for float16 and float32."""
    with library_call("erf", temp_buffer) as call:
        _evaluate(call, _erf, 2, count, dst, src=src)


def log(
    dst: LocalTensor,
    src: LocalTensor,
    count: int | None = None,
    temp_buffer: LocalTensor | None = None,
    is_reuse_source: bool = False,
) -> None:
    """The natural logarithm, for float16 and float32. It needs no scratch space."""
    with library_call("log", temp_buffer) as call:
        call.run(vector.ln, dst, src, _checked_count(call, count, dst, {"src": src}))


def power(
    dst: LocalTensor,
    src0: Operand,
    src1: Operand,
    count: int | None = None,
    temp_buffer: LocalTensor | None = None,
    is_reuse_source: bool = False,
) -> None:
    """``dst = src0 ** src1``, for float16 and float32. In C++, either may be a number."""
    with library_call("power", temp_buffer) as call:
        if call.common_type([*FLOATS, int32], dst=dst) is int32:
            raise NotModelled("power of int32 is not modelled.")
        _evaluate(call, _power, 2, count, dst, src0=src0, src1=src1)


def _sigmoid(step: Step, out: LocalTensor, x: LocalTensor, ones: LocalTensor) -> None:
    step(vector.muls, out, x, -1.0)
    step(vector.exp, out, out)
    step(vector.adds, out, out, 1.0)
    step(vector.duplicate, ones, 1.0)
    step(vector.div, out, ones, out)


def _tanh(step: Step, out: LocalTensor, x: LocalTensor, below: LocalTensor) -> None:
    step(vector.mins, out, x, 10.0)  # from here on the result is 1, and exp might overflow
    step(vector.muls, out, out, 2.0)
    step(vector.exp, out, out)
    step(vector.adds, below, out, 1.0)
    step(vector.adds, out, out, -1.0)
    step(vector.div, out, out, below)


def _erf(
    step: Step, out: LocalTensor, x: LocalTensor, square: LocalTensor, polynomial: LocalTensor
) -> None:
    _clip(step, out, x, 3.92)  # from here on the result is 1, in float32
    step(vector.mul, square, out, out)
    for coefficients, combine in (_ERF_P, vector.mul), (_ERF_Q, vector.div):
        step(vector.duplicate, polynomial, coefficients[0])
        for coefficient in coefficients[1:]:
            step(vector.mul, polynomial, polynomial, square)
            step(vector.adds, polynomial, polynomial, coefficient)
        step(combine, out, out, polynomial)
    _clip(step, out, out, 1.0)


def _power(
    step: Step,
    out: LocalTensor,
    x: LocalTensor,
    y: LocalTensor,
    sign: LocalTensor,
    other: LocalTensor,
) -> None:
    """``sign * exp(y * ln|x|)``. The logarithm is kept finite, so that ``0 ** 0`` is 1."""
    _sign_of_power(step, sign, x, y, other)
    step(vector.abs, other, x)
    step(vector.ln, other, other)
    _clip(step, other, other, _HUGE)
    step(vector.mul, other, other, y)
    step(vector.exp, other, other)
    step(vector.mul, out, other, sign)


def _sign_of_power(
    step: Step, sign: LocalTensor, x: LocalTensor, y: LocalTensor, other: LocalTensor
) -> None:
    """1, unless x is negative. Then it is 1 for an even y, -1 for an odd y, and else NaN."""
    # Half of y where x is negative, and 0 elsewhere. The first factor is for the smallest x.
    step(vector.muls, sign, x, -_HUGE)
    step(vector.muls, sign, sign, _HUGE)
    step(vector.relu, sign, sign)
    step(vector.mins, sign, sign, 0.5)
    _clip(step, other, y, _HUGE)
    step(vector.mul, sign, sign, other)
    # Its fraction is 0 for an even y, and 0.5 for an odd one. These become 1 and -1.
    step(vector.cast, other, sign, RoundMode.CAST_FLOOR)
    step(vector.sub, sign, other, sign)
    step(vector.muls, sign, sign, 4.0)
    step(vector.adds, sign, sign, 1.0)
    # sqrt(-|1 - |sign||) is 0 for those two, and NaN for all others.
    step(vector.abs, other, sign)
    step(vector.adds, other, other, -1.0)
    step(vector.abs, other, other)
    step(vector.muls, other, other, -1.0)
    step(vector.sqrt, other, other)
    step(vector.add, sign, sign, other)


def _clip(step: Step, out: LocalTensor, x: LocalTensor, limit: float) -> None:
    step(vector.mins, out, x, limit)
    step(vector.maxs, out, out, -limit)


def _checked_count(
    call: LibraryCall, count: int | None, dst: LocalTensor, sources: dict[str, Operand]
) -> int:
    """With no count, a call works on all of its first source."""
    tensors = {role: source for role, source in sources.items() if isinstance(source, LocalTensor)}
    if not tensors:
        raise BadArgument(f"`{call.name}` needs a LocalTensor as a source.")
    call.common_type(FLOATS, dst=dst, **tensors)
    count = size_of(next(iter(tensors.values()))) if count is None else call.number("count", count)
    call.uses(count, dst=dst, **tensors)
    call.keep_apart("dst", *tensors)
    return count


def _evaluate(
    call: LibraryCall,
    formula: Callable[..., None],
    spares: int,
    count: int | None,
    dst: LocalTensor,
    **sources: Operand,
) -> None:
    """``formula(step, out, *sources, *spare tensors)``. Its `out` may be one of its sources."""
    count = _checked_count(call, count, dst, sources)
    is_float32 = dst.dtype is float32
    copied = [
        role
        for role, source in sources.items()
        if not (is_float32 and isinstance(source, LocalTensor))
    ]
    batch, scratch = call.scratch(count, _BATCH_STEP, lambda size: [size] * (spares + len(copied)))
    copies = dict(zip(copied, scratch[spares:], strict=True))
    for start, length in batches(count, batch):
        step = partial(call.run, count=length)
        inputs = []
        for role, source in sources.items():
            if not isinstance(source, LocalTensor):
                step(vector.duplicate, copies[role], source)
                inputs.append(copies[role])
            elif is_float32:
                inputs.append(source[start])
            else:
                step(vector.cast, copies[role], source[start], RoundMode.CAST_NONE)
                inputs.append(copies[role])
        out = dst[start] if is_float32 else inputs[0]
        formula(step, out, *inputs, *scratch[:spares])
        if not is_float32:
            step(vector.cast, dst[start], out, RoundMode.CAST_RINT)
