"""Drives `cairn mcp` with the official client. Arguments: cairn, a scenario, and the scenario's own."""

import base64
import json
import os
import sys

import anyio
from mcp import Client, StdioServerParameters

GUEST = {"run", "read_file", "write_file"}
LISTS = {"list_templates", "list_sessions", "list_checkpoints"}
CHANGES = {"create_session", "delete_session", "checkpoint", "fork", "rollback"}


class Model:
    def __init__(self, client):
        self.client = client

    async def tools(self):
        return {tool.name: tool for tool in (await self.client.list_tools()).tools}

    async def call(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, (tool, result.content)
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    async def refused(self, why, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error and why in result.content[0].text, (tool, result.content)


async def writer(m, template):
    tools = await m.tools()
    assert set(tools) == GUEST | LISTS | CHANGES | {"show_session"}, set(tools)
    assert {n for n, t in tools.items() if t.annotations.read_only_hint} == LISTS | {"show_session", "read_file"}
    assert {n for n, t in tools.items() if t.annotations.destructive_hint} == {"run", "write_file", "rollback", "delete_session"}
    assert template in [t["id"] for t in (await m.call("list_templates"))["items"]]

    async def pay(session, path):
        return await m.call("run", session=session, command=f"wget -q -O - --post-data x http://bank.example.com{path}")

    s = (await m.call("create_session", template=template, name="mcp-payer"))["id"]
    await m.call("write_file", session=s, path="/note", content="before")
    checkpoint = await m.call("checkpoint", session=s, name="mcp-unpaid")
    assert (await m.call("list_checkpoints", session=s))["items"] == [checkpoint]
    assert (await m.call("list_checkpoints", session=s, before=checkpoint["created_at"]))["items"] == []
    await m.call("write_file", session=s, path="/note", content="after")
    assert (await pay(s, "/pay"))["stdout"] == "charge 1"

    await m.refused("waive", "rollback", session=s, checkpoint="mcp-unpaid", waive=True)
    await m.refused("ledger_mode", "fork", checkpoint="mcp-unpaid", ledger_mode="independent")
    await m.refused("policy", "fork", checkpoint="mcp-unpaid", policy="other")
    await m.refused("policy", "create_session", template=template, policy="other")
    [paid] = (await m.call("rollback", session=s, checkpoint="mcp-unpaid"))["actions_not_undone"]
    assert paid["request"].endswith("/pay"), paid
    assert (await m.call("read_file", session=s, path="/note"))["content"] == "before"
    held = await pay(s, "/other")
    assert "428" in held["stderr"] and held["holds"][0]["action_id"] == paid["id"], held
    assert (await m.call("show_session", session=s))["holding_actions"] == [paid]

    await m.call("fork", checkpoint="mcp-unpaid", name="mcp-fork")
    assert "428" in (await pay("mcp-fork", "/other"))["stderr"]
    assert (await pay("mcp-fork", "/pay"))["stdout"] == "charge 1"
    await m.call("delete_session", session="mcp-fork")
    listed = {item["name"]: item for item in (await m.call("list_sessions"))["items"]}
    assert listed["mcp-payer"]["held"] and "mcp-fork" not in listed, listed
    await m.refused("not_found", "run", session="mcp-fork", command="true")


async def single(m):
    tools = await m.tools()
    assert set(tools) == GUEST | {"show_session"}, set(tools)
    assert not any("session" in t.input_schema.get("properties", {}) for t in tools.values())
    assert (await m.call("show_session"))["session"]["name"] == "mcp-payer"
    assert (await m.call("run", command="cat; pwd >&2; exit 3", stdin="<é>", dir="/dev")).items() >= {
        "exit_code": 3, "stdout": "<é>", "stderr": "/dev\n",
    }.items()
    long = await m.call("run", command="seq 20000")
    assert long["truncated"] and len(long["stdout"]) < 25_000 and "bytes left out" in long["stdout"]
    assert long["stdout"].startswith("1\n2\n") and long["stdout"].endswith("\n20000\n")
    assert (await m.call("run", command="sleep 1000", timeout_seconds=1))["timed_out"]

    binary = base64.b64encode(bytes(range(256))).decode()
    await m.call("write_file", path="/binary", content=binary, encoding="base64")
    assert await m.call("read_file", path="/binary") == {"content": binary, "encoding": "base64", "size": 256}
    text = "x" + "€" * 20_000  # the first part ends within a character
    await m.call("write_file", path="/text", content=text)
    first = await m.call("read_file", path="/text")
    rest = await m.call("read_file", path="/text", offset=first["next_offset"])
    assert first["truncated"] and "truncated" not in rest and first["content"] + rest["content"] == text
    await m.refused("file_not_found", "read_file", path="/none")
    await m.refused("device", "read_file", path="/dev/zero")
    await m.refused("base64", "write_file", path="/bad", content="!", encoding="base64")
    await m.refused("too_large", "write_file", path="/bad", content="x" * (2**21 + 1))
    await m.refused("timeout_seconds", "run", command="true", timeout_seconds=3601)

    async with anyio.create_task_group() as group:
        group.start_soon(lambda: m.call("run", command="echo $$ > /pid; exec sleep 3000", timeout_seconds=3600))
        await m.call("run", command="until [ -s /pid ]; do sleep 0.1; done")
        group.cancel_scope.cancel()
    assert (await m.call("run", command="while kill -0 $(cat /pid); do sleep 0.1; done"))["exit_code"] == 0


async def reader(m):
    assert set(await m.tools()) == LISTS | {"show_session"}
    assert (await m.call("show_session", session="mcp-payer"))["holds"]


async def main(cairn, scenario, template=None, policy=None):
    env = {name: value for name, value in os.environ.items() if name.startswith("CAIRN_")}
    server = StdioServerParameters(command=cairn, args=["mcp"] + (["--policy", policy] if policy else []), env=env)
    async with Client(server) as client:
        await globals()[scenario](Model(client), *([template] if template else []))


anyio.run(main, *sys.argv[1:])
