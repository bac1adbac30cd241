from typing import Self

from .._config import Config
from .._wire import Route
from ..models import Diff
from .actions import AsyncActions
from .checkpoints import AsyncCheckpoint, AsyncCheckpoints
from .events import AsyncEvents
from .proposals import AsyncProposals
from .session import AsyncSession
from .sessions import AsyncSessions
from .transport import AsyncTransport
from .webhooks import AsyncWebhooks


class AsyncCairn:
    """A client for one project on one hostd. Threads or tasks may share it, and it connects at its first call.

    What is not given comes from CAIRN_ENDPOINT, CAIRN_TOKEN, CAIRN_PROJECT and CAIRN_CA_CERT. `endpoint` is
    unix:///PATH or https://HOST:PORT, and `ca_cert` is PEM text or a file's path.
    """

    def __init__(
        self,
        endpoint: str | None = None,
        *,
        token: str | None = None,
        project: str | None = None,
        ca_cert: str | None = None,
    ) -> None:
        config = Config(endpoint, token, project, ca_cert)
        self.endpoint = config.endpoint
        self.project = config.project
        self._api = AsyncTransport(config)
        self.sessions = AsyncSessions(self._api)
        self.checkpoints = AsyncCheckpoints(self._api)
        self.actions = AsyncActions(self._api)
        self.proposals = AsyncProposals(self._api)
        self.events = AsyncEvents(self._api)
        self.webhooks = AsyncWebhooks(self._api)

    async def diff(
        self,
        a: AsyncSession | AsyncCheckpoint | str,
        b: AsyncSession | AsyncCheckpoint | str,
        *,
        path: str | None = None,
    ) -> Diff:
        """Compare the files and proposals of two sessions or checkpoints. `path` narrows the files."""
        first, second = (side if isinstance(side, str) else side.id for side in (a, b))
        return await self._api.fetch(Diff, Route.DIFF, query={"a": first, "b": second, "path": path})

    async def aclose(self) -> None:
        """Close the connections. Sessions run on."""
        await self._api.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
