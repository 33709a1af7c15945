"""Random programs get the same verdict from the model and from the brute-force twin."""

import random
from collections import Counter

import numpy as np
import pytest
from twin import Step, byte_set, verdict

import ascendviz as av
from ascendviz import asc
from ascendviz.model import patches, pieces

PIPES = ["S", "V", "MTE2", "MTE3"]
BLOCKS = 24  # of 32 bytes, in UB and in GM


class Writer:
    """Writes one core's program twice: as calls for the model, and as steps for the twin."""

    def __init__(self, rng, is_cube=False):
        self.rng, self.calls, self.steps = rng, [], []
        self.pipes = ["S", "MTE2", "MTE3"] if is_cube else PIPES
        self.late_sets, self.pipe_of_flag = [], {}

    def add(self, call, *steps):
        self.calls.append(call)
        self.steps += steps

    def work(self, pipe):
        rng = self.rng
        rows, length = rng.choice([1, 1, 2, 3]), rng.randint(1, 2)
        ub_gap, gm_gap = rng.randint(0, 3), rng.randint(0, 3)
        at, other, far = (32 * rng.randint(0, BLOCKS - 13) for _ in range(3))
        ub = {"UB": byte_set(at, 32 * length, 32 * (length + ub_gap), rows)}
        if pipe == "MTE2":
            bursts = asc.DataCopyParams(rows, length, gm_gap, ub_gap)
            gm = {"GM": byte_set(far, 32 * length, 32 * (length + gm_gap), rows)}
            step = Step("work", pipe, reads=gm, writes=ub)
            self.add(lambda u, g: asc.data_copy(u[at // 4 :], g[far // 4 :], bursts), step)
        elif pipe == "MTE3":
            far, size, atomic = (
                far + 4 * rng.randint(0, 7),
                4 * rng.randint(1, 8),
                rng.random() < 0.3,
            )
            gm = {"GM": byte_set(far, size, size + 12 * gm_gap, rows)}
            ub = {"UB": byte_set(at, size, 32 * (1 + ub_gap), rows)}

            def store(u, g):
                asc.set_atomic_add(asc.float32) if atomic else None
                bursts = asc.DataCopyExtParams(rows, size, ub_gap, 12 * gm_gap)
                asc.data_copy_pad(g[far // 4 :], u[at // 4 :], bursts)
                asc.set_atomic_none()

            self.add(store, Step("work", pipe, reads=ub, writes=gm, atomic=atomic))
        elif pipe == "V":
            count = rng.randint(1, 20)
            if abs(at - other) < 4 * count:  # operands may overlap only wholly
                other = at
            reads, writes = ({"UB": byte_set(place, 4 * count)} for place in (other, at))
            step = Step("work", pipe, reads=reads, writes=writes)
            self.add(lambda u, g: asc.adds(u[at // 4 :], u[other // 4 :], 1, count), step)
        else:
            reachable = ["UB", "UB", "GM"] if "V" in self.pipes else ["GM"]
            memory, index = rng.choice(reachable), at // 4 + rng.randint(0, 7)
            place = {memory: byte_set(4 * index, 4)}
            if rng.random() < 0.5:
                step = Step("work", reads=place)
                self.add(lambda u, g: (u if memory == "UB" else g).get_value(index), step)
            else:
                step = Step("work", writes=place)
                self.add(lambda u, g: (u if memory == "UB" else g).set_value(index, 1), step)

    def pair(self, source, target, sloppiness):
        event, number = asc.HardEvent[f"{source}_{target}"], self.rng.randint(0, 1)
        set_ = (lambda u, g: asc.set_flag(event, number)), Step("set", source, (event, number))
        if self.rng.random() < sloppiness:
            self.late_sets.append(set_)  # the wait is issued first
        else:
            self.add(*set_)
        self.add(lambda u, g: asc.wait_flag(event, number), Step("wait", target, (event, number)))

    def stretch(self, length, care, sloppiness):
        rng, last = self.rng, None
        for _ in range(length):
            pipe = rng.choice(self.pipes[1:] * 2 + ["S"])
            if last and rng.random() < care:
                if rng.random() < 0.1:
                    self.add(lambda u, g: asc.pipe_barrier(asc.PipeID.PIPE_ALL), Step("drain"))
                elif last != pipe:
                    self.pair(last, pipe, sloppiness)
                elif pipe != "S":
                    named = asc.PipeID[f"PIPE_{pipe}"]
                    self.add(lambda u, g, p=named: asc.pipe_barrier(p), Step("barrier", pipe))
            if rng.random() < 0.9:  # otherwise the order must pass through an idle pipe
                self.work(pipe)
            if self.late_sets and rng.random() < 0.6:
                self.add(*self.late_sets.pop(0))
            last = pipe
        while self.late_sets and rng.random() < 0.95:
            self.add(*self.late_sets.pop(0))

    def cross_set(self, flag, mode):
        # Sets of one flag from two pipes have no order, which the twin does not know.
        pipe = self.pipe_of_flag.setdefault(flag, self.rng.choice(["MTE3", "MTE3", "MTE2"]))
        named = asc.PipeID[f"PIPE_{pipe}"]
        step = Step("cross_set", pipe, flag, mode)
        self.add(lambda u, g: asc.cross_core_set_flag(flag, mode, named), step)

    def cross_wait(self, flag, mode):
        step = Step("cross_wait", flag=flag)
        self.add(lambda u, g: asc.cross_core_wait_flag(flag, mode, asc.PipeID.PIPE_S), step)

    def sync_all(self, everyone):
        flag, mode = f"sync_all {everyone}", "all" if everyone else 0
        steps = Step("drain"), Step("cross_set", "S", flag, mode), Step("cross_wait", flag=flag)
        self.add(lambda u, g: asc.sync_all(is_aiv_only=not everyone), *steps)


def random_program(seed):
    rng = random.Random(seed)
    mixed = rng.random() < 0.35
    blocks = rng.choice([1, 1, 2]) if mixed else rng.choice([1, 1, 2, 3])
    vectors = [Writer(rng) for _ in range(2 * blocks if mixed else blocks)]
    cubes = [Writer(rng, is_cube=True) for _ in range(blocks * mixed)]
    writers = vectors + cubes
    care, sloppiness = rng.choice([0.6, 0.9, 1]), rng.choice([0, 0.1, 0.4])
    for _ in range(rng.randint(1, 4)):
        for writer in rng.sample(writers, rng.choice([1, 1, min(2, len(writers))])):
            writer.stretch(rng.randint(1, 7 if len(writers) == 1 else 4), care, sloppiness)
        joins = [("sync_all", 0, writers, writers), ("flag", 0, writers, writers)]
        if mixed:
            joins += [("everyone", 0, writers, writers), ("flag", 1, vectors, vectors)]
            joins += [("down", 2, cubes, vectors), ("up", 2, vectors, cubes)]
        how, mode, setters, waiters = rng.choice(joins)
        flag = mode + (how == "up")
        for writer in writers:
            if rng.random() < 0.015:
                continue
            if how in ("sync_all", "everyone"):
                writer.sync_all(how == "everyone")
                continue
            if writer in setters:
                writer.cross_set(flag, mode)
            if writer in waiters:
                writer.cross_wait(flag, mode)
    return writers, blocks, mixed


def model_verdict(writers, blocks, mixed):
    @asc.jit(auto_sync=False, kernel_type=asc.KernelType.MIX_AIC_1_2 if mixed else None)
    def kernel(memory):
        gm = asc.GlobalTensor()
        gm.set_global_buffer(memory)
        is_cube = asc.ascend_is_aic()
        position = asc.TPosition.A1 if is_cube else asc.TPosition.VECIN
        local = asc.LocalTensor(asc.float32, position, 0, BLOCKS * 8)
        for call in writers[asc.get_block_idx() + 2 * blocks * is_cube].calls:
            call(local, gm)

    chip = av.load_chip("toy", l1_bytes=1024, l0a_bytes=512, l0b_bytes=512, l0c_bytes=512)
    run = av.launch(kernel, blocks, np.zeros(BLOCKS * 8, np.float32), chip=chip, strict=False)
    kinds = {finding.kind for finding in run.errors}
    assert kinds <= {"hang", "race", "stale_cache"}, run
    return "hang" if "hang" in kinds else "race" if "race" in kinds else "clean"


@pytest.mark.parametrize("first_seed", range(0, 4000, 1000))
def test_random_programs_get_the_twins_verdict(first_seed, monkeypatch):
    if first_seed == 3000:  # these take the ways that otherwise only long runs take
        monkeypatch.setattr(patches, "MOST_STACKED", 2)
        monkeypatch.setattr(pieces, "BATCH_PIECES", 4)
    seen = Counter()
    for seed in range(first_seed, first_seed + 1000):
        writers, blocks, mixed = random_program(seed)
        members = [(2 * blocks + b, 2 * b, 2 * b + 1) for b in range(blocks * mixed)]
        want = verdict([writer.steps for writer in writers], members)
        assert model_verdict(writers, blocks, mixed) == want, f"seed {seed}"
        seen[want] += 1
    assert min(seen[kind] for kind in ("clean", "race", "hang")) > 150, seen
