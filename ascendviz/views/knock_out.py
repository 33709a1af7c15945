"""A control that switches a kernel's synchronisations off, one at a time."""

import re

from ascendviz.model.record import Role
from ascendviz.model.run import Run, SyncPoint
from ascendviz.views.explore import Explorer, explore
from ascendviz.views.picture import Picture
from ascendviz.views.snapshot import Snapshot
from ascendviz.views.timeline import timeline

_STRING_OR_COMMENT = re.compile(r"""('[^']*'|"[^"]*")|\s*#.*""")


def knock_out(run: Run, cores: int | list[int] = 0) -> Explorer:
    """A slider over the flag pairs, queue hand-overs and barriers of a run's kernel.

    Each stop launches it again without one of them, and draws the timeline and what the checker
    finds. Dropping a wait drops the pair's ordering; dropping a `set_flag` alone leaves its wait.
    """
    # A queue's sets are not offered: its user cannot leave one out, and keep the wait.
    points = [p for p in run.sync_points if p.role != Role.SET or "set_flag" in p.site.text]
    window = 0, 1.05 * max(run.reached_us, 1e-3)
    # A copy, so that editing a helper does not change later stops.
    front_end = Snapshot().of(run.launch.front_end)

    def draw(point: SyncPoint | None) -> Picture:
        if point is None:
            return timeline(run, cores, window)
        without = run.relaunch(drop=[point.id], front_end=front_end)
        code = _STRING_OR_COMMENT.sub(r"\1", point.site.text)  # keeps strings, and drops comments
        return timeline(without, cores, window, f"Without {code[:64]}: {_outcome(run, without)}")

    return explore(draw, {"nothing": None} | {point.id: point for point in points}, "knock out")


def _outcome(run: Run, without: Run) -> str:
    if without.findings:
        return ", ".join(dict.fromkeys(finding.kind for finding in without.findings))
    if sum(note.count for note in without.notes) > sum(note.count for note in run.notes):
        return "auto-sync puts it back"
    return "not needed here"
