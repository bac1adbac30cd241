from collections import deque
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Self

from .._options import Duration
from .._wire import FileEvents, Route
from ..errors import NotFoundError, WatchNotFoundError
from ..models import FileEvent
from .transport import AsyncTransport


class AsyncWatch:
    """A directory's changes. Iterating waits for each, without end. Leaving a `with` block ends the watch.

    An event of the type "lost" means that some changes were not kept, so list the directory again.
    """

    def __init__(self, api: AsyncTransport, session_id: str, watch_id: str) -> None:
        self._api = api
        self._session_id = session_id
        self.id = watch_id
        self._offset = 0
        self._unread: deque[FileEvent] = deque()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def __aiter__(self) -> AsyncIterator[FileEvent]:
        while True:
            if self._unread:
                yield self._unread.popleft()
            else:
                await self._read("20s")

    async def poll(self, wait: Duration | None = None) -> list[FileEvent]:
        """Return the next events. If there are none, wait for one up to `wait`, and at most 20 seconds."""
        if not self._unread:
            await self._read(wait or None)
        events = list(self._unread)
        self._unread.clear()
        return events

    async def aclose(self) -> None:
        """End the watch, unless it or its session has gone."""
        with suppress(WatchNotFoundError, NotFoundError):
            await self._api.send(self._api.request(Route.UNWATCH, self._session_id, self.id))

    async def _read(self, wait: Duration | None) -> None:
        query = {"offset": self._offset, "wait": wait}
        found = await self._api.fetch(FileEvents, Route.READ_EVENTS, self._session_id, self.id, query=query)
        if found.lost:
            self._unread.append(FileEvent("lost", "."))
        self._unread += found.events or ()
        self._offset = found.next_offset
