import asyncio

import e2b
from e2b import AsyncSandbox


async def main():
    box = await AsyncSandbox.create(timeout=3000)
    await box.files.write("/work/state", "before")
    events = asyncio.Queue()
    watch = await box.files.watch_dir("/work", on_event=events.put_nowait, include_entry=True, timeout=0)
    await box.commands.run("mkdir made", cwd="/work")
    event = await events.get()
    assert (event.name, event.entry.type) == ("made", e2b.FileType.DIR), event
    await watch.stop()

    shown = []
    terminal = await box.pty.create(e2b.PtySize(rows=24, cols=80), on_data=shown.append, timeout=0)
    await box.pty.resize(terminal.pid, e2b.PtySize(rows=31, cols=101))
    await box.pty.send_stdin(terminal.pid, b"stty size; exit\n")
    await terminal.wait()
    assert b"31 101" in b"".join(shown), shown

    [fork] = await box.fork(timeout=3000, request_timeout=0)
    await box.files.write("/work/state", "after")
    assert await fork.files.read("/work/state") == "before"
    pages = AsyncSandbox.list(limit=1)
    assert [(await pages.next_items())[0].sandbox_id for _ in range(2)] == [fork.sandbox_id, box.sandbox_id]
    assert not pages.has_next

    sleeper = await fork.commands.run("sleep 3000", background=True, timeout=0)
    assert await fork.kill() and await box.kill() and not await box.kill()
    try:
        await sleeper.wait()
    except e2b.TimeoutException as error:
        assert "was killed" in str(error), error
    else:
        raise AssertionError("the command outlived its sandbox")


asyncio.run(main())
