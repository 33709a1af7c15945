"""The host's side of a call: example inputs, launching the kernel, and checking its outputs."""

from functools import partial
from typing import Any

import numpy as np
import numpy.typing as npt

from ascendviz._support.types import Array
from ascendviz.asc.kernel import launch
from ascendviz.chip import Chip
from ascendviz.compare import Comparison
from ascendviz.files.arrays import Source
from ascendviz.model.arrivals import Arrival
from ascendviz.model.global_memory import Placeholder, Pointer
from ascendviz.model.run import Run
from ascendviz.ops.cases import allocator, load_case, preset
from ascendviz.ops.verification import (
    Expected,
    Verification,
    check_device,
    check_outputs,
    for_verifying,
)
from ascendviz.ops.worker_combine import context as layout
from ascendviz.ops.worker_combine.kernel import Combine, worker_combine
from ascendviz.ops.worker_combine.plan import Plan, plan
from ascendviz.ops.worker_combine.reference import (
    Outputs,
    check_inputs,
    check_sizes,
    micro_batch_in_use,
    reference,
    token_dtype,
)

MOST_EXAMPLE_BYTES = 2 << 30
_CHECKED = "tokens", "expert_scales", "layer_id", "micro_batch_id", "flags"


def example(name: str = "awkward", seed: int = 0, **changes: Any) -> dict[str, Any]:
    """Random inputs for a preset: tiny, awkward or production.

    `changes` may set batch, experts, hidden, dtype, micro_batches and need_schedule.
    """
    shape = preset("worker_combine", name, changes)
    batch, experts, hidden = shape["batch"], shape["experts"], shape["hidden"]
    check_sizes(batch, experts, hidden)
    if not (isinstance(turns := shape["micro_batches"], int) and turns >= 1):
        raise ValueError(f"micro_batches must be a whole number, at least 1, not {turns!r}.")
    wanted = Placeholder((turns, batch, experts + 1, hidden), token_dtype(shape["dtype"]))
    if wanted.nbytes > MOST_EXAMPLE_BYTES:
        raise ValueError(
            f"Tokens of shape {wanted.shape} would take {wanted.nbytes / 2**30:,.1f} GiB, and an "
            f"example has at most {MOST_EXAMPLE_BYTES >> 30}. To time a larger shape, give "
            f"simulate an av.Placeholder and values=False."
        )
    random = np.random.default_rng(seed)
    weights = random.random((batch, experts), np.float32) + np.float32(0.1)
    return {
        "tokens": random.standard_normal(wanted.shape, np.float32).astype(wanted.dtype),
        "expert_scales": weights / weights.sum(axis=1, keepdims=True),
        "layer_id": 7,
        "micro_batch_id": turns - 1,  # so that the first scheduled call takes micro-batch 0
        "need_schedule": shape["need_schedule"],
    }


def load(inputs: Source) -> dict[str, Any]:
    """A case from your own files: an .npz, a folder, or a dictionary, by `reference`'s names."""
    case = load_case(inputs, reference)
    check_inputs(*(case[name] for name in _CHECKED))
    return case


def plan_for(case: dict[str, Any], chip: Chip | str = "910B1") -> Plan:
    """The plan for a dictionary of inputs, such as `example` gives."""
    _, batch, rows, hidden = case["tokens"].shape
    return plan(batch, rows - 1, hidden, case["tokens"].dtype, case.get("need_schedule", 0), chip)


def simulate(
    tokens: Array | Placeholder,
    expert_scales: Array | Placeholder,
    layer_id: int = 0,
    micro_batch_id: int = 0,
    need_schedule: int = False,
    flags: Array | None = None,
    *,
    arrival_us: npt.ArrayLike | None = None,
    plan: Plan | None = None,
    worker: type[Combine] = Combine,
    chip: Chip | str = "910B1",
    **options: Any,
) -> tuple[Outputs, Run]:
    """Run the kernel on the model. The inputs are `reference`'s, and none is changed.

    :param arrival_us: (batch, experts + 1): when each row of the micro-batch, and its flag,
        arrives from the experts' device. 0 is "already there" and infinity is "never".
    :param plan: a tiling to use in place of the host's. It is trusted, as on the chip.
    :param worker: a subclass of `Combine` to run in its place.
    :param options: for `launch`, such as ``strict=False`` or ``values=False``.
    """
    flags = check_inputs(tokens, expert_scales, layer_id, micro_batch_id, flags)
    plan = plan or plan_for({"tokens": tokens, "need_schedule": need_schedule}, chip)
    if bool(plan.need_schedule) != bool(need_schedule):
        raise ValueError(
            f"need_schedule is {need_schedule}, but the plan's is {plan.need_schedule}."
        )
    tokens, scales = (
        array if isinstance(array, Placeholder) else np.ascontiguousarray(array)
        for array in (tokens, expert_scales)
    )
    arrivals: list[Arrival] = []
    if arrival_us is not None:
        current = micro_batch_in_use(tokens.shape[0], micro_batch_id, need_schedule)
        tokens, arrivals = _hold_back(np.asarray(tokens), flags, current, arrival_us)
    context = layout.make_context(tokens, flags, micro_batch_id)
    shape = tokens.shape[1], tokens.shape[3]
    y = allocator(options)(shape, tokens.dtype)
    layer, next_layer = np.array([layer_id], np.int32), np.empty(1, np.int32)
    run = launch(
        worker_combine,
        plan.cores,
        *(context, scales, layer, y, next_layer, plan, worker),
        chip=chip,
        outputs=[y, next_layer],
        pointers=[
            Pointer("tokens", tokens, context, layout.TOKENS_ADDRESS),
            Pointer("flags", flags, context, layout.FLAGS_ADDRESS),
        ],
        arrivals=arrivals,
        **options,
    )
    stored_id = layout.field(context, "micro_batch_id")
    return Outputs(y, next_layer.item(), stored_id.item(), flags), run


def _hold_back(
    tokens: Array, flags: Array, current: int, arrival_us: npt.ArrayLike
) -> tuple[Array, list[Arrival]]:
    """The tokens without the rows that are still on their way, and those rows as arrivals."""
    times = np.asarray(arrival_us, float)
    if times.shape != flags.shape[1:]:
        raise ValueError(f"arrival_us must have shape {flags.shape[1:]}, not {times.shape}.")
    if not (times >= 0).all():
        raise ValueError(f"Arrival times must be at least 0, not {times[~(times >= 0)][0]}.")
    if tokens.ndim != 4:
        raise ValueError("Rows can arrive only in real tokens, not in a Placeholder.")
    window = tokens.copy()
    window[current, times > 0], flags[current, times > 0] = np.nan, 0
    arrivals = []
    for token, k in np.argwhere((times > 0) & np.isfinite(times)):
        flag, row = flags[current, token, k : k + 1], (current, token, k)
        arrivals.append(
            Arrival(float(times[token, k]), flag, data=window[row], payload=tokens[row])
        )
    return window, arrivals


def verify(
    tokens: Array,
    expert_scales: Array,
    layer_id: int = 0,
    micro_batch_id: int = 0,
    need_schedule: int = False,
    flags: Array | None = None,
    **options: Any,
) -> Verification:
    """Raise `VerificationError` unless the kernel equals the reference and has no findings.

    `options` are `simulate`'s.
    """
    inputs = tokens, expert_scales, layer_id, micro_batch_id, need_schedule, flags
    got, run = simulate(*inputs, **for_verifying(options))
    check_outputs(_as_stored(got), _expected(reference(*inputs)), run)
    return Verification(got, run)


def verify_device(outputs: Source, *, chip: Chip | str = "910B1", **case: Any) -> list[Comparison]:
    """Raise `VerificationError` unless a real device's outputs for `case` are right.

    They must agree bit for bit. `outputs` is as `load`'s argument, and may leave some out.
    """
    expected = _expected(reference(**case))
    return check_device(outputs, expected, partial(simulate, **case, chip=chip))


def _expected(want: Outputs) -> dict[str, Expected]:
    return {name: Expected(array) for name, array in _as_stored(want).items()}


def _as_stored(outputs: Outputs) -> dict[str, Array]:
    ids = np.array([[outputs.next_layer_id], [outputs.micro_batch_id]], np.int32)
    return outputs._asdict() | {"next_layer_id": ids[0], "micro_batch_id": ids[1]}
