"""What all vector calls share: their forms, their masks and strides, and decoding them once.

A call takes either a count, or a mask, a number of repeats and strides. Both come down to one
`Walk` for each operand.
"""

from collections.abc import Callable, Hashable, Sequence
from inspect import Parameter, Signature
from typing import Any, NamedTuple

from ascendviz._support.types import Array
from ascendviz.asc.decode import Decoder, do_nothing
from ascendviz.asc.dtypes import DataType, to_scalar, whole
from ascendviz.asc.tensors import LocalTensor
from ascendviz.asc.vector import banks
from ascendviz.asc.vector.walks import Walk, elements, footprints, overtakes
from ascendviz.chip import BLOCK_BYTES, REPEAT_BYTES
from ascendviz.model.core import Core, calling_core
from ascendviz.model.findings import Fault, NotModelled
from ascendviz.model.pipe import Instruction
from ascendviz.model.record import Extent, V
from ascendviz.model.timing import cost
from ascendviz.tiling import ceil_div

MOST_8_BITS, MOST_16_BITS = 255, 65_535


class UnaryRepeatParams(NamedTuple):
    """Strides for one source. Each counts 32-byte blocks, from start to start."""

    dst_blk_stride: int = 1
    src_blk_stride: int = 1
    dst_rep_stride: int = 8
    src_rep_stride: int = 8


class BinaryRepeatParams(NamedTuple):
    """Strides for two sources. Each counts 32-byte blocks, from start to start."""

    dst_blk_stride: int = 1
    src0_blk_stride: int = 1
    src1_blk_stride: int = 1
    dst_rep_stride: int = 8
    src0_rep_stride: int = 8
    src1_rep_stride: int = 8


class BrcbRepeatParams(NamedTuple):
    """The strides of `brcb`'s destination, in blocks."""

    dst_blk_stride: int = 1
    dst_rep_stride: int = 8


class CopyRepeatParams(NamedTuple):
    """Strides for `copy`, in blocks: within a repeat, then between repeats."""

    dst_stride: int = 0
    src_stride: int = 0
    dst_repeat_size: int = 0
    src_repeat_size: int = 0


# The largest block stride and repeat stride that each can hold.
_MOST: dict[type[Any], tuple[int, int]] = {
    UnaryRepeatParams: (MOST_16_BITS, MOST_8_BITS),
    BinaryRepeatParams: (MOST_8_BITS, MOST_8_BITS),
    BrcbRepeatParams: (MOST_16_BITS, MOST_16_BITS),
    CopyRepeatParams: (MOST_16_BITS, 4095),
}


class Operand(NamedTuple):
    """One operand, as a run records it under the parameter ``operands``."""

    role: str
    buffer: Extent
    offset: int
    walk: Walk
    is_written: bool


class Lanes(NamedTuple):
    """An operand's values. They are fetched when the work is done, not when it is decoded."""

    memory: Array  # from the tensor's start to the last element that the walk reaches
    walk: Walk
    offset: int

    def get(self, part: slice = slice(None)) -> Array:
        return self.memory[elements(self.walk)[part]]

    def put(self, values: Array, part: slice = slice(None)) -> None:
        self.memory[elements(self.walk)[part]] = values

    def meets(self, other: "Lanes") -> bool:
        return -self.memory.nbytes < self.offset - other.offset < other.memory.nbytes


class VectorDecoder(Decoder):
    """Decodes one vector call, whose arguments are in `args` under pyasc's names."""

    def __init__(self, core: Core, name: str, args: dict[str, Any]) -> None:
        super().__init__(core, name)
        self.args = args
        self.operands: list[Operand] = []
        if args.get("is_set_mask") is False:
            raise NotModelled(f"asc.{name} with is_set_mask=False is not modelled. Pass the mask.")

    def dtypes(self, *roles: str) -> list[DataType]:
        """The types of some operands, which must lie in UB."""
        tensors = [self.local(role, self.args[role]) for role in roles]
        for role, tensor in zip(roles, tensors, strict=True):
            if (memory := tensor.buffer.extent.memory) != "UB":
                message = f"{role} of {self.name} is in {memory}; the vector unit reaches only UB."
                raise Fault("bad_argument", message)
        return [tensor.dtype for tensor in tensors]

    def common_type(self, allowed: Sequence[DataType], *roles: str) -> DataType:
        """The one type, out of `allowed`, that some operands must have."""
        self.dtypes(*roles)
        return self.require_types(allowed, **{role: self.args[role] for role in roles})

    def number(self, name: str, most: int) -> int:
        """The argument `name`, which must be 0 to `most`."""
        return whole(f"{name} of {self.name}", self.args[name], 0, most)

    def member(self, name: str, kind: Any) -> Any:
        """The argument `name`, which must be one of the enumeration or class `kind`."""
        if not isinstance(self.args[name], kind):
            message = f"{name} of {self.name} must be a {kind.__name__}, not {self.args[name]!r}."
            raise Fault("bad_argument", message)
        return self.args[name]

    def set_lanes(self, itemsize: int, most_repeats: int = MOST_8_BITS) -> None:
        """Read the count, or the mask and the repeats. The widest type sets the lanes."""
        self.itemsize, self.lanes = itemsize, REPEAT_BYTES // itemsize
        self.mask, self.count = (1 << self.lanes) - 1, None
        if "count" in self.args:
            self.count = self.number("count", 2**31 - 1)
            self.repeats = ceil_div(self.count, self.lanes)
            return
        (spelling,) = self.args.keys() & {"repeat", "repeat_time", "repeat_times"}
        self.repeats = self.number(spelling, most_repeats)
        if isinstance(words := self.args.get("mask"), list | tuple):
            self.mask = sum(
                whole("A word of mask", word, 0, 2**64 - 1) << 64 * i
                for i, word in enumerate(words)
            )
            if self.mask >> self.lanes or not self.lanes / 64 <= len(words) <= 2:
                raise Fault(
                    "bad_argument",
                    f"mask of {self.name} has {len(words)} word(s) and goes up to lane "
                    f"{self.mask.bit_length() - 1}, but a repeat has lanes 0 to {self.lanes - 1}.",
                    "Give two 64-bit words, the low lanes first.",
                )
        elif "mask" in self.args:
            self.mask = (1 << self.number("mask", self.lanes)) - 1

    def strides(self, kind: type[Any]) -> list[tuple[int, int]]:
        """The block stride and repeat stride of each operand in ``repeat_params``."""
        operands = len(kind._fields) // 2
        if self.count is not None:
            return [(1, 8)] * operands
        given = self.member("repeat_params", kind)
        checked = [
            whole(f"{field} of {self.name}", given[i], 0, _MOST[kind][i // operands])
            for i, field in enumerate(kind._fields)
        ]
        return list(zip(checked[:operands], checked[operands:], strict=True))

    def walk(self, role: str, block_stride: int = 1, repeat_stride: int = 8) -> Walk:
        """The walk of an operand that has an element under each lane."""
        size = self.args[role].dtype.itemsize
        step = repeat_stride * BLOCK_BYTES if self.count is None else self.lanes * size
        return Walk(size, self.lanes, self.mask, self.repeats, block_stride, step, self.count)

    def source(self, role: str, walk: Walk) -> Lanes:
        """Declare the lanes that are read."""
        return self._operand(role, walk, False, BLOCK_BYTES)

    def target(self, walk: Walk, *sources: Lanes, align: int = BLOCK_BYTES) -> Lanes:
        """Declare the lanes of ``dst``, which may not overtake any of `sources`."""
        dst = self._operand("dst", walk, True, align)
        if not walk.block_stride and walk.mask >> BLOCK_BYTES // walk.itemsize:
            message = f"{self.name} has a dst block stride of 0, whose result is undefined."
            self.faults.append(("bad_argument", message, "Blocks side by side have a stride of 1."))
        if any(is_overtaken(src, dst) for src in sources):
            message = (
                f"{self.name} works {self.lanes} elements at a time, and its dst overlaps its "
                f"source so that it overwrites elements before it has read them."
            )
            self.faults.append(("bad_argument", message, "Give dst a place of its own."))
        return dst

    def _operand(self, role: str, walk: Walk, is_written: bool, align: int) -> Lanes:
        tensor = self.args[role]
        end = self.declare(tensor, footprints(walk), is_written, align)
        self.operands.append(Operand(role, tensor.buffer.extent, tensor.offset, walk, is_written))
        memory = self.core.ub.bytes[tensor.offset : end].view(tensor.dtype.dtype)
        return Lanes(memory, walk, tensor.offset)

    @property
    def is_empty(self) -> bool:
        """With no count, mask or repeat, an instruction does nothing."""
        return not (self.repeats and self.mask)

    def done(self, work: Callable[[Any], object], family: str, **params: Any) -> Instruction:
        """The instruction. `family` names its cost for each repeat."""
        written, read = (
            tuple((o.offset, o.walk) for o in self.operands if o.is_written is side)
            for side in (True, False)
        )
        conflict = banks.cycles_per_repeat(written[0], read) if written else 1
        size_in_lanes = self.repeats * self.lanes
        busy = cost.vector(self.core.chip, family, size_in_lanes, self.itemsize, conflict)
        if self.is_empty or not self.core.values:
            work = do_nothing if self.is_empty else self.skip_values()
        size = {"count": self.count}
        if self.count is None:
            size = {"mask": self.mask, "repeats": self.repeats}
        dtype, operands = self.args["dst"].dtype.name, tuple(self.operands)
        return self.finish(V, work, busy, 0, None, **size, dtype=dtype, **params, operands=operands)


def is_overtaken(src: Lanes, dst: Lanes) -> bool:
    """Whether one repeat writes to `dst` what a later one reads from `src`."""
    if not (dst.memory.size and src.memory.size and dst.meets(src)):
        return False
    if dst.walk.total and dst[1:] == src[1:]:  # in place: the usual case, and quick to see
        return False
    return overtakes(dst.walk, src.walk, dst.offset - src.offset)


Issue = Callable[[Core, Instruction, dict[str, Any], Any], None]
_DEFAULTS: dict[str, Any] = {"is_set_mask": True, "cal_index": False}


def vector_call(
    name: str,
    doc: str,
    operands: str,
    forms: list[str],
    decode: Callable[[VectorDecoder], Instruction],
    scalar: str = "",
    issue: Issue | None = None,
    **defaults: Any,
) -> Callable[..., None]:
    """The call ``name(<operands>, <one of the forms>)``.

    `scalar` names the operand that may change from call to call without a new decoding; it takes
    the type of the tensor before it. `issue` is for calls that the chip does in several steps.
    """
    leading, defaults = operands.split(), _DEFAULTS | defaults
    signatures = [_signature(leading + form.split(), defaults) for form in forms]
    at = leading.index(scalar) if scalar else 0

    def bind(args: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
        for signature in signatures:
            try:
                given = signature.bind(*args, **keywords).arguments
            except TypeError:
                continue
            if all(given[flag] in (True, False) for flag in _DEFAULTS.keys() & given):
                return {key: given.get(key, p.default) for key, p in signature.parameters.items()}
        listed = " or ".join(f"{name}{signature}" for signature in signatures)
        raise Fault("bad_argument", f"These arguments fit no form of {name}.", f"Call {listed}.")

    def call(*args: Any, **keywords: Any) -> None:
        core, value = calling_core(), None
        if at and len(args) <= at:
            args, keywords = tuple(bind(args, keywords).values()), {}
        has_scalar = at and (scalar != "src1" or type(args[at]) is not LocalTensor)
        key: Hashable = (name, args[:at], args[at + 1 :]) if has_scalar else (name, args)
        if keywords:
            key = key, *keywords.items()
        try:
            instruction = core.decoded.get(key)
        except TypeError:  # a mask in a list
            instruction = core.decoded.get(key := _frozen(key))
        if instruction is None:
            instruction = core.decoded[key] = decode(
                VectorDecoder(core, name, bind(args, keywords))
            )
        if has_scalar:
            value = to_scalar(args[at], args[at - 1].dtype)
        if issue is None:
            core.execute(instruction, value)
        else:
            issue(core, instruction, dict(zip(leading, args, strict=False), **keywords), value)

    call.__name__ = call.__qualname__ = name
    call.__doc__ = "\n\n".join([doc, *(f"``{name}{signature}``" for signature in signatures)])
    rest = Parameter("args", Parameter.VAR_POSITIONAL), Parameter("kwargs", Parameter.VAR_KEYWORD)
    shared = Signature([*_signature(leading, {}).parameters.values(), *rest])
    vars(call).update(forms=signatures, __signature__=shared if forms[1:] else signatures[0])
    return call


def _signature(names: list[str], defaults: dict[str, Any]) -> Signature:
    kind = Parameter.POSITIONAL_OR_KEYWORD
    return Signature([Parameter(n, kind, default=defaults.get(n, Parameter.empty)) for n in names])


def _frozen(value: Any) -> Hashable:
    if isinstance(value, list | tuple):
        return tuple(map(_frozen, value))
    return value if isinstance(value, Hashable) else object()  # decoding will refuse it
