"""Run every published timing's kernel on the model, and write docs/accuracy.md: `make accuracy`."""

from itertools import combinations
from statistics import median
from typing import NamedTuple

import published_kernels as kernels
from measure import DOCS, filled

import ascendviz as av
from ascendviz.resources import read_data

POINTS = read_data("device_timings.json")["points"]
PAGE = DOCS / "accuracy.md"
NEAR = 0.25
LAUNCHERS = {
    "add": kernels.launch_add,
    "copy": kernels.launch_copy,
    "empty": kernels.launch_empty,
    "gelu": kernels.launch_gelu,
    "matmul": kernels.launch_matmul,
    "matmul_small": kernels.launch_matmul,
    "matmul_vector": kernels.launch_matmul,
    "reduce_chain": kernels.launch_reduce_chain,
    "relayout": kernels.launch_to_nz,
}


class Result(NamedTuple):
    point: dict
    share: float
    predicted: float
    measured: float

    @property
    def error(self):
        return self.predicted / self.measured - 1

    @property
    def counts(self):
        """Whether it is a duration, of a kernel whose description leaves nothing out."""
        is_other = self.point["kind"] in ("relayout", "bank_conflict")
        return not is_other and self.point["parameters"].get("l1_depth_blocks", True) is not None

    @property
    def is_recorded(self):
        """Whether its kernel is CANN's own, which this project does not hold and cannot run."""
        return "recorded_model_us" in self.point


def share_of(p):
    """How much of a long kernel to run. None of those cut short is limited by L2's size."""
    if p.get("scalar_loop"):
        return 2**-13
    if p["cores"] == 1 and (p.get("elements", 0) > 2**20 or "m" in p):
        return 2**-4 if "elements" in p else 2**-10 if p["base"][0] > 64 else 2**-13
    if p.get("tile") == [1, 64]:
        return 2**-6
    return 2**-4 if "per_core" in p else 1


def predict(point):
    p, measured = point["parameters"], point["measured"]
    if point["kind"] == "bank_conflict":  # in ticks of an unstated counter: only ratios compare
        run = av.launch(kernels.banked_add, 1, p, values=False, strict=False)
        cycles = run.events["end"].max() - run.events["start"].min()  # adds follow without a gap
        return Result(point, 1, cycles, measured["counter_ticks"])
    if "recorded_model_us" in point:
        return Result(point, 1, point["recorded_model_us"], measured["task_duration_us"])
    named = point["chip"]["name"]
    chip = "910B4" if "B4" in named else "910B3" if "20-cube" in named else "910B1"
    share = share_of(p)
    arguments = LAUNCHERS[point["kind"]](p, share)
    run = av.launch(*arguments, chip=chip, values=False, strict=False)
    if not run.finished or any(error.kind != "race" for error in run.errors):
        raise SystemExit(f"{point['id']}: {run}")  # the copy tests race on purpose
    return Result(point, share, run.launch_us + run.cores_us / share, measured["task_duration_us"])


def variant_pairs(results):
    """Pairs from one published page that do the same job, and differ by over a fifth."""

    def job(result):
        p = result.point["parameters"]
        sizes = [p.get(key) for key in ("elements", "m", "n", "k", "destination")]
        source = result.point["source"]
        return source["path"], source.get("case"), sizes, p.get("shape", [0])[0]

    return [
        (a, b)
        for a, b in combinations(sorted(results, key=lambda result: result.measured), 2)
        if job(a) == job(b) and b.measured > 1.2 * a.measured
    ]


def wrongly_ordered(pairs):
    return [(a.point["id"], b.point["id"]) for a, b in pairs if a.predicted >= b.predicted]


def score(results):
    """The median error, and how many errors are within 25%."""
    errors = [abs(result.error) for result in results]
    return median(errors), sum(error <= NEAR for error in errors)


def summary_table(counted):
    groups = {
        "**All counted**": counted,
        "Fitted": [r for r in counted if r.point["use"] == "fitted"],
        "Predicted": [r for r in counted if r.point["use"] == "predicted"],
        "Run by `make accuracy`": [r for r in counted if not r.is_recorded],
        "CANN's own kernels": [r for r in counted if r.is_recorded],
    }
    lines = ["| Points | Count | Median error | Within 25% |", "| --- | ---: | ---: | ---: |"]
    for name, results in groups.items():
        middle, near = score(results)
        lines += [f"| {name} | {len(results)} | {middle:.1%} | {near} |"]
    return lines


def results_table(heading, results):
    lines = [
        f"\n### {heading}\n",
        "| Kernel | Use | Published µs | Model µs | Error | Part run |",
        "| --- | --- | ---: | ---: | ---: | ---: |",
    ]
    for r in results:
        error = f"**{r.error:+.0%}**" if abs(r.error) > NEAR else f"{r.error:+.0%}"
        part = "all" if r.share == 1 else f"1/{round(1 / r.share):,}"
        digits = 2 if r.measured < 10 else 1
        times = f"{r.measured:,.{digits}f} | {r.predicted:,.{digits}f}"
        lines += [f"| `{r.point['id']}` | {r.point['use']} | {times} | {error} | {part} |"]
    return lines


def banks_table(banks):
    best = min(banks, key=lambda result: result.measured)
    lines = [
        "\n### Bank conflicts\n",
        "| One add, against the fastest placing | Published | Model |",
        "| --- | ---: | ---: |",
    ]
    for r in banks:
        ratios = f"{r.measured / best.measured:.2f} | {r.predicted / best.predicted:.2f}"
        lines += [f"| `{r.point['id']}` | {ratios} |"]
    return lines


def report(results):
    counted = [result for result in results if result.counts]
    banks = [result for result in results if result.point["kind"] == "bank_conflict"]
    pairs = variant_pairs(results)
    wrong = wrongly_ordered(pairs)
    lines = [
        *summary_table(counted),
        f"\nOf {len(pairs)} pairs of variants that differ by over 20%, the model orders "
        f"**{len(pairs) - len(wrong)}** rightly.",
        *(f"\n- Ordered wrongly: `{a}` and `{b}`." for a, b in wrong),
        *results_table("Counted", [r for r in counted if not r.is_recorded]),
        *results_table("Counted: CANN's own kernels", [r for r in counted if r.is_recorded]),
        *results_table("Not counted", [r for r in results if not r.counts and r not in banks]),
        *banks_table(banks),
    ]
    return "\n".join(lines)


def page_with(results):
    return filled(PAGE, "accuracy", report(results))


if __name__ == "__main__":
    results = [predict(point) for point in POINTS]
    PAGE.write_text(page_with(results), encoding="utf-8")
    print(report(results))
