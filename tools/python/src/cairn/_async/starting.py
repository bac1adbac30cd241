"""Starting sessions and forks."""

from .._concurrency import async_make, async_sleep
from .._options import Fields
from .._wire import Route
from ..errors import from_problem
from ..models import Problem, SessionInfo
from .transport import AsyncTransport


async def start_sessions(api: AsyncTransport, body: Fields, count: int) -> list[SessionInfo]:
    """Start sessions side by side. If any fails, all are purged, since the caller gets no way to reach them."""

    async def purge(info: SessionInfo) -> None:
        # hostd first waits for the start that is under way.
        await api.tidy(api.request(Route.DELETE_SESSION, info.id, query={"purge": True}), seconds=120)

    made = []
    try:
        for _ in range(count):
            made.append(await async_make(lambda: api.fetch(SessionInfo, Route.CREATE_SESSION, body=body), purge))
        return [await settle(api, info) for info in made]
    except BaseException:
        for info in made:
            await purge(info)
        raise


async def settle(api: AsyncTransport, info: SessionInfo) -> SessionInfo:
    """Wait for a state that will not change by itself, and raise the cause if that is a failure."""
    pause = 0.0
    while info.state in ("starting", "suspending"):
        await async_sleep(pause)
        info = await api.fetch(SessionInfo, Route.GET_SESSION, info.id, query={"wait": "30s"})
        pause = 0.05  # a hostd that is stopping answers at once
    if info.state in ("failed", "crashed"):
        unexplained = Problem("guest_failed", f"session {info.name!r} {info.state}, with no cause: see hostd's log")
        raise from_problem(info.error or unexplained)
    return info
