"""What a race can do. A racy kernel often gives the right numbers, so try another order."""

from dataclasses import dataclass, replace

import numpy as np

from ascendviz._support.floats import differs
from ascendviz._support.types import Array
from ascendviz.model.findings import Finding, Kind
from ascendviz.model.run import Run
from ascendviz.model.simulate import simulate


@dataclass(frozen=True, repr=False)
class Damage:
    """A run, and the same launch in another order."""

    first: Run
    replayed: Run
    #: For each array that ends up different, where it does.
    changed: dict[str, Array]

    def __repr__(self) -> str:
        if not self.changed:
            return "In another order that the hardware allows, no element changes. Others may."
        lines = ["In another order that the hardware allows:"]
        for name, changed in self.changed.items():
            region = self.first.launch.memory.find(name)
            first, size = int(changed.argmax()), region.array.dtype.itemsize
            was, now = (
                np.ravel(run.array(name))[first].item() for run in (self.first, self.replayed)
            )
            where = region.elements(first * size, (first + 1) * size)
            if changed.sum() > 1:
                share = f"{changed.sum():,} of the {changed.size:,} elements of {name}"
                where = f"{share} change. The first, {where},"
            lines.append(f"  {where} was {was:.7g}, and is now {now:.7g}.")
        return "\n".join(lines)


def replay(run: Run, finding: Finding | None = None) -> Damage:
    """Run a launch again with the two sides of a race in the other order, and compare the arrays.

    :param finding: one of the run's races; by default the first. Its first 200 occurrences are
        reordered, and no flag or barrier is broken to do it.
    """
    races = [f for f in run.findings if f.kind is Kind.RACE and (finding is None or f is finding)]
    if not races:
        raise ValueError("Only a race of this run can be replayed, and there is no such finding.")
    if not run.launch.values:
        raise ValueError("A replay compares values, so the run needs values=True.")
    pairs = sorted(sorted(example) for example in races[0].examples if len(example) == 2)
    launch = run.launch.afresh(overtaken={pair[0]: pair[1] for pair in pairs})  # the last wins
    if not pairs:  # the race is with another device, so let its writes come last
        late = [
            replace(landing, time_us=landing.time_us + run.reached_us)
            for landing in launch.landings
        ]
        launch = replace(launch, landings=late)
    first, replayed = run.relaunch(), simulate(launch)  # the caller may have changed its own arrays
    arriving = {d.region.name for landing in launch.landings for d in landing.deliveries}
    names = [region.name for region in launch.memory.given if region.name not in arriving]
    masks = {name: differs(first.array(name), replayed.array(name)) for name in names}
    return Damage(first, replayed, {name: mask for name, mask in masks.items() if mask.any()})
