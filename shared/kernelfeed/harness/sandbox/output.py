"""What a program printed, in bounded memory."""

from kernelfeed.text import printable

_KEPT_AT_EACH_END = 32 << 10


class Output:
    def __init__(self) -> None:
        self.size = 0
        self._start, self._end = b"", b""

    def add(self, data: bytes) -> None:
        self.size += len(data)
        room = _KEPT_AT_EACH_END - len(self._start)
        self._start += data[:room]
        self._end = (self._end + data[room:])[-_KEPT_AT_EACH_END:]

    def __str__(self) -> str:
        lost = self.size - len(self._start) - len(self._end)
        gap = f"\n[{lost:,} bytes left out]\n".encode() if lost else b""
        text = (self._start + gap + self._end).decode(errors="replace").expandtabs()
        return "\n".join(map(printable, text.splitlines()))
