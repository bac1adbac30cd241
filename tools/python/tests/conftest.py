"""Run by internal/e2e/python, which starts hostd and sets the variables: make test PKG=./internal/e2e/python"""

import os

import httpx
import pytest
from cairn import Cairn


@pytest.fixture(scope="session")
def client():
    with Cairn(os.environ["CAIRN_ENDPOINT"]) as client:
        yield client


@pytest.fixture(scope="session")
def session(client):
    """Shared by the tests that leave it running."""
    with client.sessions.create("base", policy="agent", env={"MODE": "test"}, on_destroy="purge") as session:
        yield session


@pytest.fixture(scope="session")
def harness():
    """The Go suite's own server, which restarts hostd and counts what the service has received."""
    with httpx.Client(base_url=os.environ["HARNESS_URL"], timeout=None, trust_env=False) as harness:
        yield harness


@pytest.fixture(scope="session")
def hostd():
    """hostd without the SDK."""
    transport = httpx.HTTPTransport(uds=os.environ["CAIRN_ENDPOINT"].removeprefix("unix://"))
    with httpx.Client(base_url="http://hostd", transport=transport, timeout=None) as hostd:
        yield hostd
