"""The kernel: four stages that take turns between a cube core and its two vector cores.

=====  ================================================  ==================
Cube1  scores = query @ keys                             ``cube_side.py``
Vec1   weights = exp(scores - max), and their sum        ``vector_side.py``
Cube2  partial = weights @ values                        ``cube_side.py``
Vec2   attention_out = partial / sum                     ``vector_side.py``
=====  ================================================  ==================

Each stage leaves its result in the workspace, which ``memory.py`` lays out.

Upstream (``fused_floyd_attention_s1s2_bn2gs1*.h``) has the vector cores send the cube core a
request for each product. Here the cube core runs a loop of its own, and cross-core flags order the
two. The compiler's auto-sync adds the barriers between vector instructions.
"""

from ascendviz import asc
from ascendviz.ops.floyd_attention.cube_side import CubeSide
from ascendviz.ops.floyd_attention.memory import Arrays
from ascendviz.ops.floyd_attention.plan import Plan
from ascendviz.ops.floyd_attention.vector_side import VectorSide
from ascendviz.ops.kernel_helpers import tensor_of


@asc.jit(kernel_type=asc.KernelType.MIX_AIC_1_2)
def floyd_attention(
    query: asc.GlobalAddress,
    key_1: asc.GlobalAddress,
    value_1: asc.GlobalAddress,
    key_2: asc.GlobalAddress,
    value_2: asc.GlobalAddress,
    atten_mask: asc.GlobalAddress | None,
    softmax_max: asc.GlobalAddress,
    softmax_sum: asc.GlobalAddress,
    attention_out: asc.GlobalAddress,
    workspace: asc.GlobalAddress,
    plan: Plan,
    scale: float,
    worker: type[VectorSide] = VectorSide,
) -> None:
    """The entry point. `worker` lets a lesson run a subclass that changes one step."""
    gm = Arrays(
        query=tensor_of(query),
        key_1=tensor_of(key_1),
        value_1=tensor_of(value_1),
        key_2=tensor_of(key_2),
        value_2=tensor_of(value_2),
        atten_mask=None if atten_mask is None else tensor_of(atten_mask),
        softmax_max=tensor_of(softmax_max),
        softmax_sum=tensor_of(softmax_sum),
        attention_out=tensor_of(attention_out),
        workspace=workspace,
    )
    block = asc.get_block_idx() // asc.get_task_ratio()
    tasks = {core: plan.tasks_of(core) for core in (2 * block, 2 * block + 1)}
    # A flag needs both vector cores, so the one with fewer tasks takes as many turns as the other.
    turns = max(len(own) for own in tasks.values())
    if asc.ascend_is_aic():
        CubeSide(gm, plan).run(tasks, turns)
    else:
        worker(gm, plan, scale).run(tasks[asc.get_block_idx()], turns)
