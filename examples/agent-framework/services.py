"""Stand-ins for a model and a payment service, so that the example needs no account."""

import json
import shlex
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]


def scripted_reply(messages: list[Json]) -> Json:
    """Pay the invoice that the user's last word names, and then report what the tool said."""
    last = messages[-1]
    if last["role"] == "tool":
        return {"role": "assistant", "content": f"The service said {last['content']}"}
    charge = json.dumps({"invoice": last["content"].split()[-1]})
    script = f"wget -qO- --post-data {shlex.quote(charge)} http://pay.example.com/v1/charges"
    function = {"name": "shell", "arguments": json.dumps({"script": script})}
    return {"role": "assistant", "tool_calls": [{"id": "call_1", "type": "function", "function": function}]}


class Services(ThreadingHTTPServer):
    def __init__(self, address: str) -> None:
        host, _, port = address.rpartition(":")
        super().__init__((host, int(port)), Handler)
        self.charges: list[Json] = []


class Handler(BaseHTTPRequestHandler):
    server: Services

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/v1/chat/completions":
            message = scripted_reply(request["messages"])
            choice = {"index": 0, "message": message, "finish_reason": "stop" if "content" in message else "tool_calls"}
            self.answer({"id": "1", "object": "chat.completion", "created": 0, "model": "script", "choices": [choice]})
        elif self.path == "/v1/charges":
            self.server.charges.append(request)
            self.answer({"id": f"ch_{len(self.server.charges)}", **request})
        else:
            self.send_error(404)

    def answer(self, value: Json) -> None:
        body = json.dumps(value).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """Keep the example's output to its own story."""
