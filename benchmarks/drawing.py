"""How long a control takes from a change to its picture, and each view of a million events."""

import gc
import sys
from contextlib import redirect_stdout
from functools import partial
from io import StringIO
from statistics import median
from unittest.mock import patch

import numpy as np
from measure import DOCS, best_seconds, seconds, table
from tiled_add import TILE, add

import ascendviz as av
from ascendviz.views.explore import Explorer
from ascendviz.views.picture import Picture, png
from ascendviz.workbook import lessons

sys.path.append(str(DOCS.parent / "tests"))
from lesson_cells import execute


def steps_of(lesson):
    """For each control, by its label, the seconds that each first visit to a stop takes."""
    made, steps, names, make = [], {}, {}, Explorer.__init__

    def record(control, *arguments):
        make(control, *arguments)
        made.append(control)

    with patch.object(Explorer, "__init__", record), redirect_stdout(StringIO()):
        for number, cell in enumerate(lessons.read(lessons.find(lesson)).cells):
            if cell.cell_type == "code":
                execute(cell.source, f"<cell {number}>", names)
            while made:
                control = made.pop()
                slider = control.slider
                others = [stop for stop in range(len(control.names)) if stop != slider.index]
                times = [seconds(partial(setattr, slider, "index", stop)) for stop in others]
                steps[number, control.label] = [1000 * time for time in times]
    return steps


def empty_figure():
    picture = Picture("")
    picture.panel()
    return png(picture)


def controls(names=()):
    rows, (empty,) = [], 1000 * best_seconds([empty_figure])
    for lesson in names or lessons.shipped():
        gc.collect()
        steps = steps_of(lesson)
        slowest = max(steps, key=lambda control: median(steps[control]))
        middle, worst = median(steps[slowest]), max(map(max, steps.values()))
        ratio = f"{middle / empty:.1f}x"
        rows.append([lesson, len(steps), slowest[1], round(middle), ratio, round(worst)])
    header = "Lesson", "Controls", "The slowest", "Its median, ms", "Of empty", "Worst stop, ms"
    return f"An empty figure takes {empty:.0f} ms.\n\n{table(header, rows)}"


def large_views(tiles=63_000):
    x, z = (av.Placeholder((tiles // 8, 8 * TILE), np.float32) for _ in "xz")
    run = av.launch(add, 8, x, x, z, tiles, values=False)
    views = {
        "timeline, all cores": lambda: png(av.views.timeline(run, range(8))),
        "core_map": lambda: png(av.views.core_map(run, z)),
        "memory_map": lambda: png(av.views.memory_map(run)),
        "roofline": lambda: png(av.views.roofline(run)),
        "lanes": lambda: png(av.views.lanes(run, "add")),
        "viewer, to HTML": lambda: av.views.viewer(run).fragment(),
        "line_costs": lambda: av.views.line_costs(run).fragment(),
        "explain": lambda: repr(av.explain(run)),
    }
    rows = [[name, f"{best_seconds([view])[0]:.2f}"] for name, view in views.items()]
    return table([f"View of {len(run.events):,} instructions", "Seconds"], rows)


if __name__ == "__main__":
    print(controls(sys.argv[1:]), large_views(), sep="\n\n")
