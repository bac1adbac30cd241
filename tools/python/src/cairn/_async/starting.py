"""Starting sessions and forks."""

from .._concurrency import async_make, async_sleep
from .._options import Fields, SessionOptions
from .._wire import Forks, Route
from ..errors import from_problem
from ..models import Problem, SessionInfo
from .transport import AsyncTransport


def check_count(count: int, options: SessionOptions) -> None:
    if count < 1:
        raise ValueError(f"count is {count}: give 1 or more")
    if count > 1 and options.get("name"):
        raise ValueError(f"{count} forks cannot have one name: give name_prefix")


async def start_sessions(api: AsyncTransport, body: Fields, count: int) -> list[SessionInfo]:
    """Start sessions side by side. If any fails, all are purged, since the caller gets no way to reach them."""
    made = []
    try:
        for _ in range(count):
            made.append(
                await async_make(
                    lambda: api.fetch(SessionInfo, Route.CREATE_SESSION, body=body), lambda info: _purge(api, [info])
                )
            )
        return [await settle(api, info) for info in made]
    except BaseException:
        await _purge(api, made)
        raise


async def start_live_forks(api: AsyncTransport, source: str, body: Fields) -> list[SessionInfo]:
    """As `start_sessions`, from one capture of a session."""
    made = await async_make(
        lambda: api.fetch(Forks, Route.FORK, source, body=body), lambda forks: _purge(api, forks.sessions)
    )
    try:
        if made.refusal:
            raise from_problem(made.refusal)
        return [await settle(api, info) for info in made.sessions]
    except BaseException:
        await _purge(api, made.sessions)
        raise


async def _purge(api: AsyncTransport, made: list[SessionInfo]) -> None:
    for info in made:
        # hostd first waits for the start that is under way.
        await api.tidy(api.request(Route.DELETE_SESSION, info.id, query={"purge": True}), seconds=120)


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
