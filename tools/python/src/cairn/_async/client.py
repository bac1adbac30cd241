from typing import Self

from .._config import Config
from .actions import AsyncActions
from .checkpoints import AsyncCheckpoints
from .sessions import AsyncSessions
from .transport import AsyncTransport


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

    async def aclose(self) -> None:
        """Close the connections. Sessions run on."""
        await self._api.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
