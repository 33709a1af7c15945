"""pyasc's ``insert_sync``: its compiler removes the kernel's flags and barriers, and adds its own.

They are a queue's hand-over after each write to its tensor, a barrier on V after any other write,
and flags between V and S around each scalar access. So a load into a `TBuf` is not ordered at all.
A `LocalTensorAuto` is a queue of one buffer: VECOUT if it is ever stored, or else VECIN if it is
ever loaded. The rules are from hicann/pyasc: ``EraseSync.cpp``, ``InsertSync.cpp`` and
``MaterializeTensor.cpp``.
"""

import math
from collections.abc import Hashable, Iterable
from typing import Any

from ascendviz.asc import frames
from ascendviz.asc.dtypes import DataType, check_dtype, whole
from ascendviz.asc.enums import TPosition
from ascendviz.asc.tensors import LocalTensor, tensor_in
from ascendviz.asc.tpipe import TPipe
from ascendviz.model.buffers import Buffer
from ascendviz.model.core import Core, calling_core
from ascendviz.model.findings import Kind
from ascendviz.model.instruction import Instruction
from ascendviz.model.local_memory import UNNAMED
from ascendviz.model.record import MTE2, MTE3, S, V

__all__ = ["LocalTensorAuto"]


class SyncInserter:
    """Stands between one core's calls and its pipes."""

    def __init__(self, core: Core, is_on: bool) -> None:
        self._core, self.is_on = core, is_on
        self._execute = core.execute
        self._placed: dict[Hashable, Buffer] = {}  # by the calls that lead to its line
        self._copied_by: dict[Buffer, set[int]] = {}  # the pipes that have loaded or stored it
        core.registers.sync_inserter = self
        if is_on:
            core.execute = self._execute_and_order  # type: ignore[method-assign]
            core.registers.at_exit.append(core.drain)

    @property
    def erases(self) -> bool:
        """Whether to drop a flag or barrier asked for now. A library call keeps its own."""
        return self.is_on and not self._core.is_in_one_call

    def _execute_and_order(self, instruction: Instruction, operand: Any = None) -> None:
        core, pipe = self._core, instruction.pipe
        if not self.erases or core.is_cube:
            self._execute(instruction, operand)
            return
        if pipe == S:
            core.order(V, S)
        elif pipe == MTE3 and any(self._note_copy(p.buffer, MTE3) for p in instruction.reads):
            core.order(V, MTE3)
        self._execute(instruction, operand)
        if pipe == S:
            core.order(S, V)
        elif instruction.writes:
            self._hand_over(instruction.writes[0].buffer, pipe)

    def _hand_over(self, buffer: Buffer, pipe: int) -> None:
        if pipe == MTE2 and self._note_copy(buffer, MTE2):
            self._core.order(MTE2, V)
        elif buffer.route:
            self._core.order(*buffer.route)
        else:
            self._core.barrier(V)

    def _note_copy(self, buffer: Buffer, pipe: int) -> bool:
        """Returns whether the buffer is a `LocalTensorAuto`."""
        if buffer not in self._copied_by:
            return False
        self._copied_by[buffer].add(pipe)
        if self._copied_by[buffer] == {MTE2, MTE3}:
            message = (
                f"{buffer.extent.name} is both loaded and stored. pyasc makes it a VECOUT queue, "
                f"so nothing waits for its load."
            )
            remedy = "Store from a second `LocalTensorAuto`."
            self._core.report(Kind.RACE, message, remedy, buffer.family)
        return True

    def allocate(self, size_bytes: int) -> Buffer:
        """The buffer of the calling line. pyasc inlines helpers, so each use of one has its own."""
        core = self._core
        key = size_bytes, *((frame.f_code, frame.f_lasti) for frame in frames.kernel_frames())
        if key not in self._placed:
            pipe = core.registers.tpipe or TPipe()
            (buffer,) = pipe._place(core, lambda: UNNAMED, TPosition.VECCALC, 1, size_bytes)
            self._placed[key], self._copied_by[buffer] = buffer, set()
        buffer = self._placed[key]
        if MTE3 in self._copied_by[buffer]:
            core.order(MTE3, V)
        if MTE2 in self._copied_by[buffer]:
            core.order(V, MTE2)
        return buffer


class LocalTensorAuto(LocalTensor):
    """A tensor that pyasc places and synchronises. Using one turns ``insert_sync`` on."""

    def __new__(cls, dtype: DataType, shape: int | Iterable[int]) -> Any:
        core = calling_core()
        lengths = shape if isinstance(shape, Iterable) else [shape]
        count = math.prod(whole("A length in `shape`", length) for length in lengths)
        inserter = core.registers.sync_inserter or SyncInserter(core, is_on=True)
        with core.as_one_call():
            buffer = inserter.allocate(count * check_dtype(dtype).itemsize)
        return tensor_in(buffer, dtype, buffer.start, buffer.end)
