import asyncio
import base64
import os
from contextlib import aclosing, closing

import pytest
from cairn import AsyncCairn, errors


@pytest.fixture
def webhook(client, hostd, harness):
    secret = hostd.post("/v1/secrets", json={"value": base64.b64encode(os.urandom(32)).decode()}).raise_for_status()
    made = client.webhooks.create(
        str(harness.base_url.join("/hook")), secret=secret.json()["name"], events=["webhook.*"]
    )
    yield made
    client.webhooks.delete(made)


def test_a_webhook_is_changed_and_deleted_and_the_log_says_so(client, webhook):
    assert client.webhooks.update(webhook, events=["session.held"]).events == ["session.held"]
    assert [found.id for found in client.webhooks.list()] == [webhook.id]
    client.webhooks.delete(webhook.name)
    with pytest.raises(errors.NotFoundError):
        client.webhooks.get(webhook)
    created, deleted = client.events.list(object=webhook.id, type=["webhook.created", "webhook.deleted"])
    assert (created.type, deleted.type) == ("webhook.created", "webhook.deleted")
    after = client.events.list(object=webhook.id, since=created.cursor)
    assert [event.type for event in after] == ["webhook.updated", "webhook.deleted"]


def test_following_loses_and_repeats_nothing_across_a_crash_of_hostd(client, webhook, harness):
    with closing(client.events.follow(object=webhook.id)) as events:
        assert next(events).type == "webhook.created"
        harness.post("/start").raise_for_status()
        client.webhooks.update(webhook, name="renamed")
        assert next(events).data["changed"] == "name"


def test_the_asynchronous_client_follows_too(webhook):
    async def main():
        async with AsyncCairn() as client, aclosing(client.events.follow(object=webhook.id)) as events:
            assert (await anext(events)).type == "webhook.created"
            await client.webhooks.delete(webhook)
            assert (await anext(events)).type == "webhook.deleted"

    asyncio.run(main())
