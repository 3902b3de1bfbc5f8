from uuid import UUID

from kernelfeed.reruns import turns
from kernelfeed.reruns.routing import Machine
from kernelfeed.reruns.turns import AUTOMATIC, Waiting

CPU, L4 = Machine("amd-epyc", gpu=False), Machine("nvidia-l4", gpu=True)


def queued(*reruns):
    """Each is a requester and a route, then maybe a priority and a precedence. Ids count from 0."""

    def waiting(number, requester, route, priority=0, precedence=0):
        return Waiting(UUID(int=number), requester, route, precedence, priority, number)

    return [waiting(number, *rerun) for number, rerun in enumerate(reruns)]


def order_on(machine, waiting):
    return [rerun.id.int for rerun in turns.order_on(machine, waiting)]


def test_a_flood_at_top_priority_passes_nobody():
    waiting = queued(("ann", "any"), *[("bob", "any", 100)] * 120, ("cy", "any"), ("ann", "any"))
    assert order_on(CPU, waiting)[:6] == [0, 1, 121, 122, 2, 3]


def test_priority_orders_ones_own_and_only_an_admins_passes_others():
    waiting = queued(
        ("leaders", "any", 0, AUTOMATIC),
        ("admin", "any", -100, -100),
        ("ann", "any", -5),
        ("bob", "cpu"),
        ("ann", "cpu", 5),
        ("admin", "any", 1, 1),
    )
    assert order_on(CPU, waiting) == [5, 4, 3, 2, 1, 0]


def test_turns_on_one_kind_of_hardware_cost_none_on_another():
    waiting = queued(*[("ann", "cpu")] * 50, *[("bob", "l4")] * 3, ("ann", "gpu"))
    starts = turns.forecast(waiting, [(0, CPU), (5, L4)], lambda kind, _: 60 if kind.gpu else 1)
    assert [(s.rerun.id.int, s.place, s.seconds) for s in starts if s.rerun.route != "cpu"] == [
        (50, 1, 5),
        (53, 2, 65),
        (51, 3, 125),
        (52, 4, 185),
    ]


def test_a_rerun_that_two_kinds_can_take_goes_to_the_one_that_is_free_first():
    waiting = queued(("ann", "l4"), ("ann", "any"), ("ann", "l4"), ("ann", "b200"))
    starts = turns.forecast(waiting, [(0, L4), (10, CPU)], lambda *_: 60)
    assert [(s.rerun.id.int, s.place, s.seconds) for s in starts] == [
        (0, 1, 0),
        (1, 2, 10),
        (2, 2, 60),
    ]


def test_a_rerun_is_noticed_to_all_who_can_take_it_or_else_under_its_route():
    waiting = queued(("ann", "nvidia-b200"), ("ann", "any"), ("ann", "l4"))
    noticed = turns.notices(waiting, [CPU, L4, L4])
    assert {slug: [each.int for each in ids] for slug, ids in noticed.items()} == {
        "nvidia-b200": [0],
        "amd-epyc": [1],
        "nvidia-l4": [1, 2],
    }
