"""What the library functions share: their checks, their scratch space, and their barriers.

Each function is our own composition of vector instructions. So its time, its last bits and its
need for scratch space are not those of Huawei's. Its rules are from hicann/asc-devkit,
``SIMD-API/adv_api/``.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ascendviz.asc.decode import Decoder, decoded, named_extent
from ascendviz.asc.dtypes import DataType, float32, whole
from ascendviz.asc.settings import reset_mask, set_mask_norm
from ascendviz.asc.tensors import LocalTensor, tensor_in
from ascendviz.chip import BLOCK_BYTES
from ascendviz.model.buffers import Buffer
from ascendviz.model.core import Core, calling_core
from ascendviz.model.findings import BadArgument, Fault, Kind, NotModelled
from ascendviz.model.record import Extent, V
from ascendviz.tiling import round_up

# From the size of a batch to the number of elements in each of its scratch tensors.
Needs = Callable[[int], Sequence[int]]


@contextmanager
def library_call(name: str, temp_buffer: LocalTensor | None) -> Iterator["LibraryCall"]:
    """Every instruction inside counts as the caller's line. It leaves the mask as at the start
    of a kernel."""
    core = calling_core()
    with core.as_one_call():
        set_mask_norm()
        yield LibraryCall(core, name, temp_buffer)
        reset_mask()


class LibraryCall:
    """One call of a library function."""

    def __init__(self, core: Core, name: str, temp_buffer: LocalTensor | None) -> None:
        self.core, self.name = core, name
        self._decoder = Decoder(core, name)
        self._temp_buffer = temp_buffer
        self._bytes_of: dict[str, range] = {}  # by the operand's role

    def run(self, instruction: Callable[..., None], *args: Any, **keywords: Any) -> None:
        """Issue a vector instruction, and make the next one wait for it."""
        instruction(*args, **keywords)
        self.core.barrier(V)

    def common_type(self, allowed: Sequence[DataType], **tensors: LocalTensor) -> DataType:
        """The one type, out of `allowed`, that some tensors in UB must have."""
        for role, tensor in tensors.items():
            self._decoder.require_memory(role, tensor, "UB")
        return self._decoder.require_types(allowed, **tensors)

    def number(self, role: str, value: Any, least: int = 0, most: int = 2**31 - 1) -> int:
        return whole(f"`{role}` of `{self.name}`", value, least, most)

    def row_length(self, role: str, value: Any, dtype: DataType) -> int:
        """A number of elements that must fill whole blocks."""
        length, per_block = self.number(role, value, least=1), BLOCK_BYTES // dtype.itemsize
        if length % per_block:
            raise BadArgument(
                f"`{role}` of `{self.name}` is {length:,}, and a row must fill whole "
                f"{BLOCK_BYTES}-byte blocks.",
                f"Pad each row to {round_up(length, per_block):,} elements.",
            )
        return length

    def uses(self, count: int, **tensors: LocalTensor) -> None:
        """Note that the call reads or writes the first `count` elements of some operands."""
        for role, tensor in tensors.items():
            end = tensor.offset + count * tensor.dtype.itemsize
            self._bytes_of[role] = range(tensor.offset, min(end, tensor.end))
            if end > tensor.end:
                message = (
                    f"`{self.name}` needs {count:,} elements of `{role}`, but "
                    f"{named_extent(self.core, tensor).name} has {size_of(tensor):,} from there."
                )
                remedy = "Check the count or the shape, and the size of the buffer."
                if end > self.core.chip.ub_bytes:
                    raise Fault(Kind.OUT_OF_BOUNDS, message, remedy)
                self.core.report(Kind.OUT_OF_BOUNDS, message, remedy, tensor.buffer.family)

    def keep_apart(self, dst: str, *sources: str, may_be_in_place: bool = True) -> None:
        """Huawei's pages forbid any overlap, but its own operators make these calls in place."""
        written = self._bytes_of[dst]
        for role in sources:
            read = self._bytes_of[role]
            overlaps = max(read.start, written.start) < min(read.stop, written.stop)
            if overlaps and not (may_be_in_place and read.start == written.start):
                raise BadArgument(
                    f"`{dst}` of `{self.name}` overlaps `{role}`.",
                    f"Give `{dst}` a place of its own.",
                )

    def scratch(
        self, total: int, step: int, needs: Needs, dtype: DataType = float32
    ) -> tuple[int, list[LocalTensor]]:
        """Cut `total` into batches, each a multiple of `step`, for which there is room.

        Returns the size of a batch, and its scratch tensors.
        """

        def sizes(batch: int) -> list[int]:
            return [round_up(count * dtype.itemsize, BLOCK_BYTES) for count in needs(batch)]

        batch, least = round_up(max(total, 1), step), sum(sizes(step))
        room = self._room_in_temp_buffer() if least else 0
        temp_buffer = self._temp_buffer if room >= least > 0 else None
        if temp_buffer is None:
            room = self._room_at_end_of_ub(least)
        while sum(sizes(batch)) > room:
            batch = round_up(batch // 2, step)

        if temp_buffer is None:
            buffer = decoded(self.core, _stack_buffer, sum(sizes(batch)))
            self._claim_for_this_call(buffer)
            start = buffer.start
        else:
            buffer, start = temp_buffer.buffer, temp_buffer.offset
        tensors = []
        for size in sizes(batch):
            tensors.append(tensor_in(buffer, dtype, start, start + size))
            start += size
        return batch, tensors

    def _room_in_temp_buffer(self) -> int:
        """It is often the rest of a larger buffer, so it ends where the next operand starts."""
        temp = self._temp_buffer
        if temp is None:
            return 0
        self._decoder.require_memory("temp_buffer", temp, "UB")
        for role, used in self._bytes_of.items():
            if temp.offset in used:
                raise BadArgument(
                    f"`temp_buffer` of `{self.name}` overlaps `{role}`, in "
                    f"{named_extent(self.core, temp).name}.",
                    "Give it a place of its own.",
                )
        later = [used.start for used in self._bytes_of.values() if used.start > temp.offset]
        return min([temp.end, *later]) - temp.offset

    def _room_at_end_of_ub(self, least: int) -> int:
        pipe = self.core.registers.tpipe
        used = self.core.ub.ub_top if pipe is None else pipe._used["UB"]  # `reset` lowers this
        free: int = self.core.chip.ub_bytes - round_up(used, BLOCK_BYTES)
        if free >= least:
            return free
        if free == 0 and self._temp_buffer is None:
            raise Fault(
                Kind.BUFFER_OVERFLOW,
                f"`{self.name}` takes its scratch space from the free part of UB, and UB is full.",
                "Use smaller tiles, or pass a `temp_buffer`.",
            )
        raise NotModelled(
            f"{self.name} with so little scratch space is not modelled. The model's own form of "
            f"it needs {least:,} bytes, in its temporary buffer or free in UB."
        )

    def _claim_for_this_call(self, buffer: Buffer) -> None:
        ub, top = self.core.ub, self.core.ub.ub_top
        if buffer.end > buffer.start:
            ub.claim([buffer])
            ub.ub_top = top  # the kernel can still place its own buffers there


def _stack_buffer(core: Core, size: int) -> Buffer:
    """Ascend C calls the free part of UB the stack."""
    extent = Extent("stack", "VECCALC", core.chip.ub_bytes - size, size)
    return core.ub.layout.buffers([extent])[0]


def batches(total: int, batch: int) -> list[tuple[int, int]]:
    """The start and the length of each batch.

    >>> batches(10, 4)
    [(0, 4), (4, 4), (8, 2)]
    """
    return [(start, min(batch, total - start)) for start in range(0, total, batch)]


def size_of(tensor: LocalTensor) -> int:
    """How many elements a tensor has, as a plain number."""
    return (tensor.end - tensor.offset) // tensor.dtype.itemsize
