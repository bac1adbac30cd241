"""All that differs between the two clients, in pairs whose names hatch_build.py maps."""

import asyncio
import io
import threading
from asyncio import sleep as async_sleep
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Coroutine, Iterable, Iterator
from contextlib import nullcontext, suppress
from functools import partial
from time import sleep
from typing import TypeVar

import anyio

__all__ = [
    "AsyncBackground",
    "AsyncContent",
    "AsyncShield",
    "Background",
    "Content",
    "Shield",
    "async_make",
    "async_pieces",
    "async_sleep",
    "make",
    "pieces",
    "sleep",
]

T = TypeVar("T")

# Under anyio, as in Starlette and MCP servers, a cancellation also hits each later await, and so every clean-up.
AsyncShield = partial(anyio.CancelScope, shield=True)
Shield = nullcontext

ANSWER_SECONDS = 10
"""How long a cancelled caller waits to learn what it has made."""

PIECE_BYTES = 256 << 10
"""The most input that hostd takes for a command in one call."""

Content = str | bytes | Iterable[bytes]
"""Text, bytes, a file opened in binary mode, or any other source of bytes."""

AsyncContent = Content | AsyncIterable[bytes]


def pieces(content: Content) -> Iterator[bytes]:
    """Yield content in pieces of bounded size, reading no further ahead than that."""
    if isinstance(content, str):
        content = content.encode()
    if isinstance(content, bytes | bytearray | memoryview):
        content = [bytes(content)]
    elif isinstance(content, io.TextIOBase):
        raise TypeError('a file must be opened in binary mode, with "rb"')
    elif hasattr(content, "read"):
        # Iterating over a file would hold a whole line, however long. read1 returns what a pipe has now.
        read = getattr(content, "read1", content.read)
        content = iter(lambda: read(PIECE_BYTES), b"")
    for part in content:
        # This refuses text, which hostd would take for base64.
        view = memoryview(part)
        for start in range(0, len(view), PIECE_BYTES):
            yield bytes(view[start : start + PIECE_BYTES])


async def async_pieces(content: AsyncContent) -> AsyncIterator[bytes]:
    if isinstance(content, AsyncIterable):
        async for part in content:
            for piece in pieces(part):
                yield piece
    elif isinstance(content, str | bytes):
        for piece in pieces(content):
            yield piece
    else:
        source = pieces(content)
        while piece := await asyncio.to_thread(next, source, b""):
            yield piece


def make(call: Callable[[], T], undo: Callable[[T], None]) -> T:
    """KeyboardInterrupt breaks the connection, so there is no answer to undo."""
    return call()


async def async_make(call: Callable[[], Awaitable[T]], undo: Callable[[T], Awaitable[None]]) -> T:
    """Return what a call makes. If the caller is cancelled meanwhile, undo that, since nobody else could."""
    making = asyncio.ensure_future(call())
    try:
        return await asyncio.shield(making)
    except asyncio.CancelledError:
        with AsyncShield(), suppress(Exception):
            await undo(await asyncio.wait_for(making, ANSWER_SECONDS))
        raise


class Background:
    """Runs a function beside the caller."""

    def __init__(self, work: Callable[[], None]) -> None:
        threading.Thread(target=work, daemon=True).start()

    def abandon(self) -> None:
        """A thread cannot be cancelled, so the function must also notice for itself that it is not wanted."""


class AsyncBackground:
    def __init__(self, work: Callable[[], Coroutine[None, None, None]]) -> None:
        self._task = asyncio.create_task(work())

    def abandon(self) -> None:
        self._task.cancel()
