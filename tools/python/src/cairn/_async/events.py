from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from typing import Unpack

import httpx

from .._concurrency import async_sleep
from .._event_stream import EventStream
from .._options import EventFilters
from .._wire import Page, Route
from ..errors import CairnError, TransportError, UnavailableError
from ..models import Event
from .transport import AsyncTransport

# hostd says something every 20 seconds, so a connection that is silent for this long is dead.
_TIMEOUT = httpx.Timeout(90, connect=15).as_dict()
_PAUSE_SECONDS = 0.25


class AsyncEvents:
    """A project's log of who did what, or with `cluster` the cluster's."""

    def __init__(self, api: AsyncTransport) -> None:
        self._api = api

    def list(self, **filters: Unpack[EventFilters]) -> AsyncIterator[Event]:
        """Yield the events so far that match, oldest first."""
        return self._api.pages(Page[Event], Route.LIST_EVENTS, query=filters)

    async def follow(self, **filters: Unpack[EventFilters]) -> AsyncGenerator[Event, None]:
        """Yield the events that match, and then each new one, once and in order. It connects when first asked for one.

        From then on it waits out any outage of hostd. It ends only with a refusal, such as `CursorLostError`.
        """
        response = await self._open(filters)
        while True:
            stream = EventStream()
            try:
                async with aclosing(response):
                    async for data in response.aiter_bytes():
                        for cursor, event in stream.feed(data):
                            filters["since"] = cursor
                            if event:
                                yield event
            except httpx.TransportError:
                pass  # the cursor says where to go on from
            response = await self._reopen(filters)

    async def _open(self, filters: EventFilters) -> httpx.Response:
        request = self._api.request(Route.FOLLOW_EVENTS, query=filters)
        request.extensions = {"timeout": _TIMEOUT}
        response = await self._api.send(request, stream=True)
        if not response.headers.get("Content-Type", "").startswith("text/event-stream"):
            await response.aclose()
            raise CairnError(f"{self._api.config.endpoint} sent no stream of events: check that hostd is running there")
        return response

    async def _reopen(self, filters: EventFilters) -> httpx.Response:
        while True:
            await async_sleep(_PAUSE_SECONDS)
            try:
                return await self._open(filters)
            except (TransportError, UnavailableError):
                continue
