"""A tensor is a typed address, with no shape: in GM (`GlobalTensor`) or on chip (`LocalTensor`).

``t[n:]`` is the same memory, `n` elements on. How many elements an instruction handles is an
argument of the instruction.
"""

from __future__ import annotations

from typing import Any, cast

from ascendviz._support.types import Array
from ascendviz.asc.decode import Decoder, do_nothing
from ascendviz.asc.dtypes import UNKNOWN, DataType, check_dtype, int32, to_scalar, uint64, whole
from ascendviz.asc.enums import CacheMode, CacheRwMode, TPosition
from ascendviz.asc.scalars import pointer_offset, run_time
from ascendviz.model.core import Core, calling_core
from ascendviz.model.findings import Fault
from ascendviz.model.footprint import Footprint
from ascendviz.model.global_memory import Region
from ascendviz.model.local_memory import UNNAMED, Buffer
from ascendviz.model.record import Extent, Mode, Op, S, Transfer

__all__ = ["GlobalAddress", "GlobalTensor", "LocalTensor", "pointer_cast"]

_FAR = 2**62


def _first_index(index: int | slice) -> int:
    if isinstance(index, slice):
        if index.stop is not None or index.step is not None:
            raise Fault(
                "bad_argument",
                "A tensor's slice has only a start, as in t[n:].",
                "Give the length to the instruction, as its count.",
            )
        index = index.start or 0
    return index if type(index) is int else whole("A tensor's index", index, -_FAR, _FAR)


class GlobalAddress:
    """A typed pointer into GM: what a kernel receives for each array. ``x + n`` moves it on."""

    __slots__ = ("dtype", "offset", "region")

    def __init__(self, region: Region, offset: int, dtype: DataType) -> None:
        self.region, self.offset, self.dtype = region, offset, dtype

    def __add__(self, offset: int) -> GlobalAddress:
        offset = pointer_offset(offset)
        step = whole("A pointer's offset", offset, -_FAR, _FAR) * self.dtype.itemsize
        return GlobalAddress(self.region, self.offset + step, self.dtype)

    def __repr__(self) -> str:
        return f"GlobalAddress({self.region.name} + {self.offset} bytes, {self.dtype})"


def pointer_cast(address: GlobalAddress | int, dtype: DataType) -> GlobalAddress:
    """A pointer of another type, or one made from a stored 64-bit address.

    An extension: it stands for C++'s ``(__gm__ T *)address``.
    """
    core = calling_core()
    if isinstance(address, GlobalAddress):
        return GlobalAddress(address.region, address.offset, check_dtype(dtype))
    address = whole("An address", address, 0, 2**64 - 1)
    region = core.machine.memory.at(address)
    if region is None:
        raise Fault(
            "out_of_bounds",
            f"Address {address:#x} is in none of this launch's arrays.",
            "Register the array with av.launch(..., pointers=[av.Pointer(...)]).",
        )
    return GlobalAddress(region, address - region.address, check_dtype(dtype))


class GlobalTensor:
    """Elements in GM. Give it an address with `set_global_buffer` before use."""

    __slots__ = ("dtype", "end", "offset", "region")
    region: Region
    dtype: DataType
    offset: int  # in bytes from the start of the array, like `end`
    end: int

    def set_global_buffer(
        self, buffer: GlobalAddress | None = None, buffer_size: int | None = None
    ) -> None:
        """Point at `buffer`, and optionally limit the tensor to `buffer_size` elements."""
        if not isinstance(buffer, GlobalAddress):
            message = f"set_global_buffer takes a GlobalAddress, not {type(buffer).__name__}."
            raise Fault("bad_argument", message, "Pass the array as an argument of the launch.")
        self.region, self.offset, self.dtype = buffer.region, buffer.offset, buffer.dtype
        self.end = self.region.size
        if buffer_size:
            size = whole("buffer_size", buffer_size, 0, _FAR) * self.dtype.itemsize
            self.end = min(self.end, self.offset + size)

    def __getitem__(self, index: int | slice) -> GlobalTensor:
        view = GlobalTensor()
        view.region, view.dtype, view.end = self.region, self.dtype, self.end
        view.offset = self.offset + _first_index(index) * self.dtype.itemsize
        return view

    def set_l2_cache_hint(
        self, mode: CacheMode = CacheMode.CACHE_MODE_NORMAL, rw_mode: CacheRwMode = CacheRwMode.RW
    ) -> None:
        """Keep data that is used once out of L2. Here the hint holds for the whole array."""
        for side, bit in enumerate((CacheRwMode.READ, CacheRwMode.WRITE)):
            if CacheRwMode(rw_mode) & bit:
                self.region.bypasses_l2[side] = CacheMode(mode) == CacheMode.CACHE_MODE_DISABLE

    def get_size(self) -> int:
        """How many elements it has."""
        return run_time((self.end - self.offset) // self.dtype.itemsize, uint64)

    def get_value(self, offset: int) -> Any:
        """Read one element on the scalar unit, through its cache."""
        core, place = calling_core(), self[offset]
        cached = place._scalar_access(core, "get_value", Mode.READ)
        value = cached.item() if place.region.has_values else UNKNOWN
        core.polls.after_read(place.region.address + place.offset, value)
        return run_time(value, self.dtype)

    def set_value(self, offset: int, value: float) -> None:
        """Write one element on the scalar unit. It stays in the cache until a clean or the end."""
        core, place, scalar = calling_core(), self[offset], to_scalar(value, self.dtype)
        place._prepare_write(core, "set_value", has_values=scalar is not UNKNOWN)
        cached = place._scalar_access(core, "set_value", Mode.WRITE)
        core.record.scalars[core.scalar.last] = scalar
        if scalar is not UNKNOWN:
            cached[0] = scalar

    def _scalar_access(self, core: Core, name: str, mode: Mode) -> Array:
        size = self.dtype.itemsize
        if (self.region.address + self.offset) % size:
            raise Fault("misaligned", f"{name} of a {self.dtype} at an odd byte, {self.offset}.")
        miss = core.cache.miss_cycles(self.region, self.offset)
        instruction = core.decoded.get((name, size, miss))
        if instruction is None:
            busy = core.chip.costs.scalar_access_cycles + miss
            transfer = Transfer(mode, Footprint(0, size))
            instruction = Decoder(core, name).finish(S, do_nothing, busy, transfer=transfer)
            core.decoded[name, size, miss] = instruction
        self._check_bounds(core, instruction.op)
        core.execute(instruction, self)
        cached = core.cache.access(self.region, self.offset, size, writes=mode == Mode.WRITE)
        return cached.view(self.dtype.dtype)

    def _prepare_write(self, core: Core, name: str, has_values: bool) -> None:
        region, memory = self.region, core.machine.memory
        if not region.is_writable:
            raise Fault("bad_argument", f"{name} writes {region.name}, which is read-only.")
        core.stores += 1
        memory.keep_first_bytes(region)
        if region.has_values and not has_values:
            for member in memory.sharing(region):
                member.has_values = False

    def _check_bounds(self, core: Core, op: Op) -> None:
        mode, footprint = cast(Transfer, op.transfer)
        region, end, size = self.region, self.offset + footprint.end, self.dtype.itemsize
        if self.offset >= 0 and end <= self.end:
            return

        def words() -> tuple[str, str]:
            limit = f"{region.name} has shape {region.array.shape}"
            if self.offset >= 0 and end <= region.size:
                last = region.elements(self.end - 1, self.end)
                limit = f"set_global_buffer ended this tensor at {last}"
            verb = "reads" if mode == Mode.READ else "writes"
            elements = region.elements_in(footprint.runs(self.offset))
            return (
                f"{op.name} {verb} {elements} on {core.name}, but {limit}.",
                "Check this core's offset, the length of the last tile, and the number of cores.",
            )

        # A tile that is too long overruns its input and its output alike.
        about = region, f"elements {self.offset // size} to {end // size}"
        events = (core.record.count,)
        core.findings.add("out_of_bounds", [core.site], [core.index], words, events, about=about)


class LocalTensor:
    """Elements on chip. Get one from a queue or a `TBuf`, or place one by hand.

    `addr` is a byte address in the memory of `pos`, and `tile_size` a number of elements.
    """

    __slots__ = ("buffer", "dtype", "end", "offset")

    def __init__(
        self, dtype: DataType, pos: TPosition = TPosition.VECIN, addr: int = 0, tile_size: int = 0
    ) -> None:
        core = calling_core()
        size = whole("tile_size", tile_size) * check_dtype(dtype).itemsize
        extent = Extent(UNNAMED, TPosition(pos).name, whole("addr", addr), size)
        (buffer,) = core.ub.claim([extent])
        self._place(buffer, dtype, buffer.start, buffer.end)

    def _place(self, buffer: Buffer, dtype: DataType, offset: int, end: int) -> None:
        self.buffer, self.dtype = buffer, dtype
        self.offset, self.end = offset, end  # in bytes from the start of the core's memories

    def __getitem__(self, index: int | slice) -> LocalTensor:
        offset = self.offset + _first_index(index) * self.dtype.itemsize
        return tensor_in(self.buffer, self.dtype, offset, self.end, self)

    def reinterpret_cast(self, dtype: DataType) -> LocalTensor:
        """The same bytes, as another type."""
        return tensor_in(self.buffer, dtype, self.offset, self.end, self)

    def get_size(self) -> int:
        """How many elements it has."""
        return run_time((self.end - self.offset) // self.dtype.itemsize, int32)

    def get_value(self, index: int) -> Any:
        """Read one element on the scalar unit."""
        core, place = calling_core(), self[index]
        element = place._scalar_access(core, "get_value", None)
        value = UNKNOWN if core.ub.skipped[place.offset] else element.item()
        core.polls.after_read(place.offset, value)
        return run_time(value, self.dtype)

    def set_value(self, index: int, value: float) -> None:
        """Write one element on the scalar unit."""
        self[index]._store_scalar(calling_core(), "set_value", to_scalar(value, self.dtype))

    def _store_scalar(self, core: Core, name: str, scalar: Any) -> None:
        self._scalar_access(core, name, scalar)

    def _scalar_access(self, core: Core, name: str, scalar: Any) -> Array:
        ub, place = core.ub, slice(self.offset, self.offset + self.dtype.itemsize)

        def store(value: Any) -> None:
            ub.skipped[place] = value is UNKNOWN
            if value is not UNKNOWN:
                ub.bytes[place].view(self.dtype.dtype)[0] = value

        instruction = core.decoded.get((name, self))
        if instruction is None:
            decoder = Decoder(core, name)
            work = do_nothing if scalar is None else store
            (decoder.read if scalar is None else decoder.write)(self, 1, self.dtype.itemsize)
            instruction = decoder.finish(S, work, core.chip.costs.scalar_access_cycles)
            core.decoded[name, self] = instruction
        if core.auto_sync:
            core.await_scalar_operands(instruction)
        core.execute(instruction, scalar)
        return ub.bytes[place].view(self.dtype.dtype)

    def __repr__(self) -> str:
        where = self.buffer.extent.elements(self.offset, self.end, self.dtype.itemsize)
        return f"LocalTensor({where}, {self.dtype})"


def tensor_in(
    buffer: Buffer, dtype: DataType, offset: int, end: int, parent: LocalTensor | None = None
) -> LocalTensor:
    """A view of a buffer. Equal views are one object, so decoded instructions are found again."""
    tensor: LocalTensor | None = buffer.tensors.get((dtype, offset, end))
    if tensor is None:
        if parent is not None:
            buffer.named(parent)
        tensor = buffer.tensors[dtype, offset, end] = object.__new__(LocalTensor)
        tensor._place(buffer, check_dtype(dtype), offset, end)
    return tensor
