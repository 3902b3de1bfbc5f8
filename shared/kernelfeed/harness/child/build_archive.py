"""What compilers made in this sandbox, packed up for a later run of the same code."""

import io
import os
import tarfile
from pathlib import Path

from kernelfeed.harness.child.integrity import BUILD_FOLDERS
from kernelfeed.harness.child.wire import Message

# A lock would be waited on for ever. A precompiled header is large, and no longer needed.
_LEFT_OUT = ("lock", ".gch", ".pch", ".pyc")
# ninja builds again unless a file's time is what it noted, to the nanosecond.
_TIME = "KERNELFEED.mtime_ns"


class BuildArchive:
    def __init__(self) -> None:
        self._home = Path.cwd()
        self._restored: dict[Path, int] = {}

    def restore(self, payload: bytes) -> None:
        """This is within the sandbox, where the code that made the archive is about to run."""
        try:
            with tarfile.open(fileobj=io.BytesIO(payload), mode="r:") as archive:
                for member in archive:
                    archive.extract(member, self._home, filter="data")
                    os.utime(self._home / member.name, ns=(int(member.pax_headers[_TIME]),) * 2)
        except (tarfile.TarError, OSError, KeyError, ValueError):
            # Half of a build could pass for a whole one.
            for file in self._files():
                file.unlink()
        self._restored = self._files()

    def pack(self, most_bytes: int) -> Message:
        """Nothing if it is as it was restored, or too large."""
        files, packed = self._files(), io.BytesIO()
        if files == self._restored or sum(file.stat().st_size for file in files) > most_bytes:
            return {}
        with tarfile.open(fileobj=packed, mode="w") as archive:
            for file, time in files.items():
                member = archive.gettarinfo(file, str(file.relative_to(self._home)))
                member.pax_headers = {_TIME: str(time)}
                with file.open("rb") as content:
                    archive.addfile(member, content)
        return {"payload": packed.getvalue()} if packed.tell() <= most_bytes else {}

    def _files(self) -> dict[Path, int]:
        found = (file for folder in BUILD_FOLDERS for file in (self._home / folder).rglob("*"))
        return {
            file: file.stat().st_mtime_ns
            for file in found
            if file.is_file() and not file.is_symlink() and not file.name.endswith(_LEFT_OUT)
        }
