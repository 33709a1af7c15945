"""A tensor is a typed address, with no shape: in GM (`GlobalTensor`) or on chip (`LocalTensor`).

``t[n:]`` is the same memory, `n` elements on. How many elements an instruction handles is an
argument of the instruction.
"""

from __future__ import annotations

from typing import Any, cast

from ascendviz._support.types import Array
from ascendviz.asc.decode import Decoder, decoded, named_extent
from ascendviz.asc.dtypes import UNKNOWN, DataType, check_dtype, int32, to_scalar, uint64, whole
from ascendviz.asc.enums import CacheMode, CacheRwMode, TPosition
from ascendviz.asc.scalars import pointer_offset, run_time
from ascendviz.asc.shapes import ShapeInfo
from ascendviz.model.buffers import Buffer
from ascendviz.model.checks.loops import after_scalar_read
from ascendviz.model.core import Core, calling_core, running
from ascendviz.model.findings import BadArgument, Fault, Kind, Words
from ascendviz.model.footprint import Footprint
from ascendviz.model.instruction import Instruction, do_nothing
from ascendviz.model.local_memory import UNNAMED
from ascendviz.model.record import Extent, Mode, Op, S, Transfer
from ascendviz.model.region import Region
from ascendviz.model.timing import cost

__all__ = ["GlobalAddress", "GlobalTensor", "LocalTensor", "pointer_cast"]

_FAR = 2**62


def _first_index(index: int | slice) -> int:
    if type(index) is slice:
        if index.stop is not None or index.step is not None:
            raise BadArgument(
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
    region = core.memory.at(address)
    if region is None:
        raise Fault(
            Kind.OUT_OF_BOUNDS,
            f"Address {address:#x} is in none of this launch's arrays.",
            "Register the array with av.launch(..., pointers=[av.Pointer(...)]).",
        )
    return GlobalAddress(region, address - region.address, check_dtype(dtype))


class GlobalTensor:
    """Elements in GM. Give it an address with `set_global_buffer` before use."""

    __slots__ = ("bypasses_l2", "dtype", "end", "offset", "region", "size_end", "start")
    region: Region
    dtype: DataType
    # These count bytes from the start of the array.
    offset: int
    start: int  # it may be used from here to `end`
    end: int
    size_end: int | None  # where the size that it was given ends, if it was given one
    bypasses_l2: tuple[bool, bool]  # when read, and when written

    def set_global_buffer(
        self, buffer: GlobalAddress | None = None, buffer_size: int | None = None
    ) -> None:
        """Point at `buffer`, and optionally limit the tensor to `buffer_size` elements."""
        if not isinstance(buffer, GlobalAddress):
            raise BadArgument(
                f"`set_global_buffer` takes a GlobalAddress, not {type(buffer).__name__}.",
                "Pass the array as an argument of the launch.",
            )
        self.region, self.offset, self.dtype = buffer.region, buffer.offset, buffer.dtype
        self.start, self.end, self.size_end = 0, self.region.size, None
        self.bypasses_l2 = False, False
        if buffer_size is not None and (count := whole("`buffer_size`", buffer_size, 0, _FAR)):
            self.size_end = self.offset + count * self.dtype.itemsize
            self.start, self.end = max(self.offset, 0), min(self.size_end, self.end)
            if self.size_end > self.region.size:
                self._note_oversize(calling_core(), count)

    def _note_oversize(self, core: Core, count: int) -> None:
        # Real kernels often give the last core a full share, and then use only its tail.
        left = max(0, self.end - self.offset) // self.dtype.itemsize
        words = (
            f"`set_global_buffer` is given a size of {count:,}, but {self.region.name} has only "
            f"{left:,} elements from there. An access to the rest is out of bounds.",
            "",
        )
        core.findings.add(Kind.OVERSIZED_TENSOR, [core.site], [core.index], words)

    def __getitem__(self, index: int | slice) -> GlobalTensor:
        view = GlobalTensor()
        view.region, view.dtype, view.bypasses_l2 = self.region, self.dtype, self.bypasses_l2
        view.start, view.end, view.size_end = self.start, self.end, self.size_end
        view.offset = self.offset + _first_index(index) * self.dtype.itemsize
        return view

    def __copy__(self) -> GlobalTensor:
        return self[0]

    def set_l2_cache_hint(
        self, mode: CacheMode = CacheMode.CACHE_MODE_NORMAL, rw_mode: CacheRwMode = CacheRwMode.RW
    ) -> None:
        """Keep data that is used once out of L2. It holds for this tensor and its later slices."""
        bypasses = CacheMode(mode) == CacheMode.CACHE_MODE_DISABLE
        when_read, when_written = self.bypasses_l2
        self.bypasses_l2 = (
            bypasses if CacheRwMode(rw_mode) & CacheRwMode.READ else when_read,
            bypasses if CacheRwMode(rw_mode) & CacheRwMode.WRITE else when_written,
        )

    def get_size(self) -> int:
        """How many elements it was given. A tensor that was given no size has size 0."""
        size = 0 if self.size_end is None else max(0, self.size_end - self.offset)
        return run_time(size // self.dtype.itemsize, uint64)

    def get_value(self, offset: int) -> Any:
        """Read one element on the scalar unit, through its cache."""
        core, place = calling_core(), self[offset]
        cached = place._scalar_access(core, Mode.READ)
        value = cached.item() if place.region.has_values else UNKNOWN
        after_scalar_read(core, place.region.address + place.offset, value)
        return run_time(value, self.dtype)

    def set_value(self, offset: int, value: float) -> None:
        """Write one element on the scalar unit. It stays in the cache until a clean or the end."""
        core, place, scalar = calling_core(), self[offset], to_scalar(value, self.dtype)
        place._prepare_write(core, "set_value", has_values=scalar is not UNKNOWN)
        cached = place._scalar_access(core, Mode.WRITE)
        core.record.scalars.add(core.scalar.last, scalar)
        if scalar is not UNKNOWN:
            cached[0] = scalar

    def _scalar_access(self, core: Core, mode: Mode) -> Array:
        """Issue an access to the first element. Returns a view of that in the cache."""
        region, offset, size = self.region, self.offset, self.dtype.itemsize
        is_cached = core.cache.holds(region, offset)
        instruction = decoded(core, _decode_cached_access, mode, size, is_cached)
        if (region.address + offset) % size:
            message = f"`{instruction.op.name}` of a `{self.dtype}` at an odd byte, {offset}."
            raise Fault(Kind.MISALIGNED, message)
        if offset < self.start or offset + size > self.end:
            self._report_overrun(core, instruction.op)
        core.execute(instruction, self)
        scalar = core.scalar
        cached = core.cache.access(region, offset, mode is Mode.WRITE, scalar.last, scalar.clock)
        return cached[:size].view(self.dtype.dtype)

    def _prepare_write(self, core: Core, name: str, has_values: bool) -> None:
        region = self.region
        if not region.is_writable:
            raise BadArgument(f"`{name}` writes {region.name}, which is read-only.")
        core.stores += 1
        if not region.is_saved:
            core.memory.keep_first_bytes(region)
        if region.has_values and not has_values:
            for member in core.memory.sharing(region):
                member.has_values = False

    def _report_overrun(self, core: Core, op: Op) -> None:
        mode, footprint = cast(Transfer, op.transfer)
        region, end, size = self.region, self.offset + footprint.end, self.dtype.itemsize

        def words() -> Words:
            if self.offset < 0 or end > region.size:
                limit = f"{region.name} has shape {region.array.shape}"
            elif self.offset < self.start:
                first = region.elements(self.start, self.start + 1)
                limit = f"`set_global_buffer` started this tensor at {first}"
            else:
                last = region.elements(self.end - 1, self.end)
                limit = f"`set_global_buffer` ended this tensor at {last}"
            verb = "reads" if mode == Mode.READ else "writes"
            elements = region.elements_in(footprint.runs(self.offset))
            return (
                f"`{op.name}` {verb} {elements} on {core.name}, but {limit}.",
                "Check this core's offset, the length of the last tile, and the number of cores.",
            )

        # A tile that is too long overruns its input and its output alike, and that is one bug.
        about = region, f"elements {self.offset // size} to {end // size}"
        events = (core.record.count,)
        core.findings.add(Kind.OUT_OF_BOUNDS, [core.site], [core.index], words, events, about=about)


def _decode_cached_access(core: Core, mode: Mode, size: int, is_cached: bool) -> Instruction:
    costs = core.chip.costs
    miss = 0 if is_cached else cost.cycles(core.chip, costs.load_latency_ns)
    decoder = Decoder(core, "get_value" if mode is Mode.READ else "set_value")
    transfer = Transfer(mode, Footprint(0, size))
    return decoder.finish(S, do_nothing, costs.scalar_access_cycles + miss, transfer=transfer)


class LocalTensor:
    """Elements on chip. Get one from a queue or a `TBuf`, or place one by hand.

    `addr` is a byte address in the memory of `pos`, and `tile_size` a number of elements.
    """

    __slots__ = ("buffer", "dtype", "end", "offset")
    buffer: Buffer
    dtype: DataType
    offset: int  # in bytes from the start of the core's row, like `end`
    end: int

    def __new__(
        cls, dtype: DataType, pos: TPosition = TPosition.VECIN, addr: int = 0, tile_size: int = 0
    ) -> LocalTensor:
        core = calling_core()
        size = whole("`tile_size`", tile_size) * check_dtype(dtype).itemsize
        extent = Extent(UNNAMED, TPosition(pos).name, whole("`addr`", addr), size)
        (buffer,) = buffers = core.ub.layout.buffers([extent])
        core.ub.claim(buffers)
        return tensor_in(buffer, dtype, buffer.start, buffer.end)

    def __getitem__(self, index: int | slice) -> LocalTensor:
        offset = self.offset + _first_index(index) * self.dtype.itemsize
        return tensor_in(self.buffer, self.dtype, offset, self.end, self)

    def __copy__(self) -> LocalTensor:
        return self

    def reinterpret_cast(self, dtype: DataType) -> LocalTensor:
        """The same bytes, as another type."""
        return tensor_in(self.buffer, dtype, self.offset, self.end, self)

    def get_size(self) -> int:
        """How many elements it has."""
        return run_time((self.end - self.offset) // self.dtype.itemsize, int32)

    def get_length(self) -> int:
        """How many bytes it has."""
        return run_time(self.end - self.offset, int32)

    def get_phy_addr(self, offset: int = 0) -> int:
        """The address in UB of an element, for `trans_data_to_5hd`."""
        place = self[offset]
        calling_core().registers.labels["address", place.offset] = place
        return run_time(place.offset, uint64)

    def set_shape_info(self, shape_info: ShapeInfo) -> None:
        """Label it with a shape. Only library functions read that."""
        calling_core().registers.labels["shape", self] = shape_info

    def get_shape_info(self) -> ShapeInfo:
        """The label from `set_shape_info`."""
        shape_info: ShapeInfo = calling_core().registers.labels.get(("shape", self), ShapeInfo())
        return shape_info

    def get_value(self, index: int) -> Any:
        """Read one element on the scalar unit."""
        core, place = calling_core(), self[index]
        instruction, element = decoded(core, _decode_scalar_read, place)
        _issue_scalar_access(core, instruction, None)
        value = UNKNOWN
        if core.values or not core.ub.skipped[place.offset]:
            value = element.item(core.row)
        after_scalar_read(core, place.offset, value)
        return run_time(value, self.dtype)

    def set_value(self, index: int, value: float) -> None:
        """Write one element on the scalar unit."""
        store_scalar(calling_core(), "set_value", self[index], to_scalar(value, self.dtype))

    def __repr__(self) -> str:
        where = self.buffer.extent.elements(self.offset, self.end, self.dtype.itemsize)
        return f"LocalTensor({where}, {self.dtype})"


def tensor_in(
    buffer: Buffer, dtype: DataType, offset: int, end: int, parent: LocalTensor | None = None
) -> LocalTensor:
    """A view of a buffer. Equal views are one object, so that decoded calls are found again."""
    tensor: LocalTensor | None = buffer.tensors.get((dtype, offset, end))
    if tensor is None:
        if parent is not None and buffer.extent.name == UNNAMED:
            named_extent(running.get(), parent)  # no variable will hold the slice
        tensor = object.__new__(LocalTensor)
        tensor.buffer, tensor.dtype = buffer, check_dtype(dtype)
        tensor.offset, tensor.end = offset, end
        buffer.tensors[dtype, offset, end] = tensor
    return tensor


def tensor_at(core: Core, address: Any) -> LocalTensor:
    """The tensor whose `get_phy_addr` gave an address, which is how pyasc knows its type."""
    tensor: LocalTensor | None = core.registers.labels.get(
        ("address", whole("An address", address))
    )
    if tensor is None:
        raise BadArgument(f"Address {address} did not come from a LocalTensor's `get_phy_addr`.")
    return tensor


def whole_buffer(buffer: Buffer, dtype: DataType) -> LocalTensor:
    """All of a buffer. It is kept under its type alone too, where a queue finds it sooner."""
    tensor = buffer.tensors[dtype] = tensor_in(buffer, dtype, buffer.start, buffer.end)
    return tensor


def store_scalar(core: Core, name: str, place: LocalTensor, scalar: Any) -> None:
    """Have the scalar unit write the first element of `place`, for the call `name`."""
    _issue_scalar_access(core, decoded(core, _decode_scalar_write, name, place), scalar)


def _issue_scalar_access(core: Core, instruction: Instruction, scalar: Any) -> None:
    if core.auto_sync:
        core.await_scalar_operands(instruction)
    core.execute(instruction, scalar)


def _decode_scalar_read(core: Core, place: LocalTensor) -> tuple[Instruction, Array]:
    """The instruction, and a view of the element on every core."""
    decoder = Decoder(core, "get_value")
    element = decoder.read(place, 1, align=place.dtype.itemsize)
    return decoder.finish(S, do_nothing, core.chip.costs.scalar_access_cycles), element


def _decode_scalar_write(core: Core, name: str, place: LocalTensor) -> Instruction:
    decoder = Decoder(core, name)
    element = decoder.write(place, 1, align=place.dtype.itemsize)
    skipped, has_values = core.ub.layout.skipped, core.values
    where = slice(place.offset, place.offset + place.dtype.itemsize)

    def work(row: int, value: Any) -> None:
        if not has_values:
            skipped[row, where] = value is UNKNOWN
        if value is not UNKNOWN:
            element[row, 0] = value

    return decoder.finish(S, work, core.chip.costs.scalar_access_cycles)
