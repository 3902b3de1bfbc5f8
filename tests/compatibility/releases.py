"""What each release stored, as it is kept in `releases/VERSION/`."""

import gzip
import json
from dataclasses import dataclass
from pathlib import Path

RELEASES = Path(__file__).with_name("releases")


@dataclass(frozen=True)
class Release:
    folder: Path

    @property
    def export(self):
        return self.folder / "export.jsonl.zst"

    def dump(self):
        """Plain SQL, which needs no client program."""
        return gzip.decompress((self.folder / "database.sql.gz").read_bytes()).decode()

    def facts(self):
        """What its API and commands answered, and what its users held: rows, files and keys."""
        return json.loads(gzip.decompress((self.folder / "facts.json.gz").read_bytes()))

    def keep(self, dump, export, facts):
        self.folder.mkdir(parents=True, exist_ok=True)
        self.export.write_bytes(export)
        for name, text in {"database.sql": dump, "facts.json": json.dumps(facts, indent=1)}.items():
            (self.folder / f"{name}.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


def kept_releases():
    return [Release(folder) for folder in sorted(RELEASES.glob("[0-9]*"))]
