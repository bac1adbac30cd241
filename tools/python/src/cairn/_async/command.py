import codecs
import uuid
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from signal import Signals
from typing import Self

import httpx

from .._answers import MAX_BYTES, too_large
from .._concurrency import AsyncBackground, AsyncContent, async_pieces
from .._options import Fields
from .._wire import Output, Route
from ..errors import CairnError, CommandError, CommandTimeoutError
from ..models import CommandInfo
from ..output import Chunk, Result
from .transport import AsyncTransport


class AsyncCommand:
    """A process in a guest. Its input and output carry on through a restart of hostd, with nothing lost or repeated.

    One caller at a time may read, and one may write. Leaving a `with` block kills it, unless it is detached.
    """

    def __init__(self, api: AsyncTransport, session_id: str, info: CommandInfo) -> None:
        self._api = api
        self._session_id = session_id
        self.id = info.id
        self.info = info
        # These three tell how it ended, once its output has been read to the end.
        self.exit_code: int | None = None
        self.timed_out = False
        self.dropped_bytes = 0
        self._offset = 0
        self._unread: deque[Chunk] = deque()
        decoder = codecs.getincrementaldecoder("utf-8")
        self._decoders: dict[str, codecs.IncrementalDecoder] = defaultdict(lambda: decoder("replace"))
        self._writer: tuple[str, int] | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self.exit_code is None and not self.info.detached:
            await self._api.tidy(self._request(Route.SIGNAL, {"name": "SIGKILL"}), seconds=10)

    async def output(self) -> AsyncIterator[Chunk]:
        """Yield output as it comes, until the command ends. After a `break`, the next call carries on from there."""
        while self._unread or self.exit_code is None:
            if self._unread:
                yield self._unread.popleft()
            else:
                await self._read()

    async def wait(
        self,
        *,
        input: AsyncContent | None = None,
        check: bool = False,
        on_output: Callable[[Chunk], object] | None = None,
        max_bytes: int = MAX_BYTES,
    ) -> Result:
        """Return the output that has not been read yet, once the command ends. Meanwhile send `input`, and close it.

        A time-out raises `CommandTimeoutError`, and with `check` any exit code but 0 raises `CommandError`. More than
        `max_bytes` of output raises `TooLargeError`.
        """
        if input is None:
            result = await self._collect(on_output, max_bytes)
        else:
            result = await self._feed_and_collect(input, on_output, max_bytes)
        program = self.info.command[0]
        if self.timed_out:
            raise CommandTimeoutError(f"{program!r} timed out, and was killed", result)
        if check and result.exit_code != 0:
            raise CommandError(f"{program!r} exited with {result.exit_code}: {result.stderr[-500:]!r}", result)
        return result

    async def write(self, content: AsyncContent) -> None:
        """Send to standard input. This waits while the command is not reading, so read its output meanwhile."""
        async for piece in async_pieces(content):
            await self._send_input(piece)

    async def close_input(self) -> None:
        """End standard input."""
        await self._send_input(b"", eof=True)

    async def signal(self, signal: Signals | str = "SIGTERM") -> None:
        """Signal the command's process group. "SIGKILL" reaches every process that it started."""
        name = signal.name if isinstance(signal, Signals) else signal
        # To many programs a second signal means something else, such as to quit without saving.
        await self._api.send(self._request(Route.SIGNAL, {"name": name}), once=name != "SIGKILL")

    async def resize(self, rows: int, columns: int) -> None:
        """Change the size of the command's terminal."""
        await self._api.send(self._request(Route.RESIZE, {"rows": rows, "columns": columns}))

    async def _read(self) -> None:
        query = {"offset": self._offset}
        output = await self._api.fetch(Output, Route.READ_OUTPUT, self._session_id, self.id, query=query)
        self._unread += (Chunk(c.stream, c.data, self._decoders[c.stream].decode(c.data)) for c in output.chunks)
        self._offset, self.exit_code, self.timed_out = output.next_offset, output.exit_code, output.timed_out
        self.dropped_bytes += output.dropped

    async def _collect(self, on_output: Callable[[Chunk], object] | None, max_bytes: int) -> Result:
        stdout, stderr = bytearray(), bytearray()
        async for chunk in self.output():
            if on_output:
                on_output(chunk)
            (stderr if chunk.stream == "stderr" else stdout).extend(chunk.data)
            if len(stdout) + len(stderr) > max_bytes:
                program = self.info.command[0]
                raise too_large(f"{program!r} wrote over {max_bytes} bytes: raise max_bytes, or stream its output()")
        assert self.exit_code is not None
        return Result(self.exit_code, bytes(stdout), bytes(stderr), self.dropped_bytes)

    async def _feed_and_collect(
        self, content: AsyncContent, on_output: Callable[[Chunk], object] | None, max_bytes: int
    ) -> Result:
        failure: Exception | None = None
        wanted = True

        async def feed() -> None:
            nonlocal failure
            try:
                async for piece in async_pieces(content):
                    if not wanted:
                        return
                    await self._send_input(piece)
                if wanted:
                    await self.close_input()
            except Exception as error:
                # Input that broke off must not pass for whole, and the command would wait for the rest for ever.
                if wanted:
                    failure = error
                    with suppress(CairnError):
                        await self.signal("SIGKILL")

        feeder = AsyncBackground(feed)
        try:
            result = await self._collect(on_output, max_bytes)
        finally:
            wanted = False
            feeder.abandon()
        if failure:
            raise failure
        return result

    async def _send_input(self, data: bytes, *, eof: bool = False) -> None:
        if not self.info.stdin:
            raise ValueError(f"{self.info.command[0]!r} would never get this input: start it with stdin=True")
        # The guest skips offsets that it has had from a writer. After a failure those are unknown, so a new one begins.
        writer, offset = self._writer or (uuid.uuid4().hex, 0)
        self._writer = None
        body = {"writer": writer, "offset": offset, "data": data, "eof": eof}
        await self._api.send(self._request(Route.WRITE_INPUT, body))
        self._writer = writer, offset + len(data)

    def _request(self, route: Route, body: Fields) -> httpx.Request:
        return self._api.request(route, self._session_id, self.id, body=body)
