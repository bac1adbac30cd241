"""For each line of input, "sync" or "async", prints the nanoseconds that a command takes through that client."""

import asyncio
import sys
import time

from cairn import AsyncCairn, Cairn


async def main():
    blocking = Cairn().sessions.get(sys.argv[1])
    asynchronous = await AsyncCairn().sessions.get(sys.argv[1])
    for way in sys.stdin:
        began = time.perf_counter_ns()
        if way == "sync\n":
            blocking.exec(["true"], check=True)
        else:
            await asynchronous.exec(["true"], check=True)
        print(time.perf_counter_ns() - began, flush=True)


asyncio.run(main())
