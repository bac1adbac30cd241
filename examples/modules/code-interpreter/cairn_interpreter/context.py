"""A context is one Jupyter kernel, which runs one cell at a time.

Nothing here has a deadline or a heartbeat, since the clock jumps at a restore.
"""

import asyncio
import queue
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import zmq
from jupyter_client.manager import AsyncKernelManager

from . import restore, wire

POLL_SECONDS = 0.2
ARGUMENTS = [
    f"--ext={__package__}.extension",
    "--InteractiveShellApp.reraise_ipython_extension_failures=True",
    "--InteractiveShell.colors=nocolor",
    "--HistoryManager.enabled=False",
]


@dataclass
class Cell:
    code: str
    emit: Callable[[wire.Line], None]
    env_vars: dict[str, str] = field(default_factory=dict)
    abandoned: asyncio.Event = field(default_factory=asyncio.Event)
    silent: bool = False


class Kernel:
    def __init__(self) -> None:
        self._path = f"{restore.DIRECTORY}/{uuid.uuid4().hex}"
        self._manager = AsyncKernelManager(transport="ipc", ip=self._path, connection_file=self._path)
        self._busy = asyncio.Lock()

    async def start(self, cwd: str) -> None:
        await self._manager.start_kernel(cwd=cwd, extra_arguments=ARGUMENTS)
        self._client = self._manager.client()
        # Past its default limit, ZeroMQ drops output, and the message that ends a cell.
        self._client.context.setsockopt(zmq.RCVHWM, 0)
        self._client.start_channels(stdin=False, hb=False, control=False)
        try:
            await self._client.wait_for_ready()
        except RuntimeError:
            await self.stop()
            raise

    async def alive(self) -> bool:
        return bool(await self._manager.is_alive())

    async def stop(self) -> None:
        await self._manager.shutdown_kernel(now=True)
        async with self._busy:
            self._client.stop_channels()
        Path(self._path + restore.SUFFIX).unlink(missing_ok=True)

    async def run(self, cell: Cell) -> None:
        content = {"code": cell.code, "silent": cell.silent, "allow_stdin": False, "stop_on_error": False}
        request = self._client.session.msg("execute_request", content, metadata={"env_vars": cell.env_vars})
        async with self._busy:
            self._client.shell_channel.send(request)
            await self._relay(request["header"]["msg_id"], cell)
            # The replies repeat what was relayed, and would pile up.
            with suppress(queue.Empty):
                while True:
                    await self._client.get_shell_msg(timeout=0)

    async def _relay(self, request_id: str, cell: Cell) -> None:
        interruptible = False
        while True:
            if interruptible and cell.abandoned.is_set() and await self.alive():
                interruptible = False
                await self._manager.interrupt_kernel()
            await asyncio.sleep(0)  # A cell that prints without pause must not starve the server.
            try:
                message = await self._client.get_iopub_msg(timeout=POLL_SECONDS)
            except queue.Empty:
                if await self.alive():
                    continue
                cause = "the kernel exited, ran out of memory or was stopped, and its variables are gone"
                cell.emit(wire.error("KernelDied", cause))
                return
            if message["parent_header"].get("msg_id") != request_id:
                continue
            if message["content"].get("execution_state") == "idle":
                return
            # Until it has begun the cell, a kernel ignores interrupts.
            interruptible |= message["msg_type"] == "execute_input"
            line = wire.line_of(message["msg_type"], message["content"])
            if line:
                cell.emit(line)


class Context:
    """Outlives its kernel: the cell after one has died gets another."""

    def __init__(self, context_id: str, cwd: str) -> None:
        self.id = context_id
        self.cwd = cwd
        self._kernel: Kernel | None = None
        self._removed = False
        self._turn = asyncio.Lock()
        self._changing = asyncio.Lock()

    def describe(self) -> dict[str, str]:
        return {"id": self.id, "language": "python", "cwd": self.cwd}

    async def kernel(self, *, fresh: bool = False) -> Kernel:
        """Raises OSError or RuntimeError if none can be started."""
        async with self._changing:
            if self._removed:
                raise RuntimeError("the context was removed")
            if fresh or not self._kernel or not await self._kernel.alive():
                await self._stop()
                kernel = Kernel()
                await kernel.start(self.cwd)
                self._kernel = kernel
            return self._kernel

    async def remove(self) -> None:
        async with self._changing:
            self._removed = True
            await self._stop()

    async def run(self, cell: Cell) -> None:
        async with self._turn:
            try:
                kernel = await self.kernel()
            except (OSError, RuntimeError) as cause:
                cell.emit(wire.error("KernelDied", f"context {self.id} cannot start a kernel: {cause}"))
                return
            if not cell.abandoned.is_set():
                await kernel.run(cell)

    async def _stop(self) -> None:
        kernel, self._kernel = self._kernel, None
        if kernel:
            await kernel.stop()
