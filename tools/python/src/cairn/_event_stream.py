"""Reads hostd's server-sent events."""

from collections.abc import Iterator

import msgspec

from .errors import CairnError
from .models import Event


class EventStream:
    """One connection's stream. A block counts only once the blank line after it shows that it is whole."""

    def __init__(self) -> None:
        self._rest = b""

    def feed(self, data: bytes) -> Iterator[tuple[str, Event | None]]:
        """Yield the cursor of each block that `data` completes, and its event if it has one."""
        *blocks, self._rest = (self._rest + data).split(b"\n\n")
        for block in blocks:
            fields = dict(line.partition(b": ")[::2] for line in block.split(b"\n"))
            try:
                event = msgspec.json.decode(fields[b"data"], type=Event) if b"data" in fields else None
            except msgspec.DecodeError as error:
                raise CairnError(f"an event cannot be read ({error}): check that the endpoint is hostd's") from None
            if b"id" in fields:
                yield fields[b"id"].decode(), event
