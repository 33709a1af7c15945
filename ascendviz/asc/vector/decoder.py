"""Decoding one vector call.

A call takes either a count, or a mask, a number of repeats and strides. Both come down to one
`Walk` for each operand.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ascendviz.asc.decode import CONVERT, Decoder
from ascendviz.asc.dtypes import DataType, whole
from ascendviz.asc.settings import WORD_BITS, mask_of_words
from ascendviz.asc.vector import banks
from ascendviz.asc.vector.lanes import Lanes
from ascendviz.asc.vector.params import DENSE, MOST_8_BITS, MOST_STRIDES
from ascendviz.asc.vector.walks import Walk, footprints
from ascendviz.chip import BLOCK_BYTES, REPEAT_BYTES
from ascendviz.model.core import FULL_MASK, Core
from ascendviz.model.findings import BadArgument, Flaw, Kind
from ascendviz.model.instruction import Flow, Instruction, Work, do_nothing
from ascendviz.model.record import Extent, V
from ascendviz.model.timing import cost
from ascendviz.tiling import ceil_div

OWN_PLACE = "Give dst a place of its own."
_MOST_COUNT = 2**31 - 1
_MOST_COUNTED_BYTES = 2**22  # far more than UB holds, so such a mask was meant as lanes


class Operand(NamedTuple):
    """One operand, as a run records it under the parameter ``operands``."""

    role: str
    buffer: Extent
    offset: int
    walk: Walk
    is_written: bool


class VectorDecoder(Decoder):
    """Decodes one vector call, whose arguments are in `args` under pyasc's names."""

    # `set_lanes` fills these in.
    itemsize: int
    lanes: int
    mask: int
    repeats: int
    count: int | None

    def __init__(self, core: Core, name: str, args: dict[str, Any]) -> None:
        super().__init__(core, name)
        self.args = args
        self.operands: list[Operand] = []
        self.has_strides = "count" not in args
        self.reads_settings = False  # if so, the instruction holds only for the present settings
        self.mask_left = FULL_MASK  # what the mask register holds after the call
        self.ends_counter_mode = False

    def dtypes(self, *roles: str) -> list[DataType]:
        """The types of some operands, which must lie in UB."""
        tensors = [self.local(role, self.args[role]) for role in roles]
        for role, tensor in zip(roles, tensors, strict=True):
            if (memory := tensor.buffer.extent.memory) != "UB":
                raise BadArgument(
                    f"`{role}` of `{self.name}` is in {memory}; the vector unit reaches only UB."
                )
        return [tensor.dtype for tensor in tensors]

    def common_type(
        self, allowed: Sequence[DataType], *roles: str, remedy: str = CONVERT
    ) -> DataType:
        """The one type, out of `allowed`, that some operands must have."""
        self.dtypes(*roles)
        return self.require_types(allowed, remedy, **{role: self.args[role] for role in roles})

    def number(self, name: str, most: int) -> int:
        """The argument `name`, which must be 0 to `most`."""
        return whole(f"`{name}` of `{self.name}`", self.args[name], 0, most)

    def member(self, name: str, kind: type) -> Any:
        """The argument `name`, which must be one of the enumeration or class `kind`."""
        if not isinstance(self.args[name], kind):
            raise BadArgument(
                f"`{name}` of `{self.name}` must be a {kind.__name__}, not {self.args[name]!r}."
            )
        return self.args[name]

    def flaw(self, message: str, remedy: str) -> None:
        """A bad argument after which the core can go on."""
        self.flaws.append(Flaw(Kind.BAD_ARGUMENT, message, remedy))

    def set_lanes(
        self, itemsize: int, most_repeats: int = MOST_8_BITS, heeds_mask: bool = True
    ) -> None:
        """Read the count, or the mask and the repeats. The widest type sets the lanes."""
        self.itemsize, self.lanes = itemsize, REPEAT_BYTES // itemsize
        all_lanes = (1 << self.lanes) - 1
        self.mask, self.count = all_lanes, None
        is_counting = self.core.registers.counter_site is not None
        if "count" in self.args or "mask" in self.args:
            register = self._mask_register(is_counting)
            if self.ends_counter_mode:
                self.count = self.number("count", _MOST_COUNT)
            elif heeds_mask and is_counting:
                self.count = self._counted(register)
            elif heeds_mask:
                self.mask = register & all_lanes
        if self.count is not None:
            self.repeats = ceil_div(self.count, self.lanes)
        elif self.has_strides:
            (spelling,) = self.args.keys() & {"repeat", "repeat_time", "repeat_times"}
            self.repeats = self.number(spelling, most_repeats)
        else:
            self.repeats = 1  # a count that is not written to the register has no effect

    def _mask_register(self, is_counting: bool) -> int:
        """Its value, once the call has written it."""
        mask = self.args.get("mask")
        if not self.args.get("is_set_mask", True):
            self.reads_settings, self.mask_left = True, self.core.registers.mask
        elif not self.has_strides:
            self.ends_counter_mode = True
        elif isinstance(mask, list | tuple):
            self.mask_left = mask_of_words(*mask) if is_counting else self._mask_of_words(mask)
        elif is_counting:
            self.mask_left = self.number("mask", _MOST_COUNT)
        else:
            self.mask_left = (1 << self.number("mask", self.lanes)) - 1
        return self.mask_left

    def _counted(self, register: int) -> int:
        count: int = register % 2**WORD_BITS
        if count * self.itemsize > _MOST_COUNTED_BYTES:
            raise BadArgument(
                f"The mask is in counter mode, so `{self.name}` takes it as {count:,} elements.",
                "Give `set_vector_mask` a length and `asc.MaskMode.COUNTER`, or go back to lanes "
                "with `asc.set_mask_norm()`.",
            )
        return count

    def _mask_of_words(self, words: Sequence[int]) -> int:
        if not ceil_div(self.lanes, WORD_BITS) <= len(words) <= 2:
            raise BadArgument(
                f"`mask` of `{self.name}` has {len(words)} word(s), for {self.lanes} lanes.",
                "Give two 64-bit words, the low lanes first.",
            )
        mask = mask_of_words(*words)
        # With every bit set it means all lanes, and pyasc's own tests use that on 32-bit elements.
        if mask >> self.lanes and mask != FULL_MASK:
            raise BadArgument(
                f"`mask` of `{self.name}` goes up to lane {mask.bit_length() - 1}, but a repeat "
                f"of {8 * self.itemsize}-bit elements has lanes 0 to {self.lanes - 1}.",
                f"Make the second word 0, and use only the low {self.lanes} bits of the first.",
            )
        return mask

    def strides(self, kind: Any) -> list[tuple[int, int]]:
        """The block stride and repeat stride of each operand in ``repeat_params``."""
        operands = len(kind._fields) // 2  # all the block strides come first
        if not self.has_strides:
            return [DENSE] * operands
        given = self.member("repeat_params", kind)
        checked = [
            whole(f"`{field}` of `{self.name}`", given[i], 0, MOST_STRIDES[kind][i // operands])
            for i, field in enumerate(kind._fields)
        ]
        return list(zip(checked[:operands], checked[operands:], strict=True))

    def walk(self, role: str, block_stride: int = 1, repeat_stride: int = 8) -> Walk:
        """The walk of an operand that has an element under each lane."""
        size = self.args[role].dtype.itemsize
        step = repeat_stride * BLOCK_BYTES if self.has_strides else self.lanes * size
        return Walk(size, self.lanes, self.mask, self.repeats, block_stride, step, self.count)

    def source(self, role: str, walk: Walk) -> Lanes:
        """Declare the lanes that are read."""
        return self._operand(role, walk, False, BLOCK_BYTES)

    def target(self, walk: Walk, *sources: Lanes, align: int = BLOCK_BYTES) -> Lanes:
        """Declare the lanes of ``dst``, which may not overtake any of `sources`."""
        dst = self._operand("dst", walk, True, align)
        reaches_second_block = walk.mask >> BLOCK_BYTES // walk.itemsize
        if not walk.block_stride and reaches_second_block:
            self.flaw(
                f"`{self.name}` has a dst block stride of 0, whose result is undefined.",
                "Blocks side by side have a stride of 1.",
            )
        if any(dst.overtakes(src) for src in sources):
            self.flaw(
                f"`{self.name}` works {self.lanes} elements at a time, and its dst overlaps its "
                f"source so that it overwrites elements before it has read them.",
                OWN_PLACE,
            )
        return dst

    def check_whole_overlap(self, dst: Lanes, *sources: Lanes) -> None:
        """Within a repeat, dst must be the very elements of a source of its type, or none."""
        alike = [src for src in sources if src.walk.itemsize == dst.walk.itemsize]
        if not self.flaws and any(dst.overlaps_partly(src) for src in alike):
            self.flaw(
                f"Within one repeat of `{self.name}`, dst overlaps a source only in part. The "
                f"chip allows them to be exactly the same elements, or to share none.",
                OWN_PLACE,
            )

    def _operand(self, role: str, walk: Walk, is_written: bool, align: int) -> Lanes:
        tensor = self.args[role]
        placed = self.declare(tensor, footprints(walk), is_written, align)
        self.operands.append(Operand(role, tensor.buffer.extent, tensor.offset, walk, is_written))
        end = max((footprint.end for footprint in placed), default=tensor.offset)
        return Lanes(self.elements(tensor, end), walk, tensor.offset, placed)

    @property
    def is_empty(self) -> bool:
        """With no count, mask or repeat, an instruction does nothing."""
        return not (self.repeats and self.mask)

    def done(
        self,
        work: Work,
        family: str,
        flow: Flow | None = None,
        calculates: bool = True,
        **params: Any,
    ) -> Instruction:
        """The instruction.

        :param family: names its cost for each repeat, in ``data/chips.json``.
        :param flow: how it passes leftovers on. Without one, reading any is a finding.
        :param calculates: False if it only moves or converts elements.
        """
        written = [(o.offset, o.walk) for o in self.operands if o.is_written]
        read = tuple((o.offset, o.walk) for o in self.operands if not o.is_written)
        conflict = banks.cycles_per_repeat(written[0], read) if written else 1
        busy, latency = cost.vector(
            self.core.chip, family, self.repeats * self.lanes, self.itemsize, conflict
        )
        if self.is_empty:
            work = do_nothing
        elif not self.core.values:
            work = self.skip_values()

        if self.count is None:
            size, elements = {"mask": self.mask, "repeats": self.repeats}, self.mask.bit_count()
            elements *= self.repeats
        else:
            size, elements = {"count": self.count}, self.count
        params = size | {"dtype": self.args["dst"].dtype.name} | params
        params["operands"] = tuple(self.operands)
        flops = elements if calculates else 0
        instruction = self.finish(V, work, busy, latency, flops=flops, **params)
        instruction.flow = flow
        return instruction
