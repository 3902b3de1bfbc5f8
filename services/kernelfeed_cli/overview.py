"""`kernelfeed --help`: the commands by purpose, in the order in which people meet them."""

from typing import Any

from typer.core import TyperGroup

SECTIONS = {
    "Run it": ("up", "status"),
    "Find a kernel": ("find", "get", "mcp"),
    "Read the catalog": ("runs", "operations", "show", "group", "compare"),
    "Measure kernels": ("bench", "rerun", "reruns", "doctor", "runners"),
    "Follow events": ("watch", "webhooks"),
    "Bring results in and out": ("scrape", "import", "imports", "export", "validate"),
    "Look after it": ("review", "retract", "erase", "share-code", "dead-letters", "keys", "check"),
    "Deploy it": ("serve", "secrets", "setup", "migrate", "health"),
}


class Overview(TyperGroup):
    # Typer keeps the types of these arguments private.
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for title, names in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), self._purpose(name)) for name in names])

    def _purpose(self, name: str) -> str:
        return (self.commands[name].help or "").partition("\n")[0]
