from collections.abc import AsyncIterator
from typing import Unpack

from .._options import Filters, SessionOptions
from .._wire import Page, Route
from ..models import SessionInfo
from .session import AsyncSession
from .starting import settle, start_sessions
from .transport import AsyncTransport


class AsyncSessions:
    """A project's sessions, forks included."""

    def __init__(self, api: AsyncTransport) -> None:
        self._api = api

    async def create(
        self,
        template: str,
        *,
        ledger: str | None = None,
        idempotency_key: str | None = None,
        **options: Unpack[SessionOptions],
    ) -> AsyncSession:
        """Start a session from a template, and wait until it runs.

        This makes one session however often the request has to be sent. To extend that to your own repeats of the
        call within 24 hours, give them one `idempotency_key`.
        """
        body = {"template": template, "ledger": ledger, **options}
        if idempotency_key:
            # An earlier caller may be using the session, so a failure here must not remove it.
            made = await self._api.fetch(SessionInfo, Route.CREATE_SESSION, body=body, key=idempotency_key)
            return AsyncSession(self._api, await settle(self._api, made))
        (info,) = await start_sessions(self._api, body, count=1)
        return AsyncSession(self._api, info)

    async def get(self, ref: str) -> AsyncSession:
        """Find a session by its name, its ID or a beginning of its ID."""
        return AsyncSession(self._api, await self._api.fetch(SessionInfo, Route.GET_SESSION, ref))

    async def list(self, *, state: str | None = None, **filters: Unpack[Filters]) -> AsyncIterator[AsyncSession]:
        """Yield the sessions that match every filter."""
        async for info in self._api.pages(Page[SessionInfo], Route.LIST_SESSIONS, query={"state": state, **filters}):
            yield AsyncSession(self._api, info)
