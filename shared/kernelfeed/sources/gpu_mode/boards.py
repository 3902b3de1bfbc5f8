"""What is known of GPU MODE's boards: the table, and whatever the site shows besides."""

import tomllib
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any

from kernelfeed.sources.shapes import compact

# These say where to find things, and mean nothing to a mapper.
_WHERE = ("folder", "config", "id", "runners")


@cache
def table() -> dict[str, dict[str, Any]]:
    return tomllib.loads(Path(__file__).with_name("boards.toml").read_text("utf-8"))


def caveat(operation: str) -> str | None:
    """Published digests need every protocol to say `wall_clock`, and suites to list all cases."""
    board = next((each for each in table().values() if each["name"] == operation), None)
    if board is None:
        return "The site does not say how this board times its cases, or combines their times."
    timer = (
        "Its manifest says wall clock, but this board times on the GPU, not by the host’s clock."
    )
    said = [] if board["folder"].startswith("amd/") else [timer]
    if board["ranking_by"] == "last":
        said.insert(0, "Only the last of its cases is timed: the score is that case’s mean time.")
    return " ".join(said) or None


class Boards:
    def __init__(self) -> None:
        self.table = table()
        # The cases and the runners of those that are not in the table.
        self.others: dict[str, dict[str, Any]] = {}
        # The submissions that the site shows.
        self.shown: set[int] = set()

    def __contains__(self, name: object) -> bool:
        return name in self.table or name in self.others

    def is_by_case(self, name: str) -> bool:
        return name in self.table and "cases" not in self.table[name]

    def runners(self, name: str) -> list[str]:
        runners: list[str] = (self.table.get(name) or self.others[name])["runners"]
        return runners

    def in_config(self, config: str) -> list[str]:
        return [name for name, board in self.table.items() if board["config"] == config]

    def parts(self, paths: list[str]) -> dict[str, list[str]]:
        """The parquet files among these, by the config that they make up."""
        configs = {board["config"] for board in self.table.values()}
        found = defaultdict(list)
        for path in paths:
            match path.split("/"):
                # The second is a split of which the Hub has converted only the first 5 GB.
                case [*_, config, "train" | "partial-train", file] if file.endswith(".parquet"):
                    found[config].append(path)
        return {config: its for config, its in found.items() if config in configs}

    def context(self, name: str, runner: str, **more: Any) -> str:
        if name in self.table:
            known: Any = {"board": {k: v for k, v in self.table[name].items() if k not in _WHERE}}
        else:
            known = {"benchmarks": self.others[name]["benchmarks"]}
        return compact({"name": name, "runner": runner, **known, **more})
