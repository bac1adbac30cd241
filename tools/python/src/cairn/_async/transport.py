"""Calls to hostd, and when they are repeated."""

import contextlib
import uuid
from collections.abc import AsyncIterable, AsyncIterator
from typing import TypeVar
from urllib.parse import urlencode

import httpx
import msgspec

from .. import _answers, _options
from .._concurrency import AsyncShield, async_sleep
from .._config import Config
from .._options import Fields
from .._wire import Page, Route
from ..errors import CairnError, NotFoundError

T = TypeVar("T")

# A capture or a long poll can rightly take minutes.
_TIMEOUT = httpx.Timeout(None, connect=15).as_dict()


class AsyncTransport:
    def __init__(self, config: Config) -> None:
        self.config = config
        self._reached = False
        # Each running command keeps a connection waiting, so a bounded pool would starve the next call.
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=32, keepalive_expiry=30)
        # An httpx client would add cookies, redirects and logging, which are unwanted and slow each call.
        self._http = httpx.AsyncHTTPTransport(uds=config.socket, verify=config.tls, limits=limits, proxy=config.proxy)

    async def aclose(self) -> None:
        await self._http.aclose()

    def request(
        self,
        route: Route,
        *refs: str,
        query: Fields | None = None,
        body: Fields | None = None,
        content: AsyncIterable[bytes] | None = None,
        key: str | None = None,
    ) -> httpx.Request:
        """Prepare a call. Every attempt at it has the same idempotency key, so it makes one object."""
        headers = dict(self.config.headers)
        if route.method == "POST":
            headers["Idempotency-Key"] = key or uuid.uuid4().hex
        if body is not None:
            headers["Content-Type"] = "application/json"
        elif content is not None:
            headers["Content-Type"] = "application/octet-stream"
        target = route.path(*refs) + ("?" + urlencode(_options.query(query)) if query else "")
        return httpx.Request(
            route.method,
            self.config.base + target,
            content=content if body is None else msgspec.json.encode(_options.body(body)),
            headers=headers,
        )

    async def fetch(
        self,
        model: type[T],
        route: Route,
        *refs: str,
        query: Fields | None = None,
        body: Fields | None = None,
        key: str | None = None,
        once: bool = False,
    ) -> T:
        """Make a call, and decode its answer. It must be safe to repeat, unless it may arrive only `once`."""
        request = self.request(route, *refs, query=query, body=body, key=key)
        return self.decode(model, await self.send(request, once=once))

    def decode(self, model: type[T], response: httpx.Response) -> T:
        return _answers.decode(self.config, response, model)

    async def pages(self, page: type[Page[T]], route: Route, *refs: str, query: Fields) -> AsyncIterator[T]:
        """Yield a list's items, fetching each page when it is reached."""
        cursor = None
        while True:
            found = await self.fetch(page, route, *refs, query={**query, "cursor": cursor})
            for item in found.items or ():
                yield item
            cursor = found.next_cursor
            if not cursor:
                return

    async def delete(self, route: Route, ref: str, *, purge: bool) -> None:
        """An object that has gone counts as deleted, since an attempt whose answer was lost may have done that."""
        with contextlib.suppress(NotFoundError):
            await self.send(self.request(route, ref, query={"purge": purge}))

    async def tidy(self, request: httpx.Request, *, seconds: float) -> None:
        """Try once to clear something away. The caller has a better error to report than this one's."""
        request.extensions = {"timeout": httpx.Timeout(seconds).as_dict()}
        with AsyncShield(), contextlib.suppress(httpx.RequestError):
            await self._attempt(request, stream=False)

    async def send(self, request: httpx.Request, *, once: bool = False, stream: bool = False) -> httpx.Response:
        """Return hostd's answer, or raise its refusal."""
        response = await self.exchange(request, once=once, stream=stream)
        if response.status_code >= 300:
            raise await self.refusal(response)
        return response

    async def refusal(self, response: httpx.Response) -> CairnError:
        with _answers.explained(self.config):
            await response.aread()
        return _answers.refusal(self.config, response)

    async def exchange(self, request: httpx.Request, *, once: bool, stream: bool) -> httpx.Response:
        """Return any answer. A request that may arrive only `once` is repeated only if it was never sent."""
        with _answers.explained(self.config):
            for pause in _answers.RETRY_PAUSES:
                try:
                    response = await self._attempt(request, stream=stream)
                except httpx.TransportError as error:
                    sent = not isinstance(error, _answers.NOT_SENT)
                    self._reached |= sent
                    # A hostd that was never there is a mistake to report. One that has gone away is restarting.
                    if not self._reached or (once and sent) or _answers.is_lasting(error):
                        raise
                else:
                    self._reached = True
                    if once or response.status_code not in _answers.RETRY_STATUSES:
                        return response
                    await response.aclose()
                await async_sleep(pause)
            return await self._attempt(request, stream=stream)

    async def _attempt(self, request: httpx.Request, *, stream: bool) -> httpx.Response:
        request.extensions = {"timeout": _TIMEOUT, **request.extensions}
        response = await self._http.handle_async_request(request)
        response.request = request
        if not stream:
            async with contextlib.aclosing(response):
                await response.aread()
        return response
