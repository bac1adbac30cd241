"""Start, fork and roll back Cairn sessions. Begin with `Cairn` or `AsyncCairn`."""

from . import errors, models
from ._async.checkpoints import AsyncCheckpoint
from ._async.client import AsyncCairn
from ._async.command import AsyncCommand
from ._async.ports import AsyncTunnel
from ._async.session import AsyncSession
from ._async.watch import AsyncWatch
from ._sync.checkpoints import Checkpoint
from ._sync.client import Cairn
from ._sync.command import Command
from ._sync.ports import Tunnel
from ._sync.session import Session
from ._sync.watch import Watch
from .errors import APIError, CairnError
from .output import Chunk, Result

__all__ = [
    "APIError",
    "AsyncCairn",
    "AsyncCheckpoint",
    "AsyncCommand",
    "AsyncSession",
    "AsyncTunnel",
    "AsyncWatch",
    "Cairn",
    "CairnError",
    "Checkpoint",
    "Chunk",
    "Command",
    "Result",
    "Session",
    "Tunnel",
    "Watch",
    "errors",
    "models",
]
