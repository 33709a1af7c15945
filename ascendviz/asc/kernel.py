"""`jit` marks a function as a kernel, and `launch` runs it on the model."""

import copy
import functools
import inspect
import sys
import traceback
from collections.abc import Callable, Collection, Iterable
from types import MethodType
from typing import Any, overload

import numpy as np

from ascendviz._support.tracebacks import hides_own_frames
from ascendviz._support.types import Array
from ascendviz.asc.dtypes import BY_NUMPY
from ascendviz.asc.enums import KernelType
from ascendviz.asc.scalars import active_compiler
from ascendviz.asc.structs import Struct
from ascendviz.asc.tensors import GlobalAddress, GlobalTensor
from ascendviz.chip import Chip, load_chip
from ascendviz.model.arrivals import Arrival
from ascendviz.model.core import running
from ascendviz.model.findings import Fault, NotModelled
from ascendviz.model.frames import is_internal
from ascendviz.model.global_memory import GlobalMemory, Placeholder, Pointer
from ascendviz.model.launch import MAX_INSTRUCTIONS, Launch, check_blocks, prepare_memory
from ascendviz.model.record import Site
from ascendviz.model.roster import Roster
from ascendviz.model.run import Run

# pyasc's options that only steer its compiler, and so change nothing here.
COMPILER_OPTIONS = {
    "always_compile",
    "auto_sync_log",
    "bisheng_options",
    "capture_exceptions",
    "debug",
    "ir_multithreading",
    "opt_level",
    "print_ir_before_all",
    "run_passes",
    "strip_loc",
    "verify_sync",
}
OPTIONS = {*COMPILER_OPTIONS, "auto_sync", "insert_sync", "kernel_type", "matmul_cube_only"}
_CORES_PER_BLOCK = {  # cube cores, vector cores
    **dict.fromkeys(["AIV_ONLY", "MIX_AIV_1_0"], (0, 1)),
    **dict.fromkeys(["AIC_ONLY", "MIX_AIC_1_0"], (1, 0)),
    "MIX_AIC_1_1": (1, 1),
    "MIX_AIC_1_2": (1, 2),
}


class Kernel:
    """A function marked with `jit`. ``kernel[blocks](...)`` launches it and returns a `Run`."""

    def __init__(
        self,
        function: Callable[..., Any],
        auto_sync: bool = True,
        kernel_type: KernelType | None = None,
        matmul_cube_only: bool = False,
        **options: Any,
    ) -> None:
        unknown = [name for name, on in options.items() if name not in COMPILER_OPTIONS and on]
        kind = getattr(kernel_type, "name", kernel_type)
        kind = kind or ("AIC_ONLY" if matmul_cube_only else "AIV_ONLY")
        if unknown or kind not in _CORES_PER_BLOCK:
            raise NotModelled(
                f"asc.jit's option {unknown[0] if unknown else kind} is not modelled."
            )
        self.function, self.auto_sync = function, auto_sync
        self.options = options | {
            "auto_sync": auto_sync,
            "kernel_type": kernel_type,
            "matmul_cube_only": matmul_cube_only,
        }
        self.cores_per_block = _CORES_PER_BLOCK[str(kind)]
        functools.update_wrapper(self, function)

    def __getitem__(self, options: int | tuple[int, Any]) -> Callable[..., Run]:
        return functools.partial(
            launch, self, options[0] if isinstance(options, tuple) else options
        )

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """An ordinary call: of a helper by a kernel, or by the host, on plain numbers."""
        if running.get(None) is None and any(hasattr(a, "nbytes") and a.shape for a in args):
            name = self.function.__name__
            raise TypeError(f"Say how many cores should run {name}, as in {name}[8](...).")
        if compiler := active_compiler.get():
            return compiler.call_helper(self.function, args, kwargs)
        return self.function(*args, **kwargs)

    def __get__(self, instance: object, owner: type) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __repr__(self) -> str:
        return f"<kernel {self.function.__name__}>"


@overload
def jit(fn: Callable[..., Any], **options: Any) -> Kernel: ...
@overload
def jit(fn: None = None, **options: Any) -> Callable[[Callable[..., Any]], Kernel]: ...
def jit(fn: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Mark a function as a kernel. It takes pyasc's options, such as ``auto_sync=False``."""
    return functools.partial(Kernel, **options) if fn is None else Kernel(fn, **options)


@hides_own_frames
def launch(
    kernel: Kernel,
    blocks: int,
    /,
    *args: Any,
    chip: Chip | str = "910B1",
    strict: bool = True,
    values: bool = True,
    auto_sync: bool | None = None,
    outputs: Iterable[Array | Placeholder] = (),
    pointers: Iterable[Pointer] = (),
    arrivals: Iterable[Arrival] = (),
    drop: Collection[str] = (),
    progress: int | None = None,
    max_instructions: int = MAX_INSTRUCTIONS,
    **kwargs: Any,
) -> Run:
    """Run `kernel` once for each of `blocks`, on the model.

    NumPy arrays, and torch tensors on the CPU, are written in place.

    :param chip: a `Chip` or its name.
    :param strict: raise `KernelError` on an error. If False, return the run as far as it went.
    :param values: if False, skip the arithmetic and keep the timing and the checks. A
        `Placeholder` may then stand for an array.
    :param auto_sync: overrides the kernel's own setting.
    :param outputs: arrays to fill with poison and mark as unwritten first.
    :param pointers: arrays that the kernel reaches through stored addresses.
    :param arrivals: writes from another device.
    :param drop: ids from `Run.sync_points`, to knock out. Without its wait, a flag pair or a
        queue's hand-over orders nothing; without its set, the wait hangs.
    :param progress: whether to count instructions on stderr after two seconds, as it does unless
        ``ASCENDVIZ_QUIET=1``; or about how many to expect, which makes the count a bar.
    :param max_instructions: a core that issues more is stopped, as a ``hang``.
    """
    if not isinstance(kernel, Kernel):
        raise TypeError(f"{kernel!r} is not a kernel. Mark the function with @asc.jit.")
    function, chip, blocks = kernel.function, load_chip(chip), check_blocks(blocks)
    try:
        bound = inspect.signature(function).bind(*args, **kwargs)
    except TypeError as error:
        raise TypeError(f"Cannot launch {function.__name__}: {error}.") from None
    bound.arguments.update({n: _from_torch(n, a) for n, a in bound.arguments.items()})
    arrays = {n: a for n, a in bound.arguments.items() if isinstance(a, np.ndarray | Placeholder)}
    for name, array in arrays.items():
        if array.dtype not in BY_NUMPY:
            raise _lacking_type(name, array.dtype)
    if isinstance(outputs := _from_torch("An output", outputs), np.ndarray | Placeholder):
        outputs = [outputs]
    outputs = [_from_torch("An output", output) for output in outputs]
    memory, landings = prepare_memory(arrays, chip, values, outputs, pointers, arrivals)
    code = inspect.unwrap(function).__code__
    run = Run(
        Launch(
            call=functools.partial(_call, function, bound, list(arrays)),
            site=Site(code.co_filename, code.co_firstlineno, code.co_name),
            roster=Roster(blocks, *kernel.cores_per_block),
            chip=chip,
            memory=memory,
            landings=landings,
            values=values,
            auto_sync=kernel.auto_sync if auto_sync is None else auto_sync,
            max_instructions=max_instructions,
            drop=drop,
            progress=progress,
        )
    )
    return run.check() if strict else run


def _lacking_type(name: str, dtype: object) -> TypeError:
    known = ", ".join(map(str, BY_NUMPY.values()))
    return TypeError(f"{name} is {dtype}, which the chip lacks. It has {known}.")


def _from_torch(name: str, value: Any) -> Any:
    """A torch tensor as an array on the same bytes. Anything else stays as it is."""
    torch = sys.modules.get("torch")  # whoever has a tensor has imported it
    if torch is None or not isinstance(value, torch.Tensor):
        return value
    if not value.is_cpu:
        raise ValueError(f"{name} is on {value.device}. The model takes tensors on the CPU.")
    if not value.is_contiguous():
        raise ValueError(
            f"{name} (shape {tuple(value.shape)}, strides {value.stride()}) is not contiguous, and "
            f"a kernel sees only an address. Pass {name}.contiguous()."
        )
    dtype = {f"torch.{dtype}": dtype for dtype in BY_NUMPY}.get(str(value.dtype))
    if dtype is None:
        raise _lacking_type(name, value.dtype)
    # By way of integers, since torch cannot hand bfloat16 to NumPy.
    return value.detach().view(getattr(torch, f"int{8 * dtype.itemsize}")).numpy().view(dtype)


def _call(
    function: Callable[..., Any],
    bound: inspect.BoundArguments,
    arrays: list[str],
    memory: GlobalMemory,
) -> None:
    """Run the kernel on the current core, which gets pointers and a copy of any Struct."""
    arguments = {
        n: copy.deepcopy(a) if isinstance(a, Struct) else a for n, a in bound.arguments.items()
    }
    for name in arrays:
        region = memory.find(name)
        arguments[name] = GlobalAddress(region, 0, BY_NUMPY[region.array.dtype])
    own = inspect.BoundArguments(bound.signature, arguments)
    try:
        function(*own.args, **own.kwargs)
    except Fault as fault:
        _blame_kernel_line(fault)
        raise
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        _explain(error)


def _blame_kernel_line(error: BaseException) -> None:
    core = running.get()
    for frame, line in traceback.walk_tb(error.__traceback__):
        if not is_internal(frame):
            code = frame.f_code
            core.site = core.record.site_number(Site(code.co_filename, line, code.co_name))


def _explain(error: Exception) -> None:
    """A wrong call to the API becomes a finding. The kernel's own exceptions stay as they are."""
    from ascendviz import asc

    names = asc.__all__ + asc.adv.__all__
    *_, (innermost, _) = traceback.walk_tb(error.__traceback__)
    owner, name = getattr(error, "obj", None), getattr(error, "name", None)
    callee = str(error).partition("(")[0].partition(".")[0]
    if isinstance(error, NotModelled):
        raise error
    if isinstance(owner, GlobalTensor) and name in GlobalTensor.__slots__:
        fault = Fault(
            "bad_argument", "This GlobalTensor has no address.", "Call set_global_buffer."
        )
    elif is_internal(innermost) or (isinstance(error, TypeError) and callee in names):
        fault = Fault("bad_argument", f"An argument of this call is wrong: {error}.")
    elif (kind := owner if isinstance(owner, type) else type(owner)).__name__ in names:
        unknown = NotModelled(f"{kind.__name__}.{name} is not modelled.", name=name, obj=owner)
        raise unknown.with_traceback(error.__traceback__) from None
    else:
        raise error
    _blame_kernel_line(error)
    raise fault from None
