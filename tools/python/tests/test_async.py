"""The two clients share their source, so these cover what asyncio changes."""

import asyncio
import io
import os

import pytest
from cairn import AsyncCairn, errors


def run(session, test):
    async def main():
        async with AsyncCairn() as client:
            await test(await client.sessions.get(session.id))

    asyncio.run(main())


def test_commands_run_side_by_side(session):
    async def test(session):
        await session.exec(["mkfifo", "/fifo"], check=True)
        reader, _ = await asyncio.gather(session.exec(["cat", "/fifo"]), session.exec(["tee", "/fifo"], input="met"))
        assert reader.stdout == "met"

    run(session, test)


def test_content_may_be_asynchronous_or_a_file(session):
    data = os.urandom(600 << 10)

    async def source():
        yield data

    async def test(session):
        assert (await session.exec(["cat"], input=source())).stdout_bytes == data
        await session.files.write("/async/file", io.BytesIO(data))
        assert await session.files.read("/async/file") == data
        assert [entry.name async for entry in session.files.list("/async")] == ["file"]

    run(session, test)


def test_a_server_that_speaks_first_is_heard_through_a_tunnel(session):
    async def test(session):
        argv = ["sh", "-c", "nc -l -p 8002 -e echo hi & until netstat -ltn | grep -q 8002; do sleep 0.1; done"]
        await session.exec(argv, timeout="3m")
        async with await session.ports.connect(8002) as tunnel:
            assert await tunnel.receive() == b"hi\n"

    run(session, test)


def test_cancelling_a_command_kills_it(session):
    async def test(session):
        began = asyncio.Event()
        argv = ["sh", "-c", "echo $$ >/sleep.pid; echo began; exec sleep 3600"]
        task = asyncio.create_task(session.exec(argv, on_output=lambda _: began.set()))
        await began.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        await session.exec(["sh", "-c", "while kill -0 $(cat /sleep.pid); do sleep 0.1; done"], timeout="3m")

    run(session, test)


def test_a_missing_hostd_is_explained(tmp_path):
    async def test():
        async with AsyncCairn(f"unix://{tmp_path}/none") as client:
            await client.sessions.get("a")

    with pytest.raises(errors.TransportError, match="hostd serve"):
        asyncio.run(test())
