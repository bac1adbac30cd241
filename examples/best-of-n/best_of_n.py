"""Tries several solutions to one task, each in a fork of its own, and carries on from the best."""

import asyncio
import sys
from pathlib import Path

from cairn import AsyncCairn, AsyncSession
from cairn.errors import CommandError

# The task is a script that turns a title into a slug. These stand for what a model would propose.
CANDIDATES = {
    "lower-case": "tr A-Z a-z | tr ' ' -",
    "destructive": "rm -r /work",
    "squeeze-and-trim": "tr A-Z a-z | sed -E 's/[^a-z0-9]+/-/g; s/^-|-$//g'",
    "squeeze": "tr A-Z a-z | sed -E 's/[^a-z0-9]+/-/g'",
}


async def score(fork: AsyncSession, script: str) -> int:
    await fork.files.write("/work/slug", script + "\n")
    try:
        result = await fork.exec(["sh", "/work/check.sh"], timeout="2m", check=True)
    except CommandError:
        return 0
    return int(result.stdout)


async def main(template: str) -> None:
    async with AsyncCairn() as client, await client.sessions.create(template, on_destroy="purge") as session:
        await session.files.upload(Path(__file__).with_name("check.sh"), "/work/check.sh")
        ready = await session.checkpoint()

        # If this program is killed, the deadline clears its forks away.
        forks = await ready.fork(count=len(CANDIDATES), deadline_in="30m", on_destroy="purge")
        scores = await asyncio.gather(*map(score, forks, CANDIDATES.values()))
        for name, passed in zip(CANDIDATES, scores, strict=True):
            print(f"{name}: {passed} of 4")

        best = scores.index(max(scores))
        await session.rollback(await forks[best].checkpoint(), discard=True)
        slug = await session.exec(["sh", "/work/slug"], input="Best of N, at last!\n", check=True)
        print(f"kept {list(CANDIDATES)[best]}: {slug.stdout.strip()}")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1] if len(sys.argv) > 1 else "base"))
