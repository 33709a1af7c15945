"""Each kernel on the model, with values and checks, at one size and at ten times that."""

from functools import partial

from measure import best_seconds, extra_bytes, table

import ascendviz as av

GROWING = {  # the preset, the size that grows, and changes that give it that size
    "worker_combine": ("production", "batch", lambda n: {"batch": 100 * n}),
    "batch_padding": ("production", "matrices", lambda n: {"shapes": [[700, 900]] * 30 * n}),
    "online_max_sum": ("awkward", "m", lambda n: {"m": 1100 * n, "k": 300, "n": 3000}),
    "floyd_attention": ("awkward", "heads", lambda n: {"heads": n, "n": 96, "m": 256}),
    "block_select": (
        "production",
        "key tokens",
        lambda n: {"heads": 1, "q_lengths": [9000], "kv_lengths": [30_000 * n]},
    ),
}


def row(name):
    op, (preset, size, changes) = getattr(av.ops, name), GROWING[name]
    calls = [partial(op.simulate, **op.example(preset, **changes(n))) for n in (1, 10)]
    (small, large), times = (extra_bytes(c, with_result=True) for c in calls), best_seconds(calls)
    spans = f"{times[0]:.2f} → {times[1]:.2f}", f"{small / 1e6:,.0f} → {large / 1e6:,.0f}"
    return name, size, spans[0], f"{times[1] / times[0]:.1f}x", spans[1], f"{large / small:.1f}x"


def report():
    header = "Kernel", "Ten times the", "Seconds", "Ratio", "MB", "Ratio"
    return table(header, map(row, GROWING))


if __name__ == "__main__":
    print(report())
