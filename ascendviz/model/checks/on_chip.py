"""Checking each instruction's on-chip bytes as it runs: races, and what auto-sync repairs."""

from collections.abc import Callable
from functools import partial

from ascendviz.model.checks import race_words
from ascendviz.model.checks.history import ByteHistory, Clash, History, PatchHistory, PlainClash
from ascendviz.model.checks.leftovers import Leftovers
from ascendviz.model.checks.race_words import Access, FlagId
from ascendviz.model.clock import Clock, advanced, merge
from ascendviz.model.findings import Finding, Kind, Words
from ascendviz.model.footprint import name_runs
from ascendviz.model.instruction import Instruction
from ascendviz.model.interface import Machine
from ascendviz.model.local_memory import LocalMemory
from ascendviz.model.patches import Patch
from ascendviz.model.record import PIPES, S, V


class OnChipCheck:
    """The checks of one core."""

    def __init__(
        self,
        machine: Machine,
        core: int,
        memory: LocalMemory,
        has_auto_sync: bool,
        clock_of: Callable[[int], Clock],
        spare_flag_id: Callable[[int, int], FlagId],
    ) -> None:
        self._machine, self._record, self._findings = machine, machine.record, machine.findings
        self._core, self._memory, self._has_auto_sync = core, memory, has_auto_sync
        self._clock_of, self._spare_flag_id = clock_of, spare_flag_id
        self._history: History = PatchHistory()
        self._notes: dict[tuple[int, int], Finding] = {}  # of auto-sync's repairs, by their sites
        self._leftovers = Leftovers(core, memory, machine.record, machine.findings)

    def history_for(self, instruction: Instruction) -> History:
        if not instruction.is_linked and isinstance(self._history, PatchHistory):
            self._history = ByteHistory(self._memory.layout, self._history)
        return self._history

    def settle(self) -> None:
        """Every pipe now knows that all of the core's work so far has finished."""
        self._history.settle()

    def written_above(self, limit: int, instruction: Instruction) -> Patch | None:
        """A patch that reaches past byte `limit`, which this core has written or is about to."""
        own = (patch for patch in instruction.writes if patch.footprint.end > limit)
        return next(own, None) or self._history.written_above(limit)

    def check(self, instruction: Instruction, clock: Clock, event: int, site: int) -> Clock:
        """Check an instruction, and note its accesses. Returns its pipe's clock afterwards."""
        history = self._history if instruction.is_linked else self.history_for(instruction)
        self._leftovers.check(instruction, event, history)
        clashes = history.clashes(instruction, clock, event)
        if not clashes:
            return clock
        # By far the commonest case: V needs V's last result, and auto-sync adds the barrier.
        latest = clashes[0][0]
        for earlier, pipe, _, _, _, _ in clashes:
            if not (pipe == instruction.pipe == V and self._has_auto_sync):
                return self._judge(instruction, clock, event, clashes)
            latest = earlier if latest < earlier < event else latest
        self.note_repair(latest, V, site, V)
        return advanced(clock, V, event - 1)

    def note_repair(self, earlier: int, earlier_pipe: int, site: int, pipe: int) -> None:
        """Note that auto-sync made the instruction at `site` wait for an earlier event."""
        sites = self._record.site_and_issue(earlier)[0], site
        if sites in self._notes:
            self._notes[sites].count += 1
            return

        def words() -> Words:
            first, second = self._access(earlier_pipe, sites[0]), self._access(pipe, site)
            return race_words.describe_repair(first, second)

        note = self._findings.get(Kind.AUTO_SYNC, sites)
        note = note or self._findings.add(Kind.AUTO_SYNC, sites, [], words, count=0)
        note.count += 1
        note.cores.add(self._core)
        self._notes[sites] = note

    def _judge(
        self, instruction: Instruction, clock: Clock, event: int, clashes: list[PlainClash]
    ) -> Clock:
        """Report the latest clash with each pipe. Curing that one cures the earlier ones too."""
        site, issued = self._record.site_and_issue(event)
        blamed_pipes, blamed_buffers = set(), set()
        for clash in sorted(map(Clash._make, clashes), key=_latest_first):
            if clash.event == event or clash.pipe in blamed_pipes or self._is_echo(clash):
                continue
            blamed_pipes.add(clash.pipe)
            # A compiler works in program order. It cannot help an instruction that was issued
            # first and then held up at a wait.
            is_in_order = self._record.site_and_issue(clash.event)[1] < issued
            if self._has_auto_sync and is_in_order and _is_repairable(clash.pipe, instruction.pipe):
                self.note_repair(clash.event, clash.pipe, site, instruction.pipe)
                clock = advanced(clock, clash.pipe, event - 1 if clash.pipe == V else clash.event)
            elif clash.patch.buffer not in blamed_buffers:
                blamed_buffers.add(clash.patch.buffer)
                self._report(instruction, event, clash, is_in_order)
                if not self._machine.reordering:
                    # Go on as if it were cured, so that what follows from it is not reported.
                    cured = advanced(self._clock_of(clash.pipe), clash.pipe, clash.event)
                    clock = merge(clock, merge(cured, self._clock_of(clash.pipe)))
        return clock

    def _is_echo(self, clash: Clash) -> bool:
        """Whether it only follows from an overrun or a misused queue, which has its own finding."""
        buffer = clash.patch.buffer
        if buffer is not clash.new_patch.buffer:
            return clash.patch.spills or clash.new_patch.spills
        return bool(buffer.route and self._findings.get(Kind.QUEUE_MISUSE, buffer.family))

    def _report(
        self, instruction: Instruction, event: int, clash: Clash, is_in_order: bool
    ) -> None:
        sites = self._record.site_of(clash.event), self._record.site_of(event)
        first = self._access(clash.pipe, sites[0], clash.wrote)
        second = self._access(instruction.pipe, sites[1], clash.new_writes)
        if not is_in_order:
            first, second = second, first
        words = partial(self._describe, instruction, clash, first, second)
        key = clash.pipe, instruction.pipe, sites[0]  # one flag after that line cures them all
        self._findings.add(Kind.RACE, sites, [self._core], words, (clash.event, event), key)

    def _access(self, pipe: int, site: int, writes: bool = False) -> Access:
        return Access(self._machine.roster.name(self._core), pipe, self._record.sites[site], writes)

    def _describe(
        self, instruction: Instruction, clash: Clash, first: Access, second: Access
    ) -> Words:
        buffer, other_buffer = clash.new_patch.buffer, clash.patch.buffer
        name = partial(buffer.extent.elements, itemsize=_itemsize(instruction, clash.new_patch))
        elements = name_runs(clash.new_patch.footprint.shared_with(clash.patch.footprint), name)
        flag_id = self._spare_flag_id(first.pipe, second.pipe)
        message, remedy = race_words.describe(elements, first, second, flag_id)
        cure, route = race_words.cure(first, second, flag_id), buffer.route
        if other_buffer is not buffer:
            message += f" {buffer.extent.name} overlaps {other_buffer.extent.name}."
            remedy = (
                f"Move one (an address counts bytes); or, if they are meant to share, add {cure}."
            )
        elif route == (first.pipe, second.pipe) and first.writes:
            remedy = f"Pass it on with `enque` and `deque`, or add {cure}."
        elif route and not {first.pipe, second.pipe} <= set(route):
            message += f" Its queue orders only {PIPES[route[0]]} and {PIPES[route[1]]}."
        return message, remedy


def _latest_first(clash: Clash) -> tuple[int, bool, bool, int, int]:
    """The later keys only make the order the same in every run."""
    return (
        -clash.event,
        clash.new_writes,
        not clash.wrote,
        clash.new_patch.number,
        clash.patch.number,
    )


def _is_repairable(first_pipe: int, second_pipe: int) -> bool:
    """Auto-sync orders V against V, and the scalar unit against any pipe. It does no more."""
    return first_pipe == second_pipe == V or S in (first_pipe, second_pipe)


def _itemsize(instruction: Instruction, patch: Patch) -> int:
    touches = instruction.op.reads + instruction.op.writes
    return touches[(instruction.reads + instruction.writes).index(patch)].itemsize
