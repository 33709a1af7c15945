"""Turning an API call into an `Instruction`.

A kernel makes the same few calls again and again. Each distinct call is checked and prepared once,
here, and kept in ``core.decoded``; after that, issuing it is one look-up.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any

from ascendviz._support.types import Array
from ascendviz.asc.dtypes import DataType
from ascendviz.chip import BLOCK_BYTES
from ascendviz.model.core import Core
from ascendviz.model.findings import Fault, Flaw
from ascendviz.model.footprint import Footprint
from ascendviz.model.local_memory import Patch
from ascendviz.model.pipe import Instruction
from ascendviz.model.record import MTE2, MTE3, Extent, Op, Touch, Transfer, V

if TYPE_CHECKING:
    from ascendviz.asc.tensors import LocalTensor


class Decoder:
    """Collects the operands of one call, checking each."""

    def __init__(self, core: Core, name: str) -> None:
        self.core, self.name = core, name
        self.faults: list[Flaw] = []
        self._reads: list[tuple[Patch, Touch]] = []
        self._writes: list[tuple[Patch, Touch]] = []

    def require_types(self, allowed: Sequence[DataType], **tensors: LocalTensor) -> DataType:
        """The one type, out of `allowed`, that all of `tensors` must have."""
        types: set[DataType] = {self.local(role, t).dtype for role, t in tensors.items()}
        if len(types) > 1:
            listed = ", ".join(f"{role} is {tensor.dtype}" for role, tensor in tensors.items())
            message = f"{self.name} needs operands of one type, but {listed}."
            raise Fault("bad_argument", message, "Convert with asc.cast.")
        (dtype,) = types
        if dtype not in allowed:
            message = f"{self.name} has no {dtype} form. It takes {', '.join(map(str, allowed))}."
            raise Fault("bad_argument", message, "Convert with asc.cast.")
        return dtype

    def local(self, role: str, tensor: Any) -> Any:
        if not hasattr(tensor, "buffer"):
            raise Fault(
                "bad_argument",
                f"{role} of {self.name} must be a LocalTensor, not {type(tensor).__name__}.",
                "The vector unit reaches only UB: copy the data in with asc.data_copy.",
            )
        return tensor

    def read(self, tensor: LocalTensor, shape: Footprint | int, align: int = BLOCK_BYTES) -> Array:
        """Declare a read of a number of elements, or of rows of bytes; returns a view of them."""
        return self._view(tensor, shape, False, align)

    def write(self, tensor: LocalTensor, shape: Footprint | int, align: int = BLOCK_BYTES) -> Array:
        """Declare a write, likewise."""
        return self._view(tensor, shape, True, align)

    def _view(self, tensor: LocalTensor, shape: Footprint | int, writes: bool, align: int) -> Array:
        memory = self.core.ub.bytes
        rows = Footprint(0, shape * tensor.dtype.itemsize) if isinstance(shape, int) else shape
        if not rows.length * rows.rows:
            return memory[:0].view(tensor.dtype.dtype)
        self.declare(tensor, [rows], writes, align)
        view = rows.view(memory, tensor.offset)
        return view[0].view(tensor.dtype.dtype) if isinstance(shape, int) else view

    def declare(
        self, tensor: LocalTensor, shapes: Sequence[Footprint], writes: bool, align: int
    ) -> int:
        """Declare and check one operand's bytes, counted from its start; returns where they end."""
        ub, extent, itemsize = self.core.ub, tensor.buffer.named(tensor), tensor.dtype.itemsize
        if not shapes:
            return tensor.offset
        start, end = tensor.offset, tensor.offset + max(shape.end for shape in shapes)
        elements = extent.elements(start + shapes[0].offset, end, itemsize)
        what = f"{self.name} {'writes' if writes else 'reads'} {elements}"
        if start % align:
            message = f"{what}, which starts {start % align} bytes past a {align}-byte boundary."
            remedy = f"Start at a multiple of {align // itemsize} elements."
            self._note("misaligned", message, remedy, (tensor.buffer.family, start - extent.start))
        if start < extent.start or end > tensor.end:
            size = tensor.end - extent.start
            fault = (
                "out_of_bounds",
                f"{what}, but the tensor ends at {size // itemsize} elements ({size} bytes).",
                "Check the count and offset. Note that init_buffer takes bytes, not elements.",
            )
            if start < 0 or end > len(ub.bytes):
                raise Fault(*fault)
            # It goes on, as the chip would, into the next buffer.
            self._note(*fault, tensor.buffer.family)
        for shape in shapes:
            footprint = shape._replace(offset=start + shape.offset)
            touch = ub.patch(tensor.buffer, footprint), Touch(extent, footprint, itemsize)
            (self._writes if writes else self._reads).append(touch)
        return end

    def _note(self, kind: str, message: str, remedy: str, about: Hashable) -> None:
        """An operand that is both read and written is at fault once."""
        if not any(fault[0] == kind and about in fault for fault in self.faults):
            self.faults.append((kind, message, remedy, about))

    def skip_values(self) -> Callable[[Any], None]:
        """Work for ``values=False``: only mark what would have been written."""
        marks = [touch.footprint.view(self.core.ub.skipped) for _, touch in self._writes]

        def work(_: Any) -> None:
            for mark in marks:
                mark.fill(True)

        return work

    def _check_reach(self, pipe: int, buffer: Extent) -> None:
        is_in_ub = buffer.memory == "UB"
        if is_in_ub == self.core.is_cube:
            kind, test = ("vector", "aiv") if is_in_ub else ("cube", "aic")
            message = f"{buffer.name} is in {buffer.memory}, which only a {kind} core has."
            raise Fault("bad_argument", message, f"Put this under `if asc.ascend_is_{test}():`.")
        if pipe in (MTE2, MTE3, V) and buffer.memory not in ("UB", "L1"):
            message = f"{self.name} cannot reach {buffer.name}, which is in {buffer.memory}."
            raise Fault("bad_argument", message, "Fill L0 with load_data; empty it with fixpipe.")

    def finish(
        self,
        pipe: int,
        work: Callable[[Any], object],
        busy: float,
        latency: float = 0,
        transfer: Transfer | None = None,
        **params: Any,
    ) -> Instruction:
        """The instruction, to run on `pipe`."""
        for _, touch in self._reads + self._writes:
            self._check_reach(pipe, touch.buffer)
        op = Op(
            self.name,
            params=tuple(params.items()),
            busy=busy,
            latency=latency,
            reads=tuple(touch for _, touch in self._reads),
            writes=tuple(touch for _, touch in self._writes),
            transfer=transfer,
        )
        return Instruction(
            op,
            self.core.record.op_number(op),
            self.core.pipes[pipe],
            reads=tuple(patch for patch, _ in self._reads),
            writes=tuple(patch for patch, _ in self._writes),
            work=work,
            buffers=tuple(dict.fromkeys(patch.buffer for patch, _ in self._reads + self._writes)),
            busy=busy,
            latency=latency,
            gm_span=transfer.footprint.end if transfer else 0,
            faults=self.faults,
        )


def do_nothing(_: Any) -> None:
    """The work of an instruction that has none."""
