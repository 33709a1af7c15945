"""Turning a call into an `Instruction`.

A kernel makes the same few calls again and again, on every core. Each distinct call is checked and
prepared once, here, and kept in ``core.decoded``. After that, issuing it is one look-up.

All the cores of one kind share the result, so it must not depend on the core that calls first.
Their on-chip memory is one array, with a *row* for each core. The views that a decoder gives out
have all these rows, and the instruction's work picks its own core's with ``view[row]``.

A call makes a `Decoder`, declares each operand with `read` or `write`, and ends with `finish`.
A mistake that the kernel cannot continue after raises an error. Any other is kept as a `Flaw`,
which is reported each time that the instruction is issued.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Protocol, TypeVar

from ascendviz._support.types import Array
from ascendviz.asc.dtypes import DataType
from ascendviz.chip import BLOCK_BYTES
from ascendviz.model.buffers import Buffer
from ascendviz.model.core import Core
from ascendviz.model.findings import BadArgument, Fault, Flaw, Kind
from ascendviz.model.footprint import Footprint
from ascendviz.model.instruction import Input, Instruction, Work
from ascendviz.model.local_memory import UNNAMED
from ascendviz.model.patches import Patch
from ascendviz.model.record import MTE2, MTE3, Extent, Op, S, Touch, Transfer, V

T = TypeVar("T")
CONVERT = "Convert the values with `asc.cast`; or, to keep the bits, use `reinterpret_cast`."


class OnChip(Protocol):
    """What a decoder needs of a `LocalTensor`. Offsets are bytes in the core's row."""

    buffer: Buffer
    dtype: DataType
    offset: int
    end: int


class _Declared:
    """The bytes that a call reads, or those that it writes, in two forms."""

    def __init__(self) -> None:
        self.patches: list[Patch] = []  # for the checks
        self.touches: list[Touch] = []  # for the record


def decoded(core: Core, decode: Callable[..., T], *arguments: Hashable) -> T:
    """``decode(core, *arguments)``, which is called only the first time."""
    result: T | None = core.decoded.get((decode, arguments))
    if result is None:
        result = core.decoded[decode, arguments] = decode(core, *arguments)
    return result


def named_extent(core: Core, tensor: OnChip) -> Extent:
    """The name and place of a tensor's buffer.

    A tensor made from an address has no name. It gets that of the kernel's variable that holds it.
    """
    buffer = tensor.buffer
    if buffer.extent.name == UNNAMED:
        name = core.machine.variable_name(core.index, tensor)
        buffer.extent = buffer.extent._replace(name=name or buffer.extent.position)
    return buffer.extent


class Decoder:
    """Collects the operands of one call, checking each."""

    def __init__(self, core: Core, name: str) -> None:
        self.core, self.name, self.layout = core, name, core.ub.layout
        self.flaws: list[Flaw] = []
        self._reads, self._writes = _Declared(), _Declared()
        self._extents: list[Extent] = []  # of its operands
        self._inputs: list[Input] = []
        self._is_linked = True  # False if a patch overlaps too many others: see `Patches.link`

    def local(self, role: str, tensor: Any) -> Any:
        """Return `tensor`, which must be a `LocalTensor`. `role` is the parameter's name."""
        if not hasattr(tensor, "buffer"):
            raise BadArgument(
                f"`{role}` of `{self.name}` must be a LocalTensor, not {type(tensor).__name__}.",
                "The vector unit reaches only UB: copy the data in with `asc.data_copy`.",
            )
        return tensor

    def require_types(
        self, allowed: Sequence[DataType], remedy: str = CONVERT, /, **tensors: OnChip
    ) -> DataType:
        """The one type, out of `allowed`, that all of `tensors` must have."""
        types: set[DataType] = {self.local(role, t).dtype for role, t in tensors.items()}
        if len(types) > 1:
            listed = ", ".join(f"`{role}` is `{tensor.dtype}`" for role, tensor in tensors.items())
            raise BadArgument(f"`{self.name}` needs operands of one type, but {listed}.", remedy)
        (dtype,) = types
        if dtype not in allowed:
            listed = ", ".join(f"`{each}`" for each in allowed)
            raise BadArgument(f"`{self.name}` has no `{dtype}` form. It takes {listed}.", remedy)
        return dtype

    def require_memory(self, role: str, tensor: OnChip, *memories: str) -> None:
        extent = named_extent(self.core, self.local(role, tensor))
        if extent.memory not in memories:
            raise BadArgument(
                f"`{role}` of `{self.name}` must be in {' or '.join(memories)}; {extent.name} is "
                f"in {extent.memory}."
            )

    def read(
        self,
        tensor: OnChip,
        shape: Footprint | int,
        align: int = BLOCK_BYTES,
        data_bytes: int | None = None,
    ) -> Array:
        """Declare a read of a number of elements, or of rows of bytes. Returns a view of them.

        The view is (core, element) in the tensor's type, or (core, row, byte) for a `Footprint`.

        :param data_bytes: how much of each row must hold data, if the rest may be padding.
        """
        self.declare(tensor, _rows(tensor, shape), False, align, data_bytes)
        return self._view(tensor, shape)

    def write(self, tensor: OnChip, shape: Footprint | int, align: int = BLOCK_BYTES) -> Array:
        """Declare a write, in the same way as a read."""
        self.declare(tensor, _rows(tensor, shape), True, align)
        return self._view(tensor, shape)

    def _view(self, tensor: OnChip, shape: Footprint | int) -> Array:
        if isinstance(shape, int):
            return self.elements(tensor, tensor.offset + shape * tensor.dtype.itemsize)
        start = tensor.offset + shape.offset
        return self.layout.view(start, (shape.rows, shape.length), (shape.pitch, 1))

    def elements(self, tensor: OnChip, end: int) -> Array:
        """A view of a tensor up to byte `end` of the core's memory. It declares no access."""
        return self.layout.bytes[:, tensor.offset : end].view(tensor.dtype.dtype)

    def declare(
        self,
        tensor: OnChip,
        shapes: Sequence[Footprint],
        writes: bool,
        align: int,
        data_bytes: int | None = None,
    ) -> list[Footprint]:
        """Declare and check one operand's bytes. The offsets in `shapes` count from its start.

        Returns the same footprints, with offsets that count from the start of the core's memory.
        """
        extent, itemsize = named_extent(self.core, tensor), tensor.dtype.itemsize
        placed = [shape.moved(tensor.offset) for shape in shapes]
        if not placed:
            return placed
        self._check_kind_of_core(extent)
        self._extents.append(extent)
        patches = [self.layout.patches.at(tensor.buffer, footprint) for footprint in placed]
        end = max([patch.end for patch in patches])
        if tensor.offset % align or tensor.offset < extent.start or end > tensor.end:
            elements = extent.elements(placed[0].offset, end, itemsize)
            what = f"`{self.name}` {'writes' if writes else 'reads'} {elements}"
            self._check_alignment(tensor, align, what)
            self._check_bounds(tensor, end, what)
        declared = self._writes if writes else self._reads
        declared.patches += patches
        for patch in patches:
            footprint = patch.footprint
            self._is_linked &= self.layout.patches.link(patch, writes)
            declared.touches.append(Touch(extent, footprint, itemsize, tensor.dtype.dtype))
            if not writes and data_bytes != 0:
                data = footprint._replace(length=data_bytes) if data_bytes else footprint
                self._inputs.append(Input(patch, data, itemsize))
        return placed

    def _check_kind_of_core(self, extent: Extent) -> None:
        is_in_ub = extent.memory == "UB"
        if is_in_ub == self.core.is_cube:
            kind, test = ("vector", "aiv") if is_in_ub else ("cube", "aic")
            raise BadArgument(
                f"{extent.name} is in {extent.memory}, which only a {kind} core has.",
                f"Put this under `if asc.ascend_is_{test}():`.",
            )

    def _check_alignment(self, tensor: OnChip, align: int, what: str) -> None:
        if excess := tensor.offset % align:
            message = f"{what}, which starts {excess} bytes past a {align}-byte boundary."
            remedy = f"Start at a multiple of {align // tensor.dtype.itemsize} elements."
            about = tensor.buffer.family, tensor.offset - tensor.buffer.start
            self._add_once(Flaw(Kind.MISALIGNED, message, remedy, (about,)))

    def _check_bounds(self, tensor: OnChip, end: int, what: str) -> None:
        if tensor.offset >= tensor.buffer.start and end <= tensor.end:
            return
        size = tensor.end - tensor.buffer.start
        message = (
            f"{what}, but the tensor ends at {size // tensor.dtype.itemsize} elements "
            f"({size} bytes)."
        )
        remedy = "Check the count, offset and strides. `init_buffer` takes bytes, not elements."
        if tensor.offset < self.layout.own.start or end > self.layout.own.stop:
            raise Fault(Kind.OUT_OF_BOUNDS, message, remedy)
        # It is still in the core's memory, so it runs, and reaches the next buffer as on the chip.
        self._add_once(Flaw(Kind.OUT_OF_BOUNDS, message, remedy, (tensor.buffer.family,)))

    def _add_once(self, new: Flaw) -> None:
        """Keep a flaw, unless it is known: an operand may be declared as a read and as a write."""
        if not any((old.kind, old.about) == (new.kind, new.about) for old in self.flaws):
            self.flaws.append(new)

    def skip_values(self) -> Work:
        """The work for a launch with ``values=False``: mark the written bytes as not computed."""
        layout, footprints = self.layout, [patch.footprint for patch in self._writes.patches]
        views = [
            layout.view(offset, (rows, length), (pitch, 1), layout.skipped)
            for offset, length, pitch, rows in footprints
        ]

        def work(row: int, _: object) -> None:
            for view in views:
                view[row] = True

        return work

    def _check_reach(self, pipe: int, extent: Extent) -> None:
        if pipe == S and extent.memory != "UB":
            raise BadArgument(
                f"`{self.name}` cannot reach {extent.name}, which is in {extent.memory}. On the "
                f"chip, the scalar unit reaches only UB.",
                "Store the data to GM, and use it from there.",
            )
        if pipe in (MTE2, MTE3, V) and extent.memory not in ("UB", "L1"):
            raise BadArgument(
                f"`{self.name}` cannot reach {extent.name}, which is in {extent.memory}.",
                "Fill L0 with `load_data`; empty it with `fixpipe`.",
            )

    def finish(
        self,
        pipe: int,
        work: Work,
        busy: float,
        latency: float = 0,
        transfer: Transfer | None = None,
        flops: int = 0,
        **params: Any,
    ) -> Instruction:
        """The instruction, to run on `pipe`. `params` go into the record, for pictures.

        It holds the pipe for `busy` cycles, and its result is ready `latency` cycles after that.
        `transfer` is the shape of its access to GM, if it has one.
        """
        for extent in self._extents:
            self._check_reach(pipe, extent)
        op = Op(
            self.name,
            params=tuple(params.items()),
            busy=busy,
            latency=latency,
            reads=tuple(self._reads.touches),
            writes=tuple(self._writes.touches),
            transfer=transfer,
            flops=flops,
        )
        reads, writes = tuple(self._reads.patches), tuple(self._writes.patches)
        uses = dict.fromkeys(reads, False) | dict.fromkeys(writes, True)
        # A queue's buffer may be used only while the kernel holds it. The exception is a read by
        # the pipe that fills it (the first of its `route`), because no other pipe changes it.
        held = [
            patch.buffer
            for patch, is_written in uses.items()
            if patch.buffer.route and (is_written or patch.buffer.route[0] != pipe)
        ]
        return Instruction(
            op,
            self.core.record.ops.number(op),
            pipe,
            reads=reads,
            writes=writes,
            uses=tuple(uses.items()),
            inputs=tuple(self._inputs),
            work=work,
            busy=busy,
            latency=latency,
            queue_buffers=tuple(dict.fromkeys(held)),
            flaws=self.flaws,
            gm_span=transfer.footprint.end if transfer else 0,
            gm_shape=(int(transfer.mode), *transfer.footprint[1:]) if transfer else (),
            is_linked=self._is_linked,
        )


def _rows(tensor: OnChip, shape: Footprint | int) -> list[Footprint]:
    """A count of elements, or a footprint, as a list that is empty if there are no bytes."""
    rows = Footprint(0, shape * tensor.dtype.itemsize) if isinstance(shape, int) else shape
    return [rows] if rows.length * rows.rows else []
