"""Print every new run, once and in order, and go on from there when started again."""

from pathlib import Path

from kernelfeed import Client

bookmark = Path("bookmark")
after = bookmark.read_text() if bookmark.exists() else 0

with Client() as client:
    for event in client.events(after, type="run.published"):
        print(event.run.author, event.run.operation, event.run.rank, flush=True)
        bookmark.write_text(event.sequence)
