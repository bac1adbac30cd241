"""Moves a file into a session with one client and out with the other, and prints by how many MiB memory grew."""

import asyncio
import filecmp
import re
import sys
from pathlib import Path

from cairn import AsyncCairn, Cairn


def peak_mib():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) >> 10


async def main(session_id, source, back):
    blocking = Cairn().sessions.get(session_id)
    asynchronous = await AsyncCairn().sessions.get(session_id)
    before = peak_mib()
    await asynchronous.files.upload(source, "/big")
    blocking.files.download("/big", back)
    print(peak_mib() - before)
    assert filecmp.cmp(source, back, shallow=False)


asyncio.run(main(*sys.argv[1:]))
