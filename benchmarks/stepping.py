"""The stepper's page and steps, in Chromium, and a sweep of lesson 13's kernel."""

import os
import shutil
import sys
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from measure import DOCS, table
from playwright.sync_api import sync_playwright
from tiled_add import TILE, add

import ascendviz as av
from ascendviz.ops import online_max_sum
from ascendviz.workbook import lessons

sys.path.append(str(DOCS.parent / "tests"))
from lesson_cells import execute

STEPS_TIMED = 60
STEP = """async root => {
    root.dispatchEvent(new KeyboardEvent("keydown", {key: "ArrowRight"}));
    await new Promise(painted => requestAnimationFrame(() => setTimeout(painted)));
}"""


def run_up_to(lesson, text):
    """Run a lesson as far as its last cell that has `text`. Returns its variables."""
    cells = [c.source for c in lessons.read(lessons.find(lesson)).cells if c.cell_type == "code"]
    last, names = max((n for n, source in enumerate(cells) if text in source), default=-1), {}
    with redirect_stdout(StringIO()):
        for number, source in enumerate(cells[: last + 1]):
            execute(source, f"<{lesson} {number}>", names)
    return names


def steppers():
    made, make = [], av.views.stepper

    def record(*arguments, **options):
        made.append(make(*arguments, **options))
        return made[-1]

    for lesson in lessons.shipped():
        with patch.object(av.views, "stepper", record):
            run_up_to(lesson, ".stepper(")
        while made:
            yield f"Lesson {lesson[:2]}: {made[0].title}", made.pop(0)
    x, y, z = np.random.default_rng(0).random((3, 512 * TILE), np.float32)
    yield "A tiled add, to the limit", av.views.stepper(av.launch(add, 1, x, y, z, 512))
    _, run = online_max_sum.simulate(**online_max_sum.example(m=256, k=1024, n=8192))
    yield "A matmul, to the limit", av.views.stepper(run)


def step_times_ms(page, count):
    """The CPU time of the page's own thread, for each step from the first."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    page.locator(".stepper").press("Home")
    root, totals = page.locator(".stepper").element_handle(), []
    for _ in range(count + 1):
        metrics = session.send("Performance.getMetrics")["metrics"]
        totals += [metric["value"] for metric in metrics if metric["name"] == "ThreadTime"]
        root.evaluate(STEP)
    return 1000 * np.diff(totals)


def stepping():
    rows = []
    with sync_playwright() as playwright, TemporaryDirectory() as folder:
        program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
        page = playwright.chromium.launch(executable_path=program).new_page()
        for name, stepper in steppers():
            stepper.save(path := Path(folder, "stepper.html"))
            page.goto(path.as_uri())
            times = step_times_ms(page, min(len(stepper.steps) - 1, STEPS_TIMED))
            figures = len(stepper.steps), path.stat().st_size / 1000, median(times), max(times)
            rows.append([name, *(f"{figure:,.0f}" for figure in figures)])
    return table(["Stepper", "Steps", "Page, kB", "Median step, ms", "Worst step, ms"], rows)


def cpu_seconds(call):
    """Of this process, and of the workers that it has waited for."""
    before = sum(os.times()[:4])
    call()
    return sum(os.times()[:4]) - before


def sweeping():
    at_full_size = run_up_to("13_your_own_kernel", "def at_full_size")["at_full_size"]
    counts = range(11, 41)
    tuned = cpu_seconds(lambda: av.tune(at_full_size, cores=counts))
    in_turn = cpu_seconds(lambda: [at_full_size(cores) for cores in counts])
    return (
        f"`tune` takes {tuned:.1f} s of CPU time for {len(counts)} points of lesson 13's kernel at "
        f"its full size, which the CPUs share.\nA plain loop takes {in_turn:.1f} s, on one CPU."
    )


def report():
    swept = sweeping()  # first, so that it does not fork a process that drives a browser
    return f"{stepping()}\n\n{swept}"
