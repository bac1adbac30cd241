"""Lost answers and cancellations at an exact moment, against a stand-in for hostd."""

import asyncio
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anyio
import pytest
from cairn import AsyncCairn, Cairn, errors

NOW = "2030-01-01T00:00:00Z"
IDS = ("id", "project", "desired_state", "health", "template_id", "ledger_id", "family_id", "host_id", "execution_id")
SESSION = dict.fromkeys(IDS, "s") | {"state": "running", "created_at": NOW}
COMMAND = {"id": "c", "command": ["cat"], "detached": False, "started_at": NOW, "pid": 2, "user": "root"}


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        stdin = b'"stdin":true' in self.rfile.read(int(self.headers.get("Content-Length", 0)))
        call = f"{self.command} {self.path.partition('?')[0].rpartition('/')[2]}"
        self.server.calls.append(call)
        if self.server.before(call) == "hang up":
            return
        ended = {"exit_code": 137} if "POST signal" in self.server.calls else {}
        answers = {"POST commands": COMMAND | {"stdin": stdin}, "GET output": {"next_offset": 0, **ended}}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(answers.get(call, SESSION)).encode())

    do_GET = do_POST = do_PATCH = do_DELETE = respond

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls, server.before, server.url = [], lambda _: None, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("call", "act"),
    [
        ("POST signal", lambda session: session.commands.start(["cat"]).signal("SIGINT")),
        ("PATCH s", lambda session: session.resume(reboot=True)),
    ],
)
def test_a_signal_or_a_reboot_is_not_repeated(server, call, act):
    server.before = lambda made: made == call and server.calls.count(call) == 1 and "hang up"
    with Cairn(server.url) as client, pytest.raises(errors.TransportError):
        act(client.sessions.get("s"))
    assert server.calls.count(call) == 1


def test_the_kill_for_input_that_broke_off_is_repeated(server):
    killed = threading.Event()

    def before(call):
        if call == "POST signal" and server.calls.count(call) == 1:
            return "hang up"
        if call == "POST signal":
            killed.set()
        elif call == "GET output":
            killed.wait(60)

    server.before = before
    with Cairn(server.url) as client, pytest.raises(TypeError):
        client.sessions.get("s").exec(["cat"], input=["text"])
    assert killed.is_set()


def test_input_that_the_guest_would_discard_is_refused(server):
    with Cairn(server.url) as client, pytest.raises(ValueError, match="stdin=True"):
        client.sessions.get("s").commands.start(["cat"]).write("lost")


async def run_a_command(client):
    async with await client.sessions.create("base") as session:
        await session.exec(["cat"])


@pytest.mark.parametrize("library", ["asyncio", "anyio"])
@pytest.mark.parametrize(
    ("during", "last_calls"),
    [
        ("POST sessions", ["DELETE s"]),
        ("POST commands", ["POST signal", "DELETE s"]),
        ("GET output", ["POST signal", "DELETE s"]),
    ],
)
def test_a_cancelled_caller_leaves_nothing_running(server, monkeypatch, library, during, last_calls):
    monkeypatch.setattr("cairn._concurrency.ANSWER_SECONDS", 600, raising=False)

    async def main():
        loop, scope = asyncio.get_running_loop(), anyio.CancelScope()

        async def work():
            with scope:
                await run_a_command(client)

        async def cancel():
            (task if library == "asyncio" else scope).cancel()

        def before(call):
            if call == during:
                asyncio.run_coroutine_threadsafe(cancel(), loop).result()
                return call == "GET output" and "hang up"

        server.before = before
        async with AsyncCairn(server.url) as client:
            task = asyncio.create_task(work())
            await asyncio.wait([task])
        assert task.cancelled() or scope.cancelled_caught

    asyncio.run(main())
    assert server.calls[server.calls.index(during) + 1 :] == last_calls
