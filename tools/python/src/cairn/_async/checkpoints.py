from __future__ import annotations

from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack
from typing import Literal, Unpack

from .._options import Filters, SessionOptions
from .._wire import Page, Route
from ..models import CheckpointInfo
from . import session as sessions
from .starting import check_count, start_sessions
from .transport import AsyncTransport


class AsyncCheckpoint:
    """A session's memory and disk at one moment."""

    def __init__(self, api: AsyncTransport, info: CheckpointInfo, scratch: AsyncExitStack | None = None) -> None:
        self._api = api
        self._scratch = scratch
        self.id = info.id
        self.info = info

    def __repr__(self) -> str:
        return f"<checkpoint {self.name} ({self.id})>"

    @property
    def name(self) -> str:
        return self.info.name

    async def fork(
        self,
        count: int = 1,
        *,
        ledger_mode: Literal["shared", "independent"] | None = None,
        **options: Unpack[SessionOptions],
    ) -> list[sessions.AsyncSession]:
        """Start `count` sessions from the checkpoint, and wait until all run. If one cannot, none is left.

        When shared forks, the default, make the same write, it is sent once. Independent ones each send it.
        """
        check_count(count, options)
        started = await start_sessions(self._api, {"checkpoint": self.id, "ledger_mode": ledger_mode, **options}, count)
        return sessions.adopt_forks(self._api, started, self._scratch, options)

    async def refresh(self) -> CheckpointInfo:
        """Fetch `info` again."""
        self.info = await self._api.fetch(CheckpointInfo, Route.GET_CHECKPOINT, self.id)
        return self.info

    async def update(
        self,
        *,
        name: str | None = None,
        labels: Mapping[str, str] | None = None,
        deletion_protection: bool | None = None,
        warm: int | None = None,
    ) -> None:
        """Change what is given. `warm` is how many VMs to keep restored and waiting for its forks.

        A recovery point that is given a name, protection or a pool becomes an ordinary checkpoint.
        """
        body = {"name": name, "labels": labels, "deletion_protection": deletion_protection, "warm": warm}
        self.info = await self._api.fetch(CheckpointInfo, Route.UPDATE_CHECKPOINT, self.id, body=body)

    async def delete(self, *, purge: bool = False) -> None:
        """Put the checkpoint in the trash for 7 days, or `purge` it now. Its forks run on."""
        await self._api.delete(Route.DELETE_CHECKPOINT, self.id, purge=purge)


class AsyncCheckpoints:
    """A project's checkpoints."""

    def __init__(self, api: AsyncTransport) -> None:
        self._api = api

    async def get(self, ref: str) -> AsyncCheckpoint:
        """Find a checkpoint by its name, its ID or a beginning of its ID."""
        return AsyncCheckpoint(self._api, await self._api.fetch(CheckpointInfo, Route.GET_CHECKPOINT, ref))

    async def list(
        self, *, session: str | None = None, deleted: bool = False, automatic: bool = False, **filters: Unpack[Filters]
    ) -> AsyncIterator[AsyncCheckpoint]:
        """Yield the checkpoints that match every filter.

        With `deleted`, these are from the trash. With `automatic`, they are recovery points, which no other list has.
        """
        query = {"session": session, "deleted": deleted, "automatic": automatic, **filters}
        async for info in self._api.pages(Page[CheckpointInfo], Route.LIST_CHECKPOINTS, query=query):
            yield AsyncCheckpoint(self._api, info)

    async def undelete(self, ref: str) -> AsyncCheckpoint:
        """Take a checkpoint out of the trash."""
        return AsyncCheckpoint(self._api, await self._api.fetch(CheckpointInfo, Route.UNDELETE_CHECKPOINT, ref))
