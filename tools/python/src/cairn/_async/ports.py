from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from typing import Self, TypedDict, Unpack
from urllib.parse import unquote

import httpcore
import httpx

from .._answers import explained
from .._concurrency import AsyncContent, async_pieces
from .._config import Config
from .._wire import Route
from .transport import AsyncTransport


class RequestOptions(TypedDict, total=False):
    """As in httpx. `timeout` is the seconds to wait for each read or write, and there is none by default."""

    params: Mapping[str, str]
    headers: Mapping[str, str]
    content: AsyncContent
    json: object
    timeout: float


class AsyncTunnel:
    """A TCP connection to a guest's port, which keeps the session awake until it is closed."""

    def __init__(self, config: Config, response: httpx.Response) -> None:
        self._config = config
        self._response = response
        self._stream: httpcore.AsyncNetworkStream = response.extensions["network_stream"]

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def send(self, data: bytes) -> None:
        """Send all of `data`."""
        with explained(self._config):
            await self._stream.write(data)

    async def receive(self, max_bytes: int = 64 << 10) -> bytes:
        """Wait for some bytes. There are none once the guest has closed its end."""
        with explained(self._config):
            return await self._stream.read(max_bytes)

    async def aclose(self) -> None:
        await self._response.aclose()


class AsyncPorts:
    """A guest's servers, even those that listen only on its loopback."""

    def __init__(self, api: AsyncTransport, session_id: str) -> None:
        self._api = api
        self._session_id = session_id

    async def request(self, port: int, method: str, path: str, **options: Unpack[RequestOptions]) -> httpx.Response:
        """Call an HTTP server, once, and return its whole answer, whatever the status."""
        async with self.stream(port, method, path, **options) as response:
            with explained(self._api.config):
                await response.aread()
            return response

    @asynccontextmanager
    async def stream(
        self, port: int, method: str, path: str, **options: Unpack[RequestOptions]
    ) -> AsyncIterator[httpx.Response]:
        """Like `request`, but give a `with` block the answer with its body unread."""
        # httpx would resolve these, and send the token to some other route.
        if ".." in unquote(path.partition("?")[0].partition("#")[0]).split("/"):
            raise ValueError(f'the path {path!r} cannot have a ".." segment')
        config = self._api.config
        given, headers = httpx.Headers(options.get("headers")), httpx.Headers(config.headers)
        if "Authorization" in given:
            given["Cairn-Guest-Authorization"] = given.pop("Authorization")
        headers.update(given)
        url = httpx.URL(config.base + Route.CALL_PORT.path(self._session_id, str(port)) + path.removeprefix("/"))
        content = options.get("content")
        request = httpx.Request(
            method,
            url.copy_merge_params(options["params"]) if "params" in options else url,
            headers=headers,
            # A body of known length is not chunked, which some small servers cannot read.
            content=content if content is None or isinstance(content, str | bytes) else async_pieces(content),
            json=options.get("json"),
            extensions={"timeout": httpx.Timeout(options["timeout"]).as_dict()} if "timeout" in options else {},
        )
        async with aclosing(await self._api.exchange(request, once=True, stream=True)) as response:
            # hostd marks each of the guest's answers so, and a guest therefore cannot pass for hostd.
            if "sandbox" not in response.headers.get_list("Content-Security-Policy"):
                raise await self._api.refusal(response)
            yield response

    async def connect(self, port: int) -> AsyncTunnel:
        """Open a TCP connection."""
        request = self._api.request(Route.OPEN_TUNNEL, self._session_id, str(port))
        request.headers.update({"Connection": "Upgrade", "Upgrade": "cairn-tcp"})
        response = await self._api.exchange(request, once=False, stream=True)
        if response.status_code != httpx.codes.SWITCHING_PROTOCOLS:
            raise await self._api.refusal(response)
        return AsyncTunnel(self._api.config, response)
