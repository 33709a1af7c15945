"""Flags and barriers, and the calls that tell a core who it is."""

from functools import cache

from ascendviz.asc.decode import Decoder, decoded
from ascendviz.asc.dtypes import int32, int64, uint64, whole
from ascendviz.asc.enums import CacheLine, DcciDst, HardEvent, MemDsbT, PipeID
from ascendviz.asc.scalars import run_time
from ascendviz.asc.tensors import GlobalTensor
from ascendviz.chip import LIMITS
from ascendviz.model.checks.at_exit import SYNC_ALL_OF_BOTH_KINDS, SYNC_ALL_OF_ONE_KIND
from ascendviz.model.clock import advanced
from ascendviz.model.core import Core, calling_core
from ascendviz.model.cross_core import BETWEEN_KINDS, BETWEEN_VECTORS, WITHIN_KIND
from ascendviz.model.findings import BadArgument, Fault, Kind, NotModelled
from ascendviz.model.instruction import Instruction, do_nothing
from ascendviz.model.pipe import Flag
from ascendviz.model.record import NONE, PIPES, Op, Role, S

__all__ = [
    "ascend_is_aic",
    "ascend_is_aiv",
    "cross_core_set_flag",
    "cross_core_wait_flag",
    "data_cache_clean_and_invalid",
    "data_sync_barrier",
    "get_block_idx",
    "get_block_num",
    "get_sub_block_idx",
    "get_sub_block_num",
    "get_task_ratio",
    "pipe_barrier",
    "set_flag",
    "sync_all",
    "wait_flag",
]

_PIPES_OF = {
    event: (PIPES.index(source), PIPES.index(target))
    for event in HardEvent
    for source, target in [event.name.split("_")]
}
_WORKING_PIPES = {
    PipeID[f"PIPE_{name}"]: number for number, name in enumerate(PIPES) if number != S
}


def pipes_of(event: HardEvent) -> tuple[int, int]:
    """The pipe that sets `event`, and the pipe that waits for it."""
    if not isinstance(event, HardEvent):
        raise BadArgument(f"{event!r} is not an event such as `asc.HardEvent.MTE2_V`.")
    return _PIPES_OF[event]


def _flag(core: Core, event: HardEvent, event_id: int) -> Flag:
    return core.flags(*pipes_of(event))[whole("`event_id`", event_id, 0, LIMITS.flag_ids - 1)]


def set_flag(event: HardEvent, event_id: int = 0) -> None:
    """For event A_B: raise the flag once all work issued so far on pipe A is done."""
    core = calling_core()
    if not (core.registers.sync_inserter and core.registers.sync_inserter.erases):
        core.set_flag(_flag(core, event, event_id))


def wait_flag(event: HardEvent, event_id: int = 0) -> None:
    """For event A_B: hold pipe B, and only B, until the flag is raised; then lower it."""
    core = calling_core()
    if not (core.registers.sync_inserter and core.registers.sync_inserter.erases):
        core.wait_flag(_flag(core, event, event_id))


def pipe_barrier(pipe: PipeID) -> None:
    """Let the earlier work of a pipe finish before its later work starts; or of all pipes."""
    core = calling_core()
    if core.registers.sync_inserter and core.registers.sync_inserter.erases:
        return
    if pipe is PipeID.PIPE_ALL:
        core.drain()
    else:
        core.barrier(_one_pipe("pipe_barrier", pipe))


def _one_pipe(name: str, pipe: PipeID) -> int:
    if not isinstance(pipe, PipeID) or pipe not in _WORKING_PIPES:
        message = f"`{name}` cannot take {getattr(pipe, 'name', pipe)}."
        raise BadArgument(message, "Name a pipe that does work, such as PIPE_MTE3.")
    return _WORKING_PIPES[pipe]


def _require_mixed_type(core: Core, name: str) -> None:
    """Only a kernel of a MIX type is given the hardware that carries flags between cores."""
    mixed = {"AIV_ONLY": "MIX_AIV_1_0", "AIC_ONLY": "MIX_AIC_1_0"}.get(
        core.machine.kernel_type or ""
    )
    if mixed:
        raise BadArgument(
            f"`{name}` does not work in a kernel of type {core.machine.kernel_type}.",
            f"Give the kernel the type `asc.KernelType.{mixed}`, which runs on the same cores.",
        )


def _cross_core_flag(core: Core, name: str, flag_id: int) -> int:
    _require_mixed_type(core, name)
    return whole("`flag_id`", flag_id, 0, LIMITS.cross_core_flag_ids - 1)


def cross_core_set_flag(flag_id: int, mode_id: int, pipe: PipeID) -> None:
    """Tell other cores, once all work issued so far on `pipe` (and no other) is done.

    A wait ends when, in mode 0, all cores of this kind have set; in mode 1, both vector cores of
    the block; in mode 2, the block's cube core (for its vector cores), or both of those (for it).
    Use flags 0 to 10: `sync_all` is built from 11 to 14.
    """
    core = calling_core()
    mode, roster = whole("`mode_id`", mode_id, WITHIN_KIND, BETWEEN_KINDS), core.machine.roster
    is_mixed = roster.cubes_per_block and roster.vectors_per_block
    if (mode != WITHIN_KIND and not is_mixed) or (mode == BETWEEN_VECTORS and core.is_cube):
        who = (
            "the two vector cores" if mode == BETWEEN_VECTORS else "the cube core and vector cores"
        )
        raise BadArgument(
            f"Mode {mode} joins {who} of a block in a mixed kernel.",
            "Give the kernel the type `asc.KernelType.MIX_AIC_1_2`.",
        )
    flag = _cross_core_flag(core, "cross_core_set_flag", flag_id)
    op = Op("cross_core_set_flag", Role.SET, (("flag", flag), ("mode", mode)))
    core.cross_core_set(_one_pipe("cross_core_set_flag", pipe), flag, mode, op)


def cross_core_wait_flag(flag_id: int, mode_id: int, pipe: PipeID) -> None:
    """Issue nothing more until the flag has been set. This chip ignores `mode_id` and `pipe`."""
    core = calling_core()
    flag = _cross_core_flag(core, "cross_core_wait_flag", flag_id)
    core.cross_core_wait(flag, Op("cross_core_wait_flag", Role.WAIT, (("flag", flag),)))


def sync_all(
    gm_workspace: None = None,
    ub_workspace: None = None,
    used_cores: int = 0,
    is_aiv_only: bool = True,
) -> None:
    """Wait until every core of this kind, or of both, has finished all that it has issued."""
    core = calling_core()
    if gm_workspace is not None or ub_workspace is not None or used_cores:
        raise NotModelled("sync_all through a workspace is not modelled. Call asc.sync_all().")
    if not is_aiv_only and not core.machine.roster.cubes:
        message = "`sync_all(is_aiv_only=False)` waits for cube cores, and this launch has none."
        raise Fault(Kind.HANG, message, "Call `asc.sync_all()`.")
    _require_mixed_type(core, "sync_all")
    barrier, arrive, wait = _sync_all_ops(bool(is_aiv_only))
    if not core.is_dropped(barrier):
        flag = SYNC_ALL_OF_ONE_KIND if is_aiv_only else SYNC_ALL_OF_BOTH_KINDS
        mode = WITHIN_KIND if is_aiv_only else None
        core.drain(barrier)
        core.cross_core_set(S, flag, mode, arrive)
        core.cross_core_wait(flag, wait)


@cache
def _sync_all_ops(is_aiv_only: bool) -> list[Op]:
    scope = () if is_aiv_only else (("all", "of both kinds"),)
    return [Op("sync_all", role, scope) for role in (Role.BARRIER, Role.SET, Role.WAIT)]


def data_sync_barrier(arg0: MemDsbT) -> None:
    """Let the scalar unit's earlier accesses finish before anything more is issued."""
    core, op = calling_core(), Op("data_sync_barrier", Role.BARRIER, (("of", MemDsbT(arg0).name),))
    if not core.is_dropped(op):
        clock = advanced(core.scalar.clock, S, core.record.count)
        core.scalar.stall(op, core.site, clock, until=0, match=NONE)


def data_cache_clean_and_invalid(
    entire_type: CacheLine, dst: GlobalTensor, dcci_dst: DcciDst | None = None
) -> None:
    """Write back and forget the scalar unit's cache line at `dst`, or its whole cache."""
    core = calling_core()
    if isinstance(dst, DcciDst) and isinstance(dcci_dst, GlobalTensor):
        dst = dcci_dst  # pyasc documents this order too
    is_single = CacheLine(entire_type) is CacheLine.SINGLE_CACHE_LINE
    place = (dst.region, dst.offset) if is_single else None
    core.execute(decoded(core, _decode_clean))
    core.cache.clean(place, core.scalar.last)


def _decode_clean(core: Core) -> Instruction:
    decoder = Decoder(core, "data_cache_clean_and_invalid")
    return decoder.finish(S, do_nothing, core.chip.costs.scalar_access_cycles)


def get_block_idx() -> int:
    """This core's number among the cores of its kind, from 0."""
    core = calling_core()
    return run_time(core.machine.roster.block_of(core.index) if core.is_cube else core.index, int32)


def get_block_num() -> int:
    """How many blocks were launched. A mixed 1:2 kernel has twice as many vector cores."""
    return run_time(calling_core().machine.roster.blocks, int32)


def get_sub_block_num() -> int:
    """How many cores of this kind a block has."""
    return run_time(_cores_per_block(calling_core()), uint64)


def get_task_ratio() -> int:
    """The same number as `get_sub_block_num`, but signed."""
    return run_time(_cores_per_block(calling_core()), int64)


def _cores_per_block(core: Core) -> int:
    return 1 if core.is_cube else core.machine.roster.vectors_per_block


def get_sub_block_idx() -> int:
    """Which of its block's vector cores this is; 0 on a cube core."""
    core = calling_core()
    return run_time(core.index % _cores_per_block(core), int64)


def ascend_is_aic() -> bool:
    """Whether this is a cube core."""
    return _asks_if_cube(calling_core())


def ascend_is_aiv() -> bool:
    """Whether this is a vector core."""
    return not _asks_if_cube(calling_core())


def _asks_if_cube(core: Core) -> bool:
    core.registers.has_asked_kind = True  # see `adv.matmul_server`
    return core.is_cube
