import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from pathlib import Path

from .. import _wire
from .._answers import MAX_BYTES, explained, too_large
from .._concurrency import AsyncContent, async_pieces
from .._options import Fields
from .._wire import Page, Route
from ..errors import GuestFileNotFoundError, GuestNotADirectoryError
from ..models import FileEntry
from .transport import AsyncTransport
from .watch import AsyncWatch


class AsyncFiles:
    """A guest's files. A relative path starts from the image's working directory, and "~/" from the user's home.

    `user` is as for a command: that user's permissions apply, and it owns what is made. A change whose answer is lost
    raises `TransportError` and is not repeated, since a second try would meet what the first had done.
    """

    def __init__(self, api: AsyncTransport, session_id: str) -> None:
        self._api = api
        self._session_id = session_id

    @asynccontextmanager
    async def stream(
        self, path: str, *, offset: int = 0, length: int | None = None, user: str | None = None
    ) -> AsyncIterator[AsyncIterator[bytes]]:
        """Give a `with` block the file's content in pieces. If that breaks off, it raises `TransportError`."""
        if length is not None and length < 1:
            raise ValueError(f"length is {length}: give 1 or more, or None for all")
        query = {"path": path, "user": user, "offset": offset, "length": length}
        request = self._api.request(Route.READ_FILE, self._session_id, query=query)
        async with aclosing(await self._api.send(request, stream=True)) as response:

            async def content() -> AsyncIterator[bytes]:
                with explained(self._api.config):
                    async for piece in response.aiter_bytes():
                        yield piece

            yield content()

    async def read(self, path: str, *, user: str | None = None, max_bytes: int = MAX_BYTES) -> bytes:
        """Return a file's content. More than `max_bytes` raises `TooLargeError`."""
        whole = bytearray()
        async with self.stream(path, length=max_bytes + 1, user=user) as content:
            async for piece in content:
                whole += piece
        if len(whole) > max_bytes:
            raise too_large(f"{path!r} has over {max_bytes} bytes: raise max_bytes, or use download or stream")
        return bytes(whole)

    async def read_text(self, path: str, *, user: str | None = None, max_bytes: int = MAX_BYTES) -> str:
        """Return a file's content, which must be UTF-8."""
        content = await self.read(path, user=user, max_bytes=max_bytes)
        return content.decode()

    async def write(
        self,
        path: str,
        content: AsyncContent,
        *,
        mode: int | None = None,
        metadata: Mapping[str, str] | None = None,
        user: str | None = None,
    ) -> FileEntry:
        """Make or replace a file, and the directories above it. It changes only once all of `content` has arrived."""
        query = {"path": path, "user": user, "mode": mode, "metadata": metadata}
        request = self._api.request(Route.WRITE_FILE, self._session_id, query=query, content=async_pieces(content))
        return self._api.decode(FileEntry, await self._api.send(request, once=True))

    async def upload(self, local: str | os.PathLike[str], path: str, *, user: str | None = None) -> FileEntry:
        """Stream one of this machine's files to `path`, with its permission bits."""
        with open(local, "rb") as file:
            return await self.write(path, file, mode=os.fstat(file.fileno()).st_mode & 0o777, user=user)

    async def download(self, path: str, local: str | os.PathLike[str], *, user: str | None = None) -> None:
        """Stream a file to this machine. `local` changes only once all of it has arrived, and keeps its mode."""
        target = Path(local).resolve()
        if target.exists() and not target.is_file():
            raise ValueError(f"{target} is not a regular file, so it cannot be replaced: name a file, or use stream")
        with tempfile.TemporaryDirectory(prefix=".cairn-", dir=target.parent) as staging:
            partial = Path(staging, "partial")
            with partial.open("wb") as file:
                async with self.stream(path, user=user) as content:
                    async for piece in content:
                        file.write(piece)
            with suppress(FileNotFoundError):
                shutil.copymode(target, partial)
            partial.replace(target)

    async def stat(self, path: str, *, user: str | None = None) -> FileEntry:
        """Describe a path, without following a link at the end of it."""
        return await self._api.fetch(FileEntry, Route.STAT, self._session_id, query={"path": path, "user": user})

    async def exists(self, path: str, *, user: str | None = None) -> bool:
        """Report whether anything has that path, even a broken link."""
        try:
            await self.stat(path, user=user)
        except (GuestFileNotFoundError, GuestNotADirectoryError):
            return False
        return True

    def list(self, path: str, *, depth: int = 1, user: str | None = None) -> AsyncIterator[FileEntry]:
        """Yield what is in a directory, by name, with each directory before what it holds."""
        query = {"path": path, "user": user, "depth": depth}
        return self._api.pages(Page[FileEntry], Route.LIST_FILES, self._session_id, query=query)

    async def mkdir(self, path: str, *, mode: int | None = None, user: str | None = None) -> FileEntry:
        """Make a directory, and those above it. The path must be free."""
        return await self._change(Route.MAKE_DIRECTORY, {"path": path, "mode": mode, "user": user})

    async def move(self, path: str, to: str, *, user: str | None = None) -> FileEntry:
        """Rename a path within one filesystem, over any file at `to`."""
        return await self._change(Route.MOVE, {"path": path, "to": to, "user": user})

    async def remove(self, path: str, *, recursive: bool = False, user: str | None = None) -> None:
        """Remove a file or a directory."""
        query = {"path": path, "user": user, "recursive": recursive}
        await self._api.send(self._api.request(Route.REMOVE, self._session_id, query=query), once=True)

    async def watch(
        self, path: str, *, recursive: bool = False, entries: bool = False, user: str | None = None
    ) -> AsyncWatch:
        """Begin to record a directory's changes. With `entries`, each event also describes its path."""
        body = {"path": path, "user": user, "recursive": recursive, "entries": entries}
        made = await self._api.fetch(_wire.Watch, Route.WATCH, self._session_id, body=body)
        return AsyncWatch(self._api, self._session_id, made.id)

    async def _change(self, route: Route, body: Fields) -> FileEntry:
        return await self._api.fetch(FileEntry, route, self._session_id, body=body, once=True)
