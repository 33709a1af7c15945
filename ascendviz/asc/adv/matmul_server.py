"""In a mixed kernel, a cube core serves the `Matmul` calls of its vector cores.

A request leaves on MTE3, after the vector core's earlier stores. The cube core takes one request at
a time, and issues its work. A reply leaves on FIX, after the result, and the vector core's scalar
unit waits for it. This follows CANN's kfc_register_obj.h and matmul_client.h.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple

from ascendviz.model.checks.hangs import Serving
from ascendviz.model.core import Core
from ascendviz.model.cross_core import Counter
from ascendviz.model.findings import BadArgument, Kind, Words
from ascendviz.model.record import FIX, MTE3, Op, Role
from ascendviz.model.region import Region

MOST_OBJECTS = 4  # REGIST_MATMUL_OBJ.md
NEVER_RETURNS = (
    "In a mixed kernel, `register_matmul` makes the cube core a server for the Matmul calls of its "
    "vector cores. It never runs the lines after that call."
)
WHO_CALLS = (
    "Call `register_matmul` on every core, and the Matmul on the vector cores. For a cube core "
    "that drives its own product, use `asc.adv.MatmulImpl` and its `init`."
)


class Request(NamedTuple):
    site: int
    work: Callable[[Core], None] | None  # None when the vector core has ended


@dataclass(eq=False)
class Link:
    """The way from one vector core to its cube core."""

    vector: int
    inbox: Counter
    requests: deque[Request] = field(default_factory=deque)
    objects: int = 0  # how many Matmul objects the vector core has registered
    is_closed: bool = False
    results: dict[tuple[Region, int], int] = field(default_factory=dict)  # the site of each C


@dataclass
class Exchange:
    """The links of one launch."""

    links: dict[int, Link] = field(default_factory=dict)
    served: int = 0
    servers_done: int = 0
    has_branch_on_kind: bool = False  # after `register_matmul`, where no cube core gets to


def _exchange(core: Core) -> Exchange:
    exchange: Exchange = core.machine.shared.setdefault(Exchange, Exchange())
    return exchange


def _link(core: Core, vector: int) -> Link:
    links, roster = _exchange(core).links, core.machine.roster
    if vector not in links:
        cube = roster.members(roster.block_of(vector))[0]
        links[vector] = Link(vector, Counter(cube, "matmul_wait_request"))
    return links[vector]


@cache
def _op(name: str, role: Role, call: str) -> Op:
    return Op(name, role, (("call", call), ("id", None)))  # with no id, it cannot be knocked out


# On a vector core


def connect(core: Core) -> tuple[Link, int]:
    """Register one more Matmul object. Returns the core's link, and the object's number."""
    link = _link(core, core.index)
    if link.is_closed or link.objects == MOST_OBJECTS:
        raise BadArgument(f"A kernel registers at most {MOST_OBJECTS} Matmul objects, all at once.")
    if not link.objects:
        core.registers.at_exit.append(partial(disconnect, core))
    link.objects += 1
    core.registers.has_asked_kind = False
    return link, link.objects - 1


def request(core: Core, link: Link, call: str, work: Callable[[Core], None] | None) -> None:
    if link.is_closed:
        raise BadArgument(
            "The function that called `register_matmul` has returned, which ended the server.",
            "Register in the kernel's outermost function.",
        )
    link.requests.append(Request(core.site, work))
    core.send(MTE3, link.inbox, _op("matmul_request", Role.SET, call))


def await_reply(core: Core, replies: Counter, call: str) -> None:
    core.receive(replies, _op("matmul_wait_reply", Role.WAIT, call))


def disconnect(core: Core) -> None:
    link = _link(core, core.index)
    if not link.is_closed:
        request(core, link, "quit", None)
        link.is_closed = True
        _exchange(core).has_branch_on_kind |= core.registers.has_asked_kind
        _check_flag_ids(core, link)


def _check_flag_ids(core: Core, link: Link) -> None:
    for flag in range(2 * link.objects):
        counter = core.machine.cross_core.counters.get((core.index, flag))
        for event in counter.waits[:1] if counter else ():
            words = (
                f"This waits for cross-core flag {flag}, on which Matmul's replies also travel. A "
                f"wait of one can take a set of the other.",
                f"Use flags from {2 * link.objects}: each registered Matmul takes two.",
            )
            site = core.site if event < 0 else core.record.site_of(event)
            core.findings.add(Kind.BAD_ARGUMENT, [site], [core.index], words)


# On a cube core


def reply(cube: Core, replies: Counter, call: str) -> None:
    cube.send(FIX, replies, _op("matmul_reply", Role.SET, call))


def serve(cube: Core) -> None:
    """Do what the block's vector cores ask, until all of them have ended."""
    roster, exchange, site = cube.machine.roster, _exchange(cube), cube.site
    links = [_link(cube, vector) for vector in roster.members(roster.block_of(cube.index))[1:]]
    waiting = Serving(partial(_explain_wait, cube, links), NEVER_RETURNS)
    clients, served_next = links.copy(), links
    while links:
        link = _next_sender(cube, served_next, waiting)
        cube.receive(link.inbox, _op("matmul_wait_request", Role.WAIT, "any"))
        cube.site, work = link.requests.popleft()
        if work:
            work(cube)
            exchange.served += 1
        else:
            links.remove(link)
        buffers = cube.registers.tpipe and cube.registers.tpipe._matmul_buffers
        if buffers and not work:
            buffers.drop_tile()
        # A tile in L0C belongs to one vector core, until that has fetched it.
        served_next, cube.site = [link] if buffers and buffers.held else links, site
    _check_results(cube, clients)
    exchange.servers_done += 1
    is_last = exchange.servers_done == roster.blocks
    if is_last and exchange.has_branch_on_kind and not exchange.served:
        message = f"{NEVER_RETURNS} No vector core calls the Matmul, so no product is computed."
        cube.findings.add(Kind.BAD_ARGUMENT, [site], [cube.index], (message, WHO_CALLS))


def _check_results(cube: Core, links: list[Link]) -> None:
    """The server orders two clients' stores, but in either order. The check on GM sees only one."""
    vectors = [link.vector for link in links]
    shared = links[0].results.keys() & links[-1].results.keys() if len(links) > 1 else ()
    if not shared or any(core in vectors for core, _ in cube.machine.cross_core.counters):
        return  # flags between the cores may fix the order
    for region, offset in sorted(shared, key=lambda place: (place[0].number, place[1])):
        words = (
            f"The products of {cube.machine.roster.names(vectors)} are both written at "
            f"{region.elements(offset, offset + 1)}. Either request may be served first.",
            "Give each vector core its own part of C: a block has two of them.",
        )
        sites = [link.results[region, offset] for link in links]
        cube.findings.add(Kind.RACE, sites, vectors, words)


def _next_sender(cube: Core, links: list[Link], waiting: Serving) -> Link:
    """The link whose request arrives first."""

    def arrived() -> list[Link]:
        return [link for link in links if link.inbox.signals]

    def time_of(link: Link) -> float:
        return link.inbox.signals[0].time

    if not arrived():
        cube.machine.block(cube.index, lambda: bool(arrived()), waiting)
    if len(arrived()) < len(links):  # the other vector core may still send an earlier one
        cube.machine.give_way(cube.index, min(map(time_of, arrived())))
    return min(arrived(), key=time_of)


def _explain_wait(cube: Core, links: list[Link]) -> Words | None:
    absent = [link.vector for link in links if not link.objects]
    if not absent:
        return None
    names = cube.machine.roster.names(absent)
    return f"{NEVER_RETURNS} It waits for ever for {names}, where it is not called.", WHO_CALLS
