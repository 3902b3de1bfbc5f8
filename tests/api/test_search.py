"""A search takes one of several ways to its runs. Each must give what the plain definition does."""

import itertools
import random

import pytest

from kernelfeed.catalog.search import lists as search
from tests.support import sol

AUTHORS = ["ada", "Adam", "norman", "Bob", "Émile", "rope-maker"]
NAMES = {1: "001_rmsnorm", 2: "002_rope", 3: "003_layernorm_rope"}
CHOICES = {
    "q": [
        None,
        "norm",
        "ROPE",
        "ada norm",
        "a",
        "émile b200",
        "rope norm",
        "17",
        "submission/17 e",
    ],
    "author": [None, "ada", "nobody"],
    "gpu": [None, "h100"],
    "maxRank": [None, 2],
    "since": [None, "2026-05-01T00:45:00Z"],
}


@pytest.fixture
async def runs(system, leaderboard):
    chance = random.Random(0)
    for kernel, name in NAMES.items():
        leaderboard.kernels[kernel] = sol.kernel(kernel, name=name, tags=["other"])
        leaderboard.rows[kernel] = [
            sol.row(
                number,
                chance.choice([0.0001, 0.01, 0.02, 0.03, 0.04, 0.05]),
                chance.choice(AUTHORS),
                gpu_type=chance.choice(["B200", "H100"]),
            )
            for number in range(kernel, 90, len(NAMES))
        ]
    await system.scrape(leaderboard)
    return await system.runs()


def matches(run, q, author, gpu, maxRank, since):  # noqa: N803
    text = f"{run['operation']} {run['gpu']} {run['author']}".lower()
    ids = (run["externalId"], run["externalId"].partition("/")[2])
    return (
        all(word in text or word in ids for word in (q or "").lower().split())
        and author in (None, run["author"])
        and (not gpu or run["gpu"] == "NVIDIA H100")
        and (not maxRank or run["rank"] in range(1, maxRank + 1))
        and run["observedAt"] >= (since or "")
    )


WAYS = {
    "by partitions": (0, 0, CHOICES),
    "by an index": (100, 0, CHOICES),
    # Fewer than the runs since that time, so that only an author's are few.
    "by few authors": (30, 0, CHOICES | {"maxRank": [3]}),
    "by rank": (0, 3, CHOICES | {"maxRank": [3]}),
}


@pytest.mark.parametrize(("few", "few_ranks", "choices"), WAYS.values(), ids=WAYS)
async def test_any_mix_of_filters_gives_just_the_runs_that_match(
    system, runs, few, few_ranks, choices, monkeypatch
):
    monkeypatch.setattr(search, "_FEW", few)
    monkeypatch.setattr(search, "_FEW_RANKS", few_ranks)
    assert len(runs) == 89
    sizes = set()
    for values in itertools.product(*choices.values()):
        wanted = dict(zip(choices, values, strict=True))
        expected = [run for run in runs if matches(run, **wanted)]
        given = {name: value for name, value in wanted.items() if value}
        assert await system.runs(**given, limit=len(expected) // 3 + 1) == expected, given
        sizes.add(len(expected))
    assert len(sizes) > 20


def place_in(order, run):
    if order == "fastest":
        return run["primary"]["value"], run["id"]
    if order == "rank":
        return run["rank"], -run["groupSize"], run["id"]
    return run["observedAt"], run["id"]


@pytest.mark.parametrize("few", [0, 100])
async def test_each_order_pages_through_just_the_runs_that_match(system, runs, few, monkeypatch):
    monkeypatch.setattr(search, "_FEW", few)
    choices = CHOICES | {"q": [None, "ada norm", "17"], "author": [None, "ada"], "gpu": [None]}
    assert runs != sorted(runs, key=lambda run: run["observedAt"], reverse=True)
    for order, *values in itertools.product(
        ("newest", "oldest", "fastest", "rank"), *choices.values()
    ):
        wanted = dict(zip(choices, values, strict=True))
        expected = [
            r for r in runs if matches(r, **wanted) and (r["rank"] or order in ("newest", "oldest"))
        ]
        expected.sort(key=lambda run: place_in(order, run), reverse=order == "newest")
        given = {name: value for name, value in wanted.items() if value} | {"sort": order}
        assert await system.runs(**given, limit=len(expected) // 4 + 1) == expected, given
