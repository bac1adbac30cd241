from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from typing import Literal, Self, Unpack

from .._answers import MAX_BYTES
from .._concurrency import AsyncContent, AsyncShield, async_sleep
from .._options import CommandOptions, Fields, SessionChanges, SessionOptions
from .._wire import Page, Route, SessionEnv
from ..errors import NotFoundError, from_problem
from ..models import Action, CheckpointInfo, Hold, Problem, Promotion, Proposal, Restore, SessionInfo
from ..output import Chunk, Result
from . import checkpoints
from .actions import AsyncActions, action_id
from .commands import AsyncCommands
from .files import AsyncFiles
from .ports import AsyncPorts
from .proposals import AsyncProposals, proposal_id
from .starting import check_count, start_live_forks
from .transport import AsyncTransport


class AsyncSession:
    """A session or a fork. `info` is as of the latest call that returned it: see `refresh`.

    Leaving a `with` block deletes it. That first deletes the checkpoints and forks that were made through this
    object inside the block, and those made through them, except any that has been given a name or protection.
    Each goes to the trash, unless its session's `on_destroy` is "purge".
    """

    def __init__(self, api: AsyncTransport, info: SessionInfo, scratch: AsyncExitStack | None = None) -> None:
        self._api = api
        self._scratch = scratch
        self.id = info.id
        self.info = info
        self.commands = AsyncCommands(api, info.id)
        self.files = AsyncFiles(api, info.id)
        self.ports = AsyncPorts(api, info.id)

    def __repr__(self) -> str:
        return f"<session {self.name} ({self.id})>"

    async def __aenter__(self) -> Self:
        self._scratch = AsyncExitStack()
        self._scratch.push_async_callback(self.delete)
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._scratch:
            with AsyncShield():
                await self._scratch.aclose()

    @property
    def name(self) -> str:
        return self.info.name

    async def exec(
        self,
        argv: Sequence[str],
        *,
        input: AsyncContent | None = None,
        check: bool = False,
        on_output: Callable[[Chunk], object] | None = None,
        max_bytes: int = MAX_BYTES,
        **options: Unpack[CommandOptions],
    ) -> Result:
        """Run a command to its end, as `commands.start` and then `wait` do. If this gives up, it kills the command."""
        async with await self.commands.start(argv, stdin=input is not None, **options) as command:
            return await command.wait(input=input, check=check, on_output=on_output, max_bytes=max_bytes)

    async def refresh(self) -> SessionInfo:
        """Fetch `info` again."""
        self.info = await self._api.fetch(SessionInfo, Route.GET_SESSION, self.id)
        return self.info

    async def env(self) -> dict[str, str]:
        """Return the variables that the session adds to each command's, inherited ones included."""
        found = await self._api.fetch(SessionEnv, Route.GET_ENV, self.id)
        return found.inherited | found.env

    async def update(self, **changes: Unpack[SessionChanges]) -> None:
        """Change what is given. `deadline_in` moves the deadline to that long from now, and "" removes it."""
        await self._update(changes)

    async def suspend(self) -> None:
        """Capture the session and stop its VM, until `resume`."""
        await self._update({"desired_state": "suspended"})

    async def resume(self, *, reboot: bool = False) -> None:
        """Run a suspended or crashed session again. `reboot` boots it from its disk, and loses its memory."""
        await self._update({"desired_state": "active", "reboot": reboot}, once=reboot)

    async def delete(self, *, purge: bool = False) -> None:
        """End the session. A last checkpoint goes to the trash, unless `purge` or its `on_destroy` says otherwise."""
        await self._api.delete(Route.DELETE_SESSION, self.id, purge=purge)

    async def checkpoint(
        self,
        name: str | None = None,
        *,
        labels: Mapping[str, str] | None = None,
        keep: int | None = None,
        warm: int | None = None,
    ) -> checkpoints.AsyncCheckpoint:
        """Capture the session, which runs on. `keep` purges all but that many of its unnamed checkpoints."""
        body = {"session": self.id, "name": name, "labels": labels, "keep": keep, "warm": warm}
        info = await self._api.fetch(CheckpointInfo, Route.CREATE_CHECKPOINT, body=body)
        scratch = None if name else self._scratch
        if scratch:
            scratch.push_async_callback(self._delete_checkpoint_unless_kept, info)
        return checkpoints.AsyncCheckpoint(self._api, info, scratch)

    async def fork(
        self,
        count: int = 1,
        *,
        ledger_mode: Literal["shared", "independent"] | None = None,
        **options: Unpack[SessionOptions],
    ) -> list[AsyncSession]:
        """Start `count` live forks of the session as it is now, on its host. If one cannot start, none is left.

        They run before their capture is stored, and until then would be lost with the host: see `wait_durable`.
        """
        check_count(count, options)
        # With a count, hostd would add a number to the name.
        body = {"count": count if count > 1 else None, "ledger_mode": ledger_mode, **options}
        return adopt_forks(self._api, await start_live_forks(self._api, self.id, body), self._scratch, options)

    async def wait_durable(self) -> None:
        """Wait until the store has a live fork's capture, and raise the cause if it was lost first."""
        await self.refresh()
        while self.info.durability == "pending":
            await async_sleep(0.1)
            await self.refresh()
        if self.info.durability == "lost":
            unexplained = Problem("guest_failed", f"fork {self.name!r} ended before it was stored: fork again")
            raise from_problem(self.info.error or unexplained)

    async def rollback(
        self,
        checkpoint: checkpoints.AsyncCheckpoint | str,
        *,
        waive: bool = False,
        discard: bool = False,
        from_disk: bool = False,
    ) -> Restore:
        """Take the session back to a checkpoint of its family. What it wrote to the outside since is not undone.

        `waive` lifts the holds of those writes, but for any in doubt. `discard` takes no safety checkpoint first.
        `from_disk` boots the checkpoint's disk, which any host can do, and leaves its memory out.
        """
        ref = checkpoint if isinstance(checkpoint, str) else checkpoint.id
        body = {"checkpoint": ref, "waive": waive, "discard": discard, "from_disk": from_disk}
        return await self._api.fetch(Restore, Route.ROLL_BACK, self.id, body=body)

    def actions(self, *, state: str | None = None, holding: bool = False) -> AsyncIterator[Action]:
        """Yield the actions of the session's family, each with this session's `mark`, or just those `holding` it."""
        return AsyncActions(self._api).list(session=self.id, state=state, holding=holding)

    async def holds(self) -> list[Hold]:
        """Return one entry for each lane on which a write was refused, and would be again."""
        info = await self.refresh()
        return info.holds

    async def waive(
        self, action: Action | str | None = None, *, all: bool = False, reason: str | None = None
    ) -> list[Action]:
        """Let the session write although it missed an action, or `all` that are not in doubt. Return those waived."""
        body = {"action": None if action is None else action_id(action), "all": all, "reason": reason}
        waived = await self._api.fetch(Page[Action], Route.WAIVE, self.id, body=body)
        return waived.items or []

    def proposals(self, *, state: str | None = None) -> AsyncIterator[Proposal]:
        """Yield the session's proposals, in the order in which it made them."""
        return AsyncProposals(self._api).list(session=self.id, state=state)

    async def promote(
        self, *, dry_run: bool = False, force: bool = False, only: Iterable[Proposal | str] | None = None
    ) -> Promotion:
        """Send a staged session's proposals in order, reject its siblings', and let it write directly.

        It stops with `WrongStateError` at a write that does not succeed, and can be called again. `force` sends
        those that contain a provisional ID, and passes over expired ones. With `only`, such as a dry run's
        proposals, any other that is pending stops it.
        """
        ids = None if only is None else [proposal_id(proposal) for proposal in only]
        body = {"session": self.id, "dry_run": dry_run, "force": force, "only": ids}
        promotion = await self._api.fetch(Promotion, Route.PROMOTE, body=body)
        await self.refresh()
        return promotion

    async def abandon_promotion(self) -> None:
        """Give up a promotion that has stopped, so that a sibling can be promoted. What was sent stays sent."""
        await self._api.send(self._api.request(Route.ABANDON_PROMOTION, self.id))

    async def _update(self, body: Fields, *, once: bool = False) -> None:
        self.info = await self._api.fetch(SessionInfo, Route.UPDATE_SESSION, self.id, body=body, once=once)

    async def _delete_unless_renamed(self, name: str) -> None:
        with suppress(NotFoundError):
            await self.refresh()
            if self.name == name:
                await self.delete()

    async def _delete_checkpoint_unless_kept(self, made: CheckpointInfo) -> None:
        with suppress(NotFoundError):
            now = await self._api.fetch(CheckpointInfo, Route.GET_CHECKPOINT, made.id)
            if now.name == made.name and not now.deletion_protection and not now.deleted_at:
                await self._api.delete(Route.DELETE_CHECKPOINT, made.id, purge=self.info.on_destroy == "purge")


def adopt_forks(
    api: AsyncTransport, started: list[SessionInfo], scratch: AsyncExitStack | None, options: SessionOptions
) -> list[AsyncSession]:
    """Have `scratch` delete the forks, unless they were given a name."""
    scratch = None if options.get("name") or options.get("name_prefix") else scratch
    forks = [AsyncSession(api, info, scratch) for info in started]
    if scratch:
        for fork in forks:
            scratch.push_async_callback(fork._delete_unless_renamed, fork.name)
    return forks
