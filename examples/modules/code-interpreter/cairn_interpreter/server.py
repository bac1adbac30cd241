"""The HTTP API that E2B's code-interpreter SDKs call. hostd checks their tokens."""

import asyncio
import json
import os
import uuid
from typing import Any

from tornado.web import Application, Finish, RequestHandler

from . import account, restore, wire
from .context import Cell, Context

PORT = 49999
DEFAULT = "default"
WARM_UP = f"__import__('{__package__}.extension').extension.warm_up(get_ipython())"


class Handler(RequestHandler):
    def initialize(self, contexts: dict[str, Context]) -> None:
        self.contexts = contexts
        self.abandoned = asyncio.Event()

    def on_connection_close(self) -> None:
        self.abandoned.set()

    def refusal(self, status: int, message: str) -> Finish:
        self.set_status(status)
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        return Finish(message.encode(errors="replace"))

    def answer(self, value: object) -> None:
        self.set_header("Content-Type", "application/json")
        self.write(json.dumps(value))

    def body(self, **types: type) -> dict[str, Any]:
        """Return the request's fields, without those that are null."""
        try:
            fields = {name: value for name, value in json.loads(self.request.body).items() if value is not None}
        except (ValueError, AttributeError):
            raise self.refusal(400, "the body must be a JSON object") from None
        for name, wanted in (types | {"language": str}).items():
            if name in fields and not isinstance(fields[name], wanted):
                raise self.refusal(400, f"{name} must be a {wanted.__name__}")
        language = fields.get("language") or "python"
        if language.lower() not in ("python", "python3"):
            raise self.refusal(400, f"this template runs only Python, not {language!r}: use commands.run for that")
        return fields

    def context(self, context_id: str) -> Context:
        if context_id not in self.contexts:
            raise self.refusal(404, f"context {context_id!r} does not exist: list the contexts, or create one")
        return self.contexts[context_id]

    async def start(self, context: Context) -> None:
        try:
            await context.kernel(fresh=True)
        except (OSError, RuntimeError) as cause:
            raise self.refusal(500, f"cannot start a kernel in {context.cwd!r}: {cause}") from None


class Health(Handler):
    def get(self) -> None:
        self.answer("OK")


class Execute(Handler):
    async def post(self) -> None:
        body = self.body(code=str, context_id=str, env_vars=dict)
        if "code" not in body:
            raise self.refusal(400, "code is required")
        env_vars = body.get("env_vars", {})
        for name, value in env_vars.items():
            if not name or "=" in name or not isinstance(value, str) or "\0" in name + value:
                raise self.refusal(400, f"variable {name!r} needs a name without '=' and a string value, with no NUL")
        context = self.context(body.get("context_id", DEFAULT))

        self.set_header("Content-Type", "application/x-ndjson")
        self.flush()
        await context.run(Cell(body["code"], self.emit, env_vars, self.abandoned))
        self.emit({"type": "end_of_execution"})

    def emit(self, line: wire.Line) -> None:
        if not self.abandoned.is_set():
            self.write(json.dumps(line) + "\n")
            self.flush()


class Contexts(Handler):
    def get(self) -> None:
        self.answer([context.describe() for context in self.contexts.values()])

    async def post(self) -> None:
        cwd = self.body(cwd=str).get("cwd", ".")
        if not os.path.isdir(cwd):
            raise self.refusal(400, f"cwd {cwd!r} is not a directory: create it first")
        context = Context(str(uuid.uuid4()), os.path.abspath(cwd))
        await self.start(context)
        if self.abandoned.is_set():
            await context.remove()
            return
        self.contexts[context.id] = context
        self.answer(context.describe())


class Remove(Handler):
    async def delete(self, context_id: str) -> None:
        context = self.context(context_id)
        if context_id == DEFAULT:
            raise self.refusal(400, "the default context cannot be removed: restart it instead")
        del self.contexts[context_id]
        await context.remove()


class Restart(Handler):
    async def post(self, context_id: str) -> None:
        await self.start(self.context(context_id))


def require_success(line: wire.Line) -> None:
    if line["type"] == "error":
        raise RuntimeError(f"the kernel cannot draw a chart: {line['value']}\n{line['traceback']}")


async def serve(port: int) -> None:
    restore.publish_environment()
    default = Context(DEFAULT, os.getcwd())
    await default.run(Cell(WARM_UP, require_success, silent=True))

    shared = {"contexts": {DEFAULT: default}}
    Application(
        [
            ("/health", Health, shared),
            ("/execute", Execute, shared),
            ("/contexts", Contexts, shared),
            ("/contexts/([^/]+)", Remove, shared),
            ("/contexts/([^/]+)/restart", Restart, shared),
        ]
    ).listen(port, "127.0.0.1")
    await asyncio.Event().wait()


if __name__ == "__main__":
    account.enter()
    asyncio.run(serve(PORT))
