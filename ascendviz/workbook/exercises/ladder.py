"""The exercises of 17_kernel_ladder.

An answer is a kernel, in either language, and the host's tiling function for it. It must be right
and have no findings at each shape, and at the last shape it must take no longer than par. Par is
worked out from a run of the solution, so it follows the cost model.
"""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Integral
from typing import Any

import numpy as np

from ascendviz import views
from ascendviz._support.types import Array
from ascendviz._support.words import plural
from ascendviz.asc.kernel import Launchable, launch
from ascendviz.chip import load_chip
from ascendviz.compare import Comparison, compare
from ascendviz.model.explain import explain
from ascendviz.model.run import Run
from ascendviz.workbook.exercises import ladder_problems as problems
from ascendviz.workbook.exercises.grading import EXERCISES, Wrong
from ascendviz.workbook.exercises.ladder_problems import Problem
from ascendviz.workbook.exercises.ladder_solutions import answer_in, listing
from ascendviz.workbook.prose import Prose, say

#: So few cores cannot use up GM's bandwidth, so the time shows how well each of them works.
CHIP = load_chip("910B1", cube_cores=2, vector_cores=4)
PAR_OVER_SOLUTION = 1.2  #: par, as a multiple of the solution's time
WORKSPACE_ELEMENTS = 65_536  # for each AI Core
MOST_BLOCKS = 256
MOST_INSTRUCTIONS = 100_000  # on one core: far more than any answer near par needs
LINE_WIDTH = 88  # of a message, which follows "Not yet: "
Shape = tuple[int, ...]


@dataclass(frozen=True)
class Rung:
    """One exercise of the ladder."""

    problem: Callable[..., Problem]
    sizes: tuple[str, ...]  #: the names of the numbers in a shape
    shapes: tuple[Shape, ...]  #: The easiest is first. The last is timed.
    workspaces: tuple[type[np.generic], ...] = ()
    adds_to_zeros: bool = False
    reads_once: bool = False

    @property
    def name(self) -> str:
        """The name to give to `check`."""
        return self.problem.__name__

    @cached_property
    def par_us(self) -> float:
        """The longest estimated time that passes."""
        kernel, tiling = answer_in(listing(self.name, ".py"), self.name)
        shape = self.shapes[-1]
        run, _ = self._launch(kernel, tiling, shape, self.problem(*shape))
        return PAR_OVER_SOLUTION * run.duration_us

    def terms(self) -> Prose:
        """The shapes that are tried, and the par."""
        shapes = "; ".join(" × ".join(f"{size:,}" for size in shape) for shape in self.shapes)
        return say(
            f"**Shapes** ({' × '.join(self.sizes)}): {shapes}. "
            f"**Par** for the last: {self.par_us:.1f} µs."
        )

    def solutions(self) -> Prose:
        """A solution in each language, folded."""
        python, cpp = listing(self.name, ".py"), listing(self.name, ".cpp")
        return Prose(
            f"<details><summary>Solution in Python</summary>\n\n```python\n{python}```\n\n"
            f"</details>\n\n<details><summary>Solution in C++</summary>\n\n"
            f"It uses `{self.name}_tiling` from the solution in Python.\n\n"
            f"```cpp\n%%ascendc\n{cpp}```\n\n</details>"
        )

    def grade(self, answer: Any) -> str:
        """Try a pair of a kernel and its tiling function. `check` calls this."""
        match answer:
            case (Launchable() as kernel, tiling) if callable(tiling):
                for shape in self.shapes:
                    run = self._try(kernel, tiling, shape)
            case _:
                raise Wrong(
                    f"give the check a pair, as in ({self.name}, {self.name}_tiling). The first is "
                    f"a kernel, from @asc.jit or %%ascendc, and the second is a plain function."
                )
        time = f"{run.duration_us:,.1f} µs (estimated), and par is {self.par_us:,.1f} µs"
        if run.duration_us > self.par_us:
            slow = f"z is right, with no findings. But {self._case(shape)}, it takes {time}."
            raise _wrong(slow, run, str(explain(run)))
        return f"right at {len(self.shapes)} shapes, with no findings. It takes {time}."

    def _case(self, shape: Shape) -> str:
        sizes = (f"{name} = {size:,}" for name, size in zip(self.sizes, shape, strict=True))
        return f"with {', '.join(sizes)}"

    def _launch(
        self, kernel: Launchable, tiling: Callable[..., Any], shape: Shape, problem: Problem
    ) -> tuple[Run, list[Array]]:
        """The run, and its inputs and z as it left them."""
        plan = tiling(*shape, CHIP)
        blocks, *numbers = plan if isinstance(plan, tuple | list) and plan else [plan]
        if not isinstance(blocks, Integral) or not 1 <= int(blocks) <= MOST_BLOCKS:
            raise Wrong(
                f"{self._case(shape)}, your tiling function returns {plan!r}. It must return the "
                f"blockDim, from 1 to {MOST_BLOCKS}, and then any arguments of your own."
            )
        z = np.zeros_like(problem.want)
        arrays = [*(array.copy() for array in problem.inputs), z]
        spaces = [np.empty((int(blocks), WORKSPACE_ELEMENTS), kind) for kind in self.workspaces]
        arguments = [*arrays, *spaces, *shape, *numbers]
        try:
            kernel.bind(*arguments)
        except TypeError as error:
            given = f"{len(arrays) + len(spaces)} arrays, then {', '.join(self.sizes)}"
            own = f"the {plural(len(numbers), 'value')} that your tiling returns after the blockDim"
            raise Wrong(f"{error}\nThe kernel is given {given}, and then {own}.") from None
        run = launch(
            kernel,
            int(blocks),
            *arguments,
            chip=CHIP,
            strict=False,
            outputs=spaces if self.adds_to_zeros else [z, *spaces],
            max_instructions=MOST_INSTRUCTIONS,
        )
        return run, arrays

    def _try(self, kernel: Launchable, tiling: Callable[..., Any], shape: Shape) -> Run:
        case, problem = self._case(shape), self.problem(*shape)
        run, (*inputs, z) = self._launch(kernel, tiling, shape, problem)
        if not run.finished and len(run.events) >= MOST_INSTRUCTIONS:
            stopped = f"{case}, the kernel is stopped after {len(run.events):,} instructions."
            raise _wrong(
                stopped, run, "Either a loop does not end, or the tiles are far too small."
            )
        if run.findings:
            raise _wrong(f"{case}, the checker reports:", run, str(run.findings[0]))
        _expect_agreement(case, compare(z, problem.want, run, atol=problem.allowed_error))
        for after, before in zip(inputs, problem.inputs, strict=True):
            _expect_agreement(case, compare(after, before, run), "Leave the inputs as they are.")
        # Only a large x counts: several cores may each load all of a small one.
        if self.reads_once and run.bytes_read >= 2 * inputs[0].nbytes > 2 * CHIP.ub_bytes:
            twice = f"{case}, z is right, but the kernel reads {run.bytes_read:,} bytes from GM"
            raise _wrong(f"{twice}, and x has {inputs[0].nbytes:,}.", run, "Read x only once.")
        return run


def _expect_agreement(case: str, comparison: Comparison, advice: str = "") -> None:
    if not comparison:
        message = textwrap.fill(f"{case}, {comparison.message} {advice}", LINE_WIDTH)
        raise Wrong(message, comparison.run, partial(views.mismatch_map, comparison))


def _wrong(summary: str, run: Run, details: str) -> Wrong:
    draw = partial(views.timeline, run) if len(run.events) else None
    return Wrong(f"{textwrap.fill(summary, LINE_WIDTH)}\n\n{details}", run, draw)


_LENGTH, _MATRIX, _PRODUCT = ("length",), ("rows", "columns"), ("m", "n", "k")
_RUNGS = (
    Rung(problems.add, _LENGTH, ((256,), (75,), (1,), (70_001,), (1_000_003,))),
    Rung(
        problems.total, _LENGTH, ((256,), (75,), (1,), (70_001,), (2_000_003,)), adds_to_zeros=True
    ),
    Rung(problems.softmax, _MATRIX, ((8, 64), (5, 75), (1, 1), (1100, 3), (37, 512), (2550, 200))),
    Rung(
        problems.log_sum_exp,
        _MATRIX,
        ((8, 64), (5, 75), (1, 1), (300, 9), (5, 50_001), (256, 4000)),
        reads_once=True,
    ),
    Rung(problems.transpose, _MATRIX, ((16, 16), (20, 75), (1, 1), (300, 7), (1008, 1008))),
    Rung(
        problems.top_k,
        (*_MATRIX, "k"),
        ((4, 32, 8), (5, 75, 3), (1, 1, 1), (3, 1024, 64), (126, 1000, 50)),
    ),
    Rung(
        problems.matrix_product,
        _PRODUCT,
        ((16, 16, 16), (32, 48, 320), (1, 5, 3), (130, 270, 75), (500, 512, 1000)),
    ),
    Rung(
        problems.gated_product,
        _PRODUCT,
        ((128, 128, 64), (1, 5, 3), (130, 270, 75), (40, 700, 16), (1000, 512, 128)),
        workspaces=(np.float32,),
    ),
    Rung(
        problems.attention,
        ("queries", "keys"),
        ((128, 64), (128, 512), (1, 1), (300, 275), (512, 1000)),
        workspaces=(np.float32, np.float16),
    ),
)
#: The rungs of lesson 17, by name, from the lowest.
RUNGS = {rung.name: rung for rung in _RUNGS}
EXERCISES.update({name: rung.grade for name, rung in RUNGS.items()})
