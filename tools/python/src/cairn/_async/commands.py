from collections.abc import AsyncIterator, Sequence
from typing import Unpack

from .._concurrency import async_make
from .._options import CommandOptions
from .._wire import Page, Route
from ..errors import from_problem
from ..models import CommandInfo, Problem
from .command import AsyncCommand
from .transport import AsyncTransport


class AsyncCommands:
    """A session's commands. They live in the guest, so they are forked and rolled back with it."""

    def __init__(self, api: AsyncTransport, session_id: str) -> None:
        self._api = api
        self._session_id = session_id

    async def start(
        self,
        argv: Sequence[str],
        *,
        stdin: bool = False,
        detach: bool = False,
        terminal: tuple[int, int] | None = None,
        **options: Unpack[CommandOptions],
    ) -> AsyncCommand:
        """Start a program, once. No shell reads `argv`.

        `stdin` keeps its input open for `write`. With `detach` it needs no reader, and the guest keeps only its latest
        output. `terminal` is rows and columns, and merges its two outputs.
        """
        if isinstance(argv, str):
            raise TypeError(f'a command is a list of arguments: for a shell, give ["sh", "-c", {argv!r}]')
        size = terminal and {"rows": terminal[0], "columns": terminal[1]}
        body = {"command": list(argv), "stdin": stdin, "detach": detach, "terminal": size, **options}

        async def start() -> AsyncCommand:
            info = await self._api.fetch(CommandInfo, Route.START_COMMAND, self._session_id, body=body)
            return AsyncCommand(self._api, self._session_id, info)

        return await async_make(start, AsyncCommand.__aexit__)

    async def attach(self, command_id: str) -> AsyncCommand:
        """Find a command by its whole ID. Its output begins with the oldest that the guest has kept."""
        async for info in self.list():
            if info.id == command_id:
                return AsyncCommand(self._api, self._session_id, info)
        detail = f"session {self._session_id} has no command {command_id!r}: commands.list() gives those that it has"
        raise from_problem(Problem("not_found", detail))

    def list(self) -> AsyncIterator[CommandInfo]:
        """Yield the commands that the guest remembers, running or not."""
        return self._api.pages(Page[CommandInfo], Route.LIST_COMMANDS, self._session_id, query={})
