from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Unpack

from .._options import WebhookChanges
from .._wire import Page, Route
from ..models import Webhook
from .transport import AsyncTransport


def _ref(webhook: Webhook | str) -> str:
    return webhook if isinstance(webhook, str) else webhook.id


class AsyncWebhooks:
    """The URLs to which a project's events are posted."""

    def __init__(self, api: AsyncTransport) -> None:
        self._api = api

    async def create(
        self,
        url: str,
        *,
        secret: str,
        name: str | None = None,
        labels: Mapping[str, str] | None = None,
        events: Sequence[str] | None = None,
        cluster: bool = False,
    ) -> Webhook:
        """Post the events from now on to `url`. `secret` is the name or ID of the secret that signs them."""
        body = {"url": url, "secret": secret, "name": name, "labels": labels, "events": events, "cluster": cluster}
        return await self._api.fetch(Webhook, Route.CREATE_WEBHOOK, body=body)

    async def get(self, webhook: Webhook | str) -> Webhook:
        """Return a webhook as it is now, with its backlog and any error."""
        return await self._api.fetch(Webhook, Route.GET_WEBHOOK, _ref(webhook))

    def list(self, *, labels: Mapping[str, str] | None = None) -> AsyncIterator[Webhook]:
        """Yield the webhooks that have all of `labels`."""
        return self._api.pages(Page[Webhook], Route.LIST_WEBHOOKS, query={"labels": labels})

    async def update(self, webhook: Webhook | str, **changes: Unpack[WebhookChanges]) -> Webhook:
        """Change what is given. It keeps its place in the log."""
        return await self._api.fetch(Webhook, Route.UPDATE_WEBHOOK, _ref(webhook), body=changes)

    async def delete(self, webhook: Webhook | str) -> None:
        """Stop posting, even the events that it has yet to send."""
        await self._api.delete(Route.DELETE_WEBHOOK, _ref(webhook), purge=False)
